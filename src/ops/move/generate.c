#include "ops/move/generate.h"

#include "ops/check.h"
#include "ops/move/move.h"

#include <string.h>

static twite_status gives_indices(const tw_node *node, twite_error *error) {
  return tw_need_type(node->out[0], TW_INDICES, error);
}

static void write_list(const tw_tensor *output, const tw_shape *list) {
  for (int i = 0; i < list->rank; i++) tw_set_int(output, (size_t)i, list->dims[i]);
}

static twite_status measure_shape(const tw_node *node, twite_error *error) {
  (void)error;
  const int rank = node->in[0]->shape.rank;
  node->out[0]->shape = node->op == &tw_op_rank ? (tw_shape){0} : (tw_shape){1, {rank}};
  return TWITE_OK;
}

static twite_status measure_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_shape *shape = &node->in[0]->shape;
  write_list(node->out[0], node->op == &tw_op_rank ? &(tw_shape){1, {shape->rank}} : shape);
  return TWITE_OK;
}

static int gives_a_scalar(const tw_node *node) {
  (void)node;
  return 0;
}

static int gives_a_list(const tw_node *node) {
  (void)node;
  return 1;
}

static int64_t shape_extent(const tw_node *node, int axis) {
  (void)axis;
  return tw_known_rank(node->in[0]);
}

#define MEASURE_ROW(more_flags)                                                                    \
  .fields = tw_no_fields, .inputs = 1, .outputs = 1,                                               \
  .flags = TW_OP_READS_SHAPES | TW_OP_PER_CHANNEL | (more_flags),                                  \
  .types = TW_MOVABLE | TW_SUB_BYTE, .check = gives_indices, .shape = measure_shape,               \
  .reference = measure_reference
const tw_op tw_op_shape = {
    .name = "Shape", MEASURE_ROW(0), .rank = gives_a_list, .extent = shape_extent};
const tw_op tw_op_rank = {.name = "Rank", MEASURE_ROW(TW_OP_READS_RANK), .rank = gives_a_scalar};

static twite_status all_of_one_type(const tw_node *node, twite_error *error) {
  for (size_t i = 0; i < node->in_count; i++)
    TW_TRY(tw_need_same_type(node->in[i], node->out[0], error));
  return TWITE_OK;
}

static twite_status broadcast_shapes_shape(const tw_node *node, twite_error *error) {
  const size_t a = tw_elements(node->in[0]), b = tw_elements(node->in[1]);
  node->out[0]->shape = (tw_shape){1, {(int64_t)(a > b ? a : b)}};
  return tw_rank_check(tw_elements(node->out[0]), error);
}

static twite_status broadcast_shapes_reference(const tw_node *node, twite_error *error) {
  tw_shape a, b;
  TW_TRY(tw_read_list(node->in[0], &a, error));
  TW_TRY(tw_read_list(node->in[1], &b, error));
  TW_TRY(tw_broadcast(&a, &b, &a, error));
  write_list(node->out[0], &a);
  return TWITE_OK;
}

const tw_op tw_op_broadcast_shapes = {.name = "BroadcastShapes",
                                      .inputs = 2,
                                      .outputs = 1,
                                      .types = TW_INDICES,
                                      .check = all_of_one_type,
                                      .shape = broadcast_shapes_shape,
                                      .reference = broadcast_shapes_reference,
                                      .fields = tw_no_fields};

// How many values a range has, or a negative number or NaN if its step leads away from its limit.
static double range_length(const tw_node *node) {
  const tw_tensor *start = node->in[0], *limit = node->in[1], *step = node->in[2];
  if (tw_type_in(start->type, TW_FLOATS)) {
    const double from = tw_float_at(start, 0), to = tw_float_at(limit, 0),
                 by = tw_float_at(step, 0);
    const double steps =
        start->type == TWITE_F32 ? (float)(to - from) / (float)by : (to - from) / by;
    return steps < 0 ? -1 : ceil(steps);
  }
  const int64_t from = tw_int_at(start, 0), to = tw_int_at(limit, 0), by = tw_int_at(step, 0);
  if (from == to) return 0;
  if ((from < to) != (by > 0)) return -1;
  const uint64_t span = by > 0 ? (uint64_t)to - (uint64_t)from : (uint64_t)from - (uint64_t)to;
  const uint64_t steps = (span - 1) / (by > 0 ? (uint64_t)by : -(uint64_t)by);
  return (double)steps + 1;
}

static twite_status range_shape(const tw_node *node, twite_error *error) {
  for (size_t i = 0; i < node->in_count; i++) TW_TRY(tw_need_count(node->in[i], 1, error));
  const double step = tw_float_at(node->in[2], 0), length = step == 0 ? -1 : range_length(node);
  if (!(length >= 0))
    return tw_fail(error, TWITE_INVALID, "a step of %g does not lead from %g to %g", step,
                   tw_float_at(node->in[0], 0), tw_float_at(node->in[1], 0));
  node->out[0]->shape = (tw_shape){1, {(int64_t)fmin(length, 0x1p62)}};
  return TWITE_OK;
}

// Each value is the last plus the step, so float roundings add up as they do in other runtimes.
static twite_status range_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_tensor *output = node->out[0], *step = node->in[2];
  const size_t count = tw_elements(output);
  if (output->type == TWITE_F32) {
    float *values = output->data, next = *(const float *)node->in[0]->data;
    const float by = *(const float *)step->data;
    for (size_t i = 0; i < count; i++) {
      values[i] = next;
      next += by;
    }
  } else if (output->type == TWITE_F64) {
    double *values = output->data, next = *(const double *)node->in[0]->data;
    const double by = *(const double *)step->data;
    for (size_t i = 0; i < count; i++) {
      values[i] = next;
      next += by;
    }
  } else {
    const uint64_t start = (uint64_t)tw_int_at(node->in[0], 0), by = (uint64_t)tw_int_at(step, 0);
    for (size_t i = 0; i < count; i++) tw_set_int(output, i, (int64_t)(start + i * by));
  }
  return TWITE_OK;
}

const tw_op tw_op_range = {.name = "Range",
                           .inputs = 3,
                           .outputs = 1,
                           .types = TW_TYPE(F32) | TW_TYPE(F64) | TW_TYPE(I16) | TW_INDICES,
                           .shape_inputs = TW_ALL_INPUTS,
                           .check = all_of_one_type,
                           .shape = range_shape,
                           .reference = range_reference,
                           .fields = tw_no_fields,
                           .rank = gives_a_list};

static twite_status one_hot_check(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_type(node->in[1], TW_INDICES, error));
  TW_TRY(tw_need_type(node->out[0], TW_MOVABLE, error));
  TW_TRY(tw_need_same_type(node->in[2], node->out[0], error));
  return tw_need_same_type(node->in[3], node->out[0], error);
}

static twite_status one_hot_shape(const tw_node *node, twite_error *error) {
  const tw_one_hot_attrs *attrs = node->attrs;
  const tw_shape *in = &node->in[0]->shape;
  for (size_t i = 1; i < node->in_count; i++) TW_TRY(tw_need_count(node->in[i], 1, error));
  int axis;
  TW_TRY(tw_axis(attrs->axis, in->rank + 1, &axis, error));
  tw_shape *shape = &node->out[0]->shape;
  shape->rank = 0;
  TW_TRY(tw_shape_append(shape, in, 0, axis, error));
  TW_TRY(tw_shape_append(shape, &(tw_shape){1, {tw_int_at(node->in[1], 0)}}, 0, 1, error));
  return tw_shape_append(shape, in, axis, in->rank, error);
}

static twite_status one_hot_reference(const tw_node *node, twite_error *error) {
  const tw_one_hot_attrs *attrs = node->attrs;
  const tw_tensor *output = node->out[0];
  int axis;
  TW_TRY(tw_axis(attrs->axis, output->shape.rank, &axis, error));
  const size_t depth = (size_t)output->shape.dims[axis],
               inner = tw_count_after(&output->shape, axis);
  for (size_t i = 0, count = tw_elements(output); i < count; i++)
    tw_copy_elements(output, i, node->in[3], 0, 1);
  for (size_t i = 0, count = tw_elements(node->in[0]); i < count; i++) {
    const uint64_t index = (uint64_t)tw_int_at(node->in[0], i);
    if (index < depth)
      tw_copy_elements(output, (i / inner * depth + (size_t)index) * inner + i % inner, node->in[2],
                       0, 1);
  }
  return TWITE_OK;
}

TW_FIELDS(one_hot_fields, TW_FIELD(tw_one_hot_attrs, axis));

const tw_op tw_op_one_hot = {.name = "OneHot",
                             .attrs_size = sizeof(tw_one_hot_attrs),
                             .inputs = 4,
                             .outputs = 1,
                             .types = TW_INTEGERS,
                             .shape_inputs = TW_INPUT(1),
                             .check = one_hot_check,
                             .shape = one_hot_shape,
                             .reference = one_hot_reference,
                             .fields = one_hot_fields,
                             .rank = tw_rank_one_higher};

// An element's bits, with −0 as 0.
static uint64_t key_at(const tw_tensor *tensor, size_t index) {
  uint64_t bits = 0;
  tw_copy_elements(&(tw_tensor){.type = tensor->type, .data = &bits}, 0, tensor, index, 1);
  return bits & tw_magnitude_bits(tensor->type) ? bits : 0;
}

// Counts in whole words, as a shape rule has no fast kernel. Each element's bits are first gathered
// in its highest one.
static size_t count_non_zeros(const tw_tensor *input) {
  const size_t size = tw_type_size(input->type), words = tw_bytes(input) / sizeof(uint64_t);
  const unsigned highest = 8 * (unsigned)size - 1;
  const uint64_t ones = UINT64_MAX / (UINT64_MAX >> (63 - highest)), signs = ones << highest;
  const uint64_t counted = ones * tw_magnitude_bits(input->type) & signs;
  size_t found = 0;
  for (size_t i = 0; i < words; i++) {
    uint64_t word;
    memcpy(&word, (const char *)input->data + i * sizeof word, sizeof word);
    const uint64_t marks = (((word & ~signs) + ~signs) & signs) | (word & counted);
    found += (size_t)((marks >> highest) * ones >> (63 - highest));
  }
  for (size_t i = words * (sizeof(uint64_t) / size); i < tw_elements(input); i++)
    found += key_at(input, i) != 0;
  return found;
}

static twite_status non_zero_shape(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_tensor *input = node->in[0];
  node->out[0]->shape = (tw_shape){2, {(int64_t)count_non_zeros(input), input->shape.rank}};
  return TWITE_OK;
}

static twite_status non_zero_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_tensor *input = node->in[0];
  int64_t index[TWITE_MAX_RANK] = {0};
  size_t from = 0, to = 0;
  do {
    if (key_at(input, from++) == 0) continue;
    for (int i = 0; i < input->shape.rank; i++) tw_set_int(node->out[0], to++, index[i]);
  } while (tw_index_next(&input->shape, index));
  return TWITE_OK;
}

static int non_zero_rank(const tw_node *node) {
  (void)node;
  return 2;
}

static int64_t non_zero_extent(const tw_node *node, int axis) {
  return axis == 1 ? tw_known_rank(node->in[0]) : TW_UNKNOWN;
}

const tw_op tw_op_non_zero = {.name = "NonZero",
                              .inputs = 1,
                              .outputs = 1,
                              .types = TW_NUMBERS | TW_TYPE(BOOL),
                              .shape_inputs = TW_INPUT(0),
                              .check = gives_indices,
                              .shape = non_zero_shape,
                              .reference = non_zero_reference,
                              .fields = tw_no_fields,
                              .rank = non_zero_rank,
                              .extent = non_zero_extent};

// A shape rule has no scratch, so values are told apart a batch at a time in a table on the stack.
enum { BATCH = 512, SLOT_BITS = 10, SLOTS = 1 << SLOT_BITS };

typedef struct key_table {
  uint64_t keys[SLOTS];
  uint32_t firsts[SLOTS]; // One more than the index where the key first appears; 0 if unused.
} key_table;

static size_t slot_of(const key_table *table, uint64_t key) {
  size_t slot = (size_t)(key * 0x9E3779B97F4A7C15U >> (64 - SLOT_BITS));
  while (table->firsts[slot] && table->keys[slot] != key) slot = (slot + 1) % SLOTS;
  return slot;
}

// Fills the table with the values from `start` on, as far as they fit, and returns their end.
static size_t find_firsts(const tw_tensor *input, size_t start, key_table *table) {
  *table = (key_table){0};
  size_t end = start;
  for (size_t used = 0, count = tw_elements(input); end < count && used < BATCH; end++) {
    const uint64_t key = key_at(input, end);
    const size_t slot = slot_of(table, key);
    if (table->firsts[slot]) continue;
    table->keys[slot] = key;
    table->firsts[slot] = (uint32_t)end + 1;
    used++;
  }
  for (size_t i = start; i > 0; i--) {
    uint32_t *first = &table->firsts[slot_of(table, key_at(input, i - 1))];
    if (*first) *first = (uint32_t)i;
  }
  return end;
}

// Counts the distinct values, and writes the outputs if asked to.
static size_t find_unique(const tw_node *node, bool write) {
  const tw_tensor *input = node->in[0], *values = node->out[0], *places = node->out[1];
  size_t found = 0;
  key_table table;
  for (size_t i = 0, end = 0, count = tw_elements(input); i < count; i++) {
    if (i == end) end = find_firsts(input, i, &table);
    const size_t first = table.firsts[slot_of(&table, key_at(input, i))] - 1;
    if (write) tw_set_int(places, i, first == i ? (int64_t)found : tw_int_at(places, first));
    if (write && first == i) tw_copy_elements(values, found, input, i, 1);
    found += first == i;
  }
  return found;
}

static twite_status unique_check(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_same_type(node->in[0], node->out[0], error));
  return tw_need_type(node->out[1], TW_INDICES, error);
}

static twite_status unique_shape(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_rank(node->in[0], 1, error));
  node->out[0]->shape = (tw_shape){1, {(int64_t)find_unique(node, false)}};
  node->out[1]->shape = node->in[0]->shape;
  return TWITE_OK;
}

static twite_status unique_reference(const tw_node *node, twite_error *error) {
  (void)error;
  find_unique(node, true);
  return TWITE_OK;
}

static double unique_work(const tw_node *node) {
  const double count = (double)tw_elements(node->in[0]);
  return count * count / BATCH;
}

const tw_op tw_op_unique = {.name = "Unique",
                            .inputs = 1,
                            .outputs = 2,
                            .types = TW_NUMBERS,
                            .shape_inputs = TW_INPUT(0),
                            .check = unique_check,
                            .shape = unique_shape,
                            .reference = unique_reference,
                            .work = unique_work,
                            .fields = tw_no_fields,
                            .rank = gives_a_list};

static twite_status distinct_shape(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_rank(node->in[0], 1, error));
  node->out[0]->shape = node->out[1]->shape = node->in[0]->shape;
  node->out[2]->shape = (tw_shape){1, {1}};
  return TWITE_OK;
}

static twite_status distinct_reference(const tw_node *node, twite_error *error) {
  (void)error;
  if (tw_elements(node->out[0])) memset(node->out[0]->data, 0, tw_bytes(node->out[0]));
  tw_set_int(node->out[2], 0, (int64_t)find_unique(node, true));
  return TWITE_OK;
}

const tw_op tw_op_distinct = {.name = "Distinct",
                              .inputs = 1,
                              .outputs = 3,
                              .types = TW_NUMBERS,
                              .check = unique_check,
                              .shape = distinct_shape,
                              .reference = distinct_reference,
                              .work = unique_work};
