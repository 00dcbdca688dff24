// Loops that do nothing but multiply, or read. They are compiled once for each instruction set.
#include "loops.h"

#include <stdint.h>

#if defined(__AVX512BW__)
#define BYTES 64
#define X86(name) _mm512_##name
#elif defined(__AVX2__)
#define BYTES 32
#define X86(name) _mm256_##name
#elif defined(__SSE2__)
#define BYTES 16
#define X86(name) _mm_##name
#else
#define BYTES 16
#endif

typedef float floats __attribute__((vector_size(BYTES)));
typedef uint32_t words __attribute__((vector_size(BYTES)));

// Hides a value from the compiler, so that it repeats the work.
#if defined(__x86_64__)
#define HIDE(x) __asm__ volatile("" : "+x"(x))
#elif defined(__aarch64__)
#define HIDE(x) __asm__ volatile("" : "+w"(x))
#else
#define HIDE(x) __asm__ volatile("" : "+m"(x))
#endif

#if defined(X86)
#include <immintrin.h>
typedef long long raw __attribute__((vector_size(BYTES)));
#if defined(__AVX512VNNI__) || (defined(__AVXVNNI__) && BYTES == 32)
#define PER_LANE 4
#define DOT(sum, a, b) (words) X86(dpbusd_epi32)((raw)(sum), (raw)(a), (raw)(b))
#else
#define PER_LANE 2
#define DOT(sum, a, b) ((sum) + (words)X86(madd_epi16)((raw)(a), (raw)(b)))
#endif
#elif defined(__ARM_FEATURE_MATMUL_INT8)
#include <arm_neon.h>
#define PER_LANE 8
#define DOT(sum, a, b) (words) vmmlaq_s32((int32x4_t)(sum), (int8x16_t)(a), (int8x16_t)(b))
#elif defined(__ARM_FEATURE_DOTPROD)
#include <arm_neon.h>
#define PER_LANE 4
#define DOT(sum, a, b) (words) vdotq_s32((int32x4_t)(sum), (int8x16_t)(a), (int8x16_t)(b))
#else
#define PER_LANE 1
#define DOT(sum, a, b) ((sum) + (a) * (b))
#endif

enum { SUMS = 12, STEPS = 200000, LANES = BYTES / 4 };

#define MULTIPLY(name, type, step, per_lane)                                                       \
  static double name(const void *memory, size_t size) {                                            \
    (void)memory, (void)size;                                                                      \
    type sums[SUMS] = {0}, a = {0}, b = {0};                                                       \
    HIDE(b);                                                                                       \
    for (int n = 0; n < STEPS; n++) {                                                              \
      _Pragma("GCC unroll 12") for (int i = 0; i < SUMS; i++) {                                    \
        HIDE(a);                                                                                   \
        sums[i] = step;                                                                            \
        HIDE(sums[i]);                                                                             \
      }                                                                                            \
    }                                                                                              \
    return (double)STEPS * SUMS * LANES * (per_lane);                                              \
  }
MULTIPLY(multiply_floats, floats, sums[i] + a * b, 1)
MULTIPLY(multiply_bytes, words, DOT(sums[i], a, b), PER_LANE)

static double read_memory(const void *memory, size_t size) {
  words sum = {0};
  for (size_t i = 0; i < size / sizeof sum; i++) sum += ((const words *)memory)[i];
  HIDE(sum);
  return (double)size;
}

const limit_loops LOOPS = {multiply_floats, multiply_bytes, read_memory};
