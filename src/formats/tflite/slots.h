// The slots of the tables that a TFLite or Circle file is made of. Operators' options have theirs
// beside their builders.
#pragma once

#include "formats/wire/flatbuffer.h"

#include <string.h>

enum {
  MODEL_VERSION,
  MODEL_CODES,
  MODEL_SUBGRAPHS,
  MODEL_DESCRIPTION,
  MODEL_BUFFERS,
  MODEL_OLD_METADATA, // Harmless.
  MODEL_METADATA,
  MODEL_SIGNATURES,
  CIRCLE_MODEL_FIELDS,
  // Harmless, as a tensor that refers to these is refused.
  MODEL_EXTERNAL_GROUPS = CIRCLE_MODEL_FIELDS,
  MODEL_EXTERNAL_BUFFERS,
  MODEL_FIELDS,
};
enum {
  CODE_BYTE,
  CODE_CUSTOM_NAME,
  CODE_VERSION, // Harmless: it sums up the options and types, each of which is checked itself.
  CODE_WIDE,
  CODE_FIELDS,
};
enum { METADATA_NAME, METADATA_BUFFER, METADATA_FIELDS };
enum {
  SIGNATURE_INPUTS,
  SIGNATURE_OUTPUTS,
  SIGNATURE_NAME,
  SIGNATURE_RETIRED_TAG, // Harmless.
  SIGNATURE_SUBGRAPH,
  SIGNATURE_FIELDS,
};
enum { ALIAS_NAME, ALIAS_TENSOR, ALIAS_FIELDS };
enum {
  GRAPH_TENSORS,
  GRAPH_INPUTS,
  GRAPH_OUTPUTS,
  GRAPH_OPERATORS,
  GRAPH_NAME,        // Harmless.
  GRAPH_DEBUG_INDEX, // Harmless. Circle has a flag in this slot, and the index in the next.
  GRAPH_FIELDS,
};
enum {
  OPERATOR_CODE,
  OPERATOR_INPUTS,
  OPERATOR_OUTPUTS,
  OPERATOR_OPTIONS_TAG,
  OPERATOR_OPTIONS,
  OPERATOR_CUSTOM_OPTIONS,
  OPERATOR_CUSTOM_FORMAT,
  OPERATOR_MUTATED_INPUTS, // Harmless: it repeats which of the inputs are variable tensors.
  OPERATOR_INTERMEDIATES,
  OPERATOR_CUSTOM_OFFSET,
  OPERATOR_CUSTOM_SIZE,
  OPERATOR_OPTIONS_2_TAG,
  OPERATOR_OPTIONS_2,
  OPERATOR_DEBUG_INDEX, // Harmless.
  OPERATOR_FIELDS,
};
enum {
  TENSOR_SHAPE,
  TENSOR_TYPE,
  TENSOR_BUFFER,
  TENSOR_NAME,
  TENSOR_QUANT,
  TENSOR_IS_VARIABLE,
  TENSOR_SPARSITY,
  TENSOR_SIGNATURE,
  TENSOR_HAS_RANK,
  TENSOR_VARIANT_TYPES,    // Harmless, as variants are refused.
  TENSOR_STORED_ELSEWHERE, // TFLite's external buffer, and Circle's compression.
  TENSOR_FIELDS,
};
enum {
  QUANT_MIN, // Harmless, as is the maximum: the converter made the scale from these.
  QUANT_MAX,
  QUANT_SCALES,
  QUANT_ZERO_POINTS,
  QUANT_DETAILS_TAG,
  QUANT_DETAILS,
  QUANT_AXIS,
  QUANT_FIELDS,
};
enum { BUFFER_DATA, BUFFER_OFFSET, BUFFER_SIZE, BUFFER_FIELDS };
// Those of the FlatBuffer that is the metadata named TFLITE_METADATA.
enum { ROOT_NAME, ROOT_DESCRIPTION, ROOT_VERSION, ROOT_SUBGRAPHS, ROOT_AUTHOR, ROOT_LICENSE };
enum { SUBGRAPH_INPUTS = 2, SUBGRAPH_OUTPUTS };
enum { PORT_DIM_NAMES = 2, PORT_CONTENT, PORT_PROCESS_UNITS, PORT_FILES = 6 };

// A buffer's bytes lie in its table, or in a large file past the FlatBuffer. An offset of 1 is a
// writer's placeholder.
static inline tw_fb_vector tw_tflite_buffer_bytes(tw_fb_table buffer) {
  const uint64_t offset = (uint64_t)tw_fb_i64(buffer, BUFFER_OFFSET, 0);
  return offset > 1 ? tw_fb_range(buffer.file, offset, (uint64_t)tw_fb_i64(buffer, BUFFER_SIZE, 0))
                    : tw_fb_list(buffer, BUFFER_DATA, 1);
}

// The bytes of the model's first metadata of this name; none if it has no such entry.
static inline tw_fb_vector tw_tflite_metadata_bytes(tw_fb_table model, const char *name) {
  const tw_fb_vector entries = tw_fb_list(model, MODEL_METADATA, 4);
  for (size_t i = 0; i < entries.count; i++) {
    const tw_fb_table entry = tw_fb_table_at(entries, i);
    const size_t buffer = (uint32_t)tw_fb_i32(entry, METADATA_BUFFER, 0);
    if (strcmp(tw_fb_text(entry, METADATA_NAME), name) == 0)
      return tw_tflite_buffer_bytes(tw_fb_table_at(tw_fb_list(model, MODEL_BUFFERS, 4), buffer));
  }
  return (tw_fb_vector){.file = model.file};
}
