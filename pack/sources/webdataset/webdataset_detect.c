/* Tells shards from tars of plain files. The tree is sorted, so the members of a key lie together.
 */
#include <ctype.h>
#include <string.h>

#include "base/names.h"
#include "pack/sources/webdataset/shards.h"
#include "pack/sources/webdataset/webdataset.h"
#include "pack/sources/yolo/yolo_rows.h"

enum { SHARD_NUMBER_DIGITS = 4, ROW_PEEK_SIZE = 256 };

typedef struct tally {
    size_t keys, shared_keys, lone_images;
    const dlpk_tree_file *example;
    const dlpk_tree_file *caption; /* a .txt that is an image's only partner */
} tally;

static size_t count_dots(const char *suffix)
{
    size_t dots = 0;
    for (; *suffix; suffix++)
        dots += *suffix == '.';
    return dots;
}

/* "cat.1.jpg" and "cat.2.jpg" are no fields of one sample, and "1.xml" is Pascal VOC's. Images
 * alone in folders are more likely the classes' files in two formats. */
static void count_key(const dlpk_tree_file *files, size_t count, size_t key_size, tally *t)
{
    size_t images = 0, plain_images = 0, partners = 0;
    const dlpk_tree_file *text = NULL;
    for (size_t i = 0; i < count; i++) {
        const char *suffix = files[i].member + key_size + 1;
        bool is_image = dlpk_suffix_image_extension(suffix) > 0;
        bool is_plain = !isdigit((unsigned char)*suffix) &&
                        count_dots(suffix) <= 1U + dlpk_has_extension(suffix, ".gz");
        images += is_image;
        plain_images += is_image && is_plain;
        partners += !is_image && is_plain && strcasecmp(suffix, "xml") != 0;
        if (strcasecmp(suffix, "txt") == 0 && files[i].extent.size > 0)
            text = &files[i];
    }
    bool is_flat = !memchr(files->member, '/', key_size);
    t->keys++;
    t->lone_images += count == 1 && is_flat && images && !strchr(files->member + key_size + 1, '.');
    if ((partners > 0 && images + partners > 1) || (is_flat && plain_images > 1)) {
        t->shared_keys++;
        t->example = t->example ? t->example : files;
    }
    if (!t->caption && partners == 1)
        t->caption = text;
}

static void count_shard(const dlpk_tree_file *files, size_t count, tally *t)
{
    for (size_t first = 0, end; first < count; first = end) {
        const char *name = files[first].member;
        size_t key_size = dlpk_shard_key_size(name);
        end = first + 1;
        if (key_size == 0 || files[first].role != DLPK_ROLE_SOURCE)
            continue;
        while (end < count && files[end].role == DLPK_ROLE_SOURCE &&
               strncmp(files[end].member, name, key_size + 1) == 0 &&
               dlpk_shard_key_size(files[end].member) == key_size)
            end++;
        count_key(files + first, end - first, key_size, t);
    }
}

/* As "train-000000.tar" is, which no class is called. */
static bool is_named_like_first_shard(const char *origin)
{
    const char *name = dlpk_base_name(origin);
    size_t end = strlen(name) - dlpk_archive_extension(name), start = end;
    while (start > 0 && isdigit((unsigned char)name[start - 1]))
        start--;
    return start > 0 && name[start - 1] == '-' && end - start >= SHARD_NUMBER_DIGITS &&
           strtoull(name + start, NULL, 10) <= 1;
}

static dlpk_status holds_yolo_rows(const dlpk_tree *tree, const dlpk_tree_file *file, bool *out,
                                   dlpk_error *error)
{
    char text[ROW_PEEK_SIZE + 1] = "";
    size_t size;
    if (!file->problem)
        DLPK_TRY(dlpk_tree_read_part(tree, file, 0, text, ROW_PEEK_SIZE, &size, error));
    return dlpk_yolo_rows_begin_well(text, out, error);
}

static dlpk_status judge_archive(const dlpk_tree *tree, const dlpk_tree_file *files, size_t count,
                                 dlpk_clue *out, dlpk_error *error)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(files[i].member, DLPK_MANIFEST_NAME) == 0) {
            *out = (dlpk_clue){.file = &files[i], .sure = true};
            return DLPK_OK;
        }
    }
    tally t = {0};
    count_shard(files, count, &t);
    bool is_yolo = false;
    if (t.caption)
        DLPK_TRY(holds_yolo_rows(tree, t.caption, &is_yolo, error));
    if (2 * t.shared_keys > t.keys && !is_yolo)
        *out = (dlpk_clue){.file = t.example, .sure = true};
    else if (t.keys > 0 && t.lone_images == t.keys && is_named_like_first_shard(files->origin))
        *out = (dlpk_clue){.file = files, .sure = true};
    return DLPK_OK;
}

dlpk_status dlpk_webdataset_detect(const dlpk_tree *tree, const dlpk_source_options *options,
                                   dlpk_clue *out, dlpk_error *error)
{
    (void)options;
    for (size_t first = 0, end; first < tree->file_count && !tree->has_labels && !out->sure;
         first = end) {
        const dlpk_tree_file *file = &tree->files[first];
        for (end = first + 1; end < tree->file_count && tree->files[end].origin == file->origin;)
            end++;
        if (file->extent.store && !dlpk_has_extension(file->origin, ".zip"))
            DLPK_TRY(judge_archive(tree, file, end - first, out, error));
    }
    /* The folder of an unpacked shard would otherwise lose its labels. */
    for (size_t i = 0; i < tree->file_count && !tree->has_labels && !out->file; i++)
        if (dlpk_has_extension(tree->files[i].path, ".cls"))
            out->file = &tree->files[i];
    return DLPK_OK;
}
