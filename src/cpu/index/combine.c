#include "cpu/index/combine.h"

#include "base/arith.h"

// NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type.
// Rows go 16 bytes at a time, which every target has vectors for.
#define COMBINER(name, type, expression)                                                           \
  static inline void name##_block(type *restrict to, const type *restrict from, size_t count) {    \
    for (size_t i = 0; i < count; i++) {                                                           \
      const type a = to[i], b = from[i];                                                           \
      to[i] = (type)((void)a, expression);                                                         \
    }                                                                                              \
  }                                                                                                \
  static void name(void *output, const tw_updates *given) {                                        \
    const tw_updates u = *given;                                                                   \
    const size_t block = 16 / sizeof(type), step = u.pitch > 0;                                    \
    const type *values = u.values;                                                                 \
    for (size_t i = 0; i < u.count && u.width == 1; i++)                                           \
      if (u.offsets[i] - u.low < u.span)                                                           \
        name##_block((type *)output + u.offsets[i], values + i * u.pitch, 1);                      \
    for (size_t i = 0; i < u.count && u.width > 1; i++) {                                          \
      if (u.offsets[i] - u.low >= u.span) continue;                                                \
      type *to = (type *)output + u.offsets[i];                                                    \
      const type *from = values + i * u.pitch;                                                     \
      size_t k = 0;                                                                                \
      for (; step && k + block <= u.width; k += block) name##_block(to + k, from + k, block);      \
      for (; k < u.width; k++) name##_block(to + k, from + k * step, 1);                           \
    }                                                                                              \
  }

#define ARITHMETIC(suffix, type, one)                                                              \
  COMBINER(sum_##suffix, type, a + b)                                                              \
  COMBINER(product_##suffix, type, one *a *b)
#define ORDERED(suffix, type)                                                                      \
  COMBINER(maximum_##suffix, type, b > a ? b : a)                                                  \
  COMBINER(minimum_##suffix, type, b < a ? b : a)
#define OF_BITS(bits)                                                                              \
  COMBINER(replace_##bits, uint##bits##_t, b)                                                      \
  ARITHMETIC(bits, uint##bits##_t, 1U)                                                             \
  ORDERED(bits, int##bits##_t)
// NOLINTEND(bugprone-macro-parentheses)
OF_BITS(8)
OF_BITS(16)
OF_BITS(32)
OF_BITS(64)
ORDERED(u8, uint8_t)
ARITHMETIC(f32, float, 1)
ORDERED(f32, float)
ARITHMETIC(f64, double, 1)
ORDERED(f64, double)

tw_combine_fn *tw_combine_routine(twite_type type, tw_combiner how) {
#define ROW(bits, sums, order)                                                                     \
  { replace_##bits, sum_##sums, product_##sums, maximum_##order, minimum_##order }
  static const struct {
    twite_type type;
    tw_combine_fn *routines[TW_COMBINE_MINIMUM + 1];
  } table[] = {{TWITE_F32, ROW(32, f32, f32)},
               {TWITE_F64, ROW(64, f64, f64)},
               {TWITE_I8, ROW(8, 8, 8)},
               {TWITE_U8, ROW(8, 8, u8)},
               {TWITE_I16, ROW(16, 16, 16)},
               {TWITE_I32, ROW(32, 32, 32)},
               {TWITE_I64, ROW(64, 64, 64)},
               {TWITE_U16, {replace_16, sum_16, product_16}},
               {TWITE_U32, {replace_32, sum_32, product_32}},
               {TWITE_F16, {replace_16}},
               {TWITE_BF16, {replace_16}},
               {TWITE_BOOL, {replace_8, maximum_u8, minimum_u8, maximum_u8, minimum_u8}}};
  for (size_t i = 0; i < TW_LENGTH(table); i++)
    if (table[i].type == type) return table[i].routines[how];
  return NULL;
}
