#include "unpack/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"

void dlpk_print_json_string(FILE *stream, const char *text, size_t size)
{
    putc_unlocked('"', stream);
    for (size_t at = 0; at < size;) {
        const unsigned char *bytes = (const unsigned char *)text + at;
        size_t length = dlpk_utf8_length(text + at, size - at);
        bool is_c1_control = length == 2 && bytes[0] == 0xC2 && bytes[1] < 0xA0;
        if (bytes[0] < 0x20 || bytes[0] == 0x7F || is_c1_control)
            fprintf(stream, "\\u%04x", bytes[is_c1_control]);
        else if (length == 0)
            fprintf(stream, "\\udc%02x", bytes[0]);
        else if (bytes[0] == '"' || bytes[0] == '\\')
            fprintf(stream, "\\%c", bytes[0]);
        else
            fwrite_unlocked(bytes, 1, length, stream);
        at += DLPK_MAX(length, 1);
    }
    putc_unlocked('"', stream);
}

void dlpk_print_json_number(FILE *stream, double number, bool single)
{
    char text[40] = "null";
    for (int digits = single ? 6 : 15; isfinite(number) && digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if (single ? strtof(text, NULL) == (float)number : strtod(text, NULL) == number)
            break;
    }
    fputs(text, stream);
}

static double half_to_double(uint16_t bits)
{
    int exponent = bits >> 10 & 0x1F, fraction = bits & 0x3FF;
    double magnitude = exponent == 0x1F ? NAN
                       : exponent == 0  ? ldexp(fraction, -24)
                                        : ldexp(fraction + 0x400, exponent - 25);
    return bits & 0x8000 ? -magnitude : magnitude;
}

static void print_element(FILE *stream, dlpk_dtype dtype, const void *data, uint64_t at)
{
    size_t size = dlpk_dtype_size(dtype);
    union {
        uint64_t bits;
        float single;
        double number;
    } element = {0};
    memcpy(&element, (const char *)data + at * size, size);
    unsigned unused_bits = 64 - 8 * (unsigned)size;
    switch (dtype) {
    case DLPK_BOOL:
        fputs(element.bits ? "true" : "false", stream);
        break;
    case DLPK_INT8:
    case DLPK_INT16:
    case DLPK_INT32:
    case DLPK_INT64:
        fprintf(stream, "%" PRId64, (int64_t)(element.bits << unused_bits) >> unused_bits);
        break;
    case DLPK_FLOAT16:
        dlpk_print_json_number(stream, half_to_double((uint16_t)element.bits), true);
        break;
    case DLPK_BFLOAT16:
    case DLPK_FLOAT32:
        element.bits <<= dtype == DLPK_BFLOAT16 ? 16 : 0;
        dlpk_print_json_number(stream, element.single, true);
        break;
    case DLPK_FLOAT64:
        dlpk_print_json_number(stream, element.number, false);
        break;
    default:
        fprintf(stream, "%" PRIu64, element.bits);
    }
}

static void print_base64(FILE *stream, const uint8_t *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    putc('"', stream);
    for (size_t at = 0; at < size; at += 3) {
        size_t count = DLPK_MIN(size - at, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)bytes[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            putc(i <= count ? digits[group >> (18 - 6 * i) & 63] : '=', stream);
    }
    putc('"', stream);
}

/* Prints array number `at` of those that dimension `dimension` and the later ones make. */
static void print_array(FILE *stream, const dlpk_field *field, const dlpk_value *value,
                        uint32_t dimension, uint64_t at)
{
    if (dimension == value->ndim) {
        print_element(stream, field->dtype, value->data, at);
        return;
    }
    uint64_t length = (uint64_t)value->shape[dimension];
    putc('[', stream);
    for (uint64_t i = 0; i < length && !ferror(stream); i++) {
        fputs(i ? ", " : "", stream);
        print_array(stream, field, value, dimension + 1, at * length + i);
    }
    putc(']', stream);
}

/* Prints the list that holds entries `first` up to `end` of level `level`. */
static void print_list(FILE *stream, const dlpk_field *field, const dlpk_value *value,
                       uint32_t level, uint64_t first, uint64_t end)
{
    bool innermost = level + 1 == field->list_depth;
    const char *bytes = value->data ? value->data : "";
    if (innermost && field->meaning == DLPK_MEANING_TEXT) {
        dlpk_print_json_string(stream, bytes + first, end - first);
    } else if (innermost && field->meaning == DLPK_MEANING_BYTES) {
        print_base64(stream, (const uint8_t *)bytes + first, end - first);
    } else {
        putc('[', stream);
        for (uint64_t i = first; i < end && !ferror(stream); i++) {
            fputs(i > first ? ", " : "", stream);
            if (innermost)
                print_array(stream, field, value, 0, i);
            else
                print_list(stream, field, value, level + 1, value->offsets[level][i],
                           value->offsets[level][i + 1]);
        }
        putc(']', stream);
    }
}

void dlpk_print_json_value(FILE *stream, const dlpk_field *field, const dlpk_value *value)
{
    if (value->is_null)
        fputs("null", stream);
    else if (field->list_depth == 0)
        print_array(stream, field, value, 0, 0);
    else
        print_list(stream, field, value, 0, 0, value->length);
}

static ssize_t append_block(void *buffer, const char *data, size_t size)
{
    return dlpk_buffer_append(buffer, data, size, NULL) == DLPK_OK ? (ssize_t)size : 0;
}

FILE *dlpk_buffer_stream(dlpk_buffer *buffer)
{
    return fopencookie(buffer, "w", (cookie_io_functions_t){.write = append_block});
}

dlpk_status dlpk_buffer_stream_close(FILE *stream, dlpk_error *error)
{
    bool sound = stream && !ferror(stream);
    if (stream && fclose(stream) != 0)
        sound = false;
    return sound ? DLPK_OK : dlpk_fail_memory(error);
}
