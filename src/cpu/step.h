// A step: what a session runs as one. It begins as a single node. The planner (runtime/fuse.c) may
// give it an epilogue of the pointwise nodes that follow, and neighbours to stream rows with.
#pragma once

#include "base/arith.h"
#include "base/pool.h"
#include "cpu/tuning.h"
#include "graph/graph.h"

#include <stdatomic.h>

// What is done to each block of a kernel's result while it is still in the cache, in this order.
typedef struct tw_epilogue {
  const tw_tensor *addend; // Optional: a tensor of the result's shape, added in the registers.
  tw_range clamp;          // The node's, or that of the sum with the addend.
  // `count` pointwise nodes, as steps that are linked by `next`.
  const struct tw_step *pointwise;
  size_t count;
  const struct tw_step *conversion; // Optional: a last node that makes the elements narrower.
} tw_epilogue;

// How a step's outputs may share memory with its inputs.
typedef enum tw_alias_kind {
  TW_ALIAS_NONE,
  // The outputs are consecutive bytes of the first input, from `offset` on, so nothing need run.
  TW_ALIAS_VIEW,
  // The output may take the place of `input`, if nothing else needs that.
  TW_ALIAS_OVERWRITE,
  // The output is the inputs' bytes one after another, so they may be computed in their places.
  TW_ALIAS_JOIN,
} tw_alias_kind;

typedef struct tw_alias {
  tw_alias_kind kind;
  const tw_tensor *input;
  size_t offset;
} tw_alias;

typedef struct tw_step {
  tw_node node; // With the session's tensors. Its `scratch` holds `scratch_bytes` in `compute`.
  const struct tw_kernel *kernel; // Null for the reference.
  const tw_cpu *cpu;
  const tw_isa *isa; // The CPU's.
  tw_pool *pool;
  const atomic_bool *cancelled; // The session's.
  const void *prepared;         // What `prepare` made; all sessions share it.
  void *state;                  // The kernel's `state_size` bytes, for `resize` to fill.

  // The planner sets these before `resize`.
  tw_epilogue epilogue;
  // Steps, sized already, that make this one's data and take its result a few rows at a time. Or
  // Transposes that it does on the way: see cpu/move/neighbours.h.
  const struct tw_step *producer, *consumer;
  // Where the last node's result goes. What passes between the nodes of a step has no memory.
  tw_tensor *output;
  const tw_tensor *chained; // In an epilogue: the input that the node before it gives.
  // All the nodes that it runs, in their order.
  struct tw_step *first, *last, *next;
  size_t node_count;

  // These are for `resize` to set.
  size_t scratch_bytes;
  size_t thread_bytes; // See tw_reserve_for_threads.
  tw_alias alias;

  // The runtime's own.
  struct tw_step *root; // The step that runs this one's node: itself, unless it is fused.
  size_t segment;       // Only nodes of one segment are fused, as no other may come between them.
  const struct tw_block *scratch_block;
  unsigned char *thread_scratch;
  size_t thread_stride;
  bool is_idle, declined; // It has nothing to do; it runs on the reference.
  bool flushes;           // It takes subnormals for zero.
  bool places_output;     // An output's address is known only in the run.
  uint64_t nanoseconds, started, ended;
} tw_step;
