// Quantising, dequantising, and casts of booleans, narrow integers and halves to float.
#include "cpu/elementwise/convert.h"

#include "cpu/elementwise/chain.h"
#include "ops/convert.h"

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

void tw_quantize_for(const tw_job *job, const float *in, void *out, size_t count) {
  const tw_tensor *stored = job->node.out[0];
  job->isa->convert->quantize(in, count, tw_scale(stored), tw_zero_point(stored), stored->type,
                              ((const tw_quantize_attrs *)job->node.attrs)->ties_to_even, out);
}

static void convert_make(const tw_job *job, void *out, size_t first, size_t count) {
  const tw_tensor *in = job->node.in[0];
  const void *from = (const char *)in->data + first * tw_type_size(in->type);
  const bool scaled = job->node.op != &tw_op_cast;
  if (job->node.op == &tw_op_quantize)
    tw_quantize_for(job, from, out, count);
  else if (in->type == TWITE_F16)
    job->isa->convert->widen(from, count, out);
  else
    job->isa->convert->dequantize(from, count, scaled ? tw_scale(in) : 1,
                                  scaled ? tw_zero_point(in) : 0, in->type, out);
}

static bool convert_resize(tw_job *job) {
  tw_chain_take(job, convert_make);
  return true;
}

const tw_kernel tw_kernel_convert = {.name = "convert",
                                     .state_size = sizeof(tw_chain),
                                     .accepts = convert_accepts,
                                     .resize = convert_resize,
                                     .compute = tw_chain_run};
