#include "cpu/conv/depthwise.h"

#include "cpu/conv/depthwise_pack.h"
#include "cpu/conv/geometry.h"

#include <string.h>

// More taps could overflow a 16-bit model's sums; a wider gap is mostly padding.
enum { MAX_TAPS = 255, MAX_GAP = 64 };

bool tw_depthwise_accepts(const tw_node *node, const tw_cpu *cpu) {
  if (node->op != &tw_op_conv || !tw_product_is_fixed(node)) return false;
  const tw_window *window = &((const tw_conv_attrs *)node->attrs)->window;
  const tw_filter f = tw_conv_filter(node);
  if (tw_has_small_groups(node, cpu->isa)) return true;
  if (window->rank != 2 || f.ins != 1 || f.outs == 0 || f.groups == 1) return false;
  if (window->dilation[1] > MAX_GAP || window->stride[1] > MAX_GAP) return false;
  if (((const tw_product_attrs *)node->attrs)->rows == TW_ROWS_TOGETHER) return false;
  const tw_tensor *weights = node->in[TW_WEIGHTS];
  switch (tw_product_scheme(node)) {
  case TW_PLAIN: return weights->type == TWITE_F32;
  case TW_WEIGHTS_ONLY: return false;
  default:
    return weights->type != TWITE_I16 && !weights->quant.block && f.size[1] * f.size[2] <= MAX_TAPS;
  }
}

static void size_planes(tw_depthwise *d) {
  const size_t stride = (size_t)d->x.stride;
  d->padded_width = tw_max(tw_span_reach(&d->x, (size_t)d->x.out), (size_t)(d->x.before + d->x.in));
  d->phase_bytes = tw_round_up(
      tw_size_mul(tw_div_up(d->padded_width, stride) + TW_DOT_OVERRUN, TW_PLANE_CHANNELS),
      TW_ALIGNMENT);
  d->plane_bytes = tw_size_mul(d->phase_bytes, stride);
  d->slot_bytes = tw_size_mul(d->plane_bytes, tw_div_up(d->channels, TW_PLANE_CHANNELS));
}

static void size_lanes(tw_depthwise *d, size_t lanes) {
  tw_depthwise_row *row = &d->row;
  d->pair_stride = 1;
  if (d->type != TWITE_F32) {
    row->taps = tw_div_up(row->taps, 2);
    if (row->width == 1) row->stride = 2; // Any would do, and this needs half the pairs.
    d->pair_stride = row->stride % 2 ? 1 : 2;
    row->stride /= d->pair_stride;
    row->step = row->step * 2 / d->pair_stride;
    row->out_stride = tw_round_up(d->channels, lanes);
  }
  d->pairs = tw_size_add(tw_size_mul(row->width - 1, row->stride),
                         tw_size_mul(row->taps - 1, row->step) + 1);
  d->padded_width =
      tw_max(tw_size_add(tw_size_mul(d->pairs, d->pair_stride), (size_t)d->x.dilation),
             (size_t)(d->x.before + d->x.in));
  const size_t slot_pixels = tw_size_add(d->type == TWITE_F32 ? d->padded_width : d->pairs,
                                         TW_DEPTHWISE_OVERRUN * row->stride);
  d->slot_bytes = tw_round_up(
      tw_size_add(tw_size_mul(slot_pixels, row->pixel_stride * 4), TW_ALIGNMENT), TW_ALIGNMENT);
}

void tw_depthwise_resize(const tw_step *step, tw_depthwise *d) {
  const tw_node *node = &step->node;
  const tw_conv_geometry plane = tw_conv_geometry_of(node, MAX_GAP);
  const tw_span y = plane.y, x = plane.x;
  const tw_depthwise_weights *p = step->prepared;
  const size_t channels = (size_t)node->out[0]->shape.dims[3], lanes = step->isa->lanes;
  *d = (tw_depthwise){
      .y = y,
      .x = x,
      .channels = channels,
      .type = tw_product_scheme(node) == TW_DYNAMIC_RANGE ? TWITE_I8 : node->in[TW_DATA]->type};
  d->group = tw_conv_filter(node).ins;
  d->copies = tw_conv_filter(node).outs / d->group;
  d->is_stacked = p->is_stacked;
  d->rows_at_once = !d->is_stacked || y.stride > 1 ? 1
                    : d->type == TWITE_F32         ? step->isa->depthwise_squares->rows_at_once
                                                   : 2;
  d->is_whole = !p->is_for_dots && !d->is_stacked &&
                tw_type_in(node->in[TW_DATA]->type, TW_BYTES) &&
                tw_elements(node->out[0]) == channels && tw_span_is_whole(&y) &&
                tw_span_is_whole(&x) && d->copies == 1 && channels % lanes == 0;
  tw_depthwise_row *row = &d->row;
  // Pixels a multiple of 1 KB apart would crowd into a few sets of the cache.
  *row = (tw_depthwise_row){.rows = NULL,
                            .height = (size_t)y.size,
                            .taps = (size_t)x.size,
                            .stride = (size_t)x.stride,
                            .step = (size_t)x.dilation,
                            .pixel_stride = channels % 256 ? channels : channels + 16,
                            .weights = plane.is_turned ? p->turned : p->weights,
                            .width = (size_t)x.out,
                            .channels = channels,
                            .out = NULL,
                            .out_stride = channels,
                            .clamp = node->clamp};
  if (d->is_stacked)
    d->slot_bytes = tw_round_up(
        tw_size_mul(tw_size_add(tw_size_mul((size_t)x.in, channels), lanes), tw_type_size(d->type)),
        TW_ALIGNMENT);
  else if (p->is_for_dots)
    size_planes(d);
  else
    size_lanes(d, lanes);
  d->row_gap = y.stride == 1 && y.size > 1 ? (size_t)y.dilation : 1;
  const int64_t reach = d->row_gap > 1 ? y.size : (y.size - 1) * y.dilation + 1;
  d->slots = (size_t)tw_clamp(reach + (int64_t)d->rows_at_once - 1, 1, y.in ? y.in : 1);
  tw_lay_out(&d->bytes, p->is_for_dots ? row->height * row->taps + TW_DOT_TAPS : row->height + 1,
             sizeof(void *));
  d->ring_at = tw_lay_out(&d->bytes, d->slots + 1, d->slot_bytes);
  if (d->type == TWITE_F32 || d->is_stacked) return;
  d->line_at =
      tw_lay_out(&d->bytes, tw_size_add(tw_size_mul(d->padded_width, channels), TW_PLANE_CHANNELS),
                 tw_type_size(d->type));
  if (p->is_for_dots) return;
  d->sums_at = tw_lay_out(&d->bytes, tw_size_add(tw_size_mul(row->width, row->out_stride), 1),
                          sizeof(int32_t));
}

static unsigned char *slot_at(const tw_depthwise_stream *stream, size_t slot) {
  return stream->scratch + stream->d->ring_at + slot * stream->d->slot_bytes;
}

static size_t slot_of(const tw_depthwise *d, size_t iy) {
  return (d->row_gap > 1 ? iy / d->row_gap : iy) % d->slots;
}

// Integers go from the line to a slot.
static void fill_slot(const tw_depthwise_stream *stream, size_t slot) {
  const tw_depthwise *d = stream->d;
  if (d->plane_bytes) {
    const size_t stride = (size_t)d->x.stride;
    for (size_t phase = 0; phase < stride; phase++)
      stream->step->isa->depthwise_dot->to_planes(&(tw_planing){
          .from = stream->scratch + d->line_at + tw_min(phase, d->padded_width) * d->channels,
          .is_signed = d->type == TWITE_I8,
          .pixels = (d->padded_width + stride - 1 - phase) / stride,
          .channels = d->channels,
          .from_stride = stride * d->channels,
          .to = slot_at(stream, slot) + phase * d->phase_bytes,
          .plane_bytes = d->plane_bytes});
    return;
  }
  stream->step->isa->depthwise->pair_up(&(tw_pairing){.from = stream->scratch + d->line_at,
                                                      .type = d->type,
                                                      .pixels = d->pairs,
                                                      .channels = d->channels,
                                                      .from_stride = d->pair_stride * d->channels,
                                                      .gap = (size_t)d->x.dilation * d->channels,
                                                      .to = (int32_t *)slot_at(stream, slot),
                                                      .to_stride = d->row.pixel_stride});
}

void tw_depthwise_begin(const tw_depthwise_stream *stream, int32_t zero) {
  const tw_depthwise *d = stream->d;
  if (d->is_stacked) {
    if (tw_span_overhangs(&d->y)) memset(slot_at(stream, d->slots), zero, d->slot_bytes);
    return;
  }
  if (d->type == TWITE_F32) {
    const size_t pixel = d->row.pixel_stride * sizeof(float);
    const size_t left = (size_t)d->x.before * pixel, right = left + (size_t)d->x.in * pixel;
    for (size_t slot = 0; slot < d->slots; slot++) {
      if (left) memset(slot_at(stream, slot), 0, left);
      if (tw_span_overhangs(&d->x))
        memset(slot_at(stream, slot) + right, 0, d->padded_width * pixel - right);
    }
    if (tw_span_overhangs(&d->y)) memset(slot_at(stream, d->slots), 0, d->padded_width * pixel);
    return;
  }
  if (!tw_span_overhangs(&d->x) && !tw_span_overhangs(&d->y)) return;
  tw_fill_zeros(&(tw_tensor){.name = "",
                             .type = d->type,
                             .shape = {2, {(int64_t)d->padded_width, (int64_t)d->channels}},
                             .quant = {.count = 1, .scales = NULL, .zero_points = &zero},
                             .data = stream->scratch + d->line_at});
  if (tw_span_overhangs(&d->y)) fill_slot(stream, d->slots);
}

void *tw_depthwise_inlet(const tw_depthwise_stream *stream, size_t iy, size_t *stride) {
  const tw_depthwise *d = stream->d;
  const bool is_float = d->type == TWITE_F32;
  *stride = is_float && !d->is_stacked ? d->row.pixel_stride : d->channels;
  if (d->is_stacked) {
    const size_t slot = slot_of(d, iy);
    return ((void **)stream->scratch)[slot] = slot_at(stream, slot);
  }
  return (is_float ? slot_at(stream, slot_of(d, iy)) : stream->scratch + d->line_at) +
         (size_t)d->x.before * *stride * tw_type_size(d->type);
}

void tw_depthwise_admit(const tw_depthwise_stream *stream, size_t iy) {
  const tw_depthwise *d = stream->d;
  if (d->type != TWITE_F32 && !d->is_stacked) fill_slot(stream, slot_of(d, iy));
}

bool tw_depthwise_borrow(const tw_depthwise_stream *stream, size_t iy, const void *row,
                         const void *limit) {
  const tw_depthwise *d = stream->d;
  const size_t reach =
      (size_t)d->x.in * d->channels + (-d->channels & (stream->step->isa->lanes - 1));
  if (!d->is_stacked || d->copies > 1 ||
      (uintptr_t)limit - (uintptr_t)row < reach * tw_type_size(d->type))
    return false;
  ((const void **)stream->scratch)[slot_of(d, iy)] = row;
  return true;
}

static const unsigned char *window_row(const tw_depthwise_stream *stream, size_t oy, int64_t ky) {
  const tw_depthwise *d = stream->d;
  const int64_t iy = tw_span_at(&d->y, (int64_t)oy, ky);
  return slot_at(stream, tw_span_holds(&d->y, iy) ? slot_of(d, (size_t)iy) : d->slots);
}

static void emit_dots(const tw_depthwise_stream *stream, size_t oy, void *out) {
  const tw_depthwise *d = stream->d;
  const tw_depthwise_weights *p = stream->step->prepared;
  const void **taps = (const void **)stream->scratch;
  const size_t width = (size_t)d->x.size, stride = (size_t)d->x.stride;
  size_t count = 0;
  for (int64_t ky = 0; ky < d->y.size; ky++) {
    const unsigned char *pixel = window_row(stream, oy, ky);
    for (size_t kx = 0, phase = 0; kx < width; kx++, phase += (size_t)d->x.dilation) {
      for (; phase >= stride; phase -= stride) pixel += TW_PLANE_CHANNELS;
      taps[count++] = pixel + phase * d->phase_bytes;
    }
  }
  for (size_t spare = count; spare % TW_DOT_TAPS; spare++) taps[spare] = taps[0];
  stream->step->isa->depthwise_dot->multiply(&(tw_dot_row){.taps = taps,
                                                           .tap_count = count,
                                                           .plane_bytes = d->plane_bytes,
                                                           .weights = p->weights,
                                                           .width = (size_t)d->x.out,
                                                           .channels = d->channels,
                                                           .out = out},
                                             &p->requantizer.bytes);
}

// With a dilation, the pixels that are so far apart form a row of their own.
static void emit_stacks(const tw_depthwise_stream *stream, size_t oy, unsigned char *out,
                        unsigned char *second) {
  const tw_depthwise *d = stream->d;
  const tw_depthwise_weights *p = stream->step->prepared;
  const int64_t gap = d->x.dilation, height = d->y.size + (second != NULL);
  const size_t pixel = d->channels * tw_type_size(d->type);
  const unsigned char *rows[TW_MOST_STACKED_ROWS] = {0};
  for (int64_t ky = 0; ky < height; ky++) {
    const int64_t iy = tw_span_at(&d->y, (int64_t)oy, ky);
    rows[ky] = tw_span_holds(&d->y, iy) ? ((const void **)stream->scratch)[slot_of(d, (size_t)iy)]
                                        : slot_at(stream, d->slots);
  }
  tw_stacked_rows call = {.size = (size_t)d->x.size,
                          .stride = (size_t)d->x.stride,
                          .is_signed = d->type == TWITE_I8,
                          .has_halves = p->has_halves,
                          .weights = p->weights,
                          .channels = d->channels,
                          .pixel_bytes = pixel * (size_t)gap,
                          .first = (ptrdiff_t)-d->x.before,
                          .in_width = (size_t)d->x.in,
                          .width = (size_t)d->x.out,
                          .padding = tw_zero_point(stream->step->node.in[TW_DATA])};
  for (int64_t phase = 0, start = 0; phase < gap && phase < d->x.out; phase++) {
    if (gap > 1) {
      start = ((phase - d->x.before) % gap + gap) % gap;
      call.first = (ptrdiff_t)((phase - d->x.before - start) / gap);
      call.in_width = (size_t)((d->x.in - start + gap - 1) / gap);
      call.width = (size_t)((d->x.out - phase + gap - 1) / gap);
    }
    for (int64_t ky = 0; ky <= d->y.size; ky++)
      call.rows[ky] = rows[ky < height ? ky : 0] + (call.in_width ? (size_t)start * pixel : 0);
    call.out[0] = out + (size_t)phase * pixel;
    call.out[1] = (second ? second : out) + (size_t)phase * pixel;
    if (d->type == TWITE_F32)
      stream->step->isa->depthwise_squares->multiply(&call, d->group, d->row.clamp);
    else
      stream->step->isa->depthwise_stacks->multiply(&call, &p->requantizer.bytes);
  }
}

void tw_depthwise_emit(const tw_depthwise_stream *stream, size_t oy, void *out, void *second) {
  const tw_depthwise *d = stream->d;
  if (d->is_stacked) {
    emit_stacks(stream, oy, out, second);
    return;
  }
  if (d->plane_bytes) {
    emit_dots(stream, oy, out);
    return;
  }
  const tw_depthwise_routines *routines = stream->step->isa->depthwise;
  const void **rows = (const void **)stream->scratch;
  for (int64_t ky = 0; ky < d->y.size; ky++) rows[ky] = window_row(stream, oy, ky);
  tw_depthwise_row row = d->row;
  row.rows = rows;
  if (d->type == TWITE_F32) {
    row.out = out;
    routines->floats(&row);
    return;
  }
  row.out = stream->scratch + d->sums_at;
  routines->pairs(&row);
  tw_requantizer_run(&((const tw_depthwise_weights *)stream->step->prepared)->requantizer, 0,
                     &(tw_sums){.sums = row.out,
                                .stride = row.out_stride,
                                .rows = row.width,
                                .columns = d->channels,
                                .out = out,
                                .out_stride = d->channels},
                     &(tw_requantizer_rows){.quants = &stream->quant});
}

void tw_depthwise_run_whole(const tw_depthwise_stream *stream, const void *in, void *out) {
  const tw_depthwise *d = stream->d;
  int32_t *sums = (int32_t *)(stream->scratch + d->sums_at);
  stream->step->isa->depthwise->whole(&d->row, in, (size_t)d->x.in, d->type == TWITE_I8, sums);
  tw_requantizer_run_row(&((const tw_depthwise_weights *)stream->step->prepared)->requantizer, sums,
                         d->channels, NULL, out);
}
