#include "train/graph/tape.h"

void tr_tape_begin(tr_tape *tape, twite_trainer *trainer, tw_graph *graph, twite_error *error) {
  *tape = (tr_tape){
      .op = {.workspace = &tape->workspace, .label = &tape->label, .graph = graph, .error = error},
      .workspace.temporary.heap = graph->module->region.heap,
      .label = {"the loss", ""},
      .trainer = trainer,
      .parameters = graph->inputs + twite_model_input_count(trainer->described, 0)};
  graph->module->steps_left = UINT64_MAX; // The file has passed its limits, and this work is ours.
}

twite_status tr_tape_end(tr_tape *tape) {
  tw_forget_hints(tape->op.graph->module);
  tw_region_free(&tape->workspace.temporary);
  return tape->op.status;
}

void tr_label_as(tr_tape *tape, const tw_node *node) {
  tape->label = (tw_label){node->origin, tw_node_name(node)};
}

// Whole numbers and truths have no gradient. Quantised values stand for reals, and so stay on the
// path, to be refused.
static bool is_smooth(const tw_tensor *tensor) {
  return tw_type_in(tensor->type, TW_FLOATS | TW_MINIFLOATS | TW_TYPE(C64)) ||
         tw_is_quantized(tensor) || tensor->container.kind;
}

bool tr_mark_path(tr_tape *tape) {
  tw_builder *op = &tape->op;
  const tw_graph *graph = op->graph;
  tape->notes = tw_build_allocate(op, graph->tensor_count, sizeof(tr_note));
  if (op->status) return false;
  tape->note_count = graph->tensor_count;
  tw_graph_link(op->graph);
  for (size_t i = 0; i < tape->trainer->parameters.count; i++)
    *tr_note_of(op, tape->parameters[i]) =
        (tr_note){.is_on_path = true,
                  .parameter = &tape->trainer->parameters.list[i],
                  .uses_left = tape->parameters[i]->uses};
  for (size_t n = 0; n < graph->node_count; n++) {
    const tw_node *node = graph->nodes[n];
    bool varies = false;
    for (size_t i = 0; i < node->in_count; i++) varies |= tr_wants(op, node->in[i]);
    for (size_t i = 0; i < node->out_count && varies; i++)
      tr_note_of(op, node->out[i])->is_on_path = is_smooth(node->out[i]);
  }
  return true;
}
