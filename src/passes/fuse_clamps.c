// A ReLU or clip becomes the fused activation of the node before it.
#include "passes/rewrite.h"

#include "ops/elementwise/unary.h"
#include "ops/fixed_point.h"

twite_status tw_fuse_clamps(tw_graph *graph, twite_error *error) {
  (void)error;
  for (size_t n = 0; n < graph->node_count; n++) {
    tw_node *clamp = graph->nodes[n];
    if (clamp->op != &tw_op_clamp) continue;
    tw_tensor *in = clamp->in[0], *out = clamp->out[0];
    tw_node *source = in->producer;
    if (!source || in->uses != 1 || !tw_has(source, TW_OP_CLAMPS)) continue;
    // Between different scales a clamp requantises too, which rounds a second time.
    const bool is_exact =
        in->type == TWITE_F32 || (tw_type_in(in->type, TW_QUANTIZABLE) && tw_is_quantized(in) &&
                                  tw_quant_equal(&in->quant, &out->quant));
    if (!is_exact) continue;
    const tw_range range = *(const tw_range *)clamp->attrs;
    clamp->clamp = (tw_range){tw_clamp_float(source->clamp.low, range),
                              tw_clamp_float(source->clamp.high, range)};
    tw_absorb(source, clamp);
  }
  return TWITE_OK;
}
