// Keeps a builder from ignoring a part of its node. The options that it reads are recorded, and any
// that is left over is refused, so a field that the schema gains is never misread.
#include "formats/ms/scope.h"

#define SLOT TW_FB_SLOT

// The options that cannot change a result, by their primitive's tag.
static const struct {
  int tag;
  uint32_t slots;
} harmless[] = {
    // The CPU's kernels never look at a primitive's format.
    {17, SLOT(5)},  // AvgPoolFusion
    {23, SLOT(0)},  // BiasAdd
    {45, SLOT(1)},  // DepthToSpace
    {92, SLOT(5)},  // MaxPoolFusion
    {142, SLOT(1)}, // SpaceToDepth
    // The format, the unused mode and pad, and the kernel_size, in_channel and out_channel, which
    // repeat the filter's shape.
    {35, SLOT(0) | SLOT(1) | SLOT(6) | SLOT(8) | SLOT(9)},
    {TW_MS_CONV_TRANSPOSE, SLOT(0) | SLOT(1) | SLOT(5) | SLOT(7) | SLOT(9) | SLOT(10)},
    // These repeat what the tensors tell.
    {67, SLOT(0)},           // FullConnection's has_bias
    {75, SLOT(2) | SLOT(3)}, // LayerNormFusion's elementwise_affine, begin_params_axis
    {112, SLOT(0)},          // PReLUFusion's channel_shared
    {TW_MS_QUANT_CAST, SLOT(0) | SLOT(1)}, // src_t, dst_t
    {115, TW_FB_FIRST(4)},                 // Range's d_type, start, limit, delta
    {145, SLOT(0)},                        // Split's output_num
    {155, SLOT(1)},                        // TensorListFromTensor's shape_type
    {157, SLOT(1)},                        // TensorListReserve's
    // LSTM's has_bias, input_size and num_directions do too, and its dropout is for training.
    {87, SLOT(1) | SLOT(2) | SLOT(5) | SLOT(6)},
    // Only training looks at these.
    {19, SLOT(1) | SLOT(2)}, // BatchNorm's format, is_training
    {49, SLOT(0)},           // Dropout's keep_prob
    {68, SLOT(1) | SLOT(2)}, // FusedBatchNorm's momentum, mode
    // The converter keeps these from the source model, but the runtime does not read them.
    {46, SLOT(0) | SLOT(1) | SLOT(10)}, // DetectionPostProcess's format, input_size, out_quantized
    // Resize's format, exclude_outside, extrapolation_value, nearest_mode
    {120, SLOT(0) | SLOT(7) | SLOT(8) | SLOT(9)},
    {161, SLOT(2)}, // TopKFusion's largest
    {203, SLOT(4)}, // DynamicQuant's transpose
    // Call's is_tail_call only tells the runtime that it need not keep a frame.
    {TW_MS_CALL, SLOT(0)},
};

twite_status tw_ms_check_node(tw_fb_table table, twite_error *error) {
  TW_TRY(tw_fb_check_fields(table, "CNode", TW_FB_FIRST(NODE_FIELDS), error));
  return tw_fb_check_fields(tw_fb_child(table, NODE_PRIMITIVE), "Primitive",
                            TW_FB_FIRST(PRIMITIVE_FIELDS), error);
}

twite_status tw_ms_check_options(int tag, tw_fb_table options, twite_error *error) {
  uint32_t known = 0;
  for (size_t i = 0; i < TW_LENGTH(harmless) && options.slots; i++)
    if (harmless[i].tag == tag) known = harmless[i].slots;
  return tw_fb_check_fields(options, "options", known, error);
}

twite_status tw_ms_check_inputs(const tw_ms_row *row, size_t count, twite_error *error) {
  const size_t needed = row->build ? tw_max(row->inputs, 1) : row->op->inputs;
  if (row->more_inputs == TW_MANY || count <= needed + row->more_inputs) return TWITE_OK;
  return tw_fail(error, TWITE_UNSUPPORTED, "it has an input %zu that Twite does not know",
                 needed + row->more_inputs);
}

uint8_t tw_ms_choice(tw_builder *op, const tw_ms_node *node, size_t slot, const char *name,
                     int count) {
  const uint8_t value = tw_fb_u8(node->options, slot, 0);
  if (value < count) return value;
  tw_build_fail(op, TWITE_UNSUPPORTED, "its %s is number %d", name, value);
  return 0;
}
