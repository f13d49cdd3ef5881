#include "transform/labels/classes.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "transform/ops/mix.h"
#include "transform/parse.h"

typedef struct pair {
    int64_t from, to;
    dlpk_token written; /* valid only while the map is being read */
} pair;

/* Also for pairs, which start with their class. */
static int compare_classes(const void *a, const void *b)
{
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

/* ---- Reading the steps ----------------------------------------------------------------------- */

typedef struct class_reader {
    const char *step;
    dlpk_lexer *lexer;
    dlpk_buffer *out;
    const dlpk_classes *classes;
    dlpk_buffer name;
    size_t last_found; /* long maps list their classes in order, so a search starts here */
} class_reader;

static dlpk_status refuse_name(const class_reader *reader, const dlpk_token *token)
{
    const dlpk_classes *classes = reader->classes;
    const char *name = (const char *)reader->name.data;
    dlpk_nearest nearest = {.word = name, .size = strlen(name)};
    for (size_t i = 0; classes->names && i < classes->count; i++)
        dlpk_nearest_offer(&nearest, classes->names[i]);
    (void)dlpk_lexer_fail(reader->lexer, token, "%s: the dataset has no class '%s'; ", reader->step,
                          name);
    if (nearest.best)
        dlpk_error_append(reader->lexer->error, "did you mean '%s'?", nearest.best);
    else
        dlpk_error_append(reader->lexer->error, "'dlpack info' lists its classes");
    return DLPK_ERR_ARGUMENT;
}

static dlpk_status find_class(class_reader *reader, const dlpk_token *token, int64_t *out)
{
    const dlpk_classes *classes = reader->classes;
    if (token->kind == DLPK_TOKEN_NUMBER) {
        *out = (int64_t)token->number;
        return DLPK_OK;
    }
    DLPK_TRY(dlpk_buffer_reserve(&reader->name, token->size + 1, reader->lexer->error));
    char *name = (char *)reader->name.data;
    dlpk_token_copy(token, name, token->size + 1);
    for (size_t i = 0; classes->names && i < classes->count; i++) {
        size_t number = (reader->last_found + i) % classes->count;
        if (strcmp(classes->names[number], name) == 0) {
            reader->last_found = number;
            *out = (int64_t)number;
            return DLPK_OK;
        }
    }
    return refuse_name(reader, token);
}

static dlpk_status find_stored_class(class_reader *reader, const dlpk_token *token, int64_t *out)
{
    size_t count = reader->classes->count;
    DLPK_TRY(find_class(reader, token, out));
    if (count == 0 || (uint64_t)*out < count)
        return DLPK_OK;
    return dlpk_lexer_fail(reader->lexer, token,
                           "%s: the dataset's classes go from 0 to %zu, so there is no %" PRId64,
                           reader->step, count - 1, *out);
}

static dlpk_status read_pairs(class_reader *reader)
{
    dlpk_lexer *lexer = reader->lexer;
    DLPK_TRY(dlpk_lexer_next(lexer));
    while (!dlpk_token_is(&lexer->token, "}")) {
        pair entry;
        dlpk_token to;
        DLPK_TRY(dlpk_parse_map_entry(lexer, &entry.written, &to));
        if (entry.written.kind == DLPK_TOKEN_NUMBER && entry.written.number == DLPK_IGNORED)
            entry.from = DLPK_IGNORED; /* A mask may hold it, whatever the classes are. */
        else
            DLPK_TRY(find_stored_class(reader, &entry.written, &entry.from));
        DLPK_TRY(find_class(reader, &to, &entry.to));
        DLPK_TRY(dlpk_buffer_append(reader->out, &entry, sizeof entry, lexer->error));
    }
    return DLPK_OK;
}

/* Sets `highest` to the largest number that the map gives. */
static dlpk_status read_map(dlpk_labels *labels, dlpk_lexer *lexer, int64_t *highest)
{
    class_reader reader = {"remap", lexer, &labels->map, .classes = &labels->classes};
    dlpk_status status = read_pairs(&reader);
    dlpk_buffer_free(&reader.name);
    DLPK_TRY(status);
    pair *pairs = (pair *)labels->map.data;
    size_t count = labels->map.size / sizeof *pairs;
    qsort(pairs, count, sizeof *pairs, compare_classes);
    *highest = labels->has_default ? labels->fallback : INT64_MIN;
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && pairs[i].from == pairs[i - 1].from)
            return dlpk_lexer_fail(lexer, &pairs[i].written, "remap: the map has %.*s twice",
                                   DLPK_TOKEN_TEXT(&pairs[i].written));
        *highest = DLPK_MAX(*highest, pairs[i].to);
    }
    return DLPK_OK;
}

static dlpk_status read_remap(dlpk_labels *labels, const dlpk_step *remap, dlpk_lexer *lexer)
{
    const dlpk_classes *classes = &labels->classes;
    labels->remaps = true;
    labels->offset = dlpk_whole(remap, DLPK_REMAP_OFFSET);
    labels->source_ids = dlpk_whole(remap, DLPK_REMAP_SOURCE_IDS) && classes->ids;
    labels->has_default = remap->arguments[DLPK_REMAP_DEFAULT].count > 0;
    labels->fallback = dlpk_whole(remap, DLPK_REMAP_DEFAULT);

    int64_t highest = labels->source_ids ? INT64_MIN : (int64_t)classes->count - 1;
    for (size_t i = 0; labels->source_ids && i < classes->count; i++)
        highest = DLPK_MAX(highest, classes->ids[i]);
    lexer->token = remap->arguments[DLPK_REMAP_MAP].start;
    if (lexer->token.text)
        DLPK_TRY(read_map(labels, lexer, &highest));
    else if (classes->count == 0)
        return DLPK_OK;
    highest = DLPK_CLAMP(highest, INT64_MIN / 2, INT64_MAX / 2);
    labels->width = DLPK_MAX(highest + labels->offset + 1, 0);
    return DLPK_OK;
}

static dlpk_status add_class(void *context, const dlpk_token *token)
{
    class_reader *reader = context;
    int64_t stored;
    DLPK_TRY(find_stored_class(reader, token, &stored));
    return dlpk_buffer_append(reader->out, &stored, sizeof stored, reader->lexer->error);
}

static dlpk_status read_box_filter(const dlpk_step *step, const dlpk_classes *classes,
                                   dlpk_lexer *lexer, dlpk_box_filter *out)
{
    *out = (dlpk_box_filter){.min_size = dlpk_number(step, DLPK_BOX_MIN_SIZE),
                             .min_visible = dlpk_number(step, DLPK_BOX_MIN_VISIBLE),
                             .crowd = dlpk_whole(step, DLPK_BOX_CROWD)};
    lexer->token = step->arguments[DLPK_BOX_CLASSES].start;
    if (!lexer->token.text)
        return DLPK_OK;
    class_reader reader = {step->kind->name, lexer, &out->classes, .classes = classes};
    dlpk_status status = dlpk_parse_classes(lexer, add_class, &reader);
    dlpk_buffer_free(&reader.name);
    DLPK_TRY(status);
    qsort(out->classes.data, out->classes.size / sizeof(int64_t), sizeof(int64_t), compare_classes);
    return DLPK_OK;
}

dlpk_status dlpk_labels_read_steps(dlpk_labels *labels, const dlpk_landmarks *steps,
                                   dlpk_lexer *lexer)
{
    if (steps->box_format)
        labels->box_format = (dlpk_box_format){dlpk_whole(steps->box_format, DLPK_BOX_LAYOUT),
                                               dlpk_whole(steps->box_format, DLPK_BOX_NORMALIZED)};
    for (int32_t i = 0; i < steps->box_filter_count; i++)
        DLPK_TRY(read_box_filter(steps->box_filters[i], &labels->classes, lexer,
                                 &labels->filters[labels->filter_count++]));
    return steps->remap ? read_remap(labels, steps->remap, lexer) : DLPK_OK;
}

void dlpk_labels_free(dlpk_labels *labels)
{
    for (int32_t i = 0; i < labels->filter_count; i++)
        dlpk_buffer_free(&labels->filters[i].classes);
    dlpk_buffer_free(&labels->map);
}

/* ---- Using them ------------------------------------------------------------------------------ */

static dlpk_status refuse_class(const dlpk_labels *labels, int64_t stored, dlpk_error *error)
{
    if (labels->classes.names && (uint64_t)stored < labels->classes.count)
        dlpk_error_prepend(error, "its class %" PRId64 " ('%s') ", stored,
                           labels->classes.names[stored]);
    else
        dlpk_error_prepend(error, "its class %" PRId64 " ", stored);
    return DLPK_ERR_ARGUMENT;
}

static const void *search(const dlpk_buffer *sorted, size_t entry_size, int64_t stored)
{
    size_t count = sorted->size / entry_size;
    return count > 0 ? bsearch(&stored, sorted->data, count, entry_size, compare_classes) : NULL;
}

bool dlpk_box_filter_lists(const dlpk_box_filter *filter, int64_t stored)
{
    return search(&filter->classes, sizeof(int64_t), stored) != NULL;
}

dlpk_status dlpk_labels_map(const dlpk_labels *labels, int64_t stored, int64_t *out,
                            dlpk_error *error)
{
    int64_t number = stored;
    if (labels->source_ids && (uint64_t)stored < labels->classes.count) {
        number = labels->classes.ids[stored];
    } else if (labels->map.size > 0) {
        const pair *found = search(&labels->map, sizeof(pair), stored);
        if (!found && !labels->has_default) {
            dlpk_error_set(error, DLPK_ERR_ARGUMENT,
                           "is not in remap's map; add it, give remap a default, or filter it out");
            return refuse_class(labels, stored, error);
        }
        number = found ? found->to : labels->fallback;
    }
    if (!__builtin_add_overflow(number, labels->offset, out))
        return DLPK_OK;
    dlpk_error_set(error, DLPK_ERR_ARGUMENT, "does not fit int64 with remap's offset; lower that");
    return refuse_class(labels, stored, error);
}

dlpk_status dlpk_labels_map_pixel(const dlpk_labels *labels, int64_t stored, int64_t *out,
                                  dlpk_error *error)
{
    *out = stored;
    if (stored == DLPK_IGNORED && labels->classes.count <= DLPK_IGNORED &&
        !search(&labels->map, sizeof(pair), stored))
        return DLPK_OK;
    return dlpk_labels_map(labels, stored, out, error);
}

dlpk_status dlpk_labels_column(const dlpk_labels *labels, int64_t stored, int64_t *out,
                               dlpk_error *error)
{
    DLPK_TRY(dlpk_labels_map(labels, stored, out, error));
    if (*out >= 0 && *out < labels->width)
        return DLPK_OK;
    dlpk_error_set(error, DLPK_ERR_ARGUMENT,
                   "needs column %" PRId64 ", but the labels' columns go from 0 to %" PRId64
                   "; raise num_classes, remap it, or filter it out",
                   *out, labels->width - 1);
    return refuse_class(labels, stored, error);
}

void dlpk_labels_mix(dlpk_cpu cpu, const dlpk_labels *labels, const dlpk_batch_plan *plan,
                     float *rows, size_t count)
{
    size_t width = (size_t)labels->width, row_size = width * sizeof *rows;
    if (plan->smoothing > 0) {
        float kept = (float)(1 - plan->smoothing), each = (float)(plan->smoothing / (double)width);
        for (size_t i = 0; i < count * width; i++)
            rows[i] = rows[i] * kept + each;
    }
    for (int32_t i = 0; i < plan->mix_count; i++)
        dlpk_mixup(cpu, &(dlpk_mix_rows){rows, row_size, count, 0, row_size}, DLPK_FLOAT32,
                   plan->mixes[i].share);
}
