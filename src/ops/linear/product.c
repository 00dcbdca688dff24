#include "ops/linear/product.h"

#include "base/arith.h"
#include "ops/check.h"

#include <float.h>

static const tw_product_attrs *attrs_of(const tw_node *node) { return node->attrs; }

tw_scheme tw_product_scheme(const tw_node *node) {
  const tw_tensor *data = node->in[TW_DATA], *weights = node->in[TW_WEIGHTS];
  if (!tw_type_in(data->type, TW_FLOATS))
    return tw_type_in(data->type, TW_QUANTIZABLE) ? TW_QUANTIZED : TW_PLAIN;
  if (tw_type_in(weights->type, TW_FLOATS)) return TW_PLAIN;
  return attrs_of(node)->rows == TW_ROWS_FLOAT ? TW_WEIGHTS_ONLY : TW_DYNAMIC_RANGE;
}

bool tw_product_is_fixed(const tw_node *node) {
  const tw_tensor *bias = node->in[TW_BIAS];
  return tw_is_constant(node->in[TW_WEIGHTS]) && (!bias || tw_is_constant(bias));
}

static twite_status check_quantized(const tw_node *node, twite_error *error) {
  const tw_tensor *weights = node->in[TW_WEIGHTS], *out = node->out[0];
  TW_TRY(tw_need_quantized(node->in[TW_DATA], error));
  TW_TRY(tw_need_type(node->in[TW_BIAS], TW_INDICES, error));
  TW_TRY(tw_need_type(out, TW_QUANTIZABLE | TW_TYPE(I32), error));
  if (out->type != TWITE_I32) TW_TRY(tw_need_quantized(out, error));
  if (weights->quant.block)
    return tw_fail(error, TWITE_UNSUPPORTED, "weights in blocks need float data");
  return TWITE_OK;
}

twite_status tw_product_check(const tw_node *node, twite_error *error) {
  const tw_tensor *data = node->in[TW_DATA], *weights = node->in[TW_WEIGHTS];
  const tw_scheme scheme = tw_product_scheme(node);
  if (scheme != TW_QUANTIZED) {
    TW_TRY(tw_need_same_type(data, node->in[TW_BIAS], error));
    TW_TRY(tw_check_keeps_type(node, error));
  }
  if (scheme == TW_PLAIN) return tw_need_same_type(data, weights, error);
  TW_TRY(tw_need_type(weights, TW_QUANTIZABLE | TW_NIBBLES, error));
  if (!tw_is_quantized(weights)) return tw_need_quantized(weights, error);
  if (scheme == TW_QUANTIZED) return check_quantized(node, error);
  if (attrs_of(node)->rows == TW_ROWS_IN_BLOCKS &&
      !(tw_product_unit(weights) && weights->type != TWITE_I16))
    return tw_fail(error, TWITE_INVALID, "its data cannot be quantised in these weights' blocks");
  return tw_need_type(data, TW_TYPE(F32), error);
}

twite_status tw_product_fits(const tw_node *node, int weight_axis, size_t channels,
                             twite_error *error) {
  const tw_quant *quant = &node->in[TW_WEIGHTS]->quant;
  if (quant->count > 1 && !quant->block && (quant->axis != weight_axis || quant->count != channels))
    return tw_fail(error, TWITE_UNSUPPORTED,
                   "the weights have %zu scales along axis %d, not one for each output channel",
                   quant->count, quant->axis);
  return tw_need_count(node->in[TW_BIAS], channels, error);
}

float tw_weight_scale(const tw_tensor *weights, size_t channel) {
  return weights->quant.count > 1 ? weights->quant.scales[channel] : tw_scale(weights);
}

int32_t tw_weight_zero_point(const tw_tensor *weights, size_t channel) {
  return weights->quant.count > 1 ? weights->quant.zero_points[channel] : tw_zero_point(weights);
}

tw_factor tw_product_factor(const tw_node *node, size_t channel) {
  const float data = tw_scale(node->in[TW_DATA]);
  const float weight = tw_weight_scale(node->in[TW_WEIGHTS], channel);
  const double both = attrs_of(node)->narrow_scales ? data * weight : (double)data * weight;
  return tw_factor_of(both / tw_scale(node->out[0]));
}

float tw_product_float_factor(const tw_node *node, size_t channel) {
  const float both = tw_scale(node->in[TW_DATA]) * tw_weight_scale(node->in[TW_WEIGHTS], channel);
  return fminf(both / tw_scale(node->out[0]), FLT_MAX);
}

bool tw_weights_are_round(const tw_tensor *weights) {
  if (weights->is_passing) return false;
  for (size_t i = 0, count = tw_elements(weights); i < count; i++) {
    const double steps = tw_float_at(weights, i) * 256;
    if (steps != floor(steps)) return false;
  }
  return true;
}

tw_product tw_product_begin(const tw_node *node) {
  tw_product product = {.node = node, .scheme = tw_product_scheme(node)};
  if (product.scheme == TW_QUANTIZED) product.range = tw_quantized_range(node->out[0], node->clamp);
  if (product.scheme == TW_DYNAMIC_RANGE && attrs_of(node)->rows == TW_ROWS_TOGETHER)
    product.row = tw_row_quant_to_fit(
        tw_row_range(node->in[TW_DATA]->data, tw_elements(node->in[TW_DATA]), 1));
  return product;
}

void tw_product_row(tw_product *product, tw_line data, size_t count) {
  if (product->scheme != TW_DYNAMIC_RANGE || attrs_of(product->node)->rows >= TW_ROWS_TOGETHER)
    return;
  const float *values = product->node->in[TW_DATA]->data;
  product->row = tw_row_quant_of(values + data.first, count, data.stride,
                                 attrs_of(product->node)->rows == TW_ROWS_ASYMMETRIC);
}

static double real_weight(const tw_tensor *weights, size_t index) {
  const size_t which = tw_quant_index(weights, index);
  return (tw_float_at(weights, index) - weights->quant.zero_points[which]) *
         weights->quant.scales[which];
}

// The rule of TW_ROWS_IN_BLOCKS.
static double sum_in_units(const tw_node *node, tw_line data, tw_line weights, size_t count) {
  const float *x = (const float *)node->in[TW_DATA]->data + data.first;
  const size_t unit = tw_product_unit(node->in[TW_WEIGHTS]);
  double sum = 0;
  for (size_t first = 0; first < count; first += unit) {
    const size_t end = tw_min(first + unit, count);
    float reach = 0;
    for (size_t k = first; k < end; k++) reach = fmaxf(reach, fabsf(x[k * data.stride]));
    const float inverse = reach < TW_LEAST_REACH ? 0 : INT8_MAX / reach;
    for (size_t k = first; k < end; k++)
      sum += nearbyintf(x[k * data.stride] * inverse) * (double)(reach / INT8_MAX) *
             real_weight(node->in[TW_WEIGHTS], weights.first + k * weights.stride);
  }
  return sum;
}

// With float data, the weight's own scale goes into the sum: it may differ from block to block.
static double scaled_term(const tw_product *product, size_t data_index, size_t weight_index) {
  const double weight = real_weight(product->node->in[TW_WEIGHTS], weight_index);
  const float x = ((const float *)product->node->in[TW_DATA]->data)[data_index];
  if (product->scheme == TW_WEIGHTS_ONLY) return x * weight;
  const tw_row_quant *row = &product->row;
  return (tw_row_quantize(row, x) - row->zero_point) * weight * row->scale;
}

double tw_product_sum(const tw_product *product, tw_line data, tw_line weights, size_t count,
                      size_t channel) {
  const tw_tensor *x = product->node->in[TW_DATA], *w = product->node->in[TW_WEIGHTS];
  if (product->scheme == TW_DYNAMIC_RANGE && attrs_of(product->node)->rows == TW_ROWS_IN_BLOCKS)
    return sum_in_units(product->node, data, weights, count);
  const bool quantized = product->scheme == TW_QUANTIZED;
  const double x_zero = quantized ? tw_zero_point(x) : 0;
  const double w_zero = quantized ? tw_weight_zero_point(w, channel) : 0;
  double sum = 0;
  for (size_t k = 0, i = data.first, j = weights.first; k < count;
       k++, i += data.stride, j += weights.stride) {
    if (quantized || product->scheme == TW_PLAIN)
      sum += (tw_float_at(x, i) - x_zero) * (tw_float_at(w, j) - w_zero);
    else
      sum += scaled_term(product, i, j);
  }
  return sum;
}

void tw_product_store(const tw_product *product, double sum, size_t channel, size_t out_index) {
  const tw_node *node = product->node;
  const tw_tensor *out = node->out[0], *bias = node->in[TW_BIAS];
  if (product->scheme != TW_QUANTIZED) {
    const double total = sum + (bias ? tw_float_at(bias, channel) : 0);
    const double raised = total < node->clamp.low ? node->clamp.low : total;
    tw_set_float(out, out_index, raised > node->clamp.high ? node->clamp.high : raised);
    return;
  }
  const int64_t total =
      (int64_t)((uint64_t)(int64_t)sum + (uint64_t)(bias ? tw_int_at(bias, channel) : 0));
  if (out->type == TWITE_I32) {
    tw_set_int(out, out_index, total);
    return;
  }
  const tw_factor factor = tw_product_factor(node, channel);
  const bool wide = node->in[TW_DATA]->type == TWITE_I16 && !attrs_of(node)->narrow_sums;
  const int64_t scaled = attrs_of(node)->float_rescale
                             ? tw_rescale_by_float(total, tw_product_float_factor(node, channel))
                         : wide ? tw_rescale_wide(total, factor)
                                : tw_rescale((int32_t)total, factor);
  tw_set_int(out, out_index,
             tw_clamp(scaled + tw_zero_point(out), product->range.low, product->range.high));
}
