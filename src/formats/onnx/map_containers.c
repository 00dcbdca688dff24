// Sequences and optional values. Their items keep the file's type, float16 too.
#include "formats/containers.h"
#include "formats/onnx/control.h"

#include "ops/control/control.h"
#include "ops/elementwise/compare.h"
#include "ops/move/items.h"

static tw_tensor *as_filed(tw_builder *op, size_t input) {
  return op->in[input] ? tw_build_cast(op, op->in[input], tw_onnx_file_type(op, input)) : NULL;
}

static tw_tensor *build_empty(tw_builder *op) {
  return tw_build_sequence(op, tw_onnx_type(op, "dtype", TWITE_F32), NULL, 0);
}

static tw_tensor *build_construct(tw_builder *op) {
  for (size_t i = 0; i < op->in_count; i++) op->in[i] = as_filed(op, i);
  return tw_build_sequence(op, tw_onnx_file_type(op, 0), op->in, op->in_count);
}

static tw_tensor *build_split(tw_builder *op) {
  const bool keeps_axis = tw_onnx_flag(op, "keepdims", true) || op->in[1];
  return tw_build_split_to_sequence(op, as_filed(op, 0), op->in[1], tw_onnx_i32(op, "axis", 0),
                                    !keeps_axis);
}

static tw_tensor *build_length(tw_builder *op) { return tw_build_sequence_length(op, op->in[0]); }
static tw_tensor *build_at(tw_builder *op) {
  return tw_build_sequence_at(op, op->in[0], op->in[1]);
}
static tw_tensor *build_insert(tw_builder *op) {
  return tw_build_sequence_insert(op, op->in[0], as_filed(op, 1), op->in[2]);
}
static tw_tensor *build_erase(tw_builder *op) {
  return tw_build_sequence_erase(op, op->in[0], op->in[1]);
}

static tw_tensor *build_join(tw_builder *op) {
  if (!tw_onnx_has(op, "axis")) return tw_build_fail(op, TWITE_INVALID, "its axis is missing");
  return tw_build_sequence_join(op, op->in[0], tw_onnx_i32(op, "axis", 0),
                                tw_onnx_flag(op, "new_axis", false));
}

// ---- SequenceMap is a loop that appends to a sequence for each output.

static tw_onnx_value *map_turn(tw_builder *op, const tw_onnx_loop *l, const tw_onnx_value *now) {
  tw_onnx_value *inputs = tw_build_allocate(op, op->in_count, sizeof *inputs);
  tw_onnx_value *next = tw_build_allocate(op, 1 + l->carried, sizeof *next);
  if (!inputs || !next) return NULL;
  for (size_t i = 0; i < op->in_count; i++) {
    inputs[i] = (tw_onnx_value){tw_onnx_captured(op, op->in[i]), tw_onnx_file_type(op, i)};
    if (!op->in[i]->container.kind) continue;
    tw_tensor *item = tw_build_sequence_at(op, inputs[i].tensor, now[TW_ONNX_TURN].tensor);
    inputs[i] = (tw_onnx_value){
        tw_onnx_is_narrow(item->type) ? tw_build_cast(op, item, TWITE_F32) : item, item->type};
  }
  tw_onnx_scope scope = tw_onnx_inner_scope(op, tw_onnx_subgraph(op, "body"), op->graph);
  const tw_onnx_value *results = tw_onnx_call(op, &scope, inputs, op->in_count, l->carried);
  for (size_t i = 0; results && i < l->carried; i++) {
    tw_tensor *sequence = now[TW_ONNX_CARRIED + i].tensor, *item = results[i].tensor;
    // Only the body tells the items' type, and the sequence is empty until then.
    sequence->container.type = l->starts[i].tensor->container.type = results[i].file_type;
    next[1 + i] = (tw_onnx_value){
        tw_build_sequence_insert(op, sequence, tw_build_cast(op, item, results[i].file_type), NULL),
        TWITE_I64};
  }
  return results ? next : NULL;
}

static tw_tensor *build_map(tw_builder *op) {
  tw_tensor *length = tw_build_sequence_length(op, op->in[0]);
  for (size_t i = 1; i < op->in_count; i++) {
    if (!op->in[i]) return tw_build_fail(op, TWITE_INVALID, "input %zu is missing", i);
    if (op->in[i]->container.kind)
      length = tw_build_require(op, length,
                                TW_DO(op, equal, length, tw_build_sequence_length(op, op->in[i])),
                                "the sequences must have one length");
  }
  tw_onnx_value *starts = tw_build_allocate(op, op->out_count, sizeof *starts);
  for (size_t i = 0; starts && i < op->out_count; i++)
    starts[i] = (tw_onnx_value){tw_build_sequence(op, TWITE_F32, NULL, 0), TWITE_I64};
  const tw_onnx_loop l = {
      .limit = length, .starts = starts, .carried = op->out_count, .turn = map_turn};
  const tw_onnx_value *results = op->status ? NULL : tw_onnx_add_loop(op, &l);
  for (size_t i = 0; results && i < op->out_count; i++) op->out[i] = results[i].tensor;
  return op->out[0];
}

// ---- Optional values

static tw_tensor *build_optional(tw_builder *op) {
  enum { TYPE = 14 };
  const tw_pb type = tw_pb_child(tw_onnx_read(op, "type", TW_ONNX_TYPE), TYPE);
  if (op->in[0]) return tw_build_optional(op, as_filed(op, 0));
  if (!type.bytes) return tw_build_fail(op, TWITE_INVALID, "it has neither a value nor a type");
  tw_tensor like = {0};
  if (!op->status) tw_build_try(op, tw_onnx_read_type(type, &like, op->error));
  if (!like.container.kind) like.container.type = like.type;
  if (!tw_type_in(like.container.type, TW_MOVABLE))
    return tw_build_fail(op, TWITE_UNSUPPORTED, "its type is not one that Twite has");
  return tw_build_absent(op, like.container);
}

static tw_tensor *build_has_element(tw_builder *op) {
  return op->in[0] ? tw_build_is_present(op, op->in[0]) : tw_build_scalar(op, TWITE_BOOL, 0);
}

static tw_tensor *build_get_element(tw_builder *op) { return tw_build_present(op, op->in[0]); }

#define FIRST .containers = TW_INPUT(0)
const tw_onnx_row tw_onnx_containers[] = {
    {"", "ConcatFromSequence", 11, &tw_op_pack_items, build_join, FIRST},
    {"", "Optional", 15, &tw_op_pack_items, build_optional, TW_ONNX_NO_INPUTS, .optional = 1,
     FIRST},
    {"", "OptionalGetElement", 15, &tw_op_pack_items, build_get_element, FIRST},
    {"", "OptionalHasElement", 15, &tw_op_pack_items, build_has_element, TW_ONNX_NO_INPUTS,
     .optional = 1, FIRST},
    {"", "SequenceAt", 11, &tw_op_pack_items, build_at, 2, FIRST},
    {"", "SequenceConstruct", 11, &tw_op_pack_items, build_construct, .optional = TW_ONNX_MANY},
    {"", "SequenceEmpty", 11, &tw_op_pack_items, build_empty, TW_ONNX_NO_INPUTS},
    {"", "SequenceErase", 11, &tw_op_pack_items, build_erase, .optional = 1, FIRST},
    {"", "SequenceInsert", 11, &tw_op_pack_items, build_insert, 2, .optional = 1, FIRST},
    {"", "SequenceLength", 11, &tw_op_pack_items, build_length, FIRST},
    {"", "SequenceMap", 17, &tw_op_while, build_map, .optional = TW_ONNX_MANY,
     .containers = TW_ALL_INPUTS},
    {"", "SplitToSequence", 11, &tw_op_pack_items, build_split, .optional = 1},
    {0},
};
