// The walk of a program over operands that broadcast.
#pragma once

#include "cpu/elementwise/program.h"

// The output's axes, innermost first, with those merged that all operands step through alike.
typedef struct tw_broadcast_walk {
  size_t rank; // At least 2.
  size_t dims[TWITE_MAX_RANK], strides[TW_OPERANDS][TWITE_MAX_RANK];
} tw_broadcast_walk;

void tw_plan_walk(tw_broadcast_walk *walk, const tw_shape *out, const tw_shape *const in[],
                  size_t operands);

// Writes `count` elements of the result, from `first` on, to `out`. Each of `in` is an operand's
// first element, or null for one whose elements are at `out`.
void tw_run_walk(const tw_broadcast_walk *walk, const tw_program *program, const tw_isa *isa,
                 const void *const in[], void *out, size_t first, size_t count);
