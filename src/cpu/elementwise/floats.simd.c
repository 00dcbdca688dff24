// The loops on float32.
#define TW_REAL_BITS 32
#include "cpu/elementwise/program.h"
#include "cpu/elementwise/real_loops.h"

typedef vf32 function(vf32 a, vf32 first, vf32 second);

// Several vectors at a time, or the long chains of the transcendental functions leave units idle.
TW_INLINE void common_function(function *of, const tw_strip *strip, const tw_constants *k) {
  enum { AT_ONCE = 2 };
  const float *in = (const float *)strip->in[0];
  float *out = (float *)strip->out;
  const vf32 first = vf32_splat(k->first), second = vf32_splat(k->second);
  const size_t count = strip->count;
  size_t at = 0;
  for (; SPECIALISES && at + (size_t)AT_ONCE * LANES <= count; at += (size_t)AT_ONCE * LANES) {
    vf32 x[AT_ONCE];
    TW_UNROLLED (size_t v = 0; v < AT_ONCE; v++)
      x[v] = of(vf32_load(in + at + v * LANES), first, second);
    TW_UNROLLED (size_t v = 0; v < AT_ONCE; v++) vf32_store(out + at + v * LANES, x[v]);
  }
  for (; at < count; at += LANES)
    vf32_store_up_to(out + at, of(vf32_load_up_to(in + at, count - at), first, second), count - at);
}

#define COMMON_FUNCTION_LOOP(name, value)                                                          \
  static void name##_loop(const tw_strip *strip, const tw_constants *k) {                          \
    common_function(name##_of, strip, k);                                                          \
  }
TW_COMMON_FUNCTIONS(COMMON_FUNCTION_LOOP)

typedef vf32 operation(vf32 a, vf32 b, vf32 c);

TW_INLINE void arithmetic(operation *of, const size_t operands, const tw_program *program,
                          const tw_operand_rows *given) {
  const tw_operand_rows r = *given;
  const tw_constants *k = &program->stages[0].constants;
  const vf32 low = vf32_splat(k->first), high = vf32_splat(k->second);
  vf32 x[TW_OPERANDS] = {0};
  // The usual case, and rows may be short.
  if (SPECIALISES && operands == 2 && !r.in[0].repeats && !r.in[1].repeats &&
      r.length % LANES == 0) {
    const float *a = r.in[0].data, *b = r.in[1].data;
    float *out = r.out;
    for (size_t row = 0; row < r.rows;
         row++, a += r.in[0].row_stride, b += r.in[1].row_stride, out += r.length)
      for (size_t at = 0; at < r.length; at += LANES)
        vf32_store(out + at, vf32_clamp(of(vf32_load(a + at), vf32_load(b + at), x[2]), low, high));
    return;
  }
  vi8 spares[TW_OPERANDS];
  const size_t bytes = r.length * sizeof(float), left = r.length % LANES;
  for (size_t row = 0; row < r.rows; row++) {
    reader in[TW_OPERANDS];
    TW_UNROLLED (size_t i = 0; i < operands; i++)
      in[i] = read_row(&r.in[i], row, sizeof(float), &spares[i]);
    char *out = (char *)r.out + row * bytes;
    size_t at = 0;
    if (SPECIALISES && !in[1].mask && !in[operands - 1].mask && in[0].mask) { // Against constants.
      const vf32 b = (vf32)spares[1], c = (vf32)spares[operands - 1];
      for (; at + 2 * sizeof(vf32) <= bytes; at += 2 * sizeof(vf32))
        TW_UNROLLED (size_t v = 0; v < 2; v++) {
          const vf32 a = vf32_load(in[0].data + at + v * sizeof(vf32));
          vf32_store(out + at + v * sizeof(vf32), vf32_clamp(of(a, b, c), low, high));
        }
    }
    for (; at + sizeof(vf32) <= bytes; at += sizeof(vf32)) {
      TW_UNROLLED (size_t i = 0; i < operands; i++)
        x[i] = vf32_load(in[i].data + (at & in[i].mask));
      vf32_store(out + at, vf32_clamp(of(x[0], x[1], x[2]), low, high));
    }
    if (left == 0) continue;
    TW_UNROLLED (size_t i = 0; i < operands; i++)
      x[i] = vf32_load_part((const float *)(in[i].data + (at & in[i].mask)), left);
    vf32_store_part((float *)(out + at), vf32_clamp(of(x[0], x[1], x[2]), low, high), left);
  }
}

#define ROWS(name, operands, value)                                                                \
  TW_INLINE vf32 name##_of(vf32 a, vf32 b, vf32 c) {                                               \
    (void)c;                                                                                       \
    return (value);                                                                                \
  }                                                                                                \
  static void name##_rows(const tw_program *program, const tw_operand_rows *rows) {                \
    arithmetic(name##_of, operands, program, rows);                                                \
  }
#define ARITHMETIC_ROWS(name, value) ROWS(name, 2, value)
TW_COMMON_ARITHMETIC(ARITHMETIC_ROWS)
ROWS(multiply_add, 3, (a * b + c))
ROWS(subtract_multiply, 3, (a - b) * c)
ROWS(clip, 3, MIN_of(MAX_of(a, b, c), c, c))

// Each 64 bits hold a real part and an imaginary one.
TW_INLINE vf32 complex_product(vu64 a, vu64 b) {
  const vu64 real_a = a << 32 | (a & UINT32_MAX), imaginary_a = a >> 32 | (a >> 32 << 32);
  const vu64 turned_b = (b << 32 | b >> 32) ^ 0x80000000; // b × i.
  return (vf32)real_a * (vf32)b + (vf32)imaginary_a * (vf32)turned_b;
}
BINARY_LOOP(multiply_complex, vu64, complex_product(a, b))

LOOP(quantize_by, 4 * LANES, {
  vf32 x[4];
  TW_UNROLLED (size_t v = 0; v < 4; v++) {
    const size_t offset = at * sizeof(float);
    x[v] = vreal_round((vf32)operand_at(&s, 0, offset, v) / (vf32)operand_at(&s, 1, offset, v)) +
           (vf32)operand_at(&s, 2, offset, v);
  }
  vi8_store(s.out + at, bytes_from(x, k.range));
})

#define ROWS_ENTRY(name, value) name##_rows,
const struct tw_floats_routines TW_ISA(floats) = {.loops = {ALL_LOOPS},
                                                  .multiply_complex = multiply_complex,
                                                  .arithmetic = {TW_COMMON_ARITHMETIC(ROWS_ENTRY)},
                                                  .multiply_add = multiply_add_rows,
                                                  .subtract_multiply = subtract_multiply_rows,
                                                  .clip = clip_rows,
                                                  .quantize_by = quantize_by};
