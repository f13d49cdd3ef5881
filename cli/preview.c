#include "base/names.h"
#include "cli/commands.h"
#include "cli/dataset.h"
#include "cli/print.h"
#include "unpack/sheet.h"

static int preview(dlpk_dataset *dataset, const dlpk_sheet_options *options, const char *path,
                   bool force, bool quiet)
{
    dlpk_sheet sheet = {0};
    dlpk_error error;
    dlpk_status status = dlpk_sheet_draw(dataset, options, &sheet, &error);
    if (status == DLPK_OK)
        status = dlpk_sheet_save(&sheet, path, force, &error);
    dlpk_buffer_free(&sheet.pixels);
    if (status != DLPK_OK)
        return dlpk_cli_fail(&error);
    if (!quiet)
        dlpk_cli_say("Drew %s into %s.", dlpk_words_count(sheet.count, "sample").text, path);
    return DLPK_EXIT_DONE;
}

int dlpk_cli_preview(dlpk_call *call)
{
    dlpk_sheet_options sheet = {0};
    const char *path = NULL;
    uint64_t samples = 16;
    bool force = false, quiet = false;
    const dlpk_option options[] = {
        {"output", 'o', "SHEET.png", "the picture to write", .required = true, .written = true,
         .text = &path},
        {"pipeline", 0, "TEXT", "the steps to apply, joined by |; default: none",
         .text = &sheet.pipeline},
        {"count", 'n', "N", "how many samples to show; default: 16", .number = &samples, .least = 1,
         .most = DLPK_MAX_SHEET_SAMPLES},
        {"seed", 0, "N", "picks the samples and their augmentations; default: 0",
         .number = &sheet.seed, .most = UINT64_MAX},
        DLPK_FILTER_OPTION(&sheet.filter),
        {"force", 'f', .help = "replace a file that is no earlier sheet", .flag = &force},
        {"quiet", 'q', .help = "print only errors", .flag = &quiet},
    };
    const dlpk_usage usage = {
        .command = "preview",
        .synopsis = "DATASET -o SHEET.png",
        .operand = "DATASET",
        .about = "Draws a contact sheet of samples as a loader delivers them, with their class "
                 "names, boxes, masks and skeletons." DLPK_DATASET_HELP,
        .example =
            "dlpack preview train.dlpk -o sheet.png --pipeline 'random_resized_crop(224) | hflip'",
        .options = options,
        .option_count = DLPK_COUNT(options),
    };
    int exit_status;
    dlpk_open_options access;
    if (!dlpk_cli_parse_dataset(&usage, call, &access, &exit_status))
        return exit_status;
    if (!dlpk_has_extension(path, ".png"))
        return dlpk_cli_misuse("preview", "the sheet is a PNG, so its name must end in .png");
    exit_status = dlpk_cli_check_pipeline("preview", sheet.pipeline);
    if (exit_status != DLPK_EXIT_DONE)
        return exit_status;
    dlpk_dataset *dataset;
    dlpk_error error;
    if (dlpk_cli_open(call, access, &dataset, &error) != DLPK_OK)
        return dlpk_cli_fail(&error);
    sheet.count = (uint32_t)samples;
    exit_status = preview(dataset, &sheet, path, force, quiet);
    dlpk_cli_close_dataset(dataset);
    return exit_status;
}
