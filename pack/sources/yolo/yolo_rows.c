#include "pack/sources/yolo/yolo_rows.h"

#include <math.h>
#include <string.h>

#include "format/schema.h"
#include "pack/sources/text/text_file.h"
#include "pack/sources/text/text_number.h"

/* How far outside the image rounding to three decimals can put an edge. */
#define ROUNDING 0.001
/* A box may overhang the image, but past this a number is no fraction of it. */
#define LARGEST_FRACTION 1.5

static dlpk_status split_numbers(dlpk_yolo_rows *rows, char *line, dlpk_error *error)
{
    rows->numbers.size = 0;
    /* Only where spaces alone part the numbers can a comma be a decimal one. */
    bool has_spaces = strpbrk(line, " \t") != NULL;
    while (line) {
        const char *word = dlpk_text_trim(strsep(&line, " \t"));
        double number;
        if (!*word)
            continue;
        if (!dlpk_text_to_number(word, &number) &&
            !(has_spaces && dlpk_text_to_number_with_comma(word, &number)))
            return dlpk_fail(error, DLPK_ERR_CONTENT,
                             "'%.60s' is no number; a YOLO row is a class number and coordinates, "
                             "separated by spaces",
                             word);
        DLPK_TRY(dlpk_buffer_append(&rows->numbers, &number, sizeof number, error));
    }
    return DLPK_OK;
}

static dlpk_status check_fractions(const double *numbers, size_t count, dlpk_error *error)
{
    for (size_t i = 0; i < count; i++)
        if (fabs(numbers[i]) > LARGEST_FRACTION)
            return dlpk_fail(error, DLPK_ERR_CONTENT,
                             "%g looks like pixels, but YOLO's coordinates run from 0 to 1; divide "
                             "them by the image's width and height",
                             numbers[i]);
    return DLPK_OK;
}

static void clip_rounding(dlpk_yolo_row *row, double *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        double inside = DLPK_CLAMP(numbers[i], 0, 1), excess = fabs(numbers[i] - inside);
        /* A smaller excess comes from our own arithmetic, not from the file. */
        row->clipped |= excess > 1e-12 && excess <= ROUNDING;
        if (excess <= ROUNDING)
            numbers[i] = inside;
    }
}

static dlpk_status read_box(dlpk_yolo_row *row, const double *numbers, dlpk_error *error)
{
    DLPK_TRY(check_fractions(numbers, 4, error));
    for (int axis = 0; axis < 2; axis++) {
        double centre = numbers[axis], size = numbers[2 + axis];
        if (size < 0)
            return dlpk_fail(error, DLPK_ERR_CONTENT,
                             "the box's size %g is negative; a row is class, centre x, centre y, "
                             "width and height",
                             size);
        row->box[axis] = centre - size / 2;
        row->box[2 + axis] = centre + size / 2;
    }
    clip_rounding(row, row->box, 4);
    return DLPK_OK;
}

/* A prediction has a score for its visibility, and Ultralytics shows those from a half up. */
static double visibility_of(const double *point, size_t values)
{
    if (values == 2)
        return point[0] < 0 || point[1] < 0 || (point[0] == 0 && point[1] == 0) ? 0 : 2;
    if (point[2] > 0 && point[2] < 1)
        return point[2] >= 0.5 ? 2 : 0;
    return point[2];
}

static dlpk_status read_pose(dlpk_yolo_rows *rows, const double *numbers, dlpk_error *error)
{
    size_t values = rows->config->keypoint_values;
    DLPK_TRY(read_box(&rows->row, numbers, error));
    rows->keypoints.size = 0;
    for (size_t i = 0; i < rows->config->keypoint_count; i++) {
        const double *point = numbers + 4 + i * values;
        double keypoint[3] = {point[0], point[1], visibility_of(point, values)};
        if (keypoint[2] != 0 && keypoint[2] != 1 && keypoint[2] != 2)
            return dlpk_fail(error, DLPK_ERR_CONTENT,
                             "keypoint %zu has the visibility %g; write 0, 1 or 2", i, keypoint[2]);
        DLPK_TRY(check_fractions(point, 2, error));
        DLPK_TRY(dlpk_buffer_append(&rows->keypoints, keypoint, sizeof keypoint, error));
    }
    rows->row.keypoints = (const double *)rows->keypoints.data;
    return DLPK_OK;
}

static bool could_be_pose(const double *numbers, size_t count, size_t values)
{
    if ((count - 4) % values != 0)
        return false;
    for (const double *point = numbers + 4; point < numbers + count; point += values) {
        if (values == 3 && point[2] != 0 && point[2] != 1 && point[2] != 2)
            return false;
        if (values == 2 && visibility_of(point, values) > 0 &&
            (fabs(point[0] - numbers[0]) > numbers[2] / 2 ||
             fabs(point[1] - numbers[1]) > numbers[3] / 2))
            return false;
    }
    return true;
}

static dlpk_status read_polygon(dlpk_yolo_row *row, double *numbers, size_t count,
                                dlpk_error *error)
{
    bool has_visibilities = could_be_pose(numbers, count, 3);
    for (size_t i = 6; i < count && has_visibilities; i += 3)
        if (numbers[i] == 2)
            return dlpk_fail(error, DLPK_ERR_CONTENT,
                             "this looks like a pose; write 'kpt_shape: [%zu, 3]' in data.yaml",
                             (count - 4) / 3);
    row->resembles_pose = has_visibilities || could_be_pose(numbers, count, 2);
    row->polygon = numbers;
    row->point_count = count / 2;
    DLPK_TRY(check_fractions(numbers, 2 * row->point_count, error));
    clip_rounding(row, numbers, 2 * row->point_count);
    for (size_t i = 0; i < 2 * row->point_count; i++) {
        double *low = &row->box[i % 2], *high = low + 2;
        *low = i < 2 ? numbers[i] : fmin(*low, numbers[i]);
        *high = i < 2 ? numbers[i] : fmax(*high, numbers[i]);
    }
    return DLPK_OK;
}

/* Says how many of the `count` numbers after the class are coordinates. */
static dlpk_status read_shape(dlpk_yolo_rows *rows, double *numbers, size_t count, size_t *used,
                              dlpk_error *error)
{
    const dlpk_yolo_config *config = rows->config;
    if (config->keypoint_count > 0) {
        *used = 4 + (size_t)config->keypoint_count * config->keypoint_values;
        if (count != *used && count != *used + 1)
            return dlpk_fail(error, DLPK_ERR_CONTENT,
                             "it has %zu numbers, but kpt_shape [%u, %u] makes a row of %zu",
                             count + 1, config->keypoint_count, config->keypoint_values, *used + 1);
        return read_pose(rows, numbers, error);
    }
    *used = count - count % 2;
    if (count < 4)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "it has %zu of a box's 5 numbers: class, centre x, centre y, width and "
                         "height",
                         count + 1);
    return count < 6 ? read_box(&rows->row, numbers, error)
                     : read_polygon(&rows->row, numbers, count, error);
}

static bool is_class_number(double number)
{
    return number >= 0 && number < DLPK_MAX_CLASSES && number == floor(number);
}

static dlpk_status read_row(dlpk_yolo_rows *rows, char *line, dlpk_error *error)
{
    DLPK_TRY(split_numbers(rows, line, error));
    double *numbers = (double *)rows->numbers.data;
    size_t count = rows->numbers.size / sizeof *numbers - 1, used;
    if (!is_class_number(numbers[0]))
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%g is no class number; a row starts with one from 0 to %u", numbers[0],
                         DLPK_MAX_CLASSES - 1);
    dlpk_yolo_row *row = &rows->row;
    bool had_confidence = row->has_confidence;
    *row = (dlpk_yolo_row){.class_number = (int64_t)numbers[0]};
    DLPK_TRY(read_shape(rows, numbers + 1, count, &used, error));
    row->has_confidence = count > used;
    row->confidence = row->has_confidence ? numbers[count] : NAN;
    if (row->confidence < 0 || row->confidence > 1)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "the last number, %g, is left over, and is no confidence from 0 to 1",
                         row->confidence);
    /* Else a polygon that lost a coordinate would pass for one with a confidence. */
    if (rows->count++ > 0 && row->has_confidence != had_confidence)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "this row or the one above has a number too many or too few; a "
                         "confidence must end every row or none");
    return DLPK_OK;
}

/* Passes over blank lines and comments. */
static char *next_line(dlpk_yolo_rows *rows)
{
    while (rows->text) {
        char *line = strsep(&rows->text, "\n");
        line = dlpk_text_trim(strsep(&line, "#"));
        rows->line++;
        if (*line)
            return line;
    }
    return NULL;
}

dlpk_status dlpk_yolo_rows_next(dlpk_yolo_rows *rows, const dlpk_yolo_row **out, dlpk_error *error)
{
    char *line = next_line(rows);
    *out = line ? &rows->row : NULL;
    return line ? read_row(rows, line, error) : DLPK_OK;
}

dlpk_status dlpk_yolo_rows_begin_well(char *text, bool *out, dlpk_error *error)
{
    dlpk_yolo_rows rows = {0};
    rows.text = text;
    char *line = next_line(&rows);
    dlpk_status status = line ? split_numbers(&rows, line, error) : DLPK_OK;
    *out = status == DLPK_OK && rows.numbers.size >= 5 * sizeof(double) &&
           is_class_number(*(const double *)rows.numbers.data);
    dlpk_yolo_rows_free(&rows);
    return status == DLPK_ERR_CONTENT ? DLPK_OK : status;
}

void dlpk_yolo_rows_free(dlpk_yolo_rows *rows)
{
    dlpk_buffer_free(&rows->numbers);
    dlpk_buffer_free(&rows->keypoints);
}
