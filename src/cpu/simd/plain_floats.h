// The float routines in plain C, for the sets that have no instructions for them.
#pragma once

#include <math.h>

#define LANEWISE(type, value)                                                                      \
  type result = {0};                                                                               \
  for (size_t i = 0; i < sizeof result / sizeof result[0]; i++) result[i] = (value);               \
  return result

#ifndef TW_HAS_FLOAT_VECTORS
// a × b + c, fused where the CPU can.
TW_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return a * b + c; }
// A NaN in `b` comes through; one in `a` need not.
TW_INLINE vf32 vf32_min(vf32 a, vf32 b) { return vf32_select(a < b, a, b); }
TW_INLINE vf32 vf32_max(vf32 a, vf32 b) { return vf32_select(a > b, a, b); }
#endif
TW_INLINE vf32 vf32_sqrt(vf32 x) { LANEWISE(vf32, sqrtf(x[i])); }
TW_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c) { return a * b + c; }
TW_INLINE vf64 vf64_min(vf64 a, vf64 b) {
  return (vf64)vf32_select((vi32)(a < b), (vf32)a, (vf32)b);
}
TW_INLINE vf64 vf64_max(vf64 a, vf64 b) {
  return (vf64)vf32_select((vi32)(a > b), (vf32)a, (vf32)b);
}
TW_INLINE vf64 vf64_sqrt(vf64 x) { LANEWISE(vf64, sqrt(x[i])); }
