#include "ops/elementwise/lookup.h"

#include "ops/check.h"

static twite_status lookup_check(const tw_node *node, twite_error *error) {
  if (!tw_is_constant(node->in[1]))
    return tw_fail(error, TWITE_INVALID, "the table is not constant");
  TW_TRY(tw_need_type(node->in[1], TW_BYTES, error));
  TW_TRY(tw_need_same_type(node->in[1], node->out[0], error));
  return tw_need_count(node->in[1], 256, error);
}

static twite_status lookup_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const uint8_t *in = node->in[0]->data, *table = node->in[1]->data;
  uint8_t *out = node->out[0]->data;
  for (size_t i = 0, count = tw_elements(node->out[0]); i < count; i++) out[i] = table[in[i]];
  return TWITE_OK;
}

const tw_op tw_op_lookup = {.name = "Lookup",
                            .inputs = 2,
                            .outputs = 1,
                            .flags = TW_OP_POINTWISE,
                            .types = TW_BYTES,
                            .check = lookup_check,
                            .shape = tw_shape_of_input,
                            .reference = lookup_reference};
