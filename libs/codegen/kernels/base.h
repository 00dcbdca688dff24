// What the kernels of generated code share. A generated file holds only the paragraphs of these
// files that it uses (see ../library.c), so each definition has a paragraph of its own.
#pragma once

#include "ops/fixed_math.h"

#include <math.h>
#include <string.h>

#if defined(__ARM_FEATURE_MVE) && (defined(__clang__) || __GNUC__ >= 14)
#include <arm_mve.h>
#define MC_HELIUM 1
#define MC_DSP 0
#elif defined(__ARM_FEATURE_DSP) && defined(__thumb2__) && !defined(__ARM_BIG_ENDIAN)
#define MC_HELIUM 0
#define MC_DSP 1
#else
#define MC_HELIUM 0
#define MC_DSP 0
#endif

#define MC_INLINE static inline __attribute__((always_inline))

// A kernel stays one function, which the layers share. GCC must not reason across its calls either:
// version 12 can take one that it has specialised to write nothing, and drop the call.
#if defined(__clang__) || __GNUC__ < 8
#define MC_KERNEL static __attribute__((noinline, unused))
#else
#define MC_KERNEL static __attribute__((noipa, unused))
#endif

#define MC_ALIGNED __attribute__((aligned(8)))

// The same bytes of the arena hold values of one type after another.
typedef int16_t mc_i16 __attribute__((may_alias));
typedef int32_t mc_i32 __attribute__((may_alias));
typedef int64_t mc_i64 __attribute__((may_alias));
typedef float mc_f32 __attribute__((may_alias));

typedef enum mc_type { MC_INT8, MC_UINT8, MC_INT16, MC_INT32, MC_INT64, MC_FLOAT32 } mc_type;

MC_INLINE int32_t mc_size(mc_type type) {
  return type <= MC_UINT8 ? 1 : type == MC_INT16 ? 2 : type == MC_INT64 ? 8 : 4;
}

// Where a tensor lies. One that passes through a band has room for only some of its rows, which it
// uses in turn.
typedef struct mc_place {
  uint32_t offset, rows, row_bytes;
  const void *constant; // Unless this is set, it lies in the arena.
} mc_place;

MC_INLINE uint8_t *mc_start(const mc_place *place, uint8_t *arena) {
  return place->constant ? (uint8_t *)(uintptr_t)place->constant : arena + place->offset; // NOLINT
}

MC_INLINE uint32_t mc_row_offset(const mc_place *place, int32_t row) {
  return place->offset + (uint32_t)row % place->rows * place->row_bytes;
}

MC_INLINE uint8_t *mc_row(const mc_place *place, uint8_t *arena, int32_t row) {
  return mc_start(place, arena) + (uint32_t)row % place->rows * place->row_bytes;
}

MC_INLINE int32_t mc_clamp(int32_t x, int32_t low, int32_t high) {
  const int32_t raised = x < low ? low : x;
  return raised > high ? high : raised;
}

// NaN passes through.
MC_INLINE float mc_clamp_float(float x, float low, float high) {
  const float raised = x < low ? low : x;
  return raised > high ? high : raised;
}

// The rows of its output that a kernel is to compute.
typedef struct mc_rows {
  int32_t first, end;
} mc_rows;

// Those of one turn of a band, for a layer that does `rate` of its `rows` in each.
MC_INLINE mc_rows mc_band(int32_t turn, int32_t rate, int32_t lead, int32_t rows) {
  const int32_t first = turn * rate + lead;
  return (mc_rows){mc_clamp(first, 0, rows), mc_clamp(first + rate, 0, rows)};
}

MC_INLINE int32_t mc_load(mc_type type, const void *values, int32_t index) {
  switch (type) {
  case MC_INT8: return ((const int8_t *)values)[index];
  case MC_UINT8: return ((const uint8_t *)values)[index];
  case MC_INT16: return ((const mc_i16 *)values)[index];
  case MC_INT64: return (int32_t)tw_clamp(((const mc_i64 *)values)[index], INT32_MIN, INT32_MAX);
  default: return ((const mc_i32 *)values)[index];
  }
}

MC_INLINE void mc_store(mc_type type, void *values, int32_t index, int32_t value) {
  switch (type) {
  case MC_INT8:
  case MC_UINT8: ((uint8_t *)values)[index] = (uint8_t)value; break;
  case MC_INT16: ((mc_i16 *)values)[index] = (int16_t)value; break;
  case MC_INT64: ((mc_i64 *)values)[index] = value; break;
  default: ((mc_i32 *)values)[index] = value;
  }
}

// A quantised result: its type, its zero point and the stored values that it may take.
typedef struct mc_result {
  mc_type type;
  int32_t zero, low, high;
} mc_result;

MC_INLINE void mc_store_steps(const mc_result *to, void *values, int32_t index, int32_t steps) {
  const int32_t held = mc_clamp(steps, to->low - to->zero, to->high - to->zero);
  mc_store(to->type, values, index, held + to->zero);
}

// To the nearest whole number, held to ±2^22, with NaN as 0.
MC_INLINE int32_t mc_round(float x, bool ties_to_even) {
  const float size = mc_clamp_float(x < 0 ? -x : x, 0, 0x1p22F);
  if (!(size > 0)) return 0;
  int32_t whole = (int32_t)size;
  const float rest = size - (float)whole;
  whole += rest > 0.5F || (rest >= 0.5F && (!ties_to_even || whole & 1));
  return x < 0 ? -whole : whole;
}

// Loops over two tensors, outermost first: each has `count` steps, of so many elements in each.
typedef struct mc_axis {
  int32_t count, steps[2];
} mc_axis;
typedef struct mc_loops {
  int32_t rank, lines; // A line is one pass of the innermost loop.
  const mc_axis *axes;
} mc_loops;

static inline int32_t mc_line_start(const mc_loops *loops, int32_t line, int tensor) {
  int32_t start = 0;
  for (int32_t axis = loops->rank - 2; axis >= 0; axis--) {
    start += line % loops->axes[axis].count * loops->axes[axis].steps[tensor];
    line /= loops->axes[axis].count;
  }
  return start;
}

// A window along one axis. Tap k of output o reads the input at o × stride + k × dilation − before.
typedef struct mc_span {
  int32_t in, out, size, stride, dilation, before;
} mc_span;

MC_INLINE int32_t mc_tap(const mc_span *span, int32_t out, int32_t tap) {
  return out * span->stride + tap * span->dilation - span->before;
}

MC_INLINE bool mc_holds(const mc_span *span, int32_t at) {
  return (uint32_t)at < (uint32_t)span->in;
}
