// Tensors of strings.
#include "objects.h"

#include <string.h>

static OrtStatus *need_strings(const OrtValue *value) {
  ORT_TRY(ort_need_tensor(value));
  return value->type == TWITE_STRING ? NULL : REFUSE("the tensor does not hold strings");
}

static OrtStatus *need_element(const OrtValue *value, size_t index) {
  ORT_TRY(need_strings(value));
  if (index < value->count) return NULL;
  return REFUSE("string %zu is out of range: the tensor has %zu", index, value->count);
}

static ort_text *element(const OrtValue *value, size_t index) {
  return (ort_text *)value->data + index;
}

OrtStatus *ort_FillStringTensorElement(OrtValue *value, const char *string, size_t index) {
  ORT_TRY(need_element(value, index));
  if (!string) return REFUSE("string %zu is null", index);
  return ort_set_text(element(value, index), string, strlen(string));
}

OrtStatus *ort_FillStringTensor(OrtValue *value, const char *const *strings, size_t count) {
  ORT_TRY(need_strings(value));
  if (count != value->count)
    return REFUSE("the tensor has %zu strings, not %zu", value->count, count);
  for (size_t i = 0; i < count; i++) ORT_TRY(ort_FillStringTensorElement(value, strings[i], i));
  return NULL;
}

OrtStatus *ort_GetResizedStringTensorElementBuffer(OrtValue *value, size_t index, size_t size,
                                                   char **bytes) {
  ORT_TRY(need_element(value, index));
  ORT_TRY(ort_set_text(element(value, index), NULL, size));
  *bytes = element(value, index)->bytes;
  return NULL;
}

OrtStatus *ort_GetStringTensorElementLength(const OrtValue *value, size_t index, size_t *size) {
  ORT_TRY(need_element(value, index));
  *size = element(value, index)->size;
  return NULL;
}

OrtStatus *ort_GetStringTensorElement(const OrtValue *value, size_t room, size_t index,
                                      void *bytes) {
  ORT_TRY(need_element(value, index));
  const ort_text *found = element(value, index);
  if (room < found->size) return REFUSE("the string takes %zu bytes, not %zu", found->size, room);
  if (found->size) memcpy(bytes, found->bytes, found->size);
  return NULL;
}

OrtStatus *ort_GetStringTensorDataLength(const OrtValue *value, size_t *size) {
  ORT_TRY(need_strings(value));
  *size = 0;
  for (size_t i = 0; i < value->count; i++) *size += element(value, i)->size;
  return NULL;
}

OrtStatus *ort_GetStringTensorContent(const OrtValue *value, void *bytes, size_t room,
                                      size_t *offsets, size_t count) {
  size_t size = 0;
  ORT_TRY(ort_GetStringTensorDataLength(value, &size));
  if (count != value->count || room < size)
    return REFUSE("the tensor has %zu strings in %zu bytes, not %zu in %zu", value->count, size,
                  count, room);
  for (size_t i = 0, used = 0; i < count; used += element(value, i++)->size) {
    offsets[i] = used;
    if (element(value, i)->size)
      memcpy((char *)bytes + used, element(value, i)->bytes, element(value, i)->size);
  }
  return NULL;
}
