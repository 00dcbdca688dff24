// Between the API's values and a session's inputs and outputs.
#include "objects.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

bool ort_can_bind(const OrtValue *value) {
  const size_t size = (twite_type_bits(value->type) + 7) / 8;
  return value->kind == ONNX_TYPE_TENSOR && value->type != TWITE_STRING &&
         ((uintptr_t)value->data & (size - 1)) == 0;
}

static OrtStatus *refuse_string_items(const port *container) {
  if (container->type != TWITE_STRING) return NULL;
  return ort_fail(ORT_NOT_IMPLEMENTED, "\"%.200s\" is a container of strings", container->name);
}

// ---- Inputs

static OrtStatus *give_items(twite_session *session, size_t index, const port *input,
                             const OrtValue *value) {
  twite_error error;
  if (!value) return ort_status(twite_session_set_items(session, index, NULL, 0, &error), &error);
  ORT_TRY(refuse_string_items(input));
  const size_t count = value->items ? value->count : 1;
  twite_item *items = calloc(count + 1, sizeof *items);
  if (!items) return ort_no_memory();
  for (size_t i = 0; i < count; i++) {
    const OrtValue *item = value->items ? value->items[i] : value;
    items[i] = (twite_item){.dims = item->shape.dims,
                            .rank = item->shape.rank,
                            .data = item->data,
                            .bytes = item->bytes};
  }
  const twite_status status = twite_session_set_items(session, index, items, count, &error);
  free(items);
  return ort_status(status, &error);
}

static OrtStatus *give_strings(twite_session *session, size_t index, const OrtValue *value) {
  const char **strings = calloc(value->count + 1, sizeof *strings);
  size_t *sizes = calloc(value->count + 1, sizeof *sizes);
  const ort_text *texts = value->data;
  for (size_t i = 0; strings && sizes && i < value->count; i++) {
    strings[i] = texts[i].bytes ? texts[i].bytes : "";
    sizes[i] = texts[i].size;
  }
  twite_error error;
  OrtStatus *status = !strings || !sizes
                          ? ort_no_memory()
                          : ort_status(twite_session_set_input_strings(session, index, strings,
                                                                       sizes, value->count, &error),
                                       &error);
  free(strings);
  free(sizes);
  return status;
}

static OrtStatus *check_input(const port *input, const OrtValue *value) {
  if (input->keys)
    return ort_fail(ORT_NOT_IMPLEMENTED, "input \"%.200s\" is a map, which only twite.h can give",
                    input->name);
  if (!value)
    return input->container & TWITE_IS_OPTIONAL
               ? NULL
               : REFUSE("input \"%.200s\" is missing", input->name);
  const bool is_sequence = input->container & TWITE_IS_SEQUENCE;
  if (value->kind != (is_sequence ? ONNX_TYPE_SEQUENCE : ONNX_TYPE_TENSOR) ||
      (is_sequence && value->count && value->items[0]->kind != ONNX_TYPE_TENSOR))
    return REFUSE("input \"%.200s\" takes %s", input->name,
                  is_sequence ? "a sequence of tensors" : "a tensor");
  if (value->type != input->type)
    return REFUSE("input \"%.200s\" is %s, not %s", input->name, twite_type_name(input->type),
                  twite_type_name(value->type));
  // The core checks the rank, but does not know of the dimensions that the options fix.
  for (size_t axis = 0; value->shape.rank == input->shape.rank && axis < input->shape.rank; axis++)
    if (input->shape.dims[axis] >= 0 && input->shape.dims[axis] != value->shape.dims[axis])
      return REFUSE("axis %zu of input \"%.200s\" is fixed at %" PRId64
                    ", so it cannot be %" PRId64,
                    axis, input->name, input->shape.dims[axis], value->shape.dims[axis]);
  return NULL;
}

OrtStatus *ort_give_input(twite_session *session, size_t index, const port *input,
                          const OrtValue *value) {
  if (value && value->kind == ONNX_TYPE_UNKNOWN) value = NULL;
  ORT_TRY(check_input(input, value));
  if (input->container || !value) return give_items(session, index, input, value);
  const shape *given = &value->shape;
  twite_error error;
  if (ort_can_bind(value))
    return ort_status(twite_session_bind_input(session, index, given->dims, given->rank,
                                               value->data, value->bytes, &error),
                      &error);
  ORT_TRY(ort_status(twite_session_resize_input(session, index, given->dims, given->rank, &error),
                     &error));
  if (value->type == TWITE_STRING) return give_strings(session, index, value);
  return ort_status(twite_session_set_input(session, index, value->data, value->bytes, &error),
                    &error);
}

// ---- Outputs

OrtStatus *ort_fill_tensor(OrtValue *tensor, const twite_tensor *result) {
  for (size_t i = 0; tensor->type == TWITE_STRING && i < tensor->count; i++) {
    size_t size = 0;
    const char *bytes = twite_tensor_string(result, i, &size);
    ORT_TRY(ort_set_text((ort_text *)tensor->data + i, bytes, size));
  }
  if (tensor->type != TWITE_STRING && tensor->bytes && tensor->data != twite_tensor_data(result))
    memmove(tensor->data, twite_tensor_data(result), tensor->bytes);
  return NULL;
}

static OrtStatus *take_tensor(const twite_tensor *result, OrtValue **value) {
  ORT_TRY(ort_new_tensor(&ort_default_allocator, twite_tensor_type(result),
                         twite_tensor_dims(result), twite_tensor_rank(result), value));
  return ort_fill_tensor(*value, result);
}

static OrtStatus *take_item(twite_type type, const twite_item *item, OrtValue **value) {
  ORT_TRY(ort_new_tensor(&ort_default_allocator, type, item->dims, item->rank, value));
  if (item->bytes) memcpy((*value)->data, item->data, item->bytes);
  return NULL;
}

static OrtStatus *take_items(const port *output, const twite_tensor *result, OrtValue **value) {
  twite_item first;
  const int64_t count = twite_tensor_items(result, &first, 1);
  if (count < 0) return ort_new_value(ONNX_TYPE_UNKNOWN, output->type, value);
  ORT_TRY(refuse_string_items(output));
  if (!(output->container & TWITE_IS_SEQUENCE)) return take_item(output->type, &first, value);
  twite_item *items = calloc((size_t)count + 1, sizeof *items);
  if (!items) return ort_no_memory();
  (void)twite_tensor_items(result, items, (size_t)count);
  OrtStatus *status = ort_new_container(ONNX_TYPE_SEQUENCE, output->type, (size_t)count, value);
  for (int64_t i = 0; i < count && !status; i++)
    status = take_item(output->type, &items[i], &(*value)->items[i]);
  free(items);
  return status;
}

// The core gives a matrix, with a row for each map and a column for each key.
static OrtStatus *take_maps(const port *output, const twite_tensor *result, OrtValue **value) {
  OrtValue *keys = NULL;
  OrtStatus *status = take_tensor(output->keys, &keys);
  if (!status) {
    OrtValue row = {.kind = ONNX_TYPE_TENSOR, .type = output->type, .count = keys->count};
    row.bytes = row.count * twite_type_bits(row.type) / 8;
    const size_t rows = row.bytes ? twite_tensor_bytes(result) / row.bytes : 0;
    status = ort_new_container(ONNX_TYPE_SEQUENCE, row.type, rows, value);
    for (size_t i = 0; i < rows && !status; i++) {
      row.data = (char *)twite_tensor_data(result) + i * row.bytes;
      status = ort_new_map(keys, &row, &(*value)->items[i]);
    }
  }
  ort_ReleaseValue(keys);
  return status;
}

OrtStatus *ort_take_output(const port *output, const twite_tensor *result, OrtValue **value) {
  if (output->container) return take_items(output, result, value);
  if (!output->keys) return take_tensor(result, value);
  ORT_TRY(refuse_string_items(output));
  return take_maps(output, result, value);
}
