// A node, and the row that describes its operator.
#pragma once

#include "graph/field.h"
#include "graph/tensor.h"

typedef struct tw_range {
  float low, high;
} tw_range;

typedef struct tw_node {
  const struct tw_op *op;
  const void *attrs; // The struct that the operator's header declares; never null.
  // An omitted input is null. `in` is padded with nulls to the operator's `max_inputs`.
  tw_tensor **in, **out;
  size_t in_count, out_count;
  tw_range clamp;     // The fused activation in real values, if the operator has TW_OP_CLAMPS.
  const char *origin; // The file's name for the operator, for messages.
  void *scratch;      // During `reference`: as many aligned bytes as the operator asked for.
  bool may_flush;     // No later node could tell if it took subnormals for zero.
  bool is_only_sized; // Nothing needs more than its results' shapes, so it never runs.
  // Set if a delegate has taken it. No rewrite may then change it, its tensors or its place.
  struct tw_partition *partition;
} tw_node;

enum tw_op_flags {
  // Each output element depends only on the broadcast inputs' elements at its place, and the
  // reference reads those before it writes there, so the output may overwrite an input of the
  // same shape and element size.
  TW_OP_POINTWISE = 1 << 0,
  TW_OP_CLAMPS = 1 << 1,       // Applies the node's `clamp` to its one output.
  TW_OP_VIEW = 1 << 2,         // The output is the first input's bytes; it never runs.
  TW_OP_READS_SHAPES = 1 << 3, // Uses its inputs' shapes and not their values.
  TW_OP_EFFECTS = 1 << 4,      // Never folded, removed or moved: state, randomness, subgraphs.
  TW_OP_SIZES_ITSELF = 1 << 5, // Run by the executor, and only running it gives its shapes.
  TW_OP_PER_CHANNEL = 1 << 6,  // Checks for itself where a tensor may have several scales.
  TW_OP_ANY_INPUTS = 1 << 7,   // Its TW_MANY inputs may be omitted after all.
  // The output is the first input with some elements changed. It may lie where that does, and then
  // costs only what changes.
  TW_OP_UPDATES = 1 << 8,
  TW_OP_READS_RANK = 1 << 9, // With TW_OP_READS_SHAPES: uses only how many axes there are.
  TW_OP_COMMUTES = 1 << 10,  // Its two inputs may change places.
  TW_OP_PRODUCT = 1 << 11,   // Data times weights, plus a bias; see ops/linear/product.h.
  TW_OP_MOVES = 1 << 12,     // It only moves elements; see ops/move/move.h.
  TW_OP_CUSTOM = 1 << 13,    // The program's own.
  // How it treats tiny floats, for passes/subnormals.c. Any other operator may magnify them.
  TW_OP_STEADY = 1 << 14,       // A tiny change in an operand changes the result as little.
  TW_OP_ABSORBS_TINY = 1 << 15, // A subnormal operand gives the result that zero gives.
  TW_OP_UNDERFLOWS = 1 << 16,   // Ordinary operands can give a subnormal.
};

#define TW_INPUT(index) ((uint32_t)1 << (index)) // Bit 31 stands for all later inputs too.
#define TW_ALL_INPUTS UINT32_MAX
enum { TW_MANY = UINT16_MAX };
enum { TW_UNKNOWN = -64 }; // A rank or an extent. A sum of ranks with this in it is negative too.

// A function's error names only the cause: its caller adds the node.
typedef twite_status tw_node_fn(const tw_node *node, twite_error *error);

typedef struct tw_op {
  const char *name;
  size_t attrs_size;
  // The attributes by name, but for those that only choose how integers round. If this is null, the
  // operator has no public form, and is not offered to delegates.
  const tw_field *fields;
  // After `shape`: writes the further attributes that follow from the shapes, and counts them.
  size_t (*sized_fields)(const tw_node *node, twite_attribute *list);
  // The first `inputs` must be present. Up to `max_inputs` (0 for no more) may follow, and may be
  // omitted unless that is TW_MANY. Outputs count likewise, and are never omitted.
  size_t inputs, max_inputs, outputs, max_outputs;
  unsigned flags;
  tw_types types; // What the first input may be, or the first output if there is no input.
  // The first output's type, unless a reader chooses: this, or else that of the input `typed_by`.
  twite_type result_type;
  uint8_t typed_by;
  // Inputs whose values `shape` reads. One that is known only at run time ends a planned stretch.
  uint32_t shape_inputs;
  uint32_t weight_inputs; // Inputs that a fast kernel may pack, so they are settled only if not.
  const void *variant;    // Tells apart the operators that share their functions.

  // Once, at open: the other types, quantisation and attributes. It must not look at shapes or at
  // values that are not constant. Optional.
  tw_node_fn *check;
  // Whenever input shapes change: refuses all that `reference` could not run safely, then sets the
  // outputs' shapes. The caller passes those through tw_shape_check.
  tw_node_fn *shape;
  // While a file is read, shapes may be open. These two tell what holds for any inputs, or else
  // give a negative number. By default the rank is the first input's, or a pointwise operator's
  // highest.
  int (*rank)(const tw_node *node);
  int64_t (*extent)(const tw_node *node, int axis); // Of a single output. Optional.
  size_t (*scratch)(const tw_node *node);           // After `shape`. Optional.
  // Not called if every output is empty. It allocates nothing, and fails only for bad data.
  tw_node_fn *reference;
  uint64_t (*multiplies)(const tw_node *node); // For the profile and for threading. Optional.
  // Any steps of `reference` beyond those, and beyond a few for each element. See ops/work.h.
  double (*work)(const tw_node *node);
} tw_op;

static inline bool tw_input_in(size_t index, uint32_t inputs) {
  return inputs >> (index < 31 ? index : 31) & 1;
}
static inline bool tw_has(const tw_node *node, unsigned flags) { return node->op->flags & flags; }
