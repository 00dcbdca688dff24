#include "cpu/elementwise/chain.h"

#include "cpu/elementwise/convert.h"
#include "ops/convert.h"

// Threads share whole pieces, so that no two write one cache line.
enum { PIECE = 256, AT_ONCE = 8 * PIECE };

void tw_chain_take(tw_job *job, tw_make_fn *make) {
  const tw_node *node = &job->node;
  tw_chain *chain = job->state;
  *chain = (tw_chain){make, tw_tail_take(job), NULL, tw_elements(node->out[0]),
                      tw_type_size(node->out[0]->type)};
  const tw_job *next = &job[job->span];
  if (tw_job_feeds(job, job->span) && next->kernel == &tw_kernel_convert &&
      next->node.op == &tw_op_quantize) {
    chain->quantize = next;
    job->span++;
  }
  for (size_t i = node->in_count; job->span > 1 && i-- > 0;)
    if (node->in[i] && !tw_is_constant(node->in[i]) && tw_elements(node->in[i]) == chain->count)
      job->overwrites = node->in[i];
}

static void run_pieces(const tw_job *job, size_t first, size_t end, size_t worker) {
  (void)worker;
  const tw_chain *chain = job->state;
  const tw_tensor *out = tw_step_output(job);
  float unquantized[AT_ONCE];
  end = tw_min(end * PIECE, chain->count);
  for (size_t at = first * PIECE, count; at < end; at += count) {
    count = job->span > 1 ? tw_min(AT_ONCE, end - at) : end - at;
    void *data = chain->quantize ? (void *)unquantized : (char *)out->data + at * chain->size;
    chain->make(job, data, at, count);
    tw_tail_run(chain->tail, data, at, count);
    if (chain->quantize)
      tw_quantize_for(chain->quantize, data, (char *)out->data + at * tw_type_size(out->type),
                      count);
  }
}

twite_status tw_chain_run(const tw_job *job, twite_error *error) {
  (void)error;
  const size_t count = ((const tw_chain *)job->state)->count;
  tw_share_range(job, tw_div_up(count, PIECE), count / 2 * job->span, run_pieces);
  return TWITE_OK;
}
