#include "pack/sources/folder.h"

#include <string.h>

#include "base/names.h"
#include "pack/sources/folder_classes.h"

#define NO_FOLDER SIZE_MAX

static const dlpk_field_spec fields[] = {{.name = "image", .type = "image"},
                                         {.name = "label", .type = "class"}};

typedef struct item {
    const dlpk_tree_file *file;
    const char *key;
    size_t root, folder;
} item;

typedef struct folder_source {
    dlpk_source base;
    dlpk_tree *tree;
    item *items;
    dlpk_buffer folders;      /* of dlpk_class_folder */
    dlpk_buffer folder_names; /* pointers, by rank */
    uint64_t example_lead;
} folder_source;

static dlpk_class_folder *folder_at(const folder_source *source, size_t folder)
{
    return (dlpk_class_folder *)source->folders.data + folder;
}

static size_t folder_count(const folder_source *source)
{
    return source->folders.size / sizeof(dlpk_class_folder);
}

static dlpk_status read_sample(const dlpk_source *base, uint64_t number, dlpk_source_sample *sample,
                               dlpk_error *error)
{
    const folder_source *source = (const folder_source *)base;
    const item *it = &source->items[number];
    if (base->class_count > 0 && it->folder == NO_FOLDER)
        return dlpk_fail(error, DLPK_ERR_CONTENT, "it lies outside the class folders");
    if (!sample->labels_only)
        DLPK_TRY(dlpk_tree_read_image(source->tree, it->file, &sample->bytes, error));
    sample->key = it->key;
    sample->values[0].data = sample->bytes.data;
    sample->values[0].size = sample->bytes.size;
    if (base->class_count > 0) {
        sample->values[1].data = &folder_at(source, it->folder)->number;
        sample->values[1].size = sizeof(int64_t);
    }
    return DLPK_OK;
}

static void locate_sample(const dlpk_source *base, uint64_t number, char *out, size_t capacity)
{
    dlpk_tree_locate(((const folder_source *)base)->items[number].file, out, capacity);
}

static void destroy(dlpk_source *base)
{
    folder_source *source = (folder_source *)base;
    dlpk_buffer_free(&source->folders);
    dlpk_buffer_free(&source->folder_names);
    free(source->items);
    free(source);
}

static const char *extension_of(const dlpk_tree_file *file)
{
    const char *dot = strrchr(dlpk_base_name(file->path), '.');
    return dot ? dot : "";
}

/* A majority vote on the extension, so that a README does not hide a label file for each image. */
static void pass_over(folder_source *source, const dlpk_tree_file *file)
{
    source->base.other_count++;
    if (source->example_lead == 0)
        source->base.other_example = file;
    if (strcmp(extension_of(file), extension_of(source->base.other_example)) == 0)
        source->example_lead++;
    else
        source->example_lead--;
}

/* A file named like an image counts as one, so that it fails by name if it is none. */
static dlpk_status find_images(folder_source *source, size_t root_number,
                               const dlpk_listener *listener, dlpk_error *error)
{
    const dlpk_tree_root *root = &source->tree->roots[root_number];
    const dlpk_tree_file *odd = NULL;
    size_t odd_count = 0;
    for (size_t i = root->first; i < root->first + root->count; i++) {
        const dlpk_tree_file *file = &source->tree->files[i];
        if (dlpk_tree_is_folder(file) || file->role != DLPK_ROLE_SOURCE)
            continue;
        bool is_image = dlpk_image_extension(file->path) > 0;
        if (!is_image && !file->problem) {
            DLPK_TRY(dlpk_tree_sniff(source->tree, file, &is_image, error));
            DLPK_TRY(dlpk_listener_progress(listener, source->tree->file_count, 0, error));
        }
        if (is_image)
            source->items[source->base.sample_count++] =
                (item){file, file->path, root_number, NO_FOLDER};
        else if (file->problem && odd_count++ == 0)
            odd = file;
        if (!is_image)
            pass_over(source, file);
    }
    if (odd) {
        char place[1024];
        dlpk_tree_locate(odd, place, sizeof place);
        dlpk_listener_note(listener, "passed over %s: %s%s", place, odd->problem,
                           odd_count > 1 ? "; others cannot be read either" : "");
    }
    return DLPK_OK;
}

static bool is_listed(const dlpk_source_options *options, const char *name, size_t size)
{
    for (size_t i = 0; i < options->class_count; i++)
        if (strlen(options->classes[i]) == size && memcmp(options->classes[i], name, size) == 0)
            return true;
    return false;
}

/* How much of each path is folders that only wrap an archive's content, as "pets/" does in
 * "pets/cat/1.jpg". The first may hold the images itself; a later one that does is a class. */
static size_t measure_wrapping(const dlpk_tree *tree, const item *items, size_t count,
                               const dlpk_source_options *options)
{
    const dlpk_tree_root *root = &tree->roots[items[0].root];
    const char *example = items[0].key;
    size_t wrapping = 0;
    for (const char *slash; (slash = strchr(example + wrapping, '/'));) {
        size_t longer = (size_t)(slash - example) + 1;
        if (is_listed(options, example + wrapping, longer - wrapping - 1))
            return wrapping;
        for (size_t i = root->first; i < root->first + root->count; i++) {
            const char *path = tree->files[i].path;
            if (strncmp(path, example, wrapping) == 0 && strchr(path + wrapping, '/') &&
                strncmp(path, example, longer) != 0)
                return wrapping;
        }
        for (size_t i = 0; i < count; i++)
            if (strncmp(items[i].key, example, longer) != 0 ||
                (wrapping > 0 && !strchr(items[i].key + longer, '/')))
                return wrapping;
        wrapping = longer;
    }
    return wrapping;
}

/* Walks a root's files and its images side by side. Being sorted, a folder's lie together. */
static dlpk_status find_folders(folder_source *source, item *items, size_t count, size_t wrapping,
                                dlpk_error *error)
{
    const dlpk_tree_root *root = &source->tree->roots[items[0].root];
    const char *wrapper = items[0].key, *previous = NULL;
    item *next = items;
    for (size_t i = root->first; i < root->first + root->count; i++) {
        const dlpk_tree_file *file = &source->tree->files[i];
        if (strncmp(file->path, wrapper, wrapping) != 0 || file->role != DLPK_ROLE_SOURCE)
            continue;
        const char *key = file->path + wrapping;
        size_t size = strcspn(key, "/");
        if (key[size] && !(previous && strncmp(key, previous, size + 1) == 0)) {
            char *name = dlpk_format(error, "%.*s", (int)size, key);
            dlpk_class_folder folder = {.name = dlpk_tree_keep(source->tree, name, error),
                                        .source = root->path};
            if (!folder.name)
                return DLPK_ERR_MEMORY;
            DLPK_TRY(dlpk_buffer_append(&source->folders, &folder, sizeof folder, error));
            previous = key;
        }
        if (next == items + count || next->file != file)
            continue;
        next->key = key;
        if (key[size]) {
            next->folder = folder_count(source) - 1;
            folder_at(source, next->folder)->image_count++;
        }
        next++;
    }
    return DLPK_OK;
}

static dlpk_status list_root(folder_source *source, size_t number,
                             const dlpk_source_options *options, const dlpk_listener *listener,
                             dlpk_error *error)
{
    const dlpk_tree_root *root = &source->tree->roots[number];
    item *items = source->items + source->base.sample_count;
    DLPK_TRY(find_images(source, number, listener, error));
    size_t count = (size_t)(source->items + source->base.sample_count - items);
    if (count == 0)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s has no images; dlpack reads JPEG, PNG, WebP, TIFF, GIF and BMP files",
                         root->path);
    size_t wrapping = 0;
    if (root->kind == DLPK_ROOT_ARCHIVE)
        wrapping = measure_wrapping(source->tree, items, count, options);
    if (wrapping > 0)
        dlpk_listener_note(listener, "all images of %s are in %.*s, so that is read as the source",
                           root->path, (int)wrapping, items[0].key);
    return find_folders(source, items, count, wrapping, error);
}

/* torchvision's order within a source: by class, then by subfolder, then by name. */
static int compare_items(const void *left, const void *right, void *context)
{
    const item *a = left, *b = right;
    if (a->root != b->root)
        return a->root < b->root ? -1 : 1;
    int64_t rank_a = a->folder == NO_FOLDER ? -1 : folder_at(context, a->folder)->rank;
    int64_t rank_b = b->folder == NO_FOLDER ? -1 : folder_at(context, b->folder)->rank;
    if (rank_a != rank_b)
        return rank_a < rank_b ? -1 : 1;
    if (rank_a >= 0) {
        size_t size_a = (size_t)(dlpk_base_name(a->key) - a->key) - 1;
        size_t size_b = (size_t)(dlpk_base_name(b->key) - b->key) - 1;
        int order = memcmp(a->key, b->key, DLPK_MIN(size_a, size_b));
        if (order != 0 || size_a != size_b)
            return order ? order : size_a < size_b ? -1 : 1;
    }
    return (a->file > b->file) - (a->file < b->file);
}

/* The folders between an image's class and its name, with a slash at each end. */
static const char *subfolder_of(const item *it, int *size)
{
    const char *start = it->key + strcspn(it->key, "/");
    *size = it->folder == NO_FOLDER ? 0 : (int)(dlpk_base_name(it->key) - start);
    return start;
}

/* Pieces of one download, or splits under any name, each repeat the real class folders. A single
 * subfolder that all classes have, such as "images", is no such sign. */
static void note_repeated_subfolders(const folder_source *source, const dlpk_listener *listener)
{
    const item *first = &source->items[0], *twin = NULL;
    const char *class_name =
        first->folder == NO_FOLDER ? "" : folder_at(source, first->folder)->name;
    int first_size, size;
    const char *first_subfolder = subfolder_of(first, &first_size);
    bool varies = false;
    for (const item *it = first; it < first + source->base.sample_count; it++) {
        const char *subfolder = subfolder_of(it, &size);
        if (size <= 1)
            return;
        if (size != first_size || memcmp(subfolder, first_subfolder, (size_t)size) != 0)
            varies = true;
        else if (!twin && strcmp(folder_at(source, it->folder)->name, class_name) != 0)
            twin = it;
    }
    if (twin && varies)
        dlpk_listener_note(listener,
                           "'%s' and '%s' become classes, though both hold a folder '%.*s'; if "
                           "such folders are the classes, give each outer one as a SOURCE",
                           class_name, folder_at(source, twin->folder)->name, first_size - 2,
                           first_subfolder + 1);
}

/* As when a shell expands a pattern to all the class folders. */
static void note_flat_sources(const dlpk_tree *tree, const dlpk_listener *listener)
{
    size_t count = 0;
    for (const dlpk_tree_root *root = tree->roots; root < tree->roots + tree->root_count; root++)
        count += root->role == DLPK_ROLE_SOURCE && root->kind != DLPK_ROOT_IMAGE;
    if (count > 1)
        dlpk_listener_note(listener,
                           "the %zu sources have no class folders, so the images get no labels; "
                           "if each source is a class, pack the folder that holds them",
                           count);
}

static dlpk_status assign_classes(folder_source *source, const dlpk_source_options *options,
                                  const dlpk_listener *listener, dlpk_error *error)
{
    dlpk_source *base = &source->base;
    DLPK_TRY(dlpk_class_folders_number(folder_at(source, 0), folder_count(source), options,
                                       listener, &source->folder_names, error));
    base->layout = "class folders";
    base->field_count = 2;
    base->classes = options->classes;
    base->class_ids = options->class_ids;
    base->class_count = options->class_count;
    if (!options->classes) {
        base->classes = (const char *const *)source->folder_names.data;
        base->class_count = source->folder_names.size / sizeof(char *);
    }
    qsort_r(source->items, base->sample_count, sizeof(item), compare_items, source);
    if (!options->classes)
        note_repeated_subfolders(source, listener);
    return DLPK_OK;
}

static dlpk_status choose_layout(folder_source *source, const dlpk_source_options *options,
                                 const dlpk_listener *listener, dlpk_error *error)
{
    const item *loose = NULL;
    size_t loose_count = 0;
    for (size_t i = 0; i < source->base.sample_count; i++)
        if (source->items[i].folder == NO_FOLDER && loose_count++ == 0)
            loose = &source->items[i];
    if (loose_count == source->base.sample_count) {
        if (options->classes)
            return dlpk_fail(error, DLPK_ERR_CONTENT,
                             "%s has no class folders for --classes to name; put the images in a "
                             "folder for each class, or leave the option out",
                             options->paths[0]);
        note_flat_sources(source->tree, listener);
        return DLPK_OK;
    }
    if (loose && !options->skip_bad) {
        char place[1024];
        dlpk_tree_locate(loose->file, place, sizeof place);
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s: this image lies outside the class folders, so it has no class (%zu "
                         "in all); move each into a class folder, or leave them out with "
                         "--on-error skip",
                         place, loose_count);
    }
    return assign_classes(source, options, listener, error);
}

static dlpk_status list_samples(folder_source *source, const dlpk_source_options *options,
                                const dlpk_listener *listener, dlpk_error *error)
{
    source->items = dlpk_alloc(source->tree->file_count, sizeof *source->items, error);
    if (!source->items)
        return DLPK_ERR_MEMORY;
    for (size_t root = 0; root < source->tree->root_count; root++)
        if (source->tree->roots[root].role == DLPK_ROLE_SOURCE)
            DLPK_TRY(list_root(source, root, options, listener, error));
    return choose_layout(source, options, listener, error);
}

dlpk_status dlpk_folder_open(dlpk_tree *tree, const dlpk_source_options *options,
                             const dlpk_listener *listener, dlpk_source **out, dlpk_error *error)
{
    folder_source *source = dlpk_alloc_zeroed(1, sizeof *source, error);
    if (!source)
        return DLPK_ERR_MEMORY;
    source->base = (dlpk_source){
        .layout = "images without labels",
        .fields = fields,
        .field_count = 1,
        .hidden_count = tree->hidden_count,
        .read = read_sample,
        .locate = locate_sample,
        .destroy = destroy,
    };
    source->tree = tree;
    dlpk_status status = list_samples(source, options, listener, error);
    if (status == DLPK_OK)
        *out = &source->base;
    else
        destroy(&source->base);
    return status;
}
