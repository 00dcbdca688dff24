// The kernel that runs a convolution, or its transpose, as a matrix product.
#pragma once

#include "cpu/conv/windows.h"
#include "cpu/gemm/product.h"
#include "cpu/gemm/weights.h"

typedef struct tw_conv_plan {
  tw_product_plan product;
  tw_conv_geometry geometry;
  tw_windows windows;
  size_t groups, image_inputs, image_outputs;
} tw_conv_plan;

extern const tw_kernel tw_kernel_conv;
extern const tw_weight_layout tw_conv_weights;

// For a band, which runs the kernel a few rows at a time.
// Whether the step is a convolution of one group over an image, whose data the tiles read as it is.
bool tw_conv_is_simple(const tw_step *step);
// The pass over one image of such a step, still without its data and its output.
tw_conv_pass tw_conv_pass_of(const tw_step *step, size_t image);
