#include "pack/sources/webdataset/shard_fields.h"

#include <string.h>

#include "base/npy.h"
#include "format/type.h"
#include "pack/sources/field_list.h"

enum { PNG_DEPTH_AT = 24, PNG_COLOUR_AT = 25, PNG_GREY = 0, PNG_PALETTE = 3 };

/* What the members with one suffix have in common. */
typedef struct survey {
    const char *suffix;
    size_t count;
    bool is_image;
    bool is_crowded;  /* a sample has it beside an image that differs by its extension only */
    bool is_odd;      /* not all are arrays of one type, or masks */
    dlpk_field array; /* of .npy members and masks; its `dtype` is 0 until one is seen */
} survey;

typedef struct chooser {
    dlpk_tree *tree;
    const dlpk_shards *shards;
    const dlpk_manifest *manifest;
    const dlpk_listener *listener;
    dlpk_shard_fields *out;
    survey *surveys;
    dlpk_buffer start; /* of a member */
} chooser;

static bool ends_with(const char *suffix, const char *const *extensions)
{
    const char *dot = strrchr(suffix, '.');
    for (; *extensions; extensions++)
        if (strcmp(dot ? dot + 1 : suffix, *extensions) == 0)
            return true;
    return false;
}

#define ENDS_WITH(suffix, ...) ends_with(suffix, (const char *const[]){__VA_ARGS__, NULL})

static bool is_integer(const char *suffix)
{
    return ENDS_WITH(suffix, "cls", "cls2", "index", "inx", "id");
}

static bool may_be_mask(const char *suffix)
{
    return strcmp(suffix, "mask.png") == 0 || strcmp(suffix, "seg.png") == 0;
}

/* The size of "left." in "left.jpg", which is 0 in "jpg". */
static size_t stem_size(const char *suffix)
{
    const char *dot = strrchr(suffix, '.');
    return dot ? (size_t)(dot + 1 - suffix) : 0;
}

static bool share_stem(const char *a, const char *b)
{
    return stem_size(a) == stem_size(b) && memcmp(a, b, stem_size(a)) == 0;
}

/* ---- Surveying the members ------------------------------------------------------------------- */

static bool is_past_limit(const dlpk_npy *array)
{
    int64_t shape[DLPK_NPY_MAX_DIMS];
    for (uint32_t i = 0; i < array->ndim; i++)
        shape[i] = DLPK_MAX(array->shape[i], 1);
    return dlpk_item_size(array->dtype, shape, array->ndim) > DLPK_MAX_SAMPLE_SIZE;
}

/* A damaged one is left to fail when it is read. */
static void survey_array(survey *s, const dlpk_buffer *start)
{
    dlpk_npy array;
    dlpk_field *all = &s->array;
    if (dlpk_npy_read_header(start->data, start->size, &array, NULL) != DLPK_OK ||
        (array.dtype && array.ndim <= DLPK_MAX_DIMS && is_past_limit(&array)))
        return;
    s->is_odd |= !array.dtype || array.ndim > DLPK_MAX_DIMS ||
                 (all->dtype && (all->dtype != array.dtype || all->ndim != array.ndim));
    for (uint32_t i = 0; i < array.ndim && !s->is_odd; i++) {
        bool varies = array.shape[i] == 0 || (all->dtype && all->shape[i] != array.shape[i]);
        all->shape[i] = varies ? -1 : array.shape[i];
    }
    all->dtype = array.dtype;
    all->ndim = array.ndim;
}

static void survey_mask(survey *s, const dlpk_buffer *start)
{
    if (start->size <= PNG_COLOUR_AT)
        return;
    s->is_odd |=
        start->data[PNG_COLOUR_AT] != PNG_GREY && start->data[PNG_COLOUR_AT] != PNG_PALETTE;
    if (start->data[PNG_DEPTH_AT] == 16)
        s->array.dtype = DLPK_UINT16;
}

static dlpk_status survey_member(chooser *c, const dlpk_shard_member *member, dlpk_error *error)
{
    survey *s = &c->surveys[member->suffix];
    s->count++;
    bool is_mask = may_be_mask(s->suffix);
    s->is_odd |= is_mask && member->is_gzipped;
    bool is_declared = dlpk_manifest_find(c->manifest, s->suffix) != SIZE_MAX;
    if (s->is_odd || is_declared || !(is_mask || ENDS_WITH(s->suffix, "npy")))
        return DLPK_OK;
    dlpk_status status =
        dlpk_shard_member_read(c->tree, member, DLPK_NPY_PEEK_SIZE, &c->start, error);
    if (status == DLPK_OK)
        (is_mask ? survey_mask : survey_array)(s, &c->start);
    return status == DLPK_ERR_CONTENT ? DLPK_OK : status;
}

static dlpk_status survey_sample(chooser *c, size_t sample, dlpk_error *error)
{
    const dlpk_shard_member *first = c->shards->members + c->shards->starts[sample];
    const dlpk_shard_member *end = c->shards->members + c->shards->starts[sample + 1];
    for (const dlpk_shard_member *member = first; member < end; member++) {
        DLPK_TRY(survey_member(c, member, error));
        survey *s = &c->surveys[member->suffix];
        for (const dlpk_shard_member *earlier = first; s->is_image && earlier < member; earlier++) {
            survey *other = &c->surveys[earlier->suffix];
            if (other->is_image && share_stem(s->suffix, other->suffix))
                s->is_crowded = other->is_crowded = true;
        }
    }
    return dlpk_listener_progress(c->listener, c->tree->file_count, 0, error);
}

/* ---- Naming the fields ----------------------------------------------------------------------- */

static bool is_mask(const survey *s)
{
    return may_be_mask(s->suffix) && !s->is_odd;
}

static dlpk_status add_field(chooser *c, const char *name, size_t name_size, const char *type,
                             size_t *field, dlpk_error *error)
{
    dlpk_shard_fields *out = c->out;
    dlpk_field_spec *spec = &out->specs[out->count];
    *spec = (dlpk_field_spec){.type = type, .group = ""};
    spec->name = dlpk_field_list_name(c->tree, out->specs, out->count, name, name_size, error);
    *field = out->count++;
    return spec->name && type ? DLPK_OK : DLPK_ERR_MEMORY;
}

/* "left.jpg" is called "left". */
static dlpk_status add_by_stem(chooser *c, const char *suffix, const char *bare_name,
                               const char *type, size_t *field, dlpk_error *error)
{
    size_t stem = stem_size(suffix);
    return stem > 1 ? add_field(c, suffix, stem - 1, type, field, error)
                    : add_field(c, bare_name, strlen(bare_name), type, field, error);
}

/* "jpg" and "png" are one field, unless a sample has both. */
static dlpk_status add_image(chooser *c, size_t number, const size_t *earlier, size_t earlier_count,
                             dlpk_error *error)
{
    const survey *s = &c->surveys[number];
    size_t *field = &c->out->uses[number].field;
    for (size_t i = 0; i < earlier_count; i++) {
        const survey *other = &c->surveys[earlier[i]];
        if (!other->is_image || is_mask(other) || !share_stem(s->suffix, other->suffix))
            continue;
        if (s->is_crowded)
            return add_field(c, s->suffix, strlen(s->suffix), "image", field, error);
        *field = c->out->uses[earlier[i]].field;
        return DLPK_OK;
    }
    return add_by_stem(c, s->suffix, "image", "image", field, error);
}

static dlpk_status add_array(chooser *c, const survey *s, dlpk_suffix_use *use, dlpk_error *error)
{
    if (s->is_odd || !s->array.dtype) {
        dlpk_listener_note(c->listener,
                           "the .%s members are kept as bytes, as they are not all arrays of "
                           "numbers of one type and with as many dimensions",
                           s->suffix);
        return add_field(c, s->suffix, strlen(s->suffix), "bytes", &use->field, error);
    }
    use->content = DLPK_HOLDS_NPY;
    const char *type = dlpk_tree_keep(c->tree, dlpk_type_spell(&s->array, error), error);
    DLPK_TRY(add_by_stem(c, s->suffix, s->suffix, type, &use->field, error));
    dlpk_field_list_note_unmoved(c->listener, c->out->specs[use->field].name);
    return DLPK_OK;
}

static dlpk_status add_other(chooser *c, const survey *s, dlpk_suffix_use *use, dlpk_error *error)
{
    const char *suffix = s->suffix;
    if (is_mask(s)) {
        use->content = DLPK_HOLDS_MASK;
        return add_by_stem(c, suffix, suffix, s->array.dtype ? "mask<uint16>" : "mask", &use->field,
                           error);
    }
    if (is_integer(suffix)) {
        use->content = DLPK_HOLDS_INTEGER;
        bool is_label = strcmp(suffix, "cls") == 0;
        return add_by_stem(c, suffix, is_label ? "label" : suffix, is_label ? "class" : "int",
                           &use->field, error);
    }
    if (ENDS_WITH(suffix, "txt", "text", "transcript"))
        return add_by_stem(c, suffix, strcmp(suffix, "txt") == 0 ? "text" : suffix, "text",
                           &use->field, error);
    if (ENDS_WITH(suffix, "npy"))
        return add_array(c, s, use, error);
    return add_field(c, suffix, strlen(suffix), ENDS_WITH(suffix, "json", "jsn") ? "text" : "bytes",
                     &use->field, error);
}

/* The main image comes first, as labels follow the first. A JPEG is it rather than a PNG. */
static int rank(const survey *s)
{
    if (!s->is_image || is_mask(s))
        return strcmp(s->suffix, "cls") == 0 ? 3 : 4;
    return stem_size(s->suffix) > 0 ? 2 : ENDS_WITH(s->suffix, "jpg", "jpeg") ? 0 : 1;
}

static int compare_suffixes(const void *left, const void *right, void *surveys)
{
    const survey *a = (survey *)surveys + *(const size_t *)left;
    const survey *b = (survey *)surveys + *(const size_t *)right;
    return rank(a) != rank(b) ? rank(a) - rank(b) : strcmp(a->suffix, b->suffix);
}

static dlpk_status use_declared(chooser *c, const char *suffix, size_t field, dlpk_suffix_use *use,
                                dlpk_error *error)
{
    dlpk_field type;
    DLPK_TRY(dlpk_type_parse(c->out->specs[field].type, &type, error));
    bool is_string = type.meaning == DLPK_MEANING_IMAGE || type.meaning == DLPK_MEANING_TEXT ||
                     type.meaning == DLPK_MEANING_BYTES;
    use->field = field;
    if (type.list_depth > 1)
        use->content = DLPK_HOLDS_JSON;
    else if (!is_string)
        use->content = is_integer(suffix) ? DLPK_HOLDS_INTEGER : DLPK_HOLDS_NPY;
    return DLPK_OK;
}

static dlpk_status add_fields(chooser *c, size_t *order, dlpk_error *error)
{
    size_t undeclared = 0;
    for (size_t i = 0; i < c->shards->suffix_count; i++) {
        size_t field = dlpk_manifest_find(c->manifest, c->surveys[i].suffix);
        if (field == SIZE_MAX)
            order[undeclared++] = i;
        else
            DLPK_TRY(use_declared(c, c->surveys[i].suffix, field, &c->out->uses[i], error));
    }
    qsort_r(order, undeclared, sizeof *order, compare_suffixes, c->surveys);
    for (size_t i = 0; i < undeclared; i++) {
        const survey *s = &c->surveys[order[i]];
        DLPK_TRY(s->is_image && !is_mask(s) ? add_image(c, order[i], order, i, error)
                                            : add_other(c, s, &c->out->uses[order[i]], error));
    }
    return DLPK_OK;
}

static dlpk_status allow_nulls(chooser *c, dlpk_error *error)
{
    for (size_t field = 0; field < c->out->count; field++) {
        size_t count = 0;
        for (size_t i = 0; i < c->shards->suffix_count; i++)
            count += c->out->uses[i].field == field ? c->surveys[i].count : 0;
        if (count < c->shards->sample_count)
            DLPK_TRY(dlpk_field_list_allow_null(c->tree, &c->out->specs[field],
                                                c->shards->sample_count - count,
                                                c->shards->sample_count, c->listener, error));
    }
    return DLPK_OK;
}

static dlpk_status choose(chooser *c, size_t *order, dlpk_error *error)
{
    for (size_t i = 0; i < c->shards->suffix_count; i++) {
        const char *suffix = c->shards->suffixes[i];
        c->surveys[i] = (survey){suffix, .is_image = dlpk_suffix_image_extension(suffix) > 0};
    }
    for (size_t i = 0; i < c->shards->sample_count; i++)
        DLPK_TRY(survey_sample(c, i, error));
    for (; c->out->count < c->manifest->field_count; c->out->count++)
        c->out->specs[c->out->count] = c->manifest->fields[c->out->count];
    DLPK_TRY(add_fields(c, order, error));
    return allow_nulls(c, error);
}

dlpk_status dlpk_shard_fields_choose(dlpk_tree *tree, const dlpk_shards *shards,
                                     const dlpk_manifest *manifest, const dlpk_listener *listener,
                                     dlpk_shard_fields *out, dlpk_error *error)
{
    size_t count = shards->suffix_count;
    chooser c = {
        .tree = tree, .shards = shards, .manifest = manifest, .listener = listener, .out = out};
    c.surveys = dlpk_alloc(count, sizeof *c.surveys, error);
    out->specs = dlpk_alloc(count + manifest->field_count, sizeof *out->specs, error);
    out->uses = dlpk_alloc_zeroed(count, sizeof *out->uses, error);
    size_t *order = dlpk_alloc(count, sizeof *order, error);
    dlpk_status status =
        c.surveys && out->specs && out->uses && order ? choose(&c, order, error) : DLPK_ERR_MEMORY;
    free(order);
    free(c.surveys);
    dlpk_buffer_free(&c.start);
    return status;
}

void dlpk_shard_fields_free(dlpk_shard_fields *fields)
{
    free(fields->specs);
    free(fields->uses);
}
