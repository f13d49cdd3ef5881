/* Users' text in XML and YAML. What these cannot hold at all, such as bytes that are no UTF-8,
 * becomes U+FFFD, and false is returned. */
#ifndef DLPK_UNPACK_MARKUP_H
#define DLPK_UNPACK_MARKUP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

/* The content of an element. */
bool dlpk_print_xml_text(FILE *stream, const char *text);

/* With its quotes. */
bool dlpk_print_yaml_string(FILE *stream, const char *text, size_t size);

#endif
