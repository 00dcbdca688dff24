// Holding gradients, and updating weights by them as PyTorch's optimisers do.
#include "train/trainer.h"

#include "train/kernels/routines.h"

#include <string.h>

enum { BLOCK = 1 << 15 }; // The elements that are worth a task.

twite_status tr_optimizer_init(twite_trainer *t, twite_error *error) {
  const size_t moments = t->options.optimizer != TWITE_SGD ? 2 : t->options.momentum != 0;
  for (size_t i = 0; i < t->parameters.count; i++) {
    tr_parameter *p = &t->parameters.list[i];
    for (size_t m = 0; m < moments; m++) {
      p->moments[m] = tw_region_block(&t->region, p->count * sizeof(float));
      if (!p->moments[m]) return tw_no_memory(error);
      memset(p->moments[m], 0, p->count * sizeof(float));
    }
  }
  return TWITE_OK;
}

twite_status tr_reserve_gradient(twite_trainer *t, tr_parameter *p, twite_error *error) {
  if (!p->gradient) p->gradient = tw_region_block(&t->region, p->count * sizeof(float));
  return p->gradient ? TWITE_OK : tw_no_memory(error);
}

void tr_forget_gradients(twite_trainer *t) {
  for (tr_parameter *p = t->parameters.list; p < t->parameters.list + t->parameters.count; p++) {
    if (p->has_gradient) memset(p->is_held, false, p->pieces);
    p->has_gradient = false;
  }
  t->batches_held = 0;
}

// ---- Updating

static tr_rule rule_for(const twite_trainer *t, double scale) {
  const twite_train_options *o = &t->options;
  const bool shrinks = o->optimizer == TWITE_ADAMW;
  tr_rule rule = {.scale = (float)scale,
                  .rate = (float)o->learning_rate,
                  .decay = shrinks ? 0 : (float)o->weight_decay,
                  .kept = shrinks ? (float)(1 - o->learning_rate * o->weight_decay) : 1,
                  .momentum = (float)o->momentum};
  if (o->optimizer == TWITE_SGD) return rule;
  const double step = (double)t->steps + 1;
  rule.rate = (float)(o->learning_rate / (1 - pow(o->beta1, step)));
  rule.first_share = (float)(1 - o->beta1);
  rule.second_share = (float)(1 - o->beta2);
  rule.unbias = (float)(1 / sqrt(1 - pow(o->beta2, step)));
  rule.epsilon = (float)o->epsilon;
  return rule;
}

// Whether a gradient of zero changes nothing.
static bool is_plain(const twite_trainer *t) {
  const twite_train_options *o = &t->options;
  return o->optimizer == TWITE_SGD && o->momentum == 0 && o->weight_decay == 0;
}

typedef struct job {
  const twite_trainer *trainer;
  const tr_routines *routines;
  tr_parameter *parameter;
  const float *gradient; // Null for the one that is held.
  tr_rule rule;
  atomic_bool *has_failed;
} job;

static void update_run(const job *j, size_t first, size_t count, const float *gradient) {
  const tr_parameter *p = j->parameter;
  if (!gradient && is_plain(j->trainer)) return;
  if (!j->routines->update(&j->rule, gradient, count, p->values + first,
                           p->moments[0] ? p->moments[0] + first : NULL,
                           p->moments[1] ? p->moments[1] + first : NULL))
    atomic_store(j->has_failed, true);
}

// Blocks are cut by the size alone, and again where a piece of what is held ends.
static size_t run_length(const tr_parameter *p, size_t first, size_t block, bool *is_held) {
  const size_t piece = p->count / p->pieces, end = tw_min((block + 1) * BLOCK, p->count);
  if (first >= end) return 0;
  *is_held = p->is_held[first / piece];
  return tw_min(end, (first / piece + 1) * piece) - first;
}

static void update_block(const void *context, size_t block, size_t worker) {
  (void)worker;
  const job *j = context;
  const tr_parameter *p = j->parameter;
  size_t first = block * BLOCK;
  if (j->gradient) {
    update_run(j, first, tw_min(BLOCK, p->count - first), j->gradient + first);
    return;
  }
  bool is_held;
  for (size_t count; (count = run_length(p, first, block, &is_held)); first += count)
    update_run(j, first, count, is_held ? p->gradient + first : NULL);
}

static void for_blocks(const job *j, tw_task *task) {
  tw_parallel_for(j->trainer->pool, tw_div_up(j->parameter->count, BLOCK), task, j);
}

static twite_status not_finite(const tr_parameter *p, twite_error *error) {
  return tw_fail(error, TWITE_INVALID,
                 "the update of \"%.200s\" is not finite, and no such value was stored; the "
                 "learning rate may be too high",
                 p->shown.name);
}

static job job_for(const twite_trainer *t, tr_parameter *p, double scale, atomic_bool *has_failed) {
  return (job){.trainer = t,
               .routines = tr_routines_of(t->cpu.isa),
               .parameter = p,
               .rule = rule_for(t, scale),
               .has_failed = has_failed};
}

static double sum_squares(const tr_routines *routines, const tr_parameter *p) {
  const size_t piece = p->count / p->pieces;
  double sum = 0;
  for (size_t i = 0; i < p->pieces; i++)
    if (p->is_held[i]) sum += routines->sum_squares(p->gradient + i * piece, piece);
  return sum;
}

twite_status tr_apply_gradients(twite_trainer *t, twite_error *error) {
  tr_parameter *const list = t->parameters.list, *const end = list + t->parameters.count;
  double squares = 0, scale = 1 / (double)t->batches_held;
  for (const tr_parameter *p = list; p < end && t->options.clip_norm != 0; p++) {
    squares += sum_squares(tr_routines_of(t->cpu.isa), p);
    if (!isfinite(squares)) return not_finite(p, error);
  }
  if (t->options.clip_norm != 0)
    scale *= fmin(1, t->options.clip_norm / (sqrt(squares) * scale + 1e-6));
  atomic_bool has_failed = false;
  job j = job_for(t, list, scale, &has_failed);
  for (; j.parameter < end; j.parameter++) {
    if (j.parameter->has_gradient) for_blocks(&j, update_block);
    if (has_failed) return not_finite(j.parameter, error);
  }
  return TWITE_OK;
}

// ---- Taking a run's gradients

static void hold_run(const job *j, size_t first, size_t count, const float *gradient,
                     bool is_held) {
  float *to = j->parameter->gradient + first;
  if (is_held)
    j->routines->add(to, gradient, count);
  else
    memcpy(to, gradient, count * sizeof *to);
}

static void hold_block(const void *context, size_t block, size_t worker) {
  (void)worker;
  const job *j = context;
  bool is_held;
  for (size_t first = block * BLOCK, count;
       (count = run_length(j->parameter, first, block, &is_held)); first += count)
    hold_run(j, first, count, j->gradient + first, is_held);
}

// The table's Gather has checked the indices.
static void take_rows(const job *j, const tw_tensor *rows, bool holds) {
  tr_parameter *p = j->parameter;
  const size_t width = p->count / p->pieces;
  for (size_t i = 0, count = tw_elements(rows); i < count; i++) {
    const int64_t index = tw_int_at(rows, i);
    const size_t row = (size_t)(index < 0 ? index + (int64_t)p->pieces : index);
    if (!holds) {
      update_run(j, row * width, width, j->gradient + i * width);
      continue;
    }
    hold_run(j, row * width, width, j->gradient + i * width, p->is_held[row]);
    p->is_held[row] = true;
  }
}

twite_status tr_take_gradient(twite_trainer *t, tr_parameter *p, const tw_tensor *gradient,
                              const tw_tensor *rows, twite_error *error) {
  atomic_bool has_failed = false;
  job j = job_for(t, p, 1, &has_failed);
  j.gradient = gradient->data;
  const bool holds = !t->updates_at_once || (rows && !is_plain(t));
  if (holds) TW_TRY(tr_reserve_gradient(t, p, error));
  if (rows)
    take_rows(&j, rows, holds);
  else
    for_blocks(&j, holds ? hold_block : update_block);
  if (holds && !rows) memset(p->is_held, true, p->pieces);
  p->has_gradient |= holds;
  return has_failed ? not_finite(p, error) : TWITE_OK;
}
