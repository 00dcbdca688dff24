// Reads the values of flags, as people type them.
#pragma once

#include <twite/twite.h>

#include "commands.h"

// Each takes the flag's text, and sets the request.
bool parse_mean(const char *text, request *asked);
bool parse_std(const char *text, request *asked);
bool parse_fit(const char *text, request *asked);
bool parse_precision(const char *text, request *asked);
bool parse_seed(const char *text, request *asked);
bool parse_memory_limit(const char *text, request *asked);

// As --fit takes it.
const char *fit_name(twite_fit fit);

// Once both are known: a mean and a std for values from 0 to 1 become those for bytes.
void scale_normalisation(request *asked);

// A --shape: "1,3,224,224", "1x3x224x224" or "[1, 3, 224, 224]", perhaps after "NAME=".
typedef struct asked_shape {
  const char *name; // Not terminated; null if there is none.
  size_t name_length, rank;
  int64_t dims[TWITE_MAX_RANK];
} asked_shape;
bool parse_shape(const char *text, asked_shape *shape);

// Bytes, or with K, M, G or T after the number, 1024 to that power. It prints nothing.
bool parse_bytes(const char *text, size_t *result);
// Up to `most` finite numbers with commas between, perhaps in brackets. Gives 0 for any other text.
size_t parse_numbers(const char *text, double *numbers, size_t most);
