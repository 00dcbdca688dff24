// Pools, resizing, detection, and MediaPipe's custom operators.
#include "formats/tflite/mapping.h"

#include "base/arith.h"
#include "formats/wire/flexbuffer.h"
#include "ops/spatial/conv.h"
#include "ops/spatial/detection.h"
#include "ops/spatial/pool.h"
#include "ops/spatial/resize.h"

#include <string.h>

static twite_status build_pool(tw_tflite_op *op) {
  const tw_pool_attrs attrs = {tw_tflite_window(op),
                               {tw_fb_i32(op->options, 4, 0), tw_fb_i32(op->options, 3, 0)}};
  return tw_tflite_add_activated(op, (tw_node){.attrs = &attrs}, 5);
}

static twite_status add_resize(tw_tflite_op *op, bool linear, size_t slot) {
  const tw_resize_attrs attrs = {.linear = linear,
                                 .align_corners = tw_fb_u8(op->options, slot, false),
                                 .half_pixel = tw_fb_u8(op->options, slot + 1, false)};
  return tw_tflite_add(op, (tw_node){.attrs = &attrs});
}

static twite_status build_bilinear(tw_tflite_op *op) { return add_resize(op, true, 2); }
static twite_status build_nearest(tw_tflite_op *op) { return add_resize(op, false, 0); }

static twite_status build_soft_suppression(tw_tflite_op *op) {
  TW_TRY(tw_tflite_need(op, 6, 3));
  return tw_tflite_add(op, (tw_node){TW_OUT(op->out[0], op->out[2], op->out[1])});
}

static int32_t flex_int(tw_flex_map *map, const char *key, int32_t absent) {
  return (int32_t)fmin(fmax(tw_flex_number(map, key, absent), INT32_MIN), INT32_MAX);
}

static float flex_float(tw_flex_map *map, const char *key) {
  return (float)tw_flex_number(map, key, 0);
}

static twite_status build_detection(tw_tflite_op *op) {
  tw_flex_map map;
  if (!tw_flex_open(op->custom_options.items, op->custom_options.count, &map))
    return tw_fail(op->error, TWITE_INVALID, "its options are not a FlexBuffers map");
  const tw_detection_attrs attrs = {
      .classes = flex_int(&map, "num_classes", 0),
      .max_detections = flex_int(&map, "max_detections", 0),
      .classes_per_detection = flex_int(&map, "max_classes_per_detection", 0),
      .detections_per_class = flex_int(&map, "detections_per_class", 100),
      .by_class = flex_int(&map, "use_regular_nms", 0),
      .min_score = flex_float(&map, "nms_score_threshold"),
      .max_overlap = flex_float(&map, "nms_iou_threshold"),
      .scales = {flex_float(&map, "y_scale"), flex_float(&map, "x_scale"),
                 flex_float(&map, "h_scale"), flex_float(&map, "w_scale")}};
  // These are notes from TensorFlow to its converter, about the outputs' types and shapes.
  static const char *const harmless[] = {"_output_quantized", "_output_shapes", "_output_types",
                                         "_support_output_type_float_in_quantized_op"};
  for (size_t i = 0; i < TW_LENGTH(harmless); i++) tw_flex_ignore(&map, harmless[i]);
  const char *unread = tw_flex_unread_key(&map);
  if (unread)
    return tw_fail(op->error, TWITE_UNSUPPORTED, "its option \"%.80s\" is unknown, or not a number",
                   unread);
  // The outputs are float whatever the file records.
  for (size_t i = 0; i < op->out_count; i++) {
    op->out[i]->type = TWITE_F32;
    op->out[i]->quant = (tw_quant){0};
  }
  return tw_tflite_add(op, (tw_node){.attrs = &attrs});
}

// MediaPipe's options are a C struct of int32 fields, of which each operator has the first few.
enum { PADDING, STRIDE_W, STRIDE_H, SIZE_W, SIZE_H, ACTIVATION, FIELDS };
enum { SAME = 1, VALID = 2 };
enum { POOL_SCRATCH_FIELDS = 4 }; // A pool's struct ends with room for its kernel's own use.

static twite_status read_struct(const tw_tflite_op *op, size_t count, size_t scratch,
                                int32_t *fields, tw_window *window) {
  if (op->custom_options.count < count * sizeof *fields)
    return tw_fail(op->error, TWITE_INVALID, "its options are cut short");
  memcpy(fields, op->custom_options.items, count * sizeof *fields);
  for (size_t i = (count + scratch) * sizeof *fields; i < op->custom_options.count; i++)
    if (op->custom_options.items[i])
      return tw_fail(op->error, TWITE_UNSUPPORTED,
                     "its options have a field at byte %zu that Twite does not know", i);
  if (fields[PADDING] != SAME && fields[PADDING] != VALID)
    return tw_fail(op->error, TWITE_UNSUPPORTED, "its options are not MediaPipe's");
  *window = (tw_window){.rank = 2,
                        .same = fields[PADDING] == SAME,
                        .stride = {fields[STRIDE_H], fields[STRIDE_W]},
                        .dilation = {1, 1}};
  return TWITE_OK;
}

// `clamp` is null for an operator that takes no activation.
static twite_status read_pool(const tw_tflite_op *op, tw_pool_attrs *attrs, tw_range *clamp) {
  static const tw_range clamps[] = {{-INFINITY, INFINITY}, {0, INFINITY}, {-1, 1}, {0, 6}};
  int32_t fields[FIELDS];
  TW_TRY(read_struct(op, FIELDS, POOL_SCRATCH_FIELDS, fields, &attrs->window));
  attrs->size[0] = fields[SIZE_H];
  attrs->size[1] = fields[SIZE_W];
  if ((uint32_t)fields[ACTIVATION] >= (clamp ? TW_LENGTH(clamps) : 1))
    return tw_fail(op->error, TWITE_UNSUPPORTED, "its activation is number %d", fields[ACTIVATION]);
  if (clamp) *clamp = clamps[fields[ACTIVATION]];
  return TWITE_OK;
}

static twite_status build_pool_with_argmax(tw_tflite_op *op) {
  tw_pool_attrs attrs = {0};
  tw_range clamp;
  TW_TRY(tw_tflite_need(op, 1, 2));
  TW_TRY(read_pool(op, &attrs, &clamp));
  TW_TRY(tw_tflite_add(
      op, (tw_node){.op = &tw_op_max_pool, .attrs = &attrs, TW_OUT(op->out[0]), .clamp = clamp}));
  return tw_tflite_add(op, (tw_node){.attrs = &attrs, TW_OUT(op->out[1])});
}

static twite_status build_unpool(tw_tflite_op *op) {
  tw_pool_attrs attrs = {0};
  TW_TRY(read_pool(op, &attrs, NULL));
  return tw_tflite_add(op, (tw_node){.attrs = &attrs});
}

static twite_status build_transpose_bias(tw_tflite_op *op) {
  tw_conv_attrs attrs = {.filter = {.out = 0, .in = 3, .spatial = 1}, .groups = 1};
  int32_t fields[STRIDE_H + 1];
  TW_TRY(tw_tflite_need(op, 3, 1));
  TW_TRY(read_struct(op, TW_LENGTH(fields), 0, fields, &attrs.window));
  return tw_tflite_add(op, (tw_node){.attrs = &attrs, TW_IN(op->in[0], op->in[1], op->in[2])});
}

const tw_tflite_row tw_tflite_vision[] = {
    {1, "AVERAGE_POOL_2D", 5, &tw_op_average_pool, build_pool},
    {12, "L2_POOL_2D", 5, &tw_op_l2_pool, build_pool},
    {17, "MAX_POOL_2D", 5, &tw_op_max_pool, build_pool},
    {23, "RESIZE_BILINEAR", 15, &tw_op_resize, build_bilinear},
    {97, "RESIZE_NEAREST_NEIGHBOR", 74, &tw_op_resize, build_nearest},
    {120, "NON_MAX_SUPPRESSION_V4", 0, &tw_op_non_max_suppression},
    {121, "NON_MAX_SUPPRESSION_V5", 0, &tw_op_non_max_suppression, build_soft_suppression},
    {TW_TFLITE_CUSTOM, "TFLite_Detection_PostProcess", 0, &tw_op_detection, build_detection},
    {TW_TFLITE_CUSTOM, "MaxPoolingWithArgmax2D", 0, &tw_op_max_pool_taps, build_pool_with_argmax},
    {TW_TFLITE_CUSTOM, "MaxUnpooling2D", 0, &tw_op_max_unpool, build_unpool},
    {TW_TFLITE_CUSTOM, "Convolution2DTransposeBias", 0, &tw_op_conv_transpose,
     build_transpose_bias},
    {0},
};
