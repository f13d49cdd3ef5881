#include "format/dataset.h"

#include "base/abi.h"
#include "format/fanout.h"
#include "format/paths.h"
#include "format/remote/remote.h"
#include "format/volume.h"

/* A file of the dataset. Its first `rounds` samples take turns with those of the other parts of
 * its set, from `first_turn` on, and the rest follow one another from `rest_start` on. */
typedef struct member {
    char *location; /* until it is open; a URL may hold secrets, so messages use name_of */
    dlpk_volume *volume;
    size_t path;   /* which of the caller's paths named it */
    size_t anchor; /* the order in which it, or the first part of its set, was found */
    uint64_t rounds, first_turn, rest_start;
} member;

/* The samples from `start` on come from `width` files in turn, each from its `first_number` on. */
typedef struct run {
    uint64_t start, first_number;
    size_t first_file, width;
} run;

struct dlpk_dataset {
    atomic_size_t references;
    dlpk_volume_context context;
    dlpk_summary summary;
    dlpk_buffer member_bytes;
    member *members;
    size_t member_count, path_count;
    bool ignores_sets;
    run *runs;
    size_t run_count;
};

static const dlpk_header *header_of(const member *file)
{
    return &file->volume->header;
}

static const char *name_of(const member *file)
{
    return file->volume->storage->name;
}

static bool same_set(const member *a, const member *b)
{
    return dlpk_same_set(dlpk_header_part(header_of(a)), dlpk_header_part(header_of(b)));
}

static bool same_folder(const member *a, const member *b)
{
    const char *x = name_of(a), *y = name_of(b);
    const char *x_end = strrchr(x, '/'), *y_end = strrchr(y, '/');
    size_t size = x_end ? (size_t)(x_end - x) : 0;
    return a->path == b->path && size == (y_end ? (size_t)(y_end - y) : 0) &&
           memcmp(x, y, size) == 0;
}

/* Two sets in one folder are more likely leftovers than a plan, and would repeat samples. */
static dlpk_status find_anchor(const dlpk_dataset *dataset, member *file, dlpk_error *error)
{
    file->anchor = (size_t)(file - dataset->members);
    for (const member *other = file; header_of(file)->part_count && other > dataset->members;) {
        if (same_set(file, --other)) {
            file->anchor = other->anchor;
            break;
        }
        if (header_of(other)->part_count && same_folder(file, other))
            return dlpk_fail_foreign_part(name_of(file), name_of(other), error);
    }
    return DLPK_OK;
}

static dlpk_status list_file(void *context, const char *path, dlpk_error *error)
{
    dlpk_dataset *dataset = context;
    if (dataset->member_count == DLPK_MAX_PARTS)
        return dlpk_fail(error, DLPK_ERR_LIMIT,
                         "the dataset has more than %u files, which is the limit; merge some with "
                         "'dlpack build'",
                         DLPK_MAX_PARTS);
    DLPK_TRY(dlpk_buffer_append(&dataset->member_bytes, NULL, sizeof(member), error));
    dataset->members = (member *)dataset->member_bytes.data;
    member *file = &dataset->members[dataset->member_count++];
    file->path = dataset->path_count;
    file->location = dlpk_strdup(path, error);
    return file->location ? DLPK_OK : DLPK_ERR_MEMORY;
}

static dlpk_status open_file(void *context, size_t rank, dlpk_error *error)
{
    dlpk_dataset *dataset = context;
    member *file = &dataset->members[rank];
    DLPK_TRY(dlpk_volume_open(file->location, rank, &dataset->context, &file->volume, error));
    free(file->location);
    file->location = NULL;
    return DLPK_OK;
}

/* The first file gives the schema that the others are held against. */
static dlpk_status open_files(dlpk_dataset *dataset, dlpk_error *error)
{
    DLPK_TRY(dlpk_storage_budget_init(&dataset->context.budget, dataset->member_count, error));
    DLPK_TRY(dlpk_fan_out(0, 1, false, open_file, dataset, error));
    bool remote = dataset->context.first->storage->remote;
    return dlpk_fan_out(1, dataset->member_count, remote, open_file, dataset, error);
}

static int compare_members(const void *left, const void *right)
{
    const member *a = left, *b = right;
    if (a->anchor != b->anchor)
        return a->anchor < b->anchor ? -1 : 1;
    return (int)header_of(a)->part_number - (int)header_of(b)->part_number;
}

static dlpk_status check_set(const member *files, size_t count, dlpk_error *error)
{
    uint32_t expected = DLPK_MAX(header_of(files)->part_count, 1), present = 0;
    for (size_t i = 1; i < count; i++) {
        if (header_of(&files[i])->part_number == header_of(&files[i - 1])->part_number)
            return dlpk_fail_doubled_part(name_of(&files[i]), header_of(&files[i])->part_number,
                                          name_of(&files[i - 1]), error);
    }
    if (count == expected)
        return DLPK_OK;
    while (present < count && header_of(&files[present])->part_number == present)
        present++;
    dlpk_error_set(error, DLPK_ERR_ARGUMENT, "%s: part %u of its %u parts is missing",
                   name_of(files), present, expected);
    if (count + 1 < expected)
        dlpk_error_append(error, ", and %zu more", expected - count - 1);
    dlpk_error_append(error,
                      "; open all the parts of one build together, or make this one with 'dlpack "
                      "build --part %u/%u'",
                      present, expected);
    return DLPK_ERR_ARGUMENT;
}

static void add_run(dlpk_dataset *dataset, size_t first_file, size_t width, uint64_t first_number,
                    uint64_t count)
{
    if (count > 0)
        dataset->runs[dataset->run_count++] =
            (run){dataset->summary.samples, first_number, first_file, width};
    dataset->summary.samples += count;
}

static void number_set(dlpk_dataset *dataset, size_t first, size_t count)
{
    member *files = &dataset->members[first];
    uint64_t rounds = header_of(files)->part_interleaved && count > 1 ? UINT64_MAX : 0;
    for (size_t i = 0; i < count; i++)
        rounds = DLPK_MIN(rounds, files[i].volume->summary.samples);
    uint64_t start = dataset->summary.samples;
    add_run(dataset, first, count, 0, rounds * count);
    for (size_t i = 0; i < count; i++) {
        files[i].rounds = rounds;
        files[i].first_turn = start + i;
        files[i].rest_start = dataset->summary.samples;
        add_run(dataset, first + i, 1, rounds, files[i].volume->summary.samples - rounds);
    }
}

static void add_to_summary(dlpk_summary *sum, const dlpk_summary *file, bool is_first)
{
    sum->chunks += file->chunks;
    sum->bytes += file->bytes;
    sum->content_id = is_first ? file->content_id : dlpk_chain(sum->content_id, file->content_id);
    dlpk_totals_add(&sum->totals, &file->totals);
}

static dlpk_status arrange(dlpk_dataset *dataset, dlpk_error *error)
{
    member *files = dataset->members;
    size_t count = dataset->member_count;
    for (size_t i = 0; i < count; i++)
        DLPK_TRY(find_anchor(dataset, &files[i], error));
    qsort(files, count, sizeof *files, compare_members);
    dataset->runs = dlpk_alloc(2 * count, sizeof(run), error);
    if (!dataset->runs)
        return DLPK_ERR_MEMORY;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && files[end].anchor == files[first].anchor)
            end++;
        if (!dataset->ignores_sets)
            DLPK_TRY(check_set(&files[first], end - first, error));
        number_set(dataset, first, end - first);
    }
    for (size_t i = 0; i < count; i++)
        add_to_summary(&dataset->summary, &files[i].volume->summary, i == 0);
    return DLPK_OK;
}

static dlpk_status load(dlpk_dataset *dataset, const char *const *paths, size_t path_count,
                        const dlpk_open_options *given, dlpk_error *error)
{
    dlpk_open_options options;
    DLPK_TRY(dlpk_options_copy(&options, sizeof options, given, "DLPK_OPEN_OPTIONS_INIT", error));
    if ((unsigned)options.io > DLPK_IO_PREAD)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "io is %d; use a DLPK_IO_ constant", options.io);
    dataset->context.io = options.io;
    DLPK_TRY(dlpk_cpu_choose(&dataset->context.cpu, error));
    DLPK_TRY(dlpk_remote_create(&options, &dataset->context.remote, error));
    for (; dataset->path_count < path_count; dataset->path_count++) {
        const char *path = paths[dataset->path_count];
        if (!path || !*path)
            return dlpk_fail(error, DLPK_ERR_ARGUMENT, "a path is empty; name a .dlpk file");
        DLPK_TRY(dlpk_paths_visit(dlpk_remote_client(dataset->context.remote), path, list_file,
                                  dataset, error));
    }
    dataset->ignores_sets &=
        dataset->member_count == 1 && strcmp(dataset->members->location, paths[0]) == 0;
    DLPK_TRY(open_files(dataset, error));
    DLPK_TRY(arrange(dataset, error));
    return dlpk_remote_use_cache(dataset->context.remote, dataset->summary.content_id, error);
}

static dlpk_status create(const char *const *paths, size_t path_count, bool ignores_sets,
                          const dlpk_open_options *options, dlpk_dataset **out, dlpk_error *error)
{
    if (!out)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "opening needs a place for the dataset");
    *out = NULL;
    if (!paths || path_count == 0)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "there is nothing to open; name a .dlpk file");
    dlpk_dataset *dataset = dlpk_alloc_zeroed(1, sizeof *dataset, error);
    if (!dataset)
        return DLPK_ERR_MEMORY;
    atomic_init(&dataset->references, 1);
    dataset->ignores_sets = ignores_sets;
    dlpk_status status = load(dataset, paths, path_count, options, error);
    if (status == DLPK_OK)
        *out = dataset;
    else
        dlpk_close(dataset);
    return status;
}

dlpk_status dlpk_open_many(const char *const *paths, size_t path_count,
                           const dlpk_open_options *options, dlpk_dataset **out, dlpk_error *error)
{
    return create(paths, path_count, false, options, out, error);
}

dlpk_status dlpk_dataset_open_alone(const char *file, const dlpk_open_options *options,
                                    dlpk_dataset **out, dlpk_error *error)
{
    return create(&file, 1, true, options, out, error);
}

dlpk_status dlpk_open(const char *path, dlpk_dataset **out, dlpk_error *error)
{
    return dlpk_open_many(&path, 1, NULL, out, error);
}

dlpk_dataset *dlpk_dataset_retain(dlpk_dataset *dataset)
{
    atomic_fetch_add_explicit(&dataset->references, 1, memory_order_relaxed);
    return dataset;
}

void dlpk_close(dlpk_dataset *dataset)
{
    if (!dataset || atomic_fetch_sub_explicit(&dataset->references, 1, memory_order_acq_rel) > 1)
        return;
    for (size_t i = 0; i < dataset->member_count; i++) {
        dlpk_volume_close(dataset->members[i].volume);
        free(dataset->members[i].location);
    }
    dlpk_storage_budget_free(&dataset->context.budget);
    dlpk_remote_destroy(dataset->context.remote);
    dlpk_schema_destroy(dataset->context.schema);
    dlpk_buffer_free(&dataset->member_bytes);
    free(dataset->runs);
    free(dataset);
}

static size_t find_file(const dlpk_dataset *dataset, uint64_t index, uint64_t *number)
{
    const run *found = dataset->runs;
    for (size_t count = dataset->run_count; count > 1; count -= count / 2) {
        if (found[count / 2].start <= index)
            found += count / 2;
    }
    uint64_t turn = index - found->start;
    *number = found->first_number + turn / found->width;
    return found->first_file + turn % found->width;
}

const dlpk_volume *dlpk_dataset_locate(const dlpk_dataset *dataset, uint64_t index,
                                       uint64_t *number)
{
    return dataset->members[find_file(dataset, index, number)].volume;
}

size_t dlpk_dataset_file_of(const dlpk_dataset *dataset, uint64_t index)
{
    uint64_t number;
    return find_file(dataset, index, &number);
}

bool dlpk_dataset_is_remote(const dlpk_dataset *dataset)
{
    for (size_t i = 0; i < dataset->member_count; i++)
        if (dataset->members[i].volume->storage->remote)
            return true;
    return false;
}

uint64_t dlpk_dataset_index(const dlpk_dataset *dataset, size_t file, uint64_t number)
{
    const member *from = &dataset->members[file];
    if (number < from->rounds)
        return from->first_turn + number * DLPK_MAX(header_of(from)->part_count, 1);
    return from->rest_start + number - from->rounds;
}

const dlpk_schema *dlpk_dataset_schema(const dlpk_dataset *dataset)
{
    return dataset->context.schema;
}

const dlpk_summary *dlpk_dataset_summary(const dlpk_dataset *dataset)
{
    return &dataset->summary;
}

void dlpk_dataset_count_traffic(const dlpk_dataset *dataset, dlpk_stats *stats)
{
    dlpk_remote_stats(dataset->context.remote, stats);
}

const char *dlpk_cache_warning(const dlpk_dataset *dataset)
{
    return dataset ? dlpk_remote_warning(dataset->context.remote) : NULL;
}

size_t dlpk_dataset_file_count(const dlpk_dataset *dataset)
{
    return dataset->member_count;
}

const char *dlpk_dataset_file_name(const dlpk_dataset *dataset, size_t file)
{
    return name_of(&dataset->members[file]);
}

dlpk_part dlpk_dataset_file_part(const dlpk_dataset *dataset, size_t file)
{
    return dlpk_header_part(header_of(&dataset->members[file]));
}

const dlpk_volume *dlpk_dataset_volume(const dlpk_dataset *dataset, size_t file)
{
    return dataset->members[file].volume;
}

uint64_t dlpk_sample_count(const dlpk_dataset *dataset)
{
    return dataset ? dataset->summary.samples : 0;
}

const char *dlpk_metadata_get(const dlpk_dataset *dataset, const char *key)
{
    return key ? dlpk_schema_metadata(dlpk_dataset_schema(dataset), key) : NULL;
}

uint64_t dlpk_content_id(const dlpk_dataset *dataset)
{
    return dataset ? dataset->summary.content_id : 0;
}

size_t dlpk_field_count(const dlpk_dataset *dataset)
{
    return dataset ? dataset->context.schema->field_count : 0;
}

const dlpk_field *dlpk_field_at(const dlpk_dataset *dataset, size_t field)
{
    return field < dlpk_field_count(dataset) ? &dataset->context.schema->fields[field] : NULL;
}

size_t dlpk_class_count(const dlpk_dataset *dataset)
{
    return dataset ? dataset->context.schema->class_count : 0;
}

const char *dlpk_class_name(const dlpk_dataset *dataset, size_t number)
{
    return number < dlpk_class_count(dataset) ? dataset->context.schema->classes[number] : NULL;
}

int64_t dlpk_class_id(const dlpk_dataset *dataset, size_t number)
{
    if (number < dlpk_class_count(dataset))
        return dataset->context.schema->class_ids[number];
    return (int64_t)number;
}
