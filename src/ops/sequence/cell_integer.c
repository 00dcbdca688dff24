// Recurrent layers on 8-bit values with 16-bit gates. Factors are worked out in float.
#include "ops/sequence/cell.h"

#include "ops/fixed_math.h"

#include <string.h>

static int16_t to_word(int64_t x) { return (int16_t)tw_clamp(x, INT16_MIN, INT16_MAX); }

static int32_t bias_at(const tw_tensor *bias, size_t index) {
  return bias ? ((const int32_t *)bias->data)[index] : 0;
}

static int32_t wrapping_sum(int32_t a, int32_t b) { return (int32_t)((uint32_t)a + (uint32_t)b); }

static void multiply(const tw_cell *cell, size_t slot, const int8_t *in, int32_t zero, size_t rows,
                     int32_t *out) {
  for (size_t row = 0; row < rows; row++) cell->zeros[row] = zero;
  cell->math->multiply(cell->math->context, slot, in, cell->zeros, rows, out);
}

typedef struct lstm {
  const tw_cell *cell;
  const tw_tensor *state;
  int16_t *memory;
  int memory_whole; // Bits before the point.
  struct {
    tw_factor input, recurrent, peephole, norm;
  } factors[TW_GATES];
  tw_factor to_hidden, to_output;
} lstm;

static lstm start_lstm(const tw_cell *cell) {
  tw_tensor *const *in = cell->node->in;
  const tw_tensor *state = cell->node->out[TW_CELL_STATE];
  const tw_tensor *memory = cell->node->out[TW_CELL_MEMORY];
  const int power = (int)round(log2((double)tw_scale(memory)));
  const float hidden_scale = cell->attrs->hidden_scale;
  lstm layer = {.cell = cell,
                .state = state,
                .memory = memory->data,
                .memory_whole = 15 + power,
                .to_hidden = tw_factor_of((float)(0x1p-30 / hidden_scale))};
  if (in[TW_CELL_PROJECTION])
    layer.to_output =
        tw_factor_of(tw_scale(in[TW_CELL_PROJECTION]) * hidden_scale / tw_scale(state));
  for (size_t gate = 0; gate < TW_GATES; gate++) {
    if (!in[TW_CELL_WEIGHTS + gate]) continue;
    const tw_tensor *peephole = in[TW_CELL_PEEPHOLE + gate], *gain = in[TW_CELL_NORM + gate];
    const float scale = gain ? cell->attrs->gate_scales[gate] : 0x1p-12F;
    layer.factors[gate].input =
        tw_factor_of(tw_scale(in[TW_CELL_WEIGHTS + gate]) * tw_scale(in[TW_CELL_X]) / scale);
    layer.factors[gate].recurrent =
        tw_factor_of(tw_scale(in[TW_CELL_RECURRENT + gate]) * tw_scale(state) / scale);
    if (peephole)
      layer.factors[gate].peephole = tw_factor_of(ldexpf(tw_scale(peephole), power) / scale);
    if (gain) layer.factors[gate].norm = tw_factor_of(tw_scale(gain) * 0x1p12);
  }
  return layer;
}

// To Q3. The mean and the normalised values carry ten more bits.
static void normalize(const lstm *layer, size_t gate, int16_t *values) {
  const tw_tensor *gain = layer->cell->node->in[TW_CELL_NORM + gate];
  const tw_tensor *bias = layer->cell->node->in[TW_CELL_BIAS + gate];
  const int64_t count = (int64_t)layer->cell->cells;
  int64_t sum = 0, squares = 0;
  for (int64_t i = 0; i < count; i++) {
    sum += values[i];
    squares += (int64_t)values[i] * values[i];
  }
  const int64_t mean = sum * 1024 / count;
  int64_t variance = (squares * ((1 << 20) / count) - mean * mean) / (1 << 20);
  if (variance < 1) variance = tw_saturate(tw_whole(10000 * tw_scale(gain)), TWITE_I32);
  const tw_factor inverse = tw_fixed_rsqrt((int32_t)variance);
  for (size_t i = 0; i < (size_t)count; i++) {
    const int64_t unit = tw_rescale(values[i] * 1024 - (int32_t)mean, inverse);
    const int64_t y = unit * ((const int16_t *)gain->data)[i] + bias_at(bias, i);
    values[i] = to_word(
        tw_rescale((int32_t)((y + (y > 0 ? 512 : -512)) / 1024), layer->factors[gate].norm));
  }
}

static int16_t *open_gate(const lstm *layer, size_t gate, size_t nth) {
  const tw_cell *cell = layer->cell;
  tw_tensor *const *in = cell->node->in;
  const tw_tensor *peephole = in[TW_CELL_PEEPHOLE + gate], *gain = in[TW_CELL_NORM + gate];
  const tw_tensor *bias = gain ? NULL : in[TW_CELL_BIAS + gate];
  const tw_factor input = layer->factors[gate].input, recurrent = layer->factors[gate].recurrent;
  const size_t cells = cell->cells;
  multiply(cell, TW_CELL_RECURRENT + gate, layer->state->data, tw_zero_point(layer->state),
           cell->batch, cell->sums);
  for (size_t item = 0; item < cell->batch; item++) {
    const int32_t *x = (int32_t *)cell->input_sums[gate] + tw_cell_row(cell, nth, item) * cells;
    const int32_t *h = (int32_t *)cell->sums + item * cells;
    int16_t *out = (int16_t *)cell->gates[gate] + item * cells;
    for (size_t i = 0; i < cells; i++) {
      const int64_t from_input = to_word(tw_rescale(wrapping_sum(x[i], bias_at(bias, i)), input));
      out[i] = to_word(from_input + tw_rescale(h[i], recurrent));
    }
    for (size_t i = 0; peephole && i < cells; i++) {
      const int32_t seen = ((const int16_t *)peephole->data)[i] * layer->memory[item * cells + i];
      out[i] = to_word((int64_t)out[i] + tw_rescale(seen, layer->factors[gate].peephole));
    }
    if (gain) normalize(layer, gate, out);
  }
  if (gate == TW_CELL_GATE)
    cell->math->fixed_tanh(cell->gates[gate], cell->batch * cells, 3);
  else
    cell->math->fixed_logistic(cell->gates[gate], cell->batch * cells);
  return cell->gates[gate];
}

// A clip is truncated to a stored value, and takes no account of the zero point.
static tw_int_range clip_range(float clip, const tw_tensor *tensor) {
  const int32_t max = (int32_t)tw_type_max(tensor->type);
  const int32_t limit = clip > 0 ? (int32_t)fminf(clip / tw_scale(tensor), (float)max) : 0;
  return limit ? (tw_int_range){-limit, limit} : (tw_int_range){-max - 1, max};
}

static void project(const lstm *layer, const int8_t *hidden) {
  const tw_cell *cell = layer->cell;
  const tw_tensor *bias = cell->node->in[TW_CELL_PROJECTION_BIAS];
  const tw_int_range range = clip_range(cell->attrs->projection_clip, cell->node->out[0]);
  const int64_t zero = tw_zero_point(layer->state);
  const int32_t *sums = cell->sums;
  int8_t *out = layer->state->data;
  multiply(cell, TW_CELL_PROJECTION, hidden, cell->attrs->hidden_zero, cell->batch, cell->sums);
  for (size_t item = 0; item < cell->batch; item++) {
    for (size_t i = 0; i < cell->outputs; i++) {
      const int32_t steps = tw_rescale(wrapping_sum(*sums++, bias_at(bias, i)), layer->to_output);
      *out++ = (int8_t)tw_clamp(zero + steps, range.low, range.high);
    }
  }
}

static void lstm_step(const lstm *layer, size_t nth) {
  const tw_cell *cell = layer->cell;
  tw_tensor *const *in = cell->node->in;
  const size_t count = cell->batch * cell->cells;
  const int16_t *admit =
      in[TW_CELL_WEIGHTS + TW_INPUT_GATE] ? open_gate(layer, TW_INPUT_GATE, nth) : NULL;
  const int16_t *keep = open_gate(layer, TW_FORGET_GATE, nth);
  int16_t *candidate = open_gate(layer, TW_CELL_GATE, nth), *memory = layer->memory;
  const tw_int_range range = clip_range(cell->attrs->memory_clip, cell->node->out[TW_CELL_MEMORY]);
  for (size_t i = 0; i < count; i++) {
    const int32_t added = (admit ? admit[i] : INT16_MAX - keep[i]) * candidate[i];
    memory[i] = (int16_t)tw_clamp(tw_round_shift(keep[i] * memory[i], 15) +
                                      tw_round_shift(added, 15 + layer->memory_whole),
                                  range.low, range.high);
  }

  const int16_t *show = open_gate(layer, TW_OUTPUT_GATE, nth);
  int16_t *squashed = memcpy(candidate, memory, count * sizeof *memory);
  cell->math->fixed_tanh(squashed, count, layer->memory_whole);
  int8_t *hidden = in[TW_CELL_PROJECTION] ? cell->hidden : layer->state->data;
  const int64_t zero = cell->attrs->hidden_zero;
  const tw_factor factor = layer->to_hidden;
  for (size_t i = 0; i < count; i++)
    hidden[i] = (int8_t)tw_clamp(zero + tw_rescale(show[i] * squashed[i], factor), -128, 127);
  if (in[TW_CELL_PROJECTION]) project(layer, hidden);
}

static void svdf_step(const tw_cell *cell) {
  tw_tensor *const *in = cell->node->in;
  const tw_tensor *taps = in[TW_CELL_RECURRENT], *out = cell->node->out[0];
  const tw_tensor *state = cell->node->out[TW_CELL_STATE];
  const size_t length = (size_t)taps->shape.dims[1], span = length * (size_t)cell->attrs->rank;
  const tw_factor to_state =
      tw_factor_of(tw_scale(in[TW_CELL_X]) * tw_scale(in[TW_CELL_WEIGHTS]) / tw_scale(state));
  const tw_factor to_output = tw_factor_of(tw_scale(state) * tw_scale(taps) / tw_scale(out));
  const int32_t *sums = cell->input_sums[0];
  tw_svdf_shift(cell);
  for (size_t filter = 0; filter < cell->batch * cell->cells; filter++)
    tw_set_steps(state, (filter + 1) * length - 1, tw_rescale(sums[filter], to_state));
  for (size_t i = 0; i < cell->batch * cell->outputs; i++) {
    const size_t unit = i % cell->outputs;
    int64_t sum = bias_at(in[TW_CELL_BIAS], unit);
    for (size_t k = 0; k < span; k++)
      sum += tw_steps_at(state, i * span + k) * tw_int_at(taps, unit * span + k);
    tw_set_steps(out, i, tw_rescale((int32_t)sum, to_output));
  }
}

void tw_cell_run_integer(const tw_cell *cell) {
  const tw_tensor *x = cell->node->in[TW_CELL_X];
  for (size_t gate = 0; gate < TW_GATES; gate++)
    if (cell->node->in[TW_CELL_WEIGHTS + gate])
      multiply(cell, TW_CELL_WEIGHTS + gate, x->data, tw_zero_point(x), cell->steps * cell->batch,
               cell->input_sums[gate]);
  if (tw_cell_is(cell->node, TW_SVDF)) {
    svdf_step(cell);
    return;
  }
  const lstm layer = start_lstm(cell);
  for (size_t nth = 0; nth < cell->steps; nth++) {
    lstm_step(&layer, nth);
    tw_cell_emit(cell, nth);
  }
}
