/* An input as an image in a pack: a file, and then a plot by which to forge what the pack holds. */
#ifndef DLPK_TESTS_FUZZ_FORGERY_H
#define DLPK_TESTS_FUZZ_FORGERY_H

#include "tests/codec/images.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_PIXELS = 1 << 15 };

/* A plot of zeroes forges nothing. */
typedef struct plot {
    uint32_t seed; /* of the windows */
    struct {
        uint16_t at;
        uint8_t target, flipped;
    } changes[7];
} plot;

typedef struct specimen {
    dlpk_buffer file, index;
    dlpk_image image;
} specimen;

/* Mutates such an input, and any other that is no JPEG as libFuzzer would. */
size_t fuzz_image_mutate(uint8_t *data, size_t size, size_t room, unsigned seed);

static inline void specimen_free(specimen *s)
{
    dlpk_buffer_free(&s->file);
    dlpk_buffer_free(&s->index);
}

static inline void specimen_point(specimen *s)
{
    s->image = (dlpk_image){s->image.info, s->file.data, s->file.size,
                            s->index.size ? s->index.data : NULL, s->index.size};
}

/* False unless the file has the headers of a small image. */
static inline bool specimen_take(const uint8_t *data, size_t size, specimen *out, plot *wanted)
{
    if (size < sizeof *wanted)
        return false;
    size -= sizeof *wanted;
    memcpy(wanted, data + size, sizeof *wanted);
    *out = (specimen){.file = new_bytes(data, size)};
    dlpk_error error = {0};
    dlpk_status status =
        dlpk_image_probe(out->file.data, size, MOST_PIXELS, &out->image.info, &error);
    if (!fuzz_succeeded(status, &error)) {
        specimen_free(out);
        return false;
    }
    specimen_point(out);
    return true;
}

/* False if the plot changes nothing. Free `out` either way. */
static inline bool specimen_forge(const specimen *sound, const plot *wanted, specimen *out)
{
    enum { INDEX, FILE_BYTE, FILE_SIZE, INDEX_SIZE, WIDTH, HEIGHT, CHANNELS, TARGETS };
    dlpk_buffer file = new_bytes(sound->file.data, sound->file.size);
    dlpk_buffer index = new_bytes(sound->index.data, sound->index.size);
    dlpk_image_info info = sound->image.info;
    bool changed = false;
    for (size_t i = 0; i < DLPK_COUNT(wanted->changes); i++) {
        size_t at = wanted->changes[i].at, target = wanted->changes[i].target % TARGETS;
        uint8_t flipped = wanted->changes[i].flipped;
        dlpk_buffer *bytes = target == INDEX || target == INDEX_SIZE ? &index : &file;
        if (flipped == 0 || bytes->size == 0)
            continue;
        changed = true;
        if (target <= FILE_BYTE)
            bytes->data[at % bytes->size] ^= flipped;
        else if (target <= INDEX_SIZE)
            bytes->size -= at % bytes->size;
        else if (target == CHANNELS)
            info.channels = 4 - info.channels;
        else
            *(target == WIDTH ? &info.width : &info.height) = flipped;
    }
    *out = (specimen){new_bytes(file.data, file.size), new_bytes(index.data, index.size),
                      .image.info = info};
    specimen_point(out);
    dlpk_buffer_free(&file);
    dlpk_buffer_free(&index);
    return changed;
}

/* A copy of the file with only the bytes that a loader would fetch for the window. */
static inline dlpk_buffer fetch_window(const dlpk_image *image, dlpk_rect window)
{
    dlpk_range ranges[DLPK_MAX_IMAGE_RANGES];
    dlpk_buffer fetched = new_bytes(NULL, image->size);
    for (size_t i = dlpk_image_ranges(image, window, ranges); i-- > 0;)
        memcpy(fetched.data + ranges[i].offset, image->data + ranges[i].offset, ranges[i].size);
    return fetched;
}

static inline dlpk_rect choose_window(dlpk_random *random, dlpk_image image, int32_t reduction)
{
    image.info.width = DLPK_DIV_UP(image.info.width, reduction);
    image.info.height = DLPK_DIV_UP(image.info.height, reduction);
    return dlpk_random_below(random, 3) ? random_window(random, &image) : whole_of(&image);
}

#endif
