// A TFLite or Circle operator: finds its row, gathers its tensors, and has it built.
#include "formats/tflite/scope.h"

#include "base/arith.h"
#include "formats/read.h"
#include "ops/control/control.h"
#include "ops/elementwise/unary.h"
#include "ops/linear/matmul.h"
#include "ops/move/gather.h"
#include "ops/sequence/cached_attention.h"

#include <string.h>

enum { WIDE_CODE_FOLLOWS = 127 };

const tw_tflite_row *const tw_tflite_families[] = {tw_tflite_weighted,
                                                   tw_tflite_pointwise,
                                                   tw_tflite_movement,
                                                   tw_tflite_shaping,
                                                   tw_tflite_reduction,
                                                   tw_tflite_recurrent,
                                                   tw_tflite_vision,
                                                   tw_tflite_signal,
                                                   tw_tflite_stablehlo,
                                                   tw_tflite_control,
                                                   tw_tflite_circle,
                                                   tw_tflite_tables,
                                                   NULL};

static const tw_tflite_row *find_row(int32_t code, const char *custom_name) {
  for (const tw_tflite_row *const *family = tw_tflite_families; *family; family++)
    for (const tw_tflite_row *row = *family; row->name; row++)
      if (row->code == code && (code != TW_TFLITE_CUSTOM || strcmp(row->name, custom_name) == 0))
        return row;
  return NULL;
}

static int32_t read_code(const tw_tflite_reader *reader, tw_fb_table table) {
  const int32_t narrow =
      (int8_t)tw_fb_u8(table, CODE_BYTE, 0); // NOLINT(bugprone-signed-char-misuse)
  const int32_t wide = tw_fb_i32(table, CODE_WIDE, 0);
  // Circle's own codes are negative. Some writers fill only the wide field.
  if (reader->is_circle) return narrow == WIDE_CODE_FOLLOWS || narrow == 0 ? wide : narrow;
  return (int32_t)tw_clamp(wide > narrow ? wide : narrow, 0, INT32_MAX);
}

static const char *unknown_name(tw_region *region, int32_t code) {
  size_t length;
  const char *name = tw_tflite_builtin_name(code, &length);
  return tw_word_or_number(region, name, length, "builtin code", code);
}

twite_status tw_tflite_read_codes(tw_tflite_reader *reader, tw_fb_vector tables,
                                  const tw_customs *customs) {
  reader->codes = TW_NEW(&reader->temporary, tw_tflite_code, tables.count);
  if (!reader->codes) return tw_no_memory(reader->error);
  for (; reader->code_count < tables.count; reader->code_count++) {
    const tw_fb_table table = tw_fb_table_at(tables, reader->code_count);
    TW_TRY(tw_fb_check_fields(table, "OperatorCode", TW_FB_FIRST(CODE_FIELDS), reader->error));
    const int32_t number = read_code(reader, table);
    const char *custom_name = tw_fb_text(table, CODE_CUSTOM_NAME);
    tw_tflite_code *code = &reader->codes[reader->code_count];
    code->row = find_row(number, custom_name);
    code->is_custom = number == TW_TFLITE_CUSTOM;
    code->custom = code->is_custom ? tw_find_custom(customs, custom_name) : NULL;
    code->name = code->is_custom ? custom_name
                 : code->row     ? code->row->name
                                 : unknown_name(&reader->module->region, number);
    if (!code->name) return tw_no_memory(reader->error);
  }
  return tw_tflite_intact(reader);
}

// The variable behind a variable tensor, which is made when it is first used.
static twite_status variable_of(tw_tflite_scope *scope, int64_t index, int32_t *variable) {
  tw_tflite_reader *reader = scope->reader;
  tw_tflite_subgraph *subgraph = scope->subgraph;
  if (!subgraph->variables)
    subgraph->variables = TW_NEW(&reader->temporary, int32_t, scope->tensor_tables.count);
  if (!subgraph->variables) return tw_no_memory(reader->error);
  *variable = subgraph->variables[index] - 1;
  if (*variable >= 0) return TWITE_OK;
  const tw_tensor *tensor = scope->tensors[index];
  const tw_variable state = {
      {.name = tensor->name, .type = tensor->type, .shape = tensor->shape, .quant = tensor->quant},
      true};
  TW_TRY(tw_add_variable(reader->module, &state, variable, reader->error));
  subgraph->variables[index] = *variable + 1;
  return TWITE_OK;
}

twite_status tw_tflite_value(tw_tflite_scope *scope, int64_t index, tw_tensor **tensor) {
  TW_TRY(tw_tflite_tensor(scope, index, tensor));
  if (!tw_tflite_is_variable(scope, index)) return TWITE_OK;
  int32_t variable;
  TW_TRY(variable_of(scope, index, &variable));
  *tensor = tw_graph_add_like(scope->graph, *tensor);
  return tw_add_read_variable(scope->graph, variable, *tensor, scope->reader->error);
}

twite_status tw_tflite_next_state(const tw_tflite_op *op, size_t index, tw_tensor **next) {
  tw_tflite_scope *scope = op->scope;
  if (!tw_tflite_input(op, index) ||
      !tw_tflite_is_variable(scope, tw_fb_int_at(scope->inputs, index)))
    return tw_fail(op->error, TWITE_INVALID, "input %zu is not a variable tensor", index);
  *next = scope->next_states[index] = tw_graph_add_like(op->graph, op->in[index]);
  return *next ? TWITE_OK : tw_no_memory(op->error);
}

static twite_status store_states(const tw_tflite_op *op) {
  tw_tflite_scope *scope = op->scope;
  for (size_t i = 0; i < op->in_count; i++) {
    if (!scope->next_states[i]) continue;
    int32_t variable;
    TW_TRY(variable_of(scope, tw_fb_int_at(scope->inputs, i), &variable));
    TW_TRY(tw_add_assign_variable(op->graph, variable, scope->next_states[i], op->error));
  }
  return TWITE_OK;
}

twite_status tw_tflite_need(const tw_tflite_op *op, size_t inputs, size_t outputs) {
  for (size_t i = 0; i < inputs; i++)
    if (!tw_tflite_input(op, i))
      return tw_fail(op->error, TWITE_INVALID, "input %zu is missing", i);
  if (op->out_count == outputs) return TWITE_OK;
  return tw_fail(op->error, TWITE_INVALID, "it has %zu outputs, not %zu", op->out_count, outputs);
}

twite_status tw_tflite_add(const tw_tflite_op *op, tw_node node) {
  if (!node.op) node.op = op->row->op;
  if (!node.origin) node.origin = op->row->name;
  if (!node.in) {
    node.in = op->in;
    node.in_count = op->in_count;
    const size_t taken =
        node.op->max_inputs == TW_MANY ? op->in_count : node.op->inputs + op->row->more_inputs;
    op->usage->inputs = tw_max(op->usage->inputs, taken);
  }
  if (!node.out) {
    node.out = op->out;
    node.out_count = op->out_count;
  }
  return tw_graph_add_node(op->graph, &node, op->error);
}

twite_status tw_tflite_add_activated(const tw_tflite_op *op, tw_node node, size_t slot) {
  enum { NONE, RELU, RELU_N1_TO_1, RELU6, TANH };
  static const tw_range clamps[] = {
      [NONE] = {0, 0}, [RELU] = {0, INFINITY}, [RELU_N1_TO_1] = {-1, 1}, [RELU6] = {0, 6}};
  const uint8_t code = tw_tflite_choice(op, slot, "fused_activation_function", TANH + 1);
  if (code == NONE || (code != TANH && (node.op ? node.op : op->row->op)->flags & TW_OP_CLAMPS)) {
    node.clamp = clamps[code];
    return tw_tflite_add(op, node);
  }
  if (!node.out) TW_TRY(tw_tflite_need(op, 0, 1));
  tw_tensor *out = node.out ? node.out[0] : op->out[0], *before = tw_graph_add_like(op->graph, out);
  node.out = &before;
  node.out_count = 1;
  TW_TRY(tw_tflite_add(op, node));
  return tw_tflite_add(op, (tw_node){.op = code == TANH ? &tw_op_tanh : &tw_op_clamp,
                                     .attrs = code == TANH ? NULL : &clamps[code],
                                     TW_IN(before),
                                     TW_OUT(out)});
}

twite_status tw_tflite_build_typed(tw_tflite_op *op) {
  const int8_t code = (int8_t)tw_fb_u8(op->options, 0, 0); // 0, for float32, is left unset.
  if (code && op->out_count && tw_tflite_type(code) != op->out[op->out_count - 1]->type)
    return tw_fail(op->error, TWITE_INVALID, "its options and its output give different types");
  return tw_tflite_add(op, (tw_node){0});
}

bool tw_tflite_pads_same(const tw_tflite_op *op) {
  enum { SAME, VALID, PADDINGS };
  return tw_tflite_choice(op, 0, "padding", PADDINGS) == SAME;
}

tw_window tw_tflite_window(const tw_tflite_op *op) {
  return (tw_window){.rank = 2,
                     .same = tw_tflite_pads_same(op),
                     .stride = {tw_fb_i32(op->options, 2, 0), tw_fb_i32(op->options, 1, 0)},
                     .dilation = {1, 1}};
}

static twite_status read_tensors(tw_tflite_scope *scope, tw_fb_vector indices, bool are_inputs,
                                 tw_tensor ***list, size_t *count) {
  *list = TW_NEW(&scope->reader->temporary, tw_tensor *, indices.count);
  if (!*list) return tw_no_memory(scope->reader->error);
  for (size_t i = 0; i < indices.count; i++) {
    const int64_t index = tw_fb_int_at(indices, i);
    if (!are_inputs)
      TW_TRY(tw_tflite_tensor(scope, index, &(*list)[i]));
    else if (index != -1)
      TW_TRY(tw_tflite_value(scope, index, &(*list)[i]));
  }
  *count = indices.count;
  return TWITE_OK;
}

static twite_status read_operands(tw_tflite_op *op, tw_fb_table table) {
  tw_tflite_scope *scope = op->scope;
  TW_TRY(tw_fb_check_fields(table, "Operator", TW_FB_FIRST(OPERATOR_FIELDS), op->error));
  const uint8_t format = tw_fb_u8(table, OPERATOR_CUSTOM_FORMAT, 0);
  if (format)
    return tw_fail(op->error, TWITE_UNSUPPORTED, "its custom_options_format is number %d", format);
  scope->inputs = tw_fb_list(table, OPERATOR_INPUTS, 4);
  scope->next_states = TW_NEW(&scope->reader->temporary, tw_tensor *, scope->inputs.count);
  if (!scope->next_states) return tw_no_memory(op->error);
  TW_TRY(read_tensors(scope, scope->inputs, true, &op->in, &op->in_count));
  TW_TRY(
      read_tensors(scope, tw_fb_list(table, OPERATOR_OUTPUTS, 4), false, &op->out, &op->out_count));
  TW_TRY(read_tensors(scope, tw_fb_list(table, OPERATOR_INTERMEDIATES, 4), false,
                      &op->intermediates, &op->intermediate_count));
  const uint64_t offset = (uint64_t)tw_fb_i64(table, OPERATOR_CUSTOM_OFFSET, 0);
  op->custom_options = offset > 1 ? tw_fb_range(table.file, offset,
                                                (uint64_t)tw_fb_i64(table, OPERATOR_CUSTOM_SIZE, 0))
                                  : tw_fb_list(table, OPERATOR_CUSTOM_OPTIONS, 1);
  tw_fb_spend(table.file, op->custom_options.count);
  op->options = tw_tflite_options(table, op->row ? op->row->options : 0, &op->usage->options);
  return tw_tflite_intact(scope->reader);
}

static const char *way_out(const tw_tflite_code *code) {
  if (!code->is_custom) return "";
  if (strncmp(code->name, "Flex", 4) == 0)
    return "a Flex operator is a TensorFlow kernel, and needs TensorFlow itself; convert the model "
           "again with TFLITE_BUILTINS only, without SELECT_TF_OPS";
  if (strcmp(code->name, "edgetpu-custom-op") == 0)
    return "this model was compiled for a Coral Edge TPU, and holds only that chip's code; use the "
           "file from before edgetpu_compiler, usually named without \"_edgetpu\"";
  return "to add a custom operator of your own, see docs/extending.md";
}

static twite_status add_opaque(const tw_tflite_op *op, const char *name, const char *reason) {
  const tw_node like = {.in = op->in, op->out, op->in_count, op->out_count, .origin = name};
  return tw_add_opaque(op->graph, like, reason, op->error);
}

// Only a product's weights and a Gather's table are read with their scales as the file has them.
static twite_status settle_blocks(const tw_tflite_op *op, const tw_tflite_code *code) {
  const tw_op *kind = code->custom || !code->row ? NULL : code->row->op;
  for (size_t i = 0; i < op->in_count; i++) {
    const bool can_stay = kind == &tw_op_cached_attention ||
                          (kind == &tw_op_matmul && i == TW_WEIGHTS) ||
                          (kind == &tw_op_gather && i == 0);
    if (op->in[i] && !can_stay) TW_TRY(tw_settle_blocks(op->in[i], op->error));
  }
  return TWITE_OK;
}

static twite_status build(tw_tflite_op *op, const tw_tflite_code *code, tw_fb_table table) {
  TW_TRY(settle_blocks(op, code));
  if (code->custom) {
    TW_TRY(tw_tflite_check_options(table, 0, 0, op->error));
    const tw_custom_attrs attrs = {code->custom, op->custom_options.items,
                                   op->custom_options.count};
    return tw_tflite_add(
        op, (tw_node){.op = tw_custom_op(code->custom), .attrs = &attrs, .origin = code->name});
  }
  if (!code->row) return add_opaque(op, code->name, way_out(code));
  const tw_tflite_op original = *op;
  const size_t nodes = op->graph->node_count;
  twite_status status = op->row->build ? op->row->build(op) : tw_tflite_add(op, (tw_node){0});
  if (!status) status = tw_tflite_check_usage(op, table);
  if (status != TWITE_UNSUPPORTED) return status ? status : store_states(&original);
  op->graph->node_count = nodes;
  return add_opaque(&original, code->name, op->error->message);
}

twite_status tw_tflite_read_operator(tw_tflite_scope *scope, tw_fb_table table) {
  tw_tflite_reader *reader = scope->reader;
  const size_t index = (uint32_t)tw_fb_i32(table, OPERATOR_CODE, 0);
  if (index >= reader->code_count)
    return tw_fail(reader->error, TWITE_INVALID,
                   "operator code index %zu is out of range: the file has %zu", index,
                   reader->code_count);
  const tw_tflite_code *code = &reader->codes[index];
  tw_tflite_usage usage = {0};
  tw_tflite_op op = {.scope = scope,
                     .row = code->row,
                     .graph = scope->graph,
                     .error = reader->error,
                     .usage = &usage};
  twite_status status = tw_module_tally(reader->module, code->name, reader->error);
  if (!status) status = read_operands(&op, table);
  if (!status) status = build(&op, code, table);
  if (!status) return tw_tflite_intact(reader);
  return tw_at_node(&(tw_node){.out = op.out, .out_count = op.out_count, .origin = code->name},
                    status, reader->error);
}
