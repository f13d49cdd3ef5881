#include "tests/fuzz/sources.h"

#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/names.h"
#include "pack/sources/annotated/annotated.h"
#include "pack/sources/build.h"
#include "pack/sources/class_list.h"
#include "tests/fuzz/bundle.h"
#include "unpack/audit.h"
#include "unpack/unpack.h"

enum { MOST_PIXELS = 1 << 16, MOST_CLASSES = 2000, LARGEST_FILE = 16 << 20, LONGEST_PATH = 512 };

/* The first bytes of an input; seeds_sources.py spells them too. */
typedef struct choices {
    uint8_t skip_bad : 1, detect : 1, in_source_order : 1, exif : 2, missing : 2, min_side : 1;
    uint8_t encode;
    uint8_t side;
    uint8_t unpack : 3, pipeline : 2, channels : 1, pad : 1;
} choices;

typedef struct request {
    dlpk_source_options source;
    dlpk_build_options build;
    const char *classes;
    const char *paths[BUNDLE_MOST_OPTIONS], *labels[BUNDLE_MOST_OPTIONS];
    const char *columns[BUNDLE_MOST_OPTIONS];
    char path_memory[BUNDLE_MOST_OPTIONS][PATH_MAX];
} request;

static struct {
    char top[LONGEST_PATH / 2], in[LONGEST_PATH], out[LONGEST_PATH], pack[LONGEST_PATH];
    char unpacked[LONGEST_PATH];
} scratch;

#define MUST(call) REQUIRE((call) == DLPK_OK, "%s", error.message)

static void say(void *context, const char *text)
{
    (void)context;
    if (getenv("FUZZ_SAY"))
        fprintf(stderr, "said: %s\n", text);
}

static const dlpk_listener listener = {.note = say};

/* "nc: 16000000" rightly takes seconds and gigabytes, so the linker puts a lower limit in. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
__typeof__(dlpk_annotated_declare_class) __real_dlpk_annotated_declare_class,
    __wrap_dlpk_annotated_declare_class;

dlpk_status __wrap_dlpk_annotated_declare_class(dlpk_annotated *table, const char *name, int64_t id,
                                                dlpk_error *error)
{
    if (id == MOST_CLASSES)
        return dlpk_fail(error, DLPK_ERR_LIMIT, "too many classes to fuzz");
    return __real_dlpk_annotated_declare_class(table, name, id, error);
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* ---- The scratch folder ---------------------------------------------------------------------- */

static int remove_entry(const char *path, const struct stat *found, int type, struct FTW *place)
{
    (void)found, (void)type;
    return place->level > 0 ? remove(path) : 0;
}

static void empty_scratch(void)
{
    REQUIRE(nftw(scratch.top, remove_entry, 16, FTW_DEPTH | FTW_PHYS) == 0, "tidy: %s",
            scratch.top);
}

static void remove_scratch(void)
{
    empty_scratch();
    rmdir(scratch.top);
}

static void make_scratch(void)
{
    snprintf(scratch.top, sizeof scratch.top, "%s/dlpk-fuzz-XXXXXX",
             getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    REQUIRE(mkdtemp(scratch.top) != NULL, "a scratch folder: %s", scratch.top);
    snprintf(scratch.in, sizeof scratch.in, "%s/in", scratch.top);
    snprintf(scratch.out, sizeof scratch.out, "%s/out", scratch.top);
    snprintf(scratch.pack, sizeof scratch.pack, "%s/out/a.dlpk", scratch.top);
    snprintf(scratch.unpacked, sizeof scratch.unpacked, "%s/unpacked", scratch.top);
    atexit(remove_scratch);
    /* A small archive may hold gigabytes of zeroes. */
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){LARGEST_FILE, LARGEST_FILE});
}

/* ---- Options --------------------------------------------------------------------------------- */

/* Every path lies in the scratch folder. No label file is a SOURCE, as only then may a YAML file
 * lead elsewhere. */
static void take_option(request *r, const bundle_option *option, char path[PATH_MAX])
{
    dlpk_source_options *source = &r->source;
    const char *name = option->name, *value = option->value;
    if (strcmp(name, "column") == 0)
        r->columns[source->column_count++] = value;
    else if (strcmp(name, "split") == 0)
        source->split = value;
    else if (strcmp(name, "flip-pairs") == 0)
        source->flip_pairs = value;
    else if (strcmp(name, "filter") == 0)
        r->build.filter = value;
    if (!bundle_stays_inside(value))
        return;
    snprintf(path, PATH_MAX, "%s/%s", scratch.in, value);
    if (strcmp(name, "source") == 0 && !dlpk_label_extension(path))
        r->paths[source->path_count++] = path;
    else if (strcmp(name, "labels") == 0)
        r->labels[source->label_count++] = path;
    else if (strcmp(name, "masks") == 0)
        source->masks = path;
    else if (strcmp(name, "classes") == 0)
        r->classes = path;
}

static void make_request(const char *kind, choices chosen, const bundle *files, request *r)
{
    dlpk_exif exif = chosen.exif == 1 ? DLPK_EXIF_IGNORE : DLPK_EXIF_APPLY;
    r->source = (dlpk_source_options){
        .paths = r->paths,
        .labels = r->labels,
        .columns = r->columns,
        .kind = chosen.detect ? NULL : kind,
        .missing = chosen.missing,
        .exif = exif,
        .scratch_beside = scratch.pack,
        .skip_bad = chosen.skip_bad,
    };
    r->build = (dlpk_build_options){
        .writer.max_pixels = MOST_PIXELS,
        .writer.encode = chosen.encode <= DLPK_ENCODE_RAW ? chosen.encode : DLPK_ENCODE_KEEP,
        .writer.max_side = chosen.min_side ? 0 : chosen.side,
        .writer.min_side = chosen.min_side ? chosen.side : 0,
        .writer.exif = exif,
        .writer.order = chosen.in_source_order ? DLPK_DISK_SOURCE : DLPK_DISK_SHUFFLED,
        .threads = 1,
        .labels_decide_exif = chosen.exif == 0,
        .skip_bad = chosen.skip_bad,
        .resumable = true,
    };
    r->classes = NULL;
    for (size_t i = 0; i < files->option_count; i++)
        take_option(r, &files->options[i], r->path_memory[i]);
    if (r->source.path_count == 0)
        r->paths[r->source.path_count++] = scratch.in;
}

/* ---- Promises -------------------------------------------------------------------------------- */

static void check_message(dlpk_status status, const dlpk_error *error)
{
    REQUIRE(error->status == status && *error->message, "a failure has a message: %s",
            error->message);
    REQUIRE(status != DLPK_ERR_MEMORY, "a small input needs little memory: %s", error->message);
    for (const char *at = error->message; *at; at++)
        REQUIRE((uint8_t)*at >= ' ', "a message is one line: %s", error->message);
    say(NULL, error->message);
}

static void report_damage(void *context, const dlpk_damage *damage)
{
    (void)context;
    REQUIRE(false, "a new pack is sound: %s", damage->message);
}

static void check_loading(dlpk_dataset *dataset, choices chosen)
{
    static const char *const pipelines[] = {NULL, "letterbox(12) | hflip(1)",
                                            "random_resized_crop(8) | rotate90",
                                            "letterbox(12) | affine(degrees=30)"};
    dlpk_loader_options options = DLPK_LOADER_OPTIONS_INIT;
    options.pipeline = pipelines[chosen.pipeline];
    options.batch_size = 4;
    options.threads = options.prefetch = 1;
    options.channels = chosen.channels ? 1 : 3;
    options.collate = chosen.pad ? DLPK_COLLATE_PAD : DLPK_COLLATE_LIST;
    const char *fields[] = {"instance_masks"};
    for (size_t i = 0; chosen.channels && i < dlpk_field_count(dataset); i++) {
        if (dlpk_field_at(dataset, i)->meaning >= DLPK_MEANING_POLYGONS) {
            options.fields = fields;
            options.field_count = DLPK_COUNT(fields);
        }
    }
    dlpk_error error = {0};
    dlpk_loader *loader;
    dlpk_status status = dlpk_loader_create(dataset, &options, &loader, &error);
    /* A pack may lack what these need, such as an image or the pairs that a mirror swaps. */
    if (status == DLPK_ERR_ARGUMENT && (options.pipeline || options.fields)) {
        check_message(status, &error);
        return;
    }
    MUST(status);
    uint64_t rows = 0;
    for (dlpk_batch *batch; (status = dlpk_loader_next(loader, &batch, &error)) == DLPK_OK;) {
        rows += dlpk_batch_rows(batch);
        dlpk_batch_release(batch);
    }
    /* A shard's sample may lack its image. */
    REQUIRE(status == DLPK_END_OF_EPOCH ? rows == dlpk_sample_count(dataset)
                                        : strstr(error.message, "it has no image") != NULL,
            "all samples load: %s", error.message);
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

static void check_unpacking(dlpk_dataset *dataset, dlpk_unpack_target target)
{
    dlpk_error error = {0};
    dlpk_subset all = {.dataset = dataset, .count = dlpk_sample_count(dataset)};
    dlpk_unpack_options options = {.folder = scratch.unpacked, .target = target};
    dlpk_unpack_report report;
    dlpk_status status = dlpk_unpack(&all, &options, &listener, &report, &error);
    if (status == DLPK_ERR_ARGUMENT && target != DLPK_TO_WEBDATASET)
        check_message(status, &error);
    else
        REQUIRE(status == DLPK_OK, "a pack unpacks: %s", error.message);
}

static void check_pack(uint64_t samples, choices chosen)
{
    dlpk_error error = {0};
    dlpk_dataset *dataset;
    MUST(dlpk_open(scratch.pack, &dataset, &error));
    REQUIRE(dlpk_sample_count(dataset) == samples, "no sample is lost");
    dlpk_verify_options verify = {.on_damage = report_damage};
    MUST(dlpk_verify(dataset, &verify, &error));
    MUST(dlpk_audit(dataset, 1, &verify, &error));
    check_loading(dataset, chosen);
    if (chosen.unpack <= DLPK_TO_YOLO && names_stay_inside(dataset))
        check_unpacking(dataset, chosen.unpack);
    dlpk_close(dataset);
    unlink(scratch.pack);
    say(NULL, "packed");
}

/* ---- Packing --------------------------------------------------------------------------------- */

static dlpk_status build(const request *r, const dlpk_source *source, choices chosen,
                         dlpk_error *error)
{
    dlpk_build_report report;
    dlpk_status status = dlpk_build(source, scratch.pack, &r->build, &listener, &report, error);
    for (size_t i = 0; i < report.skipped_count; i++)
        say(NULL, report.skipped[i].message);
    if (status == DLPK_OK)
        check_pack(source->sample_count - report.skipped_count - report.packed.filtered, chosen);
    else if (report.partial)
        unlink(report.partial);
    dlpk_build_report_free(&report);
    return status;
}

static dlpk_status open_and_build(request *r, dlpk_class_list *classes, choices chosen,
                                  dlpk_error *error)
{
    if (r->classes)
        DLPK_TRY(dlpk_class_list_read(r->classes, classes, error));
    r->source.classes = classes->names;
    r->source.class_count = classes->count;
    dlpk_source *source;
    DLPK_TRY(dlpk_source_open(&r->source, &listener, &source, error));
    dlpk_status status = build(r, source, chosen, error);
    dlpk_source_close(source);
    return status;
}

int fuzz_source(const char *kind, const uint8_t *data, size_t size)
{
    choices chosen;
    if (size < sizeof chosen)
        return 0;
    memcpy(&chosen, data, sizeof chosen);
    if (!*scratch.top)
        make_scratch();
    REQUIRE(mkdir(scratch.in, 0700) == 0 && mkdir(scratch.out, 0700) == 0, "folders: %s",
            scratch.top);
    bundle files;
    bundle_write(data + sizeof chosen, size - sizeof chosen, scratch.in, &files);

    request r;
    make_request(kind, chosen, &files, &r);
    dlpk_class_list classes = {0};
    dlpk_error error = {0};
    dlpk_status status = open_and_build(&r, &classes, chosen, &error);
    if (status != DLPK_OK)
        check_message(status, &error);
    REQUIRE(rmdir(scratch.out) == 0, "a build leaves nothing but its pack: %s", error.message);
    dlpk_class_list_free(&classes);
    bundle_free(&files);
    empty_scratch();
    return 0;
}
