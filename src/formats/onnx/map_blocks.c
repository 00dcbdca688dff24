// ONNX Runtime's operators on weights that are quantised in blocks.
#include "formats/onnx/networks.h"

#include "base/arith.h"
#include "ops/elementwise/binary.h"
#include "ops/linear/matmul.h"
#include "ops/move/gather.h"
#include "ops/move/pad.h"
#include "ops/reduce/reduce.h"

// A matrix whose rows are whole blocks, as a node gives it.
typedef struct blocks {
  tw_tensor *values, *scales, *zero_points;
  int64_t rows, per_row, size, bits;
} blocks;

static twite_type unsigned_type(int64_t bits) {
  return bits == 2 ? TWITE_U2 : bits == 4 ? TWITE_U4 : TWITE_U8;
}

static int64_t bits_of(tw_builder *op) {
  const int64_t bits = tw_onnx_int(op, "bits", 4);
  if (bits == 2 || bits == 4 || bits == 8) return bits;
  tw_build_fail(op, TWITE_UNSUPPORTED, "its bits must be 2, 4 or 8");
  return 8;
}

// A constant's bytes, where they stay for as long as the model opens.
static tw_tensor lasting(tw_builder *op, const tw_tensor *constant, twite_type type) {
  void *data = constant->owned.bytes ? tw_region_copy(&op->graph->module->region, constant->data,
                                                      tw_stored_bytes(constant))
                                     : constant->data;
  if (!data) tw_build_fail(op, TWITE_NO_MEMORY, "out of memory");
  return (tw_tensor){.type = type, .data = data};
}

static bool has_plain_bytes(const tw_tensor *constant) {
  return tw_is_constant(constant) && !constant->stored;
}

// Whether the matrix can carry its scales and zero points, and stay as the file holds it.
static bool can_stay(const blocks *b) {
  return has_plain_bytes(b->values) && tw_is_constant(b->scales) &&
         tw_type_in(tw_stored_type(b->scales), TW_FLOATS & ~TW_TYPE(F64)) &&
         (!b->zero_points ||
          (has_plain_bytes(b->zero_points) && b->zero_points->type == b->values->type));
}

static tw_tensor *with_blocks(tw_builder *op, const blocks *b) {
  const tw_shape shape = {2, {b->rows, b->per_row * b->size}};
  if (!tw_build_try(op, tw_shape_check(&shape, op->error))) return b->values;
  // Bytes hold several values each, and each row of zero points then begins with a new byte.
  const bool is_packed = b->values->type == TWITE_U8;
  const size_t each = is_packed ? (size_t)(8 / b->bits) : 1, per_row = (size_t)b->per_row;
  const size_t count = (size_t)b->rows * per_row, pitch = tw_round_up(per_row, each);
  if (tw_elements(b->values) != tw_count(&shape) / each || tw_count(&shape) == 0)
    return tw_build_fail(op, TWITE_INVALID, "its weights do not hold %s",
                         tw_shape_text(&shape).text);
  if (tw_elements(b->scales) != count ||
      (b->zero_points && tw_elements(b->zero_points) != (size_t)b->rows * pitch / each))
    return tw_build_fail(op, TWITE_INVALID, "its scales or zero points do not fit %zu blocks",
                         count);
  const twite_type type = is_packed ? unsigned_type(b->bits) : b->values->type;
  tw_stored_blocks stored = {.region = &op->graph->module->region,
                             .scales = lasting(op, b->scales, tw_stored_type(b->scales)),
                             .per_row = per_row,
                             .pitch = pitch,
                             .zero_point = is_packed ? 1 << (b->bits - 1) : 0};
  if (b->zero_points) stored.zero_points = lasting(op, b->zero_points, type);
  tw_tensor *matrix = tw_onnx_alias(op, b->values);
  const tw_stored_blocks *kept = tw_region_copy(stored.region, &stored, sizeof stored);
  if (!kept) tw_build_fail(op, TWITE_NO_MEMORY, "out of memory");
  if (op->status) return matrix;
  matrix->type = type == TWITE_U2 ? TWITE_U4 : type;
  matrix->stored = type == TWITE_U2 ? type : TW_NO_TYPE;
  matrix->shape = shape;
  matrix->quant = (tw_quant){.count = count, .block = (size_t)b->size, .stored = kept};
  return matrix;
}

// ---- MatMulNBits

// `x` with zeros after its last axis's elements.
static tw_tensor *lengthened(tw_builder *op, tw_tensor *x, int64_t amount) {
  if (!amount) return x;
  const int rank = tw_build_rank(op, x);
  tw_tensor *amounts = tw_build_constant(op, TWITE_I64, &(tw_shape){2, {rank, 2}}, NULL);
  if (rank && !op->status) tw_set_int(amounts, 2 * (size_t)rank - 1, amount);
  return TW_DO(op, pad, x, amounts);
}

static tw_tensor *by_rows(tw_builder *op, const blocks *b, tw_tensor *list) {
  return tw_build_reshape(op, list, TW_INTS(op, b->rows, b->per_row));
}

// What zero points that are floats add to a product that took them for the middle of the range:
// each block's sum of data, times its scale and how far the zero point lies from there.
static tw_tensor *shift_of(tw_builder *op, const blocks *b, tw_tensor *x, tw_tensor *zero_points) {
  tw_tensor *middle = tw_build_scalar(op, TWITE_F32, 1 << (b->bits - 1));
  tw_tensor *offsets = TW_DO(op, mul, TW_DO(op, sub, middle, by_rows(op, b, zero_points)),
                             by_rows(op, b, b->scales));
  tw_tensor *shape = TW_JOIN(op, 0, tw_build_slice(op, tw_build_shape(op, x), 0, 0, -1),
                             TW_INTS(op, b->per_row, b->size));
  tw_tensor *sums = tw_build_reduce(op, &tw_op_reduce_sum, tw_build_reshape_exactly(op, x, shape),
                                    TW_INTS(op, -1), false);
  return TW_DO_WITH(op, matmul, &(tw_matmul_attrs){.transpose_weights = true}, sums, offsets);
}

// With `g_idx`, each place of the depth names its block. Sorting the places makes the blocks runs,
// so the weights are sorted now, and the data in each run.
static tw_tensor *sort_by_block(tw_builder *op, blocks *b, tw_tensor *x, const tw_tensor *names,
                                int64_t depth) {
  const size_t length = (size_t)(b->per_row * b->size);
  if (!tw_is_constant(names) || tw_elements(names) < (size_t)depth ||
      tw_elements(b->values) / (size_t)b->rows != length / (size_t)(8 / b->bits))
    return tw_build_fail(op, TWITE_UNSUPPORTED, "g_idx must be constant, and fit the weights");
  int64_t *filled = tw_build_allocate(op, (size_t)b->per_row, sizeof *filled);
  tw_tensor *order = tw_build_constant(op, TWITE_I32, &(tw_shape){1, {(int64_t)length}}, NULL);
  tw_tensor *sorted = tw_build_constant(op, TWITE_U8, &b->values->shape, NULL);
  for (size_t k = 0; k < length && !op->status; k++) tw_set_int(order, k, depth); // At a zero.
  const tw_tensor from = {.type = unsigned_type(b->bits), .data = b->values->data};
  const tw_tensor to = {.type = from.type, .data = sorted->data};
  for (size_t k = 0; k < (size_t)depth && !op->status; k++) {
    const int64_t block = tw_int_at(names, k);
    if (block < 0 || block >= b->per_row || filled[block] == b->size)
      return tw_build_fail(op, TWITE_UNSUPPORTED, "g_idx must give each block block_size places");
    const size_t place = (size_t)(block * b->size + filled[block]++);
    tw_set_int(order, place, (int64_t)k);
    for (size_t row = 0; row < (size_t)b->rows; row++)
      tw_set_int(&to, row * length + place, tw_int_at(&from, row * length + k));
  }
  b->values = sorted;
  return TW_DO_WITH(op, gather, &(tw_gather_attrs){.axis = -1}, x, order);
}

static tw_tensor *matmul_n_bits(tw_builder *op) {
  enum { ZERO_POINTS = 3, BLOCK_NAMES, BIAS, IN_BYTES = 4 };
  const int64_t depth = tw_onnx_i32(op, "K", 0);
  tw_tensor *given = op->in[ZERO_POINTS],
            *fractions = given && given->type == TWITE_F32 ? given : NULL;
  blocks b = {.values = op->in[1],
              .scales = op->in[2],
              .zero_points = fractions ? NULL : given,
              .rows = tw_onnx_i32(op, "N", 0),
              .size = tw_onnx_i32(op, "block_size", 0),
              .bits = bits_of(op)};
  const int64_t level = tw_onnx_int(op, "accuracy_level", 0); // Any lower one allows float32.
  if (level < 0 || level > IN_BYTES)
    tw_build_fail(op, TWITE_UNSUPPORTED, "its accuracy_level is not known");
  const bool rounds = level == IN_BYTES && !fractions;
  if (depth < 1 || b.rows < 1 || b.size < 2 || b.size * b.bits % 8)
    return tw_build_fail(op, TWITE_INVALID, "K, N or block_size is not valid");
  if (b.values->type != TWITE_U8 || !can_stay(&b))
    return tw_build_fail(op, TWITE_UNSUPPORTED,
                         "its weights, scales and integer zero points must be constant");
  b.per_row = (depth + b.size - 1) / b.size;
  tw_tensor *x = lengthened(op, op->in[0], b.per_row * b.size - depth);
  if (op->in[BLOCK_NAMES]) x = sort_by_block(op, &b, x, op->in[BLOCK_NAMES], depth);
  tw_tensor *weights = with_blocks(op, &b);
  const tw_matmul_attrs attrs = {
      .product.rows = rounds && tw_product_unit(weights) ? TW_ROWS_IN_BLOCKS : TW_ROWS_FLOAT,
      .transpose_weights = true};
  tw_tensor *y = TW_DO_WITH(op, matmul, &attrs, x, weights, op->in[BIAS]);
  return fractions ? TW_DO(op, add, y, shift_of(op, &b, x, fractions)) : y;
}

// ---- GatherBlockQuantized

// A constant of any rank with an element for each of the table's values.
static tw_tensor *real_table(tw_builder *op, const blocks *b, const tw_shape *shape, int axis) {
  const bool is_packed = b->values->type == TWITE_U8;
  const size_t inner = tw_count_after(shape, axis), length = (size_t)shape->dims[axis];
  const size_t per_row = (size_t)b->per_row, each = is_packed ? (size_t)(8 / b->bits) : 1;
  const size_t lines = tw_count(shape) / tw_max(length, 1), pitch = tw_round_up(per_row, each);
  if (tw_elements(b->scales) != lines * per_row ||
      (b->zero_points && tw_elements(b->zero_points) != lines * pitch / each))
    return tw_build_fail(op, TWITE_INVALID, "its scales or zero points do not fit its table");
  const tw_tensor values = {.type = is_packed ? unsigned_type(b->bits) : b->values->type,
                            .data = b->values->data};
  const tw_tensor zeros = {.type = values.type,
                           .data = b->zero_points ? b->zero_points->data : NULL};
  tw_tensor *real = tw_build_constant(op, TWITE_F32, shape, NULL);
  for (size_t i = 0, count = tw_count(shape); i < count && !op->status; i++) {
    const size_t outer = i / inner / length, block = i / inner % length / (size_t)b->size;
    const int64_t zero = zeros.data ? tw_int_at(&zeros, (outer * pitch + block) * inner + i % inner)
                         : is_packed ? 1 << (b->bits - 1)
                                     : 0;
    tw_set_float(real, i,
                 (double)(tw_int_at(&values, i) - zero) *
                     tw_float_at(b->scales, (outer * per_row + block) * inner + i % inner));
  }
  return real;
}

static tw_tensor *gather_blocks(tw_builder *op) {
  blocks b = {.values = op->in[0],
              .scales = op->in[2],
              .zero_points = op->in[3],
              .size = tw_onnx_i32(op, "block_size", 128),
              .bits = bits_of(op)};
  tw_shape shape = b.values->shape;
  const int along = tw_build_axis(op, tw_onnx_int(op, "gather_axis", 0), shape.rank);
  const int axis = tw_build_axis(op, tw_onnx_int(op, "quantize_axis", 1), shape.rank);
  const bool is_packed = b.values->type == TWITE_U8;
  if (!can_stay(&b) || !(is_packed || tw_type_in(b.values->type, TW_NIBBLES)))
    return tw_build_fail(
        op, TWITE_UNSUPPORTED,
        "its table, scales and zero points must be constant, and its values whole");
  if (op->status || b.size < 1 || (is_packed ? axis != shape.rank - 1 : b.bits != 4))
    return tw_build_fail(op, TWITE_INVALID, "block_size, bits or quantize_axis is not valid");
  if (is_packed) shape.dims[axis] *= 8 / b.bits;
  if (!tw_build_try(op, tw_shape_check(&shape, op->error))) return b.values;
  b.per_row = (shape.dims[axis] + b.size - 1) / b.size;
  b.rows = shape.dims[0];
  // An embedding stays quantised. Any other table is small in practice.
  const bool stays = shape.rank == 2 && axis == 1 && shape.dims[1] % b.size == 0 && b.size % 4 == 0;
  tw_tensor *table = stays ? with_blocks(op, &b) : real_table(op, &b, &shape, axis);
  return TW_DO_AS(op, TWITE_F32, gather, (&(tw_gather_attrs){.axis = along, .wraps = true}), table,
                  op->in[1]);
}

const tw_onnx_row tw_onnx_blocks[] = {
    {TW_MICROSOFT, "GatherBlockQuantized", 1, &tw_op_gather, gather_blocks, 3, .optional = 1},
    {TW_MICROSOFT, "MatMulNBits", 1, &tw_op_matmul, matmul_n_bits, 3, .optional = 3},
    {0},
};
