/* Small packs for tests, with a field of every kind. Their content is a function of the sample's
 * position, so a test can tell whether what it reads is right. */
#ifndef DLPK_TESTS_SUPPORT_PACKS_H
#define DLPK_TESTS_SUPPORT_PACKS_H

#include "format/cursor.h"
#include "format/writer.h"
#include "tests/support/testing.h"

/* The fields' numbers. The images' bytes are noise, which no codec accepts unless they are raw. */
enum {
    TEST_IMAGE,
    TEST_PIXELS,
    TEST_LABEL,
    TEST_MULTI_LABEL,
    TEST_IMAGE_ID,
    TEST_WEIGHT,
    TEST_TEXT,
    TEST_CAPTIONS,
    TEST_PAYLOAD,
    TEST_BOXES,
    TEST_BOX_LABELS,
    TEST_ISCROWD,
    TEST_KEYPOINTS,
    TEST_POLYGONS,
    TEST_RUN_LENGTHS,
    TEST_MASK,
    TEST_EMBEDDING,
    TEST_TRACKS,
    TEST_FIELD_COUNT,
};

typedef struct test_pack {
    uint64_t count;
    uint64_t first, step; /* sample i is the one at position first + i * step; step 0 means 1 */
    uint64_t salt;        /* changes the images' bytes, and no size */
    size_t image_size;    /* at least; default 20 */
    dlpk_format_writer_options options; /* `listing_count` is filled in */
} test_pack;

/* Its values point into itself and into `noise`. */
typedef struct test_sample {
    char key[32];
    dlpk_record_value values[TEST_FIELD_COUNT];
    int64_t numbers[4];
    uint64_t ends[2][8];
    float coordinates[24];
    uint8_t flat[192];
    uint8_t *noise;
} test_sample;

dlpk_schema *test_schema(void);
void test_sample_make(const test_pack *pack, uint64_t number, test_sample *out);
void test_sample_free(test_sample *sample);

/* Writes it under `name` in the scratch folder, replacing any earlier one, and gives the path. */
const char *test_pack_write(const char *name, const test_pack *pack);

dlpk_status test_open(const char *path, dlpk_io io, dlpk_dataset **out);

/* Reads every field of sample `index`, and fails the test if one differs from the pack's sample
 * `number`. A field that cannot be read is passed over, and the last such failure is returned. */
dlpk_status test_sample_compare(dlpk_cursor *cursor, uint64_t index, const test_pack *pack,
                                uint64_t number);

#define FOR_EACH_IO(io) for (dlpk_io io = DLPK_IO_MMAP; io <= DLPK_IO_PREAD; io++)

#endif
