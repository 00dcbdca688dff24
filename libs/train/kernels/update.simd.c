// The optimisers' loops.
#include "train/kernels/routines.h"

#include "base/arith.h"
#include "cpu/simd/vector.h"

// Gives the lanes that were not finite.
TW_INLINE vi32 update_some(const size_t moments, const tr_rule *r, const float *gradient, size_t at,
                           size_t count, float *weights, float *first, float *second) {
  const vf32 zero = {0}, old = vf32_load_up_to(weights + at, count);
  const vf32 g =
      (gradient ? vf32_load_up_to(gradient + at, count) : zero) * r->scale + old * r->decay;
  const vf32 old_m = moments ? vf32_load_up_to(first + at, count) : zero;
  const vf32 old_v = moments == 2 ? vf32_load_up_to(second + at, count) : zero;
  const vf32 m = moments == 2 ? old_m + (g - old_m) * r->first_share : old_m * r->momentum + g;
  const vf32 v = moments == 2 ? old_v + (g * g - old_v) * r->second_share : zero;
  const vf32 way = moments == 2 ? m / (vf32_sqrt(v) * r->unbias + r->epsilon) : moments ? m : g;
  const vf32 w = old * r->kept - way * r->rate;
  const vi32 is_finite = vf32_abs(w) + v < INFINITY;
  vf32_store_up_to(weights + at, vf32_select(is_finite, w, old), count);
  if (moments) vf32_store_up_to(first + at, vf32_select(is_finite, m, old_m), count);
  if (moments == 2) vf32_store_up_to(second + at, vf32_select(is_finite, v, old_v), count);
  return ~is_finite;
}

TW_INLINE bool update_all(const size_t moments, const tr_rule rule, const float *gradient,
                          size_t count, float *weights, float *first, float *second) {
  vi32 failed = {0};
  size_t at = 0;
  for (; at + LANES <= count; at += LANES)
    failed |= update_some(moments, &rule, gradient, at, LANES, weights, first, second);
  if (at < count)
    failed |= update_some(moments, &rule, gradient, at, count - at, weights, first, second);
  return !vi32_any(failed);
}

bool TW_ISA(train_update)(const tr_rule *rule, const float *gradient, size_t count, float *weights,
                          float *first, float *second) {
  if (second) return update_all(2, *rule, gradient, count, weights, first, second);
  if (first) return update_all(1, *rule, gradient, count, weights, first, NULL);
  return update_all(0, *rule, gradient, count, weights, NULL, NULL);
}

double TW_ISA(train_sum_squares)(const float *values, size_t count) {
  enum { RUN = 32 * LANES }; // Longer sums of floats would lose digits.
  double total = 0;
  for (size_t first = 0; first < count; first += RUN) {
    vf32 sum = {0};
    for (size_t at = first; at < tw_min(first + RUN, count); at += LANES) {
      const vf32 x = vf32_load_up_to(values + at, count - at);
      sum = vf32_fma(x, x, sum);
    }
    total += vf32_across(sum);
  }
  return total;
}

void TW_ISA(train_add)(float *to, const float *values, size_t count) {
  size_t at = 0;
  for (; at + LANES <= count; at += LANES)
    vf32_store(to + at, vf32_load(to + at) + vf32_load(values + at));
  for (; at < count; at++) to[at] += values[at];
}
