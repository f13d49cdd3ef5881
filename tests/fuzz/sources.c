#include "tests/fuzz/sources.h"

#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/crew.h"
#include "base/names.h"
#include "pack/sources/annotated/annotated.h"
#include "pack/sources/build.h"
#include "pack/sources/class_list.h"
#include "tests/fuzz/bundle.h"
#include "tests/fuzz/pack_trial.h"
#include "tests/fuzz/text_edits.h"

enum { MOST_PIXELS = 1 << 16, MOST_CLASSES = 2000, LARGEST_FILE = 16 << 20, LONGEST_PATH = 512 };

/* The first bytes of an input; seeds_sources.py spells them too. */
typedef struct choices {
    uint8_t skip_bad : 1, detect : 1, in_source_order : 1, exif : 2, missing : 2, min_side : 1;
    uint8_t encode;
    uint8_t side;
    pack_trial trial;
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

static void say(void *context, const char *text)
{
    (void)context;
    if (getenv("FUZZ_SAY"))
        fprintf(stderr, "said: %s\n", text);
}

static const dlpk_listener listener = {.note = say};

/* ---- What the linker puts in place of the library's own -------------------------------------- */

/* NOLINTBEGIN(bugprone-reserved-identifier) */
__typeof__(dlpk_crew_run) __wrap_dlpk_crew_run;
__typeof__(dlpk_annotated_declare_class) __real_dlpk_annotated_declare_class,
    __wrap_dlpk_annotated_declare_class;

/* Under ASan, starting a thread takes longer than packing a small source. */
dlpk_status __wrap_dlpk_crew_run(dlpk_crew *crew, dlpk_status (*work)(void *, dlpk_error *),
                                 void *context, const dlpk_listener *unheard, dlpk_error *error)
{
    (void)unheard;
    REQUIRE(crew->size == 1, "a crew of %u needs threads", crew->size);
    return work(context, error);
}

/* "nc: 16000000" is within the limits, and takes seconds and gigabytes. */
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
    signal(SIGXFSZ, SIG_IGN);
}

/* A small archive may hold gigabytes of zeroes. Between inputs, the fuzzer's log must grow. */
static void limit_file_size(bool limited)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = limited ? LARGEST_FILE : limit.rlim_max;
    setrlimit(RLIMIT_FSIZE, &limit);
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

/* ---- Packing --------------------------------------------------------------------------------- */

static dlpk_status build(const request *r, const dlpk_source *source, pack_trial trial,
                         dlpk_error *error)
{
    dlpk_build_report report;
    dlpk_status status = dlpk_build(source, scratch.pack, &r->build, &listener, &report, error);
    REQUIRE(status != DLPK_ERR_ARGUMENT || r->build.filter, "bad content is called misuse: %s",
            error->message);
    for (size_t i = 0; i < report.skipped_count; i++)
        say(NULL, report.skipped[i].message);
    if (status == DLPK_OK) {
        uint64_t samples = source->sample_count - report.skipped_count - report.packed.filtered;
        try_pack(scratch.pack, samples, trial, scratch.unpacked);
        unlink(scratch.pack);
    }
    if (report.partial)
        unlink(report.partial);
    dlpk_build_report_free(&report);
    return status;
}

static dlpk_status open_and_build(request *r, dlpk_class_list *classes, pack_trial trial,
                                  dlpk_error *error)
{
    if (r->classes)
        DLPK_TRY(dlpk_class_list_read(r->classes, classes, error));
    r->source.classes = classes->names;
    r->source.class_count = classes->count;
    dlpk_source *source;
    DLPK_TRY(dlpk_source_open(&r->source, &listener, &source, error));
    dlpk_status status = build(r, source, trial, error);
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
    limit_file_size(true);
    dlpk_status status = open_and_build(&r, &classes, chosen.trial, &error);
    limit_file_size(false);
    say(NULL, fuzz_succeeded(status, &error) ? "packed" : error.message);
    REQUIRE(status != DLPK_ERR_MEMORY, "a small input ran out of memory");
    REQUIRE(rmdir(scratch.out) == 0, "the build left a file: %s", error.message);
    dlpk_class_list_free(&classes);
    bundle_free(&files);
    empty_scratch();
    return 0;
}

/* ---- Mutating -------------------------------------------------------------------------------- */

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    enum { HEAD = sizeof(choices), GROWTH = 200 };
    int way = rand_r(&seed) % 8;
    if (size > HEAD && way == 0) {
        data[rand_r(&seed) % HEAD] = (uint8_t)(rand_r(&seed) % (rand_r(&seed) % 2 ? 256 : 8));
        return size;
    }
    size_t edited =
        size > HEAD && way < 5 ? edit_text(data + HEAD, size - HEAD, room - HEAD, seed) : 0;
    return edited ? HEAD + edited : LLVMFuzzerMutate(data, size, DLPK_MIN(room, size + GROWTH));
}
