#include "format/verifier.h"

#include <inttypes.h>

enum { PROGRESS_STEP = 4 << 20 };

dlpk_error *dlpk_verify_aside(dlpk_file_check *check)
{
    dlpk_status last = check->aside.status;
    return last == DLPK_OK || last == DLPK_ERR_CORRUPT ? &check->aside : NULL;
}

dlpk_status dlpk_verify_advance(dlpk_file_check *check, uint64_t bytes, dlpk_error *error)
{
    dlpk_verifier *all = check->all;
    uint64_t total = dlpk_dataset_summary(all->dataset)->bytes;
    all->done = DLPK_MIN(all->done + bytes, total);
    if (!all->options.progress ||
        (all->done - all->reported_at < PROGRESS_STEP && all->done < total))
        return DLPK_OK;
    all->reported_at = all->done;
    if (all->options.progress(all->options.context, all->done, total))
        return DLPK_OK;
    return dlpk_fail(error, DLPK_ERR_CANCELLED, "%s: stopped before all was checked",
                     check->volume->storage->name);
}

static void report(dlpk_file_check *check, dlpk_damage damage)
{
    dlpk_verifier *all = check->all;
    damage.file = check->volume->storage->name;
    damage.message = check->cause.message;
    dlpk_error_prepend(&check->cause, "%s: ", damage.file);
    check->damaged = true;
    if (!dlpk_verify_aside(check))
        return;
    if (all->damaged_samples + all->other_damage == 0)
        all->first_damage = check->cause;
    if (damage.has_sample || damage.key)
        all->damaged_samples++;
    else
        all->other_damage++;
    if (all->options.on_damage)
        all->options.on_damage(all->options.context, &damage);
}

void dlpk_verify_report_bytes(dlpk_file_check *check, const char *what, uint64_t start,
                              uint64_t end)
{
    dlpk_error_set(&check->cause, DLPK_ERR_CORRUPT, "bytes %" PRIu64 " to %" PRIu64 " %s", start,
                   end - 1, what);
    report(check, (dlpk_damage){0});
}

void dlpk_verify_expect(dlpk_file_check *check, bool agrees, const char *what)
{
    if (agrees || check->damaged)
        return;
    dlpk_error_set(&check->cause, DLPK_ERR_CORRUPT, "%s and its records disagree", what);
    report(check, (dlpk_damage){0});
}

/* The key from the column or, failing that, from the record if it is open. */
static const char *find_key(dlpk_file_check *check, bool record_is_open)
{
    dlpk_verifier *all = check->all;
    dlpk_cell key;
    if (!check->lost &&
        dlpk_cell_read(check->volume, &all->pages, DLPK_KEY_COLUMN, check->seen.samples,
                       &all->arena, &key, dlpk_verify_aside(check)) == DLPK_OK)
        return (const char *)key.data;
    if (!record_is_open)
        return NULL;
    key = check->scanner.reader.head.columns[DLPK_KEY_COLUMN].cell;
    char *copy = dlpk_arena_take(&all->arena, key.size + 1, dlpk_verify_aside(check));
    if (copy) {
        memcpy(copy, key.data, key.size);
        copy[key.size] = 0;
    }
    return copy;
}

void dlpk_verify_report_sample(dlpk_file_check *check, bool record_is_open)
{
    dlpk_damage damage = {.key = find_key(check, record_is_open)};
    uint64_t number;
    if (!check->lost &&
        dlpk_map_read(check->volume, &check->all->pages, DLPK_SECTION_NUMBERS, check->seen.samples,
                      &number, dlpk_verify_aside(check)) == DLPK_OK) {
        damage.has_sample = true;
        damage.index = dlpk_dataset_index(check->all->dataset, check->file, number);
    }
    if (damage.has_sample && damage.key)
        dlpk_error_prepend(&check->cause, "sample %" PRIu64 " (%.1000s): ", damage.index,
                           damage.key);
    else if (damage.has_sample)
        dlpk_error_prepend(&check->cause, "sample %" PRIu64 ": ", damage.index);
    else if (damage.key)
        dlpk_error_prepend(&check->cause, "sample %.1000s: ", damage.key);
    report(check, damage);
}

dlpk_status dlpk_verify_pass_on(const dlpk_file_check *check, dlpk_status status, dlpk_error *error)
{
    if (status == DLPK_OK || status == DLPK_ERR_CORRUPT)
        return DLPK_OK;
    if (error)
        *error = check->cause;
    return status;
}
