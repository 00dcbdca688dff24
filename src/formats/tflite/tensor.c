// A TFLite or Circle tensor: its type, shape, quantisation and bytes.
#include "formats/tflite/scope.h"

#include "base/arith.h"

#include <inttypes.h>

enum { CIRCLE_U4 = -1, CIRCLE_Q4_0 = -2, CIRCLE_Q8_0 = -4 };

twite_type tw_tflite_type(int8_t code) {
  static const uint8_t types[] = {
      [0] = TWITE_F32,  [1] = TWITE_F16,    [2] = TWITE_I32,  [3] = TWITE_U8,
      [4] = TWITE_I64,  [5] = TWITE_STRING, [6] = TWITE_BOOL, [7] = TWITE_I16,
      [8] = TWITE_C64,  [9] = TWITE_I8,     [10] = TWITE_F64, [12] = TWITE_U64,
      [13] = TWITE_I32, // A resource: see tw_op_read_variable.
      [15] = TWITE_U32, [16] = TWITE_U16,   [17] = TWITE_I4,  [18] = TWITE_BF16,
      [19] = TWITE_I2,  [20] = TWITE_U4};
  if (code == CIRCLE_U4) return TWITE_U4;
  if (code == CIRCLE_Q4_0) return TWITE_I4;
  if (code == CIRCLE_Q8_0) return TWITE_I8;
  return code >= 0 && (size_t)code < sizeof types ? (twite_type)types[code] : TW_NO_TYPE;
}

static twite_status read_shape(tw_fb_table table, tw_tensor *tensor, twite_error *error) {
  const tw_fb_vector dims = tw_fb_list(table, TENSOR_SHAPE, 4);
  const tw_fb_vector signature = tw_fb_list(table, TENSOR_SIGNATURE, 4);
  TW_TRY(tw_rank_check(dims.count, error));
  tensor->shape.rank = (int)dims.count;
  tensor->free_rank = dims.count == 0 && !tw_fb_u8(table, TENSOR_HAS_RANK, 0);
  for (size_t axis = 0; axis < dims.count; axis++) {
    const int64_t dim = tw_fb_int_at(dims, axis);
    tensor->shape.dims[axis] = dim == -1 ? 1 : dim;
    if (dim == -1 || (axis < signature.count && tw_fb_int_at(signature, axis) == -1))
      tensor->free_dims |= (uint8_t)(1U << axis);
  }
  return tw_shape_check(&tensor->shape, error);
}

// Variants get through, so that the operators on them can be listed as unsupported.
static twite_status check_type(const tw_tflite_reader *reader, int8_t code) {
  enum { VARIANT = 14 };
  static const struct {
    int8_t code;
    const char *name;
  } missing[] = {{11, "COMPLEX128"}, {21, "FLOAT8_E4M3FN"}, {22, "FLOAT8_E5M2"}, {-3, "GGML_Q4_1"},
                 {-5, "GGML_Q8_1"},  {-6, "MXFP4"},         {-7, "MXINT8"}};
  const bool in_schema = code >= 0 || reader->is_circle;
  if (in_schema && (tw_tflite_type(code) || code == VARIANT)) return TWITE_OK;
  for (size_t i = 0; in_schema && i < TW_LENGTH(missing); i++)
    if (missing[i].code == code)
      return tw_fail(reader->error, TWITE_UNSUPPORTED, "the type %s is not supported",
                     missing[i].name);
  return tw_fail(reader->error, TWITE_UNSUPPORTED, "its type is number %d", code);
}

static twite_status find_bytes(tw_tflite_reader *reader, tw_fb_table table, tw_fb_vector *bytes) {
  const uint32_t index = (uint32_t)tw_fb_i32(table, TENSOR_BUFFER, 0);
  *bytes = (tw_fb_vector){0};
  if (reader->is_circle ? tw_fb_u8(table, TENSOR_STORED_ELSEWHERE, 0)
                        : tw_fb_i32(table, TENSOR_STORED_ELSEWHERE, 0))
    return tw_fail(reader->error, TWITE_UNSUPPORTED, "%s are not supported",
                   reader->is_circle ? "compressed weights (compression_type, as for Huffman)"
                                     : "weights in another file (external_buffer)");
  if (index == 0 && reader->buffers.count == 0) return TWITE_OK;
  if (index >= reader->buffers.count)
    return tw_fail(reader->error, TWITE_INVALID,
                   "buffer %" PRIu32 " is out of range: the file has %zu", index,
                   reader->buffers.count);
  const tw_fb_table buffer = tw_fb_table_at(reader->buffers, index);
  TW_TRY(tw_fb_check_fields(buffer, "Buffer", TW_FB_FIRST(BUFFER_FIELDS), reader->error));
  const uint64_t offset = (uint64_t)tw_fb_i64(buffer, BUFFER_OFFSET, 0);
  const uint64_t size = (uint64_t)tw_fb_i64(buffer, BUFFER_SIZE, 0);
  if (offset > 1 && (offset > reader->file.size || size > reader->file.size - offset))
    return tw_fail(reader->error, TWITE_INVALID,
                   "the file is truncated: buffer %" PRIu32 " lies past its end", index);
  *bytes = tw_tflite_buffer_bytes(buffer);
  if (!reader->counted[index]) reader->module->weight_bytes += bytes->count;
  reader->counted[index] = true;
  return tw_tflite_intact(reader);
}

static twite_status check_starts_as_zero(tw_fb_vector bytes, twite_error *error) {
  for (size_t i = 0; i < bytes.count && !bytes.file->damaged; i++)
    if (tw_fb_uint_at(bytes, i))
      return tw_fail(error, TWITE_UNSUPPORTED, "it is a variable, but has values in a buffer");
  return TWITE_OK;
}

static twite_status read_data(tw_tflite_reader *reader, tw_fb_table table, int8_t code,
                              tw_tensor *tensor) {
  tw_fb_vector bytes;
  TW_TRY(find_bytes(reader, table, &bytes));
  const tw_fb_table sparsity = tw_fb_child(table, TENSOR_SPARSITY);
  if (tw_fb_u8(table, TENSOR_IS_VARIABLE, 0)) return check_starts_as_zero(bytes, reader->error);
  const bool in_blocks = code == CIRCLE_Q4_0 || code == CIRCLE_Q8_0;
  if (bytes.count == 0 && !sparsity.position && !in_blocks) return TWITE_OK;
  tensor->timing = TW_CONSTANT;
  if (sparsity.position) return tw_tflite_densify(reader, sparsity, bytes, tensor);
  if (in_blocks) return tw_circle_unpack_blocks(reader, bytes, tensor);
  if (tensor->type == TWITE_STRING) return tw_tflite_read_strings(reader, bytes, tensor);
  if (tensor->type == TW_NO_TYPE) tensor->shape = (tw_shape){0}; // Its size cannot be checked.
  if (bytes.count < tw_bytes(tensor))
    return tw_fail(reader->error, TWITE_INVALID, "%s %s needs %zu bytes, but its buffer has %zu",
                   twite_type_name(tensor->type), tw_shape_text(&tensor->shape).text,
                   tw_bytes(tensor), bytes.count);
  tw_view_file(tensor, bytes.items);
  return tensor->type == TWITE_I2 ? tw_tflite_widen(reader, tensor) : TWITE_OK;
}

static twite_status check_index(const tw_tflite_scope *scope, int64_t index) {
  if (index >= 0 && (size_t)index < scope->tensor_tables.count) return TWITE_OK;
  return tw_fail(scope->reader->error, TWITE_INVALID,
                 "tensor index %" PRId64 " is out of range: the subgraph has %zu", index,
                 scope->tensor_tables.count);
}

static twite_status name_tensor(twite_status status, const tw_tensor *tensor, twite_error *error) {
  if (status) tw_error_prefix(error, "tensor \"%.200s\"", tensor->name);
  return status;
}

static twite_status read_bare(tw_tflite_reader *reader, tw_fb_table table, tw_tensor *tensor) {
  const int8_t code = (int8_t)tw_fb_u8(table, TENSOR_TYPE, 0);
  TW_TRY(tw_fb_check_fields(table, "Tensor", TW_FB_FIRST(TENSOR_FIELDS), reader->error));
  TW_TRY(check_type(reader, code));
  tensor->type = tw_tflite_type(code);
  TW_TRY(read_shape(table, tensor, reader->error));
  return read_data(reader, table, code, tensor);
}

twite_status tw_tflite_bare_tensor(tw_tflite_scope *scope, int64_t index, tw_tensor **tensor) {
  tw_tflite_reader *reader = scope->reader;
  TW_TRY(check_index(scope, index));
  const tw_fb_table table = tw_fb_table_at(scope->tensor_tables, (size_t)index);
  *tensor = tw_graph_add_tensor(scope->graph, tw_fb_text(table, TENSOR_NAME), TW_NO_TYPE);
  if (!*tensor) return tw_no_memory(reader->error);
  return name_tensor(read_bare(reader, table, *tensor), *tensor, reader->error);
}

tw_fb_table tw_tflite_quant_table(const tw_tflite_scope *scope, int64_t index) {
  return tw_fb_child(tw_fb_table_at(scope->tensor_tables, (size_t)index), TENSOR_QUANT);
}

twite_status tw_tflite_tensor(tw_tflite_scope *scope, int64_t index, tw_tensor **tensor) {
  TW_TRY(check_index(scope, index));
  *tensor = scope->tensors[index];
  if (*tensor) return TWITE_OK;
  TW_TRY(tw_tflite_bare_tensor(scope, index, tensor));
  const twite_status status =
      tw_tflite_read_quant(scope, tw_tflite_quant_table(scope, index), *tensor);
  if (!status) scope->tensors[index] = *tensor;
  return name_tensor(status, *tensor, scope->reader->error);
}

bool tw_tflite_is_variable(const tw_tflite_scope *scope, int64_t index) {
  return tw_fb_u8(tw_fb_table_at(scope->tensor_tables, (size_t)index), TENSOR_IS_VARIABLE, 0);
}
