// Functions of one and of two values, and the epilogue that other kernels share.

// NaN passes through.
INLINE float clamped(float x, float low, float high) {
  const float raised = x < low ? low : x;
  return raised > high ? high : raised;
}

INLINE float activated(float x, int function, float alpha) {
  if (function == GPU_LEAKY_RELU) return x < 0.0f ? x * alpha : x;
  if (function == GPU_HARD_SWISH) return x * (clamped(x + 3.0f, 0.0f, 6.0f) * (1.0f / 6.0f));
  if (function == GPU_GELU) return 0.5f * x * erfc(x * -0.70710678f);
  return (function == GPU_SILU ? x : 1.0f) / (1.0f + exp(-x));
}

// Not inline, since a tile would hold sixteen copies and take seconds longer to compile.
CALLED float4 activated_quad(float4 q, int function, float alpha) {
  return EACH(activated, q, function, alpha);
}

// An epilogue's two operands are read apart from their use, so that a kernel can ask for several
// before it waits for any.
INLINE float4 operand(int wanted, FROM(from), int at, int count) {
  return wanted && count > 0 ? load_up_to(from, at, count) : splat(-0.0f);
}

INLINE float4 apply_epilogue(const gpu_epilogue *e, float4 q, float4 bias, float4 residual) {
  q = q + bias;
  q = EACH(clamped, q, e->low, e->high);
  if (e->function != GPU_SAME) q = activated_quad(q, e->function, e->alpha);
  if (!e->adds) return q;
  q = q + residual;
  return EACH(clamped, q, e->sum_low, e->sum_high);
}

// Applies the epilogue to up to four neighbouring results, and stores them.
INLINE void store_result(const gpu_epilogue *e, float4 q, FROM(bias), int channel, FROM(residual),
                   TO(out), int at, int count) {
  q = apply_epilogue(e, q, operand(e->biased, bias, channel, count), operand(e->adds, residual, at, count));
  store_up_to(out, at, count, q);
}

INLINE float of_one(float x, int function, float alpha) {
  switch (function) {
  case GPU_SAME: return x;
  case GPU_GELU_BY_TANH: return x / (1.0f + exp(-1.59576912f * (x + 0.044715f * x * x * x)));
  case GPU_ELU: return x < 0.0f ? expm1(x) * alpha : x;
  case GPU_SOFTPLUS: return (x > 0.0f ? x : 0.0f) + log1p(exp(-fabs(x)));
  case GPU_EXP: return exp(x);
  case GPU_EXPM1: return expm1(x);
  case GPU_LOG: return log(x);
  case GPU_LOG1P: return log1p(x);
  case GPU_SQRT: return sqrt(x);
  case GPU_RSQRT: return 1.0f / sqrt(x);
  case GPU_SQUARE: return x * x;
  case GPU_NEG: return -x;
  case GPU_ABS: return fabs(x);
  case GPU_SIGN: return x > 0.0f ? 1.0f : x < 0.0f ? -1.0f : x == 0.0f ? 0.0f : x;
  case GPU_ERF: return erf(x);
  case GPU_FLOOR: return floor(x);
  case GPU_CEIL: return ceil(x);
  case GPU_ROUND: return rint(x);
  case GPU_SIN: return sin(x);
  case GPU_COS: return cos(x);
  case GPU_TAN: return tan(x);
  case GPU_ASIN: return asin(x);
  case GPU_ACOS: return acos(x);
  case GPU_ATAN: return atan(x);
  case GPU_SINH: return sinh(x);
  case GPU_COSH: return cosh(x);
  case GPU_TANH: return tanh(x);
  case GPU_ASINH: return asinh(x);
  case GPU_ACOSH: return acosh(x);
  case GPU_ATANH: return atanh(x);
  default: return activated(x, function, alpha);
  }
}

// An element to a thread: four copies of all those functions would take long to compile.
KERNEL(GROUP)
unary(INPUT(in), INPUT(b), INPUT(c), INPUT(d), OUTPUT(out), const gpu_pointwise_arguments p) {
  if (INDEX >= p.threads) return;
  const float y = of_one(load(in, INDEX), p.function, p.alpha);
  store(out, INDEX, clamped(y, p.epilogue.low, p.epilogue.high));
}

INLINE float of_two(float a, float b, int function) {
  switch (function) {
  case GPU_ADD: return a + b;
  case GPU_SUB: return a - b;
  case GPU_MUL: return a * b;
  case GPU_DIV: return a / b;
  case GPU_MAXIMUM: return a > b || a != a ? a : b;
  case GPU_MINIMUM: return a < b || a != a ? a : b;
  case GPU_SQUARED_DIFFERENCE: return (a - b) * (a - b);
  case GPU_PRELU: return a < 0.0f ? a * b : a;
  case GPU_POW: return pow(a, b);
  default: return atan2(a, b);
  }
}

KERNEL(GROUP)
binary(INPUT(a), INPUT(b), INPUT(bias), INPUT(residual), OUTPUT(out),
       const gpu_pointwise_arguments p) {
  int index = INDEX;
  if (index >= p.threads) return;
  const int column = 4 * peel(&index, tiles_of(p.width, 4)), count = p.width - column;
  const places at = places_at(&p.outer, index);
  const float4 x = p.a ? load_up_to(a, at.a + column, count) : splat(load(a, at.a));
  const float4 y = p.b ? load_up_to(b, at.b + column, count) : splat(load(b, at.b));
  const float4 q = QUAD(of_two(x.x, y.x, p.function), of_two(x.y, y.y, p.function),
                        of_two(x.z, y.z, p.function), of_two(x.w, y.w, p.function));
  store_result(&p.epilogue, q, bias, column, residual, out, at.out + column, count);
}

#ifdef HALF

// The host's tensors are float32 whatever the device stores.
KERNEL(GROUP)
narrow(GLOBAL const float *in, INPUT(b), INPUT(c), INPUT(d), OUTPUT(out),
       const gpu_pointwise_arguments p) {
  if (INDEX < p.threads) store(out, INDEX, in[INDEX]);
}

KERNEL(GROUP)
widen(INPUT(in), INPUT(b), INPUT(c), INPUT(d), GLOBAL float *out, const gpu_pointwise_arguments p) {
  if (INDEX < p.threads) out[INDEX] = load(in, INDEX);
}

#endif
