#include "cpu/conv/planar_filter.h"

#include "base/arith.h"

#include <string.h>

tw_planar_filter tw_planar_filter_of(const tw_node *node) {
  const tw_window *window = &((const tw_conv_attrs *)node->attrs)->window;
  tw_planar_filter f = {.stored = tw_conv_filter(node),
                        .is_transposed = node->op == &tw_op_conv_transpose,
                        .phase_count = 1,
                        .is_even = true};
  size_t depth = f.stored.ins;
  for (int axis = 0; axis < TW_MAX_SPATIAL; axis++) {
    const int own = axis - (TW_MAX_SPATIAL - window->rank);
    f.phases[axis] = f.is_transposed && own >= 0 ? (size_t)window->stride[own] : 1;
    f.taps[axis] = tw_div_up(f.stored.size[axis], f.phases[axis]);
    f.is_even &= f.stored.size[axis] % f.phases[axis] == 0;
    f.phase_count = tw_size_mul(f.phase_count, f.phases[axis]);
    depth *= f.taps[axis];
  }
  f.row_length = depth + 1;
  return f;
}

size_t tw_planar_filter_bytes(const tw_planar_filter *f) {
  return tw_size_mul(tw_size_mul(f->stored.groups * f->stored.outs, f->phase_count),
                     tw_size_mul(f->row_length, sizeof(float)));
}

// Which of the stored filter's taps along an axis this is. A transposed one's run backwards.
static size_t stored_tap(const tw_planar_filter *f, int axis, size_t phase, size_t tap) {
  return f->is_transposed ? phase + (f->taps[axis] - 1 - tap) * f->phases[axis] : tap;
}

tw_phase tw_phase_at(const tw_planar_filter *f, size_t index) {
  tw_phase phase = {.taps = 1};
  for (int axis = TW_MAX_SPATIAL - 1; axis >= 0; axis--) {
    if (index) {
      phase.number[axis] = index % f->phases[axis];
      index /= f->phases[axis];
    }
    phase.first_tap[axis] = stored_tap(f, axis, phase.number[axis], 0) >= f->stored.size[axis];
    phase.taps *= f->taps[axis] - phase.first_tap[axis];
  }
  return phase;
}

static float weight_at(const tw_tensor *weights, size_t index) {
  if (tw_stored_type(weights) != TWITE_F32) return (float)tw_float_at(weights, index);
  float value;
  memcpy(&value, (const char *)weights->data + index * sizeof value, sizeof value);
  return value;
}

// `first` is the stored index of the output channel's first weight.
static void pack_row(const tw_tensor *weights, const tw_planar_filter *f, const tw_phase *phase,
                     size_t first, float *to) {
  const tw_filter *s = &f->stored;
  for (size_t z = phase->first_tap[0]; z < f->taps[0]; z++)
    for (size_t y = phase->first_tap[1]; y < f->taps[1]; y++) {
      const size_t line = stored_tap(f, 0, phase->number[0], z) * s->size[1] +
                          stored_tap(f, 1, phase->number[1], y);
      for (size_t x = phase->first_tap[2]; x < f->taps[2]; x++, to++) {
        const size_t tap = line * s->size[2] + stored_tap(f, 2, phase->number[2], x);
        for (size_t in = 0; in < s->ins; in++)
          to[in * phase->taps] =
              weight_at(weights, first + tap * s->tap_stride + in * s->in_stride);
      }
    }
}

void tw_planar_pack(const tw_node *node, const tw_planar_filter *f, float *rows) {
  const tw_filter *s = &f->stored;
  const tw_tensor *bias = node->in[TW_BIAS];
  for (size_t group = 0; group < s->groups; group++)
    for (size_t index = 0; index < f->phase_count; index++) {
      const tw_phase phase = tw_phase_at(f, index);
      for (size_t out = 0; out < s->outs; out++, rows += f->row_length) {
        rows[0] = bias ? weight_at(bias, group * s->outs + out) : 0;
        pack_row(node->in[TW_WEIGHTS], f, &phase, group * s->group_stride + out * s->out_stride,
                 rows + 1);
      }
    }
}
