// StableHLO's gather, scatter and reduce-window, a run along the last axis at a time.
#include "ops/spatial/patches.h"

#include "cpu/index/combine.h"
#include "cpu/move/copy.h"

enum { DATA, FIRST_VALUE, SIZE, STRIDE, DILATION };

static tw_combiner combiner_of(const tw_node *node) {
  return node->op == &tw_op_reduce_window ? *(const tw_combiner *)node->attrs
                                          : ((const tw_patches_attrs *)node->attrs)->combiner;
}

static bool patches_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return node->op == &tw_op_gather_patches ||
         ((node->op == &tw_op_scatter_patches || node->op == &tw_op_reduce_window) &&
          tw_combine_routine(node->out[0]->type, combiner_of(node)));
}

// The index of a shape's element. It must start as zeros.
static void unravel(const tw_shape *shape, size_t at, int64_t *index) {
  for (int axis = shape->rank - 1; axis >= 0 && at; at /= (size_t)shape->dims[axis--])
    index[axis] = (int64_t)(at % (size_t)shape->dims[axis]);
}

// The tensor of patches as runs that are consecutive in the data too. Gives their length.
static size_t find_runs(const tw_node *node, tw_shape *runs) {
  const tw_patches_attrs *attrs = node->attrs;
  *runs = (node->op == &tw_op_gather_patches ? node->out[0] : node->in[2])->shape;
  if (!runs->rank || !(attrs->patch_axes >> (runs->rank - 1) & 1) ||
      attrs->dropped_axes >> (node->in[DATA]->shape.rank - 1) & 1)
    return 1;
  const size_t length = (size_t)runs->dims[runs->rank - 1];
  runs->dims[runs->rank - 1] = 1;
  return length;
}

static void move_runs(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  const tw_node *node = &step->node;
  const tw_tensor *out = node->out[0];
  tw_shape runs;
  const size_t length = find_runs(node, &runs), size = tw_type_size(out->type);
  tw_combine_fn *combine =
      node->op == &tw_op_gather_patches ? NULL : tw_combine_routine(out->type, combiner_of(node));
  int64_t index[TWITE_MAX_RANK] = {0};
  unravel(&runs, first, index);
  for (size_t at = first * length; at < end * length; at += length, tw_index_next(&runs, index)) {
    const tw_patch_run run = tw_find_patch_run(node, index, length);
    if (!combine)
      tw_copy_bytes((char *)out->data + at * size,
                    (const char *)node->in[DATA]->data + run.at * size, length * size);
    else if (run.count)
      combine(out->data,
              &(tw_updates){.offsets = &(uint32_t){(uint32_t)run.at},
                            .count = 1,
                            .width = run.count,
                            .pitch = length,
                            .values = (const char *)node->in[2]->data + (at + run.skipped) * size,
                            .span = UINT32_MAX});
  }
}

// The last axis that the window moves or reaches along. Those after it are one run.
static int last_windowed_axis(const tw_node *node) {
  int axis = node->in[DATA]->shape.rank - 1;
  while (axis > 0 && tw_int_at(node->in[SIZE], (size_t)axis) == 1 &&
         tw_int_at(node->in[STRIDE], (size_t)axis) == 1)
    axis--;
  return axis;
}

// An item is a line of outputs along that axis. Each tap is combined into a chunk of it in turn.
static void reduce_lines(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  enum { CHUNK = 256 };
  const tw_node *node = &step->node;
  const tw_tensor *data = node->in[DATA], *out = node->out[0];
  const int last = last_windowed_axis(node);
  const size_t size = tw_type_size(out->type), length = (size_t)out->shape.dims[last];
  tw_shape lines = out->shape, window = {last + 1};
  lines.rank = last;
  int64_t strides[TWITE_MAX_RANK] = {0}, dilations[TWITE_MAX_RANK] = {0},
          index[TWITE_MAX_RANK] = {0}, tap[TWITE_MAX_RANK] = {0};
  for (int axis = 0; axis <= last; axis++) {
    window.dims[axis] = tw_int_at(node->in[SIZE], (size_t)axis);
    strides[axis] = tw_stride(&data->shape, axis) * tw_int_at(node->in[STRIDE], (size_t)axis);
    dilations[axis] = tw_stride(&data->shape, axis) * tw_int_at(node->in[DILATION], (size_t)axis);
  }
  uint32_t offsets[CHUNK];
  tw_updates u = {.offsets = offsets,
                  .width = tw_count_after(&out->shape, last),
                  .pitch = (size_t)strides[last],
                  .span = UINT32_MAX};
  for (size_t i = 0; i < tw_min(CHUNK, length); i++) offsets[i] = (uint32_t)(i * u.width);
  tw_combine_fn *combine = tw_combine_routine(out->type, combiner_of(node));
  unravel(&lines, first, index);
  for (size_t line = first; line < end && !tw_is_cancelled(step);
       line++, tw_index_next(&lines, index)) {
    for (size_t x = 0; x < length; x += u.count) {
      char *to = (char *)out->data + (line * length + x) * u.width * size;
      const int64_t corner = tw_index_offset(last, index, strides) + (int64_t)x * strides[last];
      u.count = tw_min(CHUNK, length - x);
      tw_fill(step->isa, to, node->in[FIRST_VALUE]->data, size, u.count * u.width);
      do {
        u.values = (const char *)data->data +
                   (size_t)(corner + tw_index_offset(last + 1, tap, dilations)) * size;
        combine(to, &u);
      } while (tw_index_next(&window, tap));
    }
  }
}

static bool patches_resize(tw_step *step) { return step->node.in[DATA]->shape.rank > 0; }

static twite_status patches_compute(const tw_step *step, twite_error *error) {
  (void)error;
  const tw_node *node = &step->node;
  const tw_tensor *out = node->out[0];
  if (node->op == &tw_op_reduce_window) {
    tw_share_range(step, tw_count_before(&out->shape, last_windowed_axis(node)),
                   (uint64_t)fmin(node->op->work(node) / 2, 0x1p60), reduce_lines);
    return TWITE_OK;
  }
  tw_shape runs;
  const size_t length = find_runs(node, &runs), count = tw_count(&runs);
  if (node->op == &tw_op_gather_patches) {
    tw_share_range(step, count, (uint64_t)count * (64 + length / 8), move_runs);
  } else { // Patches may overlap, so they go in order.
    tw_copy_in_parallel(step->pool, out->data, node->in[DATA]->data, tw_bytes(out));
    if (count && length) move_runs(step, 0, count, 0);
  }
  return TWITE_OK;
}

const tw_kernel tw_kernel_patches = {.name = "patches",
                                     .accepts = patches_accepts,
                                     .resize = patches_resize,
                                     .compute = patches_compute};
