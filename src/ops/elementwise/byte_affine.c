#include "ops/elementwise/byte_affine.h"

#include "ops/check.h"
#include "ops/walk.h"

#include <math.h>

static twite_status affine_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_tensor *in = node->in[0], *out = node->out[0];
  const float *gains = node->in[1]->data, *offsets = node->in[2]->data;
  const tw_int_range *range = node->attrs;
  tw_walk walk = tw_walk_broadcast(&out->shape, &in->shape, &node->in[1]->shape, NULL);
  for (size_t i = 0, count = tw_elements(out); i < count; i++, tw_walk_next(&walk)) {
    const float steps = (float)tw_int_at(in, walk.at[0]) * gains[walk.at[1]] + offsets[walk.at[1]];
    tw_set_int(out, i,
               tw_clamp((int64_t)nearbyintf(steps) + tw_zero_point(out), range->low, range->high));
  }
  return TWITE_OK;
}

// It has no check, as no file can ask for it: only a pass makes it.
const tw_op tw_op_byte_affine = {.name = "ByteAffine",
                                 .attrs_size = sizeof(tw_int_range),
                                 .inputs = 3,
                                 .outputs = 1,
                                 .flags = TW_OP_POINTWISE,
                                 .types = TW_BYTES,
                                 .shape = tw_shape_of_broadcast,
                                 .reference = affine_reference};
