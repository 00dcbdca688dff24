// The kernel that shares the coupling of pairwise probabilities among threads.
#include "ops/classical/coupling.h"

#include "cpu/kernel.h"

static bool coupling_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return node->op == &tw_op_coupling;
}

static uint64_t cycles_of(const tw_step *step) {
  return (uint64_t)tw_elements(step->node.in[0]) * 16;
}

static bool coupling_resize(tw_step *step) {
  tw_reserve_for_threads(step, tw_op_coupling.scratch(&step->node),
                         tw_task_count(step, cycles_of(step)));
  return true;
}

static void couple(const tw_step *step, size_t first, size_t end, size_t worker) {
  tw_couple_rows(&step->node, first, end, (float *)tw_thread_scratch(step, worker));
}

static twite_status coupling_compute(const tw_step *step, twite_error *error) {
  (void)error;
  tw_share_range(step, (size_t)step->node.in[0]->shape.dims[0], cycles_of(step), couple);
  return TWITE_OK;
}

const tw_kernel tw_kernel_coupling = {.name = "coupling",
                                      .accepts = coupling_accepts,
                                      .resize = coupling_resize,
                                      .compute = coupling_compute};
