// Moving elements.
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
