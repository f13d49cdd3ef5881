#include "format/remote/aws_file.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "format/remote/settings.h"

enum { LARGEST_FILE = 16 << 20 };

/* A section's heading is a setting without a name. */
typedef struct setting {
    dlpk_piece heading, parent, name;
    const char *value;
} setting;

typedef struct parser {
    dlpk_aws_file *file;
    setting outer; /* the last setting that was not nested */
    size_t outer_indent;
} parser;

static dlpk_piece trimmed(const char *start, const char *end)
{
    return dlpk_piece_trim((dlpk_piece){start, (size_t)(end - start)});
}

/* As in most of AWS's SDKs, a comment may follow a value after white space. */
static const char *end_value(char *start, bool is_command)
{
    char *end = start;
    while (*end && (is_command || !strchr(" \t", *end) || (end[1] != '#' && end[1] != ';')))
        end++;
    dlpk_piece value = trimmed(start, end);
    start[value.text - start + value.size] = '\0';
    return value.text;
}

static dlpk_status read_line(parser *p, char *line, size_t number, dlpk_error *error)
{
    size_t indent = strspn(line, " \t");
    char *start = line + indent, *mark = strpbrk(start, *start == '[' ? "]" : "=:");
    if (strchr("#;\r", *start))
        return DLPK_OK;
    if (!mark || (*start != '[' && !p->outer.heading.text))
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "%s: line %zu is neither a [section] nor a 'name = value' within one; "
                         "mend it, and save the file as UTF-8",
                         p->file->path, number);
    setting found = {.heading = p->outer.heading, .value = ""};
    if (*start == '[') {
        found.heading = trimmed(start + 1, mark);
    } else {
        found.name = trimmed(start, mark);
        found.value = end_value(mark + 1, dlpk_piece_is(found.name, "credential_process"));
        if (p->outer.name.size && !*p->outer.value && indent > p->outer_indent)
            found.parent = p->outer.name;
    }
    if (!found.parent.size) {
        p->outer = found;
        p->outer_indent = indent;
    }
    return dlpk_buffer_append(&p->file->settings, &found, sizeof found, error);
}

dlpk_status dlpk_aws_file_read(dlpk_aws_file *file, const char *variable, const char *name,
                               dlpk_error *error)
{
    const char *given = dlpk_variable(variable), *home = dlpk_variable("HOME");
    if (!home)
        home = "~";
    if (!given)
        file->path = dlpk_format(error, "%s/.aws/%s", home, name);
    else if (strncmp(given, "~/", 2) == 0)
        file->path = dlpk_format(error, "%s%s", home, given + 1);
    else
        file->path = dlpk_strdup(given, error);
    if (!file->path)
        return DLPK_ERR_MEMORY;
    struct stat info;
    DLPK_TRY(dlpk_file_look(file->path, &info, error));
    if (!S_ISREG(info.st_mode))
        return DLPK_OK;
    DLPK_TRY(dlpk_file_read_all(file->path, LARGEST_FILE, &file->text, error));
    parser p = {.file = file, .outer.value = ""};
    char *rest = (char *)file->text.data;
    rest += strncmp(rest, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    for (size_t number = 1; *rest; number++) {
        char *line = rest, *end = line + strcspn(line, "\r\n");
        rest = end + (*end != '\0') + (*end == '\r' && end[1] == '\n');
        *end = '\0';
        DLPK_TRY(read_line(&p, line, number, error));
    }
    return DLPK_OK;
}

void dlpk_aws_file_free(dlpk_aws_file *file)
{
    free(file->path);
    dlpk_buffer_free(&file->text);
    dlpk_buffer_free(&file->settings);
}

static bool is_heading(dlpk_piece heading, const char *kind, const char *section)
{
    size_t size = strlen(kind);
    if (size > 0) {
        if (heading.size <= size || memcmp(heading.text, kind, size) != 0 ||
            !strchr(" \t", heading.text[size]))
            return false;
        heading = trimmed(heading.text + size, heading.text + heading.size);
        if (heading.size >= 2 && strchr("\"'", *heading.text))
            heading = (dlpk_piece){heading.text + 1, heading.size - 2};
    }
    return heading.size == strlen(section) && memcmp(heading.text, section, heading.size) == 0;
}

static const setting *find(const dlpk_aws_file *file, const char *kind, const char *section,
                           const char *parent, const char *name)
{
    const setting *all = (const setting *)file->settings.data;
    for (size_t i = file->settings.size / sizeof *all; i-- > 0;) {
        if (dlpk_piece_is(all[i].name, name) && dlpk_piece_is(all[i].parent, parent) &&
            is_heading(all[i].heading, kind, section))
            return &all[i];
    }
    return NULL;
}

bool dlpk_aws_file_has(const dlpk_aws_file *file, const char *kind, const char *section)
{
    return find(file, kind, section, "", "") != NULL;
}

const char *dlpk_aws_file_get(const dlpk_aws_file *file, const char *kind, const char *section,
                              const char *parent, const char *name)
{
    const setting *found = find(file, kind, section, parent, name);
    return found && *found->value ? found->value : NULL;
}
