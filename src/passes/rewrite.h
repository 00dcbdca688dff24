// What passes share: looking at a node's sources, and changing or adding nodes.
#pragma once

#include "ops/check.h"
#include "passes/passes.h"

// ---- Looking

static inline bool tw_is_scaled_bytes(const tw_tensor *tensor) {
  return tw_type_in(tensor->type, TW_BYTES) && tensor->quant.count == 1;
}

// The node that writes `tensor`, if it is an `op` with no fused activation.
static inline tw_node *tw_source_of(const tw_tensor *tensor, const tw_op *op) {
  tw_node *source = tensor->producer;
  return source && source->op == op && !tw_is_clamped(source) ? source : NULL;
}

// The node that writes `tensor`, if it is an `op` and nothing but one reader needs the result.
static inline tw_node *tw_sole_source(const tw_tensor *tensor, const tw_op *op) {
  tw_node *source = tensor->producer;
  return source && source->op == op && tensor->uses == 1 ? source : NULL;
}

// Whether a float32 constant is one finite number that adds no axis to `beside`.
bool tw_is_number(const tw_tensor *tensor, const tw_tensor *beside, double *value);
// Of a node of two inputs of which one is such a number, the other; null if there is none. Only
// the second input of an operator that does not commute may be the number.
tw_tensor *tw_beside_number(const tw_node *node, double *value);
// Looks behind multiplications and divisions by numbers that serve nothing else, and multiplies
// `*factor` by them.
tw_tensor *tw_unscaled(tw_tensor *tensor, double *factor);
// Equal as far as a file that writes its constants short can tell.
static inline bool tw_is_near(double value, double wanted) {
  return fabs(value - wanted) <= 2e-6 * fabs(wanted);
}

// A node that multiplies float32 `data` by, or adds to it, a constant for each channel of
// its last axis, or one for all. Divisions and subtractions count.
typedef struct tw_affine_step {
  const tw_op *op;
  tw_tensor *data;
  const float *values;
  size_t channels;
  bool scales;
} tw_affine_step;
bool tw_affine_step_of(const tw_node *node, tw_affine_step *step);
float tw_affine_amount(const tw_affine_step *step, size_t channel); // The factor, or what it adds.

// A constant list of axes, as a bit for each. False if it is no such list.
bool tw_constant_axes(const tw_tensor *list, int rank, unsigned *axes);

// The input's axis for each of the output's.
typedef struct tw_order {
  int rank, axes[TWITE_MAX_RANK];
} tw_order;
// Whether the node, which may be null, is a Transpose that only moves axes, in a constant order.
bool tw_order_of(const tw_node *node, tw_order *order);
bool tw_order_equal(const tw_order *a, const tw_order *b);

// ---- Changing. These keep the tensors' producers and uses up to date.

void tw_set_input(tw_node *node, size_t index, tw_tensor *tensor);
void tw_skip_identity_inputs(tw_node *node);
twite_status tw_set_attrs(tw_graph *graph, tw_node *node, const void *attrs, twite_error *error);
// Gives a node the operator, attributes and inputs of `with`. Its outputs and clamp stay.
twite_status tw_replace(tw_graph *graph, tw_node *node, tw_node with, twite_error *error);
// Makes a tensor of this graph a constant with the values of one in another graph.
twite_status tw_share_constant(tw_graph *graph, tw_tensor *tensor, const tw_tensor *value,
                               twite_error *error);
// Removes `reader`, whose work `source` now does: its output and clamp become the source's.
void tw_absorb(tw_node *source, tw_node *reader);

// ---- Adding

// A walk through a graph in running order, during which nodes can be added. Running out of memory
// or of nodes sticks in `status`; what is asked for after that is null.
typedef struct tw_sweep {
  tw_graph *graph;
  twite_error *error;
  twite_status status;
  tw_node *node; // The one being visited. Those added go before it, until tw_sweep_past.
  bool is_past;
  void *context;
} tw_sweep;

twite_status tw_sweep_graph(tw_graph *graph, void (*visit)(tw_sweep *), void *context,
                            twite_error *error);
void tw_sweep_past(tw_sweep *sweep);
// These give their argument back, and note a failure if it is null or not TWITE_OK.
tw_tensor *tw_sweep_need(tw_sweep *sweep, tw_tensor *tensor);
bool tw_sweep_try(tw_sweep *sweep, twite_status status);
// Adds a node, and gives its first output. Without outputs it gets one like its first input.
tw_tensor *tw_sweep_add(tw_sweep *sweep, tw_node node);
tw_tensor *tw_sweep_ints(tw_sweep *sweep, const int *values, int count);
