// What the files of the trainer share.
#pragma once

#include "train/features.h"
#include "train/parameters.h"

// A model that is built for one shape of batch, and its session.
typedef struct tr_program {
  twite_model *model;
  twite_session *session;
  tw_region region;
  tw_shape *shapes; // Of the batch that it is for: the inputs', then the targets'.
  bool *is_cut;     // Likewise: whether a run takes only `chunk` of its examples.
  twite_type target_type;
  size_t examples, chunk;    // Both are 1 if the batch cannot be cut, and so runs whole.
  size_t classes;            // What class indices must be below; 0 if the targets are not those.
  size_t terms;              // How many terms one example adds to the loss.
  struct tr_program *frozen; // Computes the features, if there are any; only the model and the
                             // session are its own.
  size_t feature_count;
} tr_program;

struct twite_trainer {
  tw_heap heap;
  tw_region region;
  tw_cpu cpu;
  twite_pool *pool;
  twite_train_options options;
  tr_source source;
  tw_digest digest; // Of the files as they were opened, which a checkpoint is tied to.
  twite_model *described;
  size_t output; // Of `described`.
  tr_parameters parameters;

  uint64_t steps;
  size_t batches_held;  // How many batches' gradients are held.
  bool updates_at_once; // In this run, each gradient is applied as soon as it exists.
  tr_program learning, scoring;
  tr_feature_cache features;
};

// ---- program.c

// Checks the batch, and makes `program` fit it unless it does already.
twite_status tr_program_fit(twite_trainer *trainer, tr_program *program, const twite_batch *batch,
                            twite_error *error);
void tr_program_free(tr_program *program);

// ---- batch.c

// The inputs, and after them the targets.
static inline const twite_array *tr_array_of(const twite_batch *batch, size_t index) {
  return index < batch->input_count ? &batch->inputs[index] : &batch->targets;
}
twite_status tr_check_arrays(const twite_model *model, const twite_batch *batch,
                             twite_error *error);
twite_status tr_check_targets(const tr_program *program, twite_loss loss, const twite_batch *batch,
                              twite_error *error);
// Gives the session the model's inputs for the chunk that begins at example `first`.
void tr_feed_inputs(const tr_program *program, const twite_batch *batch, size_t first);
twite_status tr_run_batch(const tr_program *program, tr_feature_cache *cache,
                          const twite_batch *batch, twite_score *score, twite_error *error);

// ---- optimizer.c

twite_status tr_optimizer_init(twite_trainer *trainer, twite_error *error);
// Takes a parameter's gradient from a run: holds it, or updates the parameter at once. With `rows`,
// the gradient is only that of those rows of a table, which may repeat.
twite_status tr_take_gradient(twite_trainer *trainer, tr_parameter *parameter,
                              const tw_tensor *gradient, const tw_tensor *rows, twite_error *error);
twite_status tr_reserve_gradient(twite_trainer *trainer, tr_parameter *parameter,
                                 twite_error *error);
twite_status tr_apply_gradients(twite_trainer *trainer, twite_error *error);
void tr_forget_gradients(twite_trainer *trainer);

// ---- files/

// Makes the source's model one whose last layer is new, and frees `described`.
twite_status tr_replace_last_layer(twite_trainer *trainer, twite_error *error);
// Fills the options that are zero from a Circle file's training settings, if it has any.
twite_status tr_read_settings(twite_trainer *trainer, twite_error *error);
