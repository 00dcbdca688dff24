// Sequences and optional values as a builder's expressions; ops/move/items.h has their layout.
//
// Where the reader can tell what a sequence holds, an item is taken straight from its source, and
// the nodes that would have packed the sequence are left dead. A position holds one integer, and
// may count from the end.
#pragma once

#include "formats/builder.h"

// What a sequence is known to hold: a list of tensors, or else the parts of a whole.
typedef struct tw_contents {
  tw_tensor **items;
  size_t count;
  tw_tensor *whole, *sizes, *ends; // The lists give the parts along the axis.
  int32_t axis;
  bool drops_axis;
} tw_contents;

// A sequence of these tensors, which have the type. There may be none.
tw_tensor *tw_build_sequence(tw_builder *op, twite_type type, tw_tensor **items, size_t count);
// `sizes` lists the parts' extents, or is a scalar for all but the last. If it is null they are 1,
// and only then may `drops_axis` be set.
tw_tensor *tw_build_split_to_sequence(tw_builder *op, tw_tensor *x, tw_tensor *sizes, int32_t axis,
                                      bool drops_axis);
tw_tensor *tw_build_sequence_length(tw_builder *op, tw_tensor *sequence); // An int64 scalar.
tw_tensor *tw_build_sequence_at(tw_builder *op, tw_tensor *sequence, tw_tensor *position);
// With a null position, these two act on the end.
tw_tensor *tw_build_sequence_insert(tw_builder *op, tw_tensor *sequence, tw_tensor *item,
                                    tw_tensor *position);
tw_tensor *tw_build_sequence_erase(tw_builder *op, tw_tensor *sequence, tw_tensor *position);
tw_tensor *tw_build_sequence_join(tw_builder *op, tw_tensor *sequence, int32_t axis, bool new_axis);

// An optional value that holds a tensor or a sequence; one that is absent.
tw_tensor *tw_build_optional(tw_builder *op, tw_tensor *value);
tw_tensor *tw_build_absent(tw_builder *op, tw_container like);
// To these, a value that is not optional is one that is there.
tw_tensor *tw_build_is_present(tw_builder *op, tw_tensor *value);
tw_tensor *tw_build_present(tw_builder *op, tw_tensor *value);

// Keeps of `known` only what is also true of `other`, and gives whether that changed it. It fails
// if no value could be both.
bool tw_widen_container(tw_builder *op, tw_container *known, tw_container other);
