/* recode FORMAT FOLDER FILE...
 * Decodes each file and writes it as FOLDER/N in another format, N counting from 0. Prints a line
 * for each: "ok WIDTH HEIGHT CHANNELS ORIENTATION", or "refused" and the cause. */
#include <stdio.h>

#include "tests/codec/images.h"

static void recode(const dlpk_buffer *file, dlpk_image_format format, const char *path)
{
    if (verdict(file) != DLPK_OK) {
        printf("refused %s\n", test_error.message);
        return;
    }
    dlpk_image image;
    CHECK_OK(probe(file, &image));
    dlpk_image_info info = image.info;
    dlpk_buffer pixels = decode_file(file), out = {0};
    dlpk_encoding encoding = {format, 90, .orientation = info.orientation};
    CHECK_OK(dlpk_image_encode(pixels.data, info.width, info.height, info.channels, &encoding, &out,
                               TEST_ERROR));
    test_write_file(path, out.data, out.size);
    printf("ok %d %d %d %d\n", info.width, info.height, info.channels, info.orientation);
    dlpk_buffer_free(&out);
    dlpk_buffer_free(&pixels);
}

int main(int argc, char **argv)
{
    CHECK(argc >= 3, "usage: recode FORMAT FOLDER FILE...");
    dlpk_image_format format = DLPK_IMAGE_WEBP;
    while (format != DLPK_IMAGE_RAW && strcmp(argv[1], dlpk_image_format_name(format)) != 0)
        format--;
    for (int i = 3; i < argc; i++) {
        char path[4096];
        snprintf(path, sizeof path, "%s/%d", argv[2], i - 3);
        dlpk_buffer file = test_read_file(argv[i]);
        recode(&file, format, path);
        dlpk_buffer_free(&file);
    }
    return 0;
}
