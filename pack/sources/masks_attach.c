/* Gives the samples of any source their masks, by their keys. */
#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/names.h"
#include "pack/sources/annotated/finder.h"
#include "pack/sources/annotated/splits.h"
#include "pack/sources/images/mask_file.h"
#include "pack/sources/masks.h"

enum { LONGEST_SUFFIX = 40 };

typedef struct pairing {
    uint64_t number; /* in the inner source */
    const char *key; /* NULL if the sample cannot be read */
    const dlpk_tree_file *mask;
} pairing;

typedef struct masked_source {
    dlpk_source base;
    dlpk_source *inner;
    const dlpk_tree *tree;
    dlpk_exif exif;
    pairing *samples;
    size_t mask_field;
    bool wide;
    dlpk_arena arena;
} masked_source;

/* The end that all of some stems share. */
typedef struct ending {
    const char *text;
    size_t size;
} ending;

typedef struct matcher {
    dlpk_finder *finder;
    size_t mask_count;
    /* An image's stem loses the first, and gains the second. */
    ending image_suffix, mask_suffix;
} matcher;

static dlpk_status read_sample(const dlpk_source *base, uint64_t number, dlpk_source_sample *sample,
                               dlpk_error *error)
{
    const masked_source *source = (const masked_source *)base;
    const pairing *pair = &source->samples[number];
    DLPK_TRY(source->inner->read(source->inner, pair->number, sample, error));
    return dlpk_mask_read(source->tree, pair->mask, source->wide, source->exif, sample,
                          &sample->values[source->mask_field], error);
}

static void locate_sample(const dlpk_source *base, uint64_t number, char *out, size_t capacity)
{
    const masked_source *source = (const masked_source *)base;
    source->inner->locate(source->inner, source->samples[number].number, out, capacity);
}

static void destroy(dlpk_source *base)
{
    masked_source *source = (masked_source *)base;
    dlpk_source_close(source->inner);
    dlpk_arena_free(&source->arena);
    free(source->samples);
    free(source);
}

/* A bad sample is left to fail when it is packed. */
static dlpk_status read_keys(masked_source *source, const dlpk_listener *listener,
                             dlpk_error *error)
{
    dlpk_source_sample sample = {.labels_only = true};
    dlpk_status status = DLPK_OK;
    for (uint64_t i = 0; i < source->inner->sample_count && status == DLPK_OK; i++) {
        pairing *pair = &source->samples[i];
        *pair = (pairing){.number = i};
        sample.key = NULL;
        status = dlpk_source_read(source->inner, i, &sample, error);
        if (status == DLPK_OK || status == DLPK_ERR_CONTENT || status == DLPK_ERR_LIMIT)
            status = dlpk_listener_progress(listener, source->tree->file_count, 0, error);
        if (status == DLPK_OK && sample.key &&
            !(pair->key =
                  dlpk_arena_copy(&source->arena, sample.key, strlen(sample.key) + 1, error)))
            status = DLPK_ERR_MEMORY;
    }
    dlpk_source_sample_free(&sample);
    return status;
}

static void share_ending(ending *common, const char *path)
{
    const char *name = dlpk_base_name(path),
               *end = name + strlen(name) - dlpk_image_extension(name);
    size_t most = DLPK_MIN((size_t)(end - name), common->text ? common->size : LONGEST_SUFFIX);
    size_t size = common->text ? 0 : most;
    while (size < most && *(end - size - 1) == common->text[common->size - size - 1])
        size++;
    *common = (ending){end - size, size};
}

static dlpk_found find_mask(const matcher *m, const char *key)
{
    char name[PATH_MAX];
    int stem = (int)(strlen(key) - dlpk_image_extension(key) - m->image_suffix.size);
    int size = snprintf(name, sizeof name, "%.*s%.*s.png", stem, key, (int)m->mask_suffix.size,
                        m->mask_suffix.text);
    if (size >= (int)sizeof name)
        return (dlpk_found){0};
    dlpk_found found = dlpk_finder_find(m->finder, name, NULL);
    /* A mask of another format is refused by name when it is read. */
    name[size - strlen(".png")] = '\0';
    return found.file ? found : dlpk_finder_find(m->finder, name, NULL);
}

static size_t count_matches(const masked_source *source, const matcher *m)
{
    size_t count = 0;
    for (uint64_t i = 0; i < source->inner->sample_count; i++)
        count += source->samples[i].key && find_mask(m, source->samples[i].key).file;
    return count;
}

/* Tries each end of what all masks' stems share, with the images' stems whole and then without
 * their own shared ending, as in "1_sat.jpg" and "1_mask.png". Digits start no suffix. */
static void choose_suffixes(const masked_source *source, ending masks, matcher *m)
{
    ending images = {0};
    for (uint64_t i = 0; i < source->inner->sample_count; i++)
        if (source->samples[i].key)
            share_ending(&images, source->samples[i].key);
    while (images.size > 0 && !strchr("_-.", *images.text))
        images = (ending){images.text + 1, images.size - 1};
    if (images.size > 1 && isdigit((uint8_t)images.text[1]))
        images.size = 0;

    size_t best = 0, possible = DLPK_MIN(m->mask_count, source->inner->sample_count);
    matcher trial = *m;
    for (int cut = 0; cut <= (images.size > 0) && best == 0; cut++) {
        trial.image_suffix = cut ? images : (ending){"", 0};
        for (size_t size = 0; size <= masks.size && best < possible; size++) {
            trial.mask_suffix = (ending){masks.text + masks.size - size, size};
            if (size > 0 && isdigit((uint8_t)*trial.mask_suffix.text))
                continue;
            size_t count = count_matches(source, &trial);
            if (count > best)
                *m = trial;
            best = DLPK_MAX(best, count);
        }
    }
}

static dlpk_status pair_all(masked_source *source, const matcher *m, dlpk_error *error)
{
    const dlpk_tree *tree = source->tree;
    const char **owners = dlpk_arena_take(&source->arena, tree->file_count * sizeof *owners, error);
    if (!owners)
        return DLPK_ERR_MEMORY;
    memset(owners, 0, tree->file_count * sizeof *owners);
    source->base.counts.spare_masks = m->mask_count;
    for (uint64_t i = 0; i < source->inner->sample_count; i++) {
        pairing *pair = &source->samples[i];
        dlpk_found found = pair->key ? find_mask(m, pair->key) : (dlpk_found){0};
        if (found.rival)
            return dlpk_fail(error, DLPK_ERR_CONTENT,
                             "the mask of %.256s could be %s or %s; give --masks the right folder",
                             pair->key, dlpk_tree_place(found.file).text,
                             dlpk_tree_place(found.rival).text);
        if (!(pair->mask = found.file))
            continue;
        const char **owner = &owners[found.file - tree->files];
        if (*owner)
            return dlpk_fail(error, DLPK_ERR_CONTENT,
                             "%s would be the mask of both %.256s and %.256s; give the masks the "
                             "same subfolders and stems as their images",
                             dlpk_tree_place(found.file).text, *owner, pair->key);
        *owner = pair->key;
        source->base.counts.spare_masks--;
        DLPK_TRY(dlpk_mask_probe(tree, found.file, &source->wide, error));
    }
    return DLPK_OK;
}

static dlpk_status judge_missing(masked_source *source, const dlpk_source_options *options,
                                 dlpk_error *error)
{
    dlpk_missing rule = options->missing;
    if (!rule)
        rule = options->skip_bad ? DLPK_MISSING_SKIP : DLPK_MISSING_STOP;
    uint64_t kept = 0, maskless = 0, example = 0;
    for (uint64_t i = 0; i < source->inner->sample_count; i++) {
        bool lacks = source->samples[i].key && !source->samples[i].mask;
        if (lacks && maskless++ == 0)
            example = i;
        if (!lacks || rule == DLPK_MISSING_EMPTY)
            source->samples[kept++] = source->samples[i];
    }
    dlpk_source_counts *counts = &source->base.counts;
    source->base.sample_count = kept;
    counts->maskless_left_out = source->inner->sample_count - kept;
    counts->maskless_kept = maskless - counts->maskless_left_out;
    bool none = maskless == source->inner->sample_count;
    if (none || (maskless > 0 && rule == DLPK_MISSING_STOP)) {
        dlpk_location place;
        source->inner->locate(source->inner, example, place.text, sizeof place.text);
        return dlpk_fail(error, DLPK_ERR_CONTENT, "%s has no mask (%" PRIu64 " such in all); %s",
                         place.text, maskless,
                         none ? "name each mask as its image, with one suffix for all or none"
                              : "--missing skip leaves these images out, and --missing empty "
                                "keeps them");
    }
    if (counts->spare_masks > 0 && options->missing == DLPK_MISSING_STOP)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "there are masks without an image (%" PRIu64
                         "); --missing skip leaves them out",
                         counts->spare_masks);
    return DLPK_OK;
}

static bool is_of_split(const void *name, const dlpk_tree_file *file)
{
    dlpk_split split = dlpk_split_of_folders(file->path);
    return !name || !split || dlpk_split_selects(name, file->path, split);
}

static dlpk_status match(masked_source *source, const dlpk_source_options *options,
                         const dlpk_listener *listener, matcher *m, dlpk_error *error)
{
    const dlpk_tree *tree = source->tree;
    DLPK_TRY(dlpk_finder_create(tree, DLPK_ROLE_MASKS, &(dlpk_scope){is_of_split, options->split},
                                &m->finder, error));
    ending common = {0};
    for (size_t i = 0; i < tree->file_count; i++) {
        if (dlpk_finder_has(m->finder, &tree->files[i])) {
            share_ending(&common, tree->files[i].path);
            m->mask_count++;
        }
    }
    DLPK_TRY(read_keys(source, listener, error));
    choose_suffixes(source, common, m);
    if (m->mask_suffix.size > 0 || m->image_suffix.size > 0)
        dlpk_listener_note(listener, "the mask of NAME%.*s is NAME%.*s", (int)m->image_suffix.size,
                           m->image_suffix.text, (int)m->mask_suffix.size, m->mask_suffix.text);
    DLPK_TRY(pair_all(source, m, error));
    return judge_missing(source, options, error);
}

/* The masks take the place of any that the source has itself. */
static dlpk_status describe(masked_source *source, dlpk_error *error)
{
    const dlpk_source *inner = source->inner;
    size_t layout_size = strlen(inner->layout) + sizeof " with masks";
    char *layout = dlpk_arena_take(&source->arena, layout_size, error);
    dlpk_field_spec *fields =
        dlpk_arena_take(&source->arena, (inner->field_count + 1) * sizeof *fields, error);
    if (!layout || !fields)
        return DLPK_ERR_MEMORY;
    snprintf(layout, layout_size, "%s with masks", inner->layout);
    memcpy(fields, inner->fields, inner->field_count * sizeof *fields);
    while (source->mask_field < inner->field_count &&
           strcmp(fields[source->mask_field].name, "mask") != 0)
        source->mask_field++;
    fields[source->mask_field] =
        dlpk_mask_field(source->wide, source->base.counts.maskless_kept > 0);
    source->base.layout = layout;
    source->base.fields = fields;
    source->base.field_count = DLPK_MAX(inner->field_count, source->mask_field + 1);
    return DLPK_OK;
}

dlpk_status dlpk_masks_attach(const dlpk_tree *tree, const dlpk_source_options *options,
                              const dlpk_listener *listener, dlpk_source **source,
                              dlpk_error *error)
{
    masked_source *outer = dlpk_alloc(1, sizeof *outer, error);
    if (!outer)
        return DLPK_ERR_MEMORY;
    *outer = (masked_source){**source, .inner = *source, .tree = tree, .exif = options->exif};
    outer->base.read = read_sample;
    outer->base.locate = locate_sample;
    outer->base.destroy = destroy;
    *source = &outer->base;
    if (!(outer->samples = dlpk_alloc(outer->inner->sample_count, sizeof(pairing), error)))
        return DLPK_ERR_MEMORY;
    matcher m = {.image_suffix.text = "", .mask_suffix.text = ""};
    dlpk_status status = match(outer, options, listener, &m, error);
    dlpk_finder_destroy(m.finder);
    DLPK_TRY(status);
    return describe(outer, error);
}
