#include "support.h"

#include "delegates/common/subnormals.h"
#include "export/onnx.h"

// Gathers are left out because TensorRT does not report an index that is out of range.
static const char operators[] =
    "Conv ConvTranspose MatMul Attention AveragePool MaxPool Resize Softmax LogSoftmax LayerNorm "
    "RmsNorm InstanceNorm L2Norm ReduceSum ReduceMean ReduceProd ReduceMax ReduceMin "
    "Add Sub Mul Div Maximum Minimum SquaredDifference Pow Prelu "
    "Clamp LeakyRelu Elu Gelu Logistic Tanh HardSwish Silu Softplus "
    "Erf Exp Log Sqrt Rsqrt Square Neg Abs Sign Floor Ceil Round "
    "Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh "
    "Identity Reshape Squeeze Unsqueeze Transpose Concat Split Pad Slice Tile Reverse BroadcastTo "
    "SpaceToDepth DepthToSpace";

static bool is_computed(const twite_value *value) { return value && value->kind == TWITE_COMPUTED; }

static bool takes_types(const twite_operation *node, twite_error *why) {
  if (onnx_is_quantized(node))
    return delegate_refuse(why, "it is quantised, and TensorRT takes no zero point but 0");
  for (size_t i = 0; i < node->input_count + node->output_count; i++) {
    const twite_value *value =
        i < node->input_count ? node->inputs[i] : node->outputs[i - node->input_count];
    if ((i == 0 || is_computed(value)) && value->type != TWITE_F32)
      return delegate_refuse(why, "it is on %s", value->type_name);
  }
  return true;
}

static bool takes_window(const twite_operation *node, twite_error *why) {
  const twite_attribute *stride = twite_find_attribute(node, "stride");
  if (!stride) return true;
  bool strided = false, dilated = false;
  for (size_t axis = 0; axis < stride->count; axis++) {
    strided |= stride->numbers[axis] != 1;
    dilated |= twite_number(node, "dilation", axis) != 1;
  }
  if (strided && dilated && strcmp(node->op, "ConvTranspose") == 0)
    return delegate_refuse(why, "TensorRT does not both stride and dilate it");
  if (twite_listed("Conv ConvTranspose", node->op))
    return (!is_computed(node->inputs[1]) && !is_computed(twite_operand(node, 2))) ||
           delegate_refuse(why, "its filter or bias is computed");
  if (dilated) return delegate_refuse(why, "TensorRT does not dilate a pool");
  for (size_t axis = 0; axis < stride->count; axis++) {
    const double size = twite_number(node, "size", axis);
    if (twite_number(node, "before", axis) >= size || twite_number(node, "after", axis) >= size)
      return delegate_refuse(why, "its padding is as wide as its window");
  }
  return true;
}

static bool takes_resize(const twite_operation *node, twite_error *why) {
  if (strcmp(node->op, "Resize") != 0) return true;
  if (twite_number(node, "antialias", 0) != 0 || twite_number(node, "drops_outside", 0) != 0 ||
      twite_number(node, "cubic", 0) != 0 || twite_word_is(node, "grid", "centred") ||
      twite_word_is(node, "grid", "region") || twite_word_is(node, "grid", "output_centres"))
    return delegate_refuse(why, "TensorRT does not resample in this way");
  const twite_value *in = node->inputs[0], *out = node->outputs[0];
  for (size_t axis = 0; axis + 3 < in->rank; axis++)
    if (in->dims[axis] != out->dims[axis])
      return delegate_refuse(why, "TensorRT resamples only the last three axes");
  return true;
}

bool tensorrt_supports(const twite_operation *node, twite_error *why) {
  if (!twite_listed(operators, node->op))
    return delegate_refuse(why, "the delegate does not give TensorRT this operator");
  if (twite_listed("Softmax LogSoftmax", node->op) && node->inputs[0]->rank < 2)
    return delegate_refuse(why, "TensorRT needs two axes or more for it");
  return takes_types(node, why) && takes_window(node, why) && takes_resize(node, why) &&
         delegate_may_flush(node, why) && onnx_supports(node, why);
}
