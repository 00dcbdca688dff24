// RegionPool. A bin's samples form a grid, so its weights are those of its rows times its columns'.
#include "cpu/kernel.h"
#include "cpu/sample/stencils.h"

enum { IMAGES };

// The columns of up to so many bins are listed at once, for all the rows of bins to use.
enum { MOST_BINS = 32, SPARE_LINES = 1024 };

static bool regions_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return node->op == &tw_op_region_pool && node->in[IMAGES]->type == TWITE_F32;
}

// For one axis of a bin.
static size_t most_lines(const tw_node *node) {
  const int32_t samples = ((const tw_region_pool_attrs *)node->attrs)->samples;
  return 2 * (size_t)(samples > 0 && samples < TW_MOST_SAMPLES ? samples : TW_MOST_SAMPLES);
}

static bool regions_resize(tw_step *step) {
  tw_reserve_for_threads(step,
                         (2 * most_lines(&step->node) + SPARE_LINES) * sizeof(tw_weighted_line),
                         tw_pool_size(step->pool));
  return tw_elements(step->node.in[IMAGES]) > 0;
}

// Lists the rows or the columns of a bin. A mean takes each once. Gives whether every sample lies
// between two of them, so that no tap weighs 0.
static bool list_lines(const tw_node *node, const tw_region_side *side, size_t axis, int64_t index,
                       tw_weighted_line *lines, tw_bin *bin) {
  const tw_shape *images = &node->in[IMAGES]->shape;
  const size_t stride = tw_count_after(images, (int)axis + 1);
  int64_t first;
  const int64_t near = tw_near_samples(side, index, images->dims[axis + 1], &first);
  size_t count = 0, taps = 0;
  for (int64_t nth = first; nth < first + near; nth++) {
    tw_axis_tap found[TW_AXIS_TAPS];
    const size_t own =
        tw_taps_round(&(tw_grid_sample_attrs){.beyond = TW_BEYOND_EDGE},
                      tw_sample_place(side, index, nth), images->dims[axis + 1], found);
    for (size_t k = 0; k < own; k++, taps++) {
      const int32_t offset = (int32_t)(found[k].at * stride);
      size_t at = bin->maximum || count < 2 ? count : count - 2;
      while (at < count && lines[at].offset != offset) at++;
      if (at == count) lines[count++] = (tw_weighted_line){offset, 0};
      lines[at].weight += (float)(found[k].weight / (bin->maximum ? 1 : (double)side->samples));
    }
  }
  bin->lines[axis] = lines;
  bin->counts[axis] = count;
  return taps && taps == 2 * (size_t)side->samples;
}

// Some rows of one region's bins, the first of which goes to `to`.
static void pool_region(const tw_step *step, size_t region, size_t first, size_t end,
                        tw_weighted_line *lines, float *to) {
  const tw_node *node = &step->node;
  const size_t width = (size_t)node->out[0]->shape.dims[2],
               channels = (size_t)node->out[0]->shape.dims[3];
  const bool maximum = ((const tw_region_pool_attrs *)node->attrs)->maximum;
  tw_region_side sides[2];
  size_t image;
  if (tw_read_region(node, region, &image, sides, NULL)) return;
  const float *pixels =
      (const float *)node->in[IMAGES]->data + image * tw_count_after(&node->in[IMAGES]->shape, 0);
  for (size_t left = 0, count; left < width; left += count) {
    tw_bin bins[MOST_BINS], row = {.maximum = maximum};
    bool has_all_columns[MOST_BINS];
    count = 0;
    for (size_t used = 0; count < MOST_BINS && left + count < width && used <= SPARE_LINES;
         used += bins[count++].counts[1]) {
      bins[count] = row;
      has_all_columns[count] = list_lines(node, &sides[1], 1, (int64_t)(left + count),
                                          lines + most_lines(node) + used, &bins[count]);
    }
    for (size_t y = first; y < end && !tw_is_cancelled(step); y++) {
      const bool has_all_rows = list_lines(node, &sides[0], 0, (int64_t)y, lines, &row);
      for (size_t i = 0; i < count; i++) {
        bins[i].lines[0] = row.lines[0];
        bins[i].counts[0] = row.counts[0];
        bins[i].start = maximum && has_all_rows && has_all_columns[i] ? -INFINITY : 0;
        step->isa->stencils->pool(&bins[i], pixels, channels,
                                  to + ((y - first) * width + left + i) * channels);
      }
    }
  }
}

// An item is a row of a region's bins.
static void pool_rows(const tw_step *step, size_t first, size_t end, size_t worker) {
  const tw_tensor *out = step->node.out[0];
  const size_t height = (size_t)out->shape.dims[1];
  for (size_t item = first, count; item < end; item += count) {
    count = tw_min(end - item, height - item % height);
    pool_region(step, item / height, item % height, item % height + count,
                (tw_weighted_line *)tw_thread_scratch(step, worker),
                (float *)out->data + item * tw_count_after(&out->shape, 1));
  }
}

static twite_status regions_compute(const tw_step *step, twite_error *error) {
  const tw_shape *out = &step->node.out[0]->shape;
  for (size_t region = 0, image; region < (size_t)out->dims[0]; region++)
    TW_TRY(tw_read_region(&step->node, region, &image, (tw_region_side[2]){0}, error));
  tw_share_range(step, tw_count_before(out, 2),
                 tw_count(out) + 100 * (uint64_t)tw_count_before(out, 3), pool_rows);
  return TWITE_OK;
}

const tw_kernel tw_kernel_regions = {.name = "regions",
                                     .accepts = regions_accepts,
                                     .resize = regions_resize,
                                     .compute = regions_compute};
