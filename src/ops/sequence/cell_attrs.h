// What describes a recurrent layer: its inputs, its attributes and its arithmetic.
#pragma once

#include "graph/node.h"

enum { TW_INPUT_GATE, TW_FORGET_GATE, TW_CELL_GATE, TW_OUTPUT_GATE, TW_GATES };

// The inputs of all four operators. An LSTM has one of each group for each gate, and omits the
// input gate to couple it to the forget gate. The others use only the first of a group.
enum tw_cell_input {
  TW_CELL_X,       // [batch, features], or with steps as a first or second axis.
  TW_CELL_STATE,   // batch × outputs elements; zeros if omitted.
  TW_CELL_MEMORY,  // An LSTM's cell state, batch × cells elements; zeros if omitted.
  TW_CELL_AUX,     // A second sequence, with weights of its own.
  TW_CELL_WEIGHTS, // [cells, features]
  TW_CELL_AUX_WEIGHTS = TW_CELL_WEIGHTS + TW_GATES,   // [cells, the second sequence's features]
  TW_CELL_RECURRENT = TW_CELL_AUX_WEIGHTS + TW_GATES, // [cells, outputs], or a diagonal.
  TW_CELL_PROJECTION = TW_CELL_RECURRENT + TW_GATES,  // [outputs, cells]
  TW_CELL_PROJECTION_BIAS,
  TW_CELL_RECURRENT_BIAS, // A GRU's.
  TW_CELL_BIAS,
  TW_CELL_PEEPHOLE = TW_CELL_BIAS + TW_GATES,
  TW_CELL_NORM = TW_CELL_PEEPHOLE + TW_GATES, // Gains of a layer norm, which precedes the bias.
  // Each batch item's steps. At any later one its state is kept and its result is zeros.
  TW_CELL_LENGTHS = TW_CELL_NORM + TW_GATES,
  TW_CELL_INPUTS,
};

typedef enum tw_activation {
  TW_LINEAR,
  TW_RELU,
  TW_RELU_1, // From −1 to 1.
  TW_RELU_6,
  TW_TANH,
  TW_SIGN_BIT,
  TW_LOGISTIC,
  TW_AFFINE,        // alpha × x + beta
  TW_HARD_LOGISTIC, // The same, held between 0 and 1.
  TW_LEAKY_RELU,
  TW_THRESHOLD,   // x if it exceeds alpha, or 0.
  TW_SCALED_TANH, // alpha × tanh(beta × x)
  TW_ELU,
  TW_SOFT_SIGN,
  TW_SOFT_PLUS,
} tw_activation;

typedef struct tw_cell_function {
  tw_activation kind;
  float alpha, beta;
} tw_cell_function;

// What a function is applied to. A plain layer's sums are a candidate.
typedef enum tw_cell_role { TW_FOR_GATES, TW_FOR_CANDIDATE, TW_FOR_MEMORY, TW_ROLES } tw_cell_role;

typedef struct tw_cell_attrs {
  tw_activation activation; // Integer LSTMs always use tanh, and integer SVDFs none.
  bool batch_first, backward;
  bool asymmetric; // How floats are quantised to meet 8-bit weights.
  // Or else by tw_row_quant_to_fit: the sequence as a whole, and each state on its own.
  bool fits_range;
  float memory_clip, projection_clip; // None unless positive.
  int rank;                           // An SVDF's filters for each output.
  // An integer LSTM's inner values: each gate before its norm, and the output before projection.
  float gate_scales[TW_GATES], hidden_scale;
  int32_t hidden_zero;
  // For floats. Without functions of its own, gates are logistic and the rest take `activation`.
  bool has_functions;
  tw_cell_function functions[TW_ROLES];
  float sum_clip;    // Of the gates' and the candidate's sums; none unless positive.
  bool resets_first; // A GRU's reset gate multiplies the state, before the recurrent product.
} tw_cell_attrs;

// The work that a fast kernel does differently. The rest of a cell is the same for all.
typedef struct tw_cell_math {
  const void *context;
  // out[row][n] = Σ in[row][k] × weights[n][k], for the matrix at input `slot`. With 8-bit weights,
  // which are read as signed, `in` is int8 less zeros[row] and `out` is int32; otherwise both are
  // float and `zeros` is null.
  void (*multiply)(const void *context, size_t slot, const void *in, const int32_t *zeros,
                   size_t rows, void *out);
  // In place.
  void (*logistic)(float *values, size_t count);
  void (*tanh)(float *values, size_t count);
  void (*fixed_logistic)(int16_t *values, size_t count);        // As tw_fixed_logistic.
  void (*fixed_tanh)(int16_t *values, size_t count, int whole); // As tw_fixed_tanh.
} tw_cell_math;
