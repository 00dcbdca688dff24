#include "cpu/index/places.h"

#include "cpu/simd/vector.h"

static void count_up(uint32_t *offsets, uint32_t first, uint32_t step, size_t count) {
  vu32 next = (vu32)vi32_lane_numbers() * step + first;
  for (size_t i = 0; i < count; i += LANES, next += step * LANES)
    vi32_store(offsets + i, (vi32)next);
}

static size_t add_indices(uint32_t *offsets, const void *indices, bool is_wide, size_t count,
                          tw_indexed_axis axis, bool wraps) {
  const int32_t *words = indices, turn = wraps ? (int32_t)axis.length : 0;
  size_t i = 0;
  for (; i + LANES <= count; i += LANES) {
    vi32 index = vi32_load(words + (i << is_wide)), is_bad = {0};
    if (is_wide) { // The high half must only repeat the sign.
      const vi32 second = vi32_load(words + 2 * i + LANES);
      const vi32 high = TW_SHUFFLE(index, second, TW_EVERY_OTHER(1));
      index = TW_SHUFFLE(index, second, TW_EVERY_OTHER(0));
      is_bad = high ^ index >> 31;
    }
    index += index >> 31 & turn;
    if (vi32_any((is_bad != 0) | ((vu32)index >= axis.length))) break;
    vi32_store(offsets + i, (vi32)((vu32)vi32_load(offsets + i) + (vu32)index * axis.stride));
  }
  return i;
}

const struct tw_places_routines TW_ISA(places) = {count_up, add_indices};
