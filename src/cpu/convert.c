// Quantising, dequantising, and casts of narrow integers to float.
#include "cpu/convert.h"

#include "cpu/lines.h"
#include "ops/convert.h"

static bool convert_accepts(const tw_node *node) {
  const bool quantizes = node->op == &tw_op_quantize;
  if (!quantizes && node->op != &tw_op_dequantize && node->op != &tw_op_cast) return false;
  const tw_tensor *real = quantizes ? node->in[0] : node->out[0];
  const tw_tensor *stored = quantizes ? node->out[0] : node->in[0];
  return real->type == TWITE_F32 && tw_type_in(stored->type, TW_QUANTIZABLE) &&
         stored->quant.count <= 1;
}

static void convert_range(const tw_job *job, size_t first, size_t end, size_t worker) {
  (void)worker;
  const tw_tensor *in = job->node.in[0], *out = job->node.out[0];
  const void *from = (const char *)in->data + first * tw_type_size(in->type);
  void *to = (char *)out->data + first * tw_type_size(out->type);
  const bool scaled = job->node.op != &tw_op_cast;
  if (job->node.op == &tw_op_quantize)
    job->isa->convert->quantize(from, end - first, tw_scale(out), tw_zero_point(out), out->type,
                                ((const tw_quantize_attrs *)job->node.attrs)->ties_to_even, to);
  else
    job->isa->convert->dequantize(from, end - first, scaled ? tw_scale(in) : 1,
                                  scaled ? tw_zero_point(in) : 0, in->type, to);
}

static twite_status convert_compute(const tw_job *job, twite_error *error) {
  (void)error;
  const size_t count = tw_elements(job->node.out[0]);
  tw_share_range(job, count, count / 2, convert_range);
  return TWITE_OK;
}

const tw_kernel tw_kernel_convert = {
    .name = "convert", .accepts = convert_accepts, .compute = convert_compute};
