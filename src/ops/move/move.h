// Operators that only move elements. Each describes itself as a few strided copies, and that one
// description gives its shape rule, its reference and its fast kernel.
#pragma once

#include "graph/graph.h"

enum { TW_MOVE_RANK = 2 * TWITE_MAX_RANK }; // Tile walks two axes for each of its input's.

// Sources that are one element and no input.
enum { TW_FROM_ZERO_BITS = -1, TW_FROM_ZERO_POINT = -2 };

// `count` steps, each so many elements on in the source and in the output.
typedef struct tw_move_axis {
  int64_t count, from, to;
} tw_move_axis;

// A copy from an input to the first output. No two of its steps write the same element.
typedef struct tw_move {
  int source, rank;
  int64_t from, to; // Where the first element lies.
  tw_move_axis axes[TW_MOVE_RANK];
} tw_move;

// Takes an operator's moves in order; a later one may overwrite what an earlier one wrote.
typedef struct tw_move_sink {
  void (*take)(void *context, const tw_move *move); // Never given an empty move.
  void *context;
} tw_move_sink;

// The `variant` of such an operator.
typedef struct tw_mover {
  // Checks the inputs and gives the output's shape. The sink is null until that shape has been
  // verified and found not to be empty; then this also gives it the moves.
  twite_status (*describe)(const tw_node *node, tw_shape *shape, const tw_move_sink *sink,
                           twite_error *error);
  uint32_t data_inputs; // Those of the output's type. The others hold indices.
  bool follows_data;    // The moves depend on inputs that are not among its `shape_inputs`.
} tw_mover;

tw_node_fn tw_mover_check, tw_mover_shape, tw_mover_reference;

#define TW_MOVER(...) TW_MOVER_WITH(0, __VA_ARGS__)
#define TW_MOVER_WITH(more_flags, ...)                                                             \
  .outputs = 1, .flags = TW_OP_MOVES | TW_OP_STEADY | TW_OP_PER_CHANNEL | (more_flags),            \
  .types = TW_MOVABLE | TW_SUB_BYTE, .variant = &(const tw_mover){__VA_ARGS__},                    \
  .check = tw_mover_check, .shape = tw_mover_shape, .reference = tw_mover_reference

// Null for any other operator.
const tw_mover *tw_mover_of(const tw_node *node);
twite_status tw_mover_walk(const tw_node *node, const tw_move_sink *sink, twite_error *error);
// Where a move reads. `spare` is made to hold a source that is no input.
const void *tw_move_source(const tw_node *node, int source, int64_t *spare);

// ---- For `describe`

static inline int64_t tw_stride(const tw_shape *shape, int axis) {
  return (int64_t)tw_count_after(shape, axis);
}
static inline void tw_move_add_axis(tw_move *move, int64_t count, int64_t from, int64_t to) {
  move->axes[move->rank++] = (tw_move_axis){count, from, to};
}
// Copies an input to the corner of an output of the same rank.
tw_move tw_move_block(const tw_node *node, int source, const tw_shape *out);
// These do nothing if the sink is null.
void tw_move_emit(const tw_move_sink *sink, const tw_move *move);
// For a move that writes the whole output in order, and so need not set its `to` steps.
void tw_move_emit_in_order(const tw_move_sink *sink, tw_move *move);
// Sets the whole output to the source's first element.
void tw_move_emit_fill(const tw_move_sink *sink, int source, const tw_shape *out);

// Copies consecutive elements between tensors of one type, 4-bit ones too.
void tw_copy_elements(const tw_tensor *to, size_t to_index, const tw_tensor *from,
                      size_t from_index, size_t count);
// Appends the axes of `from` from `first` up to, but without, `end`.
twite_status tw_shape_append(tw_shape *shape, const tw_shape *from, int first, int end,
                             twite_error *error);
// Refuses a value that cannot be an extent, a step or an offset, so that two can be multiplied.
twite_status tw_need_between(int64_t value, int64_t low, const char *what, twite_error *error);
