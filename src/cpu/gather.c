#include "ops/gather.h"

#include "cpu/copy.h"

static bool gather_accepts(const tw_node *node) {
  return node->op == &tw_op_gather && node->in[0]->type == node->out[0]->type &&
         tw_type_in(node->out[0]->type, TW_MOVABLE);
}

static bool gather_resize(tw_job *job) {
  tw_gather_loops *loops = job->state;
  *loops = tw_gather_loops_of(&job->node);
  loops->width *= tw_type_size(job->node.out[0]->type);
  job->scratch_bytes = tw_size_mul(loops->picks, sizeof(size_t));
  return true;
}

static twite_status gather_compute(const tw_job *job, twite_error *error) {
  const tw_gather_attrs *attrs = job->node.attrs;
  const tw_gather_loops loops = *(const tw_gather_loops *)job->state;
  const tw_tensor *indices = job->node.in[1];
  const char *from = job->node.in[0]->data;
  char *to = job->node.out[0]->data;
  size_t *rows = job->node.scratch;
  for (size_t batch = 0, at = 0; batch < loops.batches; batch++) {
    for (size_t pick = 0; pick < loops.picks; pick++, at++) {
      const int64_t index = indices->type == TWITE_I32 ? ((const int32_t *)indices->data)[at]
                                                       : tw_int_at(indices, at);
      rows[pick] = (size_t)index;
      if ((uint64_t)index >= loops.length)
        TW_TRY(tw_resolve_index(index, loops.length, attrs->wraps, &rows[pick], error));
    }
    for (size_t block = 0; block < loops.blocks; block++, from += loops.length * loops.width)
      for (size_t pick = 0; pick < loops.picks; pick++, to += loops.width)
        tw_copy_bytes(to, from + rows[pick] * loops.width, loops.width);
  }
  return TWITE_OK;
}

const tw_kernel tw_kernel_gather = {.name = "gather",
                                    .state_size = sizeof(tw_gather_loops),
                                    .accepts = gather_accepts,
                                    .resize = gather_resize,
                                    .compute = gather_compute};
