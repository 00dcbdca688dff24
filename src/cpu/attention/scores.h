// What attention's routines do to scores.
#pragma once

#include "cpu/attention/tiles.h"
#include "cpu/simd/math.h"

// A score of this size might still show after TW_SWAMPING has been added to it.
#define HUGE_SCORE 1e20F

TW_INLINE float mask_at(const tw_attention_part *p, size_t index) {
  if (!p->mask_chooses) return ((const float *)p->mask)[index];
  return ((const uint8_t *)p->mask)[index] ? 0 : -INFINITY;
}

// The mask of `count` keys from element `first` on, as what it adds.
TW_INLINE vf32 mask_from(const tw_attention_part *p, size_t first, size_t count) {
  if (!p->a->in[TW_MASK].stride) return vf32_splat(mask_at(p, 0));
  if (!p->mask_chooses) return vf32_load_up_to((const float *)p->mask + first, count);
  const vi32 counts = vi32_load_bytes_up_to((const uint8_t *)p->mask + first, count, false);
  return vf32_select(counts != 0, (vf32){0}, vf32_splat(-INFINITY));
}

TW_INLINE vf32 capped(vf32 scores, float cap) {
  return cap != 0 ? vf32_tanh(scores / cap) * cap : scores;
}

TW_INLINE float weight_of_sink(float sink, float max) {
  return sink == -INFINITY ? 0 : vf32_exp_bounded(vf32_splat(sink - max))[0];
}
