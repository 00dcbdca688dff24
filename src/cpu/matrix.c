// A TW_MATRIX_I8 is its panels, then the zeros and the totals. A panel of a TW_MATRIX_SCALED is its
// values, then as floats its biases and each block's scales and zero points.
#include "cpu/matrix.h"

#include "ops/product.h"

#include <string.h>

enum { CHUNK = 64, NIBBLE_RUN = 64 };

tw_matrix_view tw_matrix_view_of(const tw_tensor *tensor) {
  const size_t depth = (size_t)tensor->shape.dims[1];
  return (tw_matrix_view){tensor, 0, (size_t)tensor->shape.dims[0], depth, depth, 1, {1, 1}};
}

static size_t group_of(const tw_matrix *m) {
  return m->kind == TW_MATRIX_I8 ? m->isa->gemm_i8->group : 1;
}

static size_t width_at(const tw_matrix *m, size_t column) {
  return tw_min(m->panel_width, m->padded_columns - column);
}

static size_t value_bytes(const tw_matrix *m, size_t width) {
  const size_t count = tw_size_mul(tw_round_up(m->depth, group_of(m)), width);
  return m->nibbles ? tw_round_up(tw_div_up(count, 2), NIBBLE_RUN) : count;
}

static size_t panel_bytes(const tw_matrix *m, size_t width) {
  if (m->kind == TW_MATRIX_F32) return tw_size_mul(m->depth + 1, width * sizeof(float));
  if (m->kind == TW_MATRIX_I8) return value_bytes(m, width);
  const size_t float_rows = 1 + 2 * tw_div_up(m->depth, m->block);
  return tw_size_add(value_bytes(m, width), tw_size_mul(float_rows, width * sizeof(float)));
}

tw_matrix tw_matrix_layout(const tw_isa *isa, tw_matrix_kind kind, const tw_matrix_view *view) {
  tw_matrix m = {isa,
                 kind,
                 tw_type_in(view->tensor->type, TW_NIBBLES),
                 view->columns,
                 tw_round_up(view->columns, isa->lanes),
                 view->taps[0] * view->taps[1] * view->ins,
                 kind == TW_MATRIX_I8 ? isa->gemm_i8->panel_width : isa->gemm_f32->panel_width};
  m.block = view->tensor->quant.block ? view->tensor->quant.block : tw_max(m.depth, 1);
  m.panel_bytes = panel_bytes(&m, m.panel_width);
  size_t bytes = tw_size_add(tw_size_mul(m.padded_columns / m.panel_width, m.panel_bytes),
                             panel_bytes(&m, m.padded_columns % m.panel_width));
  if (kind == TW_MATRIX_I8)
    bytes = tw_size_add(bytes, tw_size_mul(m.padded_columns, 2 * sizeof(int32_t)));
  m.bytes = tw_round_up(bytes, TW_ALIGNMENT);
  return m;
}

const int32_t *tw_matrix_totals(const tw_matrix *m) {
  return (const int32_t *)(m->memory + m->bytes) - m->padded_columns;
}

const int32_t *tw_matrix_zeros(const tw_matrix *m) {
  return tw_matrix_totals(m) - m->padded_columns;
}

// Joins taps that follow one another in memory, so that most filters are one run for each column.
static tw_matrix_view merged(tw_matrix_view view) {
  for (int axis = 1; axis >= 0; axis--) {
    if (view.taps[axis] > 1 && view.tap_strides[axis] != (ptrdiff_t)(view.ins * view.in_stride))
      break;
    view.ins *= view.taps[axis];
    view.taps[axis] = 1;
  }
  return view;
}

// Where depth `k` of column 0 lies, and how many elements from there on are `in_stride` apart.
static size_t locate(const tw_matrix_view *view, size_t k, size_t *run) {
  const size_t tap = k / view->ins, in = k % view->ins;
  *run = view->ins - in;
  return view->first + in * view->in_stride + tap / view->taps[1] * (size_t)view->tap_strides[0] +
         tap % view->taps[1] * (size_t)view->tap_strides[1];
}

static void copy_floats(const tw_tensor *tensor, size_t first, size_t stride, size_t count,
                        float *to, size_t to_stride) {
  const unsigned char *from = (const unsigned char *)tensor->data + first * sizeof *to;
  if (tensor->stored)
    for (size_t i = 0; i < count; i++)
      to[i * to_stride] = (float)tw_float_at(tensor, first + i * stride);
  else if (stride == 1 && to_stride == 1)
    memcpy(to, from, count * sizeof *to);
  else
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++, from += stride * sizeof *to, to += to_stride)
      memcpy(to, from, sizeof *to);
}

static void pack_biases(const tw_tensor *bias, size_t channel, size_t columns, float *to) {
  if (bias) copy_floats(bias, channel, 1, columns, to, 1);
}

// A chunk of the depth at a time, so that what is being written stays in the first cache.
static void pack_floats(const tw_matrix *m, const tw_matrix_view *view, const tw_tensor *bias,
                        size_t column, float *panel) {
  const size_t width = width_at(m, column), columns = tw_min(width, m->columns - column);
  memset(panel, 0, (columns < width ? m->depth + 1 : 1) * width * sizeof *panel);
  pack_biases(bias, view->first_channel + column, columns, panel);
  for (size_t k = 0, run; k < m->depth; k += run) {
    const size_t first = locate(view, k, &run) + column * view->column_stride;
    run = tw_min(run, CHUNK);
    float *to = panel + (k + 1) * width;
    if (view->column_stride == 1)
      for (size_t i = 0; i < run; i++)
        copy_floats(view->tensor, first + i * view->in_stride, 1, columns, to + i * width, 1);
    else
      for (size_t c = 0; c < columns; c++)
        copy_floats(view->tensor, first + c * view->column_stride, view->in_stride, run, to + c,
                    width);
  }
}

static int32_t drop_of(twite_type type) {
  return type == TWITE_U8 ? 128 : type == TWITE_U4 ? 8 : 0;
}

// Up to CHUNK values of one column from depth `k`, made signed and padded with zeros. Gives their
// sum.
static int32_t read_values(const tw_matrix_view *view, size_t column, size_t k, size_t count,
                           int8_t values[CHUNK]) {
  const tw_tensor *tensor = view->tensor;
  const uint8_t drop = (uint8_t)drop_of(tensor->type);
  memset(values, drop, CHUNK);
  for (size_t done = 0, run; done < count; done += run) {
    const size_t first = locate(view, k + done, &run) + column * view->column_stride;
    run = tw_min(run, count - done);
    const int8_t *from = tensor->data;
    if (tw_type_in(tensor->type, TW_NIBBLES))
      for (size_t i = 0; i < run; i++)
        values[done + i] = (int8_t)tw_int_at(tensor, first + i * view->in_stride);
    else if (view->in_stride == 1)
      memcpy(values + done, from + first, run);
    else
      for (size_t i = 0; i < run; i++) values[done + i] = from[first + i * view->in_stride];
  }
  int16_t sum = 0;
  for (size_t i = 0; i < CHUNK; i++) {
    values[i] = (int8_t)((uint8_t)values[i] - drop);
    sum = (int16_t)(sum + values[i]);
  }
  return sum;
}

static inline void scatter(const size_t group, const int8_t *values, size_t count, size_t width,
                           unsigned char *to) {
#pragma GCC unroll 4
  for (size_t i = 0; i < count; i += group) memcpy(to + i * width, values + i, group);
}

static void scatter_nibbles(size_t group, const int8_t *values, size_t count, size_t width,
                            size_t first, unsigned char *panel) {
  for (size_t i = 0; i < count; i++) {
    const size_t at = first + i / group * group * width + i % group;
    panel[at / NIBBLE_RUN / 2 * NIBBLE_RUN + at % NIBBLE_RUN] |=
        (unsigned char)((values[i] & 15) << (at & NIBBLE_RUN ? 4 : 0));
  }
}

// `totals` starts as zeros, and may be null.
static void pack_values(const tw_matrix *m, const tw_matrix_view *view, size_t column,
                        unsigned char *panel, uint32_t *totals) {
  const size_t width = width_at(m, column), columns = tw_min(width, m->columns - column);
  const size_t group = group_of(m);
  if (m->nibbles || columns < width) memset(panel, 0, value_bytes(m, width));
  for (size_t k = 0; k < m->depth; k += CHUNK) {
    const size_t count = tw_min(CHUNK, m->depth - k);
    for (size_t c = 0; c < columns; c++) {
      int8_t values[CHUNK];
      const int32_t sum = read_values(view, column + c, k, count, values);
      if (totals) totals[c] += (uint32_t)sum;
      const size_t first = k * width + c * group;
      if (m->nibbles)
        scatter_nibbles(group, values, count, width, first, panel);
      else if (group == 4)
        scatter(4, values, count, width, panel + first);
      else if (group == 2)
        scatter(2, values, count, width, panel + first);
      else
        scatter(1, values, count, width, panel + first);
    }
  }
}

static void pack_scales(const tw_matrix *m, const tw_matrix_view *view, const tw_tensor *bias,
                        size_t column, unsigned char *panel) {
  const size_t width = width_at(m, column), columns = tw_min(width, m->columns - column);
  const tw_tensor *tensor = view->tensor;
  float *to = (float *)(panel + value_bytes(m, width));
  memset(to, 0, panel_bytes(m, width) - value_bytes(m, width));
  pack_biases(bias, view->first_channel + column, columns, to);
  to += width;
  for (size_t k = 0, run; k < m->depth; k += m->block, to += 2 * width) {
    const size_t first = locate(view, k, &run);
    for (size_t c = 0; c < columns; c++) {
      const size_t which = tw_quant_index(tensor, first + (column + c) * view->column_stride);
      to[c] = tensor->quant.scales[which];
      to[width + c] = (float)(tensor->quant.zero_points[which] - drop_of(tensor->type));
    }
  }
}

void tw_matrix_pack(const tw_matrix *m, const tw_matrix_view *given, const tw_tensor *bias) {
  const tw_matrix_view view = merged(*given);
  int32_t *zeros = m->kind == TW_MATRIX_I8 ? (int32_t *)tw_matrix_zeros(m) : NULL;
  uint32_t *totals = zeros ? (uint32_t *)zeros + m->padded_columns : NULL;
  if (zeros) memset(zeros, 0, 2 * m->padded_columns * sizeof *zeros);
  for (size_t column = 0; column < m->columns; column += m->panel_width) {
    unsigned char *panel = m->memory + column / m->panel_width * m->panel_bytes;
    if (m->kind == TW_MATRIX_F32)
      pack_floats(m, &view, bias, column, (float *)panel);
    else
      pack_values(m, &view, column, panel, totals ? totals + column : NULL);
    if (m->kind == TW_MATRIX_SCALED) pack_scales(m, &view, bias, column, panel);
  }
  for (size_t c = 0; zeros && c < m->columns; c++) {
    zeros[c] =
        tw_weight_zero_point(view.tensor, view.first_channel + c) - drop_of(view.tensor->type);
    totals[c] -= (uint32_t)zeros[c] * (uint32_t)m->depth;
  }
}

static size_t widened_bytes(const tw_matrix *m) {
  return m->nibbles ? tw_size_mul(2, value_bytes(m, m->panel_width)) : 0;
}

size_t tw_matrix_scratch(const tw_matrix *m) {
  const size_t floats = m->kind == TW_MATRIX_SCALED ? tw_size_mul(m->depth + 1, m->panel_width) : 0;
  return tw_round_up(tw_size_add(widened_bytes(m), tw_size_mul(floats, sizeof(float))),
                     TW_ALIGNMENT);
}

const void *tw_matrix_panel(const tw_matrix *m, size_t column, unsigned char *scratch) {
  const unsigned char *panel = m->memory + column / m->panel_width * m->panel_bytes;
  if (!m->nibbles && m->kind != TW_MATRIX_SCALED) return panel;
  const size_t width = width_at(m, column);
  const int8_t *values = m->nibbles ? (int8_t *)scratch : (const int8_t *)panel;
  if (m->nibbles) m->isa->gemm_f32->widen_nibbles(panel, value_bytes(m, width), (int8_t *)scratch);
  if (m->kind != TW_MATRIX_SCALED) return values;
  const float *floats = (const float *)(panel + value_bytes(m, width));
  float *widened = memcpy(scratch + widened_bytes(m), floats, width * sizeof *floats);
  floats += width;
  for (size_t k = 0; k < m->depth; k += m->block, floats += 2 * width)
    m->isa->gemm_f32->dequantize(values + k * width, floats, width, tw_min(m->block, m->depth - k),
                                 widened + (k + 1) * width);
  return widened;
}

size_t tw_matrix_operand_stride(const tw_matrix *m) {
  const size_t bytes = tw_size_mul(m->depth, m->isa->gemm_i8->operand_size);
  return tw_size_add(tw_round_up(bytes, m->isa->lanes * 4), TW_ALIGNMENT);
}
