/* Which sample stands where in an epoch. Everything here is a pure function, so threads need not
 * talk to each other, and neither their number nor the batch size changes a result. */
#ifndef DLPK_LOADER_ORDER_H
#define DLPK_LOADER_ORDER_H

#include "dlpk.h"

typedef struct dlpk_order {
    uint64_t seed;
    uint64_t sample_count;
    uint32_t batch_size;
    bool shuffle, drop_last;
} dlpk_order;

/* A place in the global sequence. */
typedef struct dlpk_place {
    uint64_t epoch, position;
} dlpk_place;

typedef struct dlpk_pick {
    uint64_t sample;
    bool valid; /* false if the sample only fills the place, and has its own turn elsewhere */
} dlpk_pick;

/* A batch's turn. */
typedef struct dlpk_step {
    uint64_t epoch, number;
} dlpk_step;

dlpk_pick dlpk_order_pick(const dlpk_order *order, dlpk_place place);

/* Stand-in number `attempt` for a place whose sample is damaged. No stand-in comes twice, and
 * there are dlpk_order_substitute_count of them. */
dlpk_pick dlpk_order_substitute(const dlpk_order *order, dlpk_place place, uint32_t attempt);
uint32_t dlpk_order_substitute_count(const dlpk_order *order);

/* The key of every random choice that shapes one view of the sample at `place`. */
uint64_t dlpk_order_key(const dlpk_order *order, dlpk_place place, uint32_t view);

/* How an epoch is cut into batches. */
uint64_t dlpk_order_steps(const dlpk_order *order);
uint32_t dlpk_order_rows(const dlpk_order *order, dlpk_step step);
dlpk_place dlpk_order_place(const dlpk_order *order, dlpk_step step, uint32_t row);

/* The step `count` after `step`, which may lie in a later epoch. */
dlpk_step dlpk_order_advance(const dlpk_order *order, dlpk_step step, uint64_t count);

#endif
