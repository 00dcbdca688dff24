// Making tensors of the main graph into further outputs, which no rewrite can then remove.
#include "graph/graph.h"

#include <string.h>

static bool is_named(const char *own, const char *name) { return own && strcmp(own, name) == 0; }

// Where a reader gives one name to the steps of an operator, the last of them is its result.
static tw_tensor *find_tensor(const tw_signature *signature, const char *name) {
  const tw_graph *graph = signature->graph;
  for (size_t n = graph->node_count; n-- > 0;)
    for (size_t i = 0; i < graph->nodes[n]->out_count; i++)
      if (strcmp(graph->nodes[n]->out[i]->name, name) == 0) return graph->nodes[n]->out[i];
  for (size_t i = 0; i < graph->input_count; i++)
    if (is_named(graph->inputs[i]->name, name) || is_named(signature->input_names[i], name))
      return graph->inputs[i];
  for (size_t i = 0; i < graph->output_count; i++)
    if (is_named(signature->output_names[i], name)) return graph->outputs[i];
  return NULL;
}

static void *lengthen(tw_region *region, const void *items, size_t count, size_t more,
                      size_t size) {
  void *longer = tw_region_array(region, tw_size_add(count, more), size);
  return longer && items ? memcpy(longer, items, count * size) : longer;
}

twite_status tw_module_keep(tw_module *module, const char *const *names, size_t count,
                            twite_error *error) {
  if (!count || !module->signature_count || module->lacks_nodes) return TWITE_OK;
  tw_region *region = &module->region;
  tw_graph *graph = module->signatures[0].graph;
  const size_t old = graph->output_count;
  graph->outputs = lengthen(region, graph->outputs, old, count, sizeof(tw_tensor *));
  for (size_t s = 0; s < module->signature_count; s++) {
    tw_signature *signature = &module->signatures[s];
    if (signature->graph != graph) continue;
    signature->output_names = lengthen(region, signature->output_names, old, count, sizeof(char *));
    signature->declared_outputs =
        lengthen(region, signature->declared_outputs, old, count, sizeof(tw_tensor));
  }
  if (region->exhausted) return tw_no_memory(error);
  for (size_t i = 0; i < count; i++) {
    tw_tensor *tensor = module->kept ? module->kept[i] : NULL;
    if (!tensor && names[i]) tensor = find_tensor(module->signatures, names[i]);
    if (!tensor)
      return tw_fail(error, TWITE_INVALID, "the main graph computes no tensor named \"%.200s\"",
                     names[i] ? names[i] : "");
    // A file may have several names for one tensor.
    module->signatures[0].output_names[old + i] =
        tw_region_text(region, names[i], strlen(names[i]));
    graph->outputs[graph->output_count++] = tensor;
  }
  return region->exhausted ? tw_no_memory(error) : TWITE_OK;
}
