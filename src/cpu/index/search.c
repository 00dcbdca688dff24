// NonZero and Distinct: operators that search a tensor's values.
#include "cpu/kernel.h"
#include "ops/move/generate.h"

#include <string.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define BY_SIZE(size, function, ...)                                                               \
  ((size) == 1   ? function(__VA_ARGS__, 1)                                                        \
   : (size) == 2 ? function(__VA_ARGS__, 2)                                                        \
   : (size) == 4 ? function(__VA_ARGS__, 4)                                                        \
                 : function(__VA_ARGS__, 8))

ALWAYS_INLINE uint64_t bits_at(const void *data, size_t index, const size_t size) {
  uint64_t bits = 0;
  memcpy(&bits, (const char *)data + index * size, size);
  return bits;
}

ALWAYS_INLINE void put_index(void *data, bool is_wide, size_t at, size_t index) {
  if (is_wide)
    ((int64_t *)data)[at] = (int64_t)index;
  else
    ((int32_t *)data)[at] = (int32_t)index;
}

// Every place is written, and only those that count are stepped over, so nothing is mispredicted.
ALWAYS_INLINE size_t list_non_zeros(const void *data, uint64_t mask, size_t first, size_t end,
                                    uint32_t *places, const size_t size) {
  size_t found = 0;
#pragma GCC unroll 4
  for (size_t i = first; i < end; i++) {
    places[found] = (uint32_t)i;
    found += (bits_at(data, i, size) & mask) != 0;
  }
  return found;
}

static void find_non_zeros(const tw_node *node) {
  enum { CHUNK = 1024 };
  const tw_tensor *in = node->in[0];
  const size_t count = tw_elements(in), size = tw_type_size(in->type),
               last = (size_t)in->shape.rank - 1;
  const size_t width = (size_t)in->shape.dims[last];
  const uint64_t mask = tw_magnitude_bits(in->type);
  const bool is_wide = node->out[0]->type == TWITE_I64;
  void *out = node->out[0]->data;
  size_t index[TWITE_MAX_RANK] = {0}, row = 0, to = 0; // `row` is where that of `index` starts.
  uint32_t places[CHUNK];
  for (size_t first = 0; first < count; first += CHUNK) {
    const size_t found =
        BY_SIZE(size, list_non_zeros, in->data, mask, first, tw_min(first + CHUNK, count), places);
    for (size_t i = 0; i < found; i++) {
      for (; places[i] - row >= width; row += width)
        for (size_t axis = last; axis-- > 0 && ++index[axis] == (size_t)in->shape.dims[axis];)
          index[axis] = 0;
      for (size_t axis = 0; axis < last; axis++) put_index(out, is_wide, to++, index[axis]);
      put_index(out, is_wide, to++, places[i] - row);
    }
  }
}

// A hash table that doubles as it fills, so that few distinct values stay in the cache. A slot
// holds one more than a key's place among `keys`, or 0.
typedef struct key_table {
  uint64_t *keys;
  uint32_t *slots;
  size_t count;
  unsigned bits;
} key_table;

enum { LEAST_BITS = 4 };

ALWAYS_INLINE uint32_t *slot_of(const key_table *table, uint64_t key) {
  const size_t last = ((size_t)1 << table->bits) - 1;
  size_t at = (size_t)((key ^ key >> 32) * 0x9E3779B97F4A7C15U >> (64 - table->bits));
  while (table->slots[at] && table->keys[table->slots[at] - 1] != key) at = (at + 1) & last;
  return &table->slots[at];
}

static void rebuild(key_table *table, unsigned bits) {
  table->bits = bits;
  memset(table->slots, 0, sizeof *table->slots << bits);
  for (size_t i = 0; i < table->count; i++) *slot_of(table, table->keys[i]) = (uint32_t)i + 1;
}

ALWAYS_INLINE size_t number_values(const tw_node *node, const size_t size) {
  const tw_tensor *in = node->in[0];
  const size_t count = tw_elements(in);
  const uint64_t mask = tw_magnitude_bits(in->type);
  const bool is_wide = node->out[1]->type == TWITE_I64;
  char *values = node->out[0]->data;
  key_table table = {.keys = node->scratch,
                     .slots = (uint32_t *)((uint64_t *)node->scratch + count)};
  rebuild(&table, LEAST_BITS);
  for (size_t i = 0; i < count; i++) {
    const uint64_t bits = bits_at(in->data, i, size), key = bits & mask ? bits : 0;
    uint32_t *slot = slot_of(&table, key);
    const size_t place = *slot ? *slot - 1 : table.count;
    put_index(node->out[1]->data, is_wide, i, place);
    if (*slot) continue;
    memcpy(values + place * size, &bits, size);
    table.keys[table.count++] = key;
    *slot = (uint32_t)table.count;
    if (table.count > (size_t)1 << (table.bits - 1)) rebuild(&table, table.bits + 1);
  }
  memset(values + table.count * size, 0, (count - table.count) * size);
  return table.count;
}

static bool search_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return node->op == &tw_op_non_zero || node->op == &tw_op_distinct;
}

// Each value may need a key, and up to four slots.
static bool search_resize(tw_step *step) {
  const size_t count = tw_elements(step->node.in[0]);
  if (step->node.op == &tw_op_distinct)
    step->scratch_bytes =
        tw_size_mul(count + (1 << LEAST_BITS), sizeof(uint64_t) + 4 * sizeof(uint32_t));
  return count > 0;
}

static twite_status search_compute(const tw_step *step, twite_error *error) {
  (void)error;
  const tw_node *node = &step->node;
  if (node->op == &tw_op_non_zero)
    find_non_zeros(node);
  else
    tw_set_int(node->out[2], 0,
               (int64_t)BY_SIZE(tw_type_size(node->in[0]->type), number_values, node));
  return TWITE_OK;
}

const tw_kernel tw_kernel_search = {.name = "search",
                                    .accepts = search_accepts,
                                    .resize = search_resize,
                                    .compute = search_compute};
