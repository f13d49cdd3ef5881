#include "tests/fuzz/scenes.h"

#include "tests/loader/fixtures.h"

enum { MOST_OBJECTS = 3 };

static const dlpk_image_info scenes[FUZZ_SCENES] = {
    {19, 13, DLPK_IMAGE_JPEG, 3, 6}, {3, 2, DLPK_IMAGE_RAW, 3, 1},
    {70, 41, DLPK_IMAGE_JPEG, 3, 1}, {1, 9, DLPK_IMAGE_PNG, 1, 3},
    {24, 35, DLPK_IMAGE_JPEG, 1, 7}, {9, 8, DLPK_IMAGE_WEBP, 3, 2},
};

static dlpk_buffer make_file(const dlpk_image_info *info)
{
    dlpk_buffer pixels = make_picture(0, info->width, info->height, DLPK_IMAGE_RAW), file = {0};
    dlpk_encoding encoding = {info->format, 60, .orientation = info->orientation};
    CHECK_OK(dlpk_image_encode(pixels.data, info->width, info->height, info->channels, &encoding,
                               &file, TEST_ERROR));
    dlpk_buffer_free(&pixels);
    return file;
}

static void add_scene(dlpk_writer *writer, uint32_t number)
{
    const dlpk_image_info *info = &scenes[number % FUZZ_SCENES];
    int64_t width = dlpk_upright_width(info), height = dlpk_upright_height(info);
    float w = (float)width, h = (float)height;
    size_t n = MOST_OBJECTS - number % (MOST_OBJECTS + 1);
    dlpk_buffer file = make_file(info), mask = {0};
    for (int64_t i = 0; i < width * height; i++)
        CHECK_OK(dlpk_buffer_append(&mask, &(uint8_t){i / 5 % CLASS_COUNT}, 1, TEST_ERROR));

    const int64_t classes[MOST_OBJECTS] = {label_of(number), 1, 4};
    const float boxes[][4] = {{0, 0, w, h}, {w / 4, h / 3, w / 2, h}, {w / 2, 0, w / 2, 1}};
    const float points[][2][3] = {{{0, 0, 2}, {w, h, 1}}, {{w / 3, h / 2, 2}, {-5, 0, 0}}, {{0}}};
    const float corners[][2] = {{0, 0}, {w, h / 2}, {w / 3, h}, {1, 1}, {w, 0}, {w / 2, h}};
    const uint32_t runs[] = {1, width * height / 2, (width * height + 1) / 2 - 1};
    const uint64_t outline_ends[] = {0, 1, 1, 2}, corner_ends[] = {0, 3, 6};
    const uint64_t run_ends[] = {0, 0, 3, 3}, letter_ends[] = {0, 1, 2, 3};
    const dlpk_value values[] = {
        {file.data, file.size, .ndim = info->format == DLPK_IMAGE_RAW ? 3 : 0,
         .shape = {info->height, info->width, info->channels}},
        {.data = classes, .size = sizeof *classes},
        {.data = classes, .size = n * sizeof *classes},
        {.data = "caption", .size = number % 7, .is_null = number == 1},
        {.data = mask.data, .size = mask.size, .ndim = 2, .shape = {height, width}},
        {.data = boxes, .size = n * sizeof *boxes},
        {.data = boxes, .size = n * sizeof *boxes, .is_null = number == 2},
        {.data = classes, .size = n * sizeof *classes},
        {.data = "\0\1\0", .size = n},
        {.data = boxes[1], .size = n * sizeof(float)},
        {.data = points, .size = n * sizeof *points},
        {"abc", n, n, .offsets = {letter_ends}},
        {corners, corner_ends[outline_ends[n]] * sizeof *corners, n,
         .offsets = {outline_ends, corner_ends}},
        {runs, run_ends[n] * sizeof *runs, n, .offsets = {run_ends}},
    };
    char key[32];
    snprintf(key, sizeof key, "a/%u.jpg", number);
    CHECK_OK(dlpk_writer_add(writer, key, values, DLPK_COUNT(values), TEST_ERROR));
    dlpk_buffer_free(&file);
    dlpk_buffer_free(&mask);
}

void fuzz_scenes_write(const char *path, uint32_t first, uint32_t count)
{
    static const dlpk_field_spec fields[] = {
        {"image", "image", NULL},
        {"label", "class", NULL},
        {"multi_label", "classes", NULL},
        {"text", "text?", NULL},
        {"mask", "mask", NULL},
        {"boxes", "boxes", NULL},
        {"heads", "boxes?", "objects"},
        {"box_labels", "classes", NULL},
        {"iscrowd", "list<bool>", NULL},
        {"area", "list<float32>", NULL},
        {"keypoints", "keypoints[2]", NULL},
        {"letter", "texts", "objects"},
        {"polygons", "polygons", NULL},
        {"run_lengths", "run_lengths", NULL},
    };
    dlpk_writer_options options = DLPK_WRITER_OPTIONS_INIT;
    options.fields = fields;
    options.field_count = DLPK_COUNT(fields);
    options.classes = (const char *[CLASS_COUNT]){"ant", "bee", "cat", "dog", "eel"};
    options.class_ids = (const int64_t[CLASS_COUNT]){1, 2, 4, 9, 7};
    options.class_count = CLASS_COUNT;
    options.metadata = &(dlpk_metadata){"flip_pairs", "0-1"};
    options.metadata_count = 1;
    dlpk_writer *writer;
    CHECK_OK(dlpk_writer_create(path, &options, &writer, TEST_ERROR));
    for (uint32_t i = 0; i < count; i++)
        add_scene(writer, first + i);
    finish_pack(writer);
}
