// The operators that have kernels.
#include "lower.h"

#define WINDOW "stride dilation before after same odd_first "
#define CONV WINDOW "groups filter_out filter_in filter_spatial"
#define POOL(name, kind)                                                                           \
  {                                                                                                \
    name, gpu_lower_pool, kind, 1, WINDOW "size round_up count_padding column_major",              \
        gpu_accepts_window                                                                         \
  }
#define UNARY(name, kind)                                                                          \
  { name, gpu_lower_unary, kind, 1, "" }
#define BINARY(name, kind)                                                                         \
  { name, gpu_lower_binary, kind, 2, "" }
#define REDUCE(name, kind)                                                                         \
  { name, gpu_lower_reduce, kind, 1, "keep_dims" }
#define NORM(name, kind)                                                                           \
  { name, gpu_lower_norm, kind, 3, "axis epsilon" }

static const gpu_operator operators[] = {
    {"Conv", gpu_lower_conv, 0, 3, CONV, gpu_accepts_window},
    {"ConvTranspose", gpu_lower_conv_transpose, 0, 3,
     CONV " output_padding crops_to_fit output_size", gpu_accepts_window},
    {"MatMul", gpu_lower_matmul, 0, 3, "flatten transpose_data transpose_weights"},
    {"Attention", gpu_lower_attention, 0, 4,
     "query_order key_order value_order output_order scale soft_cap causal shown hides_nan",
     gpu_accepts_attention},
    POOL("AveragePool", GPU_POOL_MEAN),
    POOL("MaxPool", GPU_POOL_MAX),
    POOL("L2Pool", GPU_POOL_ROOT_MEAN_SQUARE),
    POOL("SumPool", GPU_POOL_SUM),
    {"Resize", gpu_lower_resize, 0, 1,
     "grid linear align_corners half_pixel axes nearest aspect cubic_slope drops_outside outside "
     "float_places",
     gpu_accepts_resize},

    {"Softmax", gpu_lower_softmax, false, 1, "axis beta"},
    {"LogSoftmax", gpu_lower_softmax, true, 1, "axis beta"},
    NORM("LayerNorm", GPU_CENTRED),
    NORM("InstanceNorm", GPU_CENTRED),
    NORM("RmsNorm", GPU_ROOT_MEAN_SQUARE),
    NORM("L2Norm", GPU_EUCLIDEAN),
    {"LocalResponseNorm", gpu_lower_local_norm, 0, 1, "before after bias alpha beta"},
    REDUCE("ReduceSum", GPU_ADD),
    REDUCE("ReduceMean", GPU_MEAN),
    REDUCE("ReduceProd", GPU_MUL),
    REDUCE("ReduceMax", GPU_MAXIMUM),
    REDUCE("ReduceMin", GPU_MINIMUM),

    BINARY("Add", GPU_ADD),
    BINARY("Sub", GPU_SUB),
    BINARY("Mul", GPU_MUL),
    BINARY("Div", GPU_DIV),
    BINARY("Maximum", GPU_MAXIMUM),
    BINARY("Minimum", GPU_MINIMUM),
    BINARY("SquaredDifference", GPU_SQUARED_DIFFERENCE),
    BINARY("Prelu", GPU_PRELU),
    BINARY("Pow", GPU_POW),
    BINARY("Atan2", GPU_ATAN2),

    {"LeakyRelu", gpu_lower_unary, GPU_LEAKY_RELU, 1, "alpha"},
    {"Elu", gpu_lower_unary, GPU_ELU, 1, "alpha"},
    {"Gelu", gpu_lower_unary, GPU_GELU, 1, "approximate"},
    UNARY("Clamp", GPU_SAME),
    UNARY("HardSwish", GPU_HARD_SWISH),
    UNARY("Logistic", GPU_LOGISTIC),
    UNARY("Silu", GPU_SILU),
    UNARY("Softplus", GPU_SOFTPLUS),
    UNARY("Exp", GPU_EXP),
    UNARY("Expm1", GPU_EXPM1),
    UNARY("Log", GPU_LOG),
    UNARY("Log1p", GPU_LOG1P),
    UNARY("Sqrt", GPU_SQRT),
    UNARY("Rsqrt", GPU_RSQRT),
    UNARY("Square", GPU_SQUARE),
    UNARY("Neg", GPU_NEG),
    UNARY("Abs", GPU_ABS),
    UNARY("Sign", GPU_SIGN),
    UNARY("Erf", GPU_ERF),
    UNARY("Floor", GPU_FLOOR),
    UNARY("Ceil", GPU_CEIL),
    UNARY("Round", GPU_ROUND),
    UNARY("Sin", GPU_SIN),
    UNARY("Cos", GPU_COS),
    UNARY("Tan", GPU_TAN),
    UNARY("Asin", GPU_ASIN),
    UNARY("Acos", GPU_ACOS),
    UNARY("Atan", GPU_ATAN),
    UNARY("Sinh", GPU_SINH),
    UNARY("Cosh", GPU_COSH),
    UNARY("Tanh", GPU_TANH),
    UNARY("Asinh", GPU_ASINH),
    UNARY("Acosh", GPU_ACOSH),
    UNARY("Atanh", GPU_ATANH),

    {"Identity", gpu_lower_view, 0, 1, ""},
    {"Squeeze", gpu_lower_view, 0, 1, ""},
    {"Unsqueeze", gpu_lower_view, 0, 1, ""},
    {"Reshape", gpu_lower_view, 0, 1, "zero_copies"},
    {"Transpose", gpu_lower_transpose, 0, 1, ""},
    {"Concat", gpu_lower_concat, true, SIZE_MAX, "axis new_axis"},
    {"Split", gpu_lower_concat, false, 1, "axis new_axis"},
    {"Pad", gpu_lower_pad, 0, 1, "mode", gpu_accepts_pad},
    {"Slice", gpu_lower_slice, 0, 1, "ends open_starts open_ends ellipsis new_axes dropped_axes"},
    {"Tile", gpu_lower_tile, 0, 1, "", gpu_accepts_tile},
    {"Reverse", gpu_lower_reverse, 0, 1, ""},
    {"BroadcastTo", gpu_lower_broadcast, 0, 1, "both_ways"},
    {"SpaceToDepth", gpu_lower_depth, true, 1, "block channel_major"},
    {"DepthToSpace", gpu_lower_depth, false, 1, "block channel_major"},
};

const gpu_operator *gpu_operator_of(const twite_operation *op) {
  static const gpu_operator gelu_by_tanh = {"Gelu", gpu_lower_unary, GPU_GELU_BY_TANH, 1,
                                            "approximate"};
  if (strcmp(op->op, gelu_by_tanh.name) == 0 && gpu_whole(op, "approximate")) return &gelu_by_tanh;
  for (size_t i = 0; i < sizeof operators / sizeof *operators; i++)
    if (strcmp(operators[i].name, op->op) == 0) return &operators[i];
  return NULL;
}

static bool is_float(const twite_value *value, twite_error *why) {
  if (!value || value->type == TWITE_F32) return true;
  return delegate_refuse(why, "the kernels take float32, not %s", value->type_name);
}

bool gpu_supports(const twite_operation *op, twite_error *why) {
  const gpu_operator *row = gpu_operator_of(op);
  if (!row) return delegate_refuse(why, "there is no GPU kernel for %s", op->op);
  for (size_t i = 0; i < op->input_count && i < row->data_inputs; i++)
    if (!is_float(op->inputs[i], why)) return false;
  for (size_t i = 0; i < op->output_count; i++)
    if (!is_float(op->outputs[i], why)) return false;
  const char *unknown = twite_unknown_attribute(op, row->attributes);
  if (unknown) return delegate_refuse(why, "the kernel has no '%s'", unknown);
  return !row->accepts || row->accepts(op, why);
}
