#include "cpu/sample/boxes.h"

#include "cpu/simd/vector.h"

static size_t find_above(const float *scores, size_t count, float least, uint32_t *places) {
  size_t found = 0, i = 0;
  for (; i + LANES <= count; i += LANES)
    for (unsigned bits = vi32_bits(vf32_load(scores + i) > least); bits; bits &= bits - 1)
      places[found++] = (uint32_t)i + (uint32_t)__builtin_ctz(bits);
  for (; i < count; i++)
    if (scores[i] > least) places[found++] = (uint32_t)i;
  return found;
}

// Each operation is the reference's, with its way of passing over a NaN.
TW_INLINE vf32 smaller(vf32 a, vf32 b) { return vf32_select(b < a, b, a); }
TW_INLINE vf32 larger(vf32 a, vf32 b) { return vf32_select(a < b, b, a); }

static bool overlaps(const tw_kept_boxes *kept, const tw_box *box, float limit, bool or_equal) {
  const tw_box own = *box;
  const vf32 own_area = vf32_splat((own.bottom - own.top) * (own.right - own.left)), zero = {0};
  for (size_t i = 0; i < kept->count; i += LANES) {
    const vf32 top = vf32_load(kept->top + i), bottom = vf32_load(kept->bottom + i);
    const vf32 left = vf32_load(kept->left + i), right = vf32_load(kept->right + i);
    const vf32 height = smaller(vf32_splat(own.bottom), bottom) - larger(vf32_splat(own.top), top);
    const vf32 width = smaller(vf32_splat(own.right), right) - larger(vf32_splat(own.left), left);
    const vf32 shared = larger(height, zero) * larger(width, zero),
               area = (bottom - top) * (right - left);
    const vf32 share =
        vf32_select((own_area <= 0) | (area <= 0), zero, shared / (own_area + area - shared));
    const unsigned bits = vi32_bits(or_equal ? share >= limit : share > limit);
    if (bits && (size_t)__builtin_ctz(bits) < kept->count - i) return true;
  }
  return false;
}

const struct tw_boxes_routines TW_ISA(boxes) = {find_above, overlaps};
