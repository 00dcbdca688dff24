// Expressions that the default domain's network operators share with com.microsoft's.
#pragma once

#include "formats/onnx/mapping.h"
#include "ops/spatial/conv.h"

// ---- map_conv.c. The canonical operators take one spatial axis as the second of two.

// The operator's strides, dilations and padding, on `rank` axes.
tw_window tw_onnx_window(tw_builder *op, int rank);
// Between [N, C, ...] with `rank` spatial axes and what a canonical operator takes. Any
// quantisation is kept.
tw_tensor *tw_onnx_to_image(tw_builder *op, tw_tensor *x, int rank);
tw_tensor *tw_onnx_from_image(tw_builder *op, tw_tensor *x, int rank);
// The operator's convolution, whose result has the type and quantisation of `like`.
tw_tensor *tw_onnx_convolve(tw_builder *op, tw_tensor *x, tw_tensor *filter, tw_tensor *bias,
                            const tw_tensor *like);
tw_tensor *tw_onnx_pool(tw_builder *op, const tw_op *how, tw_tensor *x);
tw_tensor *tw_onnx_pool_globally(tw_builder *op, const tw_op *reduction, tw_tensor *x);

// ---- map_norm.c

// A list as the axis `axis` of a tensor of `rank` that broadcasts along the others.
tw_tensor *tw_onnx_along(tw_builder *op, tw_tensor *list, int axis, int rank);
// A layer or RMS norm. Sets the outputs that hold the mean and the inverse size, if not 0.
tw_tensor *tw_onnx_normalise(tw_builder *op, tw_tensor *x, tw_tensor *gain, tw_tensor *offset,
                             float epsilon, size_t mean_output, size_t inverse_output);

// Of [N, C, ...], with a gain and an offset for each channel, or for each group.
tw_tensor *tw_onnx_group_norm(tw_builder *op, tw_tensor *x, const char *groups_name,
                              tw_tensor *gain, tw_tensor *offset);

// ---- map_recurrent.c

// Whether a DynamicQuantizeLSTM's weights can stay bytes. tw_onnx_recur is then given none.
bool tw_onnx_can_keep_bytes(tw_builder *op);
// The operator's layers, with these weights in place of its own.
tw_tensor *tw_onnx_recur(tw_builder *op, tw_tensor *weights, tw_tensor *recurrent);

// ---- map_quantized.c. Each takes a scale, and a zero point that may be null.

// Null unless they are constants that a tensor can carry: one scale, or one for each index on an
// axis of a constant. Otherwise `x` with that quantisation. A null scale is 1.
tw_tensor *tw_onnx_with_scales(tw_builder *op, tw_tensor *x, tw_tensor *scale, tw_tensor *zero,
                               int64_t axis);
// A constant with the bytes of another, and so no copy of the file's.
tw_tensor *tw_onnx_alias(tw_builder *op, tw_tensor *constant);
tw_tensor *tw_onnx_quantize(tw_builder *op, tw_tensor *x, tw_tensor *scale, tw_tensor *zero,
                            twite_type type);
tw_tensor *tw_onnx_dequantize(tw_builder *op, tw_tensor *x, tw_tensor *scale, tw_tensor *zero,
                              int64_t axis);
// Gives uint8 values, and the scale and zero point that it chose for them.
void tw_onnx_quantize_to_fit(tw_builder *op, tw_tensor *x, tw_tensor *out[3]);
// The int32 product of two matrices less their zero points.
tw_tensor *tw_onnx_integer_product(tw_builder *op, tw_tensor *a, tw_tensor *b, tw_tensor *a_zero,
                                   tw_tensor *b_zero);
// The float product of quantised a and b, each given as values, scale and zero point.
tw_tensor *tw_onnx_real_product(tw_builder *op, tw_tensor *const a[3], tw_tensor *const b[3]);
