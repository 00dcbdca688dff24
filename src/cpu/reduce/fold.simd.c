// Eight vectors at a time are folded pairwise in their own lanes, and only that result is widened
// to join the totals. For float32 sums this is the method of simd/sum.h.
#include "cpu/reduce/fold.h"

#include "cpu/reduce/lanes.h"
#include "cpu/simd/fixed_point.h"

#include <math.h>
#include <stdlib.h>

// All that the routines are specialised for, and then what they take at run time. U8 and U16 stand
// for the signed types too, and U8 for bools.
typedef struct form {
  twite_type type;
  tw_fold_kind kind;
  int32_t sign_bit;
  vi32 flip;
  vi64 keeps_nan;
} form;

TW_INLINE bool is_real(const form f) { return f.type == TWITE_F32 || f.type == TWITE_F64; }

// Whether eight elements can be folded in 32 bits.
TW_INLINE bool is_narrow(const form f) {
  return size_of(f.type) < 4 || (f.type == TWITE_F32 && f.kind != TW_FOLD_PRODUCT) ||
         (f.type == TWITE_I32 && f.kind == TW_FOLD_MAX);
}

TW_INLINE size_t lanes_of(const form f) { return is_narrow(f) ? LANES : LANES / 2; }

TW_INLINE form form_of(const tw_fold *fold, const twite_type type, const tw_fold_kind kind) {
  const vi32 flip = type == TWITE_F64   ? (vi32)((vi64){0} + INT64_MIN)
                    : type == TWITE_F32 ? vi32_splat(INT32_MIN)
                                        : vi32_splat(-1);
  return (form){.type = type,
                .kind = kind,
                .sign_bit = sign_bit_of(fold->type),
                .flip = flip & -(int32_t)fold->flips,
                .keeps_nan = (vi64){0} - (int64_t)fold->keeps_nan};
}

// What changes no total.
TW_INLINE vi64 neutral(const form f) {
  if (f.kind == TW_FOLD_SUM) return (vi64){0};
  if (is_real(f)) return (vi64)((vf64){0} + (f.kind == TW_FOLD_MAX ? -(double)INFINITY : 1));
  return (vi64){0} + (f.kind == TW_FOLD_MAX ? INT64_MIN : 1);
}

TW_INLINE vi32 load(const form f, const char *from, size_t count) {
  vi32 x = load_elements(f.type, from, tw_min(count, lanes_of(f)), f.sign_bit);
  if (f.kind == TW_FOLD_MAX) x ^= f.flip;
  return is_narrow(f) || size_of(f.type) == 8 ? x : (vi32)widened(x, is_real(f)).halves[0];
}

TW_INLINE vi64 join_wide(const form f, vi64 a, vi64 b) {
  if (f.kind == TW_FOLD_SUM)
    return is_real(f) ? (vi64)((vf64)a + (vf64)b) : (vi64)((vu64)a + (vu64)b);
  if (f.kind == TW_FOLD_PRODUCT)
    return is_real(f) ? (vi64)((vf64)a * (vf64)b) : (vi64)((vu64)a * (vu64)b);
  if (!is_real(f)) return select_wide((vi64)(b > a), b, a);
  const vf64 tested = (vf64)select_wide(f.keeps_nan, b, a);
  // NOLINTNEXTLINE(misc-redundant-expression): it tests for NaN.
  return select_wide((vi64)(((vf64)b > (vf64)a) | (tested != tested)), b, a);
}

TW_INLINE vi32 add_lanes(const form f, vi32 a, vi32 b) {
  return is_real(f) ? (vi32)((vf32)a + (vf32)b) : vi32_add(a, b);
}

// Of a float32 maximum, `a` must not be NaN, and a NaN in `b` is passed over.
TW_INLINE vi32 join(const form f, vi32 a, vi32 b) {
  if (!is_narrow(f)) return (vi32)join_wide(f, (vi64)a, (vi64)b);
  if (f.kind == TW_FOLD_SUM) return add_lanes(f, a, b);
  return is_real(f) ? (vi32)larger_number((vf32)a, (vf32)b) : vi32_max(a, b);
}

TW_INLINE vi32 join_eight(const form f, const vi32 x[8]) {
  return join(f, join(f, join(f, x[0], x[1]), join(f, x[2], x[3])),
              join(f, join(f, x[4], x[5]), join(f, x[6], x[7])));
}

TW_INLINE vtotals as_totals(const form f, vi32 x) {
  return is_narrow(f) ? widened(x, is_real(f)) : (vtotals){{(vi64)x}};
}

TW_INLINE void add_to(const form f, vtotals *totals, vtotals x) {
  TW_UNROLLED (size_t h = 0; h <= is_narrow(f); h++)
    totals->halves[h] = join_wide(f, totals->halves[h], x.halves[h]);
}

TW_INLINE bool is_narrow_max(const form f) { return f.kind == TW_FOLD_MAX && is_narrow(f); }

// Such a maximum needs no more than 32 bits, however many vectors it takes in.
typedef struct vmaximum {
  vi32 even, odd, saw_nan;
} vmaximum;

TW_INLINE vmaximum no_maximum(const form f) {
  const vi32 least = is_real(f) ? (vi32)vf32_splat(-INFINITY) : vi32_splat(INT32_MIN);
  return (vmaximum){least, least};
}

TW_INLINE void take_pair(const form f, vmaximum *m, vi32 a, vi32 b) {
  m->even = join(f, m->even, a);
  m->odd = join(f, m->odd, b);
  if (is_real(f)) m->saw_nan |= either_is_nan((vf32)a, (vf32)b);
}

TW_INLINE vmaximum maximum_of(const form f, const char *in, size_t count, size_t pitch,
                              size_t width, size_t ahead) {
  vmaximum m = no_maximum(f);
  for (; count >= 2 && width >= LANES; count -= 2, in += 2 * pitch) {
    take_pair(f, &m, load(f, in, LANES), load(f, in + pitch, LANES));
    if (SPECIALISES && size_of(f.type) == 4) {
      fetch_ahead(in, ahead);
      fetch_ahead(in + pitch, ahead);
    }
  }
  for (size_t i = 0; i < count; i++) {
    const vi32 x = load(f, in + i * pitch, width);
    take_pair(f, &m, x, x);
  }
  return m;
}

// Bytes need not be widened at all. The row is a vector of them or more.
static int64_t maximum_of_bytes(const tw_fold *fold, const char *in, size_t length) {
  const int8_t drop = fold->type == TWITE_I8 ? 0 : INT8_MIN, flip = (int8_t)(drop ^ -fold->flips);
  vi8 most = vi8_load(in + length - sizeof most) ^ flip;
  for (size_t i = 0; i + sizeof most < length; i += sizeof most)
    most = vi8_max(most, vi8_load(in + i) ^ flip);
  most = vi8_max(most, (vi8)((vu32)most << 16));
  most = vi8_max(most, (vi8)((vu32)most << 8));
  return (vi32_greatest((vi32)most) >> 24) + (fold->flips ? drop : -drop);
}

TW_INLINE tw_total maximum_of_row(const form f, const char *in, size_t length) {
  const size_t size = size_of(f.type);
  vmaximum m = maximum_of(f, in, (length - 1) / LANES, LANES * size, LANES, AHEAD);
  const vi32 last = length >= LANES // It overlaps the vector before.
                        ? load(f, in + (length - LANES) * size, LANES)
                        : vi32_select(lanes_below(length), load(f, in, length), m.even);
  take_pair(f, &m, last, last);
  const vi32 most = join(f, m.even, m.odd);
  if (!is_real(f)) return (tw_total){.whole = vi32_greatest(most)};
  return (tw_total){vi32_any(m.saw_nan & (vi32)f.keeps_nan) ? NAN : vf32_greatest((vf32)most)};
}

// The rarer forms save code by taking one vector at a time.
TW_INLINE bool goes_in_eights(const form f) {
  if (f.kind == TW_FOLD_PRODUCT || f.type == TWITE_U16) return false;
  return SPECIALISES || f.type == TWITE_F32 || f.type == TWITE_U8;
}

// Adds `count` vectors that are `pitch` bytes apart, reading `width` lanes of each.
TW_INLINE void add_vectors(const form f, vtotals *totals, const char *in, size_t count,
                           size_t pitch, size_t width, size_t ahead) {
  for (; goes_in_eights(f) && count >= 8 && width >= lanes_of(f); count -= 8, in += 8 * pitch) {
    vi32 x[8];
    TW_UNROLLED (size_t i = 0; i < 8; i++) {
      x[i] = load(f, in + i * pitch, LANES);
      if (SPECIALISES && f.type == TWITE_F32) fetch_ahead(in + i * pitch, ahead);
    }
    add_to(f, totals, as_totals(f, join_eight(f, x)));
  }
  for (size_t i = 0; i < count; i++)
    add_to(f, totals, as_totals(f, load(f, in + i * pitch, width)));
}

TW_INLINE int64_t across(const form f, vtotals totals) {
  vi64 x = is_narrow(f) ? join_wide(f, totals.halves[0], totals.halves[1]) : totals.halves[0];
  if (LANES > 8) x = join_wide(f, x, TW_SWAPPED(x, 8 % LANES));
  if (LANES > 4) x = join_wide(f, x, TW_SWAPPED(x, 4 % LANES));
  return join_wide(f, x, TW_SWAPPED(x, 2))[0];
}

TW_INLINE void rows_as(const form f, const char *in, size_t rows, size_t length, tw_total *out) {
  const size_t lanes = lanes_of(f), size = size_of(f.type), rest = length % lanes;
  const vtotals is_rest = widened(lanes_below(rest), false);
  for (size_t row = 0; row < rows; row++, in += length * size) {
    if (is_narrow_max(f)) {
      out[row] = maximum_of_row(f, in, length);
      continue;
    }
    vtotals totals = {{neutral(f), neutral(f)}};
    add_vectors(f, &totals, in, length / lanes, lanes * size, lanes, AHEAD);
    if (rest) {
      vtotals last = as_totals(f, load(f, in + (length - rest) * size, rest));
      TW_UNROLLED (size_t h = 0; h < 2; h++)
        last.halves[h] = select_wide(is_rest.halves[h], last.halves[h], neutral(f));
      add_to(f, &totals, last);
    }
    out[row].whole = across(f, totals);
  }
}

// A few rows at a time, each of which is read in order.
TW_INLINE void columns_as(const form f, const char *in, size_t length, size_t stride, size_t width,
                          bool resumes, tw_total *out) {
  const size_t lanes = lanes_of(f), size = size_of(f.type);
  const size_t together = stride * size < 1024 ? 32 : 8;
  for (size_t row = 0; row < length; row += together, resumes = true) {
    for (size_t i = 0; i < width; i += lanes) {
      vtotals totals = {{neutral(f), neutral(f)}};
      TW_UNROLLED (size_t h = 0; h <= is_narrow(f); h++)
        if (resumes) totals.halves[h] = (vi64)vi32_load(out + i + h * LANES / 2);
      const char *from = in + (row * stride + i) * size;
      const size_t count = tw_min(together, length - row);
      if (is_narrow_max(f)) {
        const vmaximum m =
            maximum_of(f, from, count, stride * size, width - i, together * stride * size);
        const vtotals most = as_totals(f, join(f, m.even, m.odd) | (m.saw_nan & (vi32)f.keeps_nan));
        if (resumes)
          add_to(f, &totals, most);
        else
          totals = most;
      } else {
        add_vectors(f, &totals, from, count, stride * size, width - i, together * stride * size);
      }
      TW_UNROLLED (size_t h = 0; h <= is_narrow(f); h++)
        vi32_store(out + i + h * LANES / 2, (vi32)totals.halves[h]);
    }
  }
}

#define FORM(routine, type, kind, ...) routine(form_of(fold, type, TW_FOLD_##kind), __VA_ARGS__)
#define BY_KIND(routine, type, ...)                                                                \
  if (fold->kind == TW_FOLD_SUM)                                                                   \
    FORM(routine, type, SUM, __VA_ARGS__);                                                         \
  else if (fold->kind == TW_FOLD_MAX)                                                              \
    FORM(routine, type, MAX, __VA_ARGS__);                                                         \
  else if (size_of(type) >= 4)                                                                     \
  FORM(routine, type, PRODUCT, __VA_ARGS__)
#define BY_FORM(routine, ...)                                                                      \
  switch (fold->type) {                                                                            \
  case TWITE_F32: BY_KIND(routine, TWITE_F32, __VA_ARGS__); break;                                 \
  case TWITE_F64: BY_KIND(routine, TWITE_F64, __VA_ARGS__); break;                                 \
  case TWITE_I32: BY_KIND(routine, TWITE_I32, __VA_ARGS__); break;                                 \
  case TWITE_I64: BY_KIND(routine, TWITE_I64, __VA_ARGS__); break;                                 \
  case TWITE_I16:                                                                                  \
  case TWITE_U16: BY_KIND(routine, TWITE_U16, __VA_ARGS__); break;                                 \
  default: BY_KIND(routine, TWITE_U8, __VA_ARGS__);                                                \
  }

static void rows(const tw_fold *fold, const void *in, size_t count, size_t length,
                 tw_total *totals) {
  if (fold->kind == TW_FOLD_MAX && size_of(fold->type) == 1 && length >= sizeof(vi8)) {
    for (size_t row = 0; row < count; row++)
      totals[row].whole = maximum_of_bytes(fold, (const char *)in + row * length, length);
    return;
  }
  BY_FORM(rows_as, in, count, length, totals)
}

// A vector of bytes is summed in 16 bits, the odd columns apart. The even ones are summed with 256
// times their neighbours, which is taken off afterwards.
static void sum_byte_columns(const tw_fold *fold, const char *in, size_t length, size_t stride,
                             size_t width, bool resumes, tw_total *totals) {
  enum { TOGETHER = 128 };
  const int8_t raise = (int8_t)sign_bit_of(fold->type);
  for (size_t row = 0; row < length; row += TOGETHER, resumes = true) {
    const size_t count = tw_min(TOGETHER, length - row);
    const int32_t raised = (int32_t)count * sign_bit_of(fold->type);
    for (size_t i = 0; i < width; i += sizeof(vi8)) {
      vu16 both = {0}, odd = {0};
      const char *from = in + row * stride + i;
#pragma GCC unroll 4
      for (size_t r = 0; r < count; r++, from += stride) {
        const vu16 x = (vu16)(vi8_load(from) ^ raise);
        both += x;
        odd += x >> 8;
      }
      uint16_t sums[2][2 * LANES];
      vi8_store(sums[0], (vi8)(both - (odd << 8)));
      vi8_store(sums[1], (vi8)odd);
      tw_total *out = totals + i;
      for (size_t c = 0; c < (size_t)2 * LANES; c++, out += 2)
        TW_UNROLLED (size_t h = 0; h < 2; h++)
          out[h].whole = (resumes ? out[h].whole : 0) + (sums[h][c] - raised);
    }
  }
}

static void columns(const tw_fold *fold, const void *in, size_t length, size_t stride, size_t width,
                    bool resumes, tw_total *totals) {
  enum { FEWEST_ROWS = 32 }; // Fewer, or wider vectors, would not repay storing each sum alone.
  if (fold->kind == TW_FOLD_SUM && size_of(fold->type) == 1 && length >= FEWEST_ROWS &&
      LANES == 4) {
    const size_t whole = width / sizeof(vi8) * sizeof(vi8);
    sum_byte_columns(fold, in, length, stride, whole, resumes, totals);
    in = (const char *)in + whole;
    totals += whole;
    width -= whole;
  }
  BY_FORM(columns_as, in, length, stride, width, resumes, totals)
}

static void dot_rows(const float *a, const float *b, size_t count, size_t length,
                     tw_total *totals) {
  const form f = {TWITE_F32, TW_FOLD_SUM};
  for (size_t row = 0; row < count; row++, a += length, b += length) {
    vsum sum = {0};
    size_t i = 0;
    for (; i + (size_t)8 * LANES <= length; i += (size_t)8 * LANES) {
      vi32 x[8];
      TW_UNROLLED (size_t v = 0; v < 8; v++)
        x[v] = (vi32)(vf32_load(a + i + v * LANES) * vf32_load(b + i + v * LANES));
      vsum_add(&sum, (vf32)join_eight(f, x));
    }
    for (; i < length; i += LANES)
      vsum_add(&sum, vf32_load_up_to(a + i, length - i) * vf32_load_up_to(b + i, length - i));
    totals[row].real = vsum_across(&sum);
  }
}

static void to_floats(const tw_total *totals, size_t count, double factor, float *out) {
  for (size_t i = 0; i < count; i += LANES) {
    vtotals x;
    TW_UNROLLED (size_t h = 0; h < 2; h++)
      x.halves[h] = (vi64)((vf64)vi32_load(totals + i + h * LANES / 2) * factor);
    vf32_store_up_to(out + i, (vf32)narrowed(x, true), count - i);
  }
}

static void to_bytes(const tw_total *totals, size_t count, int32_t offset, tw_factor given,
                     int32_t zero, bool is_signed, uint8_t *out) {
  const int32_t drop = byte_drop(is_signed);
  const vfactor factor =
      vfactor_of(vi32_splat(given.multiplier), vi32_splat(given.shift), zero - drop);
  for (size_t i = 0; i < count; i += LANES) {
    const vi32 sums =
        vi32_wrap((vi64)vi32_load(totals + i), (vi64)vi32_load(totals + i + LANES / 2));
    const vi32 y = vi32_rescale((sums & lanes_below(count - i)) - offset, &factor, true, false);
    vi8_store_part(out + i, vi8_narrow((vi32[]){y, y, y, y}) ^ (int8_t)-drop,
                   tw_min(LANES, count - i));
  }
}

// Of each 2 × `half` lanes, the later half gains the last lane of the earlier.
TW_INLINE vf32 carry_within(vf32 x, const int32_t half) {
  const vi32 lanes = vi32_lane_numbers();
  const vf32 carried = vf32_permute(x, (lanes & -2 * half) + (half - 1));
  return x + (vf32)((vi32)carried & ((lanes & half) != 0));
}

static void sum_along_rows(const float *in, size_t count, size_t length, float *out) {
  for (; count > 0; count--, in += length, out += length) {
    double total = 0;
    for (size_t i = 0; i < length; i += LANES) {
      vf32 x = vf32_load_up_to(in + i, length - i);
      TW_UNROLLED (int32_t round = 0; round < __builtin_ctz(LANES); round++)
        x = carry_within(x, 1 << round);
      vf32_store_up_to(out + i, x + (float)total, length - i);
      total += x[LANES - 1];
    }
  }
}

enum { BLOCK_ROWS = 4 };

// A whole block of an inclusive sum of 32 bits. It is summed in those, and joins the totals once.
TW_INLINE void sum_down_block(const twite_type type, ptrdiff_t pitch, const char *in,
                              vtotals *totals, char *out) {
  const form f = {type, TW_FOLD_SUM};
  const vi32 before = narrowed(*totals, is_real(f));
  vi32 x[BLOCK_ROWS];
  TW_UNROLLED (ptrdiff_t row = 0; row < BLOCK_ROWS; row++) x[row] = vi32_load(in + row * pitch);
  TW_UNROLLED (ptrdiff_t row = 0; row < BLOCK_ROWS; row++) {
    if (row) x[row] = add_lanes(f, x[row - 1], x[row]);
    vi32_store(out + row * pitch, add_lanes(f, before, x[row]));
    fetch_ahead(in + row * pitch, AHEAD / BLOCK_ROWS);
    fetch_ahead(out + row * pitch, AHEAD / BLOCK_ROWS);
  }
  const vtotals block = widened(x[BLOCK_ROWS - 1], is_real(f));
  TW_UNROLLED (size_t h = 0; h < 2; h++)
    totals->halves[h] = join_wide(f, totals->halves[h], block.halves[h]);
}

// `rows` rows of up to LANES columns of 32 bits, or half as many of 64.
TW_INLINE void run_down_block(const twite_type type, const tw_running r, const char *in,
                              size_t rows, size_t count, vtotals *totals, char *out) {
  const form sum = {type, TW_FOLD_SUM}, product = {type, TW_FOLD_PRODUCT};
  const size_t size = size_of(type), halves = size == 4 ? 2 : 1;
  for (size_t row = 0; row < rows; row++) {
    const ptrdiff_t at = (ptrdiff_t)row * r.stride * (ptrdiff_t)size;
    const vi32 given = load_elements(type, in + at, count, 0);
    const vtotals x = size == 4 ? widened(given, is_real(sum)) : (vtotals){{(vi64)given}};
    fetch_ahead(in + at, AHEAD / BLOCK_ROWS);
    fetch_ahead(out + at, AHEAD / BLOCK_ROWS);
    vtotals y = *totals;
    TW_UNROLLED (size_t h = 0; h < halves; h++)
      totals->halves[h] = r.fold.kind == TW_FOLD_SUM ? join_wide(sum, y.halves[h], x.halves[h])
                                                     : join_wide(product, y.halves[h], x.halves[h]);
    if (!r.exclusive) y = *totals;
    vf32_store_up_to((float *)(out + at),
                     (vf32)(size == 4 ? narrowed(y, is_real(sum)) : (vi32)y.halves[0]),
                     count * (size / 4));
  }
}

TW_INLINE void run_down_as(const twite_type type, const tw_running r, const char *in, size_t width,
                           tw_total *totals, char *out) {
  const size_t size = size_of(type), lanes = sizeof(vi32) / size, halves = size == 4 ? 2 : 1;
  const bool is_one_vector = (size_t)llabs(r.stride) < lanes;
  const size_t together = is_one_vector ? r.length : BLOCK_ROWS;
  const bool is_plain = r.fold.kind == TW_FOLD_SUM && !r.exclusive;
  const vi64 first =
      r.fold.kind == TW_FOLD_SUM ? (vi64){0} : neutral((form){type, TW_FOLD_PRODUCT});
  for (size_t row = 0; row < r.length; row += together) {
    const size_t rows = tw_min(together, r.length - row);
    for (size_t i = 0; i < width; i += lanes) {
      const ptrdiff_t at = ((ptrdiff_t)row * r.stride + (ptrdiff_t)i) * (ptrdiff_t)size;
      vtotals so_far = {{first, first}};
      TW_UNROLLED (size_t h = 0; h < halves; h++)
        if (row) so_far.halves[h] = (vi64)vi32_load(totals + i + h * LANES / 2);
      if (size == 4 && is_plain && rows == BLOCK_ROWS && i + lanes <= width)
        sum_down_block(type, r.stride * 4, in + at, &so_far, out + at);
      else
        run_down_block(type, r, in + at, rows, tw_min(lanes, width - i), &so_far, out + at);
      TW_UNROLLED (size_t h = 0; h < halves; h++)
        vi32_store(totals + i + h * LANES / 2, (vi32)so_far.halves[h]);
    }
  }
}

static void run_down_columns(const tw_running *running, const void *in, size_t width,
                             tw_total *totals, void *out) {
  switch (running->fold.type) {
  case TWITE_F32: run_down_as(TWITE_F32, *running, in, width, totals, out); break;
  case TWITE_F64: run_down_as(TWITE_F64, *running, in, width, totals, out); break;
  case TWITE_I32: run_down_as(TWITE_I32, *running, in, width, totals, out); break;
  default: run_down_as(TWITE_I64, *running, in, width, totals, out);
  }
}

const struct tw_fold_routines TW_ISA(fold) = {.rows = rows,
                                              .columns = columns,
                                              .dot_rows = dot_rows,
                                              .to_floats = to_floats,
                                              .to_bytes = to_bytes,
                                              .sum_along_rows = sum_along_rows,
                                              .run_down_columns = run_down_columns};
