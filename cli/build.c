#include "pack/sources/build.h"

#include <string.h>

#include "base/thread.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/print.h"
#include "cli/progress.h"
#include "pack/sources/class_list.h"
#include "pack/sources/guard.h"
#include "pack/sources/kinds.h"
#include "pack/sources/tree/braces.h"
#include "transform/plan.h"

typedef struct request {
    const char *output, *classes, *part;
    char *part_path;
    dlpk_texts labels, columns;
    dlpk_source_options source;
    dlpk_build_options build;
    bool quiet;
} request;

static const char *const exif_rules[] = {"auto", "apply", "ignore", NULL};
static const char *const error_rules[] = {"stop", "skip", NULL};
/* These three are in the order of their enums. */
static const char *const missing_rules[] = {"stop", "skip", "empty", NULL};
static const char *const encodings[] = {"keep",          "baseline", "jpeg", "webp",
                                        "webp-lossless", "raw",      NULL};
static const char *const orders[] = {"shuffled", "source", NULL};

static bool parse(dlpk_call *call, request *out, int *exit_status)
{
    const char *kinds[DLPK_MAX_SOURCE_KINDS + 2] = {"auto"};
    for (size_t i = 0; dlpk_source_kind_at(i); i++)
        kinds[i + 1] = dlpk_source_kind_at(i)->name;
    dlpk_source_options *source = &out->source;
    int missing = -1, kind = 0, exif = 0, encode = 0, on_error = 0, order = 0;
    uint64_t quality = 0, max_side = 0, min_side = 0, threads = 0;
    dlpk_writer_options *writer = &out->build.writer;
    const dlpk_option options[] = {
        {"output", 'o', "OUT.dlpk", "the file to write or, with --part, the folder",
         .required = true, .written = true, .text = &out->output},
        {"from", .help = "the kind of source; auto (the default) detects it", .choice = &kind,
         .choices = kinds},
        {"labels", 0, "PATH",
         "a COCO JSON file, a table, or a folder of VOC or YOLO files; may repeat",
         .texts = &out->labels},
        {"column", 0, "ROLE=NAME",
         "which column of a table is the file, label, x1 and so on, where the header does not "
         "tell; may repeat",
         .texts = &out->columns},
        {"masks", 0, "DIR", "one PNG of class numbers for each image, matched by stem",
         .once = true, .text = &source->masks},
        {"missing",
         .help = "for an image without labels, or labels without an image; the default is what "
                 "the source's own tools do",
         .choice = &missing, .choices = missing_rules},
        {"split", 0, "NAME", "which split to pack, such as train or val", .once = true,
         .text = &source->split},
        {"flip-pairs", 0, "LIST",
         "keypoints that a mirror swaps, as in 1-2,3-4, or none; default: from their names",
         .once = true, .text = &source->flip_pairs},
        {"classes", 0, "PATH",
         "class names in order, from a text file with one a line or from another pack, so that "
         "train and val agree",
         .once = true, .text = &out->classes},
        {"exif",
         .help = "whether photos are turned as their EXIF says; auto (the default) does, unless "
                 "the size that the labels state shows that they ignore it",
         .choice = &exif, .choices = exif_rules},
        {"encode",
         .help = "keep (the default) stores files as they are; baseline also puts progressive "
                 "JPEGs on the fast path, without loss; the others re-encode every image",
         .choice = &encode, .choices = encodings},
        {"quality", 0, "N",
         "the quality of lossy JPEG and WebP encoding, from 1 to 100; default: 90",
         .number = &quality, .least = 1, .most = 100},
        {"max-side", 0, "N", "shrink images until their longer side is at most N",
         .number = &max_side, .least = 1, .most = DLPK_MAX_SIDE},
        {"min-side", 0, "N", "shrink images until their shorter side is at most N",
         .number = &min_side, .least = 1, .most = DLPK_MAX_SIDE},
        {"max-pixels", 0, "N", "refuse images of more pixels than this; default: 2^30",
         .number = &writer->max_pixels, .least = 1, .most = INT64_MAX},
        {"filter", 0, "EXPR", "pack only the samples that pass, as in 'width >= 256'", .once = true,
         .text = &out->build.filter},
        {"on-error", .help = "stop (the default) at a bad image, or skip and list it",
         .choice = &on_error, .choices = error_rules},
        {"order",
         .help = "how samples lie on disk; shuffled (the default) mixes the classes, and "
                 "sample numbers stay the same",
         .choice = &order, .choices = orders},
        {"seed", 0, "N", "the seed of the order on disk; default: 0", .number = &writer->seed,
         .most = UINT64_MAX},
        {"threads", 'j', "N",
         "how many threads, which does not change the file; default: one for each usable processor",
         .number = &threads, .least = 1, .most = DLPK_MAX_THREADS},
        {"part", 0, "I/N|auto",
         "pack every Nth sample, from I on, as one of N parts; auto takes the rank that torchrun, "
         "mpirun or srun gives",
         .text = &out->part, .choices = (const char *[]){"auto", NULL}},
        {"resume", .help = "go on with an interrupted build; a finished one is left as it is",
         .flag = &out->build.resume},
        {"force", 'f', .help = "replace the output, once the new one is complete",
         .flag = &writer->overwrite},
        {"quiet", 'q', .help = "print only errors and skipped files", .flag = &out->quiet},
    };
    const dlpk_usage usage = {
        .command = "build",
        .synopsis = "SOURCE... -o OUT.dlpk",
        .operand = "SOURCE",
        .about = "Packs JPEG, PNG, WebP, TIFF, GIF and BMP images, with their labels, into one "
                 "file. A SOURCE is a folder or a tar or zip archive: with a subfolder or tar for "
                 "each class, flat, or with COCO, VOC or YOLO labels, masks or a table. It may "
                 "also be WebDataset shards, as in 'train-{000..012}.tar', an FFCV .beton, or "
                 "packs to merge. The SOURCE - is an archive on standard input.",
        .example = "dlpack build imagenet/train -o train.dlpk\n"
                   "dlpack build coco --split train -o coco-train.dlpk\n"
                   "dlpack build val.tar.gz -o val.dlpk --classes train.dlpk --min-side 256\n"
                   "srun -n 64 dlpack build imagenet/train -o train-parts --part auto --resume",
        .options = options,
        .option_count = DLPK_COUNT(options),
    };
    if (!dlpk_cli_parse(&usage, call, exit_status))
        return false;
    dlpk_error error;
    if (out->part && dlpk_share_parse(out->part, &out->build.share, &error) != DLPK_OK) {
        *exit_status = dlpk_cli_misuse("build", "%s", error.message);
        return false;
    }
    out->build.resumable = true;
    writer->encode = (dlpk_encode)encode;
    writer->order = (dlpk_disk_order)order;
    writer->exif = strcmp(exif_rules[exif], "ignore") == 0 ? DLPK_EXIF_IGNORE : DLPK_EXIF_APPLY;
    out->build.labels_decide_exif = strcmp(exif_rules[exif], "auto") == 0;
    writer->quality = (uint32_t)quality;
    writer->max_side = (uint32_t)max_side;
    writer->min_side = (uint32_t)min_side;
    out->build.threads = (uint32_t)threads;
    out->build.skip_bad = strcmp(error_rules[on_error], "skip") == 0;
    source->paths = (const char *const *)call->arguments;
    source->path_count = (size_t)call->count;
    source->kind = kind ? kinds[kind] : NULL;
    source->labels = out->labels.items;
    source->label_count = out->labels.count;
    source->columns = out->columns.items;
    source->column_count = out->columns.count;
    source->missing = (dlpk_missing)(DLPK_MISSING_STOP + missing);
    source->exif = writer->exif;
    source->skip_bad = out->build.skip_bad;
    return true;
}

static bool quality_is_idle(const dlpk_writer_options *options)
{
    if (!options->quality || options->encode == DLPK_ENCODE_JPEG ||
        options->encode == DLPK_ENCODE_WEBP)
        return false;
    return options->encode == DLPK_ENCODE_RAW || options->encode == DLPK_ENCODE_WEBP_LOSSLESS ||
           (!options->max_side && !options->min_side);
}

static void print_findings(const dlpk_source *source)
{
    dlpk_cli_say("Found %s: %s%s%s.", source->layout,
                 dlpk_words_count(source->sample_count, "image").text,
                 source->class_count ? " in " : "",
                 source->class_count ? dlpk_words_count(source->class_count, "class").text : "");
    if (source->other_count > 0)
        dlpk_cli_say("Passed over %s%s%s.",
                     dlpk_words_count(source->other_count, "non-image file").text,
                     !source->other_example    ? ""
                     : source->other_count > 1 ? ", such as "
                                               : ", ",
                     source->other_example ? dlpk_tree_place(source->other_example).text : "");
    if (source->hidden_count > 0)
        dlpk_cli_say("Passed over %s.", dlpk_words_count(source->hidden_count, "hidden file").text);
}

/* Prints nothing for a count of 0. */
static void print_count(const char *heading, uint64_t count, const char *noun, const char *rest)
{
    if (count > 0)
        dlpk_cli_say("  %-10s %s%s", heading, dlpk_words_count(count, noun).text, rest);
}

static void print_labels(const dlpk_label_counts *labels)
{
    if (labels->boxes > 0)
        dlpk_cli_say("  boxes      %s, of which %s outside the image and %s empty",
                     dlpk_words_number(labels->boxes).text,
                     dlpk_words_number(labels->boxes_outside).text,
                     dlpk_words_number(labels->empty_boxes).text);
    if (labels->boxes > 0 && labels->boxes_in_pixels == 0)
        dlpk_cli_say(
            "  check      all boxes lie in the first pixels: this format takes pixels, not "
            "fractions of the image");
    if (labels->masks > 0)
        dlpk_cli_say(
            "  masks      %s, with values up to %s%s", dlpk_words_number(labels->masks).text,
            dlpk_words_number((uint64_t)labels->highest_mask_value).text,
            labels->masks_with_255 && labels->highest_mask_value < UINT8_MAX ? ", and 255" : "");
    if (labels->masks_with_255 > 0 && labels->highest_mask_value == 0)
        dlpk_cli_say("  check      255 usually means ignore; if it marks the objects, add "
                     "remap({0: 0, 255: 1}) to the pipeline");
}

/* These were counted before any filter. */
static void print_gaps(const dlpk_source_counts *found, bool filtered)
{
    const char *kept = filtered ? ", kept if the filter allows" : ", kept";
    if (found->clipped_boxes > 0)
        dlpk_cli_say("  clipped    %s of the boxes, which rounding had put past an edge",
                     dlpk_words_number(found->clipped_boxes).text);
    print_count("no labels", found->unlabelled_kept, "image", kept);
    print_count("no labels", found->unlabelled_left_out, "image", ", left out");
    print_count("no image", found->imageless, "labelled image", " not found, left out");
    print_count("no mask", found->maskless_kept, "image", kept);
    print_count("no mask", found->maskless_left_out, "image", ", left out");
    print_count("no image", found->spare_masks, "mask", ", left out");
    print_count("skipped", found->bad_labels, "label", ", named above");
}

static void print_orientation(const dlpk_pack_counts *packed)
{
    print_count("turned", packed->turned, "image", ", by EXIF orientation");
    print_count("labels", packed->labels_turned, "sample", " had them turned, to fit the image");
    print_count("not turned", packed->exif_overruled, "image",
                ", as the size in the labels shows that they ignore EXIF");
    print_count("check", packed->exif_unproven, "turned image",
                ": no size shows whether the labels follow EXIF; if not, use --exif ignore");
}

static void print_summary(const request *r, const dlpk_source *source,
                          const dlpk_build_report *report, double seconds)
{
    const dlpk_pack_counts *packed = &report->packed;
    dlpk_cli_say("Packed %s%s%s into %s in %s.",
                 dlpk_words_count(report->resumed + packed->samples, "sample").text,
                 source->class_count ? " of " : "",
                 source->class_count ? dlpk_words_count(source->class_count, "class").text : "",
                 r->output, dlpk_words_duration(seconds).text);
    print_count("resumed", report->resumed, "sample",
                " had been packed; those are not counted below");
    if (packed->bytes > 0 && report->resumed == 0)
        dlpk_cli_say("  size       %s, %.2fx the source's %s",
                     dlpk_words_size(report->pack_bytes).text,
                     (double)report->pack_bytes / (double)packed->bytes,
                     dlpk_words_size(packed->bytes).text);
    if (packed->samples > 0)
        dlpk_cli_say("  fast path  %s of %s", dlpk_words_number(packed->fast_path).text,
                     dlpk_words_count(packed->images, "image").text);
    if (packed->slow_jpegs > 0 && r->build.writer.encode == DLPK_ENCODE_KEEP)
        dlpk_cli_say("             %s off it; --encode baseline converts progressive ones "
                     "without loss",
                     dlpk_words_count(packed->slow_jpegs, "JPEG").text);
    print_count("shrunk", packed->shrunk, "image", "");
    print_orientation(packed);
    print_labels(&packed->labels);
    print_gaps(&source->counts, packed->filtered > 0);
    print_count("filtered", packed->filtered, "sample", " out");
    print_count("skipped", report->skipped_count, "file", ", named above");
}

static dlpk_status pack_source(const request *r, const dlpk_source *source, double listing_seconds,
                               dlpk_error *error)
{
    if (!r->quiet)
        print_findings(source);
    dlpk_progress progress;
    dlpk_progress_start(&progress, "Packing", "image", r->quiet);
    dlpk_build_report report;
    dlpk_status status =
        dlpk_build(source, r->output, &r->build, &progress.listener, &report, error);
    dlpk_progress_clear(&progress);
    for (size_t i = 0; i < report.skipped_count; i++)
        dlpk_cli_say("Skipped %s", report.skipped[i].message);
    if (report.partial)
        dlpk_cli_say("What is packed so far stays in %s, for --resume.", report.partial);
    if (status == DLPK_OK && !r->quiet && report.was_finished)
        dlpk_cli_say("%s is finished already, with %s.", r->output,
                     dlpk_words_count(report.resumed, "sample").text);
    else if (status == DLPK_OK && !r->quiet)
        print_summary(r, source, &report, listing_seconds + dlpk_progress_seconds(&progress));
    dlpk_build_report_free(&report);
    return status;
}

static dlpk_status settle_output(request *r, dlpk_error *error)
{
    if (r->part) {
        DLPK_TRY(dlpk_guard_folder(r->output, &r->source, error));
        r->part_path = dlpk_share_path(r->build.share, r->output, error);
        if (!r->part_path)
            return DLPK_ERR_MEMORY;
        r->output = r->part_path;
    }
    r->source.scratch_beside = r->output;
    bool may_exist = r->build.writer.overwrite || r->build.resume;
    return dlpk_guard_output(r->output, may_exist, &r->source, r->classes, error);
}

static dlpk_status open_and_pack(request *r, dlpk_path_list *paths, dlpk_class_list *classes,
                                 dlpk_error *error)
{
    for (size_t i = 0; i < r->source.path_count; i++)
        DLPK_TRY(dlpk_path_list_expand(paths, r->source.paths[i], error));
    r->source.paths = paths->paths;
    r->source.path_count = paths->count;
    DLPK_TRY(settle_output(r, error));
    if (r->classes)
        DLPK_TRY(dlpk_class_list_read(r->classes, classes, error));
    r->source.classes = classes->names;
    r->source.class_ids = classes->ids;
    r->source.class_count = classes->count;

    dlpk_progress progress;
    dlpk_progress_start(&progress, "Listing", "file", r->quiet);
    if (quality_is_idle(&r->build.writer))
        dlpk_listener_note(&progress.listener, "--quality changes nothing here, as no image is "
                                               "encoded with loss; see --encode");
    dlpk_source *source = NULL;
    dlpk_status status = dlpk_source_open(&r->source, &progress.listener, &source, error);
    dlpk_progress_clear(&progress);
    if (status == DLPK_OK)
        status = pack_source(r, source, dlpk_progress_seconds(&progress), error);
    dlpk_source_close(source);
    return status;
}

/* `repeated` has room for twice as many texts as there are arguments. */
static int run(dlpk_call *call, const char **repeated)
{
    request r = {.labels.items = repeated, .columns.items = repeated + call->count};
    int exit_status;
    if (!parse(call, &r, &exit_status))
        return exit_status;
    dlpk_cli_catch_signals();
    dlpk_path_list paths = {0};
    dlpk_class_list classes = {0};
    dlpk_error error;
    dlpk_status status = open_and_pack(&r, &paths, &classes, &error);
    dlpk_path_list_free(&paths);
    dlpk_class_list_free(&classes);
    if (status == DLPK_ERR_CANCELLED)
        dlpk_error_append(&error, "; %s was not written", r.output);
    free(r.part_path);
    return status == DLPK_OK ? DLPK_EXIT_DONE : dlpk_cli_fail(&error);
}

int dlpk_cli_build(dlpk_call *call)
{
    dlpk_error error;
    const char **repeated = dlpk_alloc(2 * (size_t)call->count + 1, sizeof *repeated, &error);
    if (!repeated)
        return dlpk_cli_fail(&error);
    int exit_status = run(call, repeated);
    free(repeated);
    return exit_status;
}
