// Steps that run outside a stretch's plan, with memory of their own: those that open a stretch, and
// those that depend on shapes alone.
#include "runtime/session.h"

#include "ops/verify.h"
#include "ops/work.h"

#include <string.h>

twite_status tw_own_outputs(twite_session *session, const tw_node *node, twite_error *error) {
  for (size_t i = 0; i < node->out_count && !tw_has(node, TW_OP_VIEW); i++)
    TW_TRY(tw_tensor_own(node->out[i], tw_tensor_heap(session), error));
  return TWITE_OK;
}

twite_status tw_size_with_scratch(twite_session *session, tw_step *step, tw_buffer *scratch,
                                  twite_error *error) {
  tw_size_alone(step);
  size_t bytes = 0;
  tw_lay_out(&bytes, 1, step->scratch_bytes);
  const size_t threads_at = tw_lay_out(&bytes, tw_pool_size(step->pool), step->thread_bytes);
  if (bytes) TW_TRY(tw_buffer_reserve(scratch, tw_session_heap(session), bytes, error));
  step->node.scratch = scratch->bytes;
  step->thread_scratch = scratch->bytes ? scratch->bytes + threads_at : NULL;
  step->thread_stride = step->thread_bytes;
  return TWITE_OK;
}

static twite_status compute(const tw_step *step, twite_error *error) {
  const tw_node *node = &step->node;
  if (step->is_idle) return TWITE_OK;
  if (step->alias.kind != TW_ALIAS_VIEW)
    return step->declined ? node->op->reference(node, error) : step->kernel->compute(step, error);
  const char *from = (const char *)node->in[0]->data + step->alias.offset;
  for (size_t i = 0; i < node->out_count; from += tw_bytes(node->out[i++]))
    memcpy(node->out[i]->data, from, tw_bytes(node->out[i]));
  return TWITE_OK;
}

twite_status tw_evaluate_early(twite_session *session, tw_step *step, twite_error *error) {
  enum { WORTH_A_KERNEL = 64 };   // Of elements.
  static const atomic_bool never; // A plan keeps the result, so it must not be left undone.
  const tw_node *node = &step->node;
  tw_heap *heap = tw_session_heap(session);
  if (!step->kernel || tw_has(node, TW_OP_VIEW)) return tw_node_evaluate(node, heap, error);
  TW_TRY(tw_node_resize(node, error));
  if (!step->kernel->packs && tw_node_work(node) < WORTH_A_KERNEL)
    return tw_node_evaluate(node, heap, error);
  for (size_t i = 0; i < node->out_count; i++) TW_TRY(tw_tensor_own(node->out[i], heap, error));
  step->cancelled = &never;
  tw_buffer scratch = {0};
  twite_status status = tw_size_with_scratch(session, step, &scratch, error);
  if (!status) status = tw_at_node(node, compute(step, error), error);
  tw_buffer_free(&scratch, heap);
  return status;
}
