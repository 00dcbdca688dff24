// For a plug-in whose device takes subnormal floats for zero.
#pragma once

#include "fail.h"

// False, with the reason, if that could turn a later result infinite.
static inline bool delegate_may_flush(const twite_operation *operation, twite_error *why) {
  bool is_needed = false;
  for (size_t i = 0; i < operation->input_count; i++)
    is_needed |= operation->inputs[i] && (operation->inputs[i]->flags & TWITE_NEEDS_SUBNORMALS);
  for (size_t i = 0; i < operation->output_count; i++)
    is_needed |= (operation->outputs[i]->flags & TWITE_NEEDS_SUBNORMALS) != 0;
  return !is_needed ||
         delegate_refuse(why, "a logarithm or a division needs subnormals, which the device drops");
}
