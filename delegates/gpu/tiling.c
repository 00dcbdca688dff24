#include "tiling.h"

#include <math.h>

enum { MOST_PARTS = 32 };

static bool is_tiled(gpu_tiling t) {
  return t.kernel != gpu_kernel_product_direct && t.kernel != gpu_kernel_product_sliced;
}

static size_t height_of(gpu_tiling t) {
  if (!is_tiled(t)) return (size_t)t.down * GPU_PRODUCT_ROWS;
  return t.kernel == gpu_kernel_product_64x64 ? 64 : 128;
}

static size_t width_of(gpu_tiling t) {
  if (!is_tiled(t)) return (size_t)t.across * 4;
  return t.kernel == gpu_kernel_product_128x128 ? 128 : 64;
}

static size_t groups_of(gpu_tiling t, const gpu_product_arguments *p, size_t matrices) {
  return gpu_tiles((size_t)p->rows, height_of(t)) * gpu_tiles((size_t)p->columns, width_of(t)) *
         (size_t)t.parts * matrices;
}

static size_t tiled_steps(const gpu_target *target, const gpu_product_arguments *p) {
  const size_t taps = (size_t)p->y.size * (size_t)p->x.size;
  if (target->variant.matrix_units) return gpu_tiles(taps * (size_t)p->quads, GPU_MATRIX_QUADS);
  return taps * gpu_tiles((size_t)p->quads, GPU_TILE_QUADS);
}

// Microseconds, fitted to the layers of common networks on an H200. A step is one turn of a
// thread's loop, and the load is how many full-sized groups each unit gets.
typedef struct rates {
  double launch, step, load, loaded_step;
  double across, down; // For each loaded step, divided by the threads that share an operand.
  double cut, part;    // For having parts, and for each ten thousand of their floats on a unit.
} rates;

static const rates rates_by_kernel[GPU_KERNEL_COUNT] = {
    [gpu_kernel_product_direct] = {1.65, 0.084, 1.045, 0.094, 0.346, 0.505},
    [gpu_kernel_product_sliced] = {1.59, 0.068, 1.048, 0.166, 0.208, 0.06},
    [gpu_kernel_product_64x64] = {1.13, 0.239, 0.719, 0.510, .cut = 1.54, .part = 0.51},
    [gpu_kernel_product_128x64] = {1.87, 0.194, 0.726, 0.895, .cut = 1.03, .part = 1.06},
    [gpu_kernel_product_128x128] = {3.48, 0.204, 1.224, 1.348, .cut = 0.05, .part = 1.00},
};

// The same for the tiled kernels on tensor cores.
static const rates matrix_rates[GPU_KERNEL_COUNT] = {
    [gpu_kernel_product_64x64] = {1.89, 0.238, 0.949, 0.166, .cut = 1.10, .part = 0.06},
    [gpu_kernel_product_128x64] = {2.56, 0.309, 1.477, 0.253, .cut = 0.41, .part = 0.51},
    [gpu_kernel_product_128x128] = {2.73, 0.291, 2.308, 0.379, .cut = 0.00, .part = 0.78},
};

static double cost_of(const gpu_target *target, gpu_tiling t, const gpu_product_arguments *p,
                      size_t matrices) {
  const rates *r =
      &(is_tiled(t) && target->variant.matrix_units ? matrix_rates : rates_by_kernel)[t.kernel];
  const int units = target->traits.units, group = target->variant.group;
  const double load =
      (double)gpu_tiles(groups_of(t, p, matrices), (size_t)units) * group / GPU_TILE_THREADS;
  double steps, loaded_step = r->loaded_step, more = 0;
  if (is_tiled(t)) {
    steps = (double)gpu_tiles(tiled_steps(target, p), (size_t)t.parts);
    const double floats = (double)t.parts * (double)matrices * p->rows * p->columns;
    if (floats >= GPU_MOST_ELEMENTS && t.parts > 1) return INFINITY;
    if (t.parts > 1) more = r->cut + r->part * floats / 1e4 / units;
  } else {
    const int slices = group / (t.across * t.down);
    const double taps = p->y.size * p->x.size;
    steps = taps * (double)gpu_tiles((size_t)p->quads, (size_t)slices);
    loaded_step += r->across / t.across + r->down / t.down;
    more = slices == 1 ? 0.085 * load * taps : 0.003 * slices + 0.012 * load * taps;
  }
  return r->launch + r->step * steps + load * (r->load + loaded_step * steps) + more;
}

size_t gpu_list_tilings(const gpu_target *target, const gpu_product_arguments *p,
                        gpu_tiling tilings[GPU_MOST_TILINGS]) {
  const int group = target->variant.group;
  size_t count = 0;
  for (int across = group > 1 ? 2 : 1; across <= 32; across *= 2)
    for (int down = 1; across * down <= group; down *= 2)
      tilings[count++] = (gpu_tiling){across * down == group ? gpu_kernel_product_direct
                                                             : gpu_kernel_product_sliced,
                                      across, down, 1};
  if (!target->variant.tiled) return count;
  // Parts are stored as whole quads, and none may be empty.
  const size_t steps = tiled_steps(target, p),
               most_parts = p->columns % 4 || steps == 0 ? 1 : MOST_PARTS;
  for (gpu_kernel kernel = gpu_kernel_product_64x64; kernel <= gpu_kernel_product_128x128; kernel++)
    for (size_t parts = 1; parts <= most_parts; parts++)
      if (parts == 1 || gpu_tiles(steps, gpu_tiles(steps, parts)) == parts)
        tilings[count++] = (gpu_tiling){kernel, .parts = (int)parts};
  return count;
}

gpu_tiling gpu_choose_tiling(const gpu_target *target, const gpu_product_arguments *p,
                             size_t matrices) {
  gpu_tiling tilings[GPU_MOST_TILINGS], best = {0};
  double least = INFINITY;
  for (size_t i = 0, count = gpu_list_tilings(target, p, tilings); i < count; i++) {
    const double cost = cost_of(target, tilings[i], p, matrices);
    if (cost >= least) continue;
    best = tilings[i];
    least = cost;
  }
  return best;
}

void gpu_plan_tiling(gpu_plan *plan, gpu_tiling tiling, gpu_product_arguments p, size_t matrices,
                     const gpu_operands operands) {
  const size_t total = matrices * (size_t)p.rows * (size_t)p.columns;
  p.row_tiles = (int)gpu_tiles((size_t)p.rows, height_of(tiling));
  p.column_tiles = (int)gpu_tiles((size_t)p.columns, width_of(tiling));
  p.across = tiling.across;
  p.down = tiling.down;
  p.parts = tiling.parts;
  p.total = (int)total;
  const size_t groups = groups_of(tiling, &p, matrices);
  if (tiling.parts == 1) {
    gpu_plan_launch(plan, tiling.kernel, groups, operands, &p, sizeof p);
    return;
  }
  const gpu_buffer parts = gpu_plan_floats(plan, total * (size_t)tiling.parts);
  gpu_plan_launch(plan, tiling.kernel, groups,
                  (gpu_operands){operands[0], operands[1], [GPU_OUTPUT] = parts}, &p, sizeof p);
  gpu_plan_launch(plan, gpu_kernel_product_parts, gpu_groups_for(plan, total / 4),
                  (gpu_operands){parts, 0, operands[2], operands[3], operands[GPU_OUTPUT]}, &p,
                  sizeof p);
}
