// The reader's state, shared by its files. Builders of ordinary operators need only mapping.h.
#pragma once

#include "formats/read.h"
#include "formats/tflite/mapping.h"
#include "formats/tflite/slots.h"

// An entry of the file's list of operator codes.
typedef struct tw_tflite_code {
  const char *name;
  const tw_tflite_row *row;
  const twite_operator *custom;
  bool is_custom;
} tw_tflite_code;

typedef struct tw_tflite_subgraph {
  tw_graph *callee;   // Once an operator has called it.
  int32_t *variables; // For each variable tensor, its variable's index plus 1.
  bool is_being_read, is_initializer;
} tw_tflite_subgraph;

typedef struct tw_tflite_reader {
  tw_fb file;
  bool is_circle;
  tw_module *module;
  tw_region temporary;
  twite_error *error;
  tw_fb_vector buffers, subgraph_tables;
  bool *counted; // For each buffer, which tensors may share: whether it is in `weight_bytes`.
  tw_tflite_code *codes;
  tw_tflite_subgraph *subgraphs;
  struct tw_tflite_table *tables; // Hash tables.
  size_t code_count, table_count, depth;
} tw_tflite_reader;

// One reading of a subgraph into a graph.
typedef struct tw_tflite_scope {
  tw_tflite_reader *reader;
  tw_tflite_subgraph *subgraph;
  tw_graph *graph;
  tw_fb_table table;
  tw_fb_vector tensor_tables;
  tw_tensor **tensors; // By the file's index; each is read when it is first used.
  // Likewise, for a cache of Circle's ATTENTION: the variable that keeps it, plus 1.
  int32_t *cache_variables;
  // For the operator being read: its inputs' indices, and their values after it.
  tw_fb_vector inputs;
  tw_tensor **next_states;
} tw_tflite_scope;

// reader.c
twite_status tw_tflite_intact(const tw_tflite_reader *reader);
twite_status tw_tflite_subgraph_table(const tw_tflite_reader *reader, int64_t index,
                                      tw_fb_table *table);
twite_status tw_tflite_callee(tw_tflite_reader *reader, int64_t subgraph, tw_graph **graph);
// Reads a subgraph's operators in place of `op`.
twite_status tw_tflite_inline(const tw_tflite_op *op, int64_t subgraph);

// operator.c
twite_status tw_tflite_read_codes(tw_tflite_reader *reader, tw_fb_vector tables,
                                  const tw_customs *customs);
twite_status tw_tflite_read_operator(tw_tflite_scope *scope, tw_fb_table table);
// The tensor at `index` as an operand: for a variable tensor, its value at this point.
twite_status tw_tflite_value(tw_tflite_scope *scope, int64_t index, tw_tensor **tensor);

// usage.c: refuses what an operator has, and its builder has not used.
// The options of the operator in `table`, if they have the tag `wanted`. Reads of them set
// `*slots`.
tw_fb_table tw_tflite_options(tw_fb_table table, int wanted, uint32_t *slots);
twite_status tw_tflite_check_options(tw_fb_table table, int wanted, uint32_t slots,
                                     twite_error *error);
twite_status tw_tflite_check_usage(const tw_tflite_op *op, tw_fb_table table);

// tensor.c
twite_status tw_tflite_tensor(tw_tflite_scope *scope, int64_t index, tw_tensor **tensor);
bool tw_tflite_is_variable(const tw_tflite_scope *scope, int64_t index);
// A tensor without its quantisation, and not shared with the operators: some blocks' scales, say.
twite_status tw_tflite_bare_tensor(tw_tflite_scope *scope, int64_t index, tw_tensor **tensor);
tw_fb_table tw_tflite_quant_table(const tw_tflite_scope *scope, int64_t index);

// quantization.c
twite_status tw_tflite_read_quant(tw_tflite_scope *scope, tw_fb_table table, tw_tensor *tensor);
// Whether an input's blocks are given by `block_shape`, and not by the older `block_size`.
bool tw_tflite_has_block_shape(const tw_tflite_op *op, size_t input);

// weights.c: stored forms that become a plain constant as they are read.
twite_status tw_tflite_densify(tw_tflite_reader *reader, tw_fb_table sparsity, tw_fb_vector bytes,
                               tw_tensor *tensor);
twite_status tw_tflite_read_strings(tw_tflite_reader *reader, tw_fb_vector bytes,
                                    tw_tensor *tensor);
// Makes int4 of a constant of int2, as that is what the kernels take.
twite_status tw_tflite_widen(tw_tflite_reader *reader, tw_tensor *tensor);
twite_status tw_circle_unpack_blocks(tw_tflite_reader *reader, tw_fb_vector bytes,
                                     tw_tensor *tensor);

// metadata.c and tables.c: these follow the reading of the graphs. If memory runs out, the module's
// region is `exhausted`.
void tw_tflite_read_metadata(const tw_source *source, bool is_circle, tw_module *module);
void tw_tflite_read_tables(const tw_source *source, tw_module *module);

// names.c: not terminated, and empty for an unknown code.
const char *tw_tflite_builtin_name(int32_t code, size_t *length);
