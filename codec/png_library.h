/* How every reader sets up libpng. */
#ifndef DLPK_CODEC_PNG_LIBRARY_H
#define DLPK_CODEC_PNG_LIBRARY_H

#include <png.h>
#include <string.h>

/* One warning touches the pixels: a wrong checksum of theirs that is read after the last row. */
static inline void dlpk_png_on_warning(png_structp png, const char *cause)
{
    if (strstr(cause, "incorrect data check"))
        png_error(png, cause);
}

static inline void dlpk_png_prepare_reading(png_structp png)
{
    /* Ancillary chunks are skipped unread, so neither their damage nor their size matters. */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_set_chunk_malloc_max(png, 0);
    /* Some writers state a smaller window than they use, which Pillow does not mind. */
    png_set_option(png, PNG_MAXIMUM_INFLATE_WINDOW, PNG_OPTION_ON);
}

#endif
