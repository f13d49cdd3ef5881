/* Goes through the files twice: first for their headers, which give their order, and then for
 * their records. Only one is open at a time, besides the one whose schema counts. */
#include "format/repair.h"

#include <libgen.h>

#include "base/file.h"
#include "format/paths.h"
#include "format/remote/remote.h"
#include "format/remote/url.h"
#include "format/salvage.h"

typedef struct patient {
    char *location, *name; /* a URL may hold secrets, and its name does not */
    size_t rank, anchor;   /* where it, and the first part of its set, was listed */
    dlpk_part part;
    bool has_header;
} patient;

typedef struct repair {
    const dlpk_repair_options *options;
    dlpk_cpu cpu;
    dlpk_remote *remote;
    dlpk_buffer list;
    patient *files;
    size_t count;
    dlpk_wreck model; /* the first file with a header, or else `like` */
    bool model_is_like;
    dlpk_salvage salvage;
} repair;

static dlpk_status open_wreck(const repair *r, const char *location, dlpk_wreck *out,
                              dlpk_error *error)
{
    dlpk_storage *storage;
    DLPK_TRY(dlpk_is_url(location) ? dlpk_remote_open(r->remote, location, &storage, error)
                                   : dlpk_storage_open(location, &storage, error));
    return dlpk_wreck_open(storage, r->cpu, out, error);
}

/* ---- Headers --------------------------------------------------------------------------------- */

static dlpk_status check_schema(const dlpk_wreck *model, const dlpk_wreck *wreck, dlpk_error *error)
{
    const dlpk_schema *a = model->schema, *b = wreck->schema;
    if (a->shared_size == b->shared_size &&
        memcmp(a->encoded.data, b->encoded.data, a->shared_size) == 0)
        return DLPK_OK;
    return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                     "%s: its fields or classes differ from those of %s; repair them apart",
                     wreck->volume.storage->name, model->volume.storage->name);
}

static dlpk_status examine(repair *r, patient *file, dlpk_wreck *wreck, dlpk_error *error)
{
    DLPK_TRY(open_wreck(r, file->location, wreck, error));
    file->name = dlpk_strdup(wreck->volume.storage->name, error);
    if (!file->name)
        return DLPK_ERR_MEMORY;
    bool is_output = false;
    if (!wreck->volume.storage->remote)
        DLPK_TRY(dlpk_same_file(file->location, r->options->output, &is_output, error));
    if (is_output)
        return dlpk_fail(error, DLPK_ERR_EXISTS,
                         "%s is being repaired, and is never overwritten; choose another output",
                         file->name);
    r->salvage.total += wreck->volume.storage->size;
    file->has_header = wreck->schema != NULL;
    if (!file->has_header)
        return DLPK_OK;
    file->part = dlpk_header_part(&wreck->volume.header);
    if (r->model.schema)
        return check_schema(&r->model, wreck, error);
    r->model = *wreck;
    *wreck = (dlpk_wreck){0};
    return DLPK_OK;
}

static dlpk_status admit(void *context, const char *location, dlpk_error *error)
{
    repair *r = context;
    DLPK_TRY(dlpk_buffer_append(&r->list, NULL, sizeof(patient), error));
    r->files = (patient *)r->list.data;
    patient *file = &r->files[r->count];
    file->rank = file->anchor = r->count++;
    file->location = dlpk_strdup(location, error);
    dlpk_wreck wreck = {0};
    dlpk_status status = file->location ? examine(r, file, &wreck, error) : DLPK_ERR_MEMORY;
    dlpk_wreck_close(&wreck);
    return status;
}

static dlpk_status admit_model(void *context, const char *location, dlpk_error *error)
{
    repair *r = context;
    if (r->model.schema)
        return DLPK_OK;
    dlpk_wreck_close(&r->model);
    return open_wreck(r, location, &r->model, error);
}

static dlpk_status refuse_output_in(const char *folder, const char *output, dlpk_error *error)
{
    char *copy = dlpk_strdup(output, error);
    if (!copy)
        return DLPK_ERR_MEMORY;
    bool is_inside = false;
    dlpk_status status = dlpk_same_file(folder, dirname(copy), &is_inside, error);
    free(copy);
    if (!is_inside)
        return status;
    return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                     "%s would join the dataset in %s and repeat its samples; choose an output "
                     "outside that folder",
                     output, folder);
}

static dlpk_status list_files(repair *r, dlpk_error *error)
{
    const dlpk_repair_options *options = r->options;
    for (size_t i = 0; i < options->path_count; i++) {
        if (!*options->paths[i])
            return dlpk_fail(error, DLPK_ERR_ARGUMENT, "a path is empty; name a .dlpk file");
        if (!dlpk_is_url(options->paths[i]))
            DLPK_TRY(refuse_output_in(options->paths[i], options->output, error));
        DLPK_TRY(
            dlpk_paths_visit(dlpk_remote_client(r->remote), options->paths[i], admit, r, error));
    }
    r->model_is_like = !r->model.schema;
    if (r->model_is_like && options->like && *options->like)
        DLPK_TRY(
            dlpk_paths_visit(dlpk_remote_client(r->remote), options->like, admit_model, r, error));
    if (r->model.schema)
        return DLPK_OK;
    return dlpk_fail(error, DLPK_ERR_CORRUPT,
                     "%s: this is no pack, or its header is lost; if it was one, give --like a "
                     "sound pack with the same fields and classes",
                     r->count ? r->files[0].name : options->output);
}

/* ---- Order ----------------------------------------------------------------------------------- */

static int compare_patients(const void *left, const void *right)
{
    const patient *a = left, *b = right;
    if (a->anchor != b->anchor)
        return a->anchor < b->anchor ? -1 : 1;
    return (int)a->part.number - (int)b->part.number;
}

/* Where one file stands for each part, one without a header is the part that its name suggests. */
static void guess_parts(repair *r)
{
    dlpk_part part = dlpk_header_part(&r->model.volume.header);
    bool is_the_set = !r->model_is_like && part.count == r->count;
    for (size_t i = 0; i < r->count && is_the_set; i++)
        is_the_set = !r->files[i].has_header ||
                     (dlpk_same_set(r->files[i].part, part) && r->files[i].part.number == i);
    for (part.number = 0; part.number < r->count && is_the_set; part.number++)
        r->files[part.number].part = part;
}

/* Two sets would repeat the samples, if they come from one source. */
static dlpk_status arrange(repair *r, dlpk_error *error)
{
    const patient *first_part = NULL;
    guess_parts(r);
    for (patient *file = r->files; file < r->files + r->count; file++) {
        if (file->part.count == 0)
            continue;
        first_part = first_part ? first_part : file;
        if (!dlpk_same_set(file->part, first_part->part))
            return dlpk_fail_foreign_part(file->name, first_part->name, error);
        file->anchor = first_part->rank;
    }
    qsort(r->files, r->count, sizeof *r->files, compare_patients);
    for (const patient *file = r->files + 1; file < r->files + r->count; file++) {
        if (compare_patients(file - 1, file) == 0)
            return dlpk_fail_doubled_part(file->name, file->part.number, file[-1].name, error);
    }
    return DLPK_OK;
}

static void tell_missing(repair *r, const patient *beside, uint32_t first, uint32_t end)
{
    r->salvage.report->may_lack_more |= first < end;
    if (first + 1 == end)
        dlpk_salvage_tell(&r->salvage, beside->name, "lost part %u of its set, which is missing",
                          first);
    else if (first < end)
        dlpk_salvage_tell(&r->salvage, beside->name,
                          "lost parts %u to %u of its set, which are missing", first, end - 1);
}

/* ---- Records --------------------------------------------------------------------------------- */

static void note_state(const repair *r, const patient *file, const dlpk_wreck *wreck)
{
    const dlpk_listener *listener = r->options->listener;
    if (wreck->origin == DLPK_HEADER_SPARE)
        dlpk_listener_note(listener, "%s: its header is damaged, so its spare is used", file->name);
    if (wreck->origin == DLPK_HEADER_BORROWED)
        dlpk_listener_note(listener, "%s: its header is lost, so that of %s is used, %s",
                           file->name, r->model.volume.storage->name,
                           wreck->has_footer ? "which its footer confirms"
                                             : "though nothing confirms that the classes agree");
}

static dlpk_status salvage_file(repair *r, const patient *file, dlpk_wreck *wreck,
                                dlpk_error *error)
{
    DLPK_TRY(open_wreck(r, file->location, wreck, error));
    DLPK_TRY(wreck->schema ? check_schema(&r->model, wreck, error)
                           : dlpk_wreck_borrow(wreck, &r->model, file->part.number, error));
    note_state(r, file, wreck);
    const dlpk_volume *volume = &wreck->volume;
    uint64_t size = volume->storage->size;
    if (volume->storage->remote)
        dlpk_remote_describe(volume->storage, volume->summary.content_id,
                             wreck->has_footer ? volume->sections_offset : size, size);
    return dlpk_salvage_file(&r->salvage, wreck, error);
}

/* Interleaved parts take turns position by position, which is their source's order. */
static dlpk_status salvage_files(repair *r, dlpk_error *error)
{
    dlpk_salvage *salvage = &r->salvage;
    bool joins = salvage->report->part.count == 0;
    uint64_t start = 0;
    for (const patient *file = r->files, *end = file + r->count; file < end; file++) {
        dlpk_part part = file->part;
        bool is_first = file == r->files || file[-1].anchor != file->anchor;
        bool takes_turns = joins && part.count > 0 && part.interleaved;
        if (is_first || !takes_turns)
            start = salvage->end;
        salvage->first = start + (takes_turns ? part.number : 0);
        salvage->stride = takes_turns ? part.count : 1;
        if (joins)
            tell_missing(r, file, is_first ? 0 : file[-1].part.number + 1, part.number);
        dlpk_wreck wreck = {0};
        dlpk_status status = salvage_file(r, file, &wreck, error);
        dlpk_wreck_close(&wreck);
        DLPK_TRY(status);
        if (joins && (file + 1 == end || file[1].anchor != file->anchor))
            tell_missing(r, file, part.number + 1, part.count);
    }
    return DLPK_OK;
}

static dlpk_status run(repair *r, dlpk_error *error)
{
    const dlpk_repair_options *options = r->options;
    dlpk_repair_report *report = r->salvage.report;
    DLPK_TRY(dlpk_cpu_choose(&r->cpu, error));
    DLPK_TRY(dlpk_remote_create(NULL, &r->remote, error));
    DLPK_TRY(list_files(r, error));
    DLPK_TRY(arrange(r, error));
    if (r->count == 1 && strcmp(r->files->location, options->paths[0]) == 0)
        report->part = r->files->part;
    dlpk_format_writer_options file = {.order = DLPK_WRITE_IN_SOURCE_ORDER,
                                       .part = report->part,
                                       .cpu = r->cpu,
                                       .overwrite = options->overwrite};
    DLPK_TRY(dlpk_format_writer_create(options->output, r->model.schema, &file, &r->salvage.writer,
                                       error));
    DLPK_TRY(salvage_files(r, error));
    /* An empty part still completes its set. */
    if (report->kept == 0 && report->part.count == 0 && (report->lost || report->may_lack_more))
        return dlpk_fail(error, DLPK_ERR_CORRUPT, "%s: no sample is intact, so %s was not written",
                         r->files->name, options->output);
    return dlpk_format_writer_finish(r->salvage.writer, NULL, NULL, NULL, error);
}

dlpk_status dlpk_repair(const dlpk_repair_options *options, dlpk_repair_report *report,
                        dlpk_error *error)
{
    *report = (dlpk_repair_report){0};
    repair r = {.options = options, .salvage = {.options = options, .report = report}};
    dlpk_status status = run(&r, error);
    dlpk_format_writer_destroy(r.salvage.writer);
    dlpk_wreck_close(&r.model);
    dlpk_remote_destroy(r.remote);
    for (size_t i = 0; i < r.count; i++) {
        free(r.files[i].location);
        free(r.files[i].name);
    }
    dlpk_buffer_free(&r.list);
    return status;
}
