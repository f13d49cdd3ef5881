/* Labels that follow the picture, judged by the pixels that arrive with them. */
#include <math.h>

#include "loader/provider.h"
#include "tests/loader/scenes.h"

static const char *scenes;

/* These move whole pixels, so labels must fit them exactly. */
#define CROPS "random_crop(18) | hflip | vflip"
#define UNEVEN "rotate90 | hflip | pad(2)"

typedef struct seen_row {
    const dlpk_batch *batch;
    size_t view, row;
    int64_t width, height, count;
    part image;
} seen_row;

static part field_of(const seen_row *seen, const char *name)
{
    return part_of(seen->batch, name, seen->view, seen->row);
}

static seen_row look_at(const dlpk_batch *batch, size_t view, size_t row)
{
    seen_row seen = {.batch = batch, .view = view, .row = row};
    seen.image = field_of(&seen, "image");
    seen.height = (int64_t)number_in(field_of(&seen, "image_size"), 0, 0, 0);
    seen.width = (int64_t)number_in(field_of(&seen, "image_size"), 1, 0, 0);
    seen.count = (int64_t)number_in(field_of(&seen, "box_count"), 0, 0, 0);
    return seen;
}

/* The tag of the object that a pixel shows, or 0. */
static int32_t tag_at(const seen_row *seen, int64_t x, int64_t y)
{
    int64_t object = (int64_t)number_in(seen->image, 0, y, x) / SHADE - 1;
    int64_t scene = (int64_t)number_in(seen->image, 1, y, x) / SHADE - 1;
    return object < 0 ? 0 : tag_of(scene, object);
}

static void check_pixels(const seen_row *seen)
{
    part right = field_of(seen, "right"), mask = field_of(seen, "mask");
    part instances = field_of(seen, "instance_masks"), tags = field_of(seen, "tag");
    for (int64_t y = 0; y < seen->image.shape[1]; y++) {
        for (int64_t x = 0; x < seen->image.shape[2]; x++) {
            double red = number_in(seen->image, 0, y, x), blue = number_in(seen->image, 2, y, x);
            CHECK(blue == 0 || (x < seen->width && y < seen->height), "the padding is not 0");
            CHECK(number_in(right, 0, y, x) == red && number_in(right, 2, y, x) == 2 * blue,
                  "the two images differ");
            CHECK(number_in(mask, y, x, 0) == (blue == 0 ? 255 : red / SHADE), "the mask is off");
            int owners = 0;
            for (int64_t i = 0; i < instances.shape[0]; i++) {
                bool shows = i < seen->count && number_in(tags, i, 0, 0) == tag_at(seen, x, y);
                CHECK(number_in(instances, i, y, x) == shows, "instance mask %d is off", (int)i);
                owners += shows;
            }
            CHECK(owners == (red > 0), "an object that shows was dropped");
        }
    }
}

static void check_object(const seen_row *seen, int64_t i)
{
    int32_t tag = (int32_t)number_in(field_of(seen, "tag"), i, 0, 0);
    int64_t scene = tag / 10, object = tag % 10 - 1;
    double around[4] = {INFINITY, INFINITY, 0, 0}, area = 0;
    for (int64_t y = 0; y < seen->height; y++) {
        for (int64_t x = 0; x < seen->width; x++) {
            if (tag_at(seen, x, y) != tag)
                continue;
            area++;
            around[0] = fmin(around[0], (double)x);
            around[1] = fmin(around[1], (double)y);
            around[2] = fmax(around[2], (double)x + 1);
            around[3] = fmax(around[3], (double)y + 1);
        }
    }
    for (int k = 0; k < 4; k++) {
        assert_float_equal(number_in(field_of(seen, "boxes"), i, k, 0), around[k], 1e-4);
        assert_float_equal(number_in(field_of(seen, "heads"), i, k, 0), around[k], 1e-4);
    }
    assert_float_equal(number_in(field_of(seen, "area"), i, 0, 0), area, 1e-3);
    assert_true(number_in(field_of(seen, "box_labels"), i, 0, 0) == label_of(scene + object));
    assert_true(number_in(field_of(seen, "iscrowd"), i, 0, 0) == (object == 1));
    const dlpk_tensor *letters = dlpk_batch_get_view(seen->batch, "letter", seen->view);
    uint64_t entry = letters->row_offsets[seen->row] + i;
    assert_int_equal(((const char *)letters->data)[letters->offsets[entry]], 'a' + object);

    part points = field_of(seen, "keypoints");
    for (int k = 0; k < 2; k++) {
        double x = number_in(points, i, k, 0), y = number_in(points, i, k, 1);
        bool inside = x > 0 && y > 0 && x < (double)seen->width && y < (double)seen->height;
        assert_int_equal(number_in(points, i, k, 2) > 0, inside);
        assert_true(!inside || tag_at(seen, (int64_t)x, (int64_t)y) == tag);
    }
}

static void check_row(const dlpk_batch *batch, size_t view, size_t row)
{
    seen_row seen = look_at(batch, view, row);
    check_pixels(&seen);
    for (int64_t i = 0; i < seen.count; i++)
        check_object(&seen, i);
    for (int64_t i = seen.count; i < field_of(&seen, "boxes").shape[0]; i++) {
        assert_true(number_in(field_of(&seen, "box_labels"), i, 0, 0) == -1);
        assert_true(number_in(field_of(&seen, "boxes"), i, 3, 0) == 0);
        assert_true(number_in(field_of(&seen, "keypoints"), i, 1, 2) == 0);
        assert_true(number_in(field_of(&seen, "tag"), i, 0, 0) == 0);
    }
}

/* No row has more padding than the largest makes necessary, and in a list none has any. */
static void check_shapes(const dlpk_batch *batch, size_t view, bool is_list)
{
    int64_t most[3] = {0};
    for (size_t row = 0; row < dlpk_batch_rows(batch); row++) {
        seen_row seen = look_at(batch, view, row);
        const int64_t own[] = {seen.count, seen.height, seen.width};
        for (int k = 0; k < 3; k++)
            most[k] = is_list ? own[k] : DLPK_MAX(most[k], own[k]);
        if (!is_list && row + 1 < dlpk_batch_rows(batch))
            continue;
        assert_memory_equal(field_of(&seen, "instance_masks").shape, most, sizeof most);
        assert_memory_equal(field_of(&seen, "mask").shape, most + 1, 2 * sizeof *most);
        assert_memory_equal(seen.image.shape + 1, most + 1, 2 * sizeof *most);
        assert_int_equal(field_of(&seen, "keypoints").shape[0], most[0]);
    }
}

/* Writes over a batch as its holder may, which the next user of that memory must not see. */
static void scribble_and_release(dlpk_batch *batch)
{
    for (size_t i = 0; i < dlpk_batch_tensor_count(batch); i++) {
        const dlpk_tensor *tensor = dlpk_batch_at(batch, i);
        if (!tensor->offsets)
            memset(tensor->data, 0x5A,
                   tensor->shape[0] * tensor->strides[0] * dlpk_dtype_size(tensor->dtype));
    }
    dlpk_batch_release(batch);
}

/* Gives the number of rows that are not valid. */
static int check_epochs(dlpk_loader *loader, const dlpk_loader_options *options, int epochs)
{
    int replaced = 0;
    for (int epoch = 0; epoch < epochs; epoch++) {
        for (dlpk_batch *batch; (batch = next_or_end(loader)); scribble_and_release(batch)) {
            for (size_t view = 0; view < DLPK_MAX(options->pipeline_count, 1); view++) {
                check_shapes(batch, view, options->collate == DLPK_COLLATE_LIST);
                for (size_t row = 0; row < dlpk_batch_rows(batch); row++)
                    check_row(batch, view, row);
            }
            for (size_t row = 0; row < dlpk_batch_rows(batch); row++)
                replaced += !int_at(batch, "valid", row);
        }
    }
    dlpk_loader_destroy(loader);
    return replaced;
}

static void test_labels_lie_on_their_pixels_however_they_are_collated(void **state)
{
    (void)state;
    for (dlpk_collate collate = DLPK_COLLATE_STACK; collate <= DLPK_COLLATE_LIST; collate++) {
        dlpk_loader_options options = scene_options(NULL, 5, collate);
        options.pipelines = (const char *[]){CROPS, "center_crop(24)", UNEVEN};
        options.pipeline_count = collate == DLPK_COLLATE_STACK ? 2 : 3;
        options.shuffle = DLPK_SHUFFLE_ON;
        assert_int_equal(check_epochs(open_loader(scenes, &options), &options, 3), 0);
        options.layout = DLPK_LAYOUT_CHANNELS_LAST;
        options.batch_size = 1; /* so that some batches have no object at all */
        assert_int_equal(check_epochs(open_loader(scenes, &options), &options, 1), 0);
    }
}

static void test_a_mirror_swaps_keypoints_and_filters_drop_whole_objects(void **state)
{
    (void)state;
    dlpk_loader_options options = scene_options(
        "hflip(p=1) | filter_boxes(crowd=false) | remap(offset=1)", 4, DLPK_COLLATE_PAD);
    dlpk_loader *loader = open_loader(scenes, &options);
    dlpk_batch *batch = next_batch(loader);
    assert_memory_equal(tensor_of(batch, "box_count")->data, ((int64_t[]){0, 1, 1, 2}), 32);
    assert_memory_equal(part_of(batch, "tag", 0, 3).data, ((int32_t[]){31, 33}), 8);
    assert_true(number_in(part_of(batch, "box_labels", 0, 3), 1, 0, 0) == label_of(5) + 1);
    assert_true(number_in(part_of(batch, "box_labels", 0, 2), 1, 0, 0) == -1);
    float width = (float)scene_width(3);
    const float points[] = {width - 6.5F, 3.5F, 1, width - 3.5F, 3.5F, 2};
    assert_memory_equal(part_of(batch, "keypoints", 0, 3).data, points, sizeof points);
    dlpk_batch_release(batch);
    dlpk_loader_destroy(loader);
}

static void test_all_but_instance_masks_come_by_default_with_their_meaning(void **state)
{
    (void)state;
    dlpk_loader_options options = options_for(CROPS, 4);
    dlpk_loader *loader = open_loader(scenes, &options);
    dlpk_batch *batch = next_batch(loader);
    assert_int_equal(tensor_of(batch, "right")->meaning, DLPK_MEANING_IMAGE);
    assert_int_equal(tensor_of(batch, "mask")->meaning, DLPK_MEANING_MASK);
    assert_int_equal(tensor_of(batch, "mask")->dtype, DLPK_INT64);
    assert_int_equal(tensor_of(batch, "boxes")->meaning, DLPK_MEANING_BOXES);
    assert_int_equal(tensor_of(batch, "box_labels")->meaning, DLPK_MEANING_CLASS);
    assert_int_equal(tensor_of(batch, "keypoints")->meaning, DLPK_MEANING_KEYPOINTS);
    assert_int_equal(tensor_of(batch, "iscrowd")->dtype, DLPK_BOOL);
    assert_int_equal(tensor_of(batch, "box_count")->shape[0], 4);
    assert_null(dlpk_batch_get(batch, "instance_masks"));
    assert_null(dlpk_batch_get(batch, "polygons"));
    dlpk_batch_release(batch);
    dlpk_loader_destroy(loader);
}

/* ---- A pack in which some samples are damaged, each at another stage of its way ---------------
 */

enum { NO_COLUMNS = 3, NO_IMAGE = 7, NO_DECODING = 10 };

static dlpk_provider_ops sound_ops;

/* A cursor is its thread's own, but a mosaic has several. So samples are told by their width. */
static bool stands_on(void *cursor, int64_t scene)
{
    dlpk_image_info info;
    return sound_ops.image_info(cursor, 0, &info, NULL) == DLPK_OK &&
           info.width == scene_width(scene);
}

static dlpk_status faulty_value(void *cursor, size_t field, dlpk_value *out, dlpk_error *error)
{
    if (stands_on(cursor, NO_COLUMNS))
        return dlpk_fail(error, DLPK_ERR_CORRUPT, "a column is damaged");
    return sound_ops.value(cursor, field, out, error);
}

static dlpk_status faulty_read(void *cursor, size_t field, dlpk_rect window, dlpk_image *out,
                               dlpk_error *error)
{
    if (stands_on(cursor, NO_IMAGE) && field == 1)
        return dlpk_fail(error, DLPK_ERR_CORRUPT, "an image is damaged");
    DLPK_TRY(sound_ops.image_read(cursor, field, window, out, error));
    if (stands_on(cursor, NO_DECODING))
        out->size = 20;
    return DLPK_OK;
}

static dlpk_loader *open_damaged(const dlpk_loader_options *options)
{
    static dlpk_provider_ops faulty_ops;
    dlpk_dataset *dataset = open_pack(scenes, DLPK_IO_AUTO);
    dlpk_provider provider;
    CHECK_OK(dlpk_pack_provider(dataset, true, &provider, TEST_ERROR));
    dlpk_close(dataset);
    faulty_ops = sound_ops = *provider.ops;
    faulty_ops.value = faulty_value;
    faulty_ops.image_read = faulty_read;
    provider.ops = &faulty_ops;
    dlpk_loader *loader;
    CHECK_OK(dlpk_loader_create_from(&provider, options, &loader, TEST_ERROR));
    return loader;
}

static void test_stand_ins_bring_their_own_labels_and_sizes(void **state)
{
    (void)state;
    for (dlpk_collate collate = DLPK_COLLATE_STACK; collate <= DLPK_COLLATE_LIST; collate++) {
        dlpk_loader_options options =
            scene_options(collate == DLPK_COLLATE_STACK ? CROPS : UNEVEN, 3, collate);
        options.on_error = DLPK_ON_ERROR_SKIP;
        assert_int_equal(check_epochs(open_damaged(&options), &options, 4), 4 * 3);
    }
}

static void test_a_batch_fails_for_its_first_bad_row_and_the_next_follows(void **state)
{
    (void)state;
    dlpk_loader_options options = scene_options(NULL, 2, DLPK_COLLATE_PAD);
    options.indices = (const uint64_t[]){NO_IMAGE, NO_COLUMNS, 1, NO_COLUMNS, 1, 2};
    options.index_count = 6;
    dlpk_loader *loader = open_damaged(&options);
    dlpk_batch *batch;
    CHECK_FAILS(dlpk_loader_next(loader, &batch, TEST_ERROR), DLPK_ERR_CORRUPT, "an image");
    CHECK_FAILS(dlpk_loader_next(loader, &batch, TEST_ERROR), DLPK_ERR_CORRUPT, "a column");
    assert_int_equal(check_epochs(loader, &options, 1), 0);
}

/* ---- Mosaics ----------------------------------------------------------------------------------
 */

#define MOSAIC "mosaic(40, fill=0, interpolation=nearest, center=(1, 1))"

/* Each object's middle shows it, and its mask. Counts the scenes that the four tiles show. */
static void check_mosaic(const seen_row *seen, int *times)
{
    int64_t objects = 0;
    for (int tile = 0; tile < 4; tile++) {
        int64_t scene =
            (int64_t)number_in(seen->image, 1, 39 + tile / 2, 39 + tile % 2) / SHADE - 1;
        CHECK(scene >= 0, "tile %d is empty", tile);
        assert_true(tile > 0 || scene == int_at(seen->batch, "index", seen->row));
        times[scene] += tile > 0;
        objects += objects_in(scene);
    }
    assert_int_equal(seen->count, objects);
    part boxes = field_of(seen, "boxes");
    for (int64_t i = 0; i < seen->count; i++) {
        int64_t x = (int64_t)(number_in(boxes, i, 0, 0) + number_in(boxes, i, 2, 0)) / 2;
        int64_t y = (int64_t)(number_in(boxes, i, 1, 0) + number_in(boxes, i, 3, 0)) / 2;
        int32_t tag = tag_at(seen, x, y);
        assert_true(number_in(field_of(seen, "tag"), i, 0, 0) == tag);
        assert_true(number_in(field_of(seen, "instance_masks"), i, y, x) == 1);
        assert_true(number_in(field_of(seen, "mask"), y, x, 0) == tag % 10);
        assert_true(number_in(field_of(seen, "right"), 0, y, x) == tag % 10 * SHADE);
    }
}

static void test_partners_are_selected_samples_and_damaged_ones_cost_no_turn(void **state)
{
    (void)state;
    enum { ROWS = 120 };
    dlpk_loader_options options = scene_options(NULL, 8, DLPK_COLLATE_STACK);
    options.pipelines = (const char *[]){CROPS, MOSAIC};
    options.pipeline_count = 2;
    options.indices = (const uint64_t[]){2, 5, 11, NO_IMAGE, NO_COLUMNS};
    options.index_count = 5;
    options.epoch_size = ROWS;
    options.on_error = DLPK_ON_ERROR_SKIP;
    dlpk_loader *loader = open_damaged(&options);
    int times[SCENES] = {0}, valid = 0;
    for (dlpk_batch *batch; (batch = next_or_end(loader)); scribble_and_release(batch)) {
        for (size_t row = 0; row < dlpk_batch_rows(batch); row++) {
            seen_row seen = look_at(batch, 1, row);
            check_mosaic(&seen, times);
            check_row(batch, 0, row);
            valid += (int)int_at(batch, "valid", row);
        }
    }
    dlpk_loader_destroy(loader);
    assert_int_equal(valid, ROWS * 3 / 5);
    assert_int_equal(times[2] + times[5] + times[11], 3 * ROWS);
    for (int i = 0; i < 3; i++) /* four standard deviations */
        assert_in_range(times[options.indices[i]], ROWS - 36, ROWS + 36);
}

static void test_batches_are_the_same_with_any_threads(void **state)
{
    (void)state;
    dlpk_loader_options options =
        options_for("mosaic(24, p=0.5) | affine(20) | hflip | color_jitter(0.3)", 5);
    FIELDS(options, "image", "boxes", "box_labels", "keypoints", "mask", "instance_masks", "valid");
    options.collate = DLPK_COLLATE_PAD;
    options.on_error = DLPK_ON_ERROR_SKIP;
    options.repeats = 3;
    dlpk_buffer first = {0};
    for (options.threads = 1; options.threads <= 16; options.threads *= 4) {
        dlpk_loader *loader = open_damaged(&options);
        dlpk_buffer all = record_epoch(loader);
        dlpk_loader_destroy(loader);
        if (options.threads == 1)
            first = all;
        else
            assert_true(matches(&first, all));
    }
    dlpk_buffer_free(&first);
}

/* ---- Refusals and memory ----------------------------------------------------------------------
 */

static dlpk_status try_first_batch(const dlpk_loader_options *options)
{
    dlpk_loader *loader;
    DLPK_TRY(try_loader(scenes, DLPK_IO_AUTO, options, &loader));
    dlpk_batch *batch;
    dlpk_status status = dlpk_loader_next(loader, &batch, TEST_ERROR);
    dlpk_batch_release(batch);
    dlpk_loader_destroy(loader);
    return status;
}

static void test_what_would_come_out_wrong_is_refused(void **state)
{
    (void)state;
    dlpk_loader_options options = options_for(NULL, 2);
    FIELDS(options, "mask");
    CHECK_FAILS(try_first_batch(&options), DLPK_ERR_ARGUMENT, "set collate to pad or list");
    FIELDS(options, "boxes");
    CHECK_OK(try_first_batch(&options));
    options.pipeline = "center_crop(8) | mixup(num_classes=5)";
    CHECK_FAILS(try_first_batch(&options), DLPK_ERR_ARGUMENT, "'boxes' would be wrong");
    FIELDS(options, "image");
    options.collate = DLPK_COLLATE_LIST;
    CHECK_FAILS(try_first_batch(&options), DLPK_ERR_ARGUMENT, "leave out collate");
    FIELDS(options, "polygons");
    CHECK_FAILS(try_first_batch(&options), DLPK_ERR_ARGUMENT, "as 'instance_masks'");
}

static dlpk_status narrow_mask(void *cursor, size_t field, dlpk_value *out, dlpk_error *error)
{
    DLPK_TRY(sound_ops.value(cursor, field, out, error));
    out->shape[1]--;
    return DLPK_OK;
}

/* The writer refuses such a mask, but other programs may write packs too. */
static void test_a_mask_of_another_size_is_an_error(void **state)
{
    (void)state;
    dlpk_dataset *dataset = open_pack(scenes, DLPK_IO_AUTO);
    dlpk_provider provider;
    CHECK_OK(dlpk_pack_provider(dataset, true, &provider, TEST_ERROR));
    dlpk_provider_ops ops = sound_ops = *provider.ops;
    ops.value = narrow_mask;
    provider.ops = &ops;
    dlpk_loader_options options = options_for(CROPS, 2);
    FIELDS(options, "mask");
    dlpk_loader *loader;
    dlpk_batch *batch;
    CHECK_OK(dlpk_loader_create_from(&provider, &options, &loader, TEST_ERROR));
    CHECK_FAILS(dlpk_loader_next(loader, &batch, TEST_ERROR), DLPK_ERR_CONTENT,
                "sample 0 (scene): its mask has 29x20 pixels, but its upright image 30x20");
    dlpk_loader_destroy(loader);
    dlpk_close(dataset);
}

static void *lend(void *context, const dlpk_tensor *tensor, size_t size, void **handle)
{
    assert_int_equal(tensor->meaning, DLPK_MEANING_IMAGE);
    ++*(int *)context;
    return *handle = malloc(size);
}

static void take_back(void *context, void *data, void *handle)
{
    assert_ptr_equal(data, handle);
    --*(int *)context;
    free(data);
}

static void test_padded_and_listed_images_lie_in_the_allocators_memory(void **state)
{
    (void)state;
    for (dlpk_collate collate = DLPK_COLLATE_PAD; collate <= DLPK_COLLATE_LIST; collate++) {
        int lent = 0;
        dlpk_loader_options options = scene_options(UNEVEN, 5, collate);
        options.allocator = &(dlpk_allocator){&lent, lend, take_back};
        dlpk_loader *loader = open_loader(scenes, &options);
        dlpk_batch *batch = next_batch(loader);
        assert_ptr_equal(tensor_of(batch, "right")->handle, tensor_of(batch, "right")->data);
        check_epochs(loader, &options, 1);
        check_row(batch, 0, 3);
        assert_int_equal(lent, 2);
        dlpk_batch_release(batch);
        assert_int_equal(lent, 0);
    }
}

static void test_pipelines_and_epochs_may_change_while_rows_are_surveyed(void **state)
{
    (void)state;
    dlpk_loader_options options = scene_options(CROPS, 2, DLPK_COLLATE_PAD);
    options.prefetch = 5;
    dlpk_loader *loader = open_loader(scenes, &options);
    for (uint64_t round = 0; round < 60; round++) {
        dlpk_batch *batch = next_batch(loader);
        check_row(batch, 0, 1);
        dlpk_batch_release(batch);
        CHECK_OK(dlpk_loader_set_pipeline(loader, round % 2 ? CROPS : UNEVEN, TEST_ERROR));
        CHECK_OK(dlpk_loader_set_epoch(loader, round * 3, TEST_ERROR));
    }
    dlpk_loader_destroy(loader);
}

int main(void)
{
    scenes = make_scenes("scenes.dlpk");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_labels_lie_on_their_pixels_however_they_are_collated),
        cmocka_unit_test(test_a_mirror_swaps_keypoints_and_filters_drop_whole_objects),
        cmocka_unit_test(test_all_but_instance_masks_come_by_default_with_their_meaning),
        cmocka_unit_test(test_stand_ins_bring_their_own_labels_and_sizes),
        cmocka_unit_test(test_a_batch_fails_for_its_first_bad_row_and_the_next_follows),
        cmocka_unit_test(test_partners_are_selected_samples_and_damaged_ones_cost_no_turn),
        cmocka_unit_test(test_batches_are_the_same_with_any_threads),
        cmocka_unit_test(test_what_would_come_out_wrong_is_refused),
        cmocka_unit_test(test_a_mask_of_another_size_is_an_error),
        cmocka_unit_test(test_padded_and_listed_images_lie_in_the_allocators_memory),
        cmocka_unit_test(test_pipelines_and_epochs_may_change_while_rows_are_surveyed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
