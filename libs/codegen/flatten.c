// Copies a graph with every shape fixed. What follows from shapes and constants alone is computed
// now, which also unrolls loops and chooses branches. A copy with `free_rank` has an unknown shape,
// because something before it was refused.
#include "generator.h"

#include "ops/control/control.h"
#include "ops/verify.h"
#include "ops/work.h"

#include <string.h>

enum { MOST_NODES = 1 << 16 };

static void copy_graph(cg *g, const tw_graph *graph, tw_tensor *const *inputs, tw_tensor **outputs);

static tw_tensor *copy_of(cg *g, tw_tensor **copies, const tw_tensor *tensor) {
  if (!tensor) return NULL;
  if (copies[tensor->id]) return copies[tensor->id];
  tw_tensor *copy = copies[tensor->id] = cg_need(g, tw_graph_add_like(g->graph, tensor));
  copy->free_rank = !tw_is_constant(tensor);
  copy->free_dims = 0;
  if (tw_is_constant(tensor)) {
    copy->timing = TW_CONSTANT;
    copy->data = tensor->data;
  }
  return copy;
}

static bool is_decided(const tw_tensor *condition) {
  return condition && tw_is_constant(condition) && tw_elements(condition) == 1;
}

// NOLINTNEXTLINE(misc-no-recursion): the verifier has bounded the depth of calls.
static bool unroll(cg *g, const tw_node *call, tw_tensor **values, tw_tensor **results) {
  if (call->op == &tw_op_if) {
    if (!is_decided(values[0])) return false;
    copy_graph(g, tw_callee(call, tw_float_at(values[0], 0) == 0), values + 1, results);
    return true;
  }
  for (;;) {
    tw_tensor *goes_on = NULL;
    copy_graph(g, tw_callee(call, 0), values, &goes_on);
    if (!is_decided(goes_on) || ++g->module.nodes_added > MOST_NODES) return false;
    if (tw_float_at(goes_on, 0) == 0) break;
    copy_graph(g, tw_callee(call, 1), values, results);
    memcpy((void *)values, (void *)results, call->out_count * sizeof(tw_tensor *));
  }
  memcpy((void *)results, (void *)values, call->out_count * sizeof(tw_tensor *));
  return true;
}

static cg_variable *variable_of(cg *g, const tw_node *node) {
  if (!is_decided(node->in[0])) return NULL;
  const uint64_t index = (uint64_t)tw_int_at(node->in[0], 0);
  return index < g->variable_count ? &g->variables[index] : NULL;
}

static const char *size_variable(cg *g, const tw_node *node, bool is_initializer) {
  cg_variable *variable = variable_of(g, node);
  if (!variable) return "its variable is chosen during the run";
  const bool reads = node->op == &tw_op_read_variable;
  tw_tensor *value = reads ? node->out[0] : node->in[1];
  if (!reads && !variable->start) {
    if (is_initializer && !tw_is_constant(value)) return "its first value is not a constant";
    variable->start = value;
  }
  if (!variable->start) return "its variable has no first value";
  if (value->type != variable->start->type) return "its variable changes type";
  if (reads) value->shape = variable->start->shape;
  if (!tw_shape_equal(&value->shape, &variable->start->shape)) return "its variable changes shape";
  if (!reads && is_initializer && tw_is_constant(value)) variable->start = value;
  return NULL;
}

// Gives null once the outputs have shapes, or else why they have none.
static const char *size_or_fold(cg *g, tw_node *node) {
  if (node->op == &tw_op_read_variable || node->op == &tw_op_assign_variable)
    return size_variable(g, node, !g->graph->inputs);
  bool is_constant = !tw_has(node, TW_OP_EFFECTS);
  for (size_t i = 0; i < node->in_count; i++) {
    if (!node->in[i] || tw_is_constant(node->in[i])) continue;
    if (tw_input_in(i, node->op->shape_inputs)) return "the shape of its result depends on data";
    is_constant &= tw_has(node, TW_OP_READS_SHAPES);
  }
  if (tw_has(node, TW_OP_SIZES_ITSELF)) return "the shape of its result depends on data";
  cg_try(g, tw_at_node(node, tw_node_check(node, &g->heap, g->error), g->error));
  cg_try(g, tw_at_node(node, tw_node_resize(node, g->error), g->error));
  for (size_t i = 0; i < node->out_count; i++)
    if (tw_bytes(node->out[i]) > CG_MOST_BYTES) return "its result is too large";
  if (!is_constant || !tw_afford(&g->module, tw_node_work(node))) return NULL;
  cg_try(g, tw_node_evaluate(node, &g->heap, g->error));
  for (size_t i = 0; i < node->out_count; i++) node->out[i]->timing = TW_CONSTANT;
  node->op = NULL;
  return NULL;
}

// NOLINTNEXTLINE(misc-no-recursion)
static void copy_node(cg *g, const tw_node *original, tw_tensor **copies) {
  tw_node copy = *original;
  copy.in = CG_NEW(g, tw_tensor *, copy.in_count);
  copy.out = CG_NEW(g, tw_tensor *, copy.out_count);
  bool has_shapes = true;
  for (size_t i = 0; i < copy.in_count; i++) {
    copy.in[i] = copy_of(g, copies, original->in[i]);
    has_shapes &= !copy.in[i] || !copy.in[i]->free_rank;
  }
  if (copy.op == &tw_op_if || copy.op == &tw_op_while) {
    if (unroll(g, original, copy.in, copy.out))
      for (size_t i = 0; i < copy.out_count; i++) copies[original->out[i]->id] = copy.out[i];
    else if (has_shapes)
      cg_refuse(g, original, "its condition depends on data, or it has too many turns");
    return;
  }
  if (!has_shapes) {
    if (!cg_knows(copy.op) && !tw_has(&copy, TW_OP_READS_SHAPES)) cg_refuse(g, original, NULL);
    return;
  }
  for (size_t i = 0; i < copy.out_count; i++) copy.out[i] = copy_of(g, copies, original->out[i]);
  cg_try(g, tw_graph_add_node(g->graph, &copy, g->error));
  tw_node *node = g->graph->nodes[g->graph->node_count - 1];
  const char *reason = size_or_fold(g, node);
  for (size_t i = 0; i < copy.out_count; i++) copy.out[i]->free_rank = reason;
  if (reason) cg_refuse(g, original, cg_knows(copy.op) ? reason : NULL);
  if (reason) node->op = NULL;
}

// NOLINTNEXTLINE(misc-no-recursion)
static void copy_graph(cg *g, const tw_graph *graph, tw_tensor *const *inputs,
                       tw_tensor **outputs) {
  tw_tensor **copies = CG_NEW(g, tw_tensor *, graph->tensor_count);
  for (size_t i = 0; inputs && i < graph->input_count; i++)
    copies[graph->inputs[i]->id] = inputs[i];
  for (size_t n = 0; n < graph->node_count; n++) copy_node(g, graph->nodes[n], copies);
  for (size_t i = 0; outputs && i < graph->output_count; i++)
    outputs[i] = copy_of(g, copies, graph->outputs[i]);
}

// A free first axis is taken to be a batch of one.
static tw_tensor *fix_input(cg *g, const tw_tensor *declared) {
  tw_tensor *input = cg_need(g, tw_graph_add_like(g->graph, declared));
  if (input->free_dims & 1 && input->shape.rank > 1) {
    input->shape.dims[0] = 1;
    input->free_dims &= 0xFE;
  }
  cg_text axes = {0};
  for (int axis = 0; axis < input->shape.rank; axis++)
    if (input->free_dims >> axis & 1) cg_print(g, &axes, "%s %d", axes.size ? "," : "", axis);
  const char *reason = input->container.kind ? "it is a sequence or is optional"
                       : input->free_rank    ? "its rank is left free"
                       : axes.size ? cg_format(g, "it is left free along axis%s", axes.bytes)
                       : tw_bytes(input) > CG_MOST_BYTES ? "it is too large"
                                                         : NULL;
  input->free_rank = reason;
  if (reason)
    CG_APPEND(g, cg_refusal, g->refusals, g->refusal_count,
              (cg_refusal){cg_format(g, "input \"%.200s\": %s", input->name, reason), 0});
  return input;
}

void cg_flatten(cg *g, const tw_graph *graph) {
  const tw_module *module = graph->module;
  tw_graph *flat = g->graph = cg_need(g, tw_module_add_graph(&g->module));
  g->module.file_bytes = module->file_bytes;
  g->module.steps_left = tw_folding_limit(module->file_bytes);
  g->variable_count = module->variable_count;
  g->variables = CG_NEW(g, cg_variable, g->variable_count);
  for (size_t i = 0; i < g->variable_count; i++)
    if (module->variables[i].starts_as_zero) g->variables[i].start = &module->variables[i].like;
  for (size_t i = 0; i < module->initializer_count; i++)
    copy_graph(g, module->initializers[i], NULL, NULL);
  for (size_t n = 0; n < flat->node_count; n++) {
    const tw_node *node = flat->nodes[n];
    if (node->op == &tw_op_assign_variable && !tw_is_constant(node->in[1]))
      cg_refuse(g, node, "its first value is not a constant");
    flat->nodes[n]->op = NULL;
  }

  flat->input_count = graph->input_count;
  flat->output_count = graph->output_count;
  flat->inputs = CG_NEW(g, tw_tensor *, flat->input_count);
  flat->outputs = CG_NEW(g, tw_tensor *, flat->output_count);
  for (size_t i = 0; i < flat->input_count; i++) flat->inputs[i] = fix_input(g, &g->ends[i]);
  copy_graph(g, graph, flat->inputs, flat->outputs);
  tw_graph_link(flat);
}
