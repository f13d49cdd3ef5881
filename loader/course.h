/* Where a loader stands in its epochs, and with which order: the rules for passes, setters and
 * saved states. It knows no threads. The loader asks it for the next turn, and adopts a waiting
 * order when that is due, once nothing reads the old one any more. */
#ifndef DLPK_LOADER_COURSE_H
#define DLPK_LOADER_COURSE_H

#include "loader/order.h"
#include "loader/state.h"

/* Start from all zeroes but for `order` and `content_id`. */
typedef struct dlpk_course {
    dlpk_order *order; /* in force; the recipe's */
    uint64_t content_id;

    uint64_t epoch, position; /* delivered, by all ranks together */
    bool started;             /* a batch was taken since the pass was entered */
    bool ended;               /* the last one is out, and the caller has not been told */

    dlpk_order waiting; /* from a setter; without a selection if there is none */
    bool was_set[DLPK_CHOICES];

    /* From a restored state until the first batch. The caller may still have to repeat a setter. */
    bool resuming;
    dlpk_bookmark restored;
} dlpk_course;

void dlpk_course_free(dlpk_course *course);

/* The turn of the next batch. */
dlpk_turn dlpk_course_turn(const dlpk_course *course);

/* Counts that batch as taken. */
void dlpk_course_step(dlpk_course *course);

/* Goes to an epoch's start. */
void dlpk_course_enter(dlpk_course *course, uint64_t epoch);

/* The order that the next pass from an epoch's start will have. */
const dlpk_order *dlpk_course_upcoming(const dlpk_course *course);

static inline bool dlpk_course_has_waiting(const dlpk_course *course)
{
    return course->waiting.selection != NULL;
}

/* Takes over a setter's selection, also when it fails. It waits for the next pass, except while a
 * restored state lacks one. Then no batch is in the making, and it is put in force at once. */
dlpk_status dlpk_course_choose(dlpk_course *course, dlpk_choice choice, dlpk_selection *selection,
                               dlpk_error *error);

/* Whether the next batch is to come from the waiting order, which dlpk_course_adopt then puts in
 * force. */
bool dlpk_course_change_is_due(const dlpk_course *course);
void dlpk_course_adopt(dlpk_course *course);

/* Call this before each batch, after adopting. If the pass is over it enters the next epoch and
 * gives DLPK_END_OF_EPOCH. It fails while a restored state lacks its indices or weights. */
dlpk_status dlpk_course_approach(dlpk_course *course, dlpk_error *error);

void dlpk_course_save(const dlpk_course *course, dlpk_state *out);

/* No batch may be in the making. A failure changes nothing. */
dlpk_status dlpk_course_restore(dlpk_course *course, const char *text, dlpk_error *error);

#endif
