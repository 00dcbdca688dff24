// The list of operations, and those that act on elements or move them.
#include "stand_in.h"

#include <math.h>
#include <string.h>

static bool same_shape(const NN_TensorDesc *a, const NN_TensorDesc *b) {
  return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0;
}

// 0 once the node has only been checked.
static size_t to_compute(const call *c) { return c->out ? count_of(c->out_shape) : 0; }

static const int32_t *indices(const call *c, int input) {
  return c->model->tensors[c->it->inputs[input]].data;
}

static size_t count_from(const NN_TensorDesc *shape, int64_t first) {
  size_t count = 1;
  for (int64_t axis = first; axis < shape->rank; axis++) count *= (size_t)shape->dims[axis];
  return count;
}

static int coordinate(const NN_TensorDesc *shape, int axis, size_t index) {
  return (int)(index / count_from(shape, axis + 1) % (size_t)shape->dims[axis]);
}

static int extent_from_end(const NN_TensorDesc *shape, int back) {
  return back <= shape->rank ? shape->dims[shape->rank - back] : 1;
}

size_t broadcast_place(const NN_TensorDesc *from, const NN_TensorDesc *to, int skipped,
                       size_t index) {
  size_t place = 0, step = 1;
  for (int back = skipped + 1; back <= to->rank; back++) {
    const size_t extent = (size_t)extent_from_end(to, back),
                 own = (size_t)extent_from_end(from, back);
    place += index % extent % own * step;
    index /= extent;
    step *= own;
  }
  return place;
}

OH_NN_ReturnCode check_broadcast(const call *c, int skipped) {
  const NN_TensorDesc *a = c->in_shape[0], *b = c->in_shape[1];
  RULE(c->out_shape->rank == (a->rank > b->rank ? a->rank : b->rank));
  for (int back = skipped + 1; back <= c->out_shape->rank; back++) {
    const int x = extent_from_end(a, back), y = extent_from_end(b, back);
    RULE((x == y || x == 1 || y == 1) && extent_from_end(c->out_shape, back) == (x == 1 ? y : x));
  }
  return OH_NN_SUCCESS;
}

static float combine(OH_NN_OperationType type, float a, float b) {
  switch (type) {
  case OH_NN_OPS_SUB: return a - b;
  case OH_NN_OPS_MUL: return a * b;
  case OH_NN_OPS_DIV: return a / b;
  case OH_NN_OPS_SQUARED_DIFFERENCE: return (a - b) * (a - b);
  case OH_NN_OPS_REDUCE_MAX:
  case OH_NN_OPS_MAXIMUM: return fmaxf(a, b);
  case OH_NN_OPS_REDUCE_MIN:
  case OH_NN_OPS_MINIMUM: return fminf(a, b);
  default: return a + b;
  }
}

static OH_NN_ReturnCode binary(const call *c) {
  TRY(check_broadcast(c, 0));
  for (size_t i = 0, count = to_compute(c); i < count; i++)
    c->out[i] = combine(c->it->type, c->in[0][broadcast_place(c->in_shape[0], c->out_shape, 0, i)],
                        c->in[1][broadcast_place(c->in_shape[1], c->out_shape, 0, i)]);
  return OH_NN_SUCCESS;
}

static double function(const call *c, double x) {
  switch (c->it->type) {
  case OH_NN_OPS_RELU: return fmax(x, 0);
  case OH_NN_OPS_RELU6: return fmin(fmax(x, 0), 6);
  case OH_NN_OPS_CLIP:
    return fmin(fmax(x, *PARAMETER(float, c, OH_NN_CLIP_MIN)),
                *PARAMETER(float, c, OH_NN_CLIP_MAX));
  case OH_NN_OPS_LEAKY_RELU:
    return x > 0 ? x : x * *PARAMETER(float, c, OH_NN_LEAKY_RELU_NEGATIVE_SLOPE);
  case OH_NN_OPS_GELU: {
    const bool *approximates = PARAMETER(bool, c, OH_NN_GELU_APPROXIMATE);
    return x / 2 *
           (1 + (approximates && *approximates ? tanh(sqrt(M_2_PI) * (x + 0.044715 * x * x * x))
                                               : erf(x / M_SQRT2)));
  }
  case OH_NN_OPS_SIGMOID: return 1 / (1 + exp(-x));
  case OH_NN_OPS_SWISH: return x / (1 + exp(-x));
  case OH_NN_OPS_HSWISH: return x * fmin(fmax(x + 3, 0), 6) / 6;
  case OH_NN_OPS_TANH: return tanh(x);
  case OH_NN_OPS_ERF: return erf(x);
  case OH_NN_OPS_EXP: return exp(x);
  case OH_NN_OPS_LOG: return log(x);
  case OH_NN_OPS_SQRT: return sqrt(x);
  case OH_NN_OPS_RSQRT: return 1 / sqrt(x);
  case OH_NN_OPS_SQUARE: return x * x;
  case OH_NN_OPS_NEG: return -x;
  case OH_NN_OPS_ABS: return fabs(x);
  case OH_NN_OPS_FLOOR: return floor(x);
  case OH_NN_OPS_CEIL: return ceil(x);
  case OH_NN_OPS_SIN: return sin(x);
  default: return cos(x);
  }
}

static OH_NN_ReturnCode unary(const call *c) {
  RULE(same_shape(c->in_shape[0], c->out_shape));
  RULE(c->it->type != OH_NN_OPS_CLIP || c->it->parameter_count == 2);
  RULE(c->it->type != OH_NN_OPS_LEAKY_RELU || c->it->parameter_count == 1);
  for (size_t i = 0, count = to_compute(c); i < count; i++)
    c->out[i] = (float)function(c, c->in[0][i]);
  return OH_NN_SUCCESS;
}

// The factors and offsets cover the axes from `axis` on, as many as they have.
static OH_NN_ReturnCode scale(const call *c) {
  const int64_t *axis = PARAMETER(int64_t, c, OH_NN_SCALE_AXIS);
  const NN_TensorDesc *factors = c->in_shape[1];
  RULE(same_shape(c->in_shape[0], c->out_shape) && same_shape(factors, c->in_shape[2]));
  RULE(axis && *axis >= 0 && *axis + factors->rank <= c->out_shape->rank);
  for (int i = 0; i < factors->rank; i++) RULE(factors->dims[i] == c->out_shape->dims[*axis + i]);
  const size_t inner = count_from(c->out_shape, *axis + factors->rank), length = count_of(factors);
  for (size_t i = 0, count = to_compute(c); i < count; i++)
    c->out[i] = c->in[0][i] * c->in[1][i / inner % length] + c->in[2][i / inner % length];
  return OH_NN_SUCCESS;
}

static OH_NN_ReturnCode softmax(const call *c) {
  const int64_t *axis = PARAMETER(int64_t, c, OH_NN_SOFTMAX_AXIS);
  RULE(same_shape(c->in_shape[0], c->out_shape) && axis && *axis >= 0 &&
       *axis < c->out_shape->rank);
  const size_t step = count_from(c->out_shape, *axis + 1), span = count_from(c->out_shape, *axis);
  for (size_t first = 0, count = to_compute(c); first < count; first++) {
    if (first % span >= step) continue;
    double most = -INFINITY, sum = 0;
    for (size_t i = first; i < first + span; i += step) most = fmax(most, c->in[0][i]);
    for (size_t i = first; i < first + span; i += step) sum += exp(c->in[0][i] - most);
    for (size_t i = first; i < first + span; i += step)
      c->out[i] = (float)(exp(c->in[0][i] - most) / sum);
  }
  return OH_NN_SUCCESS;
}

static OH_NN_ReturnCode reduce(const call *c) {
  const OH_NN_OperationType type = c->it->type;
  NN_TensorDesc kept = *c->in_shape[0];
  RULE(kept.rank < 8 && c->in_shape[1]->rank == 1 && c->it->parameter_count == 1);
  for (int i = 0; i < c->in_shape[1]->dims[0]; i++) {
    RULE(indices(c, 1)[i] >= 0 && indices(c, 1)[i] < kept.rank);
    kept.dims[indices(c, 1)[i]] = 1;
  }
  const bool keeps_dims = *(const bool *)c->model->tensors[c->it->parameters[0]].data;
  RULE(keeps_dims && same_shape(&kept, c->out_shape));
  const size_t count = to_compute(c), total = count ? count_of(c->in_shape[0]) : 0;
  for (size_t i = 0; i < count; i++)
    c->out[i] = type == OH_NN_OPS_REDUCE_MAX   ? -INFINITY
                : type == OH_NN_OPS_REDUCE_MIN ? INFINITY
                                               : 0;
  for (size_t i = 0; i < total; i++) {
    float *to = &c->out[broadcast_place(&kept, c->in_shape[0], 0, i)];
    *to = combine(type, *to, c->in[0][i]);
  }
  for (size_t i = 0; type == OH_NN_OPS_REDUCE_MEAN && i < count; i++)
    c->out[i] /= (float)total / (float)count;
  return OH_NN_SUCCESS;
}

static bool lists_axes(const call *c, int input) {
  return c->in_shape[input]->rank == 1 && c->in_shape[input]->dims[0] == c->out_shape->rank;
}

static OH_NN_ReturnCode reshape(const call *c) {
  RULE(lists_axes(c, 1) && count_of(c->in_shape[0]) == count_of(c->out_shape));
  for (int axis = 0; axis < c->out_shape->rank; axis++)
    RULE(indices(c, 1)[axis] == c->out_shape->dims[axis]);
  if (c->out) memcpy(c->out, c->in[0], to_compute(c) * sizeof *c->out);
  return OH_NN_SUCCESS;
}

static OH_NN_ReturnCode transpose(const call *c) {
  const NN_TensorDesc *from = c->in_shape[0], *to = c->out_shape;
  const int32_t *order = indices(c, 1);
  RULE(lists_axes(c, 1) && from->rank == to->rank);
  unsigned seen = 0;
  for (int axis = 0; axis < to->rank; axis++) {
    RULE(order[axis] >= 0 && order[axis] < to->rank && !(seen >> order[axis] & 1));
    RULE(to->dims[axis] == from->dims[order[axis]]);
    seen |= 1U << order[axis];
  }
  for (size_t i = 0, count = to_compute(c); i < count; i++) {
    size_t place = 0;
    for (int axis = 0; axis < to->rank; axis++)
      place += (size_t)coordinate(to, axis, i) * count_from(from, order[axis] + 1);
    c->out[i] = c->in[0][place];
  }
  return OH_NN_SUCCESS;
}

// Each output element that has one in the input, `shift` further along each axis, takes it.
static void copy_shifted(const call *c, uint32_t input, const int32_t *shift) {
  const NN_TensorDesc *from = c->in_shape[input];
  for (size_t i = 0, count = to_compute(c); i < count; i++) {
    size_t place = 0;
    bool is_inside = true;
    for (int axis = 0; is_inside && axis < from->rank; axis++) {
      const int at = coordinate(c->out_shape, axis, i) + shift[axis];
      is_inside = at >= 0 && at < from->dims[axis];
      place = place * (size_t)from->dims[axis] + (size_t)at;
    }
    if (is_inside) c->out[i] = c->in[input][place];
  }
}

static OH_NN_ReturnCode slice(const call *c) {
  const int64_t *axes = PARAMETER(int64_t, c, OH_NN_SLICE_AXES);
  const int32_t *first = indices(c, 1), *sizes = indices(c, 2);
  RULE(lists_axes(c, 1) && lists_axes(c, 2) && axes && c->in_shape[0]->rank == c->out_shape->rank);
  for (int i = 0; i < c->out_shape->rank; i++)
    RULE(axes[i] == i && first[i] >= 0 && sizes[i] == c->out_shape->dims[i] &&
         first[i] + sizes[i] <= c->in_shape[0]->dims[i]);
  copy_shifted(c, 0, first);
  return OH_NN_SUCCESS;
}

static OH_NN_ReturnCode pad(const call *c) {
  const NN_TensorDesc *from = c->in_shape[0], *list = c->in_shape[1];
  const float *value = PARAMETER(float, c, OH_NN_PAD_CONSTANT_VALUE);
  RULE(list->rank == 2 && list->dims[0] == from->rank && list->dims[1] == 2);
  RULE(value && from->rank == c->out_shape->rank);
  int32_t shift[MOST_AXES] = {0};
  const int32_t *pair = indices(c, 1);
  for (int axis = 0; axis < from->rank; axis++, pair += 2) {
    RULE(pair[0] >= 0 && pair[1] >= 0);
    RULE(from->dims[axis] + pair[0] + pair[1] == c->out_shape->dims[axis]);
    shift[axis] = -pair[0];
  }
  for (size_t i = 0, count = to_compute(c); i < count; i++) c->out[i] = *value;
  copy_shifted(c, 0, shift);
  return OH_NN_SUCCESS;
}

static OH_NN_ReturnCode concat(const call *c) {
  const int64_t *axis = PARAMETER(int64_t, c, OH_NN_CONCAT_AXIS);
  RULE(axis && *axis >= 0 && *axis < c->out_shape->rank);
  int32_t shift[MOST_AXES] = {0};
  for (uint32_t i = 0; i < c->it->input_count; i++) {
    NN_TensorDesc part = *c->out_shape;
    part.dims[*axis] = c->in_shape[i]->dims[*axis];
    RULE(same_shape(&part, c->in_shape[i]));
    copy_shifted(c, i, shift);
    shift[*axis] -= part.dims[*axis];
  }
  RULE(-shift[*axis] == c->out_shape->dims[*axis]);
  return OH_NN_SUCCESS;
}

#define OP(name, ...) [OH_NN_OPS_##name] = {#name, __VA_ARGS__}

const operation *operation_of(OH_NN_OperationType type) {
  static const operation operations[] = {
      OP(CONV2D, convolve, 3, WEIGHTED),
      OP(DEPTHWISE_CONV2D_NATIVE, convolve, 3, WEIGHTED),
      OP(CONV2D_TRANSPOSE, convolve_transposed, 3, WEIGHTED),
      OP(FULL_CONNECTION, connect_fully, 3, WEIGHTED),
      OP(MATMUL, multiply_matrices, 2),
      OP(AVG_POOL, pool, 1),
      OP(MAX_POOL, pool, 1),
      OP(ADD, binary, 2),
      OP(SUB, binary, 2),
      OP(MUL, binary, 2),
      OP(DIV, binary, 2),
      OP(MAXIMUM, binary, 2),
      OP(MINIMUM, binary, 2),
      OP(SQUARED_DIFFERENCE, binary, 2),
      OP(SCALE, scale, 3),
      OP(SOFTMAX, softmax, 1),
      OP(RELU, unary, 1),
      OP(RELU6, unary, 1),
      OP(CLIP, unary, 1),
      OP(LEAKY_RELU, unary, 1),
      OP(GELU, unary, 1),
      OP(SIGMOID, unary, 1),
      OP(SWISH, unary, 1),
      OP(HSWISH, unary, 1),
      OP(TANH, unary, 1),
      OP(ERF, unary, 1),
      OP(EXP, unary, 1),
      OP(LOG, unary, 1),
      OP(SQRT, unary, 1),
      OP(RSQRT, unary, 1),
      OP(SQUARE, unary, 1),
      OP(NEG, unary, 1),
      OP(ABS, unary, 1),
      OP(FLOOR, unary, 1),
      OP(CEIL, unary, 1),
      OP(SIN, unary, 1),
      OP(COS, unary, 1),
      OP(REDUCE_MEAN, reduce, 2, INDEXED),
      OP(REDUCE_SUM, reduce, 2, INDEXED),
      OP(REDUCE_MAX, reduce, 2, INDEXED),
      OP(REDUCE_MIN, reduce, 2, INDEXED),
      OP(RESHAPE, reshape, 2, INDEXED),
      OP(TRANSPOSE, transpose, 2, INDEXED),
      OP(SLICE, slice, 3, INDEXED),
      OP(PAD, pad, 2, INDEXED),
      OP(CONCAT, concat, 0),
  };
  const bool is_known = type < sizeof operations / sizeof *operations && operations[type].name;
  return is_known ? &operations[type] : NULL;
}
