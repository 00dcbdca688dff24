// The order of the nodes. A subgraph may end by calling a PartialFusion, which names another with
// its arguments, or a Switch between two. A loop is a head that switches between a body, which ends
// by calling the head again, and the rest of the model.
#include "formats/ms/scope.h"

#include "ops/control/control.h"

enum {
  SUBGRAPH_NAME, // Harmless.
  SUBGRAPH_INPUTS,
  SUBGRAPH_OUTPUTS, // Harmless: the nodes and the model's own outputs tell them.
  SUBGRAPH_NODES,
  SUBGRAPH_TENSORS, // Harmless: the nodes tell them.
  SUBGRAPH_FIELDS,
};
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

// Whether its first way leads back to it. A loop on that way is left by its second.
static bool is_loop_head(const tw_ms_reader *r, size_t head) {
  ending end = ending_of(r, head);
  if (end.ways != 2) return false;
  for (size_t at = end.jumps[0].subgraph, steps = 0; steps < TW_MAX_NESTING; steps++) {
    end = ending_of(r, at);
    if (end.ways == 0) break;
    at = end.jumps[end.ways - 1].subgraph;
    if (at == head) return true;
  }
  return false;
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
    TW_TRY(ends && understood ? check_ending(r, node) : tw_ms_read_node(r, node));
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

// Tensors of the current graph like the loop's `first` values, whose extents may change.
static tw_tensor **add_alike(tw_ms_reader *r, tw_tensor *const *first, size_t count) {
  tw_tensor **list = TW_NEW(&r->graph->module->region, tw_tensor *, count);
  for (size_t i = 0; list && i < count; i++) {
    list[i] = tw_graph_add_like(r->graph, first[i]);
    if (!list[i]) return NULL;
    tw_build_loosen(list[i]);
  }
  return list;
}

// NOLINTBEGIN(misc-no-recursion): add_loop limits the depth.
static twite_status follow(tw_ms_reader *r, jump to, size_t stop, tw_tensor ***values);

// The loop's condition, or its body. Both begin with the head's nodes.
static twite_status read_part(tw_ms_reader *r, size_t head, tw_tensor *const *first, size_t count,
                              bool is_body) {
  tw_graph *graph = r->graph = tw_module_add_graph(r->graph->module);
  if (graph) graph->inputs = add_alike(r, first, count);
  if (!graph || !graph->inputs) return tw_no_memory(r->error);
  graph->input_count = count;
  ending end = ending_of(r, head);
  TW_TRY(bind(r, head, graph->inputs));
  TW_TRY(read_nodes(r, head, true));
  end.condition.count = 1;
  TW_TRY(is_body ? follow(r, end.jumps[0], head, &graph->outputs)
                 : gather(r, end.condition, &graph->module->region, &graph->outputs));
  if (r->work.refused || r->file.damaged) return TWITE_OK;
  graph->output_count = is_body ? count : 1;
  for (size_t i = 0; is_body && i < count; i++)
    if (!first[i]->free_rank && !graph->outputs[i]->free_rank &&
        graph->outputs[i]->shape.rank != first[i]->shape.rank)
      return tw_fail(r->error, TWITE_UNSUPPORTED, "a loop changes the rank of \"%.200s\"",
                     first[i]->name);
  return TWITE_OK;
}

// Replaces the head's arguments by the values that they have once the loop has ended.
static twite_status add_loop(tw_ms_reader *r, size_t head, tw_tensor ***values, size_t count) {
  if (r->depth == TW_MAX_NESTING)
    return tw_fail(r->error, TWITE_LIMIT, "loops nest over the limit, %d", TW_MAX_NESTING);
  tw_graph *outer = r->graph;
  tw_call_attrs attrs = {0};
  r->depth++;
  for (size_t part = 0; part < 2; part++) {
    TW_TRY(read_part(r, head, *values, count, part == 1));
    attrs.graphs[part] = r->graph;
    r->graph = outer;
  }
  r->depth--;
  tw_tensor **first = *values;
  *values = add_alike(r, first, count);
  if (!*values) return tw_no_memory(r->error);
  TW_TRY(tw_module_tally(outer->module, "Call", r->error));
  if (r->work.refused || r->file.damaged) return TWITE_OK;
  return tw_graph_add_node(outer,
                           &(tw_node){.op = &tw_op_while,
                                      .attrs = &attrs,
                                      .in = first,
                                      .out = *values,
                                      .in_count = count,
                                      .out_count = count,
                                      .origin = "Call"},
                           r->error);
}

// Reads from a jump on, until the model ends or a jump leads to `stop`, whose arguments it gives.
static twite_status follow(tw_ms_reader *r, jump to, size_t stop, tw_tensor ***values) {
  for (;;) {
    TW_TRY(gather(r, to.arguments, &r->graph->module->region, values));
    if (to.subgraph == stop || r->work.refused || r->file.damaged) return TWITE_OK;
    const ending end = ending_of(r, to.subgraph);
    const bool loops = is_loop_head(r, to.subgraph);
    if (loops) TW_TRY(add_loop(r, to.subgraph, values, to.arguments.count));
    TW_TRY(bind(r, to.subgraph, *values));
    TW_TRY(read_nodes(r, to.subgraph, loops || end.ways == 1));
    if (!loops && end.ways != 1)
      return stop == SIZE_MAX || r->work.refused
                 ? TWITE_OK
                 : tw_fail(r->error, TWITE_INVALID, "a loop's body does not lead back to its head");
    to = end.jumps[loops];
  }
}
// NOLINTEND(misc-no-recursion)

twite_status tw_ms_read_flow(tw_ms_reader *r) {
  for (size_t i = 0; r->subgraphs.count == 0 && i < r->nodes.count && !r->file.damaged; i++)
    TW_TRY(tw_ms_read_node(r, tw_fb_table_at(r->nodes, i)));
  if (r->subgraphs.count == 0) return TWITE_OK;
  r->walks_left = MAX_WALKS;
  const ending end = ending_of(r, 0);
  TW_TRY(read_nodes(r, 0, end.ways == 1));
  tw_tensor **unused;
  return end.ways == 1 ? follow(r, end.jumps[0], SIZE_MAX, &unused) : TWITE_OK;
}
