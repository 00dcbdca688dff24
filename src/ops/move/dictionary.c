#include "ops/move/dictionary.h"

#include "ops/check.h"
#include "ops/move/move.h"

#include <stdlib.h>
#include <string.h>

static int64_t code_at(const tw_tensor *keys, size_t index) {
  if (!tw_type_in(keys->type, TW_FLOATS)) return tw_int_at(keys, index);
  const double value = tw_float_at(keys, index);
  int64_t code = isnan(value) ? -1 : 0; // The bits of one NaN, and of the positive zero.
  if (!isnan(value) && value != 0) memcpy(&code, &value, sizeof code);
  return code;
}

typedef struct entry {
  int64_t code;
  size_t place;
} entry;

static int by_code(const void *first, const void *second) {
  const entry *a = first, *b = second;
  return a->code != b->code ? (a->code > b->code) - (a->code < b->code)
                            : (a->place > b->place) - (a->place < b->place);
}

// Returns how many are left.
static size_t sort_distinct(entry *entries, size_t count, bool last_counts) {
  if (count) qsort(entries, count, sizeof *entries, by_code);
  size_t kept = 0;
  for (size_t i = 0; i < count; i++) {
    if (!kept || entries[kept - 1].code != entries[i].code)
      entries[kept++] = entries[i];
    else if (last_counts)
      entries[kept - 1] = entries[i];
  }
  return kept;
}

twite_status tw_make_dictionary(tw_graph *graph, const tw_tensor *keys, const tw_tensor *values,
                                bool last_counts, tw_tensor *table[2], twite_error *error) {
  enum { STEPS_TO_SORT = 16 };
  const size_t count = tw_elements(keys);
  TW_TRY(tw_need_type(keys, TW_KEYS, error));
  TW_TRY(tw_need_type(values, TW_MOVABLE, error));
  TW_TRY(tw_need_count(values, count, error));
  if (!tw_spend(&graph->module->steps_left, (uint64_t)count * STEPS_TO_SORT))
    return tw_fail(error, TWITE_LIMIT, "its tables are too large for the file");
  tw_region scratch = {.heap = graph->module->region.heap};
  entry *entries = TW_NEW(&scratch, entry, count);
  if (!entries) return tw_no_memory(error);
  for (size_t i = 0; i < count; i++) entries[i] = (entry){code_at(keys, i), i};
  const tw_shape shape = {1, {(int64_t)sort_distinct(entries, count, last_counts)}};
  table[0] = tw_graph_add_constant(graph, TWITE_I64, &shape, NULL);
  table[1] = tw_graph_add_constant(graph, values->type, &shape, NULL);
  for (size_t i = 0; table[0] && table[1] && i < tw_count(&shape); i++) {
    tw_set_int(table[0], i, entries[i].code);
    if (values->stored)
      tw_set_float(table[1], i, tw_float_at(values, entries[i].place));
    else
      tw_copy_elements(table[1], i, values, entries[i].place, 1);
  }
  tw_region_free(&scratch);
  return table[0] && table[1] ? TWITE_OK : tw_no_memory(error);
}

static twite_status dictionary_check(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_type(node->in[1], TW_TYPE(I64), error));
  TW_TRY(tw_need_type(node->in[2], TW_MOVABLE, error));
  TW_TRY(tw_need_same_type(node->in[2], node->in[3], error));
  return tw_need_same_type(node->in[2], node->out[0], error);
}

static twite_status dictionary_shape(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_count(node->in[2], tw_elements(node->in[1]), error));
  TW_TRY(tw_need_count(node->in[3], 1, error));
  return tw_shape_of_input(node, error);
}

// Without branches on the data, which would be mispredicted.
size_t tw_dictionary_place(const tw_tensor *list, const tw_tensor *keys, size_t index) {
  const int64_t code = code_at(keys, index), *codes = list->data;
  const size_t count = tw_elements(list);
  size_t first = 0;
  for (size_t left = count; left > 1; left -= left / 2)
    first += (size_t)(codes[first + left / 2] <= code) * (left / 2);
  return count && codes[first] == code ? first : count;
}

static twite_status dictionary_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const size_t known = tw_elements(node->in[1]), size = tw_type_size(node->out[0]->type);
  const char *values = node->in[2]->data;
  char *out = node->out[0]->data;
  for (size_t i = 0, count = tw_elements(node->out[0]); i < count; i++, out += size) {
    const size_t place = tw_dictionary_place(node->in[1], node->in[0], i);
    const void *value = place < known ? values + place * size : node->in[3]->data;
    // A constant size makes the copy one move.
    size == 8   ? memcpy(out, value, 8)
    : size == 4 ? memcpy(out, value, 4)
                : memcpy(out, value, size);
  }
  return TWITE_OK;
}

const tw_op tw_op_dictionary = {.name = "Dictionary",
                                .inputs = 4,
                                .outputs = 1,
                                .types = TW_KEYS,
                                .typed_by = 2,
                                .check = dictionary_check,
                                .shape = dictionary_shape,
                                .reference = dictionary_reference};
