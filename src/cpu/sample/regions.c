// RegionPool. A bin's samples form a grid, so its weights are those of its rows times its columns'.
#include "cpu/kernel.h"
#include "cpu/sample/stencils.h"

enum { IMAGES };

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
  tw_reserve_for_threads(step, 2 * most_lines(&step->node) * sizeof(tw_weighted_line),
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

// An item is a row of a region's bins.
static void pool_rows(const tw_step *step, size_t first, size_t end, size_t worker) {
  const tw_node *node = &step->node;
  const int64_t *dims = node->out[0]->shape.dims;
  const size_t channels = (size_t)dims[3];
  tw_weighted_line *lines = (tw_weighted_line *)tw_thread_scratch(step, worker);
  tw_bin bin = {.maximum = ((const tw_region_pool_attrs *)node->attrs)->maximum};
  for (size_t item = first; item < end; item++) {
    tw_region_side sides[2];
    size_t image;
    if (tw_read_region(node, item / (size_t)dims[1], &image, sides, NULL)) return;
    const float *pixels =
        (const float *)node->in[IMAGES]->data + image * tw_count_after(&node->in[IMAGES]->shape, 0);
    float *to = (float *)node->out[0]->data + item * (size_t)dims[2] * channels;
    const bool has_all_rows =
        list_lines(node, &sides[0], 0, (int64_t)(item % (size_t)dims[1]), lines, &bin);
    for (int64_t x = 0; x < dims[2]; x++, to += channels) {
      const bool has_all_columns =
          list_lines(node, &sides[1], 1, x, lines + most_lines(node), &bin);
      bin.start = bin.maximum && has_all_rows && has_all_columns ? -INFINITY : 0;
      step->isa->stencils->pool(&bin, pixels, channels, to);
    }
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
