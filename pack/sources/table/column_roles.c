#include "pack/sources/table/column_roles.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "pack/sources/text/text_number.h"

/* The first word is the role's own name. The words are plain names, the likeliest first. */
static const char *const words[DLPK_COLUMN_ROLE_COUNT] = {
    [DLPK_COLUMN_FIELD] = "field",
    [DLPK_COLUMN_TEXT] =
        ("text caption captions description prompt sentence title comment question "
         "answer transcript note notes"),
    [DLPK_COLUMN_SKIP] = "skip",
    [DLPK_COLUMN_FILE] =
        ("file filename filepath path imagepath imagename imagefile imagefilename "
         "imgpath imgname fname image img photo picture filenames filepaths images "
         "imageid imgid id"),
    [DLPK_COLUMN_LABEL] = ("label class category classname labelname categoryname classid "
                           "categoryid labelid cls target"),
    [DLPK_COLUMN_LABELS] = "labels tags multilabel classes categories",
    [DLPK_COLUMN_SPLIT] = "split subset set partition dataset",
    [DLPK_COLUMN_X1] = "x1 xmin minx left xtl x0 x",
    [DLPK_COLUMN_Y1] = "y1 ymin miny top ytl y0 y",
    [DLPK_COLUMN_X2] = "x2 xmax maxx right xbr",
    [DLPK_COLUMN_Y2] = "y2 ymax maxy bottom ybr",
    [DLPK_COLUMN_CX] = "cx xcenter xcentre centerx centrex xc",
    [DLPK_COLUMN_CY] = "cy ycenter ycentre centery centrey yc",
    [DLPK_COLUMN_W] = "w bboxwidth boxwidth",
    [DLPK_COLUMN_H] = "h bboxheight boxheight",
    [DLPK_COLUMN_XYXY] = "xyxy",
    [DLPK_COLUMN_XYWH] = "xywh bbox bboxes box boxes boundingbox",
    [DLPK_COLUMN_CXCYWH] = "cxcywh",
    [DLPK_COLUMN_WIDTH] = "width imagewidth imgwidth",
    [DLPK_COLUMN_HEIGHT] = "height imageheight imgheight",
    [DLPK_COLUMN_DIFFICULT] = "difficult",
    [DLPK_COLUMN_ISCROWD] = "iscrowd",
    [DLPK_COLUMN_AREA] = "area",
};

dlpk_plain_name dlpk_plain_name_of(const char *name)
{
    dlpk_plain_name plain = {""};
    for (size_t used = 0; *name && used + 1 < sizeof plain.text; name++)
        if (isalnum((unsigned char)*name) || (unsigned char)*name >= 0x80)
            plain.text[used++] = (char)tolower((unsigned char)*name);
    return plain;
}

static dlpk_column_role look_up(const char *plain, size_t *rank)
{
    for (dlpk_column_role role = 0; role < DLPK_COLUMN_ROLE_COUNT; role++) {
        *rank = 0;
        for (const char *word = words[role]; *word; ++*rank) {
            size_t size = strcspn(word, " ");
            if (size == strlen(plain) && strncmp(word, plain, size) == 0)
                return role;
            word += size + (word[size] == ' ');
        }
    }
    return DLPK_COLUMN_ROLE_COUNT;
}

dlpk_column_role dlpk_column_role_suggested(const char *name, size_t *rank)
{
    static const char *const prefixes[] = {"", "objects", "objectsbbox", "bbox", "box", "roi"};
    dlpk_plain_name plain = dlpk_plain_name_of(name);
    for (size_t i = 0; i < DLPK_COUNT(prefixes); i++) {
        size_t size = strlen(prefixes[i]);
        if (strncmp(plain.text, prefixes[i], size) != 0)
            continue;
        dlpk_column_role role = look_up(plain.text + size, rank);
        if (role == DLPK_COLUMN_SKIP || role == DLPK_COLUMN_ROLE_COUNT ||
            (i > 0 && role == DLPK_COLUMN_FILE))
            continue;
        if (i > 0 && (role == DLPK_COLUMN_WIDTH || role == DLPK_COLUMN_HEIGHT))
            return role == DLPK_COLUMN_WIDTH ? DLPK_COLUMN_W : DLPK_COLUMN_H;
        return role;
    }
    return DLPK_COLUMN_FIELD;
}

dlpk_status dlpk_column_option_parse(const char *option, dlpk_column_role *role, const char **name,
                                     dlpk_error *error)
{
    char word[64] = "";
    size_t size = strcspn(option, "="), rank;
    memcpy(word, option, DLPK_MIN(size, sizeof word - 1));
    *role = look_up(dlpk_plain_name_of(word).text, &rank);
    if (!option[size] || !option[size + 1] || *role == DLPK_COLUMN_ROLE_COUNT)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "--column %s: write ROLE=NAME, with a column's name or number and one of "
                         "the roles file, label, labels, x1, y1, x2, y2, cx, cy, w, h, xyxy, xywh, "
                         "cxcywh, width, height, difficult, iscrowd, area, split, text, field and "
                         "skip",
                         option);
    *name = option + size + 1;
    return DLPK_OK;
}

bool dlpk_column_is_meant(const char *wanted, const char *name, size_t position)
{
    int64_t number;
    return strcasecmp(wanted, name) == 0 ||
           (dlpk_text_to_integer(wanted, &number) && (size_t)number == position);
}
