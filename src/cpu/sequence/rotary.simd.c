#include "cpu/sequence/rotary.h"

#include "cpu/simd/vector.h"

TW_INLINE void turn_some(const tw_rotary_rows *r, size_t at, size_t count, vf32 own, vf32 across) {
  const vf32 turned = vf32_fma(own, vf32_load_up_to(r->cosines + at, count),
                               across * vf32_load_up_to(r->sines + at, count));
  vf32_store_up_to(r->out + at, turned, count);
}

static void turn(const tw_rotary_rows *given) {
  tw_rotary_rows r = *given;
  const size_t half = r.length / 2;
  const vi32 neighbours = vi32_lane_numbers() ^ 1, signs = (vi32)((vu32)neighbours << 31);
  for (size_t row = 0; row < r.rows; row++) {
    for (size_t at = 0; r.interleaved && at < r.length; at += LANES) {
      const vf32 x = vf32_load_up_to(r.in + at, r.length - at);
      turn_some(&r, at, r.length - at, x, (vf32)((vi32)vf32_permute(x, neighbours) ^ signs));
    }
    for (size_t at = 0; !r.interleaved && at < half; at += LANES) {
      const vf32 first = vf32_load_up_to(r.in + at, half - at),
                 second = vf32_load_up_to(r.in + half + at, half - at);
      turn_some(&r, at, half - at, first, -second);
      turn_some(&r, half + at, half - at, second, first);
    }
    r.in += r.length;
    r.out += r.length;
    r.sines += r.sine_stride;
    r.cosines += r.cosine_stride;
  }
}

const struct tw_rotary_routines TW_ISA(rotary) = {turn};
