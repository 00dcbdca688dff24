#include "cpu/gemm/weights.h"

#include "ops/conv.h"
#include "ops/matmul.h"

enum { MAX_PHASES = 32, MAX_EXACT_DEPTH = 1 << 16 }; // Deeper sums of bytes may overflow.

bool tw_weights_are_symmetric(const tw_tensor *weights) {
  for (size_t i = 0; i < weights->quant.count; i++)
    if (weights->quant.zero_points[i]) return false;
  return tw_type_in(weights->type, TW_TYPE(I8) | TW_TYPE(I4)) && !weights->quant.block;
}

static tw_matrix_kind kind_of(const tw_node *node) {
  switch (tw_product_scheme(node)) {
  case TW_PLAIN: return TW_MATRIX_F32;
  case TW_QUANTIZED: return TW_MATRIX_I8;
  case TW_DYNAMIC_RANGE: return node->in[TW_WEIGHTS]->quant.block ? TW_MATRIX_SCALED : TW_MATRIX_I8;
  default: return TW_MATRIX_SCALED;
  }
}

static bool transposes_data(const tw_node *node) {
  return node->op == &tw_op_matmul && ((const tw_matmul_attrs *)node->attrs)->transpose_data;
}

tw_intake tw_gemm_intake(const tw_node *node) {
  if (tw_product_scheme(node) == TW_DYNAMIC_RANGE)
    return kind_of(node) == TW_MATRIX_I8 ? TW_INTAKE_QUANTIZE : TW_INTAKE_ROUND;
  if (node->in[TW_DATA]->type == TWITE_I16) return TW_INTAKE_SPLIT;
  return transposes_data(node) ? TW_INTAKE_TRANSPOSE : TW_INTAKE_NONE;
}

static bool window_suits(const tw_node *node) {
  const tw_window *window = &((const tw_conv_attrs *)node->attrs)->window;
  for (int axis = 0; node->op == &tw_op_conv_transpose && axis < window->rank; axis++)
    if (window->stride[axis] > (window->dilation[axis] > 1 ? 1 : MAX_PHASES)) return false;
  return window->rank == 2;
}

bool tw_gemm_can_run(const tw_node *node) {
  const bool is_matmul = node->op == &tw_op_matmul;
  if (!is_matmul && node->op != &tw_op_conv && node->op != &tw_op_conv_transpose) return false;
  if (!is_matmul && !window_suits(node)) return false;
  const tw_tensor *data = node->in[TW_DATA], *weights = node->in[TW_WEIGHTS];
  if (tw_product_scheme(node) == TW_PLAIN) return data->type == TWITE_F32;
  if (weights->quant.block &&
      !(is_matmul && ((const tw_matmul_attrs *)node->attrs)->transpose_weights))
    return false;
  if (transposes_data(node) && tw_gemm_intake(node) != TW_INTAKE_TRANSPOSE) return false;
  return data->type == TWITE_I16 ? tw_weights_are_symmetric(weights) : weights->type != TWITE_I16;
}

// A transposed convolution's output at o takes only the taps k with k ≡ o + padding modulo the
// stride. Those of one phase, taken backwards, are an ordinary convolution with a stride of 1.
static void take_phase(tw_matrix_view *view, int axis, size_t phase, size_t stride) {
  const size_t size = view->taps[axis], taps = phase < size ? tw_div_up(size - phase, stride) : 0;
  if (taps) view->first += (phase + (taps - 1) * stride) * (size_t)view->tap_strides[axis];
  view->taps[axis] = taps;
  view->tap_strides[axis] *= -(ptrdiff_t)stride;
}

static size_t phases_along(const tw_node *node, int axis) {
  if (node->op != &tw_op_conv_transpose) return 1;
  return (size_t)((const tw_conv_attrs *)node->attrs)->window.stride[axis];
}

// A picture's own pixels fill their whole range, and so would mostly be outliers. One row gains
// nothing, as it is bound by its weights' bytes.
static bool may_be_centred(const tw_node *node, size_t ins) {
  enum { MOST_COLOURS = 4 };
  const tw_shape *out = &node->out[0]->shape;
  const bool has_rows =
      out->rank == 0 || tw_count_before(out, out->rank - 1) > 1 || node->out[0]->free_dims >> 1;
  return has_rows && tw_type_in(node->in[TW_DATA]->type, TW_BYTES) &&
         kind_of(node) == TW_MATRIX_I8 && ins > MOST_COLOURS;
}

tw_matrix_view tw_gemm_view(const tw_node *node, size_t part) {
  const tw_tensor *tensor = node->in[TW_WEIGHTS];
  if (node->op == &tw_op_matmul) {
    const tw_matrices w = tw_matmul_weights(node);
    return (tw_matrix_view){tensor,
                            part * w.lines * w.depth,
                            w.lines,
                            w.line_stride,
                            w.depth,
                            w.depth_stride,
                            {1, 1},
                            .may_be_slim = true,
                            .may_be_centred = may_be_centred(node, w.depth)};
  }
  const tw_filter f = tw_conv_filter(node);
  const size_t down = phases_along(node, 0), across = phases_along(node, 1);
  const size_t group = part / (down * across);
  tw_matrix_view view = {tensor,
                         group * f.group_stride,
                         f.outs,
                         f.out_stride,
                         f.ins,
                         f.in_stride,
                         {f.size[1], f.size[2]},
                         {(ptrdiff_t)(f.size[2] * f.tap_stride), (ptrdiff_t)f.tap_stride},
                         group * f.outs,
                         true,
                         may_be_centred(node, f.ins)};
  if (node->op == &tw_op_conv_transpose) {
    // A shallower phase might be laid out in another way, and then outgrow the first.
    const bool are_alike = f.size[1] % down == 0 && f.size[2] % across == 0;
    view.may_be_slim = are_alike;
    view.may_be_centred &= are_alike;
    take_phase(&view, 0, part / across % down, down);
    take_phase(&view, 1, part % across, across);
  }
  return view;
}

bool tw_gemm_can_pack(const tw_node *node) {
  const tw_matrix_view view = tw_gemm_view(node, 0);
  return tw_elements(view.tensor) > 0 &&
         (kind_of(node) != TW_MATRIX_I8 ||
          view.taps[0] * view.taps[1] * view.ins <= MAX_EXACT_DEPTH);
}

size_t tw_gemm_part_count(const tw_node *node) {
  if (node->op != &tw_op_matmul)
    return tw_size_mul(tw_conv_filter(node).groups, phases_along(node, 0) * phases_along(node, 1));
  const tw_matrices weights = tw_matmul_weights(node);
  return tw_count(&weights.batch);
}

tw_matrix tw_gemm_layout(const tw_isa *isa, const tw_node *node) {
  const tw_matrix_view view = tw_gemm_view(node, 0);
  return tw_matrix_layout(isa, kind_of(node), &view);
}

bool tw_gemm_keeps_halves(const tw_isa *isa, const tw_node *node) {
  enum { DEEPEST = INT32_MAX / (32768 * 128) };
  const tw_tensor *data = node->in[TW_DATA];
  return data->type == TWITE_I16 && tw_zero_point(data) == 0 && isa->gemm_i8->operand_size == 2 &&
         tw_gemm_layout(isa, node).depth <= DEEPEST;
}

static size_t header_bytes(const tw_node *node) {
  return tw_round_up(tw_size_mul(tw_gemm_part_count(node), sizeof(tw_gemm_part)), TW_ALIGNMENT);
}

static size_t part_bytes(const tw_isa *isa, const tw_node *node) {
  const tw_matrix m = tw_gemm_layout(isa, node);
  return tw_size_add(m.bytes, m.kind == TW_MATRIX_I8 ? tw_outlet_bytes(node, m.columns) : 0);
}

size_t tw_gemm_packed_bytes(const tw_isa *isa, const tw_node *node) {
  return tw_size_add(header_bytes(node),
                     tw_size_mul(tw_gemm_part_count(node), part_bytes(isa, node)));
}

int32_t tw_operand_lift(const tw_isa *isa, twite_type data) {
  if (data == TWITE_U8) return isa->gemm_i8->unsigned_lift;
  return data == TWITE_I16 ? 257 * isa->gemm_i8->signed_lift - 128 : isa->gemm_i8->signed_lift;
}

static int32_t lift_of(const tw_matrix *matrix, const tw_tensor *tensor) {
  const twite_type data = tensor->type;
  // Values crowd about the zero point, or after a ReLU just above it.
  if (matrix->integers->is_centred)
    return -(int32_t)tw_clamp(tw_zero_point(tensor), tw_type_min(data) + 64,
                              tw_type_max(data) - 64);
  return tw_operand_lift(matrix->isa, data);
}

void tw_gemm_pack(const tw_isa *isa, const tw_node *node, size_t index, void *memory,
                  tw_pool *pool) {
  const tw_matrix_view view = tw_gemm_view(node, index);
  tw_gemm_part *part = (tw_gemm_part *)memory + index;
  *part = (tw_gemm_part){tw_matrix_layout(isa, kind_of(node), &view)};
  tw_matrix *matrix = &part->matrix;
  matrix->memory = (unsigned char *)memory + header_bytes(node) + index * part_bytes(isa, node);
  tw_matrix_pack(matrix, &view, node->in[TW_BIAS], pool);
  if (matrix->kind != TW_MATRIX_I8) return;
  matrix->lift = tw_gemm_keeps_halves(isa, node) ? 0 : lift_of(matrix, node->in[TW_DATA]);
  const tw_outlet_source source = {
      view.first_channel,       view.columns,           matrix->depth, matrix->lift,
      tw_matrix_totals(matrix), tw_matrix_zeros(matrix)};
  part->outlet = tw_outlet_make(isa, node, &source, matrix->memory + matrix->bytes);
}
