#include "train/kernels/operators.h"

#include "ops/check.h"

const tw_op tr_op_slope = {.name = "Slope",
                           .attrs_size = sizeof(tr_slope_attrs),
                           .inputs = 2,
                           .outputs = 1,
                           .flags = TW_OP_POINTWISE,
                           .types = TW_TYPE(F32),
                           .shape = tw_shape_of_input};

static bool accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return node->op == &tr_op_slope;
}

// `chained` is the input that lies at `out`, if any.
static void run(const tw_step *step, const tw_tensor *chained, float *out, size_t first,
                size_t count) {
  const tr_slope_attrs *attrs = step->node.attrs;
  const float *in[2];
  for (size_t i = 0; i < 2; i++)
    in[i] = step->node.in[i] == chained ? out : (const float *)step->node.in[i]->data + first;
  tr_routines_of(step->isa)->slope(attrs->curve, attrs->clamp, in[0], in[1], count, out);
}

static void apply(const tw_step *step, void *data, size_t first, size_t count) {
  run(step, step->chained, data, first, count);
}

static void run_range(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  run(step, NULL, (float *)step->output->data + first, first, end - first);
}

static twite_status compute(const tw_step *step, twite_error *error) {
  (void)error;
  const size_t count = tw_elements(step->output);
  const bool is_light = ((const tr_slope_attrs *)step->node.attrs)->curve <= TR_HARD_SWISH;
  tw_share_range(step, count, is_light ? count / 2 : count * 2, run_range);
  return TWITE_OK;
}

const tw_kernel tr_kernel_slope = {
    .name = "slope", .accepts = accepts, .compute = compute, .apply = apply};
