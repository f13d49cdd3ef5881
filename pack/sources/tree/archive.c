#include "pack/sources/tree/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>
#include <string.h>

#include "base/checksum.h"
#include "base/names.h"
#include "format/schema.h"
#include "pack/sources/tree/gzip.h"
#include "pack/sources/tree/members.h"

/* Small, as listing a plain tar needs only the headers. */
enum { PLAIN_READ_SIZE = 16 << 10 };
enum { BLOCK_SIZE = 128 << 10 };
enum { TAR_BLOCK_SIZE = 512 };

typedef struct scan {
    dlpk_tree *tree;
    const char *name;
    const dlpk_listener *listener;
    struct archive *archive;
    bool is_zip, lacks_locale, has_gap;
    dlpk_buffer members;

    dlpk_extent extent;
    uint64_t position;
    dlpk_gzip *gzip;         /* or NULL */
    dlpk_error read_failure; /* ours, which libarchive would pass on as damage */
    uint8_t block[BLOCK_SIZE], copy[BLOCK_SIZE];
} scan;

static dlpk_status read_block(scan *s, size_t *size, dlpk_error *error)
{
    uint64_t listed = s->tree->file_count + s->members.size / sizeof(dlpk_member);
    DLPK_TRY(dlpk_listener_progress(s->listener, listed, 0, error));
    if (s->gzip)
        return dlpk_gzip_read(s->gzip, s->block, sizeof s->block, size, error);
    *size = DLPK_MIN(s->extent.size - s->position, PLAIN_READ_SIZE);
    s->position += *size;
    return dlpk_extent_read(s->tree->stores, &s->extent, s->position - *size, s->block, *size,
                            error);
}

static la_ssize_t on_read(struct archive *archive, void *context, const void **out)
{
    (void)archive;
    scan *s = context;
    size_t size = 0;
    *out = s->block;
    int before = errno;
    dlpk_status status = read_block(s, &size, &s->read_failure);
    errno = before;
    return status == DLPK_OK ? (la_ssize_t)size : ARCHIVE_FATAL;
}

static la_int64_t on_skip(struct archive *archive, void *context, la_int64_t wanted)
{
    (void)archive;
    scan *s = context;
    uint64_t size = DLPK_MIN((uint64_t)wanted, s->extent.size - s->position);
    s->position += size;
    return (la_int64_t)size;
}

static la_int64_t on_seek(struct archive *archive, void *context, la_int64_t offset, int whence)
{
    (void)archive;
    scan *s = context;
    uint64_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? s->position : s->extent.size;
    if (base + (uint64_t)offset > s->extent.size)
        return ARCHIVE_FATAL;
    s->position = base + (uint64_t)offset;
    return (la_int64_t)s->position;
}

static const char *cause_of_failure(const scan *s)
{
    const char *cause = archive_error_string(s->archive);
    return cause ? cause : "it cannot be read";
}

/* libarchive often reports lack of memory as damage, so errno is cleared before each call. */
static dlpk_status fail_damaged(const scan *s, const char *cause, dlpk_error *error)
{
    if (errno == ENOMEM)
        return dlpk_fail_memory(error);
    if (s->read_failure.status == DLPK_ERR_CONTENT) {
        cause = s->read_failure.message;
    } else if (s->read_failure.status != DLPK_OK) {
        if (error)
            *error = s->read_failure;
        return s->read_failure.status;
    }
    return dlpk_fail(error, DLPK_ERR_CONTENT,
                     "%s: the archive is damaged or cut short (%s); copy or download it again",
                     s->name, cause);
}

static dlpk_status fail_too_large(const scan *s, const dlpk_tree_file *file, dlpk_error *error)
{
    return dlpk_fail(error, DLPK_ERR_LIMIT,
                     "%s: %s is past the limit of %llu GiB a file; remove it from the archive",
                     s->name, file->path, DLPK_MAX_SAMPLE_SIZE >> 30);
}

/* archive_read_data may stop before the hole that ends a sparse file. */
static dlpk_status fill_last_hole(scan *s, uint64_t size, dlpk_extent *extent, dlpk_error *error)
{
    while (extent->size < size)
        DLPK_TRY(dlpk_extent_lengthen(s->tree->stores, extent, NULL,
                                      DLPK_MIN(size - extent->size, BLOCK_SIZE), error));
    return DLPK_OK;
}

/* A zip's members stand alone, so damage to one is that file's problem and no other's. */
static dlpk_status spool_member(scan *s, struct archive_entry *entry, dlpk_tree_file *file,
                                dlpk_error *error)
{
    uint64_t limit = dlpk_archive_extension(file->path) ? INT64_MAX : DLPK_MAX_SAMPLE_SIZE;
    if ((uint64_t)archive_entry_size(entry) > limit)
        return fail_too_large(s, file, error);
    file->extent = dlpk_extent_start(s->tree->stores);
    la_ssize_t size;
    for (errno = 0; (size = archive_read_data(s->archive, s->copy, sizeof s->copy)) > 0;
         errno = 0) {
        DLPK_TRY(
            dlpk_extent_lengthen(s->tree->stores, &file->extent, s->copy, (size_t)size, error));
        if (file->extent.size > limit)
            return fail_too_large(s, file, error);
    }
    if (size == 0 && archive_entry_sparse_count(entry) > 0)
        return fill_last_hole(s, (uint64_t)archive_entry_size(entry), &file->extent, error);
    if (size == 0)
        return DLPK_OK;
    if (size == ARCHIVE_FATAL || !s->is_zip || errno == ENOMEM || s->read_failure.status != DLPK_OK)
        return fail_damaged(s, cause_of_failure(s), error);
    char *problem = dlpk_format(error, "it cannot be unpacked (%s)", cause_of_failure(s));
    file->problem = dlpk_tree_keep(s->tree, problem, error);
    return file->problem ? DLPK_OK : DLPK_ERR_MEMORY;
}

static bool is_plain_tar(const scan *s)
{
    return !s->is_zip && !s->gzip && archive_filter_code(s->archive, 0) == ARCHIVE_FILTER_NONE;
}

static dlpk_status place_content(scan *s, struct archive_entry *entry, dlpk_tree_file *file,
                                 dlpk_error *error)
{
    if (archive_entry_is_encrypted(entry))
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s: the archive is encrypted; unpack it and pack the folder", s->name);
    if (!is_plain_tar(s) || archive_entry_sparse_count(entry) > 0)
        return spool_member(s, entry, file, error);
    file->extent.offset += (uint64_t)archive_filter_bytes(s->archive, 0);
    file->extent.size = (uint64_t)archive_entry_size(entry);
    return DLPK_OK;
}

/* Keeps the first `folder_size` bytes of `folder` and `name` as one tidy path. */
static char *keep_path(scan *s, const char *folder, int folder_size, const char *name,
                       dlpk_error *error)
{
    /* The last slash leaves room for the one that marks a folder. */
    char *path = dlpk_format(error, "%.*s%s/", folder_size, folder, name);
    if (path)
        dlpk_member_path_tidy(path);
    return dlpk_tree_keep(s->tree, path, error);
}

/* A zip has local times, which libarchive reads in this machine's zone. All zones are whole
 * quarters of an hour apart. */
static uint64_t time_of(const scan *s, struct archive_entry *entry)
{
    uint64_t seconds = (uint64_t)archive_entry_mtime(entry);
    return s->is_zip ? seconds % (15 * 60) : seconds;
}

static dlpk_status add_member(scan *s, struct archive_entry *entry, dlpk_error *error)
{
    const char *name = archive_entry_pathname(entry);
    if (!name && s->lacks_locale)
        return dlpk_fail(error, DLPK_ERR_IO,
                         "%s: its names need the locale C.UTF-8, which cannot be loaded; install "
                         "it, or unpack the archive",
                         s->name);
    if (!name)
        return fail_damaged(s, "a member's name cannot be read", error);
    char *path = keep_path(s, "", 0, name, error);
    if (!path || !*path)
        return path ? DLPK_OK : DLPK_ERR_MEMORY;
    dlpk_member member = {
        .file = {path, s->name, path, .extent = {s->extent.store, .offset = s->extent.offset}},
        .is_hard_link = archive_entry_hardlink(entry) != NULL,
    };
    s->tree->digest += dlpk_checksum(path, strlen(path), time_of(s, entry));
    member.file.position = s->members.size / sizeof member;
    const char *link =
        member.is_hard_link ? archive_entry_hardlink(entry) : archive_entry_symlink(entry);
    if (link && (member.is_hard_link || *link != '/')) {
        int folder_size = member.is_hard_link ? 0 : (int)(dlpk_base_name(path) - path);
        member.link = keep_path(s, path, folder_size, link, error);
        if (!member.link)
            return DLPK_ERR_MEMORY;
    } else if (archive_entry_filetype(entry) == AE_IFDIR) {
        memcpy(path + strlen(path), "/", 2);
    } else if (archive_entry_filetype(entry) == AE_IFREG) {
        DLPK_TRY(place_content(s, entry, &member.file, error));
    } else {
        member.file.problem = "it is a device, a pipe or a link that leaves the archive";
    }
    return dlpk_buffer_append(&s->members, &member, sizeof member, error);
}

/* Zeroes before the header just read end a tar that another was joined to, or they stand where an
 * unfinished download lacks members. Nothing tells which, as a plain tar has no checksum. */
static dlpk_status note_gap(scan *s, la_int64_t start, dlpk_error *error)
{
    if (s->has_gap || !is_plain_tar(s) ||
        archive_filter_bytes(s->archive, 0) - start <= TAR_BLOCK_SIZE)
        return DLPK_OK;
    char first;
    DLPK_TRY(dlpk_extent_read(s->tree->stores, &s->extent, (uint64_t)start, &first, 1, error));
    s->has_gap = first == '\0';
    if (s->has_gap)
        dlpk_listener_note(s->listener,
                           "%s goes on after zeroes at byte %lld; unless it is several tars "
                           "joined, files are missing there, so copy or download it again",
                           s->name, (long long)start);
    return DLPK_OK;
}

/* After any other warning about a tar's header, the name or size that we get may be a stand-in.
 * A zip's member is held to its checksum. */
static bool is_harmless_warning(const scan *s)
{
    static const char *const topics[] = {"be converted", "acl", "xattr", "selinux", "time"};
    for (size_t i = 0; i < DLPK_COUNT(topics); i++)
        if (strcasestr(cause_of_failure(s), topics[i]))
            return true;
    return s->is_zip;
}

static dlpk_status read_members(scan *s, dlpk_error *error)
{
    for (;;) {
        la_int64_t before = archive_filter_bytes(s->archive, 0);
        struct archive_entry *entry;
        errno = 0;
        int result = archive_read_next_header(s->archive, &entry);
        /* A tar that is cut between two members would otherwise pass as complete. */
        if (result == ARCHIVE_EOF && !s->is_zip && archive_filter_bytes(s->archive, 0) == before)
            return fail_damaged(s, "its end marker is missing", error);
        if (result == ARCHIVE_EOF)
            return DLPK_OK;
        if (result != ARCHIVE_OK &&
            (result != ARCHIVE_WARN || errno == ENOMEM || !is_harmless_warning(s)))
            return fail_damaged(s, cause_of_failure(s), error);
        /* Members come by their offsets. Bytes that serve many would unpack to any size at all. */
        if (s->is_zip && s->members.size > 0 && archive_filter_bytes(s->archive, 0) < before)
            return fail_damaged(s, "its members overlap", error);
        DLPK_TRY(note_gap(s, before, error));
        DLPK_TRY(add_member(s, entry, error));
        errno = 0;
        if (!s->is_zip && archive_read_data_skip(s->archive) != ARCHIVE_OK)
            return fail_damaged(s, cause_of_failure(s), error);
    }
}

static dlpk_status open_archive(scan *s, dlpk_error *error)
{
    errno = 0;
    struct archive *archive = s->archive = archive_read_new();
    if (!archive)
        return dlpk_fail_memory(error);
    if (s->is_zip) {
        archive_read_support_format_zip_seekable(archive);
        archive_read_set_seek_callback(archive, on_seek);
    } else {
        /* Not "all", which would start other programs. These do so only where libarchive was built
         * without their libraries. */
        archive_read_support_filter_bzip2(archive);
        archive_read_support_filter_xz(archive);
        archive_read_support_filter_zstd(archive);
        archive_read_support_filter_lz4(archive);
        archive_read_support_format_tar(archive);
        /* This also reads a compressed stream to its end, where the checksum is. */
        archive_read_set_format_option(archive, "tar", "read_concatenated_archives", "1");
    }
    if (archive_read_open2(archive, s, NULL, on_read, s->gzip ? NULL : on_skip, NULL) == ARCHIVE_OK)
        return DLPK_OK;
    if (s->is_zip)
        return fail_damaged(s, "its list of members is missing", error);
    if (s->read_failure.status != DLPK_OK || errno == ENOMEM || dlpk_archive_extension(s->name))
        return fail_damaged(s, s->extent.size ? cause_of_failure(s) : "it is empty", error);
    return dlpk_fail(error, DLPK_ERR_CONTENT,
                     "%s is not a folder, a tar or zip archive, or an image", s->name);
}

static dlpk_status scan_archive(scan *s, dlpk_error *error)
{
    char magic[4] = {0};
    DLPK_TRY(dlpk_extent_read(s->tree->stores, &s->extent, 0, magic,
                              DLPK_MIN(s->extent.size, sizeof magic), error));
    s->is_zip = memcmp(magic, "PK\3\4", 4) == 0 || memcmp(magic, "PK\5\6", 4) == 0;
    if (memcmp(magic, DLPK_GZIP_MAGIC, 2) == 0)
        DLPK_TRY(dlpk_gzip_open(s->tree->stores, s->extent, &s->gzip, error));

    /* libarchive converts names to the thread's locale. In plain "C" it leaves a tar's bytes
     * alone, but drops a zip's UTF-8 names. */
    locale_t wanted = newlocale(LC_CTYPE_MASK, s->is_zip ? "C.UTF-8" : "C", (locale_t)0);
    s->lacks_locale = !wanted;
    locale_t before = uselocale(wanted);
    dlpk_status status = open_archive(s, error);
    if (status == DLPK_OK)
        status = read_members(s, error);
    archive_read_free(s->archive);
    uselocale(before);
    if (wanted)
        freelocale(wanted);
    return status;
}

dlpk_status dlpk_archive_list(dlpk_tree *tree, dlpk_extent extent, const char *name,
                              const dlpk_listener *listener, dlpk_error *error)
{
    scan *s = dlpk_alloc_zeroed(1, sizeof *s, error);
    if (!s)
        return DLPK_ERR_MEMORY;
    s->tree = tree;
    s->name = name;
    s->listener = listener;
    s->extent = extent;
    dlpk_status status = scan_archive(s, error);
    if (status == DLPK_OK)
        status = dlpk_members_add(tree, (dlpk_member *)s->members.data,
                                  s->members.size / sizeof(dlpk_member), listener, error);
    dlpk_gzip_close(s->gzip);
    dlpk_buffer_free(&s->members);
    free(s);
    return status;
}

bool dlpk_archive_is_own_shard(const dlpk_tree *tree, size_t first, const dlpk_tree_file *file)
{
    for (size_t i = first; file->extent.store && i < tree->file_count; i++)
        if (tree->files[i].origin == file->origin &&
            strcmp(tree->files[i].member, DLPK_MANIFEST_NAME) == 0)
            return true;
    return false;
}
