#include "tests/fuzz/bundle.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <limits.h>
#include <png.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <jpeglib.h>

#include "base/names.h"

enum { WIDTH = 24, HEIGHT = 16, DEEPEST = 6, MOST_FILES = 48, LONGEST_NAME = 300 };

static const char MARK[] = "\n@@ ";

typedef struct reader {
    const uint8_t *at, *end;
    const char *folder;
    bundle *out;
    size_t files;
} reader;

static void append(dlpk_buffer *buffer, const void *data, size_t size)
{
    if (dlpk_buffer_append(buffer, data, size, NULL) != DLPK_OK)
        abort();
}

/* ---- Stock pictures -------------------------------------------------------------------------- */

static void make_jpeg(bool turned, dlpk_buffer *out)
{
    static const uint8_t exif[] = "Exif\0\0MM\0*\0\0\0\10\0\1\1\22\0\3\0\0\0\1\0\6\0\0\0\0\0";
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
    unsigned long size = 0;
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &out->data, &size);
    jpeg.image_width = WIDTH;
    jpeg.image_height = HEIGHT;
    jpeg.input_components = 1;
    jpeg.in_color_space = JCS_GRAYSCALE;
    jpeg_set_defaults(&jpeg);
    jpeg_start_compress(&jpeg, TRUE);
    if (turned)
        jpeg_write_marker(&jpeg, JPEG_APP0 + 1, exif, sizeof exif);
    for (int y = 0; y < HEIGHT; y++)
        jpeg_write_scanlines(&jpeg, &(JSAMPROW){(JSAMPLE[WIDTH]){0}}, 1);
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    out->size = size;
}

static void make_mask(dlpk_buffer *out)
{
    static const uint8_t pixels[WIDTH * HEIGHT] = {1, 2, 255};
    png_image png = {.version = PNG_IMAGE_VERSION, .width = WIDTH, .height = HEIGHT};
    append(out, NULL, 2 * sizeof pixels);
    png_image_write_to_memory(&png, out->data, &out->size, 0, pixels, 0, NULL);
}

static void put_stock(dlpk_buffer *content)
{
    static const char *const names[] = {"=jpeg", "=turned", "=mask"};
    static dlpk_buffer stock[DLPK_COUNT(names)];
    if (!stock[0].data) {
        make_jpeg(false, &stock[0]);
        make_jpeg(true, &stock[1]);
        make_mask(&stock[2]);
    }
    for (size_t i = 0; i < DLPK_COUNT(names); i++) {
        if (content->size == strlen(names[i]) &&
            memcmp(content->data, names[i], content->size) == 0) {
            content->size = 0;
            append(content, stock[i].data, stock[i].size);
        }
    }
}

/* ---- Checksums ------------------------------------------------------------------------------- */

static void mend_png(uint8_t *data, size_t size)
{
    enum { SIGNATURE = 8, FRAMING = 12 };
    if (size < SIGNATURE || png_sig_cmp(data, 0, SIGNATURE) != 0)
        return;
    for (size_t at = SIGNATURE; size - at >= FRAMING;) {
        uint32_t length = png_get_uint_32(data + at);
        if (length > size - at - FRAMING)
            return;
        png_save_uint_32(data + at + 8 + length, (uint32_t)crc32(0, data + at + 4, length + 4));
        at += FRAMING + length;
    }
}

static void mend_tar(uint8_t *data, size_t size)
{
    enum { BLOCK = 512, SUM_AT = 148, SUM_SIZE = 8, MAGIC_AT = 257 };
    for (; size >= BLOCK; data += BLOCK, size -= BLOCK) {
        if (memcmp(data + MAGIC_AT, "ustar", 5) != 0)
            continue;
        memset(data + SUM_AT, ' ', SUM_SIZE);
        unsigned sum = 0;
        for (size_t i = 0; i < BLOCK; i++)
            sum += data[i];
        snprintf((char *)data + SUM_AT, SUM_SIZE, "%06o", sum);
    }
}

/* ---- Writing --------------------------------------------------------------------------------- */

bool bundle_stays_inside(const char *path)
{
    return *path != '/' && !strstr(path, "..");
}

static void write_file(const char *folder, const char *name, const dlpk_buffer *content)
{
    char path[PATH_MAX];
    if (!bundle_stays_inside(name))
        return;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    for (char *slash = path + strlen(folder); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd >= 0 && (write(fd, content->data, content->size) < 0 || close(fd) != 0))
        abort();
}

static void write_member(struct archive *archive, const char *name, const dlpk_buffer *content)
{
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, AE_IFREG | 0600);
    archive_entry_set_size(entry, (la_int64_t)content->size);
    if (archive_write_header(archive, entry) >= ARCHIVE_WARN)
        archive_write_data(archive, content->data, content->size);
    archive_entry_free(entry);
}

static la_ssize_t collect(struct archive *archive, void *buffer, const void *data, size_t size)
{
    (void)archive;
    append(buffer, data, size);
    return (la_ssize_t)size;
}

static struct archive *start_archive(const char *name, dlpk_buffer *out)
{
    struct archive *archive = archive_write_new();
    if (dlpk_has_extension(name, ".zip"))
        archive_write_set_format_zip(archive);
    else
        archive_write_set_format_gnutar(archive);
    if (dlpk_has_extension(name, "gz"))
        archive_write_add_filter_gzip(archive);
    archive_write_set_bytes_per_block(archive, 0);
    archive_write_open(archive, out, NULL, collect, NULL);
    return archive;
}

/* ---- Reading --------------------------------------------------------------------------------- */

static void read_until(reader *r, const char *stop, size_t longest, dlpk_buffer *out)
{
    const uint8_t *found = memmem(r->at, (size_t)(r->end - r->at), stop, strlen(stop));
    size_t size = (size_t)((found ? found : r->end) - r->at);
    out->size = 0;
    append(out, r->at, DLPK_MIN(size, longest));
    append(out, "", 1);
    out->size--;
    r->at += size;
}

/* Leaves the line's end, which may start the next mark. */
static bool read_name(reader *r, dlpk_buffer *name)
{
    read_until(r, MARK, 0, name);
    if (r->at == r->end || r->files++ >= MOST_FILES)
        return false;
    r->at += strlen(MARK);
    read_until(r, "\n", LONGEST_NAME, name);
    return strcmp((char *)name->data, "}") != 0;
}

static void read_entries(reader *r, struct archive *archive, int depth);

static void read_content(reader *r, dlpk_buffer *name, int depth, dlpk_buffer *out)
{
    if (name->size > 0 && name->data[name->size - 1] == '{' && depth < DEEPEST) {
        name->data[name->size - 1] = '\0';
        out->size = 0;
        struct archive *archive = start_archive((char *)name->data, out);
        read_entries(r, archive, depth + 1);
        archive_write_close(archive);
        archive_write_free(archive);
        append(out, "", 1);
        out->size--;
        return;
    }
    r->at += r->at < r->end;
    read_until(r, MARK, SIZE_MAX, out);
    mend_png(out->data, out->size);
    mend_tar(out->data, out->size);
    put_stock(out);
}

static void read_entries(reader *r, struct archive *archive, int depth)
{
    dlpk_buffer name = {0}, content = {0};
    while (read_name(r, &name)) {
        read_content(r, &name, depth, &content);
        const char *text = (char *)name.data;
        if (archive)
            write_member(archive, text, &content);
        else if (strncmp(text, "--", 2) != 0)
            write_file(r->folder, text, &content);
        else if (r->out->option_count < BUNDLE_MOST_OPTIONS)
            r->out->options[r->out->option_count++] =
                (bundle_option){strdup(text + 2), strndup((char *)content.data, content.size)};
    }
    dlpk_buffer_free(&name);
    dlpk_buffer_free(&content);
}

void bundle_write(const uint8_t *data, size_t size, const char *folder, bundle *out)
{
    *out = (bundle){0};
    read_entries(&(reader){data, data + size, folder, out, 0}, NULL, 0);
}

void bundle_free(bundle *b)
{
    for (size_t i = 0; i < b->option_count; i++) {
        free(b->options[i].name);
        free(b->options[i].value);
    }
}
