// The commands. Here and below, a function that returns false has already printed why.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <twite/media.h>

// What the command line asks for. The flags are ints because popt writes them.
typedef struct request {
  const char *model;
  const char *target;   // The file that `convert` or `train` writes.
  const char *original; // The model that `compare` measures against.
  char **inputs;        // Each FILE or NAME=FILE; null-terminated, or null.
  char **shapes;        // Each DIMS or NAME=DIMS; likewise.
  char *out_dir, *signature, *delegate;
  char **delegate_options; // Each KEY=VALUE; null-terminated, or null.
  char *cache;
  int threads, spin, reference, json, profile, fallback, all_partitions, verbose;
  double tolerance, threshold; // A negative tolerance means that none was given.
  float mean[3], std[3];       // A zero `std` means that neither was given.
  twite_fit fit;
  char *labels, *png, *report, *trace;
  char **each;             // Files and folders; null-terminated, or null.
  const char **more_files; // Those after the first, as a shell's wildcard gives them.
  int bgr, sample_rate, top, csv, mask;
  char **kept; // Tensors to give as further outputs; null-terminated, or null.
  int prompt_tokens, new_tokens;
  size_t memory_limit;
  uint64_t seed;
  bool has_seed, in_float16;
  struct training_flags *training;
  // No flag sets these.
  bool is_repeat;     // The delegate's warnings have been shown already.
  bool keep_graph;    // The model is opened to be read, and gets no session.
  bool describe_only; // It is only read and checked, and gets no session.
  bool may_describe;  // It is opened in that way if it is unsupported, or too large.
  bool sizes_only;    // Its session plans, but holds no tensors.
  bool resizable;     // Its inputs may change the dimensions that the file fixes.
  bool any_rank;      // They may change their ranks.
  bool keep_metadata; // Even its large values.
} request;

struct runner;
bool run_command(const request *asked, struct runner *model);
bool run_each(const request *asked, struct runner *model);
bool bench_command(const request *asked, struct runner *model);
bool asks_for_generation(const request *asked);
bool bench_generation(const request *asked);
bool inspect_command(const request *asked, struct runner *model);
bool compare_command(const request *asked, struct runner *model);
bool convert_command(const request *asked, struct runner *model);
bool train_command(const request *asked, struct runner *model);
bool devices_command(const request *asked, struct runner *model);
