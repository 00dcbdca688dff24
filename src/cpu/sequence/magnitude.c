// The sizes of complex numbers.
#include "cpu/sequence/spectrum.h"
#include "ops/sequence/signal.h"

static bool magnitude_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return node->op == &tw_op_magnitude;
}

static twite_status magnitude_compute(const tw_step *step, twite_error *error) {
  (void)error;
  const tw_tensor *out = step->node.out[0];
  step->isa->spectrum->magnitudes(step->node.in[0]->data, tw_elements(out), out->data);
  return TWITE_OK;
}

const tw_kernel tw_kernel_magnitude = {
    .name = "magnitude", .accepts = magnitude_accepts, .compute = magnitude_compute};
