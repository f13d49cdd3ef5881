/* JSON through json-c, which is given one small value at a time, since its tree of a whole file
 * takes many times the file's size. Values nest up to 256 deep. NaN and Infinity are read, as
 * Python writes them. */
#ifndef DLPK_PACK_SOURCES_TEXT_JSON_H
#define DLPK_PACK_SOURCES_TEXT_JSON_H

#include <json.h>

#include "pack/sources/tree/tree.h"

/* Parses one whole value, such as a line of JSONL. The caller frees it with json_object_put; JSON's
 * null is NULL. A mistake gives DLPK_ERR_CONTENT with the cause alone. */
dlpk_status dlpk_json_parse(const char *text, size_t size, json_object **out, dlpk_error *error);

/* A member of an object. NULL if it is absent or null, or `object` is no object. */
json_object *dlpk_json_member(const json_object *object, const char *name);

/* Both take a string that holds a number too. Numbers are finite, and 3.0 is an integer. */
bool dlpk_json_number(json_object *value, double *out);
bool dlpk_json_integer(json_object *value, int64_t *out);

/* NULL unless it is a string without NUL. */
const char *dlpk_json_text(json_object *value);
/* A string's text, NULL for null, and any other value as JSON. It belongs to `value`. */
dlpk_status dlpk_json_spell(json_object *value, const char **out, dlpk_error *error);

/* ---- Large files ----------------------------------------------------------------------------- */

/* Walks through a file in any encoding of text_file.h. Messages name the file and the line. */
typedef struct dlpk_json_reader dlpk_json_reader;

dlpk_status dlpk_json_open(const dlpk_tree *tree, const dlpk_tree_file *file,
                           dlpk_json_reader **out, dlpk_error *error);
void dlpk_json_close(dlpk_json_reader *reader);

/* Steps into the next value if it starts with `bracket`, which is '{' or '['. */
dlpk_status dlpk_json_enter(dlpk_json_reader *reader, char bracket, bool *entered,
                            dlpk_error *error);

/* Moves to the next value of what was entered, or else steps out of that. In an object `*name` is
 * the member's name until the next call. `name` may be NULL. */
dlpk_status dlpk_json_next(dlpk_json_reader *reader, bool *found, const char **name,
                           dlpk_error *error);

/* Parses the next value, which is valid until the next call, or passes over it. */
dlpk_status dlpk_json_read(dlpk_json_reader *reader, json_object **out, dlpk_error *error);
dlpk_status dlpk_json_skip(dlpk_json_reader *reader, dlpk_error *error);

/* Where the value that was read last starts, from 1. */
uint64_t dlpk_json_line(const dlpk_json_reader *reader);

#endif
