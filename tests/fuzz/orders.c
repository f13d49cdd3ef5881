#include "tests/fuzz/orders.h"

#include "tests/support/packs.h"

dlpk_loader *fuzz_order_open(unsigned choice)
{
    static const uint64_t some[] = {3, 3, 9, 0, 7};
    static const dlpk_loader_options kinds[FUZZ_ORDERS] = {
        {.shuffle = DLPK_SHUFFLE_OFF, .epoch_size = 10},
        {.shuffle = DLPK_SHUFFLE_ON, .repeats = 2, .pad_last = true},
        {.shuffle = DLPK_SHUFFLE_ON, .rank = 2, .world_size = 3, .drop_last = true},
        {.shuffle = DLPK_SHUFFLE_ON, .group_by = DLPK_GROUP_BY_ASPECT},
        {.shuffle = DLPK_SHUFFLE_ON, .weighting = DLPK_WEIGHTS_BALANCED},
        {.shuffle = DLPK_SHUFFLE_ON, .indices = some, .index_count = DLPK_COUNT(some)},
        {.shuffle = DLPK_SHUFFLE_CHUNKS, .rank = 1, .world_size = 2, .reuse = 2},
        {.shuffle = DLPK_SHUFFLE_CHUNKS, .filter = "label != 1", .epoch_size = 7},
    };
    static dlpk_dataset *dataset;
    if (!dataset) {
        const test_pack pack = {.count = 23, .options.chunk_size = 1500};
        CHECK_OK(test_open(test_pack_write("ordered.dlpk", &pack), DLPK_IO_MMAP, &dataset));
    }
    dlpk_loader_options options = kinds[choice % FUZZ_ORDERS];
    options.struct_size = sizeof options;
    options.threads = options.prefetch = 1;
    options.batch_size = 4;
    options.fields = (const char *[]){"index"};
    options.field_count = 1;
    dlpk_loader *loader;
    CHECK_OK(dlpk_loader_create(dataset, &options, &loader, TEST_ERROR));
    return loader;
}
