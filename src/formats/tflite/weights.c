// Sparse tensors, strings, 2-bit weights and ggml's blocks, which become plain constants as they
// are read.
#include "formats/tflite/scope.h"

#include <string.h>

enum { SPARSITY_ORDER, SPARSITY_BLOCK_MAP, SPARSITY_LEVELS, SPARSITY_FIELDS };
// The segments and the indices are unions of lists of three widths.
enum { LEVEL_IS_SPARSE, LEVEL_DENSE_SIZE, LEVEL_SEGMENTS, LEVEL_INDICES = 4, LEVEL_FIELDS = 6 };
enum { INT32_LIST = 1, UINT16_LIST, UINT8_LIST };
enum { MAX_LEVELS = 2 * TWITE_MAX_RANK };

// A sparse tensor is a tree with a level for each axis, and one more for each axis that is cut into
// blocks. A sparse level lists, for each node above it, the children that it has.
typedef struct level {
  bool is_sparse;
  size_t extent, stride; // The stride is in the dense tensor's elements.
  tw_fb_vector segments, indices;
} level;

typedef struct tree {
  level levels[MAX_LEVELS];
  size_t depth, size, used; // `size` is an element's bytes, and `used` counts the values taken.
  size_t visits_left;       // Segments that overlap could make the walk endless.
  tw_fb_vector values;
  unsigned char *dense;
} tree;

static tw_fb_vector read_indices(tw_fb_table table, size_t slot) {
  const uint8_t tag = tw_fb_u8(table, slot, 0);
  return tw_fb_list(tw_fb_child(table, slot + 1), 0,
                    tag == INT32_LIST    ? 4
                    : tag == UINT16_LIST ? 2
                                         : 1);
}

static twite_status check_fields(tw_fb_table sparsity, twite_error *error) {
  TW_TRY(tw_fb_check_fields(sparsity, "SparsityParameters", TW_FB_FIRST(SPARSITY_FIELDS), error));
  const tw_fb_vector tables = tw_fb_list(sparsity, SPARSITY_LEVELS, 4);
  for (size_t i = 0; i < tables.count; i++) {
    const tw_fb_table table = tw_fb_table_at(tables, i);
    TW_TRY(tw_fb_check_fields(table, "DimensionMetadata", TW_FB_FIRST(LEVEL_FIELDS), error));
    const uint8_t format = tw_fb_u8(table, LEVEL_IS_SPARSE, 0);
    if (format > 1)
      return tw_fail(error, TWITE_UNSUPPORTED, "a sparse axis's format is number %d", format);
    for (size_t slot = LEVEL_SEGMENTS; slot < LEVEL_FIELDS; slot += 2) {
      const uint8_t tag = tw_fb_u8(table, slot, 0);
      if (tag > UINT8_LIST)
        return tw_fail(error, TWITE_UNSUPPORTED, "its SparseIndexVector is of kind %d", tag);
      TW_TRY(tw_fb_check_fields(tw_fb_child(table, slot + 1), "SparseIndexVector",
                                tag ? TW_FB_FIRST(1) : 0, error));
    }
  }
  return TWITE_OK;
}

static bool read_levels(tw_fb_table sparsity, const tw_shape *shape, tree *t) {
  const tw_fb_vector order = tw_fb_list(sparsity, SPARSITY_ORDER, 4);
  const tw_fb_vector blocked = tw_fb_list(sparsity, SPARSITY_BLOCK_MAP, 4);
  const tw_fb_vector tables = tw_fb_list(sparsity, SPARSITY_LEVELS, 4);
  const size_t rank = (size_t)shape->rank;
  t->depth = order.count;
  if (blocked.count > rank || t->depth != rank + blocked.count || tables.count != t->depth)
    return false;
  size_t block[TWITE_MAX_RANK] = {0};
  unsigned seen = 0;
  // From the last level up, so that an axis's block size is known before the axis.
  for (size_t i = t->depth; i-- > 0;) {
    const tw_fb_table table = tw_fb_table_at(tables, i);
    const uint64_t which = tw_fb_uint_at(order, i);
    if (which >= t->depth || seen >> which & 1 || (which < rank) != (i < rank)) return false;
    seen |= 1U << which;
    const uint64_t axis = which < rank ? which : tw_fb_uint_at(blocked, (size_t)which - rank);
    if (axis >= rank) return false;
    level *at = &t->levels[i];
    *at = (level){.is_sparse = tw_fb_u8(table, LEVEL_IS_SPARSE, 0),
                  .extent = (size_t)shape->dims[axis],
                  .stride = tw_count_after(shape, (int)axis),
                  .segments = read_indices(table, LEVEL_SEGMENTS),
                  .indices = read_indices(table, LEVEL_INDICES)};
    const size_t size = (uint32_t)tw_fb_i32(table, LEVEL_DENSE_SIZE, 0);
    if (which >= rank) {
      if (block[axis] || size == 0 || at->extent % size) return false;
      at->extent = block[axis] = size;
    } else if (block[axis]) {
      at->extent /= block[axis];
      at->stride *= block[axis];
    }
    if (!at->is_sparse && size != at->extent) return false;
  }
  return true;
}

static bool scatter(tree *t, size_t depth, size_t node, size_t offset) {
  if (t->visits_left-- == 0) return false;
  if (depth == t->depth) {
    if (t->used >= t->values.count / t->size) return false;
    const unsigned char *from = t->values.items + t->used++ * t->size;
    if (t->size == 2) // The usual sizes are spelt out, so that they need no call.
      memcpy(t->dense + offset * 2, from, 2);
    else if (t->size == 4)
      memcpy(t->dense + offset * 4, from, 4);
    else
      memcpy(t->dense + offset * t->size, from, t->size);
    return true;
  }
  const level *at = &t->levels[depth];
  if (at->is_sparse && node + 1 >= at->segments.count) return false;
  const size_t first =
      at->is_sparse ? (size_t)tw_fb_uint_at(at->segments, node) : node * at->extent;
  const size_t end =
      at->is_sparse ? (size_t)tw_fb_uint_at(at->segments, node + 1) : first + at->extent;
  if (at->is_sparse && end > at->indices.count) return false;
  for (size_t child = first; child < end; child++) {
    const size_t index = at->is_sparse ? (size_t)tw_fb_uint_at(at->indices, child) : child - first;
    if (index >= at->extent || !scatter(t, depth + 1, child, offset + index * at->stride))
      return false;
  }
  return true;
}

twite_status tw_tflite_densify(tw_tflite_reader *reader, tw_fb_table sparsity, tw_fb_vector bytes,
                               tw_tensor *tensor) {
  if (!tw_type_in(tensor->type, TW_NUMBERS))
    return tw_fail(reader->error, TWITE_UNSUPPORTED, "sparse %s is not supported",
                   twite_type_name(tensor->type));
  TW_TRY(check_fields(sparsity, reader->error));
  tree t = {.size = tw_type_size(tensor->type), .values = bytes};
  if (read_levels(sparsity, &tensor->shape, &t)) {
    TW_TRY(tw_tensor_own(tensor, reader->module->region.heap, reader->error));
    t.dense = memset(tensor->data, 0, tw_bytes(tensor));
    t.visits_left = (tw_elements(tensor) + 1) * (t.depth + 1);
    if (tw_elements(tensor) == 0 || scatter(&t, 0, 0, 0)) return TWITE_OK;
  }
  return tw_fail(reader->error, TWITE_INVALID, "its sparse indices do not fit its shape, %s",
                 tw_shape_text(&tensor->shape).text);
}

// The bytes are a count, where each string starts and where the last ends, and then the strings.
twite_status tw_tflite_read_strings(tw_tflite_reader *reader, tw_fb_vector bytes,
                                    tw_tensor *tensor) {
  const tw_fb_vector header = {bytes.file, bytes.items, bytes.count / 4, 4};
  const size_t count = tw_elements(tensor);
  if (header.count < count + 2 || tw_fb_uint_at(header, 0) != count)
    return tw_fail(reader->error, TWITE_INVALID, "its buffer does not hold %zu strings", count);
  uint32_t *ids = tensor->data = TW_NEW(&reader->module->region, uint32_t, count);
  if (!ids) return tw_no_memory(reader->error);
  for (size_t i = 0; i < count; i++) {
    const uint64_t start = tw_fb_uint_at(header, i + 1), end = tw_fb_uint_at(header, i + 2);
    if (start > end || end > bytes.count)
      return tw_fail(reader->error, TWITE_INVALID, "string %zu lies outside its buffer", i);
    TW_TRY(tw_module_add_string(reader->module, bytes.items + start, (size_t)(end - start), &ids[i],
                                reader->error));
  }
  return TWITE_OK;
}

twite_status tw_tflite_widen(tw_tflite_reader *reader, tw_tensor *tensor) {
  const uint8_t *from = tensor->data;
  tensor->type = TWITE_I4;
  TW_TRY(tw_tensor_own(tensor, reader->module->region.heap, reader->error));
  uint8_t *to = tensor->data;
  for (size_t i = 0, count = tw_bytes(tensor); i < count; i++) {
    const unsigned pair = from[i / 2] >> (i % 2 * 4), spread = (pair & 3) | (pair & 12) << 2;
    to[i] = (uint8_t)(spread | (spread & 0x22) * 6); // Each sign fills the two bits above it.
  }
  return TWITE_OK;
}

// A block is an f16 scale and 32 values. Q8_0's are signed bytes. Q4_0 has the first 16 in its
// bytes' low nibbles and the rest in the high ones, each raised by 8.
twite_status tw_circle_unpack_blocks(tw_tflite_reader *reader, tw_fb_vector bytes,
                                     tw_tensor *tensor) {
  enum { BLOCK = 32 };
  const size_t blocks = tw_elements(tensor) / BLOCK;
  const size_t payload = BLOCK * tw_type_bits(tensor->type) / 8;
  const tw_shape *shape = &tensor->shape;
  if (!shape->rank || shape->dims[shape->rank - 1] % BLOCK || bytes.count / (2 + payload) < blocks)
    return tw_fail(reader->error, TWITE_INVALID, "%zu bytes are not %s in blocks of %d",
                   bytes.count, tw_shape_text(shape).text, BLOCK);
  tw_region *region = &reader->module->region;
  uint16_t *scales = TW_NEW(region, uint16_t, blocks);
  const tw_stored_blocks stored = {.region = region, .scales = {.type = TWITE_F16, .data = scales}};
  const tw_stored_blocks *kept = tw_region_copy(region, &stored, sizeof stored);
  if (!scales || !kept) return tw_no_memory(reader->error);
  TW_TRY(tw_tensor_own(tensor, region->heap, reader->error));
  tensor->quant = (tw_quant){.count = blocks, .block = BLOCK, .stored = kept};
  const uint8_t *from = bytes.items;
  uint8_t *to = tensor->data;
  for (size_t block = 0; block < blocks; block++, from += 2 + payload, to += payload) {
    const uint8_t *values = from + 2;
    scales[block] = (uint16_t)(from[0] | from[1] << 8);
    if (tensor->type == TWITE_I8) memcpy(to, values, payload);
    for (size_t i = 0; tensor->type == TWITE_I4 && i < payload / 2; i++) {
      const unsigned even = values[2 * i] ^ 0x88U, odd = values[2 * i + 1] ^ 0x88U;
      to[i] = (uint8_t)((even & 15) | odd << 4);
      to[i + payload / 2] = (uint8_t)(even >> 4 | (odd & 0xF0));
    }
  }
  return TWITE_OK;
}
