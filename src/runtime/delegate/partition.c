// Sharing a graph between the CPU and a delegate.
//
// Each node gets the earliest stage that comes no sooner than its inputs': even stages are the
// CPU's, and each odd one is a partition. No edge leads to an earlier stage, so the result is
// acyclic, and no order of the nodes has fewer stages.
#include "runtime/model.h"

#include "ops/verify.h"

// A partition must do this many operations for each byte that crosses its border.
enum { WORK_PER_BYTE = 4 };
enum { GUESSED_DEPTH = 64 }; // Of a product whose shapes are not known yet.

typedef struct stage {
  size_t nodes, first; // `first` is its place in the new order.
  double work, bytes;
  tw_partition *partition;
} stage;

typedef struct tensor_facts {
  size_t stage;
  size_t last_reader; // The last stage that has been found to read it from outside, plus one.
  bool leaves;        // Something outside its stage needs its data.
  bool shape_varies;  // With the data of the run.
} tensor_facts;

typedef struct partitioner {
  tw_host *host;
  tw_graph *graph;
  tw_region scratch;
  twite_value **by_id;
  tensor_facts *facts;
  size_t *stage_of; // By node.
  const char **reasons;
  stage *stages;
  const char *last_reason;
} partitioner;

static twite_status ask_delegate(partitioner *p, const tw_node *node, const char **reason,
                                 twite_error *error) {
  tw_host *host = p->host;
  for (size_t i = 0; i < node->in_count; i++)
    if (node->in[i]) TW_TRY(tw_tensor_settle(node->in[i], host->heap, error));
  tw_view view = tw_view_begin(host->heap, TW_VIEW_RECORDED, p->by_id);
  tw_view_add(&view, node);
  twite_error why;
  const bool has_view = !view.region.exhausted;
  const bool takes =
      has_view && host->delegate.supports(host->context, view.operations[0], tw_error_ask(&why));
  tw_view_free(&view);
  if (!has_view) return tw_no_memory(error);
  if (takes) return TWITE_OK;
  tw_error_answer(TWITE_UNSUPPORTED, &why, NULL);
  if (!p->last_reason || strcmp(p->last_reason, why.message) != 0)
    p->last_reason = tw_region_text(&p->graph->module->region, why.message, strlen(why.message));
  *reason = p->last_reason;
  return *reason ? TWITE_OK : tw_no_memory(error);
}

static bool has_rare_type(tw_tensor *const *tensors, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (tensors[i] && !tw_type_in(tensors[i]->type, TW_ORDINARY | TW_NIBBLES)) return true;
  return false;
}

// Leaves `reason` null if the delegate takes the node.
static twite_status judge(partitioner *p, const tw_node *node, bool shapes_vary,
                          const char **reason, twite_error *error) {
  if (p->host->failure)
    *reason = p->host->failure;
  else if (tw_has(node, TW_OP_EFFECTS))
    *reason = "control flow, variables and custom operators stay on the CPU";
  else if (tw_node_is_dynamic(node))
    *reason = "its output's shape depends on data";
  else if (!node->op->fields)
    *reason = "delegates are not offered this operator";
  else if (has_rare_type(node->in, node->in_count) || has_rare_type(node->out, node->out_count))
    *reason = "delegates are not offered tensors of this type";
  else if (shapes_vary && p->host->delegate.fixed_shapes)
    *reason = "its shapes depend on data, and the delegate needs fixed ones";
  else
    return ask_delegate(p, node, reason, error);
  return TWITE_OK;
}

static twite_status assign_stages(partitioner *p, twite_error *error) {
  size_t last_effect = 0;
  for (size_t n = 0; n < p->graph->node_count; n++) {
    const tw_node *node = p->graph->nodes[n];
    size_t at = tw_has(node, TW_OP_EFFECTS) ? last_effect : 0;
    // A loop or a variable seldom changes its shapes, unlike a search of the data.
    bool varies = tw_node_is_dynamic(node) && !tw_has(node, TW_OP_SIZES_ITSELF);
    for (size_t i = 0; i < node->in_count; i++) {
      if (!node->in[i]) continue;
      at = tw_max(at, p->facts[node->in[i]->id].stage);
      varies |= p->facts[node->in[i]->id].shape_varies;
    }
    // One that runs at resize can stand anywhere, and so cuts nothing.
    if (!tw_node_runs_at_resize(node)) {
      TW_TRY(judge(p, node, varies, &p->reasons[n], error));
      at += at % 2 != !p->reasons[n];
    }
    if (tw_has(node, TW_OP_EFFECTS)) last_effect = at;
    p->stage_of[n] = at;
    p->stages[at].nodes++;
    for (size_t i = 0; i < node->out_count; i++)
      p->facts[node->out[i]->id] = (tensor_facts){at, .shape_varies = varies};
  }
  return TWITE_OK;
}

// An operator can count its products only once its shape rule has passed.
static double work_of(const tw_node *node) {
  if (tw_has(node, TW_OP_VIEW)) return 0;
  double elements = 0;
  for (size_t i = 0; i < node->out_count; i++) elements += (double)tw_elements(node->out[i]);
  if (!node->op->multiplies) return fmax(elements, (double)tw_elements(node->in[0]));
  tw_shape recorded[4];
  bool can_count = node->out_count <= TW_LENGTH(recorded);
  for (size_t i = 0; i < node->in_count; i++)
    if (node->in[i] && tw_input_in(i, node->op->shape_inputs))
      can_count &= tw_is_constant(node->in[i]);
  if (!can_count) return elements * GUESSED_DEPTH;
  for (size_t i = 0; i < node->out_count; i++) recorded[i] = node->out[i]->shape;
  const double work =
      tw_node_resize(node, NULL) ? elements * GUESSED_DEPTH : (double)node->op->multiplies(node);
  for (size_t i = 0; i < node->out_count; i++) node->out[i]->shape = recorded[i];
  return elements + work;
}

// A stable counting sort.
static twite_status sort_by_stage(partitioner *p, size_t stage_count, size_t **order,
                                  twite_error *error) {
  *order = TW_NEW(&p->scratch, size_t, p->graph->node_count);
  if (!*order) return tw_no_memory(error);
  for (size_t s = 1; s < stage_count; s++)
    p->stages[s].first = p->stages[s - 1].first + p->stages[s - 1].nodes;
  for (size_t n = 0; n < p->graph->node_count; n++) (*order)[p->stages[p->stage_of[n]].first++] = n;
  return TWITE_OK;
}

// Whether this is the first time that the tensor is found to enter the stage.
static bool enters(partitioner *p, const tw_tensor *tensor, size_t at) {
  tensor_facts *facts = &p->facts[tensor->id];
  if (tensor->timing != TW_AT_RUN || facts->stage == at || facts->last_reader == at + 1)
    return false;
  facts->last_reader = at + 1;
  return true;
}

static void leave(partitioner *p, const tw_tensor *tensor) {
  tensor_facts *facts = &p->facts[tensor->id];
  if (tensor->timing != TW_AT_RUN || facts->leaves) return;
  facts->leaves = true;
  p->stages[facts->stage].bytes += (double)tw_bytes(tensor);
}

static void weigh(partitioner *p, const size_t *order) {
  for (size_t k = 0; k < p->graph->node_count; k++) {
    const tw_node *node = p->graph->nodes[order[k]];
    const size_t at = p->stage_of[order[k]];
    if (tw_node_runs_at_resize(node)) continue;
    if (at % 2) p->stages[at].work += work_of(node);
    for (size_t i = 0; i < node->in_count; i++) {
      if (!node->in[i] || !enters(p, node->in[i], at)) continue;
      p->stages[at].bytes += (double)tw_bytes(node->in[i]);
      leave(p, node->in[i]);
    }
  }
  for (size_t i = 0; i < p->graph->output_count; i++) leave(p, p->graph->outputs[i]);
}

static bool append(tw_region *region, tw_tensor ***list, size_t *count, tw_tensor *tensor) {
  tw_tensor **grown = tw_region_grow(region, *list, *count, sizeof(tw_tensor *));
  if (!grown) return false;
  *list = grown;
  grown[(*count)++] = tensor;
  return true;
}

static twite_status join(partitioner *p, tw_node *node, size_t at, twite_error *error) {
  tw_host *host = p->host;
  tw_region *region = &p->graph->module->region;
  if (!p->stages[at].partition) {
    tw_partition **list =
        tw_region_grow(region, host->partitions, host->partition_count, sizeof(void *));
    tw_partition *made = TW_NEW(region, tw_partition, 1);
    if (!list || !made) return tw_no_memory(error);
    host->partitions = list;
    made->index = host->partition_count;
    list[host->partition_count++] = p->stages[at].partition = made;
  }
  tw_partition *partition = node->partition = p->stages[at].partition;
  partition->node_count++;
  bool has_room = true;
  for (size_t i = 0; i < node->in_count; i++)
    if (node->in[i] && enters(p, node->in[i], at))
      has_room &= append(region, &partition->inputs, &partition->input_count, node->in[i]);
  for (size_t i = 0; i < node->out_count; i++)
    if (p->facts[node->out[i]->id].leaves)
      has_room &= append(region, &partition->outputs, &partition->output_count, node->out[i]);
  return has_room ? TWITE_OK : tw_no_memory(error);
}

static twite_status place(partitioner *p, size_t n, twite_error *error) {
  tw_host *host = p->host;
  tw_node *node = p->graph->nodes[n];
  const stage *own = &p->stages[p->stage_of[n]];
  const char *reason = p->reasons[n];
  if (!reason && !host->asked.all_partitions && own->work < WORK_PER_BYTE * own->bytes)
    reason = "copying its partition's inputs and outputs would cost more than the work";
  if (!reason) TW_TRY(join(p, node, p->stage_of[n], error));
  tw_place *places =
      tw_region_grow(&p->graph->module->region, host->places, host->place_count, sizeof *places);
  if (!places) return tw_no_memory(error);
  host->places = places;
  places[host->place_count++] = (tw_place){.op = node->op->name,
                                           .name = tw_node_name(node),
                                           .reason = reason,
                                           .partition = node->partition};
  return TWITE_OK;
}

static twite_status partition_graph(partitioner *p, twite_error *error) {
  tw_graph *graph = p->graph;
  const size_t count = graph->node_count, stage_count = count + 1;
  p->by_id = TW_NEW(&p->scratch, twite_value *, graph->tensor_count);
  p->facts = TW_NEW(&p->scratch, tensor_facts, graph->tensor_count);
  p->stage_of = TW_NEW(&p->scratch, size_t, count);
  p->reasons = TW_NEW(&p->scratch, const char *, count);
  p->stages = TW_NEW(&p->scratch, stage, stage_count);
  tw_node **sorted = TW_NEW(&p->scratch, tw_node *, count);
  if (p->scratch.exhausted) return tw_no_memory(error);
  size_t *order;
  TW_TRY(assign_stages(p, error));
  TW_TRY(sort_by_stage(p, stage_count, &order, error));
  weigh(p, order);
  for (size_t t = 0; t < graph->tensor_count; t++) p->facts[t].last_reader = 0;
  const size_t earlier = p->host->partition_count;
  for (size_t k = 0; k < count; k++) {
    sorted[k] = graph->nodes[order[k]];
    if (!tw_node_runs_at_resize(sorted[k])) TW_TRY(place(p, order[k], error));
  }
  if (p->host->partition_count > earlier) memcpy(graph->nodes, sorted, count * sizeof(tw_node *));
  return TWITE_OK;
}

twite_status tw_partition_module(tw_host *host, tw_module *module, twite_error *error) {
  for (size_t g = 0; g < module->graph_count; g++) {
    partitioner p = {host, module->graphs[g], .scratch.heap = host->heap};
    const twite_status status = partition_graph(&p, error);
    tw_region_free(&p.scratch);
    TW_TRY(status);
  }
  if (host->is_open && !host->partition_count)
    tw_host_log(host, TWITE_LOG_WARNING, "delegate %s takes no node, so the CPU runs the model%s%s",
                host->delegate.name, host->place_count ? ". The first node's reason: " : "",
                host->place_count ? host->places[0].reason : "");
  return TWITE_OK;
}
