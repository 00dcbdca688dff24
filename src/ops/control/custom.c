#include "ops/control/custom.h"

#include <string.h>

const twite_operator *tw_find_custom(const tw_customs *customs, const char *name) {
  for (size_t i = 0; i < customs->count; i++)
    if (strcmp(customs->operators[i]->name, name) == 0) return customs->operators[i];
  return NULL;
}

static twite_status call(const tw_node *node, bool to_run, twite_error *error) {
  const twite_operator *implementation = ((const tw_custom_attrs *)node->attrs)->implementation;
  twite_error cause;
  const twite_status status = (to_run ? implementation->run : implementation->shape)(
      implementation->context, (twite_node *)node, tw_error_ask(&cause));
  return tw_error_answer(status, &cause, error);
}

static twite_status custom_shape(const tw_node *node, twite_error *error) {
  return call(node, false, error);
}

static twite_status custom_run(const tw_node *node, twite_error *error) {
  return call(node, true, error);
}

// The program's code may keep state of its own, so these are never folded.
#define CUSTOM_ROW                                                                                 \
  .name = "Custom", .attrs_size = sizeof(tw_custom_attrs), .max_inputs = TW_MANY,                  \
  .max_outputs = TW_MANY,                                                                          \
  .flags = TW_OP_CUSTOM | TW_OP_EFFECTS | TW_OP_PER_CHANNEL | TW_OP_ANY_INPUTS,                    \
  .types = TW_ORDINARY | TW_NIBBLES, .shape = custom_shape, .reference = custom_run

const tw_op *tw_custom_op(const twite_operator *implementation) {
  static const tw_op by_shapes = {CUSTOM_ROW},
                     by_data = {CUSTOM_ROW, .shape_inputs = TW_ALL_INPUTS};
  return implementation->shape_reads_data ? &by_data : &by_shapes;
}

const tw_op tw_op_opaque = {.name = "Opaque",
                            .attrs_size = sizeof(tw_opaque_attrs),
                            .max_inputs = TW_MANY,
                            .max_outputs = TW_MANY,
                            .flags = TW_OP_EFFECTS | TW_OP_PER_CHANNEL | TW_OP_ANY_INPUTS};

twite_status tw_add_opaque(tw_graph *graph, tw_node like, const char *reason, twite_error *error) {
  tw_region *region = &graph->module->region;
  const tw_opaque_attrs attrs = {tw_region_text(region, reason, strlen(reason))};
  like.op = &tw_op_opaque;
  like.attrs = &attrs;
  like.origin = tw_region_text(region, like.origin, strlen(like.origin));
  return tw_graph_add_node(graph, &like, error);
}
