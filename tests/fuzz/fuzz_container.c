/* The input is a pack whose checksums are all 0; see unsealed.c. What `verify` passes must be
 * readable, and `repair` must keep all of it. What `repair` and `build` write, also with
 * --resume, must verify. */
#include <ftw.h>

#include "format/layout.h"
#include "format/repair.h"
#include "format/verify.h"
#include "pack/sources/build.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/packs.h"
#include "unpack/audit.h"
#include "unpack/sheet.h"
#include "unpack/unpack.h"

enum { MOST_BATCHES = 3 };

static const char *input, *output, *partial;
static const char *companion; /* the sound other part of one of the seeds */

/* A forged size then fails as it would on a small machine, and takes no time. */
const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "allocator_may_return_null=1:max_allocation_size_mb=24";
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    (void)count, (void)arguments;
    input = test_scratch_path("input.dlpk");
    output = test_scratch_path("output");
    partial = test_scratch_path("output.partial");
    companion = test_pack_write("part.dlpk", &(test_pack){.count = 1, .options.part.count = 2});
    return 0;
}

static bool succeeded(dlpk_status status)
{
    return fuzz_succeeded(status, &test_error);
}

typedef struct content {
    dlpk_buffer bytes;   /* every key and value */
    dlpk_status refusal; /* the last but for a lack of memory */
    bool is_whole;
} content;

static void keep(content *c, const void *data, size_t size)
{
    c->is_whole &= dlpk_buffer_append(&c->bytes, data, size, NULL) == DLPK_OK;
}

static bool was_read(content *c, dlpk_status status)
{
    if (succeeded(status))
        return true;
    c->is_whole = false;
    if (status != DLPK_ERR_MEMORY)
        c->refusal = status;
    return false;
}

static void keep_value(content *c, const dlpk_field *field, const dlpk_value *value)
{
    keep(c, &value->is_null, sizeof value->is_null);
    if (value->is_null)
        return;
    keep(c, value->data, value->size);
    keep(c, value->shape, value->ndim * sizeof *value->shape);
    uint64_t entries = value->length;
    for (uint32_t level = 0; level + 1 < field->list_depth; level++) {
        keep(c, value->offsets[level], (entries + 1) * sizeof(uint64_t));
        entries = value->offsets[level][entries];
    }
}

static content read_all(dlpk_dataset *dataset)
{
    content c = {.is_whole = true};
    for (uint64_t index = 0; index < dlpk_sample_count(dataset); index++) {
        dlpk_sample *sample;
        if (!was_read(&c, dlpk_sample_open(dataset, index, &sample, TEST_ERROR)))
            continue;
        keep(&c, dlpk_sample_key(sample), strlen(dlpk_sample_key(sample)) + 1);
        const dlpk_field *field;
        for (size_t i = 0; (field = dlpk_field_at(dataset, i)); i++) {
            dlpk_value value;
            if (was_read(&c, dlpk_sample_get(sample, field->name, &value, TEST_ERROR)))
                keep_value(&c, field, &value);
        }
        dlpk_sample_release(sample);
    }
    return c;
}

static dlpk_status verify(dlpk_dataset *dataset)
{
    dlpk_status status = dlpk_verify(dataset, &(dlpk_verify_options){0}, TEST_ERROR);
    if (dlpk_dataset_summary(dataset)->chunks > 1) {
        dlpk_error error;
        REQUIRE(dlpk_verify(dataset, &(dlpk_verify_options){.threads = 2}, &error) == status &&
                    (status == DLPK_OK || strcmp(error.message, test_error.message) == 0),
                "two threads find something else");
    }
    return status;
}

static dlpk_dataset *open_output(void)
{
    dlpk_dataset *dataset;
    dlpk_open_options options = DLPK_OPEN_OPTIONS_INIT;
    CHECK_OK(dlpk_dataset_open_alone(output, &options, &dataset, TEST_ERROR));
    dlpk_status status = verify(dataset);
    REQUIRE(status == DLPK_OK || status == DLPK_ERR_MEMORY, "%s", test_error.message);
    return dataset;
}

/* `sound` is what a pack that verifies holds, or else NULL. */
static void repair(const content *sound, dlpk_random *random)
{
    dlpk_repair_options options = {(const char *[]){input, companion}, 1, output,
                                   .like = companion};
    options.path_count += !sound && dlpk_random_below(random, 4) == 0;
    dlpk_repair_report report;
    dlpk_status status = dlpk_repair(&options, &report, TEST_ERROR);
    if (!succeeded(status)) {
        REQUIRE(!sound || !sound->bytes.size || status == DLPK_ERR_MEMORY, "%s",
                test_error.message);
        REQUIRE(status != DLPK_ERR_ARGUMENT || options.path_count > 1, "%s", test_error.message);
        return;
    }
    dlpk_dataset *dataset = open_output();
    REQUIRE(dlpk_sample_count(dataset) == report.kept, "the report miscounts");
    content kept = read_all(dataset);
    REQUIRE(kept.refusal == DLPK_OK, "%s", test_error.message);
    if (sound && sound->is_whole && kept.is_whole)
        REQUIRE(report.lost == 0 && kept.bytes.size == sound->bytes.size &&
                    (!kept.bytes.size ||
                     memcmp(kept.bytes.data, sound->bytes.data, kept.bytes.size) == 0),
                "repair changes a sound pack");
    dlpk_buffer_free(&kept.bytes);
    dlpk_close(dataset);
}

/* Takes the input for what a build left when it was killed. */
static void resume(const dlpk_dataset *dataset)
{
    dlpk_buffer file = test_read_file(input);
    memcpy(file.data, DLPK_PARTIAL_MAGIC, DLPK_MAGIC_SIZE);
    test_write_file(partial, file.data, file.size);
    dlpk_buffer_free(&file);
    dlpk_format_writer_options options = {DLPK_WRITE_LISTED, .listing_count = 9, .resumable = true,
                                          .resume = true};
    dlpk_format_writer *writer;
    if (succeeded(dlpk_format_writer_create(output, dlpk_dataset_schema(dataset), &options, &writer,
                                            TEST_ERROR))) {
        if (succeeded(dlpk_format_writer_finish(writer, NULL, NULL, NULL, TEST_ERROR)))
            dlpk_close(open_output());
        dlpk_format_writer_destroy(writer);
    }
    remove(partial);
}

static void merge(dlpk_random *random)
{
    dlpk_source_options from = {.paths = &input, .path_count = 1, .kind = "dlpk"};
    from.scratch_beside = output;
    dlpk_source *source;
    if (!succeeded(dlpk_source_open(&from, NULL, &source, TEST_ERROR)))
        return;
    dlpk_build_options options = {DLPK_WRITER_OPTIONS_INIT, .threads = 1, .skip_bad = true};
    options.writer.max_side = dlpk_random_below(random, 2) ? 8 : 0;
    dlpk_build_report report;
    if (succeeded(dlpk_build(source, output, &options, NULL, &report, TEST_ERROR)))
        dlpk_close(open_output());
    dlpk_build_report_free(&report);
    dlpk_source_close(source);
}

static void select_by_each_field(dlpk_dataset *dataset)
{
    const dlpk_field *field;
    for (size_t i = 0; (field = dlpk_field_at(dataset, i)); i++) {
        static const char *const tests[] = {"> 1", "like '*a?'", "in (0, 2) or width > 9"};
        for (size_t k = 0; k < DLPK_COUNT(tests); k++) {
            char text[600];
            uint64_t *indices, count;
            snprintf(text, sizeof text, "has(`%s`) and `%s` %s or key == ''", field->name,
                     field->name, tests[k]);
            if (succeeded(dlpk_select(dataset, text, &indices, &count, TEST_ERROR)))
                free(indices);
        }
    }
}

static void load(dlpk_dataset *dataset, dlpk_random *random)
{
    static const char *const pipelines[] = {"",
                                            "random_resized_crop(9) | hflip",
                                            "resize((5, 7)) | remap(source_ids) | filter_boxes",
                                            "center_crop(12) | affine(30) | to_float",
                                            "resize((6, 6)) | mixup",
                                            "mosaic(5)"};
    static const char *const objects[] = {"image", "boxes", "instance_masks", "keypoints", "mask"};
    dlpk_loader_options options = DLPK_LOADER_OPTIONS_INIT;
    options.threads = options.prefetch = 1;
    options.batch_size = 2;
    options.pipeline = pipelines[dlpk_random_below(random, DLPK_COUNT(pipelines))];
    options.shuffle = dlpk_random_below(random, 3);
    options.collate = dlpk_random_below(random, 3);
    options.on_error = dlpk_random_below(random, 2);
    options.scaled_decode = dlpk_random_below(random, 2);
    options.group_by = dlpk_random_below(random, 8) == 0;
    if (dlpk_random_below(random, 8) == 0)
        options.weighting = DLPK_WEIGHTS_BALANCED;
    if (dlpk_random_below(random, 3) == 0) {
        options.fields = objects;
        options.field_count = DLPK_COUNT(objects);
    }
    dlpk_loader *loader;
    if (!succeeded(dlpk_loader_create(dataset, &options, &loader, TEST_ERROR)))
        return;
    for (uint64_t left = DLPK_MIN(dlpk_loader_steps(loader), MOST_BATCHES); left > 0; left--) {
        dlpk_batch *batch;
        dlpk_status status = dlpk_loader_next(loader, &batch, TEST_ERROR);
        if (status != DLPK_END_OF_EPOCH && succeeded(status))
            dlpk_batch_release(batch);
    }
    dlpk_loader_destroy(loader);
}

static void unpack(dlpk_dataset *dataset, dlpk_random *random)
{
    dlpk_subset all = {dataset, NULL, dlpk_sample_count(dataset)};
    dlpk_unpack_options options = {output, .target = dlpk_random_below(random, DLPK_TO_YOLO + 1)};
    succeeded(dlpk_unpack(&all, &options, NULL, &(dlpk_unpack_report){0}, TEST_ERROR));
}

static void preview(dlpk_dataset *dataset)
{
    dlpk_sheet sheet = {0};
    dlpk_sheet_options options = {.pipeline = "resize((16, 16))", .count = 1};
    succeeded(dlpk_sheet_draw(dataset, &options, &sheet, TEST_ERROR));
    dlpk_buffer_free(&sheet.pixels);
}

static void use(dlpk_dataset *dataset, dlpk_random *random)
{
    content found = read_all(dataset);
    dlpk_error refusal = test_error;
    bool is_sound = succeeded(verify(dataset));
    REQUIRE(!is_sound || found.refusal == DLPK_OK, "it verifies, but: %s", refusal.message);
    uint64_t way = dlpk_random_below(random, 16);
    if (way < 3)
        repair(is_sound ? &found : NULL, random);
    else if (way < 5)
        merge(random);
    else if (way < 6)
        select_by_each_field(dataset);
    else if (way < 7)
        succeeded(dlpk_audit(dataset, 1, &(dlpk_verify_options){0}, TEST_ERROR));
    else if (way < 8)
        preview(dataset);
    else if (way < 9)
        resume(dataset);
    else if (way < 12)
        unpack(dataset, random);
    else
        load(dataset, random);
    dlpk_buffer_free(&found.bytes);
}

/* Offsets break when bytes move, and cells and the schema are stored twice. So most mutations keep
 * the size, and bytes that stand in just two places often change in both. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    dlpk_random random = {dlpk_mix(seed)};
    uint8_t old[12], changed[sizeof old];
    size_t length = 4 + dlpk_random_below(&random, sizeof old - 3);
    if (size < length || seed % 4 == 0)
        return LLVMFuzzerMutate(data, size, seed % 16 ? DLPK_MAX(size, 1) : room);
    uint8_t *at = data + dlpk_random_below(&random, size - length + 1);
    memcpy(old, at, length);
    memcpy(changed, at, length);
    LLVMFuzzerMutate(changed, length, length);
    memcpy(at, changed, length);
    uint8_t *twin = seed % 4 == 1 ? NULL : memmem(data, size, old, length);
    if (twin && !memmem(twin + 1, data + size - twin - 1, old, length))
        memcpy(twin, changed, length);
    return size;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* The choices follow from the input, so that a finding is a pack and nothing else. */
    uint64_t key = 0;
    for (size_t i = 0; i < size; i++)
        key = key * 31 + data[i];
    dlpk_random random = {dlpk_mix(key)};

    remove(input);
    test_write_file(input, data, size);
    dlpk_open_options options = DLPK_OPEN_OPTIONS_INIT;
    options.io = dlpk_random_below(&random, 4) ? DLPK_IO_PREAD : DLPK_IO_MMAP;
    dlpk_dataset *dataset;
    if (succeeded(dlpk_open_many((const char *[]){companion, input}, 2, &options, &dataset,
                                 TEST_ERROR))) {
        content joined = read_all(dataset);
        dlpk_buffer_free(&joined.bytes);
        select_by_each_field(dataset);
        dlpk_close(dataset);
    }
    if (succeeded(dlpk_dataset_open_alone(input, &options, &dataset, TEST_ERROR))) {
        use(dataset, &random);
        dlpk_close(dataset);
    } else {
        repair(NULL, &random);
    }
    nftw(output, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return 0;
}
