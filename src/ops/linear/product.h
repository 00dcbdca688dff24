// What convolutions and matrix products share. Their inputs are data, weights and an optional bias,
// and each output is a sum of products, scaled and rounded by the scheme that the types call for.
#pragma once

#include "ops/fixed_point.h"
#include "ops/linear/dynamic_range.h"
#include "ops/quantized.h"

enum { TW_DATA, TW_WEIGHTS, TW_BIAS };

// What happens to float data that meets quantised weights.
typedef enum tw_row_mode {
  TW_ROWS_FLOAT,
  TW_ROWS_SYMMETRIC,
  TW_ROWS_ASYMMETRIC,
  TW_ROWS_TOGETHER, // One quantisation for all the data, by tw_row_quant_to_fit.
  // For weights in blocks: each unit of a row is spread over ±127, and ties round to even. A unit
  // with a NaN or an infinity gives NaN.
  TW_ROWS_IN_BLOCKS,
} tw_row_mode;

enum { TW_LONGEST_UNIT = 32 };
#define TW_LEAST_REACH 0x1p-120F // A unit whose values are all smaller counts as zeros.
static inline size_t tw_unit_for(size_t block) {
  return block % TW_LONGEST_UNIT ? TW_LONGEST_UNIT / 2 : TW_LONGEST_UNIT;
}
// The length of those units, or 0 if the weights' blocks are not made of any.
static inline size_t tw_product_unit(const tw_tensor *weights) {
  const size_t block = weights->quant.block;
  return block && block % tw_unit_for(block) == 0 ? tw_unit_for(block) : 0;
}

// The first member of each such operator's attributes.
typedef struct tw_product_attrs {
  tw_row_mode rows;
  bool narrow_scales; // The two inputs' scales are multiplied as floats, not as doubles.
  bool narrow_sums;   // 16-bit data is rescaled by the 32-bit rule, not by tw_rescale_wide.
  bool float_rescale; // Integer sums are multiplied by a float, and ties round to even.
} tw_product_attrs;

typedef enum tw_scheme {
  TW_PLAIN,         // Floats, or integers without scales.
  TW_QUANTIZED,     // Integer data, weights and output. An int32 output holds the bare sums.
  TW_WEIGHTS_ONLY,  // Float arithmetic on weights that are stored quantised.
  TW_DYNAMIC_RANGE, // Float data and output, integer arithmetic.
} tw_scheme;

tw_scheme tw_product_scheme(const tw_node *node);
// Whether the weights and the bias are constants.
bool tw_product_is_fixed(const tw_node *node);
twite_status tw_product_check(const tw_node *node, twite_error *error);
// For shape rules: the bias and the weights' scales fit `channels` outputs along `weight_axis`.
twite_status tw_product_fits(const tw_node *node, int weight_axis, size_t channels,
                             twite_error *error);

// These take an output channel, and serve weights without blocks.
float tw_weight_scale(const tw_tensor *weights, size_t channel);
int32_t tw_weight_zero_point(const tw_tensor *weights, size_t channel);
tw_factor tw_product_factor(const tw_node *node, size_t channel);
float tw_product_float_factor(const tw_node *node, size_t channel);

// The rule of `float_rescale`.
static inline int64_t tw_rescale_by_float(int64_t sum, float factor) {
  return tw_whole(nearbyintf((float)sum * factor));
}

// Whether constant float weights are all multiples of 1/256, as in a filter that counts or takes
// differences. Their sums of whole numbers are exact, and a model may depend on that.
bool tw_weights_are_round(const tw_tensor *weights);

// The reference's arithmetic. A double holds every sum of quantised values exactly; integers
// without scales are summed apart, as they may need all 64 bits.
typedef struct tw_product {
  const tw_node *node;
  tw_scheme scheme;
  tw_int_range range;
  tw_row_quant row;
} tw_product;

// Elements of a tensor: the first one's index, and the step to the next.
typedef struct tw_line {
  size_t first, stride;
} tw_line;

tw_product tw_product_begin(const tw_node *node);
// Names the data that a dynamic-range product quantises together, before any of it is summed.
void tw_product_row(tw_product *product, tw_line data, size_t count);
double tw_product_sum(const tw_product *product, tw_line data, tw_line weights, size_t count,
                      size_t channel);
void tw_product_store(const tw_product *product, double sum, size_t channel, size_t out_index);
