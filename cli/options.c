#include "cli/options.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/names.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/help.h"
#include "cli/print.h"
#include "format/remote/url.h"
#include "transform/pipeline.h"

static const dlpk_synonym synonyms[] = {
    {"overwrite", "force"},     {"jobs", "threads"},    {"workers", "threads"},
    {"num-workers", "threads"}, {"format", "from"},     {"format", "to"},
    {"annotations", "labels"},  {"silent", "quiet"},    {"transform", "pipeline"},
    {"where", "filter"},        {"resize", "max-side"},
};

int dlpk_cli_misuse(const char *command, const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    dlpk_cli_say("dlpack: %s", message);
    dlpk_cli_say("Try 'dlpack %s%s--help'.", command ? command : "", command ? " " : "");
    return DLPK_EXIT_USAGE;
}

static dlpk_value_name join_choices(const char *const *choices)
{
    dlpk_value_name out = {""};
    for (size_t i = 0, size = 0; choices[i] && size < sizeof out.text; i++)
        size += snprintf(out.text + size, sizeof out.text - size, "%s%s", i ? "|" : "", choices[i]);
    return out;
}

dlpk_value_name dlpk_option_value(const dlpk_option *option)
{
    return join_choices(option->choice ? option->choices : (const char *[]){option->value, NULL});
}

dlpk_path_kind dlpk_option_path(const dlpk_option *option)
{
    const char *value = option->value ? option->value : "";
    if (strcmp(value, "DIR") == 0)
        return DLPK_PATH_FOLDER;
    bool is_path = strcmp(value, "PATH") == 0 || strcmp(value, "FILE") == 0 ||
                   strcmp(value, "PACK") == 0 || strchr(value, '.');
    return is_path ? DLPK_PATH_ANY : DLPK_PATH_NONE;
}

static int store_number(const char *command, const dlpk_option *option, const char *value)
{
    char *end;
    errno = 0;
    uint64_t number = strtoull(value, &end, 10);
    if (value[0] < '0' || value[0] > '9' || *end || errno || number < option->least ||
        number > option->most)
        return dlpk_cli_misuse(
            command, "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
            option->name, option->least, option->most, value);
    *option->number = number;
    return DLPK_EXIT_DONE;
}

/* `dashes` and `name` say what takes the value. */
static int choose(const char *command, const char *dashes, const char *name,
                  const char *const *choices, const char *value, int *out)
{
    dlpk_nearest nearest = {.word = value, .size = strlen(value)};
    for (int i = 0; choices[i]; i++) {
        if (strcmp(choices[i], value) == 0) {
            *out = i;
            return DLPK_EXIT_DONE;
        }
        dlpk_nearest_offer(&nearest, choices[i]);
    }
    if (nearest.best)
        return dlpk_cli_misuse(command, "%s%s takes %s, not '%s'; did you mean '%s'?", dashes, name,
                               join_choices(choices).text, value, nearest.best);
    return dlpk_cli_misuse(command, "%s%s takes %s, not '%s'", dashes, name,
                           join_choices(choices).text, value);
}

static int store_value(const char *command, const dlpk_option *option, const char *value)
{
    if (!value || !*value)
        return dlpk_cli_misuse(command, "--%s needs a value", option->name);
    if (option->written && dlpk_is_url(value))
        return dlpk_cli_misuse(command, "--%s must be a local path, as dlpack writes to no server",
                               option->name);
    if (option->written && strcmp(value, "-") == 0)
        return dlpk_cli_misuse(command, "--%s cannot be standard output; name a %s", option->name,
                               dlpk_option_path(option) == DLPK_PATH_FOLDER ? "folder" : "file");
    if (option->once && *option->text)
        return dlpk_cli_misuse(command, "--%s may be given only once", option->name);
    if (option->number)
        return store_number(command, option, value);
    if (option->choice)
        return choose(command, "--", option->name, option->choices, value, option->choice);
    if (option->texts)
        option->texts->items[option->texts->count++] = value;
    else
        *option->text = value;
    return DLPK_EXIT_DONE;
}

static const dlpk_option *find_long(const dlpk_usage *usage, const char *word,
                                    const char **attached)
{
    size_t size = strcspn(word, "=");
    *attached = word[size] ? word + size + 1 : NULL;
    for (size_t i = 0; i < usage->option_count; i++)
        if (strlen(usage->options[i].name) == size &&
            memcmp(usage->options[i].name, word, size) == 0)
            return &usage->options[i];
    return NULL;
}

/* In a bundle such as -qfoOUT, sets the flags that come before the last option. */
static const dlpk_option *find_short(const dlpk_usage *usage, const char *letters,
                                     const char **attached)
{
    for (size_t i = 0; i < usage->option_count; i++) {
        const dlpk_option *option = &usage->options[i];
        if (option->letter != letters[0])
            continue;
        if (option->flag && letters[1]) {
            *option->flag = true;
            return find_short(usage, letters + 1, attached);
        }
        *attached = letters[1] ? letters + 1 + (letters[1] == '=') : NULL;
        return option;
    }
    return NULL;
}

/* "-output" and "-force" are long options that lack a dash, not bundles. */
static const dlpk_option *find_option(const dlpk_usage *usage, const char *argument,
                                      const char **attached)
{
    if (argument[1] == '-')
        return find_long(usage, argument + 2, attached);
    return find_long(usage, argument + 1, attached) ? NULL
                                                    : find_short(usage, argument + 1, attached);
}

/* Returns NULL if no option is near. */
static const char *guess_option(const dlpk_usage *usage, const char *word)
{
    dlpk_nearest nearest = {.word = word, .size = strcspn(word, "=")};
    const char *attached;
    for (size_t i = 0; i < DLPK_COUNT(synonyms); i++)
        if (strlen(synonyms[i].word) == nearest.size &&
            memcmp(synonyms[i].word, word, nearest.size) == 0 &&
            find_long(usage, synonyms[i].name, &attached))
            return synonyms[i].name;
    /* Other tools take the start of a name for the name. */
    for (size_t i = 0; i < usage->option_count; i++) {
        if (nearest.size >= 3 && strncmp(usage->options[i].name, word, nearest.size) == 0)
            return usage->options[i].name;
        dlpk_nearest_offer(&nearest, usage->options[i].name);
    }
    dlpk_nearest_offer(&nearest, "help");
    return nearest.best;
}

/* Its value is not repeated, as a URL may hold secrets. */
static int refuse_unknown(const dlpk_usage *usage, const char *argument)
{
    const char *guess = guess_option(usage, argument + strspn(argument, "-"));
    int size = (int)strcspn(argument, "=");
    if (guess)
        return dlpk_cli_misuse(usage->command, "unknown option '%.*s'; did you mean '--%s'?", size,
                               argument, guess);
    return dlpk_cli_misuse(usage->command, "unknown option '%.*s'", size, argument);
}

/* "-o --force" and "-o -f" have a forgotten value far more often than a file of that name. */
static bool looks_like_option(const dlpk_usage *usage, const char *argument)
{
    if (argument[0] != '-' || !argument[1])
        return false;
    for (size_t i = 0; i < usage->option_count; i++)
        if (argument[1] == usage->options[i].letter && !argument[2])
            return true;
    return argument[1] == '-';
}

/* Whether the argument after --json is meant for the output. It may also be a COCO source. */
static bool looks_like_json_output(const char *argument, int operands_before)
{
    return (dlpk_has_extension(argument, ".json") || dlpk_has_extension(argument, ".jsonl")) &&
           (operands_before > 0 || access(argument, F_OK) != 0);
}

/* Advances `*at` if it takes the following argument as the value. */
static int parse_option(const dlpk_usage *usage, const dlpk_call *call, int operands, int *at)
{
    const char *value = NULL, *next = *at + 1 < call->count ? call->arguments[*at + 1] : NULL;
    const dlpk_option *option = find_option(usage, call->arguments[*at], &value);
    if (!option)
        return refuse_unknown(usage, call->arguments[*at]);
    if (strcmp(option->name, "json") == 0 &&
        (value || (next && looks_like_json_output(next, operands))))
        return dlpk_cli_misuse(usage->command, "--json takes no value, and prints to standard "
                                               "output; for a file, end with: --json > FILE");
    if (option->flag) {
        if (value)
            return dlpk_cli_misuse(usage->command, "--%s takes no value", option->name);
        *option->flag = true;
        return DLPK_EXIT_DONE;
    }
    if (!value && next && !looks_like_option(usage, next))
        value = call->arguments[++*at];
    return store_value(usage->command, option, value);
}

static int check_complete(const dlpk_usage *usage, int operand_count)
{
    if (usage->operand && operand_count == 0)
        return dlpk_cli_misuse(usage->command, "%s needs a %s, as in: dlpack %s %s", usage->command,
                               usage->operand, usage->command, usage->synopsis);
    if (usage->words ? operand_count > 1 : !usage->operand && operand_count > 0)
        return dlpk_cli_misuse(usage->command, "too many arguments for %s", usage->command);
    for (size_t i = 0; i < usage->option_count; i++) {
        const dlpk_option *option = &usage->options[i];
        if (option->required && !*option->text)
            return dlpk_cli_misuse(usage->command, "%s needs --%s, as in: dlpack %s %s",
                                   usage->command, option->name, usage->command, usage->synopsis);
    }
    return DLPK_EXIT_DONE;
}

static bool wants_help(const dlpk_call *call)
{
    for (int i = 0; i < call->count && strcmp(call->arguments[i], "--") != 0; i++)
        if (strcmp(call->arguments[i], "--help") == 0 || strcmp(call->arguments[i], "-h") == 0)
            return true;
    return false;
}

bool dlpk_cli_parse(const dlpk_usage *usage, dlpk_call *call, int *exit_status)
{
    *exit_status = DLPK_EXIT_DONE;
    if (call->describe || wants_help(call)) {
        (call->describe ? call->describe : dlpk_cli_print_usage)(usage);
        return false;
    }
    char **arguments = call->arguments;
    int operands = 0;
    bool options_ended = false;
    for (int at = 0; at < call->count && *exit_status == DLPK_EXIT_DONE; at++) {
        if (options_ended || arguments[at][0] != '-' || !arguments[at][1])
            arguments[operands++] = arguments[at];
        else if (strcmp(arguments[at], "--") == 0)
            options_ended = true;
        else
            *exit_status = parse_option(usage, call, operands, &at);
    }
    call->count = operands;
    if (*exit_status == DLPK_EXIT_DONE)
        *exit_status = check_complete(usage, operands);
    return *exit_status == DLPK_EXIT_DONE;
}

bool dlpk_cli_parse_word(const dlpk_usage *usage, dlpk_call *call, int *chosen, int *exit_status)
{
    *chosen = -1;
    if (!dlpk_cli_parse(usage, call, exit_status))
        return false;
    if (call->count > 0)
        *exit_status =
            choose(usage->command, "", usage->command, usage->words, call->arguments[0], chosen);
    return *exit_status == DLPK_EXIT_DONE;
}

int dlpk_cli_check_pipeline(const char *command, const char *text)
{
    dlpk_error error;
    dlpk_pipeline *pipeline;
    dlpk_status status = dlpk_pipeline_create(text, (dlpk_pixel_format){0}, &pipeline, &error);
    if (status == DLPK_ERR_MEMORY)
        return dlpk_cli_fail(&error);
    if (status != DLPK_OK)
        return dlpk_cli_misuse(command, "%s", error.message);
    dlpk_pipeline_destroy(pipeline);
    return DLPK_EXIT_DONE;
}
