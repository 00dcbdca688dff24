// What the parts of the ONNX reader share.
#pragma once

#include "formats/onnx/mapping.h"
#include "formats/read.h"
#include "formats/wire/protobuf.h"

enum { TW_ONNX_NEWEST_OPSET = 29 };
// The fields that several files read.
enum { TW_ONNX_MAIN_GRAPH = 7, TW_ONNX_OPSETS };          // Of a model.
enum { TW_ONNX_OPSET_DOMAIN = 1, TW_ONNX_OPSET_VERSION }; // Of an opset.
enum { TW_ONNX_INPUTS = 11, TW_ONNX_OUTPUTS = 12 };       // Of a graph.
enum { TW_ONNX_PAIR_KEY = 1, TW_ONNX_PAIR_VALUE };        // Of a pair of strings.
enum { TW_ONNX_NODE_INPUTS = 1, TW_ONNX_NODE_OUTPUTS, TW_ONNX_NODE_ATTRIBUTES = 5 };
// Each of these lies in the one before it, from a value's declaration down to a dimension.
enum { TW_ONNX_DECLARED_TYPE = 2, TW_ONNX_OF_TENSOR = 1, TW_ONNX_SHAPE = 2, TW_ONNX_DIMS = 1 };
enum { TW_ONNX_DIM_VALUE = 1, TW_ONNX_DIM_NAME };

// For a message: "%.*s".
#define TW_QUOTE(string)                                                                           \
  (int)tw_min((string).size, 200), (string).size ? (const char *)(string).bytes : ""

// Items by name. All zero is an empty table.
typedef struct tw_onnx_table {
  struct tw_onnx_entry *entries;
  size_t count, capacity;
} tw_onnx_table;

typedef struct tw_onnx_reader {
  tw_pb_file file;
  const tw_source *source;
  tw_module *module;
  tw_workspace work;
  twite_error *error;
  tw_onnx_table functions, external_files;
  struct tw_onnx_map *maps;
  size_t depth, map_count;
  bool is_rereading; // Its nodes have been counted already.
} tw_onnx_reader;

// What a name stands for.
typedef struct tw_onnx_value {
  tw_tensor *tensor;    // Null if it depends on a node that was refused.
  twite_type file_type; // A float32 tensor may stand for a narrower one.
} tw_onnx_value;

typedef struct tw_onnx_capture {
  tw_tensor *outer, *inner;
} tw_onnx_capture;

// A graph's or a function's body as it is read into `graph`.
typedef struct tw_onnx_scope {
  tw_onnx_reader *reader;
  tw_graph *graph;
  tw_pb message;
  struct tw_onnx_scope *outer;     // Whose names it may use.
  const struct tw_onnx_node *call; // Of the function that it lies in, with defaults filled in.
  tw_onnx_table values, opsets, declarations;
  tw_onnx_capture *captures; // The computed values that it takes from another graph.
  size_t capture_count;
} tw_onnx_scope;

typedef struct tw_onnx_setting {
  tw_pb name, message;
  int kind; // A tw_onnx_kind; 0 if the file does not tell, and -1 if it contradicts itself.
  bool is_read;
} tw_onnx_setting;

typedef struct tw_onnx_node {
  tw_pb message, *outputs;
  tw_label label; // "domain.Operator", and its first output's name.
  tw_onnx_setting *attributes;
  size_t attribute_count;
  twite_type *input_types; // The file's.
  twite_type float_type;   // The file's type for its float32 results.
  bool is_moot;            // Its results depend on a node that was refused.
} tw_onnx_node;

static inline bool tw_onnx_is_narrow(twite_type type) {
  return type == TWITE_F16 || type == TWITE_BF16;
}

// The extent that a declared dimension has, or -1 if it is free.
static inline int64_t tw_onnx_declared_extent(tw_pb dim) {
  const tw_pb_field extent = tw_pb_find(dim, TW_ONNX_DIM_VALUE);
  return extent.number && (int64_t)extent.value >= 0 ? (int64_t)extent.value : -1;
}

// names.c
void *tw_onnx_table_find(const tw_onnx_table *table, tw_pb name);
// Copies the item. A later one hides an earlier one of the same name.
twite_status tw_onnx_table_put(tw_onnx_reader *reader, tw_onnx_table *table, tw_pb name,
                               const void *item, size_t size);
const char *tw_onnx_copy_text(tw_region *region, tw_pb text); // "" if memory runs out.
// "domain.name", or the name alone in the default domain, and then ":overload" if there is one.
tw_pb tw_onnx_qualify(tw_onnx_reader *reader, tw_pb domain, tw_pb name, tw_pb overload);
twite_status tw_onnx_define(tw_onnx_scope *scope, tw_pb name, tw_onnx_value value);
twite_status tw_onnx_lookup(tw_onnx_scope *scope, tw_pb name, tw_onnx_value *value);
// A tensor of the scope's graph with the value of one from the graph round it.
twite_status tw_onnx_capture_tensor(tw_onnx_scope *scope, tw_tensor *outer, tw_tensor **inner);

// tensor.c
twite_status tw_onnx_read_tensor(tw_onnx_scope *scope, tw_pb message, bool is_sparse,
                                 tw_onnx_value *value);
// Gives a tensor of strings, which has its shape, the texts in a repeated field.
twite_status tw_onnx_read_strings(tw_onnx_reader *reader, tw_pb message, unsigned field,
                                  tw_tensor *tensor);
// Sets the tensor's type and shape from a TypeProto, or from a ValueInfoProto.
twite_status tw_onnx_read_type(tw_pb type, tw_tensor *tensor, twite_error *error);
twite_status tw_onnx_read_declaration(tw_pb message, tw_tensor *tensor, twite_error *error);

// attribute.c
twite_status tw_onnx_read_attributes(tw_onnx_scope *scope, tw_onnx_node *node, tw_pb message,
                                     unsigned field);
// Marks an attribute as read, and gives it; null if the node, which may be null, does not have it.
const tw_onnx_setting *tw_onnx_mark(const tw_onnx_node *node, tw_pb name);
// Likewise, but gives its message, which is absent if the attribute is or has another kind.
tw_pb tw_onnx_read(tw_builder *op, const char *name, tw_onnx_kind kind);
tw_pb tw_onnx_subgraph(tw_builder *op, const char *name);
int tw_onnx_place_of(const char *word, const char *words); // Parted by spaces; -1 if it is not one.

// unused.c
typedef enum tw_onnx_message {
  TW_ONNX_MODEL_PROTO,
  TW_ONNX_OPSET_PROTO,
  TW_ONNX_GRAPH_PROTO,
  TW_ONNX_FUNCTION_PROTO,
  TW_ONNX_NODE_PROTO,
  TW_ONNX_ATTRIBUTE_PROTO,
  TW_ONNX_TENSOR_PROTO,
  TW_ONNX_SPARSE_PROTO,
  TW_ONNX_VALUE_INFO_PROTO,
  TW_ONNX_TYPE_PROTO,
  TW_ONNX_TENSOR_TYPE_PROTO,
  TW_ONNX_CONTAINER_PROTO,
  TW_ONNX_SHAPE_PROTO,
  TW_ONNX_DIMENSION_PROTO,
} tw_onnx_message;

// Refuses a message with a field that is neither used nor harmless.
twite_status tw_onnx_check_fields(tw_pb message, tw_onnx_message kind, twite_error *error);
// Likewise a key of a tensor's external data that the reader does not use.
twite_status tw_onnx_check_external_key(tw_pb key, twite_error *error);
void tw_onnx_refuse_unread_attributes(tw_builder *op);
void tw_onnx_refuse_inputs_from(tw_builder *op, size_t first);

// metadata.c. If memory runs out, the module's region is left `exhausted`.
void tw_onnx_read_metadata(const tw_onnx_reader *reader, tw_pb model);
void tw_onnx_read_dim_names(const tw_onnx_reader *reader, tw_pb declaration,
                            twite_tensor_metadata *tensor);

// maps.c
// Each does nothing unless the input or output is a map.
twite_status tw_onnx_read_map_input(tw_onnx_reader *reader, tw_pb declaration, tw_tensor *input,
                                    twite_tensor_metadata *metadata);
twite_status tw_onnx_read_map_output(tw_onnx_reader *reader, tw_pb declaration,
                                     const tw_tensor *values, twite_tensor_metadata *metadata);
// Has the caller give a map input as a column for each of the constant `keys`, and gives those.
tw_tensor *tw_onnx_map_values(tw_builder *op, tw_tensor *input, const tw_tensor *keys);
// Notes that the rows of a new matrix stand for maps.
void tw_onnx_add_map(tw_builder *op, tw_tensor *values, const tw_tensor *keys);

// ort.c: replaces the bytes of an .ort file with those of the model that it holds.
twite_status tw_onnx_from_ort(tw_onnx_reader *reader, tw_pb *model);

// order.c. Goes through the nodes of a scope so that each comes after those that it reads.
typedef struct tw_onnx_order {
  tw_onnx_scope *scope;
  unsigned field;
  tw_pb rest;    // The nodes that are left, as long as they come in order.
  tw_pb *sorted; // Or else these.
  size_t count, next;
} tw_onnx_order;
// `node` has no bytes past the last.
twite_status tw_onnx_next_node(tw_onnx_order *order, tw_pb *node);

// ranks.c. Calls the row's builder, once for each rank if it needs one that only a run can tell.
tw_tensor *tw_onnx_build_for_any_rank(tw_builder *op);

// operator.c
twite_status tw_onnx_read_nodes(tw_onnx_scope *scope, unsigned field);

// reader.c
twite_status tw_onnx_read_opsets(tw_onnx_scope *scope, tw_pb message, unsigned field);
// A scope for a subgraph of the node, to be read into `graph`.
tw_onnx_scope tw_onnx_inner_scope(const tw_builder *op, tw_pb message, tw_graph *graph);
// Reads a subgraph that is given `inputs`, and gives its results.
twite_status tw_onnx_read_subgraph(tw_onnx_scope *scope, const tw_onnx_value *inputs, size_t count,
                                   tw_onnx_value **outputs);
// What the graph declares for a name; absent if it has nothing.
twite_status tw_onnx_declaration(tw_onnx_scope *scope, tw_pb name, tw_pb *declaration);
// For expressions outside any node's builder.
tw_builder tw_onnx_builder(tw_onnx_scope *scope, tw_onnx_node *node);
