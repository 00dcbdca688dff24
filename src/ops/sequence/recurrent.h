// Recurrent layers, in one direction. They are pure: state comes in as inputs and leaves as
// outputs.
#pragma once

#include "ops/sequence/cell.h"

// The outputs are every step's result, the last state and, from an LSTM, the last memory.
extern const tw_op tw_op_rnn, tw_op_lstm;
// Its weights stack the update, reset and candidate gates. The reset gate multiplies the recurrent
// product and its bias.
extern const tw_op tw_op_gru;
// One step. The state holds each filter's recent inputs, and the recurrent weights are
// [filters, memory] taps over those.
extern const tw_op tw_op_svdf;

// A tw_cell with only its node and its sizes, once the shapes have been checked.
tw_cell tw_cell_sizes(const tw_node *node);
// `scratch` has as many bytes as the operator asks for.
void tw_cell_run(const tw_node *node, const tw_cell_math *math, void *scratch);
