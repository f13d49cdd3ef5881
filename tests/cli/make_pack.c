/* Writes packs that `dlpack build` cannot:
 *
 *     make_pack keys OUT IMAGE KEY...   IMAGE under each key, with the sample's number appended
 *     make_pack fields OUT IMAGE        every kind of field
 *     make_pack unsound OUT IMAGE       good checksums over a wrong seek index and a cut image
 */
#include "tests/support/testing.h"

#include <math.h>

#include "codec/codec.h"
#include "format/writer.h"

#define VALUE(type, ...) .data = (const type[]){__VA_ARGS__}, .size = sizeof((type[]){__VA_ARGS__})
#define OFFSETS(...) ((const uint64_t[]){__VA_ARGS__})

static const dlpk_field_spec image_field = {.name = "image", .type = "image"};

static void write_keys(const char *path, dlpk_buffer *image, int count, char **keys)
{
    dlpk_writer_options options = DLPK_WRITER_OPTIONS_INIT;
    options.fields = &image_field;
    options.field_count = 1;
    dlpk_writer *writer;
    CHECK_OK(dlpk_writer_create(path, &options, &writer, TEST_ERROR));
    CHECK_OK(dlpk_buffer_append(image, NULL, 1, TEST_ERROR));
    for (int i = 0; i < count; i++) {
        image->data[image->size - 1] = (uint8_t)i;
        dlpk_value value = {.data = image->data, .size = image->size};
        CHECK_OK(dlpk_writer_add(writer, keys[i], &value, 1, TEST_ERROR));
    }
    CHECK_OK(dlpk_writer_finish(writer, TEST_ERROR));
    dlpk_writer_destroy(writer);
}

static void write_fields(const char *path, const dlpk_buffer *image)
{
    const struct {
        const char *name, *type;
        dlpk_value value;
    } table[] = {
        {"image", "image", {.data = image->data, .size = image->size}},
        {"depth", "image", {VALUE(uint8_t, 1, 2, 3, 4, 5, 6), .shape = {2, 3}, .ndim = 2}},
        {"label", "class", {VALUE(int64_t, 1)}},
        {"multi_label", "classes", {VALUE(int64_t, 0, 1)}},
        {"text", "text", {.data = "\"é\"\\\n\x1b", .size = 7}},
        {"captions",
         "texts",
         {.data = "abc", .size = 3, .length = 2, .offsets = {OFFSETS(0, 1, 3)}}},
        {"blob", "bytes", {VALUE(uint8_t, 0, 255, 7, 9)}},
        {"boxes", "boxes", {VALUE(float, 0.1F, 2, 3, 4)}},
        {"keypoints", "keypoints[2]", {VALUE(float, 1, 2, 2, 0, 0, 0)}},
        {"polygons",
         "polygons",
         {VALUE(float, 0, 0, 4, 0, 4, 4), .length = 1, .offsets = {OFFSETS(0, 1), OFFSETS(0, 3)}}},
        {"runs", "run_lengths", {VALUE(uint32_t, 4, 380), .length = 1, .offsets = {OFFSETS(0, 2)}}},
        {"mask",
         "mask",
         {.data = (uint8_t[16 * 24]){0}, .size = 16 * 24, .shape = {16, 24}, .ndim = 2}},
        {"odd", "float64[3]", {VALUE(double, NAN, -INFINITY, 0.1 + 0.2)}},
        {"halves", "float16[3]", {VALUE(uint16_t, 0xC100, 0x0001, 0x7C00)}},
        {"brain", "bfloat16", {VALUE(uint16_t, 0x3FC0)}},
        {"grid", "int8[2,?]", {VALUE(int8_t, -128, 2, 3, 4), .shape = {2, 2}, .ndim = 2}},
        {"huge", "uint64", {VALUE(uint64_t, UINT64_MAX)}},
        {"flag", "bool", {VALUE(uint8_t, 1)}},
        {"absent", "text?", {.is_null = true}},
    };
    dlpk_field_spec fields[DLPK_COUNT(table)];
    dlpk_value values[DLPK_COUNT(table)];
    for (size_t i = 0; i < DLPK_COUNT(table); i++) {
        fields[i] = (dlpk_field_spec){.name = table[i].name, .type = table[i].type};
        values[i] = table[i].value;
    }
    dlpk_writer_options options = DLPK_WRITER_OPTIONS_INIT;
    options.fields = fields;
    options.field_count = DLPK_COUNT(table);
    options.classes = (const char *[]){"cat", "dog"};
    options.class_count = 2;
    dlpk_writer *writer;
    CHECK_OK(dlpk_writer_create(path, &options, &writer, TEST_ERROR));
    CHECK_OK(dlpk_writer_add(writer, "a.jpg", values, DLPK_COUNT(table), TEST_ERROR));
    CHECK_OK(dlpk_writer_finish(writer, TEST_ERROR));
    dlpk_writer_destroy(writer);
}

static void write_images(const char *path, const dlpk_stored_image *images, const char *const *keys,
                         size_t count)
{
    dlpk_schema *schema;
    dlpk_record_builder *builder;
    dlpk_format_writer *writer;
    dlpk_record record = {0};
    CHECK_OK(dlpk_schema_create(&(dlpk_schema_spec){.fields = &image_field, .field_count = 1},
                                &schema, TEST_ERROR));
    CHECK_OK(dlpk_record_builder_create(schema, DLPK_CPU_C, &builder, TEST_ERROR));
    CHECK_OK(dlpk_format_writer_create(path, schema, &(dlpk_format_writer_options){0}, &writer,
                                       TEST_ERROR));
    for (size_t i = 0; i < count; i++) {
        dlpk_record_value value = {.image = images[i]};
        CHECK_OK(dlpk_record_build(builder, keys[i], &value, &record, TEST_ERROR));
        CHECK_OK(dlpk_format_writer_append(writer, i, &record, TEST_ERROR));
    }
    CHECK_OK(dlpk_format_writer_finish(writer, NULL, NULL, NULL, TEST_ERROR));
    dlpk_format_writer_destroy(writer);
    dlpk_record_free(&record);
    dlpk_record_builder_destroy(builder);
    dlpk_schema_destroy(schema);
}

static void write_unsound(const char *path, const dlpk_buffer *file)
{
    dlpk_image image = {.data = file->data, .size = file->size};
    dlpk_decoder *decoder;
    dlpk_buffer index = {0};
    CHECK_OK(dlpk_image_probe(image.data, image.size, UINT32_MAX, &image.info, TEST_ERROR));
    CHECK_OK(dlpk_decoder_create(DLPK_CPU_C, &decoder, TEST_ERROR));
    CHECK_OK(dlpk_decoder_check(decoder, &image, &index, TEST_ERROR));
    CHECK(index.size > 0, "the image must be on the fast path");
    index.data[index.size - 1] ^= 1;
    const dlpk_stored_image images[] = {
        {image.info, image.data, .size = image.size},
        {image.info, image.data, image.size, index.data, .index_size = index.size},
        {image.info, image.data, .size = image.size / 2},
    };
    write_images(path, images, (const char *[]){"good", "misindexed", "cut"}, DLPK_COUNT(images));
    dlpk_buffer_free(&index);
    dlpk_decoder_destroy(decoder);
}

int main(int argc, char **argv)
{
    CHECK(argc >= 4, "usage: make_pack keys|fields|unsound OUT IMAGE [KEY...]");
    dlpk_buffer image = test_read_file(argv[3]);
    if (strcmp(argv[1], "keys") == 0)
        write_keys(argv[2], &image, argc - 4, argv + 4);
    else if (strcmp(argv[1], "fields") == 0)
        write_fields(argv[2], &image);
    else
        write_unsound(argv[2], &image);
    dlpk_buffer_free(&image);
    return 0;
}
