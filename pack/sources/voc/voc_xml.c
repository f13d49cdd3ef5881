#include "pack/sources/voc/voc_xml.h"

#include <expat.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "pack/sources/text/text_file.h"
#include "pack/sources/text/text_number.h"

enum { DEEPEST = 256 };

typedef enum element {
    OTHER,
    DOCUMENT,
    ANNOTATION,
    FILENAME,
    SIZE,
    WIDTH,
    HEIGHT,
    OBJECT,
    /* An object has each of the rest at most once. */
    DIFFICULT,
    NAME,
    BNDBOX,
    XMIN,
    YMIN,
    XMAX,
    YMAX,
    ELEMENT_COUNT,
} element;

/* A tag counts only below its parent, so the name and box of a <part> are not its object's. */
static const struct {
    const char *tag;
    element parent;
} elements[ELEMENT_COUNT] = {
    [ANNOTATION] = {"annotation", DOCUMENT},
    [FILENAME] = {"filename", ANNOTATION},
    [SIZE] = {"size", ANNOTATION},
    [WIDTH] = {"width", SIZE},
    [HEIGHT] = {"height", SIZE},
    [OBJECT] = {"object", ANNOTATION},
    [DIFFICULT] = {"difficult", OBJECT},
    [NAME] = {"name", OBJECT},
    [BNDBOX] = {"bndbox", OBJECT},
    [XMIN] = {"xmin", BNDBOX},
    [YMIN] = {"ymin", BNDBOX},
    [XMAX] = {"xmax", BNDBOX},
    [YMAX] = {"ymax", BNDBOX},
};

typedef struct reader {
    XML_Parser parser;
    dlpk_voc_xml *xml;
    dlpk_status status;
    dlpk_error *error;
    size_t lines_before, failed_line;

    element open[DEEPEST + 1];
    size_t depth;
    dlpk_buffer text; /* of the innermost element */
    dlpk_voc_object object;
    bool seen[ELEMENT_COUNT];
    size_t filename_at;
} reader;

static size_t current_line(const reader *r)
{
#if XML_MAJOR_VERSION * 100 + XML_MINOR_VERSION >= 209
    return r->lines_before + XML_GetCurrentLineNumber64(r->parser);
#else
    return r->lines_before + XML_GetCurrentLineNumber(r->parser);
#endif
}

static void stop_unless_ok(reader *r, dlpk_status status)
{
    if (status == DLPK_OK)
        return;
    r->status = status;
    if (!r->failed_line)
        r->failed_line = current_line(r);
    XML_StopParser(r->parser, XML_FALSE);
}

static element identify(const char *tag, element parent)
{
    for (element e = ANNOTATION; e < ELEMENT_COUNT; e++)
        if (elements[e].parent == parent && strcasecmp(elements[e].tag, tag) == 0)
            return e;
    return OTHER;
}

static dlpk_status open_element(reader *r, const char *tag)
{
    if (r->depth == DEEPEST)
        return dlpk_fail(r->error, DLPK_ERR_LIMIT, "elements nest past the limit of %d", DEEPEST);
    element e = identify(tag, r->open[r->depth]);
    if (r->depth == 0 && e != ANNOTATION)
        return dlpk_fail(r->error, DLPK_ERR_CONTENT,
                         "it starts with <%s>, but a Pascal VOC file starts with <annotation>",
                         tag);
    bool in_object = r->depth >= 2 && r->open[2] == OBJECT;
    if (e == OTHER && !in_object && (!strcasecmp(tag, "object") || !strcasecmp(tag, "bndbox")))
        return dlpk_fail(r->error, DLPK_ERR_CONTENT,
                         "<%s> is out of place; Pascal VOC has <annotation><object><bndbox>", tag);
    if (e > OBJECT && r->seen[e])
        return dlpk_fail(r->error, DLPK_ERR_CONTENT,
                         "an object has <%s> twice; give each box an <object> of its own", tag);
    if (e == OBJECT) {
        r->object = (dlpk_voc_object){.line = current_line(r)};
        memset(r->seen, 0, sizeof r->seen);
    }
    r->seen[e] = true;
    r->open[++r->depth] = e;
    r->text.size = 0;
    return DLPK_OK;
}

static dlpk_status close_object(reader *r)
{
    for (element e = NAME; e < ELEMENT_COUNT; e++) {
        if (r->seen[e])
            continue;
        r->failed_line = r->object.line;
        return dlpk_fail(r->error, DLPK_ERR_CONTENT, "this object has no <%s>; add it",
                         elements[e].tag);
    }
    return dlpk_buffer_append(&r->xml->object_memory, &r->object, sizeof r->object, r->error);
}

static dlpk_status keep_text(reader *r, const char *text, size_t *at)
{
    *at = r->xml->strings.size;
    return dlpk_buffer_append(&r->xml->strings, text, strlen(text) + 1, r->error);
}

/* Tools that do not know the size write 0, nothing or a word. */
static int32_t read_side(const char *text)
{
    int64_t side;
    return dlpk_text_to_integer(text, &side) && side > 0 && side <= INT32_MAX ? (int32_t)side : 0;
}

static dlpk_status read_difficult(reader *r, const char *text)
{
    int64_t number;
    if (dlpk_text_to_integer(text, &number))
        r->object.difficult = number != 0;
    else if (!dlpk_text_to_bool(text, &r->object.difficult) && *text &&
             strcasecmp(text, "Unspecified") != 0)
        return dlpk_fail(r->error, DLPK_ERR_CONTENT, "<difficult> is '%.60s'; write 0 or 1", text);
    return DLPK_OK;
}

static dlpk_status read_coordinate(reader *r, element e, const char *text)
{
    double number;
    if (!dlpk_text_to_number(text, &number) || fabs(number) > FLT_MAX)
        return dlpk_fail(r->error, DLPK_ERR_CONTENT,
                         "<%s> is '%.60s'; write a number of pixels, such as 45 or 45.7",
                         elements[e].tag, text);
    r->object.box[e - XMIN] = (float)number;
    return DLPK_OK;
}

static dlpk_status close_element(reader *r)
{
    element e = r->open[r->depth--];
    if (e == OBJECT)
        return close_object(r);
    DLPK_TRY(dlpk_buffer_append(&r->text, "", 1, r->error));
    r->text.size = 0;
    const char *text = dlpk_text_trim((char *)r->text.data);
    if (e == WIDTH)
        r->xml->width = read_side(text);
    if (e == HEIGHT)
        r->xml->height = read_side(text);
    if (e == FILENAME && *text)
        return keep_text(r, text, &r->filename_at);
    if (e == NAME && !*text)
        return dlpk_fail(r->error, DLPK_ERR_CONTENT, "<name> is empty; write the object's class");
    if (e == NAME)
        return keep_text(r, text, &r->object.name_at);
    if (e == DIFFICULT)
        return read_difficult(r, text);
    return e >= XMIN ? read_coordinate(r, e, text) : DLPK_OK;
}

/* Expat may still call a handler after it was told to stop. */
static void on_start(void *context, const char *tag, const char **attributes)
{
    (void)attributes;
    reader *r = context;
    if (r->status == DLPK_OK)
        stop_unless_ok(r, open_element(r, tag));
}

static void on_end(void *context, const char *tag)
{
    (void)tag;
    reader *r = context;
    if (r->status == DLPK_OK)
        stop_unless_ok(r, close_element(r));
}

/* Pretty printers put a value on a line of its own. Expat reports each line end by itself. */
static void on_text(void *context, const char *text, int size)
{
    reader *r = context;
    if (r->status == DLPK_OK)
        stop_unless_ok(
            r, dlpk_buffer_append(&r->text, *text == '\n' ? " " : text, (size_t)size, r->error));
}

/* Without declarations there are no entities that could explode or fetch a file. */
static void on_doctype(void *context, const char *name, const char *system_id,
                       const char *public_id, int has_declarations)
{
    (void)name, (void)system_id, (void)public_id;
    reader *r = context;
    if (has_declarations)
        stop_unless_ok(r, dlpk_fail(r->error, DLPK_ERR_CONTENT,
                                    "a DOCTYPE that declares entities is not read; remove it"));
}

static void on_unknown_entity(void *context, const char *name, int is_parameter)
{
    (void)is_parameter;
    reader *r = context;
    stop_unless_ok(r, dlpk_fail(r->error, DLPK_ERR_CONTENT,
                                "the entity &%s; is not read; write out its text", name));
}

/* Editors save as UTF-8 whatever the declaration says. But a short word in an East Asian encoding
 * may pass for UTF-8's characters of two bytes, where those scripts really take three. */
static bool is_utf8_after_all(const dlpk_buffer *content, const char *declared)
{
    bool is_latin = !strncasecmp(declared, "iso", 3) || !strncasecmp(declared, "windows", 7) ||
                    strcasestr(declared, "latin") || strcasestr(declared, "ascii");
    bool has_long_characters = false;
    for (size_t i = 0; i < content->size; i++)
        has_long_characters |= content->data[i] >= 0xE0;
    return (is_latin || has_long_characters) &&
           dlpk_utf8_valid((const char *)content->data, content->size);
}

static dlpk_status decode(const char *name, dlpk_buffer *content, dlpk_error *error)
{
    char start[128] = "", encoding[32];
    memcpy(start, content->data, DLPK_MIN(content->size, sizeof start - 1));
    const char *declared = strncmp(start, "<?xml", 5) == 0 ? strstr(start, "encoding") : NULL;
    if (declared && sscanf(declared, "encoding%*[ =\"']%31[A-Za-z0-9_-]", encoding) == 1 &&
        strncasecmp(encoding, "utf", 3) != 0 && !is_utf8_after_all(content, encoding))
        return dlpk_text_file_decode_as(name, encoding, content, error);
    return dlpk_text_file_decode(name, content, error);
}

static dlpk_status run_parser(reader *r, const char *text)
{
    /* XML allows nothing before its declaration, but templates leave blank lines there. */
    for (; *text == '\n' || *text == ' ' || *text == '\t'; text++)
        r->lines_before += *text == '\n';
    XML_SetUserData(r->parser, r);
    XML_SetElementHandler(r->parser, on_start, on_end);
    XML_SetCharacterDataHandler(r->parser, on_text);
    XML_SetStartDoctypeDeclHandler(r->parser, on_doctype);
    XML_SetSkippedEntityHandler(r->parser, on_unknown_entity);
    if (XML_Parse(r->parser, text, (int)strlen(text), XML_TRUE) == XML_STATUS_OK ||
        r->status != DLPK_OK)
        return r->status;
    r->failed_line = current_line(r);
    enum XML_Error code = XML_GetErrorCode(r->parser);
    if (code == XML_ERROR_NO_MEMORY)
        return dlpk_fail_memory(r->error);
    return dlpk_fail(r->error, DLPK_ERR_CONTENT, "broken XML: %s; mend it or export it again",
                     code == XML_ERROR_NO_ELEMENTS ? "the file ends early" : XML_ErrorString(code));
}

dlpk_status dlpk_voc_xml_parse(const char *name, dlpk_buffer *content, dlpk_voc_xml *out,
                               dlpk_error *error)
{
    *out = (dlpk_voc_xml){.strings = out->strings, .object_memory = out->object_memory};
    out->strings.size = out->object_memory.size = 0;
    DLPK_TRY(decode(name, content, error));
    reader r = {.parser = XML_ParserCreate("UTF-8"),
                .xml = out,
                .error = error,
                .open = {DOCUMENT},
                .filename_at = SIZE_MAX};
    if (!r.parser)
        return dlpk_fail_memory(error);
    dlpk_status status = run_parser(&r, (const char *)content->data);
    XML_ParserFree(r.parser);
    dlpk_buffer_free(&r.text);
    if (status != DLPK_OK) {
        dlpk_error_prepend(error, "%s:%zu: ", name, r.failed_line);
        return status;
    }
    if (r.filename_at != SIZE_MAX)
        out->filename = (const char *)out->strings.data + r.filename_at;
    out->objects = (const dlpk_voc_object *)out->object_memory.data;
    out->object_count = out->object_memory.size / sizeof *out->objects;
    return DLPK_OK;
}

void dlpk_voc_xml_free(dlpk_voc_xml *xml)
{
    dlpk_buffer_free(&xml->strings);
    dlpk_buffer_free(&xml->object_memory);
}
