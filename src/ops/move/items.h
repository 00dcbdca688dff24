// Sequences and optional values. Such a container is one list of int64 words, so that branches,
// loops and memory plans treat it as any tensor, and appending is a concatenation.
//
// Each item is a record: its rank plus 1, its dimensions, and its elements, padded to whole words.
// An optional tensor that is there is one record. What is absent is the single word TW_ABSENT, and
// so is told by its length, as a record has at least two. The words are checked as they are read.
#pragma once

#include "graph/graph.h"

enum { TW_ABSENT = 0 };

typedef struct tw_item_walk {
  const tw_tensor *container;
  twite_type type; // The items'.
  size_t at;       // The word after `item`.
  tw_tensor item;
} tw_item_walk;

static inline bool tw_items_ended(const tw_item_walk *walk) {
  return walk->at == tw_elements(walk->container);
}
twite_status tw_next_item(tw_item_walk *walk, twite_error *error); // It must not have ended.

size_t tw_item_words(const tw_tensor *item);
// Writes all of a record but the elements, points the item's `data` at their place, and returns the
// record's end.
int64_t *tw_start_item(int64_t *record, tw_tensor *item);

typedef struct tw_items_attrs {
  twite_type type; // The items'.
  int rank;        // If it is not negative, an item that is taken out must have it.
  int axis;        // To split or to join along.
  bool new_axis;   // The whole has that axis, and the items lack it.
  bool takes_end;  // A position may be the one after the last item.
} tw_items_attrs;

// Inputs: data, and optionally the sizes of the parts to split it into. Otherwise it is one item.
extern const tw_op tw_op_pack_items;
// The others' first input is a container. A second is a position, which may count from the end.
extern const tw_op tw_op_count_items, tw_op_join_items, tw_op_take_item;
// Gives the word at which the item starts, and the one after its end.
extern const tw_op tw_op_find_item;
