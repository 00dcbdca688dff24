// One pass of a Resize, along one axis or two that lie next to each other:
// [outer, height, width, inner] to the same with other heights and widths.
#pragma once

#include "cpu/kernel.h"

typedef enum tw_resize_method {
  TW_RESIZE_COPIES, // The nearest element, of any type.
  TW_RESIZE_FLOATS,
  TW_RESIZE_DOUBLES, // For integers too.
} tw_resize_method;

typedef struct tw_resized_axis {
  int axis;             // The node's.
  size_t in, out, most; // `most` taps make an output.
} tw_resized_axis;

typedef struct tw_resize_pass {
  tw_resize_method method;
  twite_type from, to;
  tw_resized_axis down, across; // `down` has no taps if the pass has only one axis.
  size_t outer, inner;

  // These are for tw_plan_resize_pass to set. Rows are cut into `chunks` of `columns`.
  size_t columns, chunks, tasks;
  size_t shared_bytes, row_taps_at; // The scratch that all threads read.
  size_t thread_bytes, column_taps_at, arranged_at, line_at, result_at, kept_at, notes_at;
  size_t kept, kept_bytes; // How many stretched rows a thread keeps, and the size of each.
} tw_resize_pass;

void tw_plan_resize_pass(const tw_step *step, tw_resize_pass *pass);
// The scratch holds `shared_bytes`, and then `thread_bytes` for each thread.
void tw_run_resize_pass(const tw_step *step, const tw_resize_pass *pass, const void *from, void *to,
                        unsigned char *scratch);
