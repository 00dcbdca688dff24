#include "cpu/resize/bytes.h"

#include "cpu/move/copy.h"
#include "cpu/simd/vector.h"

static void stretch_i8(const tw_resize_row *row, const void *from, void *stretched) {
  const size_t channels = row->channels;
  float *to = stretched; // Holds int32.
  for (const tw_resize_tap *x = row->taps; x < row->taps + row->columns; x++, to += channels) {
    const int8_t *left = (const int8_t *)from + (size_t)x->low * channels;
    const int8_t *right = (const int8_t *)from + (size_t)x->high * channels;
    const int32_t weight = x->fixed_weight;
    for (size_t c = 0; c < channels; c += LANES) {
      const vi32 a = vi32_load_bytes_up_to(left + c, channels - c, true);
      const vi32 b = vi32_load_bytes_up_to(right + c, channels - c, true);
      vf32_store_up_to(to + c, (vf32)(a * TW_RESIZE_ONE + (b - a) * weight), channels - c);
    }
  }
}

// The byte routines read whole vectors past a row's end, for which the scratch has room.
static void blend_i8(const tw_resize_row *row, const void *low, const void *high, tw_resize_tap y,
                     void *to) {
  enum { BITS = 20 }; // Of the product of two weights.
  for (size_t i = 0, count = row->columns * row->channels; i < count; i += sizeof(vi8)) {
    vi32 sums[4];
    TW_UNROLLED (size_t v = 0; v < 4; v++) {
      const vu32 a = (vu32)vi32_load((const int32_t *)low + i + v * LANES);
      const vu32 b = (vu32)vi32_load((const int32_t *)high + i + v * LANES);
      const vi32 sum = (vi32)(a * TW_RESIZE_ONE + (b - a) * (uint32_t)y.fixed_weight);
      sums[v] = vi32_add(sum, (sum >> 31) + (1 << (BITS - 1))) >> BITS;
    }
    vi8_store_up_to((int8_t *)to + i, vi8_narrow(sums), count - i);
  }
}

// Separate passes would round differently, so this only lines up the left neighbours, and after
// them the right ones.
static void stretch_u8(const tw_resize_row *row, const void *from, void *stretched) {
  const size_t channels = row->channels, count = row->columns * channels;
  uint8_t *to = stretched;
  for (const tw_resize_tap *x = row->taps; x < row->taps + row->columns; x++, to += channels) {
    tw_copy_bytes(to, (const uint8_t *)from + (size_t)x->low * channels, channels);
    tw_copy_bytes(to + count, (const uint8_t *)from + (size_t)x->high * channels, channels);
  }
}

TW_INLINE vf32 widen(const void *bytes, size_t at) {
  return vf32_from(vi32_load_u8((const uint8_t *)bytes + at));
}

static void blend_u8(const tw_resize_row *row, const void *low, const void *high, tw_resize_tap y,
                     void *to) {
  const float up = 1 - y.weight, down = y.weight, *weights = row->weights;
  for (size_t i = 0, count = row->columns * row->channels; i < count; i += sizeof(vi8)) {
    vi32 sums[4];
    TW_UNROLLED (size_t v = 0; v < 4; v++) {
      const size_t at = i + v * LANES;
      const vf32 right = vf32_load(weights + at), left = 1 - right;
      const vf32 sum = widen(low, at) * up * left + widen(high, at) * down * left +
                       widen(low, count + at) * up * right + widen(high, count + at) * down * right;
      sums[v] = vi32_truncate(sum + 0.5F) - 128;
    }
    vi8_store_up_to((uint8_t *)to + i, vi8_narrow(sums) ^ INT8_MIN, count - i);
  }
}

const struct tw_resize_bytes_routines TW_ISA(resize_bytes) = {{stretch_i8, blend_i8},
                                                              {stretch_u8, blend_u8}};
