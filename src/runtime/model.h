// An open model: its graphs, and for each node the kernel that runs it.
#pragma once

#include "base/os/system.h"
#include "cpu/packed.h"
#include "formats/read.h"
#include "runtime/delegate/host.h"
#include "runtime/weight_cache.h"

typedef struct tw_choice {
  const tw_kernel *kernel; // Null for the reference.
  const void *prepared;
} tw_choice;

// A part of one of a model's files that has been used up.
typedef struct tw_spent_part {
  size_t file; // 0 for none.
  const unsigned char *start, *end;
  size_t fresh; // The bytes that have joined it since its pages were last given back.
} tw_spent_part;

struct twite_model {
  tw_heap heap; // Its sessions allocate from this too.
  tw_mapping mapping;
  tw_module module;
  tw_cpu cpu;
  tw_choice **choices;                 // By graph, then node.
  const tw_kernel *const *own_kernels; // A library's, asked before the core's. May be null.
  // What the API shows of each signature: its inputs, then its outputs, with no data.
  tw_tensor **descriptions;
  tw_host *host; // Null without a delegation.
  size_t packing_threads;
  const char *last_row_of; // The caller's, while the model opens.
  bool quantizes_activations;
  tw_weight_cache cache;
  tw_spent_part spent;
  tw_packed_table packed; // Only while it is being opened.
  tw_pool packers;        // Only while it is being opened.
  bool flushes;           // The CPU is slow with subnormals, so some steps take them for zero.
  bool keeps_graph;    // It stays as a delegate would see it, and so runs on the reference kernels.
  bool keeps_mapped;   // Otherwise its files are mapped only while it is being opened.
  bool only_describes; // Unless it keeps its graph, it may not have passed the verifier.
};

// Verifies and rewrites the module that has been read, and prepares its kernels.
twite_status tw_model_build(twite_model *model, bool reference, twite_error *error);
// In place of that: verifies it, and does not mind what is only unsupported.
twite_status tw_model_describe(twite_model *model, twite_error *error);
// Refuses a model that was built so.
twite_status tw_model_check_whole(const twite_model *model, twite_error *error);

// detach.c: these copy what still lies in a mapped file, unless the model keeps it mapped.
// Names, scales and custom operators' options: before anything has copied a pointer to one.
twite_status tw_detach_descriptions(twite_model *model, twite_error *error);
// Biases and the like, before the weights that they lie among are packed and given back.
twite_status tw_detach_short_lists(twite_model *model, twite_error *error);
// The data of the constants that are still in use.
twite_status tw_detach_constants(twite_model *model, twite_error *error);
// Brings in the pages of a part of its files that is about to be packed or copied.
void tw_model_fetch_pages(const twite_model *model, const void *bytes, size_t size);
// Gives back the pages of a part of its files that has been packed or copied.
void tw_model_drop_pages(twite_model *model, const void *bytes, size_t size);

// Copies a part of its files, and gives back the pages as the copy grows, so that a large table is
// never in memory twice.
void tw_model_move(twite_model *model, unsigned char *to, const unsigned char *from, size_t size);

// storage.c. Unless `in_place`, variables are copied whenever they are read and assigned.
twite_status tw_choose_storage(tw_graph *graph, bool in_place, twite_error *error);

// partition.c: gives nodes to the delegate, and puts each partition's together.
twite_status tw_partition_module(tw_host *host, tw_module *module, twite_error *error);

static inline bool tw_reads_run_values(const tw_node *node, uint32_t inputs) {
  for (size_t i = 0; i < node->in_count; i++)
    if (node->in[i] && tw_input_in(i, inputs) && node->in[i]->timing == TW_AT_RUN) return true;
  return false;
}
// Whether only the run can tell the shapes of its outputs. Such a node opens a stretch.
static inline bool tw_node_is_dynamic(const tw_node *node) {
  return tw_has(node, TW_OP_SIZES_ITSELF) || tw_reads_run_values(node, node->op->shape_inputs);
}
// Whether all that is needed of its outputs depends on nothing but shapes and constants.
static inline bool tw_node_runs_at_resize(const tw_node *node) {
  return node->is_only_sized || (node->out_count && node->out[0]->timing == TW_AT_RESIZE);
}
