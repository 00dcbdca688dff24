// What a file says and the reader does not use. It is refused by name, unless a table here lists it
// as harmless, so that a newer file is never misread.
#include "formats/onnx/scope.h"

#include <inttypes.h>
#include <string.h>

#define BIT(number) ((uint32_t)1 << (number))

static bool starts_with(tw_pb text, const char *start) {
  text.size = tw_min(text.size, strlen(start));
  return tw_pb_is(text, start);
}

// ---- Attributes

#define MS TW_MICROSOFT "."
#define TREES "ai.onnx.ml.TreeEnsembleClassifier ai.onnx.ml.TreeEnsembleRegressor"
#define FLAG (BIT(0) | BIT(1))
#define FLOAT_TYPES (BIT(0) | BIT(1) | BIT(10) | BIT(11) | BIT(16)) // ONNX's codes; 0 is none.

static const struct {
  const char *operators; // Parted by spaces. Null for all.
  const char *name;
  tw_onnx_kind kind;
  uint32_t values; // If not 0, an integer is harmless only if its bit is set here.
} harmless[] = {
    // Advice on how to compute. Twite uses float32, or float64 for data of that type.
    {NULL, "consumed_inputs", TW_ONNX_INTS},
    {"GroupNormalization LayerNormalization RMSNormalization SimplifiedLayerNormalization Range",
     "stash_type", TW_ONNX_INT, FLOAT_TYPES},
    {"Attention ai.onnx.preview.FlexAttention", "softmax_precision", TW_ONNX_INT, FLOAT_TYPES},
    {"LinearAttention", "chunk_size", TW_ONNX_INT},
    // Before opset 7: permits what is always permitted, or asks for an output that is named anyway.
    {"Gemm", "broadcast", TW_ONNX_INT, FLAG},
    {"GRU LSTM RNN", "output_sequence", TW_ONNX_INT, FLAG},
    // Leaves the operator a choice, and either answer is right.
    {"TopK", "sorted", TW_ONNX_INT, FLAG},
    // ONNX Runtime defines these, and takes no notice of them.
    {MS "RotaryEmbedding", "scale", TW_ONNX_FLOAT},
    {MS "EmbedLayerNormalization", "mask_index_type", TW_ONNX_INT, FLAG},
    {MS "MatMulBnb4", "training_mode", TW_ONNX_INT, FLAG},
    // Repeats whether an output is named, or what the shapes of the weights tell.
    {MS "DecoderMaskedMultiHeadAttention", "output_qk", TW_ONNX_INT, FLAG},
    {MS "DynamicQuantizeLSTM GRU LSTM RNN", "hidden_size", TW_ONNX_INT},
    // How often each node was reached in training.
    {TREES, "nodes_hitrates", TW_ONNX_FLOATS},
    {TREES, "nodes_hitrates_as_tensor", TW_ONNX_TENSOR},
    {"ai.onnx.ml.TreeEnsemble", "nodes_hitrates", TW_ONNX_TENSOR},
    // Matter only for a result that is an 8-bit float.
    {"Cast CastLike QuantizeLinear", "saturate", TW_ONNX_INT, FLAG},
    {"Cast CastLike", "round_mode", TW_ONNX_TEXT},
    // Matter only in training, which is refused.
    {"Dropout", "ratio", TW_ONNX_FLOAT},
    {"Dropout", "seed", TW_ONNX_INT},
    // Turn on what Twite lacks, and so are harmless only with this value.
    {"BatchNormalization Dropout", "is_test", TW_ONNX_INT, BIT(1)},
    {MS "MatMulBnb4", "transB", TW_ONNX_INT, BIT(1)},
    {MS "RotaryEmbedding", "is_packed_batching", TW_ONNX_INT, BIT(0)},
    {MS "MatMulNBits", "weight_prepacked", TW_ONNX_INT, BIT(0)},
};

static void check_unread(tw_builder *op, const tw_onnx_setting *attribute) {
  const tw_pb name = attribute->name;
  if (starts_with(name, "__")) return; // ONNX leaves these to tools.
  for (size_t i = 0; op->row && i < TW_LENGTH(harmless); i++) {
    if (!tw_pb_is(name, harmless[i].name) ||
        (harmless[i].operators && tw_onnx_place_of(op->label->kind, harmless[i].operators) < 0))
      continue;
    tw_onnx_read(op, harmless[i].name, harmless[i].kind);
    const int64_t value = harmless[i].values ? tw_onnx_int(op, harmless[i].name, 0) : 0;
    if (harmless[i].values && ((uint64_t)value > 31 || !(harmless[i].values & BIT(value))))
      tw_build_fail(op, TWITE_UNSUPPORTED, "its %s is %" PRId64, harmless[i].name, value);
    if (attribute->is_read) return;
  }
  tw_build_fail(op, TWITE_UNSUPPORTED, "its attribute \"%.*s\" is unknown or out of place",
                TW_QUOTE(name));
}

void tw_onnx_refuse_unread_attributes(tw_builder *op) {
  for (size_t i = 0; i < op->node->attribute_count && !op->status; i++)
    if (!op->node->attributes[i].is_read) check_unread(op, &op->node->attributes[i]);
}

// ---- Inputs

void tw_onnx_refuse_inputs_from(tw_builder *op, size_t first) {
  for (size_t i = first; i < op->in_count; i++)
    if (op->in[i])
      tw_build_fail(op, TWITE_UNSUPPORTED, "it has input %zu, \"%.200s\"", i, op->in[i]->name);
}

// ---- Fields, by their numbers in onnx.proto

// Every message may have names, documentation and metadata, which are harmless. So is what serves
// only training, or spreading a model over devices, and what merely notes a tensor's scales.
static const struct {
  const char *name;
  uint32_t used, harmless;
  // The used fields that hold one message. A second one would have to be merged with the first.
  uint32_t single;
} messages[] = {
    [TW_ONNX_MODEL_PROTO] = {"ModelProto", BIT(1) | BIT(7) | BIT(8) | BIT(25),
                             BIT(2) | BIT(3) | BIT(4) | BIT(5) | BIT(6) | BIT(14) | BIT(20) |
                                 BIT(26),
                             BIT(7)},
    [TW_ONNX_OPSET_PROTO] = {"OperatorSetIdProto", BIT(1) | BIT(2)},
    [TW_ONNX_GRAPH_PROTO] = {"GraphProto", BIT(1) | BIT(5) | BIT(11) | BIT(12) | BIT(13) | BIT(15),
                             BIT(2) | BIT(10) | BIT(14) | BIT(16)},
    [TW_ONNX_FUNCTION_PROTO] = {"FunctionProto",
                                BIT(1) | BIT(4) | BIT(5) | BIT(6) | BIT(7) | BIT(9) | BIT(10) |
                                    BIT(11) | BIT(13),
                                BIT(8) | BIT(12) | BIT(14)},
    [TW_ONNX_NODE_PROTO] = {"NodeProto", BIT(1) | BIT(2) | BIT(4) | BIT(5) | BIT(7) | BIT(8),
                            BIT(3) | BIT(6) | BIT(9) | BIT(10)},
    // A value of a kind that no builder asks for is refused as one of the wrong kind.
    [TW_ONNX_ATTRIBUTE_PROTO] = {"AttributeProto",
                                 (BIT(12) - BIT(1)) | BIT(14) | BIT(15) | (BIT(24) - BIT(20)),
                                 BIT(13), BIT(5) | BIT(6) | BIT(22)},
    [TW_ONNX_TENSOR_PROTO] = {"TensorProto",
                              BIT(1) | BIT(2) | (BIT(12) - BIT(4)) | BIT(13) | BIT(14),
                              BIT(12) | BIT(16)},
    [TW_ONNX_SPARSE_PROTO] = {"SparseTensorProto", BIT(1) | BIT(2) | BIT(3), 0, BIT(1) | BIT(2)},
    [TW_ONNX_VALUE_INFO_PROTO] = {"ValueInfoProto", BIT(1) | BIT(2), BIT(3) | BIT(4), BIT(2)},
    // A map or an opaque value gets no type, so a node that reads it is refused.
    [TW_ONNX_TYPE_PROTO] = {"TypeProto", BIT(1) | BIT(4) | BIT(5) | BIT(7) | BIT(8) | BIT(9),
                            BIT(6), BIT(1)},
    [TW_ONNX_TENSOR_TYPE_PROTO] = {"TypeProto.Tensor", BIT(1) | BIT(2), 0, BIT(2)},
    [TW_ONNX_CONTAINER_PROTO] = {"TypeProto.Sequence or Optional", BIT(1), 0, BIT(1)},
    [TW_ONNX_SHAPE_PROTO] = {"TensorShapeProto", BIT(1)},
    [TW_ONNX_DIMENSION_PROTO] = {"TensorShapeProto.Dimension", BIT(1), BIT(2) | BIT(3)},
};

twite_status tw_onnx_check_fields(tw_pb message, tw_onnx_message kind, twite_error *error) {
  enum { TENSOR_SEGMENT = 3 };
  uint32_t seen = 0;
  for (tw_pb_field field; tw_pb_next(&message, &field);) {
    const uint32_t bit = field.number < 32 ? BIT(field.number) : 0;
    const bool is_segment = kind == TW_ONNX_TENSOR_PROTO && field.number == TENSOR_SEGMENT;
    if (!(bit & (messages[kind].used | messages[kind].harmless)))
      return tw_fail(error, TWITE_UNSUPPORTED, "field %" PRIu64 "%s of a %s is not supported",
                     field.number, is_segment ? ", segment," : "", messages[kind].name);
    if (bit & seen & messages[kind].single)
      return tw_fail(error, TWITE_UNSUPPORTED, "field %" PRIu64 " of a %s is given twice",
                     field.number, messages[kind].name);
    seen |= bit;
  }
  return TWITE_OK;
}

// The data is whole without its digest, the folder that it was written in, and the packed copies
// that ONNX Runtime may save beside it.
twite_status tw_onnx_check_external_key(tw_pb key, twite_error *error) {
  if (tw_pb_is(key, "checksum") || tw_pb_is(key, "basepath") || starts_with(key, "prepacked"))
    return TWITE_OK;
  return tw_fail(error, TWITE_UNSUPPORTED, "the key \"%.*s\" of its external data is not supported",
                 TW_QUOTE(key));
}
