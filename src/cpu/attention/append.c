// Appending to a cache. Where it must be copied, the threads share its lines.
#include "ops/sequence/append.h"

#include "cpu/kernel.h"

static bool accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return node->op == &tw_op_append;
}

// A layer that brings no keys reads another layer's cache as it is.
static bool resize(tw_step *step) {
  const tw_tensor *cache = step->node.in[TW_APPEND_CACHE];
  if (((const tw_append_attrs *)step->node.attrs)->is_private &&
      tw_elements(step->node.in[TW_APPEND_FRESH]) == 0 &&
      tw_shape_equal(&cache->shape, &step->output->shape))
    step->alias = (tw_alias){.kind = TW_ALIAS_VIEW};
  return true;
}

static void append_range(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  for (; first < end; first++) tw_append_line(&step->node, first);
}

static twite_status compute(const tw_step *step, twite_error *error) {
  const tw_node *node = &step->node;
  const tw_tensor *cache = node->in[TW_APPEND_CACHE], *out = step->output;
  if (cache->data == out->data) return node->op->reference(node, error);
  TW_TRY(tw_append_check_lengths(node, error));
  tw_share_range(step, (size_t)(out->shape.dims[0] * out->shape.dims[1]), tw_bytes(out) / 8,
                 append_range);
  return TWITE_OK;
}

const tw_kernel tw_kernel_append = {
    .name = "append", .accepts = accepts, .resize = resize, .compute = compute};
