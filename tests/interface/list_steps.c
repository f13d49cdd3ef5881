/* Prints each step of the pipeline language, and each argument's place, default and choices. */
#include <stdio.h>

#include "transform/steps.h"

static void list_parameter(const char *step, int place, const dlpk_parameter *parameter)
{
    printf("%s %d %s=%s\n", step, place, parameter->name,
           parameter->fallback ? parameter->fallback : "required");
    for (const dlpk_choice *choice = parameter->type->choices; choice && choice->name; choice++)
        printf("%s %s: %s\n", step, parameter->name, choice->name);
}

int main(void)
{
    const dlpk_step_kind *kind;
    for (size_t i = 0; (kind = dlpk_step_kind_at(i)); i++) {
        puts(kind->name);
        for (int place = 0; place < DLPK_MAX_PARAMETERS && kind->parameters[place].name; place++)
            list_parameter(kind->name, place, &kind->parameters[place]);
    }
    return 0;
}
