#include "pack/sources/text/json.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/shortage.h"
#include "base/text.h"
#include "pack/sources/text/json_integers.h"
#include "pack/sources/text/text_file.h"
#include "pack/sources/text/text_number.h"

enum { DEEPEST = 256, BLOCK_SIZE = 1 << 18, LARGEST_VALUE = 256 << 20 };

struct dlpk_json_reader {
    const dlpk_tree *tree;
    const dlpk_tree_file *file;
    uint64_t offset;  /* in the file, of the end of `text` */
    bool ended;       /* no more is to be read */
    dlpk_buffer text; /* a window of the file */
    size_t at;
    uint64_t line, value_line;
    char closers[DEEPEST];
    size_t depth;
    bool is_first; /* nothing has come since the last opening bracket */
    json_tokener *tokener;
    json_object *value, *name;
    dlpk_buffer recoded;
};

static json_tokener *create_tokener(void)
{
    /* json-c counts the values within the deepest list as a level. */
    json_tokener *tokener = json_tokener_new_ex(DEEPEST + 1);
    if (tokener)
        json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    return tokener;
}

static dlpk_status fail_limit(bool too_deep, dlpk_error *error)
{
    if (too_deep)
        return dlpk_fail(error, DLPK_ERR_LIMIT, "the JSON nests more than %d deep", DEEPEST);
    return dlpk_fail(error, DLPK_ERR_LIMIT, "a value is past the limit of %d MiB",
                     LARGEST_VALUE >> 20);
}

static dlpk_status parse_once(json_tokener *tokener, const char *text, size_t size,
                              json_object **out, size_t *used, dlpk_error *error)
{
    /* json-c would cut a string short where this buffer cannot grow. */
    if ((size_t)tokener->pb->size <= size && printbuf_memset(tokener->pb, 0, 0, (int)size + 1) != 0)
        return dlpk_fail_memory(error);
    json_tokener_reset(tokener);
    *out = json_tokener_parse_ex(tokener, text, (int)size);
    *used = json_tokener_get_parse_end(tokener);
    if (json_tokener_get_error(tokener) == json_tokener_continue)
        *out = json_tokener_parse_ex(tokener, "", 1);
    enum json_tokener_error cause = json_tokener_get_error(tokener);
    if (cause == json_tokener_success && *used == size)
        return DLPK_OK;
    json_object_put(*out);
    *out = NULL;
    if (cause == json_tokener_error_depth)
        return fail_limit(true, error);
    return dlpk_fail(error, DLPK_ERR_CONTENT, "this is no valid JSON (%s)",
                     json_tokener_error_desc(cause ? cause : json_tokener_error_parse_unexpected));
}

static size_t count_names(const char *text, size_t size)
{
    size_t count = 0;
    for (const char *at = text, *end = text + size; at < end; at++) {
        count += *at == ':';
        if (*at == '"')
            for (at++; at < end && *at != '"'; at++)
                at += *at == '\\' && at + 1 < end;
        if (at == end)
            break;
    }
    return count;
}

static size_t count_members(json_object *value)
{
    size_t count = 0;
    if (json_object_is_type(value, json_type_array)) {
        for (size_t i = json_object_array_length(value); i-- > 0;)
            count += count_members(json_object_array_get_idx(value, i));
    } else if (json_object_is_type(value, json_type_object)) {
        struct json_object_iterator at = json_object_iter_begin(value);
        struct json_object_iterator end = json_object_iter_end(value);
        for (; !json_object_iter_equal(&at, &end); json_object_iter_next(&at))
            count += 1 + count_members(json_object_iter_peek_value(&at));
    }
    return count;
}

/* The quick proof that no member is lost, which holds for most annotations. */
static bool has_member_for_each_colon(json_object *value, const char *text, size_t size)
{
    int left = json_object_is_type(value, json_type_object) ? json_object_object_length(value) : 0;
    for (const char *at = text; (at = memchr(at, ':', size - (size_t)(at - text))); at++)
        left--;
    return left == 0;
}

/* json-c drops a member that it has no memory for, and the next number clears errno. A name that
 * is repeated looks the same, but does so every time. */
static dlpk_status parse_whole(json_tokener *tokener, const char *text, size_t size,
                               json_object **out, size_t *used, dlpk_error *error)
{
    dlpk_status status = DLPK_OK;
    dlpk_shortage shortage = {0};
    for (size_t earlier = SIZE_MAX; dlpk_shortage_try(&shortage);) {
        json_object_put(*out);
        *out = NULL;
        status = parse_once(tokener, text, size, out, used, error);
        if (status != DLPK_OK || has_member_for_each_colon(*out, text, size))
            continue;
        size_t found = count_members(*out);
        if (found != earlier && found != count_names(text, size))
            errno = ENOMEM;
        earlier = found;
    }
    if (shortage.is_seen) {
        json_object_put(*out);
        *out = NULL;
    }
    return dlpk_shortage_judge(&shortage, status, error);
}

/* Leaves the place of a mistake in `*used`. */
static dlpk_status parse_with(json_tokener *tokener, const char *text, size_t size,
                              json_object **out, size_t *used, dlpk_error *error)
{
    *out = NULL;
    *used = 0;
    if (size > LARGEST_VALUE)
        return fail_limit(false, error);
    dlpk_buffer quoted = {0};
    dlpk_status status = dlpk_json_quote_wide_integers(text, size, &quoted, error);
    if (status == DLPK_OK)
        status = parse_whole(tokener, quoted.size ? (const char *)quoted.data : text,
                             DLPK_MAX(quoted.size, size), out, used, error);
    dlpk_buffer_free(&quoted);
    return status;
}

dlpk_status dlpk_json_parse(const char *text, size_t size, json_object **out, dlpk_error *error)
{
    json_tokener *tokener = create_tokener();
    if (!tokener)
        return dlpk_fail_memory(error);
    size_t used;
    dlpk_status status = parse_with(tokener, text, size, out, &used, error);
    json_tokener_free(tokener);
    return status;
}

json_object *dlpk_json_member(const json_object *object, const char *name)
{
    json_object *member = NULL;
    json_object_object_get_ex(object, name, &member);
    return member;
}

const char *dlpk_json_text(json_object *value)
{
    if (!json_object_is_type(value, json_type_string))
        return NULL;
    const char *text = json_object_get_string(value);
    return strlen(text) == (size_t)json_object_get_string_len(value) ? text : NULL;
}

dlpk_status dlpk_json_spell(json_object *value, const char **out, dlpk_error *error)
{
    *out = NULL;
    if (!value || json_object_is_type(value, json_type_string)) {
        *out = json_object_get_string(value);
        return DLPK_OK;
    }
    dlpk_shortage shortage = {0};
    while (dlpk_shortage_try(&shortage))
        *out = json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE);
    return *out && !shortage.is_seen ? DLPK_OK : dlpk_fail_memory(error);
}

bool dlpk_json_number(json_object *value, double *out)
{
    json_type type = json_object_get_type(value);
    if (type != json_type_double && type != json_type_int) {
        const char *text = dlpk_json_text(value);
        return text && dlpk_text_to_number(text, out);
    }
    *out = json_object_get_double(value);
    return isfinite(*out);
}

bool dlpk_json_integer(json_object *value, int64_t *out)
{
    /* json-c clamps what does not fit, so the two extremes cannot be trusted. */
    if (json_object_is_type(value, json_type_int)) {
        *out = json_object_get_int64(value);
        return *out != INT64_MAX && *out != INT64_MIN;
    }
    /* A double keeps its spelling in the file. */
    const char *text = json_object_is_type(value, json_type_double)
                           ? json_object_get_userdata(value)
                           : dlpk_json_text(value);
    return text && dlpk_text_to_integer(text, out);
}

/* ---- Large files ----------------------------------------------------------------------------- */

static dlpk_status locate(const dlpk_json_reader *r, dlpk_status status, dlpk_error *error)
{
    if (status == DLPK_ERR_CONTENT || status == DLPK_ERR_LIMIT)
        dlpk_error_prepend(error, "%s:%" PRIu64 ": ", dlpk_tree_place(r->file).text, r->line);
    return status;
}

static dlpk_status fail_syntax(const dlpk_json_reader *r, const char *cause, dlpk_error *error)
{
    dlpk_error_set(error, DLPK_ERR_CONTENT, "%s:%" PRIu64 ": this is no valid JSON (%s)",
                   dlpk_tree_place(r->file).text, r->line, cause);
    return DLPK_ERR_CONTENT;
}

/* Reads on until `wanted` bytes lie ahead, or the file ends. */
static dlpk_status look_ahead(dlpk_json_reader *r, size_t wanted, dlpk_error *error)
{
    while (!r->ended && r->text.size - r->at < wanted) {
        if (r->at > 0) {
            r->text.size -= r->at;
            memmove(r->text.data, r->text.data + r->at, r->text.size);
            r->at = 0;
        }
        DLPK_TRY(dlpk_buffer_reserve(&r->text, r->text.size + BLOCK_SIZE, error));
        size_t size = 0;
        DLPK_TRY(locate(r,
                        dlpk_tree_read_part(r->tree, r->file, r->offset,
                                            r->text.data + r->text.size, BLOCK_SIZE, &size, error),
                        error));
        r->offset += size;
        r->text.size += size;
        r->ended = size < BLOCK_SIZE;
    }
    return DLPK_OK;
}

static void advance(dlpk_json_reader *r, size_t size)
{
    for (size_t i = r->at; i < r->at + size; i++)
        r->line += r->text.data[i] == '\n';
    r->at += size;
}

/* Passes over blanks, among them the 0x1A that ends files from DOS. Gives -1 at the end. */
static dlpk_status peek(dlpk_json_reader *r, int *out, dlpk_error *error)
{
    for (;; advance(r, 1)) {
        DLPK_TRY(look_ahead(r, 1, error));
        *out = r->at < r->text.size ? r->text.data[r->at] : -1;
        if (*out <= 0 || !strchr(" \t\r\n\x1A", *out))
            return DLPK_OK;
    }
}

/* JSON starts with ASCII, so a zero among its first bytes shows UTF-16 or UTF-32. */
static dlpk_status start(dlpk_json_reader *r, dlpk_error *error)
{
    if (!(r->tokener = create_tokener()))
        return dlpk_fail_memory(error);
    DLPK_TRY(look_ahead(r, 4, error));
    if (r->text.size >= 4 && memchr(r->text.data, 0, 4)) {
        r->ended = true;
        return dlpk_tree_read_text(r->tree, r->file, &r->text, error);
    }
    if (r->text.size >= 3 && memcmp(r->text.data, "\xEF\xBB\xBF", 3) == 0)
        r->at = 3;
    return DLPK_OK;
}

dlpk_status dlpk_json_open(const dlpk_tree *tree, const dlpk_tree_file *file,
                           dlpk_json_reader **out, dlpk_error *error)
{
    dlpk_json_reader *r = dlpk_alloc(1, sizeof *r, error);
    if (!r)
        return DLPK_ERR_MEMORY;
    *r = (dlpk_json_reader){.tree = tree, .file = file, .line = 1};
    dlpk_status status = start(r, error);
    if (status == DLPK_OK)
        *out = r;
    else
        dlpk_json_close(r);
    return status;
}

void dlpk_json_close(dlpk_json_reader *reader)
{
    if (!reader)
        return;
    if (reader->tokener)
        json_tokener_free(reader->tokener);
    json_object_put(reader->value);
    json_object_put(reader->name);
    dlpk_buffer_free(&reader->text);
    dlpk_buffer_free(&reader->recoded);
    free(reader);
}

/* Finds where the next value ends, by its brackets and quotes alone. */
static dlpk_status measure(dlpk_json_reader *r, size_t *size, dlpk_error *error)
{
    size_t depth = 0;
    bool quoted = false, escaped = false;
    for (*size = 0;; ++*size) {
        if (*size > LARGEST_VALUE || depth > DEEPEST)
            return locate(r, fail_limit(depth > DEEPEST, error), error);
        if (r->at + *size == r->text.size)
            DLPK_TRY(look_ahead(r, *size + 1, error));
        if (r->at + *size == r->text.size)
            return depth > 0 || quoted || *size == 0
                       ? fail_syntax(r, "the file is cut short", error)
                       : DLPK_OK;
        uint8_t c = r->text.data[r->at + *size];
        if (quoted) {
            quoted = escaped || c != '"';
            escaped = !escaped && c == '\\';
        } else if (depth == 0 && (c == ',' || c == ':' || c == ']' || c == '}' || c <= ' ')) {
            break;
        } else {
            quoted = c == '"';
            depth += (c == '[' || c == '{') - (c == ']' || c == '}');
        }
    }
    return *size > 0 ? DLPK_OK : fail_syntax(r, "a value is missing", error);
}

static dlpk_status read_into(dlpk_json_reader *r, json_object **out, dlpk_error *error)
{
    json_object_put(*out);
    *out = NULL;
    int first;
    size_t size, used;
    DLPK_TRY(peek(r, &first, error));
    DLPK_TRY(measure(r, &size, error));
    r->value_line = r->line;
    const char *text = (const char *)r->text.data + r->at;
    size_t text_size = size;
    if (!dlpk_utf8_valid(text, size)) {
        r->recoded.size = 0;
        DLPK_TRY(dlpk_buffer_append(&r->recoded, text, size, error));
        DLPK_TRY(dlpk_text_file_decode(dlpk_tree_place(r->file).text, &r->recoded, error));
        text = (const char *)r->recoded.data;
        text_size = r->recoded.size;
    }
    dlpk_status status = parse_with(r->tokener, text, text_size, out, &used, error);
    advance(r, status == DLPK_OK ? size : DLPK_MIN(used, size));
    return locate(r, status, error);
}

dlpk_status dlpk_json_read(dlpk_json_reader *reader, json_object **out, dlpk_error *error)
{
    dlpk_status status = read_into(reader, &reader->value, error);
    *out = reader->value;
    return status;
}

dlpk_status dlpk_json_enter(dlpk_json_reader *reader, char bracket, bool *entered,
                            dlpk_error *error)
{
    int next;
    DLPK_TRY(peek(reader, &next, error));
    *entered = next == bracket;
    if (!*entered)
        return DLPK_OK;
    if (reader->depth == DEEPEST)
        return locate(reader, fail_limit(true, error), error);
    reader->closers[reader->depth++] = bracket == '{' ? '}' : ']';
    reader->is_first = true;
    advance(reader, 1);
    return DLPK_OK;
}

static dlpk_status expect(dlpk_json_reader *r, char wanted, const char *cause, dlpk_error *error)
{
    int next;
    DLPK_TRY(peek(r, &next, error));
    if (next != wanted)
        return fail_syntax(r, next < 0 ? "the file is cut short" : cause, error);
    advance(r, 1);
    return DLPK_OK;
}

static dlpk_status leave(dlpk_json_reader *r, dlpk_error *error)
{
    advance(r, 1);
    int next = -1;
    if (--r->depth == 0)
        DLPK_TRY(peek(r, &next, error));
    return next < 0 ? DLPK_OK : fail_syntax(r, "more follows its end", error);
}

dlpk_status dlpk_json_next(dlpk_json_reader *reader, bool *found, const char **name,
                           dlpk_error *error)
{
    char closer = reader->closers[reader->depth - 1];
    bool is_first = reader->is_first;
    reader->is_first = false;
    int next;
    DLPK_TRY(peek(reader, &next, error));
    *found = next != closer;
    if (!*found)
        return leave(reader, error);
    if (!is_first)
        DLPK_TRY(expect(reader, ',', "a comma is missing", error));
    if (closer == ']')
        return DLPK_OK;
    DLPK_TRY(read_into(reader, &reader->name, error));
    if (!json_object_is_type(reader->name, json_type_string))
        return fail_syntax(reader, "a name needs double quotes", error);
    if (name)
        *name = json_object_get_string(reader->name);
    return expect(reader, ':', "a colon is missing", error);
}

static dlpk_status pass_over(dlpk_json_reader *r, dlpk_error *error)
{
    int first;
    size_t size;
    DLPK_TRY(peek(r, &first, error));
    DLPK_TRY(measure(r, &size, error));
    advance(r, size);
    return DLPK_OK;
}

/* Takes a list element by element, so that it need not fit in memory. */
dlpk_status dlpk_json_skip(dlpk_json_reader *reader, dlpk_error *error)
{
    bool found;
    DLPK_TRY(dlpk_json_enter(reader, '[', &found, error));
    if (!found)
        return pass_over(reader, error);
    for (;;) {
        DLPK_TRY(dlpk_json_next(reader, &found, NULL, error));
        if (!found)
            return DLPK_OK;
        DLPK_TRY(pass_over(reader, error));
    }
}

uint64_t dlpk_json_line(const dlpk_json_reader *reader)
{
    return reader->value_line;
}
