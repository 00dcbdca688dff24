#include "cpu/elementwise/random.h"

#define TW_REAL_BITS 32
#include "base/arith.h"
#include "cpu/simd/math.h"
#include "cpu/simd/trigonometric.h"

// The high 32 bits of each product.
TW_INLINE vu32 multiply_high(vu32 x, uint32_t factor) {
  const vu64 even = ((vu64)x & UINT32_MAX) * factor, odd = ((vu64)x >> 32) * factor;
  return (vu32)(even >> 32 | (odd & (uint64_t)UINT32_MAX << 32));
}

// Each lane is a block, whose words become floats in [0, 1).
TW_INLINE void draw_blocks(const tw_random_attrs *generator, uint64_t first, vf32 units[4]) {
  const vu32 low = (uint32_t)first + (vu32)vi32_lane_numbers();
  vu32 words[4] = {low, (uint32_t)(first >> 32) - (vu32)(low < (uint32_t)first),
                   (uint32_t)generator->stream + (vu32){0},
                   (uint32_t)(generator->stream >> 32) + (vu32){0}};
  uint32_t keys[2] = {(uint32_t)generator->key, (uint32_t)(generator->key >> 32)};
  for (int round = 0; round < TW_PHILOX_ROUNDS; round++) {
    const vu32 p = words[0], q = words[2];
    words[0] = multiply_high(q, tw_philox_factors[1]) ^ words[1] ^ keys[0];
    words[1] = q * tw_philox_factors[1];
    words[2] = multiply_high(p, tw_philox_factors[0]) ^ words[3] ^ keys[1];
    words[3] = p * tw_philox_factors[0];
    keys[0] += tw_philox_key_steps[0];
    keys[1] += tw_philox_key_steps[1];
  }
  TW_UNROLLED (size_t i = 0; i < 4; i++) units[i] = vf32_from((vi32)words[i] & 0x7FFFFF) * 0x1p-23F;
}

// Box and Muller's method. The angle is rounded once, as in the reference.
static void make_normal(vf32 pair[2]) {
  const vf32 radius = vf32_sqrt(-2 * vf32_log(vf32_max(vf32_splat(1e-7F), pair[0])));
  vf64 wide[2];
  vf32_widen(pair[1], wide);
  const vf32 angle = vf32_narrow(wide[0] * (2 * M_PI), wide[1] * (2 * M_PI));
  pair[0] = radius * vreal_sin(angle);
  pair[1] = radius * vreal_cos(angle);
}

static void draw(const tw_random_attrs *generator, bool is_normal, uint64_t first, size_t count,
                 float *out) {
  for (size_t at = 0; at < count; first += LANES) {
    vf32 x[4], mixed[4];
    draw_blocks(generator, first, x);
    for (size_t i = 0; is_normal && i < 4; i += 2) make_normal(x + i);
    // Two rounds of interleaving bring each block's four values together.
    TW_UNROLLED (size_t round = 0; round < 2; round++) {
      TW_UNROLLED (size_t i = 0; i < 2; i++) {
        mixed[2 * i] = TW_SHUFFLE(x[i], x[i + 2], TW_ZIP(0));
        mixed[2 * i + 1] = TW_SHUFFLE(x[i], x[i + 2], TW_ZIP(LANES / 2));
      }
      TW_UNROLLED (size_t i = 0; i < 4; i++) x[i] = mixed[i];
    }
    for (size_t i = 0; i < 4 && at < count; i++, at += LANES)
      vf32_store_up_to(out + at, x[i], count - at);
  }
}

const struct tw_random_routines TW_ISA(random) = {draw};
