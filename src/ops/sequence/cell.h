// What the files of the recurrent operators share.
#pragma once

#include "ops/quantized.h"
#include "ops/sequence/cell_attrs.h"

#include <string.h>

// An operator's `variant`.
typedef enum tw_cell_kind { TW_RNN, TW_GRU, TW_LSTM, TW_SVDF } tw_cell_kind;
static inline bool tw_cell_is(const tw_node *node, tw_cell_kind kind) {
  return *(const tw_cell_kind *)node->op->variant == kind;
}

// One run of a node. Buffers of sums hold floats, or int32 in an integer layer.
typedef struct tw_cell {
  const tw_node *node;
  const tw_cell_attrs *attrs;
  const tw_cell_math *math;
  size_t steps, batch;
  size_t cells, outputs; // The rows of a gate's weights, and the width of a step's result.

  void *input_sums[TW_GATES]; // [steps × batch, cells], in the input's order.
  void *sums;                 // A product of any of the weights.
  void *gates[TW_GATES];      // [batch, cells]
  void *hidden;               // [batch, cells]
  void *kept[2];              // The state and the memory before a step.
  // Rows that have been quantised to meet 8-bit weights.
  int8_t *bytes;
  float *scales;
  int32_t *zeros;
} tw_cell;

// Which row of the sequence a batch item reads and writes at its nth step.
static inline size_t tw_cell_row(const tw_cell *cell, size_t nth, size_t item) {
  const size_t step = cell->attrs->backward ? cell->steps - 1 - nth : nth;
  return cell->attrs->batch_first ? item * cell->steps + step : step * cell->batch + item;
}

// Copies the state to the nth step's rows of the output.
static inline void tw_cell_emit(const tw_cell *cell, size_t nth) {
  const tw_tensor *out = cell->node->out[0], *state = cell->node->out[TW_CELL_STATE];
  const size_t size = cell->outputs * tw_type_size(out->type);
  for (size_t item = 0; item < cell->batch; item++)
    memcpy((char *)out->data + tw_cell_row(cell, nth, item) * size,
           (char *)state->data + item * size, size);
}

// Moves each of an SVDF's filters on by one step, leaving its last place to be written.
static inline void tw_svdf_shift(const tw_cell *cell) {
  const tw_tensor *state = cell->node->out[TW_CELL_STATE];
  const size_t size = tw_type_size(state->type);
  memmove(state->data, (char *)state->data + size, tw_bytes(state) - size);
}

// These start with the state and memory already in their outputs, and update them there.
void tw_cell_run_real(const tw_cell *cell);
void tw_cell_run_integer(const tw_cell *cell);
