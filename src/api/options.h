// Structs that begin with their size, so that they can grow.
#pragma once

#include "base/arith.h"
#include "base/error.h"

#include <string.h>

// Copies what the caller's version has into `ours`, which starts as the defaults.
static inline twite_status tw_read_options(const void *given, void *ours, size_t our_size,
                                           twite_error *error) {
  if (!given) return TWITE_OK;
  const size_t size = *(const size_t *)given;
  if (size < sizeof size)
    return tw_fail(error, TWITE_INVALID, "set the options' `size` to sizeof the struct");
  memcpy(ours, given, tw_min(size, our_size));
  return TWITE_OK;
}
