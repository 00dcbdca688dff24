#include "ops/sequence/recurrent.h"

#include "ops/check.h"
#include "ops/fixed_math.h"
#include "ops/sequence/cell.h"

#include <string.h>

// The weights that every layer has, and that give its sizes.
static size_t main_gate(const tw_node *node) {
  return node->op == &tw_op_lstm ? TW_OUTPUT_GATE : 0;
}

static bool is_matrix_slot(size_t slot) {
  return slot >= TW_CELL_WEIGHTS && slot <= TW_CELL_PROJECTION;
}

static twite_status check_presence(const tw_node *node, twite_error *error) {
  tw_tensor *const *in = node->in;
  const bool lstm = node->op == &tw_op_lstm;
  for (size_t gate = 0; gate < TW_GATES; gate++) {
    const bool present = in[TW_CELL_WEIGHTS + gate];
    if (present != (lstm ? gate != TW_INPUT_GATE || present : gate == 0) ||
        present != !!in[TW_CELL_RECURRENT + gate] ||
        (present && in[TW_CELL_AUX]) != !!in[TW_CELL_AUX_WEIGHTS + gate])
      return tw_fail(error, TWITE_INVALID, "gate %zu has only some of its weights", gate);
  }
  if (!lstm && (in[TW_CELL_PROJECTION] || in[TW_CELL_MEMORY]))
    return tw_fail(error, TWITE_INVALID, "only an LSTM has a projection or a memory");
  return TWITE_OK;
}

static tw_types types_at(const tw_node *node, size_t slot) {
  const bool svdf = node->op == &tw_op_svdf;
  if (slot == TW_CELL_LENGTHS) return node->in[TW_CELL_X]->type == TWITE_F32 ? TW_INDICES : 0;
  if (node->in[TW_CELL_X]->type == TWITE_F32) {
    const bool peephole = slot >= TW_CELL_PEEPHOLE && slot < TW_CELL_NORM;
    return TW_TYPE(F32) | (is_matrix_slot(slot) || peephole ? TW_BYTES : 0);
  }
  if (slot == TW_CELL_AUX) return 0;
  if (slot == TW_CELL_MEMORY || slot >= TW_CELL_PEEPHOLE) return TW_TYPE(I16);
  if (svdf && (slot == TW_CELL_STATE || slot == TW_CELL_RECURRENT))
    return TW_TYPE(I16) | TW_TYPE(I8);
  return slot >= TW_CELL_PROJECTION_BIAS ? TW_TYPE(I32) : TW_TYPE(I8);
}

static twite_status check_integer_lstm(const tw_node *node, twite_error *error) {
  const tw_cell_attrs *attrs = node->attrs;
  const double power = log2((double)tw_scale(node->out[2]));
  if (!(power > -15.001 && power < -8.999 && fabs(power - round(power)) < 1e-3))
    return tw_fail(error, TWITE_UNSUPPORTED,
                   "the cell state's scale, %g, is not a power of two from 2^-15 to 2^-9",
                   tw_scale(node->out[2]));
  if (!(attrs->hidden_scale > 0) || attrs->hidden_zero < -128 || attrs->hidden_zero > 128)
    return tw_fail(error, TWITE_INVALID, "the hidden value has no usable quantisation");
  return TWITE_OK;
}

// A float LSTM's constant matrices may have a scale and a zero point for each row.
static bool has_row_scales(const tw_node *node, size_t slot) {
  const tw_tensor *in = node->in[slot];
  return node->op == &tw_op_lstm && node->in[TW_CELL_X]->type == TWITE_F32 &&
         is_matrix_slot(slot) && tw_is_constant(in) && in->type == TWITE_I8 &&
         in->shape.rank == 2 && !in->quant.block && in->quant.axis == 0 && in->quant.count > 1 &&
         (int64_t)in->quant.count == in->shape.dims[0];
}

static twite_status cell_check(const tw_node *node, twite_error *error) {
  TW_TRY(check_presence(node, error));
  for (size_t slot = 0; slot < TW_CELL_INPUTS; slot++) {
    const tw_tensor *in = node->in[slot];
    TW_TRY(tw_need_type(in, types_at(node, slot), error));
    if (in && (tw_type_in(in->type, TW_QUANTIZABLE) || tw_is_quantized(in)) &&
        !has_row_scales(node, slot))
      TW_TRY(tw_need_quantized(in, error));
  }
  for (size_t slot = 0; slot < node->out_count; slot++) {
    const tw_tensor *out = node->out[slot];
    TW_TRY(tw_need_type(out, types_at(node, slot), error));
    TW_TRY(tw_need_same_type(node->in[slot], out, error));
    if (out->type != TWITE_F32 || tw_is_quantized(out)) TW_TRY(tw_need_quantized(out, error));
  }
  if (node->op == &tw_op_svdf && ((const tw_cell_attrs *)node->attrs)->rank < 1)
    return tw_fail(error, TWITE_INVALID, "the rank must be positive");
  if (node->op != &tw_op_lstm || node->in[TW_CELL_X]->type == TWITE_F32) return TWITE_OK;
  return check_integer_lstm(node, error);
}

static size_t last_extent(const tw_tensor *t) { return (size_t)t->shape.dims[t->shape.rank - 1]; }

tw_cell tw_cell_sizes(const tw_node *node) {
  const tw_shape *x = &node->in[TW_CELL_X]->shape;
  const tw_cell_attrs *attrs = node->attrs;
  const tw_tensor *projection = node->in[TW_CELL_PROJECTION];
  tw_cell cell = {node, attrs, .steps = 1, .batch = (size_t)x->dims[0]};
  if (x->rank == 3) {
    cell.steps = (size_t)x->dims[attrs->batch_first];
    cell.batch = (size_t)x->dims[!attrs->batch_first];
  }
  cell.cells = (size_t)node->in[TW_CELL_WEIGHTS + main_gate(node)]->shape.dims[0];
  cell.outputs = projection                ? (size_t)projection->shape.dims[0]
                 : node->op == &tw_op_gru  ? cell.cells / 3
                 : node->op == &tw_op_svdf ? cell.cells / (size_t)attrs->rank
                                           : cell.cells;
  return cell;
}

static twite_status need_matrix(const tw_tensor *t, size_t rows, size_t columns,
                                twite_error *error) {
  const tw_shape shape = {2, {(int64_t)rows, (int64_t)columns}};
  if (!t || (tw_shape_equal(&t->shape, &shape) && rows && columns)) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "\"%.200s\" is %s, and needs to be %s and not empty",
                 t->name, tw_shape_text(&t->shape).text, tw_shape_text(&shape).text);
}

static twite_status check_weights(const tw_cell *cell, twite_error *error) {
  const tw_node *node = cell->node;
  tw_tensor *const *in = node->in;
  const bool svdf = node->op == &tw_op_svdf;
  const size_t stacked = svdf ? (size_t)cell->attrs->rank : node->op == &tw_op_gru ? 3 : 1;
  if (cell->cells % stacked)
    return tw_fail(error, TWITE_INVALID, "%zu rows of weights are not a multiple of %zu",
                   cell->cells, stacked);
  for (size_t gate = 0; gate < TW_GATES; gate++) {
    const tw_tensor *recurrent = in[TW_CELL_RECURRENT + gate];
    if (!recurrent) continue;
    TW_TRY(need_matrix(in[TW_CELL_WEIGHTS + gate], cell->cells, last_extent(in[TW_CELL_X]), error));
    if (in[TW_CELL_AUX])
      TW_TRY(need_matrix(in[TW_CELL_AUX_WEIGHTS + gate], cell->cells, last_extent(in[TW_CELL_AUX]),
                         error));
    if (recurrent->shape.rank == 1 && in[TW_CELL_X]->type == TWITE_F32 &&
        cell->outputs == cell->cells)
      TW_TRY(tw_need_count(recurrent, cell->cells, error));
    else
      TW_TRY(need_matrix(recurrent, cell->cells, svdf ? last_extent(recurrent) : cell->outputs,
                         error));
    TW_TRY(tw_need_count(in[TW_CELL_BIAS + gate], svdf ? cell->outputs : cell->cells, error));
    TW_TRY(tw_need_count(in[TW_CELL_PEEPHOLE + gate], cell->cells, error));
    TW_TRY(tw_need_count(in[TW_CELL_NORM + gate], cell->cells, error));
  }
  TW_TRY(need_matrix(in[TW_CELL_PROJECTION], cell->outputs, cell->cells, error));
  TW_TRY(tw_need_count(in[TW_CELL_RECURRENT_BIAS], cell->cells, error));
  return tw_need_count(in[TW_CELL_PROJECTION_BIAS], cell->outputs, error);
}

static twite_status shape_state(const tw_cell *cell, size_t slot, size_t width,
                                twite_error *error) {
  const tw_tensor *given = cell->node->in[slot];
  cell->node->out[slot]->shape =
      given ? given->shape : (tw_shape){2, {(int64_t)cell->batch, (int64_t)width}};
  return tw_need_count(given, tw_size_mul(cell->batch, width), error);
}

static twite_status cell_shape(const tw_node *node, twite_error *error) {
  const tw_tensor *x = node->in[TW_CELL_X], *aux = node->in[TW_CELL_AUX];
  const tw_tensor *taps = node->op == &tw_op_svdf ? node->in[TW_CELL_RECURRENT] : NULL;
  TW_TRY(tw_need_rank(x, x->shape.rank < 3 || taps ? 2 : 3, error));
  TW_TRY(tw_need_rank(aux, x->shape.rank, error));
  TW_TRY(tw_need_rank(taps, 2, error));
  TW_TRY(tw_need_rank(node->in[TW_CELL_WEIGHTS + main_gate(node)], 2, error));
  TW_TRY(tw_need_rank(node->in[TW_CELL_PROJECTION], 2, error));
  const tw_cell cell = tw_cell_sizes(node);
  if (aux)
    TW_TRY(tw_need_count(aux, tw_size_mul(cell.steps * cell.batch, last_extent(aux)), error));
  TW_TRY(check_weights(&cell, error));
  TW_TRY(tw_need_count(node->in[TW_CELL_LENGTHS], cell.batch, error));
  node->out[0]->shape = x->shape;
  node->out[0]->shape.dims[x->shape.rank - 1] = (int64_t)cell.outputs;
  TW_TRY(shape_state(&cell, TW_CELL_STATE, taps ? tw_elements(taps) : cell.outputs, error));
  return node->op == &tw_op_lstm ? shape_state(&cell, TW_CELL_MEMORY, cell.cells, error) : TWITE_OK;
}

// Room for `rows` × `columns` of any type. With no memory, it only counts.
static void *take(unsigned char *memory, size_t *used, size_t rows, size_t columns) {
  void *start = memory ? memory + *used : NULL;
  const size_t bytes = tw_size_mul(tw_size_mul(rows, columns), sizeof(float));
  *used = tw_size_add(*used, tw_round_up(bytes, TW_ALIGNMENT));
  return start;
}

static size_t lay_out(tw_cell *cell, unsigned char *memory) {
  tw_tensor *const *in = cell->node->in;
  const size_t rows = tw_max(cell->steps, 1) * cell->batch;
  const size_t widest = tw_max(cell->cells, cell->outputs);
  const size_t features =
      tw_max(last_extent(in[TW_CELL_X]), in[TW_CELL_AUX] ? last_extent(in[TW_CELL_AUX]) : 0);
  size_t used = 0;
  for (size_t gate = 0; gate < TW_GATES; gate++) {
    if (in[TW_CELL_WEIGHTS + gate]) cell->input_sums[gate] = take(memory, &used, rows, cell->cells);
    cell->gates[gate] = take(memory, &used, cell->batch, cell->cells);
  }
  cell->sums = take(memory, &used, rows, widest);
  cell->hidden = take(memory, &used, cell->batch, cell->cells);
  for (size_t i = 0; i < 2; i++) cell->kept[i] = take(memory, &used, cell->batch, widest);
  cell->bytes = take(memory, &used, rows, tw_div_up(tw_max(widest, features), sizeof(float)));
  cell->scales = take(memory, &used, rows, 1);
  cell->zeros = take(memory, &used, rows, 1);
  return used;
}

static size_t cell_scratch(const tw_node *node) {
  tw_cell cell = tw_cell_sizes(node);
  return lay_out(&cell, NULL);
}

static uint64_t cell_multiplies(const tw_node *node) {
  const tw_cell cell = tw_cell_sizes(node);
  uint64_t weights = 0;
  for (size_t slot = TW_CELL_WEIGHTS; slot <= TW_CELL_PROJECTION; slot++)
    if (node->in[slot]) weights += tw_elements(node->in[slot]);
  return weights * cell.steps * cell.batch;
}

void tw_cell_run(const tw_node *node, const tw_cell_math *math, void *scratch) {
  tw_cell cell = tw_cell_sizes(node);
  cell.math = math;
  lay_out(&cell, scratch);
  for (size_t slot = TW_CELL_STATE; slot < node->out_count; slot++) {
    if (node->in[slot])
      memmove(node->out[slot]->data, node->in[slot]->data, tw_bytes(node->out[slot]));
    else
      tw_fill_zeros(node->out[slot]);
  }
  if (cell.steps == 0) return;
  node->in[TW_CELL_X]->type == TWITE_F32 ? tw_cell_run_real(&cell) : tw_cell_run_integer(&cell);
}

static void multiply(const void *node, size_t slot, const void *in, const int32_t *zeros,
                     size_t rows, void *out) {
  const tw_tensor *weights = ((const tw_node *)node)->in[slot];
  const size_t columns = (size_t)weights->shape.dims[0], depth = last_extent(weights);
  for (size_t row = 0; row < rows; row++) {
    for (size_t n = 0; n < columns; n++) {
      if (zeros) {
        const int8_t *a = (const int8_t *)in + row * depth, *w = weights->data;
        int64_t sum = 0;
        for (size_t k = 0; k < depth; k++) sum += (int64_t)(a[k] - zeros[row]) * w[n * depth + k];
        ((int32_t *)out)[row * columns + n] = (int32_t)sum;
      } else {
        const float *a = (const float *)in + row * depth, *w = weights->data;
        double sum = 0;
        for (size_t k = 0; k < depth; k++) sum += (double)a[k] * w[n * depth + k];
        ((float *)out)[row * columns + n] = (float)sum;
      }
    }
  }
}

static void logistic_each(float *values, size_t count) {
  for (size_t i = 0; i < count; i++) values[i] = (float)(1 / (1 + exp(-(double)values[i])));
}

static void tanh_each(float *values, size_t count) {
  for (size_t i = 0; i < count; i++) values[i] = (float)tanh((double)values[i]);
}

static void fixed_logistic_each(int16_t *values, size_t count) {
  for (size_t i = 0; i < count; i++) values[i] = (int16_t)tw_fixed_logistic(values[i]);
}

static void fixed_tanh_each(int16_t *values, size_t count, int whole) {
  for (size_t i = 0; i < count; i++) values[i] = (int16_t)tw_fixed_tanh(values[i], whole);
}

static twite_status cell_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_cell_math math = {.context = node,
                             .multiply = multiply,
                             .logistic = logistic_each,
                             .tanh = tanh_each,
                             .fixed_logistic = fixed_logistic_each,
                             .fixed_tanh = fixed_tanh_each};
  tw_cell_run(node, &math, node->scratch);
  return TWITE_OK;
}

#define FUNCTIONS                                                                                  \
  "linear\0relu\0relu_1\0relu_6\0tanh\0sign_bit\0logistic\0affine\0hard_logistic\0"                \
  "leaky_relu\0threshold\0scaled_tanh\0elu\0soft_sign\0soft_plus\0"
TW_FIELDS(cell_fields, TW_CHOICE(tw_cell_attrs, "activation", activation, FUNCTIONS),
          TW_FIELD(tw_cell_attrs, batch_first), TW_FIELD(tw_cell_attrs, backward),
          TW_FIELD(tw_cell_attrs, memory_clip), TW_FIELD(tw_cell_attrs, projection_clip),
          TW_FIELD(tw_cell_attrs, rank),
          TW_ARRAY(tw_cell_attrs, "gate_scales", gate_scales[0], TW_GATES),
          TW_FIELD(tw_cell_attrs, hidden_scale), TW_FIELD(tw_cell_attrs, hidden_zero),
          TW_FIELD(tw_cell_attrs, has_functions),
          TW_CHOICE(tw_cell_attrs, "gate_function", functions[TW_FOR_GATES].kind, FUNCTIONS),
          TW_ARRAY(tw_cell_attrs, "gate_parameters", functions[TW_FOR_GATES].alpha, 2),
          TW_CHOICE(tw_cell_attrs, "candidate_function", functions[TW_FOR_CANDIDATE].kind,
                    FUNCTIONS),
          TW_ARRAY(tw_cell_attrs, "candidate_parameters", functions[TW_FOR_CANDIDATE].alpha, 2),
          TW_CHOICE(tw_cell_attrs, "memory_function", functions[TW_FOR_MEMORY].kind, FUNCTIONS),
          TW_ARRAY(tw_cell_attrs, "memory_parameters", functions[TW_FOR_MEMORY].alpha, 2),
          TW_FIELD(tw_cell_attrs, sum_clip), TW_FIELD(tw_cell_attrs, resets_first));

#define GATES(slot) (TW_INPUT((slot) + TW_GATES) - TW_INPUT(slot))
#define CELL(id, title, kind, output_count, type_set)                                              \
  const tw_op tw_op_##id = {.name = (title),                                                       \
                            .attrs_size = sizeof(tw_cell_attrs),                                   \
                            .inputs = 1,                                                           \
                            .max_inputs = TW_CELL_INPUTS,                                          \
                            .outputs = (output_count),                                             \
                            .types = (type_set),                                                   \
                            .check = cell_check,                                                   \
                            .shape = cell_shape,                                                   \
                            .scratch = cell_scratch,                                               \
                            .reference = cell_reference,                                           \
                            .multiplies = cell_multiplies,                                         \
                            .flags = TW_OP_STEADY | TW_OP_PER_CHANNEL,                             \
                            .weight_inputs = GATES(TW_CELL_WEIGHTS) | GATES(TW_CELL_RECURRENT),    \
                            .fields = cell_fields,                                                 \
                            .variant = &(const tw_cell_kind){kind}}
CELL(rnn, "Rnn", TW_RNN, 2, TW_TYPE(F32));
CELL(gru, "Gru", TW_GRU, 2, TW_TYPE(F32));
CELL(lstm, "Lstm", TW_LSTM, 3, TW_TYPE(F32) | TW_TYPE(I8));
CELL(svdf, "Svdf", TW_SVDF, 2, TW_TYPE(F32) | TW_TYPE(I8));
