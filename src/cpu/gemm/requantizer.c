#include "cpu/gemm/requantizer.h"

#include "ops/linear/product.h"

#include <math.h>
#include <string.h>

bool tw_weights_are_symmetric(const tw_tensor *weights) {
  if (weights->quant.block) return false;
  for (size_t i = 0; i < weights->quant.count; i++)
    if (weights->quant.zero_points[i]) return false;
  return tw_type_in(weights->type, TW_TYPE(I8) | TW_TYPE(I4));
}

// Room for factors and offsets; then for bytes the shortcuts, and for int16 two arrays of doubles.
static size_t bytes_per_channel(const tw_node *node) {
  return node->out[0]->type == TWITE_I16 ? 32 : tw_type_in(node->out[0]->type, TW_BYTES) ? 24 : 16;
}

size_t tw_requantizer_bytes(const tw_node *node, size_t channels) {
  return tw_round_up(tw_size_mul(tw_round_up(channels, TW_PADDED_COLUMNS), bytes_per_channel(node)),
                     TW_ALIGNMENT);
}

static void make_floats(tw_requantizer *requantizer, const tw_node *node,
                        const tw_requantizer_source *source, float *scales, float *biases) {
  const tw_tensor *bias = node->in[TW_BIAS];
  for (size_t c = 0; c < source->channels; c++) {
    scales[c] = tw_weight_scale(node->in[TW_WEIGHTS], source->first_channel + c);
    biases[c] = bias ? (float)tw_float_at(bias, source->first_channel + c) : 0;
    requantizer->needs_row_totals |= source->zeros && source->zeros[c];
  }
  requantizer->kind = TW_TO_FLOATS;
  requantizer->floats = (tw_rescale_rows){.column_totals = source->totals,
                                          .scales = scales,
                                          .biases = biases,
                                          .operand_offset = source->operand_offset,
                                          .clamp = node->clamp,
                                          .weight_zeros = source->zeros};
}

static void make_integers(tw_requantizer *requantizer, const tw_node *node,
                          const tw_requantizer_source *source, int32_t *memory, size_t padded) {
  const tw_tensor *data = node->in[TW_DATA], *bias = node->in[TW_BIAS], *out = node->out[0];
  const bool is_narrow = tw_type_in(data->type, TW_BYTES) && tw_type_in(out->type, TW_BYTES);
  const bool gives_sums = tw_type_in(data->type, TW_BYTES) && out->type == TWITE_I32;
  int32_t *multipliers = memory, *shifts = memory + padded, *offsets = memory + 2 * padded;
  int64_t *wide_offsets = (int64_t *)offsets;
  const uint64_t zero = (uint64_t)((int64_t)tw_zero_point(data) + source->operand_offset);
  const bool by_float = ((const tw_product_attrs *)node->attrs)->float_rescale;
  tw_factor factor = {0};
  for (size_t c = 0; c < source->channels; c++) {
    const size_t channel = source->first_channel + c;
    if (c == 0 || node->in[TW_WEIGHTS]->quant.count > 1) factor = tw_product_factor(node, channel);
    multipliers[c] = factor.multiplier;
    if (by_float)
      memcpy(&multipliers[c], &(float){tw_product_float_factor(node, channel)}, sizeof(float));
    shifts[c] = factor.multiplier ? factor.shift : -1;
    requantizer->needs_row_totals |= source->zeros && source->zeros[c];
    const uint64_t offset =
        (uint64_t)(bias ? tw_int_at(bias, channel) : 0) - zero * (uint64_t)source->totals[c];
    if (is_narrow || gives_sums)
      offsets[c] = (int32_t)offset;
    else
      wide_offsets[c] = (int64_t)offset;
  }
  const tw_int_range range = tw_quantized_range(out, node->clamp);
  const tw_rounding rounding = by_float                                      ? TW_ROUND_FLOAT
                               : source->depth > TW_MODEST_SUM / (255 * 255) ? TW_ROUND_ANY
                               : range.low >= tw_zero_point(out)             ? TW_ROUND_POSITIVE
                                                                             : TW_ROUND_SIGNED;
  requantizer->kind = is_narrow ? TW_TO_BYTES : gives_sums ? TW_TO_SUMS : TW_TO_ANY;
  requantizer->bytes = (tw_requantize){.rounding = rounding,
                                       .offsets = offsets,
                                       .multipliers = multipliers,
                                       .shifts = shifts,
                                       .weight_zeros = source->zeros,
                                       .row_totals = NULL,
                                       .zero_point = tw_zero_point(out),
                                       .range = range,
                                       .is_signed = out->type == TWITE_I8};
  if (is_narrow) requantizer->bytes.shortcuts = memory + 3 * padded;
  const tw_tensor *weights = node->in[TW_WEIGHTS];
  const int64_t reach =
      (int64_t)source->depth * 255 * (tw_weights_are_symmetric(weights) ? 128 : 255);
  if (is_narrow && rounding < TW_ROUND_ANY)
    requantizer->is_ordinary = requantizer->isa->requantize->find_shortcuts(
                                   &requantizer->bytes, padded, reach, memory + 3 * padded) &&
                               !requantizer->needs_row_totals;
  requantizer->wide_offsets = wide_offsets;
  requantizer->wide_rule =
      data->type == TWITE_I16 && !((const tw_product_attrs *)node->attrs)->narrow_sums;
}

// Takes a wide requantizer to vectors, unless a column's result could pass an int32 or a double's
// bits.
static void try_int16(tw_requantizer *requantizer, const tw_requantizer_source *source,
                      double *offsets, double *factors) {
  enum { LONGEST_SHIFT = 34 };
  const tw_requantize *how = &requantizer->bytes;
  if (!requantizer->wide_rule || requantizer->needs_row_totals || how->rounding == TW_ROUND_FLOAT)
    return;
  for (size_t c = 0; c < source->channels; c++) {
    const int shift = 15 - how->shifts[c];
    offsets[c] = (double)requantizer->wide_offsets[c];
    factors[c] = ldexp((double)tw_wide_multiplier(how->multipliers[c]), -shift);
    const double largest = (double)source->depth * 0x1p24 + fabs(offsets[c]);
    if (shift <= 0 || shift > LONGEST_SHIFT || largest >= 0x1p46 || largest * factors[c] >= 0x1p30)
      return;
  }
  requantizer->kind = TW_TO_INT16;
  requantizer->int16 = (tw_requantize_wide){.offsets = offsets,
                                            .factors = factors,
                                            .high_sums = NULL,
                                            .zero_point = how->zero_point,
                                            .range = how->range};
}

tw_requantizer tw_requantizer_make(const tw_isa *isa, const tw_node *node,
                                   const tw_requantizer_source *source, void *memory) {
  const size_t padded = tw_round_up(source->channels, TW_PADDED_COLUMNS);
  tw_requantizer requantizer = {isa, .type = node->out[0]->type};
  memset(memory, 0, padded * bytes_per_channel(node));
  if (requantizer.type == TWITE_F32)
    make_floats(&requantizer, node, source, memory, (float *)memory + padded);
  else
    make_integers(&requantizer, node, source, memory, padded);
  if (requantizer.type == TWITE_I16)
    try_int16(&requantizer, source, (double *)memory + 2 * padded, (double *)memory + 3 * padded);
  return requantizer;
}

static void run_wide(const tw_requantizer *requantizer, size_t column, const tw_sums *block,
                     const tw_requantizer_rows *rows) {
  const tw_requantize *how = &requantizer->bytes;
  const size_t size = tw_type_size(requantizer->type);
  for (size_t c = 0; c < block->columns; c++) {
    const tw_factor factor = {how->multipliers[column + c], how->shifts[column + c]};
    float real_factor;
    memcpy(&real_factor, &factor.multiplier, sizeof real_factor);
    const uint64_t offset = (uint64_t)requantizer->wide_offsets[column + c];
    for (size_t r = 0; r < block->rows; r++) {
      int64_t sum = block->sums[r * block->stride + c];
      if (rows->high_sums) sum += (int64_t)rows->high_sums[r * block->stride + c] * 256;
      if (rows->totals) sum -= (int64_t)rows->totals[r] * how->weight_zeros[column + c];
      sum = (int64_t)((uint64_t)sum + offset);
      const size_t at = r * block->out_stride + c;
      if (size == 4) {
        ((int32_t *)block->out)[at] = (int32_t)sum;
        continue;
      }
      const int64_t scaled = how->rounding == TW_ROUND_FLOAT ? tw_rescale_by_float(sum, real_factor)
                             : requantizer->wide_rule        ? tw_rescale_wide(sum, factor)
                                                             : tw_rescale((int32_t)sum, factor);
      const int64_t value = tw_clamp(scaled + how->zero_point, how->range.low, how->range.high);
      if (size == 2)
        ((int16_t *)block->out)[at] = (int16_t)value;
      else
        ((uint8_t *)block->out)[at] = (uint8_t)value;
    }
  }
}

void tw_requantizer_run(const tw_requantizer *requantizer, size_t column, const tw_sums *block,
                        const tw_requantizer_rows *rows) {
  if (requantizer->kind == TW_TO_BYTES || requantizer->kind == TW_TO_SUMS) {
    tw_requantize how = tw_requantizer_rule_from(requantizer, column);
    how.row_totals = rows->totals;
    const tw_requantize_routines *routines = requantizer->isa->requantize;
    (requantizer->kind == TW_TO_SUMS ? routines->offset : routines->requantize)(block, &how);
  } else if (requantizer->kind == TW_TO_FLOATS) {
    tw_rescale_rows how = requantizer->floats;
    how.column_totals += column;
    how.scales += column;
    how.biases += column;
    how.row_totals = rows->totals;
    if (rows->totals) how.weight_zeros += column;
    how.rows = rows->quants;
    how.row_step = rows->quant_step;
    requantizer->isa->requantize->rescale(block, &how);
  } else if (requantizer->kind == TW_TO_INT16) {
    tw_requantize_wide how = requantizer->int16;
    how.offsets += column;
    how.factors += column;
    how.high_sums = rows->high_sums;
    requantizer->isa->requantize->requantize_wide(block, &how);
  } else {
    run_wide(requantizer, column, block, rows);
  }
}
