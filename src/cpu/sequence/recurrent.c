#include "cpu/sequence/recurrent.h"

#include "cpu/move/copy.h"
#include "cpu/sequence/byte_gates.h"
#include "ops/sequence/cell.h"
#include "ops/sequence/recurrent.h"

// The inputs' part of the sums is made for about so many rows at once, which then stay in the
// cache.
enum { CHUNK_ROWS = 96 };

typedef struct layer {
  size_t gates, cells, padded;
  // A GRU that resets its state before the product has the candidate's weights in `after_reset`.
  tw_gate_matrix from_input, from_state, after_reset;
  bool has_bytes; // Then the matrices have only their sizes, and these have the weights.
  tw_byte_gates bytes_from_input, bytes_from_state;
} layer;

typedef struct plan {
  tw_cell sizes;
  size_t chunk_steps;
  // The batch is cut among the threads if it is large enough, and otherwise each product is.
  size_t tasks, most_items;
  size_t state_at, memory_at, damped_at, input_sums_at, state_sums_at; // In a thread's scratch.
  tw_byte_gates_plan for_input, for_state;
} plan;

// ---- Choosing and packing

static size_t gate_count(const tw_node *node) {
  return node->op == &tw_op_lstm ? TW_GATES : node->op == &tw_op_gru ? 3 : 1;
}

static tw_activation function_for(const tw_cell_attrs *attrs, tw_cell_role role) {
  return attrs->has_functions   ? attrs->functions[role].kind
         : role == TW_FOR_GATES ? TW_LOGISTIC
                                : attrs->activation;
}

static bool has_usual_functions(const tw_node *node) {
  const tw_activation candidate = function_for(node->attrs, TW_FOR_CANDIDATE);
  if (((const tw_cell_attrs *)node->attrs)->sum_clip > 0) return false;
  if (node->op == &tw_op_rnn) return candidate == TW_TANH || candidate == TW_RELU;
  return candidate == TW_TANH && function_for(node->attrs, TW_FOR_GATES) == TW_LOGISTIC &&
         (node->op == &tw_op_gru || function_for(node->attrs, TW_FOR_MEMORY) == TW_TANH);
}

static bool has_bytes(const tw_node *node) {
  return node->op == &tw_op_lstm && tw_type_in(node->in[TW_CELL_WEIGHTS]->type, TW_BYTES);
}

static bool is_matrix(const tw_node *node, size_t slot, int64_t rows, int64_t depth) {
  enum { DEEPEST_BYTES = 1 << 15 }; // Deeper sums may overflow.
  const tw_tensor *t = node->in[slot];
  if (!t || !tw_is_constant(t) || rows <= 0 || depth <= 0) return false;
  return (has_bytes(node) ? tw_type_in(t->type, TW_BYTES) && depth <= DEEPEST_BYTES
                          : tw_stored_type(t) == TWITE_F32) &&
         tw_shape_equal(&t->shape, &(tw_shape){2, {rows, depth}});
}

static bool is_bias(const tw_tensor *t, int64_t rows) {
  return !t || (tw_is_constant(t) && tw_elements(t) == (size_t)rows);
}

// No shape rule has run yet, so it checks all that packing relies on.
static bool accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  tw_tensor *const *in = node->in;
  if (node->op != &tw_op_lstm && node->op != &tw_op_gru && node->op != &tw_op_rnn) return false;
  if (in[TW_CELL_X]->type != TWITE_F32 || !in[TW_CELL_WEIGHTS] || in[TW_CELL_AUX] ||
      in[TW_CELL_PROJECTION] || !has_usual_functions(node))
    return false;
  const int64_t rows = in[TW_CELL_WEIGHTS]->shape.dims[0],
                features = in[TW_CELL_WEIGHTS]->shape.dims[1];
  const int64_t stacked = node->op == &tw_op_gru ? 3 : 1;
  for (size_t gate = 0; gate < (node->op == &tw_op_lstm ? TW_GATES : 1); gate++)
    if (!is_matrix(node, TW_CELL_WEIGHTS + gate, rows, features) ||
        !is_matrix(node, TW_CELL_RECURRENT + gate, rows, rows / stacked) ||
        !is_bias(in[TW_CELL_BIAS + gate], rows) || in[TW_CELL_PEEPHOLE + gate] ||
        in[TW_CELL_NORM + gate])
      return false;
  return rows % stacked == 0 && is_bias(in[TW_CELL_RECURRENT_BIAS], rows);
}

// The gates from `first` up to `end`. An LSTM has an input for each; the others stack them in one.
static twite_status pack_gates(const tw_node *node, const tw_preparation *context, const layer *l,
                               size_t slot, size_t first, size_t end, tw_gate_matrix *m) {
  const bool is_stacked = node->op != &tw_op_lstm, of_input = slot == TW_CELL_WEIGHTS;
  *m = (tw_gate_matrix){.columns = (end - first) * l->padded,
                        .depth = (size_t)node->in[slot]->shape.dims[1]};
  const size_t bytes = tw_size_mul(m->columns * sizeof(float), m->depth);
  const bool has_bias = of_input || node->op == &tw_op_gru;
  // Layers that share one gate's weights may differ in the others'.
  const size_t key[] = {first, end, l->padded};
  const void *own = NULL,
             **packed =
                 is_stacked ? tw_packed_constant(context, node->in[slot], key, sizeof key) : &own;
  bool is_filled = true;
  if (packed && !*packed) *packed = tw_packed_block(context, bytes, &is_filled);
  if (has_bias) m->bias = TW_NEW(context->region, float, m->columns);
  if (!packed || !*packed || (has_bias && !m->bias)) return tw_no_memory(context->error);
  m->panels = (float *)*packed;
  for (size_t gate = first; gate < end; gate++) {
    const size_t skipped = is_stacked ? gate * l->cells : 0, next = is_stacked ? 0 : gate;
    const size_t column = (gate - first) * l->padded;
    const tw_tensor *bias =
        has_bias ? node->in[of_input ? TW_CELL_BIAS + next : TW_CELL_RECURRENT_BIAS] : NULL;
    if (!is_filled)
      context->cpu->isa->recurrent->pack((const char *)node->in[slot + next]->data +
                                             skipped * m->depth * sizeof(float),
                                         l->cells, m, column);
    if (bias)
      memcpy(m->bias + column, (const float *)bias->data + skipped, l->cells * sizeof(float));
  }
  return TWITE_OK;
}

static twite_status prepare(const tw_node *node, const tw_preparation *context,
                            const void **prepared) {
  layer *l = TW_NEW(context->region, layer, 1);
  if (!l) return tw_no_memory(context->error);
  *prepared = l;
  l->gates = gate_count(node);
  l->cells = (size_t)node->in[TW_CELL_RECURRENT]->shape.dims[1];
  l->padded = tw_round_up(l->cells, context->cpu->isa->lanes);
  l->has_bytes = has_bytes(node);
  if (l->has_bytes) {
    l->from_input = (tw_gate_matrix){.columns = TW_GATES * l->padded,
                                     .depth = (size_t)node->in[TW_CELL_WEIGHTS]->shape.dims[1]};
    l->from_state = (tw_gate_matrix){.columns = TW_GATES * l->padded, .depth = l->cells};
    TW_TRY(tw_prepare_byte_gates(node, context, TW_CELL_WEIGHTS, &l->bytes_from_input));
    return tw_prepare_byte_gates(node, context, TW_CELL_RECURRENT, &l->bytes_from_state);
  }
  const bool resets_first =
      node->op == &tw_op_gru && ((const tw_cell_attrs *)node->attrs)->resets_first;
  TW_TRY(pack_gates(node, context, l, TW_CELL_WEIGHTS, 0, l->gates, &l->from_input));
  TW_TRY(
      pack_gates(node, context, l, TW_CELL_RECURRENT, 0, l->gates - resets_first, &l->from_state));
  return resets_first ? pack_gates(node, context, l, TW_CELL_RECURRENT, 2, 3, &l->after_reset)
                      : TWITE_OK;
}

static bool resize(tw_step *step) {
  const layer *l = step->prepared;
  plan *p = step->state;
  *p = (plan){.sizes = tw_cell_sizes(&step->node)};
  const size_t batch = p->sizes.batch, threads = tw_pool_size(step->pool);
  const uint64_t cycles =
      tw_product_cycles(step->cpu, step->node.op->multiplies(&step->node), false);
  p->tasks = batch >= 2 * threads ? tw_min(threads, tw_task_count(step, cycles)) : 1;
  p->most_items = tw_min(tw_div_up(batch, p->tasks), CHUNK_ROWS);
  p->chunk_steps = tw_min(p->sizes.steps, CHUNK_ROWS / tw_max(p->most_items, 1));
  const size_t row = l->padded * sizeof(float);
  size_t bytes = 0;
  p->state_at = tw_lay_out(&bytes, p->most_items, row);
  p->memory_at = tw_lay_out(&bytes, p->most_items, row);
  p->damped_at = tw_lay_out(&bytes, p->most_items, row);
  p->input_sums_at = tw_lay_out(&bytes, p->most_items * p->chunk_steps, l->gates * row);
  p->state_sums_at = tw_lay_out(&bytes, p->most_items, l->gates * row);
  if (l->has_bytes) {
    p->for_input = tw_plan_byte_gates(&l->bytes_from_input, p->most_items * p->chunk_steps, &bytes);
    p->for_state = tw_plan_byte_gates(&l->bytes_from_state, p->most_items, &bytes);
  }
  tw_reserve_for_threads(step, bytes, p->tasks);
  return true;
}

// ---- Running

typedef struct product {
  const tw_step *step;
  const tw_gate_matrix *matrix;
  const void **rows;
  size_t count, tasks;
  float *out;
  // Weights that overflow the cache are gone through to and fro, so that part of them is still
  // there.
  bool goes_back;
  tw_byte_product bytes;
  const tw_row_quant *together;
} product;

static void multiply_panel(const product *p, size_t column) {
  const tw_gate_matrix *m = p->matrix;
  const layer *l = p->step->prepared;
  const size_t width = p->step->isa->gemm_f32->tile_columns;
  const float *panel = m->panels + column * m->depth;
  const tw_gemm_block block = {.rows = {.starts = p->rows,
                                        .count = p->count,
                                        .stride = p->count,
                                        .segments = 1,
                                        .length = m->depth},
                               .columns = tw_min(width, m->columns - column),
                               .out = p->out + column,
                               .out_stride = l->gates * l->padded,
                               .bias = m->bias ? m->bias + column : NULL,
                               .clamp = TW_NO_CLAMP,
                               .next = (uintptr_t)panel +
                                       (p->goes_back ? -width : width) * m->depth * sizeof *panel,
                               .next_step = width * sizeof *panel};
  p->step->isa->gemm_f32->multiply(&block, panel, 0);
}

static void multiply_part(const void *context, size_t task, size_t worker) {
  (void)worker;
  const product *p = context;
  const tw_isa *isa = p->step->isa;
  const size_t width = isa->gemm_f32->tile_columns;
  const size_t panels = (p->matrix->columns + width - 1) >> __builtin_ctzll(width);
  const size_t first = tw_part(panels, p->tasks, task), end = tw_part(panels, p->tasks, task + 1);
  const plan *sized = p->step->state;
  // How a sum rounds depends on its microkernel, so that goes by the shapes and not by the threads.
  const bool is_one_row =
      sized->sizes.batch == 1 &&
      (p->matrix != &((const layer *)p->step->prepared)->from_input || sized->sizes.steps == 1);
  for (size_t i = first; i < end; i++) {
    const size_t column = (p->goes_back ? first + end - 1 - i : i) * width;
    if (is_one_row)
      isa->recurrent->gemv(p->rows[0], p->matrix, column, p->out + column);
    else
      multiply_panel(p, column);
  }
}

static void multiply_gates(const void *context, size_t task, size_t worker) {
  (void)worker;
  const product *p = context;
  const size_t first = tw_part(TW_GATES, p->tasks, task),
               end = tw_part(TW_GATES, p->tasks, task + 1);
  for (size_t i = first; i < end; i++)
    tw_multiply_gate(&p->bytes, p->goes_back ? first + end - 1 - i : i);
}

static void quantize_rows(product *p) {
  const layer *l = p->step->prepared;
  const plan *sized = p->step->state;
  const bool of_input = p->matrix == &l->from_input;
  p->bytes.step = p->step;
  p->bytes.gates = of_input ? &l->bytes_from_input : &l->bytes_from_state;
  p->bytes.plan = of_input ? &sized->for_input : &sized->for_state;
  p->bytes.rows = p->count;
  p->bytes.out = p->out;
  p->bytes.padded = l->padded;
  tw_quantize_for_gates(&p->bytes, p->rows, p->together);
}

static void multiply(product *p, const tw_gate_matrix *matrix, float *out) {
  const tw_step *step = p->step;
  const uint64_t weights = matrix->columns * matrix->depth;
  const bool may_share =
      ((const plan *)step->state)->tasks == 1 && weights * p->count > step->cpu->task_cycles;
  p->matrix = matrix;
  p->out = out;
  p->tasks = may_share
                 ? tw_min(tw_pool_size(step->pool),
                          tw_task_count(
                              step, tw_product_cycles(step->cpu, weights * (p->count + 3), false)))
                 : 1;
  const bool is_bytes = ((const layer *)step->prepared)->has_bytes;
  if (is_bytes) quantize_rows(p);
  if (p->tasks > 1)
    tw_parallel_for(step->pool, p->tasks, is_bytes ? multiply_gates : multiply_part, p);
  else
    (is_bytes ? multiply_gates : multiply_part)(p, 0, 0);
}

// Some items of the batch, on their way through the sequence.
typedef struct items {
  const tw_step *step;
  unsigned char *scratch;
  size_t first, count;
  tw_row_quant of_sequence;                    // If that is quantised as a whole.
  float *state, *memory, *damped, *state_sums; // A padded row for each.
  const void *states[CHUNK_ROWS], *dampeds[CHUNK_ROWS];
} items;

static bool is_padding(const items *it, size_t item, size_t nth) {
  const tw_cell *sizes = &((const plan *)it->step->state)->sizes;
  const tw_tensor *lengths = it->step->node.in[TW_CELL_LENGTHS];
  const size_t place = sizes->attrs->backward ? sizes->steps - 1 - nth : nth;
  return lengths && (int64_t)place >= tw_int_at(lengths, it->first + item);
}

static tw_gate_sums sums_for(const items *it, const float *input_sums, size_t item) {
  const layer *l = it->step->prepared;
  const float clip = ((const tw_cell_attrs *)it->step->node.attrs)->memory_clip;
  const size_t row = item * l->padded;
  return (tw_gate_sums){.from_input = input_sums + row * l->gates,
                        .from_state = it->state_sums + row * l->gates,
                        .cells = l->cells,
                        .padded = l->padded,
                        .state = it->state + row,
                        .memory = it->memory + row,
                        .clamp = l->gates == 1 ? (tw_range){0, INFINITY}
                                 : clip > 0    ? (tw_range){-clip, clip}
                                               : TW_NO_CLAMP};
}

static void take_step(items *it, size_t nth, const float *input_sums) {
  const tw_step *step = it->step;
  const layer *l = step->prepared;
  const struct tw_recurrent_routines *routines = step->isa->recurrent;
  const tw_cell *sizes = &((const plan *)step->state)->sizes;
  product p = {.step = step,
               .rows = it->states,
               .count = it->count,
               .goes_back = nth % 2,
               .bytes.scratch = it->scratch};
  multiply(&p, &l->from_state, it->state_sums);
  if (l->after_reset.panels) {
    for (size_t item = 0; item < it->count; item++) {
      const tw_gate_sums sums = sums_for(it, input_sums, item);
      routines->reset(&sums, it->damped + item * l->padded);
    }
    p.rows = it->dampeds;
    multiply(&p, &l->after_reset, it->state_sums + 2 * l->padded);
  }
  for (size_t item = 0; item < it->count; item++) {
    const tw_gate_sums sums = sums_for(it, input_sums, item);
    float *out =
        (float *)step->node.out[0]->data + tw_cell_row(sizes, nth, it->first + item) * l->cells;
    if (is_padding(it, item, nth)) {
      memset(out, 0, l->cells * sizeof *out);
      continue;
    }
    if (l->gates == TW_GATES)
      routines->lstm(&sums);
    else if (l->gates == 1)
      routines->rnn(&sums, function_for(sizes->attrs, TW_FOR_CANDIDATE) == TW_TANH);
    else
      routines->gru(&sums, l->after_reset.panels);
    tw_copy_bytes(out, sums.state, l->cells * sizeof *out);
  }
}

// Between the node's state or memory and the padded rows.
static void move_state(const items *it, size_t slot, bool is_coming) {
  const layer *l = it->step->prepared;
  const tw_tensor *tensor = (is_coming ? it->step->node.in : it->step->node.out)[slot];
  float *rows = slot == TW_CELL_STATE ? it->state : it->memory;
  if (is_coming) memset(rows, 0, it->count * l->padded * sizeof *rows);
  for (size_t item = 0; tensor && item < it->count; item++, rows += l->padded) {
    float *own = (float *)tensor->data + (it->first + item) * l->cells;
    tw_copy_bytes(is_coming ? rows : own, is_coming ? own : rows, l->cells * sizeof *rows);
  }
}

static void run_items(items *it, float *input_sums) {
  const tw_step *step = it->step;
  const layer *l = step->prepared;
  const plan *p = step->state;
  for (size_t item = 0; item < it->count; item++) {
    it->states[item] = it->state + item * l->padded;
    it->dampeds[item] = it->damped + item * l->padded;
  }
  for (size_t slot = TW_CELL_STATE; slot < step->node.out_count; slot++) move_state(it, slot, true);
  for (size_t first = 0; first < p->sizes.steps && !tw_is_cancelled(step);
       first += p->chunk_steps) {
    const size_t end = tw_min(first + p->chunk_steps, p->sizes.steps);
    const void *rows[CHUNK_ROWS] = {0};
    product inputs = {
        .step = step, .rows = rows, .bytes.scratch = it->scratch, .together = &it->of_sequence};
    for (size_t nth = first; nth < end; nth++)
      for (size_t item = 0; item < it->count; item++)
        rows[inputs.count++] = (const float *)step->node.in[TW_CELL_X]->data +
                               tw_cell_row(&p->sizes, nth, it->first + item) * l->from_input.depth;
    multiply(&inputs, &l->from_input, input_sums);
    for (size_t nth = first; nth < end; nth++)
      take_step(it, nth, input_sums + (nth - first) * it->count * l->gates * l->padded);
  }
  for (size_t slot = TW_CELL_STATE; slot < step->node.out_count; slot++)
    move_state(it, slot, false);
}

static void run_task(const void *context, size_t task, size_t worker) {
  const tw_step *step = context;
  const plan *p = step->state;
  unsigned char *scratch = tw_thread_scratch(step, worker);
  items it;
  it.step = step;
  it.scratch = scratch;
  const tw_tensor *x = step->node.in[TW_CELL_X];
  if (((const layer *)step->prepared)->has_bytes) {
    const layer *l = step->prepared;
    // No product writes the lanes between the gates.
    if (l->cells < l->padded)
      memset(scratch + p->input_sums_at, 0, p->for_input.bytes_at - p->input_sums_at);
    if (p->sizes.attrs->fits_range)
      it.of_sequence = tw_row_quant_to_fit(step->isa->requantize->measure(x->data, tw_elements(x)));
  }
  it.state = (float *)(scratch + p->state_at);
  it.memory = (float *)(scratch + p->memory_at);
  it.damped = (float *)(scratch + p->damped_at);
  it.state_sums = (float *)(scratch + p->state_sums_at);
  const size_t end = tw_part(p->sizes.batch, p->tasks, task + 1);
  for (it.first = tw_part(p->sizes.batch, p->tasks, task); it.first < end; it.first += it.count) {
    it.count = tw_min(p->most_items, end - it.first);
    run_items(&it, (float *)(scratch + p->input_sums_at));
  }
}

static twite_status compute(const tw_step *step, twite_error *error) {
  (void)error;
  tw_parallel_for(step->pool, ((const plan *)step->state)->tasks, run_task, step);
  return TWITE_OK;
}

const tw_kernel tw_kernel_recurrent = {.name = "recurrent",
                                       .state_size = sizeof(plan),
                                       .packs = true,
                                       .accepts = accepts,
                                       .prepare = prepare,
                                       .resize = resize,
                                       .compute = compute};
