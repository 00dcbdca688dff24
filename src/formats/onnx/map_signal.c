// Spectra and their windows, and the suppression of overlapping detections.
#include "formats/onnx/mapping.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/move/gather.h"
#include "ops/move/reshape.h"
#include "ops/move/slice.h"
#include "ops/sequence/spectrum.h"
#include "ops/spatial/detection.h"

static tw_tensor *dft(tw_builder *op) {
  const tw_dft_attrs attrs = {tw_onnx_flag(op, "inverse", false),
                              tw_onnx_flag(op, "onesided", false)};
  tw_tensor *axis = op->in[2];
  if (!axis) axis = TW_INTS(op, op->opset < 20 ? tw_onnx_int(op, "axis", 1) : -2);
  tw_tensor *y =
      tw_build_result(op, op->in[0]->type, op->in[0]->free_rank ? -1 : op->in[0]->shape.rank);
  return tw_build_add(op,
                      (tw_node){&tw_op_dft, &attrs, TW_IN(op->in[0], axis, op->in[1]), TW_OUT(y)});
}

static tw_tensor *count_of(tw_builder *op, tw_tensor *scalar) {
  return tw_build_reshape(op, tw_build_cast(op, scalar, TWITE_I64), TW_INTS(op, 1));
}

static tw_tensor *column(tw_builder *op, tw_tensor *list) {
  return TW_DO(op, unsqueeze, list, TW_INTS(op, 1));
}

static tw_tensor *stft(tw_builder *op) {
  const tw_dft_attrs attrs = {.one_sided = tw_onnx_flag(op, "onesided", true)};
  tw_tensor *signal = op->in[0], *window = op->in[2], *step = count_of(op, op->in[1]);
  if (tw_build_rank(op, signal) == 2) signal = TW_DO(op, unsqueeze, signal, TW_INTS(op, 2));
  tw_tensor *total = tw_build_extent(op, signal, 1);
  tw_tensor *length = op->in[3] ? count_of(op, op->in[3])
                      : window  ? tw_build_extent(op, window, 0)
                                : total;
  tw_tensor *hops = TW_DO(op, floor_div, TW_DO(op, sub, total, length), step);
  tw_tensor *starts = TW_DO(op, mul, tw_build_iota(op, tw_build_by(op, &tw_op_add, hops, 1)), step);
  tw_tensor *frames = TW_DO_WITH(op, gather, &(tw_gather_attrs){1}, signal,
                                 TW_DO(op, add, column(op, starts), tw_build_iota(op, length)));
  if (window) frames = TW_DO(op, mul, frames, column(op, window));
  return tw_build_add(op, (tw_node){&tw_op_dft, &attrs, TW_IN(frames, TW_INTS(op, 2), length),
                                    TW_OUT(tw_build_result(op, signal->type, 4))});
}

enum { HANN, HAMMING, BLACKMAN };

// A sum of the cosines of 0, 1 and 2 turns over the window.
static tw_tensor *cosine_window(tw_builder *op) {
  double terms[] = {0.5, -0.5, 0};
  if (op->row->variant == BLACKMAN) {
    terms[0] = 0.42;
    terms[2] = 0.08;
  } else if (op->row->variant == HAMMING) {
    terms[0] = op->opset < 29 ? 25.0 / 46 : tw_onnx_float(op, "alpha", 0.54F);
    terms[1] = op->opset < 29 ? -21.0 / 46 : -tw_onnx_float(op, "beta", 0.46F);
  }
  tw_tensor *size = count_of(op, op->in[0]);
  tw_tensor *period = tw_build_by(op, &tw_op_sub, size, !tw_onnx_flag(op, "periodic", true));
  tw_tensor *turns = TW_DO(op, div, tw_build_cast(op, tw_build_iota(op, size), TWITE_F64),
                           tw_build_cast(op, period, TWITE_F64));
  tw_tensor *sum = tw_build_scalar(op, TWITE_F64, terms[0]);
  for (int k = 1; k <= 2; k++) {
    tw_tensor *wave = TW_DO(op, cos, tw_build_by(op, &tw_op_mul, turns, 2 * M_PI * k));
    sum = TW_DO(op, add, sum, tw_build_by(op, &tw_op_mul, wave, terms[k]));
  }
  return tw_build_cast(op, sum, tw_onnx_type(op, "output_datatype", TWITE_F32));
}

static tw_tensor *mel_weight_matrix(tw_builder *op) {
  tw_tensor *filters = tw_build_add(op, (tw_node){&tw_op_mel_filters, .in = op->in, .in_count = 5,
                                                  TW_OUT(tw_build_result(op, TWITE_F64, 2))});
  return tw_build_cast(op, filters, tw_onnx_type(op, "output_datatype", TWITE_F32));
}

// An optional scalar may also be there, but empty.
static tw_tensor *given(tw_tensor *scalar, tw_tensor *fallback) {
  return scalar && !(tw_is_constant(scalar) && !tw_elements(scalar)) ? scalar : fallback;
}

static tw_tensor *non_max_suppression(tw_builder *op) {
  const tw_class_suppression_attrs attrs = {tw_onnx_flag(op, "center_point_box", false)};
  tw_tensor *rows = tw_build_result(op, TWITE_I64, 2), *count = tw_build_result(op, TWITE_I64, 1);
  tw_tensor *zero = TW_INTS(op, 0);
  tw_build_add(op, (tw_node){&tw_op_class_suppression, &attrs,
                             TW_IN(op->in[0], op->in[1], given(op->in[2], zero),
                                   given(op->in[3], tw_build_scalar(op, TWITE_F32, 0)),
                                   given(op->in[4], NULL)),
                             TW_OUT(rows, count)});
  return tw_build_add(op, (tw_node){&tw_op_slice, TW_IN(rows, zero, count, NULL, zero),
                                    TW_OUT(tw_build_result(op, TWITE_I64, 2))});
}

const tw_onnx_row tw_onnx_signal[] = {
    {"", "BlackmanWindow", 17, &tw_op_cos, cosine_window, 1, BLACKMAN},
    {"", "DFT", 17, &tw_op_dft, dft, .optional = 2},
    {"", "HammingWindow", 17, &tw_op_cos, cosine_window, 1, HAMMING},
    {"", "HannWindow", 17, &tw_op_cos, cosine_window, 1, HANN},
    {"", "MelWeightMatrix", 17, &tw_op_mel_filters, mel_weight_matrix, 5},
    {"", "NonMaxSuppression", 10, &tw_op_class_suppression, non_max_suppression, 2, .optional = 3},
    {"", "STFT", 17, &tw_op_dft, stft, 2, .optional = 2},
    {0},
};
