#include "ops/reduce/norm.h"

#include "ops/check.h"
#include "ops/fixed_math.h"
#include "ops/quantized.h"
#include "ops/walk.h"

static const tw_norm_attrs *attrs_of(const tw_node *node) { return node->attrs; }

static twite_status norm_check(const tw_node *node, twite_error *error) {
  if (!tw_is_float(node->in[0])) TW_TRY(tw_need_quantized(node->out[0], error));
  for (size_t i = 0; i < node->in_count; i++) {
    const tw_tensor *in = node->in[i];
    TW_TRY(tw_need_type(in, TW_FLOATS | TW_QUANTIZABLE, error));
    if (in && !tw_is_float(in)) TW_TRY(tw_need_quantized(in, error));
  }
  return tw_check_keeps_type(node, error);
}

static twite_status norm_shape(const tw_node *node, twite_error *error) {
  const tw_shape *in = &node->in[0]->shape;
  int axis;
  TW_TRY(
      tw_axis(node->op == &tw_op_instance_norm ? 1 : attrs_of(node)->axis, in->rank, &axis, error));
  return tw_shape_of_first_broadcast(node, error);
}

// Splits the data's shape into the axes that are normalised together and the others.
static void split_shape(const tw_node *node, tw_shape *outer, tw_shape *inner) {
  *outer = *inner = node->in[0]->shape;
  const bool instance = node->op == &tw_op_instance_norm;
  const int given = attrs_of(node)->axis, rank = outer->rank;
  const int first = instance ? 1 : given < 0 ? given + rank : given, end = rank - instance;
  for (int axis = 0; axis < rank; axis++)
    (axis >= first && axis < end ? outer : inner)->dims[axis] = 1;
}

// The two types round at different places.
static uint8_t unit_byte(int32_t x, tw_factor inverse, bool is_signed) {
  return (uint8_t)(is_signed ? tw_clamp(tw_rescale_shifted(x, inverse, 7), INT8_MIN, INT8_MAX)
                             : tw_clamp(128 + tw_rescale(128 * x, inverse), 0, UINT8_MAX));
}

static void l2_norm_of_bytes(const tw_tensor *in, const tw_tensor *out, size_t first, size_t end) {
  enum { LONG_LINE = 320 }; // Over this it is quicker to work out each of the 256 results once.
  const bool is_signed = in->type == TWITE_I8;
  const int32_t flip = is_signed ? 0x80 : 0, zero = tw_zero_point(in) + flip;
  const uint8_t *from = in->data;
  uint8_t *to = out->data, results[256];
  int64_t squares = 0;
  for (size_t i = first; i < end; i++) {
    const int64_t x = (from[i] ^ flip) - zero;
    squares += x * x;
  }
  const tw_factor inverse = tw_fixed_rsqrt((int32_t)tw_saturate(squares, TWITE_I32));
  const bool is_long = end - first > LONG_LINE;
  for (int32_t x = 0; is_long && x < 256; x++)
    results[x ^ flip] = unit_byte(x - zero, inverse, is_signed);
  for (size_t i = first; i < end; i++)
    to[i] = is_long ? results[from[i]] : unit_byte((from[i] ^ flip) - zero, inverse, is_signed);
}

static twite_status norm_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_tensor *in = node->in[0], *gain = node->in[1], *offset = node->in[2];
  const bool l2 = node->op == &tw_op_l2_norm, centred = !l2 && node->op != &tw_op_rms_norm;
  const tw_shape *gains = gain ? &gain->shape : NULL, *offsets = offset ? &offset->shape : NULL;
  tw_shape outer, inner;
  split_shape(node, &outer, &inner);
  tw_walk group = tw_walk_broadcast(&outer, &in->shape, gains, offsets);
  tw_walk item = tw_walk_broadcast(&inner, &in->shape, gains, offsets);
  const size_t count = tw_count(&inner);
  for (size_t left = tw_count(&outer); left > 0; left--, tw_walk_next(&group)) {
    const size_t first = group.at[0];
    if (l2 && tw_type_in(in->type, TW_BYTES) && !gain && !offset) {
      l2_norm_of_bytes(in, node->out[0], first, first + count);
      continue;
    }
    double sum = 0, squares = 0;
    for (size_t i = 0; centred && i < count; i++, tw_walk_next(&item))
      sum += tw_real_at(in, first + item.at[0]);
    const double mean = sum / (double)count, epsilon = attrs_of(node)->epsilon;
    for (size_t i = 0; i < count; i++, tw_walk_next(&item)) {
      const double x = tw_real_at(in, first + item.at[0]) - mean;
      squares += x * x;
    }
    const double size = l2 ? fmax(sqrt(squares), epsilon) : sqrt(squares / (double)count + epsilon);
    for (size_t i = 0; i < count; i++, tw_walk_next(&item)) {
      double y = (tw_real_at(in, first + item.at[0]) - mean) / size;
      if (gain) y *= tw_real_at(gain, group.at[1] + item.at[1]);
      if (offset) y += tw_real_at(offset, group.at[2] + item.at[2]);
      tw_set_real(node->out[0], first + item.at[0], l2 ? y : tw_clamp_real(y, node->clamp));
    }
  }
  return TWITE_OK;
}

TW_FIELDS(norm_fields, TW_FIELD(tw_norm_attrs, axis), TW_FIELD(tw_norm_attrs, epsilon));

#define NORM(id, title, its_flags)                                                                 \
  const tw_op tw_op_##id = {.name = (title),                                                       \
                            .attrs_size = sizeof(tw_norm_attrs),                                   \
                            .inputs = 1,                                                           \
                            .max_inputs = 3,                                                       \
                            .outputs = 1,                                                          \
                            .types = TW_FLOATS | TW_QUANTIZABLE,                                   \
                            .flags = (its_flags),                                                  \
                            .check = norm_check,                                                   \
                            .shape = norm_shape,                                                   \
                            .reference = norm_reference,                                           \
                            .fields = norm_fields}
NORM(layer_norm, "LayerNorm", TW_OP_CLAMPS);
NORM(rms_norm, "RmsNorm", TW_OP_CLAMPS);
NORM(instance_norm, "InstanceNorm", TW_OP_CLAMPS);
NORM(l2_norm, "L2Norm", 0);

static twite_status lp_norm_check(const tw_node *node, twite_error *error) {
  const int32_t p = ((const tw_lp_norm_attrs *)node->attrs)->p;
  if (p != 1 && p != 2) return tw_fail(error, TWITE_INVALID, "p must be 1 or 2");
  return tw_check_keeps_type(node, error);
}

static twite_status lp_norm_shape(const tw_node *node, twite_error *error) {
  int axis;
  TW_TRY(tw_axis(((const tw_lp_norm_attrs *)node->attrs)->axis, node->in[0]->shape.rank, &axis,
                 error));
  return tw_shape_of_input(node, error);
}

static twite_status lp_norm_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_lp_norm_attrs *attrs = node->attrs;
  const tw_tensor *in = node->in[0];
  const tw_lines lines = tw_lines_along(&in->shape, attrs->axis);
  for (size_t line = 0; line < lines.count; line++) {
    const size_t start = tw_line_start(lines, line), end = start + lines.length * lines.step;
    double sum = 0;
    for (size_t i = start; i < end; i += lines.step) {
      const double x = tw_float_at(in, i);
      sum += attrs->p == 1 ? fabs(x) : x * x;
    }
    const double size = sum == 0 ? 1 : attrs->p == 1 ? sum : sqrt(sum);
    for (size_t i = start; i < end; i += lines.step)
      tw_set_float(node->out[0], i, tw_float_at(in, i) / size);
  }
  return TWITE_OK;
}

TW_FIELDS(lp_norm_fields, TW_FIELD(tw_lp_norm_attrs, axis), TW_FIELD(tw_lp_norm_attrs, p));

const tw_op tw_op_lp_norm = {.name = "LpNorm",
                             .attrs_size = sizeof(tw_lp_norm_attrs),
                             .inputs = 1,
                             .outputs = 1,
                             .types = TW_FLOATS,
                             .check = lp_norm_check,
                             .shape = lp_norm_shape,
                             .reference = lp_norm_reference,
                             .fields = lp_norm_fields};

static twite_status local_norm_check(const tw_node *node, twite_error *error) {
  const tw_local_norm_attrs *attrs = node->attrs;
  if (attrs->before < 0 || attrs->after < 0)
    return tw_fail(error, TWITE_INVALID, "the radius is negative");
  return tw_check_keeps_type(node, error);
}

double tw_local_norm_at(const tw_local_norm_attrs *attrs, const tw_tensor *in, size_t depth,
                        size_t index) {
  const size_t first = index - tw_min(index % depth, (size_t)attrs->before);
  const size_t last = index + tw_min(depth - 1 - index % depth, (size_t)attrs->after);
  double squares = 0;
  for (size_t k = first; k <= last; k++) squares += tw_float_at(in, k) * tw_float_at(in, k);
  return tw_float_at(in, index) * pow(attrs->bias + attrs->alpha * squares, -attrs->beta);
}

static twite_status local_norm_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_tensor *in = node->in[0];
  const size_t depth = in->shape.rank ? (size_t)in->shape.dims[in->shape.rank - 1] : 1;
  for (size_t i = 0, count = tw_elements(in); i < count; i++)
    tw_set_float(node->out[0], i, tw_local_norm_at(node->attrs, in, depth, i));
  return TWITE_OK;
}

static double local_norm_work(const tw_node *node) {
  const tw_local_norm_attrs *attrs = node->attrs;
  const double count = (double)tw_elements(node->in[0]);
  return count * fmin((double)attrs->before + attrs->after, count);
}

TW_FIELDS(local_norm_fields, TW_FIELD(tw_local_norm_attrs, before),
          TW_FIELD(tw_local_norm_attrs, after), TW_FIELD(tw_local_norm_attrs, bias),
          TW_FIELD(tw_local_norm_attrs, alpha), TW_FIELD(tw_local_norm_attrs, beta));

const tw_op tw_op_local_norm = {.name = "LocalResponseNorm",
                                .attrs_size = sizeof(tw_local_norm_attrs),
                                .inputs = 1,
                                .outputs = 1,
                                .types = TW_FLOATS,
                                .check = local_norm_check,
                                .shape = tw_shape_of_input,
                                .reference = local_norm_reference,
                                .work = local_norm_work,
                                .fields = local_norm_fields};
