// A step of pointwise nodes alone, run as one loop over pieces that stay in the first cache.
#pragma once

#include "cpu/kernel.h"

// Writes `count` elements of the first node's result, from `first` on, to `out`.
typedef void tw_make_fn(const tw_step *step, void *out, size_t first, size_t count);

// The kernel's state begins with this.
typedef struct tw_chain {
  tw_make_fn *make;
  size_t count, size; // The elements, and the bytes of each before any conversion.
  size_t cost;        // About the cycles for 16 elements.
  tw_epilogue rest;   // The part of the step's epilogue that `make` leaves undone.
} tw_chain;

enum { TW_LINK_COST = 8 }; // What each node is taken to cost, unless its kernel knows better.

// For the kernel's `resize`.
void tw_chain_resize(tw_step *step, tw_make_fn *make);
twite_status tw_chain_run(const tw_step *step, twite_error *error);
#define TW_CHAIN_KERNEL .compute = tw_chain_run, .runs_pointwise = true, .runs_conversion = true
