/* The ops that give each level a new one, through a table. */
#ifndef DLPK_TRANSFORM_OPS_TONE_H
#define DLPK_TRANSFORM_OPS_TONE_H

#include "transform/ops/kernels.h"

/* Brightness and contrast. */
void dlpk_share_levels(const dlpk_op_kernels *kernels, const dlpk_op *op,
                       const dlpk_planes *picture);
/* Solarize and posterize. */
void dlpk_change_bits(const dlpk_op_kernels *kernels, const dlpk_op *op,
                      const dlpk_planes *picture);
void dlpk_autocontrast(const dlpk_op_kernels *kernels, const dlpk_planes *picture, int channel);
void dlpk_equalize(const dlpk_op_kernels *kernels, const dlpk_planes *picture, int channel);

#endif
