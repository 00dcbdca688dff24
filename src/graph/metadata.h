// What a file says beyond its graphs, held in the form that twite/metadata.h shows.
#pragma once

#include <twite/metadata.h>

// What is known of the main graph's inputs, or of its outputs. It may stop short of the last.
typedef struct tw_tensor_metadata_list {
  twite_tensor_metadata *items;
  size_t count;
} tw_tensor_metadata_list;

// All of it is in the module's region, but for the archive's bytes, which a reader leaves in the
// file.
typedef struct tw_metadata {
  twite_metadata *entries;
  size_t entry_count;
  tw_tensor_metadata_list inputs, outputs;
  twite_archive archive;
  bool is_damaged;
} tw_metadata;

typedef struct tw_subgraph_tables {
  twite_tflite_subgraph subgraph;
  twite_tflite_tensor *tensors;
} tw_subgraph_tables;

// A TFLite or Circle file's own tables, if they were asked for. A reader leaves the names in the
// file.
typedef struct tw_tables {
  tw_subgraph_tables *subgraphs;
  twite_tflite_signature *signatures;
  size_t subgraph_count, signature_count;
} tw_tables;
