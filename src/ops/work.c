#include "ops/work.h"

#include "ops/control/control.h"
#include "ops/move/generate.h"

// A kernel may still go round the other axes of an empty tensor.
static double places(const tw_tensor *tensor) {
  double count = tensor ? 1 : 0;
  for (int axis = 0; tensor && axis < tensor->shape.rank; axis++)
    count *= fmax((double)tensor->shape.dims[axis], 1);
  return count;
}

static double input_places(const tw_node *node, uint32_t inputs) {
  double count = 0;
  for (size_t i = 0; i < node->in_count; i++)
    count += tw_input_in(i, inputs) ? places(node->in[i]) : 1;
  return count;
}

static double all_places(const tw_node *node) {
  double count = input_places(node, tw_has(node, TW_OP_READS_SHAPES) ? 0 : TW_ALL_INPUTS);
  for (size_t i = 0; i < node->out_count; i++) count += places(node->out[i]);
  return count;
}

double tw_node_work(const tw_node *node) {
  const tw_op *op = node->op;
  return all_places(node) + (op->multiplies ? (double)op->multiplies(node) : 0) +
         (op->work ? op->work(node) : 0);
}

double tw_shape_rule_work(const tw_node *node) {
  const double read = input_places(node, node->op->shape_inputs);
  return node->op == &tw_op_unique ? read + node->op->work(node) : read;
}

double tw_quadratic_work(const tw_node *node) { return all_places(node) * all_places(node); }

bool tw_afford(tw_module *module, double work) {
  return work < (double)module->steps_left && tw_spend(&module->steps_left, (uint64_t)work);
}

// A graph with all its calls unfolded. Its depth is 0 until it has been measured.
typedef struct reach {
  size_t depth, nodes;
} reach;

// NOLINTNEXTLINE(misc-no-recursion): it goes at most TW_MAX_NESTING deep.
static twite_status measure(const tw_graph *graph, size_t above, reach *reaches,
                            twite_error *error) {
  reach *own = &reaches[graph->index];
  if (above + tw_max(own->depth, 1) > TW_MAX_NESTING)
    return tw_fail(error, TWITE_LIMIT, "subgraphs nest over the limit, %d", TW_MAX_NESTING);
  if (own->depth) return TWITE_OK;
  reach whole = {1, graph->node_count};
  for (size_t n = 0; n < graph->node_count; n++) {
    const tw_node *node = graph->nodes[n];
    for (size_t i = 0; i < 2 && (node->op == &tw_op_if || node->op == &tw_op_while); i++) {
      const tw_graph *callee = ((const tw_call_attrs *)node->attrs)->graphs[i];
      TW_TRY(measure(callee, above + 1, reaches, error));
      whole.depth = tw_max(whole.depth, reaches[callee->index].depth + 1);
      whole.nodes += reaches[callee->index].nodes;
      if (whole.nodes > TW_MAX_NODES)
        return tw_fail(error, TWITE_LIMIT, "its calls unfold to over the limit of %d nodes",
                       TW_MAX_NODES);
    }
  }
  *own = whole;
  return TWITE_OK;
}

static twite_status check_calls(const tw_module *module, twite_error *error) {
  tw_region scratch = {.heap = module->region.heap};
  reach *reaches = TW_NEW(&scratch, reach, module->graph_count);
  twite_status status = reaches ? TWITE_OK : tw_no_memory(error);
  for (size_t g = 0; g < module->graph_count && !status; g++)
    status = measure(module->graphs[g], 0, reaches, error);
  tw_region_free(&scratch);
  return status;
}

// Scales are gone through one at a time, and so weigh more than their size.
static uint64_t scale_bytes(const tw_tensor *tensor) { return 16 * (uint64_t)tensor->quant.count; }

static uint64_t weight_use(const tw_graph *graph) {
  uint64_t bytes = 0;
  for (size_t t = 0; t < graph->tensor_count; t++) bytes += scale_bytes(graph->tensors[t]);
  for (size_t n = 0; n < graph->node_count; n++) {
    const tw_node *node = graph->nodes[n];
    for (size_t i = 0; i < node->in_count; i++)
      if (node->in[i])
        bytes +=
            scale_bytes(node->in[i]) + (tw_is_constant(node->in[i]) ? tw_bytes(node->in[i]) : 0);
  }
  return bytes;
}

twite_status tw_check_proportions(const tw_module *module, twite_error *error) {
  uint64_t left = tw_weight_use_limit(module->file_bytes);
  for (size_t g = 0; g < module->graph_count; g++)
    if (!tw_spend(&left, weight_use(module->graphs[g])))
      return tw_fail(error, TWITE_LIMIT,
                     "its nodes use its weights more often than the limit for a file of its size");
  return module->graph_count > 1 ? check_calls(module, error) : TWITE_OK;
}
