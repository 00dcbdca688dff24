// StableHLO's general forms, which work on patches of a tensor of any rank.
#pragma once

#include "ops/move/scatter.h"

// The patches lie in one tensor: a gather's output, or a scatter's updates. Its axes outside
// `patch_axes` are, in order, those of the indices apart from `vector_axis`.
typedef struct tw_patches_attrs {
  uint32_t patch_axes;   // A bit for each of its axes that runs within a patch.
  uint32_t dropped_axes; // A bit for each of the data's axes on which a patch is one element.
  int64_t vector_axis;   // Of the indices: it holds a patch's start. It may be their rank.
  tw_shape start_axes;   // The data's axis for each part of a start.
  tw_shape size;         // Of a gathered patch.
  tw_combiner combiner;  // Of a scatter.
} tw_patches_attrs;

extern const tw_op tw_op_gather_patches;  // Inputs: data and starts, moved to make patches fit.
extern const tw_op tw_op_scatter_patches; // Inputs: data, starts, updates. Overhang is dropped.

// Of a run of elements along the last axis of the patches, `count` lie in the data from `at` on. A
// scatter passes over `skipped` before those.
typedef struct tw_patch_run {
  size_t at, skipped, count;
} tw_patch_run;
// The run starts at `index`. If it has several elements, they must go along the data's last axis.
tw_patch_run tw_find_patch_run(const tw_node *node, const int64_t *index, size_t length);

// Inputs: data, a first value, and the window's size, stride and dilation on each axis. The
// attributes are a tw_combiner.
extern const tw_op tw_op_reduce_window;
