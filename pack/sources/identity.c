#include "pack/sources/identity.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/checksum.h"
#include "base/crew.h"
#include "base/file.h"
#include "base/names.h"
#include "base/random.h"

enum { FILES_AT_ONCE = 256 };

static uint64_t add_text(uint64_t id, const char *text)
{
    return dlpk_checksum(text ? text : "", text ? strlen(text) + 1 : 0, id);
}

uint64_t dlpk_identify_listing(const dlpk_tree *tree, const dlpk_source_options *options)
{
    uint64_t id = add_text(dlpk_derive(tree->digest, options->missing), options->split);
    for (size_t i = 0; i < options->column_count; i++)
        id = add_text(id, options->columns[i]);
    /* Other loose files, such as logs, may come and go. */
    for (const dlpk_tree_file *file = tree->files; file < tree->files + tree->file_count; file++) {
        if (file->extent.store || dlpk_image_extension(file->path))
            id = add_text(dlpk_derive(dlpk_derive(id, file->extent.size), file->role), file->path);
    }
    return id;
}

/* `skip_bad` is left out: it changes no record, and a build that stopped may go on with it. */
static uint64_t identify_options(const dlpk_build_options *options)
{
    const dlpk_writer_options *writer = &options->writer;
    const uint64_t values[] = {writer->seed,    writer->max_pixels, writer->encode,
                               writer->quality, writer->max_side,   writer->min_side,
                               writer->exif,    writer->order,      options->labels_decide_exif};
    return add_text(dlpk_checksum(values, sizeof values, 0), options->filter);
}

static uint64_t identify_source(const dlpk_source *source, const dlpk_schema *schema)
{
    return dlpk_checksum(schema->encoded.data, schema->encoded.size,
                         dlpk_derive(source->listing_id, source->sample_count));
}

uint64_t dlpk_identify_set(const dlpk_source *source, const dlpk_schema *schema,
                           const dlpk_build_options *options)
{
    return dlpk_derive(identify_source(source, schema), identify_options(options));
}

/* ---- Sizes and times ------------------------------------------------------------------------- */

/* The items are this build's samples, then the tree's files, then its archives. */
typedef struct survey {
    const dlpk_source *source;
    dlpk_share share;
    uint64_t sample_count;
    dlpk_crew crew;
    _Atomic uint64_t next, sum;
} survey;

/* NULL for an item that needs no look. A part looks at its own images only, as thousands of
 * processes would otherwise each ask one file server about every file. */
static const char *path_of(const survey *s, uint64_t item, char *room, size_t capacity)
{
    const dlpk_tree *tree = s->source->tree;
    if (item < s->sample_count) {
        s->source->locate(s->source, dlpk_share_number(s->share, item), room, capacity);
        return room;
    }
    item -= s->sample_count;
    if (item >= tree->file_count)
        return dlpk_stores_file_name(tree->stores, item - tree->file_count);
    if (tree->files[item].role != DLPK_ROLE_MASKS || tree->files[item].extent.store)
        return NULL;
    dlpk_tree_locate(&tree->files[item], room, capacity);
    return room;
}

static dlpk_status look_at_files(void *context, dlpk_error *error)
{
    survey *s = context;
    uint64_t sum = 0, first;
    while (!s->crew.stopped && (first = FILES_AT_ONCE * s->next++) < s->crew.total) {
        uint64_t end = DLPK_MIN(first + FILES_AT_ONCE, s->crew.total);
        for (uint64_t item = first; item < end; item++) {
            char room[2 * PATH_MAX];
            const char *path = path_of(s, item, room, sizeof room);
            struct stat found = {0};
            if (path)
                DLPK_TRY(dlpk_file_look(path, &found, error));
            if (!found.st_mode)
                continue;
            /* Only a sample's rank is steady; the tree's shift as other files come and go. */
            const uint64_t facts[] = {(uint64_t)found.st_size, (uint64_t)found.st_mtim.tv_sec,
                                      (uint64_t)found.st_mtim.tv_nsec};
            sum += dlpk_checksum(facts, sizeof facts, DLPK_MIN(item, s->sample_count));
        }
    }
    s->sum += sum;
    return DLPK_OK;
}

static bool has_loose_images(const dlpk_tree *tree)
{
    for (const dlpk_tree_file *file = tree->files; file < tree->files + tree->file_count; file++) {
        if (!file->extent.store && !dlpk_tree_is_folder(file) &&
            !dlpk_label_extension(file->path) && !dlpk_has_extension(file->path, ".dlpk") &&
            !dlpk_has_extension(file->path, ".beton"))
            return true;
    }
    return false;
}

dlpk_status dlpk_identify_run(const dlpk_source *source, const dlpk_schema *schema,
                              const dlpk_build_options *options, const dlpk_listener *listener,
                              dlpk_stamp *out, dlpk_error *error)
{
    const dlpk_tree *tree = source->tree;
    survey s = {.source = source, .share = options->share};
    if (has_loose_images(tree))
        s.sample_count = dlpk_share_size(s.share, source->sample_count);
    dlpk_crew_init(&s.crew, options->threads,
                   s.sample_count + tree->file_count + dlpk_stores_file_count(tree->stores));
    DLPK_TRY(dlpk_crew_run(&s.crew, look_at_files, &s, listener, error));
    out->options = (uint32_t)add_text(identify_options(options), DLPK_VERSION);
    out->source = (uint32_t)dlpk_derive(identify_source(source, schema), s.sum);
    return DLPK_OK;
}
