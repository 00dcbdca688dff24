#include "cpu/conv/depthwise_pack.h"

#include "cpu/conv/depthwise_dot.h"
#include "cpu/conv/depthwise_squares.h"
#include "cpu/elementwise/convert.h"
#include "ops/spatial/conv.h"

#include <string.h>

static size_t filter_start(const tw_filter *f, size_t channel) {
  return f->outs == 1 ? channel * f->group_stride
                      : channel / f->outs * f->group_stride + channel % f->outs * f->out_stride;
}

// Float32 or float16 values, one for each channel, into vectors that are `stride` floats apart.
static void spread(const tw_isa *isa, const tw_tensor *values, size_t first, size_t channels,
                   size_t stride, float *to) {
  const size_t size = tw_type_size(tw_stored_type(values));
  const char *from = (const char *)values->data + first * size;
  for (size_t c = 0; c < channels; c += isa->lanes, to += stride) {
    const size_t count = tw_min(isa->lanes, channels - c);
    if (size == sizeof *to)
      memcpy(to, from + c * size, count * size);
    else
      isa->convert->widen(from + c * size, count, to);
  }
}

static void pack_floats(const tw_node *node, const tw_filter *f, const tw_isa *isa, float *to) {
  const size_t lanes = isa->lanes;
  const tw_tensor *weights = node->in[TW_WEIGHTS], *bias = node->in[TW_BIAS];
  const size_t taps = f->size[1] * f->size[2];
  const bool is_plain = tw_stored_type(weights) == TWITE_F32;
  if (f->outs == 1 && f->group_stride == 1 && (is_plain || tw_stored_type(weights) == TWITE_F16) &&
      (!bias || bias->type == TWITE_F32)) {
    if (bias) spread(isa, bias, 0, f->groups, (taps + 1) * lanes, to);
    for (size_t t = 0; t < taps; t++)
      spread(isa, weights, t * f->tap_stride, f->groups, (taps + 1) * lanes, to + (t + 1) * lanes);
    return;
  }
  for (size_t c = 0; c < f->groups * f->outs; c++) {
    float *lane = to + c / lanes * (f->ins * taps + 1) * lanes + c % lanes;
    if (bias) *lane = (float)tw_float_at(bias, c);
    for (size_t turn = 0; turn < f->ins; turn++) {
      size_t at = filter_start(f, c) + ((c ^ turn) & (f->ins - 1)) * f->in_stride;
      for (size_t t = 0; t < taps; t++, at += f->tap_stride) {
        lane += lanes;
        if (is_plain)
          memcpy(lane, (const char *)weights->data + at * sizeof *lane, sizeof *lane);
        else
          *lane = (float)tw_float_at(weights, at);
      }
    }
  }
}

static int64_t stored_weight(const tw_tensor *weights, size_t at) {
  return weights->type == TWITE_I8 ? ((const int8_t *)weights->data)[at] : tw_int_at(weights, at);
}

static void pack_pairs(const tw_node *node, const tw_filter *f, size_t lanes, int16_t *to,
                       int32_t *totals) {
  const tw_tensor *weights = node->in[TW_WEIGHTS];
  const size_t pairs = tw_div_up(f->size[2], 2);
  for (size_t c = 0; c < f->groups * f->outs; c++) {
    int16_t *lane = to + (c / lanes * f->size[1] * pairs * lanes + c % lanes) * 2;
    const int32_t zero = tw_weight_zero_point(weights, c);
    for (size_t ky = 0, at = filter_start(f, c); ky < f->size[1]; ky++)
      for (size_t kx = 0; kx < f->size[2]; kx++, at += f->tap_stride) {
        const int16_t weight = (int16_t)(stored_weight(weights, at) - zero);
        lane[(ky * pairs + kx / 2) * lanes * 2 + kx % 2] = weight;
        if (totals) totals[c] += weight;
      }
  }
}

// The quickest routines make several pixels at a time.
static bool has_rows(const tw_node *node) {
  enum { FEWEST_PIXELS = 3 };
  const tw_tensor *out = node->out[0];
  return out->shape.rank != 4 || out->free_dims >> 1 ||
         out->shape.dims[out->shape.dims[2] > 1 ? 2 : 1] >= FEWEST_PIXELS;
}

static bool is_usual_square(const tw_node *node) {
  const tw_window *window = &((const tw_conv_attrs *)node->attrs)->window;
  const tw_filter f = tw_conv_filter(node);
  return f.size[1] == f.size[2] && (f.size[1] == 3 || f.size[1] == 5) &&
         window->stride[0] == window->stride[1] &&
         (window->stride[0] == 1 ||
          (window->stride[0] == 2 && window->dilation[0] == 1 && window->dilation[1] == 1));
}

bool tw_has_small_groups(const tw_node *node, const tw_isa *isa) {
  const tw_filter f = tw_conv_filter(node);
  return isa->depthwise_squares->rows_at_once && f.groups > 1 && f.ins > 1 && f.ins == f.outs &&
         isa->lanes % f.ins == 0 && node->in[TW_DATA]->type == TWITE_F32 &&
         tw_product_scheme(node) == TW_PLAIN &&
         ((const tw_conv_attrs *)node->attrs)->window.rank == 2 && f.size[1] == 3 &&
         is_usual_square(node) && has_rows(node);
}

static bool has_rows_of_bytes(const tw_node *node) {
  const tw_tensor *out = node->out[0];
  return tw_type_in(node->in[TW_DATA]->type, TW_BYTES) && tw_type_in(out->type, TW_BYTES) &&
         has_rows(node);
}

// The dot product takes weights that are signed bytes as they stand.
static bool suits_dots(const tw_node *node, const tw_isa *isa) {
  return isa->depthwise_dot && has_rows_of_bytes(node) &&
         tw_weights_are_symmetric(node->in[TW_WEIGHTS]);
}

static bool suits_stacks(const tw_node *node, const tw_isa *isa) {
  const tw_filter f = tw_conv_filter(node);
  if (!isa->depthwise_stacks->height || !has_rows_of_bytes(node) || !is_usual_square(node) ||
      f.groups * f.outs < isa->depthwise_stacks->fewest_channels)
    return false;
  const tw_tensor *weights = node->in[TW_WEIGHTS];
  for (size_t c = 0; c < weights->quant.count; c++) // Two bytes come to at most 254.
    if (tw_type_max(weights->type) - weights->quant.zero_points[c] > 2 * INT8_MAX) return false;
  return true;
}

static twite_status prepare_stacks(const tw_node *node, const tw_preparation *context,
                                   tw_depthwise_weights *p) {
  const tw_isa *isa = context->cpu->isa;
  const tw_tensor *tensor = node->in[TW_WEIGHTS];
  const tw_filter f = tw_conv_filter(node);
  const size_t height = isa->depthwise_stacks->height, lanes = isa->lanes, size = f.size[1];
  const bool has_bytes = height == sizeof(int32_t);
  p->has_halves = has_bytes && !tw_weights_are_symmetric(tensor);
  const size_t channels = f.groups * f.outs, padded = tw_round_up(channels, lanes);
  const size_t halves = 1 + p->has_halves, words = tw_div_up(size, height) * size * halves;
  const size_t bytes = tw_size_mul(padded, (words + 1) * sizeof(int32_t));
  uint32_t *weights = tw_region_block(context->region, bytes);
  void *requantizer = tw_region_block(context->region, tw_requantizer_bytes(node, channels));
  if (!weights || !requantizer) return tw_no_memory(context->error);
  p->weights = p->turned = memset(weights, 0, bytes);
  int32_t *totals = (int32_t *)weights + padded * words;
  const unsigned bits = has_bytes ? 8 : 16, mask = (1U << bits) - 1;
  for (size_t c = 0; c < channels; c++) {
    uint32_t *lane = weights + (c - c % lanes) * words + c % lanes;
    const int32_t zero = tw_weight_zero_point(tensor, c);
    for (size_t ky = 0, at = filter_start(&f, c); ky < size; ky++) {
      uint32_t *to = lane + ky * bits / 32 * size * halves * lanes;
      for (size_t kx = 0; kx < size; kx++, at += f.tap_stride, to += halves * lanes) {
        const int32_t weight = (int32_t)stored_weight(tensor, at) - zero;
        const int32_t half = p->has_halves ? weight / 2 : 0;
        to[0] |= ((uint32_t)(weight - half) & mask) << ky * bits % 32;
        if (p->has_halves) to[lanes] |= ((uint32_t)half & mask) << ky * bits % 32;
        totals[c] += weight;
      }
    }
  }
  const bool is_signed = node->in[TW_DATA]->type == TWITE_I8;
  const tw_requantizer_source source = {.channels = channels,
                                        .depth = size * size,
                                        .operand_offset =
                                            is_signed ? isa->depthwise_stacks->signed_offset
                                                      : isa->depthwise_stacks->unsigned_offset,
                                        .totals = totals};
  p->requantizer = tw_requantizer_make(isa, node, &source, requantizer);
  return TWITE_OK;
}

static twite_status prepare_dots(const tw_node *node, const tw_preparation *context,
                                 tw_depthwise_weights *p) {
  const tw_tensor *tensor = node->in[TW_WEIGHTS];
  const tw_filter f = tw_conv_filter(node);
  const size_t channels = f.groups * f.outs, taps = f.size[1] * f.size[2];
  const size_t padded = tw_round_up(channels, TW_PLANE_CHANNELS),
               depth = tw_round_up(taps, TW_DOT_TAPS);
  const size_t bytes = tw_size_mul(padded, depth + sizeof(int32_t));
  int8_t *weights = tw_region_block(context->region, bytes);
  void *requantizer = tw_region_block(context->region, tw_requantizer_bytes(node, channels));
  if (!weights || !requantizer) return tw_no_memory(context->error);
  p->weights = p->turned = memset(weights, 0, bytes);
  int32_t *totals = (int32_t *)(weights + padded * depth);
  for (size_t c = 0; c < channels; c++) {
    const size_t lane = c % TW_PLANE_CHANNELS;
    int8_t *to = weights + (c - lane) * depth + lane * TW_DOT_TAPS;
    for (size_t t = 0, at = filter_start(&f, c); t < taps; t++, at += f.tap_stride) {
      const int8_t weight = (int8_t)stored_weight(tensor, at);
      const size_t byte = t % TW_DOT_TAPS;
      to[(t - byte) * TW_PLANE_CHANNELS + (tw_dot_tap_is_alone(t, taps) ? lane / 4 : byte)] =
          weight;
      totals[c] += weight;
    }
  }
  const tw_depthwise_dot_routines *dots = context->cpu->isa->depthwise_dot;
  const int32_t operand_offset =
      node->in[TW_DATA]->type == TWITE_U8 ? dots->unsigned_offset : dots->signed_offset;
  p->requantizer = tw_requantizer_make(context->cpu->isa, node,
                                       &(tw_requantizer_source){.first_channel = 0,
                                                                .channels = channels,
                                                                .depth = taps,
                                                                .operand_offset = operand_offset,
                                                                .totals = totals},
                                       requantizer);
  return TWITE_OK;
}

static twite_status prepare_lanes(const tw_node *node, const tw_preparation *context,
                                  tw_depthwise_weights *p) {
  const tw_filter f = tw_conv_filter(node);
  const size_t channels = f.groups * f.outs;
  const size_t lanes = context->cpu->isa->lanes, padded = tw_round_up(channels, lanes);
  const bool is_float = tw_product_scheme(node) == TW_PLAIN;
  const size_t vectors = 1 + f.size[1] * (is_float ? f.size[2] * f.ins : tw_div_up(f.size[2], 2));
  const size_t bytes = tw_size_mul(tw_size_mul(padded, vectors), 4);
  void *weights = tw_region_block(context->region, bytes);
  void *requantizer =
      tw_region_block(context->region, is_float ? 0 : tw_requantizer_bytes(node, channels));
  if (!weights || !requantizer) return tw_no_memory(context->error);
  p->weights = p->turned = memset(weights, 0, bytes);
  if (is_float) {
    pack_floats(node, &f, context->cpu->isa, weights);
  } else {
    int32_t *totals = (int32_t *)weights + (vectors - 1) * padded;
    pack_pairs(node, &f, lanes, weights, totals);
    p->requantizer = tw_requantizer_make(context->cpu->isa, node,
                                         &(tw_requantizer_source){.first_channel = 0,
                                                                  .channels = channels,
                                                                  .depth = f.size[1] * f.size[2],
                                                                  .operand_offset = 0,
                                                                  .totals = totals},
                                         requantizer);
  }
  if (!is_float && f.size[2] == 1) {
    void *turned = tw_region_block(context->region, bytes);
    if (!turned) return tw_no_memory(context->error);
    tw_filter flat = f;
    flat.size[2] = f.size[1];
    flat.size[1] = 1;
    pack_pairs(node, &flat, lanes, memset(turned, 0, bytes), NULL);
    p->turned = turned;
  }
  return TWITE_OK;
}

twite_status tw_depthwise_prepare(const tw_node *node, const tw_preparation *context,
                                  const void **prepared) {
  tw_depthwise_weights *p = TW_NEW(context->region, tw_depthwise_weights, 1);
  if (!p) return tw_no_memory(context->error);
  *prepared = p;
  p->is_stacked = suits_stacks(node, context->cpu->isa);
  if (p->is_stacked) return prepare_stacks(node, context, p);
  p->is_stacked = tw_product_scheme(node) == TW_PLAIN && has_rows(node) && is_usual_square(node) &&
                  context->cpu->isa->depthwise_squares->rows_at_once;
  p->is_for_dots = suits_dots(node, context->cpu->isa);
  return (p->is_for_dots ? prepare_dots : prepare_lanes)(node, context, p);
}
