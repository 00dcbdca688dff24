// Recurrent layers. Each finds its state and memory in place, and updates them there.
#pragma once

#include "base.h"

// A gate's matrices are [cells][features] and [cells][outputs].
typedef struct mc_gate {
  const void *weights, *recurrent, *biases, *peephole;
  tw_factor from_input, from_state, from_memory;
} mc_gate;

// An LSTM's gates admit, keep, propose and show. The other layers have only the first.
typedef struct mc_cell {
  mc_place in, out, state, memory;
  uint32_t scratch;
  int32_t steps, batch, features, cells, outputs, length; // The last is an SVDF's filters'.
  bool batch_first, backward, resets_first;
  mc_gate gates[4], projection;
  const float *recurrent_biases;
  float (*gate_function)(float), (*candidate_function)(float), (*memory_function)(float);
  float memory_limit, projection_limit;
  int32_t in_zero, hidden_zero, memory_whole;
  mc_result to_state, to_memory, to_output;
  mc_type tap_type;
  tw_factor to_hidden;
} mc_cell;

// Runs `step` for each step of each item of the batch, whose values have `size` bytes.
MC_INLINE void mc_recur(const mc_cell *p, uint8_t *arena, int32_t size, int32_t memory_size,
                        void (*step)(const mc_cell *p, const void *in, void *state, void *memory,
                                     void *scratch)) {
  for (int32_t item = 0; item < p->batch; item++) {
    uint8_t *state = mc_start(&p->state, arena) + item * p->outputs * size;
    uint8_t *memory = mc_start(&p->memory, arena) + item * p->cells * memory_size;
    for (int32_t nth = 0; nth < p->steps; nth++) {
      const int32_t time = p->backward ? p->steps - 1 - nth : nth;
      const int32_t row = p->batch_first ? item * p->steps + time : time * p->batch + item;
      step(p, mc_start(&p->in, arena) + row * p->features * size, state, memory,
           arena + p->scratch);
      memcpy(mc_start(&p->out, arena) + row * p->outputs * size, state,
             (size_t)p->outputs * (size_t)size);
    }
  }
}

static inline float mc_dot(const void *weights, int32_t row, const mc_f32 *x, int32_t count) {
  const float *w = (const float *)weights + row * count;
  float sum = 0;
  for (int32_t k = 0; k < count; k++) sum += w[k] * x[k];
  return sum;
}

MC_INLINE float mc_bias(const void *biases, int32_t index) {
  return biases ? ((const float *)biases)[index] : 0;
}

static inline float mc_gate_sum(const mc_cell *p, const mc_gate *gate, int32_t i, const void *in,
                                const void *state, float memory) {
  const float sum = mc_bias(gate->biases, i) + mc_dot(gate->weights, i, in, p->features) +
                    mc_dot(gate->recurrent, i, state, p->outputs);
  return gate->peephole ? sum + mc_bias(gate->peephole, i) * memory : sum;
}

static inline void mc_rnn_step(const mc_cell *p, const void *in, void *state, void *memory,
                               void *scratch) {
  (void)memory;
  for (int32_t i = 0; i < p->cells; i++)
    ((mc_f32 *)scratch)[i] = p->candidate_function(mc_gate_sum(p, p->gates, i, in, state, 0));
  memcpy(state, scratch, (size_t)p->cells * sizeof(float));
}

MC_KERNEL void mc_rnn(const mc_cell *p, uint8_t *arena) { mc_recur(p, arena, 4, 0, mc_rnn_step); }

// The rows of its weights are those of the update, the reset and the candidate.
static inline void mc_gru_step(const mc_cell *p, const void *in, void *state, void *memory,
                               void *scratch) {
  const int32_t width = p->outputs;
  const mc_gate *gate = p->gates;
  mc_f32 *before = state, *keep = scratch, *reset = keep + width, *after = reset + width;
  (void)memory;
  for (int32_t i = 0; i < 2 * width; i++)
    keep[i] =
        p->gate_function(mc_gate_sum(p, gate, i, in, state, 0) + mc_bias(p->recurrent_biases, i));
  for (int32_t i = 0; p->resets_first && i < width; i++) reset[i] *= before[i];
  for (int32_t i = 0, row = 2 * width; i < width; i++, row++) {
    const float recalled = mc_bias(p->recurrent_biases, row) +
                           mc_dot(gate->recurrent, row, p->resets_first ? reset : before, width);
    const float sum = mc_bias(gate->biases, row) + mc_dot(gate->weights, row, in, p->features) +
                      (p->resets_first ? 1 : reset[i]) * recalled;
    after[i] = before[i] * keep[i] + p->candidate_function(sum) * (1 - keep[i]);
  }
  memcpy(state, after, (size_t)width * sizeof(float));
}

MC_KERNEL void mc_gru(const mc_cell *p, uint8_t *arena) { mc_recur(p, arena, 4, 0, mc_gru_step); }

static inline void mc_lstm_step(const mc_cell *p, const void *in, void *state, void *memory,
                                void *scratch) {
  const mc_gate *gates = p->gates, *projection = &p->projection;
  mc_f32 *cells = memory, *hidden = scratch, *out = state;
  for (int32_t i = 0; i < p->cells; i++) {
    const float keep = p->gate_function(mc_gate_sum(p, gates + 1, i, in, state, cells[i]));
    const float admit =
        gates->weights ? p->gate_function(mc_gate_sum(p, gates, i, in, state, cells[i])) : 1 - keep;
    const float candidate =
        p->candidate_function(mc_gate_sum(p, gates + 2, i, in, state, cells[i]));
    cells[i] =
        mc_clamp_float(cells[i] * keep + candidate * admit, -p->memory_limit, p->memory_limit);
    hidden[i] = p->memory_function(cells[i]) *
                p->gate_function(mc_gate_sum(p, gates + 3, i, in, state, cells[i]));
  }
  for (int32_t i = 0; i < p->outputs; i++)
    out[i] = !projection->weights
                 ? hidden[i]
                 : mc_clamp_float(mc_bias(projection->biases, i) +
                                      mc_dot(projection->weights, i, hidden, p->cells),
                                  -p->projection_limit, p->projection_limit);
}

MC_KERNEL void mc_lstm(const mc_cell *p, uint8_t *arena) { mc_recur(p, arena, 4, 4, mc_lstm_step); }

MC_KERNEL void mc_svdf(const mc_cell *p, uint8_t *arena) {
  const mc_f32 *in = (void *)mc_start(&p->in, arena);
  mc_f32 *out = (void *)mc_start(&p->out, arena), *state = (void *)mc_start(&p->state, arena);
  const int32_t rank = p->cells / p->outputs;
  memmove(state, state + 1, (size_t)(p->batch * p->cells * p->length - 1) * sizeof(float));
  for (int32_t i = 0; i < p->batch * p->outputs; i++) {
    const int32_t unit = i % p->outputs;
    float sum = mc_bias(p->gates->biases, unit);
    for (int32_t filter = unit * rank; filter < (unit + 1) * rank; filter++, state += p->length) {
      state[p->length - 1] =
          mc_dot(p->gates->weights, filter, in + i / p->outputs * p->features, p->features);
      sum += mc_dot(p->gates->recurrent, filter, state, p->length);
    }
    out[i] = p->candidate_function(sum);
  }
}

// It wraps, as the bias may be any number.
static inline int32_t mc_dot_bytes(const void *weights, const void *biases, int32_t row,
                                   const int8_t *x, int32_t zero, int32_t count) {
  const int8_t *w = (const int8_t *)weights + row * count;
  uint32_t sum = biases ? (uint32_t)((const int32_t *)biases)[row] : 0;
  for (int32_t k = 0; k < count; k++) sum += (uint32_t)(w[k] * (x[k] - zero));
  return (int32_t)sum;
}

MC_INLINE int32_t mc_add_to_word(int32_t word, int32_t x, tw_factor factor) {
  return (int32_t)tw_clamp((int64_t)word + tw_rescale(x, factor), INT16_MIN, INT16_MAX);
}

// In Q3.
MC_KERNEL int32_t mc_gate_word(const mc_cell *p, const mc_gate *gate, int32_t i, const void *in,
                               const void *state, int32_t memory) {
  const int32_t x = mc_dot_bytes(gate->weights, gate->biases, i, in, p->in_zero, p->features);
  const int32_t h = mc_dot_bytes(gate->recurrent, NULL, i, state, p->to_state.zero, p->outputs);
  const int32_t sum = mc_add_to_word(mc_add_to_word(0, x, gate->from_input), h, gate->from_state);
  if (!gate->peephole) return sum;
  return mc_add_to_word(sum, ((const int16_t *)gate->peephole)[i] * memory, gate->from_memory);
}

MC_KERNEL int32_t mc_logistic_word(int32_t x) { return tw_fixed_logistic(x); }

MC_KERNEL int32_t mc_tanh_word(int32_t x, int whole) { return tw_fixed_tanh(x, whole); }

static inline void mc_lstm_int8_step(const mc_cell *p, const void *in, void *state, void *memory,
                                     void *scratch) {
  const mc_gate *gates = p->gates, *projection = &p->projection;
  const mc_result to_hidden = {MC_INT8, p->hidden_zero, INT8_MIN, INT8_MAX};
  mc_i16 *cells = memory;
  for (int32_t i = 0; i < p->cells; i++) {
    const int32_t keep = mc_logistic_word(mc_gate_word(p, gates + 1, i, in, state, cells[i]));
    const int32_t admit = gates->weights
                              ? mc_logistic_word(mc_gate_word(p, gates, i, in, state, cells[i]))
                              : INT16_MAX - keep;
    const int32_t candidate = mc_tanh_word(mc_gate_word(p, gates + 2, i, in, state, cells[i]), 3);
    mc_store_steps(&p->to_memory, memory, i,
                   tw_round_shift(keep * cells[i], 15) +
                       tw_round_shift(admit * candidate, 15 + p->memory_whole));
    const int32_t show = mc_logistic_word(mc_gate_word(p, gates + 3, i, in, state, cells[i]));
    mc_store_steps(&to_hidden, scratch, i,
                   tw_rescale(show * mc_tanh_word(cells[i], p->memory_whole), p->to_hidden));
  }
  if (!projection->weights) memcpy(state, scratch, (size_t)p->cells);
  for (int32_t i = 0; projection->weights && i < p->outputs; i++) {
    const int32_t sum =
        mc_dot_bytes(projection->weights, projection->biases, i, scratch, p->hidden_zero, p->cells);
    mc_store_steps(&p->to_state, state, i, tw_rescale(sum, projection->from_input));
  }
}

MC_KERNEL void mc_lstm_int8(const mc_cell *p, uint8_t *arena) {
  mc_recur(p, arena, 1, 2, mc_lstm_int8_step);
}

MC_KERNEL void mc_svdf_int8(const mc_cell *p, uint8_t *arena) {
  const int8_t *in = (void *)mc_start(&p->in, arena);
  uint8_t *state = mc_start(&p->state, arena);
  const mc_gate *gate = p->gates;
  const int32_t span = p->cells / p->outputs * p->length, filters = p->batch * p->cells;
  const size_t size = p->to_state.type == MC_INT16 ? 2 : 1;
  memmove(state, state + size, (size_t)(filters * p->length - 1) * size);
  for (int32_t i = 0; i < filters; i++) {
    const int32_t sum = mc_dot_bytes(gate->weights, NULL, i % p->cells,
                                     in + i / p->cells * p->features, p->in_zero, p->features);
    mc_store_steps(&p->to_state, state, (i + 1) * p->length - 1, tw_rescale(sum, gate->from_input));
  }
  for (int32_t i = 0; i < p->batch * p->outputs; i++) {
    const int32_t unit = i % p->outputs;
    int64_t sum = gate->biases ? ((const int32_t *)gate->biases)[unit] : 0;
    for (int32_t k = 0; k < span; k++)
      sum += (int64_t)(mc_load(p->to_state.type, state, i * span + k) - p->to_state.zero) *
             mc_load(p->tap_type, gate->recurrent, unit * span + k);
    mc_store_steps(&p->to_output, mc_start(&p->out, arena), i,
                   tw_rescale((int32_t)sum, gate->from_state));
  }
}
