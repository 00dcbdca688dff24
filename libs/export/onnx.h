// Writes operations as an ONNX model of opset 18, or of up to 22 where an operator needs that.
// Quantised tensors become QuantizeLinear and DequantizeLinear nodes round float operators.
#pragma once

#include <twite/extend.h>

#ifdef __cplusplus
extern "C" {
#endif

// A float32 sum of more terms than this, added one by one, can be off by a part in ten thousand.
enum { ONNX_LONG_SUM = 8192 };

typedef struct onnx_file {
  unsigned char *bytes; // For the caller to free().
  size_t size, capacity;
} onnx_file;

// For a delegate's `supports`: whether the operation can be written.
bool onnx_supports(const twite_operation *operation, twite_error *why);
// Whether any of its values has scales.
bool onnx_is_quantized(const twite_operation *operation);

// For a delegate's `compile`, with `fixed_shapes`. The inputs are named "input_0" and on, and the
// outputs "output_0" and on, with the partition's own order, types and shapes. With `half`, all
// float32 between them is float16.
twite_status onnx_write_partition(const twite_partition *partition, bool half, onnx_file *file,
                                  twite_error *error);
// Refuses a graph whose constants alone are more than an ONNX file can hold, and otherwise tells
// what they will take. It reads no data. Writing in float32 begins with this.
twite_status onnx_check_size(const twite_partition *graph, size_t *bytes, twite_error *error);
// For a graph from twite_model_graph, whose free dimensions stay free. `names` are for its inputs
// and then its outputs. An error lists all the operators that cannot be written.
twite_status onnx_write_graph(const twite_partition *graph, const char *const *names,
                              onnx_file *file, twite_error *error);
// Adds to the file's metadata_props.
twite_status onnx_add_property(onnx_file *file, const char *key, const char *value,
                               twite_error *error);

#ifdef __cplusplus
}
#endif
