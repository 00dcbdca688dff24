#include "ops/control/control.h"

#include "ops/check.h"

static twite_status lists_match(const char *what, tw_tensor *const *ours, size_t count,
                                tw_tensor *const *theirs, size_t their_count, twite_error *error) {
  if (count != their_count)
    return tw_fail(error, TWITE_INVALID, "its subgraph has %zu %s, not %zu", their_count, what,
                   count);
  for (size_t i = 0; i < count; i++) TW_TRY(tw_need_same_type(ours[i], theirs[i], error));
  return TWITE_OK;
}

static twite_status takes(const tw_graph *graph, tw_tensor *const *in, size_t count,
                          twite_error *error) {
  return lists_match("inputs", in, count, graph->inputs, graph->input_count, error);
}

static twite_status gives(const tw_graph *graph, tw_tensor *const *out, size_t count,
                          twite_error *error) {
  return lists_match("outputs", out, count, graph->outputs, graph->output_count, error);
}

static twite_status if_check(const tw_node *node, twite_error *error) {
  const tw_call_attrs *attrs = node->attrs;
  for (size_t branch = 0; branch < 2; branch++) {
    TW_TRY(takes(attrs->graphs[branch], node->in + 1, node->in_count - 1, error));
    TW_TRY(gives(attrs->graphs[branch], node->out, node->out_count, error));
  }
  return TWITE_OK;
}

static twite_status while_check(const tw_node *node, twite_error *error) {
  const tw_call_attrs *attrs = node->attrs;
  const tw_graph *condition = attrs->graphs[0], *body = attrs->graphs[1];
  TW_TRY(takes(condition, node->in, node->in_count, error));
  TW_TRY(takes(body, node->in, node->in_count, error));
  TW_TRY(gives(body, node->in, node->in_count, error));
  TW_TRY(gives(body, node->out, node->out_count, error));
  if (condition->output_count != 1)
    return tw_fail(error, TWITE_INVALID, "its condition has %zu outputs", condition->output_count);
  return tw_need_type(condition->outputs[0], TW_TYPE(BOOL), error);
}

static twite_status variable_check(const tw_node *node, twite_error *error) {
  return tw_need_type(node->out_count ? node->out[0] : node->in[1], TW_ORDINARY, error);
}

#define CALL_ROW                                                                                   \
  .attrs_size = sizeof(tw_call_attrs), .inputs = 1, .max_inputs = TW_MANY, .max_outputs = TW_MANY, \
  .flags = TW_OP_EFFECTS | TW_OP_SIZES_ITSELF | TW_OP_PER_CHANNEL

const tw_op tw_op_if = {.name = "If", CALL_ROW, .types = TW_TYPE(BOOL), .check = if_check};
const tw_op tw_op_while = {.name = "While", CALL_ROW, .types = TW_MOVABLE, .check = while_check};
const tw_op tw_op_read_variable = {.name = "ReadVariable",
                                   .inputs = 1,
                                   .outputs = 1,
                                   .flags = TW_OP_EFFECTS | TW_OP_SIZES_ITSELF,
                                   .types = TW_TYPE(I32),
                                   .check = variable_check};
const tw_op tw_op_assign_variable = {.name = "AssignVariable",
                                     .inputs = 2,
                                     .flags = TW_OP_EFFECTS,
                                     .types = TW_TYPE(I32),
                                     .check = variable_check};

twite_status tw_add_variable(tw_module *module, const tw_variable *variable, int32_t *index,
                             twite_error *error) {
  enum { MAX_VARIABLES = 1 << 14 };
  if (module->variable_count == MAX_VARIABLES)
    return tw_fail(error, TWITE_LIMIT, "over the limit of %d variables", MAX_VARIABLES);
  tw_variable *variables =
      tw_region_grow(&module->region, module->variables, module->variable_count, sizeof *variables);
  if (!variables) return tw_no_memory(error);
  module->variables = variables;
  *index = (int32_t)module->variable_count++;
  variables[*index] = *variable;
  return TWITE_OK;
}

static tw_tensor *add_handle(tw_graph *graph, int32_t index) {
  return tw_graph_add_constant(graph, TWITE_I32, &(tw_shape){0}, &index);
}

twite_status tw_add_read_variable(tw_graph *graph, int32_t index, tw_tensor *value,
                                  twite_error *error) {
  tw_tensor *handle = add_handle(graph, index);
  const tw_node node = {.op = &tw_op_read_variable, TW_IN(handle), TW_OUT(value)};
  return tw_graph_add_node(graph, &node, error);
}

twite_status tw_add_assign_variable(tw_graph *graph, int32_t index, tw_tensor *value,
                                    twite_error *error) {
  tw_tensor *handle = add_handle(graph, index);
  const tw_node node = {.op = &tw_op_assign_variable, TW_IN(handle, value)};
  return tw_graph_add_node(graph, &node, error);
}
