// A TFLite or Circle tensor: its type, shape, quantisation and bytes.
#include "formats/tflite/scope.h"

#include "base/arith.h"
#include "formats/tflite/buffer.h"

#include <inttypes.h>
#include <string.h>

enum {
  TENSOR_SHAPE,
  TENSOR_TYPE,
  TENSOR_BUFFER,
  TENSOR_NAME,
  TENSOR_QUANT,
  TENSOR_IS_VARIABLE,
  TENSOR_SPARSITY,
  TENSOR_SIGNATURE,
  TENSOR_HAS_RANK,
  TENSOR_STORED_ELSEWHERE = 10, // TFLite's external buffer, and Circle's compression.
};
enum { QUANT_SCALES = 2, QUANT_ZERO_POINTS, QUANT_DETAILS_TAG, QUANT_DETAILS, QUANT_AXIS };
enum { BLOCKS_SCALES, BLOCKS_ZERO_POINTS, BLOCKS_SIZE };
enum { CIRCLE_U4 = -1, CIRCLE_Q4_0 = -2, CIRCLE_Q8_0 = -4, CIRCLE_MXFP4 = -6, CIRCLE_MXINT8 = -7 };

twite_type tw_tflite_type(int8_t code) {
  static const uint8_t types[] = {
      [0] = TWITE_F32,  [1] = TWITE_F16,  [2] = TWITE_I32, [3] = TWITE_U8,    [4] = TWITE_I64,
      [6] = TWITE_BOOL, [7] = TWITE_I16,  [8] = TWITE_C64, [9] = TWITE_I8,    [10] = TWITE_F64,
      [12] = TWITE_U64,
      [13] = TWITE_I32, // A resource: see tw_op_read_variable.
      [15] = TWITE_U32, [16] = TWITE_U16, [17] = TWITE_I4, [18] = TWITE_BF16, [20] = TWITE_U4};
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

static twite_status read_plain(tw_tflite_scope *scope, int64_t index, bool with_quant,
                               tw_tensor **result);

// Room for `count` scales, and as many zero points of 0.
static twite_status start_quant(tw_tflite_reader *reader, tw_tensor *tensor, size_t count,
                                float **scales, int32_t **zero_points) {
  *scales = TW_NEW(&reader->module->region, float, count);
  *zero_points = TW_NEW(&reader->module->region, int32_t, count);
  if (!*scales || !*zero_points) return tw_no_memory(reader->error);
  tensor->quant = (tw_quant){count, *scales, *zero_points};
  return TWITE_OK;
}

static int32_t zero_point_of(int64_t value) {
  return (int32_t)tw_clamp(value, INT32_MIN, INT32_MAX);
}

// The scales of blocks are tensors of their own.
static twite_status read_blocks(tw_tflite_scope *scope, tw_fb_table details, tw_tensor *tensor) {
  const int32_t block = tw_fb_i32(details, BLOCKS_SIZE, 0);
  const int32_t zeros_index = tw_fb_i32(details, BLOCKS_ZERO_POINTS, 0);
  tw_tensor *given, *zeros = NULL;
  TW_TRY(read_plain(scope, tw_fb_i32(details, BLOCKS_SCALES, 0), false, &given));
  if (zeros_index >= 0) TW_TRY(read_plain(scope, zeros_index, false, &zeros));
  const size_t count = tw_elements(given);
  if (block < 1 || !tw_is_constant(given))
    return tw_fail(scope->reader->error, TWITE_INVALID, "its blocks have no size or no scales");
  // Writers that have no zero points often leave the field at 0, which names some other tensor.
  if (zeros &&
      (!tw_is_constant(zeros) || tw_elements(zeros) != count || tw_type_in(zeros->type, TW_FLOATS)))
    zeros = NULL;
  float *scales;
  int32_t *zero_points;
  TW_TRY(start_quant(scope->reader, tensor, count, &scales, &zero_points));
  tensor->quant.block = (size_t)block;
  for (size_t i = 0; i < count; i++) {
    scales[i] = (float)tw_float_at(given, i);
    if (zeros) zero_points[i] = zero_point_of(tw_int_at(zeros, i));
  }
  return TWITE_OK;
}

static twite_status read_quant(tw_tflite_scope *scope, tw_fb_table table, tw_tensor *tensor) {
  tw_tflite_reader *reader = scope->reader;
  if (!tw_type_in(tensor->type, TW_INTEGERS | TW_NIBBLES)) return TWITE_OK;
  const uint8_t details = tw_fb_u8(table, QUANT_DETAILS_TAG, 0);
  if (details == (reader->is_circle ? 3 : 2))
    return read_blocks(scope, tw_fb_child(table, QUANT_DETAILS), tensor);
  if (details)
    return tw_fail(reader->error, TWITE_UNSUPPORTED,
                   "custom, MX and multi-axis quantisation are not supported");
  const tw_fb_vector given = tw_fb_list(table, QUANT_SCALES, 4);
  const tw_fb_vector zeros = tw_fb_list(table, QUANT_ZERO_POINTS, 8);
  if (given.count == 0 || (given.count == 1 && tw_fb_f32_at(given, 0) == 0 && !tensor->data))
    return TWITE_OK;
  if (zeros.count > 1 && zeros.count != given.count)
    return tw_fail(reader->error, TWITE_INVALID, "it has %zu scales but %zu zero points",
                   given.count, zeros.count);
  float *scales;
  int32_t *zero_points;
  TW_TRY(start_quant(reader, tensor, given.count, &scales, &zero_points));
  if (!tw_fb_spend(&reader->file, 2 * (uint64_t)given.count)) return tw_tflite_intact(reader);
  // There may be a hundred thousand of these, so they are read where they lie.
  memcpy(scales, given.items, given.count * sizeof *scales);
  for (size_t i = 0; zeros.count && i < given.count; i++) {
    int64_t zero;
    memcpy(&zero, zeros.items + (zeros.count > 1 ? i : 0) * sizeof zero, sizeof zero);
    zero_points[i] = zero_point_of(zero);
  }
  // Published files give a bias the axis of its filter.
  tensor->quant.axis = tensor->shape.rank == 1 ? 0 : tw_fb_i32(table, QUANT_AXIS, 0);
  return TWITE_OK;
}

static twite_status find_bytes(tw_tflite_reader *reader, tw_fb_table table, tw_fb_vector *bytes) {
  const uint32_t index = (uint32_t)tw_fb_i32(table, TENSOR_BUFFER, 0);
  *bytes = (tw_fb_vector){0};
  if (reader->is_circle ? tw_fb_u8(table, TENSOR_STORED_ELSEWHERE, 0)
                        : tw_fb_i32(table, TENSOR_STORED_ELSEWHERE, 0))
    return tw_fail(reader->error, TWITE_UNSUPPORTED, "%s weights are not supported",
                   reader->is_circle ? "Huffman-compressed" : "external");
  if (index == 0 && reader->buffers.count == 0) return TWITE_OK;
  if (index >= reader->buffers.count)
    return tw_fail(reader->error, TWITE_INVALID,
                   "buffer %" PRIu32 " is out of range: the file has %zu", index,
                   reader->buffers.count);
  const tw_fb_table buffer = tw_fb_table_at(reader->buffers, index);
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

static twite_status read_data(tw_tflite_reader *reader, tw_fb_table table, tw_tensor *tensor) {
  const int8_t code = (int8_t)tw_fb_u8(table, TENSOR_TYPE, 0);
  if (code == CIRCLE_MXFP4 || code == CIRCLE_MXINT8)
    return tw_fail(reader->error, TWITE_UNSUPPORTED, "the MX types are not supported");
  tw_fb_vector bytes;
  TW_TRY(find_bytes(reader, table, &bytes));
  const tw_fb_table sparsity = tw_fb_child(table, TENSOR_SPARSITY);
  if ((bytes.count == 0 && !sparsity.position) || tw_fb_u8(table, TENSOR_IS_VARIABLE, 0))
    return TWITE_OK;
  tensor->timing = TW_CONSTANT;
  if (sparsity.position) return tw_tflite_densify(reader, sparsity, bytes, tensor);
  if (code == CIRCLE_Q4_0 || code == CIRCLE_Q8_0)
    return tw_circle_unpack_blocks(reader, bytes, tensor);
  if (tensor->type == TW_NO_TYPE) tensor->shape = (tw_shape){0}; // Its size cannot be checked.
  if (bytes.count < tw_bytes(tensor))
    return tw_fail(reader->error, TWITE_INVALID, "%s %s needs %zu bytes, but its buffer has %zu",
                   twite_type_name(tensor->type), tw_shape_text(&tensor->shape).text,
                   tw_bytes(tensor), bytes.count);
  tensor->data = (void *)bytes.items;
  return TWITE_OK;
}

static twite_status check_index(const tw_tflite_scope *scope, int64_t index) {
  if (index >= 0 && (size_t)index < scope->tensor_tables.count) return TWITE_OK;
  return tw_fail(scope->reader->error, TWITE_INVALID,
                 "tensor index %" PRId64 " is out of range: the subgraph has %zu", index,
                 scope->tensor_tables.count);
}

static twite_status read_plain(tw_tflite_scope *scope, int64_t index, bool with_quant,
                               tw_tensor **result) {
  tw_tflite_reader *reader = scope->reader;
  TW_TRY(check_index(scope, index));
  const tw_fb_table table = tw_fb_table_at(scope->tensor_tables, (size_t)index);
  tw_tensor *tensor = tw_graph_add_tensor(scope->graph, tw_fb_text(table, TENSOR_NAME),
                                          tw_tflite_type((int8_t)tw_fb_u8(table, TENSOR_TYPE, 0)));
  if (!tensor) return tw_no_memory(reader->error);
  twite_status status = read_shape(table, tensor, reader->error);
  if (!status) status = read_data(reader, table, tensor);
  if (!status && with_quant && !tw_is_quantized(tensor))
    status = read_quant(scope, tw_fb_child(table, TENSOR_QUANT), tensor);
  if (status) tw_error_prefix(reader->error, "tensor \"%.200s\"", tensor->name);
  *result = tensor;
  return status;
}

twite_status tw_tflite_tensor(tw_tflite_scope *scope, int64_t index, tw_tensor **tensor) {
  TW_TRY(check_index(scope, index));
  if (!scope->tensors[index]) TW_TRY(read_plain(scope, index, true, &scope->tensors[index]));
  *tensor = scope->tensors[index];
  return TWITE_OK;
}

bool tw_tflite_is_variable(const tw_tflite_scope *scope, int64_t index) {
  return tw_fb_u8(tw_fb_table_at(scope->tensor_tables, (size_t)index), TENSOR_IS_VARIABLE, 0);
}
