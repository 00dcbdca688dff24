// Nested loops over strided arrays, and the launch that copies by them.
#pragma once

#include "plan.h"

// `count` steps through two inputs and an output. A copy reads step i at i − `before`, on an axis
// of `count` + `excess` elements, so both are 0 unless it pads or crops.
typedef struct gpu_loop {
  int64_t count, a, b, out;
  int64_t before, excess;
} gpu_loop;

// Outermost first.
typedef struct gpu_nest {
  size_t rank;
  gpu_loop loops[2 * GPU_RANK];
} gpu_nest;

static inline void gpu_nest_add(gpu_nest *nest, gpu_loop loop) { nest->loops[nest->rank++] = loop; }
size_t gpu_nest_steps(const gpu_nest *nest);
// Sets the output's strides so that it is written in order.
void gpu_nest_pack(gpu_nest *nest);
// Drops loops of one step, and joins those that continue each other.
void gpu_nest_simplify(gpu_nest *nest);
// For a kernel. The nest must have at most GPU_RANK loops.
gpu_loops gpu_nest_loops(const gpu_nest *nest);

typedef struct gpu_move {
  gpu_nest nest;
  int64_t from, to;
  enum gpu_edge edge;
  gpu_buffer filler; // For GPU_CONSTANT; without one, zero.
} gpu_move;

void gpu_plan_move(gpu_plan *plan, gpu_move move, gpu_buffer in, gpu_buffer out);
// Copies into a new buffer, in the loops' order.
gpu_buffer gpu_plan_packed(gpu_plan *plan, gpu_nest nest, gpu_buffer in);
// A loop over an axis that is padded with zeros to whole quads.
gpu_loop gpu_loop_in_quads(size_t count, size_t stride);
