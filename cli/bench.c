/* dlpack bench */
#include <stdlib.h>
#include <string.h>

#include "base/atomic_file.h"
#include "base/text.h"
#include "base/thread.h"
#include "cli/bench_print.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/print.h"
#include "cli/progress.h"
#include "format/remote/url.h"

/* Far beyond a processor's cache, yet about a minute's work for two cores. */
enum { DEFAULT_BYTES = 400 * 1000 * 1000, DEFAULT_IMAGES = 50 * 1000 };
enum { CACHE_NOT_GIVEN = -1, CACHE_BOTH, CACHE_WARM, CACHE_COLD };
enum { DECODE_NOT_GIVEN = -1, DECODE_GPU, DECODE_CPU };
enum { ON_ERROR_STOP, ON_ERROR_SKIP };

typedef struct bench_arguments {
    const char *pipeline, *size, *rows, *device, *dir, *url, *html, *trace;
    uint64_t images, progressive, batch_size, threads, shuffle_buffer, repeats;
    int cache, decode, on_error;
    bool scaled_decode, json, force, quiet;
} bench_arguments;

static bool parse(bench_arguments *given, dlpk_call *call, int *exit_status)
{
    const char *rows[DLPK_CONTENDER_COUNT + 1] = {0};
    for (dlpk_contender i = 0; i < DLPK_CONTENDER_COUNT; i++)
        rows[i] = dlpk_contender_name(i);
    const dlpk_option options[] = {
        {"pipeline", .value = "TEXT", .text = &given->pipeline,
         .help = "the steps to apply, joined by |; default: 'random_resized_crop(224) | hflip'"},
        {"batch-size", .value = "N", .number = &given->batch_size, .least = 1, .most = 1 << 20,
         .help = "images in a batch; default: 256"},
        {"threads", 'j', .value = "N", .number = &given->threads, .least = 1,
         .most = DLPK_MAX_THREADS, .help = DLPK_THREADS_HELP},
        {"device", .value = "DEVICE", .text = &given->device,
         .choices = (const char *[]){"cpu", "cuda", NULL},
         .help = "where batches go: cpu, cuda or one like cuda:1; default: cpu"},
        {"decode", .choice = &given->decode, .choices = (const char *[]){"gpu", "cpu", NULL},
         .help = "where the images for a GPU are decoded; default: gpu"},
        {"scaled-decode", .flag = &given->scaled_decode,
         .help = "let the loaders decode large JPEGs at 1/2, 1/4 or 1/8 of their size"},
        {"repeats", .value = "N", .number = &given->repeats, .least = 1,
         .most = DLPK_BENCH_MAX_REPEATS, .help = "runs of each row; default: 3"},
        {"size", .value = "SIZE", .text = &given->size,
         .help = "repeat or sample the source until the images fill this much, as in 1G"},
        {"images", .value = "N", .number = &given->images, .least = 1, .most = UINT32_MAX,
         .help = "repeat or sample it until there are this many images; without this or --size, "
                 "400M or 50,000 images, whichever comes first"},
        {"progressive", .value = "PERCENT", .number = &given->progressive, .most = 100,
         .help = "make this share of the JPEGs progressive, without loss"},
        {"shuffle-buffer", .value = "N", .number = &given->shuffle_buffer, .least = 1,
         .most = 1 << 24, .help = "samples that the tar shards pass through; default: 1,000"},
        {"rows", .value = "LIST", .once = true, .text = &given->rows, .choices = rows,
         .help = "the rows to measure: some of yardstick, files, shards, pack-libjpeg, pack, "
                 "pack-chunks and packing, "
                 "joined by commas; default: all"},
        {"cache", .choice = &given->cache,
         .choices = (const char *[]){"both", "warm", "cold", NULL},
         .help = "the states of the page cache to measure; default: both, or none with --url"},
        {"dir", .value = "DIR", .written = true, .text = &given->dir,
         .help = "the disk to measure, with room for four times the size; default: $TMPDIR or "
                 "/var/tmp"},
        {"url", .value = "URL", .text = &given->url,
         .help = "where an HTTP or S3 server shows that folder: measure the layouts through it"},
        {"on-error", .choice = &given->on_error, .choices = (const char *[]){"stop", "skip", NULL},
         .help = "what to do about a bad image; default: stop"},
        {"json", .flag = &given->json, .help = "print the results as JSON"},
        {"html", .value = "FILE", .written = true, .text = &given->html,
         .help = "also write the results as one page with charts"},
        {"trace", .value = "FILE", .written = true, .text = &given->trace,
         .help = "run each loader once more, and write a timeline that Perfetto opens"},
        {"force", 'f', .flag = &given->force,
         .help = "replace the files of --html and --trace if they exist"},
        {"quiet", 'q', .flag = &given->quiet, .help = "print no progress"},
    };
    const dlpk_usage usage = {
        .command = "bench",
        .synopsis = "SOURCE...",
        .operand = "SOURCE",
        .about = "Stores your images as raw files, as tar shards and as a pack, and times one "
                 "pipeline over each with the same loader. A SOURCE is whatever build takes. It is "
                 "only read, and the copies are removed afterwards.",
        .example = "dlpack bench imagenet/train\n"
                   "dlpack bench photos.zip --size 1G --rows yardstick,pack --cache warm --json\n"
                   "dlpack bench photos --dir /srv/www/scratch --url https://example.com/scratch",
        .options = options,
        .option_count = DLPK_COUNT(options),
    };
    return dlpk_cli_parse(&usage, call, exit_status);
}

static int parse_size(const char *text, uint64_t *out)
{
    if (dlpk_parse_size(text, out, NULL) != DLPK_OK)
        return dlpk_cli_misuse("bench", "--size takes a size such as 200M or 1.5G, not '%s'", text);
    return DLPK_EXIT_DONE;
}

static int parse_device(const bench_arguments *given, dlpk_bench_options *options)
{
    const char *text = given->device;
    if (strcmp(text, "cpu") == 0)
        return DLPK_EXIT_DONE;
    const char *number = strncmp(text, "cuda:", 5) == 0 ? text + 5 : "";
    size_t digits = strspn(number, "0123456789");
    if (strcmp(text, "cuda") != 0 && (digits == 0 || digits > 4 || number[digits]))
        return dlpk_cli_misuse("bench", "--device takes cpu, cuda or one like cuda:1, not '%s'",
                               text);
    options->device = (dlpk_device){DLPK_DEVICE_CUDA, (int32_t)strtol(number, NULL, 10)};
    /* Never "auto": a row must not fall back to the CPU unnoticed. */
    options->decode = given->decode == DECODE_CPU ? DLPK_DECODE_CPU : DLPK_DECODE_GPU;
    return DLPK_EXIT_DONE;
}

static int parse_rows(const char *list, bool chosen[DLPK_CONTENDER_COUNT])
{
    for (const char *word = list;; word++) {
        dlpk_nearest nearest = {.word = word, .size = strcspn(word, ",")};
        bool known = false;
        for (dlpk_contender i = 0; i < DLPK_CONTENDER_COUNT; i++) {
            const char *name = dlpk_contender_name(i);
            dlpk_nearest_offer(&nearest, name);
            if (strlen(name) == nearest.size && memcmp(name, word, nearest.size) == 0)
                known = chosen[i] = true;
        }
        if (!known && nearest.best)
            return dlpk_cli_misuse("bench", "there is no row '%.*s'; did you mean '%s'?",
                                   (int)nearest.size, word, nearest.best);
        if (!known)
            return dlpk_cli_misuse("bench", "there is no row '%.*s'", (int)nearest.size, word);
        word += nearest.size;
        if (!*word)
            return DLPK_EXIT_DONE;
    }
}

/* The layouts' paths go after it, and the report shows it. */
static int check_url(const char *text)
{
    dlpk_error error;
    if (!dlpk_is_url(text))
        return dlpk_cli_misuse("bench", "--url takes an http://, https:// or s3:// URL");
    dlpk_url url = dlpk_url_split(text);
    if (url.login.size > 0 || url.query.size > 0 || strchr(text, '#'))
        return dlpk_cli_misuse("bench", "--url takes a folder's URL, without a login or a query");
    if (dlpk_url_check(text, &error) != DLPK_OK)
        return dlpk_cli_misuse("bench", "--url: %s", error.message);
    return DLPK_EXIT_DONE;
}

/* Refuses options that would silently come to nothing. */
static int check_sense(const bench_arguments *given, const dlpk_bench_options *options)
{
    if (given->decode == DECODE_GPU && options->device.type != DLPK_DEVICE_CUDA)
        return dlpk_cli_misuse("bench", "--decode gpu needs --device cuda");
    if (dlpk_bench_count_rows(options, false) == 0)
        return dlpk_cli_misuse("bench",
                               "none of these rows reads from a URL; choose files, shards or pack");
    if (given->trace && dlpk_bench_count_rows(options, true) == 0)
        return dlpk_cli_misuse("bench", "--trace shows loaders, and none of these rows runs one; "
                                        "add files, shards or pack to --rows");
    return DLPK_EXIT_DONE;
}

static int make_options(const bench_arguments *given, dlpk_bench_options *options)
{
    bool reads_disk = !given->url || given->cache != CACHE_NOT_GIVEN;
    bool default_amount = !given->size && !given->images;
    *options = (dlpk_bench_options){
        .skip_bad = given->on_error == ON_ERROR_SKIP,
        .scratch_parent = given->dir,
        .url = given->url,
        .max_bytes = default_amount ? DEFAULT_BYTES : 0,
        .max_images = default_amount ? DEFAULT_IMAGES : given->images,
        .progressive_percent = (uint32_t)given->progressive,
        .pipeline = given->pipeline,
        .scaled_decode = given->scaled_decode,
        .batch_size = (uint32_t)given->batch_size,
        .threads = (uint32_t)given->threads,
        .shuffle_buffer = (uint32_t)given->shuffle_buffer,
        .repeats = (uint32_t)given->repeats,
        .caches = {[DLPK_CACHE_WARM] = reads_disk && given->cache != CACHE_COLD,
                   [DLPK_CACHE_COLD] = reads_disk && given->cache != CACHE_WARM,
                   [DLPK_CACHE_REMOTE] = given->url != NULL},
    };
    for (dlpk_contender i = 0; i < DLPK_CONTENDER_COUNT; i++)
        options->contenders[i] = !given->rows && (reads_disk || i != DLPK_CONTENDER_PACKING);
    int exit_status = dlpk_cli_check_pipeline("bench", given->pipeline);
    if (exit_status == DLPK_EXIT_DONE && given->size)
        exit_status = parse_size(given->size, &options->max_bytes);
    if (exit_status == DLPK_EXIT_DONE && given->device)
        exit_status = parse_device(given, options);
    if (exit_status == DLPK_EXIT_DONE && given->url)
        exit_status = check_url(given->url);
    if (exit_status == DLPK_EXIT_DONE && given->rows)
        exit_status = parse_rows(given->rows, options->contenders);
    return exit_status == DLPK_EXIT_DONE ? check_sense(given, options) : exit_status;
}

/* A terminal gets a bar for each stage, and a log gets a line. */
static void on_stage(void *context, const char *name)
{
    dlpk_progress *progress = context;
    dlpk_progress_clear(progress);
    dlpk_progress_start(progress, name, "image", progress->quiet);
    if (!progress->quiet && !progress->terminal)
        dlpk_cli_say("%s", name);
}

static dlpk_status measure(const dlpk_bench_options *options, const bench_arguments *given,
                           dlpk_bench_report *report, dlpk_error *error)
{
    dlpk_progress progress;
    dlpk_progress_start(&progress, "", "image", given->quiet);
    const dlpk_bench_listener audience = {.listener = &progress.listener, .stage = on_stage};
    dlpk_status status = dlpk_bench_run(options, &audience, report, error);
    dlpk_progress_clear(&progress);
    return status;
}

/* The files are begun first, so that a wrong name costs no time. */
static dlpk_status begin_files(const bench_arguments *given, dlpk_atomic_file *html,
                               dlpk_atomic_file *trace, dlpk_error *error)
{
    if (given->html)
        DLPK_TRY(dlpk_atomic_file_create(given->html, given->force, html, error));
    return given->trace ? dlpk_atomic_file_create(given->trace, given->force, trace, error)
                        : DLPK_OK;
}

static dlpk_status report_to(dlpk_bench_options options, const bench_arguments *given,
                             dlpk_atomic_file *html, dlpk_atomic_file *trace, dlpk_error *error)
{
    options.trace = given->trace ? &trace->file : NULL;
    dlpk_bench_report report;
    DLPK_TRY(measure(&options, given, &report, error));
    (given->json ? dlpk_bench_print_json : dlpk_bench_print_table)(&options, &report);
    if (given->html) {
        DLPK_TRY(dlpk_bench_write_html(&html->file, &options, &report, error));
        DLPK_TRY(dlpk_atomic_file_commit(html, error));
    }
    return given->trace ? dlpk_atomic_file_commit(trace, error) : DLPK_OK;
}

static int run(const dlpk_bench_options *options, const bench_arguments *given)
{
    dlpk_atomic_file html = {0}, trace = {0};
    dlpk_error error;
    dlpk_cli_catch_signals();
    dlpk_status status = begin_files(given, &html, &trace, &error);
    bool has_both = given->html && given->trace;
    bool collide = has_both && status == DLPK_OK && dlpk_atomic_files_collide(&html, &trace);
    if (has_both && status != DLPK_OK)
        (void)dlpk_same_file(given->html, given->trace, &collide, NULL);
    if (status == DLPK_OK && !collide)
        status = report_to(*options, given, &html, &trace, &error);
    dlpk_atomic_file_close(&html);
    dlpk_atomic_file_close(&trace);
    if (collide)
        return dlpk_cli_misuse(
            "bench", "%s is named for both --html and --trace; give each a file of its own",
            given->trace);
    if (status == DLPK_OK)
        return DLPK_EXIT_DONE;
    dlpk_cli_drop_advice(&error, ", or set collate to pad or list");
    return dlpk_cli_fail(&error);
}

int dlpk_cli_bench(dlpk_call *call)
{
    /* /tmp is often kept in memory, where no cache can be cold. */
    const char *temporary = getenv("TMPDIR");
    bench_arguments given = {.pipeline = "random_resized_crop(224) | hflip",
                             .dir = temporary && *temporary ? temporary : "/var/tmp",
                             .cache = CACHE_NOT_GIVEN,
                             .decode = DECODE_NOT_GIVEN,
                             .batch_size = 256,
                             .threads = dlpk_usable_processors(),
                             .shuffle_buffer = 1000,
                             .repeats = 3};
    int exit_status;
    if (!parse(&given, call, &exit_status))
        return exit_status;
    dlpk_bench_options options;
    exit_status = make_options(&given, &options);
    if (exit_status != DLPK_EXIT_DONE)
        return exit_status;
    options.paths = (const char *const *)call->arguments;
    options.path_count = (size_t)call->count;
    return run(&options, &given);
}
