// Sequences of tensors or of maps, and maps.
#include "objects.h"

#include <stdlib.h>
#include <string.h>

OrtStatus *ort_new_container(ONNXType kind, twite_type type, size_t count, OrtValue **value) {
  OrtValue **items = calloc(count ? count : 1, sizeof(OrtValue *));
  OrtStatus *status = items ? ort_new_value(kind, type, value) : ort_no_memory();
  if (status) {
    free(items);
    return status;
  }
  (*value)->items = items;
  (*value)->count = count;
  return NULL;
}

// Hands a value over if it has been made whole, and otherwise releases it.
static OrtStatus *finish(OrtStatus *status, OrtValue *made, OrtValue **value) {
  if (status)
    ort_ReleaseValue(made);
  else
    *value = made;
  return status;
}

// Of two places in a tensor of keys. Equal keys stay in their order.
typedef struct key {
  const OrtValue *keys;
  size_t index;
} key;

static int compare_keys(const key *a, const key *b) {
  if (a->keys->type == TWITE_STRING) {
    const ort_text *texts = a->keys->data, x = texts[a->index], y = texts[b->index];
    const size_t common = x.size < y.size ? x.size : y.size;
    const int order = common ? memcmp(x.bytes, y.bytes, common) : 0;
    return order ? order : (x.size > y.size) - (x.size < y.size);
  }
  int64_t x, y; // The caller's memory may not be aligned.
  memcpy(&x, (const char *)a->keys->data + a->index * sizeof x, sizeof x);
  memcpy(&y, (const char *)a->keys->data + b->index * sizeof y, sizeof y);
  return (x > y) - (x < y);
}

static int compare_places(const void *first, const void *second) {
  const key *a = first, *b = second;
  const int order = compare_keys(a, b);
  return order ? order : (a->index > b->index) - (a->index < b->index);
}

static OrtStatus *gather(const OrtValue *from, const key *order, size_t count, OrtValue **to) {
  ORT_TRY(ort_new_tensor(&ort_default_allocator, from->type, &(int64_t){(int64_t)count}, 1, to));
  for (size_t i = 0; i < count; i++) {
    const size_t size = from->bytes / from->count;
    const OrtValue element = {.type = from->type,
                              .count = 1,
                              .bytes = size,
                              .data = (char *)from->data + order[i].index * size};
    ORT_TRY(ort_copy_elements(&(OrtValue){.data = (char *)(*to)->data + i * size}, &element));
  }
  return NULL;
}

OrtStatus *ort_new_map(const OrtValue *keys, const OrtValue *values, OrtValue **map) {
  ORT_TRY(ort_need_tensor(keys));
  ORT_TRY(ort_need_tensor(values));
  if ((keys->type != TWITE_STRING && keys->type != TWITE_I64) || keys->count != values->count ||
      twite_type_bits(values->type) < 8)
    return REFUSE("a map takes keys of int64 or strings, and as many values of whole bytes");
  key *order = calloc(keys->count + 1, sizeof *order);
  if (!order) return ort_no_memory();
  for (size_t i = 0; i < keys->count; i++) order[i] = (key){.keys = keys, .index = i};
  qsort(order, keys->count, sizeof *order, compare_places);
  size_t count = 0;
  for (size_t i = 0; i < keys->count; i++)
    if (!count || compare_keys(&order[count - 1], &order[i])) order[count++] = order[i];
  OrtValue *made = NULL;
  OrtStatus *status = ort_new_container(ONNX_TYPE_MAP, values->type, 2, &made);
  if (!status) status = gather(keys, order, count, &made->items[0]);
  if (!status) status = gather(values, order, count, &made->items[1]);
  free(order);
  return finish(status, made, map);
}

// A map never changes, so it is shared. A tensor is copied.
static OrtStatus *copy_item(OrtAllocator *allocator, const OrtValue *item, OrtValue **copy) {
  if (item->kind == ONNX_TYPE_MAP) {
    *copy = ort_share(item);
    return NULL;
  }
  OrtValue *made = NULL;
  ORT_TRY(ort_new_tensor(allocator, item->type, item->shape.dims, item->shape.rank, &made));
  return finish(ort_copy_elements(made, item), made, copy);
}

OrtStatus *ort_CreateValue(const OrtValue *const *items, size_t count, ONNXType kind,
                           OrtValue **value) {
  if (kind == ONNX_TYPE_MAP && count == 2) return ort_new_map(items[0], items[1], value);
  if (kind != ONNX_TYPE_SEQUENCE || !count)
    return REFUSE("CreateValue makes a map of two tensors, or a sequence of one item or more");
  for (size_t i = 0; i < count; i++)
    if (!items[i] || (items[i]->kind != ONNX_TYPE_TENSOR && items[i]->kind != ONNX_TYPE_MAP) ||
        items[i]->kind != items[0]->kind || items[i]->type != items[0]->type)
      return REFUSE("a sequence holds tensors of one type, or maps, and item %zu does not fit", i);
  OrtValue *made = NULL;
  OrtStatus *status = ort_new_container(kind, items[0]->type, count, &made);
  for (size_t i = 0; i < count && !status; i++)
    status = copy_item(&ort_default_allocator, items[i], &made->items[i]);
  return finish(status, made, value);
}

OrtStatus *ort_GetValueCount(const OrtValue *value, size_t *count) {
  if (!value->items) return REFUSE("the value is neither a sequence nor a map");
  *count = value->count;
  return NULL;
}

OrtStatus *ort_GetValue(const OrtValue *value, int index, OrtAllocator *allocator,
                        OrtValue **item) {
  size_t count = 0;
  ORT_TRY(ort_GetValueCount(value, &count));
  if (index < 0 || (size_t)index >= count)
    return REFUSE("item %d is out of range: the value has %zu", index, count);
  return copy_item(allocator, value->items[index], item);
}
