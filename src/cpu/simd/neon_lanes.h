// NEON's multiplies by one lane of a vector: sum + w × x[lane]. A tile loads a whole vector of each
// row's operands, so nothing need spread them.
//
// Such a tile fills every register, and a compiler that moves one load spills. So these are
// volatile assembly, which stays in the order of the source.
#pragma once

#define TW_HAS_LANES

// `lane` is a constant once the tile is unrolled. `kind` is the constraint on the register of `x`.
#define LANE_CASE(n, text, kind)                                                                   \
  case n:                                                                                          \
    __asm__ volatile(text : "+w"(sum) : "w"(w), kind(x));                                          \
    break;

#ifdef __aarch64__
#define BY_WORD(op)                                                                                \
  switch (lane) {                                                                                  \
    LANE_CASE(0, op "[0]", "w")                                                                    \
    LANE_CASE(1, op "[1]", "w") LANE_CASE(2, op "[2]", "w") LANE_CASE(3, op "[3]", "w")            \
  }
#define BY_HALFWORD(op)                                                                            \
  switch (lane) {                                                                                  \
    LANE_CASE(0, op "[0]", "x")                                                                    \
    LANE_CASE(1, op "[1]", "x")                                                                    \
    LANE_CASE(2, op "[2]", "x")                                                                    \
    LANE_CASE(3, op "[3]", "x")                                                                    \
    LANE_CASE(4, op "[4]", "x")                                                                    \
    LANE_CASE(5, op "[5]", "x") LANE_CASE(6, op "[6]", "x") LANE_CASE(7, op "[7]", "x")            \
  }
#define FLOAT_LANE "fmla %0.4s, %1.4s, %2.s"
#define LOW_LANE "smlal %0.4s, %1.4h, %2.h"
#define HIGH_LANE "smlal2 %0.4s, %1.8h, %2.h"
#define LOAD_AND_STEP "ld1 {%0.16b}, [%1], %2"
#define STORE_AND_STEP "st1 {%1.16b}, [%0], %2"
#else // %e and %f are a register's low and high halves.
#define BY_WORD(op)                                                                                \
  switch (lane) {                                                                                  \
    LANE_CASE(0, op "%e2[0]", "t")                                                                 \
    LANE_CASE(1, op "%e2[1]", "t") LANE_CASE(2, op "%f2[0]", "t") LANE_CASE(3, op "%f2[1]", "t")   \
  }
#define BY_HALFWORD(op)                                                                            \
  switch (lane) {                                                                                  \
    LANE_CASE(0, op "%e2[0]", "x")                                                                 \
    LANE_CASE(1, op "%e2[1]", "x")                                                                 \
    LANE_CASE(2, op "%e2[2]", "x")                                                                 \
    LANE_CASE(3, op "%e2[3]", "x")                                                                 \
    LANE_CASE(4, op "%f2[0]", "x")                                                                 \
    LANE_CASE(5, op "%f2[1]", "x") LANE_CASE(6, op "%f2[2]", "x") LANE_CASE(7, op "%f2[3]", "x")   \
  }
#define FLOAT_LANE "vmla.f32 %q0, %q1, "
#define LOW_LANE "vmlal.s16 %q0, %e1, "
#define HIGH_LANE "vmlal.s16 %q0, %f1, "
#define LOAD_AND_STEP "vld1.8 {%e0, %f0}, [%1], %2"
#define STORE_AND_STEP "vst1.8 {%e1, %f1}, [%0], %2"
#endif

TW_INLINE vf32 vf32_fma_lane(vf32 sum, vf32 w, vf32 x, const size_t lane) {
  BY_WORD(FLOAT_LANE)
  return sum;
}

// Widens the low half of `w`, or the high one.
TW_INLINE vi32 vi32_widen_lane(vi32 sum, vi16 w, const bool is_high, vi16 x, const size_t lane) {
  if (is_high) {
    BY_HALFWORD(HIGH_LANE)
  } else {
    BY_HALFWORD(LOW_LANE)
  }
  return sum;
}

#ifdef TW_HAS_DOT
// As vi32_dot_quads; a lane is four bytes.
TW_INLINE vi32 vi32_dot_lane(vi32 sum, vi8 w, vi8 x, const size_t lane) {
  BY_WORD("sdot %0.4s, %1.16b, %2.4b")
  return sum;
}
#endif

// Moves a pointer on after a load. On 32-bit Arm a load has no offset but can do this for nothing,
// which compilers overlook if they know where the pointer goes.
#ifdef __aarch64__
#define TW_ADVANCE(pointer, count) ((pointer) += (count))
#else
#define TW_ADVANCE(pointer, count) __asm__("" : "=r"(pointer) : "0"((pointer) + (count)))
#endif

// Compilers do not use the loads and stores that step by a register.
#define TW_HAS_STEPPING
TW_INLINE vi32 vi32_load_and_step(const void **from, size_t bytes) {
  vi32 x;
  __asm__(LOAD_AND_STEP : "=w"(x), "+r"(*from) : "r"(bytes) : "memory");
  return x;
}
TW_INLINE void vi32_store_and_step(void **to, size_t bytes, vi32 x) {
  __asm__ volatile(STORE_AND_STEP : "+r"(*to) : "w"(x), "r"(bytes) : "memory");
}
