/* A pack whose labels can be told from its pixels: each object is a square of its own colour. */
#ifndef DLPK_TESTS_LOADER_SCENES_H
#define DLPK_TESTS_LOADER_SCENES_H

#include "loader/collate.h"
#include "tests/loader/fixtures.h"

enum { SCENES = 12, SQUARE = 6, MOST_OBJECTS = 3 };

/* A multiple of this in a pixel's red is its object's number plus 1, and in its green the scene's.
 */
enum { SHADE = 20 };

#define FIELDS(options, ...)                                                                       \
    ((options).fields = (const char *[]){__VA_ARGS__},                                             \
     (options).field_count = DLPK_COUNT(((const char *[]){__VA_ARGS__})))

static inline int32_t scene_width(int64_t scene)
{
    return 30 + (int32_t)(scene * 7 % 17);
}

static inline int32_t scene_height(int64_t scene)
{
    return 20 + (int32_t)(scene * 5 % 23);
}

static inline int64_t objects_in(int64_t scene)
{
    return scene % (MOST_OBJECTS + 1);
}

static inline int32_t corner_of(int64_t object, int axis)
{
    return (int32_t)(axis == 0 ? 2 + 9 * object : 1 + 5 * object);
}

/* In the field "tag". */
static inline int32_t tag_of(int64_t scene, int64_t object)
{
    return (int32_t)(10 * scene + object + 1);
}

typedef struct scene_labels {
    float boxes[MOST_OBJECTS][4], keypoints[MOST_OBJECTS][2][3], outlines[MOST_OBJECTS][4][2];
    float areas[MOST_OBJECTS];
    int64_t classes[MOST_OBJECTS];
    int32_t tags[MOST_OBJECTS];
    uint8_t crowd[MOST_OBJECTS];
} scene_labels;

static inline scene_labels label_scene(int64_t scene)
{
    scene_labels out;
    for (int64_t i = 0; i < MOST_OBJECTS; i++) {
        float x = (float)corner_of(i, 0), y = (float)corner_of(i, 1);
        float right = x + SQUARE, bottom = y + SQUARE;
        memcpy(out.boxes[i], (float[]){x, y, right, bottom}, sizeof out.boxes[i]);
        memcpy(out.keypoints[i], (float[]){x + 1.5F, y + 2.5F, 2, right - 1.5F, y + 2.5F, 1},
               sizeof out.keypoints[i]);
        memcpy(out.outlines[i], (float[]){x, y, right, y, right, bottom, x, bottom},
               sizeof out.outlines[i]);
        out.areas[i] = SQUARE * SQUARE;
        out.classes[i] = label_of(scene + i);
        out.tags[i] = tag_of(scene, i);
        out.crowd[i] = i == 1;
    }
    return out;
}

/* The mask holds what the red does. The blue is `blue` everywhere. */
static inline dlpk_buffer paint_scene(int64_t scene, uint8_t blue, uint8_t *mask)
{
    int32_t width = scene_width(scene), height = scene_height(scene);
    memset(mask, 0, (size_t)width * height);
    for (int64_t i = 0; i < objects_in(scene); i++)
        for (int32_t y = corner_of(i, 1); y < corner_of(i, 1) + SQUARE; y++)
            memset(mask + (size_t)y * width + corner_of(i, 0), (int)i + 1, SQUARE);
    dlpk_buffer pixels = {0}, file = {0};
    for (int32_t at = 0; at < width * height; at++) {
        uint8_t colour[] = {mask[at] * SHADE, (uint8_t)((scene + 1) * SHADE), blue};
        CHECK_OK(dlpk_buffer_append(&pixels, colour, sizeof colour, TEST_ERROR));
    }
    dlpk_encoding encoding = {.format = DLPK_IMAGE_PNG};
    CHECK_OK(dlpk_image_encode(pixels.data, width, height, 3, &encoding, &file, TEST_ERROR));
    dlpk_buffer_free(&pixels);
    return file;
}

static inline void add_scene(dlpk_writer *writer, int64_t scene)
{
    static const uint64_t ones[] = {0, 1, 2, 3}, fours[] = {0, 4, 8, 12};
    uint8_t mask[64 * 64];
    dlpk_buffer left = paint_scene(scene, 1, mask), right = paint_scene(scene, 2, mask);
    scene_labels labels = label_scene(scene);
    size_t n = objects_in(scene);
    int64_t height = scene_height(scene), width = scene_width(scene);
    dlpk_value values[] = {
        {.data = left.data, .size = left.size},
        {.data = right.data, .size = right.size},
        {.data = mask, .size = width * height, .ndim = 2, .shape = {height, width}},
        {.data = labels.boxes, .size = n * sizeof labels.boxes[0]},
        {.data = labels.boxes, .size = n * sizeof labels.boxes[0]},
        {.data = labels.classes, .size = n * sizeof labels.classes[0]},
        {.data = labels.crowd, .size = n},
        {.data = labels.areas, .size = n * sizeof labels.areas[0]},
        {.data = labels.keypoints, .size = n * sizeof labels.keypoints[0]},
        {.data = labels.tags, .size = n * sizeof labels.tags[0]},
        {.data = "abc", .size = n, .length = n, .offsets = {ones}},
        {labels.outlines, n * sizeof labels.outlines[0], n, .offsets = {ones, fours}},
    };
    CHECK_OK(dlpk_writer_add(writer, "scene", values, DLPK_COUNT(values), TEST_ERROR));
    dlpk_buffer_free(&left);
    dlpk_buffer_free(&right);
}

static inline const char *make_scenes(const char *name)
{
    static const dlpk_field_spec fields[] = {
        {"image", "image", NULL},
        {"right", "image", NULL},
        {"mask", "mask", NULL},
        {"boxes", "boxes", NULL},
        {"heads", "boxes", "objects"},
        {"box_labels", "classes", NULL},
        {"iscrowd", "list<bool>", NULL},
        {"area", "list<float32>", NULL},
        {"keypoints", "keypoints[2]", NULL},
        {"tag", "list<int32>", "objects"},
        {"letter", "texts", "objects"},
        {"polygons", "polygons", NULL},
    };
    dlpk_writer_options options = DLPK_WRITER_OPTIONS_INIT;
    options.fields = fields;
    options.field_count = DLPK_COUNT(fields);
    options.metadata = &(dlpk_metadata){"flip_pairs", "0-1"};
    options.metadata_count = 1;
    const char *path = test_scratch_path(name);
    dlpk_writer *writer;
    CHECK_OK(dlpk_writer_create(path, &options, &writer, TEST_ERROR));
    for (int64_t scene = 0; scene < SCENES; scene++)
        add_scene(writer, scene);
    finish_pack(writer);
    return path;
}

/* Every field that follows the picture. */
static inline dlpk_loader_options scene_options(const char *pipeline, uint32_t batch_size,
                                                dlpk_collate collate)
{
    static const char *const fields[] = {"image",     "right",      "mask",    "boxes",
                                         "heads",     "box_labels", "iscrowd", "area",
                                         "keypoints", "tag",        "letter",  "instance_masks",
                                         "box_count", "index",      "valid",   "image_size"};
    dlpk_loader_options options = options_for(pipeline, batch_size);
    options.fields = fields;
    options.field_count = DLPK_COUNT(fields);
    options.collate = collate;
    return options;
}

/* One row of a tensor of one view, in any way of collating. */
typedef struct part {
    const uint8_t *data;
    dlpk_dtype dtype;
    const int64_t *shape, *strides;
} part;

static inline part part_of(const dlpk_batch *batch, const char *name, size_t view, size_t row)
{
    const dlpk_tensor *tensor = dlpk_batch_get_view(batch, name, view);
    CHECK(tensor, "the batch has no '%s' for view %zu", name, view);
    const dlpk_tensor_row *own = tensor->rows ? &tensor->rows[row] : NULL;
    int64_t offset = own ? own->offset : (int64_t)row * tensor->strides[0];
    return (part){(const uint8_t *)tensor->data + offset * dlpk_dtype_size(tensor->dtype),
                  tensor->dtype, own ? own->shape : tensor->shape + 1,
                  own ? own->strides : tensor->strides + 1};
}

/* Indices beyond the part's dimensions are 0. */
static inline double number_in(part from, int64_t i, int64_t j, int64_t k)
{
    int64_t at = i * from.strides[0] + j * from.strides[1] + k * from.strides[2];
    if (from.dtype == DLPK_FLOAT32)
        return ((const float *)from.data)[at];
    return (double)dlpk_integer_at(from.data, from.dtype, at);
}

#endif
