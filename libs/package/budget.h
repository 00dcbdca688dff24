// One memory limit for all of a package: its models, their sessions, and a zip's unpacked files.
#pragma once

#include <stdatomic.h>
#include <twite/twite.h>

typedef struct tw_budget {
  twite_allocator allocator; // The caller's, or all zero.
  size_t limit;
  atomic_size_t used;
  atomic_size_t wanted; // What the last refused allocation would have brought the use to.
} tw_budget;

// Starts from a zeroed budget, and gives an allocator that draws on it.
twite_allocator tw_budget_open(tw_budget *budget, const twite_model_options *options);
// Gives `status` back. If the limit caused it, adds the need and the limit to the message.
twite_status tw_budget_explain(tw_budget *budget, twite_status status, twite_error *error);
