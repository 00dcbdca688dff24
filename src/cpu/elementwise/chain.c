#include "cpu/elementwise/chain.h"

// Threads share whole pieces, so that no two write one cache line.
enum { PIECE = 256, AT_ONCE = 8 * PIECE };

void tw_chain_resize(tw_step *step, tw_make_fn *make) {
  const tw_node *node = &step->node;
  tw_chain *chain = step->state;
  *chain = (tw_chain){.make = make,
                      .count = tw_elements(node->out[0]),
                      .size = tw_type_size(node->out[0]->type),
                      .cost = TW_LINK_COST * step->node_count,
                      .rest = step->epilogue};
  for (size_t i = node->in_count; step->node_count > 1 && i-- > 0;)
    if (node->in[i] && !tw_is_constant(node->in[i]) && tw_elements(node->in[i]) == chain->count)
      step->alias = (tw_alias){.kind = TW_ALIAS_OVERWRITE, .input = node->in[i]};
}

static void run_pieces(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  const tw_chain *chain = step->state;
  const tw_tensor *out = step->output;
  const tw_step *conversion = chain->rest.conversion;
  float unconverted[AT_ONCE];
  end = tw_min(end * PIECE, chain->count);
  for (size_t at = first * PIECE, count; at < end; at += count) {
    count = chain->rest.count || conversion ? tw_min(AT_ONCE, end - at) : end - at;
    void *data = conversion ? (void *)unconverted : (char *)out->data + at * chain->size;
    chain->make(step, data, at, count);
    tw_run_epilogue(&chain->rest, data, at, count);
    if (conversion)
      conversion->kernel->convert(conversion, data,
                                  (char *)out->data + at * tw_type_size(out->type), count);
  }
}

twite_status tw_chain_run(const tw_step *step, twite_error *error) {
  (void)error;
  const tw_chain *chain = step->state;
  tw_share_range(step, tw_div_up(chain->count, PIECE), (uint64_t)chain->count * chain->cost / 16,
                 run_pieces);
  return TWITE_OK;
}
