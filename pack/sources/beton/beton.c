#include "pack/sources/beton/beton.h"

#include <limits.h>
#include <string.h>

#include "format/bytes.h"
#include "format/type.h"
#include "pack/sources/beton/layout.h"
#include "pack/sources/field_list.h"
#include "pack/sources/tree/containers.h"

static const struct {
    size_t size, alignment;
    const char *type; /* NULL for an array */
} cells[TYPE_COUNT] = {
    [FLOAT] = {8, 8, "float"},
    [INT] = {8, 8, "int"},
    [IMAGE] = {sizeof(image_cell), 1, "image"},
    [BYTES] = {16, 1, "bytes"},
    [NDARRAY] = {8, 8, NULL},
    [JSON] = {16, 1, "text"},
    [TENSOR] = {8, 8, NULL},
};

/* ---- Fields ---------------------------------------------------------------------------------- */

/* The arguments are 32 sizes, the length of a text, and that text, such as [["", "<f4"]]. */
static const char *describe_array(dlpk_tree *tree, const descriptor *d, column *c,
                                  dlpk_error *error)
{
    static const char start[] = "[[\"\", \"";
    char text[32] = "";
    memcpy(text, d->arguments + (ARRAY_DIMS + 1) * sizeof(uint64_t), sizeof text - 1);
    if (strncmp(text, start, strlen(start)) == 0)
        dlpk_npy_read_type(text + strlen(start), &c->array);
    dlpk_field field = {.dtype = c->array.dtype};
    for (size_t i = 0; i < ARRAY_DIMS && c->array.dtype; i++) {
        int64_t size = (int64_t)dlpk_load_u64(d->arguments + i * sizeof(uint64_t));
        if (size != 0 && i == field.ndim && i < DLPK_MAX_DIMS)
            field.shape[field.ndim++] = size;
        else if (size != 0)
            c->array.dtype = DLPK_DTYPE_AUTO;
    }
    if (!c->array.dtype)
        return "bytes";
    c->item_size = dlpk_item_size(field.dtype, field.shape, field.ndim);
    if (c->item_size == UINT64_MAX)
        return "bytes"; /* and no piece has that size, so every sample fails as damaged */
    return dlpk_tree_keep(tree, dlpk_type_spell(&field, error), error);
}

static dlpk_status describe_field(beton_source *source, size_t number,
                                  const dlpk_listener *listener, dlpk_error *error)
{
    const descriptor *d = &source->files[0].descriptors[number];
    dlpk_field_spec *spec = &source->specs[number];
    column *c = &source->columns[number];
    spec->name = dlpk_field_list_name(source->tree, source->specs, number, d->name,
                                      strnlen(d->name, NAME_SIZE), error);
    if (!spec->name)
        return DLPK_ERR_MEMORY;
    if (d->type >= TYPE_COUNT)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s: the field '%s' is of a custom type, whose size the file does not "
                         "give; read it with FFCV, and write the samples with dlpk.Writer",
                         source->files[0].name, spec->name);
    c->type = d->type;
    c->offset = DLPK_ROUND_UP(source->row_size, cells[c->type].alignment);
    source->row_size = c->offset + cells[c->type].size;
    spec->type = c->type == INT && strcmp(spec->name, "label") == 0 ? "class" : cells[c->type].type;
    if (spec->type)
        return DLPK_OK;
    spec->type = describe_array(source->tree, d, c, error);
    if (c->array.dtype)
        dlpk_field_list_note_unmoved(listener, spec->name);
    else
        dlpk_listener_note(listener,
                           "'%s' is kept as bytes, as it is no array of plain numbers with up to "
                           "%d dimensions",
                           spec->name, DLPK_MAX_DIMS);
    return spec->type ? DLPK_OK : DLPK_ERR_MEMORY;
}

static dlpk_status describe_fields(beton_source *source, const dlpk_listener *listener,
                                   dlpk_error *error)
{
    size_t count = source->files[0].head.field_count, alignment = 1;
    source->columns = dlpk_alloc_zeroed(count, sizeof *source->columns, error);
    source->specs = dlpk_alloc_zeroed(count, sizeof *source->specs, error);
    if (!source->columns || !source->specs)
        return DLPK_ERR_MEMORY;
    for (size_t i = 0; i < count; i++) {
        DLPK_TRY(describe_field(source, i, listener, error));
        alignment = DLPK_MAX(alignment, cells[source->columns[i].type].alignment);
    }
    source->row_size = DLPK_ROUND_UP(source->row_size, alignment);
    source->base.fields = source->specs;
    source->base.field_count = count;
    return DLPK_OK;
}

/* ---- Files ----------------------------------------------------------------------------------- */

static dlpk_status refuse(const beton *file, const char *cause, dlpk_error *error)
{
    return dlpk_fail(error, DLPK_ERR_CONTENT, "%s: %s; copy or write it again", file->name, cause);
}

static dlpk_status check_header(const beton *file, dlpk_error *error)
{
    const header *head = &file->head;
    if (head->version != VERSION || head->field_count == 0 || head->field_count > DLPK_MAX_FIELDS ||
        head->page_size == 0 || (head->page_size & (head->page_size - 1)))
        return refuse(file, "it is no .beton file of version 2", error);
    if (head->table_at == 0)
        return refuse(file, "FFCV never finished writing it", error);
    if (head->table_at > file->extent.size || rows_at(file) > head->table_at ||
        (file->extent.size - head->table_at) % sizeof(allocation) != 0)
        return refuse(file, "it is cut short or damaged", error);
    return head->sample_count ? DLPK_OK : refuse(file, "it has no samples", error);
}

static dlpk_status read_tables(const dlpk_stores *stores, beton *file, dlpk_error *error)
{
    DLPK_TRY(dlpk_extent_read(stores, &file->extent, 0, &file->head,
                              DLPK_MIN(file->extent.size, sizeof file->head), error));
    DLPK_TRY(check_header(file, error));
    size_t table_size = file->extent.size - file->head.table_at;
    file->allocation_count = table_size / sizeof(allocation);
    if (DLPK_DIV_UP(file->allocation_count, file->head.field_count) > file->head.sample_count)
        return refuse(file, "its table of allocations is too long for its samples", error);
    file->descriptors = dlpk_alloc(file->head.field_count, sizeof(descriptor), error);
    file->allocations = dlpk_alloc(file->allocation_count, sizeof(allocation), error);
    if (!file->descriptors || !file->allocations)
        return DLPK_ERR_MEMORY;
    DLPK_TRY(dlpk_extent_read(stores, &file->extent, sizeof(header), file->descriptors,
                              rows_at(file) - sizeof(header), error));
    DLPK_TRY(dlpk_extent_read(stores, &file->extent, file->head.table_at, file->allocations,
                              table_size, error));
    qsort(file->allocations, file->allocation_count, sizeof(allocation), compare_allocations);
    size_t count = file->allocation_count;
    if (count > 0 && file->allocations[count - 1].sample >= file->head.sample_count)
        return refuse(file, "its table of allocations names samples that it does not have", error);
    return DLPK_OK;
}

static dlpk_status add_file(beton_source *source, const dlpk_tree_file *found,
                            const dlpk_listener *listener, dlpk_error *error)
{
    dlpk_tree *tree = source->tree;
    beton *file = &source->files[source->file_count++], *first = source->files;
    char place[2 * PATH_MAX];
    dlpk_tree_locate(found, place, sizeof place);
    *file = (beton){.name = dlpk_tree_keep(tree, dlpk_strdup(place, error), error),
                    .extent = found->extent,
                    .first_sample = source->base.sample_count};
    if (!file->name)
        return DLPK_ERR_MEMORY;
    if (!file->extent.store)
        DLPK_TRY(dlpk_stores_add_file(tree->stores, file->name, &file->extent, error));
    DLPK_TRY(read_tables(tree->stores, file, error));
    if (file == first)
        DLPK_TRY(describe_fields(source, listener, error));
    if (rows_at(file) != rows_at(first) ||
        memcmp(file->descriptors, first->descriptors, rows_at(file) - sizeof(header)) != 0)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s and %s have different fields; pack each on its own, then merge the "
                         "packs with 'dlpack build'",
                         first->name, file->name);
    if (file->head.sample_count > (file->head.table_at - rows_at(file)) / source->row_size)
        return refuse(file, "it is too short for its samples", error);
    source->base.sample_count += file->head.sample_count;
    return DLPK_OK;
}

static dlpk_status add_files(beton_source *source, const dlpk_source_options *options,
                             const dlpk_listener *listener, dlpk_error *error)
{
    dlpk_buffer found = {0};
    dlpk_status status =
        dlpk_containers_list(source->tree, ".beton", &found, &source->base.other_count, error);
    size_t count = found.size / sizeof(void *);
    if (status == DLPK_OK && !(source->files = dlpk_alloc(count, sizeof(beton), error)))
        status = DLPK_ERR_MEMORY;
    for (size_t i = 0; i < count && status == DLPK_OK; i++)
        status = add_file(source, ((const dlpk_tree_file **)found.data)[i], listener, error);
    dlpk_buffer_free(&found);
    source->base.layout = count > 1 ? "several FFCV files" : "an FFCV file";
    DLPK_TRY(status);
    return dlpk_field_list_name_classes(&source->base, options, error);
}

static void destroy(dlpk_source *base)
{
    beton_source *source = (beton_source *)base;
    for (size_t i = 0; i < source->file_count; i++) {
        free(source->files[i].descriptors);
        free(source->files[i].allocations);
    }
    free(source->files);
    free(source->columns);
    free(source->specs);
    free(source);
}

dlpk_status dlpk_beton_detect(const dlpk_tree *tree, const dlpk_source_options *options,
                              dlpk_clue *out, dlpk_error *error)
{
    (void)options;
    (void)error;
    *out = dlpk_containers_clue(tree, ".beton");
    return DLPK_OK;
}

dlpk_status dlpk_beton_open(dlpk_tree *tree, const dlpk_source_options *options,
                            const dlpk_listener *listener, dlpk_source **out, dlpk_error *error)
{
    beton_source *source = dlpk_alloc_zeroed(1, sizeof *source, error);
    if (!source)
        return DLPK_ERR_MEMORY;
    source->base = (dlpk_source){
        .metadata = &source->metadata,
        .metadata_count = 1,
        .read = dlpk_beton_read,
        .locate = dlpk_beton_locate,
        .destroy = destroy,
    };
    source->tree = tree;
    source->metadata = DLPK_BARE_KEYS;
    dlpk_status status = add_files(source, options, listener, error);
    if (status == DLPK_OK)
        *out = &source->base;
    else
        destroy(&source->base);
    return status;
}
