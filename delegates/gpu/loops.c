#include "loops.h"

static bool is_plain(const gpu_loop *loop) { return !loop->before && !loop->excess; }

size_t gpu_nest_steps(const gpu_nest *nest) {
  size_t steps = 1;
  for (size_t i = 0; i < nest->rank; i++)
    if (__builtin_mul_overflow(steps, nest->loops[i].count, &steps)) return SIZE_MAX;
  return steps;
}

void gpu_nest_pack(gpu_nest *nest) {
  int64_t stride = 1;
  for (size_t i = nest->rank; i-- > 0;) {
    nest->loops[i].out = stride;
    stride *= nest->loops[i].count;
  }
}

void gpu_nest_simplify(gpu_nest *nest) {
  gpu_nest simple = {0};
  for (const gpu_loop *loop = nest->loops; loop < nest->loops + nest->rank; loop++) {
    if (loop->count == 1 && is_plain(loop)) continue;
    gpu_loop *outer = simple.rank ? &simple.loops[simple.rank - 1] : NULL;
    if (outer && is_plain(outer) && is_plain(loop) && outer->a == loop->a * loop->count &&
        outer->b == loop->b * loop->count && outer->out == loop->out * loop->count)
      *outer = (gpu_loop){outer->count * loop->count, loop->a, loop->b, loop->out};
    else
      gpu_nest_add(&simple, *loop);
  }
  *nest = simple;
}

gpu_loops gpu_nest_loops(const gpu_nest *nest) {
  gpu_loops loops = {(int)nest->rank};
  for (size_t i = 0; i < nest->rank; i++) {
    const gpu_loop *loop = &nest->loops[nest->rank - 1 - i];
    loops.count[i] = (int)loop->count;
    loops.a[i] = (int)loop->a;
    loops.b[i] = (int)loop->b;
    loops.out[i] = (int)loop->out;
  }
  return loops;
}

// Makes the innermost loop step by quads, if all of them would be whole and aligned.
static bool take_quads(gpu_move *move) {
  if (move->nest.rank == 0) return false;
  gpu_loop *inner = &move->nest.loops[move->nest.rank - 1];
  int64_t places = move->from | move->to | inner->count;
  for (const gpu_loop *loop = move->nest.loops; loop < inner; loop++) places |= loop->a | loop->out;
  if (places % 4 || inner->a != 1 || inner->out != 1 || !is_plain(inner)) return false;
  *inner = (gpu_loop){inner->count / 4, .a = 4, .out = 4};
  return true;
}

void gpu_plan_move(gpu_plan *plan, gpu_move move, gpu_buffer in, gpu_buffer out) {
  if (plan->status) return;
  gpu_nest_simplify(&move.nest);
  if (move.nest.rank > GPU_RANK) {
    gpu_plan_fail(plan, TWITE_LIMIT, "a copy of %zu axes is over the GPU kernels' limit, %d",
                  move.nest.rank, GPU_RANK);
    return;
  }
  const bool in_quads = take_quads(&move);
  gpu_move_arguments p = {gpu_nest_loops(&move.nest),    .threads = (int)gpu_nest_steps(&move.nest),
                          .from = (int)move.from,        .to = (int)move.to,
                          .in_quads = in_quads,          .edge = move.edge,
                          .has_filler = move.filler != 0};
  for (size_t i = 0; i < move.nest.rank; i++) {
    const gpu_loop *loop = &move.nest.loops[move.nest.rank - 1 - i];
    if (loop->before >= GPU_MOST_ELEMENTS || loop->before <= -GPU_MOST_ELEMENTS)
      gpu_plan_fail(plan, TWITE_LIMIT, "a padding is over the GPU kernels' limit");
    p.before[i] = (int)loop->before;
    p.length[i] = (int)(loop->count + loop->excess);
  }
  gpu_plan_launch(plan, gpu_kernel_move, gpu_groups_for(plan, (size_t)p.threads),
                  (gpu_operands){in, move.filler, [GPU_OUTPUT] = out}, &p, sizeof p);
}

gpu_buffer gpu_plan_packed(gpu_plan *plan, gpu_nest nest, gpu_buffer in) {
  const size_t elements = gpu_nest_steps(&nest);
  if (elements >= GPU_MOST_ELEMENTS) return gpu_plan_tensor(plan, elements); // Which refuses.
  gpu_nest_pack(&nest);
  gpu_nest_simplify(&nest);
  if (nest.rank == 0 || (nest.rank == 1 && nest.loops[0].a == 1 && is_plain(nest.loops))) return in;
  const gpu_buffer out = gpu_plan_tensor(plan, elements);
  gpu_plan_move(plan, (gpu_move){nest}, in, out);
  return out;
}

gpu_loop gpu_loop_in_quads(size_t count, size_t stride) {
  const int64_t padded = (int64_t)gpu_whole_quads(count);
  return (gpu_loop){padded, .a = (int64_t)stride, .excess = (int64_t)count - padded};
}
