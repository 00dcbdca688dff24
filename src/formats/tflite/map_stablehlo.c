// StableHLO's gather, scatter, pad and windowed reduction.
#include "formats/tflite/scope.h"

#include "base/arith.h"
#include "ops/move/slice.h"
#include "ops/spatial/patches.h"

#include <string.h>

// Takes every `step`th item of a list, from `first` on.
static twite_status read_items(const tw_tflite_op *op, size_t slot, size_t first, size_t step,
                               tw_shape *list) {
  const tw_fb_vector items = tw_fb_list(op->options, slot, sizeof(int64_t));
  TW_TRY(tw_rank_check(items.count / step, op->error));
  list->rank = (int)(items.count / step);
  for (size_t i = 0; i < items.count / step; i++)
    list->dims[i] = tw_clamp(tw_fb_int_at(items, first + i * step), -INT64_MAX, INT64_MAX - 1);
  return TWITE_OK;
}

static twite_status read_axes(const tw_tflite_op *op, size_t slot, uint32_t *bits) {
  tw_shape axes;
  TW_TRY(read_items(op, slot, 0, 1, &axes));
  for (int i = 0; i < axes.rank; i++) {
    if (axes.dims[i] < 0 || axes.dims[i] >= TWITE_MAX_RANK || *bits >> axes.dims[i])
      return tw_fail(op->error, TWITE_INVALID, "%s are not rising axes", tw_shape_text(&axes).text);
    *bits |= 1U << axes.dims[i];
  }
  return TWITE_OK;
}

// A list from the options as a constant with `bias` added.
static twite_status add_list(const tw_tflite_op *op, size_t slot, size_t first, size_t step,
                             int64_t bias, tw_tensor **tensor) {
  tw_shape list;
  TW_TRY(read_items(op, slot, first, step, &list));
  for (int i = 0; i < list.rank; i++) list.dims[i] += bias;
  *tensor = tw_graph_add_ints(op->graph, list.dims, (size_t)list.rank);
  return TWITE_OK;
}

// A body's operator may be a builtin, whose options must then leave its result alone.
static twite_status check_plain(const tw_tflite_op *op, tw_fb_table table, int options_tag) {
  enum { ACTIVATION, SCALES_BY_SHIFTS }; // The second concerns only quantised tensors.
  TW_TRY(tw_fb_check_fields(table, "Operator", TW_FB_FIRST(OPERATOR_FIELDS), op->error));
  if (tw_fb_u8(tw_tflite_options(table, options_tag, NULL), ACTIVATION, 0))
    return tw_fail(op->error, TWITE_UNSUPPORTED, "its body has a fused_activation_function");
  return tw_tflite_check_options(table, options_tag, TW_FB_FIRST(SCALES_BY_SHIFTS + 1), op->error);
}

// A body must be one operator on its two inputs, or give back its second.
static twite_status read_body(const tw_tflite_op *op, size_t slot, tw_combiner *combiner) {
  static const struct {
    const char *name;
    tw_combiner combiner;
  } known[] = {{"ADD", TW_COMBINE_SUM},
               {"LOGICAL_OR", TW_COMBINE_SUM},
               {"MUL", TW_COMBINE_PRODUCT},
               {"MULTIPLY", TW_COMBINE_PRODUCT},
               {"LOGICAL_AND", TW_COMBINE_PRODUCT},
               {"MAXIMUM", TW_COMBINE_MAXIMUM},
               {"MINIMUM", TW_COMBINE_MINIMUM}};
  const tw_tflite_reader *reader = op->scope->reader;
  tw_fb_table body;
  TW_TRY(tw_tflite_subgraph_table(reader, tw_fb_i32(op->options, slot, 0), &body));
  const tw_fb_vector operators = tw_fb_list(body, GRAPH_OPERATORS, 4),
                     inputs = tw_fb_list(body, GRAPH_INPUTS, 4);
  const int64_t a = tw_fb_int_at(inputs, 0), b = tw_fb_int_at(inputs, 1);
  const int64_t result = tw_fb_int_at(tw_fb_list(body, GRAPH_OUTPUTS, 4), 0);
  *combiner = TW_COMBINE_REPLACE;
  if (operators.count == 0 && result == b) return TWITE_OK;
  if (operators.count == 1) {
    const tw_fb_table only = tw_fb_table_at(operators, 0);
    const tw_fb_vector operands = tw_fb_list(only, OPERATOR_INPUTS, 4);
    const int64_t x = operands.count == 2 ? tw_fb_int_at(operands, 0) : -1;
    const bool is_whole_body = (x == a || x == b) && tw_fb_int_at(operands, 1) == a + b - x &&
                               tw_fb_int_at(tw_fb_list(only, OPERATOR_OUTPUTS, 4), 0) == result;
    const uint32_t index = (uint32_t)tw_fb_i32(only, OPERATOR_CODE, 0);
    const tw_tflite_code *code =
        is_whole_body && index < reader->code_count ? &reader->codes[index] : NULL;
    const char *name = code && !code->is_custom ? code->name : "";
    if (strncmp(name, "STABLEHLO_", strlen("STABLEHLO_")) == 0) name += strlen("STABLEHLO_");
    for (size_t i = 0; code && i < TW_LENGTH(known); i++) {
      *combiner = known[i].combiner;
      if (strcmp(name, known[i].name) == 0)
        return check_plain(op, only, code->row ? code->row->options : 0);
    }
  }
  return tw_fail(op->error, TWITE_UNSUPPORTED,
                 "its body is not a sum, product, maximum, minimum or replacement");
}

// A gather's and a scatter's options have these four in a row.
static twite_status read_patches(const tw_tflite_op *op, size_t slot, tw_patches_attrs *attrs) {
  TW_TRY(read_axes(op, slot, &attrs->patch_axes));
  TW_TRY(read_axes(op, slot + 1, &attrs->dropped_axes));
  attrs->vector_axis = tw_fb_i64(op->options, slot + 3, 0);
  return read_items(op, slot + 2, 0, 1, &attrs->start_axes);
}

static twite_status build_gather(tw_tflite_op *op) {
  tw_patches_attrs attrs = {0};
  TW_TRY(read_patches(op, 0, &attrs));
  TW_TRY(read_items(op, 4, 0, 1, &attrs.size));
  return tw_tflite_add(op, (tw_node){.attrs = &attrs});
}

static twite_status build_scatter(tw_tflite_op *op) {
  tw_patches_attrs attrs = {0};
  TW_TRY(read_patches(op, 1, &attrs));
  TW_TRY(read_body(op, 6, &attrs.combiner));
  return tw_tflite_add(op, (tw_node){.attrs = &attrs});
}

static twite_status build_pad(tw_tflite_op *op) {
  tw_tensor *before, *after, *steps;
  TW_TRY(tw_tflite_need(op, 2, 1));
  TW_TRY(add_list(op, 0, 0, 1, 0, &before));
  TW_TRY(add_list(op, 1, 0, 1, 0, &after));
  TW_TRY(add_list(op, 2, 0, 1, 1, &steps));
  return tw_tflite_add(op, (tw_node){TW_IN(op->in[0], steps, op->in[1], before, after)});
}

static twite_status build_reduce_window(tw_tflite_op *op) {
  enum { SIZE, STRIDE, BASE_DILATION, DILATION, PADDING, BODY };
  tw_tensor *lists[PADDING], *margins[2] = {0};
  tw_combiner combiner;
  TW_TRY(tw_tflite_need(op, 2, 1));
  TW_TRY(read_body(op, BODY, &combiner));
  for (size_t slot = SIZE; slot < PADDING; slot++) {
    const bool given = slot == SIZE || tw_fb_list(op->options, slot, sizeof(int64_t)).count;
    TW_TRY(add_list(op, given ? slot : SIZE, 0, 1, 0, &lists[slot]));
    for (size_t i = 0; !given && lists[slot] && i < tw_elements(lists[slot]); i++)
      tw_set_int(lists[slot], i, 1);
  }
  for (size_t end = 0; end < 2 && tw_fb_list(op->options, PADDING, sizeof(int64_t)).count; end++)
    TW_TRY(add_list(op, PADDING, end, 2, 0, &margins[end]));
  tw_tensor *padded = tw_graph_add_like(op->graph, op->in[0]), *value = op->in[1];
  TW_TRY(tw_tflite_add(
      op, (tw_node){.op = &tw_op_dilate,
                    TW_IN(op->in[0], lists[BASE_DILATION], value, margins[0], margins[1]),
                    TW_OUT(padded)}));
  return tw_tflite_add(
      op, (tw_node){.attrs = &combiner,
                    TW_IN(padded, value, lists[SIZE], lists[STRIDE], lists[DILATION])});
}

const tw_tflite_row tw_tflite_stablehlo[] = {
    {190, "STABLEHLO_SCATTER", TW_OPTIONS_2(7), &tw_op_scatter_patches, build_scatter},
    {195, "STABLEHLO_PAD", TW_OPTIONS_2(10), &tw_op_dilate, build_pad},
    {198, "STABLEHLO_REDUCE_WINDOW", TW_OPTIONS_2(13), &tw_op_reduce_window, build_reduce_window},
    {201, "STABLEHLO_GATHER", TW_OPTIONS_2(16), &tw_op_gather_patches, build_gather},
    {0},
};
