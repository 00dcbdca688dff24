#include "tree.h"

#include <ctype.h>
#include <string.h>

enum { STORE_BYTES = 4 << 20, MOST_ITEMS = 1 << 16 };

// Once it is full, each request gets the same spare room at its end.
static _Alignas(16) unsigned char store[STORE_BYTES + 8 * MOST_ITEMS + 16];
static size_t used;

void clear_trees(void) { used = 0; }
bool trees_are_whole(void) { return used < STORE_BYTES; }

static void *take(size_t size) {
  void *memory = store + used;
  used += (size + 15) / 16 * 16;
  if (used > STORE_BYTES) used = STORE_BYTES;
  return memset(memory, 0, size);
}

bool is_record(char kind) { return isupper(kind); }
bool is_number(char kind) { return strchr("nxtoe", kind); }

void insert_part(part *record, part *field) {
  part **place = &record->first;
  while (*place && (*place)->slot <= field->slot) place = &(*place)->next;
  field->next = *place;
  *place = field;
}

void remove_part(part *record, const part *field) {
  part **place = &record->first;
  while (*place && *place != field) place = &(*place)->next;
  if (*place) *place = field->next;
}

part *field_at(const part *record, unsigned slot, size_t index) {
  for (part *field = record ? record->first : NULL; field; field = field->next)
    if (field->slot == slot && index-- == 0) return field;
  return NULL;
}

static size_t width_of(const format *in, char kind) {
  if (kind == LONGS || (kind == SHAPE && !in->identifier)) return 8;
  return kind == INTS || kind == REALS || kind == SHAPE ? 4 : kind == SHORTS ? 2 : 1;
}

part *add_part(const format *in, part *record, unsigned slot) {
  part *field = take(sizeof *field);
  const char kind = record ? record->layout->fields[slot] : in->layouts->kind;
  const part *tag = field_at(record, slot - 1, 0);
  *field = (part){kind, slot, .items = store, .width = width_of(in, kind)};
  if (is_record(kind)) field->layout = find_layout(in, kind, tag ? tag->number : 0);
  if (record && trees_are_whole()) insert_part(record, field);
  return field;
}

// NOLINTNEXTLINE(misc-no-recursion): reading limits the depth.
part *copy_part(const part *original) {
  part *copy = take(sizeof *copy);
  *copy = *original;
  copy->first = copy->next = NULL;
  set_items(copy, original->items, original->count);
  for (const part *field = original->first; field; field = field->next) {
    part *twin = copy_part(field);
    if (trees_are_whole()) insert_part(copy, twin);
  }
  return copy;
}

void set_items(part *list, const void *items, size_t count) {
  if (!trees_are_whole() || count > MOST_ITEMS) count = 0;
  list->items = count ? memmove(take(count * list->width), items, count * list->width) : store;
  list->count = count;
}

void set_count(part *list, size_t count) {
  if (!trees_are_whole() || count > MOST_ITEMS) return;
  const size_t old = list->count * list->width;
  unsigned char *items = take(count * list->width);
  for (size_t i = 0; old && i < count * list->width; i++) items[i] = list->items[i % old];
  list->items = items;
  list->count = count;
}

int64_t item_at(const part *list, size_t index) {
  uint64_t value = 0;
  memcpy(&value, list->items + index * list->width, list->width);
  return list->width == 4 ? (int32_t)value : (int64_t)value;
}

void set_item(part *list, size_t index, uint64_t value) {
  if (index < list->count) memcpy(list->items + index * list->width, &value, list->width);
}
