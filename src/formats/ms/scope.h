// The reader's state, shared by its files. Builders of operators need only mapping.h.
#pragma once

#include "formats/ms/mapping.h"
#include "formats/ms/slots.h"
#include "formats/ms/tensor.h"

// What one of the file's tensors stands for so far.
typedef struct tw_ms_value {
  tw_tensor *tensor;
  const tw_graph *graph; // The one that `tensor` belongs to.
  tw_ms_use use;         // A constant serves again only for the same use.
  bool is_moot;          // It depends on a node that was refused.
} tw_ms_value;

typedef struct tw_ms_reader {
  tw_fb file;
  tw_graph *graph; // Where nodes go.
  tw_workspace work;
  tw_fb_vector tensors, nodes, subgraphs;
  tw_ms_value *values;
  bool *is_counted; // For each node, as those of a loop are read more than once.
  size_t walks_left, depth;
  twite_error *error;
} tw_ms_reader;

// reader.c
twite_status tw_ms_index_at(const tw_ms_reader *r, tw_fb_vector list, size_t place, size_t *index);
twite_status tw_ms_value_at(tw_ms_reader *r, size_t index, tw_ms_use use,
                            tw_tensor **value); // Null if moot.
twite_status tw_ms_read_node(tw_ms_reader *r, size_t index);

tw_builder tw_ms_builder(tw_ms_reader *r, const tw_label *label);

// map_lists.c
tw_tensor *tw_ms_blank_list(tw_builder *op, tw_tensor *length);
// A blank list as one of this type and rank, with its first axis counted.
tw_tensor *tw_ms_typed_list(tw_builder *op, tw_tensor *blank, twite_type type, int rank);

// usage.c: refuses a node that has a field, an option or an input that nothing has used.
twite_status tw_ms_check_node(tw_fb_table table, twite_error *error);
twite_status tw_ms_check_options(int tag, tw_fb_table options, twite_error *error);
twite_status tw_ms_check_inputs(const tw_ms_row *row, size_t count, twite_error *error);

// flow.c: the nodes in their running order, with loops and branches.
twite_status tw_ms_read_flow(tw_ms_reader *r);
