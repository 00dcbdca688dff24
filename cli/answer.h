// What a run's outputs mean, as the JSON of docs/cli.md. Text, CSV and drawings are made from that.
#pragma once

#include "labels.h"
#include "prepare.h"
#include "text.h"

// The labels from --labels, or else each output's own.
typedef struct reader {
  const runner *model;
  const request *asked;
  labels given, *packed;
  size_t outputs;
} reader;

// Starts from a zeroed reader, which must be closed even after a failure.
bool reader_open(reader *r, runner *model, const request *asked);
void reader_close(reader *r);
// Adds `detections` or `outputs`. Only `with_values` lists the values of those without labels.
bool add_answer(cJSON *answer, reader *r, bool with_values);

double number_in(const cJSON *object, const char *key);
const char *text_in(const cJSON *object, const char *key); // "" if it is absent.
