/* Writes a pack of dark and bright squares from pixels in memory.
 *
 *     write OUT.dlpk
 *
 * A value may just as well hold the bytes of a JPEG, PNG or WebP file, with `ndim` 0. */
#include <stdio.h>
#include <string.h>

#include <dlpk.h>

enum { SAMPLES = 16, SIDE = 32 };

static dlpk_status add_square(dlpk_writer *writer, int number, dlpk_error *error)
{
    uint8_t pixels[SIDE][SIDE][3];
    memset(pixels, number * 256 / SAMPLES, sizeof pixels);
    int64_t label = number >= SAMPLES / 2;
    char key[32];
    snprintf(key, sizeof key, "square-%02d", number);

    const dlpk_value values[] = {
        {.data = pixels, .size = sizeof pixels, .ndim = 3, .shape = {SIDE, SIDE, 3}},
        {.data = &label, .size = sizeof label},
    };
    return dlpk_writer_add(writer, key, values, 2, error);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: write OUT.dlpk\n");
        return 2;
    }
    const dlpk_field_spec fields[] = {{.name = "image", .type = "image"},
                                      {.name = "label", .type = "class"}};
    const char *const classes[] = {"dark", "bright"};
    dlpk_writer_options options = DLPK_WRITER_OPTIONS_INIT;
    options.fields = fields;
    options.field_count = 2;
    options.classes = classes;
    options.class_count = 2;

    dlpk_error error;
    dlpk_writer *writer = NULL;
    dlpk_status status = dlpk_writer_create(argv[1], &options, &writer, &error);
    for (int number = 0; number < SAMPLES && status == DLPK_OK; number++)
        status = add_square(writer, number, &error);
    if (status == DLPK_OK)
        status = dlpk_writer_finish(writer, &error);
    dlpk_writer_destroy(writer);
    if (status != DLPK_OK)
        fprintf(stderr, "write: %s\n", error.message);
    return status != DLPK_OK;
}
