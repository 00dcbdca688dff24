// Values, and tensors among them.
#include "objects.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

OrtStatus *ort_new_value(ONNXType kind, twite_type type, OrtValue **value) {
  *value = malloc(sizeof **value);
  if (!*value) return ort_no_memory();
  **value = (OrtValue){.owners = 1, .kind = kind, .type = type};
  return NULL;
}

OrtValue *ort_share(const OrtValue *value) {
  OrtValue *shared = (OrtValue *)value;
  if (shared) shared->owners++;
  return shared;
}

// NOLINTNEXTLINE(misc-no-recursion): at most a sequence, of maps, of tensors.
void ort_ReleaseValue(OrtValue *value) {
  if (!value || --value->owners) return;
  for (size_t i = 0; value->items && i < value->count; i++) ort_ReleaseValue(value->items[i]);
  if (value->data && value->allocator) {
    for (size_t i = 0; value->type == TWITE_STRING && i < value->count; i++)
      free(((ort_text *)value->data)[i].bytes);
    value->allocator->Free(value->allocator, value->data);
  }
  free(value->items);
  free(value);
}

OrtStatus *ort_need_tensor(const OrtValue *value) {
  return value && value->kind == ONNX_TYPE_TENSOR ? NULL : REFUSE("the value is not a tensor");
}

static size_t element_bits(twite_type type) {
  return type == TWITE_STRING ? 8 * sizeof(ort_text) : twite_type_bits(type);
}

OrtStatus *ort_reshape(OrtValue *tensor, const int64_t *dims, size_t rank) {
  ORT_TRY(ort_read_shape(dims, rank, &tensor->shape));
  uint64_t count = 1, bits = 0;
  bool overflows = false;
  for (size_t axis = 0; axis < rank; axis++) {
    if (dims[axis] < 0) return REFUSE("a tensor's dimension cannot be %" PRId64, dims[axis]);
    overflows |= __builtin_mul_overflow(count, dims[axis], &count);
  }
  if (overflows || __builtin_mul_overflow(count, element_bits(tensor->type), &bits) ||
      bits / 8 >= PTRDIFF_MAX / 4)
    return REFUSE("the tensor is too large");
  tensor->count = (size_t)count;
  tensor->bytes = (size_t)(bits / 8 + (bits % 8 != 0));
  return NULL;
}

// Gives the caller a copy of a finished tensor, which then owns the data.
static OrtStatus *publish(const OrtValue *tensor, OrtValue **value) {
  *value = malloc(sizeof **value);
  if (!*value) return ort_no_memory();
  memcpy(*value, tensor, sizeof *tensor);
  return NULL;
}

OrtStatus *ort_new_tensor(OrtAllocator *allocator, twite_type type, const int64_t *dims,
                          size_t rank, OrtValue **value) {
  OrtValue tensor = {.owners = 1, .kind = ONNX_TYPE_TENSOR, .type = type, .allocator = allocator};
  ORT_TRY(ort_reshape(&tensor, dims, rank));
  ORT_TRY(ort_allocate(allocator, tensor.bytes, &tensor.data));
  if (type == TWITE_STRING && tensor.data) memset(tensor.data, 0, tensor.bytes);
  const OrtMemoryInfo *memory = allocator->Info ? allocator->Info(allocator) : NULL;
  if (memory) tensor.memory = *memory;
  OrtStatus *status = publish(&tensor, value);
  if (status && tensor.data) allocator->Free(allocator, tensor.data);
  return status;
}

OrtStatus *ort_CreateTensorAsOrtValue(OrtAllocator *allocator, const int64_t *dims, size_t rank,
                                      ONNXTensorElementDataType element, OrtValue **value) {
  twite_type type;
  ORT_TRY(ort_read_type(element, &type));
  return ort_new_tensor(allocator, type, dims, rank, value);
}

OrtStatus *ort_CreateTensorWithDataAsOrtValue(const OrtMemoryInfo *memory, void *data, size_t size,
                                              const int64_t *dims, size_t rank,
                                              ONNXTensorElementDataType element, OrtValue **value) {
  OrtValue tensor = {.owners = 1, .kind = ONNX_TYPE_TENSOR, .data = data};
  ORT_TRY(ort_read_type(element, &tensor.type));
  if (tensor.type == TWITE_STRING)
    return REFUSE("strings cannot lie in the caller's memory; use CreateTensorAsOrtValue");
  ORT_TRY(ort_reshape(&tensor, dims, rank));
  if ((data ? size : 0) < tensor.bytes)
    return REFUSE("the tensor takes %zu bytes, but its buffer has %zu", tensor.bytes,
                  data ? size : 0);
  if (memory) tensor.memory = *memory;
  return publish(&tensor, value);
}

OrtStatus *ort_CreateTensorWithDataAndDeleterAsOrtValue(OrtAllocator *deleter, void *data,
                                                        size_t size, const int64_t *dims,
                                                        size_t rank,
                                                        ONNXTensorElementDataType element,
                                                        OrtValue **value) {
  if (!deleter) return REFUSE("the deleter is null");
  const OrtMemoryInfo *memory = deleter->Info ? deleter->Info(deleter) : NULL;
  ORT_TRY(ort_CreateTensorWithDataAsOrtValue(memory, data, size, dims, rank, element, value));
  (*value)->allocator = deleter;
  return NULL;
}

OrtStatus *ort_set_text(ort_text *element, const char *bytes, size_t size) {
  char *copy = size < SIZE_MAX ? calloc(size + 1, 1) : NULL;
  if (!copy) return ort_no_memory();
  if (bytes) memcpy(copy, bytes, size);
  free(element->bytes);
  *element = (ort_text){.bytes = copy, .size = size};
  return NULL;
}

OrtStatus *ort_copy_elements(OrtValue *to, const OrtValue *from) {
  const ort_text *texts = from->data;
  if (from->type != TWITE_STRING && from->bytes) memmove(to->data, from->data, from->bytes);
  for (size_t i = 0; from->type == TWITE_STRING && i < from->count; i++)
    ORT_TRY(ort_set_text((ort_text *)to->data + i, texts[i].bytes, texts[i].size));
  return NULL;
}

OrtStatus *ort_GetValueType(const OrtValue *value, ONNXType *kind) {
  *kind = value->kind;
  return NULL;
}

OrtStatus *ort_IsTensor(const OrtValue *value, int *is_tensor) {
  *is_tensor = value->kind == ONNX_TYPE_TENSOR;
  return NULL;
}

OrtStatus *ort_IsSparseTensor(const OrtValue *value, int *is_sparse) {
  (void)value;
  *is_sparse = 0;
  return NULL;
}

OrtStatus *ort_HasValue(const OrtValue *value, int *has) {
  *has = value && value->kind != ONNX_TYPE_UNKNOWN;
  return NULL;
}

static OrtStatus *need_numbers(const OrtValue *value) {
  ORT_TRY(ort_need_tensor(value));
  return value->type == TWITE_STRING ? REFUSE("strings have calls of their own") : NULL;
}

OrtStatus *ort_GetTensorMutableData(OrtValue *value, void **data) {
  ORT_TRY(need_numbers(value));
  *data = value->data;
  return NULL;
}

OrtStatus *ort_GetTensorData(const OrtValue *value, const void **data) {
  ORT_TRY(need_numbers(value));
  *data = value->data;
  return NULL;
}

OrtStatus *ort_GetTensorSizeInBytes(const OrtValue *value, size_t *size) {
  ORT_TRY(need_numbers(value));
  *size = value->bytes;
  return NULL;
}

OrtStatus *ort_GetTensorMemoryInfo(const OrtValue *value, const OrtMemoryInfo **memory) {
  ORT_TRY(ort_need_tensor(value));
  *memory = &value->memory;
  return NULL;
}

OrtStatus *ort_GetTensorElementTypeAndShapeDataReference(const OrtValue *value,
                                                         ONNXTensorElementDataType *element,
                                                         const int64_t **dims, size_t *rank) {
  ORT_TRY(ort_need_tensor(value));
  *element = ort_element_type(value->type);
  *rank = value->shape.rank;
  *dims = *rank ? value->shape.dims : NULL;
  return NULL;
}

OrtStatus *ort_TensorAt(OrtValue *value, const int64_t *place, size_t rank, void **element) {
  ORT_TRY(need_numbers(value));
  if (twite_type_bits(value->type) < 8) return REFUSE("part of a byte has no address");
  if (rank != value->shape.rank)
    return REFUSE("the tensor has %zu axes, not %zu", value->shape.rank, rank);
  size_t index = 0;
  for (size_t axis = 0; axis < rank; axis++) {
    if (place[axis] < 0 || place[axis] >= value->shape.dims[axis])
      return REFUSE("index %" PRId64 " is out of range on axis %zu", place[axis], axis);
    index = index * (size_t)value->shape.dims[axis] + (size_t)place[axis];
  }
  *element = (char *)value->data + index * (twite_type_bits(value->type) / 8);
  return NULL;
}
