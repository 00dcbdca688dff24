// Sorting a matrix's rows as a dictionary sorts words.
#include "ops/move/generate.h"

#include "ops/check.h"

static twite_status ranks_check(const tw_node *node, twite_error *error) {
  return tw_need_type(node->out[0], TW_INDICES, error);
}

static twite_status ranks_shape(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_rank(node->in[0], 2, error));
  node->out[0]->shape = (tw_shape){1, {node->in[0]->shape.dims[0]}};
  return TWITE_OK;
}

// A NaN comes after every number.
static bool precedes(const tw_tensor *rows, size_t a, size_t b) {
  const size_t width = (size_t)rows->shape.dims[1];
  for (size_t i = a * width, j = b * width; i < (a + 1) * width; i++, j++) {
    if (tw_type_in(rows->type, TW_FLOATS)) {
      const double x = tw_float_at(rows, i), y = tw_float_at(rows, j);
      if (x != y && !(isnan(x) && isnan(y))) return x < y || isnan(y);
    } else {
      const int64_t x = tw_int_at(rows, i), y = tw_int_at(rows, j);
      if (x != y) return rows->type == TWITE_U64 ? (uint64_t)x < (uint64_t)y : x < y;
    }
  }
  return false;
}

static size_t ranks_scratch(const tw_node *node) {
  return tw_size_mul(tw_elements(node->out[0]), 2 * sizeof(uint32_t));
}

// Merges sorted runs of row numbers, each twice as long as the last.
static twite_status ranks_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_tensor *rows = node->in[0];
  const size_t count = tw_elements(node->out[0]);
  uint32_t *order = node->scratch, *merged = order + count;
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
