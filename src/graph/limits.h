// The limits that keep opening in proportion to the file, as docs/limits.md gives them.
#pragma once

#include "base/arith.h"

enum { TW_MAX_NODES = 1 << 20, TW_MAX_KINDS = 4096, TW_MAX_NESTING = 32 };

// Each is for a model whose files have `bytes` in all. A step is about one number read or computed.
static inline uint64_t tw_step_limit(uint64_t bytes) { return 64 * bytes + (1 << 25); }
static inline uint64_t tw_folding_limit(uint64_t bytes) { return 64 * bytes + (1 << 22); }
static inline uint64_t tw_unpacking_limit(uint64_t bytes) { return 256 * bytes + (64 << 20); }
static inline uint64_t tw_weight_use_limit(uint64_t bytes) { return 1024 * bytes + (512 << 20); }

// Takes steps from an allowance. False once that has run out.
static inline bool tw_spend(uint64_t *left, uint64_t steps) {
  *left = steps < *left ? *left - steps : 0;
  return *left > 0;
}
