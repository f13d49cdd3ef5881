#include "pack/sources/kinds.h"

#include <string.h>

#include "base/names.h"
#include "pack/sources/beton/beton.h"
#include "pack/sources/coco/coco.h"
#include "pack/sources/folder.h"
#include "pack/sources/masks.h"
#include "pack/sources/packs.h"
#include "pack/sources/table/table.h"
#include "pack/sources/tree/archive.h"
#include "pack/sources/voc/voc.h"
#include "pack/sources/webdataset/webdataset.h"
#include "pack/sources/yolo/yolo.h"

/* The first is taken where no other sees anything. */
static const dlpk_source_kind kinds[] = {
    {"folder", "images in folders", 0, NULL, dlpk_folder_open},
    {"coco", "COCO annotations", DLPK_TAKES_LABELS | DLPK_TAKES_SPLIT | DLPK_TAKES_MISSING,
     dlpk_coco_detect, dlpk_coco_open},
    {"masks", "mask folders", DLPK_TAKES_SPLIT | DLPK_TAKES_MISSING, dlpk_masks_detect,
     dlpk_masks_open},
    {"voc", "Pascal VOC annotations", DLPK_TAKES_LABELS | DLPK_TAKES_SPLIT | DLPK_TAKES_MISSING,
     dlpk_voc_detect, dlpk_voc_open},
    {"yolo", "YOLO labels", DLPK_TAKES_LABELS | DLPK_TAKES_SPLIT | DLPK_TAKES_MISSING,
     dlpk_yolo_detect, dlpk_yolo_open},
    {"table", "labels in a table",
     DLPK_TAKES_LABELS | DLPK_TAKES_COLUMN | DLPK_TAKES_SPLIT | DLPK_TAKES_MISSING,
     dlpk_table_detect, dlpk_table_open},
    {"webdataset", "WebDataset shards", 0, dlpk_webdataset_detect, dlpk_webdataset_open},
    {"beton", "FFCV files", 0, dlpk_beton_detect, dlpk_beton_open},
    {"dlpk", "packs", 0, dlpk_packs_detect, dlpk_packs_open},
};

_Static_assert(DLPK_COUNT(kinds) <= DLPK_MAX_SOURCE_KINDS, "raise DLPK_MAX_SOURCE_KINDS");

typedef struct sighting {
    const dlpk_source_kind *kind;
    const dlpk_tree_file *file;
} sighting;

const dlpk_source_kind *dlpk_source_kind_at(size_t position)
{
    return position < DLPK_COUNT(kinds) ? &kinds[position] : NULL;
}

static dlpk_status fail_ambiguous(sighting a, sighting b, dlpk_error *error)
{
    return dlpk_fail(
        error, DLPK_ERR_CONTENT,
        "the source holds both %s (%s) and %s (%s); choose with --from %s or --from %s",
        a.kind->title, dlpk_tree_place(a.file).text, b.kind->title, dlpk_tree_place(b.file).text,
        a.kind->name, b.kind->name);
}

/* Labels that no kind knows must not leave "images" and "annotations" to become classes. */
static dlpk_status refuse_unknown_labels(const dlpk_tree *tree, dlpk_error *error)
{
    for (size_t i = 0; i < tree->file_count; i++) {
        const dlpk_tree_file *file = &tree->files[i];
        if (dlpk_tree_is_folder(file) || dlpk_image_extension(file->path))
            continue;
        if (file->role == DLPK_ROLE_LABELS)
            return dlpk_fail(error, DLPK_ERR_CONTENT,
                             "%s is in no format of labels that dlpack recognises; name the "
                             "format with --from to learn what is wrong",
                             dlpk_tree_place(file).text);
        if (dlpk_path_folder(file->path, "annotations") || dlpk_path_folder(file->path, "labels"))
            return dlpk_fail(error, DLPK_ERR_CONTENT,
                             "%s seems to hold labels, but in no format that dlpack recognises; "
                             "name the format with --from, or take the folders as classes with "
                             "--from folder",
                             dlpk_tree_place(file).text);
    }
    return DLPK_OK;
}

static dlpk_status detect(const dlpk_tree *tree, const dlpk_source_options *options,
                          const dlpk_source_kind **out, dlpk_error *error)
{
    sighting sure = {0}, unsure = {0}, yielding = {0};
    for (size_t i = 0; i < DLPK_COUNT(kinds); i++) {
        dlpk_clue clue = {0};
        if (kinds[i].detect)
            DLPK_TRY(kinds[i].detect(tree, options, &clue, error));
        if (clue.file && kinds[i].open != dlpk_webdataset_open &&
            dlpk_archive_is_own_shard(tree, 0, clue.file))
            continue;
        sighting seen = {&kinds[i], clue.file};
        if (clue.yields)
            yielding = seen;
        else if (clue.sure && sure.kind)
            return fail_ambiguous(sure, seen, error);
        else if (clue.sure)
            sure = seen;
        else if (clue.file && !unsure.kind)
            unsure = seen;
    }
    *out = sure.kind ? sure.kind : yielding.kind ? yielding.kind : &kinds[0];
    if (sure.kind)
        return DLPK_OK;
    if (unsure.kind)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s suggests %s, but that is not certain; choose with --from %s, or "
                         "--from folder for the images alone",
                         dlpk_tree_place(unsure.file).text, unsure.kind->title, unsure.kind->name);
    return yielding.kind ? DLPK_OK : refuse_unknown_labels(tree, error);
}

static dlpk_status find_named(const char *name, const dlpk_source_kind **out, dlpk_error *error)
{
    for (*out = kinds; *out < kinds + DLPK_COUNT(kinds); ++*out)
        if (strcmp(name, (*out)->name) == 0)
            return DLPK_OK;
    return dlpk_fail(error, DLPK_ERR_ARGUMENT, "'%s' is no kind of source", name);
}

static dlpk_status refuse_idle_options(const dlpk_source_kind *kind, const dlpk_tree *tree,
                                       const dlpk_source_options *options, dlpk_error *error)
{
    const struct {
        const char *name;
        unsigned flag;
        bool given;
    } uses[] = {
        {"--labels", DLPK_TAKES_LABELS, tree->has_labels},
        {"--column", DLPK_TAKES_COLUMN, options->column_count > 0},
        {"--split", DLPK_TAKES_SPLIT, options->split != NULL},
        {"--missing", DLPK_TAKES_MISSING, options->missing && !options->masks},
    };
    for (size_t i = 0; i < DLPK_COUNT(uses); i++)
        if (uses[i].given && !(kind->takes & uses[i].flag))
            return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                             "%s does not apply to %s; leave it out, or name another kind of "
                             "source with --from",
                             uses[i].name, kind->title);
    return DLPK_OK;
}

dlpk_status dlpk_source_kind_choose(const dlpk_tree *tree, const dlpk_source_options *options,
                                    const dlpk_source_kind **out, dlpk_error *error)
{
    if (tree->file_count == 0)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s has no images: it is empty, or all in it is hidden; check the path",
                         options->paths[0]);
    DLPK_TRY(options->kind ? find_named(options->kind, out, error)
                           : detect(tree, options, out, error));
    for (size_t i = 0; i < tree->root_count; i++)
        if (tree->roots[i].url && (*out)->open != dlpk_packs_open)
            return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                             "%s: only packs can be read from a URL, not %s; download it first",
                             tree->roots[i].path, (*out)->title);
    return refuse_idle_options(*out, tree, options, error);
}
