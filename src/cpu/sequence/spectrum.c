// The real Fourier transform of rows, as audio front ends use it.
#include "cpu/sequence/spectrum.h"

#include "ops/sequence/signal.h"

// This comes before the shape rule, so it bounds the table itself.
static bool rfft_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  if (node->op != &tw_op_rfft2d) return false;
  const tw_tensor *lengths = node->in[1];
  return tw_is_constant(lengths) && tw_elements(lengths) == 2 && tw_int_at(lengths, 0) == 1 &&
         tw_int_at(lengths, 1) > 1 && tw_int_at(lengths, 1) <= 1 << 16;
}

static twite_status rfft_prepare(const tw_node *node, const tw_preparation *context,
                                 const void **prepared) {
  double *twiddles = tw_region_block(context->region, tw_rfft2d_twiddle_bytes(node));
  if (!twiddles) return tw_no_memory(context->error);
  tw_rfft2d_twiddles(node, twiddles);
  *prepared = twiddles;
  return TWITE_OK;
}

static size_t length_of(const tw_step *step) { return (size_t)tw_int_at(step->node.in[1], 1); }

static size_t work_bytes(const tw_step *step) {
  return tw_size_mul(length_of(step), step->isa->lanes * sizeof(float));
}

static bool rfft_resize(tw_step *step) {
  const tw_shape *shape = &step->node.in[0]->shape;
  if (shape->dims[shape->rank - 2] != 1 || tw_count(shape) == 0) return false;
  step->scratch_bytes = tw_size_mul(work_bytes(step), tw_pool_size(step->pool));
  return true;
}

static void rfft_range(const tw_step *step, size_t first, size_t end, size_t worker) {
  const tw_tensor *in = step->node.in[0];
  const size_t given = (size_t)in->shape.dims[in->shape.rank - 1], length = length_of(step);
  step->isa->spectrum->rows((const float *)in->data + first * given, end - first, given, length,
                            step->prepared, (char *)step->node.scratch + worker * work_bytes(step),
                            (float *)step->node.out[0]->data + first * (length + 2));
}

static twite_status rfft_compute(const tw_step *step, twite_error *error) {
  (void)error;
  const tw_shape *shape = &step->node.out[0]->shape;
  tw_share_range(step, tw_count_before(shape, shape->rank - 2), tw_count(shape) * 8ULL, rfft_range);
  return TWITE_OK;
}

const tw_kernel tw_kernel_rfft = {.name = "rfft",
                                  .accepts = rfft_accepts,
                                  .prepare = rfft_prepare,
                                  .resize = rfft_resize,
                                  .compute = rfft_compute};
