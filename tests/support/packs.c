#include "tests/support/packs.h"

#include <inttypes.h>
#include <stdio.h>

dlpk_schema *test_schema(void)
{
    static const dlpk_field_spec fields[TEST_FIELD_COUNT] = {
        {"image", "image", NULL},
        {"pixels", "image?", NULL},
        {"label", "class", NULL},
        {"multi_label", "classes", NULL},
        {"image_id", "int", NULL},
        {"weight", "float32?", NULL},
        {"text", "text?", NULL},
        {"captions", "texts", NULL},
        {"payload", "bytes", NULL},
        {"boxes", "boxes", NULL},
        {"box_labels", "classes", NULL},
        {"iscrowd", "list<bool>?", NULL},
        {"keypoints", "keypoints[2]", NULL},
        {"polygons", "polygons", NULL},
        {"run_lengths", "run_lengths", NULL},
        {"mask", "mask?", NULL},
        {"embedding", "float16[40]", NULL},
        {"tracks", "list<int16[2,?]>", NULL},
    };
    static const char *const classes[] = {"cat", "dog", "eel"};
    static const int64_t ids[] = {1, 5, -9};
    static const dlpk_metadata metadata[] = {{"origin", "tests"}};
    dlpk_schema_spec spec = {fields, TEST_FIELD_COUNT, classes, ids, 3, metadata, 1};
    dlpk_schema *schema;
    CHECK_OK(dlpk_schema_create(&spec, &schema, TEST_ERROR));
    return schema;
}

static void make_images(const test_pack *pack, uint64_t position, test_sample *out)
{
    size_t size = (pack->image_size ? pack->image_size : 20) + position % 7;
    dlpk_random random = {dlpk_derive(pack->salt, position)};
    out->noise = dlpk_alloc(size + 128, 1, TEST_ERROR);
    CHECK(out->noise, "out of memory");
    test_fill_random(&random, out->noise, size + 128);

    dlpk_stored_image *file = &out->values[TEST_IMAGE].image;
    *file = (dlpk_stored_image){
        .info = {(int32_t)(position + 1), 9, DLPK_IMAGE_JPEG + position % 3, 3, 1 + position % 8},
        .data = out->noise + 128,
        .size = size,
        .is_source = position % 3 == 0};
    if (position % 2 == 0) {
        file->index = out->noise;
        file->index_size = 11;
    }
    if (position % 3 == 1) {
        file->original = out->noise + 16;
        file->original_size = 5;
    }
    uint8_t channels = position % 2 ? 3 : 1;
    out->values[TEST_PIXELS].image =
        (dlpk_stored_image){.info = {8, 4, DLPK_IMAGE_RAW, channels, 1},
                            .data = out->flat,
                            .size = 8 * 4 * channels,
                            .is_null = position % 3 == 2};
}

static void make_objects(uint64_t count, test_sample *out)
{
    /* Object i has i outlines or runs, and each outline has two points. */
    for (uint64_t i = 1; i < DLPK_COUNT(out->ends[0]); i++) {
        out->ends[0][i] = out->ends[0][i - 1] + i - 1;
        out->ends[1][i] = 2 * i;
    }
    uint64_t parts = out->ends[0][count];
    dlpk_record_value *to = out->values;
    to[TEST_BOXES].value =
        (dlpk_value){out->coordinates, count * 16, count, .ndim = 1, .shape = {4}};
    to[TEST_BOX_LABELS].value = (dlpk_value){out->numbers, count * 8, .length = count};
    to[TEST_ISCROWD].value = (dlpk_value){"\1\0\1", count, count, .is_null = count == 2};
    to[TEST_KEYPOINTS].value =
        (dlpk_value){out->coordinates, count * 24, count, .ndim = 2, .shape = {2, 3}};
    to[TEST_POLYGONS].value = (dlpk_value){
        out->coordinates, parts * 16, count, {out->ends[0], out->ends[1]}, {2}, .ndim = 1};
    to[TEST_RUN_LENGTHS].value =
        (dlpk_value){out->noise, parts * 4, count, .offsets = {out->ends[0]}};
}

void test_sample_make(const test_pack *pack, uint64_t number, test_sample *out)
{
    static const uint64_t caption_ends[] = {0, 3, 3, 7};
    uint64_t position = pack->first + number * DLPK_MAX(pack->step, 1), few = position % 4;
    *out = (test_sample){.numbers = {position % 3, (position + 1) % 3, 2, -(int64_t)position}};
    snprintf(out->key, sizeof out->key, "dir/\xE9%" PRIu64 ".jpg", position);
    for (size_t i = 0; i < DLPK_COUNT(out->coordinates); i++)
        out->coordinates[i] = (float)(position + i) / 4;
    memset(out->flat, (int)(position % 251), sizeof out->flat);
    make_images(pack, position, out);
    make_objects(few, out);

    dlpk_record_value *to = out->values;
    to[TEST_LABEL].value = (dlpk_value){out->numbers, .size = 8};
    to[TEST_MULTI_LABEL].value =
        (dlpk_value){out->numbers, position % 3 * 8, .length = position % 3};
    to[TEST_IMAGE_ID].value = (dlpk_value){&out->numbers[3], .size = 8};
    to[TEST_WEIGHT].value = (dlpk_value){out->coordinates, 4, .is_null = position % 2};
    to[TEST_TEXT].value =
        (dlpk_value){"caf\xC3\xA9", few ? 5 : 0, few ? 5 : 0, .is_null = few == 3};
    to[TEST_CAPTIONS].value =
        (dlpk_value){"one\xF0\x9F\x90\x88", caption_ends[few], few, .offsets = {caption_ends}};
    to[TEST_PAYLOAD].value = (dlpk_value){out->noise, few * 3, .length = few * 3};
    to[TEST_MASK].value = (dlpk_value){out->flat, few * 64, .shape = {(int64_t)few, 64}, .ndim = 2,
                                       .is_null = position % 5 == 4};
    to[TEST_EMBEDDING].value =
        (dlpk_value){few == 1 ? out->noise : out->flat, 80, .shape = {40}, .ndim = 1};
    to[TEST_TRACKS].value =
        (dlpk_value){out->noise, few * 8, 2, .shape = {2, (int64_t)few}, .ndim = 2};
}

void test_sample_free(test_sample *sample)
{
    free(sample->noise);
}

const char *test_pack_write(const char *name, const test_pack *pack)
{
    const char *path = test_scratch_path(name);
    dlpk_schema *schema = test_schema();
    dlpk_format_writer_options options = pack->options;
    options.listing_count = pack->count;
    options.overwrite = true;
    dlpk_format_writer *writer;
    dlpk_record_builder *builder;
    dlpk_record record = {0};
    CHECK_OK(dlpk_format_writer_create(path, schema, &options, &writer, TEST_ERROR));
    CHECK_OK(dlpk_record_builder_create(schema, options.cpu, &builder, TEST_ERROR));
    for (uint64_t turn = 0; turn < pack->count; turn++) {
        uint64_t number = dlpk_format_writer_position(writer, turn);
        test_sample sample;
        test_sample_make(pack, number, &sample);
        CHECK_OK(dlpk_record_build(builder, sample.key, sample.values, &record, TEST_ERROR));
        CHECK_OK(dlpk_format_writer_append(writer, number, &record, TEST_ERROR));
        test_sample_free(&sample);
    }
    CHECK_OK(dlpk_format_writer_finish(writer, NULL, NULL, NULL, TEST_ERROR));
    dlpk_record_free(&record);
    dlpk_record_builder_destroy(builder);
    dlpk_format_writer_destroy(writer);
    dlpk_schema_destroy(schema);
    return path;
}

dlpk_status test_open(const char *path, dlpk_io io, dlpk_dataset **out)
{
    dlpk_open_options options = DLPK_OPEN_OPTIONS_INIT;
    options.io = io;
    return dlpk_open_many(&path, 1, &options, out, TEST_ERROR);
}

static bool same_bytes(const void *a, size_t a_size, const void *b, size_t b_size)
{
    return a_size == b_size && (a_size == 0 || memcmp(a, b, a_size) == 0);
}

static bool same_image(const dlpk_stored_image *a, const dlpk_stored_image *b)
{
    if (a->is_null || b->is_null)
        return a->is_null == b->is_null;
    return a->info.width == b->info.width && a->info.height == b->info.height &&
           a->info.format == b->info.format && a->info.channels == b->info.channels &&
           a->info.orientation == b->info.orientation && a->is_source == b->is_source &&
           same_bytes(a->data, a->size, b->data, b->size) &&
           same_bytes(a->index, a->index_size, b->index, b->index_size) &&
           same_bytes(a->original, a->original_size, b->original, b->original_size);
}

static bool same_value(const dlpk_value *a, const dlpk_value *b)
{
    if (a->is_null || b->is_null)
        return a->is_null == b->is_null;
    bool same = a->length == b->length && same_bytes(a->data, a->size, b->data, b->size) &&
                same_bytes(a->shape, a->ndim * 8, b->shape, b->ndim * 8);
    uint64_t entries = a->length;
    for (int level = 0; same && level < 2 && b->offsets[level]; level++) {
        same = memcmp(a->offsets[level], b->offsets[level], (entries + 1) * 8) == 0;
        entries = a->offsets[level][entries];
    }
    return same;
}

static dlpk_status compare_field(dlpk_cursor *cursor, size_t field, const test_sample *wanted)
{
    dlpk_record_value got;
    if (field <= TEST_PIXELS) {
        DLPK_TRY(dlpk_cursor_image(cursor, field, &got.image, TEST_ERROR));
        CHECK(same_image(&got.image, &wanted->values[field].image), "%s: image %zu differs",
              wanted->key, field);
    } else {
        DLPK_TRY(dlpk_cursor_value(cursor, field, &got.value, TEST_ERROR));
        CHECK(same_value(&got.value, &wanted->values[field].value), "%s: field %zu differs",
              wanted->key, field);
    }
    return DLPK_OK;
}

dlpk_status test_sample_compare(dlpk_cursor *cursor, uint64_t index, const test_pack *pack,
                                uint64_t number)
{
    DLPK_TRY(dlpk_cursor_seek(cursor, index, TEST_ERROR));
    test_sample wanted;
    test_sample_make(pack, number, &wanted);
    const char *key;
    dlpk_status last = dlpk_cursor_key(cursor, &key, TEST_ERROR);
    CHECK(last != DLPK_OK || strcmp(key, wanted.key) == 0, "the key is not %s", wanted.key);
    /* A fresh seek reads a cell from its column; later it comes from the open record. */
    for (int pass = 0; pass < 2; pass++) {
        for (size_t field = 0; field < TEST_FIELD_COUNT; field++) {
            if (pass == 0)
                CHECK_OK(dlpk_cursor_seek(cursor, index, TEST_ERROR));
            dlpk_status status = compare_field(cursor, field, &wanted);
            last = status == DLPK_OK ? last : status;
        }
    }
    test_sample_free(&wanted);
    return last;
}
