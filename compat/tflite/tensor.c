// Tensors, as the file describes them.
#include "objects.h"

#include <string.h>

static TfLiteType type_of(int32_t code) {
  static const uint8_t types[] = {
      kTfLiteFloat32, kTfLiteFloat16,    kTfLiteInt32,  kTfLiteUInt8,     kTfLiteInt64,
      kTfLiteString,  kTfLiteBool,       kTfLiteInt16,  kTfLiteComplex64, kTfLiteInt8,
      kTfLiteFloat64, kTfLiteComplex128, kTfLiteUInt64, kTfLiteResource,  kTfLiteVariant,
      kTfLiteUInt32,  kTfLiteUInt16,     kTfLiteInt4,   kTfLiteBFloat16,  kTfLiteInt2,
      kTfLiteUInt4};
  return (size_t)code < sizeof types ? (TfLiteType)types[code] : kTfLiteNoType;
}

// With room for any rank, so that a resize need not move it.
static TfLiteIntArray *copy_ints(TfLiteInterpreter *it, twite_tflite_ints from) {
  const size_t room = from.count > TWITE_MAX_RANK ? from.count : TWITE_MAX_RANK;
  TfLiteIntArray *ints = tflite_allocate_zeros(it, 1 + room, sizeof(int));
  if (ints) ints->size = (int)from.count;
  for (size_t i = 0; ints && i < from.count; i++) ints->data[i] = from.items[i];
  return ints;
}

static void copy_quantization(TfLiteInterpreter *it, const twite_tflite_tensor *from,
                              TfLiteTensor *tensor) {
  if (!from->scale_count) return;
  TfLiteAffineQuantization *affine = tflite_allocate_zeros(it, 1, sizeof *affine);
  TfLiteFloatArray *scales = tflite_allocate_zeros(it, 1 + from->scale_count, sizeof(float));
  TfLiteIntArray *zero_points = copy_ints(it, from->zero_points);
  if (!affine || !scales || !zero_points) return;
  scales->size = (int)from->scale_count;
  memcpy(scales->data, from->scales, from->scale_count * sizeof(float));
  *affine = (TfLiteAffineQuantization){scales, zero_points, from->quantized_dimension};
  tensor->quantization = (TfLiteQuantization){kTfLiteAffineQuantization, affine};
  if (from->scale_count == 1)
    tensor->params = (TfLiteQuantizationParams){scales->data[0], zero_points->data[0]};
}

static TfLiteTensor describe(TfLiteInterpreter *it, const twite_tflite_tensor *from) {
  enum { NO_BUFFER_HANDLE = -1 };
  TfLiteTensor tensor = {.type = type_of(from->type),
                         .dims = copy_ints(it, from->shape),
                         .name = from->name,
                         .buffer_handle = NO_BUFFER_HANDLE,
                         .is_variable = from->is_variable,
                         .dims_signature = copy_ints(it, from->shape_signature)};
  copy_quantization(it, from, &tensor);
  if (!from->bytes) return tensor;
  tensor.data = it->model->bytes ? (void *)(it->model->bytes + from->offset) : NULL;
  tensor.bytes = (size_t)from->bytes;
  tensor.allocation_type = kTfLiteMmapRo;
  return tensor;
}

twite_status tflite_describe_tensors(subgraph *graph, twite_error *error) {
  TfLiteInterpreter *it = graph->owner;
  const twite_model *model = it->model->model;
  const twite_tflite_subgraph *from = twite_model_tflite_subgraph(model, graph->index);
  if (from->is_damaged) return FAIL(TWITE_INVALID, "the model's tensors are damaged");
  graph->inputs = copy_ints(it, from->inputs);
  graph->outputs = copy_ints(it, from->outputs);
  graph->tensors = tflite_allocate_zeros(it, from->tensor_count, sizeof *graph->tensors);
  graph->buffers = tflite_allocate_zeros(it, from->tensor_count, sizeof *graph->buffers);
  graph->tensor_count = from->tensor_count;
  for (size_t i = 0; !it->is_out_of_memory && i < from->tensor_count; i++) {
    graph->tensors[i] = describe(it, twite_model_tflite_tensor(model, graph->index, i));
    graph->has_variables |= graph->tensors[i].is_variable;
  }
  return it->is_out_of_memory ? NO_MEMORY() : TWITE_OK;
}

TfLiteStatus tflite_fetch_constant(TfLiteInterpreter *it, size_t index) {
  TfLiteTensor *tensor = &it->main->tensors[index];
  if (tensor->allocation_type != kTfLiteMmapRo || tensor->data) return kTfLiteOk;
  buffer *room = &it->main->buffers[index];
  twite_error error;
  if (tflite_status(it->options.reporter, tflite_reserve(room, tensor->bytes, &error), &error))
    return kTfLiteError;
  const uint64_t offset = twite_model_tflite_tensor(it->model->model, 0, index)->offset;
  if (!tflite_read_file(it->model->file, offset, room->bytes, tensor->bytes))
    return tflite_fail(it->options.reporter,
                       "constant \"%.200s\" has no data, as the model's file has changed",
                       tensor->name);
  tensor->data = room->bytes;
  return kTfLiteOk;
}

TfLiteType TfLiteTensorType(const TfLiteTensor *tensor) { return tensor->type; }
int32_t TfLiteTensorNumDims(const TfLiteTensor *tensor) { return tensor->dims->size; }
size_t TfLiteTensorByteSize(const TfLiteTensor *tensor) { return tensor->bytes; }
void *TfLiteTensorData(const TfLiteTensor *tensor) { return tensor->data; }
const char *TfLiteTensorName(const TfLiteTensor *tensor) { return tensor->name; }

int32_t TfLiteTensorDim(const TfLiteTensor *tensor, int32_t axis) {
  return axis >= 0 && axis < tensor->dims->size ? tensor->dims->data[axis] : -1;
}

TfLiteQuantizationParams TfLiteTensorQuantizationParams(const TfLiteTensor *tensor) {
  return tensor->params;
}

static bool holds(const TfLiteTensor *tensor, size_t size) {
  return size == tensor->bytes && (tensor->data || !size);
}

TfLiteStatus TfLiteTensorCopyFromBuffer(TfLiteTensor *tensor, const void *from, size_t size) {
  if (!holds(tensor, size) || tensor->allocation_type == kTfLiteMmapRo) return kTfLiteError;
  if (size) memmove(tensor->data, from, size);
  return kTfLiteOk;
}

TfLiteStatus TfLiteTensorCopyToBuffer(const TfLiteTensor *tensor, void *to, size_t size) {
  if (!holds(tensor, size)) return kTfLiteError;
  if (size) memmove(to, tensor->data, size);
  return kTfLiteOk;
}
