// The real Fourier transform of rows, as audio front ends use it.
#include "cpu/sequence/spectrum.h"

#include "cpu/reduce/lines.h"
#include "ops/signal.h"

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

static size_t length_of(const tw_job *job) { return (size_t)tw_int_at(job->node.in[1], 1); }

static size_t work_bytes(const tw_job *job) {
  return tw_size_mul(length_of(job), job->isa->lanes * sizeof(float));
}

static bool rfft_resize(tw_job *job) {
  const tw_shape *shape = &job->node.in[0]->shape;
  if (shape->dims[shape->rank - 2] != 1 || tw_count(shape) == 0) return false;
  job->scratch_bytes = tw_size_mul(work_bytes(job), tw_pool_size(job->pool));
  return true;
}

static void rfft_range(const tw_job *job, size_t first, size_t end, size_t worker) {
  const tw_tensor *in = job->node.in[0];
  const size_t given = (size_t)in->shape.dims[in->shape.rank - 1], length = length_of(job);
  job->isa->spectrum->rows((const float *)in->data + first * given, end - first, given, length,
                           job->prepared, (char *)job->node.scratch + worker * work_bytes(job),
                           (float *)job->node.out[0]->data + first * (length + 2));
}

static twite_status rfft_compute(const tw_job *job, twite_error *error) {
  (void)error;
  const tw_shape *shape = &job->node.out[0]->shape;
  tw_share_range(job, tw_count_before(shape, shape->rank - 2), tw_count(shape) * 8ULL, rfft_range);
  return TWITE_OK;
}

const tw_kernel tw_kernel_rfft = {.name = "rfft",
                                  .accepts = rfft_accepts,
                                  .prepare = rfft_prepare,
                                  .resize = rfft_resize,
                                  .compute = rfft_compute};
