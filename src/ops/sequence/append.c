#include "ops/sequence/append.h"

#include "base/arith.h"
#include "ops/check.h"

#include <inttypes.h>
#include <string.h>

enum { BATCH, HEADS, TOKENS, SIZE, RANK };

static int64_t fresh_extent(const tw_node *node, int role) {
  const tw_append_attrs *attrs = node->attrs;
  return node->in[TW_APPEND_FRESH]->shape.dims[tw_head_axis(attrs->order, role)];
}

static int64_t cache_length(const tw_node *node) {
  return node->in[TW_APPEND_CACHE]->shape.dims[TOKENS];
}

static twite_status append_check(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_same_type(node->in[TW_APPEND_FRESH], node->in[TW_APPEND_CACHE], error));
  TW_TRY(tw_need_type(node->in[TW_APPEND_KEPT], TW_INDICES, error));
  TW_TRY(tw_need_type(node->in[TW_APPEND_LENGTH], TW_INDICES, error));
  if (((const tw_append_attrs *)node->attrs)->order > TW_TOKENS_FIRST)
    return tw_fail(error, TWITE_INVALID, "the new tokens cannot be transposed");
  return tw_check_keeps_type(node, error);
}

static twite_status append_shape(const tw_node *node, twite_error *error) {
  const tw_tensor *fresh = node->in[TW_APPEND_FRESH], *cache = node->in[TW_APPEND_CACHE];
  const tw_tensor *kept = node->in[TW_APPEND_KEPT], *length = node->in[TW_APPEND_LENGTH];
  TW_TRY(tw_need_rank(fresh, RANK, error));
  TW_TRY(tw_need_rank(cache, RANK, error));
  TW_TRY(tw_need_count(length, 1, error));
  tw_shape *shape = &node->out[0]->shape;
  shape->rank = RANK;
  for (int role = 0; role < RANK; role++) {
    shape->dims[role] = fresh_extent(node, role);
    if (role != TOKENS && cache->shape.dims[role] != shape->dims[role])
      return tw_fail(error, TWITE_INVALID, "new tokens of %s do not fit a cache of %s",
                     tw_shape_text(&fresh->shape).text, tw_shape_text(&cache->shape).text);
  }
  shape->dims[TOKENS] = length ? tw_int_at(length, 0) : shape->dims[TOKENS] + cache_length(node);
  return kept && tw_elements(kept) != 1 ? tw_need_count(kept, (size_t)shape->dims[BATCH], error)
                                        : TWITE_OK;
}

static int64_t kept_in(const tw_node *node, size_t batch) {
  const tw_tensor *kept = node->in[TW_APPEND_KEPT];
  return kept ? tw_int_at(kept, tw_elements(kept) == 1 ? 0 : batch) : cache_length(node);
}

twite_status tw_append_check_lengths(const tw_node *node, twite_error *error) {
  const int64_t *dims = node->out[0]->shape.dims, fresh = fresh_extent(node, TOKENS);
  for (size_t batch = 0; batch < (size_t)dims[BATCH]; batch++) {
    const int64_t kept = kept_in(node, batch);
    if (kept < 0 || kept > cache_length(node) || kept + fresh > dims[TOKENS])
      return tw_fail(error, TWITE_INVALID,
                     "%" PRId64 " past and %" PRId64 " new tokens do not fit a cache of %" PRId64
                     " and a total of %" PRId64,
                     kept, fresh, cache_length(node), dims[TOKENS]);
  }
  return TWITE_OK;
}

static unsigned char *line_of(const tw_tensor *cache, size_t line, size_t token_bytes) {
  return (unsigned char *)cache->data + line * tw_room(cache) * token_bytes;
}

void tw_append_line(const tw_node *node, size_t line) {
  const tw_tensor *out = node->out[0], *cache = node->in[TW_APPEND_CACHE];
  const size_t heads = (size_t)out->shape.dims[HEADS], length = (size_t)out->shape.dims[TOKENS];
  const size_t bytes = (size_t)out->shape.dims[SIZE] * tw_type_size(out->type);
  const size_t batch = line / heads, kept = (size_t)kept_in(node, batch);
  const size_t count = (size_t)fresh_extent(node, TOKENS);
  unsigned char *to = line_of(out, line, bytes);
  const bool stays = cache->data && line_of(cache, line, bytes) == to;
  if (kept && !stays) memmove(to, line_of(cache, line, bytes), kept * bytes);
  const unsigned char *fresh = node->in[TW_APPEND_FRESH]->data;
  if (((const tw_append_attrs *)node->attrs)->order == TW_HEADS_FIRST && count)
    memcpy(to + kept * bytes, fresh + line * count * bytes, count * bytes);
  else
    for (size_t t = 0; t < count; t++)
      memcpy(to + (kept + t) * bytes, fresh + ((batch * count + t) * heads + line % heads) * bytes,
             bytes);
  const size_t end = tw_max(kept + count, stays ? (size_t)cache_length(node) : 0);
  if (end < length) memset(to + end * bytes, 0, (length - end) * bytes);
}

// From the last line back, so that lines can move apart within one buffer.
static twite_status append_reference(const tw_node *node, twite_error *error) {
  TW_TRY(tw_append_check_lengths(node, error));
  const int64_t *dims = node->out[0]->shape.dims;
  for (size_t line = (size_t)(dims[BATCH] * dims[HEADS]); line-- > 0;) tw_append_line(node, line);
  return TWITE_OK;
}

TW_FIELDS(append_fields, TW_CHOICE(tw_append_attrs, "order", order, "heads_first\0tokens_first\0"));

const tw_op tw_op_append = {.name = "Append",
                            .attrs_size = sizeof(tw_append_attrs),
                            .inputs = 2,
                            .max_inputs = TW_APPEND_INPUTS,
                            .outputs = 1,
                            .flags = TW_OP_STEADY,
                            .types = TW_FLOATS,
                            .shape_inputs = TW_INPUT(TW_APPEND_LENGTH),
                            .check = append_check,
                            .shape = append_shape,
                            .reference = append_reference,
                            .fields = append_fields};
