// Subgraphs and variables. They need a session, so the executor runs them, not a reference kernel.
#pragma once

#include "graph/graph.h"

// How a loop's value gets from one turn to the next. See passes/loops.c.
typedef enum tw_carrying {
  TW_CARRY_COPIED,
  TW_CARRY_UPDATED,  // The body can make its result where the value lies.
  TW_CARRY_APPENDED, // Nothing gives a view of it, and the body's result is joined to its first
                     // axis.
} tw_carrying;

// If: a condition, then the inputs of `graphs[0]` (taken when it is true) and of `graphs[1]`.
// While: values that `graphs[1]` updates for as long as `graphs[0]` finds them true.
typedef struct tw_call_attrs {
  const tw_graph *graphs[2];
  const tw_carrying *carrying; // For each value of a While. Null if all are copied.
} tw_call_attrs;

static inline tw_graph *tw_callee(const tw_node *call, size_t which) {
  const tw_graph *graph = ((const tw_call_attrs *)call->attrs)->graphs[which];
  return graph->module->graphs[graph->index];
}

// For the passes: whether nothing else runs its subgraphs, so that they may be changed to suit it.
static inline bool tw_owns_callees(const tw_node *call) {
  return tw_callee(call, 0)->callers == 1 && tw_callee(call, 1)->callers == 1;
}

extern const tw_op tw_op_if, tw_op_while;
// Their first input is a handle: the variable's index as an int32, so that it can pass into
// subgraphs like any value. An assignment's second input is the new value.
extern const tw_op tw_op_read_variable, tw_op_assign_variable;

// Adds a variable to the module, and gives its index.
twite_status tw_add_variable(tw_module *module, const tw_variable *variable, int32_t *index,
                             twite_error *error);
twite_status tw_add_read_variable(tw_graph *graph, int32_t index, tw_tensor *value,
                                  twite_error *error);
twite_status tw_add_assign_variable(tw_graph *graph, int32_t index, tw_tensor *value,
                                    twite_error *error);
