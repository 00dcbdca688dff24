// The CPU that a model runs on: its instruction set, and the figures that kernels size their blocks
// and tasks by. No kernel has such a figure of its own.
#pragma once

#include "cpu/isa.h"

typedef struct tw_cpu {
  const tw_isa *isa;
  unsigned features;         // All that it has, of tw_cpu_feature.
  size_t l1_bytes, l2_bytes; // Of one core's data caches.
  // Multiply-adds in a cycle with 256-bit vectors, on floats and on 16- and 8-bit integers.
  double f32_rate, i16_rate, i8_rate;
  size_t unit_lanes;       // The 32-bit lanes that a multiplier takes in a cycle.
  double memory_rate;      // The bytes that one core reads from memory in a cycle.
  uint64_t task_cycles;    // The least work that is worth handing to another thread.
  bool prefetches_weights; // A tile asks for its weights a few steps ahead, into the first cache.
  bool has_slow_subnormals;
  bool multiplies_halves; // It has float16 arithmetic, and the caller has asked for that.
} tw_cpu;

// Describes this machine. `isa_cap` is as for tw_choose_isa.
twite_status tw_describe_cpu(const char *isa_cap, twite_type precision, tw_cpu *cpu,
                             twite_error *error);

// How many times those rates the vectors in use give.
static inline double tw_width_gain(const tw_cpu *cpu) {
  return (double)(cpu->isa->lanes < cpu->unit_lanes ? cpu->isa->lanes : cpu->unit_lanes) / 8;
}

// About how long a product of so many multiply-adds takes.
static inline uint64_t tw_product_cycles(const tw_cpu *cpu, uint64_t multiplies, bool is_integer) {
  const double rate = (is_integer ? cpu->i8_rate : cpu->f32_rate) * tw_width_gain(cpu);
  return (uint64_t)((double)multiplies / rate);
}

// How much a loop can go through again and again and still find in the second cache, beside all
// else that passes through it. More than 256 KiB has not been found to pay.
static inline size_t tw_working_set(const tw_cpu *cpu) {
  return cpu->l2_bytes / 2 < 256 << 10 ? cpu->l2_bytes / 2 : 256 << 10;
}
