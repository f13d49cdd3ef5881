#include "bench/shards.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include <archive.h>
#include <archive_entry.h>

#include "base/file.h"
#include "base/random.h"

enum { SHARD_BYTES = 100 * 1000 * 1000, DEALING_KEY = 1 };

dlpk_shard_set dlpk_shards_plan(const char *folder, uint64_t sample_count, size_t class_count,
                                uint64_t bytes, uint32_t threads)
{
    uint32_t streams = (uint32_t)DLPK_MIN(threads, sample_count);
    uint32_t shards = (uint32_t)DLPK_DIV_UP(bytes, SHARD_BYTES);
    return (dlpk_shard_set){.folder = folder,
                            .sample_count = sample_count,
                            .class_count = class_count,
                            .stream_count = streams,
                            .shard_count = DLPK_ROUND_UP(shards, streams)};
}

char *dlpk_shard_path(const dlpk_shard_set *set, uint32_t shard, dlpk_error *error)
{
    return dlpk_format(error, "%s/shard-%06" PRIu32 ".tar", set->folder, shard);
}

dlpk_status dlpk_shard_fail(struct archive *tar, const char *path, dlpk_error *error)
{
    const char *cause = archive_error_string(tar);
    errno = archive_errno(tar);
    if (errno > 0)
        return dlpk_fail_errno(error, "%s: %s", path, cause ? cause : "failed");
    return dlpk_fail(error, DLPK_ERR_IO, "%s: %s", path, cause ? cause : "is cut short");
}

static bool write_member(struct archive *tar, uint64_t sample, const char *extension,
                         const void *data, size_t size)
{
    char name[64];
    snprintf(name, sizeof name, "%012" PRIu64 "%s", sample, extension);
    struct archive_entry *entry = archive_entry_new();
    if (!entry)
        return false;
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_size(entry, (la_int64_t)size);
    bool written = archive_write_header(tar, entry) == ARCHIVE_OK &&
                   archive_write_data(tar, data, size) == (la_ssize_t)size;
    archive_entry_free(entry);
    return written;
}

typedef struct shard_writer {
    const dlpk_shard_set *set;
    const dlpk_file_list *list;
    const dlpk_listener *listener;
    dlpk_buffer image;
    uint64_t written;
} shard_writer;

static dlpk_status fill_shard(shard_writer *writer, uint32_t shard, struct archive *tar,
                              const char *path, dlpk_error *error)
{
    if (archive_write_set_format_ustar(tar) != ARCHIVE_OK ||
        archive_write_open_filename(tar, path) != ARCHIVE_OK)
        return dlpk_shard_fail(tar, path, error);
    uint64_t count = writer->list->count;
    for (uint64_t turn = shard; turn < count; turn += writer->set->shard_count) {
        uint64_t sample = dlpk_permute(DEALING_KEY, count, turn);
        const dlpk_listed_file *file = &writer->list->files[sample];
        DLPK_TRY(dlpk_file_read_all(file->path, UINT64_MAX, &writer->image, error));
        char label[24];
        snprintf(label, sizeof label, "%" PRId64, file->label);
        if (!write_member(tar, sample, strrchr(file->path, '.'), writer->image.data,
                          writer->image.size) ||
            !write_member(tar, sample, ".cls", label, strlen(label)))
            return dlpk_shard_fail(tar, path, error);
        DLPK_TRY(dlpk_listener_progress(writer->listener, ++writer->written, count, error));
    }
    return archive_write_close(tar) == ARCHIVE_OK ? DLPK_OK : dlpk_shard_fail(tar, path, error);
}

dlpk_status dlpk_shards_write(const dlpk_shard_set *set, const dlpk_file_list *list,
                              const dlpk_listener *listener, dlpk_error *error)
{
    if (mkdir(set->folder, 0777) != 0)
        return dlpk_fail_errno(error, "%s: cannot be created", set->folder);
    shard_writer writer = {.set = set, .list = list, .listener = listener};
    dlpk_status status = DLPK_OK;
    for (uint32_t shard = 0; shard < set->shard_count && status == DLPK_OK; shard++) {
        char *path = dlpk_shard_path(set, shard, error);
        struct archive *tar = archive_write_new();
        status =
            path && tar ? fill_shard(&writer, shard, tar, path, error) : dlpk_fail_memory(error);
        archive_write_free(tar);
        free(path);
    }
    dlpk_buffer_free(&writer.image);
    return status;
}
