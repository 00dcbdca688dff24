// Sequences and optional values at a model's ends.
#include "ops/move/items.h"

#include "base/arith.h"

#include <string.h>

unsigned twite_tensor_container(const twite_tensor *tensor, twite_type *item_type) {
  if (item_type && tensor->container.kind) *item_type = tensor->container.type;
  return tensor->container.kind;
}

int64_t twite_tensor_items(const twite_tensor *tensor, twite_item *items, size_t capacity) {
  if (!tensor->container.kind || (!tensor->data && tw_elements(tensor))) return -1;
  tw_item_walk walk = {tensor, tensor->container.type};
  size_t count = 0;
  for (; !tw_items_ended(&walk); count++) {
    if (tw_next_item(&walk, NULL)) return -1;
    if (count < capacity)
      items[count] =
          (twite_item){(const int64_t *)walk.item.data - walk.item.shape.rank,
                       (size_t)walk.item.shape.rank, walk.item.data, tw_bytes(&walk.item)};
  }
  return (int64_t)count;
}

static twite_status describe_item(const twite_item *given, twite_type type, tw_tensor *item,
                                  twite_error *error) {
  *item = (tw_tensor){.type = type};
  TW_TRY(tw_shape_from(given->dims, given->rank, &item->shape, error));
  if (given->bytes == tw_bytes(item)) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "an item of %s %s takes %zu bytes, not %zu",
                 twite_type_name(type), tw_shape_text(&item->shape).text, tw_bytes(item),
                 given->bytes);
}

static twite_status count_words(tw_container container, const twite_item *items, size_t count,
                                size_t *words, twite_error *error) {
  *words = !items && container.kind & TWITE_IS_OPTIONAL;
  if (!container.kind)
    return tw_fail(error, TWITE_INVALID, "it is neither a sequence nor optional");
  if (!items) return count ? tw_fail(error, TWITE_INVALID, "its items are null") : TWITE_OK;
  if (count != 1 && !(container.kind & TWITE_IS_SEQUENCE))
    return tw_fail(error, TWITE_INVALID, "it takes one tensor, not %zu", count);
  for (size_t i = 0; i < count; i++) {
    tw_tensor item;
    TW_TRY(describe_item(&items[i], container.type, &item, error));
    *words = tw_size_add(*words, tw_item_words(&item));
  }
  return TWITE_OK;
}

twite_status twite_session_set_items(twite_session *session, size_t index, const twite_item *items,
                                     size_t count, twite_error *error) {
  const tw_tensor *input = twite_session_input(session, index);
  if (!input) return tw_fail(error, TWITE_INVALID, "input %zu is out of range", index);
  size_t words;
  const twite_status status = count_words(input->container, items, count, &words, error);
  if (status) tw_error_prefix(error, "input \"%.200s\"", input->name);
  TW_TRY(status);
  const int64_t length = (int64_t)tw_min(words, SIZE_MAX / 2);
  TW_TRY(twite_session_resize_input(session, index, &length, 1, error));
  int64_t *next = twite_session_input_data(session, index);
  // This also checks that the session has memory, and makes the input the caller's own.
  TW_TRY(twite_session_set_input(session, index, next, tw_bytes(input), error));
  if (!items && words) *next = TW_ABSENT;
  for (size_t i = 0; items && i < count; i++) {
    tw_tensor item;
    TW_TRY(describe_item(&items[i], input->container.type, &item, error));
    next = tw_start_item(next, &item);
    if (items[i].bytes) memcpy(item.data, items[i].data, items[i].bytes);
  }
  return TWITE_OK;
}
