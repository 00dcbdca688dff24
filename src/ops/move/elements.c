#include "ops/move/elements.h"

#include "ops/check.h"
#include "ops/move/gather.h"
#include "ops/move/move.h"

enum { DATA, INDICES, UPDATES };

static bool scatters(const tw_node *node) { return node->op == &tw_op_scatter_elements; }

static twite_status elements_check(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_type(node->in[INDICES], TW_INDICES, error));
  if (scatters(node)) TW_TRY(tw_need_same_type(node->in[DATA], node->in[UPDATES], error));
  return tw_check_keeps_type(node, error);
}

int tw_elements_axis(const tw_node *node) {
  const int axis = ((const tw_elements_attrs *)node->attrs)->axis;
  return axis < 0 ? axis + node->in[DATA]->shape.rank : axis;
}

static twite_status elements_shape(const tw_node *node, twite_error *error) {
  const tw_shape *data = &node->in[DATA]->shape, *indices = &node->in[INDICES]->shape;
  int axis;
  TW_TRY(tw_axis(((const tw_elements_attrs *)node->attrs)->axis, data->rank, &axis, error));
  TW_TRY(tw_need_rank(node->in[INDICES], data->rank, error));
  for (int i = 0; i < data->rank && tw_count(indices); i++)
    if (i != axis && indices->dims[i] > data->dims[i])
      return tw_fail(error, TWITE_INVALID, "indices %s do not fit inside %s",
                     tw_shape_text(indices).text, tw_shape_text(data).text);
  const tw_shape *updates = scatters(node) ? &node->in[UPDATES]->shape : indices;
  if (updates->rank && !tw_shape_equal(updates, indices))
    return tw_fail(error, TWITE_INVALID, "the updates are %s, and must be %s",
                   tw_shape_text(updates).text, tw_shape_text(indices).text);
  node->out[0]->shape = scatters(node) ? *data : *indices;
  return TWITE_OK;
}

static twite_status elements_reference(const tw_node *node, twite_error *error) {
  const tw_tensor *data = node->in[DATA], *indices = node->in[INDICES], *out = node->out[0];
  const int axis = tw_elements_axis(node);
  if (scatters(node) && out->data != data->data)
    tw_copy_elements(out, 0, data, 0, tw_elements(out));
  int64_t index[TWITE_MAX_RANK] = {0};
  for (size_t i = 0, count = tw_elements(indices), own; i < count; i++) {
    TW_TRY(
        tw_resolve_index(tw_int_at(indices, i), (size_t)data->shape.dims[axis], true, &own, error));
    size_t at = 0;
    for (int k = 0; k < data->shape.rank; k++)
      at = at * (size_t)data->shape.dims[k] + (k == axis ? own : (size_t)index[k]);
    if (scatters(node))
      tw_combine(((const tw_elements_attrs *)node->attrs)->combiner, out, at, node->in[UPDATES],
                 node->in[UPDATES]->shape.rank ? i : 0, 1);
    else
      tw_copy_elements(out, i, data, at, 1);
    tw_index_next(&indices->shape, index);
  }
  return TWITE_OK;
}

static int indices_rank(const tw_node *node) { return tw_known_rank(node->in[INDICES]); }

TW_FIELDS(elements_fields, TW_FIELD(tw_elements_attrs, axis),
          TW_CHOICE(tw_elements_attrs, "combiner", combiner, TW_COMBINER_NAMES));

#define ELEMENTS_ROW                                                                               \
  .attrs_size = sizeof(tw_elements_attrs), .outputs = 1, .check = elements_check,                  \
  .shape = elements_shape, .reference = elements_reference, .fields = elements_fields

const tw_op tw_op_gather_elements = {.name = "GatherElements",
                                     ELEMENTS_ROW,
                                     .inputs = 2,
                                     .flags = TW_OP_STEADY,
                                     .types = TW_MOVABLE | TW_SUB_BYTE,
                                     .rank = indices_rank};
const tw_op tw_op_scatter_elements = {.name = "ScatterElements",
                                      ELEMENTS_ROW,
                                      .inputs = 3,
                                      .flags = TW_OP_UPDATES,
                                      .types = TW_COMBINABLE};
