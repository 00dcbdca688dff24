// Moving and resizing.
#pragma once

#include "base.h"

// A strided copy. The loops' steps are in bytes, and each copies `size` bytes.
typedef struct mc_move {
  mc_place in, out;
  int32_t from, to, size;
  mc_loops loops;
} mc_move;

MC_KERNEL void mc_copy(const mc_move *p, uint8_t *arena) {
  const mc_axis inner = p->loops.axes[p->loops.rank - 1];
  const size_t size = (size_t)p->size;
  for (int32_t line = 0; line < p->loops.lines; line++) {
    const uint8_t *in = mc_start(&p->in, arena) + p->from + mc_line_start(&p->loops, line, 0);
    uint8_t *out = mc_start(&p->out, arena) + p->to + mc_line_start(&p->loops, line, 1);
    for (int32_t i = 0; i < inner.count; i++) {
      if (size == 1)
        out[i * inner.steps[1]] = in[i * inner.steps[0]];
      else
        memcpy(out + i * inner.steps[1], in + i * inner.steps[0], size);
    }
  }
}

// out[block][pick] = in[block][indices[pick]], for items of `size` bytes.
typedef struct mc_picks {
  mc_place in, indices, out;
  int32_t blocks, picks, length, size;
  mc_type index_type;
  bool wraps; // A negative index counts from the end.
} mc_picks;

// False if an index is out of range.
MC_KERNEL bool mc_pick(const mc_picks *p, uint8_t *arena) {
  uint8_t *out = mc_start(&p->out, arena);
  for (int32_t block = 0; block < p->blocks; block++) {
    for (int32_t pick = 0; pick < p->picks; pick++, out += p->size) {
      int32_t index = mc_load(p->index_type, mc_start(&p->indices, arena), pick);
      if (index < 0 && p->wraps) index += p->length;
      if (index < 0 || index >= p->length) return false;
      memcpy(out, mc_start(&p->in, arena) + (block * p->length + index) * p->size, (size_t)p->size);
    }
  }
  return true;
}

// Linear resizing of [images][height][width][channels]. For each output row, and then each column,
// `sources` has the two inputs that it blends, and `weights` has the second one's weight: a float,
// or for signed integers a count of 1024ths.
typedef struct mc_resize {
  mc_place in, out;
  int32_t images, in_height, in_width, height, width, channels;
  const int32_t *sources;
  const void *weights;
  mc_type type;
} mc_resize;

// `at` holds the corners, going down before going across.
MC_INLINE void mc_blend(const mc_resize *p, const void *in, const int32_t at[4], int32_t y,
                        int32_t x, void *out, int32_t index) {
  if (p->type == MC_INT8 || p->type == MC_INT16) {
    const int64_t down = ((const int32_t *)p->weights)[y],
                  across = ((const int32_t *)p->weights)[x];
    int64_t sum = 0;
    for (int k = 0; k < 4; k++)
      sum += mc_load(p->type, in, at[k]) * (k & 1 ? down : 1024 - down) *
             (k & 2 ? across : 1024 - across);
    mc_store(p->type, out, index, (int32_t)((sum + (1 << 19) - (sum < 0)) >> 20));
    return;
  }
  const float down = ((const float *)p->weights)[y], across = ((const float *)p->weights)[x];
  float sum = 0;
  for (int k = 0; k < 4; k++) {
    const float value =
        p->type == MC_UINT8 ? (float)((const uint8_t *)in)[at[k]] : ((const mc_f32 *)in)[at[k]];
    // A fused multiply-add could round a uint8 tie the other way.
    const volatile float term = value * (k & 1 ? down : 1 - down) * (k & 2 ? across : 1 - across);
    sum += term;
  }
  if (p->type == MC_UINT8)
    ((uint8_t *)out)[index] = (uint8_t)mc_clamp_float(sum + 0.5F, 0, UINT8_MAX);
  else
    ((mc_f32 *)out)[index] = sum;
}

MC_KERNEL void mc_resize_linearly(const mc_resize *p, uint8_t *arena) {
  int32_t index = 0;
  for (int32_t row = 0; row < p->images * p->height; row++) {
    const int32_t top = row / p->height * p->in_height, y = row % p->height;
    for (int32_t x = p->height; x < p->height + p->width; x++) {
      for (int32_t channel = 0; channel < p->channels; channel++) {
        int32_t at[4];
        for (int k = 0; k < 4; k++) {
          const int32_t line = top + p->sources[2 * y + k % 2], column = p->sources[2 * x + k / 2];
          at[k] = (line * p->in_width + column) * p->channels + channel;
        }
        mc_blend(p, mc_start(&p->in, arena), at, y, x, mc_start(&p->out, arena), index++);
      }
    }
  }
}
