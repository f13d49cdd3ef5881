#include "loader/order.h"

#include "base/random.h"

/* Users rely on a seed giving the same batches in every release, so these must never change. */
enum { FOR_SHUFFLE = 1, FOR_TRANSFORMS = 2, FOR_SUBSTITUTES = 3 };

/* With nine samples in ten damaged, this many tries still fail for one place in 10^11. */
enum { MAX_SUBSTITUTES = 256 };

static uint64_t epoch_key(const dlpk_order *order, uint64_t epoch, uint64_t purpose)
{
    return dlpk_derive(dlpk_derive(order->seed, epoch), purpose);
}

dlpk_pick dlpk_order_pick(const dlpk_order *order, dlpk_place place)
{
    if (!order->shuffle)
        return (dlpk_pick){place.position, true};
    uint64_t key = epoch_key(order, place.epoch, FOR_SHUFFLE);
    return (dlpk_pick){dlpk_permute(key, order->sample_count, place.position), true};
}

dlpk_pick dlpk_order_substitute(const dlpk_order *order, dlpk_place place, uint32_t attempt)
{
    uint64_t key = dlpk_derive(epoch_key(order, place.epoch, FOR_SUBSTITUTES), place.position);
    return (dlpk_pick){dlpk_permute(key, order->sample_count, attempt), false};
}

uint32_t dlpk_order_substitute_count(const dlpk_order *order)
{
    return (uint32_t)DLPK_MIN(order->sample_count, MAX_SUBSTITUTES);
}

uint64_t dlpk_order_key(const dlpk_order *order, dlpk_place place, uint32_t view)
{
    uint64_t key = epoch_key(order, place.epoch, FOR_TRANSFORMS);
    return dlpk_derive(dlpk_derive(key, place.position), view);
}

uint64_t dlpk_order_steps(const dlpk_order *order)
{
    bool has_tail = !order->drop_last && order->sample_count % order->batch_size != 0;
    return order->sample_count / order->batch_size + has_tail;
}

uint32_t dlpk_order_rows(const dlpk_order *order, dlpk_step step)
{
    uint64_t left = order->sample_count - step.number * order->batch_size;
    return (uint32_t)DLPK_MIN(left, order->batch_size);
}

dlpk_place dlpk_order_place(const dlpk_order *order, dlpk_step step, uint32_t row)
{
    return (dlpk_place){step.epoch, step.number * order->batch_size + row};
}

dlpk_step dlpk_order_advance(const dlpk_order *order, dlpk_step step, uint64_t count)
{
    uint64_t steps = dlpk_order_steps(order), number = step.number + count;
    return (dlpk_step){step.epoch + number / steps, number % steps};
}
