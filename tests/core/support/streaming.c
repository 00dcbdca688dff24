#include "recipes.h"

#include "ops/control/control.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"

// A subgraph of the loop below: it takes a count and a row.
static builder begin_subgraph(builder *outer) {
  builder b = begin_graph(outer->graph->module, 0);
  add_input(&b, TWITE_I32, (tw_shape){0});
  add_input(&b, TWITE_F32, SHAPE(40));
  return b;
}

static tw_tensor *with_integer(builder *b, const tw_op *op, twite_type type, int32_t value) {
  tw_tensor *constant = tw_graph_add_constant(b->graph, TWITE_I32, &(tw_shape){0}, &value);
  return add_node(
      b, (tw_node){op, TW_IN(b->graph->inputs[0], constant), TW_OUT(add_value(b, type, 0))});
}

void make_streaming(builder *b) {
  builder test = begin_subgraph(b), body = begin_subgraph(b);
  add_output(&test, with_integer(&test, &tw_op_less, TWITE_BOOL, 3));
  add_output(&body, with_integer(&body, &tw_op_add, TWITE_I32, 1));
  tw_tensor *row = body.graph->inputs[1];
  add_output(&body, add_node(&body, (tw_node){&tw_op_add, TW_IN(row, row),
                                              TW_OUT(add_value(&body, TWITE_F32, 0))}));

  tw_tensor *frame = add_input(b, TWITE_F32, SHAPE(40)), *old = tw_graph_add_like(b->graph, frame);
  int32_t variable;
  assert_ok(tw_add_variable(b->graph->module, &(tw_variable){*old, true}, &variable, &error));
  assert_ok(tw_add_read_variable(b->graph, variable, old, &error));
  tw_tensor *sum =
      add_node(b, (tw_node){&tw_op_add, TW_IN(frame, old), TW_OUT(add_value(b, TWITE_F32, 0))});
  tw_tensor *zero = tw_graph_add_constant(b->graph, TWITE_I32, &(tw_shape){0}, NULL);
  tw_tensor *result = add_value(b, TWITE_F32, 0);
  add_node(b, (tw_node){&tw_op_while, &(tw_call_attrs){{test.graph, body.graph}}, TW_IN(zero, sum),
                        TW_OUT(add_value(b, TWITE_I32, 0), result)});
  assert_ok(tw_add_assign_variable(b->graph, variable, result, &error));
  add_output(b, result);
}
