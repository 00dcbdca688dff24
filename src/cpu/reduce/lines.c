// Softmax, reductions and arg max: each thread takes a range of lines.
#include "cpu/reduce/lines.h"

#include "ops/reduce/reduce.h"
#include "ops/reduce/softmax.h"
#include "ops/reduce/top_k.h"
#include "ops/sequence/signal.h"
#include "ops/walk.h"

#include <string.h>

// These kernels' state is the tw_lines of their input.
static const tw_lines *lines_of(const tw_step *step) { return step->state; }

static twite_status share_lines(const tw_step *step, uint64_t cycles_each, tw_range_fn *run) {
  tw_share_range(step, lines_of(step)->count, tw_elements(step->node.in[0]) * cycles_each, run);
  return TWITE_OK;
}

static bool softmax_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  if (node->op != &tw_op_softmax && node->op != &tw_op_log_softmax) return false;
  return tw_softmax_is_fixed_point(node) ||
         (node->op == &tw_op_softmax && node->in[0]->type == TWITE_F32 &&
          ((const tw_softmax_attrs *)node->attrs)->beta > 0);
}

static twite_status softmax_prepare(const tw_node *node, const tw_preparation *context,
                                    const void **prepared) {
  if (node->in[0]->type == TWITE_F32) return TWITE_OK;
  tw_softmax_tables *tables = TW_NEW(context->region, tw_softmax_tables, 1);
  if (!tables) return tw_no_memory(context->error);
  tw_softmax_tabulate(node, tables);
  *prepared = tables;
  return TWITE_OK;
}

static bool softmax_resize(tw_step *step) {
  const tw_softmax_attrs *attrs = step->node.attrs;
  *(tw_lines *)step->state = tw_lines_along(&step->node.in[0]->shape, attrs->axis);
  return step->node.in[0]->type != TWITE_F32 || lines_of(step)->step == 1;
}

static void softmax_range(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  const tw_node *node = &step->node;
  const size_t length = lines_of(step)->length;
  if (node->in[0]->type == TWITE_F32)
    step->isa->lines->softmax((const float *)node->in[0]->data + first * length, end - first,
                              length, ((const tw_softmax_attrs *)node->attrs)->beta,
                              (float *)node->out[0]->data + first * length);
  else
    tw_softmax_fixed_point(node, step->prepared, first, end);
}

static twite_status softmax_compute(const tw_step *step, twite_error *error) {
  (void)error;
  return share_lines(step, step->node.in[0]->type == TWITE_F32 ? 2 : 5, softmax_range);
}

const tw_kernel tw_kernel_softmax = {.name = "softmax",
                                     .state_size = sizeof(tw_lines),
                                     .accepts = softmax_accepts,
                                     .prepare = softmax_prepare,
                                     .resize = softmax_resize,
                                     .compute = softmax_compute};

static bool reduce_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  const tw_op *op = node->op;
  return (op == &tw_op_reduce_sum || op == &tw_op_reduce_mean || op == &tw_op_reduce_max ||
          op == &tw_op_reduce_min) &&
         node->in[0]->type == TWITE_F32;
}

// Takes the reduced axes if no other axis longer than 1 lies between them.
static bool reduce_resize(tw_step *step) {
  const tw_shape *shape = &step->node.in[0]->shape;
  const unsigned axes = tw_reduced_axes(&step->node);
  tw_lines lines = {tw_elements(step->node.out[0]), 1, 1};
  for (int axis = 0; axis < shape->rank; axis++) {
    const size_t extent = (size_t)shape->dims[axis];
    if (extent == 1) continue;
    if (axes >> axis & 1) {
      if (lines.step > 1 || extent == 0) return false;
      lines.length *= extent;
    } else if (lines.length > 1) {
      lines.step *= extent;
    }
  }
  *(tw_lines *)step->state = lines;
  return true;
}

static void reduce_range(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  const tw_op *op = step->node.op;
  const tw_lines lines = *lines_of(step);
  const struct tw_lines_routines *routines = step->isa->lines;
  const bool is_max = op == &tw_op_reduce_max, sums = !is_max && op != &tw_op_reduce_min;
  const double divisor = op == &tw_op_reduce_mean ? (double)lines.length : 1;
  const float *in = step->node.in[0]->data;
  float *out = step->node.out[0]->data;
  for (size_t line = first, width = 1; line < end; line += width) {
    if (lines.step == 1) {
      const float *row = in + line * lines.length;
      out[line] = sums ? (float)(routines->sum_row(row, lines.length) / divisor)
                       : routines->extreme_of_row(is_max, row, lines.length);
      continue;
    }
    const float *column = in + tw_line_start(lines, line);
    width = tw_min(end - line, lines.step - line % lines.step);
    if (sums)
      routines->sum_columns(column, lines.length, lines.step, width, divisor, out + line);
    else
      routines->extreme_of_columns(is_max, column, lines.length, lines.step, width, out + line);
  }
}

static twite_status reduce_compute(const tw_step *step, twite_error *error) {
  const tw_tensor *in = step->node.in[0];
  if (((const tw_reduce_attrs *)step->node.attrs)->keeps_nan &&
      isnan(step->isa->lines->sum_row(in->data, tw_elements(in))))
    return step->node.op->reference(&step->node, error);
  tw_share_range(step, lines_of(step)->count, tw_elements(in) / 4, reduce_range);
  return TWITE_OK;
}

const tw_kernel tw_kernel_reduce = {.name = "reduce",
                                    .state_size = sizeof(tw_lines),
                                    .accepts = reduce_accepts,
                                    .resize = reduce_resize,
                                    .compute = reduce_compute};

static bool arg_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return (node->op == &tw_op_arg_max || node->op == &tw_op_arg_min) &&
         tw_type_in(node->in[0]->type, TW_TYPE(F32) | TW_BYTES);
}

static bool arg_resize(tw_step *step) {
  *(tw_lines *)step->state =
      tw_lines_along(&step->node.in[0]->shape, tw_int_at(step->node.in[1], 0));
  return (lines_of(step)->step == 1 || step->node.in[0]->type != TWITE_F32) &&
         lines_of(step)->length < 1 << 24;
}

// With the value above the index counted down, the largest key is the first best.
static size_t best_byte(const uint8_t *in, size_t length, size_t step, uint8_t flip) {
  uint32_t best = 0;
  for (uint32_t i = 0; i < length; i++) {
    const uint32_t key = (uint32_t)(in[i * step] ^ flip) << 24 | (0xFFFFFF - i);
    best = key > best ? key : best;
  }
  return ~best & 0xFFFFFF;
}

static void arg_range(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  const tw_tensor *in = step->node.in[0];
  const size_t length = lines_of(step)->length;
  const bool least = step->node.op == &tw_op_arg_min;
  const uint8_t flip = (uint8_t)((in->type == TWITE_I8 ? 0x80 : 0) ^ (least ? 0xFF : 0));
  for (size_t line = first; line < end; line++) {
    size_t index = 0;
    if (in->type == TWITE_F32) {
      const float *row = (const float *)in->data + line * length;
      const float best = step->isa->lines->extreme_of_row(!least, row, length);
      while (index < length && row[index] != best) index++;
    } else {
      const size_t stride = lines_of(step)->step,
                   start = stride == 1 ? line * length : tw_line_start(*lines_of(step), line);
      index = best_byte((const uint8_t *)in->data + start, length, stride, flip);
    }
    tw_set_int(step->node.out[0], line, index < length ? (int64_t)index : 0);
  }
}

static twite_status arg_compute(const tw_step *step, twite_error *error) {
  (void)error;
  return share_lines(step, 2, arg_range);
}

const tw_kernel tw_kernel_arg = {.name = "arg",
                                 .state_size = sizeof(tw_lines),
                                 .accepts = arg_accepts,
                                 .resize = arg_resize,
                                 .compute = arg_compute};

enum { MOST_RANKED = 256 }; // The list lies on the stack; more go to the reference's heap.

static bool top_k_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return node->op == &tw_op_top_k && node->in[0]->type == TWITE_F32 &&
         !((const tw_top_k_attrs *)node->attrs)->smallest;
}

static bool top_k_resize(tw_step *step) {
  *(tw_lines *)step->state =
      tw_lines_along(&step->node.in[0]->shape, ((const tw_top_k_attrs *)step->node.attrs)->axis);
  return lines_of(step)->step == 1 && lines_of(step)->length <= UINT32_MAX &&
         tw_int_at(step->node.in[1], 0) <= MOST_RANKED;
}

// The value's order above the index counted down. NaN comes last, and the two zeros tie.
static uint64_t rank_key(float x, size_t index) {
  uint32_t bits;
  memcpy(&bits, &x, sizeof bits);
  const uint32_t order = isnan(x) ? 0 : bits >> 31 ? -bits : bits | 1U << 31;
  return (uint64_t)order << 32 | (uint32_t)~index;
}

static uint32_t index_of(uint64_t key) { return (uint32_t)~key; }

// Into a falling list, whose last place is given up. The search has no branch to mispredict.
static void insert_key(uint64_t *keys, size_t count, uint64_t key) {
  size_t place = 0;
  for (size_t left = count; left > 1; left -= left / 2)
    place += left / 2 & -(size_t)(keys[place + left / 2 - 1] > key);
  memmove(keys + place + 1, keys + place, (count - 1 - place) * sizeof *keys);
  keys[place] = key;
}

static void top_k_range(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  const size_t length = lines_of(step)->length, k = (size_t)tw_int_at(step->node.in[1], 0);
  uint64_t keys[MOST_RANKED] = {0};
  for (size_t line = first; line < end; line++) {
    const float *in = (const float *)step->node.in[0]->data + line * length;
    float *best = (float *)step->node.out[0]->data + line * k;
    for (size_t i = 0; i < k; i++) insert_key(keys, i + 1, rank_key(in[i], i));
    for (size_t i = k; i < length; i++) {
      i += step->isa->lines->first_above(in + i, length - i, in[index_of(keys[k - 1])]);
      if (i < length && rank_key(in[i], i) > keys[k - 1]) insert_key(keys, k, rank_key(in[i], i));
    }
    for (size_t i = 0; i < k; i++) {
      best[i] = in[index_of(keys[i])];
      tw_set_int(step->node.out[1], line * k + i, index_of(keys[i]));
    }
  }
}

static twite_status top_k_compute(const tw_step *step, twite_error *error) {
  (void)error;
  return share_lines(step, 1, top_k_range);
}

const tw_kernel tw_kernel_top_k = {.name = "top k",
                                   .state_size = sizeof(tw_lines),
                                   .accepts = top_k_accepts,
                                   .resize = top_k_resize,
                                   .compute = top_k_compute};

static bool magnitude_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return node->op == &tw_op_magnitude;
}

static twite_status magnitude_compute(const tw_step *step, twite_error *error) {
  (void)error;
  const tw_tensor *out = step->node.out[0];
  step->isa->lines->magnitudes(step->node.in[0]->data, tw_elements(out), out->data);
  return TWITE_OK;
}

const tw_kernel tw_kernel_magnitude = {
    .name = "magnitude", .accepts = magnitude_accepts, .compute = magnitude_compute};
