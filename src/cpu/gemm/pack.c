#include "cpu/gemm/pack.h"

#include "cpu/elementwise/convert.h"
#include "cpu/move/copy.h"

#include <string.h>

// Panels are written a chunk of the depth at a time, so that it stays in the first cache.
enum { CHUNK = 256 };

size_t tw_weight_bytes(const tw_matrix *m, size_t width) {
  const size_t count = tw_size_mul(tw_round_up(m->depth, m->format->tile_depth), width);
  return m->format->weight_bits == 4 ? tw_round_up(tw_div_up(count, 2), TW_NIBBLE_RUN)
                                     : tw_size_mul(count, m->format->weight_bits / 8);
}

tw_matrix_view tw_merge_taps(tw_matrix_view view) {
  for (int axis = 2; axis >= 0; axis--) {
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
  size_t tap = k < view->ins ? 0 : k / view->ins;
  const size_t in = k - tap * view->ins;
  size_t at = view->first + in * view->in_stride;
  *run = view->ins - in;
  for (int axis = 2; tap; tap /= view->taps[axis--])
    at += tap % view->taps[axis] * (size_t)view->tap_strides[axis];
  return at;
}

// Four columns are moved at a time, through vectors that every CPU has.
enum { QUAD = 4 };
typedef uint32_t words __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint16_t shorts __attribute__((vector_size(16), aligned(1), may_alias));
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

static inline void transpose_shorts(shorts a, shorts b, shorts c, shorts d, size_t stride,
                                    unsigned char *to) {
  const words ab[] = {(words)(shorts){a[0], b[0], a[1], b[1], a[2], b[2], a[3], b[3]},
                      (words)(shorts){a[4], b[4], a[5], b[5], a[6], b[6], a[7], b[7]}};
  const words cd[] = {(words)(shorts){c[0], d[0], c[1], d[1], c[2], d[2], c[3], d[3]},
                      (words)(shorts){c[4], d[4], c[5], d[5], c[6], d[6], c[7], d[7]}};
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
      transpose_shorts((shorts)x[0], (shorts)x[1], (shorts)x[2], (shorts)x[3], stride,
                       to + i * stride);
  }
  for (; i < count; i++)
    for (size_t c = 0; c < QUAD; c++) memcpy(to + i * stride + c * size, from[c] + i * size, size);
}

// Elements as `type`: where they lie if they are that already, and otherwise in `room`.
static const unsigned char *read_floats(const tw_isa *isa, const tw_tensor *tensor, size_t first,
                                        size_t stride, size_t count, twite_type type, void *room) {
  const twite_type stored = tw_stored_type(tensor);
  const unsigned char *from = (const unsigned char *)tensor->data + first * tw_type_size(stored);
  if (stored == type && stride == 1) return from;
  if (stored == type && type == TWITE_F32)
    for (size_t i = 0; i < count; i++) memcpy((char *)room + i * 4, from + i * stride * 4, 4);
  else if (stored == type)
    for (size_t i = 0; i < count; i++) memcpy((char *)room + i * 2, from + i * stride * 2, 2);
  else if (stored == TWITE_F32)
    isa->convert->narrow(from, stride, count, type, room);
  else if (stored == TWITE_F16 && stride == 1)
    isa->convert->widen(from, count, room);
  else
    for (size_t i = 0; i < count; i++)
      ((float *)room)[i] = (float)tw_float_at(tensor, first + i * stride);
  return room;
}

// `count` rows from `first` on, of weights whose columns are neighbours.
static void copy_rows(const tw_isa *isa, const tw_matrix_view *view, size_t first, size_t count,
                      size_t columns, twite_type type, size_t row_bytes, unsigned char *to) {
  const tw_tensor *tensor = tw_view_weights(view);
  const size_t size = tw_type_size(type);
  if (tw_stored_type(tensor) == type) {
    const tw_copy_axis rows = {(ptrdiff_t)count, (ptrdiff_t)(view->in_stride * size),
                               (ptrdiff_t)row_bytes};
    tw_copy_rows(to, (const char *)tensor->data + first * size, rows, columns * size);
    return;
  }
  for (size_t i = 0; i < count; i++)
    (void)read_floats(isa, tensor, first + i * view->in_stride, 1, columns, type,
                      to + i * row_bytes);
}

// The same of any others.
static void transpose_rows(const tw_isa *isa, const tw_matrix_view *view, size_t first,
                           size_t count, size_t columns, twite_type type, size_t row_bytes,
                           unsigned char *to) {
  static const float zeros[CHUNK];
  float room[QUAD][CHUNK];
  for (size_t c = 0; c < columns; c += QUAD) {
    const unsigned char *from[QUAD];
    for (size_t i = 0; i < QUAD; i++)
      from[i] = c + i < columns
                    ? read_floats(isa, tw_view_weights(view), first + (c + i) * view->column_stride,
                                  view->in_stride, count, type, room[i])
                    : (const unsigned char *)zeros;
    if (type == TWITE_F32)
      transpose(4, from, count, row_bytes, to + c * 4);
    else
      transpose(2, from, count, row_bytes, to + c * 2);
  }
}

// Columns that each lie in one run are turned this many at a time, by the instruction set's widest
// tiles, while the next ones are fetched.
enum { STRIP = 16, STRIP_BYTES = 256 };

static void fetch_strip(const char *from, size_t column_bytes, size_t bytes) {
  for (size_t c = STRIP; c < (size_t)2 * STRIP; c++)
    for (size_t at = 0; at < bytes; at += TW_ALIGNMENT)
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      __builtin_prefetch((const void *)((uintptr_t)from + c * column_bytes + at));
}

// Part of a panel's columns: `count` units of `size` bytes from each, to as many rows.
typedef struct strips {
  const tw_isa *isa;
  const char *from;
  size_t columns, column_bytes, count, size;
} strips;

static bool fills_tiles(const strips *s) {
  return s->columns >= STRIP && s->count * s->size >= TW_TILE_BYTES;
}

static void turn(const strips *s, const char *from, size_t count, size_t row_bytes, void *to) {
  const ptrdiff_t size = (ptrdiff_t)s->size;
  s->isa->planes->by_size[__builtin_ctz((unsigned)size)].transpose(
      to, from, (tw_copy_axis){(ptrdiff_t)count, size, (ptrdiff_t)row_bytes},
      (tw_copy_axis){STRIP, (ptrdiff_t)s->column_bytes, size});
}

// The last strip, and a strip's last piece, overlap the one before.
static void turn_strips(const strips *s, size_t row_bytes, unsigned char *to) {
  const size_t piece = tw_min(STRIP_BYTES / s->size, s->count);
  for (size_t next = 0; next < s->columns; next += STRIP) {
    const size_t c = tw_min(next, s->columns - STRIP);
    for (size_t done = 0; done < s->count; done += piece) {
      const size_t count = tw_min(piece, tw_round_up(s->count - done, STRIP));
      const size_t k = tw_min(done, s->count - count);
      const char *from = s->from + c * s->column_bytes + k * s->size;
      fetch_strip(from, s->column_bytes, count * s->size);
      turn(s, from, count, row_bytes, to + k * row_bytes + c * s->size);
    }
  }
}

// The same through a buffer, for weights that change their type, or whose `taps` take turns.
static void turn_and_place(const strips *s, twite_type stored, size_t taps, twite_type type,
                           size_t row_bytes, unsigned char *to) {
  enum { PIECE = 64 };
  float room[PIECE][STRIP];
  const size_t piece = tw_min(PIECE, s->count), ins = s->count / taps;
  const tw_tensor turned = {.type = stored, .data = room};
  for (size_t next = 0; next < s->columns; next += STRIP) {
    const size_t c = tw_min(next, s->columns - STRIP);
    for (size_t done = 0; done < s->count; done += piece) {
      const size_t k = tw_min(done, s->count - piece);
      const char *from = s->from + c * s->column_bytes + k * s->size;
      fetch_strip(from, s->column_bytes, piece * s->size);
      turn(s, from, piece, STRIP * s->size, room);
      float converted[PIECE * STRIP];
      const unsigned char *rows =
          read_floats(s->isa, &turned, 0, 1, piece * STRIP, type, converted);
      for (size_t i = 0, in = k / taps, tap = k % taps; i < piece; i++) {
        unsigned char *row = to + (tap * ins + in) * row_bytes;
        if (type == TWITE_F32)
          memcpy(row + c * 4, rows + i * STRIP * 4, (size_t)STRIP * 4);
        else
          memcpy(row + c * 2, rows + i * STRIP * 2, (size_t)STRIP * 2);
        if (++tap == taps) tap = 0, in++;
      }
    }
  }
}

// Whether a column is one run: with no taps, or with the taps innermost, as ONNX has them.
static bool has_whole_columns(const tw_matrix_view *view) {
  size_t taps = 1;
  for (int axis = 2; axis >= 0; taps *= view->taps[axis--])
    if (view->taps[axis] > 1 && view->tap_strides[axis] != (ptrdiff_t)taps) return false;
  return view->in_stride == taps && view->column_stride != 1;
}

static bool pack_float_strips(const tw_isa *isa, const tw_matrix_view *view, size_t column,
                              size_t width, twite_type type, unsigned char *panel) {
  const tw_tensor *tensor = tw_view_weights(view);
  const twite_type stored = tw_stored_type(tensor);
  const size_t size = tw_type_size(stored), row_bytes = width * tw_type_size(type);
  const strips s = {.isa = isa,
                    .from = (const char *)tensor->data +
                            (view->first + column * view->column_stride) * size,
                    .columns = tw_min(width, view->columns - column),
                    .column_bytes = view->column_stride * size,
                    .count = tw_view_depth(view),
                    .size = size};
  if ((size != 2 && size != 4) || !fills_tiles(&s) || !has_whole_columns(view)) return false;
  if (stored == type && view->in_stride == 1)
    turn_strips(&s, row_bytes, panel);
  else
    turn_and_place(&s, stored, view->in_stride, type, row_bytes, panel);
  return true;
}

void tw_pack_floats(const tw_isa *isa, const tw_matrix_view *view, size_t column, size_t width,
                    twite_type type, unsigned char *panel) {
  const size_t columns = tw_min(width, view->columns - column), depth = tw_view_depth(view);
  const size_t row_bytes = width * tw_type_size(type);
  if (columns < width) memset(panel, 0, depth * row_bytes);
  if (pack_float_strips(isa, view, column, width, type, panel)) return;
  for (size_t k = 0, run; k < depth; k += run) {
    const size_t first = locate(view, k, &run) + column * view->column_stride;
    run = tw_min(run, CHUNK);
    (view->column_stride == 1 ? copy_rows : transpose_rows)(isa, view, first, run, columns, type,
                                                            row_bytes, panel + k * row_bytes);
  }
}

void tw_read_packed_floats(const tw_matrix *m, twite_type type, size_t column, float *to,
                           size_t step) {
  const size_t lane = column % m->format->tile_columns, width = tw_panel_width(m, column - lane);
  const tw_tensor panel = {.type = type,
                           .data = m->panels + column / m->format->tile_columns * m->panel_bytes};
  for (size_t k = 0; k < m->depth; k++) to[k * step] = (float)tw_float_at(&panel, k * width + lane);
}

void tw_pack_as_stored(const tw_matrix_view *view, size_t column, size_t width,
                       unsigned char *panel) {
  const tw_tensor *tensor = tw_view_weights(view);
  const size_t columns = tw_min(width, view->columns - column), depth = tw_view_depth(view);
  const size_t size = tw_type_size(tensor->type), step = view->column_stride * size;
  if (columns < width) memset(panel, 0, depth * width * size);
  for (size_t k = 0, run; k < depth; k++, panel += width * size) {
    const size_t first = locate(view, k, &run) + column * view->column_stride;
    const char *from = (const char *)tensor->data + first * size;
    if (step == size)
      memcpy(panel, from, columns * size);
    else
      for (size_t c = 0; c < columns; c++) tw_copy_bytes(panel + c * size, from + c * step, size);
  }
}

void tw_read_column(const tw_isa *isa, const tw_matrix_view *view, size_t column, float *to) {
  for (size_t k = 0, depth = tw_view_depth(view), run; k < depth; k += run) {
    const size_t first = locate(view, k, &run) + column * view->column_stride;
    const void *from =
        read_floats(isa, tw_view_weights(view), first, view->in_stride, run, TWITE_F32, to + k);
    if (from != to + k) memcpy(to + k, from, run * sizeof *to);
  }
}

// A column's runs are too short for the CPU to see them coming, so a later column's are asked for.
static void fetch_soon(const unsigned char *run, size_t column_bytes, size_t bytes) {
  const uintptr_t later = (uintptr_t)run + (size_t)2 * QUAD * column_bytes;
  for (size_t at = 0; at < bytes; at += TW_ALIGNMENT)
    __builtin_prefetch((const void *)(later + at)); // NOLINT(performance-no-int-to-ptr)
}

// Of bytes as signed values, once `drop` is taken from each.
static int32_t sum_bytes(const unsigned char *from, size_t count, uint8_t drop) {
  enum { BYTES_PER_SUM = 128 * sizeof(octets) };
  const size_t whole = count / sizeof(octets) * sizeof(octets);
  const uint16_t flip = drop ? 0 : 0x8080;
  int32_t total = -128 * (int32_t)whole;
  for (size_t i = 0; i < whole;) {
    shorts raised = {0}; // Sums of the values plus 128.
    for (const size_t end = tw_min(whole, i + BYTES_PER_SUM); i < end; i += sizeof(octets)) {
      const shorts pairs = *(const shorts *)(from + i) ^ flip;
      raised += (pairs & 255) + (pairs >> 8);
    }
    const words sums = ((words)raised & 0xFFFF) + ((words)raised >> 16);
    total += (int32_t)(sums[0] + sums[1] + sums[2] + sums[3]);
  }
  for (size_t i = whole; i < count; i++) total += (int8_t)(from[i] - drop);
  return total;
}

// Up to CHUNK values of one column from depth `k`, made signed and padded with zeros to whole
// vectors. Gives their sum.
static int32_t read_values(const tw_matrix_view *view, size_t column, size_t k, size_t count,
                           unsigned char *values) {
  const tw_tensor *tensor = tw_view_weights(view);
  const uint8_t drop = (uint8_t)tw_weight_drop(tensor->type), *from = tensor->data;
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
  for (size_t i = 0; drop && i < padded; i += sizeof(octets)) *(octets *)(values + i) -= drop;
  return sum_bytes(values, padded, 0);
}

static void scatter_nibbles(size_t group, const unsigned char *values, size_t count, size_t width,
                            size_t first, unsigned char *panel) {
  for (size_t i = 0; i < count; i++) {
    const size_t at = first + i / group * group * width + i % group;
    panel[tw_nibble_byte(at)] |= (unsigned char)((values[i] & 15) << tw_nibble_shift(at));
  }
}

// Of two vectors' low or high halves, byte by byte.
static inline octets zip_bytes(octets a, octets b, const size_t at) {
  return (octets){a[at],     b[at],     a[at + 1], b[at + 1], a[at + 2], b[at + 2],
                  a[at + 3], b[at + 3], a[at + 4], b[at + 4], a[at + 5], b[at + 5],
                  a[at + 6], b[at + 6], a[at + 7], b[at + 7]};
}

// Sixteen columns of bytes that are neighbours, as ONNX keeps a matrix. Each round of interleaving
// doubles how many of a column's weights lie together, up to `group`.
static inline __attribute__((always_inline)) void
pack_neighbours(const size_t group, const tw_matrix_view *view, size_t column, size_t width,
                unsigned char *to, int32_t *totals) {
  enum { LARGEST_GROUP = 8, ROWS_PER_SUM = 256 };
  const tw_tensor *tensor = tw_view_weights(view);
  const uint8_t drop = (uint8_t)tw_weight_drop(tensor->type);
  const uint8_t *from = (const uint8_t *)tensor->data + view->first + column;
  for (size_t k = 0, depth = view->ins; k < depth;) {
    shorts raised[2] = {{0}}; // Sums of the even and the odd columns' values plus 128.
    const size_t start = k;
    for (; k < depth && k < start + ROWS_PER_SUM; k += group, to += group * width) {
      octets rows[LARGEST_GROUP], mixed[LARGEST_GROUP];
#pragma GCC unroll 8
      for (size_t i = 0; i < group; i++) {
        rows[i] = (octets){0};
        if (k + i < depth) rows[i] = *(const octets *)(from + (k + i) * view->in_stride) - drop;
        raised[0] += ((shorts)rows[i] ^ 0x8080) & 255;
        raised[1] += ((shorts)rows[i] ^ 0x8080) >> 8;
      }
#pragma GCC unroll 3
      for (size_t together = 1; together < group; together *= 2) {
#pragma GCC unroll 4
        for (size_t i = 0; i < group / 2; i++) {
          mixed[2 * i] = zip_bytes(rows[i], rows[i + group / 2], 0);
          mixed[2 * i + 1] = zip_bytes(rows[i], rows[i + group / 2], 8);
        }
#pragma GCC unroll 8
        for (size_t i = 0; i < group; i++) rows[i] = mixed[i];
      }
#pragma GCC unroll 8
      for (size_t i = 0; i < group; i++) ((octets *)to)[i] = rows[i];
    }
    for (size_t c = 0; totals && c < sizeof(octets); c++)
      totals[c] += raised[c % 2][c / 2] - 128 * (int32_t)(k - start);
  }
}

// For columns of bytes that each lie in one run of whole groups. False if they do not.
static bool pack_byte_strips(const tw_matrix *m, const tw_matrix_view *view, size_t column,
                             unsigned char *panel, int32_t *totals) {
  const tw_tensor *tensor = tw_view_weights(view);
  const size_t width = tw_panel_width(m, column), group = m->format->tile_depth;
  if (m->format->weight_bits != 8 || !tw_type_in(tensor->type, TW_BYTES) || view->in_stride != 1 ||
      view->ins != m->depth || m->depth % group || group > sizeof(uint64_t))
    return false;
  const strips s = {.isa = m->cpu->isa,
                    .from = (const char *)tensor->data + view->first + column * view->column_stride,
                    .columns = tw_min(width, m->columns - column),
                    .column_bytes = view->column_stride,
                    .count = m->depth / group,
                    .size = group};
  if (!fills_tiles(&s)) return false;
  turn_strips(&s, width * group, panel);
  const uint8_t drop = (uint8_t)tw_weight_drop(tensor->type);
  for (size_t c = 0; totals && c < s.columns; c++)
    totals[c] += sum_bytes((const unsigned char *)s.from + c * s.column_bytes, m->depth, drop);
  for (size_t k = 0; drop && k < s.count; k++) {
    unsigned char *at = panel + k * width * group, *end = at + s.columns * group;
    for (; at + sizeof(octets) <= end; at += sizeof(octets)) *(octets *)at -= drop;
    for (; at < end; at++) *at -= drop;
  }
  return true;
}

// Packs as many of the first columns as suit pack_neighbours, and returns how many.
static size_t pack_whole_vectors(const tw_matrix *m, const tw_matrix_view *view, size_t column,
                                 unsigned char *panel, int32_t *totals) {
  const size_t width = tw_panel_width(m, column), group = m->format->tile_depth;
  if (view->column_stride != 1 || view->ins != m->depth || m->format->weight_bits != 8 ||
      !tw_type_in(tw_view_weights(view)->type, TW_BYTES))
    return 0;
  size_t c = 0;
  for (; c + sizeof(octets) <= tw_min(width, m->columns - column); c += sizeof(octets)) {
    int32_t *own = totals ? totals + c : NULL;
    if (group == 4)
      pack_neighbours(4, view, column + c, width, panel + c * 4, own);
    else if (group == 2)
      pack_neighbours(2, view, column + c, width, panel + c * 2, own);
    else if (group == 8)
      pack_neighbours(8, view, column + c, width, panel + c * 8, own);
    else
      pack_neighbours(1, view, column + c, width, panel + c, own);
  }
  return c;
}

void tw_pack_integers(const tw_matrix *m, const tw_matrix_view *view, size_t column,
                      unsigned char *panel, int32_t *totals) {
  static const unsigned char zeros[CHUNK];
  const size_t width = tw_panel_width(m, column), columns = tw_min(width, m->columns - column);
  const size_t group = m->format->tile_depth;
  const bool nibbles = m->format->weight_bits == 4;
  if (nibbles || columns < width) memset(panel, 0, tw_weight_bytes(m, width));
  if (pack_byte_strips(m, view, column, panel, totals)) return;
  const size_t done = pack_whole_vectors(m, view, column, panel, totals);
  for (size_t k = 0; k < m->depth; k += CHUNK) {
    const size_t count = tw_min(CHUNK, m->depth - k), units = tw_div_up(count, group);
    for (size_t c = done; c < columns; c += QUAD) {
      unsigned char values[QUAD][CHUNK];
      const unsigned char *from[QUAD] = {zeros, zeros, zeros, zeros};
      const size_t first = k * width + c * group;
      for (size_t i = 0; i < QUAD && c + i < columns; i++) {
        const int32_t sum = read_values(view, column + c + i, k, count, values[i]);
        if (totals) totals[c + i] += sum;
        if (nibbles) scatter_nibbles(group, values[i], count, width, first + i * group, panel);
        from[i] = values[i];
      }
      if (nibbles) continue;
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

int32_t tw_read_integer_column(const tw_matrix_view *view, size_t column, unsigned char *to) {
  int32_t total = 0;
  for (size_t k = 0, depth = tw_view_depth(view); k < depth; k += CHUNK)
    total += read_values(view, column, k, tw_min(CHUNK, depth - k), to + k);
  return total;
}

void tw_pack_scales(const tw_matrix *m, const tw_matrix_view *view, size_t column, float *to) {
  const size_t width = tw_panel_width(m, column), columns = tw_min(width, m->columns - column);
  const tw_tensor *tensor = tw_view_weights(view);
  for (size_t k = 0, run; k < m->depth; k += m->scale_depth, to += 2 * width) {
    const size_t first = locate(view, k, &run);
    memset(to, 0, 2 * width * sizeof *to);
    for (size_t c = 0; c < columns; c++) {
      const size_t which = tw_quant_index(tensor, first + (column + c) * view->column_stride);
      to[c] = tw_scale_at(tensor, which);
      to[width + c] = (float)(tw_zero_point_at(tensor, which) - tw_weight_drop(tensor->type));
    }
  }
}
