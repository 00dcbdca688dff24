// Graphs that join, cut, gather and resize tensors.
#include "recipes.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/move/concat.h"
#include "ops/move/gather.h"
#include "ops/spatial/resize.h"

enum { MOST_PARTS = 4 };

// One of each size.
static twite_type some_type(builder *b) {
  return ONE_OF(b, twite_type, TWITE_F32, TWITE_F32, TWITE_I8, TWITE_U8, TWITE_I16, TWITE_I64);
}

static tw_shape small_shape(builder *b) {
  tw_shape shape = {(int)between(b, 1, 4)};
  for (int axis = 0; axis < shape.rank; axis++)
    shape.dims[axis] = one_in(b, 3) ? 1 : between(b, 2, axis + 1 < shape.rank ? 5 : 40);
  return shape;
}

// An axis to join or cut along. If only ones come before it, each part is one run of the whole's
// bytes, which they can share. More often the kernel is given rows to copy.
static int32_t some_axis(builder *b, tw_shape *shape, int last) {
  if (one_in(b, 5)) return (int32_t)between(b, 0, last);
  shape->dims[0]++;
  return (int32_t)between(b, last > 0, last);
}

// A float may pass through another node, since only a tensor in the arena can share its memory.
static tw_tensor *maybe_negate(builder *b, tw_tensor *x) {
  return x->type == TWITE_F32 && one_in(b, 2) ? add_unary(b, &tw_op_neg, x) : x;
}

// Some parts are empty, some appear twice, and some bytes have a scale of their own.
void make_concat(builder *b) {
  const twite_type type = some_type(b);
  tw_shape shape = small_shape(b);
  tw_concat_attrs attrs = {.new_axis = one_in(b, 4)};
  attrs.axis = some_axis(b, &shape, shape.rank - !attrs.new_axis);
  const size_t count = (size_t)between(b, 2, MOST_PARTS);
  tw_tensor *whole = add_value(b, type, 2), *parts[MOST_PARTS];
  for (size_t i = 0; i < count; i++) {
    if (i > 0 && one_in(b, 8)) {
      parts[i] = parts[0];
      continue;
    }
    if (!attrs.new_axis) shape.dims[attrs.axis] = between(b, i == 0, 9);
    tw_tensor *part = add_input(b, type, shape);
    if (!tw_type_in(type, TW_BYTES) || one_in(b, 2)) part->quant = whole->quant;
    parts[i] = maybe_negate(b, part);
  }
  if (one_in(b, 2)) attrs.axis -= shape.rank + attrs.new_axis;
  add_node(b, (tw_node){&tw_op_concat, &attrs, .in = parts, .in_count = count, TW_OUT(whole)});
  add_output(b, maybe_negate(b, whole));
}

void make_split(builder *b) {
  tw_shape shape = small_shape(b);
  tw_concat_attrs attrs = {.new_axis = one_in(b, 4)};
  attrs.axis = some_axis(b, &shape, shape.rank - 1);
  const size_t count = (size_t)between(b, 2, MOST_PARTS);
  int64_t extents[MOST_PARTS];
  shape.dims[attrs.axis] = 0;
  for (size_t i = 0; i < count; i++)
    shape.dims[attrs.axis] += extents[i] = attrs.new_axis ? 1 : between(b, i == 0, 9);
  tw_tensor *whole = maybe_negate(b, add_input(b, some_type(b), shape)), *parts[MOST_PARTS];
  for (size_t i = 0; i < count; i++) parts[i] = tw_graph_add_like(b->graph, whole);
  tw_tensor *sizes = attrs.new_axis ? NULL : tw_graph_add_ints(b->graph, extents, count);
  add_node(b,
           (tw_node){&tw_op_split, &attrs, TW_IN(whole, sizes), .out = parts, .out_count = count});
  for (size_t i = 0; i < count; i++) add_output(b, maybe_negate(b, parts[i]));
}

void make_gather(builder *b) {
  tw_tensor *table = add_input(b, some_type(b), small_shape(b));
  tw_gather_attrs attrs = {.axis = (int32_t)between(b, 0, table->shape.rank - 1)};
  attrs.batch_axes = (int32_t)between(b, 0, attrs.axis);
  attrs.wraps = one_in(b, 2);
  tw_shape shape = table->shape; // The indices share its batch axes.
  shape.rank = attrs.batch_axes + (int)between(b, 0, 2);
  for (int axis = attrs.batch_axes; axis < shape.rank; axis++) shape.dims[axis] = between(b, 1, 6);
  tw_tensor *indices = add_random(b, one_in(b, 2) ? TWITE_I32 : TWITE_I64, shape, 0);
  const int64_t length = table->shape.dims[attrs.axis];
  for (size_t i = 0; i < tw_elements(indices); i++)
    tw_set_int(indices, i, between(b, attrs.wraps ? -length : 0, length - 1));
  tw_tensor *out = tw_graph_add_like(b->graph, table);
  add_output(b, add_node(b, (tw_node){&tw_op_gather, &attrs, TW_IN(table, indices), TW_OUT(out)}));
}

static tw_tensor *add_resize(builder *b, const tw_resize_attrs *attrs, tw_tensor *x,
                             tw_tensor *amounts, tw_tensor *region) {
  return add_node(b, (tw_node){&tw_op_resize, attrs, TW_IN(x, amounts, region),
                               TW_OUT(tw_graph_add_like(b->graph, x))});
}

// As TensorFlow resizes: the height and width of an image, now and then on several threads.
void make_image_resize(builder *b) {
  tw_resize_attrs attrs = {.linear = !one_in(b, 3)};
  attrs.align_corners = one_in(b, 3);
  attrs.half_pixel = !attrs.align_corners && one_in(b, 2);
  const twite_type type =
      attrs.linear ? ONE_OF(b, twite_type, TWITE_F32, TWITE_I8, TWITE_U8, TWITE_I16) : some_type(b);
  const bool is_large = one_in(b, 25);
  const int64_t channels = is_large ? 70 : between(b, 1, one_in(b, 2) ? 4 : 37);
  tw_tensor *x =
      add_input(b, type, SHAPE(between(b, 1, 2), between(b, 1, 9), between(b, 1, 9), channels));
  const int64_t size[2] = {is_large ? 41 : between(b, 1, 14), is_large ? 40 : between(b, 1, 14)};
  add_output(b, add_resize(b, &attrs, x, tw_graph_add_ints(b->graph, size, 2), NULL));
}

// It may reach beyond the data, run backwards, or be known only in the run.
static tw_tensor *add_region(builder *b, int rank) {
  if (one_in(b, 4)) return add_input(b, TWITE_F32, SHAPE(2 * (int64_t)rank));
  tw_tensor *region = add_random(b, TWITE_F32, SHAPE(2 * (int64_t)rank), 0);
  for (size_t axis = 0; axis < (size_t)rank; axis++) {
    const bool is_whole = one_in(b, 2);
    tw_set_float(region, axis, is_whole ? 0 : uniform(b, -0.2F, 0.6F));
    tw_set_float(region, (size_t)rank + axis, is_whole ? 1 : uniform(b, 0.4F, 1.2F));
  }
  return region;
}

// Infinities and a NaN, which must reach only the outputs whose taps they are under.
static tw_tensor *with_special_values(builder *b, tw_tensor *x) {
  if (x->type != TWITE_F32 || !one_in(b, 4)) return x;
  tw_tensor *extra = add_random(b, TWITE_F32, x->shape, 1);
  for (size_t i = 0; i < 3; i++)
    tw_set_float(extra, (size_t)between(b, 0, (int64_t)tw_elements(x) - 1),
                 (double[]){INFINITY, -INFINITY, NAN}[i]);
  return add_node(b, (tw_node){&tw_op_add, TW_IN(x, extra), TW_OUT(add_value(b, TWITE_F32, 0))});
}

// As ONNX resizes: any axes, by sizes or by scales, with each filter and on each grid.
void make_any_resize(builder *b) {
  tw_resize_attrs attrs = {.grid = (tw_grid)between(b, TW_GRID_ORIGIN, TW_GRID_REGION)};
  attrs.nearest = (tw_nearest)between(b, TW_HALF_DOWN, TW_FLOOR_TO_GROW);
  attrs.linear = one_in(b, 2);
  attrs.cubic = !attrs.linear && one_in(b, 2);
  attrs.cubic_slope = ONE_OF(b, float, -0.75F, -0.5F);
  attrs.antialias = (attrs.linear || attrs.cubic) && one_in(b, 3);
  attrs.drops_outside = attrs.cubic && one_in(b, 3);
  const bool is_image = one_in(b, 3), by_scales = one_in(b, 2);
  tw_shape shape = {is_image ? 4 : (int)between(b, 1, 3)};
  const int64_t long_axis = between(b, 0, 9);
  tw_tensor *amounts = add_random(b, by_scales ? TWITE_F32 : TWITE_I64, SHAPE(shape.rank), 0);
  for (int axis = 0; axis < shape.rank; axis++) {
    shape.dims[axis] = between(b, 1,
                               axis == long_axis       ? 1500 / shape.rank / shape.rank
                               : is_image && axis == 0 ? 2
                                                       : 9);
    const bool stays = is_image ? axis % 3 == 0 : axis > 0 && one_in(b, 4);
    const double scale = stays ? 1
                         : one_in(b, 3)
                             ? (shape.dims[axis] > 1 && one_in(b, 3) ? 0.5 : 2)
                             : fmax(uniform(b, 0.1F, 2.5F), 1.01 / (double)shape.dims[axis]);
    tw_set_float(amounts, (size_t)axis, by_scales ? scale : ceil(scale * (double)shape.dims[axis]));
  }
  attrs.outside = 7.5F;
  const twite_type type =
      one_in(b, 2) ? TWITE_F32
                   : ONE_OF(b, twite_type, TWITE_U8, TWITE_I8, TWITE_I16, TWITE_I32, TWITE_F64);
  tw_tensor *region = attrs.grid == TW_GRID_REGION ? add_region(b, shape.rank) : NULL;
  if (is_image)
    add_nhwc_output(b, add_resize(b, &attrs, add_nhwc_input(b, type, shape), amounts, region));
  else
    add_output(b, add_resize(b, &attrs, with_special_values(b, add_input(b, type, shape)), amounts,
                             region));
}
