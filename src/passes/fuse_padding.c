// Zeros padded round an image become the padding of the convolutions that read it.
#include "passes/rewrite.h"

#include "ops/move/pad.h"
#include "ops/spatial/conv.h"

enum { MAX_AMOUNT = 1 << 16 };

static bool pads_zeros(const tw_node *pad) {
  const tw_tensor *value = pad->in[2];
  if (((const tw_pad_attrs *)pad->attrs)->mode != TW_PAD_CONSTANT ||
      !tw_quant_equal(&pad->in[0]->quant, &pad->out[0]->quant))
    return false;
  return !value || (tw_is_constant(value) && tw_elements(value) == 1 &&
                    tw_float_at(value, 0) == tw_zero_point(pad->out[0]));
}

// False unless only the spatial axes grow.
static bool widen(tw_window *window, const tw_tensor *amounts) {
  const size_t axes = (size_t)window->rank + 2;
  if (window->same || !tw_is_constant(amounts) || tw_elements(amounts) != 2 * axes) return false;
  for (size_t i = 0; i < 2 * axes; i++) {
    const int64_t amount = tw_int_at(amounts, i);
    if (amount == 0) continue;
    if (i / 2 == 0 || i / 2 == axes - 1 || amount < 0 || amount > MAX_AMOUNT) return false;
    int32_t *side = (i % 2 ? window->after : window->before) + (i / 2 - 1);
    if (*side > MAX_AMOUNT) return false;
    *side += (int32_t)amount;
  }
  return true;
}

twite_status tw_fuse_padding(tw_graph *graph, twite_error *error) {
  for (size_t n = 0; n < graph->node_count; n++) {
    tw_node *conv = graph->nodes[n];
    const tw_node *pad = conv->op == &tw_op_conv ? conv->in[TW_DATA]->producer : NULL;
    if (!pad || pad->op != &tw_op_pad || !pads_zeros(pad)) continue;
    tw_conv_attrs attrs = *(const tw_conv_attrs *)conv->attrs;
    if (!widen(&attrs.window, pad->in[1])) continue;
    TW_TRY(tw_set_attrs(graph, conv, &attrs, error));
    tw_set_input(conv, TW_DATA, pad->in[0]);
  }
  return TWITE_OK;
}
