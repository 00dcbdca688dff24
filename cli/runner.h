// An open model or package and its sessions: the one place that knows how a file is opened and run.
#pragma once

#include <twite/extend.h>
#include <twite/metadata.h>
#include <twite/package.h>

#include "commands.h"

typedef struct runner {
  const char *path;
  request asked;      // How it was opened.
  twite_model *model; // A plain file has these two, and a package the next two.
  twite_session *session;
  twite_package *package;
  twite_pipeline *pipeline;
  size_t signature;
  const char *delegate;      // The one that was asked for, or null.
  const char *delegate_name; // What it calls itself, once it has been found.
  twite_error refusal;       // Why it is only described, if it is.
  uint64_t other_multiplies; // Of the steps that its session holds for another signature.
  uint64_t stamp;            // Of its files' sizes and times, when it was opened.
  bool has_checked_metadata; // Any damage in it has been told.
} runner;

// What `inspect` and `bench` tell of the whole. Without a session, what needs one is 0.
typedef struct runner_facts {
  const char *format, *isa;
  size_t signatures, variables, threads, arena_bytes;
  uint64_t weight_bytes, multiplies;
} runner_facts;

// All that the request says of a delegate but the delegate itself.
twite_delegation delegation_of(const request *asked);
twite_session_options session_options_of(const request *asked);

// Starts from a zeroed runner, which must be closed even after a failure.
bool runner_open(runner *r, const request *asked);
void runner_close(runner *r);

// Calls `visit` with the path of each file that it was opened from, for as long as that gives true.
bool runner_each_file(const runner *r, bool (*visit)(void *context, const char *path),
                      void *context);
// For a command that opens a model again: refuses if one of those files has changed.
bool runner_check_unchanged(const runner *r);
void runner_set_seed(runner *r, uint64_t seed);

// These return null or false past the last.
const twite_model *runner_model(const runner *r, size_t index);
twite_session *runner_session(const runner *r, size_t index);
const char *runner_signature_name(const runner *r, size_t signature);
// An input or output as the file declares it.
const twite_tensor *runner_declared(const runner *r, size_t signature, bool output, size_t index);
// The same, of the chosen signature.
const twite_tensor *runner_end(const runner *r, bool output, size_t index);
size_t runner_end_count(const runner *r, bool output);
const twite_tensor_metadata *runner_tensor_metadata(const runner *r, size_t signature, bool output,
                                                    size_t index);
const char *runner_operator(const runner *r, size_t index, size_t *nodes);
const char *runner_unsupported(const runner *r, size_t index, size_t *nodes, const char **reason);
const twite_tensor *runner_input(const runner *r, size_t index);
// The session that has the input, and its index there.
twite_session *runner_input_session(const runner *r, size_t index, size_t *own_index);
const twite_tensor *runner_output(const runner *r, size_t index);
bool runner_step(const runner *r, size_t index, twite_step *step);
bool runner_block(const runner *r, size_t index, twite_block *block);
bool runner_placement(const runner *r, size_t index, twite_placement *placement);
// Null for a package of several models.
const twite_model *runner_only_model(const runner *r);
uint64_t runner_multiplies(const runner *r); // Of all the steps that its sessions hold.
runner_facts runner_describe(const runner *r);
const twite_device *runner_device(const runner *r);
// A package that lists its own inputs and outputs has no signatures to choose from.
bool runner_has_ports(const runner *r);
// An input or output of the chosen signature's graph, which a package's own list may not have.
const twite_tensor *runner_graph_end(const runner *r, bool output, size_t index);
// Shows the chosen signature's graph, of a model opened with `keep_graph`.
bool runner_graph(const runner *r,
                  twite_status (*visit)(void *, const twite_partition *, twite_error *),
                  void *context);

// These leave the telling of a failure to their caller.
twite_status runner_find_input(const runner *r, const char *name, size_t *index,
                               twite_error *error);
twite_status runner_resize(runner *r, size_t index, const int64_t *dims, size_t rank,
                           twite_error *error);
twite_status runner_set_input(runner *r, size_t index, const void *data, size_t bytes,
                              twite_error *error);
twite_status runner_prepare(runner *r, twite_error *error);
twite_status runner_run(runner *r, twite_error *error);
twite_status runner_reset(runner *r, twite_error *error);

// Prints the error under the model's path, and returns false.
bool runner_fail(const runner *r, const twite_error *error);
