// Runs tokens through a decoder. Exporters agree on the names of its inputs, which say what to
// give.
#pragma once

#include "caches.h"
#include "folder.h"

// A signature that takes tokens.
typedef struct tw_entry {
  size_t signature;
  size_t width; // How many tokens a run takes, or 0 for any number.
} tw_entry;

typedef struct tw_decoder {
  // Set these first. The context may be 0, for the model's own.
  const twite_model *model, *encoder;
  twite_session *session;
  size_t piece, context;

  size_t vocabulary;
  tw_entry *entries; // The first gives the logits.
  size_t entry_count, logits_output;
  tw_caches caches;
  // It has a branch for the first run, and one for a single token after a cache.
  bool is_merged;
  size_t position; // How many tokens it has run.
  float *values;   // An input's, on their way in, or logits that were not float32.
  size_t value_capacity;
} tw_decoder;

// It must be freed even after a failure.
twite_status tw_decoder_start(tw_decoder *decoder, const tw_folder *folder, twite_error *error);
void tw_decoder_free(tw_decoder *decoder);
twite_status tw_decoder_reset(tw_decoder *decoder, twite_error *error);
// Gives it the results of the encoder's last run.
twite_status tw_decoder_bind_encoder(tw_decoder *decoder, const twite_session *encoder,
                                     twite_error *error);
// Runs the tokens from `position` up to `length`, of which there is at least one.
twite_status tw_decoder_run(tw_decoder *decoder, const int32_t *sequence, size_t length,
                            const float **logits, twite_error *error);
