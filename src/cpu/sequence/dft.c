// The kernel for Dft and Rfft2d: it takes lines of the input through fourier.c, a batch at a time.
#include "cpu/reduce/strips.h"
#include "cpu/sequence/fourier.h"
#include "ops/sequence/signal.h"
#include "ops/sequence/spectrum.h"

#include <string.h>

enum { MOST_STAGES = 2, MOST_PREPARED = 1 << 17 }; // The latter in doubles.

// Where the lines of one side lie, in floats or doubles.
typedef struct layout {
  size_t outer, inner, step; // Line l starts at l / `lines_inner` × outer + the rest × inner.
  size_t count, parts;       // Of a line's values; 1 part for real ones.
} layout;

// The transforms along one axis. A second stage works in place on the output.
typedef struct stage {
  tw_fourier fourier;
  size_t length, lines, lines_inner, batch;
  layout from, to;
  bool inverse;
  const double *tables; // Null if they are made in each run, as the length was not foreseen.
} stage;

typedef struct plan {
  size_t count;
  stage stages[MOST_STAGES];
} plan;

typedef struct prepared_tables {
  tw_fourier fourier;
  const double *tables;
} prepared_tables;

static bool fourier_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return (node->op == &tw_op_dft || node->op == &tw_op_rfft2d) &&
         tw_type_in(node->in[0]->type, TW_TYPE(F32) | TW_TYPE(F64));
}

static int64_t constant_at(const tw_tensor *list, size_t index) {
  return tw_is_constant(list) && index < tw_elements(list) ? tw_int_at(list, index) : INT32_MIN;
}

// This comes before the shape rule, and the shapes are only those that the file suggests.
static int64_t foreseen_length(const tw_node *node, size_t which, bool *is_real) {
  *is_real = which == 0;
  if (node->op == &tw_op_rfft2d) return constant_at(node->in[1], 1 - which);
  const tw_dft_attrs *attrs = node->attrs;
  const tw_shape *shape = &node->in[0]->shape;
  if (which > 0) return 0;
  const bool is_pair = shape->rank > 0 && shape->dims[shape->rank - 1] == 2;
  *is_real = !attrs->inverse && !is_pair;
  if (node->in[2]) return constant_at(node->in[2], 0);
  const int64_t axis = constant_at(node->in[1], 0);
  if (axis < -shape->rank || axis >= shape->rank) return 0;
  const int64_t given = tw_clamp(shape->dims[axis < 0 ? axis + shape->rank : axis], 0, INT32_MAX);
  return attrs->inverse && attrs->one_sided ? 2 * (given - 1) : given;
}

static twite_status fourier_prepare(const tw_node *node, const tw_preparation *context,
                                    const void **prepared) {
  prepared_tables *all = TW_NEW(context->region, prepared_tables, MOST_STAGES);
  if (!all) return tw_no_memory(context->error);
  *prepared = all;
  for (size_t i = 0; i < MOST_STAGES; i++) {
    bool is_real;
    const int64_t length = foreseen_length(node, i, &is_real);
    if (length < 2 || length > MOST_PREPARED) continue;
    const tw_fourier f = tw_fourier_of((size_t)length, is_real);
    if (tw_fourier_table_size(&f) > MOST_PREPARED) continue;
    tw_region scratch = {.heap = context->region->heap};
    double *tables = tw_region_block(context->region, tw_fourier_table_size(&f) * sizeof(double));
    double *work = tw_region_block(&scratch, tw_fourier_work_size(&f, 1) * sizeof(double));
    if (tables && work) tw_fourier_tabulate(context->cpu->isa, &f, work, tables);
    tw_region_free(&scratch);
    if (!tables || !work) return tw_no_memory(context->error);
    all[i] = (prepared_tables){f, tables};
  }
  return TWITE_OK;
}

static layout layout_along(const tw_shape *shape, int axis) {
  const size_t parts = (size_t)shape->dims[shape->rank - 1], step = tw_count_after(shape, axis);
  const size_t count = (size_t)shape->dims[axis];
  return (layout){
      .outer = count * step, .inner = parts, .step = step, .count = count, .parts = parts};
}

static void plan_dft(const tw_node *node, plan *p) {
  const tw_shape *in = &node->in[0]->shape;
  const int64_t given = tw_int_at(node->in[1], 0);
  const int axis = (int)(given < 0 ? given + in->rank : given);
  const size_t inner = tw_count_between(in, axis + 1, in->rank - 1);
  p->stages[p->count++] = (stage){.length = (size_t)tw_dft_length(node),
                                  .lines = tw_count_before(in, axis) * inner,
                                  .lines_inner = inner,
                                  .from = layout_along(in, axis),
                                  .to = layout_along(&node->out[0]->shape, axis),
                                  .inverse = ((const tw_dft_attrs *)node->attrs)->inverse};
}

static void plan_rfft2d(const tw_node *node, plan *p) {
  const tw_shape *in = &node->in[0]->shape;
  const size_t rows = (size_t)in->dims[in->rank - 2], columns = (size_t)in->dims[in->rank - 1];
  const size_t height = (size_t)tw_int_at(node->in[1], 0),
               width = (size_t)tw_int_at(node->in[1], 1);
  const size_t matrices = tw_count_before(in, in->rank - 2), used = tw_min(rows, height);
  const size_t bins = width / 2 + 1, pitch = 2 * bins;
  p->stages[p->count++] = (stage){.length = width,
                                  .lines = matrices * used,
                                  .lines_inner = used,
                                  .from = {rows * columns, columns, 1, columns, 1},
                                  .to = {height * pitch, pitch, 2, bins, 2}};
  if (height == 1) return;
  p->stages[p->count++] = (stage){.length = height,
                                  .lines = matrices * bins,
                                  .lines_inner = bins,
                                  .from = {height * pitch, 2, pitch, used, 2},
                                  .to = {height * pitch, 2, pitch, height, 2}};
}

static size_t task_count(const tw_step *step, const stage *s) {
  return tw_min(tw_div_up(s->lines, s->batch),
                tw_task_count(step, (uint64_t)s->lines * s->fourier.padded * 8));
}

static bool fourier_resize(tw_step *step) {
  if (tw_elements(step->node.in[0]) == 0) return false;
  plan *p = step->state;
  p->count = 0;
  (step->node.op == &tw_op_dft ? plan_dft : plan_rfft2d)(&step->node, p);
  const prepared_tables *ready = step->prepared;
  for (stage *s = p->stages; s < p->stages + p->count; s++, ready++) {
    const tw_fourier *f = &s->fourier;
    s->fourier = tw_fourier_of(s->length, s->from.parts == 1 && !s->inverse);
    const size_t lanes = step->isa->lanes / 2, fitting = tw_working_set(step->cpu) / 8 / f->padded;
    s->batch = tw_min(s->lines, fitting < lanes ? 1 : lanes * tw_div_up(32, f->padded));
    if (ready->fourier.length == f->length && ready->fourier.is_halved == f->is_halved)
      s->tables = ready->tables;
    if (!s->tables)
      step->scratch_bytes =
          tw_max(step->scratch_bytes, tw_size_mul(tw_fourier_table_size(f), sizeof(double)));
    step->thread_bytes =
        tw_max(step->thread_bytes, tw_size_mul(tw_fourier_work_size(f, s->batch), sizeof(double)));
  }
  return true;
}

// `count` values that are `step` apart, to every `batch`th place of `length`; zeros after them.
static void load_values(const tw_tensor *in, size_t first, size_t step, size_t count, size_t length,
                        size_t batch, double *to) {
  const void *from = in->data;
  if (in->type == TWITE_F64)
    for (size_t i = 0; i < count; i++) to[i * batch] = ((const double *)from)[first + i * step];
  else
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) to[i * batch] = ((const float *)from)[first + i * step];
  for (size_t i = count; i < length; i++) to[i * batch] = 0;
}

static void store_values(const double *from, size_t batch, double gain, size_t count,
                         const tw_tensor *out, size_t first, size_t step) {
  void *to = out->data;
  if (out->type == TWITE_F64)
    for (size_t i = 0; i < count; i++) ((double *)to)[first + i * step] = from[i * batch] * gain;
  else
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
      ((float *)to)[first + i * step] = (float)(from[i * batch] * gain);
}

static size_t line_start(const stage *s, const layout *side, size_t line) {
  return line / s->lines_inner * side->outer + line % s->lines_inner * side->inner;
}

// The spectrum of a real signal: its later bins are the conjugates of the earlier.
static void mirror(tw_signals bins, size_t length, size_t batch) {
  for (size_t k = length / 2 + 1; k < length; k++)
    for (size_t b = 0; b < batch; b++) {
      bins.re[k * batch + b] = bins.re[(length - k) * batch + b];
      bins.im[k * batch + b] = -bins.im[(length - k) * batch + b];
    }
}

static void load_batch(const stage *s, const tw_tensor *in, size_t first, size_t batch,
                       tw_signals to) {
  const size_t step = s->from.step, count = tw_min(s->from.count, s->length);
  const size_t length = s->fourier.length;
  for (size_t b = 0; b < batch; b++) {
    const size_t at = line_start(s, &s->from, first + b);
    if (s->fourier.is_halved) {
      load_values(in, at, 2 * step, (count + 1) / 2, length, batch, to.re + b);
      load_values(in, at + step, 2 * step, count / 2, length, batch, to.im + b);
    } else {
      load_values(in, at, step, count, length, batch, to.re + b);
      load_values(in, at + 1, step, s->from.parts == 2 ? count : 0, length, batch, to.im + b);
    }
  }
}

static double gain_of(const stage *s) { return s->inverse ? 1 / (double)s->length : 1; }

static void store_batch(const stage *s, tw_signals bins, size_t first, size_t batch,
                        const tw_tensor *out) {
  const double gain = gain_of(s);
  const size_t step = s->to.step, made = s->fourier.is_halved ? s->fourier.length + 1 : s->to.count;
  for (size_t b = 0; b < batch; b++) {
    const size_t at = line_start(s, &s->to, first + b), last = at + (s->length - 1) * step;
    store_values(bins.re + b, batch, gain, made, out, at, step);
    if (s->to.parts == 2) store_values(bins.im + b, batch, gain, made, out, at + 1, step);
    if (made == s->to.count) continue;
    // The conjugates go backwards from the end.
    store_values(bins.re + batch + b, batch, 1, s->length - made, out, last, -step);
    store_values(bins.im + batch + b, batch, -1, s->length - made, out, last + 1, -step);
  }
}

// An inverse transform is a forward one between two exchanges of the real and imaginary parts.
static tw_signals oriented(const stage *s, tw_signals x) {
  return s->inverse ? (tw_signals){x.im, x.re} : x;
}

typedef struct job {
  const tw_step *step;
  const stage *stage;
  const tw_tensor *in;
  const double *tables;
  size_t tasks;
} job;

// Whether the lines are rows of float32 that lie evenly, so that a batch can be turned in tiles.
static bool is_in_rows(const stage *s, const layout *side, const tw_tensor *tensor, size_t batch) {
  return tensor->type != TWITE_F64 && s->lines_inner == 1 && side->step == side->parts &&
         batch >= 4;
}

static void transform_batch(const job *j, size_t first, size_t batch, double *work) {
  const stage *s = j->stage;
  const tw_fourier *f = &s->fourier;
  const tw_isa *isa = j->step->isa;
  const tw_tensor *out = j->step->node.out[0];
  const tw_signals signals = oriented(s, tw_fourier_input(f, batch, work));
  if (is_in_rows(s, &s->from, j->in, batch) && (f->is_halved || s->from.parts == 2)) {
    float *tile = tw_fourier_spare(f, batch, work, signals);
    const size_t floats = tw_min(s->from.count, s->length) * s->from.parts;
    tw_turn(isa, tile, batch, (const float *)j->in->data + first * s->from.outer, s->from.outer,
            batch, floats, sizeof *tile);
    memset(tile + floats * batch, 0, (2 * f->length - floats) * batch * sizeof *tile);
    isa->spectrum->widen(tile, f->length, batch, signals);
  } else {
    load_batch(s, j->in, first, batch, signals);
  }
  if (s->to.parts == 1) mirror(signals, f->length, batch);
  const tw_signals bins = oriented(s, tw_fourier_run(isa, f, j->tables, batch, work));
  if (is_in_rows(s, &s->to, out, batch) && s->to.parts == 2 && s->to.count <= f->length + 1) {
    float *tile = tw_fourier_spare(f, batch, work, bins);
    isa->spectrum->narrow(bins, s->to.count, batch, gain_of(s), tile);
    tw_turn(isa, (float *)out->data + first * s->to.outer, s->to.outer, tile, batch,
            2 * s->to.count, batch, sizeof *tile);
  } else {
    store_batch(s, bins, first, batch, out);
  }
}

static void run_task(const void *context, size_t task, size_t worker) {
  const job *j = context;
  const stage *s = j->stage;
  double *work = (double *)tw_thread_scratch(j->step, worker);
  const size_t batches = tw_div_up(s->lines, s->batch);
  for (size_t i = tw_part(batches, j->tasks, task); i < tw_part(batches, j->tasks, task + 1); i++) {
    if (tw_is_cancelled(j->step)) return;
    transform_batch(j, i * s->batch, tw_min(s->batch, s->lines - i * s->batch), work);
  }
}

static twite_status fourier_compute(const tw_step *step, twite_error *error) {
  (void)error;
  const plan *p = step->state;
  for (const stage *s = p->stages; s < p->stages + p->count; s++) {
    if (!s->tables)
      tw_fourier_tabulate(step->isa, &s->fourier, (double *)tw_thread_scratch(step, 0),
                          step->node.scratch);
    const job j = {.step = step,
                   .stage = s,
                   .in = s == p->stages ? step->node.in[0] : step->node.out[0],
                   .tables = s->tables ? s->tables : step->node.scratch,
                   .tasks = task_count(step, s)};
    tw_parallel_for(step->pool, j.tasks, run_task, &j);
  }
  return TWITE_OK;
}

const tw_kernel tw_kernel_fourier = {.name = "fourier",
                                     .state_size = sizeof(plan),
                                     .accepts = fourier_accepts,
                                     .prepare = fourier_prepare,
                                     .resize = fourier_resize,
                                     .compute = fourier_compute};
