// A TFLite or Circle tensor's scales and zero points: for all of it, by channel, or by block.
#include "formats/tflite/scope.h"

#include "base/arith.h"

#include <string.h>

enum { BLOCKS_SCALES, BLOCKS_ZERO_POINTS, BLOCKS_SIZE, BLOCKS_SHAPE, BLOCKS_FIELDS };

// Room for `count` scales, and as many zero points of 0.
static twite_status start_quant(tw_tflite_reader *reader, tw_tensor *tensor, size_t count,
                                float **scales, int32_t **zero_points) {
  *scales = TW_NEW(&reader->module->region, float, count);
  *zero_points = TW_NEW(&reader->module->region, int32_t, count);
  if (!*scales || !*zero_points) return tw_no_memory(reader->error);
  tensor->quant = (tw_quant){.count = count, .scales = *scales, .zero_points = *zero_points};
  return TWITE_OK;
}

static int32_t zero_point_of(int64_t value) {
  return (int32_t)tw_clamp(value, INT32_MIN, INT32_MAX);
}

static twite_status read_channels(tw_tflite_reader *reader, tw_fb_table table, tw_tensor *tensor) {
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

// The scales and the zero points of blocks are constant tensors of their own.
static twite_status read_parameter(tw_tflite_scope *scope, int32_t index, tw_tensor **parameter) {
  TW_TRY(tw_tflite_bare_tensor(scope, index, parameter));
  if (tw_is_constant(*parameter) && tw_type_in((*parameter)->type, TW_NUMBERS | TW_NIBBLES))
    return TWITE_OK;
  return tw_fail(scope->reader->error, TWITE_INVALID,
                 "its blocks' scales or zero points are not constant numbers");
}

// The older form: each run of `block_size` elements along the last axis has a scale.
static twite_status read_sized_blocks(tw_tflite_scope *scope, tw_fb_table details,
                                      tw_tensor *tensor) {
  twite_error *error = scope->reader->error;
  const int32_t block = tw_fb_i32(details, BLOCKS_SIZE, 0);
  const int32_t zeros_index = tw_fb_i32(details, BLOCKS_ZERO_POINTS, 0);
  if (block < 1) return tw_fail(error, TWITE_INVALID, "its blocks have no size");
  tw_tensor *given, *zeros = NULL;
  TW_TRY(read_parameter(scope, tw_fb_i32(details, BLOCKS_SCALES, 0), &given));
  if (zeros_index >= 0) TW_TRY(tw_tflite_bare_tensor(scope, zeros_index, &zeros));
  const size_t count = tw_elements(given);
  if (zeros && (!tw_is_constant(zeros) || tw_elements(zeros) != count ||
                !tw_type_in(zeros->type, TW_INTEGERS | TW_NIBBLES))) {
    // Writers that have no zero points often leave the field at 0, which names some other tensor.
    if (zeros_index > 0)
      return tw_fail(error, TWITE_UNSUPPORTED, "its zero_points are not an integer for each block");
    zeros = NULL;
  }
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

// The newer form. A block has an extent along each axis, and the last block on an axis may be cut
// short. The scales and the zero points have an entry for each block, or one for a whole axis.
typedef struct block_grid {
  tw_shape shape, block;
  tw_tensor *scales, *zeros; // The zero points may be null.
} block_grid;

static bool fits_grid(const block_grid *grid, const tw_tensor *parameter) {
  if (parameter->shape.rank != grid->shape.rank) return false;
  for (int axis = 0; axis < grid->shape.rank; axis++) {
    const size_t blocks = tw_div_up((size_t)grid->shape.dims[axis], (size_t)grid->block.dims[axis]);
    const size_t extent = (size_t)parameter->shape.dims[axis];
    if (extent != 1 && extent != blocks) return false;
  }
  return true;
}

static twite_status read_grid(tw_tflite_scope *scope, tw_fb_table details, block_grid *grid) {
  twite_error *error = scope->reader->error;
  const tw_fb_vector extents = tw_fb_list(details, BLOCKS_SHAPE, 4);
  if (extents.count != (size_t)grid->shape.rank)
    return tw_fail(error, TWITE_INVALID, "its block_shape has %zu axes, not %d", extents.count,
                   grid->shape.rank);
  grid->block.rank = grid->shape.rank;
  for (size_t axis = 0; axis < extents.count; axis++) {
    grid->block.dims[axis] = tw_fb_int_at(extents, axis);
    if (grid->block.dims[axis] < 1)
      return tw_fail(error, TWITE_INVALID, "its block_shape has an extent under 1");
  }
  const int32_t zeros_index = tw_fb_i32(details, BLOCKS_ZERO_POINTS, 0);
  TW_TRY(read_parameter(scope, tw_fb_i32(details, BLOCKS_SCALES, 0), &grid->scales));
  if (zeros_index >= 0) TW_TRY(read_parameter(scope, zeros_index, &grid->zeros));
  if (fits_grid(grid, grid->scales) && (!grid->zeros || fits_grid(grid, grid->zeros)))
    return TWITE_OK;
  return tw_fail(error, TWITE_INVALID,
                 "its scales or zero points do not fit %s with a block_shape of %s",
                 tw_shape_text(&grid->shape).text, tw_shape_text(&grid->block).text);
}

// The scale or zero point of the block that holds an element.
static double parameter_at(const block_grid *grid, const tw_tensor *parameter, size_t element) {
  if (!parameter) return 0;
  size_t index = 0, stride = 1;
  for (int axis = grid->shape.rank - 1; axis >= 0; axis--) {
    const size_t length = (size_t)grid->shape.dims[axis];
    const size_t extent = (size_t)parameter->shape.dims[axis];
    if (extent > 1) index += element % length / (size_t)grid->block.dims[axis] * stride;
    element /= length;
    stride *= extent;
  }
  return tw_float_at(parameter, index);
}

// The longest run that divides the last axis and never leaves a block: the greatest common divisor.
static size_t longest_run(const block_grid *grid) {
  const int last = grid->shape.rank - 1;
  int64_t run = grid->shape.dims[last], rest = grid->block.dims[last];
  if (rest >= run) return tw_max((size_t)run, 1);
  while (rest) {
    const int64_t next = run % rest;
    run = rest;
    rest = next;
  }
  return (size_t)run;
}

// Kernels take only zero points that the tensor's own type can hold.
static bool has_storable_zeros(const block_grid *grid, twite_type type) {
  for (size_t i = 0; grid->zeros && i < tw_elements(grid->zeros); i++) {
    const double zero = tw_float_at(grid->zeros, i);
    if (zero != floor(zero) || zero < (double)tw_type_min(type) || zero > (double)tw_type_max(type))
      return false;
  }
  return true;
}

static twite_status dequantize(tw_tflite_reader *reader, const block_grid *grid,
                               tw_tensor *tensor) {
  if (!tw_is_constant(tensor))
    return tw_fail(reader->error, TWITE_UNSUPPORTED,
                   "it is not a constant, and its zero_points are not values of its type");
  tw_heap *heap = reader->module->region.heap;
  tw_tensor real = {.name = tensor->name,
                    .type = TWITE_F32,
                    .shape = tensor->shape,
                    .timing = TW_CONSTANT,
                    .id = tensor->id};
  TW_TRY(tw_tensor_own(&real, heap, reader->error));
  for (size_t i = 0, count = tw_elements(tensor); i < count; i++) {
    const float steps = (float)(tw_float_at(tensor, i) - parameter_at(grid, grid->zeros, i));
    tw_set_float(&real, i, steps * parameter_at(grid, grid->scales, i));
  }
  tw_buffer_free(&tensor->owned, heap);
  *tensor = real;
  return TWITE_OK;
}

// Kernels know only runs along the last axis, so each run gets a copy of its block's scale.
static twite_status read_shaped_blocks(tw_tflite_scope *scope, tw_fb_table details,
                                       tw_tensor *tensor) {
  tw_tflite_reader *reader = scope->reader;
  block_grid grid = {.shape = tensor->shape};
  TW_TRY(read_grid(scope, details, &grid));
  if (!has_storable_zeros(&grid, tensor->type)) return dequantize(reader, &grid, tensor);
  const size_t run = longest_run(&grid), count = tw_elements(tensor) / run;
  float *scales;
  int32_t *zero_points;
  TW_TRY(start_quant(reader, tensor, count, &scales, &zero_points));
  tensor->quant.block = run;
  for (size_t i = 0; i < count; i++) {
    scales[i] = (float)parameter_at(&grid, grid.scales, i * run);
    zero_points[i] = (int32_t)parameter_at(&grid, grid.zeros, i * run);
  }
  return TWITE_OK;
}

static bool has_block_shape(tw_fb_table details) {
  return tw_fb_list(details, BLOCKS_SHAPE, 4).count;
}

bool tw_tflite_has_block_shape(const tw_tflite_op *op, size_t input) {
  const tw_fb_table table =
      tw_tflite_quant_table(op->scope, tw_fb_int_at(op->scope->inputs, input));
  return tw_fb_u8(table, QUANT_DETAILS_TAG, 0) &&
         has_block_shape(tw_fb_child(table, QUANT_DETAILS));
}

static twite_status refuse_details(const tw_tflite_reader *reader, uint8_t tag) {
  const char *name = tag == 1                         ? "CustomQuantization"
                     : tag == 2 && reader->is_circle  ? "MXQuantization"
                     : tag == 3 && !reader->is_circle ? "MultiAxisQuantization"
                                                      : NULL;
  if (name) return tw_fail(reader->error, TWITE_UNSUPPORTED, "%s is not supported", name);
  return tw_fail(reader->error, TWITE_UNSUPPORTED, "its quantisation's details are of kind %d",
                 tag);
}

twite_status tw_tflite_read_quant(tw_tflite_scope *scope, tw_fb_table table, tw_tensor *tensor) {
  tw_tflite_reader *reader = scope->reader;
  TW_TRY(tw_fb_check_fields(table, "QuantizationParameters", TW_FB_FIRST(QUANT_FIELDS),
                            reader->error));
  // Converters leave scales on floats, and ggml's blocks have brought their own.
  const bool takes_scales =
      tw_type_in(tensor->type, TW_INTEGERS | TW_NIBBLES) && !tw_is_quantized(tensor);
  const uint8_t tag = tw_fb_u8(table, QUANT_DETAILS_TAG, 0);
  if (tag == 0) return takes_scales ? read_channels(reader, table, tensor) : TWITE_OK;
  // By the schema, details take the place of the table's other fields.
  if (tag != (reader->is_circle ? 3 : 2)) return refuse_details(reader, tag);
  if (!takes_scales)
    return tw_fail(reader->error, TWITE_UNSUPPORTED, "its type cannot have BlockwiseQuantization");
  const tw_fb_table details = tw_fb_child(table, QUANT_DETAILS);
  const uint32_t known = TW_FB_FIRST(reader->is_circle ? BLOCKS_SHAPE : BLOCKS_FIELDS);
  TW_TRY(tw_fb_check_fields(details, "BlockwiseQuantization", known, reader->error));
  return has_block_shape(details) ? read_shaped_blocks(scope, details, tensor)
                                  : read_sized_blocks(scope, details, tensor);
}
