#include "tests/fuzz/pack_trial.h"

#include "pack/sources/build.h"
#include "tests/fuzz/bundle.h"
#include "tests/fuzz/fuzz.h"
#include "unpack/audit.h"
#include "unpack/unpack.h"

#define MUST(call) REQUIRE((call) == DLPK_OK, "%s: %s", #call, error.message)

static void report_damage(void *context, const dlpk_damage *damage)
{
    (void)context;
    REQUIRE(false, "a new pack is damaged: %s", damage->message);
}

static void load(dlpk_dataset *dataset, pack_trial trial)
{
    static const char *const pipelines[] = {NULL, "letterbox(12) | hflip(1)",
                                            "random_resized_crop(8) | rotate90",
                                            "letterbox(12) | affine(degrees=30)"};
    static const char *const fields[] = {"instance_masks"};
    dlpk_loader_options options = DLPK_LOADER_OPTIONS_INIT;
    options.pipeline = pipelines[trial.pipeline];
    options.batch_size = 4;
    options.threads = options.prefetch = 1;
    options.collate = trial.pad ? DLPK_COLLATE_PAD : DLPK_COLLATE_LIST;
    for (size_t i = 0; trial.instance_masks && i < dlpk_field_count(dataset); i++) {
        if (dlpk_field_at(dataset, i)->meaning >= DLPK_MEANING_POLYGONS) {
            options.fields = fields;
            options.field_count = DLPK_COUNT(fields);
        }
    }
    dlpk_error error = {0};
    dlpk_loader *loader;
    dlpk_status status = dlpk_loader_create(dataset, &options, &loader, &error);
    /* A pack may lack what these need, such as an image or the pairs that a mirror swaps. */
    if (status == DLPK_ERR_ARGUMENT && (options.pipeline || options.fields))
        return;
    MUST(status);
    uint64_t rows = 0;
    for (dlpk_batch *batch; (status = dlpk_loader_next(loader, &batch, &error)) == DLPK_OK;) {
        rows += dlpk_batch_rows(batch);
        dlpk_batch_release(batch);
    }
    /* A shard's sample may lack its image, or have a further one of another size. */
    bool is_unfit = strstr(error.message, "it has no image") ||
                    strstr(error.message, "loaded together share one geometry");
    REQUIRE(status == DLPK_END_OF_EPOCH ? rows == dlpk_sample_count(dataset) : is_unfit,
            "a new pack does not load: %s", error.message);
    dlpk_loader_destroy(loader);
}

/* Unpacking makes names safe, but a fault there must not let a fuzzer write elsewhere. */
static bool names_stay_inside(dlpk_dataset *dataset)
{
    dlpk_error error = {0};
    bool inside = true;
    for (size_t i = 0; i < dlpk_field_count(dataset); i++)
        inside &= bundle_stays_inside(dlpk_field_at(dataset, i)->name);
    for (size_t i = 0; i < dlpk_class_count(dataset); i++)
        inside &= bundle_stays_inside(dlpk_class_name(dataset, i));
    for (uint64_t i = 0; i < dlpk_sample_count(dataset); i++) {
        dlpk_sample *sample;
        MUST(dlpk_sample_open(dataset, i, &sample, &error));
        inside &= bundle_stays_inside(dlpk_sample_key(sample));
        dlpk_sample_release(sample);
    }
    return inside;
}

/* Images may be encoded anew, and JSON holds some lists of lists only as text. */
static void compare_field(dlpk_sample *sample, const dlpk_field *field, const dlpk_field_spec *spec,
                          const dlpk_value *copy)
{
    dlpk_error error = {0};
    dlpk_value value;
    if (field->meaning == DLPK_MEANING_IMAGE ||
        (field->list_depth > 1 && strncmp(spec->type, "text", 4) == 0 &&
         field->meaning != DLPK_MEANING_TEXT))
        return;
    MUST(dlpk_sample_get(sample, field->name, &value, &error));
    REQUIRE(value.is_null == copy->is_null && value.size == copy->size &&
                (value.size == 0 || memcmp(value.data, copy->data, value.size) == 0),
            "'%s' comes back from shards changed", field->name);
}

static void compare_shards(dlpk_dataset *dataset, const char *folder)
{
    dlpk_error error = {0};
    dlpk_source *shards;
    dlpk_source_options options = {.paths = &folder, .path_count = 1, .scratch_beside = folder};
    MUST(dlpk_source_open(&options, NULL, &shards, &error));
    REQUIRE(shards->sample_count == dlpk_sample_count(dataset) &&
                shards->field_count == dlpk_field_count(dataset) &&
                shards->class_count == dlpk_class_count(dataset),
            "shards have other samples, fields or classes than their pack");
    dlpk_source_sample copy = {0};
    for (uint64_t i = 0; i < shards->sample_count; i++) {
        dlpk_sample *sample;
        MUST(dlpk_sample_open(dataset, i, &sample, &error));
        MUST(dlpk_source_read(shards, i, &copy, &error));
        REQUIRE(strncmp(dlpk_sample_key(sample), copy.key, strlen(copy.key)) == 0,
                "the key %s comes back from shards as %s", dlpk_sample_key(sample), copy.key);
        for (size_t f = 0; f < shards->field_count; f++)
            compare_field(sample, dlpk_field_at(dataset, f), &shards->fields[f], &copy.values[f]);
        dlpk_sample_release(sample);
    }
    dlpk_source_sample_free(&copy);
    dlpk_source_close(shards);
}

static void unpack(dlpk_dataset *dataset, dlpk_unpack_target target, const char *folder)
{
    dlpk_error error = {0};
    dlpk_subset all = {.dataset = dataset, .count = dlpk_sample_count(dataset)};
    dlpk_unpack_options options = {.folder = folder, .target = target};
    dlpk_unpack_report report;
    dlpk_status status = dlpk_unpack(&all, &options, NULL, &report, &error);
    /* Only shards hold every pack. */
    bool is_unfit = status == DLPK_ERR_ARGUMENT || status == DLPK_ERR_CONTENT ||
                    (status == DLPK_ERR_IO && error.system_errno == EFBIG);
    REQUIRE(fuzz_succeeded(status, &error) || (is_unfit && target != DLPK_TO_WEBDATASET),
            "a new pack does not unpack: %s", error.message);
    if (target == DLPK_TO_WEBDATASET)
        compare_shards(dataset, folder);
}

void try_pack(const char *path, uint64_t samples, pack_trial trial, const char *folder)
{
    dlpk_error error = {0};
    dlpk_dataset *dataset;
    MUST(dlpk_open(path, &dataset, &error));
    REQUIRE(dlpk_sample_count(dataset) == samples, "samples were lost without a word");
    dlpk_verify_options verify = {.on_damage = report_damage};
    MUST(dlpk_verify(dataset, &verify, &error));
    MUST(dlpk_audit(dataset, 1, &verify, &error));
    load(dataset, trial);
    if (trial.target <= DLPK_TO_YOLO && names_stay_inside(dataset))
        unpack(dataset, trial.target, folder);
    dlpk_close(dataset);
}
