/* Moves pixels and labels through pipelines for the Python tests. Requests and answers are series
 * of blobs, each a 64-bit size and its bytes; tests/support/moving.py gives their order. */
#include <stdio.h>

#include "base/flip_pairs.h"
#include "tests/transform/pixels.h"
#include "transform/labels/masks.h"

enum { KEY, TEXT, FLIP_PAIRS, REQUEST_BLOBS };
enum {
    HEAD,
    PIXELS,
    BOXES,
    CLASSES,
    CROWD,
    KEYPOINTS,
    MASK,
    OUTLINES,
    OUTLINE_POINTS,
    POINTS,
    RUN_OFFSETS,
    RUNS,
    SAMPLE_BLOBS
};
enum { MAX_KEYPOINTS = 17 };

typedef struct head {
    int32_t width, height, orientation, object_count, keypoint_count;
    int32_t mask_dtype, mask_width, mask_height;
} head;

typedef struct session {
    dlpk_buffer request[REQUEST_BLOBS], samples[DLPK_MAX_TILES][SAMPLE_BLOBS];
    dlpk_buffer answer, scratch;
    dlpk_renderer *renderer;
    dlpk_retoucher retoucher;
    dlpk_mask_tools tools;
    dlpk_pipeline *pipeline;
    dlpk_labels labels;
    dlpk_image_info images[DLPK_MAX_TILES];
    dlpk_plan plan;
} session;

/* False at the end of the input. A NUL follows the bytes. */
static bool read_blobs(dlpk_buffer *blobs, size_t count)
{
    for (dlpk_buffer *blob = blobs; blob < blobs + count; blob++) {
        size_t size;
        if (fread(&size, sizeof size, 1, stdin) != 1)
            return false;
        dlpk_buffer_free(blob);
        CHECK_OK(dlpk_buffer_append(blob, NULL, size + 1, TEST_ERROR));
        blob->size = fread(blob->data, 1, size, stdin);
    }
    return true;
}

static const void *or_null(const dlpk_buffer *blob)
{
    return blob->size > 0 ? blob->data : NULL;
}

static void add_blob(session *s, const void *data, size_t size)
{
    CHECK_OK(dlpk_buffer_append(&s->answer, &size, sizeof size, TEST_ERROR));
    CHECK_OK(dlpk_buffer_append(&s->answer, data, size, TEST_ERROR));
}

static void *zeroed_scratch(session *s, size_t size)
{
    dlpk_buffer_free(&s->scratch);
    CHECK_OK(dlpk_buffer_scratch(&s->scratch, size, TEST_ERROR));
    return s->scratch.data;
}

static const head *head_of(const session *s, int32_t tile)
{
    return (const head *)s->samples[tile][HEAD].data;
}

static void add_pixels(session *s)
{
    const dlpk_plan *plan = &s->plan;
    size_t size = dlpk_image_size(dlpk_pipeline_format(s->pipeline), plan->width, plan->height);
    dlpk_target output = dlpk_pipeline_target(s->pipeline, plan, zeroed_scratch(s, size));
    dlpk_target first[DLPK_MAX_TILES];
    CHECK_OK(dlpk_retouch_begin(&s->retoucher, plan, &output, first, TEST_ERROR));
    for (int32_t tile = 0; tile < plan->tile_count; tile++) {
        dlpk_rect window = plan->tiles[tile].window;
        window_reader reader = {s->samples[tile][PIXELS].data, &s->images[tile], window};
        dlpk_row_source rows = {window.width, window.height, 3, &reader, read_window};
        CHECK_OK(dlpk_render(s->renderer, &plan->tiles[tile], &rows, &first[tile], TEST_ERROR));
    }
    CHECK_OK(dlpk_retouch_finish(&s->retoucher, s->renderer, plan, &output, TEST_ERROR));
    add_blob(s, output.data, size);
}

static dlpk_status add_mask(session *s)
{
    dlpk_value masks[DLPK_MAX_TILES];
    for (int32_t tile = 0; tile < s->plan.tile_count; tile++)
        masks[tile] = (dlpk_value){
            .data = s->samples[tile][MASK].data,
            .shape = {head_of(s, tile)->mask_height, head_of(s, tile)->mask_width},
            .is_null = s->samples[tile][MASK].size == 0,
        };
    size_t size = sizeof(int64_t) * s->plan.width * s->plan.height;
    DLPK_TRY(dlpk_mask_move(&s->tools, &s->labels, &s->plan, masks, head_of(s, 0)->mask_dtype,
                            zeroed_scratch(s, size), s->plan.width, TEST_ERROR));
    add_blob(s, s->scratch.data, size);
    return DLPK_OK;
}

static dlpk_status add_keypoints(session *s, int32_t tile, const dlpk_survivor *kept, size_t count)
{
    uint32_t twins[MAX_KEYPOINTS];
    size_t points = (size_t)head_of(s, tile)->keypoint_count, size = 3 * points * sizeof(float);
    DLPK_TRY(dlpk_flip_pairs_parse((char *)s->request[FLIP_PAIRS].data, points, twins, TEST_ERROR));
    const float *stored = (const float *)s->samples[tile][KEYPOINTS].data;
    float *moved = zeroed_scratch(s, count * size);
    for (size_t i = 0; i < count; i++)
        dlpk_keypoints_move(&s->plan.trails[tile], twins, points, stored + 3 * points * kept[i].row,
                            moved + 3 * points * i);
    add_blob(s, moved, count * size);
    return DLPK_OK;
}

static dlpk_status add_instances(session *s, int32_t tile, const dlpk_survivor *kept, size_t count)
{
    const dlpk_buffer *blobs = s->samples[tile];
    uint64_t rows = (uint64_t)head_of(s, tile)->object_count;
    dlpk_value polygons = {
        .data = blobs[POINTS].data,
        .length = rows,
        .offsets = {(uint64_t *)blobs[OUTLINES].data, (uint64_t *)blobs[OUTLINE_POINTS].data}};
    dlpk_value runs = {
        .data = blobs[RUNS].data, .length = rows, .offsets = {(uint64_t *)blobs[RUN_OFFSETS].data}};
    size_t plane = (size_t)s->plan.width * s->plan.height, rects = count * sizeof(dlpk_rect);
    uint8_t *memory = zeroed_scratch(s, rects + count * plane);
    dlpk_mask_planes planes = {memory + rects, s->plan.width, plane, (dlpk_rect *)memory};
    DLPK_TRY(dlpk_instances_draw(&s->tools, &s->plan, tile, &(dlpk_shapes){&polygons, &runs}, kept,
                                 count, &planes, TEST_ERROR));
    add_blob(s, planes.data, count * plane);
    add_blob(s, planes.touched, rects);
    return DLPK_OK;
}

static dlpk_status add_tile(session *s, int32_t tile)
{
    const dlpk_buffer *blobs = s->samples[tile];
    dlpk_objects objects = {(size_t)head_of(s, tile)->object_count, or_null(&blobs[BOXES]),
                            or_null(&blobs[CLASSES]), or_null(&blobs[CROWD])};
    dlpk_survivor kept[512];
    size_t count;
    CHECK(objects.count <= DLPK_COUNT(kept), "too many objects");
    DLPK_TRY(dlpk_objects_move(&s->labels, &s->plan, tile, &objects, kept, &count, TEST_ERROR));
    add_blob(s, &s->plan.trails[tile].matrix, sizeof(dlpk_matrix));
    add_blob(s, kept, count * sizeof *kept);
    DLPK_TRY(add_keypoints(s, tile, kept, count));
    return add_instances(s, tile, kept, count);
}

static dlpk_status make_plan(session *s)
{
    static const char *const names[] = {"cat", "dog", "traffic light", "bus"};
    static const int64_t ids[] = {17, 18, 10, 6};
    dlpk_pixel_format format = {.interleaved = true};
    DLPK_TRY(dlpk_pipeline_create((char *)s->request[TEXT].data, format, &s->pipeline, TEST_ERROR));
    DLPK_TRY(dlpk_pipeline_labels(s->pipeline, &(dlpk_classes){DLPK_COUNT(names), names, ids},
                                  &s->labels, TEST_ERROR));
    for (int32_t tile = 0; tile < DLPK_MAX_TILES; tile++) {
        const head *of = head_of(s, tile);
        s->images[tile] =
            (dlpk_image_info){of->width, of->height, .channels = 3, .orientation = of->orientation};
    }
    uint64_t key = *(uint64_t *)s->request[KEY].data;
    return dlpk_pipeline_plan_tiles(s->pipeline, key, s->images, &s->plan, TEST_ERROR);
}

static dlpk_status make_answer(session *s)
{
    DLPK_TRY(make_plan(s));
    add_blob(s, (int32_t[]){s->plan.width, s->plan.height, s->plan.tile_count},
             3 * sizeof(int32_t));
    add_pixels(s);
    DLPK_TRY(add_mask(s));
    for (int32_t tile = 0; tile < s->plan.tile_count; tile++)
        DLPK_TRY(add_tile(s, tile));
    return DLPK_OK;
}

/* Every answer starts with an error message, or an empty one. */
static void answer(session *s)
{
    s->answer.size = 0;
    add_blob(s, "", 0);
    if (make_answer(s) != DLPK_OK) {
        dlpk_error error = test_error;
        s->answer.size = 0;
        add_blob(s, error.message, strlen(error.message));
    }
    fwrite(s->answer.data, 1, s->answer.size, stdout);
    fflush(stdout);
    dlpk_labels_free(&s->labels);
    dlpk_pipeline_destroy(s->pipeline);
    s->pipeline = NULL;
}

int main(void)
{
    /* What this points to stays reachable, so it need not be freed. */
    static session s;
    CHECK_OK(dlpk_cpu_choose(&s.retoucher.cpu, TEST_ERROR));
    CHECK_OK(dlpk_renderer_create(s.retoucher.cpu, &s.renderer, TEST_ERROR));
    while (read_blobs(s.request, REQUEST_BLOBS)) {
        for (int32_t tile = 0; tile < DLPK_MAX_TILES; tile++)
            CHECK(read_blobs(s.samples[tile], SAMPLE_BLOBS), "the request is cut short");
        answer(&s);
    }
    return 0;
}
