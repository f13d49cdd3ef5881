/* Follows every way through a pipeline, and refuses what no plan could express. */
#ifndef DLPK_TRANSFORM_CHECK_H
#define DLPK_TRANSFORM_CHECK_H

#include "transform/steps.h"

/* Prepares the chain from `first` on. `checker` starts with only `channels` and `error`. */
dlpk_status dlpk_check_steps(const dlpk_lexer *lexer, dlpk_step *first, dlpk_checker *checker);

#endif
