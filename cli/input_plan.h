// Works out which file and which shape the command line means for each input.
#pragma once

#include "flags.h"
#include "media_files.h"
#include "runner.h"

typedef struct planned_input {
  const char *path; // Null if it is given no file.
  file_kind kind;
  size_t member;     // Which array of an .npz file.
  asked_shape shape; // Of rank 0 if it is given none.
} planned_input;

// Fills a zeroed plan, which has a place for each input. Named files and shapes go where they say,
// and the others fill the rest in order; `file`, unless null, comes last.
bool plan_inputs(const runner *model, const request *asked, const char *file, bool quiet,
                 planned_input *plan);
// Refuses a plan that leaves an input without the file that it needs.
bool check_none_missing(const runner *model, const planned_input *plan);
