// Showing a model's metadata, as text and in JSON.
#pragma once

#include "json.h"
#include "runner.h"

// The entries and the archive, as lines. A package of several models has none of its own.
void print_metadata(const runner *model);
// The keys "metadata" and, where they apply, "archive_bytes" and "metadata_error".
void json_add_metadata(cJSON *root, const runner *model);

// Further phrases for an input's or an output's line, and further keys for its object.
void print_tensor_metadata(const twite_tensor_metadata *metadata, const twite_tensor *tensor);
void json_add_tensor_metadata(cJSON *item, const twite_tensor_metadata *metadata,
                              const twite_tensor *tensor);
