// Graphs that are strided copies: every shape of innermost plane, on elements of every size.
#include "recipes.h"

#include "ops/move/blocks.h"
#include "ops/move/concat.h"
#include "ops/move/pad.h"
#include "ops/move/rearrange.h"
#include "ops/move/slice.h"

static twite_type some_size(builder *b) {
  return ONE_OF(b, twite_type, TWITE_U8, TWITE_I16, TWITE_F32, TWITE_I64);
}

// A few lines, less than a tile, or several tiles.
static int64_t some_extent(builder *b) { return between(b, 1, ONE_OF(b, int64_t, 4, 4, 17, 150)); }

tw_tensor *add_moved(builder *b, const tw_op *op, const void *attrs, tw_tensor *x,
                     const int64_t *list, size_t count) {
  tw_tensor *in[] = {x, list ? tw_graph_add_ints(b->graph, list, count) : NULL};
  return add_node(b, (tw_node){op, attrs, .in = in, .in_count = list ? 2 : 1,
                               TW_OUT(tw_graph_add_like(b->graph, x))});
}

// Transposes, reverses or repeats. Now and then it is large enough for threads.
void make_strided_copy(builder *b) {
  tw_shape shape = SHAPE(between(b, 1, 3), some_extent(b), some_extent(b));
  if (one_in(b, 15)) shape.dims[between(b, 1, 2)] = 1100;
  const int64_t kind = between(b, 0, 4), first = between(b, 0, 2), way = between(b, 1, 2);
  if (kind == 4 && one_in(b, 2)) shape.dims[2] = 1;
  tw_tensor *x = add_input(b, some_size(b), shape);
  const int64_t order[] = {first, (first + way) % 3, (first + 2 * way) % 3};
  const int64_t copies[] = {between(b, 1, 3), 1, shape.dims[2] > 1 ? way : some_extent(b)};
  add_output(b, kind < 3    ? add_moved(b, &tw_op_transpose, NULL, x, order, 3)
                : kind == 3 ? add_moved(b, &tw_op_reverse, NULL, x, order, (size_t)way)
                            : add_moved(b, &tw_op_tile, NULL, x, copies, 3));
}

void make_stepped_slice(builder *b) {
  tw_tensor *x =
      add_input(b, some_size(b), SHAPE(between(b, 1, 3), between(b, 9, one_in(b, 3) ? 5000 : 600)));
  const int64_t given[] = {between(b, 0, 3), INT32_MAX, between(b, 2, 5), 1};
  tw_tensor *in[5] = {x};
  for (size_t i = 0; i < 4; i++) in[i + 1] = tw_graph_add_ints(b->graph, &given[i], 1);
  add_output(b, add_node(b, (tw_node){&tw_op_slice, .in = in, .in_count = 5,
                                      TW_OUT(tw_graph_add_like(b->graph, x))}));
}

// A margin may be many times as long as its axis, and a constant's may crop it all away.
void make_pad(builder *b) {
  const tw_pad_attrs attrs = {(tw_pad_mode)between(b, TW_PAD_CONSTANT, TW_PAD_WRAP)};
  tw_shape shape = {(int)between(b, 1, 3)};
  int64_t amounts[6];
  for (int axis = 0; axis < shape.rank; axis++) {
    const int64_t length = shape.dims[axis] = between(b, 1, one_in(b, 4) ? 40 : 5);
    const bool crops = attrs.mode == TW_PAD_CONSTANT && one_in(b, 3);
    int64_t *pair = amounts + 2 * (size_t)axis;
    pair[0] = crops ? between(b, -length - 2, 3) : between(b, 0, one_in(b, 3) ? 21 : 2);
    pair[1] = crops ? between(b, 1 - length - pair[0], 4) : between(b, 0, one_in(b, 3) ? 21 : 2);
  }
  add_output(b, add_moved(b, &tw_op_pad, &attrs, add_input(b, some_size(b), shape), amounts,
                          2 * (size_t)shape.rank));
}

tw_tensor *add_nhwc_input(builder *b, twite_type type, tw_shape shape) {
  if (one_in(b, 3)) return add_input(b, type, shape);
  tw_tensor *x =
      add_input(b, type, SHAPE(shape.dims[0], shape.dims[3], shape.dims[1], shape.dims[2]));
  return add_moved(b, &tw_op_transpose, NULL, x, (int64_t[]){0, 2, 3, 1}, 4);
}

void add_nhwc_output(builder *b, tw_tensor *x) {
  add_output(b, one_in(b, 3) ? x
                             : add_moved(b, &tw_op_transpose, NULL, x, (int64_t[]){0, 3, 1, 2}, 4));
}

void make_depth_swap(builder *b) {
  const tw_depth_attrs attrs = {(int32_t)between(b, 2, 5), one_in(b, 2)};
  const bool to_depth = one_in(b, 2);
  const int64_t side = to_depth ? attrs.block : 1, depth = to_depth ? 1 : attrs.block * attrs.block;
  tw_tensor *x = add_nhwc_input(b, some_size(b),
                                SHAPE(between(b, 1, 2), side * between(b, 1, 3),
                                      side * some_extent(b), depth * between(b, 1, 5)));
  add_nhwc_output(b, add_moved(b, to_depth ? &tw_op_space_to_depth : &tw_op_depth_to_space, &attrs,
                               x, NULL, 0));
}

// Splits the last axis into equal short parts, and joins them again in the opposite order.
void make_lines(builder *b) {
  const size_t count = (size_t)between(b, 2, 5);
  const tw_concat_attrs attrs = {.axis = 1};
  tw_tensor *x = add_input(
      b, some_size(b),
      SHAPE(between(b, 2, one_in(b, 8) ? 20000 : 300), (int64_t)count * between(b, 1, 3)));
  tw_tensor *parts[5], *reversed[5];
  for (size_t i = 0; i < count; i++)
    reversed[count - 1 - i] = parts[i] = tw_graph_add_like(b->graph, x);
  add_node(b, (tw_node){&tw_op_split, &attrs, TW_IN(x), .out = parts, .out_count = count});
  add_output(b, add_node(b, (tw_node){&tw_op_concat, &attrs, .in = reversed, .in_count = count,
                                      TW_OUT(tw_graph_add_like(b->graph, x))}));
}
