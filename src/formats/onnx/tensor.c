// ONNX's tensors: their types, their declared shapes, and the places where their data may lie.
#include "formats/onnx/scope.h"

#include "ops/move/gather.h"

#include <inttypes.h>
#include <string.h>

enum {
  TENSOR_DIMS = 1,
  TENSOR_TYPE,
  TENSOR_FLOATS = 4,
  TENSOR_INT32S,
  TENSOR_STRINGS,
  TENSOR_INT64S,
  TENSOR_NAME,
  TENSOR_RAW,
  TENSOR_DOUBLES,
  TENSOR_UINT64S,
  TENSOR_EXTERNAL = 13,
  TENSOR_LOCATION,
};
enum { SPARSE_VALUES = 1, SPARSE_INDICES, SPARSE_DIMS };

twite_type tw_onnx_type_of(int64_t code) {
  static const twite_type types[] = {
      [1] = TWITE_F32, TWITE_U8,          TWITE_I8,      TWITE_U16,         TWITE_I16,
      TWITE_I32,       TWITE_I64,         TWITE_STRING,  TWITE_BOOL,        TWITE_F16,
      TWITE_F64,       TWITE_U32,         TWITE_U64,     TWITE_C64,         [16] = TWITE_BF16,
      TWITE_F8_E4M3FN, TWITE_F8_E4M3FNUZ, TWITE_F8_E5M2, TWITE_F8_E5M2FNUZ, TWITE_U4,
      TWITE_I4,        TWITE_F4_E2M1,     TWITE_F8_E8M0, TWITE_U2,          TWITE_I2};
  return (uint64_t)code < TW_LENGTH(types) ? types[code] : TW_NO_TYPE;
}

static twite_status read_tensor_type(tw_pb any_type, tw_tensor *tensor, twite_error *error) {
  enum { ELEMENT_TYPE = 1 };
  const tw_pb type = tw_pb_child(any_type, TW_ONNX_OF_TENSOR);
  tw_pb dims = tw_pb_child(type, TW_ONNX_SHAPE);

  TW_TRY(tw_onnx_check_fields(any_type, TW_ONNX_TYPE_PROTO, error));
  TW_TRY(tw_onnx_check_fields(type, TW_ONNX_TENSOR_TYPE_PROTO, error));
  TW_TRY(tw_onnx_check_fields(dims, TW_ONNX_SHAPE_PROTO, error));
  tensor->type = tw_onnx_type_of(tw_pb_int(type, ELEMENT_TYPE));
  tensor->free_rank = !dims.bytes;
  tensor->free_dims = 0;
  tw_shape shape = {0};
  for (tw_pb dim; tw_pb_next_child(&dims, TW_ONNX_DIMS, &dim); shape.rank++) {
    TW_TRY(tw_rank_check((size_t)shape.rank + 1, error));
    TW_TRY(tw_onnx_check_fields(dim, TW_ONNX_DIMENSION_PROTO, error));
    const int64_t extent = tw_onnx_declared_extent(dim);
    const bool is_free = extent < 0;
    shape.dims[shape.rank] = is_free ? 1 : extent;
    tensor->free_dims |= (uint8_t)(is_free << shape.rank);
  }
  TW_TRY(tw_shape_check(&shape, error));
  tensor->shape = shape;
  return TWITE_OK;
}

twite_status tw_onnx_read_type(tw_pb type, tw_tensor *tensor, twite_error *error) {
  enum { ITEM_TYPE = 1, OF_SEQUENCE = 4, OF_OPTIONAL = 9 };
  unsigned kind = 0;
  for (unsigned flag = TWITE_IS_OPTIONAL; flag;
       flag /= 2) { // An optional value may hold a sequence.
    const tw_pb wrapper = tw_pb_child(type, flag == TWITE_IS_OPTIONAL ? OF_OPTIONAL : OF_SEQUENCE);
    if (!wrapper.bytes) continue;
    TW_TRY(tw_onnx_check_fields(type, TW_ONNX_TYPE_PROTO, error));
    TW_TRY(tw_onnx_check_fields(wrapper, TW_ONNX_CONTAINER_PROTO, error));
    type = tw_pb_child(wrapper, ITEM_TYPE);
    kind |= flag;
  }
  TW_TRY(read_tensor_type(type, tensor, error));
  if (kind && !tw_type_in(tensor->type, TW_MOVABLE)) tensor->type = TW_NO_TYPE;
  if (!kind || !tensor->type) return TWITE_OK;
  // Writers give items of any shape an empty one.
  tensor->container = (tw_container){
      (uint8_t)kind, tensor->type, (int8_t)(tensor->shape.rank ? tensor->shape.rank : TW_UNKNOWN)};
  tensor->type = TWITE_I64;
  tensor->shape =
      (tw_shape){1, {kind & TWITE_IS_OPTIONAL ? 1 : 0}}; // As zeros it is absent, or empty.
  tensor->free_dims = 1;
  tensor->free_rank = false;
  return TWITE_OK;
}

twite_status tw_onnx_read_declaration(tw_pb message, tw_tensor *tensor, twite_error *error) {
  TW_TRY(tw_onnx_check_fields(message, TW_ONNX_VALUE_INFO_PROTO, error));
  return tw_onnx_read_type(tw_pb_child(message, TW_ONNX_DECLARED_TYPE), tensor, error);
}

static twite_status read_dims(tw_pb message, unsigned field, tw_shape *shape, twite_error *error) {
  tw_pb_numbers list = {.message = message, .number = field, .wire = TW_PB_VARINT};
  int64_t dims[TWITE_MAX_RANK];
  size_t rank = 0;
  for (uint64_t extent; tw_pb_next_number(&list, &extent); rank++)
    if (rank < TWITE_MAX_RANK) dims[rank] = (int64_t)extent;
  return tw_shape_from(dims, rank, shape, error);
}

static twite_status view(tw_tensor *tensor, const unsigned char *bytes, uint64_t size,
                         twite_error *error) {
  if (size != tw_bytes(tensor))
    return tw_fail(error, TWITE_INVALID, "%s %s takes %zu bytes, but it has %" PRIu64,
                   twite_type_name(tensor->type), tw_shape_text(&tensor->shape).text,
                   tw_bytes(tensor), size);
  tw_view_file(tensor, size ? (const void *)bytes : tensor); // Any address will do for no bytes.
  return TWITE_OK;
}

static twite_status read_list(tw_onnx_reader *reader, tw_pb message, tw_tensor *tensor) {
  tw_pb_numbers list = {.message = message, .number = TENSOR_INT32S, .wire = TW_PB_VARINT};
  size_t width = tw_type_size(tensor->type);
  switch (tensor->type) {
  case TWITE_C64:
  case TWITE_F32:
    list = (tw_pb_numbers){.message = message, .number = TENSOR_FLOATS, .wire = TW_PB_32},
    width = 4;
    break;
  case TWITE_F64:
    list = (tw_pb_numbers){.message = message, .number = TENSOR_DOUBLES, .wire = TW_PB_64};
    break;
  case TWITE_I64: list.number = TENSOR_INT64S; break;
  case TWITE_U32:
  case TWITE_U64: list.number = TENSOR_UINT64S; break;
  default: break;
  }
  const tw_pb packed = tw_pb_child(message, list.number);
  if (list.wire != TW_PB_VARINT && packed.size && packed.size == tw_bytes(tensor))
    return view(tensor, packed.bytes, packed.size, reader->error);
  const size_t count = tw_pb_count_numbers(list);
  unsigned char *bytes = tw_region_array(&reader->module->region, count, width);
  if (!bytes) return tw_no_memory(reader->error);
  uint64_t value;
  for (size_t i = 0; i < count && tw_pb_next_number(&list, &value); i++)
    memcpy(bytes + i * width, &value, width);
  return view(tensor, bytes, (uint64_t)count * width, reader->error);
}

twite_status tw_onnx_read_strings(tw_onnx_reader *reader, tw_pb message, unsigned field,
                                  tw_tensor *tensor) {
  const size_t count = tw_pb_count(message, field);
  if (count != tw_elements(tensor))
    return tw_fail(reader->error, TWITE_INVALID, "it is %s, but has %zu strings",
                   tw_shape_text(&tensor->shape).text, count);
  uint32_t *ids = tensor->data = TW_NEW(&reader->module->region, uint32_t, count);
  if (!ids) return tw_no_memory(reader->error);
  tw_pb text;
  for (size_t i = 0; i < count && tw_pb_next_child(&message, field, &text); i++)
    TW_TRY(tw_module_add_string(reader->module, text.bytes, text.size, &ids[i], reader->error));
  return TWITE_OK;
}

static twite_status open_external(tw_onnx_reader *reader, tw_pb location, tw_mapping *mapping) {
  const tw_mapping *open = tw_onnx_table_find(&reader->external_files, location);
  if (open) {
    *mapping = *open;
    return TWITE_OK;
  }
  const char *name = tw_onnx_copy_text(&reader->work.temporary, location);
  if (reader->work.temporary.exhausted) return tw_no_memory(reader->error);
  TW_TRY(tw_read_external(reader->source, name, reader->module, mapping, reader->error));
  return tw_onnx_table_put(reader, &reader->external_files, location, mapping, sizeof *mapping);
}

// UINT64_MAX for anything but a number that a file's size could reach.
static uint64_t read_decimal(tw_pb text) {
  uint64_t value = 0;
  for (size_t i = 0; i < text.size; i++) {
    if (text.bytes[i] < '0' || text.bytes[i] > '9' || i > 17) return UINT64_MAX;
    value = value * 10 + (text.bytes[i] - '0');
  }
  return value;
}

static twite_status read_external(tw_onnx_reader *reader, tw_pb message, tw_tensor *tensor) {
  tw_pb location = {.file = message.file};
  uint64_t offset = 0, length = 0;
  for (tw_pb pair; tw_pb_next_child(&message, TENSOR_EXTERNAL, &pair);) {
    const tw_pb key = tw_pb_child(pair, TW_ONNX_PAIR_KEY),
                value = tw_pb_child(pair, TW_ONNX_PAIR_VALUE);
    if (tw_pb_is(key, "location"))
      location = value;
    else if (tw_pb_is(key, "offset"))
      offset = read_decimal(value);
    else if (tw_pb_is(key, "length"))
      length = read_decimal(value);
    else
      TW_TRY(tw_onnx_check_external_key(key, reader->error));
  }
  if (length == 0) length = tw_bytes(tensor);
  tw_mapping file;
  twite_status status = open_external(reader, location, &file);
  if (!status && (offset > file.size || length > file.size - offset))
    status = tw_fail(reader->error, TWITE_INVALID,
                     "it is truncated: it has %zu bytes, and %" PRIu64 " are wanted from %" PRIu64,
                     file.size, length, offset);
  if (!status) return view(tensor, length ? file.bytes + offset : NULL, length, reader->error);
  tw_error_prefix(reader->error, "external file \"%.*s\"", TW_QUOTE(location));
  return status;
}

static twite_status read_dense(tw_onnx_reader *reader, tw_pb message, tw_tensor *tensor) {
  tensor->name = tw_onnx_copy_text(&reader->module->region, tw_pb_child(message, TENSOR_NAME));
  tensor->type = tw_onnx_type_of(tw_pb_int(message, TENSOR_TYPE));
  tensor->timing = TW_CONSTANT;
  tensor->data = tensor;
  TW_TRY(tw_onnx_check_fields(message, TW_ONNX_TENSOR_PROTO, reader->error));
  if (tensor->type == TW_NO_TYPE) return TWITE_OK; // A node that reads it is refused.
  TW_TRY(read_dims(message, TENSOR_DIMS, &tensor->shape, reader->error));
  if (tensor->type == TWITE_STRING)
    return tw_onnx_read_strings(reader, message, TENSOR_STRINGS, tensor);
  const int64_t location = tw_pb_int(message, TENSOR_LOCATION);
  if (location == 1) return read_external(reader, message, tensor);
  if (location)
    return tw_fail(reader->error, TWITE_UNSUPPORTED,
                   "its data_location, %" PRId64 ", is not supported", location);
  const tw_pb raw = tw_pb_child(message, TENSOR_RAW);
  return raw.size ? view(tensor, raw.bytes, raw.size, reader->error)
                  : read_list(reader, message, tensor);
}

// Each value has one row-major index, or a row of coordinates.
static twite_status read_sparse(tw_onnx_reader *reader, tw_pb message, tw_tensor *tensor) {
  tw_tensor indices = {0};
  TW_TRY(tw_onnx_check_fields(message, TW_ONNX_SPARSE_PROTO, reader->error));
  TW_TRY(read_dense(reader, tw_pb_child(message, SPARSE_VALUES), tensor));
  TW_TRY(read_dense(reader, tw_pb_child(message, SPARSE_INDICES), &indices));
  if (!tw_type_in(tensor->type, TW_MOVABLE)) tensor->type = TW_NO_TYPE;
  if (tensor->type == TW_NO_TYPE) return TWITE_OK;
  const tw_tensor values = *tensor;
  TW_TRY(read_dims(message, SPARSE_DIMS, &tensor->shape, reader->error));
  const size_t count = tw_elements(&values), size = tw_type_size(values.type);
  const tw_shape space =
      indices.shape.rank == 2 ? tensor->shape : (tw_shape){1, {(int64_t)tw_elements(tensor)}};
  if (indices.type != TWITE_I64 || tw_elements(&indices) != tw_size_mul(count, (size_t)space.rank))
    return tw_fail(reader->error, TWITE_INVALID, "its indices do not match its %zu values", count);
  unsigned char *dense = tw_region_array(&reader->module->region, tw_elements(tensor), size);
  if (!dense) return tw_no_memory(reader->error);
  for (size_t i = 0; i < count; i++) {
    size_t place = 0;
    TW_TRY(tw_resolve_coordinates(&indices, i * (size_t)space.rank, space.dims, (size_t)space.rank,
                                  false, &place, reader->error));
    memcpy(dense + place * size, (const unsigned char *)values.data + i * size, size);
  }
  tensor->data = dense;
  return TWITE_OK;
}

twite_status tw_onnx_read_tensor(tw_onnx_scope *scope, tw_pb message, bool is_sparse,
                                 tw_onnx_value *value) {
  tw_onnx_reader *reader = scope->reader;
  tw_tensor *tensor = tw_graph_add_tensor(scope->graph, "", TW_NO_TYPE);
  if (!tensor) return tw_no_memory(reader->error);
  const twite_status status = (is_sparse ? read_sparse : read_dense)(reader, message, tensor);
  if (status) tw_error_prefix(reader->error, "tensor \"%.200s\"", tensor->name);
  if (!status && !reader->is_rereading) reader->module->weight_bytes += tw_bytes(tensor);
  *value = (tw_onnx_value){tensor, tensor->type};
  if (tw_onnx_is_narrow(tensor->type)) {
    tensor->stored = tensor->type;
    tensor->type = TWITE_F32;
  }
  return status;
}
