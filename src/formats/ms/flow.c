// The order of the nodes. A subgraph may end by calling a PartialFusion, which names another with
// its arguments, or a Switch between two. A loop is a head that switches between a body, which ends
// by calling the head again, and the rest of the model. Any other Switch is between two branches,
// which end by calling the same subgraph.
#include "formats/ms/scope.h"

#include "ops/check.h"
#include "ops/control/control.h"

enum { PARTIAL_SUBGRAPH };
enum { MAX_WALKS = 4096 };

typedef struct jump {
  size_t subgraph;
  tw_fb_vector arguments;
} jump;

// How a subgraph ends: with no jump, one, or a choice by `condition` of the first or the second.
typedef struct ending {
  size_t ways;
  jump jumps[2];
  tw_fb_vector condition;
} ending;

static int tag_of(tw_fb_table node) {
  return tw_fb_u8(tw_fb_child(node, NODE_PRIMITIVE), PRIMITIVE_TAG, 0);
}

static tw_fb_table options_of(tw_fb_table node) {
  return tw_fb_child(tw_fb_child(node, NODE_PRIMITIVE), PRIMITIVE_OPTIONS);
}

static tw_fb_vector list_of(const tw_ms_reader *r, size_t subgraph, size_t slot) {
  return tw_fb_list(tw_fb_table_at(r->subgraphs, subgraph), slot, 4);
}

static tw_fb_table node_at(const tw_ms_reader *r, tw_fb_vector order, size_t place) {
  return tw_fb_table_at(r->nodes, (size_t)tw_fb_uint_at(order, place));
}

// The node of `order` that gives an input of `reader`; absent if there is none.
static tw_fb_table source_of(const tw_ms_reader *r, tw_fb_vector order, tw_fb_table reader,
                             size_t input) {
  const tw_fb_vector inputs = tw_fb_list(reader, NODE_INPUTS, 4);
  for (size_t place = 0; place < order.count && input < inputs.count && !r->file.damaged; place++) {
    const tw_fb_vector outputs = tw_fb_list(node_at(r, order, place), NODE_OUTPUTS, 4);
    if (outputs.count && tw_fb_uint_at(outputs, 0) == tw_fb_uint_at(inputs, input))
      return node_at(r, order, place);
  }
  return (tw_fb_table){reader.file};
}

static bool read_jump(const tw_ms_reader *r, tw_fb_table partial, jump *to) {
  const uint64_t subgraph = (uint64_t)tw_fb_i64(options_of(partial), PARTIAL_SUBGRAPH, 0);
  *to = (jump){(size_t)subgraph, tw_fb_list(partial, NODE_INPUTS, 4)};
  return tag_of(partial) == TW_MS_PARTIAL && subgraph < r->subgraphs.count &&
         list_of(r, to->subgraph, SUBGRAPH_INPUTS).count == to->arguments.count;
}

static ending ending_of(const tw_ms_reader *r, size_t subgraph) {
  const tw_fb_vector order = list_of(r, subgraph, SUBGRAPH_NODES);
  ending end = {0};
  if (order.count == 0 || tag_of(node_at(r, order, order.count - 1)) != TW_MS_CALL) return end;
  const tw_fb_table callee = source_of(r, order, node_at(r, order, order.count - 1), 0);
  end.condition = tw_fb_list(callee, NODE_INPUTS, 4);
  if (read_jump(r, callee, &end.jumps[0]))
    end.ways = 1;
  else if (tag_of(callee) == TW_MS_SWITCH &&
           read_jump(r, source_of(r, order, callee, 1), &end.jumps[0]) &&
           read_jump(r, source_of(r, order, callee, 2), &end.jumps[1]))
    end.ways = 2;
  return end;
}

// Whether `goal` is reached from `at` on, by the last way of each ending. That leaves any loop.
static bool leads_to(const tw_ms_reader *r, size_t at, size_t goal) {
  for (size_t steps = 0; at != goal && steps < r->subgraphs.count && !r->file.damaged; steps++) {
    const ending end = ending_of(r, at);
    if (end.ways == 0) break;
    at = end.jumps[end.ways - 1].subgraph;
  }
  return at == goal;
}

// Whether its first way leads back to it. A loop on that way is left by its second.
static bool is_loop_head(const tw_ms_reader *r, size_t head, const ending *end) {
  return end->ways == 2 && end->jumps[0].subgraph != head &&
         leads_to(r, end->jumps[0].subgraph, head);
}

// The first subgraph that both ways of an ending lead to, or SIZE_MAX.
static size_t meeting_of(const tw_ms_reader *r, const ending *fork) {
  size_t at = fork->jumps[0].subgraph;
  for (size_t steps = 0; steps < r->subgraphs.count && !r->file.damaged; steps++) {
    if (leads_to(r, fork->jumps[1].subgraph, at)) return at;
    const ending end = ending_of(r, at);
    if (end.ways == 0) break;
    at = end.jumps[end.ways - 1].subgraph;
  }
  return SIZE_MAX;
}

// For a node that is part of an ending, and so has no builder.
static twite_status check_ending(const tw_ms_reader *r, tw_fb_table node) {
  const int tag = tag_of(node);
  const size_t inputs = tw_fb_list(node, NODE_INPUTS, 4).count;
  if (tag != TW_MS_PARTIAL && inputs > (tag == TW_MS_SWITCH ? 3U : 1U))
    return tw_fail(r->error, TWITE_UNSUPPORTED, "a %s has %zu inputs",
                   tag == TW_MS_SWITCH ? "Switch" : "Call", inputs);
  uint32_t used = tag == TW_MS_PARTIAL ? TW_FB_SLOT(PARTIAL_SUBGRAPH) : 0;
  tw_fb_table options = options_of(node);
  options.slots_read = &used;
  TW_TRY(tw_ms_check_node(node, r->error));
  return tw_ms_check_options(tag, options, r->error);
}

// If its ending is `understood` that is left out; otherwise it is refused like any unknown node.
static twite_status read_nodes(tw_ms_reader *r, size_t subgraph, bool understood) {
  const tw_fb_vector order = list_of(r, subgraph, SUBGRAPH_NODES);
  if (r->walks_left-- == 0)
    return tw_fail(r->error, TWITE_LIMIT, "its subgraphs are entered over %d times", MAX_WALKS);
  TW_TRY(tw_fb_check_fields(tw_fb_table_at(r->subgraphs, subgraph), "SubGraph",
                            TW_FB_FIRST(SUBGRAPH_FIELDS), r->error));
  for (size_t place = 0; place < order.count && !r->file.damaged; place++) {
    if (tw_fb_uint_at(order, place) >= r->nodes.count)
      return tw_fail(r->error, TWITE_INVALID, "a node index is out of range: the file has %zu",
                     r->nodes.count);
    const int tag = tag_of(node_at(r, order, place));
    const bool ends = tag == TW_MS_PARTIAL || tag == TW_MS_SWITCH ||
                      (tag == TW_MS_CALL && place + 1 == order.count);
    const tw_fb_table node = node_at(r, order, place);
    TW_TRY(ends && understood ? check_ending(r, node)
                              : tw_ms_read_node(r, (size_t)tw_fb_uint_at(order, place)));
  }
  return TWITE_OK;
}

// Gives null for those that are moot.
static twite_status gather(tw_ms_reader *r, tw_fb_vector indices, tw_region *region,
                           tw_tensor ***values) {
  *values = TW_NEW(region, tw_tensor *, indices.count);
  if (!*values) return tw_no_memory(r->error);
  for (size_t i = 0, index; i < indices.count; i++) {
    TW_TRY(tw_ms_index_at(r, indices, i, &index));
    TW_TRY(tw_ms_value_at(r, index, (tw_ms_use){0}, &(*values)[i]));
  }
  return TWITE_OK;
}

static twite_status bind(tw_ms_reader *r, size_t subgraph, tw_tensor *const *values) {
  const tw_fb_vector inputs = list_of(r, subgraph, SUBGRAPH_INPUTS);
  for (size_t i = 0, index; i < inputs.count; i++) {
    TW_TRY(tw_ms_index_at(r, inputs, i, &index));
    r->values[index] = (tw_ms_value){values[i], r->graph, .is_moot = !values[i]};
  }
  return TWITE_OK;
}

// Tensors of the current graph like the `first` values, whose extents may change.
static tw_tensor **add_alike(tw_ms_reader *r, tw_tensor *const *first, size_t count) {
  tw_tensor **list = TW_NEW(&r->graph->module->region, tw_tensor *, count);
  for (size_t i = 0; list && i < count; i++) {
    list[i] = tw_graph_add_like(r->graph, first[i]);
    if (!list[i]) return NULL;
    tw_build_loosen(list[i]);
  }
  return list;
}

static bool has_stopped(const tw_ms_reader *r) { return r->work.refused || r->file.damaged; }

static twite_status check_depth(const tw_ms_reader *r) {
  if (r->depth < TW_MAX_NESTING) return TWITE_OK;
  return tw_fail(r->error, TWITE_LIMIT, "loops and branches nest over the limit, %d",
                 TW_MAX_NESTING);
}

// Makes the current graph a new one, which takes values like these.
static twite_status begin_graph(tw_ms_reader *r, tw_tensor *const *values, size_t count) {
  tw_graph *graph = tw_module_add_graph(r->graph->module);
  if (!graph) return tw_no_memory(r->error);
  r->graph = graph;
  graph->inputs = add_alike(r, values, count);
  if (!graph->inputs) return tw_no_memory(r->error);
  graph->input_count = count;
  return TWITE_OK;
}

static twite_status add_call(tw_ms_reader *r, tw_node call) {
  if (!call.out) return tw_no_memory(r->error);
  call.origin = "Call";
  TW_TRY(tw_module_tally(r->graph->module, call.origin, r->error));
  return tw_graph_add_node(r->graph, &call, r->error);
}

// A list that enters a loop blank takes the type and rank that the body gives it. If any does, the
// graphs from `first_graph` on are emptied, so that the loop can be read again.
static twite_status type_lists(tw_ms_reader *r, size_t head, tw_tensor **values,
                               const tw_graph *body, size_t first_graph, bool *has_changed) {
  const tw_label label = {.kind = "Call", .name = "list"};
  tw_builder op = tw_ms_builder(r, &label);
  const tw_fb_vector inputs = list_of(r, head, SUBGRAPH_INPUTS);
  *has_changed = false;
  for (size_t i = 0; i < body->output_count; i++) {
    const tw_tensor *result = body->outputs[i];
    if (values[i]->type != TWITE_BOOL || result->type == TWITE_BOOL ||
        !tw_ms_is_list(tw_fb_table_at(r->tensors, (size_t)tw_fb_uint_at(inputs, i))))
      continue;
    values[i] = tw_ms_typed_list(&op, values[i], result->type, tw_known_rank(result));
    *has_changed = true;
  }
  const tw_module *module = r->graph->module;
  for (size_t g = first_graph; *has_changed && g < module->graph_count; g++)
    module->graphs[g]->node_count = module->graphs[g]->input_count =
        module->graphs[g]->output_count = 0;
  return op.status;
}

// NOLINTBEGIN(misc-no-recursion): check_depth limits the depth.
static twite_status follow(tw_ms_reader *r, size_t subgraph, size_t stop, tw_tensor ***values);

// The loop's condition, or its body. Both begin with the head's nodes.
static twite_status read_part(tw_ms_reader *r, size_t head, tw_tensor *const *first, size_t count,
                              bool is_body) {
  TW_TRY(begin_graph(r, first, count));
  tw_graph *graph = r->graph;
  ending end = ending_of(r, head);
  TW_TRY(bind(r, head, graph->inputs));
  TW_TRY(read_nodes(r, head, true));
  end.condition.count = 1;
  TW_TRY(gather(r, is_body ? end.jumps[0].arguments : end.condition, &graph->module->region,
                &graph->outputs));
  if (is_body) TW_TRY(follow(r, end.jumps[0].subgraph, head, &graph->outputs));
  if (!has_stopped(r)) graph->output_count = is_body ? count : 1;
  return TWITE_OK;
}

// Replaces the head's arguments by the values that they have once the loop has ended.
static twite_status add_loop(tw_ms_reader *r, size_t head, tw_tensor ***values, size_t count) {
  TW_TRY(check_depth(r));
  tw_graph *outer = r->graph;
  tw_tensor **first = *values;
  tw_call_attrs attrs = {0};
  for (bool is_to_read = true; is_to_read;) {
    const size_t first_graph = outer->module->graph_count;
    r->depth++;
    for (size_t part = 0; part < 2; part++) {
      TW_TRY(read_part(r, head, first, count, part == 1));
      attrs.graphs[part] = r->graph;
      r->graph = outer;
    }
    r->depth--;
    if (has_stopped(r)) return TWITE_OK;
    TW_TRY(type_lists(r, head, first, attrs.graphs[1], first_graph, &is_to_read));
  }
  for (size_t i = 0; i < count; i++) {
    const tw_tensor *result = attrs.graphs[1]->outputs[i];
    if (!first[i]->free_rank && !result->free_rank && result->shape.rank != first[i]->shape.rank)
      return tw_fail(r->error, TWITE_UNSUPPORTED, "a loop changes the rank of \"%.200s\"",
                     first[i]->name);
  }
  *values = add_alike(r, first, count);
  return add_call(r, (tw_node){.op = &tw_op_while,
                               .attrs = &attrs,
                               .in = first,
                               .out = *values,
                               .in_count = count,
                               .out_count = count});
}

// Gives the arguments of the subgraph where they meet. Each branch takes the arguments of both.
static twite_status add_branches(tw_ms_reader *r, const ending *fork, size_t meeting,
                                 tw_tensor ***values) {
  TW_TRY(check_depth(r));
  tw_graph *outer = r->graph;
  tw_fb_vector lists[] = {fork->condition, fork->jumps[0].arguments, fork->jumps[1].arguments};
  lists[0].count = 1;
  const size_t count = lists[1].count + lists[2].count,
               results = list_of(r, meeting, SUBGRAPH_INPUTS).count;
  tw_tensor **in = TW_NEW(&r->work.temporary, tw_tensor *, 1 + count), **part;
  if (!in) return tw_no_memory(r->error);
  for (size_t l = 0, filled = 0; l < TW_LENGTH(lists); l++) {
    TW_TRY(gather(r, lists[l], &r->work.temporary, &part));
    for (size_t i = 0; i < lists[l].count; i++) in[filled++] = part[i];
  }
  tw_call_attrs attrs = {0};
  r->depth++;
  for (size_t way = 0; way < 2 && !has_stopped(r); way++) {
    TW_TRY(begin_graph(r, in + 1, count));
    tw_graph *graph = r->graph;
    graph->outputs =
        tw_region_copy(&graph->module->region, (const void *)(graph->inputs + way * lists[1].count),
                       lists[1 + way].count * sizeof(tw_tensor *));
    if (!graph->outputs) return tw_no_memory(r->error);
    TW_TRY(follow(r, fork->jumps[way].subgraph, meeting, &graph->outputs));
    if (!has_stopped(r)) graph->output_count = results;
    attrs.graphs[way] = graph;
    r->graph = outer;
  }
  r->depth--;
  if (has_stopped(r)) return TWITE_OK;
  *values = add_alike(r, attrs.graphs[0]->outputs, results);
  for (size_t i = 0; *values && i < results; i++)
    if (tw_known_rank(attrs.graphs[1]->outputs[i]) != tw_known_rank((*values)[i]))
      (*values)[i]->free_rank = true;
  return add_call(r, (tw_node){.op = &tw_op_if,
                               .attrs = &attrs,
                               .in = in,
                               .out = *values,
                               .in_count = 1 + count,
                               .out_count = results});
}

// Reads a subgraph whose inputs have been bound. Gives the next one and its arguments, or SIZE_MAX.
static twite_status read_subgraph(tw_ms_reader *r, size_t *subgraph, bool loops,
                                  tw_tensor ***values) {
  const ending end = ending_of(r, *subgraph);
  const bool forks = end.ways == 2 && !loops;
  const size_t next = forks ? meeting_of(r, &end) : end.ways ? end.jumps[loops].subgraph : SIZE_MAX;
  TW_TRY(read_nodes(r, *subgraph, next != SIZE_MAX));
  *subgraph = next;
  if (next == SIZE_MAX || has_stopped(r)) return TWITE_OK;
  return forks ? add_branches(r, &end, next, values)
               : gather(r, end.jumps[loops].arguments, &r->graph->module->region, values);
}

// Reads from a subgraph on, which is given `*values`, until the model ends or the way leads to
// `stop`, whose arguments it gives.
static twite_status follow(tw_ms_reader *r, size_t subgraph, size_t stop, tw_tensor ***values) {
  while (subgraph != stop && !has_stopped(r)) {
    if (subgraph == SIZE_MAX)
      return tw_fail(r->error, TWITE_INVALID, "a loop's body or a branch does not lead back");
    const ending end = ending_of(r, subgraph);
    const bool loops = is_loop_head(r, subgraph, &end);
    if (loops) TW_TRY(add_loop(r, subgraph, values, list_of(r, subgraph, SUBGRAPH_INPUTS).count));
    TW_TRY(bind(r, subgraph, *values));
    TW_TRY(read_subgraph(r, &subgraph, loops, values));
  }
  return TWITE_OK;
}
// NOLINTEND(misc-no-recursion)

twite_status tw_ms_read_flow(tw_ms_reader *r) {
  for (size_t i = 0; r->subgraphs.count == 0 && i < r->nodes.count && !r->file.damaged; i++)
    TW_TRY(tw_ms_read_node(r, i));
  if (r->subgraphs.count == 0) return TWITE_OK;
  r->walks_left = MAX_WALKS;
  size_t next = 0;
  tw_tensor **values = NULL;
  TW_TRY(read_subgraph(r, &next, false, &values));
  return follow(r, next, SIZE_MAX, &values);
}
