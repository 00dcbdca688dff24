// Graphs of recurrent layers and Fourier transforms.
#include "recipes.h"

#include "ops/control/random.h"
#include "ops/elementwise/binary.h"
#include "ops/sequence/recurrent.h"
#include "ops/sequence/rotary.h"
#include "ops/sequence/signal.h"

typedef struct layer {
  const tw_op *op;
  twite_type data, weights;
  int64_t steps, batch, features;
  int64_t cells;   // The rows of each matrix of weights.
  int64_t outputs; // The width of a step's result.
  tw_cell_attrs attrs;
  tw_tensor *in[TW_CELL_INPUTS];
} layer;

// The sizes end inside a vector and inside a tile, and now and then are worth several threads.
static layer begin_layer(builder *b, const tw_op *op, twite_type data, twite_type weights) {
  const bool is_large = one_in(b, 12);
  layer l = {.op = op, .data = data, .weights = weights};
  l.steps = between(b, 1, 4);
  l.batch = is_large ? 5 : between(b, 1, 3);
  l.features = is_large ? between(b, 400, 430) : between(b, 1, 70);
  l.cells = l.outputs = is_large ? between(b, 50, 60) : between(b, 1, 37);
  l.attrs = (tw_cell_attrs){.activation = TW_TANH};
  l.attrs.batch_first = one_in(b, 2);
  l.attrs.backward = one_in(b, 3);
  l.attrs.asymmetric = one_in(b, 2);
  return l;
}

// Scaled so that a sum over `depth` stays where the activations are not flat.
static tw_tensor *add_matrix(builder *b, twite_type type, int64_t rows, int64_t depth) {
  return add_random(b, type, SHAPE(rows, depth), 1 / sqrtf((float)depth));
}

static tw_tensor *add_cell_bias(builder *b, const layer *l, int64_t count) {
  return add_bias(b, (scheme){l->data, l->weights}, count);
}

static void add_gate(builder *b, layer *l, size_t gate) {
  l->in[TW_CELL_WEIGHTS + gate] = add_matrix(b, l->weights, l->cells, l->features);
  l->in[TW_CELL_RECURRENT + gate] = add_matrix(b, l->weights, l->cells, l->outputs);
  l->in[TW_CELL_BIAS + gate] = add_cell_bias(b, l, l->cells);
}

static void add_sequence_and_state(builder *b, layer *l) {
  l->in[TW_CELL_X] = add_input(b, l->data,
                               l->attrs.batch_first ? SHAPE(l->batch, l->steps, l->features)
                                                    : SHAPE(l->steps, l->batch, l->features));
  l->in[TW_CELL_STATE] = add_input(b, l->data, SHAPE(l->batch, l->outputs));
}

// Adds the node, with each of its results as an output of the graph.
static void end_layer(builder *b, layer *l, tw_tensor *result) {
  tw_tensor *out[3] = {result};
  const size_t count = l->op->outputs;
  for (size_t slot = TW_CELL_STATE; slot < count; slot++)
    out[slot] = tw_graph_add_like(b->graph, l->in[slot]);
  add_node(b, (tw_node){.op = l->op,
                        .attrs = &l->attrs,
                        .in = l->in,
                        .in_count = TW_CELL_INPUTS,
                        .out = out,
                        .out_count = count});
  for (size_t slot = 0; slot < count; slot++) add_output(b, out[slot]);
}

static void add_lstm(builder *b, layer *l, bool projects) {
  if (projects) {
    l->outputs = between(b, 1, 20);
    l->in[TW_CELL_PROJECTION] = add_matrix(b, l->weights, l->outputs, l->cells);
  }
  add_sequence_and_state(b, l);
  tw_tensor *state = l->in[TW_CELL_STATE];
  tw_tensor *memory = l->in[TW_CELL_MEMORY] =
      add_input(b, l->data == TWITE_F32 ? TWITE_F32 : TWITE_I16, SHAPE(l->batch, l->cells));
  if (l->data != TWITE_F32) { // The memory's scale is a power of two, which chooses the tanh.
    static const float scales[] = {0x1p-15F, 0x1p-14F, 0x1p-13F, 0x1p-12F,
                                   0x1p-11F, 0x1p-10F, 0x1p-9F};
    memory->quant.scales = &scales[between(b, 0, TW_LENGTH(scales) - 1)];
    l->attrs.hidden_scale = state->quant.scales[0];
    l->attrs.hidden_zero = state->quant.zero_points[0];
  }
  const size_t first = one_in(b, 4) ? TW_FORGET_GATE : TW_INPUT_GATE; // The two may be coupled.
  for (size_t gate = first; gate < TW_GATES; gate++) add_gate(b, l, gate);
  end_layer(b, l, tw_graph_add_like(b->graph, state));
}

static void add_svdf(builder *b, layer *l) {
  const bool is_float = l->data == TWITE_F32;
  const int64_t taps = between(b, 1, 8);
  l->attrs.rank = (int)between(b, 1, 2);
  l->cells = l->outputs * l->attrs.rank;
  l->in[TW_CELL_X] = add_input(b, l->data, SHAPE(l->batch, l->features));
  l->in[TW_CELL_STATE] =
      add_input(b, is_float ? TWITE_F32 : TWITE_I16, SHAPE(l->batch, l->cells * taps));
  l->in[TW_CELL_WEIGHTS] = add_matrix(b, l->weights, l->cells, l->features);
  l->in[TW_CELL_RECURRENT] = add_matrix(b, is_float ? l->weights : TWITE_I16, l->cells, taps);
  l->in[TW_CELL_BIAS] = add_cell_bias(b, l, l->outputs);
  end_layer(b, l, add_value(b, l->data, 3));
}

static void add_gru_or_rnn(builder *b, layer *l) {
  if (l->op == &tw_op_gru) l->cells = 3 * l->outputs;
  add_sequence_and_state(b, l);
  add_gate(b, l, 0);
  end_layer(b, l, add_value(b, TWITE_F32, 0));
}

// With 8-bit weights, each operand of a product is quantised first, which would magnify a last
// place of an activation into a whole step. So there no product follows an activation.
void make_float_cell(builder *b) {
  const tw_op *op = ONE_OF(b, const tw_op *, &tw_op_lstm, &tw_op_gru, &tw_op_rnn, &tw_op_svdf);
  const bool has_bytes = one_in(b, 3);
  layer l = begin_layer(b, op, TWITE_F32, has_bytes ? TWITE_I8 : TWITE_F32);
  if (has_bytes) l.steps = 1;
  if (!one_in(b, 4)) l.attrs.sum_clip = 1.5F;
  l.attrs.resets_first = !has_bytes && one_in(b, 2);
  if (op == &tw_op_lstm)
    add_lstm(b, &l, !has_bytes && one_in(b, 3));
  else if (op == &tw_op_svdf)
    add_svdf(b, &l);
  else
    add_gru_or_rnn(b, &l);
}

// The usual float layers, over more steps and items than are done at once.
void make_recurrent(builder *b) {
  const tw_op *op = ONE_OF(b, const tw_op *, &tw_op_lstm, &tw_op_gru, &tw_op_rnn);
  layer l = begin_layer(b, op, TWITE_F32, TWITE_F32);
  if (l.features < 30 && one_in(b, 2)) *(one_in(b, 2) ? &l.steps : &l.batch) = between(b, 5, 110);
  if (one_in(b, 30)) l.cells = l.outputs = 200;
  l.attrs.resets_first = one_in(b, 2);
  l.attrs.memory_clip = one_in(b, 4) ? 0.5F : 0;
  if (op == &tw_op_rnn && one_in(b, 3)) l.attrs.activation = TW_RELU;
  if (op == &tw_op_gru) l.in[TW_CELL_RECURRENT_BIAS] = add_cell_bias(b, &l, 3 * l.outputs);
  if (one_in(b, 3)) {
    tw_tensor *lengths = tw_graph_add_constant(b->graph, TWITE_I32, &SHAPE(l.batch), NULL);
    for (size_t i = 0; i < (size_t)l.batch; i++) tw_set_int(lengths, i, between(b, 0, l.steps));
    l.in[TW_CELL_LENGTHS] = lengths;
  }
  if (op == &tw_op_lstm)
    add_lstm(b, &l, false);
  else
    add_gru_or_rnn(b, &l);
}

// An LSTM with a scale and a zero point for each row of its weights. It has one step, for the same
// reason as in make_float_cell.
void make_row_scales(builder *b) {
  layer l = begin_layer(b, &tw_op_lstm, TWITE_F32, TWITE_I8);
  l.steps = 1;
  l.cells = l.outputs = l.cells + 1;
  l.attrs.fits_range = !one_in(b, 4);
  add_sequence_and_state(b, &l);
  l.in[TW_CELL_MEMORY] = add_input(b, TWITE_F32, SHAPE(l.batch, l.cells));
  for (size_t gate = 0; gate < TW_GATES; gate++) {
    add_gate(b, &l, gate);
    for (size_t slot = TW_CELL_WEIGHTS; slot <= TW_CELL_RECURRENT;
         slot += TW_CELL_RECURRENT - TW_CELL_WEIGHTS) {
      tw_quant *quant = &l.in[slot + gate]->quant;
      float *scales = TW_NEW(&b->graph->module->region, float, (size_t)l.cells);
      int32_t *zeros = TW_NEW(&b->graph->module->region, int32_t, (size_t)l.cells);
      for (int64_t c = 0; c < l.cells; c++) {
        scales[c] = quant->scales[0] * (float)between(b, 1, 8) / 8;
        zeros[c] = gate % 2 ? (int32_t)between(b, -20, 20) : 0;
      }
      *quant = (tw_quant){.count = (size_t)l.cells, .scales = scales, .zero_points = zeros};
    }
  }
  end_layer(b, &l, add_value(b, TWITE_F32, 1));
}

void make_rotary(builder *b) {
  const tw_shape shape = SHAPE(between(b, 1, 3), between(b, 1, 5),
                               between(b, 1, one_in(b, 8) ? 200 : 5), 2 * between(b, 1, 40));
  tw_tensor *data = add_input(b, TWITE_F32, shape), *tables[2];
  for (size_t i = 0; i < 2; i++) {
    tw_shape own = shape;
    for (int axis = 0; axis < 3; axis++) own.dims[axis] = one_in(b, 2) ? 1 : shape.dims[axis];
    tables[i] = add_random(b, TWITE_F32, own, 1);
  }
  add_output(b, add_node(b, (tw_node){&tw_op_rotary, &(tw_rotary_attrs){one_in(b, 2)},
                                      TW_IN(data, tables[0], tables[1]),
                                      TW_OUT(add_value(b, TWITE_F32, 1))}));
}

// The count of blocks may be about to carry into its high word.
void make_random(builder *b) {
  const tw_random_attrs attrs = {(uint64_t)between(b, 0, INT64_MAX / 2),
                                 (uint64_t)between(b, 0, INT64_MAX / 2)};
  const int64_t count = between(b, 0, one_in(b, 6) ? 30000 : 200),
                drawn = one_in(b, 2) ? (int64_t)UINT32_MAX - between(b, 0, 30) : 0;
  tw_tensor *shape = tw_graph_add_ints(b->graph, &count, 1);
  tw_tensor *state = add_binary(b, &tw_op_add, add_input(b, TWITE_I64, SHAPE(1)),
                                tw_graph_add_ints(b->graph, &drawn, 1));
  tw_tensor *out = add_value(b, TWITE_F32, 1), *next = add_value(b, TWITE_I64, 1);
  add_node(b, (tw_node){one_in(b, 2) ? &tw_op_random_normal : &tw_op_random_uniform, &attrs,
                        TW_IN(shape, state), TW_OUT(out, next)});
  add_output(b, out);
  add_output(b, next);
}

void make_integer_cell(builder *b) {
  layer l = begin_layer(b, one_in(b, 4) ? &tw_op_svdf : &tw_op_lstm, TWITE_I8, TWITE_I8);
  if (l.op == &tw_op_svdf)
    add_svdf(b, &l);
  else
    add_lstm(b, &l, one_in(b, 3));
}

// Rows that are padded or cropped to the transform's length, and seldom fill the last vector.
void make_spectrum(builder *b) {
  const int64_t length = (int64_t)1 << between(b, 1, 9);
  const int64_t given = one_in(b, 2) ? length : between(b, 1, 2 * length);
  const int64_t rows = between(b, 1, one_in(b, 6) ? 70 : 19);
  tw_tensor *x = add_input(b, TWITE_F32, SHAPE(rows, 1, given));
  tw_tensor *lengths = tw_graph_add_ints(b->graph, (int64_t[]){1, length}, 2);
  tw_tensor *out = add_value(b, TWITE_C64, 0);
  add_output(b, add_node(b, (tw_node){&tw_op_rfft2d, TW_IN(x, lengths), TW_OUT(out)}));
}
