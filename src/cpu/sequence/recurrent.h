// The usual LSTM, GRU and RNN on floats. All the gates' float weights are packed as one matrix, in
// which each gate has a whole number of vectors of columns.
#pragma once

#include "cpu/gemm/microkernel.h"
#include "cpu/kernel.h"

// Panels as for the float tile: each has a row of up to `tile_columns` for each step of the depth.
typedef struct tw_gate_matrix {
  float *panels;
  float *bias; // Optional.
  size_t columns, depth;
} tw_gate_matrix;

// The sums of one item of the batch, in one step. Gates are `padded` apart.
typedef struct tw_gate_sums {
  const float *from_input, *from_state;
  size_t cells, padded;
  float *state, *memory;
  tw_range clamp; // Of an LSTM's memory, or of an RNN's result if it has no tanh.
} tw_gate_sums;

struct tw_recurrent_routines {
  // Puts `count` rows of `depth` weights, at any alignment, into the columns from `first` on.
  void (*pack)(const void *rows, size_t count, const tw_gate_matrix *matrix, size_t first);
  // One row times the panel that begins at column `first`.
  void (*gemv)(const float *row, const tw_gate_matrix *matrix, size_t first, float *out);
  // These update the state.
  void (*lstm)(const tw_gate_sums *sums);
  void (*gru)(const tw_gate_sums *sums, bool is_reset); // If so, the state was reset beforehand.
  void (*rnn)(const tw_gate_sums *sums, bool has_tanh);
  // A GRU's state times its reset gate.
  void (*reset)(const tw_gate_sums *sums, float *out);
};
