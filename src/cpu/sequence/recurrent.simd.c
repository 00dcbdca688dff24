#include "cpu/sequence/recurrent.h"

#include "cpu/gemm/gemv_f32.h"
#include "cpu/simd/math.h"
#include "ops/sequence/cell_attrs.h"

static void pack(const void *rows, size_t count, const tw_gate_matrix *m, size_t first) {
  const size_t depth = m->depth;
  for (size_t c = 0; c < count; c += LANES) {
    const size_t start = (first + c) / PANEL * PANEL, width = tw_min(PANEL, m->columns - start);
    float *to = m->panels + start * depth + (first + c - start);
    for (size_t k = 0; k < depth; k += LANES) {
      vf32 square[LANES] = {{0}};
      for (size_t i = 0; i < LANES && c + i < count; i++)
        square[i] = (vf32)vi8_load_up_to((const char *)rows + ((c + i) * depth + k) * sizeof(float),
                                         (depth - k) * sizeof(float));
      vf32_transpose(square);
      for (size_t i = 0; i < LANES && k + i < depth; i++)
        vf32_store(to + (k + i) * width, square[i]);
    }
  }
}

TW_INLINE void gemv_of(const size_t vectors, const float *row, const tw_gate_matrix *m,
                       size_t first, float *out) {
  tile_sums sum;
  clear_chains(vectors, sum);
  add_chains(load_f32, vectors, row, m->depth, (const unsigned char *)m->panels, first * m->depth,
             NULL, sum);
  TW_UNROLLED (size_t v = 0; v < vectors; v++) {
    const vf32 total = total_of_chains(sum, v);
    vf32_store(out + v * LANES, m->bias ? total + vf32_load(m->bias + first + v * LANES) : total);
  }
}

static void gemv(const float *row, const tw_gate_matrix *m, size_t first, float *out) {
  TW_UNROLLED (size_t vectors = 1; vectors <= TILE_VECTORS; vectors++)
    if (vectors == vectors_for(m->columns - first)) gemv_of(vectors, row, m, first, out);
}

TW_INLINE vf32 gate_sum(const tw_gate_sums *s, size_t gate, size_t at) {
  return vf32_load(s->from_input + gate * s->padded + at) +
         vf32_load(s->from_state + gate * s->padded + at);
}

static void lstm(const tw_gate_sums *given) {
  const tw_gate_sums s = *given;
  const vf32 low = vf32_splat(s.clamp.low), high = vf32_splat(s.clamp.high);
  // In two loops, as the CPU overlaps short ones better.
  for (size_t at = 0; at < s.cells; at += LANES) {
    const vf32 admitted =
        vf32_logistic(gate_sum(&s, TW_INPUT_GATE, at)) * vf32_tanh(gate_sum(&s, TW_CELL_GATE, at));
    const vf32 memory = vf32_fma(vf32_load(s.memory + at),
                                 vf32_logistic(gate_sum(&s, TW_FORGET_GATE, at)), admitted);
    vf32_store(s.memory + at, vf32_clamp(memory, low, high));
  }
  for (size_t at = 0; at < s.cells; at += LANES)
    vf32_store(s.state + at, vf32_tanh(vf32_load(s.memory + at)) *
                                 vf32_logistic(gate_sum(&s, TW_OUTPUT_GATE, at)));
}

enum { UPDATE, RESET, CANDIDATE };

static void gru(const tw_gate_sums *given, bool is_reset) {
  const tw_gate_sums s = *given;
  for (size_t at = 0; at < s.cells; at += LANES) {
    const vf32 keep = vf32_logistic(gate_sum(&s, UPDATE, at));
    vf32 recurrent = vf32_load(s.from_state + CANDIDATE * s.padded + at);
    if (!is_reset) recurrent *= vf32_logistic(gate_sum(&s, RESET, at));
    const vf32 candidate =
        vf32_tanh(vf32_load(s.from_input + CANDIDATE * s.padded + at) + recurrent);
    vf32_store(s.state + at, vf32_fma(candidate, 1 - keep, vf32_load(s.state + at) * keep));
  }
}

static void reset(const tw_gate_sums *s, float *out) {
  for (size_t at = 0; at < s->cells; at += LANES)
    vf32_store(out + at, vf32_load(s->state + at) * vf32_logistic(gate_sum(s, RESET, at)));
}

static void rnn(const tw_gate_sums *s, bool has_tanh) {
  for (size_t at = 0; at < s->cells; at += LANES) {
    const vf32 sum = gate_sum(s, 0, at);
    vf32_store(s->state + at,
               has_tanh ? vf32_tanh(sum)
                        : vf32_clamp(sum, vf32_splat(s->clamp.low), vf32_splat(s->clamp.high)));
  }
}

const struct tw_recurrent_routines TW_ISA(recurrent) = {
    .pack = pack, .gemv = gemv, .lstm = lstm, .gru = gru, .rnn = rnn, .reset = reset};
