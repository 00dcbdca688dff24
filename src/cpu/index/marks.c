// OneHot and Triangle: tensors that are mostly one value.
#include "cpu/move/copy.h"
#include "ops/move/generate.h"
#include "ops/move/triangle.h"

#include <string.h>

static bool marks_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return node->op == &tw_op_one_hot ||
         (node->op == &tw_op_triangle && tw_type_in(node->in[0]->type, TW_MOVABLE));
}

static int one_hot_axis(const tw_node *node) {
  const int axis = ((const tw_one_hot_attrs *)node->attrs)->axis;
  return axis < 0 ? axis + node->out[0]->shape.rank : axis;
}

// An item is all that lies at one index of the axes before the new one. A few are filled, and then
// marked while they are in the cache.
static void one_hot_range(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  const tw_node *node = &step->node;
  const tw_tensor *out = node->out[0], *indices = node->in[0];
  const int axis = one_hot_axis(node);
  const size_t size = tw_type_size(out->type), depth = (size_t)out->shape.dims[axis];
  const size_t inner = tw_count_after(&out->shape, axis), item_bytes = depth * inner * size;
  const size_t at_once = tw_div_up(tw_working_set(step->cpu), item_bytes);
  for (size_t item = first, filled = first; item < end; item++) {
    char *to = (char *)out->data + item * item_bytes;
    if (item == filled) {
      filled = tw_min(item + at_once, end);
      tw_fill(step->isa, to, node->in[3]->data, size, (filled - item) * depth * inner);
    }
    for (size_t i = 0, at = item * inner; i < inner; i++, at++) {
      const uint64_t index =
          (uint64_t)(indices->type == TWITE_I64 ? ((const int64_t *)indices->data)[at]
                                                : tw_int_at(indices, at));
      if (index < depth)
        tw_copy_bytes(to + ((size_t)index * inner + i) * size, node->in[2]->data, size);
    }
  }
}

static void triangle_range(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  const tw_node *node = &step->node;
  const tw_tensor *in = node->in[0];
  const int64_t *dims = in->shape.dims + in->shape.rank - 2, diagonal = tw_int_at(node->in[1], 0);
  const size_t size = tw_type_size(in->type), bytes = (size_t)dims[1] * size;
  for (size_t row = first; row < end; row++) {
    const tw_kept_columns kept = tw_triangle_row(node, diagonal, row % (size_t)dims[0]);
    const size_t left = kept.first * size, right = kept.end * size;
    char *to = (char *)node->out[0]->data + row * bytes;
    if (left) memset(to, 0, left);
    tw_copy_bytes(to + left, (const char *)in->data + row * bytes + left, right - left);
    if (right < bytes) memset(to + right, 0, bytes - right);
  }
}

// Small matrices are masked whole.
enum { SMALL_MATRIX = 4096, BLOCK = 16 }; // In bytes.

static size_t matrix_bytes(const tw_tensor *tensor) {
  return tw_count_between(&tensor->shape, tensor->shape.rank - 2, tensor->shape.rank) *
         tw_type_size(tensor->type);
}

static void mask_bytes(unsigned char *restrict to, const unsigned char *restrict from,
                       const unsigned char *restrict mask, size_t count) {
  size_t at = 0;
  for (; at + BLOCK <= count; at += BLOCK) // A fixed length compiles to vectors.
    for (size_t i = 0; i < BLOCK; i++) to[at + i] = from[at + i] & mask[at + i];
  for (; at < count; at++) to[at] = from[at] & mask[at];
}

static void small_triangle_range(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  const tw_node *node = &step->node;
  const tw_tensor *in = node->in[0];
  const int64_t *dims = in->shape.dims + in->shape.rank - 2, diagonal = tw_int_at(node->in[1], 0);
  const size_t size = tw_type_size(in->type), bytes = matrix_bytes(in);
  unsigned char mask[SMALL_MATRIX];
  memset(mask, 0, bytes);
  for (size_t row = 0; row < (size_t)dims[0]; row++) {
    const tw_kept_columns kept = tw_triangle_row(node, diagonal, row);
    memset(mask + (row * (size_t)dims[1] + kept.first) * size, UINT8_MAX,
           (kept.end - kept.first) * size);
  }
  for (size_t at = first * bytes; at < end * bytes; at += bytes)
    mask_bytes((unsigned char *)node->out[0]->data + at, (const unsigned char *)in->data + at, mask,
               bytes);
}

static twite_status marks_compute(const tw_step *step, twite_error *error) {
  (void)error;
  const tw_tensor *out = step->node.out[0];
  const bool is_one_hot = step->node.op == &tw_op_one_hot,
             is_small = !is_one_hot && matrix_bytes(out) <= SMALL_MATRIX;
  const int axes = is_one_hot ? one_hot_axis(&step->node) : out->shape.rank - 1 - is_small;
  tw_share_range(step, tw_count_before(&out->shape, axes), tw_bytes(out) / 16,
                 is_one_hot ? one_hot_range
                 : is_small ? small_triangle_range
                            : triangle_range);
  return TWITE_OK;
}

const tw_kernel tw_kernel_marks = {
    .name = "marks", .accepts = marks_accepts, .compute = marks_compute};
