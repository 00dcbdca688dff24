// What a run's outputs mean, as the JSON of docs/cli.md. Text, CSV and drawings are made from that.
#pragma once

#include "calibration.h"
#include "json.h"
#include "labels.h"
#include "prepare.h"

// What the model says of one output.
typedef struct output_meaning {
  labels names; // Unless --labels is given.
  calibration curves;
  double quantization[2]; // A scale and a zero point, for scores that a conversion left without.
} output_meaning;

typedef struct reader {
  const runner *model;
  const request *asked;
  labels given;
  output_meaning *meanings;
  size_t outputs;
} reader;

// Starts from a zeroed reader, which must be closed even after a failure.
bool reader_open(reader *r, runner *model, const request *asked);
void reader_close(reader *r);
// Adds `detections` or `outputs`. Only `with_values` lists the values of those without labels.
bool add_answer(cJSON *answer, reader *r, const sources *from, bool with_values);
