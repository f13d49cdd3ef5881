/* Applies ops and batch mixing for the Python tests. Each request on stdin is a line
 *
 *     NAME WIDTH HEIGHT CHANNELS BYTES ARGUMENT...
 *
 * and BYTES of planes, or of a batch. The answer is those bytes, changed. */
#include <stdio.h>

#include "tests/transform/ops_picture.h"
#include "transform/ops/mix.h"

typedef struct request {
    const char *name;
    int32_t size[2], channels;
    size_t bytes;
    double argument[12];
} request;

static request parse_request(char *line)
{
    request asked = {.name = strsep(&line, " ")};
    CHECK(line, "a request has only a name");
    for (int axis = 0; axis < 2; axis++)
        asked.size[axis] = (int32_t)strtol(line, &line, 10);
    asked.channels = (int32_t)strtol(line, &line, 10);
    asked.bytes = strtoull(line, &line, 10);
    for (size_t i = 0; i < DLPK_COUNT(asked.argument); i++)
        asked.argument[i] = strtod(line, &line);
    return asked;
}

static dlpk_op make_op(const request *asked)
{
    const double *a = asked->argument;
    if (strcmp(asked->name, "blur") == 0)
        return dlpk_op_blur((int32_t[]){a[0], a[1]}, a + 2);
    if (strcmp(asked->name, "affine") == 0) {
        dlpk_affine affine = {a[0], {a[1], a[2]}, a[3], {a[4], a[5]}, {a[6], a[7]}};
        dlpk_matrix matrix = dlpk_affine_matrix(&affine);
        return dlpk_op_warp(&matrix, asked->size, a[8], (uint8_t[]){a[9], a[10], a[11]});
    }
    const struct {
        const char *name;
        dlpk_op op;
    } ops[] = {
        {"adjust_brightness", dlpk_op_brightness(a[0])},
        {"adjust_contrast", dlpk_op_contrast(a[0])},
        {"adjust_saturation", dlpk_op_saturation(a[0])},
        {"adjust_sharpness", dlpk_op_sharpness(a[0])},
        {"adjust_hue", dlpk_op_hue(a[0])},
        {"rgb_to_grayscale", dlpk_op_grayscale()},
        {"solarize", dlpk_op_solarize(a[0])},
        {"posterize", dlpk_op_posterize((int)a[0])},
        {"invert", dlpk_op_invert()},
        {"autocontrast", dlpk_op_autocontrast()},
        {"equalize", dlpk_op_equalize()},
    };
    for (size_t i = 0; i < DLPK_COUNT(ops); i++)
        if (strcmp(asked->name, ops[i].name) == 0)
            return ops[i].op;
    test_fail(__FILE__, __LINE__, "there is no op %s", asked->name);
}

static void answer(dlpk_cpu cpu, const request *asked, uint8_t *data)
{
    if (strcmp(asked->name, "mixup") == 0) {
        dlpk_dtype dtype = (dlpk_dtype)asked->argument[0];
        size_t row = dlpk_dtype_size(dtype) * asked->size[0] * asked->size[1] * asked->channels;
        dlpk_mix_rows rows = {data, row, asked->bytes / row, 0, row};
        dlpk_mixup(cpu, &rows, dtype, asked->argument[1]);
    } else {
        dlpk_op op = make_op(asked);
        apply_ops(cpu, &op, 1, data, asked->size, asked->channels);
    }
    fwrite(data, 1, asked->bytes, stdout);
    fflush(stdout);
}

int main(void)
{
    dlpk_cpu cpu;
    CHECK_OK(dlpk_cpu_choose(&cpu, TEST_ERROR));
    dlpk_buffer data = {0};
    for (char line[1024]; fgets(line, sizeof line, stdin);) {
        request asked = parse_request(line);
        CHECK_OK(dlpk_buffer_reserve(&data, asked.bytes, TEST_ERROR));
        CHECK(fread(data.data, 1, asked.bytes, stdin) == asked.bytes, "the data is cut short");
        answer(cpu, &asked, data.data);
    }
    dlpk_buffer_free(&data);
    return 0;
}
