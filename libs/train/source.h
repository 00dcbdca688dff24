// The files that a trainer's model is in. They are read again for each new shape of batch.
#pragma once

#include "base/hash.h"
#include "runtime/model.h"

typedef struct tr_file {
  const char *name; // From the model's folder; null for the model's own file.
  tw_mapping content;
  bool is_mapped; // Otherwise its bytes are the caller's, or in the source's region.
} tr_file;

// Start from {.region.heap = heap}.
typedef struct tr_source {
  tw_region region;
  const char *path; // Null for a model in memory.
  tr_file *files;   // The model's own, then its external data.
  size_t file_count;
} tr_source;

// From `path`, or if that is null from `memory`.
twite_status tr_source_open(tr_source *source, const char *path, tw_mapping memory,
                            twite_error *error);
void tr_source_close(tr_source *source);
// Fails if one of the files has been written to since it was mapped.
twite_status tr_source_check(const tr_source *source, twite_error *error);
// The file that holds an address, or null.
const tr_file *tr_source_file_of(const tr_source *source, const void *address);
// Gives back the pages of some bytes of the files, or with null of all.
void tr_source_drop_pages(const tr_source *source, const void *bytes, size_t size);

// The sum, byte by byte, of each file's BLAKE2b, which no order of reading can change.
tw_digest tr_source_digest(const tr_source *source);

// As twite_trainer_model gives it.
twite_status tr_source_describe(tr_source *source, twite_model **model, twite_error *error);

// A verified model that is not yet built. Its one signature has only the output of this index, and
// its weights are as the file holds them. Its loops are written out for inputs of `shapes`, which
// may be null. It must go to tr_model_free, even after a failure.
twite_status tr_model_read(tr_source *source, const tw_cpu *cpu, size_t output,
                           const tw_shape *shapes, twite_model **result, twite_error *error);
// Builds it, once its graph has its last inputs and outputs.
twite_status tr_model_build(twite_model *model, twite_error *error);
void tr_model_free(twite_model *model);

static inline tw_graph *tr_main_graph(const twite_model *model) {
  return model->module.signatures[0].graph;
}
