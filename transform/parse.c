#include "transform/parse.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

/* Where `p` is kept for the steps that do not list it. */
#define SPARE_PARAMETER (DLPK_MAX_PARAMETERS - 1)

static const dlpk_parameter usual_probability = {"p", &dlpk_probability_type, "1"};

static bool at(const dlpk_lexer *lexer, const char *text)
{
    return dlpk_token_is(&lexer->token, text);
}

static void suggest(dlpk_error *error, const dlpk_nearest *nearest)
{
    if (nearest->best)
        dlpk_error_append(error, "; did you mean '%s'?", nearest->best);
}

/* ---- Values ---------------------------------------------------------------------------------- */

/* Reads a word in lower case, so that Python's True, "edge" and InterpolationMode.BICUBIC work. */
static dlpk_status read_word(dlpk_lexer *lexer, char *word, size_t capacity)
{
    for (;;) {
        dlpk_token_copy(&lexer->token, word, capacity);
        DLPK_TRY(dlpk_lexer_next(lexer));
        if (!at(lexer, "."))
            break;
        DLPK_TRY(dlpk_lexer_next(lexer));
    }
    for (char *c = word; *c; c++)
        *c = (char)(*c >= 'A' && *c <= 'Z' ? *c - 'A' + 'a' : *c);
    return DLPK_OK;
}

static dlpk_status read_number(dlpk_lexer *lexer, double *out)
{
    if (lexer->token.kind != DLPK_TOKEN_NUMBER)
        return dlpk_lexer_unexpected(lexer, "a number");
    *out = lexer->token.number;
    DLPK_TRY(dlpk_lexer_next(lexer));
    if (!at(lexer, "/"))
        return DLPK_OK;
    DLPK_TRY(dlpk_lexer_next(lexer));
    if (lexer->token.kind != DLPK_TOKEN_NUMBER || lexer->token.number == 0)
        return dlpk_lexer_unexpected(lexer, "a number to divide by");
    *out /= lexer->token.number;
    return dlpk_lexer_next(lexer);
}

/* Moves on to the next entry of a list, or to its end. */
static dlpk_status pass_comma(dlpk_lexer *lexer, const char *close)
{
    if (at(lexer, ","))
        return dlpk_lexer_next(lexer);
    if (at(lexer, close))
        return DLPK_OK;
    char expected[] = "',' or '?'";
    *strchr(expected, '?') = *close;
    return dlpk_lexer_unexpected(lexer, expected);
}

/* A list that is too long gets a count of one more than fits. */
static dlpk_status read_numbers(dlpk_lexer *lexer, dlpk_argument *out)
{
    if (!at(lexer, "(") && !at(lexer, "[")) {
        out->count = 1;
        return read_number(lexer, &out->number[0]);
    }
    const char *close = at(lexer, "(") ? ")" : "]";
    DLPK_TRY(dlpk_lexer_next(lexer));
    do {
        if (out->count++ == DLPK_MAX_NUMBERS)
            return DLPK_OK;
        DLPK_TRY(read_number(lexer, &out->number[out->count - 1]));
        DLPK_TRY(pass_comma(lexer, close));
    } while (!at(lexer, close));
    return dlpk_lexer_next(lexer);
}

static dlpk_status read_class(dlpk_lexer *lexer, dlpk_token *out)
{
    *out = lexer->token;
    bool is_whole = out->number == floor(out->number) && fabs(out->number) < 0x1p53;
    if (out->kind == DLPK_TOKEN_END || out->kind == DLPK_TOKEN_SYMBOL || !is_whole)
        return dlpk_lexer_unexpected(lexer, "a class, by its name or a whole number");
    return dlpk_lexer_next(lexer);
}

dlpk_status dlpk_parse_map_entry(dlpk_lexer *lexer, dlpk_token *from, dlpk_token *to)
{
    DLPK_TRY(read_class(lexer, from));
    if (!at(lexer, ":"))
        return dlpk_lexer_unexpected(lexer, "':'");
    DLPK_TRY(dlpk_lexer_next(lexer));
    DLPK_TRY(read_class(lexer, to));
    return pass_comma(lexer, "}");
}

/* What its names stand for is not known yet, so a map is only checked here, and read again later.
 */
static dlpk_status pass_map(dlpk_lexer *lexer, dlpk_argument *out)
{
    out->start = lexer->token;
    DLPK_TRY(dlpk_lexer_next(lexer));
    do {
        dlpk_token from, to;
        DLPK_TRY(dlpk_parse_map_entry(lexer, &from, &to));
    } while (!at(lexer, "}"));
    return dlpk_lexer_next(lexer);
}

dlpk_status dlpk_parse_classes(dlpk_lexer *lexer, dlpk_class_visitor *visit, void *context)
{
    const char *close = at(lexer, "(") ? ")" : at(lexer, "[") ? "]" : NULL;
    if (close)
        DLPK_TRY(dlpk_lexer_next(lexer));
    do {
        dlpk_token class;
        DLPK_TRY(read_class(lexer, &class));
        if (visit)
            DLPK_TRY(visit(context, &class));
        if (!close)
            return DLPK_OK;
        DLPK_TRY(pass_comma(lexer, close));
    } while (!at(lexer, close));
    return dlpk_lexer_next(lexer);
}

static bool numbers_suit(const dlpk_argument *argument, const dlpk_type *type)
{
    if (!(type->counts >> argument->count & 1))
        return false;
    for (int i = 0; i < argument->count; i++) {
        double number = argument->number[i];
        if (number < type->min || number > type->max || (type->whole && number != floor(number)) ||
            (type->rising && i > 0 && number < argument->number[i - 1]))
            return false;
    }
    return true;
}

static bool word_suits(const char *word, const dlpk_type *type, dlpk_argument *out,
                       dlpk_nearest *nearest)
{
    *nearest = (dlpk_nearest){.word = word, .size = strlen(word)};
    for (const dlpk_choice *choice = type->choices; choice && choice->name; choice++) {
        if (strcmp(word, choice->name) == 0) {
            out->number[out->count++] = choice->value;
            out->is_choice = true;
            return true;
        }
        dlpk_nearest_offer(nearest, choice->name);
    }
    return strcmp(word, "none") == 0 && numbers_suit(out, type);
}

/* On a value that does not suit, `hint` is added to the message. */
static dlpk_status read_value(dlpk_lexer *lexer, const dlpk_step *step,
                              const dlpk_parameter *parameter, const char *hint, dlpk_argument *out)
{
    dlpk_token start = lexer->token;
    dlpk_nearest nearest = {0};
    char word[64];
    bool suits = false;
    if (parameter->type->takes_classes && !at(lexer, "none") && !at(lexer, "None")) {
        out->start = start;
        return dlpk_parse_classes(lexer, NULL, NULL);
    }
    if (start.kind == DLPK_TOKEN_NAME || start.kind == DLPK_TOKEN_STRING) {
        DLPK_TRY(read_word(lexer, word, sizeof word));
        suits = word_suits(word, parameter->type, out, &nearest);
    } else if (parameter->type->takes_map && at(lexer, "{")) {
        return pass_map(lexer, out);
    } else if (parameter->type->counts > DLPK_NONE) {
        DLPK_TRY(read_numbers(lexer, out));
        suits = numbers_suit(out, parameter->type);
    }
    if (!suits) {
        dlpk_status status = dlpk_lexer_fail(lexer, &start, "%s: %s must be %s%s", step->kind->name,
                                             parameter->name, parameter->type->description, hint);
        suggest(lexer->error, &nearest);
        return status;
    }
    for (int i = 1; i < DLPK_MAX_NUMBERS && out->count == 1; i++)
        out->number[i] = out->number[0];
    return DLPK_OK;
}

/* ---- Arguments ------------------------------------------------------------------------------- */

static int probability_index(const dlpk_step_kind *kind)
{
    int index = 0;
    while (index < SPARE_PARAMETER && kind->parameters[index].type != &dlpk_probability_type)
        index++;
    return index;
}

/* NULL where the step has none. */
static const dlpk_parameter *parameter_at(const dlpk_step_kind *kind, int index)
{
    if (kind->parameters[index].name)
        return &kind->parameters[index];
    return index == probability_index(kind) ? &usual_probability : NULL;
}

static bool at_keyword(const dlpk_lexer *lexer)
{
    dlpk_lexer ahead = *lexer;
    return lexer->token.kind == DLPK_TOKEN_NAME && dlpk_lexer_next(&ahead) == DLPK_OK &&
           at(&ahead, "=");
}

static dlpk_status refuse_keyword(const dlpk_lexer *lexer, const dlpk_step_kind *kind)
{
    const dlpk_token *name = &lexer->token;
    dlpk_nearest nearest = {.word = name->text, .size = name->size};
    dlpk_status status = dlpk_lexer_fail(lexer, name, "%s has no argument '%.*s', only", kind->name,
                                         DLPK_TOKEN_TEXT(name));
    for (int index = 0, listed = 0; index < DLPK_MAX_PARAMETERS; index++) {
        const dlpk_parameter *parameter = parameter_at(kind, index);
        if (parameter) {
            dlpk_error_append(lexer->error, "%s %s", listed++ ? "," : "", parameter->name);
            dlpk_nearest_offer(&nearest, parameter->name);
        }
    }
    suggest(lexer->error, &nearest);
    return status;
}

static dlpk_status read_named_argument(dlpk_lexer *lexer, dlpk_step *step)
{
    for (int index = 0; index < DLPK_MAX_PARAMETERS; index++) {
        const dlpk_parameter *parameter = parameter_at(step->kind, index);
        if (!parameter || !at(lexer, parameter->name))
            continue;
        if (step->arguments[index].given)
            return dlpk_lexer_fail(lexer, &lexer->token, "%s: %s is given twice", step->kind->name,
                                   parameter->name);
        step->arguments[index].given = true;
        DLPK_TRY(dlpk_lexer_next(lexer));
        DLPK_TRY(dlpk_lexer_next(lexer));
        return read_value(lexer, step, parameter, "", &step->arguments[index]);
    }
    return refuse_keyword(lexer, step->kind);
}

static dlpk_status read_positional_argument(dlpk_lexer *lexer, dlpk_step *step, int index)
{
    const dlpk_parameter *parameters = step->kind->parameters;
    bool splits_size = index == 1 && lexer->token.kind == DLPK_TOKEN_NUMBER &&
                       step->arguments[0].count == 1 && parameters[0].type->whole &&
                       parameters[0].type->counts & DLPK_TWO;
    const char *hint = splits_size ? "; two sides go in brackets, as in ((224, 320))" : "";
    if (!parameters[index].name)
        return dlpk_lexer_fail(lexer, &lexer->token, "%s has too many arguments%s",
                               step->kind->name, hint);
    step->arguments[index].given = true;
    return read_value(lexer, step, &parameters[index], hint, &step->arguments[index]);
}

static dlpk_status fill_in_defaults(const dlpk_lexer *lexer, dlpk_step *step)
{
    for (int index = 0; index < DLPK_MAX_PARAMETERS; index++) {
        const dlpk_parameter *parameter = parameter_at(step->kind, index);
        if (!parameter || step->arguments[index].given)
            continue;
        if (!parameter->fallback)
            return dlpk_lexer_fail(lexer, &step->name, "%s needs a %s", step->kind->name,
                                   parameter->name);
        dlpk_lexer fallback;
        DLPK_TRY(dlpk_lexer_start(&fallback, lexer->language, parameter->fallback, lexer->error));
        DLPK_TRY(read_value(&fallback, step, parameter, "", &step->arguments[index]));
    }
    step->probability = step->arguments[probability_index(step->kind)].number[0];
    return DLPK_OK;
}

/* ---- Steps ----------------------------------------------------------------------------------- */

static dlpk_status read_chain(dlpk_lexer *lexer, dlpk_steps *steps, dlpk_step **first);

static dlpk_status read_arguments(dlpk_lexer *lexer, dlpk_steps *steps, dlpk_step *step)
{
    dlpk_step **option = &step->first_option;
    bool named = false;
    DLPK_TRY(dlpk_lexer_next(lexer));
    for (int index = 0; !at(lexer, ")"); index++) {
        if (at_keyword(lexer)) {
            named = true;
            DLPK_TRY(read_named_argument(lexer, step));
        } else if (named || lexer->token.kind == DLPK_TOKEN_END) {
            return dlpk_lexer_unexpected(lexer, named ? "name=value or ')'" : "a value or ')'");
        } else if (step->kind->scope != DLPK_ON_OPTIONS) {
            DLPK_TRY(read_positional_argument(lexer, step, index));
        } else {
            DLPK_TRY(read_chain(lexer, steps, option));
            option = &(*option)->next_option;
            step->option_count++;
        }
        DLPK_TRY(pass_comma(lexer, ")"));
    }
    return dlpk_lexer_next(lexer);
}

static dlpk_status find_kind(const dlpk_lexer *lexer, const dlpk_step_kind **out)
{
    const dlpk_token *name = &lexer->token;
    if (name->kind != DLPK_TOKEN_NAME)
        return dlpk_lexer_unexpected(lexer, "the name of a step");
    dlpk_nearest nearest = {.word = name->text, .size = name->size};
    for (size_t i = 0; (*out = dlpk_step_kind_at(i)); i++) {
        if (at(lexer, (*out)->name))
            return DLPK_OK;
        dlpk_nearest_offer(&nearest, (*out)->name);
    }
    (void)dlpk_lexer_fail(lexer, name, "there is no step '%.*s'", DLPK_TOKEN_TEXT(name));
    suggest(lexer->error, &nearest);
    for (size_t i = 0; dlpk_step_kind_at(i) && !nearest.best; i++)
        dlpk_error_append(lexer->error, "%s %s", i == 0 ? ", only" : ",",
                          dlpk_step_kind_at(i)->name);
    return DLPK_ERR_ARGUMENT;
}

/* The limit on steps also bounds the recursion. */
static dlpk_status read_step(dlpk_lexer *lexer, dlpk_steps *steps, dlpk_step **out)
{
    if (steps->count == DLPK_MAX_STEPS)
        return dlpk_lexer_fail(lexer, &lexer->token, "a pipeline may have at most %d steps",
                               DLPK_MAX_STEPS);
    dlpk_step *step = *out = &steps->step[steps->count++];
    step->name = lexer->token;
    DLPK_TRY(find_kind(lexer, &step->kind));
    DLPK_TRY(dlpk_lexer_next(lexer));
    if (at(lexer, "("))
        DLPK_TRY(read_arguments(lexer, steps, step));
    if (step->kind->scope == DLPK_ON_OPTIONS && step->option_count == 0)
        return dlpk_lexer_fail(lexer, &step->name,
                               "one_of needs steps to choose from, as in one_of(hflip, vflip)");
    return fill_in_defaults(lexer, step);
}

static dlpk_status read_chain(dlpk_lexer *lexer, dlpk_steps *steps, dlpk_step **first)
{
    for (dlpk_step **link = first;; link = &(*link)->next) {
        DLPK_TRY(read_step(lexer, steps, link));
        if (!at(lexer, "|"))
            return DLPK_OK;
        DLPK_TRY(dlpk_lexer_next(lexer));
    }
}

dlpk_status dlpk_parse_steps(dlpk_lexer *lexer, dlpk_steps *out)
{
    dlpk_step *first;
    if (lexer->token.kind != DLPK_TOKEN_END)
        DLPK_TRY(read_chain(lexer, out, &first));
    if (lexer->token.kind != DLPK_TOKEN_END)
        return dlpk_lexer_unexpected(lexer, "'|' before the next step");
    return DLPK_OK;
}
