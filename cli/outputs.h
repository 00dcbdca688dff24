// The files that a command writes: that none is an input, and that each arrives whole.
#pragma once

#include <stdio.h>
#include <sys/stat.h>

#include "runner.h"
#include <twite/save.h>

// Refuses a command whose outputs, standard output among them, would replace one of its inputs or
// one another, under any name. `more` lists further files that it writes or removes. Before the
// model is open, only its own path is known among its files.
bool check_outputs(const request *asked, const runner *model, const twite_new_file *more,
                   size_t count);
// Refuses a command whose standard output is this input.
bool check_not_standard_output(const char *input);

// Whether the path, which may be null, leads to this file.
bool is_file_at(const struct stat *file, const char *path);
// Whether standard output goes to it.
bool is_standard_output(const struct stat *file);

bool save_files(const twite_new_file *files, size_t count);

// Text that is gathered in memory, and then saved. It must not move between the two calls.
typedef struct draft {
  FILE *to;
  char *bytes;
  size_t size;
} draft;

FILE *draft_begin(draft *d);
bool draft_save(draft *d, const char *path);
