/* The footer was checked on opening. This checks each file's header and pages, then its chunks. */
#include "format/verify.h"

#include <inttypes.h>

#include "format/verifier.h"

/* Most parts are opened without a look at their headers. */
static dlpk_status check_header(dlpk_file_check *check, dlpk_span *span, dlpk_error *error)
{
    const dlpk_header *known = &check->volume->header;
    dlpk_header found;
    const dlpk_storage *storage = check->volume->storage;
    int doubts = 0;
    dlpk_status status;
    do {
        status = dlpk_header_read(storage, &found, span, &check->cause);
    } while (status == DLPK_ERR_CORRUPT &&
             dlpk_storage_doubt(storage, (dlpk_range){0, known->size}, &doubts));
    DLPK_TRY(dlpk_verify_pass_on(check, status, error));
    if (status != DLPK_OK || found.checksum != known->checksum)
        dlpk_verify_report_bytes(check, "are its header, and damaged", 0, known->size);
    return DLPK_OK;
}

static dlpk_status check_pages(dlpk_file_check *check, dlpk_span *span, dlpk_error *error)
{
    const dlpk_volume *volume = check->volume;
    const char *what = "of its columns fail their checksums";
    uint64_t bad_start = 0, bad_end = 0;
    for (size_t i = 0; i < volume->section_count; i++) {
        const dlpk_section *section = &volume->sections[i];
        for (uint64_t page = 0; page * DLPK_PAGE_SIZE < section->entry.size; page++) {
            dlpk_status status = dlpk_page_load(volume, section, page, span, &check->cause);
            DLPK_TRY(dlpk_verify_pass_on(check, status, error));
            DLPK_TRY(dlpk_verify_advance(check, span->range.size, error));
            if (status == DLPK_OK)
                continue;
            if (span->range.offset != bad_end) {
                if (bad_end)
                    dlpk_verify_report_bytes(check, what, bad_start, bad_end);
                bad_start = span->range.offset;
            }
            bad_end = span->range.offset + span->range.size;
        }
    }
    if (bad_end)
        dlpk_verify_report_bytes(check, what, bad_start, bad_end);
    check->bad_pages = bad_end != 0;
    return DLPK_OK;
}

static dlpk_status check_spare_header(dlpk_file_check *check, dlpk_error *error)
{
    const dlpk_header *header = &check->volume->header;
    dlpk_buffer spare = {0};
    dlpk_status status = dlpk_spare_header_read(check->volume->storage, &spare, &check->cause);
    if (status == DLPK_OK)
        dlpk_verify_expect(check,
                           spare.size == header->size &&
                               memcmp(spare.data, header, sizeof *header) == 0 &&
                               dlpk_header_checksum(spare.data, spare.size) == header->checksum,
                           "its spare header");
    dlpk_buffer_free(&spare);
    return dlpk_verify_pass_on(check, status, error);
}

static dlpk_status check_file(dlpk_verifier *all, size_t file, dlpk_error *error)
{
    const dlpk_volume *volume = dlpk_dataset_volume(all->dataset, file);
    dlpk_file_check check = {.all = all, .file = file, .volume = volume};
    uint64_t end = all->done + volume->summary.bytes;
    dlpk_span page = {0};

    dlpk_status status = check_header(&check, &page, error);
    if (status == DLPK_OK)
        status = check_pages(&check, &page, error);
    if (status == DLPK_OK)
        status = check_spare_header(&check, error);
    if (status == DLPK_OK)
        status = dlpk_verify_chunks(&check, error);
    if (status == DLPK_OK)
        status = dlpk_verify_advance(&check, end - all->done, error);
    dlpk_span_release(&page);
    return status;
}

dlpk_status dlpk_verify(dlpk_dataset *dataset, const dlpk_verify_options *options,
                        dlpk_error *error)
{
    dlpk_verifier all = {.dataset = dataset,
                         .options = options ? *options : (dlpk_verify_options){0}};
    dlpk_status status = DLPK_OK;
    for (size_t file = 0; file < dlpk_dataset_file_count(dataset) && status == DLPK_OK; file++)
        status = check_file(&all, file, error);
    dlpk_page_cache_free(&all.pages);
    dlpk_arena_free(&all.arena);

    uint64_t findings = all.damaged_samples + all.other_damage;
    if (status != DLPK_OK || findings == 0)
        return status;
    dlpk_error_set(error, DLPK_ERR_CORRUPT, "%s", all.first_damage.message);
    if (findings > 1)
        dlpk_error_append(error,
                          "; damage in %" PRIu64 " places in all, %" PRIu64 " of them samples",
                          findings, all.damaged_samples);
    dlpk_error_append(error, DLPK_DAMAGE_REMEDY);
    return DLPK_ERR_CORRUPT;
}
