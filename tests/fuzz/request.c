#include "tests/fuzz/request.h"

#include <math.h>

#include "tests/cuda/reader.h"
#include "tests/fuzz/scenes.h"
#include "transform/pipeline.h"

enum { OPTION_BYTES = 8, MOST_PIXELS = 1 << 14 };

static bool lies_in(dlpk_rect rect, int32_t width, int32_t height)
{
    return rect.x >= 0 && rect.y >= 0 && rect.width >= 0 && rect.height >= 0 &&
           rect.width <= width - rect.x && rect.height <= height - rect.y;
}

static bool is_small(int32_t width, int32_t height)
{
    return (int64_t)width * height <= MOST_PIXELS;
}

/* Returns whether it is small. */
static bool check_tile(const dlpk_plan *plan, const dlpk_tile *tile, int32_t width, int32_t height)
{
    const dlpk_pass *fed = tile->feeds == DLPK_TO_OUTPUT ? NULL : &plan->passes[tile->feeds];
    REQUIRE(lies_in(tile->window, width, height) && tile->window.width && tile->window.height,
            "a window leaves its picture");
    REQUIRE(lies_in(tile->place, fed ? fed->width : plan->width, fed ? fed->height : plan->height),
            "a tile leaves its picture");
    return is_small(tile->window.width, tile->window.height) &&
           is_small(tile->resize.axis[0].size, tile->resize.axis[1].size) &&
           is_small(tile->resize.axis[0].count, tile->resize.axis[1].count);
}

/* The linker sends the loader's calls here too, so that no large picture is ever drawn. */
__typeof__(dlpk_pipeline_plan_tiles) __real_dlpk_pipeline_plan_tiles,
    __wrap_dlpk_pipeline_plan_tiles;

dlpk_status __wrap_dlpk_pipeline_plan_tiles(const dlpk_pipeline *pipeline, uint64_t key,
                                            const dlpk_image_info *images, dlpk_plan *out,
                                            dlpk_error *error)
{
    DLPK_TRY(__real_dlpk_pipeline_plan_tiles(pipeline, key, images, out, error));
    int32_t width, height;
    REQUIRE(out->width > 0 && out->height > 0 &&
                (int64_t)out->width * out->height <= DLPK_MAX_OUTPUT_PIXELS,
            "a plan of %d x %d", out->width, out->height);
    REQUIRE(!dlpk_pipeline_fixed_size(pipeline, &width, &height) ||
                (width == out->width && height == out->height),
            "the size is not the fixed one");
    bool small = is_small(out->width, out->height);
    for (int32_t i = 0; i < out->tile_count; i++)
        small &= check_tile(out, &out->tiles[i], images[i].width, images[i].height);
    for (const dlpk_pass *pass = out->passes; pass < out->passes + out->pass_count; pass++) {
        small &= check_tile(out, &pass->tile, pass->width, pass->height);
        small &= is_small(pass->width, pass->height);
    }
    return small ? DLPK_OK : dlpk_fail(error, DLPK_ERR_LIMIT, "too large to fuzz");
}

static void plan_extremes(const dlpk_pipeline *pipeline, uint64_t key)
{
    static const int32_t sides[] = {1, 2, 500, 32768, 65500, 1 << 20, DLPK_MAX_SIDE, INT32_MAX};
    static dlpk_plan plan;
    dlpk_random random = {key};
    for (int round = 0; round < 4; round++) {
        dlpk_image_info images[DLPK_MAX_TILES];
        for (size_t i = 0; i < DLPK_MAX_TILES; i++) {
            images[i] = (dlpk_image_info){.channels = 3};
            images[i].width = sides[dlpk_random_below(&random, DLPK_COUNT(sides))];
            images[i].height = sides[dlpk_random_below(&random, DLPK_COUNT(sides))];
            images[i].orientation = 1 + dlpk_random_below(&random, 8);
        }
        dlpk_error error = {0};
        fuzz_succeeded(dlpk_pipeline_plan_tiles(pipeline, key + round, images, &plan, &error),
                       &error);
    }
}

static bool can_load(const char *text, const dlpk_loader_options *options)
{
    dlpk_error error = {0};
    dlpk_pipeline *pipeline;
    dlpk_pixel_format format = {.dtype = options->dtype, .channels = options->channels};
    if (!fuzz_succeeded(dlpk_pipeline_create(text, format, &pipeline, &error), &error))
        return false;
    plan_extremes(pipeline, options->seed);
    int32_t width, height;
    bool small = !dlpk_pipeline_fixed_size(pipeline, &width, &height) || is_small(width, height);
    dlpk_pipeline_destroy(pipeline);
    return small;
}

static void choose_fields(uint8_t choice, dlpk_loader_options *options)
{
    static const char *const fields[] = {"multi_label", "label",      "text",           "matrix",
                                         "image",       "image_size", "mask",           "boxes",
                                         "area",        "box_labels", "iscrowd",        "box_count",
                                         "keypoints",   "letter",     "instance_masks", "heads"};
    static const struct {
        size_t first, count;
    } sets[] = {{0, 6}, {3, 13}, {3, 4}, {0, 0}};
    options->field_count = sets[choice % DLPK_COUNT(sets)].count;
    options->fields = options->field_count ? fields + sets[choice % DLPK_COUNT(sets)].first : NULL;
}

bool fuzz_request_take(const uint8_t *data, size_t size, fuzz_request *out)
{
    static const dlpk_dtype dtypes[] = {DLPK_DTYPE_AUTO, DLPK_FLOAT32, DLPK_FLOAT16, DLPK_BFLOAT16};
    *out = (fuzz_request){.options = DLPK_LOADER_OPTIONS_INIT};
    if (size < OPTION_BYTES)
        return false;
    dlpk_loader_options *options = &out->options;
    options->threads = options->prefetch = 1;
    options->seed = data[0];
    options->dtype = dtypes[data[1] % DLPK_COUNT(dtypes)];
    options->layout = data[2] % 3;
    options->channels = data[3] % 4 == 3 ? 1 : 3;
    options->scaled_decode = data[3] & 4;
    options->collate = data[4] % 3;
    choose_fields(data[5], options);
    options->batch_size = 1 + data[6] % DLPK_COUNT(out->indices);
    options->index_count = DLPK_MAX(options->batch_size, 2);
    options->indices = out->indices;
    for (size_t i = 0; i < DLPK_COUNT(out->indices); i++)
        out->indices[i] = (data[7] + i * (data[7] / 32)) % FUZZ_SCENES;

    out->views[0] = out->text = fuzz_text(data + OPTION_BYTES, size - OPTION_BYTES);
    char *semicolon = strchr(out->text, ';');
    if (!semicolon) {
        options->pipeline = out->text;
        return can_load(out->text, options);
    }
    *semicolon = '\0';
    out->views[1] = semicolon + 1;
    options->pipelines = out->views;
    options->pipeline_count = DLPK_COUNT(out->views);
    return can_load(out->views[0], options) && can_load(out->views[1], options);
}

/* Where a step starts, after the options. */
static size_t find_step(dlpk_random *random, const uint8_t *data, size_t size)
{
    size_t at = OPTION_BYTES + dlpk_random_below(random, size - OPTION_BYTES + 1);
    while (at > OPTION_BYTES && data[at - 1] != '|')
        at--;
    return at;
}

/* The first steps of one request, and then the last of another. */
size_t LLVMFuzzerCustomCrossOver(const uint8_t *left, size_t left_size, const uint8_t *right,
                                 size_t right_size, uint8_t *out, size_t room, unsigned seed)
{
    if (left_size <= OPTION_BYTES || right_size <= OPTION_BYTES)
        return 0;
    dlpk_random random = {dlpk_mix(seed)};
    size_t kept = seed % 2 ? find_step(&random, left, left_size) : left_size + 1;
    size_t from = find_step(&random, right, right_size), size = kept + right_size - from;
    if (size > room)
        return 0;
    memcpy(out, left, DLPK_MIN(kept, left_size));
    if (kept > left_size)
        out[left_size] = '|';
    memcpy(out + kept, right + from, right_size - from);
    return size;
}

static void note(dlpk_buffer *record, const void *data, size_t size)
{
    CHECK_OK(dlpk_buffer_append(record, data, size, TEST_ERROR));
}

static void check_geometry(const dlpk_tensor *tensor, const uint8_t *data, size_t size)
{
    if (tensor->meaning != DLPK_MEANING_BOXES && strcmp(tensor->name, "matrix") != 0)
        return;
    for (size_t at = 0; at < size; at += sizeof(float)) {
        float value;
        memcpy(&value, data + at, sizeof value);
        REQUIRE(isfinite(value), "'%s' holds %f", tensor->name, value);
    }
}

static void note_tensor(dlpk_buffer *record, const dlpk_tensor *tensor)
{
    size_t size = bytes_of(tensor);
    note(record, tensor->name, strlen(tensor->name));
    note(record, tensor->shape, tensor->ndim * sizeof *tensor->shape);
    note(record, NULL, size);
    uint8_t *data = record->data + record->size - size;
    CHECK_OK(dlpk_tensor_read(tensor, data, size, TEST_ERROR));
    check_geometry(tensor, data, size);
}

static dlpk_dataset *open_scenes(void)
{
    static dlpk_dataset *dataset;
    if (!dataset) {
        const char *path = test_scratch_path("scenes.dlpk");
        fuzz_scenes_write(path, 0, FUZZ_SCENES);
        dataset = open_pack(path, DLPK_IO_MMAP);
    }
    return dataset;
}

void fuzz_request_load(const dlpk_loader_options *options, dlpk_buffer *record)
{
    dlpk_error error = {0};
    dlpk_loader *loader;
    dlpk_status status = dlpk_loader_create(open_scenes(), options, &loader, &error);
    note(record, &status, sizeof status);
    if (!fuzz_succeeded(status, &error))
        return;
    for (uint64_t left = dlpk_loader_steps(loader); left > 0; left--) {
        dlpk_batch *batch;
        status = dlpk_loader_next(loader, &batch, &error);
        note(record, &status, sizeof status);
        if (!fuzz_succeeded(status, &error))
            continue;
        for (size_t i = 0; i < dlpk_batch_tensor_count(batch); i++)
            note_tensor(record, dlpk_batch_at(batch, i));
        dlpk_batch_release(batch);
    }
    dlpk_loader_destroy(loader);
}

void fuzz_records_compare(const dlpk_buffer *wanted, dlpk_buffer got, const char *name)
{
    REQUIRE(matches(wanted, got), "%s gives other batches", name);
}
