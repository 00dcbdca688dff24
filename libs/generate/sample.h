// Chooses a token from the logits, in a few passes over them and with no sort.
#pragma once

#include <twite/generate.h>

typedef struct tw_candidate {
  float logit;
  int32_t token;
} tw_candidate;

typedef struct tw_sampler {
  twite_sampling settings; // Its seed is the state of the random numbers.
  size_t vocabulary;
  float *weights, *sums; // For each token, and for each block of them.
  tw_candidate *best;    // A heap of `top_k`.
} tw_sampler;

// Starts from zeros with the vocabulary set, which is greedy. A failure changes nothing.
twite_status tw_sampler_set(tw_sampler *sampler, const twite_sampling *settings,
                            twite_error *error);
void tw_sampler_free(tw_sampler *sampler);
// A logit that is NaN or minus infinity is never chosen. Gives -1 if there is no other.
int32_t tw_sample(tw_sampler *sampler, const float *logits);
