// The inner loops of 8-bit products, each in plain C, for the DSP instructions and for Helium.
#pragma once

#include "base.h"

// A tile is three pixels by two columns. The weights of two columns alternate, and their depth is
// padded with zeros to a multiple of four. The sums of a chunk of columns are finished together.
enum { MC_TILE = 3, MC_CHUNK = 32 };

// One patch in scratch: whole vectors, with room for a copy to overrun it by a word.
MC_INLINE int32_t mc_patch_bytes(int32_t depth) { return (depth + 3 + 15) & ~15; }

#if MC_DSP
MC_INLINE int32_t mc_word(const void *from) {
  int32_t word;
  __builtin_memcpy(&word, from, 4);
  return word;
}
#define MC_UNARY(name, text)                                                                       \
  MC_INLINE int32_t name(int32_t a) {                                                              \
    int32_t y;                                                                                     \
    __asm__(text : "=r"(y) : "r"(a));                                                              \
    return y;                                                                                      \
  }
#define MC_BINARY(name, text)                                                                      \
  MC_INLINE int32_t name(int32_t a, int32_t b) {                                                   \
    int32_t y;                                                                                     \
    __asm__(text : "=r"(y) : "r"(a), "r"(b));                                                      \
    return y;                                                                                      \
  }
#define MC_TERNARY(name, text)                                                                     \
  MC_INLINE int32_t name(int32_t a, int32_t b, int32_t c) {                                        \
    int32_t y;                                                                                     \
    __asm__(text : "=r"(y) : "r"(a), "r"(b), "r"(c));                                              \
    return y;                                                                                      \
  }
MC_UNARY(mc_even_bytes, "sxtb16 %0, %1")
MC_UNARY(mc_odd_bytes, "sxtb16 %0, %1, ror #8")
MC_UNARY(mc_halve_to_byte, "ssat %0, #8, %1, asr #1")
MC_BINARY(mc_add_even_bytes, "sxtab16 %0, %1, %2")
MC_BINARY(mc_add_odd_bytes, "sxtab16 %0, %1, %2, ror #8")
MC_BINARY(mc_low_halves, "pkhbt %0, %1, %2, lsl #16")
MC_BINARY(mc_high_halves, "pkhtb %0, %2, %1, asr #16")
MC_TERNARY(mc_add_low_product, "smlabb %0, %1, %2, %3")
MC_TERNARY(mc_add_high_product, "smlatt %0, %1, %2, %3")
MC_TERNARY(mc_add_top_word, "smmlar %0, %1, %2, %3")
// Four bytes as two words of two halves each.
MC_INLINE void mc_widen_word(const int8_t *from, mc_i32 *first, mc_i32 *second) {
  const int32_t word = mc_word(from), even = mc_even_bytes(word), odd = mc_odd_bytes(word);
  *first = mc_low_halves(even, odd);
  *second = mc_high_halves(even, odd);
}
#else
MC_INLINE int32_t mc_halve_to_byte(int32_t x) { return mc_clamp(x >> 1, INT8_MIN, INT8_MAX); }
// c + round(a × b / 2^32)
MC_INLINE int32_t mc_add_top_word(int32_t a, int32_t b, int32_t c) {
  return c + (int32_t)(((int64_t)a * b + 0x80000000) >> 32);
}
#endif

// It may read and write up to three bytes too many.
MC_INLINE void mc_copy_run(int8_t *to, const uint8_t *from, int32_t count) {
#if MC_HELIUM
  for (int32_t i = 0; i < count; i += 16) {
    const mve_pred16_t lanes = vctp8q((uint32_t)(count - i));
    vstrbq_p_u8((uint8_t *)to + i, vldrbq_z_u8(from + i, lanes), lanes);
  }
#elif MC_DSP
  const uint8_t *end = from + count;
  do {
    __builtin_memcpy(to, from, 4);
    to += 4;
    from += 4;
    __asm__("" : "+r"(to)); // Or the compiler would make the loop a call.
  } while (from < end);
#else
  memcpy(to, from, (size_t)count);
#endif
}

// Sums `pairs` pairs of columns for three pixels, into sums[pixel × MC_CHUNK + column].
#if MC_DSP
// The pixels' values have 16 bits, and alternate in pairs. Every register is in use: r0 the values,
// r1 the weights, r2 the count, r3 to r8 the sums, and the others two steps of the depth.
#define MC_TILE_STEP(op, a, b, c, d, e, f)                                                         \
  "ldr lr, [r1], #4\n ldmia r0!, {r9-r11}\n sxtb16 r12, lr\n sxtb16 lr, lr, ror #8\n" op           \
  " r3, r9, r12" a "\n" op " r4, r9, lr" b "\n" op " r5, r10, r12" c "\n" op " r6, r10, lr" d      \
  "\n" op " r7, r11, r12" e "\n" op " r8, r11, lr" f "\n"
#define MC_TILE_FIRST MC_TILE_STEP("smuad", "", "", "", "", "", "")
#define MC_TILE_NEXT MC_TILE_STEP("smlad", ", r3", ", r4", ", r5", ", r6", ", r7", ", r8")
// clang-format off
static __attribute__((naked, noinline, unused)) void mc_sum_tiles(
    __attribute__((unused)) const int8_t *values, __attribute__((unused)) const int8_t *weights,
    __attribute__((unused)) int32_t depth, __attribute__((unused)) int32_t *sums,
    __attribute__((unused)) int32_t pairs) {
  __asm__("push {r4-r11, lr}\n ldr r4, [sp, #36]\n add r4, r3, r4, lsl #3\n"
          "subs r2, #20\n push {r0, r2, r3, r4}\n"
          "1: ldrd r0, r2, [sp]\n" MC_TILE_FIRST MC_TILE_NEXT "cmp r2, #0\n blt 3f\n"
          "2:\n .rept 8\n" MC_TILE_NEXT ".endr\n subs r2, #16\n bge 2b\n"
          "3: adds r2, #16\n beq 5f\n"
          "4:\n" MC_TILE_NEXT MC_TILE_NEXT "subs r2, #4\n bne 4b\n"
          "5: ldrd r0, r2, [sp, #8]\n strd r5, r6, [r0, #128]\n strd r7, r8, [r0, #256]\n"
          "stmia r0!, {r3, r4}\n str r0, [sp, #8]\n cmp r0, r2\n bne 1b\n"
          "add sp, #16\n pop {r4-r11, pc}\n");
}
// clang-format on
#else
// The pixels' values are three patches.
MC_KERNEL void mc_sum_tiles(const int8_t *values, const int8_t *weights, int32_t depth,
                            int32_t *sums, int32_t pairs) {
  const int32_t pitch = mc_patch_bytes(depth);
  for (; pairs > 0; pairs--, weights += 2 * depth, sums += 2) {
    int32_t a0 = 0, a1 = 0, b0 = 0, b1 = 0, c0 = 0, c1 = 0;
#if MC_HELIUM
    for (int32_t k = 0; k < depth; k += 16) {
      const int8x16x2_t w = vld2q_s8(weights + 2 * k);
      const int8x16_t a = vldrbq_s8(values + k), b = vldrbq_s8(values + pitch + k);
      const int8x16_t c = vldrbq_s8(values + 2 * pitch + k);
      a0 = vmladavaq_s8(a0, a, w.val[0]), a1 = vmladavaq_s8(a1, a, w.val[1]);
      b0 = vmladavaq_s8(b0, b, w.val[0]), b1 = vmladavaq_s8(b1, b, w.val[1]);
      c0 = vmladavaq_s8(c0, c, w.val[0]), c1 = vmladavaq_s8(c1, c, w.val[1]);
    }
#else
    for (int32_t k = 0; k < depth; k++) {
      const int32_t w0 = weights[2 * k], w1 = weights[2 * k + 1];
      const int32_t a = values[k], b = values[pitch + k], c = values[2 * pitch + k];
      a0 += a * w0, a1 += a * w1, b0 += b * w0, b1 += b * w1, c0 += c * w0, c1 += c * w1;
    }
#endif
    sums[0] = a0, sums[MC_CHUNK] = b0, sums[2 * MC_CHUNK] = c0;
    sums[1] = a1, sums[MC_CHUNK + 1] = b1, sums[2 * MC_CHUNK + 1] = c1;
  }
}
#endif

// The same for one pixel.
#if MC_DSP
#define MC_ROW_STEP(x, w)                                                                          \
  "sxtb16 lr, " w "\n sxtb16 " w ", " w ", ror #8\n smlad r3, " x ", lr, r3\n smlad r4, " x ", " w \
  ", r4\n"
// clang-format off
static __attribute__((naked, noinline, unused)) void mc_sum_row(
    __attribute__((unused)) const int8_t *values, __attribute__((unused)) const int8_t *weights,
    __attribute__((unused)) int32_t depth, __attribute__((unused)) int32_t *sums,
    __attribute__((unused)) int32_t pairs) {
  __asm__("push {r4-r11, lr}\n ldr r4, [sp, #36]\n add r4, r3, r4, lsl #3\n"
          "push {r0, r2, r3, r4}\n"
          "1: ldrd r0, r2, [sp]\n movs r3, #0\n movs r4, #0\n subs r2, #64\n blt 3f\n"
          "2:\n .rept 8\n ldmia r0!, {r5-r8}\n ldmia r1!, {r9-r12}\n"
          MC_ROW_STEP("r5", "r9") MC_ROW_STEP("r6", "r10")
          MC_ROW_STEP("r7", "r11") MC_ROW_STEP("r8", "r12") ".endr\n subs r2, #64\n bge 2b\n"
          "3: adds r2, #64\n beq 5f\n"
          "4: ldmia r0!, {r5, r6}\n ldmia r1!, {r9, r10}\n"
          MC_ROW_STEP("r5", "r9") MC_ROW_STEP("r6", "r10") "subs r2, #4\n bne 4b\n"
          "5: ldrd r0, r2, [sp, #8]\n stmia r0!, {r3, r4}\n str r0, [sp, #8]\n cmp r0, r2\n"
          "bne 1b\n add sp, #16\n pop {r4-r11, pc}\n");
}
// clang-format on
#else
MC_KERNEL void mc_sum_row(const int8_t *values, const int8_t *weights, int32_t depth, int32_t *sums,
                          int32_t pairs) {
  for (; pairs > 0; pairs--, weights += 2 * depth, sums += 2) {
    int32_t a0 = 0, a1 = 0;
#if MC_HELIUM
    for (int32_t k = 0; k < depth; k += 16) {
      const int8x16x2_t w = vld2q_s8(weights + 2 * k);
      const int8x16_t a = vldrbq_s8(values + k);
      a0 = vmladavaq_s8(a0, a, w.val[0]), a1 = vmladavaq_s8(a1, a, w.val[1]);
    }
#else
    for (int32_t k = 0; k < depth; k++)
      a0 += values[k] * weights[2 * k], a1 += values[k] * weights[2 * k + 1];
#endif
    sums[0] = a0, sums[1] = a1;
  }
}
#endif

// The sums of four channels of a depthwise pixel. Its taps lie at these offsets from `in`, and its
// weights are [tap][4]. If it `is_offset`, each value is xored with `flip`, and each weight is less
// `zero`.
MC_INLINE void mc_sum_taps(const uint8_t *in, const mc_i32 *offsets, int32_t taps,
                           const int8_t *weights, bool is_offset, int32_t flip, int32_t zero,
                           int32_t *sums) {
#if MC_HELIUM
  int32x4_t sum = vdupq_n_s32(0);
  for (int32_t tap = 0; tap < taps; tap++) {
    int32x4_t x = vldrbq_s32((const int8_t *)in + offsets[tap]), w = vldrbq_s32(weights + 4 * tap);
    if (is_offset) x = veorq_s32(x, vdupq_n_s32(flip)), w = vsubq_n_s32(w, zero);
    sum = vaddq_s32(sum, vmulq_s32(x, w));
  }
  vstrwq_s32(sums, sum);
#else
  int32_t a = 0, b = 0, c = 0, d = 0;
#if MC_DSP
  const int32_t flips = (int32_t)((uint8_t)flip * 0x01010101U);
  const int32_t less = (int32_t)((uint16_t)-zero * 0x00010001U);
#pragma GCC unroll 9
  for (int32_t tap = 0; tap < taps; tap++) {
    const int32_t x = mc_word(in + offsets[tap]) ^ flips, w = mc_word(weights + 4 * tap);
    const int32_t even = mc_even_bytes(x),
                  even_weights = is_offset ? mc_add_even_bytes(less, w) : mc_even_bytes(w);
    a = mc_add_low_product(even, even_weights, a), c = mc_add_high_product(even, even_weights, c);
    const int32_t odd = mc_odd_bytes(x),
                  odd_weights = is_offset ? mc_add_odd_bytes(less, w) : mc_odd_bytes(w);
    b = mc_add_low_product(odd, odd_weights, b), d = mc_add_high_product(odd, odd_weights, d);
    // The next tap's loads must wait, or there would be too few registers.
    __asm__ volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d) : : "memory");
  }
#else
  (void)is_offset;
  for (int32_t tap = 0; tap < taps; tap++) {
    const int8_t *x = (const int8_t *)in + offsets[tap], *w = weights + 4 * tap;
    a += (x[0] ^ flip) * (w[0] - zero), b += (x[1] ^ flip) * (w[1] - zero);
    c += (x[2] ^ flip) * (w[2] - zero), d += (x[3] ^ flip) * (w[3] - zero);
  }
#endif
  sums[0] = a, sums[1] = b, sums[2] = c, sums[3] = d;
#endif
}
