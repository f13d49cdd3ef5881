/* Applies pipelines for the Python tests. Each request on stdin is a line
 *
 *     KEY WIDTH HEIGHT CHANNELS ORIENTATION DTYPE OUT_CHANNELS INTERLEAVED PIPELINE
 *
 * and the image's bytes; with 0 CHANNELS none follow, and it is only planned. The answer is a line
 * "error MESSAGE", or "WIDTH HEIGHT BYTES", the window and the matrix, and then the output. */
#include <stdio.h>

#include "tests/transform/pixels.h"

typedef struct request {
    uint64_t key;
    dlpk_image_info image;
    dlpk_pixel_format format;
    const char *text;
} request;

static request parse_request(char *line)
{
    long long number[8];
    for (size_t i = 0; i < DLPK_COUNT(number); i++)
        number[i] = strtoll(line, &line, 10);
    line[strcspn(line, "\n")] = '\0';
    return (request){
        .key = (uint64_t)number[0],
        .image = {number[1], number[2], .channels = number[3], .orientation = number[4]},
        .format = {(dlpk_dtype)number[5], number[6], number[7]},
        .text = line + 1,
    };
}

static void print_plan(const dlpk_plan *plan, size_t size)
{
    const dlpk_tile *tile = &plan->tiles[0];
    printf("%d %d %zu %d %d %d %d", plan->width, plan->height, size, tile->window.x, tile->window.y,
           tile->window.width, tile->window.height);
    for (int i = 0; i < 6; i++)
        printf(" %.17g", plan->trails[0].matrix.at[i / 3][i % 3]);
    putchar('\n');
}

static void answer(const request *asked, const uint8_t *pixels, dlpk_renderer *renderer)
{
    dlpk_pipeline *pipeline = NULL;
    dlpk_plan plan;
    if (dlpk_pipeline_create(asked->text, asked->format, &pipeline, TEST_ERROR) != DLPK_OK ||
        dlpk_pipeline_plan(pipeline, asked->key, &asked->image, &plan, TEST_ERROR) != DLPK_OK) {
        printf("error %s\n", test_error.message);
    } else if (asked->image.channels == 0) {
        print_plan(&plan, 0);
    } else {
        size_t size = output_size(&plan, dlpk_pipeline_format(pipeline));
        void *output = dlpk_alloc_aligned(64, size, TEST_ERROR);
        CHECK(output, "out of memory");
        dlpk_target target = dlpk_pipeline_target(pipeline, &plan, output);
        render_pixels(renderer, &plan, &asked->image, pixels, &target);
        print_plan(&plan, size);
        fwrite(output, 1, size, stdout);
        free(output);
    }
    fflush(stdout);
    dlpk_pipeline_destroy(pipeline);
}

int main(void)
{
    dlpk_cpu cpu;
    dlpk_renderer *renderer;
    CHECK_OK(dlpk_cpu_choose(&cpu, TEST_ERROR));
    CHECK_OK(dlpk_renderer_create(cpu, &renderer, TEST_ERROR));
    dlpk_buffer pixels = {0};
    for (char line[4096]; fgets(line, sizeof line, stdin);) {
        request asked = parse_request(line);
        size_t size = (size_t)asked.image.width * asked.image.height * asked.image.channels;
        CHECK_OK(dlpk_buffer_reserve(&pixels, size, TEST_ERROR));
        CHECK(fread(pixels.data, 1, size, stdin) == size, "the image is cut short");
        answer(&asked, pixels.data, renderer);
    }
    dlpk_buffer_free(&pixels);
    dlpk_renderer_destroy(renderer);
    return 0;
}
