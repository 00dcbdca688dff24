// What a reader builds: graphs of nodes in running order, their signatures and their variables.
#pragma once

#include "base/os/files.h"
#include "graph/limits.h"
#include "graph/metadata.h"
#include "graph/node.h"
#include "graph/strings.h"

#include <math.h>

#define TW_NO_CLAMP ((tw_range){-INFINITY, INFINITY})

static inline bool tw_is_clamped(const tw_node *node) {
  return node->clamp.low > -INFINITY || node->clamp.high < INFINITY;
}

typedef struct tw_graph {
  struct tw_module *module;
  size_t index;   // Its place in the module's list.
  size_t callers; // For the passes: how many nodes, signatures and initialisers run it.
  tw_tensor **tensors, **inputs, **outputs;
  tw_node **nodes;
  size_t tensor_count, input_count, output_count, node_count;
} tw_graph;

typedef struct tw_signature {
  const char *name;
  tw_graph *graph;
  // One for each of the graph's inputs and outputs; null where the tensor's own name serves.
  const char **input_names, **output_names;
  // Optional: each output as the file declares it, with a null name if it does not. A declaration
  // may be stale, so it only fills the gaps in what the API shows.
  tw_tensor *declared_outputs;
} tw_signature;

typedef struct tw_variable {
  tw_tensor like;      // Its name, type, quantisation and expected shape.
  bool starts_as_zero; // Otherwise it is unset until it is first assigned.
  bool needs_seed;     // It is the state of a random operator that the file gives no seed.
} tw_variable;

// How many nodes of one kind the file has.
typedef struct tw_tally {
  const char *name;
  size_t nodes;
} tw_tally;

// A kind of node that cannot run.
typedef struct tw_refusal {
  const tw_node *first;
  const char *reason;
  size_t nodes;
} tw_refusal;

// A file of weights beside the model's own.
typedef struct tw_external_file {
  const char *name;
  tw_mapping mapping;
} tw_external_file;

typedef struct tw_module {
  tw_region region; // Holds everything here except the tensors' `owned` buffers.
  const char *format;
  tw_graph **graphs;
  tw_graph **initializers; // Run, in order, when a session starts and when it is reset.
  tw_signature *signatures;
  tw_variable *variables;
  tw_tally *tallies;
  size_t graph_count, initializer_count, signature_count, variable_count, tally_count;
  tw_refusal *refusals; // The verifier's.
  size_t refusal_count, nodes_added;
  uint64_t weight_bytes; // As the file holds them.
  // Optional: for each name that is to be kept, the tensor that the reader knows by it, or null.
  tw_tensor **kept;
  tw_tensor *overridable; // As twite_model_overridable shows them.
  size_t overridable_count;
  bool lacks_nodes; // The reader refused some, so the outputs are only declared.
  tw_external_file *files;
  size_t file_count;
  uint64_t file_bytes; // Of all its files, which graph/limits.h goes by.
  uint64_t steps_left; // For reading it, and then for folding its constants.
  bool has_fixed_dims; // An input may be resized only where the file leaves it open.
  bool keeps_weights;  // For training: nothing is computed from a weight while the file is read.
  tw_strings strings;  // Those of its constants.
  tw_metadata metadata;
  tw_tables tables;
} tw_module;

void tw_module_free(tw_module *module);
// Adds the tensors of these names to the main graph's outputs. Before the verifier.
twite_status tw_module_keep(tw_module *module, const char *const *names, size_t count,
                            twite_error *error);
// The element that stands for a text in the module's constants. It takes steps.
twite_status tw_module_add_string(tw_module *module, const void *bytes, size_t size, uint32_t *id,
                                  twite_error *error);
// Counts a node of the file, for a step or more.
twite_status tw_module_tally(tw_module *module, const char *name, twite_error *error);

// These return null when memory runs out. tw_graph_add_node then fails, so a tensor that goes
// straight into a node needs no check of its own.
tw_graph *tw_module_add_graph(tw_module *module);
tw_tensor *tw_graph_add_tensor(tw_graph *graph, const char *name, twite_type type);
// A computed tensor with the name, type, quantisation and recorded shape of `like`.
tw_tensor *tw_graph_add_like(tw_graph *graph, const tw_tensor *like);
// Copies `data`, or starts as zeros if that is null. The shape must have been checked.
tw_tensor *tw_graph_add_constant(tw_graph *graph, twite_type type, const tw_shape *shape,
                                 const void *data);
tw_tensor *tw_graph_add_ints(tw_graph *graph, const int64_t *values, size_t count); // 1-D i64

// Appends a copy of `node` with its attributes and tensor lists. Null attributes are zeros, and a
// clamp left at {0, 0} is none:
//   tw_graph_add_node(graph, &(tw_node){.op = &tw_op_add, TW_IN(a, b), TW_OUT(sum)}, error)
twite_status tw_graph_add_node(tw_graph *graph, const tw_node *node, twite_error *error);

#define TW_TENSORS(...) ((tw_tensor *[]){__VA_ARGS__})
#define TW_TENSOR_COUNT(...) (sizeof TW_TENSORS(__VA_ARGS__) / sizeof(tw_tensor *))
#define TW_IN(...) .in = TW_TENSORS(__VA_ARGS__), .in_count = TW_TENSOR_COUNT(__VA_ARGS__)
#define TW_OUT(...) .out = TW_TENSORS(__VA_ARGS__), .out_count = TW_TENSOR_COUNT(__VA_ARGS__)

// A pass removes a node by making its `op` null. This drops such nodes, and sets each tensor's
// producer and uses.
void tw_graph_link(tw_graph *graph);

// Adds the node's operator and name to a failure's message, and gives `status` back.
twite_status tw_at_node(const tw_node *node, twite_status status, twite_error *error);
const char *tw_node_name(const tw_node *node);
