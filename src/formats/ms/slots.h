// The slots of the tables that a MindSpore Lite file is made of. Primitives' options have theirs
// beside their builders.
#pragma once

enum {
  MODEL_NAME,
  MODEL_VERSION,
  MODEL_SOURCE_FRAMEWORK, // Harmless.
  MODEL_INPUTS,
  MODEL_OUTPUTS,
  MODEL_POOL_SIZE, // Harmless.
  MODEL_NODES,
  MODEL_TENSORS,
  MODEL_SUBGRAPHS,
  MODEL_IS_OBFUSCATED,
  MODEL_OBFUSCATION_DATA, // Harmless unless the model is obfuscated, and then it is refused.
  MODEL_FIELDS,
};
enum {
  SUBGRAPH_NAME, // Harmless.
  SUBGRAPH_INPUTS,
  SUBGRAPH_OUTPUTS, // Harmless: the nodes and the model's own outputs tell them.
  SUBGRAPH_NODES,
  SUBGRAPH_TENSORS, // Harmless: the nodes tell them.
  SUBGRAPH_FIELDS,
};
enum {
  NODE_NAME,
  NODE_RETIRED_KIND, // Harmless.
  NODE_PRIMITIVE,
  NODE_INPUTS,
  NODE_OUTPUTS,
  NODE_QUANT_KIND,
  NODE_DEVICE, // Harmless: where the converter would have it run.
  NODE_FIELDS,
};
enum { PRIMITIVE_TAG, PRIMITIVE_OPTIONS, PRIMITIVE_FIELDS };
enum {
  TENSOR_KIND, // Harmless: a tensor is a constant if it has data.
  TENSOR_TYPE,
  TENSOR_DIMS,
  TENSOR_FORMAT,
  TENSOR_REFERENCE_COUNT, // Harmless, as is the offset: the converter's own bookkeeping.
  TENSOR_OFFSET,
  TENSOR_DATA,
  TENSOR_QUANT,
  TENSOR_CLUSTERS,
  TENSOR_NAME,
  TENSOR_IS_HUFFMAN,
  TENSOR_COMPRESSION,
  TENSOR_EXTERNAL,
  TENSOR_FIELDS,
};
