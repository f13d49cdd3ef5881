/* Saving a sheet. People redraw one over and over, so it carries a mark that lets the next replace
 * it, while any other file of that name is safe. */
#include <string.h>

#include "base/atomic_file.h"
#include "codec/codec.h"
#include "unpack/sheet.h"

/* A PNG text chunk with its length and CRC, which goes after the signature and the header. */
static const char mark[] = "\0\0\0\x17tEXtSoftware\0dlpack preview\x8F\x85\xE3\x10";
enum { MARK_AT = 8 + 25, MARK_SIZE = sizeof mark - 1 };

static dlpk_status is_sheet(const char *path, bool *out, dlpk_error *error)
{
    struct stat info;
    DLPK_TRY(dlpk_file_look(path, &info, error));
    if (!S_ISREG(info.st_mode) || info.st_size < MARK_AT + MARK_SIZE)
        return DLPK_OK;
    dlpk_file file;
    uint64_t size;
    char found[MARK_SIZE];
    DLPK_TRY(dlpk_file_open(path, &file, &size, error));
    dlpk_status status = dlpk_file_read_at(&file, found, MARK_SIZE, MARK_AT, error);
    *out = status == DLPK_OK && memcmp(found, mark, MARK_SIZE) == 0;
    dlpk_file_close(&file);
    return status;
}

static dlpk_status write_marked(const dlpk_sheet *sheet, dlpk_buffer *png, dlpk_atomic_file *output,
                                dlpk_error *error)
{
    const dlpk_encoding encoding = {.format = DLPK_IMAGE_PNG};
    DLPK_TRY(dlpk_image_encode(sheet->pixels.data, sheet->width, sheet->height, 3, &encoding, png,
                               error));
    DLPK_TRY(dlpk_buffer_append(png, NULL, MARK_SIZE, error));
    memmove(png->data + MARK_AT + MARK_SIZE, png->data + MARK_AT, png->size - MARK_AT - MARK_SIZE);
    memcpy(png->data + MARK_AT, mark, MARK_SIZE);
    DLPK_TRY(dlpk_file_write_at(&output->file, png->data, png->size, 0, error));
    return dlpk_atomic_file_commit(output, error);
}

dlpk_status dlpk_sheet_save(const dlpk_sheet *sheet, const char *path, bool overwrite,
                            dlpk_error *error)
{
    if (!overwrite)
        DLPK_TRY(is_sheet(path, &overwrite, error));
    dlpk_atomic_file output = {0};
    dlpk_buffer png = {0};
    dlpk_status status = dlpk_atomic_file_create(path, overwrite, &output, error);
    if (status == DLPK_OK)
        status = write_marked(sheet, &png, &output, error);
    dlpk_atomic_file_close(&output);
    dlpk_buffer_free(&png);
    return status;
}
