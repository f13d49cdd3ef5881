/* The ops that make a pixel from others, and so need a copy of them in `scratch`. */
#ifndef DLPK_TRANSFORM_OPS_SPATIAL_H
#define DLPK_TRANSFORM_OPS_SPATIAL_H

#include "transform/ops/kernels.h"

dlpk_status dlpk_sharpen_picture(const dlpk_op_kernels *kernels, const dlpk_op *op,
                                 const dlpk_planes *picture, dlpk_buffer *scratch,
                                 dlpk_error *error);
dlpk_status dlpk_blur_picture(const dlpk_op_kernels *kernels, const dlpk_op *op,
                              const dlpk_planes *picture, dlpk_buffer *scratch, dlpk_error *error);
dlpk_status dlpk_warp_picture(const dlpk_op_kernels *kernels, const dlpk_op *op,
                              const dlpk_planes *picture, dlpk_buffer *scratch, dlpk_error *error);

#endif
