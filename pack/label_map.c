#include "pack/label_map.h"

#include <inttypes.h>
#include <string.h>

/* An orientation first swaps the axes or not, and then reverses those of the result. */
typedef struct turn {
    bool swaps, reverses_x, reverses_y;
} turn;

static const turn turns[] = {
    [1] = {false, false, false}, [2] = {false, true, false}, [3] = {false, true, true},
    [4] = {false, false, true},  [5] = {true, false, false}, [6] = {true, true, false},
    [7] = {true, true, true},    [8] = {true, false, true},
};

/* Pixel (x, y) of the result is element at_x[x] + at_y[y] of the original. */
typedef struct sampling {
    size_t *at_x, *at_y;
} sampling;

bool dlpk_label_map_is_identity(const dlpk_label_map *map)
{
    return map->turn == 1 && map->from_width == map->to_width && map->from_height == map->to_height;
}

bool dlpk_label_map_mirrors(const dlpk_label_map *map)
{
    const turn *t = &turns[map->turn];
    return (t->swaps + t->reverses_x + t->reverses_y) % 2 == 1;
}

static int32_t turned_width(const dlpk_label_map *map)
{
    return turns[map->turn].swaps ? map->from_height : map->from_width;
}

static int32_t turned_height(const dlpk_label_map *map)
{
    return turns[map->turn].swaps ? map->from_width : map->from_height;
}

void dlpk_label_map_points(const dlpk_label_map *map, float *xy, size_t count)
{
    const turn *t = &turns[map->turn];
    double width = turned_width(map), height = turned_height(map);
    for (; count > 0; count--, xy += 2) {
        double x = xy[t->swaps], y = xy[!t->swaps];
        xy[0] = (float)((t->reverses_x ? width - x : x) * map->to_width / width);
        xy[1] = (float)((t->reverses_y ? height - y : y) * map->to_height / height);
    }
}

static void swap(float *a, float *b)
{
    float kept = *a;
    *a = *b;
    *b = kept;
}

void dlpk_label_map_boxes(const dlpk_label_map *map, float *boxes, size_t count)
{
    dlpk_label_map_points(map, boxes, 2 * count);
    for (; count > 0; count--, boxes += 4) {
        if (turns[map->turn].reverses_x)
            swap(&boxes[0], &boxes[2]);
        if (turns[map->turn].reverses_y)
            swap(&boxes[1], &boxes[3]);
    }
}

void dlpk_label_map_keypoints(const dlpk_label_map *map, float *keypoints, size_t count)
{
    for (; count > 0; count--, keypoints += 3)
        if (keypoints[0] != 0 || keypoints[1] != 0 || keypoints[2] != 0)
            dlpk_label_map_points(map, keypoints, 1);
}

static size_t *sample_axis(size_t from, size_t to, bool reversed, size_t step, dlpk_arena *arena,
                           dlpk_error *error)
{
    size_t *at = dlpk_arena_take(arena, to * sizeof *at, error);
    for (size_t i = 0; at && i < to; i++) {
        size_t nearest = (2 * i + 1) * from / (2 * to);
        at[i] = (reversed ? from - 1 - nearest : nearest) * step;
    }
    return at;
}

/* The steps lead to the next column and the next row of the original. */
static dlpk_status plan_sampling(const dlpk_label_map *map, size_t step_x, size_t step_y,
                                 sampling *out, dlpk_arena *arena, dlpk_error *error)
{
    const turn *t = &turns[map->turn];
    out->at_x = sample_axis(turned_width(map), map->to_width, t->reverses_x,
                            t->swaps ? step_y : step_x, arena, error);
    out->at_y = sample_axis(turned_height(map), map->to_height, t->reverses_y,
                            t->swaps ? step_x : step_y, arena, error);
    return out->at_x && out->at_y ? DLPK_OK : DLPK_ERR_MEMORY;
}

dlpk_status dlpk_label_map_mask(const dlpk_label_map *map, size_t item_size, dlpk_value *mask,
                                dlpk_arena *arena, dlpk_error *error)
{
    sampling s;
    DLPK_TRY(plan_sampling(map, item_size, item_size * map->from_width, &s, arena, error));
    size_t size = (size_t)map->to_width * map->to_height * item_size;
    uint8_t *out = dlpk_arena_take(arena, size, error);
    if (!out)
        return DLPK_ERR_MEMORY;
    const uint8_t *in = mask->data;
    *mask = (dlpk_value){out, size, .shape = {map->to_height, map->to_width}, .ndim = 2};
    for (int32_t y = 0; y < map->to_height; y++)
        for (int32_t x = 0; x < map->to_width; x++)
            for (size_t byte = 0; byte < item_size; byte++)
                *out++ = in[s.at_y[y] + s.at_x[x] + byte];
    return DLPK_OK;
}

static uint32_t run_at(const dlpk_value *runs, uint64_t at)
{
    uint32_t run;
    memcpy(&run, (const uint8_t *)runs->data + at * sizeof run, sizeof run);
    return run;
}

/* Runs that were made for another size would be drawn askew. */
static dlpk_status check_runs(const dlpk_label_map *map, const dlpk_value *runs, dlpk_error *error)
{
    for (size_t i = 0; i < runs->length; i++) {
        uint64_t first = runs->offsets[0][i], end = runs->offsets[0][i + 1], covered = 0;
        for (uint64_t at = first; at < end; at++)
            covered += run_at(runs, at);
        if (end > first && covered != (uint64_t)map->from_width * map->from_height)
            return dlpk_fail(error, DLPK_ERR_CONTENT,
                             "its runs cover %" PRIu64 " pixels, but the image is %dx%d; encode "
                             "each mask at the size of its image",
                             covered, map->from_width, map->from_height);
    }
    return DLPK_OK;
}

static void draw_runs(const dlpk_value *runs, uint64_t first, uint64_t count, uint8_t *pixels)
{
    for (uint64_t i = 0; i < count; i++) {
        uint32_t run = run_at(runs, first + i);
        memset(pixels, (int)(i % 2), run);
        pixels += run;
    }
}

static dlpk_status collect_runs(const dlpk_label_map *map, const sampling *s, const uint8_t *pixels,
                                dlpk_buffer *out, dlpk_error *error)
{
    uint32_t run = 0;
    uint8_t inside = 0;
    for (int32_t x = 0; x < map->to_width; x++) {
        for (int32_t y = 0; y < map->to_height; y++, run++) {
            if (pixels[s->at_x[x] + s->at_y[y]] == inside)
                continue;
            DLPK_TRY(dlpk_buffer_append(out, &run, sizeof run, error));
            inside = !inside;
            run = 0;
        }
    }
    return dlpk_buffer_append(out, &run, sizeof run, error);
}

static dlpk_status map_runs(const dlpk_label_map *map, dlpk_value *runs, dlpk_buffer *mapped,
                            dlpk_arena *arena, dlpk_error *error)
{
    sampling s;
    DLPK_TRY(plan_sampling(map, map->from_height, 1, &s, arena, error));
    uint8_t *pixels = dlpk_arena_take(arena, (size_t)map->from_width * map->from_height, error);
    uint64_t *offsets = dlpk_arena_take(arena, (runs->length + 1) * sizeof *offsets, error);
    if (!pixels || !offsets)
        return DLPK_ERR_MEMORY;
    offsets[0] = 0;
    for (size_t i = 0; i < runs->length; i++) {
        uint64_t first = runs->offsets[0][i], count = runs->offsets[0][i + 1] - first;
        if (count > 0) {
            draw_runs(runs, first, count, pixels);
            DLPK_TRY(collect_runs(map, &s, pixels, mapped, error));
        }
        offsets[i + 1] = mapped->size / sizeof(uint32_t);
    }
    runs->offsets[0] = offsets;
    runs->size = mapped->size;
    runs->data = dlpk_arena_copy(arena, mapped->data, mapped->size, error);
    return runs->data ? DLPK_OK : DLPK_ERR_MEMORY;
}

dlpk_status dlpk_label_map_runs(const dlpk_label_map *map, dlpk_value *runs, dlpk_arena *arena,
                                dlpk_error *error)
{
    if (runs->size == 0)
        return DLPK_OK;
    DLPK_TRY(check_runs(map, runs, error));
    if (dlpk_label_map_is_identity(map))
        return DLPK_OK;
    dlpk_buffer mapped = {0};
    dlpk_status status = map_runs(map, runs, &mapped, arena, error);
    dlpk_buffer_free(&mapped);
    return status;
}
