#include "ops/elementwise/convert.h"

#include "ops/check.h"
#include "ops/fixed_math.h"
#include "ops/linear/dynamic_range.h"
#include "ops/quantized.h"

#include <string.h>

#define STORED_INTEGERS (TW_QUANTIZABLE | TW_NIBBLES | TW_TYPE(U16) | TW_TYPE(I32))
#define CASTABLE (TW_ORDINARY | TW_MINIFLOATS | TW_NARROW_INTEGERS)

static twite_status cast_check(const tw_node *node, twite_error *error) {
  return tw_need_type(node->out[0], CASTABLE, error);
}

static int64_t truncate_to(twite_type type, double x) {
  if (type == TWITE_U64) return x < 1 ? 0 : x < 0x1p64 ? (int64_t)(uint64_t)x : -1;
  if (x <= (double)tw_type_min(type)) return tw_type_min(type);
  return x < (double)tw_type_max(type) ? (int64_t)x : tw_type_max(type);
}

static twite_status cast_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_tensor *in = node->in[0], *out = node->out[0];
  if (in->type == out->type) {
    memmove(out->data, in->data, tw_bytes(out));
    return TWITE_OK;
  }
  const bool from_real = tw_type_in(in->type, TW_FLOATS | TW_MINIFLOATS | TW_TYPE(C64));
  const bool to_integer = tw_type_in(out->type, TW_INTEGERS | TW_NARROW_INTEGERS);
  for (size_t i = 0, count = tw_elements(out); i < count; i++) {
    if (from_real && to_integer)
      tw_set_int(out, i, truncate_to(out->type, tw_float_at(in, i)));
    else if (from_real || (in->type == TWITE_U64 && !to_integer))
      tw_set_float(out, i, tw_float_at(in, i));
    else
      tw_set_int(out, i, tw_int_at(in, i));
  }
  return TWITE_OK;
}

const tw_op tw_op_cast = {.weight_inputs = TW_INPUT(0),
                          .name = "Cast",
                          .inputs = 1,
                          .outputs = 1,
                          .flags = TW_OP_POINTWISE,
                          .types = CASTABLE,
                          .check = cast_check,
                          .shape = tw_shape_of_input,
                          .reference = cast_reference,
                          .fields = tw_no_fields};

static twite_status quantize_check(const tw_node *node, twite_error *error) {
  const tw_tensor *in = node->in[0], *out = node->out[0];
  TW_TRY(tw_need_type(out, STORED_INTEGERS, error));
  if (tw_is_float(in)) return tw_is_quantized(out) ? TWITE_OK : tw_need_quantized(out, error);
  TW_TRY(tw_need_quantized(in, error));
  return tw_need_quantized(out, error);
}

static twite_status quantize_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_tensor *in = node->in[0], *out = node->out[0];
  const size_t count = tw_elements(out);
  if (!tw_is_float(in)) {
    const tw_factor factor = tw_requantize_factor(node);
    for (size_t i = 0; i < count; i++) {
      const int64_t steps = tw_saturate(tw_int_at(in, i) - tw_zero_point(in), TWITE_I32);
      tw_set_steps(out, i, tw_rescale_shifted((int32_t)steps, factor, 0));
    }
    return TWITE_OK;
  }
  const bool to_even = ((const tw_quantize_attrs *)node->attrs)->ties_to_even;
  for (size_t i = 0; i < count; i++) {
    const size_t which = tw_quant_index(out, i);
    const float steps = (float)tw_float_at(in, i) / out->quant.scales[which];
    const int64_t rounded = tw_whole(to_even ? nearbyintf(steps) : roundf(steps));
    tw_set_int(out, i, tw_saturate(rounded + out->quant.zero_points[which], out->type));
  }
  return TWITE_OK;
}

const tw_op tw_op_quantize = {.name = "Quantize",
                              .attrs_size = sizeof(tw_quantize_attrs),
                              .inputs = 1,
                              .outputs = 1,
                              .flags = TW_OP_POINTWISE | TW_OP_PER_CHANNEL,
                              .types = TW_FLOATS | STORED_INTEGERS,
                              .check = quantize_check,
                              .shape = tw_shape_of_input,
                              .reference = quantize_reference,
                              .fields = tw_no_fields};

static twite_status dequantize_check(const tw_node *node, twite_error *error) {
  if (!tw_is_quantized(node->in[0])) return tw_need_quantized(node->in[0], error);
  return tw_need_type(node->out[0], TW_FLOATS, error);
}

static twite_status dequantize_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_tensor *in = node->in[0], *out = node->out[0];
  for (size_t i = 0, count = tw_elements(out); i < count; i++) {
    const size_t which = tw_quant_index(in, i);
    const int64_t steps = tw_int_at(in, i) - in->quant.zero_points[which];
    tw_set_float(out, i, (double)steps * in->quant.scales[which]);
  }
  return TWITE_OK;
}

const tw_op tw_op_dequantize = {.name = "Dequantize",
                                .inputs = 1,
                                .outputs = 1,
                                .flags = TW_OP_POINTWISE | TW_OP_PER_CHANNEL,
                                .types = STORED_INTEGERS,
                                .check = dequantize_check,
                                .shape = tw_shape_of_input,
                                .reference = dequantize_reference,
                                .fields = tw_no_fields};

static twite_status fit_check(const tw_node *node, twite_error *error) {
  for (size_t i = 0; i < node->out_count; i++)
    TW_TRY(tw_need_type(node->out[i], i == 1 ? TW_TYPE(F32) : TW_TYPE(U8), error));
  return TWITE_OK;
}

static twite_status fit_shape(const tw_node *node, twite_error *error) {
  node->out[1]->shape = node->out[2]->shape = (tw_shape){0};
  return tw_shape_of_input(node, error);
}

static twite_status fit_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const float *values = node->in[0]->data;
  const size_t count = tw_elements(node->in[0]);
  const tw_row_quant quant = tw_row_quant_to_fit(tw_row_range(values, count, 1));
  for (size_t i = 0; i < count; i++)
    tw_set_int(node->out[0], i, tw_row_quantize(&quant, values[i]) - INT8_MIN);
  tw_set_float(node->out[1], 0, quant.scale);
  tw_set_int(node->out[2], 0, quant.zero_point - INT8_MIN);
  return TWITE_OK;
}

const tw_op tw_op_quantize_to_fit = {.name = "QuantizeToFit",
                                     .inputs = 1,
                                     .outputs = 3,
                                     .types = TW_TYPE(F32),
                                     .check = fit_check,
                                     .shape = fit_shape,
                                     .reference = fit_reference,
                                     .fields = tw_no_fields};
