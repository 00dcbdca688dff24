#include "cpu/elementwise/pointwise.h"

#include "cpu/simd/fixed_point.h"
#include "cpu/simd/math.h"

TW_INLINE vf32 unary_of(const tw_unary kind, vf32 x, vf32 first, vf32 second) {
  switch (kind) {
  case TW_UNARY_CLAMP: return vf32_clamp(x, first, second);
  case TW_UNARY_LEAKY: return vf32_select(x > 0, x, x * first);
  case TW_UNARY_LOGISTIC: return vf32_logistic(x);
  case TW_UNARY_SILU: return x * vf32_logistic(x);
  case TW_UNARY_TANH: return vf32_tanh(x);
  // In this order the sum is exact near −3, and the gate is exactly 1 from 3 on.
  case TW_UNARY_HARD_SWISH:
    return x * vf32_clamp((x + 3) * (1.F / 6), vf32_splat(0), vf32_splat(1));
  case TW_UNARY_GELU: return x * vf32_normal_cdf(x);
  case TW_UNARY_GELU_BY_TANH: // (1 + tanh u) / 2 is logistic(2u).
    return x * vf32_logistic(
                   x * vf32_fma(x * x, vf32_splat(0.044715F * 1.5957691F), vf32_splat(1.5957691F)));
  case TW_UNARY_EXP: return vf32_exp(x);
  case TW_UNARY_LOG: return vf32_log(x);
  case TW_UNARY_SQRT: return vf32_sqrt(x);
  case TW_UNARY_RSQRT: return 1 / vf32_sqrt(x);
  case TW_UNARY_SQUARE: return x * x;
  case TW_UNARY_NEG: return -x;
  default: return vf32_abs(x);
  }
}

// Several vectors at a time, or the long chains of the transcendental functions leave units idle.
TW_INLINE void unary_as(const tw_unary kind, const tw_unary_call *call, const float *in, float *out,
                        size_t count) {
  enum { AT_ONCE = SPECIALISES ? 4 : 1 };
  const vf32 first = vf32_splat(call->first), second = vf32_splat(call->second);
  size_t at = 0;
  for (; at + (size_t)AT_ONCE * LANES <= count; at += (size_t)AT_ONCE * LANES) {
    vf32 x[AT_ONCE];
    TW_UNROLLED (size_t v = 0; v < AT_ONCE; v++)
      x[v] = unary_of(kind, vf32_load(in + at + v * LANES), first, second);
    TW_UNROLLED (size_t v = 0; v < AT_ONCE; v++) vf32_store(out + at + v * LANES, x[v]);
  }
  for (; at < count; at += LANES)
    vf32_store_up_to(out + at, unary_of(kind, vf32_load_up_to(in + at, count - at), first, second),
                     count - at);
}

static void unary(const tw_unary_call *call, const float *in, float *out, size_t count) {
#define CASE(name)                                                                                 \
  case TW_UNARY_##name: unary_as(TW_UNARY_##name, call, in, out, count); break
  switch (call->kind) {
    CASE(CLAMP);
    CASE(LEAKY);
    CASE(LOGISTIC);
    CASE(SILU);
    CASE(TANH);
    CASE(HARD_SWISH);
    CASE(GELU);
    CASE(GELU_BY_TANH);
    CASE(EXP);
    CASE(LOG);
    CASE(SQRT);
    CASE(RSQRT);
    CASE(SQUARE);
    CASE(NEG);
    CASE(ABS);
  }
#undef CASE
}

TW_INLINE vf32 binary_of(const tw_binary kind, vf32 a, vf32 b) {
  switch (kind) {
  case TW_BINARY_ADD: return a + b;
  case TW_BINARY_SUB: return a - b;
  case TW_BINARY_MUL: return a * b;
  case TW_BINARY_DIV: return a / b;
  // Either operand's NaN comes through; only a NaN is not at least −∞.
  case TW_BINARY_MAX: return vf32_select(a >= -__builtin_inff(), vf32_max(a, b), a);
  case TW_BINARY_MIN: return vf32_select(a >= -__builtin_inff(), vf32_min(a, b), a);
  case TW_BINARY_SQUARED_DIFFERENCE: return (a - b) * (a - b);
  default: return vf32_select(a >= 0, a, a * b);
  }
}

// A row of an operand. One that repeats is read from a vector of its value, which `mask` keeps the
// reads inside.
typedef struct reader {
  const char *data;
  size_t mask;
} reader;

TW_INLINE reader read_row(const tw_operand *operand, size_t row, const size_t size, vi8 *spare) {
  const char *data = (const char *)operand->data + row * operand->row_stride * size;
  if (!operand->repeats) return (reader){data, SIZE_MAX};
  vi8_store(spare, size == 1 ? vi8_splat((int8_t)*data) : (vi8)vf32_splat(*(const float *)data));
  return (reader){(const char *)spare, 0};
}

TW_INLINE void floats_as(const tw_binary kind, const tw_binary_call *call,
                         const tw_binary_rows *given) {
  const tw_binary_rows r = *given;
  const vf32 low = vf32_splat(call->clamp.low), high = vf32_splat(call->clamp.high);
  // The usual case, and rows may be short.
  if (SPECIALISES && !r.a.repeats && !r.b.repeats && r.length % LANES == 0) {
    const float *x = r.a.data, *y = r.b.data;
    float *out = r.out;
    for (size_t row = 0; row < r.rows;
         row++, x += r.a.row_stride, y += r.b.row_stride, out += r.length)
      for (size_t at = 0; at < r.length; at += LANES)
        vf32_store(out + at,
                   vf32_clamp(binary_of(kind, vf32_load(x + at), vf32_load(y + at)), low, high));
    return;
  }
  vi8 spares[2];
  for (size_t row = 0; row < r.rows; row++) {
    const reader a = read_row(&r.a, row, 4, &spares[0]), b = read_row(&r.b, row, 4, &spares[1]);
    const float *x = (const float *)a.data, *y = (const float *)b.data;
    float *out = (float *)r.out + row * r.length;
    size_t at = 0;
    for (; at + LANES <= r.length; at += LANES) {
      const vf32 z = binary_of(kind, vf32_load(x + (at & a.mask)), vf32_load(y + (at & b.mask)));
      vf32_store(out + at, vf32_clamp(z, low, high));
    }
    const size_t left = r.length - at;
    if (left == 0) continue;
    const vf32 z = binary_of(kind, vf32_load_part(x + (at & a.mask), left),
                             vf32_load_part(y + (at & b.mask), left));
    vf32_store_part(out + at, vf32_clamp(z, low, high), left);
  }
}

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

TW_INLINE vi8 bytes_of(const tw_binary kind, const bool is_signed, const byte_constants *k,
                       const char *a, const char *b) {
  enum { HEADROOM = 20 }; // tw_add_params gives 8-bit operands this left shift.
  vi32 z[4];
  TW_UNROLLED (size_t v = 0; v < 4; v++) {
    vi32 x = vi32_load_bytes_up_to(a + v * LANES, LANES, is_signed) - k->a_zero;
    vi32 y = vi32_load_bytes_up_to(b + v * LANES, LANES, is_signed) - k->b_zero;
    if (kind != TW_BINARY_MUL) {
      x = vi32_rescale(x * (1 << HEADROOM), &k->a, true, false);
      y = vi32_rescale(y * (1 << HEADROOM), &k->b, true, false);
    }
    z[v] = kind == TW_BINARY_MUL   ? (vi32)((vu32)(x * y) << k->left_shift)
           : kind == TW_BINARY_ADD ? x + y
                                   : x - y;
  }
  if (k->is_right)
    TW_UNROLLED (size_t v = 0; v < 4; v++) z[v] = vi32_rescale(z[v], &k->out, true, true);
  else
    TW_UNROLLED (size_t v = 0; v < 4; v++) z[v] = vi32_rescale(z[v], &k->out, true, false);
  return vi8_narrow_to(z, &k->range);
}

// Sums seldom need the exact rule, so all their forms share one copy of it.
__attribute__((noinline)) static void sum_exactly(bool subtracts, bool is_signed,
                                                  const byte_constants *k, const char *a,
                                                  const char *b, vi8 *sum) {
  *sum = bytes_of(subtracts ? TW_BINARY_SUB : TW_BINARY_ADD, is_signed, k, a, b);
}

TW_INLINE bool sum_quickly(const bool is_signed, const tw_quick_sum quick, const char *a,
                           const char *b, vi32 z[4]) {
  vi32 nearest = vi32_splat(INT32_MAX);
  TW_UNROLLED (size_t v = 0; v < 4; v++) {
    const vi32 sum =
        (vi32)((vu32)vi32_load_bytes_up_to(a + v * LANES, LANES, is_signed) * quick.a_factor +
               (vu32)vi32_load_bytes_up_to(b + v * LANES, LANES, is_signed) * quick.b_factor +
               quick.offset);
    nearest = vi32_min(nearest, sum & ((1 << TW_QUICK_BITS) - 1));
    z[v] = sum >> TW_QUICK_BITS;
  }
  return !vi32_any(nearest < 2 * TW_QUICK_DOUBT);
}

TW_INLINE void bytes_as(const tw_binary kind, const bool is_signed, const tw_binary_call *call,
                        const tw_binary_rows *given) {
  const tw_binary_params *p = &call->params;
  const tw_quick_sum quick = call->quick;
  const tw_binary_rows r = *given;
  const byte_constants k = {.a_zero = vi32_splat(p->a_zero),
                            .b_zero = vi32_splat(p->b_zero),
                            .a = splat_factor(p->a_factor, 0),
                            .b = splat_factor(p->b_factor, 0),
                            .out = splat_factor(p->out_factor, p->out_zero - byte_drop(is_signed)),
                            .range = vbyte_range_of(p->range.low, p->range.high, is_signed),
                            .is_right = p->out_factor.shift < 0,
                            .left_shift = p->left_shift};
  vi8 spares[3], ends[2];
  for (size_t row = 0; row < r.rows; row++) {
    const reader a = read_row(&r.a, row, 1, &spares[0]), b = read_row(&r.b, row, 1, &spares[1]);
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
      if (kind == TW_BINARY_MUL) {
        result = bytes_of(kind, is_signed, &k, x, y);
      } else if (quick.serves && sum_quickly(is_signed, quick, x, y, z)) {
        result = vi8_narrow_to(z, &k.range);
      } else {
        sum_exactly(call->kind == TW_BINARY_SUB, is_signed, &k, x, y, &spares[2]);
        result = spares[2];
      }
      vi8_store_up_to(out + at, result, left);
    }
  }
}

#define BYTES(name, kind, is_signed)                                                               \
  static void name(const tw_binary_call *call, const tw_binary_rows *rows) {                       \
    bytes_as(kind, is_signed, call, rows);                                                         \
  }
BYTES(sum_signed, TW_BINARY_ADD, true)
BYTES(sum_unsigned, TW_BINARY_ADD, false)
BYTES(multiply_signed, TW_BINARY_MUL, true)
BYTES(multiply_unsigned, TW_BINARY_MUL, false)
#undef BYTES

TW_INLINE void binary_as(const tw_binary kind, const tw_binary_call *call,
                         const tw_binary_rows *rows) {
  if (kind > TW_BINARY_MUL || call->type == TWITE_F32)
    floats_as(kind, call, rows);
  else if (call->type == TWITE_I8)
    (kind == TW_BINARY_MUL ? multiply_signed : sum_signed)(call, rows);
  else
    (kind == TW_BINARY_MUL ? multiply_unsigned : sum_unsigned)(call, rows);
}

static void binary(const tw_binary_call *call, const tw_binary_rows *rows) {
#define CASE(name)                                                                                 \
  case TW_BINARY_##name: binary_as(TW_BINARY_##name, call, rows); break
  switch (call->kind) {
    CASE(ADD);
    CASE(SUB);
    CASE(MUL);
    CASE(DIV);
    CASE(MAX);
    CASE(MIN);
    CASE(SQUARED_DIFFERENCE);
    CASE(PRELU);
  }
#undef CASE
}

static void arrange_table(const uint8_t plain[256], uint8_t table[256]) {
  tw_arrange_table(plain, table);
}

static void look_up(const uint8_t table[256], const uint8_t *in, uint8_t *out, size_t count) {
  size_t at = 0;
  for (; at + 2 * sizeof(vi8) <= count; at += 2 * sizeof(vi8)) {
    const vi8 first = vi8_look_up(table, vi8_load(in + at));
    const vi8 second = vi8_look_up(table, vi8_load(in + at + sizeof(vi8)));
    vi8_store(out + at, first);
    vi8_store(out + at + sizeof(vi8), second);
  }
  for (; at < count; at += sizeof(vi8))
    vi8_store_up_to(out + at, vi8_look_up(table, vi8_load_up_to(in + at, count - at)), count - at);
}

const tw_pointwise_routines TW_ISA(pointwise) = {
    .unary = unary, .binary = binary, .arrange_table = arrange_table, .look_up = look_up};
