/* A batch in the making. A loader reuses a ring of these, and each goes through:
 *
 *     open, then one or more rounds of (begin, load each row, submit, judge), then deliver or drop
 *
 * Rows are loaded and submitted on the loader's threads; the rest is done on the caller's. */
#ifndef DLPK_LOADER_DRAFT_H
#define DLPK_LOADER_DRAFT_H

#include "loader/batch.h"
#include "loader/collate.h"
#include "loader/images.h"

typedef struct dlpk_draft_row {
    uint64_t sample;
    dlpk_image_info info; /* of its image, if that was planned */
    uint32_t substitutes; /* how many stand-ins it has drawn */
} dlpk_draft_row;

typedef struct dlpk_draft {
    const dlpk_recipe *recipe;
    dlpk_turn turn;
    uint64_t serial; /* how many drafts the loader opened before this one */
    uint32_t row_count;
    dlpk_draft_row *rows;
    dlpk_batch *batch;      /* its images and text are added last */
    dlpk_text_cell **cells; /* for each chosen output that is text, a cell for each row */
    void *flight;
    dlpk_failure failure;
    uint64_t mixing_ns; /* that the last round took for it */
    dlpk_images images[DLPK_MAX_VIEWS];
} dlpk_draft;

/* What one of the loader's threads works with. */
typedef struct dlpk_tools {
    void *cursor, *backend_worker;
    dlpk_plan *plans; /* room for every view */
    dlpk_meter meter;
} dlpk_tools;

/* Free `out` even if this fails. In loader/row.c. */
dlpk_status dlpk_tools_init(const dlpk_recipe *recipe, dlpk_tools *out, dlpk_error *error);
void dlpk_tools_free(const dlpk_recipe *recipe, dlpk_tools *tools);

/* Free `out` even if this fails. */
dlpk_status dlpk_draft_init(const dlpk_recipe *recipe, dlpk_draft *out, dlpk_error *error);
void dlpk_draft_free(dlpk_draft *draft);

/* Takes the memory whose size is known beforehand. A failure leaves the draft as it was. */
dlpk_status dlpk_draft_open(dlpk_draft *draft, dlpk_turn turn, uint64_t serial, dlpk_error *error);
void dlpk_draft_begin(dlpk_draft *draft);

/* A failure is kept for dlpk_draft_judge. In loader/row.c. */
void dlpk_draft_load_row(dlpk_draft *draft, dlpk_tools *tools, uint32_t row);

/* The plan of one view of a row whose `info` is set. In loader/row.c. */
dlpk_status dlpk_draft_plan_row(const dlpk_draft *draft, uint32_t row, uint32_t view,
                                dlpk_plan *out, dlpk_error *error);

/* Does what needs all rows: mixing, and joining text. */
void dlpk_draft_submit(dlpk_draft *draft);

/* Waits for the back end. Gives the failure of the first bad row, or DLPK_NOT_READY if rows that
 * did not decode have been given stand-ins, which takes another round. */
dlpk_status dlpk_draft_judge(dlpk_draft *draft, dlpk_error *error);

/* A failure leaves the draft as it was. */
dlpk_status dlpk_draft_deliver(dlpk_draft *draft, dlpk_batch **out, dlpk_error *error);

/* Lets go of a batch that was not delivered, if there is one. */
void dlpk_draft_drop(dlpk_draft *draft);

/* Whether the options ask to replace a row after this failure. If so it gets its next stand-in;
 * if none is left, the message says so. In loader/row.c. */
bool dlpk_draft_replace_row(dlpk_draft *draft, uint32_t row, dlpk_status status, dlpk_error *error);

/* Puts the name of a row's sample in front of a message. */
void dlpk_draft_name_row(const dlpk_draft *draft, uint32_t row, dlpk_error *error);

static inline bool dlpk_holds_text_lists(const dlpk_recipe *recipe, const dlpk_output *output)
{
    return output->kind == DLPK_OUTPUT_TEXT &&
           recipe->provider.fields[output->field].list_depth > 1;
}

#endif
