// The loops on integers and bools.
#include "cpu/elementwise/loop_forms.h"

#define CHOOSE(mask, yes, no) (((mask) & (yes)) | (~(mask) & (no)))
// Turning the top bit over puts unsigned values in the order of signed ones.
#define BIAS(bits) (int##bits##_t)(k.is_unsigned ? INT##bits##_MIN : 0)
#define IS_LESS(bits) ((a ^ BIAS(bits)) < (b ^ BIAS(bits)))

// A mask for each of `size` vectors, from the conditions of their lanes.
TW_INLINE void spread_conditions(const char *from, const size_t size, vi8 is_false[]) {
  if (size == 1) is_false[0] = vi8_load(from) == 0;
  if (size == 2) is_false[0] = (vi8)(vi16_load_u8(from) == 0);
  if (size == 4) is_false[0] = (vi8)(vi32_load_u8(from) == 0);
  if (size < 8) return;
  const vi32 narrow = vi32_load_u8(from) == 0;
  is_false[0] = (vi8)TW_SHUFFLE(narrow, narrow, TW_ZIP(0));
  is_false[1] = (vi8)TW_SHUFFLE(narrow, narrow, TW_ZIP(LANES / 2));
}

TW_INLINE void select_at(const tw_strip *s, size_t at, const size_t size) {
  vi8 is_false[2];
  spread_conditions(s->in[0] + (at & s->masks[0]), size, is_false);
  const size_t vectors = size == 8 ? 2 : 1;
  TW_UNROLLED (size_t v = 0; v < vectors; v++) {
    const size_t offset = at * size + v * sizeof(vi8);
    vi8_store(s->out + offset,
              CHOOSE(is_false[v], operand_at(s, 2, at * size, v), operand_at(s, 1, at * size, v)));
  }
}

#define EVERY_WIDTH(bits)                                                                          \
  BINARY_LOOP(add_##bits, vu##bits, a + b)                                                         \
  BINARY_LOOP(sub_##bits, vu##bits, a - b)                                                         \
  BINARY_LOOP(mul_##bits, vu##bits, (a * b))                                                       \
  BINARY_LOOP(and_##bits, vu##bits, (a & b))                                                       \
  BINARY_LOOP(or_##bits, vu##bits, a | b)                                                          \
  BINARY_LOOP(xor_##bits, vu##bits, a ^ b)                                                         \
  BINARY_LOOP(max_##bits, vi##bits, CHOOSE(IS_LESS(bits), b, a))                                   \
  BINARY_LOOP(min_##bits, vi##bits, CHOOSE(IS_LESS(bits), a, b))                                   \
  LOOP(abs_##bits, sizeof(vi8) * 8 / (bits), {                                                     \
    const vu##bits x = (vu##bits)vi8_load(s.in[0] + at * (bits) / 8),                              \
                   sign = (vu##bits)((vi##bits)x < 0);                                             \
    vi8_store(s.out + at * (bits) / 8, (vi8)((x ^ sign) - sign));                                  \
  })                                                                                               \
  COMPARISON_LOOP(equal_##bits, vi##bits, a == b)                                                  \
  COMPARISON_LOOP(less_##bits, vi##bits, IS_LESS(bits))                                            \
  LOOP(select_##bits, (bits) == 64 ? LANES : sizeof(vi8) * 8 / (bits),                             \
       select_at(&s, at, (bits) / 8))
EVERY_WIDTH(8)
EVERY_WIDTH(16)
EVERY_WIDTH(32)
EVERY_WIDTH(64)

#define SHIFTS(bits)                                                                               \
  BINARY_LOOP(shift_left_##bits, vu##bits, (a << (b & ((bits)-1))) & (vu##bits)(b < (bits)))       \
  BINARY_LOOP(shift_right_##bits, vu##bits,                                                        \
              k.is_unsigned ? a >> b : (vu##bits)((vi##bits)a >> (vi##bits)b))
SHIFTS(32)
SHIFTS(64)

BINARY_LOOP(both, vi8, (a != 0) & (b != 0) & 1)
COMPARISON_LOOP(differ, vi8, (a == 0) ^ (b == 0))
BINARY_LOOP(either, vi8, ((a | b) != 0) & 1)

__attribute__((noinline)) static vu64 quotient_by_lanes(vu64 a, vu64 b, bool is_unsigned) {
  for (size_t i = 0; i < LANES / 2; i++)
    a[i] = b[i] == 0            ? 0
           : is_unsigned        ? a[i] / b[i]
           : b[i] == UINT64_MAX ? 0 - a[i]
                                : (uint64_t)((int64_t)a[i] / (int64_t)b[i]);
  return a;
}

// A double is near enough to the quotient of integers under 2^51 to have the same whole part.
TW_INLINE vu64 quotient(vu64 a, vu64 b, bool is_unsigned) {
  const uint64_t lift = is_unsigned ? 0 : (uint64_t)1 << 50;
  if (vi32_any((vi32)(((a + lift) | (b + lift)) >> 51 != 0)))
    return quotient_by_lanes(a, b, is_unsigned);
  const vf64 exact = vf64_from_small((vi64)a) / vf64_from_small((vi64)b);
  const vf64 size = (vf64)((vi64)exact & INT64_MAX);
  const vu64 is_negative = (vu64)(exact < 0),
             is_raised = (vu64)(size + TW_WHOLE_DOUBLE - TW_WHOLE_DOUBLE > size);
  return (((vu64)vi64_round_small(size) + is_raised) ^ is_negative) - is_negative;
}

// Where the floor of the quotient is below its whole part.
TW_INLINE vu64 falls_short(vu64 rest, vu64 b, bool is_unsigned) {
  return is_unsigned ? (vu64){0} : (vu64)((rest != 0) & ((vi64)(rest ^ b) < 0));
}

TW_INLINE vu64 floor_quotient(vu64 a, vu64 b, bool is_unsigned) {
  const vu64 whole = quotient(a, b, is_unsigned);
  return whole + falls_short(a - whole * b, b, is_unsigned);
}

TW_INLINE vu64 floor_rest(vu64 a, vu64 b, bool is_unsigned) {
  const vu64 rest = a - quotient(a, b, is_unsigned) * b;
  return rest + (b & falls_short(rest, b, is_unsigned));
}

// A negative power is the reciprocal, truncated.
TW_INLINE vu64 power(vu64 base, vu64 exponent, bool is_unsigned) {
  const vu64 is_negative = is_unsigned ? (vu64){0} : (vu64)((vi64)exponent < 0);
  vu64 result = 1 & ~(is_negative & (vu64)((base != 1) & (base != UINT64_MAX)));
  for (vu64 bits = CHOOSE(is_negative, exponent & 1, exponent); vi32_any((vi32)(bits != 0));
       bits >>= 1, base *= base)
    result = CHOOSE(0 - (bits & 1), result * base, result);
  return result;
}

BINARY_LOOP(div_64, vu64, quotient(a, b, k.is_unsigned))
BINARY_LOOP(floor_div_64, vu64, floor_quotient(a, b, k.is_unsigned))
BINARY_LOOP(remainder_64, vu64, a - quotient(a, b, k.is_unsigned) * b)
BINARY_LOOP(floor_mod_64, vu64, floor_rest(a, b, k.is_unsigned))
BINARY_LOOP(pow_64, vu64, power(a, b, k.is_unsigned))

TW_INLINE vi8 zeros_among(vi8 x, size_t size) {
  return size == 8   ? (vi8)((vi64)x == 0)
         : size == 4 ? (vi8)((vi32)x == 0)
         : size == 2 ? (vi8)((vi16)x == 0)
                     : x == 0;
}

static bool has_zero(const void *data, size_t count, size_t size) {
  const size_t bytes = count * size, left = bytes % sizeof(vi8);
  vi8 last = vi8_splat(1);
  if (left) tw_copy_few(&last, (const char *)data + bytes - left, left);
  vi8 found = zeros_among(last, size);
  for (size_t at = 0; at < bytes - left; at += sizeof(vi8))
    found |= zeros_among(vi8_load((const char *)data + at), size);
  return vi32_any((vi32)found != 0);
}

static void count_up(void *out, size_t count, size_t size, uint64_t start, uint64_t step) {
  vi64 numbers[2];
  vi32_widen(vi32_lane_numbers(), numbers);
  vu64 wide = start + (vu64)numbers[0] * step;
  vu32 narrow = (uint32_t)start + (vu32)vi32_lane_numbers() * (uint32_t)step;
  for (size_t at = 0, bytes = count * size; at < bytes; at += sizeof(vi8)) {
    vi8_store_up_to((char *)out + at, size == 8 ? (vi8)wide : (vi8)narrow, bytes - at);
    wide += step * (LANES / 2);
    narrow += (uint32_t)step * LANES;
  }
}

#define ENTRIES(bits)                                                                              \
  [TW_WHOLE_ADD] = add_##bits, sub_##bits, mul_##bits, and_##bits, or_##bits, xor_##bits,          \
  max_##bits, min_##bits, equal_##bits, less_##bits, select_##bits, abs_##bits
const struct tw_integers_routines TW_ISA(integers) = {
    .loops = {{ENTRIES(8)},
              {ENTRIES(16)},
              {ENTRIES(32), shift_left_32, shift_right_32},
              {ENTRIES(64), shift_left_64, shift_right_64, div_64, floor_div_64, remainder_64,
               floor_mod_64, pow_64}},
    .both = both,
    .either = either,
    .differ = differ,
    .has_zero = has_zero,
    .count_up = count_up};
