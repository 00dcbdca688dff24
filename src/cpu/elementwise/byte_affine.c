// The kernel for a gain and an offset on each channel of bytes.
#include "ops/elementwise/byte_affine.h"

#include "cpu/elementwise/chain.h"
#include "cpu/elementwise/convert.h"

static bool affine_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return node->op == &tw_op_byte_affine;
}

static twite_status affine_prepare(const tw_node *node, const tw_preparation *context,
                                   const void **prepared) {
  const size_t channels = tw_elements(node->in[1]), length = channels + TW_ALIGNMENT;
  tw_byte_affine *affine = TW_NEW(context->region, tw_byte_affine, 1);
  float *values = tw_region_block(context->region, tw_size_mul(length, 2 * sizeof *values));
  if (!affine || !values) return tw_no_memory(context->error);
  for (size_t i = 0; i < length; i++) {
    values[i] = ((const float *)node->in[1]->data)[i % channels];
    values[length + i] = ((const float *)node->in[2]->data)[i % channels];
  }
  *affine = (tw_byte_affine){.gains = values,
                             .offsets = values + length,
                             .channels = channels,
                             .from_signed = node->in[0]->type == TWITE_I8,
                             .to_signed = node->out[0]->type == TWITE_I8,
                             .zero_point = tw_zero_point(node->out[0]),
                             .range = *(const tw_int_range *)node->attrs};
  *prepared = affine;
  return TWITE_OK;
}

static void affine_make(const tw_step *step, void *out, size_t first, size_t count) {
  step->isa->convert->affine(step->prepared, first, (const char *)step->node.in[0]->data + first,
                             count, out);
}

static bool affine_resize(tw_step *step) {
  if (!tw_shape_equal(&step->node.in[0]->shape, &step->node.out[0]->shape)) return false;
  tw_chain_resize(step, affine_make);
  return true;
}

static void affine_apply(const tw_step *step, void *data, size_t first, size_t count) {
  step->isa->convert->affine(step->prepared, first, data, count, data);
}

const tw_kernel tw_kernel_byte_affine = {.name = "byte affine",
                                         .state_size = sizeof(tw_chain),
                                         .accepts = affine_accepts,
                                         .prepare = affine_prepare,
                                         .resize = affine_resize,
                                         TW_CHAIN_KERNEL,
                                         .apply = affine_apply};
