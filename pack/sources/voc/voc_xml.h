/* One Pascal VOC annotation file. */
#ifndef DLPK_PACK_SOURCES_VOC_VOC_XML_H
#define DLPK_PACK_SOURCES_VOC_VOC_XML_H

#include "base/memory.h"

#define DLPK_VOC_LARGEST_XML (512U << 20)

typedef struct dlpk_voc_object {
    size_t name_at; /* in the file's `strings` */
    float box[4];
    bool difficult;
    size_t line;
} dlpk_voc_object;

/* Start from all zeroes; each parse reuses the memory. */
typedef struct dlpk_voc_xml {
    const char *filename;  /* NULL if it states none */
    int32_t width, height; /* 0 if it states none */
    const dlpk_voc_object *objects;
    size_t object_count;

    dlpk_buffer strings, object_memory;
} dlpk_voc_xml;

/* Rewrites `content`. Messages start with `name` and the line. */
dlpk_status dlpk_voc_xml_parse(const char *name, dlpk_buffer *content, dlpk_voc_xml *out,
                               dlpk_error *error);
void dlpk_voc_xml_free(dlpk_voc_xml *xml);

#endif
