#include "pack/sources/metadata.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/flip_pairs.h"
#include "format/type.h"
#include "pack/sources/text/name_map.h"

enum { LONGEST_NAME = 256 };

dlpk_status dlpk_metadata_set(dlpk_buffer *metadata, const char *key, const char *value,
                              dlpk_error *error)
{
    dlpk_metadata *items = (dlpk_metadata *)metadata->data;
    for (size_t i = 0; i < metadata->size / sizeof *items; i++) {
        if (strcmp(items[i].key, key) == 0) {
            items[i].value = value;
            return DLPK_OK;
        }
    }
    return dlpk_buffer_append(metadata, &(dlpk_metadata){key, value}, sizeof *items, error);
}

static const char *find_value(const dlpk_source *source, const char *key)
{
    for (size_t i = 0; i < source->metadata_count; i++)
        if (strcmp(source->metadata[i].key, key) == 0)
            return source->metadata[i].value;
    return NULL;
}

static size_t count_keypoints(const dlpk_source *source)
{
    for (size_t i = 0; i < source->field_count; i++) {
        dlpk_field field;
        if (dlpk_type_parse(source->fields[i].type, &field, NULL) == DLPK_OK &&
            field.meaning == DLPK_MEANING_KEYPOINTS && field.shape[0] > 0)
            return (size_t)field.shape[0];
    }
    return 0;
}

/* Words end at anything but a letter, and before a capital that starts another: "LShoulder". */
static size_t measure_word(const char *text)
{
    size_t size = 1;
    while (isalpha((uint8_t)text[0]) && isalpha((uint8_t)text[size]) &&
           !(isupper((uint8_t)text[size]) &&
             (islower((uint8_t)text[size - 1]) || islower((uint8_t)text[size + 1]))))
        size++;
    return size;
}

/* Writes a line's name in lower case, with a newline in place of its word for left or right.
 * Returns 'l' or 'r' for the side that it names, or 0. */
static char fold_side(const char *name, char out[LONGEST_NAME])
{
    static const char *const sides[] = {"left", "right", "l", "r"};
    char side = 0;
    size_t used = 0;
    for (size_t size; *name && *name != '\n'; name += size) {
        size = measure_word(name);
        if (used + size >= LONGEST_NAME)
            return 0;
        for (size_t i = 0; i < size; i++)
            out[used + i] = (char)tolower((uint8_t)name[i]);
        size_t kept = size;
        for (size_t i = 0; i < DLPK_COUNT(sides) && !side; i++) {
            /* The long words may run into the next: "lefteye". */
            size_t length = strlen(sides[i]);
            if ((length > 1 ? size < length : size != 1) ||
                memcmp(out + used, sides[i], length) != 0)
                continue;
            side = sides[i][0];
            kept = size - length + 1;
            memmove(out + used + 1, out + used + length, size - length);
            out[used] = '\n';
        }
        used += kept;
    }
    out[used] = '\0';
    return side;
}

typedef struct sided {
    size_t number;
    char side; /* 0 once it is paired */
} sided;

static dlpk_status pair_names(const char *names, dlpk_name_map *seen, dlpk_buffer *out,
                              dlpk_error *error)
{
    for (size_t number = 0; names; number++) {
        char folded[LONGEST_NAME];
        sided own = {number, fold_side(names, folded)};
        names = strchr(names, '\n');
        if (names)
            names++;
        if (!own.side)
            continue;
        sided *twin = dlpk_name_map_get(seen, folded);
        if (twin && twin->side && twin->side != own.side) {
            char pair[48];
            int size = snprintf(pair, sizeof pair, ",%zu-%zu", twin->number, number);
            bool is_first = out->size == 0;
            DLPK_TRY(dlpk_buffer_append(out, pair + is_first, (size_t)size - is_first, error));
            twin->side = 0;
        } else {
            sided *kept = dlpk_arena_copy(&seen->arena, &own, sizeof own, error);
            DLPK_TRY(kept ? dlpk_name_map_put(seen, folded, kept, error) : DLPK_ERR_MEMORY);
        }
    }
    return dlpk_buffer_append(out, "", 1, error);
}

static dlpk_status derive_pairs(const char *names, dlpk_tree *tree, const char **out,
                                dlpk_error *error)
{
    dlpk_name_map seen = {0};
    dlpk_buffer pairs = {0};
    dlpk_status status = pair_names(names, &seen, &pairs, error);
    dlpk_name_map_free(&seen);
    if (status != DLPK_OK) {
        dlpk_buffer_free(&pairs);
        return status;
    }
    *out = dlpk_tree_keep(tree, (char *)pairs.data, error);
    return *out ? DLPK_OK : DLPK_ERR_MEMORY;
}

static dlpk_status check_pairs(const char *pairs, size_t count, dlpk_error *error)
{
    if (count == 0)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "--flip-pairs does not apply, as the source has no keypoints");
    dlpk_status status = dlpk_flip_pairs_check(pairs, count, error);
    if (status == DLPK_ERR_CONTENT)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "--flip-pairs takes 'none' or pairs like 1-2,3-4, with each keypoint from "
                         "0 to %zu in at most one; not '%.200s'",
                         count - 1, pairs);
    return status;
}

static dlpk_status store_pairs(dlpk_source *source, const char *pairs, dlpk_tree *tree,
                               dlpk_error *error)
{
    dlpk_buffer all = {0};
    dlpk_status status = dlpk_buffer_append(&all, source->metadata,
                                            source->metadata_count * sizeof(dlpk_metadata), error);
    if (status == DLPK_OK)
        status = dlpk_metadata_set(&all, "flip_pairs", pairs, error);
    if (all.data && !dlpk_tree_keep(tree, (char *)all.data, error))
        return DLPK_ERR_MEMORY;
    source->metadata = (const dlpk_metadata *)all.data;
    source->metadata_count = all.size / sizeof(dlpk_metadata);
    return status;
}

dlpk_status dlpk_metadata_settle_flip_pairs(dlpk_source *source, const char *wanted,
                                            dlpk_tree *tree, const dlpk_listener *listener,
                                            dlpk_error *error)
{
    size_t count = count_keypoints(source);
    if (wanted) {
        const char *pairs = strcmp(wanted, "none") == 0 ? "" : wanted;
        DLPK_TRY(check_pairs(pairs, count, error));
        return store_pairs(source, pairs, tree, error);
    }
    if (count == 0 || find_value(source, "flip_pairs"))
        return DLPK_OK;
    const char *names = find_value(source, "keypoint_names"), *pairs = "";
    if (names)
        DLPK_TRY(derive_pairs(names, tree, &pairs, error));
    if (*pairs)
        return store_pairs(source, pairs, tree, error);
    dlpk_listener_note(listener, "nothing tells which keypoints a mirror swaps; before a pipeline "
                                 "flips them, give --flip-pairs such as 1-2,3-4, or none");
    return DLPK_OK;
}
