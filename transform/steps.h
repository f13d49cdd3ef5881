/* The steps of the pipeline language. A new one is an entry and a function in steps.c. */
#ifndef DLPK_TRANSFORM_STEPS_H
#define DLPK_TRANSFORM_STEPS_H

#include "base/lexer.h"
#include "base/random.h"
#include "transform/geometry.h"
#include "transform/values.h"

#define DLPK_MAX_STEPS 64
#define DLPK_MAX_PARAMETERS 6
#define DLPK_MAX_NUMBERS 4
#define DLPK_MAX_NORMALIZATIONS 4

typedef struct dlpk_choice {
    const char *name; /* NULL ends a list */
    int value;
} dlpk_choice;

/* What an argument may be: one of `choices`, or else numbers. */
typedef struct dlpk_type {
    const char *description; /* completes "must be" */
    const dlpk_choice *choices;
    unsigned counts; /* bit n: n numbers will do; bit 0 stands for `none` */
    double min, max;
    bool whole, rising;
} dlpk_type;

typedef struct dlpk_parameter {
    const char *name;
    const dlpk_type *type;
    const char *fallback; /* as a user would write it; NULL if the argument is required */
} dlpk_parameter;

/* A choice is its value. A single number is repeated through all of `number`. */
typedef struct dlpk_argument {
    double number[DLPK_MAX_NUMBERS];
    int count;
    bool given;
} dlpk_argument;

typedef struct dlpk_step dlpk_step;

/* What is known of the picture at some point of a pipeline, before any sample is seen. */
typedef struct dlpk_outlook {
    int32_t size[2]; /* 0 where it depends on the sample */
    int32_t paddings;
    bool surely_floats;
    /* These may be so. */
    bool floats, normalized, resized;
    bool pixels_padded_after_resize, padded_with_value;
} dlpk_outlook;

/* What the steps of a pipeline share while it is being checked. */
typedef struct dlpk_checker {
    dlpk_outlook outlook;
    int32_t channels;
    dlpk_normalization normalizations[DLPK_MAX_NORMALIZATIONS];
    size_t normalization_count;
    dlpk_error *error;
} dlpk_checker;

/* What the steps share while they make one sample's plan. */
typedef struct dlpk_planner {
    dlpk_geometry geometry;
    dlpk_random random; /* the current step's own */
    uint32_t value_steps;
    bool floats;
    dlpk_error *error;
} dlpk_planner;

typedef struct dlpk_step_kind {
    const char *name;
    /* In torchvision's order. The last place stays free for `p`, which every step takes by name. */
    dlpk_parameter parameters[DLPK_MAX_PARAMETERS];
    /* Optional. Refuses what cannot work, prepares the step and updates the outlook. */
    dlpk_status (*check)(dlpk_step *step, dlpk_checker *checker);
    /* NULL for one_of, whose arguments are steps. */
    dlpk_status (*plan)(const dlpk_step *step, dlpk_planner *planner);
} dlpk_step_kind;

struct dlpk_step {
    const dlpk_step_kind *kind;
    dlpk_token name; /* for messages; valid only while the text is */
    dlpk_argument arguments[DLPK_MAX_PARAMETERS];
    double probability;
    dlpk_step *next;         /* after the | */
    dlpk_step *first_option; /* of one_of */
    dlpk_step *next_option;  /* in the first step of an option */
    uint32_t option_count;
    union { /* set by `check` */
        dlpk_layer padding;
        double log_ratio[2];
        struct {
            dlpk_normalization by;
            uint32_t bit;
        } normalize;
    } prepared;
};

/* The last entry has no name. */
extern const dlpk_step_kind dlpk_step_kinds[];
extern const dlpk_type dlpk_probability_type;

#endif
