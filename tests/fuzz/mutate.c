#include "mutate.h"

#include "formats/onnx/mapping.h"
#include "tree.h"

#include <string.h>

enum { MOST_PARTS = 1 << 13, MOST_BYTES = 1 << 16 };

// The parts of a tree but its root, each with the record that holds it.
typedef struct census {
  struct place {
    part *field, *record;
  } places[MOST_PARTS];
  size_t count;
} census;

typedef struct mutation {
  chance *c;
  const format *in;
  census *own, *donor;
} mutation;

// NOLINTNEXTLINE(misc-no-recursion): reading limits the depth.
static void list_parts(part *record, census *all) {
  for (part *field = record->first; field && all->count < MOST_PARTS; field = field->next) {
    all->places[all->count++] = (struct place){field, record};
    list_parts(field, all);
  }
}

// One of these kinds, in a record of those; null for any. Its field is null if there is none.
static struct place pick(chance *c, const census *all, const char *kinds, const char *records) {
  struct place picked = {0};
  for (size_t i = 0, seen = 0; i < all->count; i++) {
    const struct place place = all->places[i];
    if ((!kinds || strchr(kinds, place.field->kind)) &&
        (!records || strchr(records, place.record->kind)) && below(c, ++seen) == 0)
      picked = place;
  }
  return picked;
}

static uint64_t any_real(chance *c) {
  static const float reals[] = {0,      1,     -1,     0.5F,     2,         3,
                                0.01F,  255,   1e-8F,  1e4F,     1e10F,     1e-30F,
                                1e-44F, 3e38F, -3e38F, INFINITY, -INFINITY, NAN};
  uint32_t bits;
  memcpy(&bits, &ANY_OF(c, reals), sizeof bits);
  return bits;
}

static uint64_t changed(chance *c, uint64_t old) {
  static const int64_t edges[] = {127,       128,       255,       256,        -128,
                                  -129,      32767,     -32768,    65536,      1 << 20,
                                  1 << 30,   INT32_MAX, INT32_MIN, -INT32_MAX, UINT32_MAX,
                                  1LL << 31, 1LL << 32, 1LL << 62, INT64_MAX,  INT64_MIN};
  switch (below(c, 10)) {
  case 0: return old + 1;
  case 1: return old - 1;
  case 2: return old * (2 + below(c, 3));
  case 3: return -(uint64_t)below(c, 10);
  case 4: return below(c, 70);
  case 5:
  case 6: return (uint64_t)ANY_OF(c, edges);
  case 7: return below(c, 2) ? any_real(c) : 0;
  default: return below(c, 9);
  }
}

static void change_items(chance *c, part *list) {
  const size_t at = below(c, list->count + 1), kind = below(c, 8);
  if (kind == 0 || at == list->count) set_count(list, below(c, 2) ? list->count + 1 : below(c, 10));
  if (kind == 1 && at < list->count) {
    list->count--;
    memmove(list->items + at * list->width, list->items + (at + 1) * list->width,
            (list->count - at) * list->width);
  }
  if (kind < 2 || list->count == 0) return;
  // A constant's bytes are taken for elements of any size.
  part view = *list;
  if (list->kind == BYTES) view.width = ANY_OF(c, ((size_t[]){1, 4, 4, 8, 8}));
  view.count = list->count * list->width / view.width;
  if (view.count == 0) return;
  const size_t index = below(c, view.count);
  const uint64_t value = kind == 2             ? (uint64_t)item_at(&view, below(c, view.count))
                         : list->kind == REALS ? any_real(c)
                                               : changed(c, (uint64_t)item_at(&view, index));
  for (size_t i = 0; i < view.count; i++)
    if (i == index || kind == 3) set_item(&view, i, value);
}

static void change_value(const mutation *m, part *field) {
  if (field->kind == TEXT) { // A name that the file has, or none.
    const part *other = pick(m->c, m->donor->count ? m->donor : m->own, "s", NULL).field;
    if (other) set_items(field, other->items, below(m->c, 6) ? other->count : 0);
  } else if (is_number(field->kind)) {
    field->number = field->kind == REAL ? any_real(m->c) : changed(m->c, field->number);
  } else if (!field->layout) {
    change_items(m->c, field);
  }
}

static void change_any(const mutation *m, const char *kinds, const char *records) {
  part *field = pick(m->c, m->own, kinds, records).field;
  if (field) change_value(m, field);
}

static void change_setting(const mutation *m) {
  change_any(m, "nxlif", m->in == &onnx_format ? "A" : "OUQ");
}
static void change_shape(const mutation *m) { change_any(m, "de", NULL); }
static void change_constant(const mutation *m) { change_any(m, "bfl", NULL); }
static void change_anything(const mutation *m) { change_any(m, "nxtesbhilfd", NULL); }

// An extent changes in every shape that has it, and so does the length of each list of scales.
static void change_extent(const mutation *m) {
  static const int64_t extents[] = {0,  1,  1,  2,  3,  4,  5,  7,  8, 9,
                                    15, 16, 17, 24, 31, 32, 33, 64, 65};
  const part *from = pick(m->c, m->own, "de", NULL).field;
  if (!from || (from->kind == SHAPE && from->count == 0)) return;
  const int64_t old =
      from->kind == EXTENT ? (int64_t)from->number : item_at(from, below(m->c, from->count));
  const uint64_t new =
      below(m->c, 4) ? (uint64_t)ANY_OF(m->c, extents) : changed(m->c, (uint64_t)old);
  const bool in_settings = below(m->c, 3) == 0;
  for (size_t p = 0; p < m->own->count; p++) {
    part *field = m->own->places[p].field;
    const char record = m->own->places[p].record->kind;
    const bool is_setting = in_settings && strchr("AOU", record);
    if ((field->kind == EXTENT || is_setting) && (int64_t)field->number == old) field->number = new;
    for (size_t i = 0; (field->kind == SHAPE || is_setting) && i < field->count; i++)
      if (item_at(field, i) == old) set_item(field, i, new);
    if (record == 'Q' && old > 1 && (int64_t)field->count == old) set_count(field, (size_t) new);
  }
}

static void change_type(const mutation *m) {
  part *from = pick(m->c, m->own, "t", NULL).field;
  if (!from) return;
  const uint8_t old = (uint8_t)from->number;
  from->number = m->in == &ms_format ? 30 + below(m->c, 15) : below(m->c, 27);
  for (size_t p = below(m->c, 4) ? 0 : m->own->count; p < m->own->count; p++) {
    part *field = m->own->places[p].field;
    if (field->kind == TYPE && (uint8_t)field->number == old) field->number = from->number;
  }
}

static void set_text(const format *in, part *record, unsigned slot, const char *text) {
  part *field = field_at(record, slot, 0);
  set_items(field ? field : add_part(in, record, slot), text, strlen(text));
}

static void change_operator(const mutation *m) {
  enum { KIND = 4, DOMAIN = 7 };
  if (m->in == &onnx_format) {
    part *node = pick(m->c, m->own, "N", NULL).field;
    const tw_onnx_row *picked = NULL;
    size_t seen = 0;
    for (const tw_onnx_row *const *family = tw_onnx_families; *family; family++)
      for (const tw_onnx_row *row = *family; row->name; row++)
        if (below(m->c, ++seen) == 0) picked = row;
    if (!node || !picked) return;
    set_text(m->in, node, KIND, picked->name);
    set_text(m->in, node, DOMAIN, picked->domain);
    return;
  }
  const part *record = pick(m->c, m->own, "o", NULL).record;
  const uint64_t code = below(m->c, 225) - (m->in == &circle_format ? 10 : 0);
  for (part *field = record ? record->first : NULL; field; field = field->next)
    if (field->kind == OPERATOR) field->number = code;
}

// A default is left out of a file, so this is how it gets another value.
static void add_field(const mutation *m) {
  part *record = pick(m->c, m->own, below(m->c, 2) ? "OUAQ" : "TQPNGZHVL", NULL).field;
  if (!record) return;
  const unsigned slot = (unsigned)below(m->c, strlen(record->layout->fields));
  if (record->layout->fields[slot] != IGNORED) change_value(m, add_part(m->in, record, slot));
}

static void remove_or_repeat(const mutation *m) {
  const struct place place = pick(m->c, m->own, NULL, NULL);
  if (!place.field) return;
  if (below(m->c, 2))
    remove_part(place.record, place.field);
  else
    insert_part(place.record, copy_part(place.field));
}

// An input becomes a constant, so that it is folded or packed.
static void fix_input(const mutation *m) {
  enum {
    GRAPH_WEIGHTS = 5,
    DIMS = 1,
    CODE,
    NAME = 8,
    ONNX_DATA,
    MS_DATA = 6,
    BUFFER = 2,
    BUFFERS = 4
  };
  part *root = m->own->places[0].record, *data = NULL;
  if (m->in == &onnx_format) { // A weight hides the input of its name.
    const struct place input = pick(m->c, m->own, "V", "G");
    const part *name = field_at(input.field, 1, 0), *dim;
    const part *type = field_at(field_at(input.field, 2, 0), 1, 0);
    if (!name || !field_at(type, 1, 0)) return;
    part *weight = add_part(m->in, input.record, GRAPH_WEIGHTS),
         *dims = add_part(m->in, weight, DIMS);
    add_part(m->in, weight, CODE)->number = field_at(type, 1, 0)->number;
    set_items(add_part(m->in, weight, NAME), name->items, name->count);
    for (size_t i = 0; (dim = field_at(field_at(type, 2, 0), 1, i)); i++) {
      set_count(dims, i + 1);
      set_item(dims, i, dim->first ? dim->first->number : 2);
    }
    data = add_part(m->in, weight, ONNX_DATA);
  } else {
    const bool is_ms = m->in == &ms_format;
    const part *graph = is_ms ? root : field_at(root, 2, 0);
    part *inputs = field_at(graph, is_ms ? 3 : 1, 0);
    if (!inputs || inputs->count == 0) return;
    part *tensor = field_at(graph, is_ms ? 7 : 0, (size_t)item_at(inputs, --inputs->count));
    if (!tensor) return;
    data = is_ms ? add_part(m->in, tensor, MS_DATA)
                 : add_part(m->in, add_part(m->in, root, BUFFERS), 0);
    if (!is_ms) {
      remove_part(tensor, field_at(tensor, BUFFER, 0));
      part *index = add_part(m->in, tensor, BUFFER);
      while (field_at(root, BUFFERS, (size_t)index->number + 1)) index->number++;
    }
  }
  set_items(data, (uint8_t[8]){(uint8_t)below(m->c, 4)}, 8);
}

// A constant becomes an input, or any tensor an output, so that rewrites must leave it.
static void expose_tensor(const mutation *m) {
  enum { GRAPH = 7, OUTPUTS = 12 };
  part *root = m->own->places[0].record;
  if (m->in == &onnx_format) {
    const part *name =
        field_at(pick(m->c, m->own, "N", "G").field, 1 + (unsigned)below(m->c, 2), 0);
    part *graph = field_at(root, GRAPH, 0);
    if (name && graph)
      set_items(add_part(m->in, add_part(m->in, graph, OUTPUTS), 1), name->items, name->count);
    return;
  }
  const bool is_ms = m->in == &ms_format;
  const struct place node = pick(m->c, m->own, is_ms ? "N" : "P", NULL);
  const part *operands = field_at(node.field, is_ms ? 3 : 1, 0);
  part *ends = field_at(node.record, (is_ms ? 3 : 1) + (unsigned)below(m->c, 2), 0);
  if (!operands || !operands->count || !ends) return;
  set_count(ends, ends->count + 1);
  set_item(ends, ends->count - 1, (uint64_t)item_at(operands, below(m->c, operands->count)));
}

// A node is repeated at the end, on the result of the last, and gives the model's output. This is
// how chains come about, for the passes and the kernels to fuse.
static void add_node(const mutation *m) {
  const bool is_ms = m->in == &ms_format, is_onnx = m->in == &onnx_format;
  const struct place node = pick(m->c, m->own, is_ms || is_onnx ? "N" : "P", is_ms ? "M" : "G");
  if (!node.field) return;
  part *copy = copy_part(node.field), *graph = node.record;
  part *in = field_at(copy, is_ms ? 3 : 1, 0), *out = field_at(copy, is_ms ? 4 : 2, 0);
  part *result =
      is_onnx ? field_at(field_at(graph, 12, 0), 1, 0) : field_at(graph, is_ms ? 4 : 2, 0);
  if (!in || !out || !result || !out->count || !result->count) return;
  if (is_onnx) {
    set_items(in, result->items, result->count);
    set_count(result, result->count + 1);
    set_items(out, result->items, result->count);
  } else {
    const unsigned tensors = is_ms ? 7 : 0;
    const part *like = field_at(graph, tensors, (size_t)item_at(out, 0));
    if (!like) return;
    size_t index = 0;
    while (field_at(graph, tensors, index)) index++;
    insert_part(graph, copy_part(like));
    set_item(in, 0, (uint64_t)item_at(result, 0));
    set_item(out, 0, index);
    set_item(result, 0, index);
    if (!is_ms && below(m->c, 2)) { // As another operator.
      part *root = m->own->places[0].record, *code = add_part(m->in, root, 1);
      remove_part(copy, field_at(copy, 0, 0));
      part *number = add_part(m->in, copy, 0);
      while (field_at(root, 1, (size_t)number->number + 1)) number->number++;
      add_part(m->in, code, 3)->number = below(m->c, 160);
      in->count = tw_min(in->count, 1 + below(m->c, 2));
    }
  }
  if (trees_are_whole()) insert_part(graph, copy);
}

// A part of the donor goes into a record like the one that it came from.
static void graft(const mutation *m) {
  const bool is_attribute = m->in == &onnx_format && below(m->c, 2);
  const struct place gift = pick(m->c, m->donor, is_attribute ? "A" : NULL, NULL);
  if (!gift.field) return;
  part *record = pick(m->c, m->own, (char[]){gift.record->kind, 0}, NULL).field;
  if (!record || record->layout != gift.record->layout) return;
  if (!is_attribute) remove_part(record, field_at(record, gift.field->slot, 0));
  insert_part(record, copy_part(gift.field));
}

size_t mutate_model(chance *c, file model, file donor, uint8_t *result, size_t room) {
  static void (*const changes[])(const mutation *) = {
      change_setting, change_setting,  change_setting,   change_shape,    change_shape,
      change_extent,  change_extent,   change_extent,    change_constant, change_constant,
      change_type,    change_anything, change_anything,  change_operator, add_field,
      add_field,      fix_input,       remove_or_repeat, expose_tensor,   add_node,
      add_node};
  static census own, given;
  static uint8_t written[MOST_BYTES];
  const mutation m = {c, format_of(model.bytes, model.size), &own, &given};
  if (!m.in) return 0;
  clear_trees();
  part *root = read_tree(m.in, model.bytes, model.size);
  given.count = 0;
  if (format_of(donor.bytes, donor.size) == m.in)
    list_parts(read_tree(m.in, donor.bytes, donor.size), &given);
  for (size_t turns = below(c, 3) ? 1 : 3; turns-- > 0 && trees_are_whole();) {
    own.count = 0;
    list_parts(root, &own);
    if (own.count) (given.count && turns == 0 ? graft : ANY_OF(c, changes))(&m);
  }
  if (trees_are_whole() && below(c, 16)) repair_constants(m.in, root);
  const size_t size = write_tree(m.in, root, written, tw_min(room, sizeof written));
  memcpy(result, written, size);
  return size;
}
