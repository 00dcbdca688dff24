// The kernel for a dictionary whose keys lie close together, as categories and a vocabulary's
// strings do. It has a value for every key in their range, and after those the one for any other.
#include "ops/move/dictionary.h"

#include "cpu/kernel.h"

#include <string.h>

typedef struct table {
  uint64_t least, span;
  void *values;
} table;

static uint64_t width_of(const tw_tensor *codes) {
  return (uint64_t)tw_int_at(codes, tw_elements(codes) - 1) - (uint64_t)tw_int_at(codes, 0);
}

static bool dictionary_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  if (node->op != &tw_op_dictionary) return false;
  tw_tensor *const *in = node->in;
  for (size_t i = 1; i < node->in_count; i++)
    if (!tw_is_constant(in[i]) || !tw_elements(in[i])) return false;
  return tw_type_in(in[0]->type, TW_TYPE(I64) | TW_TYPE(STRING)) &&
         tw_type_size(in[2]->type) >= 4 && tw_elements(in[2]) == tw_elements(in[1]) &&
         width_of(in[1]) < 8 * (uint64_t)tw_elements(in[1]) + 256;
}

static twite_status dictionary_prepare(const tw_node *node, const tw_preparation *context,
                                       const void **prepared) {
  const tw_tensor *codes = node->in[1];
  const size_t size = tw_type_size(node->in[2]->type);
  const uint64_t least = (uint64_t)tw_int_at(codes, 0), span = width_of(codes) + 1;
  table *t = TW_NEW(context->region, table, 1);
  char *values = tw_region_array(context->region, (size_t)span + 1, size);
  if (!t || !values) return tw_no_memory(context->error);
  for (size_t i = 0; i <= span; i++) memcpy(values + i * size, node->in[3]->data, size);
  for (size_t i = 0; i < tw_elements(codes); i++) {
    const uint64_t place = (uint64_t)tw_int_at(codes, i) - least;
    if (place < span)
      memcpy(values + place * size, (const char *)node->in[2]->data + i * size, size);
  }
  *t = (table){.least = least, .span = span, .values = values};
  *prepared = t;
  return TWITE_OK;
}

static inline __attribute__((always_inline)) void
look_up_as(const tw_step *step, size_t first, size_t end, bool are_strings, size_t size) {
  const table t = *(const table *)step->prepared;
  const void *keys = step->node.in[0]->data;
  char *out = step->node.out[0]->data;
  for (size_t i = first; i < end; i++) {
    const uint64_t place =
        (are_strings ? ((const uint32_t *)keys)[i] : ((const uint64_t *)keys)[i]) - t.least;
    memcpy(out + i * size, (const char *)t.values + (place < t.span ? place : t.span) * size, size);
  }
}

static void look_up(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  const bool are_strings = step->node.in[0]->type == TWITE_STRING;
  if (tw_type_size(step->node.out[0]->type) == 4)
    look_up_as(step, first, end, are_strings, 4);
  else
    look_up_as(step, first, end, are_strings, 8);
}

static twite_status dictionary_compute(const tw_step *step, twite_error *error) {
  (void)error;
  const size_t count = tw_elements(step->node.out[0]);
  tw_share_range(step, count, 2 * (uint64_t)count, look_up);
  return TWITE_OK;
}

const tw_kernel tw_kernel_dictionary = {.name = "dictionary",
                                        .accepts = dictionary_accepts,
                                        .prepare = dictionary_prepare,
                                        .compute = dictionary_compute};
