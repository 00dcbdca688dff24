// The flags that only `twite train` has.
#pragma once

#include <popt.h>
#include <twite/train.h>

#include "../commands.h"

enum { TRAINING_FLAGS = 13 };

// Zero means that the flag was not given, except where there is a default.
typedef struct training_flags {
  const char *folder;
  char *out;
  int resume, same_classes;
  size_t epochs, batch_size, layers; // The last is SIZE_MAX for all.
  twite_optimizer optimizer;
  double learning_rate, momentum, weight_decay, clip_norm;
  double held_out;    // Has a default.
  size_t cache_bytes; // Likewise.
  // For popt: the table, and the text of each flag.
  struct poptOption table[TRAINING_FLAGS + 1];
  char *texts[TRAINING_FLAGS];
} training_flags;

// It must not move afterwards.
void training_flags_init(training_flags *flags);
// Once popt has read the options and given the model's name.
bool training_flags_read(poptContext parser, request *asked);
void training_flags_free(training_flags *flags);

const char *optimizer_name(twite_optimizer optimizer);
