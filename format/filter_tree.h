/* A parsed filter: what filter_parse.c builds and filter_apply.c walks. */
#ifndef DLPK_FORMAT_FILTER_TREE_H
#define DLPK_FORMAT_FILTER_TREE_H

#include "format/filter.h"

/* Holds every 64-bit integer and every double exactly, so that any two numbers compare right. */
typedef long double dlpk_filter_number;

typedef struct dlpk_filter_text {
    const char *bytes;
    size_t size;
} dlpk_filter_text;

typedef union dlpk_filter_item {
    dlpk_filter_number number;
    dlpk_filter_text text;
} dlpk_filter_item;

typedef enum dlpk_subject_kind {
    DLPK_SUBJECT_FIELD,
    DLPK_SUBJECT_KEY,
    DLPK_SUBJECT_INDEX,
    DLPK_SUBJECT_WIDTH,
    DLPK_SUBJECT_HEIGHT,
    DLPK_SUBJECT_COUNT,
} dlpk_subject_kind;

/* Gives a sample's numbers or texts: none for a null, and any number for a list. */
typedef struct dlpk_subject {
    dlpk_subject_kind kind;
    size_t field;
    bool is_text;
} dlpk_subject;

/* A comparison is the set of outcomes that satisfy it. */
enum { DLPK_LESS = 1, DLPK_EQUAL = 2, DLPK_GREATER = 4, DLPK_UNORDERED = 8 };

typedef enum dlpk_filter_node_kind {
    DLPK_FILTER_ALL,     /* of the children */
    DLPK_FILTER_ANY,     /* of the children */
    DLPK_FILTER_HAS,     /* the subject's field */
    DLPK_FILTER_COMPARE, /* the subject with the one item */
    DLPK_FILTER_RELATE,  /* the subject with `other` */
    DLPK_FILTER_IN,      /* the subject among the items, which are sorted */
    DLPK_FILTER_CLASSES, /* the subject among the classes whose bits are set in `items` */
    DLPK_FILTER_LIKE,    /* the subject against the one item */
} dlpk_filter_node_kind;

typedef struct dlpk_filter_node dlpk_filter_node;
struct dlpk_filter_node {
    dlpk_filter_node_kind kind;
    bool negated;
    dlpk_filter_node *first_child, *next;
    dlpk_subject subject, other;
    /* For IN, CLASSES and LIKE, DLPK_EQUAL stands for a match and DLPK_UNORDERED for none. */
    unsigned outcomes;
    dlpk_buffer items;
    dlpk_filter_node *made_before; /* links all nodes, to free them */
};

struct dlpk_filter {
    const dlpk_schema *schema;
    dlpk_filter_node *root, *last_made;
    char *texts; /* what text items point into */
    bool needs_images;
};

/* For qsort and bsearch over items. */
int dlpk_filter_order_numbers(const void *left, const void *right);
int dlpk_filter_order_texts(const void *left, const void *right);

/* `*` stands for any characters and `?` for one. */
bool dlpk_filter_like(dlpk_filter_text text, dlpk_filter_text pattern);

#endif
