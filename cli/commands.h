// The commands. Here and below, a function that returns false has already printed why.
#pragma once

#include <stdbool.h>

// What the command line asks for. The flags are ints because popt writes them.
typedef struct request {
  const char *model;
  char **inputs; // Each FILE or NAME=FILE; null-terminated, or null.
  char *out_dir, *signature, *delegate;
  int threads, reference, json, profile;
} request;

struct runner;
bool run_command(const request *asked, struct runner *model);
bool bench_command(const request *asked, struct runner *model);
bool inspect_command(const request *asked, struct runner *model);
