// Trees to and from FlatBuffers and Protocol Buffers.
#include "tree.h"

#include "formats/wire/flatbuffer.h"
#include "formats/wire/protobuf.h"

#include <string.h>

// NOLINTBEGIN(misc-no-recursion): a FlatBuffer's layouts have no cycle, and a message's depth is
// limited.
enum { MOST_DEPTH = 40 };

static size_t slot_offset(tw_fb_table table, size_t slot) {
  uint16_t offset = 0;
  if (slot < table.slots) memcpy(&offset, table.file->bytes + table.vtable + 4 + 2 * slot, 2);
  return offset;
}

// A number reaches to the next field, or to the table's end.
static uint64_t read_number(tw_fb_table table, size_t slot) {
  const size_t start = slot_offset(table, slot);
  uint16_t end;
  memcpy(&end, table.file->bytes + table.vtable + 2, 2);
  for (size_t other = 0; other < table.slots && other < 32; other++)
    if (slot_offset(table, other) > start && slot_offset(table, other) < end)
      end = (uint16_t)slot_offset(table, other);
  if (end >= start + 8) return (uint64_t)tw_fb_i64(table, slot, 0);
  return end >= start + 4 ? (uint64_t)tw_fb_i32(table, slot, 0) : tw_fb_u8(table, slot, 0);
}

static void read_table(const format *in, tw_fb_table table, part *record) {
  for (unsigned slot = 0; trees_are_whole() && record->layout->fields[slot]; slot++) {
    const char kind = record->layout->fields[slot];
    if (kind == IGNORED || !slot_offset(table, slot)) continue;
    if (is_record(kind) && find_layout(in, kind, 0)->repeats) {
      const tw_fb_vector tables = tw_fb_list(table, slot, 4);
      for (size_t i = 0; i < tables.count; i++)
        read_table(in, tw_fb_table_at(tables, i), add_part(in, record, slot));
      continue;
    }
    part *field = add_part(in, record, slot);
    if (is_record(kind)) {
      read_table(in, tw_fb_child(table, slot), field);
    } else if (is_number(kind)) {
      field->number = read_number(table, slot);
    } else {
      const tw_fb_vector list = tw_fb_list(table, slot, field->width);
      set_items(field, list.items, list.count);
    }
  }
}

static void read_numbers(tw_pb_numbers numbers, part *list) {
  set_count(list, tw_pb_count_numbers(numbers));
  uint64_t value;
  for (size_t i = 0; tw_pb_next_number(&numbers, &value); i++) set_item(list, i, value);
}

static void read_message(const format *in, tw_pb message, part *record, int depth) {
  tw_pb rest = message;
  for (tw_pb_field found; trees_are_whole() && depth < MOST_DEPTH && tw_pb_next(&rest, &found);) {
    if (found.number >= strlen(record->layout->fields)) continue;
    const unsigned slot = (unsigned)found.number;
    const char kind = record->layout->fields[slot];
    const bool is_packed = kind == LONGS || kind == SHAPE || kind == REALS;
    if (kind == IGNORED || (is_packed && field_at(record, slot, 0))) continue;
    part *field = add_part(in, record, slot);
    field->number = found.value;
    if (is_record(kind))
      read_message(in, found.content, field, depth + 1);
    else if (is_packed)
      read_numbers((tw_pb_numbers){message, slot, kind == REALS ? TW_PB_32 : TW_PB_VARINT}, field);
    else
      set_items(field, found.content.bytes, found.content.size);
  }
}

part *read_tree(const format *in, const uint8_t *bytes, size_t size) {
  part *root = add_part(in, NULL, 0);
  if (in->identifier)
    read_table(in, tw_fb_root(&(tw_fb){bytes, size}), root);
  else
    read_message(in, (tw_pb){bytes, size, &(tw_pb_file){.steps_left = &(uint64_t){1 << 20}}}, root,
                 0);
  return root;
}

typedef struct output {
  uint8_t *bytes;
  size_t size, room; // The size goes on counting past the room.
} output;

static void put_at(output *to, size_t at, const void *bytes, size_t size) {
  if (at + size <= to->room) memcpy(to->bytes + at, bytes, size);
}

static size_t put(output *to, const void *bytes, size_t size) {
  put_at(to, to->size, bytes, size);
  to->size += size;
  return to->size - size;
}

static size_t put_number(output *to, uint64_t value, size_t size) { return put(to, &value, size); }

static void point(output *to, size_t from, size_t target) {
  put_at(to, from, &(uint32_t){(uint32_t)(target - from)}, 4);
}

// Each number gets eight bytes, of which the reader takes as many as it wants. Nothing is aligned.
static size_t write_table(output *to, const part *record) {
  const size_t slots = strlen(record->layout->fields), vtable = put_number(to, 4 + 2 * slots, 2);
  for (size_t i = 0; i <= slots; i++) put_number(to, 0, 2);
  const size_t table = put_number(to, to->size - vtable, 4);
  size_t places[32];
  for (unsigned slot = 0; slot < slots; slot++) {
    const part *field = field_at(record, slot, 0);
    if (!field) continue;
    places[slot] = put_number(to, field->number, is_number(field->kind) ? 8 : 4);
    put_at(to, vtable + 4 + 2 * (size_t)slot, &(uint16_t){(uint16_t)(places[slot] - table)}, 2);
  }
  put_at(to, vtable + 2, &(uint16_t){(uint16_t)(to->size - table)}, 2);
  for (unsigned slot = 0; slot < slots; slot++) {
    const part *field = field_at(record, slot, 0);
    if (!field || is_number(field->kind)) continue;
    if (!field->layout) {
      point(to, places[slot], put_number(to, field->count, 4));
      put(to, field->items, field->count * field->width);
      if (field->kind == TEXT) put_number(to, 0, 1);
    } else if (field->layout->repeats) {
      size_t count = 0;
      for (const part *item = field; item && item->slot == slot; item = item->next) count++;
      const size_t list = put_number(to, count, 4);
      point(to, places[slot], list);
      to->size += 4 * count;
      for (size_t i = 1; i <= count; i++, field = field->next)
        point(to, list + 4 * i, write_table(to, field));
    } else {
      point(to, places[slot], write_table(to, field));
    }
  }
  return table;
}

static void put_varint(output *to, uint64_t value) {
  for (; value > 127; value >>= 7) put_number(to, value | 128, 1);
  put_number(to, value, 1);
}

// Each length takes three bytes, so that it can be filled in afterwards.
static void write_message(output *to, const part *record) {
  for (const part *field = record->first; field; field = field->next) {
    const bool is_varint = is_number(field->kind) && field->kind != REAL;
    put_varint(to, field->slot << 3 | (is_varint             ? TW_PB_VARINT
                                       : field->kind == REAL ? TW_PB_32
                                                             : TW_PB_BYTES));
    if (is_varint) put_varint(to, field->number);
    if (field->kind == REAL) put_number(to, field->number, 4);
    if (is_number(field->kind)) continue;
    const size_t start = put_number(to, 0, 3) + 3;
    if (field->layout)
      write_message(to, field);
    else if (field->width == 8)
      for (size_t i = 0; i < field->count; i++) put_varint(to, (uint64_t)item_at(field, i));
    else
      put(to, field->items, field->count * field->width);
    const size_t size = to->size - start;
    put_at(to, start - 3, (uint8_t[]){size | 128, size >> 7 | 128, size >> 14}, 3);
  }
}
// NOLINTEND(misc-no-recursion)

size_t write_tree(const format *in, const part *root, uint8_t *bytes, size_t room) {
  if (!trees_are_whole()) return 0;
  output to = {.room = room};
  to.bytes = bytes;
  if (in->identifier) {
    put_number(&to, 0, 4);
    put(&to, in->identifier, 4);
    point(&to, 0, write_table(&to, root));
  } else {
    write_message(&to, root);
  }
  return to.size <= room ? to.size : 0;
}
