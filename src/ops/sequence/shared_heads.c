#include "ops/sequence/shared_heads.h"

#include "base/arith.h"
#include "ops/check.h"
#include "ops/sequence/attention.h"

enum { RANK = 4, SHAPES = 4 };

bool tw_repeats_heads(const tw_shape *const shapes[SHAPES], int axis) {
  const tw_shape *own = shapes[0], *view = shapes[1], *wide = shapes[2], *all = shapes[3];
  if (own->rank != RANK || view->rank != RANK + 1 || wide->rank != RANK + 1 || all->rank != RANK)
    return false;
  bool holds = view->dims[axis + 1] == 1 && wide->dims[axis + 1] > 0;
  for (int i = 0; i < RANK; i++) {
    const int there = i + (i > axis);
    holds = holds && view->dims[there] == own->dims[i] && wide->dims[there] == own->dims[i] &&
            (i == axis ? all->dims[i] % wide->dims[axis + 1] == 0 &&
                             all->dims[i] / wide->dims[axis + 1] == own->dims[i]
                       : all->dims[i] == own->dims[i]);
  }
  return holds;
}

static twite_status shared_heads_shape(const tw_node *node, twite_error *error) {
  tw_shape lists[SHAPES];
  for (size_t i = 0; i < SHAPES; i++) TW_TRY(tw_read_list(node->in[1 + i], &lists[i], error));
  const tw_shared_heads_attrs *attrs = node->attrs;
  TW_TRY(tw_need_rank(node->in[0], RANK, error));
  if (tw_repeats_heads((const tw_shape *const[]){lists, lists + 1, lists + 2, lists + 3},
                       attrs->axis) &&
      lists[SHAPES - 1].dims[attrs->axis] == node->in[0]->shape.dims[attrs->query_axis])
    return tw_shape_of_input(node, error);
  return tw_fail(error, TWITE_UNSUPPORTED, "%s becomes %s, which no longer repeats its heads",
                 tw_shape_text(&lists[0]).text, tw_shape_text(&lists[SHAPES - 1]).text);
}

const tw_op tw_op_shared_heads = {.name = "SharedHeads",
                                  .attrs_size = sizeof(tw_shared_heads_attrs),
                                  .inputs = 1 + SHAPES,
                                  .outputs = 1,
                                  .flags = TW_OP_VIEW | TW_OP_STEADY,
                                  .types = TW_FLOATS,
                                  .shape_inputs = ~TW_INPUT(0),
                                  .shape = shared_heads_shape};

static twite_status mask_length_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_tensor *mask = node->in[0];
  const size_t keys = mask->shape.rank ? (size_t)mask->shape.dims[mask->shape.rank - 1] : 1;
  size_t length = 0;
  for (size_t row = tw_elements(mask); row > 0; row -= keys) {
    const float *end = (const float *)mask->data + row, *first = end - keys;
    while (end > first && end[-1] <= TW_SWAMPING) end--;
    length = tw_max(length, end > first ? (size_t)(end - first) : keys);
  }
  tw_set_int(node->out[0], 0, keys > 1 ? (int64_t)length : INT32_MAX);
  return TWITE_OK;
}

const tw_op tw_op_mask_length = {.name = "MaskLength",
                                 .inputs = 1,
                                 .outputs = 1,
                                 .types = TW_TYPE(F32),
                                 .result_type = TWITE_I32,
                                 .shape = tw_shape_of_scalar,
                                 .reference = mask_length_reference};
