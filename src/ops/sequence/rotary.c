#include "ops/sequence/rotary.h"

#include "ops/check.h"
#include "ops/walk.h"

static twite_status rotary_check(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_type(node->in[1], TW_FLOATS, error));
  TW_TRY(tw_need_type(node->in[2], TW_FLOATS, error));
  return tw_check_keeps_type(node, error);
}

static twite_status rotary_shape(const tw_node *node, twite_error *error) {
  const tw_shape *in = &node->in[0]->shape;
  if (in->rank == 0 || in->dims[in->rank - 1] % 2)
    return tw_fail(error, TWITE_INVALID, "the last axis of %s does not divide into pairs",
                   tw_shape_text(in).text);
  return tw_shape_of_first_broadcast(node, error);
}

static twite_status rotary_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_tensor *in = node->in[0], *sines = node->in[1], *cosines = node->in[2];
  const bool interleaved = ((const tw_rotary_attrs *)node->attrs)->interleaved;
  const size_t gap = interleaved ? 1 : (size_t)in->shape.dims[in->shape.rank - 1] / 2;
  tw_walk walk = tw_walk_broadcast(&in->shape, &sines->shape, &cosines->shape, NULL);
  for (size_t i = 0, count = tw_elements(in); i < count; i++, tw_walk_next(&walk)) {
    const double across = i / gap % 2 ? tw_float_at(in, i - gap) : -tw_float_at(in, i + gap);
    tw_set_float(node->out[0], i,
                 tw_float_at(in, i) * tw_float_at(cosines, walk.at[1]) +
                     across * tw_float_at(sines, walk.at[0]));
  }
  return TWITE_OK;
}

TW_FIELDS(rotary_fields, TW_FIELD(tw_rotary_attrs, interleaved));

const tw_op tw_op_rotary = {.name = "Rotary",
                            .attrs_size = sizeof(tw_rotary_attrs),
                            .inputs = 3,
                            .outputs = 1,
                            .types = TW_FLOATS,
                            .check = rotary_check,
                            .shape = rotary_shape,
                            .reference = rotary_reference,
                            .fields = rotary_fields};
