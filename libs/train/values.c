// Reading and setting weights and gradients.
#include "train/trainer.h"

#include <string.h>

const twite_tensor *twite_trainer_tensor(const twite_trainer *trainer, size_t index) {
  return index < trainer->parameters.count ? &trainer->parameters.list[index].shown : NULL;
}

static twite_status check(const twite_trainer *t, size_t index, twite_train_values which,
                          size_t count, twite_error *error) {
  if (index >= t->parameters.count)
    return tw_fail(error, TWITE_INVALID, "there is no tensor %zu: %zu are trained", index,
                   t->parameters.count);
  if (which != TWITE_WEIGHTS && which != TWITE_GRADIENT)
    return tw_fail(error, TWITE_INVALID, "ask for TWITE_WEIGHTS or TWITE_GRADIENT");
  const tr_parameter *p = &t->parameters.list[index];
  if (count == p->count) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "\"%.200s\" has %zu values, not %zu", p->shown.name,
                 p->count, count);
}

twite_status twite_trainer_get(const twite_trainer *t, size_t index, twite_train_values which,
                               float *values, size_t count, twite_error *error) {
  TW_TRY(check(t, index, which, count, error));
  const tr_parameter *p = &t->parameters.list[index];
  if (which == TWITE_WEIGHTS) {
    tr_to_file_order(p, p->values, values);
    return TWITE_OK;
  }
  // Only a table has several pieces, and it keeps the file's order.
  const size_t piece = count / p->pieces;
  if (p->has_gradient) tr_to_file_order(p, p->gradient, values);
  for (size_t i = 0; i < count; i++)
    values[i] = p->is_held[i / piece] ? values[i] / (float)t->batches_held : 0;
  return TWITE_OK;
}

twite_status twite_trainer_set(twite_trainer *t, size_t index, twite_train_values which,
                               const float *values, size_t count, twite_error *error) {
  TW_TRY(check(t, index, which, count, error));
  tr_parameter *p = &t->parameters.list[index];
  for (size_t i = 0; i < count; i++)
    if (!isfinite(values[i]))
      return tw_fail(error, TWITE_INVALID, "value %zu for \"%.200s\" is not finite", i,
                     p->shown.name);
  if (which == TWITE_WEIGHTS) {
    tr_from_file_order(p, values, p->values);
    return TWITE_OK;
  }
  TW_TRY(tr_reserve_gradient(t, p, error));
  if (!t->batches_held) t->batches_held = 1;
  tr_from_file_order(p, values, p->gradient);
  for (size_t i = 0; i < count; i++) p->gradient[i] *= (float)t->batches_held;
  memset(p->is_held, true, p->pieces);
  p->has_gradient = true;
  return TWITE_OK;
}
