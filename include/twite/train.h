// Fine-tunes a model from its file as it ships. Link twite_train, then the static twite. The
// conventions are those of twite.h, and docs/training.md has the rest.
#ifndef TWITE_TRAIN_H
#define TWITE_TRAIN_H

#include <twite/twite.h>

#ifdef __cplusplus
extern "C" {
#endif

// A model's weights, their gradients and the optimiser's state, for one thread at a time.
typedef struct twite_trainer twite_trainer;

// Each is a mean over the batch. The cross-entropies apply their softmax or logistic function
// exactly once, whether or not the model ends in it.
typedef enum twite_loss {
  TWITE_CROSS_ENTROPY = 1,        // Targets are class indices, or each class's probability.
  TWITE_BINARY_CROSS_ENTROPY = 2, // Targets have the output's shape, and lie from 0 to 1.
  TWITE_MEAN_SQUARED_ERROR = 3,   // Targets have the output's shape.
} twite_loss;

typedef enum twite_optimizer { TWITE_SGD = 1, TWITE_ADAM = 2, TWITE_ADAMW = 3 } twite_optimizer;

// Start from {.size = sizeof options}; zero is every field's default. Where a Circle file has
// training settings, those are the defaults.
typedef struct twite_train_options {
  size_t size;
  twite_loss loss;           // By default cross-entropy.
  twite_optimizer optimizer; // By default SGD.
  double learning_rate;      // By default 0.01 for SGD, and otherwise 0.001.
  double momentum;           // SGD's.
  double weight_decay;       // By default 0.01 for AdamW, and otherwise none.
  double beta1, beta2;       // Adam's; by default 0.9 and 0.999.
  double epsilon;            // Adam's; by default 1e-8.
  double clip_norm;          // The most that all gradients together may have as their L2 norm.
  // What is trained: the last so many layers, or the tensors of these names. By default it is every
  // float weight and bias.
  size_t last_layers;
  const char *const *trainable;
  size_t trainable_count;
  // Puts a new float layer with so many outputs in the place of the last. `seed` draws its weights.
  size_t classes;
  uint64_t seed;
  const char *output; // The output that the loss is taken of; by default the first.
  size_t threads;     // As in twite_session_options. Results do not depend on it.
  const char *isa;    // As in twite_model_options.
  // Bytes in which to keep what the frozen layers make of each example, so that they run only in
  // the first epoch. By default none.
  size_t feature_cache;
  // A Circle file's advice, which the trainer only hands on. See twite_trainer_options.
  size_t batch_size, epochs;
} twite_train_options;

// It leaves no thread running: those start with the first batch.
// The file stays mapped. It may be removed or replaced, as saving does, but once it is written to
// in place, calls that need it fail.
TWITE_API twite_status twite_trainer_open(const char *path, const twite_train_options *options,
                                          twite_trainer **trainer, twite_error *error);
// Borrows `bytes` until the trainer is freed.
TWITE_API twite_status twite_trainer_open_memory(const void *bytes, size_t size,
                                                 const twite_train_options *options,
                                                 twite_trainer **trainer, twite_error *error);
TWITE_API void twite_trainer_free(twite_trainer *trainer);

// Tells the inputs, the outputs and the metadata. It has no sessions.
TWITE_API const twite_model *twite_trainer_model(const twite_trainer *trainer);
// The options in force, with the defaults filled in and the pointers null.
TWITE_API const twite_train_options *twite_trainer_options(const twite_trainer *trainer);
TWITE_API twite_status twite_trainer_set_learning_rate(twite_trainer *trainer, double rate,
                                                       twite_error *error);
TWITE_API uint64_t twite_trainer_steps(const twite_trainer *trainer); // The updates so far.

// ---- Batches

// Dense and row-major.
typedef struct twite_array {
  twite_type type;
  size_t rank;
  const int64_t *dims;
  const void *data;
} twite_array;

// Any number of examples, along the first axis, whatever the file fixes there.
typedef struct twite_batch {
  const twite_array *inputs; // One for each of the model's, and of its type.
  size_t input_count;
  twite_array targets; // int32, int64 or float32.
} twite_batch;

typedef struct twite_score {
  double loss;
  double accuracy; // The share of right answers; NaN for the mean squared error.
} twite_score;

// Updates the weights by one batch. `score`, which may be null, is from before the update. A loss
// that is not finite fails the call and changes no weight.
TWITE_API twite_status twite_trainer_step(twite_trainer *trainer, const twite_batch *batch,
                                          twite_score *score, twite_error *error);
// A step in two parts: the first adds a batch's gradients to those that are held, and the second
// updates the weights by their mean and forgets them. So does a failure while either computes.
TWITE_API twite_status twite_trainer_accumulate(twite_trainer *trainer, const twite_batch *batch,
                                                twite_score *score, twite_error *error);
TWITE_API twite_status twite_trainer_apply(twite_trainer *trainer, twite_error *error);
// Only scores the batch.
TWITE_API twite_status twite_trainer_evaluate(twite_trainer *trainer, const twite_batch *batch,
                                              twite_score *score, twite_error *error);

// ---- The tensors that are trained

// Its name and shape as the file has them, from the first layer on. Null past the last.
TWITE_API const twite_tensor *twite_trainer_tensor(const twite_trainer *trainer, size_t index);

// The gradient is the one that twite_trainer_apply would use, before any clipping.
typedef enum twite_train_values { TWITE_WEIGHTS = 1, TWITE_GRADIENT = 2 } twite_train_values;
// `count` must be the tensor's number of elements.
TWITE_API twite_status twite_trainer_get(const twite_trainer *trainer, size_t index,
                                         twite_train_values which, float *values, size_t count,
                                         twite_error *error);
TWITE_API twite_status twite_trainer_set(twite_trainer *trainer, size_t index,
                                         twite_train_values which, const float *values,
                                         size_t count, twite_error *error);

// ---- Files. Each is written whole or not at all.

// The model's own file, in its own format, with the weights as they are now.
TWITE_API twite_status twite_trainer_save(const twite_trainer *trainer, const char *path,
                                          twite_error *error);
// The trained weights, the optimiser's state, the learning rate and the count of steps. A trainer
// that loads them goes on exactly as this one would. One that fails to is left as it was.
TWITE_API twite_status twite_trainer_save_checkpoint(const twite_trainer *trainer, const char *path,
                                                     twite_error *error);
TWITE_API twite_status twite_trainer_load_checkpoint(twite_trainer *trainer, const char *path,
                                                     twite_error *error);

#ifdef __cplusplus
}
#endif
#endif
