/* Erasing a rectangle of a rendered picture, in any format. */
#ifndef DLPK_TRANSFORM_PATCH_H
#define DLPK_TRANSFORM_PATCH_H

#include "transform/plan.h"
#include "transform/target.h"

void dlpk_patch_paint(const dlpk_patch *patch, const dlpk_target *target);

#endif
