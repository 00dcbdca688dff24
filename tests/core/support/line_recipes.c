// Graphs for the kernels that work along lines: reductions, rankings, norms, pools and spectra.
#include "recipes.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/elementwise/convert.h"
#include "ops/move/rearrange.h"
#include "ops/reduce/norm.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/softmax.h"
#include "ops/reduce/top_k.h"
#include "ops/sequence/signal.h"
#include "ops/sequence/spectrum.h"
#include "ops/spatial/pool.h"

// Short and long axes in any order, with at most about `most` elements.
static tw_shape mixed_shape(builder *b, int64_t most) {
  tw_shape shape = {(int)between(b, 1, 5)};
  const int64_t first = between(b, 0, shape.rank - 1);
  for (int i = 0; i < shape.rank; i++) {
    const int64_t limit = ONE_OF(b, int64_t, 2, 4, 12, 40, 300, 3000);
    most /= shape.dims[(first + i) % shape.rank] = between(b, 1, limit < most ? limit : most);
  }
  return shape;
}

static int64_t some_axis(builder *b, const tw_tensor *x) {
  return between(b, -x->shape.rank, x->shape.rank - 1);
}

static tw_tensor *add_number(builder *b, int64_t value) {
  return tw_graph_add_ints(b->graph, &value, 1);
}

typedef enum data_kind {
  ANY_VALUES,
  EIGHTHS,   // Sums of these are exact in any order, and many are equal.
  TWO_POWERS // And so are products of these.
} data_kind;

static double some_real(builder *b, data_kind kind) {
  if (kind == TWO_POWERS)
    return one_in(b, 40) ? ONE_OF(b, double, 0.5, 2) : between(b, 0, 1) ? 1 : -1;
  return kind == EIGHTHS ? (double)between(b, -16, 16) / 8
                         : uniform(b, -2, 2) + (double)uniform(b, 0, 1e-9F);
}

// An input with chosen values, which may include NaN, infinities, −0 and the ends of the type. They
// come through a selection by a real input, so that nothing is folded.
static tw_tensor *add_data(builder *b, twite_type type, tw_shape shape, data_kind kind) {
  if (tw_type_size(type) < 4) return add_input(b, type, shape);
  tw_tensor *values = add_random(b, type, shape, 1);
  const int64_t count = (int64_t)tw_elements(values);
  const int64_t rarity = ONE_OF(b, int64_t, 3, 50, count, INT32_MAX, INT32_MAX);
  const int64_t reach =
      ONE_OF(b, int64_t, 3, 100000, tw_type_in(type, TW_TYPE(I64)) ? 1LL << 34 : 9);
  for (size_t i = 0; i < (size_t)count; i++) {
    const bool is_special = one_in(b, rarity);
    if (tw_type_in(type, TW_FLOATS))
      tw_set_float(values, i,
                   is_special ? ONE_OF(b, double, NAN, INFINITY, -INFINITY, -0.0)
                              : some_real(b, kind));
    else
      tw_set_int(values, i,
                 is_special ? ONE_OF(b, int64_t, tw_type_min(type), tw_type_max(type))
                            : between(b, -reach, reach) | (kind == TWO_POWERS));
  }
  tw_tensor *either = add_input(b, TWITE_BOOL, SHAPE(1));
  return add_node(
      b, (tw_node){&tw_op_select, TW_IN(either, values, values), TW_OUT(add_value(b, type, 0))});
}

static twite_type some_wide_type(builder *b) {
  return ONE_OF(b, twite_type, TWITE_F32, TWITE_F32, TWITE_F64, TWITE_I32, TWITE_I64);
}

static twite_type some_type(builder *b) {
  return one_in(b, 3) ? ONE_OF(b, twite_type, TWITE_I8, TWITE_U8, TWITE_I16) : some_wide_type(b);
}

void make_any_reduce(builder *b) {
  const tw_op *op = ONE_OF(b, const tw_op *, &tw_op_reduce_sum, &tw_op_reduce_mean,
                           &tw_op_reduce_prod, &tw_op_reduce_max, &tw_op_reduce_min);
  const bool is_extreme = op == &tw_op_reduce_max || op == &tw_op_reduce_min;
  const bool multiplies = op == &tw_op_reduce_prod;
  twite_type type = multiplies ? some_wide_type(b) : some_type(b);
  if (is_extreme && one_in(b, 8)) type = ONE_OF(b, twite_type, TWITE_BOOL, TWITE_U16);
  tw_shape shape = mixed_shape(b, 20000);
  int64_t axes[TWITE_MAX_RANK];
  size_t count = 0;
  for (int axis = 0; axis < shape.rank; axis++)
    if (one_in(b, 2)) axes[count++] = axis;
  if (one_in(b, 40)) { // Few lines, so long that they are cut in pieces.
    const int64_t inner = ONE_OF(b, int64_t, 1, 3, 70);
    shape = SHAPE(between(b, 1, 2), 140000 / inner + between(b, 0, 20), inner);
    axes[0] = 1;
    count = 1;
  }
  tw_tensor *x = add_data(b, type, shape, multiplies ? TWO_POWERS : EIGHTHS);
  if (type == TWITE_F32 && !multiplies && one_in(b, 2))
    x = add_node(b, (tw_node){&tw_op_mul,
                              TW_IN(x, one_in(b, 2) ? x : add_data(b, type, shape, EIGHTHS)),
                              TW_OUT(add_value(b, type, 0))});
  tw_tensor *out = add_value(b, type, ONE_OF(b, float, 2, 60));
  if (one_in(b, 3)) x->quant = (tw_quant){0};
  if (!x->quant.count || one_in(b, 2)) out->quant = x->quant;
  tw_reduce_attrs attrs = {.keep_dims = one_in(b, 2)};
  attrs.keeps_nan = is_extreme && one_in(b, 2);
  add_output(b,
             add_node(b, (tw_node){op, &attrs, TW_IN(x, tw_graph_add_ints(b->graph, axes, count)),
                                   TW_OUT(out)}));
}

void make_running(builder *b) {
  const twite_type type = some_wide_type(b);
  tw_tensor *x = add_data(b, type, mixed_shape(b, 20000), ANY_VALUES);
  const tw_cumsum_attrs attrs = {one_in(b, 2), one_in(b, 2)};
  add_output(b, add_node(b, (tw_node){one_in(b, 3) ? &tw_op_cumprod : &tw_op_cumsum, &attrs,
                                      TW_IN(x, add_number(b, some_axis(b, x))),
                                      TW_OUT(add_value(b, type, 0))}));
}

void make_any_softmax(builder *b) {
  tw_tensor *x = add_data(b, TWITE_F32, mixed_shape(b, 20000), one_in(b, 2) ? EIGHTHS : ANY_VALUES);
  const tw_softmax_attrs attrs = {(int)some_axis(b, x), ONE_OF(b, float, 0.3F, 1, 2)};
  add_output(b, add_node(b, (tw_node){one_in(b, 2) ? &tw_op_softmax : &tw_op_log_softmax, &attrs,
                                      TW_IN(x), TW_OUT(add_value(b, TWITE_F32, 0))}));
}

static tw_tensor *add_ranked(builder *b) {
  const twite_type type = some_type(b);
  return add_data(b, type, mixed_shape(b, 12000), one_in(b, 2) ? EIGHTHS : ANY_VALUES);
}

void make_any_arg(builder *b) {
  tw_tensor *x = add_ranked(b), *out = add_value(b, one_in(b, 2) ? TWITE_I32 : TWITE_I64, 0);
  add_output(b, add_node(b, (tw_node){one_in(b, 2) ? &tw_op_arg_max : &tw_op_arg_min,
                                      TW_IN(x, add_number(b, some_axis(b, x))), TW_OUT(out)}));
}

void make_any_top_k(builder *b) {
  tw_tensor *x = add_ranked(b), *values = tw_graph_add_like(b->graph, x);
  int axis = (int)between(b, 0, x->shape.rank - 1);
  for (int other = 0; other < x->shape.rank; other++)
    if (x->shape.dims[other] > x->shape.dims[axis] && one_in(b, 2)) axis = other;
  const int64_t length = x->shape.dims[axis];
  const int64_t k =
      between(b, 1, ONE_OF(b, int64_t, length, (length + 7) / 8, tw_clamp(length, 1, 8)));
  tw_tensor *indices = add_value(b, ONE_OF(b, twite_type, TWITE_I16, TWITE_I32, TWITE_I64), 1);
  indices->quant = (tw_quant){0};
  add_output(b, add_node(b, (tw_node){&tw_op_top_k, &(tw_top_k_attrs){axis, one_in(b, 2)},
                                      TW_IN(x, add_number(b, k)), TW_OUT(values, indices)}));
  add_output(b, indices);
}

// A gain and an offset along any adjacent axes.
void make_group_norm(builder *b) {
  const tw_shape shape =
      SHAPE(between(b, 1, 3), between(b, 1, 30), between(b, 2, 5), between(b, 4, 70));
  const int64_t first = between(b, 1, 3), end = between(b, first + 1, 4);
  tw_shape along = shape;
  for (int axis = 0; axis < 4; axis++)
    if (axis < first || axis >= end) along.dims[axis] = 1;
  tw_tensor *x = add_input(b, TWITE_F32, shape), *gain = add_random(b, TWITE_F32, along, 1);
  tw_tensor *offset = add_random(b, TWITE_F32, one_in(b, 4) ? SHAPE(1) : along, 1);
  const tw_norm_attrs attrs = {(int)between(b, 1, 2), 1e-5F};
  add_output(b, add_node(b, (tw_node){one_in(b, 2) ? &tw_op_layer_norm : &tw_op_rms_norm, &attrs,
                                      TW_IN(x, gain, offset), TW_OUT(add_value(b, TWITE_F32, 0)),
                                      .clamp = some_clamp(b)}));
}

// Sometimes of a size whose squares leave float's range.
static tw_tensor *add_scaled_data(builder *b) {
  tw_tensor *x = add_data(b, TWITE_F32, mixed_shape(b, 10000), EIGHTHS);
  const float factor = ONE_OF(b, float, 1, 1, 30, 0x1p-140F, 1e30F);
  tw_tensor *by = tw_graph_add_constant(b->graph, TWITE_F32, &SHAPE(1), &factor);
  return add_node(b, (tw_node){&tw_op_mul, TW_IN(x, by), TW_OUT(add_value(b, TWITE_F32, 0))});
}

void make_unit_norm(builder *b) {
  tw_tensor *x = add_scaled_data(b), *out = add_value(b, TWITE_F32, 0);
  const tw_norm_attrs l2 = {(int)some_axis(b, x), 1e-6F};
  const tw_lp_norm_attrs lp = {l2.axis, (int32_t)between(b, 1, 2)};
  add_output(b, one_in(b, 3) ? add_node(b, (tw_node){&tw_op_l2_norm, &l2, TW_IN(x), TW_OUT(out)})
                             : add_node(b, (tw_node){&tw_op_lp_norm, &lp, TW_IN(x), TW_OUT(out)}));
}

void make_local_norm(builder *b) {
  tw_tensor *x = add_scaled_data(b);
  const tw_local_norm_attrs attrs = {.before = (int32_t)between(b, 0, 5),
                                     .after = (int32_t)between(b, 0, 5),
                                     .bias = ONE_OF(b, float, 0, 1, 2),
                                     .alpha = ONE_OF(b, float, 1e-4F, 0.5F),
                                     .beta = ONE_OF(b, float, 0.5F, 0.75F, 0.9F)};
  add_output(b, add_node(b, (tw_node){&tw_op_local_norm, &attrs, TW_IN(x),
                                      TW_OUT(add_value(b, TWITE_F32, 0))}));
}

// Only float32 is compared to a tolerance.
static tw_tensor *as_single(builder *b, tw_tensor *x) {
  if (x->type == TWITE_F32) return x;
  return add_node(b, (tw_node){&tw_op_cast, TW_IN(x), TW_OUT(add_value(b, TWITE_F32, 0))});
}

void make_double_lines(builder *b) {
  tw_tensor *x = add_data(b, TWITE_F64, mixed_shape(b, 6000), ANY_VALUES);
  tw_tensor *out = add_value(b, TWITE_F64, 0);
  const int axis = (int)between(b, 0, x->shape.rank - 1);
  if (one_in(b, 3)) {
    add_node(b, (tw_node){one_in(b, 2) ? &tw_op_softmax : &tw_op_log_softmax,
                          &(tw_softmax_attrs){axis, uniform(b, 0.5F, 90)}, TW_IN(x), TW_OUT(out)});
  } else if (one_in(b, 2)) {
    add_node(b, (tw_node){&tw_op_lp_norm, &(tw_lp_norm_attrs){axis, (int32_t)between(b, 1, 2)},
                          TW_IN(x), TW_OUT(out)});
  } else {
    tw_shape by_place = x->shape, by_line = x->shape;
    for (int i = 0; i < x->shape.rank; i++) (i < axis ? &by_place : &by_line)->dims[i] = 1;
    tw_tensor *gain = add_random(b, TWITE_F64, one_in(b, 2) ? by_place : by_line, 1);
    tw_tensor *offset = one_in(b, 2) ? NULL : add_random(b, TWITE_F64, by_place, 1);
    add_node(b, (tw_node){one_in(b, 2) ? &tw_op_layer_norm : &tw_op_rms_norm,
                          &(tw_norm_attrs){axis, 1e-5F}, TW_IN(x, gain, offset), TW_OUT(out)});
  }
  add_output(b, as_single(b, out));
}

// Moves an axis of x to another place.
static tw_tensor *add_axis_moved(builder *b, tw_tensor *x, int from, int to) {
  int64_t order[TWITE_MAX_RANK];
  for (int axis = 0, next = 0; axis < x->shape.rank; axis++) {
    next += next == from;
    order[axis] = axis == to ? from : next++;
  }
  tw_tensor *axes = tw_graph_add_ints(b->graph, order, (size_t)x->shape.rank);
  return add_node(
      b, (tw_node){&tw_op_transpose, TW_IN(x, axes), TW_OUT(tw_graph_add_like(b->graph, x))});
}

// Gives the axis a window, and returns an extent for it of about `most`.
static int64_t choose_window(builder *b, tw_pool_attrs *attrs, int axis, int64_t most) {
  tw_window *window = &attrs->window;
  const int64_t size = between(b, 1, tw_clamp(ONE_OF(b, int64_t, 3, 5, 20, 200), 1, most));
  attrs->size[axis] = (int32_t)size;
  window->stride[axis] = (int32_t)ONE_OF(b, int64_t, 1, 1, 2, 3, 4, size);
  window->dilation[axis] = one_in(b, 5) ? (int32_t)between(b, 2, 3) : 1;
  window->before[axis] = (int32_t)between(b, 0, size / 2);
  window->after[axis] = (int32_t)between(b, 0, size / 2);
  return (size - 1) * window->dilation[axis] + between(b, 1, most);
}

// One to three spatial axes, windows of any size, and often between Transposes, as ONNX has it.
void make_any_pool(builder *b) {
  const tw_op *op = ONE_OF(b, const tw_op *, &tw_op_max_pool, &tw_op_max_pool, &tw_op_average_pool,
                           &tw_op_average_pool, &tw_op_sum_pool, &tw_op_l2_pool,
                           &tw_op_max_pool_indices, &tw_op_max_pool_taps);
  twite_type type = ONE_OF(b, twite_type, TWITE_F32, TWITE_F32, TWITE_I8, TWITE_U8, TWITE_I16);
  if (!tw_type_in(type, op->types)) type = TWITE_F32;
  const int rank = (int)between(b, 1, 3);
  const bool is_planar = one_in(b, 2);
  const int64_t channels = ONE_OF(b, int64_t, 1, 2, 3, 5, 18);
  tw_pool_attrs attrs = {{rank, one_in(b, 4)}};
  attrs.round_up = one_in(b, 4);
  attrs.count_padding = op == &tw_op_average_pool && one_in(b, 2);
  attrs.ties_to_larger = one_in(b, 2);
  tw_shape shape = {rank + 2, {between(b, 1, 2)}};
  shape.dims[is_planar ? 1 : rank + 1] = channels;
  const int longest = one_in(b, 4) ? 0 : rank - 1;
  const int64_t most = (rank == 1 ? 5000 : rank == 2 ? 300 : 60) / (channels / 4 + 1);
  for (int axis = 0; axis < rank; axis++)
    shape.dims[axis + 1 + is_planar] =
        choose_window(b, &attrs, axis, axis == longest ? most : 8 - 2 * rank);
  if (one_in(b, 12)) { // One window, which covers it all.
    for (int axis = 0; axis < rank; axis++) {
      shape.dims[axis + 1 + is_planar] = attrs.size[axis];
      attrs.window.before[axis] = attrs.window.after[axis] = 0;
      attrs.window.dilation[axis] = 1;
    }
  }
  tw_tensor *x = add_data(b, type, shape, EIGHTHS);
  if (is_planar) x = add_axis_moved(b, x, 1, rank + 1);
  const bool numbers = op == &tw_op_max_pool_indices || op == &tw_op_max_pool_taps;
  tw_tensor *out =
      op == &tw_op_max_pool_indices ? add_value(b, TWITE_I64, 0) : tw_graph_add_like(b->graph, x);
  add_node(b, (tw_node){op, &attrs, TW_IN(x), TW_OUT(out),
                        .clamp = numbers ? TW_NO_CLAMP : some_clamp(b)});
  add_output(b, is_planar ? add_axis_moved(b, out, rank + 1, 1) : out);
}

// Lengths with small factors, with a large one, and prime; any axis; cropped and padded.
void make_any_spectrum(builder *b) {
  const int64_t length = one_in(b, 2)
                             ? between(b, 2, 140)
                             : ONE_OF(b, int64_t, 1, 4, 8, 64, 120, 202, 243, 400, 512, 4096);
  const int64_t most = length > 150 ? 3 : 11;
  const tw_dft_attrs attrs = {one_in(b, 3), one_in(b, 2)};
  const twite_type type = one_in(b, 5) ? TWITE_F64 : TWITE_F32;
  const int64_t given = one_in(b, 2) ? length : between(b, 1, 2 * length);
  tw_tensor *x = add_input(
      b, type,
      SHAPE(between(b, 1, most), given, one_in(b, 2) ? 1 : between(b, 2, most), between(b, 1, 2)));
  // The kernel prepares its tables for the length that it can foresee.
  const bool is_told = given != length || (attrs.inverse && attrs.one_sided) || one_in(b, 2);
  tw_tensor *told = is_told ? add_number(b, length) : NULL;
  tw_tensor *y = add_node(b, (tw_node){&tw_op_dft, &attrs, TW_IN(x, add_number(b, 1), told),
                                       TW_OUT(add_value(b, type, 0))});
  add_output(b, as_single(b, y));
}

void make_plane_spectrum(builder *b) {
  const int64_t lengths[] = {(int64_t)1 << between(b, 0, 5), (int64_t)1 << between(b, 0, 6)};
  tw_tensor *x = add_input(
      b, TWITE_F32,
      SHAPE(between(b, 1, 3), between(b, 1, 2 * lengths[0]), between(b, 1, 2 * lengths[1])));
  add_output(b,
             add_node(b, (tw_node){&tw_op_rfft2d, TW_IN(x, tw_graph_add_ints(b->graph, lengths, 2)),
                                   TW_OUT(add_value(b, TWITE_C64, 0))}));
}
