// Reading a table at indices that arrive as data. Inputs: the table, then the indices.
#pragma once

#include "graph/graph.h"

typedef struct tw_gather_attrs {
  int32_t axis;       // Gather only.
  int32_t batch_axes; // So many leading axes of the table and the indices go in step.
  bool wraps;         // A negative index counts from the end, and is not an error.
} tw_gather_attrs;

// With a float output, a quantised table stays as it is and only what is read is dequantised.
extern const tw_op tw_op_gather;
// The indices' last axis holds coordinates on the table's leading axes.
extern const tw_op tw_op_gather_nd;

// A Gather as loops: out[batch][block][pick] = table[batch][block][indices[batch][pick]].
typedef struct tw_gather_loops {
  size_t batches, blocks, picks, length, width; // `width` elements lie at each of `length` indices.
} tw_gather_loops;
tw_gather_loops tw_gather_loops_of(const tw_node *node); // After `shape`.

// Checks an index that arrived as data.
twite_status tw_resolve_index(int64_t index, size_t length, bool wraps, size_t *resolved,
                              twite_error *error);
// Extends the row-major `*row` by `count` coordinates, read from `first` on, on axes of `dims`.
twite_status tw_resolve_coordinates(const tw_tensor *indices, size_t first, const int64_t *dims,
                                    size_t count, bool wraps, size_t *row, twite_error *error);

typedef enum tw_bag_mode { TW_BAG_SUM, TW_BAG_MEAN, TW_BAG_ROOT_SQUARES } tw_bag_mode;
typedef struct tw_embedding_bag_attrs {
  tw_bag_mode mode; // A bag's sum is divided by 1, its weights' sum, or their Euclidean norm.
} tw_embedding_bag_attrs;
// Weighted sums of a table's rows. Inputs: the table, row numbers, each one's coordinates in a
// sparse tensor, that tensor's shape, and weights. A bag is a run along the sparse last axis.
extern const tw_op tw_op_embedding_bag;
