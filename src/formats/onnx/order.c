// ONNX wants each node after those that it reads, but tools such as the float16 converter break
// that rule, and other runtimes do not mind. From the first node that is out of place, the rest are
// sorted.
#include "formats/onnx/scope.h"

typedef enum progress { UNSEEN, OPENED, PLACED } progress;

typedef struct pending {
  tw_pb message;
  progress progress;
} pending;

typedef struct sorter {
  tw_onnx_scope *scope;
  tw_onnx_table writers; // For each name, the pending node that gives it.
  pending **stack;
  size_t depth, room;
} sorter;

static bool is_defined(const tw_onnx_scope *scope, tw_pb name) {
  for (; scope; scope = scope->outer)
    if (tw_onnx_table_find(&scope->values, name)) return true;
  return name.size == 0;
}

// Of a node's attributes that are left. It has no bytes past the last.
static tw_pb next_subgraph(tw_pb *node) {
  enum { GRAPH = 6 };
  tw_pb graph = {.file = node->file};
  for (tw_pb attribute;
       !graph.bytes && tw_pb_next_child(node, TW_ONNX_NODE_ATTRIBUTES, &attribute);)
    graph = tw_pb_child(attribute, GRAPH);
  return graph;
}

// A subgraph may read any name, so a node that has one is not taken for ready.
static bool is_ready(const tw_onnx_scope *scope, tw_pb node) {
  for (tw_pb rest = node, name; tw_pb_next_child(&rest, TW_ONNX_NODE_INPUTS, &name);)
    if (!is_defined(scope, name)) return false;
  return !next_subgraph(&node).bytes;
}

static twite_status push(sorter *s, pending *node) {
  if (!node || node->progress != UNSEEN) return TWITE_OK;
  tw_onnx_reader *reader = s->scope->reader;
  if (s->depth == s->room) {
    pending **larger =
        tw_region_grow(&reader->work.temporary, s->stack, s->room++, sizeof(pending *));
    if (!larger) return tw_no_memory(reader->error);
    s->stack = larger;
  }
  s->stack[s->depth++] = node;
  return TWITE_OK;
}

static twite_status push_writer(sorter *s, tw_pb name) {
  pending *const *writer =
      is_defined(s->scope, name) ? NULL : tw_onnx_table_find(&s->writers, name);
  return push(s, writer ? *writer : NULL);
}

// NOLINTNEXTLINE(misc-no-recursion): it goes at most TW_MAX_NESTING deep.
static twite_status push_sources(sorter *s, tw_pb node, size_t nesting) {
  enum { GRAPH_NODES = 1, DECLARED_NAME = 1 };
  for (tw_pb rest = node, name; tw_pb_next_child(&rest, TW_ONNX_NODE_INPUTS, &name);)
    TW_TRY(push_writer(s, name));
  for (tw_pb graph; nesting < TW_MAX_NESTING && (graph = next_subgraph(&node)).bytes;)
    for (tw_pb_field field; tw_pb_next(&graph, &field);) {
      if (field.number == GRAPH_NODES) TW_TRY(push_sources(s, field.content, nesting + 1));
      if (field.number == TW_ONNX_OUTPUTS)
        TW_TRY(push_writer(s, tw_pb_child(field.content, DECLARED_NAME)));
    }
  return TWITE_OK;
}

// Depth first, which keeps the order of nodes that are in order. In a circle, some node comes
// before its source, and fails as it is read.
static twite_status sort_rest(tw_onnx_order *order) {
  tw_onnx_reader *reader = order->scope->reader;
  const size_t count = tw_pb_count(order->rest, order->field);
  pending *nodes = TW_NEW(&reader->work.temporary, pending, count);
  order->sorted = TW_NEW(&reader->work.temporary, tw_pb, count);
  if (!nodes || !order->sorted) return tw_no_memory(reader->error);
  sorter s = {order->scope};
  for (pending *node = nodes; node < nodes + count; node++) {
    if (!tw_pb_next_child(&order->rest, order->field, &node->message)) return TWITE_INVALID;
    for (tw_pb rest = node->message, name; tw_pb_next_child(&rest, TW_ONNX_NODE_OUTPUTS, &name);)
      if (!tw_onnx_table_find(&s.writers, name))
        TW_TRY(tw_onnx_table_put(reader, &s.writers, name, &node, sizeof(pending *)));
  }
  for (size_t i = 0; i < count; i++) {
    TW_TRY(push(&s, &nodes[i]));
    while (s.depth) {
      pending *top = s.stack[s.depth - 1];
      const progress was = top->progress;
      top->progress = was == UNSEEN ? OPENED : PLACED;
      if (was == UNSEEN)
        TW_TRY(push_sources(&s, top->message, 0));
      else
        s.depth--;
      if (was == OPENED) order->sorted[order->count++] = top->message;
    }
  }
  return TWITE_OK;
}

twite_status tw_onnx_next_node(tw_onnx_order *order, tw_pb *node) {
  if (!order->sorted) {
    tw_pb rest = order->rest;
    if (!tw_pb_next_child(&rest, order->field, node)) *node = (tw_pb){0};
    if (!node->bytes || is_ready(order->scope, *node)) {
      order->rest = rest;
      return TWITE_OK;
    }
    TW_TRY(sort_rest(order));
  }
  *node = order->next < order->count ? order->sorted[order->next++] : (tw_pb){0};
  return TWITE_OK;
}
