/* An object's mask, as polygons or as runs, and what follows from it. */
#include <inttypes.h>
#include <math.h>

#include "pack/sources/coco/coco_import.h"

dlpk_status dlpk_coco_read_numbers(json_object *list, const char *name, size_t count, float *out,
                                   dlpk_error *error)
{
    for (size_t i = 0; i < count; i++) {
        json_object *value = json_object_array_get_idx(list, i);
        double number;
        if (!dlpk_json_number(value, &number) || !isfinite((float)number))
            return dlpk_fail(error, DLPK_ERR_CONTENT, "\"%s\" has %.64s where a number should be",
                             name, json_object_to_json_string(value));
        out[i] = (float)number;
    }
    return DLPK_OK;
}

/* Some tools write a single outline without the list around it. */
static json_object *outline_at(json_object *polygons, bool bare, size_t at)
{
    return bare ? polygons : json_object_array_get_idx(polygons, at);
}

static dlpk_status read_polygons(dlpk_coco *coco, json_object *polygons, dlpk_object *object,
                                 dlpk_error *error)
{
    bool bare = !json_object_is_type(json_object_array_get_idx(polygons, 0), json_type_array);
    size_t count = bare ? 1 : dlpk_json_length(polygons), total = 0, longest = 0;
    for (size_t i = 0; i < count; i++) {
        json_object *outline = outline_at(polygons, bare, i);
        size_t length = dlpk_json_length(outline);
        if (!json_object_is_type(outline, json_type_array) || length % 2 != 0)
            return dlpk_fail(error, DLPK_ERR_CONTENT,
                             "each polygon of \"segmentation\" must be a list with an x and a y "
                             "for every point");
        total += length;
        longest = DLPK_MAX(longest, length);
    }
    if (count > 1 && longest == 2)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "\"segmentation\" is a list of points; write [[x1, y1, x2, y2, ...]]");
    float *points = dlpk_annotated_copy(coco->table, NULL, total * sizeof *points, error);
    uint32_t *sizes = dlpk_annotated_copy(coco->table, NULL, count * sizeof *sizes, error);
    if (!points || !sizes)
        return DLPK_ERR_MEMORY;
    object->points = points;
    object->outline_sizes = sizes;
    for (size_t i = 0; i < count; i++) {
        json_object *outline = outline_at(polygons, bare, i);
        size_t length = dlpk_json_length(outline);
        DLPK_TRY(dlpk_coco_read_numbers(outline, "segmentation", length, points, error));
        points += length;
        if (length > 0)
            sizes[object->outline_count++] = (uint32_t)(length / 2);
    }
    if (total > 0)
        coco->traits->has |= DLPK_HAS_POLYGONS;
    return DLPK_OK;
}

/* In the compressed form, a number is characters from '0' up that each hold 5 bits, lowest first,
 * and a sixth that says more follow. The top bit is the sign. */
static bool take_compressed(const char **text, int64_t *out)
{
    enum { BITS = 5, MORE = 1 << BITS, SIGN = MORE / 2, LONGEST = 7 };
    *out = 0;
    for (int i = 0; i < LONGEST; i++) {
        int digit = *(*text)++ - '0';
        if (digit < 0 || digit >= 2 * MORE)
            return false;
        *out |= (int64_t)(digit % MORE) << (BITS * i);
        if (digit < MORE) {
            *out -= digit & SIGN ? (int64_t)1 << (BITS * (i + 1)) : 0;
            return true;
        }
    }
    return false;
}

/* From the fourth on, compressed runs are differences from the run before last. */
static bool read_counts(json_object *counts, uint32_t *runs, uint32_t *count)
{
    const char *text = dlpk_json_text(counts);
    for (*count = 0; text ? *text != '\0' : *count < dlpk_json_length(counts); ++*count) {
        int64_t run;
        if (text ? !take_compressed(&text, &run)
                 : !dlpk_json_integer(json_object_array_get_idx(counts, *count), &run))
            return false;
        if (text && *count > 2)
            run += runs[*count - 2];
        if (run < 0 || run > UINT32_MAX)
            return false;
        runs[*count] = (uint32_t)run;
    }
    return *count > 0;
}

static dlpk_status check_size(json_object *size, uint64_t covered, dlpk_entry *entry,
                              dlpk_error *error)
{
    int64_t sides[2];
    for (size_t i = 0; i < 2; i++)
        if (dlpk_json_length(size) != 2 ||
            !dlpk_json_integer(json_object_array_get_idx(size, i), &sides[i]) || sides[i] < 1 ||
            sides[i] > INT32_MAX)
            return dlpk_fail(error, DLPK_ERR_CONTENT,
                             "the \"size\" of its runs must be [height, width]");
    int32_t height = (int32_t)sides[0], width = (int32_t)sides[1];
    if (covered != (uint64_t)height * (uint64_t)width)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "its runs cover %" PRIu64 " pixels, which is not their size of %dx%d",
                         covered, width, height);
    if (!entry->width || !entry->height) {
        entry->width = width;
        entry->height = height;
    }
    if (entry->width != width || entry->height != height)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "its runs are for %dx%d, but the image is %dx%d; \"size\" is [height, "
                         "width]",
                         width, height, entry->width, entry->height);
    return DLPK_OK;
}

static dlpk_status read_runs(dlpk_coco *coco, json_object *encoded, dlpk_entry *entry,
                             dlpk_object *object, dlpk_error *error)
{
    json_object *counts = dlpk_json_member(encoded, "counts");
    size_t most = dlpk_json_length(counts) + (size_t)json_object_get_string_len(counts);
    uint32_t *runs = dlpk_annotated_copy(coco->table, NULL, most * sizeof *runs, error), count;
    if (!runs)
        return DLPK_ERR_MEMORY;
    if (!read_counts(counts, runs, &count))
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "\"segmentation\" must be polygons, or have \"counts\" that are a list of "
                         "whole numbers or a string from pycocotools");
    uint64_t covered = 0;
    for (size_t i = 0; i < count; i++)
        covered += runs[i];
    DLPK_TRY(check_size(dlpk_json_member(encoded, "size"), covered, entry, error));
    object->runs = runs;
    object->run_count = count;
    coco->traits->has |= DLPK_HAS_RUN_LENGTHS;
    return DLPK_OK;
}

dlpk_status dlpk_coco_read_segmentation(dlpk_coco *coco, json_object *value, dlpk_entry *entry,
                                        dlpk_object *object, dlpk_error *error)
{
    if (json_object_is_type(value, json_type_array))
        return read_polygons(coco, value, object, error);
    bool is_empty = json_object_is_type(value, json_type_object)
                        ? json_object_object_length(value) == 0
                        : dlpk_json_text(value) && !*dlpk_json_text(value);
    return is_empty ? DLPK_OK : read_runs(coco, value, entry, object, error);
}

static void extend(float box[4], float x, float y)
{
    box[0] = fminf(box[0], x);
    box[1] = fminf(box[1], y);
    box[2] = fmaxf(box[2], x);
    box[3] = fmaxf(box[3], y);
}

/* A run that passes into the next column touches both the top and the bottom. */
static void extend_by_runs(float box[4], const dlpk_object *object, uint64_t height)
{
    uint64_t first = 0;
    for (size_t i = 0; i < object->run_count; first += object->runs[i++]) {
        if (i % 2 == 0 || object->runs[i] == 0)
            continue;
        uint64_t last = first + object->runs[i] - 1, left = first / height, right = last / height;
        extend(box, (float)left, (float)(left == right ? first % height : 0));
        extend(box, (float)(right + 1), (float)(left == right ? last % height + 1 : height));
    }
}

bool dlpk_coco_derive_box(dlpk_object *object, const dlpk_entry *entry, size_t keypoint_count)
{
    float box[4] = {INFINITY, INFINITY, -INFINITY, -INFINITY};
    const float *point = object->points;
    for (size_t i = 0; i < object->outline_count; i++)
        for (size_t k = 0; k < object->outline_sizes[i]; k++, point += 2)
            extend(box, point[0], point[1]);
    extend_by_runs(box, object, (uint64_t)entry->height);
    bool has_mask = object->outline_count > 0 || object->run_count > 0;
    for (size_t k = 0; !has_mask && object->keypoints && k < keypoint_count; k++)
        if (object->keypoints[3 * k + 2] > 0)
            extend(box, object->keypoints[3 * k], object->keypoints[3 * k + 1]);
    for (size_t i = 0; i < 4; i++)
        object->box[i] = isfinite(box[i]) ? box[i] : 0;
    return has_mask || object->keypoints;
}

float dlpk_coco_derive_area(const dlpk_object *object)
{
    const float *box = object->box, *p = object->points;
    if (object->outline_count == 0 && object->run_count == 0)
        return fmaxf(box[2] - box[0], 0) * fmaxf(box[3] - box[1], 0);
    double area = 0;
    for (size_t i = 1; i < object->run_count; i += 2)
        area += object->runs[i];
    for (size_t i = 0; i < object->outline_count; i++) {
        size_t size = 2 * (size_t)object->outline_sizes[i];
        double twice = 0;
        for (size_t k = 0; k < size; k += 2)
            twice += (double)p[k] * p[(k + 3) % size] - (double)p[k + 1] * p[(k + 2) % size];
        area += fabs(twice) / 2;
        p += size;
    }
    return (float)area;
}
