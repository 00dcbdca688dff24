// Writing to, or accumulating at, indices that arrive as data.
#pragma once

#include "graph/graph.h"

// How an update meets what is there. Integers wrap; for bools a sum is "or" and a product "and".
typedef enum tw_combiner {
  TW_COMBINE_REPLACE,
  TW_COMBINE_SUM,
  TW_COMBINE_PRODUCT,
  TW_COMBINE_MAXIMUM,
  TW_COMBINE_MINIMUM,
} tw_combiner;

#define TW_COMBINER_NAMES "replace\0sum\0product\0maximum\0minimum\0"
#define TW_COMBINABLE ((TW_NUMBERS & ~TW_TYPE(U64)) | TW_TYPE(BOOL))

// Combines consecutive elements into `to`, which has the type of `from`.
void tw_combine(tw_combiner how, const tw_tensor *to, size_t to_index, const tw_tensor *from,
                size_t from_index, size_t count);

typedef struct tw_scatter_attrs {
  tw_combiner combiner;
  bool wraps;      // A negative index counts from the end, and is not an error.
  bool plain_list; // Indices of rank 0 or 1 are places in a vector, not one set of coordinates.
} tw_scatter_attrs;
// Inputs: data, indices whose last axis holds coordinates on its leading axes, and updates, which
// may be one scalar for all.
extern const tw_op tw_op_scatter_nd;

// Inputs: data, a segment number for each index on its leading axes, and optionally how many
// segments there are (by default, enough). Of the attributes it reads the combiner. A negative
// number drops its data, and an empty segment holds the combiner's finite identity.
extern const tw_op tw_op_segment;
double tw_segment_start(const tw_node *node); // That identity.
