// A TW_MATRIX_I8 is its panels, then the zeros and the totals. A panel of a TW_MATRIX_SCALED is its
// values, then as floats its biases and each block's scales and zero points.
#include "cpu/gemm/pack.h"

#include "cpu/elementwise/convert.h"
#include "cpu/move/copy.h"
#include "ops/product.h"

#include <string.h>

enum { CHUNK = 256, NIBBLE_RUN = 64 };

static size_t group_of(const tw_matrix *m) {
  return m->kind == TW_MATRIX_I8 ? m->integers->group : 1;
}

static size_t width_at(const tw_matrix *m, size_t column) {
  return tw_min(m->panel_width, m->padded_columns - column);
}

static size_t value_bytes(const tw_matrix *m, size_t width) {
  const size_t count = tw_size_mul(tw_round_up(m->depth, group_of(m)), width);
  return m->nibbles ? tw_round_up(tw_div_up(count, 2), NIBBLE_RUN) : count;
}

static bool is_slim(const tw_matrix *m, const tw_matrix_view *view) {
  const size_t lanes = m->isa->lanes;
  if (!view->may_be_slim || m->nibbles || m->kind == TW_MATRIX_SCALED || 2 * m->columns > lanes)
    return false;
  if (m->kind == TW_MATRIX_I8) return m->depth >= 8 * lanes;
  // Summing a vector's lanes costs each column about as much as this many multiplies.
  enum { ACROSS = 8 };
  return view->ins >= lanes && m->columns * (m->depth / lanes + ACROSS) <= m->depth;
}

// Each row costs about this many more instructions to gather, and saves one for each 16 products.
static bool is_centred(const tw_matrix *m, const tw_matrix_view *view) {
  const size_t cost = 50 + m->depth * 3 / 4;
  return view->may_be_centred && m->isa->gemm_centred && !m->nibbles && !m->is_slim &&
         (uint64_t)m->depth * m->padded_columns * 8 / m->isa->lanes > (uint64_t)16 * cost;
}

static size_t panel_bytes(const tw_matrix *m, size_t width) {
  if (m->is_slim && width)
    return tw_size_mul(m->columns, m->kind == TW_MATRIX_F32 ? (m->depth + 1) * sizeof(float)
                                                            : tw_slim_bytes(m->depth));
  if (m->kind == TW_MATRIX_F32) return tw_size_mul(m->depth + 1, width * sizeof(float));
  if (m->kind == TW_MATRIX_I8) return value_bytes(m, width);
  const size_t float_rows = 1 + 2 * tw_div_up(m->depth, m->block);
  return tw_size_add(value_bytes(m, width), tw_size_mul(float_rows, width * sizeof(float)));
}

tw_matrix tw_matrix_layout(const tw_isa *isa, tw_matrix_kind kind, const tw_matrix_view *view) {
  tw_matrix m = {isa,
                 kind,
                 tw_type_in(view->tensor->type, TW_NIBBLES),
                 false,
                 view->columns,
                 tw_round_up(view->columns, isa->lanes),
                 view->taps[0] * view->taps[1] * view->ins,
                 kind == TW_MATRIX_I8 ? isa->gemm_i8->panel_width : isa->gemm_f32->panel_width};
  m.block = view->tensor->quant.block ? view->tensor->quant.block : tw_max(m.depth, 1);
  m.is_slim = is_slim(&m, view);
  m.integers = is_centred(&m, view) ? isa->gemm_centred : isa->gemm_i8;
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
  // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a view without inputs has no depth `k`.
  const size_t tap = k < view->ins ? 0 : k / view->ins, in = k - tap * view->ins;
  *run = view->ins - in;
  if (tap == 0) return view->first + in * view->in_stride;
  return view->first + in * view->in_stride + tap / view->taps[1] * (size_t)view->tap_strides[0] +
         tap % view->taps[1] * (size_t)view->tap_strides[1];
}

// Four columns are moved at a time, through vectors that every CPU has.
enum { QUAD = 4 };
typedef uint32_t words __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint16_t halves __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint8_t octets __attribute__((vector_size(16), aligned(1), may_alias));

// Four 32-bit units of each column, to four rows that are `stride` bytes apart.
static inline void transpose_words(words a, words b, words c, words d, size_t stride,
                                   unsigned char *to) {
  const words ab_low = {a[0], b[0], a[1], b[1]}, ab_high = {a[2], b[2], a[3], b[3]};
  const words cd_low = {c[0], d[0], c[1], d[1]}, cd_high = {c[2], d[2], c[3], d[3]};
  *(words *)to = (words){ab_low[0], ab_low[1], cd_low[0], cd_low[1]};
  *(words *)(to + stride) = (words){ab_low[2], ab_low[3], cd_low[2], cd_low[3]};
  *(words *)(to + 2 * stride) = (words){ab_high[0], ab_high[1], cd_high[0], cd_high[1]};
  *(words *)(to + 3 * stride) = (words){ab_high[2], ab_high[3], cd_high[2], cd_high[3]};
}

static inline void transpose_halves(halves a, halves b, halves c, halves d, size_t stride,
                                    unsigned char *to) {
  const words ab[] = {(words)(halves){a[0], b[0], a[1], b[1], a[2], b[2], a[3], b[3]},
                      (words)(halves){a[4], b[4], a[5], b[5], a[6], b[6], a[7], b[7]}};
  const words cd[] = {(words)(halves){c[0], d[0], c[1], d[1], c[2], d[2], c[3], d[3]},
                      (words)(halves){c[4], d[4], c[5], d[5], c[6], d[6], c[7], d[7]}};
#pragma GCC unroll 4
  for (size_t i = 0; i < 4; i++, to += 2 * stride) {
    const size_t k = i % 2 * 2;
    const words two_rows = {ab[i / 2][k], cd[i / 2][k], ab[i / 2][k + 1], cd[i / 2][k + 1]};
    memcpy(to, &two_rows, 8);
    memcpy(to + stride, (const char *)&two_rows + 8, 8);
  }
}

// `count` units of `size` bytes from each of four columns, to as many rows.
static inline void transpose(const size_t size, const unsigned char *const from[QUAD], size_t count,
                             size_t stride, unsigned char *to) {
  const size_t at_once = sizeof(words) / size;
  size_t i = 0;
  for (; (size == 2 || size == 4) && i + at_once <= count; i += at_once) {
    words x[QUAD];
#pragma GCC unroll 4
    for (size_t c = 0; c < QUAD; c++) x[c] = *(const words *)(from[c] + i * size);
    if (size == 4)
      transpose_words(x[0], x[1], x[2], x[3], stride, to + i * stride);
    else
      transpose_halves((halves)x[0], (halves)x[1], (halves)x[2], (halves)x[3], stride,
                       to + i * stride);
  }
  for (; i < count; i++)
    for (size_t c = 0; c < QUAD; c++) memcpy(to + i * stride + c * size, from[c] + i * size, size);
}

// Elements as unaligned floats: where they lie if they are that already, and otherwise in `room`.
static const unsigned char *read_floats(const tw_isa *isa, const tw_tensor *tensor, size_t first,
                                        size_t stride, size_t count, float *room) {
  const twite_type type = tw_stored_type(tensor);
  const unsigned char *from = (const unsigned char *)tensor->data + first * tw_type_size(type);
  if (type == TWITE_F32 && stride == 1) return from;
  const size_t widened = type == TWITE_F16 && stride == 1 ? count : 0;
  if (widened) isa->convert->widen(from, widened, room);
  for (size_t i = widened; i < count; i++) {
    if (type == TWITE_F32)
      memcpy(room + i, from + i * stride * sizeof *room, sizeof *room);
    else
      room[i] = (float)tw_float_at(tensor, first + i * stride);
  }
  return (const unsigned char *)room;
}

static void copy_floats(const tw_isa *isa, const tw_tensor *tensor, size_t first, size_t stride,
                        size_t count, float *to) {
  const unsigned char *from = read_floats(isa, tensor, first, stride, count, to);
  if (from != (unsigned char *)to) memcpy(to, from, count * sizeof *to);
}

static void pack_biases(const tw_isa *isa, const tw_tensor *bias, size_t channel, size_t columns,
                        float *to) {
  if (bias) copy_floats(isa, bias, channel, 1, columns, to);
}

// A chunk of the depth at a time, so that what is being written stays in the first cache.
static void pack_floats(const tw_matrix *m, const tw_matrix_view *view, const tw_tensor *bias,
                        size_t column, float *panel) {
  static const float zeros[CHUNK];
  const size_t width = width_at(m, column), columns = tw_min(width, m->columns - column);
  memset(panel, 0, (columns < width ? m->depth + 1 : 1) * width * sizeof *panel);
  pack_biases(m->isa, bias, view->first_channel + column, columns, panel);
  for (size_t k = 0, run; k < m->depth; k += run) {
    const size_t first = locate(view, k, &run) + column * view->column_stride;
    run = tw_min(run, CHUNK);
    float *to = panel + (k + 1) * width, room[QUAD][CHUNK];
    if (view->column_stride == 1 && tw_stored_type(view->tensor) == TWITE_F32) {
      const tw_copy_axis rows = {(ptrdiff_t)run, (ptrdiff_t)(view->in_stride * sizeof *to),
                                 (ptrdiff_t)(width * sizeof *to)};
      tw_copy_rows(to, (const char *)view->tensor->data + first * sizeof *to, rows,
                   columns * sizeof *to);
      continue;
    }
    for (size_t i = 0; view->column_stride == 1 && i < run; i++)
      copy_floats(m->isa, view->tensor, first + i * view->in_stride, 1, columns, to + i * width);
    for (size_t c = 0; view->column_stride != 1 && c < columns; c += QUAD) {
      const unsigned char *from[QUAD];
      for (size_t i = 0; i < QUAD; i++)
        from[i] = c + i < columns
                      ? read_floats(m->isa, view->tensor, first + (c + i) * view->column_stride,
                                    view->in_stride, run, room[i])
                      : (const unsigned char *)zeros;
      transpose(sizeof *to, from, run, width * sizeof *to, (unsigned char *)(to + c));
    }
  }
}

static int32_t drop_of(twite_type type) {
  return type == TWITE_U8 ? 128 : type == TWITE_U4 ? 8 : 0;
}

// A column's runs are too short for the CPU to see them coming, so a later column's are asked for.
static void fetch_soon(const unsigned char *run, size_t column_bytes, size_t bytes) {
  const uintptr_t later = (uintptr_t)run + (size_t)2 * QUAD * column_bytes;
  for (size_t at = 0; at < bytes; at += TW_ALIGNMENT)
    __builtin_prefetch((const void *)(later + at)); // NOLINT(performance-no-int-to-ptr)
}

// Up to CHUNK values of one column from depth `k`, made signed and padded with zeros to whole
// vectors. Gives their sum.
static int32_t read_values(const tw_matrix_view *view, size_t column, size_t k, size_t count,
                           unsigned char *values) {
  const tw_tensor *tensor = view->tensor;
  const uint8_t drop = (uint8_t)drop_of(tensor->type), *from = tensor->data;
  const size_t padded = tw_round_up(count, sizeof(octets));
  *(octets *)(values + padded - sizeof(octets)) = (octets){0} + drop;
  for (size_t done = 0, run; done < count; done += run) {
    const size_t first = locate(view, k + done, &run) + column * view->column_stride;
    run = tw_min(run, count - done);
    if (tw_type_in(tensor->type, TW_NIBBLES)) {
      for (size_t i = 0; i < run; i++)
        values[done + i] = (uint8_t)tw_int_at(tensor, first + i * view->in_stride);
    } else if (view->in_stride == 1) {
      fetch_soon(from + first, view->column_stride, run);
      memcpy(values + done, from + first, run);
    } else {
      for (size_t i = 0; i < run; i++) values[done + i] = from[first + i * view->in_stride];
    }
  }
  halves raised = {0}; // Sums of the values plus 128.
  for (size_t i = 0; i < padded; i += sizeof(octets)) {
    const halves pairs = (halves)(*(octets *)(values + i) -= drop) ^ 0x8080;
    raised += (pairs & 255) + (pairs >> 8);
  }
  const words sums = ((words)raised & 0xFFFF) + ((words)raised >> 16);
  return (int32_t)(sums[0] + sums[1] + sums[2] + sums[3]) - 128 * (int32_t)padded;
}

static void scatter_nibbles(size_t group, const unsigned char *values, size_t count, size_t width,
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
  static const unsigned char zeros[CHUNK];
  const size_t width = width_at(m, column), columns = tw_min(width, m->columns - column);
  const size_t group = group_of(m);
  if (m->nibbles || columns < width) memset(panel, 0, value_bytes(m, width));
  for (size_t k = 0; k < m->depth; k += CHUNK) {
    const size_t count = tw_min(CHUNK, m->depth - k), units = tw_div_up(count, group);
    for (size_t c = 0; c < columns; c += QUAD) {
      unsigned char values[QUAD][CHUNK];
      const unsigned char *from[QUAD] = {zeros, zeros, zeros, zeros};
      const size_t first = k * width + c * group;
      for (size_t i = 0; i < QUAD && c + i < columns; i++) {
        const int32_t sum = read_values(view, column + c + i, k, count, values[i]);
        if (totals) totals[c + i] += (uint32_t)sum;
        if (m->nibbles) scatter_nibbles(group, values[i], count, width, first + i * group, panel);
        from[i] = values[i];
      }
      if (m->nibbles) continue;
      if (group == 4)
        transpose(4, from, units, width * 4, panel + first);
      else if (group == 8)
        transpose(8, from, units, width * 8, panel + first);
      else if (group == 2)
        transpose(2, from, units, width * 2, panel + first);
      else
        transpose(1, from, units, width, panel + first);
    }
  }
}

static void pack_slim_floats(const tw_matrix *m, const tw_matrix_view *view,
                             const tw_tensor *bias) {
  for (size_t c = 0; c < m->columns; c++) {
    float *to = (float *)m->memory + c * (m->depth + 1);
    *to = 0;
    pack_biases(m->isa, bias, view->first_channel + c, 1, to);
    for (size_t k = 0, run; k < m->depth; k += run) {
      const size_t first = locate(view, k, &run) + c * view->column_stride;
      copy_floats(m->isa, view->tensor, first, view->in_stride, run, to + 1 + k);
    }
  }
}

static void pack_slim_values(const tw_matrix *m, const tw_matrix_view *view, uint32_t *totals) {
  memset(m->memory, 0, m->panel_bytes);
  for (size_t c = 0; c < m->columns; c++) {
    for (size_t k = 0; k < m->depth; k += CHUNK)
      totals[c] += (uint32_t)read_values(view, c, k, tw_min(CHUNK, m->depth - k),
                                         m->memory + c * tw_slim_bytes(m->depth) + k);
  }
}

static void pack_scales(const tw_matrix *m, const tw_matrix_view *view, const tw_tensor *bias,
                        size_t column, unsigned char *panel) {
  const size_t width = width_at(m, column), columns = tw_min(width, m->columns - column);
  const tw_tensor *tensor = view->tensor;
  float *to = (float *)(panel + value_bytes(m, width));
  memset(to, 0, panel_bytes(m, width) - value_bytes(m, width));
  pack_biases(m->isa, bias, view->first_channel + column, columns, to);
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

typedef struct packing {
  const tw_matrix *matrix;
  tw_matrix_view view;
  const tw_tensor *bias;
  uint32_t *totals;
} packing;

static void pack_panel(const void *context, size_t index, size_t worker) {
  (void)worker;
  const packing *p = context;
  const tw_matrix *m = p->matrix;
  const size_t column = index * m->panel_width;
  unsigned char *panel = m->memory + index * m->panel_bytes;
  if (m->is_slim && p->totals)
    pack_slim_values(m, &p->view, p->totals);
  else if (m->is_slim)
    pack_slim_floats(m, &p->view, p->bias);
  else if (m->kind == TW_MATRIX_F32)
    pack_floats(m, &p->view, p->bias, column, (float *)panel);
  else
    pack_values(m, &p->view, column, panel, p->totals ? p->totals + column : NULL);
  if (m->integers->is_centred)
    for (size_t at = 0, end = value_bytes(m, width_at(m, column)); at < end; at += sizeof(octets))
      *(octets *)(panel + at) ^= 128;
  if (m->kind == TW_MATRIX_SCALED) pack_scales(m, &p->view, p->bias, column, panel);
}

void tw_matrix_pack(const tw_matrix *m, const tw_matrix_view *given, const tw_tensor *bias,
                    tw_pool *pool) {
  enum { WORTH_SHARING = 32 << 10 };
  const tw_matrix_view view = merged(*given);
  int32_t *zeros = m->kind == TW_MATRIX_I8 ? (int32_t *)tw_matrix_zeros(m) : NULL;
  uint32_t *totals = zeros ? (uint32_t *)zeros + m->padded_columns : NULL;
  if (zeros) memset(zeros, 0, 2 * m->padded_columns * sizeof *zeros);
  tw_parallel_for(m->bytes >= WORTH_SHARING ? pool : NULL, tw_div_up(m->columns, m->panel_width),
                  pack_panel, &(packing){m, view, bias, totals});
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
  const size_t count = m->kind == TW_MATRIX_SCALED ? tw_size_mul(m->depth + 1, m->panel_width) : 0;
  return tw_round_up(tw_size_add(widened_bytes(m), tw_size_mul(count, sizeof(float))),
                     TW_ALIGNMENT);
}

static unsigned char *stored_panel(const tw_matrix *m, size_t column) {
  return m->memory + (column ? column / m->panel_width * m->panel_bytes : 0);
}

static const void *with_whole_bytes(const tw_matrix *m, size_t column, unsigned char *scratch) {
  if (!m->nibbles) return stored_panel(m, column);
  m->isa->gemm_f32->widen_nibbles(stored_panel(m, column), value_bytes(m, width_at(m, column)),
                                  (int8_t *)scratch);
  return scratch;
}

tw_scaled_panel tw_matrix_scaled_panel(const tw_matrix *m, size_t column, unsigned char *scratch) {
  const size_t width = width_at(m, column);
  return (tw_scaled_panel){with_whole_bytes(m, column, scratch),
                           (const float *)(stored_panel(m, column) + value_bytes(m, width)), width,
                           m->depth, m->block};
}

const void *tw_matrix_panel(const tw_matrix *m, size_t column, unsigned char *scratch) {
  if (m->kind != TW_MATRIX_SCALED) return with_whole_bytes(m, column, scratch);
  const tw_scaled_panel scaled = tw_matrix_scaled_panel(m, column, scratch);
  float *widened = (float *)(scratch + widened_bytes(m));
  m->isa->gemm_f32->dequantize(&scaled, widened);
  return widened;
}
