#include "pack/sources/webdataset/shards.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/names.h"
#include "format/schema.h"
#include "pack/sources/tree/gzip.h"

enum { GZIP_PIECE = 1 << 20, LARGEST_GUNZIPPED = 1 << 30, LONGEST_SUFFIX = 200 };
enum { GUNZIPPED_UNMEASURED = 64 << 20 };

size_t dlpk_shard_key_size(const char *name)
{
    size_t top = strcspn(name, "/");
    if (top >= 4 && strncmp(name, "__", 2) == 0 && strncmp(name + top - 2, "__", 2) == 0)
        return 0;
    const char *dot = strchr(dlpk_base_name(name), '.');
    return dot && dot[1] ? (size_t)(dot - name) : 0;
}

size_t dlpk_suffix_image_extension(const char *suffix)
{
    const char *dot = strrchr(suffix, '.');
    char name[16];
    snprintf(name, sizeof name, "_.%s", dot ? dot + 1 : suffix);
    size_t size = dlpk_image_extension(name);
    return size ? size - 1 : 0;
}

/* ---- Members --------------------------------------------------------------------------------- */

static dlpk_status number_suffix(dlpk_tree *tree, dlpk_shards *shards, dlpk_shard_member *member,
                                 dlpk_error *error)
{
    const char *given = member->file->member + member->key_size + 1;
    member->is_gzipped = member->file->extent.store && dlpk_has_extension(given, ".gz");
    size_t size = strlen(given) - (member->is_gzipped ? strlen(".gz") : 0);
    for (member->suffix = 0; member->suffix < shards->suffix_count; member->suffix++) {
        const char *known = shards->suffixes[member->suffix];
        if (strncasecmp(known, given, size) == 0 && !known[size])
            return DLPK_OK;
    }
    if (shards->suffix_count == DLPK_MAX_FIELDS || size > LONGEST_SUFFIX)
        return dlpk_fail(error, DLPK_ERR_LIMIT,
                         "%s: what follows the first dot of a name is its field, and these are "
                         "too many or too long, past the limit of %d fields or %d bytes; for plain "
                         "files use --from folder",
                         dlpk_tree_place(member->file).text, DLPK_MAX_FIELDS, LONGEST_SUFFIX);
    char *suffix = dlpk_tree_keep(tree, dlpk_format(error, "%.*s", (int)size, given), error);
    if (!suffix)
        return DLPK_ERR_MEMORY;
    for (char *c = suffix; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    shards->suffixes[shards->suffix_count++] = suffix;
    return DLPK_OK;
}

static dlpk_status add_file(dlpk_tree *tree, dlpk_shards *shards, const dlpk_tree_file *file,
                            bool takes_loose_files, dlpk_error *error)
{
    if (dlpk_tree_is_folder(file) || file->role != DLPK_ROLE_SOURCE)
        return DLPK_OK;
    if (strcmp(file->member, DLPK_MANIFEST_NAME) == 0)
        return dlpk_buffer_append(&shards->manifests, &file, sizeof(void *), error);
    size_t key_size = dlpk_shard_key_size(file->member);
    if (key_size == 0 || (!file->extent.store && !takes_loose_files)) {
        shards->other_count++;
        return DLPK_OK;
    }
    dlpk_shard_member *member = &shards->members[shards->member_count++];
    *member = (dlpk_shard_member){.file = file, .key_size = (uint32_t)key_size};
    return number_suffix(tree, shards, member, error);
}

static dlpk_status add_files(dlpk_tree *tree, dlpk_shards *shards, dlpk_error *error)
{
    const dlpk_tree_file *replaced = (const dlpk_tree_file *)tree->replaced.data;
    size_t replaced_count = tree->replaced.size / sizeof *replaced;
    shards->members = dlpk_alloc(tree->file_count + replaced_count, sizeof *shards->members, error);
    shards->suffixes = dlpk_alloc(DLPK_MAX_FIELDS, sizeof(char *), error);
    if (!shards->members || !shards->suffixes)
        return DLPK_ERR_MEMORY;
    bool has_archives = false;
    for (size_t i = 0; i < tree->file_count; i++)
        has_archives |= tree->files[i].extent.store && tree->files[i].role == DLPK_ROLE_SOURCE;
    for (size_t i = 0; i < tree->file_count; i++)
        DLPK_TRY(add_file(tree, shards, &tree->files[i], !has_archives, error));
    for (size_t i = 0; i < replaced_count; i++)
        DLPK_TRY(add_file(tree, shards, &replaced[i], false, error));
    return DLPK_OK;
}

/* ---- Samples --------------------------------------------------------------------------------- */

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_places(const void *left, const void *right)
{
    const dlpk_tree_file *a = ((const dlpk_shard_member *)left)->file;
    const dlpk_tree_file *b = ((const dlpk_shard_member *)right)->file;
    if (a->root != b->root)
        return COMPARE(a->root, b->root);
    if (a->origin != b->origin)
        return strverscmp(a->origin, b->origin);
    return a->position != b->position ? COMPARE(a->position, b->position) : COMPARE(a, b);
}

static int compare_keys(const dlpk_shard_member *a, const dlpk_shard_member *b)
{
    int order = memcmp(a->file->member, b->file->member, DLPK_MIN(a->key_size, b->key_size));
    return order ? order : COMPARE(a->key_size, b->key_size);
}

static int compare_keys_then_orders(const void *left, const void *right)
{
    const dlpk_shard_member *a = left, *b = right;
    int order = compare_keys(a, b);
    return order ? order : COMPARE(a->order, b->order);
}

static int compare_samples(const void *left, const void *right)
{
    const dlpk_shard_member *a = left, *b = right;
    return a->sample_order != b->sample_order ? COMPARE(a->sample_order, b->sample_order)
                                              : COMPARE(a->order, b->order);
}

static bool repeats_suffix(const dlpk_shard_member *members, size_t first, size_t at)
{
    for (size_t i = first; i < at; i++)
        if (members[i].suffix == members[at].suffix)
            return true;
    return false;
}

static bool is_image(const dlpk_shards *shards, const dlpk_shard_member *member)
{
    return dlpk_suffix_image_extension(shards->suffixes[member->suffix]) > 0;
}

/* Where a key has a suffix twice, it stands for several samples, and only members that lie side by
 * side can be trusted to belong together. A piece without an image shows that these do not. */
static void split_key(const dlpk_shards *shards, dlpk_shard_member *members, size_t count)
{
    size_t pieces = 0, pictured_pieces = 0;
    for (size_t first = 0, end; first < count; first = end, pieces++) {
        bool has_image = false;
        for (end = first; end < count && members[end].order == members[first].order + end - first &&
                          !repeats_suffix(members, first, end);
             end++) {
            members[end].sample_order = members[first].order;
            has_image |= is_image(shards, &members[end]);
        }
        pictured_pieces += has_image;
    }
    for (size_t i = 0; i < count; i++)
        members[i].is_ambiguous = pictured_pieces > 0 && pictured_pieces < pieces;
}

static void join_key(const dlpk_shards *shards, dlpk_shard_member *members, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (repeats_suffix(members, 0, i)) {
            split_key(shards, members, count);
            return;
        }
        members[i].sample_order = members[0].order;
    }
}

static void join_shard(const dlpk_shards *shards, dlpk_shard_member *members, size_t count)
{
    qsort(members, count, sizeof *members, compare_keys_then_orders);
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && compare_keys(&members[first], &members[end]) == 0;)
            end++;
        join_key(shards, members + first, end - first);
    }
    qsort(members, count, sizeof *members, compare_samples);
}

dlpk_status dlpk_shards_list(dlpk_tree *tree, dlpk_shards *out, dlpk_error *error)
{
    DLPK_TRY(add_files(tree, out, error));
    dlpk_shard_member *members = out->members;
    size_t count = out->member_count;
    out->starts = dlpk_alloc(count + 1, sizeof *out->starts, error);
    if (!out->starts)
        return DLPK_ERR_MEMORY;
    qsort(members, count, sizeof *members, compare_places);
    for (size_t first = 0, end; first < count; first = end, out->shard_count++) {
        const char *origin = members[first].file->origin;
        for (end = first; end < count && members[end].file->origin == origin; end++)
            members[end].order = end;
        join_shard(out, members + first, end - first);
    }
    for (size_t i = 0; i < count; i++)
        if (members[i].order == members[i].sample_order)
            out->starts[out->sample_count++] = i;
    out->starts[out->sample_count] = count;
    return DLPK_OK;
}

void dlpk_shards_free(dlpk_shards *shards)
{
    free(shards->members);
    free(shards->starts);
    free(shards->suffixes);
    dlpk_buffer_free(&shards->manifests);
}

/* ---- Content --------------------------------------------------------------------------------- */

/* Keeps the first `kept` bytes, and a piece more at most. Unless `total` is NULL it goes on to the
 * end and counts them all. */
static dlpk_status gunzip(const dlpk_tree *tree, const dlpk_tree_file *file, size_t kept,
                          size_t *total, dlpk_buffer *out, dlpk_error *error)
{
    dlpk_gzip *gzip;
    DLPK_TRY(dlpk_gzip_open(tree->stores, file->extent, &gzip, error));
    uint32_t piece = (uint32_t)DLPK_MIN(kept, GZIP_PIECE);
    size_t size = piece, seen = 0;
    dlpk_status status = DLPK_OK;
    for (out->size = 0; status == DLPK_OK && size == piece && (total || seen < kept);
         seen += size) {
        status = dlpk_buffer_reserve(out, out->size + piece, error);
        if (status == DLPK_OK)
            status = dlpk_gzip_read(gzip, out->data + out->size, piece, &size, error);
        if (status == DLPK_OK && seen + size > LARGEST_GUNZIPPED)
            status = dlpk_fail(error, DLPK_ERR_LIMIT, "unpacked, it is past the limit of %d GiB",
                               LARGEST_GUNZIPPED >> 30);
        if (status == DLPK_OK && seen < kept)
            out->size += size;
    }
    dlpk_gzip_close(gzip);
    if (total)
        *total = seen;
    return status;
}

/* A large one is measured first, so that refusing it takes little memory. */
static dlpk_status gunzip_whole(const dlpk_tree *tree, const dlpk_tree_file *file, dlpk_buffer *out,
                                dlpk_error *error)
{
    size_t total;
    DLPK_TRY(gunzip(tree, file, GUNZIPPED_UNMEASURED, &total, out, error));
    return total > out->size ? gunzip(tree, file, total, NULL, out, error) : DLPK_OK;
}

dlpk_status dlpk_shard_member_read(const dlpk_tree *tree, const dlpk_shard_member *member,
                                   size_t start_size, dlpk_buffer *out, dlpk_error *error)
{
    const dlpk_tree_file *file = member->file;
    out->size = 0;
    if (member->is_gzipped && !file->problem)
        return start_size ? gunzip(tree, file, start_size, NULL, out, error)
                          : gunzip_whole(tree, file, out, error);
    if (!start_size)
        return dlpk_tree_read(tree, file, DLPK_MAX_SAMPLE_SIZE, out, error);
    DLPK_TRY(dlpk_buffer_reserve(out, start_size, error));
    return dlpk_tree_read_part(tree, file, 0, out->data, start_size, &out->size, error);
}
