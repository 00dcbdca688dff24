// Convolutions and matrix products: the choice of kernel, and weights in the order that it reads.
#include "generator.h"

#include "ops/linear/matmul.h"
#include "ops/spatial/conv.h"

#include <inttypes.h>
#include <string.h>

enum { TILE = 3, VECTOR = 16, BLOCK = 256 }; // As in the kernels.

typedef struct layer {
  const tw_node *node;
  const tw_tensor *weights;
  tw_filter filter;
  tw_span y, x;
  size_t taps, depth, channels;
  int32_t flip; // What makes the data signed.
} layer;

static size_t weight_index(const layer *l, size_t channel, size_t k) {
  const tw_filter *f = &l->filter;
  return channel / f->outs * f->group_stride + channel % f->outs * f->out_stride +
         k / f->ins * f->tap_stride + k % f->ins * f->in_stride;
}

static int32_t weight_flip(const layer *l) { return l->weights->type == TWITE_U8 ? 128 : 0; }

static int8_t signed_weight(const layer *l, size_t channel, size_t k) {
  return (int8_t)(tw_int_at(l->weights, weight_index(l, channel, k)) - weight_flip(l));
}

static int8_t weight_zero(const layer *l, size_t channel) {
  return (int8_t)(tw_weight_zero_point(l->weights, channel) - weight_flip(l));
}

static int64_t bias_at(const layer *l, size_t channel) {
  return l->node->in[TW_BIAS] ? tw_int_at(l->node->in[TW_BIAS], channel) : 0;
}

static const char *describe(const tw_node *node, layer *l) {
  const tw_span one = {1, 1, 1, 1, 1, 0};
  *l = (layer){.node = node, .weights = node->in[TW_WEIGHTS], .y = one, .x = one};
  if (node->op == &tw_op_matmul) {
    const tw_matrices weights = tw_matmul_weights(node), data = tw_matmul_data(node);
    if (tw_count(&weights.batch) != 1) return "it has a batch of weights";
    if (data.depth_stride != 1) return "its data is transposed";
    l->filter = (tw_filter){.groups = 1,
                            .outs = weights.lines,
                            .ins = weights.depth,
                            .out_stride = weights.line_stride,
                            .in_stride = weights.depth_stride};
    l->y.in = l->y.out = (int64_t)(tw_elements(node->out[0]) / weights.lines);
  } else {
    if (((const tw_conv_attrs *)node->attrs)->window.rank > 2) return "it has three spatial axes";
    tw_span spans[TW_MAX_SPATIAL];
    tw_conv_spans(node, spans);
    l->filter = tw_conv_filter(node);
    l->y = spans[1];
    l->x = spans[2];
  }
  l->taps = (size_t)(l->y.size * l->x.size);
  l->depth = l->taps * l->filter.ins;
  l->channels = l->filter.groups * l->filter.outs;
  return tw_elements(node->in[TW_DATA]) ? NULL : "its data is empty";
}

static cg_step *begin(cg *g, const layer *l, const char *kernel, bool is_quick) {
  cg_step *step = cg_add_step(g, l->node, is_quick ? "mc_byte_product" : "mc_product", kernel);
  const char *in = step->prefix = is_quick ? ".product" : "";
  cg_slide(g, step, l->y, l->x);
  cg_set(g, step, "%s.ins = %zu, %s.outs = %zu, %s.groups = %zu", in, l->filter.ins, in,
         l->filter.outs, in, l->filter.groups);
  if (l->node->op == &tw_op_conv_transpose) cg_set(g, step, ".is_transposed = true");
  return step;
}

// Each channel's way from a sum to a stored value. The arrays have room for whole vectors.
typedef struct scaling {
  const char *rule;
  int64_t *biases;
  int32_t *multipliers;
  float *factors;
  int8_t *shifts, *zeros; // The second is null if the weights have none.
  bool is_quick;
} scaling;

static scaling find_scaling(cg *g, const layer *l) {
  const tw_product_attrs *attrs = l->node->attrs;
  const size_t room = tw_round_up(l->channels, 4);
  const bool is_wide = l->node->in[TW_DATA]->type == TWITE_I16 && !attrs->narrow_sums;
  scaling s = {.rule = attrs->float_rescale ? "MC_BY_FLOAT"
                       : is_wide            ? "MC_BY_WIDE_FACTOR"
                                            : "MC_BY_FACTOR",
               .biases = CG_NEW(g, int64_t, room),
               .multipliers = CG_NEW(g, int32_t, room),
               .factors = attrs->float_rescale ? CG_NEW(g, float, room) : NULL,
               .shifts = CG_NEW(g, int8_t, room)};
  int8_t *zeros = CG_NEW(g, int8_t, room);
  for (size_t c = 0; c < l->channels; c++) {
    const tw_factor factor = tw_product_factor(l->node, c);
    s.biases[c] = bias_at(l, c);
    s.multipliers[c] = factor.multiplier;
    s.shifts[c] = (int8_t)factor.shift;
    if (s.factors) s.factors[c] = tw_product_float_factor(l->node, c);
    zeros[c] = weight_zero(l, c);
    if (zeros[c]) s.zeros = zeros;
  }
  return s;
}

// Folds the data's zero point into the biases, and changes to MC_QUICKLY if every channel allows.
static void prepare_for_bytes(cg *g, const layer *l, scaling *s) {
  const size_t room = tw_round_up(l->channels, 4);
  const int64_t zero = tw_zero_point(l->node->in[TW_DATA]) - l->flip, most = (1 << 30) - 1;
  scaling quick = {.rule = "MC_QUICKLY",
                   .biases = CG_NEW(g, int64_t, room),
                   .multipliers = CG_NEW(g, int32_t, room),
                   .shifts = CG_NEW(g, int8_t, room),
                   .zeros = s->zeros,
                   .is_quick = true};
  bool is_quick = !s->factors;
  for (size_t c = 0; c < l->channels; c++) {
    int64_t sum = 0, reach = 0;
    for (size_t k = 0; k < l->depth; k++) {
      const int64_t weight = signed_weight(l, c, k) - weight_zero(l, c);
      sum += weight;
      reach += 128 * (weight < 0 ? -weight : weight);
    }
    int64_t bias = s->biases[c] = (int32_t)((uint64_t)s->biases[c] - (uint64_t)(zero * sum));
    tw_factor factor = {s->multipliers[c], s->shifts[c]};
    const int64_t low = tw_clamp(bias - reach, INT32_MIN, INT32_MAX);
    const int64_t high = tw_clamp(bias + reach, INT32_MIN, INT32_MAX);
    const int64_t steps = tw_clamp(tw_rescale((int32_t)low, factor), -256, 256);
    if (high - low == 2 * reach && reach < 1 << 19 && high != INT32_MAX &&
        steps == tw_clamp(tw_rescale((int32_t)high, factor), -256, 256)) {
      // No data can change this channel, whose own bias or factor may be extreme.
      bias = steps * (1 << 21);
      factor = (tw_factor){1 << 30, -20};
    }
    is_quick &=
        factor.shift < 0 && factor.multiplier >= 0 && bias + reach <= most && bias - reach >= -most;
    quick.biases[c] = 2 * bias;
    quick.multipliers[c] = factor.multiplier;
    quick.shifts[c] = (int8_t)(-factor.shift - 1);
  }
  if (is_quick) *s = quick;
}

static void set_scaling(cg *g, const layer *l, cg_step *step, const scaling *s) {
  const tw_tensor *data = l->node->in[TW_DATA];
  const size_t room = tw_round_up(l->channels, 4);
  const char *in = step->prefix;
  int32_t *narrow = CG_NEW(g, int32_t, room);
  for (size_t c = 0; c < room; c++) narrow[c] = (int32_t)s->biases[c];
  cg_set(g, step, "%s.biases = %s, %s.rule = %s", in,
         data->type == TWITE_I16 ? cg_array(g, "biases", TWITE_I64, s->biases, room)
                                 : cg_array(g, "biases", TWITE_I32, narrow, room),
         in, s->rule);
  if (s->factors)
    cg_set(g, step, "%s.multipliers = %s", in, cg_array(g, "factors", TWITE_F32, s->factors, room));
  else
    cg_set(g, step, "%s.multipliers = %s, %s.shifts = %s", in,
           cg_array(g, "multipliers", TWITE_I32, s->multipliers, room), in,
           cg_array(g, "shifts", TWITE_I8, s->shifts, room));
  if (s->zeros)
    cg_set(g, step, "%s.weight_zeros = %s", in, cg_array(g, "zeros", TWITE_I8, s->zeros, room));
  cg_set(g, step, "%s.in_type = %s, %s.in_zero = %" PRId32, in, cg_type(data->type), in,
         tw_zero_point(data));
  const tw_tensor *out = l->node->out[0];
  const tw_int_range range = tw_quantized_range(out, l->node->clamp);
  const int32_t flip = s->is_quick && out->type == TWITE_U8 ? 128 : 0;
  cg_set(g, step, "%s.to.result = {%s, %" PRId32 ", %" PRId32 ", %" PRId32 "}", in,
         cg_type(out->type), tw_zero_point(out) - flip, range.low - flip, range.high - flip);
}

// As [channel / width][depth][width], padded with zeros, and then with `slack` more.
static void set_weights(cg *g, const layer *l, cg_step *step, size_t width, size_t depth,
                        size_t slack) {
  const size_t count = tw_round_up(l->channels, width) * depth + slack;
  int8_t *packed = CG_NEW(g, int8_t, count);
  for (size_t c = 0; c < l->channels; c++)
    for (size_t k = 0; k < l->depth; k++)
      packed[(c / width * depth + k) * width + c % width] = signed_weight(l, c, k);
  cg_set(g, step, "%s.weights = %s", step->prefix, cg_array(g, "weights", TWITE_I8, packed, count));
}

static void set_finisher(cg *g, cg_step *step, const scaling *s, bool is_tile) {
  const bool is_offset = s->zeros || step->node->out[0]->type == TWITE_U8;
  cg_set(g, step, ".finish = mc_%s_%s", is_tile ? "tile" : "pixel",
         s->factors     ? "by_float"
         : !s->is_quick ? "by_factor"
         : is_offset    ? "offset"
                        : "quickly");
}

static void set_real_weights(cg *g, const layer *l, cg_step *step) {
  const tw_tensor *w = l->weights;
  float *weights = CG_NEW(g, float, l->channels * l->depth);
  for (size_t i = 0; i < l->channels * l->depth; i++) {
    const size_t at = weight_index(l, i / l->depth, i % l->depth);
    const size_t which = tw_is_float(w) ? 0 : tw_quant_index(w, at);
    double value = tw_float_at(w, at);
    if (!tw_is_float(w)) value = (value - tw_zero_point_at(w, which)) * tw_scale_at(w, which);
    weights[i] = (float)value;
  }
  cg_set(g, step, ".weights = %s",
         cg_array(g, "weights", TWITE_F32, weights, l->channels * l->depth));
}

static void set_byte_weights(cg *g, const layer *l, cg_step *step) {
  float *scales = CG_NEW(g, float, l->channels);
  int8_t *zeros = CG_NEW(g, int8_t, l->channels);
  bool has_zeros = false;
  for (size_t c = 0; c < l->channels; c++) {
    scales[c] = tw_weight_scale(l->weights, c);
    zeros[c] = weight_zero(l, c);
    has_zeros |= zeros[c] != 0;
  }
  set_weights(g, l, step, 1, l->depth, 0);
  cg_set(g, step, ".multipliers = %s", cg_array(g, "scales", TWITE_F32, scales, l->channels));
  if (has_zeros)
    cg_set(g, step, ".weight_zeros = %s", cg_array(g, "zeros", TWITE_I8, zeros, l->channels));
}

// A dynamic-range product sees its data as bytes would hold it.
static cg_operand round_data(cg *g, const layer *l) {
  const tw_node *node = l->node;
  const tw_tensor *data = node->in[TW_DATA];
  const tw_row_mode mode = ((const tw_product_attrs *)node->attrs)->rows;
  const size_t length = mode == TW_ROWS_TOGETHER    ? tw_elements(data)
                        : node->op == &tw_op_matmul ? l->depth
                                                    : tw_count_after(&data->shape, 0);
  const cg_operand rounded = cg_temporary(g, tw_bytes(data));
  cg_step *step = cg_add_step(g, node, "mc_rounding", "mc_round_rows");
  cg_go_in_step(step, tw_elements(data) / tw_max(length, 1));
  cg_reads(g, step, "in", cg_tensor(g, data), step->rows);
  cg_writes(g, step, "out", rounded, step->rows);
  cg_set(g, step, ".is_asymmetric = %d, .fits = %d", mode == TW_ROWS_ASYMMETRIC,
         mode == TW_ROWS_TOGETHER);
  return rounded;
}

static void lower_floats(cg *g, const layer *l) {
  const tw_node *node = l->node;
  const bool has_bytes =
      tw_type_in(l->weights->type, TW_BYTES | TW_NIBBLES) && !l->weights->quant.block;
  float *biases = CG_NEW(g, float, l->channels);
  for (size_t c = 0; node->in[TW_BIAS] && c < l->channels; c++)
    biases[c] = (float)tw_float_at(node->in[TW_BIAS], c);
  cg_buffer **data = &g->buffer_of[node->in[TW_DATA]->id],
            *own = cg_buffer_of(g, node->in[TW_DATA]);
  if (tw_product_scheme(node) == TW_DYNAMIC_RANGE) *data = round_data(g, l).buffer;
  cg_step *step = begin(g, l, has_bytes ? "mc_conv_float32_by_bytes" : "mc_conv_float32", false);
  *data = own;
  (has_bytes ? set_byte_weights : set_real_weights)(g, l, step);
  cg_set(g, step, ".biases = %s, .to.range = {%s, %s}",
         cg_array(g, "biases", TWITE_F32, biases, l->channels), cg_float(g, node->clamp.low),
         cg_float(g, node->clamp.high));
}

static void lower_integers(cg *g, layer *l) {
  const tw_node *node = l->node;
  const twite_type type = node->in[TW_DATA]->type;
  scaling s = find_scaling(g, l);
  // A sum of so many products of bytes fits 32 bits.
  const bool has_bytes = type != TWITE_I16 && node->out[0]->type != TWITE_I16 &&
                         node->op != &tw_op_conv_transpose && l->depth < 1 << 16;
  const bool is_depthwise = l->filter.ins == 1 && l->filter.outs == 1 &&
                            !(s.zeros && memcmp(s.zeros, s.zeros + 1, l->channels - 1) != 0);
  cg_step *step;
  l->flip = type == TWITE_U8 ? 128 : 0;
  if (has_bytes && l->filter.groups == 1) {
    const bool is_tile = tw_elements(node->out[0]) > l->channels;
    const size_t depth = tw_round_up(l->depth, 4), pixels = is_tile ? TILE : 1;
    prepare_for_bytes(g, l, &s);
    const bool is_plain = tw_span_is_plain(&l->y) && tw_span_is_plain(&l->x);
    const bool is_long = !is_tile && is_plain && depth > 4 * BLOCK;
    step = begin(g, l,
                 is_tile   ? "mc_multiply_tiles"
                 : is_long ? "mc_multiply_long_row"
                           : "mc_multiply_rows",
                 true);
    step->scratch.bytes =
        is_long ? 3 * BLOCK : pixels * (tw_round_up(depth + 3, VECTOR) + 2 * depth);
    step->reads_first = is_plain && !is_long;
    set_weights(g, l, step, 2, depth, 2 * (tw_round_up(depth, VECTOR) - depth));
    set_finisher(g, step, &s, is_tile);
  } else if (has_bytes && is_depthwise) {
    prepare_for_bytes(g, l, &s);
    step = begin(g, l,
                 l->flip || s.zeros ? "mc_depthwise_offset"
                 : l->taps == 9     ? "mc_depthwise_9"
                                    : "mc_depthwise_any",
                 true);
    step->scratch.bytes = 4 * l->taps + tw_round_up(l->channels, 4);
    set_weights(g, l, step, 4, l->depth, 0);
    set_finisher(g, step, &s, false);
  } else {
    step = begin(g, l, cg_format(g, "mc_conv_%s", twite_type_name(type)), false);
    set_weights(g, l, step, 1, l->depth, 0);
  }
  set_scaling(g, l, step, &s);
}

const char *cg_lower_product(cg *g, const tw_node *node) {
  const tw_tensor *data = node->in[TW_DATA];
  const tw_scheme scheme = tw_product_scheme(node);
  if (!tw_product_is_fixed(node) || tw_is_constant(data)) return "its weights are not constant";
  if (scheme == TW_DYNAMIC_RANGE &&
      ((const tw_product_attrs *)node->attrs)->rows == TW_ROWS_IN_BLOCKS)
    return "it quantises its data in blocks";
  layer l;
  const char *reason = describe(node, &l);
  if (reason) return reason;
  if (data->type == TWITE_F32) {
    lower_floats(g, &l);
    return NULL;
  }
  if (scheme != TW_QUANTIZED || node->out[0]->type == TWITE_I32) return "its result has no scale";
  if (l.weights->type == TWITE_I16) return "it has int16 weights";
  if (data->type == TWITE_I16 && ((const tw_product_attrs *)node->attrs)->float_rescale)
    return "it rescales 16-bit data by a float";
  lower_integers(g, &l);
  return NULL;
}
