// Keeps a model's packed weights in a folder, and maps them from there the next time it is opened.
// The file is still read and its graph rewritten, so only the packing is taken on trust.
#pragma once

#include "cpu/packed.h"
#include "graph/graph.h"
#include "runtime/cache_file.h"

// Where a model lies: at a path, in a part of an open file, or else in memory.
typedef struct tw_origin {
  const char *path;
  const int *descriptor;
  uint64_t offset, length;
  tw_mapping memory;
} tw_origin;

// What the packed weights are made from.
typedef struct tw_weight_source {
  const twite_model_options *options;
  const tw_cpu *cpu;
  const tw_origin *origin;
  const tw_mapping *file; // The main one, or the bytes in memory.
  const tw_module *module;
} tw_weight_source;

// All zero is none.
typedef struct tw_weight_cache {
  twite_cache_use use;
  tw_mapping mapping;
  // These only while the model is being opened.
  tw_packed_log log;
  tw_digest key, seed, content, stamp;
  bool has_stamp;
} tw_weight_cache;

// Once the model has been read: has the log replay a file that matches, or else record.
twite_status tw_weight_cache_open(tw_weight_cache *cache, const tw_weight_source *source,
                                  twite_error *error);
// Once it is known that the model was not written to while it was packed. A failure only shows in
// `use`.
void tw_weight_cache_store(tw_weight_cache *cache, const char *folder);

// A digest of the sources and the compiler, which the build writes.
extern const char tw_build_id[];
