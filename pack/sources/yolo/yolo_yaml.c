/* Ultralytics' data.yaml. */
#include <stdio.h>
#include <string.h>
#include <yaml.h>

#include "format/schema.h"
#include "pack/sources/text/text_file.h"
#include "pack/sources/text/text_number.h"
#include "pack/sources/yolo/yolo_config.h"

enum { DEEPEST = 256, MOST_KEYPOINTS = 65536, MOST_LINKS = 256 };

typedef struct reader {
    const char *name;
    yaml_document_t document;
    dlpk_yolo_config *config;
    dlpk_error *error;
} reader;

#define refuse(r, node, ...)                                                                       \
    (dlpk_error_set((r)->error, DLPK_ERR_CONTENT, __VA_ARGS__),                                    \
     dlpk_error_prepend((r)->error, "%s:%zu: ", (r)->name, (node)->start_mark.line + 1),           \
     DLPK_ERR_CONTENT)

/* ---- Lists, maps and words ------------------------------------------------------------------- */

static size_t length_of(const yaml_node_t *node)
{
    if (node->type == YAML_MAPPING_NODE)
        return (size_t)(node->data.mapping.pairs.top - node->data.mapping.pairs.start);
    if (node->type == YAML_SEQUENCE_NODE)
        return (size_t)(node->data.sequence.items.top - node->data.sequence.items.start);
    return 0;
}

static yaml_node_t *key_at(reader *r, const yaml_node_t *map, size_t i)
{
    return yaml_document_get_node(&r->document, map->data.mapping.pairs.start[i].key);
}

static yaml_node_t *value_at(reader *r, const yaml_node_t *node, size_t i)
{
    return yaml_document_get_node(&r->document, node->type == YAML_MAPPING_NODE
                                                    ? node->data.mapping.pairs.start[i].value
                                                    : node->data.sequence.items.start[i]);
}

/* Empty for a list or a map. */
static const char *text_of(const yaml_node_t *node)
{
    return node->type == YAML_SCALAR_NODE ? dlpk_text_trim((char *)node->data.scalar.value) : "";
}

static bool is_null(const yaml_node_t *node)
{
    const char *text = text_of(node);
    return node->type == YAML_SCALAR_NODE &&
           (!*text || !strcmp(text, "~") || !strcmp(text, "null"));
}

static bool read_below(const yaml_node_t *node, size_t limit, size_t *out)
{
    int64_t number;
    if (!dlpk_text_to_integer(text_of(node), &number) || number < 0 || (size_t)number >= limit)
        return false;
    *out = (size_t)number;
    return true;
}

/* Gives NULL for a key that is absent or has no value. */
static dlpk_status find(reader *r, const char *key, const yaml_node_t **out)
{
    const yaml_node_t *root = yaml_document_get_root_node(&r->document);
    *out = NULL;
    for (size_t i = 0; i < length_of(root); i++) {
        if (strcmp(text_of(key_at(r, root, i)), key) != 0 || is_null(value_at(r, root, i)))
            continue;
        if (*out)
            return refuse(r, key_at(r, root, i), "'%s' is given twice; remove one", key);
        *out = value_at(r, root, i);
    }
    return DLPK_OK;
}

/* ---- The settings ---------------------------------------------------------------------------- */

static dlpk_status read_class_number(reader *r, const yaml_node_t *names, size_t i, size_t *out)
{
    *out = i;
    if (names->type == YAML_MAPPING_NODE && !read_below(key_at(r, names, i), DLPK_MAX_CLASSES, out))
        return refuse(r, key_at(r, names, i),
                      "'%.60s' is no class number below %u; write names as '0: person'",
                      text_of(key_at(r, names, i)), DLPK_MAX_CLASSES);
    return DLPK_OK;
}

static dlpk_status read_names(reader *r, const yaml_node_t *names)
{
    dlpk_yolo_config *config = r->config;
    if (names->type == YAML_SCALAR_NODE)
        return dlpk_yolo_keep(config, text_of(names), &config->names_file, r->error);
    size_t number;
    for (size_t i = 0; i < length_of(names); i++) {
        DLPK_TRY(read_class_number(r, names, i, &number));
        config->class_count = DLPK_MAX(config->class_count, number + 1);
    }
    config->names = dlpk_alloc_zeroed(config->class_count, sizeof *config->names, r->error);
    if (!config->names)
        return DLPK_ERR_MEMORY;
    for (size_t i = 0; i < length_of(names); i++) {
        const yaml_node_t *name = value_at(r, names, i);
        DLPK_TRY(read_class_number(r, names, i, &number));
        if (config->names[number])
            return refuse(r, name, "class %zu is named twice; remove one", number);
        if (!*text_of(name))
            return refuse(r, name, "class %zu needs a name, in quotes if it has a colon", number);
        DLPK_TRY(dlpk_yolo_keep(config, text_of(name), &config->names[number], r->error));
    }
    return DLPK_OK;
}

static dlpk_status read_classes(reader *r)
{
    const yaml_node_t *names, *nc;
    DLPK_TRY(find(r, "names", &names));
    DLPK_TRY(find(r, "nc", &nc));
    if (names)
        DLPK_TRY(read_names(r, names));
    size_t count;
    if (!nc || r->config->names_file)
        return DLPK_OK;
    if (!read_below(nc, DLPK_MAX_CLASSES + 1, &count))
        return refuse(r, nc, "nc is '%.60s'; write the number of classes, %u at most", text_of(nc),
                      DLPK_MAX_CLASSES);
    if (!names)
        r->config->class_count = count;
    else if (count != length_of(names) && count != r->config->class_count)
        return refuse(r, nc, "nc is %zu, but there are %zu names; make them agree", count,
                      length_of(names));
    return DLPK_OK;
}

static dlpk_status read_places(reader *r)
{
    static const char *const splits[] = {"train", "val", "valid", "validation", "test", "minival"};
    const yaml_node_t *node;
    DLPK_TRY(find(r, "path", &node));
    if (node)
        DLPK_TRY(dlpk_yolo_keep(r->config, text_of(node), &r->config->path, r->error));
    for (size_t s = 0; s < DLPK_COUNT(splits); s++) {
        DLPK_TRY(find(r, splits[s], &node));
        bool is_list = node && node->type == YAML_SEQUENCE_NODE;
        for (size_t i = 0; node && i < (is_list ? length_of(node) : 1); i++) {
            const yaml_node_t *place = is_list ? value_at(r, node, i) : node;
            if (!*text_of(place))
                return refuse(r, place, "%s takes a folder, a text file or a list of those",
                              splits[s]);
            DLPK_TRY(dlpk_yolo_add_place(r->config, splits[s], text_of(place), r->error));
        }
    }
    return DLPK_OK;
}

/* Keeps what `write` makes of a list that has an entry for each keypoint. */
static dlpk_status keep_list(reader *r, const char *key, const yaml_node_t *list,
                             dlpk_status (*write)(reader *, const yaml_node_t *, size_t,
                                                  dlpk_buffer *),
                             const char **out)
{
    size_t count = r->config->keypoint_count;
    if (list->type != YAML_SEQUENCE_NODE || length_of(list) != count)
        return refuse(r, list, "%s must list each of kpt_shape's %zu keypoints", key, count);
    dlpk_buffer text = {0};
    dlpk_status status = DLPK_OK;
    for (size_t i = 0; i < count && status == DLPK_OK; i++)
        status = write(r, list, i, &text);
    if (status == DLPK_OK)
        status = dlpk_buffer_append(&text, "", 1, r->error);
    if (status == DLPK_OK)
        status = dlpk_yolo_keep(r->config, (const char *)text.data, out, r->error);
    dlpk_buffer_free(&text);
    return status;
}

static dlpk_status write_pair(reader *r, const yaml_node_t *list, size_t i, dlpk_buffer *text)
{
    size_t other, back;
    if (!read_below(value_at(r, list, i), length_of(list), &other) ||
        !read_below(value_at(r, list, other), length_of(list), &back) || back != i)
        return refuse(r, list, "flip_idx must swap keypoints in pairs, but keypoint %zu is not", i);
    if (other <= i)
        return DLPK_OK;
    char pair[48];
    int size = snprintf(pair, sizeof pair, "%s%zu-%zu", text->size ? "," : "", i, other);
    return dlpk_buffer_append(text, pair, (size_t)size, r->error);
}

static dlpk_status write_name(reader *r, const yaml_node_t *list, size_t i, dlpk_buffer *text)
{
    const char *name = text_of(value_at(r, list, i));
    DLPK_TRY(dlpk_buffer_append(text, "\n", i > 0, r->error));
    return dlpk_buffer_append(text, name, strcspn(name, "\n"), r->error);
}

static dlpk_status read_keypoints(reader *r)
{
    const yaml_node_t *shape, *flips, *names;
    DLPK_TRY(find(r, "kpt_shape", &shape));
    DLPK_TRY(find(r, "flip_idx", &flips));
    DLPK_TRY(find(r, "kpt_names", &names));
    size_t count, values;
    if (!shape)
        return DLPK_OK;
    if (length_of(shape) != 2 || !read_below(value_at(r, shape, 0), MOST_KEYPOINTS, &count) ||
        !read_below(value_at(r, shape, 1), 4, &values) || count < 1 || values < 2)
        return refuse(r, shape, "write kpt_shape as [keypoints, 2 or 3], such as [17, 3]");
    r->config->keypoint_count = (uint32_t)count;
    r->config->keypoint_values = (uint32_t)values;
    if (flips && (length_of(flips) > 0 || flips->type == YAML_SCALAR_NODE))
        DLPK_TRY(keep_list(r, "flip_idx", flips, write_pair, &r->config->flip_pairs));
    /* They are given for each class, and a pack has one list. */
    if (names && names->type == YAML_MAPPING_NODE && length_of(names) == 1)
        DLPK_TRY(keep_list(r, "kpt_names", value_at(r, names, 0), write_name,
                           &r->config->keypoint_names));
    return DLPK_OK;
}

static dlpk_status read_settings(reader *r)
{
    const yaml_node_t *root = yaml_document_get_root_node(&r->document);
    if (!root || root->type != YAML_MAPPING_NODE)
        return dlpk_fail(r->error, DLPK_ERR_CONTENT,
                         "%s has no settings; write lines such as 'names: [cat, dog]'", r->name);
    DLPK_TRY(read_classes(r));
    DLPK_TRY(read_places(r));
    return read_keypoints(r);
}

/* ---- Parsing --------------------------------------------------------------------------------- */

static dlpk_status fail_syntax(reader *r, const yaml_parser_t *parser)
{
    /* Where libyaml cannot copy a tag, it fails without naming a cause. */
    if (parser->error == YAML_MEMORY_ERROR || parser->error == YAML_NO_ERROR)
        return dlpk_fail_memory(r->error);
    const char *text = (const char *)parser->input.string.start;
    size_t line = parser->problem_mark.line + 1;
    for (size_t i = 0; parser->error == YAML_READER_ERROR && i < parser->problem_offset; i++)
        line += text[i] == '\n';
    return dlpk_fail(r->error, DLPK_ERR_CONTENT,
                     "%s:%zu: broken YAML: %s; indent with spaces, and put Windows paths in "
                     "single quotes",
                     r->name, line, parser->problem);
}

static bool is_link(const yaml_event_t *event)
{
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        return event->data.scalar.anchor;
    case YAML_SEQUENCE_START_EVENT:
        return event->data.sequence_start.anchor;
    case YAML_MAPPING_START_EVENT:
        return event->data.mapping_start.anchor;
    default:
        return event->type == YAML_ALIAS_EVENT;
    }
}

/* libyaml has no limits of its own, and takes quadratic time over deep nesting and over anchors.
 * It does not expand aliases, but each may have us copy what it stands for. */
static dlpk_status check_limits(reader *r, yaml_parser_t *parser)
{
    yaml_event_type_t type = YAML_NO_EVENT;
    for (int depth = 0, links = 0; type != YAML_STREAM_END_EVENT;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event))
            return fail_syntax(r, parser);
        type = event.type;
        links += is_link(&event);
        yaml_event_delete(&event);
        depth += type == YAML_SEQUENCE_START_EVENT || type == YAML_MAPPING_START_EVENT;
        depth -= type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT;
        if (depth > DEEPEST)
            return dlpk_fail(r->error, DLPK_ERR_LIMIT, "%s nests past the limit of %d", r->name,
                             DEEPEST);
        if (links > MOST_LINKS)
            return dlpk_fail(r->error, DLPK_ERR_LIMIT,
                             "%s is past the limit of %d anchors and aliases; write the values out",
                             r->name, MOST_LINKS);
    }
    return DLPK_OK;
}

static dlpk_status load(reader *r, yaml_parser_t *parser)
{
    if (!yaml_parser_load(parser, &r->document))
        return fail_syntax(r, parser);
    dlpk_status status = read_settings(r);
    yaml_document_delete(&r->document);
    return status;
}

static dlpk_status with_parser(reader *r, const char *text,
                               dlpk_status (*use)(reader *, yaml_parser_t *))
{
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return dlpk_fail_memory(r->error);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, strlen(text));
    dlpk_status status = use(r, &parser);
    yaml_parser_delete(&parser);
    return status;
}

dlpk_status dlpk_yolo_read_yaml(const char *name, char *text, dlpk_yolo_config *config,
                                dlpk_error *error)
{
    /* Text copied from a web page has no-break spaces, with which "nc: 3" is no setting. */
    char *out = text;
    for (const char *in = text; *in; in++) {
        bool is_no_break = strncmp(in, "\xC2\xA0", 2) == 0;
        *out++ = (char)(is_no_break ? ' ' : *in);
        in += is_no_break;
    }
    *out = '\0';
    reader r = {.name = name, .config = config, .error = error};
    DLPK_TRY(with_parser(&r, text, check_limits));
    return with_parser(&r, text, load);
}
