// Nodes that Twite has no operator for: the program's own, and those that it must refuse.
#pragma once

#include "graph/graph.h"

#include <twite/extend.h>

typedef struct tw_custom_attrs {
  const twite_operator *implementation;
  const void *options;
  size_t options_size;
} tw_custom_attrs;

// The operators that the program passed.
typedef struct tw_customs {
  const twite_operator *const *operators;
  size_t count;
} tw_customs;

const twite_operator *tw_find_custom(const tw_customs *customs, const char *name);
const tw_op *tw_custom_op(const twite_operator *implementation);

// Stands in for a node that cannot run, so that the verifier can list them all at once.
typedef struct tw_opaque_attrs {
  const char *reason; // With the way out, or empty.
} tw_opaque_attrs;

extern const tw_op tw_op_opaque;

// Adds one with the tensors of `like`, and copies of its origin and of the reason.
twite_status tw_add_opaque(tw_graph *graph, tw_node like, const char *reason, twite_error *error);
