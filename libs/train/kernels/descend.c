// The nodes through which a run reaches its trainer.
#include "train/kernels/operators.h"

#include "train/trainer.h"

static twite_status descend(const tw_node *node, twite_error *error) {
  const tr_descend_attrs *attrs = node->attrs;
  return tr_take_gradient(attrs->trainer, attrs->parameter, node->in[0], node->in[1], error);
}

const tw_op tr_op_descend = {.name = "Descend",
                             .attrs_size = sizeof(tr_descend_attrs),
                             .inputs = 1,
                             .max_inputs = 2,
                             .flags = TW_OP_EFFECTS,
                             .types = TW_TYPE(F32),
                             .reference = descend};

static twite_status check(const tw_node *node, twite_error *error) {
  const double loss = tw_float_at(node->in[0], 0);
  if (isfinite(loss)) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID,
                 "the loss is %s, so the weights stay as they were; look for such values in the "
                 "batch, or lower the learning rate",
                 isnan(loss) ? "NaN" : "infinite");
}

const tw_op tr_op_check = {.name = "Check",
                           .inputs = 1,
                           .flags = TW_OP_EFFECTS,
                           .types = TW_TYPE(F32),
                           .reference = check};
