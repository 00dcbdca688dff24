// Graphs that read or write at indices, or that find them.
#include "recipes.h"

#include "ops/move/elements.h"
#include "ops/move/gather.h"
#include "ops/move/generate.h"
#include "ops/move/triangle.h"
#include "ops/spatial/patches.h"

static twite_type some_type(builder *b) {
  return ONE_OF(b, twite_type, TWITE_F32, TWITE_F32, TWITE_F64, TWITE_I8, TWITE_U8, TWITE_I16,
                TWITE_I32, TWITE_I64);
}

static twite_type index_type(builder *b) { return one_in(b, 2) ? TWITE_I32 : TWITE_I64; }

// One axis may be long enough for several chunks of places, and for threads.
static tw_shape some_shape(builder *b, int least_rank) {
  tw_shape shape = {(int)between(b, least_rank, 3)};
  for (int axis = 0; axis < shape.rank; axis++) shape.dims[axis] = between(b, 1, 6);
  shape.dims[between(b, 0, shape.rank - 1)] = between(b, 1, one_in(b, 6) ? 2500 : 40);
  return shape;
}

// The indices go through `lengths` in turn. A negative one is at least `-lengths`.
static tw_tensor *add_indices(builder *b, tw_shape shape, const int64_t *lengths, size_t depth,
                              bool negative) {
  tw_tensor *indices = add_random(b, index_type(b), shape, 0);
  for (size_t i = 0; i < tw_elements(indices); i++)
    tw_set_int(indices, i, between(b, negative ? -lengths[i % depth] : 0, lengths[i % depth] - 1));
  return indices;
}

static tw_combiner some_combiner(builder *b, tw_combiner first) {
  return (tw_combiner)between(b, first, TW_COMBINE_MINIMUM);
}

static void finish(builder *b, tw_node node) {
  tw_tensor *out = tw_graph_add_like(b->graph, node.in[0]);
  node.out = &out;
  node.out_count = 1;
  add_output(b, add_node(b, node));
}

static tw_tensor *add_element_indices(builder *b, const tw_tensor *data, tw_elements_attrs *attrs) {
  tw_shape shape = data->shape;
  const int axis = (int)between(b, 0, shape.rank - 1);
  for (int i = 0; i < shape.rank; i++)
    if (i == axis || one_in(b, 4))
      shape.dims[i] = between(b, 1, shape.dims[i] + (i == axis ? 5 : 0));
  attrs->axis = one_in(b, 2) ? axis : axis - shape.rank;
  return add_indices(b, shape, &data->shape.dims[axis], 1, one_in(b, 2));
}

void make_long_gather(builder *b) {
  tw_tensor *data = add_input(b, some_type(b), some_shape(b, 1));
  const tw_shape *shape = &data->shape;
  if (one_in(b, 3)) {
    tw_elements_attrs attrs = {0};
    tw_tensor *indices = add_element_indices(b, data, &attrs);
    finish(b, (tw_node){&tw_op_gather_elements, &attrs, TW_IN(data, indices)});
    return;
  }
  const bool by_coordinates = one_in(b, 2);
  tw_gather_attrs attrs = {.axis = (int32_t)between(b, 0, shape->rank - 1), .wraps = one_in(b, 2)};
  attrs.batch_axes = by_coordinates ? attrs.axis : (int32_t)between(b, 0, attrs.axis);
  const int64_t depth = by_coordinates ? between(b, 1, shape->rank - attrs.axis) : 1;
  tw_shape picks = *shape;
  picks.rank = attrs.batch_axes;
  picks.dims[picks.rank++] = between(b, 1, tw_count(shape) < 100 ? 2500 : 20);
  if (by_coordinates) picks.dims[picks.rank++] = depth;
  tw_tensor *indices = add_indices(b, picks, shape->dims + attrs.axis, (size_t)depth, attrs.wraps);
  const bool dequantizes = tw_type_in(data->type, TW_BYTES) && one_in(b, 2);
  tw_tensor *out = dequantizes ? add_value(b, TWITE_F32, 0) : tw_graph_add_like(b->graph, data);
  add_output(b, add_node(b, (tw_node){by_coordinates ? &tw_op_gather_nd : &tw_op_gather, &attrs,
                                      TW_IN(data, indices), TW_OUT(out)}));
}

static void add_segments(builder *b) {
  tw_tensor *data =
      add_input(b, ONE_OF(b, twite_type, TWITE_F32, TWITE_I32, TWITE_I64), some_shape(b, 1));
  const int64_t count = between(b, 1, 50);
  tw_tensor *numbers = add_indices(b, SHAPE(data->shape.dims[0]), &count, 1, one_in(b, 2));
  const tw_scatter_attrs attrs = {some_combiner(b, TW_COMBINE_SUM)};
  finish(b, (tw_node){&tw_op_segment, &attrs,
                      TW_IN(data, numbers, tw_graph_add_ints(b->graph, &count, 1))});
}

// Places are often named twice.
void make_scatter(builder *b) {
  if (one_in(b, 5)) {
    add_segments(b);
    return;
  }
  tw_tensor *data = add_input(b, some_type(b), some_shape(b, 1));
  const tw_shape *shape = &data->shape;
  tw_elements_attrs by_element = {.combiner = some_combiner(b, TW_COMBINE_REPLACE)};
  const tw_scatter_attrs by_coordinates = {by_element.combiner, .wraps = true};
  const int64_t depth = between(b, 0, shape->rank),
                count = between(b, 1, tw_count(shape) < 200 ? 1500 : 30);
  tw_tensor *indices = depth ? add_indices(b, SHAPE(count, depth), shape->dims, (size_t)depth, true)
                             : add_element_indices(b, data, &by_element);
  tw_shape given = depth ? SHAPE(count) : indices->shape;
  for (int64_t axis = depth; depth && axis < shape->rank; axis++)
    given.dims[given.rank++] = shape->dims[axis];
  tw_tensor *updates = add_input(b, data->type, one_in(b, 5) ? (tw_shape){0} : given);
  updates->quant = data->quant;
  finish(b, (tw_node){depth ? &tw_op_scatter_nd : &tw_op_scatter_elements,
                      depth ? (const void *)&by_coordinates : &by_element,
                      TW_IN(data, indices, updates)});
}

void make_marks(builder *b) {
  const twite_type type = some_type(b);
  const tw_shape shape = some_shape(b, 2);
  if (one_in(b, 2)) {
    tw_tensor *diagonal = tw_graph_add_ints(b->graph, (int64_t[]){between(b, -9, 9)}, 1);
    finish(b, (tw_node){&tw_op_triangle, &(tw_triangle_attrs){one_in(b, 2)},
                        TW_IN(add_input(b, type, shape), diagonal)});
    return;
  }
  tw_tensor *indices = add_input(b, index_type(b), shape),
            *on = add_random(b, type, (tw_shape){0}, 9);
  tw_tensor *off = add_random(b, type, (tw_shape){0}, 9);
  off->quant = on->quant;
  const tw_one_hot_attrs attrs = {(int32_t)between(b, -1, shape.rank)};
  tw_tensor *depth = tw_graph_add_ints(b->graph, (int64_t[]){between(b, 1, 20)}, 1);
  add_output(b, add_node(b, (tw_node){&tw_op_one_hot, &attrs, TW_IN(indices, depth, on, off),
                                      TW_OUT(tw_graph_add_like(b->graph, on))}));
}

// The values are picked from a few, among them both zeros and a NaN, by indices of the run.
void make_search(builder *b) {
  const bool is_unique = one_in(b, 2);
  tw_tensor *x =
      add_input(b, some_type(b), is_unique ? SHAPE(between(b, 1, 3000)) : some_shape(b, 1));
  if (tw_type_in(x->type, TW_FLOATS) && one_in(b, 2)) {
    tw_tensor *few = add_random(b, x->type, SHAPE(5), 2);
    for (size_t i = 0; i < 3; i++) tw_set_float(few, i, (double[]){0, -0., NAN}[i]);
    x = add_node(b, (tw_node){&tw_op_gather, &(tw_gather_attrs){.wraps = true},
                              TW_IN(few, add_input(b, TWITE_I32, x->shape)),
                              TW_OUT(add_value(b, x->type, 0))});
  }
  tw_tensor *places = add_value(b, index_type(b), 0), *outputs[] = {places, places};
  if (is_unique) add_output(b, outputs[0] = tw_graph_add_like(b->graph, x));
  assert_ok(tw_graph_add_node(b->graph,
                              &(tw_node){is_unique ? &tw_op_unique : &tw_op_non_zero, TW_IN(x),
                                         .out = outputs, .out_count = 1 + (size_t)is_unique},
                              &error));
  add_output(b, places);
}

static void add_reduce_window(builder *b, tw_tensor *data) {
  const size_t rank = (size_t)data->shape.rank;
  int64_t lists[3][3];
  for (size_t axis = 0; axis < rank; axis++) {
    const bool stays = data->shape.dims[axis] < 5 && one_in(b, 2);
    for (size_t i = 0; i < 3; i++)
      lists[i][axis] =
          stays || (i == 0 && data->shape.dims[axis] < 5) ? 1 : between(b, 1, 3 - (i == 2));
  }
  tw_tensor *first = add_random(b, data->type, (tw_shape){0}, 2);
  first->quant = data->quant;
  finish(b, (tw_node){&tw_op_reduce_window, &(tw_combiner){some_combiner(b, TW_COMBINE_SUM)},
                      TW_IN(data, first, tw_graph_add_ints(b->graph, lists[0], rank),
                            tw_graph_add_ints(b->graph, lists[1], rank),
                            tw_graph_add_ints(b->graph, lists[2], rank))});
}

// A list of patches, whose starts may lie outside the data. One axis of the data may be dropped.
void make_patches(builder *b) {
  tw_tensor *data = add_input(b, some_type(b), some_shape(b, 1));
  if (one_in(b, 3)) {
    add_reduce_window(b, data);
    return;
  }
  const int rank = data->shape.rank;
  tw_patches_attrs attrs = {.dropped_axes = (1U << between(b, 0, rank)) % (1U << rank),
                            .vector_axis = 1,
                            .start_axes = {rank, {0, 1, 2}},
                            .size = data->shape,
                            .combiner = some_combiner(b, TW_COMBINE_REPLACE)};
  tw_shape patches = SHAPE(between(b, 1, 9));
  for (int axis = 0; axis < rank; axis++) {
    const bool is_dropped = attrs.dropped_axes >> axis & 1;
    attrs.size.dims[axis] = is_dropped ? 1 : between(b, 1, data->shape.dims[axis]);
    if (is_dropped) continue;
    attrs.patch_axes |= 1U << patches.rank;
    patches.dims[patches.rank++] = attrs.size.dims[axis];
  }
  tw_tensor *starts = add_random(b, index_type(b), SHAPE(patches.dims[0], rank), 4);
  if (one_in(b, 2)) {
    finish(b, (tw_node){&tw_op_gather_patches, &attrs, TW_IN(data, starts)});
    return;
  }
  tw_tensor *updates = add_input(b, data->type, patches);
  updates->quant = data->quant;
  finish(b, (tw_node){&tw_op_scatter_patches, &attrs, TW_IN(data, starts, updates)});
}
