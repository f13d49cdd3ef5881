/* libjpeg-turbo, set up never to print or exit and never to make up pixels for a damaged file. */
#ifndef DLPK_CODEC_JPEG_LIBRARY_H
#define DLPK_CODEC_JPEG_LIBRARY_H

#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

#include "codec/formats.h"

/* On failure the library fills `error` and `status` and jumps. Every function that calls into it
 * runs below a DLPK_LIBJPEG_CATCH, which then returns the status. */
typedef struct dlpk_libjpeg_trap {
    struct jpeg_error_mgr manager; /* first, so that the library's pointer leads to the whole */
    jmp_buf jump;
    dlpk_error *error;
    dlpk_status status;
} dlpk_libjpeg_trap;

#define DLPK_LIBJPEG_CATCH(trap, error_out)                                                        \
    do {                                                                                           \
        (trap)->error = (error_out);                                                               \
        if (setjmp((trap)->jump) != 0)                                                             \
            return (trap)->status;                                                                 \
    } while (0)

/* Returns what goes into the `err` of a compress or decompress object. */
struct jpeg_error_mgr *dlpk_libjpeg_trap_init(dlpk_libjpeg_trap *trap);

/* Start from all zeroes, and end with jpeg_destroy_decompress. An input serves one file: the
 * library would carry tables over to the next, and a new object costs next to nothing. */
typedef struct dlpk_libjpeg_input {
    struct jpeg_decompress_struct jpeg; /* first, as above */
    dlpk_libjpeg_trap trap;
    struct jpeg_source_mgr source;
    const uint8_t *data;
    size_t size;
    bool ran_out; /* the library wanted bytes past the end, and got an end marker */
} dlpk_libjpeg_input;

/* Reads up to the first scan. */
dlpk_status dlpk_libjpeg_begin(dlpk_libjpeg_input *input, const uint8_t *data, size_t size,
                               dlpk_error *error);

/* Fails if scans are missing. For after jpeg_start_decompress or jpeg_read_coefficients, which
 * read all of a file that has several. */
dlpk_status dlpk_libjpeg_check_scans(const dlpk_libjpeg_input *input, dlpk_error *error);

/* Whether, at the same point, the file has turned out to be progressive and to leave out low
 * frequencies. The library then estimates those from the neighbouring blocks. */
bool dlpk_libjpeg_smooths(const dlpk_libjpeg_input *input);

#endif
