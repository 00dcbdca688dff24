#include "formats/containers.h"

#include "ops/check.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/move/concat.h"
#include "ops/move/gather.h"
#include "ops/move/generate.h"
#include "ops/move/items.h"
#include "ops/move/reshape.h"
#include "ops/move/slice.h"
#include "ops/reduce/reduce.h"

enum { LONGEST_LIST = 256 }; // Each change copies the list.

static tw_container container_for(const tw_tensor *item) {
  return (tw_container){TWITE_IS_SEQUENCE, item->type, (int8_t)tw_known_rank(item)};
}

bool tw_widen_container(tw_builder *op, tw_container *known, tw_container other) {
  const tw_container was = *known;
  if (was.type != other.type || (was.kind ^ other.kind) & TWITE_IS_SEQUENCE)
    tw_build_fail(op, TWITE_INVALID, "it mixes a sequence or an optional value with another type");
  if (op->status) return false;
  known->kind |= other.kind;
  if (other.rank != TW_NO_ITEMS && other.rank != was.rank)
    known->rank = (int8_t)(was.rank == TW_NO_ITEMS ? other.rank : TW_UNKNOWN);
  return known->kind != was.kind || known->rank != was.rank;
}

// `words` must be a new tensor.
static tw_tensor *as_container(tw_builder *op, tw_tensor *words, tw_container container,
                               const tw_contents *contents) {
  tw_contents *kept = contents ? tw_build_allocate(op, 1, sizeof *kept) : NULL;
  if (op->status) return words;
  if (kept) *kept = *contents;
  words->container = container;
  words->contents = kept;
  return words;
}

static tw_items_attrs attrs_for(tw_builder *op, const tw_tensor *sequence) {
  if (!(sequence->container.kind & TWITE_IS_SEQUENCE))
    tw_build_fail(op, TWITE_INVALID, "\"%.200s\" is not a sequence", sequence->name);
  return (tw_items_attrs){sequence->container.type, sequence->container.rank};
}

static const tw_contents *list_of(const tw_tensor *sequence) {
  return sequence->contents && !sequence->contents->whole ? sequence->contents : NULL;
}

// The place that a constant position has in a known list of `count`, or -1. Null is the last.
static int64_t place_in(const tw_contents *list, const tw_tensor *position, bool takes_end) {
  if (!list || (position && (!tw_is_constant(position) || tw_elements(position) != 1))) return -1;
  const int64_t count = (int64_t)list->count;
  const int64_t given = position ? tw_int_at(position, 0) : count - !takes_end;
  return given < -count || given >= count + takes_end ? -1 : given < 0 ? given + count : given;
}

tw_tensor *tw_build_sequence(tw_builder *op, twite_type type, tw_tensor **items, size_t count) {
  tw_container container = {TWITE_IS_SEQUENCE, type, TW_NO_ITEMS};
  tw_tensor **records = tw_build_allocate(op, 2 * count, sizeof(tw_tensor *));
  if (!tw_type_in(type, TW_MOVABLE))
    tw_build_fail(op, TWITE_UNSUPPORTED, "its items cannot be %s", twite_type_name(type));
  for (size_t i = 0; i < count && !op->status; i++) {
    if (!items[i] || items[i]->container.kind)
      return tw_build_fail(op, TWITE_INVALID, "item %zu is not a tensor", i);
    tw_widen_container(op, &container, container_for(items[i]));
    records[i] = TW_DO(op, pack_items, items[i]);
    records[count + i] = items[i];
  }
  if (op->status || !count)
    return as_container(op, tw_build_vector(op, NULL, 0), container, &(tw_contents){0});
  return as_container(op, count == 1 ? records[0] : tw_build_concat(op, 0, records, count),
                      container, &(tw_contents){records + count, count});
}

tw_tensor *tw_build_split_to_sequence(tw_builder *op, tw_tensor *x, tw_tensor *sizes, int32_t axis,
                                      bool drops_axis) {
  const int64_t fixed = tw_known_extent(x, axis < 0 ? axis + x->shape.rank : axis);
  tw_tensor *extent = fixed < 0 ? tw_build_extent(op, x, axis) : TW_INTS(op, fixed);
  sizes = sizes ? tw_build_cast(op, sizes, TWITE_I64) : tw_build_scalar(op, TWITE_I64, 1);
  if (tw_build_rank(op, sizes) == 0) {
    tw_tensor *starts = TW_DO(op, range, TW_INTS(op, 0), extent, sizes);
    sizes = TW_DO(op, minimum, TW_DO(op, sub, extent, starts), sizes);
  }
  tw_tensor *add_up = TW_DO(op, equal, TW_DO(op, reduce_sum, sizes), extent);
  sizes = tw_build_require(op, sizes,
                           TW_DO(op, and, add_up, tw_build_by(op, &tw_op_greater_equal, sizes, 0)),
                           "the parts must add up to the axis");
  tw_container container = container_for(x);
  if (container.rank > 0) container.rank = (int8_t)(container.rank - drops_axis);
  const tw_items_attrs attrs = {.axis = axis, .new_axis = drops_axis};
  return as_container(op, TW_DO_WITH(op, pack_items, &attrs, x, sizes), container,
                      &(tw_contents){.whole = x,
                                     .sizes = sizes,
                                     .ends = TW_DO(op, cumsum, sizes, TW_INTS(op, 0)),
                                     .axis = axis,
                                     .drops_axis = drops_axis});
}

tw_tensor *tw_build_sequence_length(tw_builder *op, tw_tensor *sequence) {
  const tw_items_attrs attrs = attrs_for(op, sequence);
  const tw_contents *known = sequence->contents;
  if (!known) return TW_DO_WITH(op, count_items, &attrs, sequence);
  return known->whole ? tw_build_as_scalar(op, tw_build_shape(op, known->sizes))
                      : tw_build_scalar(op, TWITE_I64, (double)known->count);
}

static tw_tensor *part_at(tw_builder *op, const tw_contents *split, tw_tensor *position) {
  tw_gather_attrs along = {.wraps = true};
  if (split->drops_axis) {
    along.axis = split->axis;
    return TW_DO_WITH(op, gather, &along, split->whole, tw_build_as_scalar(op, position));
  }
  position = tw_build_reshape(op, position, TW_INTS(op, 1));
  tw_tensor *end = TW_DO_WITH(op, gather, &along, split->ends, position);
  tw_tensor *start = TW_DO(op, sub, end, TW_DO_WITH(op, gather, &along, split->sizes, position));
  return TW_DO(op, slice, split->whole, start, end, NULL, TW_INTS(op, split->axis));
}

tw_tensor *tw_build_sequence_at(tw_builder *op, tw_tensor *sequence, tw_tensor *position) {
  const tw_items_attrs attrs = attrs_for(op, sequence);
  const tw_contents *known = sequence->contents;
  if (known && known->whole) return part_at(op, known, position);
  const int64_t place = place_in(known, position, false);
  return place >= 0 ? known->items[place]
                    : TW_DO_AS(op, attrs.type, take_item, &attrs, sequence, position);
}

// Inserts an item, or erases one if that is null.
static tw_tensor *change(tw_builder *op, tw_tensor *sequence, tw_tensor *item,
                         tw_tensor *position) {
  tw_items_attrs attrs = attrs_for(op, sequence);
  attrs.takes_end = item;
  tw_container container = sequence->container;
  container.kind = TWITE_IS_SEQUENCE;
  tw_tensor *added = tw_build_sequence(op, attrs.type, &item, attrs.takes_end), *words;
  tw_widen_container(op, &container, added->container);
  if (item && !position) {
    words = TW_JOIN(op, 0, sequence, added);
  } else {
    tw_tensor *span =
        TW_DO_WITH(op, find_item, &attrs, sequence, position ? position : TW_INTS(op, -1));
    tw_tensor *start = tw_build_slice(op, span, 0, 0, 1);
    tw_tensor *rest = item ? start : tw_build_slice(op, span, 0, 1, 2);
    words = TW_JOIN(op, 0, TW_DO(op, slice, sequence, TW_INTS(op, 0), start), added,
                    TW_DO(op, slice, sequence, rest, TW_INTS(op, INT64_MAX)));
  }
  const tw_contents *old = list_of(sequence);
  const int64_t place = place_in(old, position, attrs.takes_end);
  if (place < 0 || old->count >= LONGEST_LIST) return as_container(op, words, container, NULL);
  tw_contents list = {tw_build_allocate(op, old->count + 1, sizeof(tw_tensor *))};
  for (size_t i = 0; list.items && i <= old->count; i++) {
    if (item && i == (size_t)place) list.items[list.count++] = item;
    if (i < old->count && (item || i != (size_t)place)) list.items[list.count++] = old->items[i];
  }
  return as_container(op, words, container, &list);
}

tw_tensor *tw_build_sequence_insert(tw_builder *op, tw_tensor *sequence, tw_tensor *item,
                                    tw_tensor *position) {
  return change(op, sequence, item, position);
}

tw_tensor *tw_build_sequence_erase(tw_builder *op, tw_tensor *sequence, tw_tensor *position) {
  return change(op, sequence, NULL, position);
}

tw_tensor *tw_build_sequence_join(tw_builder *op, tw_tensor *sequence, int32_t axis,
                                  bool new_axis) {
  tw_items_attrs attrs = attrs_for(op, sequence);
  attrs.axis = axis;
  attrs.new_axis = new_axis;
  const tw_contents *list = list_of(sequence);
  if (!list || !list->count) return TW_DO_AS(op, attrs.type, join_items, &attrs, sequence);
  return tw_build_apply(op, attrs.type,
                        (tw_node){&tw_op_concat, &(tw_concat_attrs){axis, new_axis},
                                  .in = list->items, .in_count = list->count});
}

// ---- Optional values

static tw_tensor *with_kind(tw_builder *op, tw_tensor *words, unsigned kind) {
  tw_container container = words->container;
  container.kind = (uint8_t)kind;
  return as_container(op, TW_DO(op, identity, words), container, words->contents);
}

tw_tensor *tw_build_optional(tw_builder *op, tw_tensor *value) {
  const unsigned kind = value->container.kind;
  return with_kind(op, kind ? value : tw_build_sequence(op, value->type, &value, 1),
                   kind | TWITE_IS_OPTIONAL);
}

tw_tensor *tw_build_absent(tw_builder *op, tw_container like) {
  like.kind |= TWITE_IS_OPTIONAL;
  like.rank = TW_NO_ITEMS;
  return as_container(op, TW_INTS(op, TW_ABSENT), like, NULL);
}

tw_tensor *tw_build_is_present(tw_builder *op, tw_tensor *value) {
  if (!(value->container.kind & TWITE_IS_OPTIONAL) || value->contents)
    return tw_build_scalar(op, TWITE_BOOL, 1);
  return tw_build_as_scalar(op, tw_build_by(op, &tw_op_not_equal, tw_build_shape(op, value), 1));
}

tw_tensor *tw_build_present(tw_builder *op, tw_tensor *value) {
  const unsigned kind = value->container.kind;
  if (!(kind & TWITE_IS_OPTIONAL)) return value;
  if (!(kind & TWITE_IS_SEQUENCE))
    return tw_build_sequence_at(op, with_kind(op, value, TWITE_IS_SEQUENCE), TW_INTS(op, 0));
  tw_tensor *shape = tw_build_require(op, tw_build_shape(op, value), tw_build_is_present(op, value),
                                      "an optional value must be there");
  tw_container container = value->container;
  container.kind = TWITE_IS_SEQUENCE;
  return as_container(op, tw_build_reshape_exactly(op, value, shape), container, value->contents);
}
