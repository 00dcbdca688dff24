// The loops on quantised values.
#include "cpu/elementwise/loop_forms.h"
#include "cpu/elementwise/program.h"
#include "cpu/gemm/requantize_vector.h"

typedef enum operation { ADD, SUB, MUL } operation;

typedef struct byte_constants {
  vi32 a_zero, b_zero;
  vfactor a, b, out;
  vbyte_range range;
  bool is_right; // The output's shift is.
  int left_shift;
} byte_constants;

TW_INLINE vfactor splat_factor(tw_factor factor, int32_t zero_point) {
  return vfactor_of(vi32_splat(factor.multiplier), vi32_splat(factor.shift), zero_point);
}

TW_INLINE vi8 bytes_of(const operation kind, const bool is_signed, const byte_constants *k,
                       const char *a, const char *b) {
  enum { HEADROOM = 20 }; // tw_add_params gives 8-bit operands this left shift.
  vi32 z[4];
  TW_UNROLLED (size_t v = 0; v < 4; v++) {
    vi32 x = vi32_load_bytes_up_to(a + v * LANES, LANES, is_signed) - k->a_zero;
    vi32 y = vi32_load_bytes_up_to(b + v * LANES, LANES, is_signed) - k->b_zero;
    if (kind != MUL) {
      x = vi32_rescale(x * (1 << HEADROOM), &k->a, true, false);
      y = vi32_rescale(y * (1 << HEADROOM), &k->b, true, false);
    }
    z[v] = kind == MUL ? (vi32)((vu32)(x * y) << k->left_shift) : kind == ADD ? x + y : x - y;
  }
  if (SPECIALISES && k->is_right)
    TW_UNROLLED (size_t v = 0; v < 4; v++) z[v] = vi32_rescale(z[v], &k->out, true, true);
  else
    TW_UNROLLED (size_t v = 0; v < 4; v++) z[v] = vi32_rescale(z[v], &k->out, true, false);
  return vi8_narrow_to(z, &k->range);
}

// The whole rule is seldom needed, so all forms share one copy of it.
__attribute__((noinline)) static void by_exact_rule(operation kind, bool is_signed,
                                                    const byte_constants *k, const char *a,
                                                    const char *b, vi8 *result) {
  *result = bytes_of(kind, is_signed, k, a, b);
}

TW_INLINE bool sum_quickly(const bool is_signed, const tw_quick_sum quick, const char *a,
                           const char *b, vi32 z[4]) {
  vi32 closest = vi32_splat(INT32_MAX), x[4], y[4];
  vi32_load_bytes(a, is_signed, x);
  vi32_load_bytes(b, is_signed, y);
  TW_UNROLLED (size_t v = 0; v < 4; v++) {
    const vi32 sum =
        (vi32)((vu32)x[v] * quick.a_factor + quick.offset + (vu32)y[v] * quick.b_factor);
    closest = vi32_min(closest, sum & ((1 << quick.bits) - 1));
    z[v] = sum >> vi32_splat(quick.bits);
  }
  return !vi32_any(closest < 2 * quick.doubt);
}

// A product of bytes is rounded as a convolution's sum is. False if that has no shortcut.
TW_INLINE bool find_product_rule(const tw_binary_params *p, bool is_signed, vcolumns *columns,
                                 vending *end) {
  const vi32 offsets = {0}, multipliers = vi32_splat(p->out_factor.multiplier),
             shifts = vi32_splat(p->out_factor.shift);
  shortcut cut;
  const tw_requantize how = {.rounding = TW_ROUND_SIGNED,
                             .offsets = (const int32_t *)&offsets,
                             .multipliers = (const int32_t *)&multipliers,
                             .shifts = (const int32_t *)&shifts,
                             .zero_point = p->out_zero,
                             .range = p->range,
                             .is_signed = is_signed,
                             .shortcuts = (const int32_t *)cut};
  if (p->left_shift || !find_shortcut(&how, 0, (int64_t)UINT8_MAX * UINT8_MAX, cut)) return false;
  *columns = columns_at(&how, 0);
  *end = ending_of(&how);
  return true;
}

TW_INLINE vi8 multiply_quickly(const bool is_signed, const byte_constants *k,
                               const vcolumns *columns, const vending *end, const char *a,
                               const char *b) {
  vi32 z[4];
  vi32_multiply_bytes(a, k->a_zero, b, k->b_zero, is_signed, z);
  TW_UNROLLED (size_t v = 0; v < 4; v++) z[v] = scaled(TW_ROUND_SIGNED, columns, z[v]);
  return narrowed(TW_ROUND_SIGNED, z, end);
}

TW_INLINE void bytes_as(const operation kind, const bool is_signed, const tw_byte_arithmetic *call,
                        const tw_operand_rows *given) {
  const tw_binary_params *p = &call->params;
  const tw_quick_sum quick = call->quick;
  const tw_operand_rows r = *given;
  const byte_constants k = {.a_zero = vi32_splat(p->a_zero),
                            .b_zero = vi32_splat(p->b_zero),
                            .a = splat_factor(p->a_factor, 0),
                            .b = splat_factor(p->b_factor, 0),
                            .out = splat_factor(p->out_factor, p->out_zero - byte_drop(is_signed)),
                            .range = vbyte_range_of(p->range.low, p->range.high, is_signed),
                            .is_right = p->out_factor.shift < 0,
                            .left_shift = p->left_shift};
  vcolumns columns = {0};
  vending end = {0};
  const bool is_quick =
      kind == MUL ? find_product_rule(p, is_signed, &columns, &end) : quick.serves;
  vi8 spares[3], ends[2];
  for (size_t row = 0; row < r.rows; row++) {
    const reader a = read_row(&r.in[0], row, 1, &spares[0]),
                 b = read_row(&r.in[1], row, 1, &spares[1]);
    char *out = (char *)r.out + row * r.length;
    for (size_t at = 0; at < r.length; at += sizeof(vi8)) {
      const size_t left = r.length - at;
      const char *x = a.data + (at & a.mask), *y = b.data + (at & b.mask);
      if (left < sizeof(vi8)) {
        ends[0] = vi8_load_part(x, left);
        ends[1] = vi8_load_part(y, left);
        x = (const char *)&ends[0];
        y = (const char *)&ends[1];
      }
      vi32 z[4];
      vi8 result;
      if (kind == MUL && is_quick) {
        result = multiply_quickly(is_signed, &k, &columns, &end, x, y);
      } else if (kind != MUL && is_quick && sum_quickly(is_signed, quick, x, y, z)) {
        result = vi8_narrow_to(z, &k.range);
      } else {
        by_exact_rule(call->subtracts ? SUB : kind, is_signed, &k, x, y, &spares[2]);
        result = spares[2];
      }
      vi8_store_up_to(out + at, result, left);
    }
  }
}

#define BYTES(name, kind, is_signed)                                                               \
  static void name(const tw_program *program, const tw_operand_rows *rows) {                       \
    bytes_as(kind, is_signed, program->stages[0].constants.table, rows);                           \
  }
BYTES(sum_signed, ADD, true)
BYTES(sum_unsigned, ADD, false)
BYTES(multiply_signed, MUL, true)
BYTES(multiply_unsigned, MUL, false)
#undef BYTES

TW_INLINE vi32 held_to(vi32 x, tw_int_range range) {
  return vi32_min(vi32_max(x, vi32_splat(range.low)), vi32_splat(range.high));
}

TW_INLINE void rescale_as(const bool is_right, const tw_strip s, const tw_rescaling how) {
  const vfactor factor = splat_factor(how.factor, how.after);
  for (size_t at = 0; at < s.count * sizeof(int32_t); at += sizeof(vi32)) {
    const vi32 x = (vi32)((vu32)(vi32_load(s.in[0] + at) - how.before) << how.left);
    vi32_store(s.out + at, held_to(vi32_rescale(x, &factor, true, is_right), how.range));
  }
}

static void rescale(const tw_strip *strip, const tw_constants *k) {
  if (SPECIALISES && k->rescaling.factor.shift < 0)
    rescale_as(true, *strip, k->rescaling);
  else
    rescale_as(false, *strip, k->rescaling);
}

// The place of the highest bit that is set, in a value under 2^24; −1 for 0.
TW_INLINE vi32 highest_bit(vi32 x) {
  return vi32_max(((vi32)vf32_from(x) >> 23) - 127, vi32_splat(-1));
}

// As tw_fixed_one_over_one_plus in 32 bits.
TW_INLINE vi32 one_over_one_plus(vi32 x) {
  const vi32 half = (x >> 1) + (1 << 30);
  vi32 y = 1515870810 + vi32_mul_q31(vi32_splat(-1010580540), half);
  for (int step = 0; step < 3; step++) y += 4 * vi32_mul_q31((1 << 29) - vi32_mul_q31(half, y), y);
  return vi32_select(y > INT32_MAX >> 1, vi32_splat(INT32_MAX), vi32_add(y, y));
}

// The dividend, moved up to the top bit, times the divisor's reciprocal.
TW_INLINE vi32 quotient(vi32 a, vi32 b, const tw_rescaling *how) {
  const vi32 sign = b >> 31, top = (a ^ sign) - sign;
  const vi32 divisor = vi32_max((b ^ sign) - sign, vi32_splat(1)), power = highest_bit(divisor);
  const vi32 headroom = 30 - highest_bit(top ^ top >> 31);
  const vi32 inverse = one_over_one_plus((vi32)((vu32)divisor << (vu32)(31 - power)) & INT32_MAX);
  const vi32 shift = how->factor.shift - power - headroom;
  const vfactor factor =
      vfactor_of(vi32_splat(how->factor.multiplier), vi32_max(shift, vi32_splat(-32)), how->after);
  const vi32 y = vi32_rescale(vi32_mul_q31((vi32)((vu32)top << (vu32)headroom), inverse), &factor,
                              true, false);
  const vi32 saturated = held_to(a, (tw_int_range){-1, 1}) * (1 << 20) + how->after;
  return held_to(vi32_select(b == 0, saturated, y), how->range);
}
BINARY_LOOP(divide, vi32, quotient(a, b, &k.rescaling))

static void arrange_table(const uint8_t plain[256], uint8_t table[256]) {
  tw_arrange_table(plain, table);
}

static void look_up(const uint8_t table[256], const uint8_t *in, uint8_t *out, size_t count) {
  const vtable held = vtable_of(table);
  size_t at = 0;
  for (; at + 2 * sizeof(vi8) <= count; at += 2 * sizeof(vi8)) {
    const vi8 first = vi8_look_up(held, vi8_load(in + at));
    const vi8 second = vi8_look_up(held, vi8_load(in + at + sizeof(vi8)));
    vi8_store(out + at, first);
    vi8_store(out + at + sizeof(vi8), second);
  }
  for (; at < count; at += sizeof(vi8))
    vi8_store_up_to(out + at, vi8_look_up(held, vi8_load_up_to(in + at, count - at)), count - at);
}

#ifdef TW_PERMUTES_BYTES
TW_PERMUTES_BYTES static void permute(const uint8_t table[256], const uint8_t *in, uint8_t *out,
                                      size_t count) {
  vi8 entries[4];
  TW_UNROLLED (size_t v = 0; v < 4; v++) entries[v] = vi8_load(table + v * sizeof(vi8));
  for (size_t at = 0; at < count; at += sizeof(vi8))
    vi8_store_up_to(out + at, vi8_permute_table(entries, vi8_load_up_to(in + at, count - at)),
                    count - at);
}
#define PERMUTE permute
#else
#define PERMUTE NULL
#endif

const struct tw_quantized_routines TW_ISA(quantized) = {
    .sum = {sum_unsigned, sum_signed},
    .multiply = {multiply_unsigned, multiply_signed},
    .rescale = rescale,
    .divide = divide,
    .arrange_table = arrange_table,
    .look_up = look_up,
    .permute = PERMUTE};
