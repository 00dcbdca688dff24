#include "ops/move/items.h"

#include "base/arith.h"
#include "ops/check.h"

#include <inttypes.h>
#include <string.h>

size_t tw_item_words(const tw_tensor *item) {
  return 1 + (size_t)item->shape.rank + tw_div_up(tw_bytes(item), sizeof(int64_t));
}

int64_t *tw_start_item(int64_t *record, tw_tensor *item) {
  int64_t *end = record + tw_item_words(item);
  end[-1] = 0; // The padding, if there is any.
  *record++ = item->shape.rank + 1;
  for (int axis = 0; axis < item->shape.rank; axis++) *record++ = item->shape.dims[axis];
  item->data = record;
  return end;
}

// The length of a record, or 0 if the `left` words hold no whole one.
static size_t record_words(const int64_t *record, size_t left, size_t element_size) {
  const uint64_t header = (uint64_t)*record;
  if (header < 1 || header > tw_min(left, TWITE_MAX_RANK + 1)) return 0;
  uint64_t places = 1, count = 1; // The first is of the axes that are not empty.
  for (size_t i = 1; i < header; i++) {
    const uint64_t extent = (uint64_t)record[i];
    if (extent > TW_MAX_ELEMENTS || (places *= extent ? extent : 1) > TW_MAX_ELEMENTS) return 0;
    count *= extent;
  }
  const uint64_t words = header + (count * element_size + sizeof *record - 1) / sizeof *record;
  return words <= left ? (size_t)words : 0;
}

// Passes `most` items, or all that are left, and counts them.
static twite_status skip_items(tw_item_walk *walk, int64_t most, int64_t *count,
                               twite_error *error) {
  const int64_t *words = walk->container->data;
  const size_t end = tw_elements(walk->container), element_size = tw_type_size(walk->type);
  size_t at = walk->at, length = 1;
  int64_t passed = 0;
  for (; length && passed < most && at < end; passed++) {
    length = record_words(words + at, end - at, element_size);
    at += length;
  }
  walk->at = at;
  *count = passed;
  if (length) return TWITE_OK;
  if (words[at] == TW_ABSENT) return tw_fail(error, TWITE_INVALID, "an optional value is absent");
  return tw_fail(error, TWITE_INVALID, "\"%.200s\" does not hold whole items",
                 walk->container->name);
}

twite_status tw_next_item(tw_item_walk *walk, twite_error *error) {
  int64_t *record = (int64_t *)walk->container->data + walk->at, count;
  TW_TRY(skip_items(walk, 1, &count, error));
  walk->item.type = walk->type;
  walk->item.data = record + *record;
  return tw_shape_from(record + 1, (size_t)*record - 1, &walk->item.shape, error);
}

static const tw_items_attrs *attrs_of(const tw_node *node) { return node->attrs; }
static tw_item_walk walk_of(const tw_node *node) {
  return (tw_item_walk){node->in[0], attrs_of(node)->type};
}

// Between a part and its place in each row of the whole. Gives the place of the next part.
static unsigned char *move_rows(const tw_tensor *part, const tw_tensor *whole, unsigned char *place,
                                int axis, bool joins) {
  const size_t rows = tw_count_before(&whole->shape, axis < 0 ? axis + whole->shape.rank : axis);
  if (!tw_bytes(part)) return place;
  const size_t width = tw_bytes(part) / rows, stride = tw_bytes(whole) / rows;
  for (size_t row = 0; row < rows; row++) {
    unsigned char *own = (unsigned char *)part->data + row * width, *shared = place + row * stride;
    memcpy(joins ? shared : own, joins ? own : shared, width);
  }
  return place + width;
}

// ---- Packing

static size_t part_count(const tw_node *node) { return node->in[1] ? tw_elements(node->in[1]) : 1; }

static tw_tensor part_of(const tw_node *node, size_t index) {
  const tw_items_attrs *attrs = node->attrs;
  tw_tensor part = {.type = node->in[0]->type, .shape = node->in[0]->shape};
  if (!node->in[1]) return part;
  const int axis = attrs->axis < 0 ? attrs->axis + part.shape.rank : attrs->axis;
  part.shape.dims[axis] = tw_int_at(node->in[1], index);
  part.shape.rank -= attrs->new_axis;
  for (int i = axis; attrs->new_axis && i < part.shape.rank; i++)
    part.shape.dims[i] = part.shape.dims[i + 1];
  return part;
}

static twite_status check_sizes(const tw_node *node, twite_error *error) {
  int axis;
  TW_TRY(tw_axis(attrs_of(node)->axis, node->in[0]->shape.rank, &axis, error));
  const int64_t whole = node->in[0]->shape.dims[axis];
  int64_t left = whole;
  for (size_t i = 0; i < part_count(node) && left >= 0; i++) {
    const int64_t size = tw_int_at(node->in[1], i);
    left = size < 0 || (attrs_of(node)->new_axis && size != 1) ? -1 : left - size;
  }
  if (left == 0) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "the parts do not add up to an axis of %" PRId64, whole);
}

static twite_status pack_check(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_type(node->in[1], TW_INDICES, error));
  return tw_need_type(node->out[0], TW_TYPE(I64), error);
}

static twite_status pack_shape(const tw_node *node, twite_error *error) {
  if (node->in[1]) TW_TRY(check_sizes(node, error));
  int64_t words = 0;
  for (size_t i = 0; i < part_count(node); i++) {
    const tw_tensor part = part_of(node, i);
    words += (int64_t)tw_item_words(&part);
  }
  node->out[0]->shape = (tw_shape){1, {words}};
  return TWITE_OK;
}

static twite_status pack_reference(const tw_node *node, twite_error *error) {
  (void)error;
  int64_t *record = node->out[0]->data;
  unsigned char *place = node->in[0]->data;
  for (size_t i = 0; i < part_count(node); i++) {
    tw_tensor part = part_of(node, i);
    record = tw_start_item(record, &part);
    place = move_rows(&part, node->in[0], place, node->in[1] ? attrs_of(node)->axis : 0, false);
  }
  return TWITE_OK;
}

// ---- Reading

static twite_status items_check(const tw_node *node, twite_error *error) {
  const twite_type type = attrs_of(node)->type;
  if (!tw_type_in(type, TW_MOVABLE))
    return tw_fail(error, TWITE_UNSUPPORTED, "its items cannot be %s", twite_type_name(type));
  if (node->in_count > 1) TW_TRY(tw_need_type(node->in[1], TW_INDICES, error));
  const twite_type result = node->op->result_type ? node->op->result_type : type;
  return tw_need_type(node->out[0], (tw_types)1 << result, error);
}

static twite_status count_items(const tw_node *node, int64_t *count, twite_error *error) {
  tw_item_walk walk = walk_of(node);
  return skip_items(&walk, INT64_MAX, count, error);
}

// Walks up to the node's position, and not yet over the item there.
static twite_status seek(const tw_node *node, tw_item_walk *walk, twite_error *error) {
  TW_TRY(tw_need_count(node->in[1], 1, error));
  const int64_t position = tw_int_at(node->in[1], 0);
  int64_t count = 0;
  if (position < 0) TW_TRY(count_items(node, &count, error));
  const int64_t place = position + count;
  *walk = walk_of(node);
  TW_TRY(skip_items(walk, place, &count, error));
  if (count == place && (attrs_of(node)->takes_end || !tw_items_ended(walk))) return TWITE_OK;
  TW_TRY(count_items(node, &count, error));
  return tw_fail(error, TWITE_INVALID, "position %" PRId64 " is outside a sequence of %" PRId64,
                 position, count);
}

static twite_status take_next(const tw_node *node, tw_item_walk *walk, twite_error *error) {
  if (tw_items_ended(walk)) return tw_fail(error, TWITE_INVALID, "the sequence is empty");
  TW_TRY(tw_next_item(walk, error));
  const int rank = attrs_of(node)->rank;
  if (rank < 0 || walk->item.shape.rank == rank) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "an item of \"%.200s\" is %s, and needs rank %d",
                 node->in[0]->name, tw_shape_text(&walk->item.shape).text, rank);
}

static twite_status count_shape(const tw_node *node, twite_error *error) {
  (void)error;
  node->out[0]->shape = (tw_shape){0};
  return TWITE_OK;
}

static twite_status count_reference(const tw_node *node, twite_error *error) {
  return count_items(node, node->out[0]->data, error);
}

static twite_status find_shape(const tw_node *node, twite_error *error) {
  node->out[0]->shape = (tw_shape){1, {2}};
  return tw_need_count(node->in[1], 1, error);
}

static twite_status find_reference(const tw_node *node, twite_error *error) {
  tw_item_walk walk;
  TW_TRY(seek(node, &walk, error));
  tw_set_int(node->out[0], 0, (int64_t)walk.at);
  if (!tw_items_ended(&walk)) TW_TRY(tw_next_item(&walk, error));
  tw_set_int(node->out[0], 1, (int64_t)walk.at);
  return TWITE_OK;
}

static twite_status take_shape(const tw_node *node, twite_error *error) {
  tw_item_walk walk;
  TW_TRY(seek(node, &walk, error));
  TW_TRY(take_next(node, &walk, error));
  node->out[0]->shape = walk.item.shape;
  return TWITE_OK;
}

static twite_status take_reference(const tw_node *node, twite_error *error) {
  tw_item_walk walk;
  TW_TRY(seek(node, &walk, error));
  TW_TRY(take_next(node, &walk, error));
  memcpy(node->out[0]->data, walk.item.data, tw_bytes(node->out[0]));
  return TWITE_OK;
}

static twite_status join_shape(const tw_node *node, twite_error *error) {
  const tw_items_attrs *attrs = node->attrs;
  tw_item_walk walk = walk_of(node);
  TW_TRY(take_next(node, &walk, error));
  const tw_shape first = walk.item.shape;
  int axis;
  TW_TRY(tw_rank_check((size_t)first.rank + attrs->new_axis, error));
  TW_TRY(tw_axis(attrs->axis, first.rank + attrs->new_axis, &axis, error));
  int64_t extent = attrs->new_axis ? 1 : first.dims[axis];
  while (!tw_items_ended(&walk)) {
    TW_TRY(take_next(node, &walk, error));
    tw_shape part = walk.item.shape;
    const bool may_differ = !attrs->new_axis && part.rank == first.rank;
    extent += may_differ ? part.dims[axis] : 1;
    if (may_differ) part.dims[axis] = first.dims[axis];
    if (!tw_shape_equal(&part, &first))
      return tw_fail(error, TWITE_INVALID, "%s and %s cannot be joined along axis %d",
                     tw_shape_text(&first).text, tw_shape_text(&walk.item.shape).text, axis);
  }
  tw_shape whole = first;
  whole.rank += attrs->new_axis;
  for (int i = whole.rank - 1; attrs->new_axis && i > axis; i--) whole.dims[i] = whole.dims[i - 1];
  whole.dims[axis] = extent;
  node->out[0]->shape = whole;
  return TWITE_OK;
}

static twite_status join_reference(const tw_node *node, twite_error *error) {
  unsigned char *place = node->out[0]->data;
  for (tw_item_walk walk = walk_of(node); !tw_items_ended(&walk);) {
    TW_TRY(tw_next_item(&walk, error));
    place = move_rows(&walk.item, node->out[0], place, attrs_of(node)->axis, true);
  }
  return TWITE_OK;
}

static int rank_of_scalar(const tw_node *node) { return (void)node, 0; }
static int rank_of_list(const tw_node *node) { return (void)node, 1; }
static int rank_of_items(const tw_node *node) {
  return attrs_of(node)->rank < 0 ? TW_UNKNOWN : attrs_of(node)->rank + attrs_of(node)->new_axis;
}

const tw_op tw_op_pack_items = {.name = "PackItems",
                                .attrs_size = sizeof(tw_items_attrs),
                                .inputs = 1,
                                .max_inputs = 2,
                                .outputs = 1,
                                .types = TW_MOVABLE,
                                .result_type = TWITE_I64,
                                .shape_inputs = TW_INPUT(1),
                                .check = pack_check,
                                .shape = pack_shape,
                                .rank = rank_of_list,
                                .reference = pack_reference};

#define READER_ROW                                                                                 \
  .attrs_size = sizeof(tw_items_attrs), .outputs = 1, .types = TW_TYPE(I64), .check = items_check
const tw_op tw_op_count_items = {.name = "CountItems",
                                 READER_ROW,
                                 .inputs = 1,
                                 .result_type = TWITE_I64,
                                 .shape = count_shape,
                                 .rank = rank_of_scalar,
                                 .reference = count_reference};
const tw_op tw_op_find_item = {.name = "FindItem",
                               READER_ROW,
                               .inputs = 2,
                               .result_type = TWITE_I64,
                               .shape = find_shape,
                               .rank = rank_of_list,
                               .reference = find_reference};
const tw_op tw_op_take_item = {.name = "TakeItem",
                               READER_ROW,
                               .inputs = 2,
                               .shape_inputs = TW_ALL_INPUTS,
                               .shape = take_shape,
                               .rank = rank_of_items,
                               .reference = take_reference};
const tw_op tw_op_join_items = {.name = "JoinItems",
                                READER_ROW,
                                .inputs = 1,
                                .shape_inputs = TW_ALL_INPUTS,
                                .shape = join_shape,
                                .rank = rank_of_items,
                                .reference = join_reference};
