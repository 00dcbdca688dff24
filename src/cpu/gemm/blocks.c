#include "cpu/gemm/blocks.h"

#include "cpu/elementwise/convert.h"

#include <string.h>

bool tw_is_in_blocks(const tw_matrix_view *view) {
  const tw_tensor *weights = tw_view_weights(view);
  return tw_product_unit(weights) && tw_type_in(weights->type, TW_BYTES | TW_NIBBLES) &&
         view->in_stride == 1 && view->ins == tw_view_depth(view) &&
         view->ins % weights->quant.block == 0;
}

static bool is_signed(const tw_tensor *weights) { return tw_type_min(weights->type) < 0; }

// As the unsigned weights need it.
static int32_t zero_point_at(const tw_tensor *weights, size_t bits, size_t block) {
  return tw_zero_point_at(weights, block) + (is_signed(weights) ? 1 << (bits - 1) : 0);
}

static twite_type narrowest_scales(const tw_isa *isa, const tw_tensor *weights) {
  const tw_stored_blocks *stored = weights->quant.stored;
  if (stored && stored->scales.type != TWITE_F32) return stored->scales.type;
  return isa->convert->narrowest(stored ? stored->scales.data : weights->quant.scales,
                                 weights->quant.count);
}

static bool has_own_zero_points(const tw_tensor *weights, size_t bits) {
  const bool has_one = weights->quant.stored && !weights->quant.stored->zero_points.data;
  for (size_t i = 0; i < (has_one ? 1 : weights->quant.count); i++)
    if (zero_point_at(weights, bits, i) != 1 << (bits - 1)) return true;
  return false;
}

void tw_blocks_describe(tw_matrix *m, const tw_matrix_view *view) {
  const tw_tensor *weights = tw_view_weights(view);
  const size_t width = m->format->tile_columns;
  tw_block_layout *at = &m->blocks;
  m->padded_columns = tw_round_up(m->columns, width);
  m->weight_bits = tw_type_bits(tw_stored_type(weights));
  at->scale_type = tw_is_constant(weights) ? narrowest_scales(m->cpu->isa, weights) : TWITE_F32;
  at->has_zero_points = has_own_zero_points(weights, m->weight_bits);
  at->has_totals = tw_view_has_zero_point(view);
  at->scales = tw_size_mul(m->scale_depth / 8 * m->weight_bits, width);
  at->zero_points = tw_size_add(at->scales, width * tw_type_size(at->scale_type));
  at->bytes = tw_size_add(at->zero_points, at->has_zero_points ? width : 0);
}

size_t tw_blocks_panel_bytes(const tw_matrix *m, size_t width) {
  return tw_size_add(tw_size_mul(m->depth / m->scale_depth, m->blocks.bytes),
                     m->blocks.has_totals ? width * sizeof(float) : 0);
}

// `first` counts the tensor's blocks.
static void pack_scales(const tw_matrix *m, const tw_tensor *weights, size_t first, size_t lane,
                        unsigned char *row) {
  const tw_block_layout at = m->blocks;
  for (size_t i = first, end = first + m->depth / m->scale_depth; i < end; i++, row += at.bytes) {
    const float scale = tw_scale_at(weights, i);
    uint32_t bits;
    memcpy(&bits, &scale, sizeof bits);
    if (at.scale_type == TWITE_F32)
      ((uint32_t *)(row + at.scales))[lane] = bits;
    else
      ((uint16_t *)(row + at.scales))[lane] =
          at.scale_type == TWITE_BF16 ? (uint16_t)(bits >> 16) : twite_f32_to_f16(scale);
    if (at.has_zero_points)
      row[at.zero_points + lane] = (uint8_t)zero_point_at(weights, m->weight_bits, i);
  }
}

void tw_blocks_pack(const tw_matrix *m, const tw_matrix_view *view, size_t column,
                    unsigned char *panel) {
  const tw_tensor *weights = tw_view_weights(view);
  const size_t width = m->format->tile_columns, columns = tw_min(width, m->columns - column);
  const size_t first = view->first + column * view->column_stride, per_byte = 8 / m->weight_bits;
  if (columns < width) memset(panel, 0, m->panel_bytes);
  m->cpu->isa->blocks->pack_words(m, (const unsigned char *)weights->data + first / per_byte,
                                  view->column_stride / per_byte, columns, is_signed(weights),
                                  panel);
  for (size_t c = 0; c < columns; c++)
    pack_scales(m, weights, (first + c * view->column_stride) / m->scale_depth, c, panel);
  if (m->blocks.has_totals)
    m->cpu->isa->blocks->add_up(m, panel, (float *)(panel + m->panel_bytes) - width);
}

void tw_blocks_read_column(const tw_matrix *m, size_t column, float *to, size_t step) {
  enum { RUN = TW_LONGEST_UNIT / 2 };
  const tw_block_layout at = m->blocks;
  const size_t width = m->format->tile_columns, lane = column % width, bits = m->weight_bits;
  unsigned char *row = m->panels + column / width * m->panel_bytes;
  for (size_t done = 0; done < m->depth; row += at.bytes) {
    const float scale =
        (float)tw_float_at(&(tw_tensor){.type = at.scale_type, .data = row + at.scales}, lane);
    const int32_t zero = at.has_zero_points ? row[at.zero_points + lane] : 1 << (bits - 1);
    const uint32_t *word = (const uint32_t *)row + lane;
    for (const size_t end = done + m->scale_depth; done < end; done += RUN) {
      uint32_t quads[RUN / 4];
      for (size_t q = 0, shift = 0; q < RUN / 4; q++, shift = (shift + bits) % 8) {
        quads[q] = *word >> shift & ((1U << bits) - 1) * 0x01010101U;
        if (shift + bits == 8) word += width;
      }
      float values[RUN]; // A fixed length compiles to vectors.
      for (size_t k = 0; k < RUN; k++)
        values[k] = (float)(((const uint8_t *)quads)[k] - zero) * scale;
      if (step == 1) memcpy(to + done, values, sizeof values);
      for (size_t k = 0; step != 1 && k < RUN; k++) to[(done + k) * step] = values[k];
    }
  }
}
