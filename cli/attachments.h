// What a model says of how to prepare its inputs and to read its outputs. A .tflite file has that
// in its metadata and its archive, and an ONNX file in the properties that `twite convert` writes.
#pragma once

#include "runner.h"

// Only the first call for a model does so.
void warn_of_damaged_metadata(runner *model);
// The metadata of a .tflite file's main graph, after that warning, and otherwise nothing.
twite_tensor_metadata metadata_of(runner *model, bool output, size_t index);

// The name of a property, such as "twite.input.0.mean".
typedef struct property_key {
  char text[64];
} property_key;
property_key key_of(bool output, size_t index, const char *what);
// Up to `most` numbers from such a property, and how many there are.
size_t numbers_in_property(const runner *model, property_key key, double *numbers, size_t most);

// For reading the texts, which share one limit.
typedef struct attachments {
  runner *model;
  twite_model *mapped;
  size_t room;
} attachments;
attachments attachments_of(runner *model);
void attachments_close(attachments *from);

// These give an output's text, which is to be freed even after a failure, or null if it has none.
bool attached_labels(attachments *from, size_t output, char **text);
// As calibration_parse takes it.
bool attached_calibration(attachments *from, size_t output, char **text);
