// Graphs of the convolutions that keep pixels in the lanes.
#include "recipes.h"

#include "ops/spatial/conv.h"

// One spatial axis: sets its part of the window, and gives the filter's and the data's extents.
static void draw_axis(builder *b, tw_conv_attrs *attrs, int axis, bool is_transposed,
                      int64_t longest, int64_t *size, int64_t *extent) {
  tw_window *w = &attrs->window;
  const bool is_plain = one_in(b, 4);
  *size = is_plain ? 1 : between(b, 1, longest > 100 ? 9 : 4);
  w->stride[axis] = is_plain ? 1 : ONE_OF(b, int32_t, 1, 1, 1, 2, 2, 3, 5);
  w->dilation[axis] = 1;
  if (one_in(b, 4) && (!is_transposed || w->stride[axis] == 1))
    w->dilation[axis] = (int32_t)between(b, 2, longest > 100 ? 300 : 4);
  const int64_t reach = (*size - 1) * w->dilation[axis] + 1;
  w->before[axis] = is_plain ? 0 : (int32_t)between(b, 0, 3);
  w->after[axis] = is_plain ? 0 : (int32_t)between(b, 0, 3);
  if (is_transposed) attrs->output_padding[axis] = (int32_t)between(b, 0, w->stride[axis] - 1);
  *extent = is_plain && one_in(b, 2)
                ? 1
                : (is_transposed && !is_plain ? 7 : reach) + between(b, 0, longest);
}

void make_planar(builder *b) {
  const bool channels_first = !one_in(b, 3);
  const bool is_transposed = one_in(b, 3), is_long = one_in(b, 4), is_deep = one_in(b, 25);
  const int rank = !is_long && !is_deep && one_in(b, 4) ? 3 : 2;
  const int64_t groups = one_in(b, 2) || is_deep ? 1 : between(b, 2, 3);
  const int64_t ins = is_deep ? 700 : between(b, 1, channels_first && !is_long ? 5 : 2);
  const int64_t outs = between(b, 1, channels_first && !is_deep && !is_long ? 9 : 2);
  tw_conv_attrs attrs = {.window = {rank, one_in(b, 4)},
                         .filter = {is_transposed, !is_transposed, 2},
                         .groups = (int32_t)groups,
                         .channels_first = channels_first};
  tw_shape filter = {rank + 2, {outs * groups, ins}}, image = {rank + 2, {between(b, 1, 2)}};
  if (is_transposed) filter = (tw_shape){rank + 2, {ins * groups, outs}};
  image.dims[channels_first ? 1 : rank + 1] = ins * groups;
  const int long_axis = one_in(b, 4) ? 0 : rank - 1;
  int64_t depth = ins;
  for (int axis = 0; axis < rank; axis++) {
    const int64_t longest = is_deep             ? 3
                            : axis != long_axis ? (is_long || rank == 3 ? 2 : 20)
                            : is_long           ? (is_transposed ? 500 : 2500)
                                                : 40;
    draw_axis(b, &attrs, axis, is_transposed, longest, &filter.dims[axis + 2],
              &image.dims[axis + 1 + channels_first]);
    depth *= filter.dims[axis + 2];
  }
  const scheme s = {TWITE_F32, TWITE_F32};
  tw_tensor *data = add_input(b, TWITE_F32, image);
  tw_tensor *weights = depth < 30 && one_in(b, 4) ? add_input(b, TWITE_F32, filter)
                                                  : add_weights(b, s, filter, 0, depth);
  add_output(b, add_node(b, (tw_node){is_transposed ? &tw_op_conv_transpose : &tw_op_conv, &attrs,
                                      TW_IN(data, weights, add_bias(b, s, outs * groups)),
                                      TW_OUT(add_result(b, TWITE_F32)), .clamp = some_clamp(b)}));
}
