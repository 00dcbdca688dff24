// Quantising, dequantising, and casts of booleans, narrow integers and float16 to float.
#include "cpu/elementwise/convert.h"

#include "cpu/elementwise/chain.h"
#include "ops/elementwise/convert.h"

static bool convert_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  const bool quantizes = node->op == &tw_op_quantize;
  if (!quantizes && node->op != &tw_op_dequantize && node->op != &tw_op_cast) return false;
  const tw_tensor *real = quantizes ? node->in[0] : node->out[0];
  const tw_tensor *stored = quantizes ? node->out[0] : node->in[0];
  const tw_types types =
      TW_QUANTIZABLE | (node->op == &tw_op_cast ? TW_TYPE(F16) | TW_TYPE(BOOL) : 0);
  return real->type == TWITE_F32 && tw_type_in(stored->type, types) && stored->quant.count <= 1;
}

static void quantize(const tw_step *step, const float *in, void *out, size_t count) {
  const tw_tensor *stored = step->node.out[0];
  step->isa->convert->quantize(in, count, tw_scale(stored), tw_zero_point(stored), stored->type,
                               ((const tw_quantize_attrs *)step->node.attrs)->ties_to_even, out);
}

static void convert_make(const tw_step *step, void *out, size_t first, size_t count) {
  const tw_tensor *in = step->node.in[0];
  const void *from = (const char *)in->data + first * tw_type_size(in->type);
  const bool scaled = step->node.op != &tw_op_cast;
  if (step->node.op == &tw_op_quantize)
    quantize(step, from, out, count);
  else if (in->type == TWITE_F16)
    step->isa->convert->widen(from, count, out);
  else
    step->isa->convert->dequantize(from, count, scaled ? tw_scale(in) : 1,
                                   scaled ? tw_zero_point(in) : 0, in->type, out);
}

static bool convert_resize(tw_step *step) {
  tw_chain_resize(step, convert_make);
  return true;
}

static bool quantize_accepts(const tw_node *node, const tw_cpu *cpu) {
  return node->op == &tw_op_quantize && convert_accepts(node, cpu);
}

#define SHARED                                                                                     \
  .name = "convert", .state_size = sizeof(tw_chain), .resize = convert_resize, TW_CHAIN_KERNEL
const tw_kernel tw_kernel_quantize = {SHARED, .accepts = quantize_accepts, .convert = quantize};
const tw_kernel tw_kernel_convert = {SHARED, .accepts = convert_accepts};
