#include "ops/elementwise/unary_quantized.h"

#include "ops/quantized.h"

#include <stdlib.h>

void tw_sample_curve(const tw_node *node, tw_sampled_fn *function, tw_curve *curve) {
  const tw_tensor *in = node->in[0], *out = node->out[0];
  const float first = tw_scale(in) * (float)(INT16_MIN - tw_zero_point(in));
  const float last = tw_scale(in) * (float)(INT16_MAX - tw_zero_point(in));
  const float piece = (last - first) / 512, zero = (float)tw_zero_point(out);
  const float steps =
      65536 / (tw_scale(out) * (INT16_MAX - zero) - tw_scale(out) * (INT16_MIN - zero));
  float here = function(node, first) * steps + zero;
  for (int i = 0; i < 512; i++) {
    const float halfway = function(node, first + (float)i * piece + piece / 2) * steps + zero;
    const float next = function(node, first + (float)(i + 1) * piece) * steps + zero;
    curve->knots[i] = tw_curve_knot(here, halfway, (next + roundf(here)) / 2);
    here = next;
  }
  curve->knots[512] = tw_curve_knot(function(node, last) * steps + zero, 0, 0);
}

void tw_quantized_sampled(const tw_node *node, tw_sampled_fn *function) {
  const tw_tensor *in = node->in[0], *out = node->out[0];
  if (in->type == TWITE_I16) {
    tw_curve curve;
    tw_sample_curve(node, function, &curve);
    for (size_t i = 0, count = tw_elements(out); i < count; i++)
      tw_set_int(out, i, tw_curve_at(&curve, (int32_t)tw_int_at(in, i)));
    return;
  }
  const float steps = 1 / tw_scale(out);
  for (size_t i = 0, count = tw_elements(out); i < count; i++)
    tw_set_steps(out, i, tw_whole(roundf(function(node, (float)tw_real_at(in, i)) * steps)));
}

void tw_quantized_bent(const tw_node *node, float slope, tw_range clamp) {
  const tw_tensor *in = node->in[0], *out = node->out[0];
  const tw_factor above = tw_factor_of((double)tw_scale(in) / tw_scale(out));
  const tw_factor below = tw_factor_of((double)tw_scale(in) * slope / tw_scale(out));
  const tw_int_range range = tw_quantized_range(out, clamp);
  for (size_t i = 0, count = tw_elements(out); i < count; i++) {
    const int32_t x = tw_steps_at(in, i);
    const int64_t y = (int64_t)tw_rescale_shifted(x, x < 0 ? below : above, 0) + tw_zero_point(out);
    tw_set_int(out, i, tw_clamp(y, range.low, range.high));
  }
}

void tw_quantized_abs(const tw_node *node) {
  const tw_tensor *in = node->in[0], *out = node->out[0];
  const tw_factor factor = tw_factor_of((double)tw_scale(in) / tw_scale(out));
  for (size_t i = 0, count = tw_elements(out); i < count; i++)
    tw_set_steps(out, i, tw_rescale_shifted(abs(tw_steps_at(in, i)), factor, 0));
}

// It truncates, where the others round.
void tw_quantized_sqrt(const tw_node *node) {
  const tw_tensor *in = node->in[0], *out = node->out[0];
  for (size_t i = 0, count = tw_elements(out); i < count; i++)
    tw_set_steps(out, i, tw_whole(sqrtf(fmaxf((float)tw_real_at(in, i), 0)) / tw_scale(out)));
}

void tw_quantized_rsqrt(const tw_node *node) {
  enum { FRACTION = 20 };
  const tw_tensor *in = node->in[0], *out = node->out[0];
  const tw_factor factor = tw_factor_of(1.0 / (sqrtf(tw_scale(in)) * tw_scale(out)));
  for (size_t i = 0, count = tw_elements(out); i < count; i++) {
    const int32_t x = tw_steps_at(in, i), y = tw_rescale_shifted(1, tw_fixed_rsqrt(x), FRACTION);
    tw_set_steps(out, i, x > 0 ? tw_rescale_shifted(y, factor, -FRACTION) : INT32_MAX);
  }
}

static tw_factor narrow_factor(float real) {
  const tw_factor wide = tw_factor_of(real);
  return (tw_factor){(int32_t)tw_saturate(tw_round_shift(wide.multiplier, 16), TWITE_I16),
                     wide.shift};
}

static int32_t shift_q15(int32_t x, int shift) {
  if (shift <= 0) return tw_round_shift(x, -shift);
  return (int32_t)tw_saturate(x * ((int64_t)1 << shift), TWITE_I16);
}

// x times a ramp from 0 at −3 to 1 at 3, all in 16 bits.
void tw_quantized_hard_swish(const tw_node *node) {
  const tw_tensor *in = node->in[0], *out = node->out[0];
  const float fine_scale = tw_scale(in) / 128;
  const tw_factor to_output = narrow_factor(fine_scale / tw_scale(out));
  const tw_factor to_thirds = narrow_factor(fine_scale / (3.0F / 32768));
  const int early_shift = to_thirds.shift > 0 ? to_thirds.shift - 1 : 0;
  for (size_t i = 0, count = tw_elements(out); i < count; i++) {
    if (to_output.shift > 0) { // The output's steps are finer than those 16 bits.
      tw_set_real(out, i, tw_hard_swish(tw_real_at(in, i)));
      continue;
    }
    const int32_t x = tw_steps_at(in, i) * 128;
    const int32_t third = tw_fixed_mul(16, shift_q15(x, early_shift), to_thirds.multiplier);
    const int32_t ramp = (shift_q15(third, to_thirds.shift - early_shift) + 32768) >> 1;
    const int32_t product = ramp * tw_fixed_mul(16, x, to_output.multiplier) / 32768;
    tw_set_steps(out, i, shift_q15(product, to_output.shift));
  }
}

static bool near_power_of_two(float scale, int power) {
  return fabs(log2((double)scale) - power) < 1e-3;
}

bool tw_gives_q15(const tw_node *node) {
  const tw_tensor *in = node->in[0], *out = node->out[0];
  return in->type == TWITE_I16 && !tw_zero_point(in) && !tw_zero_point(out) &&
         near_power_of_two(tw_scale(out), -15);
}

// 2^16 × logistic(x) at each 24th, raised by half of its chord's sag. The last stands for 1.
static void logistic_knots(uint16_t knots[256]) {
  const double half_piece = 0.9793821813312401; // exp(−1/48)
  double decay = 1;
  for (int i = 0; i < 255; i++, decay *= half_piece * half_piece) {
    const double here = 65536 / (1 + decay), halfway = 65536 / (1 + decay * half_piece);
    const double next = 65536 / (1 + decay * half_piece * half_piece);
    knots[i] = (uint16_t)(here + (halfway - (here + next) / 2) / 2 + 0.5);
  }
  knots[255] = UINT16_MAX;
}

void tw_make_sigmoid_curve(const tw_node *node, bool is_tanh, tw_sigmoid_curve *curve) {
  const tw_tensor *in = node->in[0];
  double multiplier = tw_scale(in) * 12288.0;
  if (near_power_of_two(tw_scale(in), -12)) multiplier = 3;
  if (is_tanh && near_power_of_two(tw_scale(in), -11)) multiplier = 6;
  int shift = 0;
  for (; multiplier <= 32767.0 / 2 && shift <= 30; shift++) multiplier *= 2;
  *curve =
      (tw_sigmoid_curve){.multiplier = tw_whole(multiplier), .shift = shift, .is_tanh = is_tanh};
  logistic_knots(curve->knots);
}

int64_t tw_sigmoid_at(const tw_sigmoid_curve *curve, int64_t stored) {
  const uint16_t *knots = curve->knots;
  const int bits = curve->is_tanh ? 8 : 9, drop = curve->is_tanh ? 8 : 10;
  const int32_t one = 1 << (16 + bits), top = curve->is_tanh ? 0xFFFF << 8 : 0x7FFF << 10;
  const int64_t x = (stored * curve->multiplier + (1LL << curve->shift >> 1)) >> curve->shift;
  const int64_t size = x < 0 ? -x : x, piece = size >> bits, along = size & ((1 << bits) - 1);
  const int64_t upper =
      piece >= 255 ? top : (knots[piece] << bits) + along * (knots[piece + 1] - knots[piece]);
  const int64_t y = (x >= 0 ? upper : one - upper - 1) - (curve->is_tanh ? one / 2 : 0);
  return (y + (1 << (drop - 1))) >> drop;
}

void tw_q15_sigmoid(const tw_node *node, bool is_tanh) {
  tw_sigmoid_curve curve;
  tw_make_sigmoid_curve(node, is_tanh, &curve);
  for (size_t i = 0, count = tw_elements(node->out[0]); i < count; i++)
    tw_set_steps(node->out[0], i, tw_sigmoid_at(&curve, tw_int_at(node->in[0], i)));
}
