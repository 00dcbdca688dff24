// Matrix products, reductions, norms and spectra.
#include "onnx.h"
#include "writer.h"

#include <stdlib.h>

term product_bias(writer *w) {
  const twite_value *data = in(w, 0), *weights = in(w, 1), *bias = in(w, 2);
  if (is_scaled(data) && (!is_scaled(out(w)) || !is_scaled(weights)))
    return refuse(w, "it gives bare integer sums");
  if (!bias) return NONE;
  term x = stored(w, bias, AS_IS);
  if (bias->rank != 1) x = NODE("Reshape", x, number(-1));
  if (!is_scaled(data)) return x;
  const size_t count = weights->scale_count;
  float *scales = calloc(count, sizeof *scales);
  w->is_out_of_memory |= !scales;
  if (!scales) return NONE;
  for (size_t i = 0; i < count; i++) scales[i] = *data->scales * weights->scales[i];
  if (w->half) refuse(w, "its bias's scale is too small for float16");
  x = bias->type == TWITE_I32
          ? dequantized(w, x, scales, NULL, count, 0)
          : NODE("Mul", cast(w, x, TWITE_F32),
                 constant(w, TWITE_F32, (const int64_t[]){(int64_t)count}, 1, scales));
  free(scales);
  return x;
}

static term matrices(writer *w, const twite_value *value, bool transposes) {
  if (!transposes || rank_of(w, value) < 2) return real(w, value, AS_IS);
  int64_t order[] = {0, 1, 2, 3, 4, 5, 6, 7};
  order[value->rank - 2]++;
  order[value->rank - 1]--;
  return arranged(w, value, order, value->rank);
}

static void matmul(writer *w) {
  const bool flattens = attribute(w, "flatten"), by_columns = attribute(w, "transpose_weights");
  term x = matrices(w, in(w, 0), !flattens && attribute(w, "transpose_data"));
  const twite_value *data = in(w, 0), *weights = in(w, 1);
  const size_t depth_axis = by_columns;
  const bool is_matrix = data->rank == 2 && is_known(w, data, 1) &&
                         is_known(w, weights, depth_axis) &&
                         data->dims[1] == weights->dims[depth_axis];
  if (flattens && !is_matrix)
    x = NODE("Reshape", x, JOIN(number(-1), extent(w, weights, depth_axis)));
  const term other = matrices(w, weights, by_columns), bias = product_bias(w);
  if (bias.type && flattens && is_float(x.type)) {
    give(w, 0, NODE("Gemm", x, other, bias), AS_IS);
    return;
  }
  const term product = NODE("MatMul", x, other);
  give(w, 0, bias.type ? NODE("Add", product, bias) : product, AS_IS);
}

static void softmax(writer *w) {
  term x = real(w, in(w, 0), AS_IS);
  if (real_attribute(w, "beta") != 1) x = NODE("Mul", x, LIKE(x, real_attribute(w, "beta")));
  x = NODE(w->op->op, x);
  set_int(w, "axis", attribute(w, "axis"));
  give(w, 0, x, AS_IS);
}

// The terms in a sum of a value along the axes in `mask`. It is 0 unless the extents are known from
// the first of those axes on.
static double terms_of(const writer *w, const twite_value *value, unsigned mask) {
  double terms = 1;
  for (size_t axis = 0; axis < value->rank; axis++) {
    if (mask & ((2U << axis) - 1) && (!is_known(w, value, axis) || value->dims[axis] == 0))
      return 0;
    if (mask >> axis & 1) terms *= (double)value->dims[axis];
  }
  return terms;
}

// Sums the middle axis of [any, length, inner], in blocks.
static term sum_in_blocks(writer *w, term x, int64_t length, int64_t inner) {
  enum { BLOCK = 256 };
  for (; length > BLOCK; length = (length + BLOCK - 1) / BLOCK) {
    x = NODE("Reshape", x, INTS(-1, length, inner));
    if (length % BLOCK) x = NODE("Pad", x, INTS(0, 0, 0, 0, BLOCK - length % BLOCK, 0));
    x = reduced(w, "ReduceSum", NODE("Reshape", x, INTS(-1, BLOCK, inner)), number(1), false);
  }
  return reduced(w, "ReduceSum", NODE("Reshape", x, INTS(-1, length, inner)), number(1), false);
}

// Engines add a sum's terms one by one, and so lose the digits of a long one. This is the sum or
// the mean of float32 `x`, which has the shape of `value`, along the axes in `mask`.
static term long_sum(writer *w, term x, const twite_value *value, unsigned mask, bool is_mean,
                     bool keep_dims) {
  int64_t inner = 1;
  for (size_t axis = value->rank; axis-- > 0 && mask & ((2U << axis) - 1);) {
    if (mask >> axis & 1)
      x = sum_in_blocks(w, x, value->dims[axis], inner);
    else
      inner *= value->dims[axis];
  }
  term extents[TWITE_MAX_RANK];
  size_t rank = 0;
  for (size_t axis = 0; axis < value->rank; axis++)
    if (keep_dims || !(mask >> axis & 1))
      extents[rank++] = mask >> axis & 1 ? number(1) : extent(w, value, axis);
  x = rank ? NODE("Reshape", x, joined(w, extents, rank)) : as_scalar(w, x);
  return is_mean ? NODE("Div", x, LIKE(x, terms_of(w, value, mask))) : x;
}

static void reduce(writer *w) {
  const twite_value *data = in(w, 0), *listed = in(w, 1);
  const bool keeps = attribute(w, "keep_dims"),
             is_plain = listed && listed->data && !data->free_rank;
  layout order = is_plain ? layout_of(w, data) : AS_IS;
  unsigned mask = 0;
  for (size_t i = 0; is_plain && i < listed->elements; i++)
    mask |= 1U << axis_of(w, int_at(w, listed, i), data->rank);
  const unsigned summed = listed || data->free_rank ? mask : (1U << data->rank) - 1;
  if ((is(w, "ReduceSum") || is(w, "ReduceMean")) && data->type == TWITE_F32 &&
      terms_of(w, data, summed) > ONNX_LONG_SUM) {
    const term x = real(w, data, AS_IS);
    const term sums = long_sum(w, cast(w, x, TWITE_F32), data, summed, is(w, "ReduceMean"), keeps);
    give(w, 0, cast(w, sums, x.type), AS_IS);
    return;
  }
  // Without its spatial axes, an image is the same in both layouts.
  if (order && !keeps && mask != (1U << (data->rank - 1)) - 2) order = AS_IS;
  int64_t axes[TWITE_MAX_RANK] = {0};
  size_t count = 0;
  for (size_t axis = 0; axis < data->rank; axis++)
    if (mask >> axis & 1) axes[count++] = (int64_t)place_of(axis, data->rank, order);
  term x = real(w, data, order);
  if (x.type == TWITE_BOOL) x = cast(w, x, TWITE_I32);
  if (!is_plain || count) {
    x = reduced(w, w->op->op, x, is_plain ? ints(w, axes, count) : list_of(w, listed), keeps);
    if (listed && !is_plain) set_int(w, "noop_with_empty_axes", 1);
  }
  if (data->type == TWITE_BOOL) x = TEST("Greater", x, LIKE(x, 0));
  give(w, 0, x, keeps ? order : AS_IS);
}

static void running_sum(writer *w) {
  const term x = real(w, in(w, 0), AS_IS);
  const term sums = NODE("CumSum", x, as_scalar(w, entry(w, in(w, 1), 0)));
  set_int(w, "exclusive", attribute(w, "exclusive"));
  set_int(w, "reverse", attribute(w, "reverse"));
  give(w, 0, sums, AS_IS);
}

static void arg(writer *w) {
  term x = real(w, in(w, 0), AS_IS);
  if (x.type == TWITE_BOOL) x = cast(w, x, TWITE_I32);
  x = typed_node(w, TWITE_I64, w->op->op, &x, 1);
  set_int(w, "axis", int_at(w, in(w, 1), 0));
  set_int(w, "keepdims", attribute(w, "keep_dims"));
  give(w, 0, x, AS_IS);
}

static void top_k(writer *w) {
  const term x = real(w, in(w, 0), AS_IS),
             results[] = {new_term(w, x.type), new_term(w, TWITE_I64)};
  begin_node(w, "TopK", TERMS(x, list_of(w, in(w, 1))), results, LENGTH(results));
  set_int(w, "axis", attribute(w, "axis"));
  set_int(w, "largest", !attribute(w, "smallest"));
  for (size_t i = 0; i < LENGTH(results); i++) give(w, i, results[i], AS_IS);
}

// The axes that a norm goes along.
typedef struct normalised {
  int64_t axes[TWITE_MAX_RANK]; // They count from the end, so that an unknown rank does not matter.
  size_t count;
  unsigned long_mask; // The same as bits, if they make a long sum; otherwise 0.
} normalised;

static normalised normalised_axes(writer *w) {
  const twite_value *data = in(w, 0);
  const bool instance = is(w, "InstanceNorm");
  normalised n = {0};
  int64_t first = instance ? 1 : attribute(w, "axis");
  if (first >= 0) first -= (int64_t)rank_of(w, data);
  if (first < -TWITE_MAX_RANK || first >= -(int64_t)instance) {
    refuse(w, "it has no axis to normalise");
    return n;
  }
  const bool has_axes = !data->free_rank && first >= -(int64_t)data->rank;
  for (; first < -(int64_t)instance; first++) {
    n.axes[n.count++] = first;
    if (has_axes) n.long_mask |= 1U << ((int64_t)data->rank + first);
  }
  if (terms_of(w, data, n.long_mask) <= ONNX_LONG_SUM || data->type == TWITE_F64) n.long_mask = 0;
  return n;
}

static term sum_along(writer *w, const normalised *n, term x, bool is_mean) {
  if (n->long_mask) return long_sum(w, x, in(w, 0), n->long_mask, is_mean, true);
  return reduced(w, is_mean ? "ReduceMean" : "ReduceSum", x, ints(w, n->axes, n->count), true);
}

// Taking away each row's first element changes no norm, and makes a constant row exactly zero.
// Engines would miss its mean by a rounding, and then divide that error by its own size.
static term less_first(writer *w, const normalised *n, term x) {
  static const int64_t starts[TWITE_MAX_RANK] = {0}, ends[] = {1, 1, 1, 1, 1, 1, 1, 1};
  const term first = NODE("Slice", x, ints(w, starts, n->count), ints(w, ends, n->count),
                          ints(w, n->axes, n->count));
  return NODE("Sub", x, first);
}

static bool is_last_axis(const writer *w, const twite_value *value) {
  const size_t last = in(w, 0)->rank - 1;
  return value->data && value->rank == 1 && value->elements > 1 &&
         (attribute(w, "axis") == -1 ||
          (!in(w, 0)->free_rank && attribute(w, "axis") == (int64_t)last));
}

static void norm(writer *w) {
  term x = real(w, in(w, 0), AS_IS);
  const term gain = real(w, in(w, 1), AS_IS), offset = real(w, in(w, 2), AS_IS);
  const double epsilon = real_attribute(w, "epsilon");
  const normalised n = normalised_axes(w);
  const bool is_centred = is(w, "LayerNorm") || is(w, "InstanceNorm");
  if (is(w, "LayerNorm") && !n.long_mask && in(w, 1) && is_last_axis(w, in(w, 1)) &&
      (!in(w, 2) || is_last_axis(w, in(w, 2)))) {
    x = NODE("LayerNormalization", less_first(w, &n, x), gain, offset);
    set_float(w, "epsilon", epsilon);
    give(w, 0, x, AS_IS);
    return;
  }
  const twite_type type = x.type;
  if (type != TWITE_F64) x = cast(w, x, TWITE_F32); // Squares overflow in 16 bits.
  if (is_centred) {
    x = less_first(w, &n, x);
    x = NODE("Sub", x, sum_along(w, &n, x, true));
  }
  const term squares = sum_along(w, &n, NODE("Mul", x, x), !is(w, "L2Norm"));
  const term size = is(w, "L2Norm") ? NODE("Max", NODE("Sqrt", squares), LIKE(x, epsilon))
                                    : NODE("Sqrt", NODE("Add", squares, LIKE(x, epsilon)));
  x = cast(w, NODE("Div", x, size), type);
  if (gain.type) x = NODE("Mul", x, cast(w, gain, type));
  give(w, 0, offset.type ? NODE("Add", x, cast(w, offset, type)) : x, AS_IS);
}

static void lp_norm(writer *w) {
  const term y = NODE("LpNormalization", real(w, in(w, 0), AS_IS));
  set_int(w, "axis", attribute(w, "axis"));
  set_int(w, "p", attribute(w, "p"));
  give(w, 0, y, AS_IS);
}

// ONNX's own LRN takes only images, and engines only odd windows, so this convolves the squares.
static void local_norm(writer *w) {
  const int64_t pads[] = {attribute(w, "before"), attribute(w, "after")};
  const int64_t dims[] = {1, 1, pads[0] + pads[1] + 1};
  const term x = real(w, in(w, 0), AS_IS);
  const term depth = extent(w, in(w, 0), axis_of(w, -1, rank_of(w, in(w, 0))));
  const term lines = NODE("Reshape", NODE("Mul", x, x), JOIN(number(-1), number(1), depth));
  const term taps =
      NODE("Expand", LIKE(x, real_attribute(w, "alpha")), ints(w, dims, LENGTH(dims)));
  const term sums = NODE("Conv", lines, taps);
  set_ints(w, "pads", pads, LENGTH(pads));
  const term base =
      NODE("Add", NODE("Reshape", sums, shape_of(w, x)), LIKE(x, real_attribute(w, "bias")));
  give(w, 0, NODE("Mul", x, NODE("Pow", base, LIKE(x, -real_attribute(w, "beta")))), AS_IS);
}

static void rotary(writer *w) {
  const term x = real(w, in(w, 0), AS_IS);
  const bool interleaved = attribute(w, "interleaved");
  const term half =
      reckon(w, extent(w, in(w, 0), axis_of(w, -1, rank_of(w, in(w, 0)))), '/', number(2));
  const term pairs =
      NODE("Reshape", x, interleaved ? INTS(-1, 2, 1) : JOIN(number(-1), number(2), half));
  const term second = NODE("Neg", NODE("Slice", pairs, number(1), number(2), number(1)));
  const term turned =
      concatenated(w, 1, TERMS(second, NODE("Slice", pairs, number(0), number(1), number(1))));
  const term across = NODE("Mul", NODE("Reshape", turned, shape_of(w, x)),
                           cast(w, real(w, in(w, 1), AS_IS), x.type));
  give(w, 0, NODE("Add", NODE("Mul", x, cast(w, real(w, in(w, 2), AS_IS), x.type)), across), AS_IS);
}

static void determinant(writer *w) { give(w, 0, NODE("Det", real(w, in(w, 0), AS_IS)), AS_IS); }

static void spectrum(writer *w) {
  if (attribute(w, "inverse") && attribute(w, "one_sided")) refuse(w, "it is a one-sided inverse");
  const term x = real(w, in(w, 0), AS_IS),
             length = in(w, 2) ? as_scalar(w, entry(w, in(w, 2), 0)) : NONE;
  const int64_t axis = int_at(w, in(w, 1), 0);
  const term y = NODE("DFT", x, length, w->opset < 20 ? NONE : as_scalar(w, number(axis)));
  if (w->opset < 20) set_int(w, "axis", axis);
  set_int(w, "inverse", attribute(w, "inverse"));
  set_int(w, "onesided", attribute(w, "one_sided"));
  give(w, 0, y, AS_IS);
}

const mapping layer_mappings[] = {
    {"MatMul", matmul, "flatten transpose_data transpose_weights"},
    {"Softmax LogSoftmax", softmax, "axis beta"},
    {"ReduceSum ReduceMean ReduceProd ReduceMax ReduceMin", reduce, "keep_dims"},
    {"CumSum", running_sum, "exclusive reverse"},
    {"ArgMax ArgMin", arg, "keep_dims"},
    {"TopK", top_k, "axis smallest", true},
    {"LayerNorm RmsNorm InstanceNorm L2Norm", norm, "axis epsilon"},
    {"LpNorm", lp_norm, "axis p"},
    {"LocalResponseNorm", local_norm, "before after bias alpha beta"},
    {"Rotary", rotary, "interleaved"},
    {"Determinant", determinant},
    {"Dft", spectrum, "inverse one_sided"},
    {0},
};
