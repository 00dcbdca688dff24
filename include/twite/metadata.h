// What a model's file says beyond its graph: who made it, how its inputs are prepared, and what its
// outputs mean. The conventions are those of twite.h.
//
// All that these calls give belongs to the model, and is independent of the file. They work with
// `describe_only` too. The structs that they point to may gain members at their ends.
#ifndef TWITE_METADATA_H
#define TWITE_METADATA_H

#include <twite/twite.h>

#ifdef __cplusplus
extern "C" {
#endif

// A value or an archive of more bytes than this is left out, unless `keep_metadata` is set in the
// model's options. Its size is still given.
#define TWITE_SMALL_METADATA 262144

// A key and a value. Either may hold any bytes, and each has a zero byte after its last.
typedef struct twite_metadata {
  const char *key;
  const char *value; // Null if it was left out.
  size_t key_bytes, value_bytes;
  // The model's author chose the key: it is one of ONNX's metadata_props or of TFLite's metadata
  // entries. Otherwise it is a field of the format, such as "producer"; docs/c-api.md lists those.
  bool is_custom;
} twite_metadata;

// Custom entries come in the file's order, and may repeat a key. Null past the last.
TWITE_API const twite_metadata *twite_model_metadata(const twite_model *model, size_t index);

// Damaged metadata does not stop a model from opening. The damaged parts are left out, and this
// then returns TWITE_INVALID.
TWITE_API twite_status twite_model_check_metadata(const twite_model *model, twite_error *error);

// What the file says of an input or output. Whatever it does not say is zero or null.
typedef struct twite_tensor_metadata {
  // The shape as ONNX declares it, or as TFLite's metadata names it. An output's may be out of
  // date, and so differ from the shape that Twite works out, even in rank.
  size_t rank;
  const int64_t *dims;          // -1 where the extent is not given.
  const char *const *dim_names; // "" where there is no name.
  // The model expects (value − mean) / std. Each has one number, or one for each channel.
  const float *mean, *std;
  size_t mean_count, std_count;
  int32_t sample_rate;     // Of a sound, in hertz.
  const char *labels_file; // The name of a file in the archive, with a label on each line.
  // If the file declares a map, or a sequence of maps: the keys, as int64 or strings. The tensor is
  // then a matrix with a row for each map and a column for each key. An input with an empty list of
  // keys takes a map's values in the order of its own keys.
  const twite_tensor *keys;
  const char *const *dim_denotations; // ONNX's, such as "DATA_BATCH"; "" where there is none.
} twite_tensor_metadata;

// Null only if an index is out of range. Files describe signature 0 alone.
TWITE_API const twite_tensor_metadata *twite_model_input_metadata(const twite_model *model,
                                                                  size_t signature, size_t index);
TWITE_API const twite_tensor_metadata *twite_model_output_metadata(const twite_model *model,
                                                                   size_t signature, size_t index);

// The zip archive of labels and other files that follows a model with TFLite's metadata.
// twite_model_packed_file, of twite/media.h, reads one file from it.
typedef struct twite_archive {
  const void *bytes; // Null if it was left out.
  size_t size;
  // The position that the archive's own directory gives to its first byte. Most writers count from
  // the start of the model.
  uint64_t offset;
} twite_archive;

// Null if there is none.
TWITE_API const twite_archive *twite_model_archive(const twite_model *model);

// ---- The tables of a TFLite or Circle file
//
// For interfaces that number tensors as the file does. These show the file, and not the graph that
// Twite runs, so the parts that no run uses have not been checked: an index may be out of range.
// Each call gives null past the last, and always unless `keep_tables` is set in the options.

typedef struct twite_tflite_ints {
  const int32_t *items;
  size_t count;
} twite_tflite_ints;

typedef struct twite_tflite_tensor {
  const char *name;
  int32_t type; // The schema's TensorType.
  twite_tflite_ints shape, shape_signature;
  const float *scales;
  size_t scale_count;
  twite_tflite_ints zero_points;
  int32_t quantized_dimension;
  bool is_variable;
  bool is_computed; // It is an output of an operator.
  // Where a dense constant's values lie, counted from the model's first byte. Otherwise 0 and 0.
  uint64_t offset, bytes;
} twite_tflite_tensor;

typedef struct twite_tflite_subgraph {
  size_t tensor_count;
  twite_tflite_ints inputs, outputs; // The numbers of tensors.
  bool is_damaged;                   // Some of its tables could not be read, so do not use it.
} twite_tflite_subgraph;

typedef struct twite_tflite_signature {
  const char *key;
  size_t subgraph;
  twite_tflite_ints inputs, outputs; // The numbers of tensors, in the order of their names below.
  const char *const *input_names, *const *output_names;
} twite_tflite_signature;

TWITE_API const twite_tflite_subgraph *twite_model_tflite_subgraph(const twite_model *model,
                                                                   size_t index);
TWITE_API const twite_tflite_tensor *twite_model_tflite_tensor(const twite_model *model,
                                                               size_t subgraph, size_t index);
// In the file's order, which is not that of twite_model_signature_name.
TWITE_API const twite_tflite_signature *twite_model_tflite_signature(const twite_model *model,
                                                                     size_t index);

#ifdef __cplusplus
}
#endif
#endif
