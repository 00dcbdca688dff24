// Recurrent layers on floats, with float or 8-bit weights.
#include "ops/sequence/cell.h"

#include "ops/linear/dynamic_range.h"

#include <string.h>

static void clamp_each(float *values, size_t count, float low, float high) {
  for (size_t i = 0; i < count; i++) values[i] = tw_clamp_float(values[i], (tw_range){low, high});
}

static void clip(float *values, size_t count, float limit) {
  if (limit > 0) clamp_each(values, count, -limit, limit);
}

static float rare_function(tw_cell_function f, float x) {
  switch (f.kind) {
  case TW_SIGN_BIT: return signbit(x) != 0;
  case TW_AFFINE: return f.alpha * x + f.beta;
  case TW_HARD_LOGISTIC: return tw_clamp_float(f.alpha * x + f.beta, (tw_range){0, 1});
  case TW_LEAKY_RELU: return x < 0 ? f.alpha * x : x;
  case TW_THRESHOLD: return x > f.alpha ? x : 0;
  case TW_SCALED_TANH: return f.alpha * tanhf(f.beta * x);
  case TW_ELU: return x < 0 ? f.alpha * expm1f(x) : x;
  case TW_SOFT_SIGN: return x / (1 + fabsf(x));
  case TW_SOFT_PLUS: return fmaxf(x, 0) + log1pf(expf(-fabsf(x)));
  default: return x;
  }
}

static void activate(const tw_cell *cell, tw_cell_role role, float *values, size_t count) {
  const tw_cell_attrs *attrs = cell->attrs;
  const tw_cell_function usual = {role == TW_FOR_GATES ? TW_LOGISTIC : attrs->activation};
  const tw_cell_function function = attrs->has_functions ? attrs->functions[role] : usual;
  if (role != TW_FOR_MEMORY) clip(values, count, attrs->sum_clip);
  switch (function.kind) {
  case TW_LINEAR: break;
  case TW_RELU: clamp_each(values, count, 0, INFINITY); break;
  case TW_RELU_1: clamp_each(values, count, -1, 1); break;
  case TW_RELU_6: clamp_each(values, count, 0, 6); break;
  case TW_TANH: cell->math->tanh(values, count); break;
  case TW_LOGISTIC: cell->math->logistic(values, count); break;
  default:
    for (size_t i = 0; i < count; i++) values[i] = rare_function(function, values[i]);
  }
}

// Old files label signed weights as uint8.
static float weight_at(const tw_tensor *weights, size_t index) {
  if (weights->type == TWITE_F32) return ((const float *)weights->data)[index];
  return (float)((const int8_t *)weights->data)[index] * tw_scale(weights);
}

// Rows that meet several matrices are quantised once.
typedef struct operand {
  const float *values;
  size_t rows;
  bool quantized;
} operand;

static void quantize_rows(const tw_cell *cell, operand *in, size_t depth) {
  const bool fits = cell->attrs->fits_range;
  const bool is_together = fits && in->values == cell->node->in[TW_CELL_X]->data;
  tw_row_quant quant = {0};
  for (size_t row = 0; row < in->rows; row++) {
    const float *values = in->values + row * depth;
    if (!fits)
      quant = tw_row_quant_of(values, depth, 1, cell->attrs->asymmetric);
    else if (!is_together || row == 0)
      quant = tw_row_quant_to_fit(tw_row_range(values, is_together ? in->rows * depth : depth, 1));
    cell->scales[row] = quant.scale;
    cell->zeros[row] = quant.zero_point;
    for (size_t k = 0; k < depth; k++)
      cell->bytes[row * depth + k] = (int8_t)tw_row_quantize(&quant, values[k]);
  }
  in->quantized = true;
}

// For weights with a scale and a zero point for each of their rows, which are the result's columns.
static void add_by_column(const tw_cell *cell, const tw_tensor *weights, size_t row, float *out) {
  const size_t columns = weights->quant.count, depth = (size_t)weights->shape.dims[1];
  const int32_t *sums = (const int32_t *)cell->sums + row * columns;
  int64_t total = 0;
  for (size_t k = 0; k < depth; k++) total += cell->bytes[row * depth + k] - cell->zeros[row];
  for (size_t c = 0; c < columns; c++)
    out[c] += (float)(sums[c] - total * weights->quant.zero_points[c]) *
              (weights->quant.scales[c] * cell->scales[row]);
}

static void add_product(const tw_cell *cell, size_t slot, operand *in, float *out) {
  const tw_tensor *weights = cell->node->in[slot];
  const tw_cell_math *math = cell->math;
  const size_t columns = (size_t)weights->shape.dims[0], count = in->rows * columns;
  if (weights->shape.rank == 1) {
    for (size_t i = 0; i < count; i++) out[i] += in->values[i] * weight_at(weights, i % columns);
  } else if (weights->type == TWITE_F32) {
    math->multiply(math->context, slot, in->values, NULL, in->rows, cell->sums);
    for (size_t i = 0; i < count; i++) out[i] += ((const float *)cell->sums)[i];
  } else {
    const size_t depth = (size_t)weights->shape.dims[1];
    if (!in->quantized) quantize_rows(cell, in, depth);
    math->multiply(math->context, slot, cell->bytes, cell->zeros, in->rows, cell->sums);
    for (size_t row = 0; row < in->rows; row++) {
      if (weights->quant.count > 1) {
        add_by_column(cell, weights, row, out + row * columns);
        continue;
      }
      const float scale = tw_scale(weights) * cell->scales[row];
      for (size_t i = row * columns; i < (row + 1) * columns; i++)
        out[i] += (float)((const int32_t *)cell->sums)[i] * scale;
    }
  }
}

static void fill_rows(float *out, size_t rows, size_t columns, const tw_tensor *bias) {
  if (!bias) memset(out, 0, rows * columns * sizeof *out);
  for (size_t row = 0; bias && row < rows; row++)
    memcpy(out + row * columns, bias->data, columns * sizeof *out);
}

// The part of each gate that does not depend on the state, for all steps at once.
static void sum_inputs(const tw_cell *cell) {
  tw_tensor *const *in = cell->node->in;
  operand x = {in[TW_CELL_X]->data, cell->steps * cell->batch};
  for (size_t gate = 0; gate < TW_GATES; gate++) {
    if (!in[TW_CELL_WEIGHTS + gate]) continue;
    const bool bias_later = in[TW_CELL_NORM + gate] || tw_cell_is(cell->node, TW_SVDF);
    fill_rows(cell->input_sums[gate], x.rows, cell->cells,
              bias_later ? NULL : in[TW_CELL_BIAS + gate]);
    add_product(cell, TW_CELL_WEIGHTS + gate, &x, cell->input_sums[gate]);
  }
  if (!in[TW_CELL_AUX]) return;
  operand aux = {in[TW_CELL_AUX]->data, x.rows};
  for (size_t gate = 0; gate < TW_GATES; gate++)
    if (in[TW_CELL_AUX_WEIGHTS + gate])
      add_product(cell, TW_CELL_AUX_WEIGHTS + gate, &aux, cell->input_sums[gate]);
}

static float *gather_step(const tw_cell *cell, size_t gate, size_t nth) {
  const float *sums = cell->input_sums[gate];
  float *out = cell->gates[gate];
  for (size_t item = 0; item < cell->batch; item++)
    memcpy(out + item * cell->cells, sums + tw_cell_row(cell, nth, item) * cell->cells,
           cell->cells * sizeof *out);
  return out;
}

static void normalize(float *values, size_t count, const float *gain, const tw_tensor *bias) {
  float sum = 0, squares = 0;
  for (size_t i = 0; i < count; i++) sum += values[i];
  const float mean = sum / (float)count;
  for (size_t i = 0; i < count; i++) squares += (values[i] - mean) * (values[i] - mean);
  const float inverse = 1 / sqrtf(squares / (float)count + 1e-8F);
  for (size_t i = 0; i < count; i++)
    values[i] = (values[i] - mean) * inverse * gain[i] + (bias ? weight_at(bias, i) : 0);
}

static float *open_gate(const tw_cell *cell, size_t gate, size_t nth, operand *state) {
  tw_tensor *const *in = cell->node->in;
  const tw_tensor *peephole = in[TW_CELL_PEEPHOLE + gate], *gain = in[TW_CELL_NORM + gate];
  const float *memory = cell->node->out[TW_CELL_MEMORY]->data;
  const size_t count = cell->batch * cell->cells;
  float *out = gather_step(cell, gate, nth);
  add_product(cell, TW_CELL_RECURRENT + gate, state, out);
  for (size_t row = 0; row < count; row += cell->cells) {
    for (size_t i = 0; peephole && i < cell->cells; i++)
      out[row + i] += weight_at(peephole, i) * memory[row + i];
    if (gain) normalize(out + row, cell->cells, gain->data, in[TW_CELL_BIAS + gate]);
  }
  activate(cell, gate == TW_CELL_GATE ? TW_FOR_CANDIDATE : TW_FOR_GATES, out, count);
  return out;
}

static void lstm_step(const tw_cell *cell, size_t nth, float *state) {
  tw_tensor *const *in = cell->node->in;
  const size_t count = cell->batch * cell->cells;
  float *memory = cell->node->out[TW_CELL_MEMORY]->data;
  operand before = {state, cell->batch};
  const float *admit =
      in[TW_CELL_WEIGHTS + TW_INPUT_GATE] ? open_gate(cell, TW_INPUT_GATE, nth, &before) : NULL;
  const float *keep = open_gate(cell, TW_FORGET_GATE, nth, &before);
  const float *candidate = open_gate(cell, TW_CELL_GATE, nth, &before);
  for (size_t i = 0; i < count; i++)
    memory[i] = memory[i] * keep[i] + candidate[i] * (admit ? admit[i] : 1 - keep[i]);
  clip(memory, count, cell->attrs->memory_clip);

  const float *show = open_gate(cell, TW_OUTPUT_GATE, nth, &before);
  float *hidden = in[TW_CELL_PROJECTION] ? cell->hidden : state;
  memcpy(hidden, memory, count * sizeof *hidden);
  activate(cell, TW_FOR_MEMORY, hidden, count);
  for (size_t i = 0; i < count; i++) hidden[i] *= show[i];
  if (!in[TW_CELL_PROJECTION]) return;
  fill_rows(state, cell->batch, cell->outputs, in[TW_CELL_PROJECTION_BIAS]);
  add_product(cell, TW_CELL_PROJECTION, &(operand){hidden, cell->batch}, state);
  clip(state, cell->batch * cell->outputs, cell->attrs->projection_clip);
}

static void rnn_step(const tw_cell *cell, size_t nth, float *state) {
  const size_t count = cell->batch * cell->cells;
  float *sums = gather_step(cell, 0, nth);
  add_product(cell, TW_CELL_RECURRENT, &(operand){state, cell->batch}, sums);
  activate(cell, TW_FOR_CANDIDATE, sums, count);
  memcpy(state, sums, count * sizeof *state);
}

static void gru_product(const tw_cell *cell, const float *state) {
  fill_rows(cell->hidden, cell->batch, cell->cells, cell->node->in[TW_CELL_RECURRENT_BIAS]);
  add_product(cell, TW_CELL_RECURRENT, &(operand){state, cell->batch}, cell->hidden);
}

static void gru_step(const tw_cell *cell, size_t nth, float *state) {
  const size_t width = cell->outputs;
  const bool resets_first = cell->attrs->resets_first;
  float *gates = gather_step(cell, 0, nth), *recurrent = cell->hidden, *damped = cell->gates[1];
  gru_product(cell, state);
  for (size_t item = 0; item < cell->batch; item++) {
    float *keep = gates + item * cell->cells;
    for (size_t i = 0; i < 2 * width; i++) keep[i] += recurrent[item * cell->cells + i];
    activate(cell, TW_FOR_GATES, keep, 2 * width);
    for (size_t i = 0; resets_first && i < width; i++)
      damped[item * width + i] = state[item * width + i] * keep[width + i];
  }
  if (resets_first) gru_product(cell, damped);
  for (size_t item = 0; item < cell->batch; item++) {
    float *keep = gates + item * cell->cells, *reset = keep + width, *candidate = reset + width;
    const float *from_state = recurrent + item * cell->cells + 2 * width;
    for (size_t i = 0; i < width; i++)
      candidate[i] += (resets_first ? 1 : reset[i]) * from_state[i];
    activate(cell, TW_FOR_CANDIDATE, candidate, width);
    for (size_t i = 0; i < width; i++, state++)
      *state = *state * keep[i] + candidate[i] * (1 - keep[i]);
  }
}

static void svdf_step(const tw_cell *cell, float *state) {
  const tw_tensor *taps = cell->node->in[TW_CELL_RECURRENT];
  const size_t length = (size_t)taps->shape.dims[1], rank = (size_t)cell->attrs->rank;
  float *out = cell->node->out[0]->data;
  tw_svdf_shift(cell);
  fill_rows(out, cell->batch, cell->outputs, cell->node->in[TW_CELL_BIAS]);
  for (size_t filter = 0; filter < cell->batch * cell->cells; filter++, state += length) {
    const size_t first_tap = filter % cell->cells * length;
    state[length - 1] = ((const float *)cell->input_sums[0])[filter];
    float sum = 0;
    for (size_t i = 0; i < length; i++) sum += state[i] * weight_at(taps, first_tap + i);
    out[filter / rank] += sum;
  }
  activate(cell, TW_FOR_CANDIDATE, out, cell->batch * cell->outputs);
}

static void keep_states(const tw_cell *cell) {
  for (size_t slot = TW_CELL_STATE; slot < cell->node->out_count; slot++)
    memcpy(cell->kept[slot - TW_CELL_STATE], cell->node->out[slot]->data,
           tw_bytes(cell->node->out[slot]));
}

// Takes back the nth step for each item whose sequence does not reach it.
static void undo_padding(const tw_cell *cell, size_t nth) {
  const tw_node *node = cell->node;
  const size_t step = cell->attrs->backward ? cell->steps - 1 - nth : nth;
  for (size_t item = 0; item < cell->batch; item++) {
    if ((int64_t)step < tw_int_at(node->in[TW_CELL_LENGTHS], item)) continue;
    memset((float *)node->out[0]->data + tw_cell_row(cell, nth, item) * cell->outputs, 0,
           cell->outputs * sizeof(float));
    for (size_t slot = TW_CELL_STATE; slot < node->out_count; slot++) {
      const size_t size = tw_bytes(node->out[slot]) / cell->batch;
      memcpy((char *)node->out[slot]->data + item * size,
             (const char *)cell->kept[slot - TW_CELL_STATE] + item * size, size);
    }
  }
}

void tw_cell_run_real(const tw_cell *cell) {
  float *state = cell->node->out[TW_CELL_STATE]->data;
  sum_inputs(cell);
  if (tw_cell_is(cell->node, TW_SVDF)) {
    svdf_step(cell, state);
    return;
  }
  for (size_t nth = 0; nth < cell->steps; nth++) {
    if (cell->node->in[TW_CELL_LENGTHS]) keep_states(cell);
    (tw_cell_is(cell->node, TW_LSTM)  ? lstm_step
     : tw_cell_is(cell->node, TW_GRU) ? gru_step
                                      : rnn_step)(cell, nth, state);
    tw_cell_emit(cell, nth);
    if (cell->node->in[TW_CELL_LENGTHS]) undo_padding(cell, nth);
  }
}
