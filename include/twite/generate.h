// Generates tokens with a language model, or with Whisper, from the folder that its exporter wrote.
// It works on token numbers. Link twite_generate and cJSON. The conventions are those of twite.h.
#ifndef TWITE_GENERATE_H
#define TWITE_GENERATE_H

#include <twite/twite.h>

#ifdef __cplusplus
extern "C" {
#endif

// A model and one sequence of tokens, with its cache. For one thread at a time.
typedef struct twite_generator twite_generator;

// Start from {.size = sizeof options}; zero is every field's default.
typedef struct twite_generator_options {
  size_t size;
  size_t context; // The most tokens in the sequence. By default, and at most, the model's.
  size_t piece; // The most tokens of a prompt in one run, which bounds its memory. By default 256.
  const twite_model_options *model; // For each file. Weights are packed on the session's threads.
  const twite_session_options *session; // Threads, and profiling.
} twite_generator_options;

// `path` is the folder or, to choose among several, its decoder's file.
TWITE_API twite_status twite_generator_open(const char *path,
                                            const twite_generator_options *options,
                                            twite_generator **generator, twite_error *error);
TWITE_API void twite_generator_free(twite_generator *generator);

// The generator owns this, and keeps it up to date.
typedef struct twite_generator_info {
  const char *folder; // Of the settings and the tokeniser.
  size_t vocabulary, context;
  size_t length;       // How many tokens have been fed and generated.
  size_t bins, frames; // The shape of the encoder's features; zeros if there is no encoder.
  // To describe, profile or cancel. The encoder's is null if there is none.
  const twite_model *decoder_model;
  twite_session *decoder, *encoder;
} twite_generator_info;

TWITE_API const twite_generator_info *twite_generator_describe(const twite_generator *generator);

// Starts a new sequence, on the same sound if there is one.
TWITE_API twite_status twite_generator_reset(twite_generator *generator, twite_error *error);
// Starts a new sequence on a sound: `bins` rows of `frames` log-mel features.
TWITE_API twite_status twite_generator_encode(twite_generator *generator, const float *features,
                                              size_t count, twite_error *error);
// Appends a prompt, or a further turn. Tokens that are out of range or beyond the context are
// refused, and change nothing. Here and below, a run that fails empties the sequence.
TWITE_API twite_status twite_generator_feed(twite_generator *generator, const int32_t *tokens,
                                            size_t count, twite_error *error);
// The model's `vocabulary` scores for the token after the sequence. They hold until it changes.
TWITE_API twite_status twite_generator_logits(twite_generator *generator, const float **logits,
                                              twite_error *error);

// Start from {.size = sizeof sampling}; zero is every field's default.
typedef struct twite_sampling {
  size_t size;
  float temperature; // Divides the logits. At 0 the likeliest token is taken.
  size_t top_k;      // Draw only from so many of the likeliest tokens,
  float top_p;       // and of those, from the fewest that have this share of the probability.
  uint64_t seed;
} twite_sampling;

// For the tokens from now on. Null is greedy, as a new generator is.
TWITE_API twite_status twite_generator_set_sampling(twite_generator *generator,
                                                    const twite_sampling *sampling,
                                                    twite_error *error);

typedef enum twite_stop {
  TWITE_GOES_ON = 0,
  TWITE_END_TOKEN = 1,    // The folder's settings say that this token ends an answer.
  TWITE_CONTEXT_FULL = 2, // Nothing was appended, and the token is -1.
} twite_stop;

// Chooses the next token and appends it. `stop` may be null.
TWITE_API twite_status twite_generator_next(twite_generator *generator, int32_t *token,
                                            twite_stop *stop, twite_error *error);

#ifdef __cplusplus
}
#endif
#endif
