#include "ops/elementwise/binary.h"

#include "ops/check.h"
#include "ops/fixed_math.h"
#include "ops/quantized.h"
#include "ops/walk.h"

typedef struct function {
  double (*real)(double a, double b);
  int64_t (*whole)(int64_t a, int64_t b, twite_type type);
  // The exact quantised form, in steps of the output. Without one, it goes through `real`.
  tw_binary_params (*params)(const tw_node *node);
  int32_t (*steps)(const tw_binary_params *p, int32_t a, int32_t b);
  bool ignores_scales, divides;
} function;

static tw_range clamp_of(const tw_node *node) {
  return tw_has(node, TW_OP_CLAMPS) ? node->clamp : TW_NO_CLAMP;
}

static tw_binary_params offsets_and_range(const tw_node *node) {
  return (tw_binary_params){.a_zero = tw_zero_point(node->in[0]),
                            .b_zero = tw_zero_point(node->in[1]),
                            .out_zero = tw_zero_point(node->out[0]),
                            .range = tw_quantized_range(node->out[0], clamp_of(node))};
}

// Brings both operands to twice the larger scale, for a result of this degree in them.
static tw_binary_params on_common_scale(const tw_node *node, int left_shift, int degree) {
  const double a = tw_scale(node->in[0]), b = tw_scale(node->in[1]), common = 2 * fmax(a, b);
  const double unit = ldexp(degree == 2 ? common * common : common, -left_shift * degree);
  tw_binary_params p = offsets_and_range(node);
  p.left_shift = left_shift;
  p.a_factor = tw_factor_of(a / common);
  p.b_factor = tw_factor_of(b / common);
  p.out_factor = tw_factor_of(unit / tw_scale(node->out[0]));
  return p;
}

static bool power_of_two(const tw_tensor *tensor, int *power) {
  const double exact = log2((double)tw_scale(tensor));
  *power = isfinite(exact) ? (int)round(exact) : 0;
  return fabs(exact - *power) < 1e-3;
}

tw_binary_params tw_add_params(const tw_node *node) {
  if (node->out[0]->type != TWITE_I16) return on_common_scale(node, 20, 1);
  const bool symmetric = !tw_zero_point(node->in[0]) && !tw_zero_point(node->in[1]);
  int a, b, out;
  if (!((const tw_add_attrs *)node->attrs)->by_shifts || !power_of_two(node->in[0], &a) ||
      !power_of_two(node->in[1], &b) || !power_of_two(node->out[0], &out) || a > out || b > out)
    return on_common_scale(node, symmetric ? 15 : 14, 1);
  tw_binary_params p = offsets_and_range(node); // The largest multiplier leaves 17 bits unchanged.
  p.a_factor = (tw_factor){INT32_MAX, (int32_t)tw_clamp(a - out, -31, 0)};
  p.b_factor = (tw_factor){INT32_MAX, (int32_t)tw_clamp(b - out, -31, 0)};
  p.out_factor = (tw_factor){INT32_MAX, 0};
  return p;
}

tw_binary_params tw_mul_params(const tw_node *node) {
  const tw_tensor *a = node->in[0], *b = node->in[1], *out = node->out[0];
  tw_binary_params p = offsets_and_range(node);
  p.out_factor = tw_factor_of((double)tw_scale(a) * tw_scale(b) / tw_scale(out));
  // Two Q0 words give a Q0 byte by way of a Q0 word.
  if (out->type != a->type && p.out_factor.multiplier == 1 << 30 && p.out_factor.shift == -22)
    p.out_factor = (tw_factor){1 << 16, -8};
  if (node->op == &tw_op_mul && ((const tw_mul_attrs *)node->attrs)->rounds_once) {
    p.left_shift = 14; // The first rounding then falls far below a step.
    p.out_factor =
        tw_factor_of(ldexp((double)tw_scale(a) * tw_scale(b) / tw_scale(out), -p.left_shift));
  }
  return p;
}

static tw_binary_params div_params(const tw_node *node) {
  tw_binary_params p = offsets_and_range(node);
  p.out_factor = tw_factor_of(tw_scale(node->in[0]) /
                              ((double)tw_scale(node->in[1]) * tw_scale(node->out[0])));
  return p;
}

static tw_binary_params prelu_params(const tw_node *node) {
  tw_binary_params p = tw_mul_params(node);
  p.a_factor = tw_factor_of((double)tw_scale(node->in[0]) / tw_scale(node->out[0]));
  return p;
}

static tw_binary_params squared_difference_params(const tw_node *node) {
  return on_common_scale(node, node->out[0]->type == TWITE_I16 ? 0 : 7, 2);
}

// From here to tw_div_steps, the text goes into generated C too (libs/codegen), by these names.

static int32_t tw_product_32(int64_t a, int64_t b) {
  return (int32_t)tw_clamp(a * b, INT32_MIN, INT32_MAX);
}

static int32_t tw_combined_steps(const tw_binary_params *p, int32_t a, int sign, int32_t b) {
  return tw_rescale(a * (1 << p->left_shift), p->a_factor) +
         sign * tw_rescale(b * (1 << p->left_shift), p->b_factor);
}

static int32_t tw_add_steps(const tw_binary_params *p, int32_t a, int32_t b) {
  return tw_rescale(tw_combined_steps(p, a, 1, b), p->out_factor);
}

static int32_t tw_sub_steps(const tw_binary_params *p, int32_t a, int32_t b) {
  return tw_rescale(tw_combined_steps(p, a, -1, b), p->out_factor);
}

static int32_t tw_squared_difference_steps(const tw_binary_params *p, int32_t a, int32_t b) {
  const int32_t difference = tw_combined_steps(p, a, -1, b);
  return tw_rescale_shifted(tw_product_32(difference, difference), p->out_factor, 0);
}

static int32_t tw_mul_steps(const tw_binary_params *p, int32_t a, int32_t b) {
  return tw_rescale(tw_product_32(a, b * (1 << p->left_shift)), p->out_factor);
}

static int32_t tw_prelu_steps(const tw_binary_params *p, int32_t a, int32_t b) {
  return a < 0 ? tw_mul_steps(p, a, b) : tw_rescale(a, p->a_factor);
}

static int32_t tw_div_steps(const tw_binary_params *p, int32_t a, int32_t b) {
  if (b == 0) return ((a > 0) - (a < 0)) * INT32_MAX;
  const int32_t top = b < 0 ? -a : a, headroom = __builtin_clrsb(top);
  const tw_factor inverse = tw_fixed_reciprocal((uint64_t)(b < 0 ? -b : b), 0);
  const int32_t quotient = tw_mul_q31((int32_t)((uint32_t)top << headroom), inverse.multiplier);
  return tw_rescale_shifted(quotient, p->out_factor, inverse.shift - headroom);
}

static twite_status binary_check(const tw_node *node, twite_error *error) {
  const function *f = node->op->variant;
  const tw_tensor *a = node->in[0], *b = node->in[1], *out = node->out[0];
  const bool scaled = !f->ignores_scales && (tw_is_scaled(a) || tw_is_scaled(out));
  const bool words = scaled && a->type == TWITE_I16;
  if (!(words && node->op == &tw_op_prelu && b->type == TWITE_I8))
    TW_TRY(tw_need_same_type(a, b, error));
  if (!(words && node->op == &tw_op_mul && tw_type_in(out->type, TW_BYTES)))
    TW_TRY(tw_need_same_type(a, out, error));
  if (!scaled) return TWITE_OK;
  TW_TRY(tw_need_quantized(a, error));
  TW_TRY(tw_need_quantized(b, error));
  return tw_need_quantized(out, error);
}

static void multiply_complex(const float *a, const float *b, float *out) {
  const float real = a[0] * b[0] - a[1] * b[1], imaginary = a[0] * b[1] + a[1] * b[0];
  out[0] = real;
  out[1] = imaginary;
}

bool tw_integer_rule(const tw_node *node, tw_binary_params *params) {
  const function *f = node->op->variant;
  if (!f->params) return false;
  *params = f->params(node);
  return f->params != tw_add_params || tw_add_rule_serves(params);
}

bool tw_computes_with_scales(const tw_node *node) {
  if (node->op->check == binary_check && ((const function *)node->op->variant)->ignores_scales)
    return false;
  const tw_tensor *last =
      node->op->check == binary_check ? node->in[0] : node->in[node->in_count - 1];
  return tw_is_scaled(node->in[0]) || tw_is_scaled(last);
}

bool tw_fails_on_zero(const tw_node *node) {
  return node->op->check == binary_check && ((const function *)node->op->variant)->divides &&
         !tw_is_float(node->out[0]) && !tw_computes_with_scales(node);
}

twite_status tw_fail_on_zero(twite_error *error) {
  return tw_fail(error, TWITE_INVALID, "an integer is divided by zero");
}

static twite_status binary_reference(const tw_node *node, twite_error *error) {
  const function *f = node->op->variant;
  const tw_tensor *a = node->in[0], *b = node->in[1], *out = node->out[0];
  const bool scaled = !f->ignores_scales && tw_is_scaled(out);
  tw_binary_params p = {0};
  const bool is_fixed_point = scaled && tw_integer_rule(node, &p);
  const tw_range clamp = clamp_of(node);
  tw_walk walk = tw_walk_broadcast(&out->shape, &a->shape, &b->shape, NULL);
  for (size_t i = 0, count = tw_elements(out); i < count; i++, tw_walk_next(&walk)) {
    const size_t j = walk.at[0], k = walk.at[1];
    if (is_fixed_point) {
      const int64_t steps = f->steps(&p, tw_steps_at(a, j), tw_steps_at(b, k));
      tw_set_int(out, i, tw_clamp(steps + p.out_zero, p.range.low, p.range.high));
    } else if (scaled || tw_is_float(out)) {
      tw_set_real(out, i, tw_clamp_real(f->real(tw_real_at(a, j), tw_real_at(b, k)), clamp));
    } else if (out->type == TWITE_C64) {
      multiply_complex((float *)a->data + 2 * j, (float *)b->data + 2 * k,
                       (float *)out->data + 2 * i);
    } else {
      if (f->divides && tw_int_at(b, k) == 0) return tw_fail_on_zero(error);
      tw_set_int(out, i, f->whole(tw_int_at(a, j), tw_int_at(b, k), out->type));
      tw_set_int(out, i, tw_clamp_whole(tw_int_at(out, i), clamp)); // After it has wrapped.
    }
  }
  return TWITE_OK;
}

// These define NAME_real and NAME_whole from expressions in a and b. The second has them unsigned,
// which wraps, as x and y.
#define REAL(name, expression)                                                                     \
  static double name##_real(double a, double b) { return expression; }
#define WHOLE(name, expression)                                                                    \
  static int64_t name##_whole(int64_t a, int64_t b, twite_type type) {                             \
    const uint64_t x = (uint64_t)a, y = (uint64_t)b;                                               \
    (void)x, (void)y, (void)type;                                                                  \
    return (int64_t)(expression);                                                                  \
  }

REAL(add, a + b)
REAL(sub, a - b)
REAL(mul, (a * b))
REAL(div, a / b)
REAL(floor_div, floor(a / b))
REAL(maximum, a > b || isnan(a) ? a : b)
REAL(minimum, a < b || isnan(a) ? a : b)
REAL(squared_difference, (a - b) * (a - b))
REAL(prelu, a < 0 ? a * b : a)
WHOLE(add, x + y)
WHOLE(sub, x - y)
WHOLE(mul, (x * y))
WHOLE(div, type == TWITE_U64 ? x / y : b == -1 ? 0 - x : (uint64_t)(a / b))
WHOLE(maximum, (type == TWITE_U64 ? x > y : a > b) ? a : b)
WHOLE(minimum, (type == TWITE_U64 ? x < y : a < b) ? a : b)
WHOLE(squared_difference, (x - y) * (x - y))
WHOLE(prelu, a < 0 && type != TWITE_U64 ? x * y : x)
WHOLE(and, (x & y))
WHOLE(or, x | y)
WHOLE(xor, x ^ y)
WHOLE(shift_left, y < 64 ? x << y : 0)

static int64_t shift_right_whole(int64_t a, int64_t b, twite_type type) {
  const int64_t shift = tw_clamp(b, 0, (int64_t)tw_type_bits(type) - 1);
  return type == TWITE_U64 ? (int64_t)((uint64_t)a >> shift) : a >> shift;
}

static double floor_mod_real(double a, double b) {
  const double rest = fmod(a, b);
  if (rest == 0) return copysign(0, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

static int64_t floor_div_whole(int64_t a, int64_t b, twite_type type) {
  const bool rounded_up = type != TWITE_U64 && b != -1 && a % b != 0 && (a < 0) != (b < 0);
  return div_whole(a, b, type) - rounded_up;
}
WHOLE(floor_mod, x - y * (uint64_t)floor_div_whole(a, b, type))

WHOLE(remainder, x - y * (uint64_t)div_whole(a, b, type))

// A negative power is the reciprocal, truncated.
static int64_t pow_whole(int64_t a, int64_t b, twite_type type) {
  if (b < 0 && type != TWITE_U64 && a != 1 && a != -1) return 0;
  uint64_t result = 1;
  for (uint64_t base = (uint64_t)a, bits = (uint64_t)b; bits; bits >>= 1, base *= base)
    if (bits & 1) result *= base;
  return (int64_t)result;
}

#define BINARY(id, title, type_set, more_flags, attrs_bytes, ...)                                  \
  const tw_op tw_op_##id = {.name = (title),                                                       \
                            .attrs_size = (attrs_bytes),                                           \
                            .inputs = 2,                                                           \
                            .outputs = 1,                                                          \
                            .flags = TW_OP_POINTWISE | (more_flags),                               \
                            .types = (type_set),                                                   \
                            .variant = &(const function){__VA_ARGS__},                             \
                            .check = binary_check,                                                 \
                            .shape = tw_shape_of_broadcast,                                        \
                            .reference = binary_reference,                                         \
                            .fields = tw_no_fields}
#define BITS (TW_INTEGERS | TW_TYPE(BOOL))

BINARY(add, "Add", TW_NUMBERS, TW_OP_CLAMPS | TW_OP_COMMUTES | TW_OP_STEADY, sizeof(tw_add_attrs),
       add_real, add_whole, tw_add_params, tw_add_steps);
BINARY(sub, "Sub", TW_NUMBERS, TW_OP_CLAMPS | TW_OP_STEADY, sizeof(tw_add_attrs), sub_real,
       sub_whole, tw_add_params, tw_sub_steps);
BINARY(mul, "Mul", TW_ORDINARY, TW_OP_CLAMPS | TW_OP_COMMUTES, sizeof(tw_mul_attrs), mul_real,
       mul_whole, tw_mul_params, tw_mul_steps);
BINARY(div, "Div", TW_NUMBERS, TW_OP_CLAMPS, 0, div_real, div_whole, div_params, tw_div_steps,
       .divides = true);
BINARY(floor_div, "FloorDiv", TW_NUMBERS, 0, 0, floor_div_real, floor_div_whole,
       .ignores_scales = true, .divides = true);
BINARY(floor_mod, "FloorMod", TW_NUMBERS, 0, 0, floor_mod_real, floor_mod_whole,
       .ignores_scales = true, .divides = true);
BINARY(remainder, "Remainder", TW_NUMBERS, 0, 0, fmod, remainder_whole, .ignores_scales = true,
       .divides = true);
BINARY(maximum, "Maximum", TW_FLOATS | BITS, TW_OP_STEADY, 0, maximum_real, maximum_whole,
       .ignores_scales = true);
BINARY(minimum, "Minimum", TW_FLOATS | BITS, TW_OP_STEADY, 0, minimum_real, minimum_whole,
       .ignores_scales = true);
BINARY(squared_difference, "SquaredDifference", TW_NUMBERS, 0, 0, squared_difference_real,
       squared_difference_whole, squared_difference_params, tw_squared_difference_steps);
BINARY(prelu, "Prelu", TW_NUMBERS, TW_OP_STEADY, 0, prelu_real, prelu_whole, prelu_params,
       tw_prelu_steps);
BINARY(pow, "Pow", TW_NUMBERS, 0, 0, pow, pow_whole);
BINARY(atan2, "Atan2", TW_FLOATS, 0, 0, atan2);
BINARY(and, "And", BITS, 0, 0, .whole = and_whole, .ignores_scales = true);
BINARY(or, "Or", BITS, 0, 0, .whole = or_whole, .ignores_scales = true);
BINARY(xor, "Xor", BITS, 0, 0, .whole = xor_whole, .ignores_scales = true);
BINARY(shift_left, "ShiftLeft", TW_INTEGERS, 0, 0, .whole = shift_left_whole,
       .ignores_scales = true);
BINARY(shift_right, "ShiftRight", TW_INTEGERS, 0, 0, .whole = shift_right_whole,
       .ignores_scales = true);
