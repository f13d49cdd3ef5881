#include "bench/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "bench/loose.h"

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

/* Appends a dlpk_listed_file for each entry of the folder. */
static dlpk_status list_folder(const char *folder, int64_t label, dlpk_buffer *out,
                               dlpk_error *error)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_visible, by_name);
    if (count < 0)
        return dlpk_fail_errno(error, "%s: cannot be listed", folder);
    dlpk_status status = DLPK_OK;
    for (int i = 0; i < count && status == DLPK_OK; i++) {
        dlpk_listed_file file = {dlpk_format(error, "%s/%s", folder, entries[i]->d_name), label};
        status = file.path ? dlpk_buffer_append(out, &file, sizeof file, error) : DLPK_ERR_MEMORY;
        if (status != DLPK_OK)
            free(file.path);
    }
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    return status;
}

static dlpk_file_list as_list(const dlpk_buffer *buffer)
{
    return (dlpk_file_list){.files = (dlpk_listed_file *)buffer->data,
                            .count = buffer->size / sizeof(dlpk_listed_file)};
}

dlpk_status dlpk_files_list(const char *folder, dlpk_file_list *out, dlpk_error *error)
{
    dlpk_buffer folders = {0}, files = {0};
    dlpk_status status = list_folder(folder, 0, &folders, error);
    dlpk_file_list classes = as_list(&folders);
    for (uint64_t i = 0; i < classes.count && status == DLPK_OK; i++)
        status = list_folder(classes.files[i].path, (int64_t)i, &files, error);
    *out = as_list(&files);
    out->class_count = classes.count;
    dlpk_file_list_free(&classes);
    return status;
}

void dlpk_file_list_free(dlpk_file_list *list)
{
    for (uint64_t i = 0; i < list->count; i++)
        free(list->files[i].path);
    free(list->files);
    *list = (dlpk_file_list){0};
}

static dlpk_status write_file(char *path, const uint8_t *data, size_t size, dlpk_error *error)
{
    const dlpk_file file = {path, open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)};
    if (file.fd < 0)
        return dlpk_fail_errno(error, "%s: cannot be created", path);
    dlpk_status status = dlpk_file_write_at(&file, data, size, 0, error);
    if (close(file.fd) != 0 && status == DLPK_OK)
        status = dlpk_fail_errno(error, "%s: cannot be written", path);
    return status;
}

dlpk_status dlpk_files_add(const char *folder, uint64_t label, uint64_t number,
                           dlpk_image_format format, const uint8_t *data, size_t size,
                           dlpk_error *error)
{
    char *path = dlpk_format(error, "%s/c%08" PRIu64 "/%012" PRIu64 "%s", folder, label, number,
                             dlpk_image_format_extension(format));
    if (!path)
        return DLPK_ERR_MEMORY;
    dlpk_status status = DLPK_OK;
    char *slash = strrchr(path, '/');
    *slash = '\0';
    if (mkdir(path, 0777) != 0 && errno != EEXIST)
        status = dlpk_fail_errno(error, "%s: cannot be created", path);
    *slash = '/';
    if (status == DLPK_OK)
        status = write_file(path, data, size, error);
    free(path);
    return status;
}

typedef struct files_layout {
    dlpk_loose loose;
    dlpk_file_list list;
} files_layout;

static dlpk_status seek(void *opaque, uint64_t *sample, dlpk_error *error)
{
    dlpk_loose_cursor *cursor = opaque;
    const dlpk_listed_file *file = &((const files_layout *)cursor->layout)->list.files[*sample];
    cursor->label = file->label;
    return dlpk_file_read_all(file->path, UINT64_MAX, &cursor->file, error);
}

/* A pack is read ahead when the disk is slow, so raw files get the same help. */
static void prefetch(void *opaque, const uint64_t *samples, size_t count)
{
    const dlpk_loose_cursor *cursor = opaque;
    const dlpk_file_list *list = &((const files_layout *)cursor->layout)->list;
    for (size_t i = 0; i < count; i++) {
        int fd = open(list->files[samples[i]].path, O_RDONLY | O_CLOEXEC);
        if (fd >= 0) {
            posix_fadvise(fd, 0, 0, POSIX_FADV_WILLNEED);
            close(fd);
        }
    }
}

static void describe(void *context, uint64_t sample, char *out, size_t capacity)
{
    const files_layout *layout = context;
    snprintf(out, capacity, "%s", layout->list.files[sample].path);
}

static void destroy(void *context)
{
    files_layout *layout = context;
    dlpk_file_list_free(&layout->list);
    free(layout);
}

dlpk_status dlpk_files_provider(const char *folder, dlpk_provider *out, dlpk_error *error)
{
    files_layout *layout = dlpk_alloc_zeroed(1, sizeof *layout, error);
    if (!layout)
        return DLPK_ERR_MEMORY;
    dlpk_status status = dlpk_files_list(folder, &layout->list, error);
    if (status != DLPK_OK) {
        destroy(layout);
        return status;
    }
    layout->loose.ops = (dlpk_provider_ops){
        .seek = seek, .prefetch = prefetch, .describe = describe, .destroy = destroy};
    *out = dlpk_loose_provider(&layout->loose, layout->list.count, layout->list.class_count);
    return DLPK_OK;
}
