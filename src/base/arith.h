// Small integer helpers, and size arithmetic that cannot wrap.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TW_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

static inline size_t tw_min(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t tw_max(size_t a, size_t b) { return a > b ? a : b; }
static inline size_t tw_div_up(size_t a, size_t b) { return a / b + (a % b != 0); }

static inline int64_t tw_clamp(int64_t x, int64_t low, int64_t high) {
  const int64_t raised = x < low ? low : x;
  return raised > high ? high : raised;
}

// These stick at SIZE_MAX, which no allocation can satisfy.
static inline size_t tw_size_add(size_t a, size_t b) {
  size_t sum;
  return __builtin_add_overflow(a, b, &sum) ? SIZE_MAX : sum;
}

static inline size_t tw_size_mul(size_t a, size_t b) {
  size_t product;
  return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}

static inline size_t tw_round_up(size_t a, size_t unit) {
  return tw_size_mul(tw_div_up(a, unit), unit);
}
