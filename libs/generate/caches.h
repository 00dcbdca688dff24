// What a decoder keeps from run to run. Each cache is an input, and an output of a matching name.
#pragma once

#include <twite/twite.h>

typedef enum tw_cache_kind {
  TW_CACHE_FIXED,   // A buffer for the whole context, which each run updates in place.
  TW_CACHE_GROWING, // The session holds it, and each run appends to it.
  TW_CACHE_STATE,   // Of one size, and replaced by each run, as a recurrent layer's is.
  TW_CACHE_CROSS,   // The encoder's keys or values, which the decoder's first run computes.
} tw_cache_kind;

typedef struct tw_cache {
  tw_cache_kind kind;
  const char *name;
  size_t input, output; // In the first signature that has it.
  int64_t dims[TWITE_MAX_RANK];
  void *buffer; // If it is fixed.
  size_t bytes;
} tw_cache;

typedef struct tw_caches {
  tw_cache *items;
  size_t count;
  // Set these first.
  size_t context, head_size;
  bool shares_buffers; // Keys and values are fixed, though the file leaves their length open.
} tw_caches;

// The output that a model writes for the input of this name, if that is a cache. It may be another
// model's, since an encoder may write a decoder's.
bool tw_cache_output(const twite_model *model, size_t signature, const char *name, size_t *output);

// Connects the input to its output in the session's current signature. Signatures share the caches
// that have one name.
twite_status tw_caches_attach(tw_caches *caches, twite_session *session,
                              const twite_tensor *declared, size_t input, size_t output,
                              twite_error *error);
// Call this after each run. twite_session_reset empties the caches again.
twite_status tw_caches_advance(const tw_caches *caches, twite_session *session, bool was_first_run,
                               twite_error *error);
void tw_caches_free(tw_caches *caches);
