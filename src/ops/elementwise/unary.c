#include "ops/elementwise/unary.h"

#include "ops/check.h"
#include "ops/quantized.h"

typedef struct function {
  double (*real)(double x);
  double (*with_attrs)(double x, const void *attrs); // In place of `real`.
  int64_t (*whole)(int64_t x, const void *attrs);    // For integers that have no scale.
  // A quantised node takes the first of these that there is, or else samples of the real form.
  void (*quantized)(const tw_node *node);
  void (*on_bytes)(const tw_node *node);
  tw_sampled_fn *sample;
} function;

static double evaluate(const tw_node *node, double x) {
  const function *f = node->op->variant;
  return f->real ? f->real(x) : f->with_attrs(x, node->attrs);
}

static float sample(const tw_node *node, float x) { return (float)evaluate(node, x); }

bool tw_is_q15_sigmoid(const tw_node *node) {
  return (node->op == &tw_op_logistic || node->op == &tw_op_tanh) && tw_gives_q15(node);
}

tw_sampled_fn *tw_samples_of(const tw_node *node) {
  const function *f = node->op->variant;
  if (f->quantized || (f->on_bytes && node->in[0]->type != TWITE_I16)) return NULL;
  return f->sample ? f->sample : sample;
}

static twite_status unary_check(const tw_node *node, twite_error *error) {
  const function *f = node->op->variant;
  const tw_tensor *in = node->in[0], *out = node->out[0];
  TW_TRY(tw_need_same_type(in, out, error));
  if (tw_is_float(in) || (f->whole && !tw_is_scaled(in) && !tw_is_scaled(out))) return TWITE_OK;
  TW_TRY(tw_need_quantized(in, error));
  return tw_need_quantized(out, error);
}

static twite_status unary_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const function *f = node->op->variant;
  const tw_tensor *in = node->in[0], *out = node->out[0];
  const size_t count = tw_elements(out);
  if (tw_is_float(in))
    for (size_t i = 0; i < count; i++) tw_set_float(out, i, evaluate(node, tw_float_at(in, i)));
  else if (!tw_is_scaled(in))
    for (size_t i = 0; i < count; i++) tw_set_int(out, i, f->whole(tw_int_at(in, i), node->attrs));
  else if (tw_is_q15_sigmoid(node))
    tw_q15_sigmoid(node, node->op == &tw_op_tanh);
  else if (tw_samples_of(node))
    tw_quantized_sampled(node, tw_samples_of(node));
  else
    (f->quantized ? f->quantized : f->on_bytes)(node);
  return TWITE_OK;
}

#define UNARY_WITH(id, title, type_set, traits, attrs_bytes, its_fields, ...)                      \
  const tw_op tw_op_##id = {.name = (title),                                                       \
                            .attrs_size = (attrs_bytes),                                           \
                            .fields = (its_fields),                                                \
                            .inputs = 1,                                                           \
                            .outputs = 1,                                                          \
                            .flags = TW_OP_POINTWISE | (traits),                                   \
                            .types = (type_set),                                                   \
                            .variant = &(const function){__VA_ARGS__},                             \
                            .check = unary_check,                                                  \
                            .shape = tw_shape_of_input,                                            \
                            .reference = unary_reference}
#define UNARY(id, title, type_set, traits, ...)                                                    \
  UNARY_WITH(id, title, type_set, traits, 0, tw_no_fields, __VA_ARGS__)
#define LIKE_EXP (TW_OP_ABSORBS_TINY | TW_OP_UNDERFLOWS)

TW_FIELDS(slope_fields, TW_FIELD(tw_slope_attrs, alpha));
TW_FIELDS(gelu_fields, TW_FIELD(tw_gelu_attrs, approximate));
TW_FIELDS(fake_quant_fields, TW_ARRAY(tw_fake_quant_attrs, "range", range.low, 2),
          TW_FIELD(tw_fake_quant_attrs, bits), TW_FIELD(tw_fake_quant_attrs, narrow));
#define REALS (TW_FLOATS | TW_QUANTIZABLE)
#define SIGNED (REALS | TW_INDICES)

// Sampled functions round to float after each step, which decides a few entries of a table. The
// steps themselves are taken in double, where every libm gives the same float.

static double clamp(double x, const void *range) {
  return tw_clamp_real(x, *(const tw_range *)range);
}
static int64_t clamp_whole(int64_t x, const void *range) {
  return tw_clamp_whole(x, *(const tw_range *)range);
}
static void clamp_quantized(const tw_node *node) {
  tw_quantized_bent(node, 1, *(const tw_range *)node->attrs);
}
UNARY_WITH(clamp, "Clamp", TW_NUMBERS & ~TW_TYPE(U64), TW_OP_STEADY, sizeof(tw_range), tw_no_fields,
           .with_attrs = clamp, .whole = clamp_whole, .quantized = clamp_quantized);

static float alpha(const void *attrs) { return ((const tw_slope_attrs *)attrs)->alpha; }
static double leaky_relu(double x, const void *attrs) { return x < 0 ? x * alpha(attrs) : x; }
static void leaky_relu_quantized(const tw_node *node) {
  tw_quantized_bent(node, alpha(node->attrs), TW_NO_CLAMP);
}
UNARY_WITH(leaky_relu, "LeakyRelu", REALS, TW_OP_STEADY, sizeof(tw_slope_attrs), slope_fields,
           .with_attrs = leaky_relu, .quantized = leaky_relu_quantized);

static double elu(double x, const void *attrs) { return x < 0 ? expm1(x) * alpha(attrs) : x; }
UNARY_WITH(elu, "Elu", REALS, TW_OP_STEADY, sizeof(tw_slope_attrs), slope_fields,
           .with_attrs = elu);

#define ROOT_TWO_OVER_PI (M_2_SQRTPI * M_SQRT1_2)
static double gelu(double x, const void *attrs) {
  if (!((const tw_gelu_attrs *)attrs)->approximate) return x / 2 * erfc(-x * M_SQRT1_2);
  return x / 2 * (1 + tanh(ROOT_TWO_OVER_PI * (x + 0.044715 * x * x * x)));
}
static float gelu_sample(const tw_node *node, float x) {
  if (!((const tw_gelu_attrs *)node->attrs)->approximate)
    return x / 2 * (float)erfc((double)(-x * (float)M_SQRT1_2));
  return x / 2 * (1 + (float)tanh((double)((float)ROOT_TWO_OVER_PI * (x + 0.044715F * x * x * x))));
}
UNARY_WITH(gelu, "Gelu", REALS, TW_OP_STEADY, sizeof(tw_gelu_attrs), gelu_fields,
           .with_attrs = gelu, .sample = gelu_sample);

static double logistic(double x) { return 1 / (1 + exp(-x)); }
static float logistic_sample(const tw_node *node, float x) {
  (void)node;
  return 1 / (1 + (float)exp(-(double)x));
}
UNARY(logistic, "Logistic", REALS, LIKE_EXP, logistic, .sample = logistic_sample);

UNARY(tanh, "Tanh", REALS, TW_OP_STEADY, tanh);

UNARY(hard_swish, "HardSwish", REALS, TW_OP_STEADY, tw_hard_swish,
      .on_bytes = tw_quantized_hard_swish);

static double silu(double x) { return x * logistic(x); }
UNARY(silu, "Silu", TW_FLOATS, TW_OP_STEADY, silu);

static float output_value(const tw_node *node, int64_t stored) {
  return (float)(stored - tw_zero_point(node->out[0])) * tw_scale(node->out[0]);
}
static float log_sample(const tw_node *node, float x) {
  return x > 0 ? (float)log((double)x) : output_value(node, tw_type_min(node->out[0]->type));
}
UNARY(log, "Log", REALS, 0, log, .sample = log_sample);

static double inverse_root(double x) { return 1 / sqrt(x); }
static float rsqrt_sample(const tw_node *node, float x) {
  return x > 0 ? 1 / sqrtf(x) : output_value(node, INT16_MAX);
}
UNARY(rsqrt, "Rsqrt", REALS, 0, inverse_root, .on_bytes = tw_quantized_rsqrt,
      .sample = rsqrt_sample);
UNARY(sqrt, "Sqrt", REALS, 0, sqrt, .quantized = tw_quantized_sqrt);
UNARY(exp, "Exp", REALS, LIKE_EXP, exp);
UNARY(sin, "Sin", REALS, TW_OP_STEADY, sin);
UNARY(cos, "Cos", REALS, TW_OP_ABSORBS_TINY, cos);
UNARY(tan, "Tan", TW_FLOATS, 0, tan);
UNARY(asin, "Asin", TW_FLOATS, 0, asin);
UNARY(acos, "Acos", TW_FLOATS, 0, acos);
UNARY(atan, "Atan", TW_FLOATS, 0, atan);
UNARY(sinh, "Sinh", TW_FLOATS, 0, sinh);
UNARY(cosh, "Cosh", TW_FLOATS, 0, cosh);
UNARY(asinh, "Asinh", TW_FLOATS, 0, asinh);
UNARY(acosh, "Acosh", TW_FLOATS, 0, acosh);
UNARY(atanh, "Atanh", TW_FLOATS, 0, atanh);
UNARY(log1p, "Log1p", TW_FLOATS, 0, log1p);
UNARY(expm1, "Expm1", TW_FLOATS, 0, expm1);

static double softplus(double x) { return (x > 0 ? x : 0) + log1p(exp(-fabs(x))); }
UNARY(softplus, "Softplus", TW_FLOATS, LIKE_EXP, softplus);
UNARY(erf, "Erf", TW_FLOATS, TW_OP_STEADY, erf);

// A function with corners, which straight pieces would cut.
static void element_by_element(const tw_node *node) {
  for (size_t i = 0, count = tw_elements(node->out[0]); i < count; i++)
    tw_set_real(node->out[0], i, evaluate(node, tw_real_at(node->in[0], i)));
}

// Defines NAME_whole from an expression in x.
#define WHOLE(name, expression)                                                                    \
  static int64_t name##_whole(int64_t x, const void *attrs) {                                      \
    (void)attrs;                                                                                   \
    return (int64_t)(expression);                                                                  \
  }
WHOLE(square, ((uint64_t)x) * (uint64_t)x)
WHOLE(neg, 0 - (uint64_t)x)
WHOLE(abs, x < 0 ? 0 - (uint64_t)x : (uint64_t)x)
WHOLE(sign, (x > 0) - (x < 0))
WHOLE(not, !x)

static double square(double x) { return x * x; }
static double negate(double x) { return -x; }
static double sign(double x) { return isnan(x) ? x : (x > 0) - (x < 0); }
UNARY(square, "Square", SIGNED, TW_OP_STEADY, square, .whole = square_whole,
      .quantized = element_by_element);
UNARY(neg, "Neg", SIGNED, TW_OP_STEADY, negate, .whole = neg_whole,
      .quantized = element_by_element);
UNARY(abs, "Abs", SIGNED, TW_OP_STEADY, fabs, .whole = abs_whole, .quantized = tw_quantized_abs);
UNARY(sign, "Sign", SIGNED, 0, sign, .whole = sign_whole, .quantized = element_by_element);
UNARY(floor, "Floor", REALS, 0, floor, .quantized = element_by_element);
UNARY(ceil, "Ceil", REALS, 0, ceil, .quantized = element_by_element);
UNARY(round, "Round", REALS, 0, nearbyint, .quantized = element_by_element);
UNARY(not, "Not", TW_TYPE(BOOL), 0, .whole = not_whole);

// In float throughout, since a last place can move a result by a whole step.
float tw_fake_quant_scale(const tw_fake_quant_attrs *attrs, tw_range *nudged) {
  const float last = ldexpf(1, attrs->bits) - 1 - (float)attrs->narrow;
  const float scale = (attrs->range.high - attrs->range.low) / last;
  const float zero = roundf(tw_clamp_float(-attrs->range.low / scale, (tw_range){0, last}));
  *nudged = (tw_range){-zero * scale, (last - zero) * scale};
  return scale;
}

static double fake_quant(double x, const void *attrs) {
  tw_range nudged;
  const float scale = tw_fake_quant_scale(attrs, &nudged);
  const float steps = (tw_clamp_float((float)x, nudged) - nudged.low) * (1 / scale);
  return roundf(steps) * scale + nudged.low;
}
UNARY_WITH(fake_quant, "FakeQuant", TW_FLOATS, 0, sizeof(tw_fake_quant_attrs), fake_quant_fields,
           .with_attrs = fake_quant);
