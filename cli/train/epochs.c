// The training loop. A new shape of batch would rebuild the trainer's program, so every step has
// the same number of examples, and scoring takes them one at a time.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "../clock.h"
#include "../failure.h"
#include "../progress.h"
#include "job.h"
#include "mix.h"

typedef struct loop {
  job *job;
  size_t *order;    // Of the training examples, in this epoch.
  bool goes_singly; // The model has no batch axis, so a step's examples are accumulated.
  char *values;
  int32_t *targets;
  char stage[48]; // For the progress bar.
} loop;

typedef twite_status batch_call(twite_trainer *, const twite_batch *, twite_score *, twite_error *);

static twite_status call_with(batch_call *call, const job *j, const void *values,
                              const int32_t *targets, size_t count, twite_score *score,
                              twite_error *error) {
  int64_t dims[TWITE_MAX_RANK];
  memcpy(dims, j->all.dims, sizeof dims);
  dims[0] *= (int64_t)count;
  const twite_array input = {j->all.type, j->all.rank, dims, values};
  const twite_batch batch = {&input, 1, {TWITE_I32, 1, &(int64_t){(int64_t)count}, targets}};
  return call(j->trainer, &batch, score, error);
}

// The shapes and labels never change, so once a step has been taken only a value can be invalid.
static ending tell_failure(const job *j, const twite_error *error, const char *path) {
  const uint64_t steps = twite_trainer_steps(j->trainer);
  if (steps)
    fail("epoch %zu: %s", (size_t)((steps - (path != NULL)) / j->steps_in_epoch + 1),
         error->message);
  else
    fail("%s: %s%s%s", j->asked->model, path ? path : "", path ? ": " : "", error->message);
  return steps && error->status == TWITE_INVALID ? DIVERGED : FAILED;
}

static void add_score(twite_score *sum, twite_score one) {
  sum->loss += one.loss;
  sum->accuracy += one.accuracy;
}

static twite_score mean_of(twite_score sum, size_t count) {
  return (twite_score){sum.loss / (double)count, sum.accuracy / (double)count};
}

static ending score_set(const loop *l, example_set set, twite_score *mean) {
  job *j = l->job;
  twite_score sum = {0}, one;
  twite_error error;
  for (size_t i = 0; i < set.count; i++) {
    if (was_signalled()) return INTERRUPTED;
    const example *next = &j->all.items[set.items[i]];
    const void *values = example_values(&j->all, set.items[i]);
    if (!values) return FAILED;
    if (call_with(twite_trainer_evaluate, j, values, &next->label, 1, &one, &error))
      return tell_failure(j, &error, next->path);
    if (!isfinite(one.loss))
      return tell_failure(j, &(twite_error){TWITE_INVALID, "the loss is NaN or infinite"},
                          next->path);
    add_score(&sum, one);
    show_progress("scoring", i + 1, set.count);
  }
  if (set.count) *mean = mean_of(sum, set.count);
  return FINISHED;
}

// The epoch's last batch is filled up with its first examples.
static ending take_step(const loop *l, size_t step, twite_score *sum) {
  job *j = l->job;
  twite_error error;
  twite_score score;
  for (size_t i = 0; i < j->batch_size; i++) {
    const size_t index = l->order[(step * j->batch_size + i) % j->all.training.count];
    const size_t place = l->goes_singly ? 0 : i;
    const void *values = example_values(&j->all, index);
    if (!values) return FAILED;
    memcpy(l->values + place * j->all.bytes, values, j->all.bytes);
    l->targets[place] = j->all.items[index].label;
    if (!l->goes_singly && i + 1 < j->batch_size) continue;
    if (call_with(l->goes_singly ? twite_trainer_accumulate : twite_trainer_step, j, l->values,
                  l->targets, place + 1, &score, &error))
      return tell_failure(j, &error, NULL);
    add_score(sum, score);
  }
  return l->goes_singly && twite_trainer_apply(j->trainer, &error) ? tell_failure(j, &error, NULL)
                                                                   : FINISHED;
}

// The order depends on the seed and the epoch alone, so a resumed run finds its place again.
static ending train_epoch(loop *l, size_t epoch, twite_score *mean) {
  const job *j = l->job;
  const size_t steps = j->steps_in_epoch, first = (size_t)(twite_trainer_steps(j->trainer) % steps);
  memcpy(l->order, j->all.training.items, j->all.training.count * sizeof *l->order);
  shuffle(l->order, j->all.training.count, mix(j->asked->seed, epoch));
  snprintf(l->stage, sizeof l->stage, "epoch %zu of %zu", epoch, j->epochs);
  twite_score sum = {0};
  for (size_t step = first; step < steps; step++) {
    const ending how = was_signalled() ? INTERRUPTED : take_step(l, step, &sum);
    if (how != FINISHED) return how;
    show_progress(l->stage, step + 1, steps);
  }
  *mean = mean_of(sum, (steps - first) * (l->goes_singly ? j->batch_size : 1));
  return FINISHED;
}

// An epoch that has been trained already, as epoch 0 always has, is only scored.
static ending run_epoch(loop *l, size_t epoch) {
  const job *j = l->job;
  const double start = now_ms();
  const bool trains = twite_trainer_steps(j->trainer) < (uint64_t)epoch * j->steps_in_epoch;
  twite_score training = {0}, held_out = {0};
  ending how = trains ? train_epoch(l, epoch, &training) : score_set(l, j->all.training, &training);
  // With none held out, one example still shows that the last step left usable weights.
  const example_set checked =
      j->all.held_out.count ? j->all.held_out : (example_set){j->all.training.items, 1};
  if (how == FINISHED) how = score_set(l, checked, &held_out);
  clear_progress();
  if (how != FINISHED) return how;
  if (trains && epoch < j->epochs && !save_checkpoint(j)) return FAILED;
  report_epoch(j, epoch, training, held_out, (now_ms() - start) / 1000);
  return FINISHED;
}

ending run_epochs(job *j) {
  loop l = {j, must_allocate(j->all.training.count, sizeof *l.order),
            .goes_singly = j->all.rank < 2 || j->all.dims[0] != 1};
  const size_t at_once = l.goes_singly ? 1 : j->batch_size;
  l.values = must_allocate(at_once, j->all.bytes);
  l.targets = must_allocate(at_once, sizeof *l.targets);
  const size_t steps = j->steps_in_epoch;
  size_t epoch = (size_t)((twite_trainer_steps(j->trainer) + steps - 1) / steps);
  ending how = FINISHED;
  for (; how == FINISHED && epoch <= j->epochs; epoch++) how = run_epoch(&l, epoch);
  free(l.order);
  free(l.values);
  free(l.targets);
  return how;
}
