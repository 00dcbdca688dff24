// How a product is shared among a device's threads.
#pragma once

#include "plan.h"

typedef struct gpu_tiling {
  gpu_kernel kernel;
  int across, down; // The threads of a group that have outputs of their own.
  int parts;        // A tiled kernel's sums are cut into so many.
} gpu_tiling;

enum { GPU_MOST_TILINGS = 160 };

// All that would give the right result. Returns how many.
size_t gpu_list_tilings(const gpu_target *target, const gpu_product_arguments *p,
                        gpu_tiling tilings[GPU_MOST_TILINGS]);
// By a rule and not by trial, so that a model gives the same bits in every run.
gpu_tiling gpu_choose_tiling(const gpu_target *target, const gpu_product_arguments *p,
                             size_t matrices);
void gpu_plan_tiling(gpu_plan *plan, gpu_tiling tiling, gpu_product_arguments p, size_t matrices,
                     const gpu_operands operands);
