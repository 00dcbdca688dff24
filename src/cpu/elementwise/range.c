// The kernel for a Range of integers.
#include "cpu/elementwise/chain.h"
#include "cpu/elementwise/loops.h"
#include "ops/move/generate.h"

static bool range_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return node->op == &tw_op_range && tw_type_in(node->out[0]->type, TW_INDICES);
}

static void range_make(const tw_step *step, void *out, size_t first, size_t count) {
  const uint64_t start = (uint64_t)tw_int_at(step->node.in[0], 0);
  const uint64_t by = (uint64_t)tw_int_at(step->node.in[2], 0);
  step->isa->integers->count_up(out, count, ((const tw_chain *)step->state)->size,
                                start + first * by, by);
}

static bool range_resize(tw_step *step) {
  tw_chain_resize(step, range_make);
  step->alias = (tw_alias){0};
  return true;
}

const tw_kernel tw_kernel_range = {.name = "range",
                                   .state_size = sizeof(tw_chain),
                                   .accepts = range_accepts,
                                   .resize = range_resize,
                                   TW_CHAIN_KERNEL};
