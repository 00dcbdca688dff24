#include "graph/graph.h"

#include "base/arith.h"

#include <string.h>

void tw_module_free(tw_module *module) {
  for (size_t g = 0; g < module->graph_count; g++)
    for (size_t t = 0; t < module->graphs[g]->tensor_count; t++)
      tw_buffer_free(&module->graphs[g]->tensors[t]->owned, module->region.heap);
  for (size_t i = 0; i < module->file_count; i++) tw_unmap(&module->files[i].mapping);
  tw_region_free(&module->region);
}

twite_status tw_module_add_string(tw_module *module, const void *bytes, size_t size, uint32_t *id,
                                  twite_error *error) {
  if (!tw_spend(&module->steps_left, 1 + size / 8))
    return tw_fail(error, TWITE_LIMIT, "it has too many strings for its size");
  return tw_strings_add(&module->strings, &module->region, bytes, size, id, error);
}

twite_status tw_module_tally(tw_module *module, const char *name, twite_error *error) {
  tw_spend(&module->steps_left, module->tally_count * (1 + strlen(name) / 32));
  for (size_t i = 0; i < module->tally_count; i++) {
    if (strcmp(module->tallies[i].name, name) != 0) continue;
    module->tallies[i].nodes++;
    return TWITE_OK;
  }
  if (module->tally_count == TW_MAX_KINDS)
    return tw_fail(error, TWITE_LIMIT, "over the limit of %d kinds of operator", TW_MAX_KINDS);
  tw_tally *tallies =
      tw_region_grow(&module->region, module->tallies, module->tally_count, sizeof *tallies);
  if (!tallies) return tw_no_memory(error);
  module->tallies = tallies;
  tallies[module->tally_count++] = (tw_tally){name, 1};
  return TWITE_OK;
}

tw_graph *tw_module_add_graph(tw_module *module) {
  tw_graph **graphs =
      tw_region_grow(&module->region, module->graphs, module->graph_count, sizeof(tw_graph *));
  tw_graph *graph = TW_NEW(&module->region, tw_graph, 1);
  if (!graphs || !graph) return NULL;
  *graph = (tw_graph){.module = module, .index = module->graph_count};
  module->graphs = graphs;
  graphs[module->graph_count++] = graph;
  return graph;
}

tw_tensor *tw_graph_add_tensor(tw_graph *graph, const char *name, twite_type type) {
  tw_region *region = &graph->module->region;
  tw_tensor **tensors =
      tw_region_grow(region, graph->tensors, graph->tensor_count, sizeof(tw_tensor *));
  tw_tensor *tensor = TW_NEW(region, tw_tensor, 1);
  if (!tensors || !tensor) return NULL;
  *tensor = (tw_tensor){.name = name, .type = type, .id = (uint32_t)graph->tensor_count};
  graph->tensors = tensors;
  tensors[graph->tensor_count++] = tensor;
  return tensor;
}

tw_tensor *tw_graph_add_like(tw_graph *graph, const tw_tensor *like) {
  tw_tensor *tensor = like ? tw_graph_add_tensor(graph, like->name, like->type) : NULL;
  if (!tensor) return NULL;
  tensor->shape = like->shape;
  tensor->quant = like->quant;
  tensor->free_dims = like->free_dims;
  tensor->free_rank = like->free_rank;
  tensor->container = like->container;
  return tensor;
}

tw_tensor *tw_graph_add_constant(tw_graph *graph, twite_type type, const tw_shape *shape,
                                 const void *data) {
  tw_tensor *tensor = tw_graph_add_tensor(graph, "", type);
  if (!tensor) return NULL;
  tensor->shape = *shape;
  tensor->timing = TW_CONSTANT;
  tw_region *region = &graph->module->region;
  tensor->data = data ? tw_region_copy(region, data, tw_bytes(tensor))
                      : tw_region_array(region, tw_bytes(tensor), 1);
  return tensor->data ? tensor : NULL;
}

tw_tensor *tw_graph_add_ints(tw_graph *graph, const int64_t *values, size_t count) {
  return tw_graph_add_constant(graph, TWITE_I64, &(tw_shape){1, {(int64_t)count}}, values);
}

static tw_tensor **copy_list(tw_region *region, tw_tensor **list, size_t count, size_t room) {
  tw_tensor **copy = TW_NEW(region, tw_tensor *, tw_max(count, room));
  for (size_t i = 0; copy && i < count; i++) copy[i] = list[i];
  return copy;
}

twite_status tw_graph_add_node(tw_graph *graph, const tw_node *node, twite_error *error) {
  tw_region *region = &graph->module->region;
  const tw_op *op = node->op;
  if (++graph->module->nodes_added > TW_MAX_NODES)
    return tw_fail(error, TWITE_LIMIT, "over the limit of %d nodes", TW_MAX_NODES);
  tw_node **nodes = tw_region_grow(region, graph->nodes, graph->node_count, sizeof(tw_node *));
  tw_node *copy = tw_region_copy(region, node, sizeof *node);
  if (!nodes || !copy) return tw_no_memory(error);
  copy->attrs = node->attrs ? tw_region_copy(region, node->attrs, op->attrs_size)
                            : tw_region_array(region, 1, op->attrs_size);
  const size_t room = op->max_inputs == TW_MANY ? 0 : op->max_inputs;
  copy->in = copy_list(region, node->in, node->in_count, room);
  copy->in_count = tw_max(node->in_count, room);
  copy->out = copy_list(region, node->out, node->out_count, 0);
  if (node->clamp.low == 0 && node->clamp.high == 0) copy->clamp = TW_NO_CLAMP;
  if (!node->origin) copy->origin = op->name;
  if (region->exhausted) return tw_no_memory(error);
  graph->nodes = nodes;
  nodes[graph->node_count++] = copy;
  return TWITE_OK;
}

void tw_graph_link(tw_graph *graph) {
  for (size_t t = 0; t < graph->tensor_count; t++) {
    graph->tensors[t]->uses = 0;
    graph->tensors[t]->producer = NULL;
  }
  size_t kept = 0;
  for (size_t n = 0; n < graph->node_count; n++) {
    tw_node *node = graph->nodes[n];
    if (!node->op) continue;
    graph->nodes[kept++] = node;
    for (size_t i = 0; i < node->in_count; i++)
      if (node->in[i]) node->in[i]->uses++;
    for (size_t i = 0; i < node->out_count; i++) node->out[i]->producer = node;
  }
  graph->node_count = kept;
  for (size_t i = 0; i < graph->output_count; i++) graph->outputs[i]->uses++;
}

const char *tw_node_name(const tw_node *node) {
  return node->out_count && node->out[0] ? node->out[0]->name : "";
}

twite_status tw_at_node(const tw_node *node, twite_status status, twite_error *error) {
  if (status) tw_error_prefix(error, "%s \"%.200s\"", node->origin, tw_node_name(node));
  return status;
}
