// Sorting a matrix's rows as a dictionary sorts words.
#include "ops/move/generate.h"

#include "ops/check.h"

#include <string.h>

static twite_status ranks_check(const tw_node *node, twite_error *error) {
  return tw_need_type(node->out[0], TW_INDICES, error);
}

static twite_status ranks_shape(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_rank(node->in[0], 2, error));
  node->out[0]->shape = (tw_shape){1, {node->in[0]->shape.dims[0]}};
  return TWITE_OK;
}

// A number that sorts as the element does. Both zeros are one value, and NaN comes last.
static uint64_t key_at(const tw_tensor *tensor, size_t index) {
  const uint64_t sign = (uint64_t)1 << 63;
  if (!tw_type_in(tensor->type, TW_FLOATS))
    return (uint64_t)tw_int_at(tensor, index) ^ (tensor->type == TWITE_U64 ? 0 : sign);
  const double value = tw_float_at(tensor, index);
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return isnan(value) ? UINT64_MAX : bits & sign ? -bits : bits | sign;
}

typedef struct matrix {
  const uint64_t *keys;
  size_t width;
} matrix;

static bool precedes(matrix rows, size_t a, size_t b) {
  const uint64_t *first = rows.keys + a * rows.width, *second = rows.keys + b * rows.width;
  for (size_t i = 0; i < rows.width; i++)
    if (first[i] != second[i]) return first[i] < second[i];
  return false;
}

// The keys, and two lists of row numbers.
static size_t ranks_scratch(const tw_node *node) {
  return tw_size_mul(tw_elements(node->in[0]) + tw_elements(node->out[0]), sizeof(uint64_t));
}

// Merges sorted runs of row numbers, each twice as long as the last.
static twite_status ranks_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const size_t elements = tw_elements(node->in[0]);
  uint64_t *keys = node->scratch;
  for (size_t i = 0; i < elements; i++) keys[i] = key_at(node->in[0], i);
  const matrix rows = {keys, (size_t)node->in[0]->shape.dims[1]};
  const size_t count = tw_elements(node->out[0]);
  uint32_t *order = (uint32_t *)(keys + elements), *merged = order + count;
  for (size_t i = 0; i < count; i++) order[i] = (uint32_t)i;
  for (size_t run = 1; run < count; run *= 2) {
    for (size_t to = 0; to < count;) {
      const size_t middle = tw_min(to + run, count), end = tw_min(middle + run, count);
      for (size_t left = to, right = middle; to < end; to++) {
        const bool takes_right =
            left == middle || (right < end && precedes(rows, order[right], order[left]));
        merged[to] = order[takes_right ? right++ : left++];
      }
    }
    uint32_t *spent = order;
    order = merged;
    merged = spent;
  }
  for (size_t i = 0, rank = 0; i < count; i++) {
    rank += i && precedes(rows, order[i - 1], order[i]);
    tw_set_int(node->out[0], order[i], (int64_t)rank);
  }
  return TWITE_OK;
}

static double ranks_work(const tw_node *node) {
  const double count = (double)tw_elements(node->out[0]);
  return (count + (double)tw_elements(node->in[0])) * log2(count + 1);
}

static int ranks_rank(const tw_node *node) {
  (void)node;
  return 1;
}

const tw_op tw_op_row_ranks = {.name = "RowRanks",
                               .inputs = 1,
                               .outputs = 1,
                               .types = TW_NUMBERS | TW_TYPE(BOOL),
                               .result_type = TWITE_I64,
                               .check = ranks_check,
                               .shape = ranks_shape,
                               .scratch = ranks_scratch,
                               .reference = ranks_reference,
                               .work = ranks_work,
                               .fields = tw_no_fields,
                               .rank = ranks_rank};
