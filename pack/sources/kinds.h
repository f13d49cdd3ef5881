/* The kinds of source, and how one is chosen. A kind is two functions and a line in kinds.c.
 * --masks and --flip-pairs are applied afterwards, to whatever a kind opens. */
#ifndef DLPK_PACK_SOURCES_KINDS_H
#define DLPK_PACK_SOURCES_KINDS_H

#include "pack/sources/source.h"

/* What a kind sees of itself in a tree. Detection takes the only kind that is sure. If several are,
 * or none is but one has a file to show, the user is asked for --from. */
typedef struct dlpk_clue {
    const dlpk_tree_file *file; /* that shows it; NULL if nothing does */
    bool sure;
    bool yields; /* to any other kind that sees something */
} dlpk_clue;

/* `out` starts as zeroes. Label files are those for which dlpk_tree_may_label holds. */
typedef dlpk_status dlpk_detect_fn(const dlpk_tree *tree, const dlpk_source_options *options,
                                   dlpk_clue *out, dlpk_error *error);

/* The tree outlives the source. With --from, this is called without the detection. */
typedef dlpk_status dlpk_open_fn(dlpk_tree *tree, const dlpk_source_options *options,
                                 const dlpk_listener *listener, dlpk_source **out,
                                 dlpk_error *error);

/* The options that apply to some kinds only. Giving another is an error. */
enum {
    DLPK_TAKES_LABELS = 1,
    DLPK_TAKES_COLUMN = 2,
    DLPK_TAKES_SPLIT = 4,
    DLPK_TAKES_MISSING = 8,
};

typedef struct dlpk_source_kind {
    const char *name;  /* for --from */
    const char *title; /* for messages, as in "COCO annotations" */
    unsigned takes;
    dlpk_detect_fn *detect;
    dlpk_open_fn *open;
} dlpk_source_kind;

enum { DLPK_MAX_SOURCE_KINDS = 16 };

/* NULL past the last. */
const dlpk_source_kind *dlpk_source_kind_at(size_t position);

/* The kind that the options name, or else the one that is detected. */
dlpk_status dlpk_source_kind_choose(const dlpk_tree *tree, const dlpk_source_options *options,
                                    const dlpk_source_kind **out, dlpk_error *error);

#endif
