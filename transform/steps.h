/* The steps of the pipeline language. A new one is an entry and two functions in a steps_*.c. */
#ifndef DLPK_TRANSFORM_STEPS_H
#define DLPK_TRANSFORM_STEPS_H

#include "base/lexer.h"
#include "transform/plan.h"
#include "transform/values.h"

#define DLPK_MAX_STEPS 64
#define DLPK_MAX_PARAMETERS 8
#define DLPK_MAX_NUMBERS 4
#define DLPK_MAX_NORMALIZATIONS 4
#define DLPK_MAX_SIZE 32768

#define DLPK_TEXT(number) #number
#define DLPK_UP_TO(number) "to " DLPK_TEXT(number)
#define DLPK_SIDE_TEXT "a whole number from 1 " DLPK_UP_TO(DLPK_MAX_SIZE)

enum {
    DLPK_NONE = 1 << 0,
    DLPK_ONE = 1 << 1,
    DLPK_TWO = 1 << 2,
    DLPK_THREE = 1 << 3,
    DLPK_FOUR = 1 << 4
};

typedef struct dlpk_choice {
    const char *name; /* NULL ends a list */
    int value;
} dlpk_choice;

/* What an argument may be: one of `choices`, numbers, a map, or classes. */
typedef struct dlpk_type {
    const char *description; /* completes "must be" */
    const dlpk_choice *choices;
    unsigned counts; /* bit n: n numbers will do; bit 0 stands for `none` */
    double min, max;
    bool whole, rising, takes_map, takes_classes;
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
    bool given, is_choice;
    dlpk_token start; /* its first token, if it is a map or classes */
} dlpk_argument;

typedef struct dlpk_step dlpk_step;

/* What is known of the picture at some point of a pipeline, before any sample is seen. */
typedef struct dlpk_outlook {
    int32_t size[2];                               /* 0 where it depends on the sample */
    int32_t paddings, passes, ops, patches, mixes; /* at most */
    bool surely_floats;
    bool takes_ops; /* more ops now would not raise `passes` */
    /* These may be so. */
    bool floats, normalized, resized;
    bool pixels_padded_after_resize, padded_with_value, erased_with_value;
    bool erased_with_levels; /* since the last pass began */
} dlpk_outlook;

/* The steps that bear on labels. Each is NULL or the last of its kind. */
typedef struct dlpk_landmarks {
    const dlpk_step *remap, *box_format, *mosaic, *mirror, *repeating_padding, *mixing;
    const dlpk_step *box_filters[DLPK_MAX_BOX_FILTERS];
    int32_t box_filter_count;
} dlpk_landmarks;

/* What the steps of a pipeline share while it is being checked. */
typedef struct dlpk_checker {
    dlpk_outlook outlook;
    int32_t channels;
    dlpk_normalization normalizations[DLPK_MAX_NORMALIZATIONS];
    size_t normalization_count;
    bool by_chance; /* the current step does not always apply */
    bool is_option; /* it stands inside one_of */
    dlpk_landmarks landmarks;
    bool one_hot;        /* some step turns labels into rows of floats */
    int32_t class_count; /* their width, if a step states it */
    dlpk_error *error;
} dlpk_checker;

typedef struct dlpk_planner dlpk_planner;

typedef enum dlpk_scope {
    DLPK_ON_SAMPLE,
    DLPK_ON_VALUES, /* of a sample, in a way that gives the same before and after mixing */
    DLPK_ON_BATCH,
    DLPK_ON_CLASSES, /* or on other labels, alike in every sample */
    DLPK_ON_OPTIONS, /* whatever its options are on */
} dlpk_scope;

typedef struct dlpk_step_kind {
    const char *name;
    /* In torchvision's order. The last place stays free for `p`, which every step takes by name. */
    dlpk_parameter parameters[DLPK_MAX_PARAMETERS];
    /* Optional. Refuses what cannot work, prepares the step and updates the outlook. */
    dlpk_status (*check)(dlpk_step *step, dlpk_checker *checker);
    /* NULL for one_of, whose arguments are steps, and for the steps on classes. */
    dlpk_status (*plan)(const dlpk_step *step, dlpk_planner *planner);
    dlpk_scope scope;
} dlpk_step_kind;

struct dlpk_step {
    const dlpk_step_kind *kind;
    dlpk_token name; /* for messages */
    dlpk_argument arguments[DLPK_MAX_PARAMETERS];
    double probability;
    dlpk_step *next;         /* after the | */
    dlpk_step *first_option; /* of one_of */
    dlpk_step *next_option;  /* in the first step of an option */
    uint32_t option_count;
    bool per_batch;       /* it is drawn for a batch, not for a sample */
    bool pads_with_level; /* whether or not the picture is floats */
    union {               /* set by `check` */
        dlpk_layer padding;
        double log_ratio[2];
        uint8_t fill[3];
        double threshold;
        int32_t box_filter;
        double jitter[4][2];
        struct {
            double log_ratio[2];
            float fill[3];
            bool among_values; /* so that even 0 is a float, and lies on top of them */
        } erase;
        struct {
            dlpk_normalization by;
            uint32_t bit;
        } normalize;
    } prepared;
};

/* Where the parameters of remap, filter_boxes and box_format stand. */
enum { DLPK_REMAP_MAP, DLPK_REMAP_OFFSET, DLPK_REMAP_SOURCE_IDS, DLPK_REMAP_DEFAULT };
enum { DLPK_BOX_MIN_SIZE, DLPK_BOX_MIN_VISIBLE, DLPK_BOX_CROWD, DLPK_BOX_CLASSES };
enum { DLPK_BOX_LAYOUT, DLPK_BOX_NORMALIZED };

/* The last entry of each has no name. */
extern const dlpk_step_kind dlpk_resize_steps[], dlpk_frame_steps[], dlpk_fit_steps[],
    dlpk_colour_steps[], dlpk_augment_steps[], dlpk_float_steps[], dlpk_label_steps[],
    dlpk_box_steps[];

/* Goes through every kind of step, and gives NULL after the last. */
const dlpk_step_kind *dlpk_step_kind_at(size_t position);

extern const dlpk_type dlpk_probability_type, dlpk_truth_type, dlpk_colour_type, dlpk_ratio_type,
    dlpk_size_type, dlpk_interpolation_type;

static inline double dlpk_number(const dlpk_step *step, int parameter)
{
    return step->arguments[parameter].number[0];
}

static inline int32_t dlpk_whole(const dlpk_step *step, int parameter)
{
    return (int32_t)dlpk_number(step, parameter);
}

/* A size is a step's first argument, and is written as (height, width). */
static inline void dlpk_read_size(const dlpk_step *step, int32_t size[2])
{
    size[DLPK_X] = (int32_t)step->arguments[0].number[1];
    size[DLPK_Y] = (int32_t)step->arguments[0].number[0];
}

/* ---- For the steps' checks ------------------------------------------------------------------- */

/* Tell the outlook what a step will ask of the planner. */
void dlpk_note_geometry(dlpk_checker *checker);
/* These two come after dlpk_note_geometry. The step's padding has been prepared. */
dlpk_status dlpk_note_resize(dlpk_checker *checker);
dlpk_status dlpk_note_padding(const dlpk_step *step, dlpk_checker *checker);
dlpk_status dlpk_note_ops(dlpk_checker *checker, int32_t count);
/* The same for ops that need levels as they were before normalize. */
dlpk_status dlpk_note_colour_ops(dlpk_checker *checker, int32_t count);

/* Refuses a step that works on levels where parts of the picture may be floats already. */
dlpk_status dlpk_check_levels_only(const dlpk_checker *checker);

/* Reads a colour for each channel of the output: levels or, after to_float, floats. */
dlpk_status dlpk_check_fill(const dlpk_argument *fill, const char *name,
                            const dlpk_checker *checker, float out[3]);

/* After to_float a fill is a float itself. Zero still is a level, until normalize moves it. */
bool dlpk_fill_is_value(const float fill[3], bool floats, bool normalized);
bool dlpk_pads_with_value(const dlpk_step *step, bool floats, bool normalized);

#endif
