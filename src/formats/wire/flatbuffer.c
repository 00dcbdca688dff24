#include "formats/wire/flatbuffer.h"

#include "graph/limits.h"

#include <string.h>

bool tw_fb_spend(tw_fb *file, uint64_t steps) {
  if (file->steps_left && !tw_spend(file->steps_left, steps)) file->damaged = true;
  return !file->damaged;
}

static bool holds(tw_fb *file, uint64_t position, uint64_t size) {
  if (position <= file->size && size <= file->size - position) return true;
  file->damaged = true;
  return false;
}

static inline uint64_t unsigned_at(tw_fb *file, uint64_t position, size_t size) {
  uint64_t value = 0;
  tw_fb_spend(file, 1);
  if (!holds(file, position, size)) return 0;
  // The usual sizes are spelt out, so that they need no call.
  if (size == 4)
    memcpy(&value, file->bytes + position, 4);
  else if (size == 2)
    memcpy(&value, file->bytes + position, 2);
  else if (size == 1)
    value = file->bytes[position];
  else
    memcpy(&value, file->bytes + position, size);
  return value;
}

// Where the offset at `position` leads.
static uint64_t follow(tw_fb *file, uint64_t position) {
  return position + unsigned_at(file, position, 4);
}

static tw_fb_table table_at(tw_fb *file, uint64_t position) {
  const uint64_t vtable = position - (uint64_t)(int32_t)unsigned_at(file, position, 4);
  const uint64_t vtable_size = unsigned_at(file, vtable, 2);
  if (position == 0 || vtable_size < 4 || !holds(file, position, 4) ||
      !holds(file, vtable, vtable_size)) {
    file->damaged = true;
    return (tw_fb_table){.file = file};
  }
  return (tw_fb_table){.file = file,
                       .position = (size_t)position,
                       .vtable = (size_t)vtable,
                       .slots = (size_t)(vtable_size - 4) / 2};
}

tw_fb_table tw_fb_root(tw_fb *file) { return table_at(file, follow(file, 0)); }

uint64_t tw_fb_position(tw_fb_table table, size_t slot) {
  if (slot >= table.slots) return 0;
  if (table.slots_read && slot < 32) *table.slots_read |= TW_FB_SLOT(slot);
  const uint64_t offset = unsigned_at(table.file, table.vtable + 4 + slot * 2, 2);
  return offset ? table.position + offset : 0;
}

twite_status tw_fb_check_fields(tw_fb_table table, const char *name, uint32_t known,
                                twite_error *error) {
  if (table.slots_read) known |= *table.slots_read;
  for (size_t slot = 0; slot < table.slots && !table.file->damaged; slot++, known >>= 1)
    if (!(known & 1) && tw_fb_position(table, slot))
      return tw_fail(error, TWITE_UNSUPPORTED,
                     "the %s table has a field in slot %zu that Twite does not know", name, slot);
  return TWITE_OK;
}

static uint64_t scalar(tw_fb_table table, size_t slot, size_t size, uint64_t absent) {
  const uint64_t position = tw_fb_position(table, slot);
  return position ? unsigned_at(table.file, position, size) : absent;
}

static float float_of(uint64_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

uint8_t tw_fb_u8(tw_fb_table table, size_t slot, uint8_t absent) {
  return (uint8_t)scalar(table, slot, 1, absent);
}

int32_t tw_fb_i32(tw_fb_table table, size_t slot, int32_t absent) {
  return (int32_t)scalar(table, slot, 4, (uint64_t)absent);
}

int64_t tw_fb_i64(tw_fb_table table, size_t slot, int64_t absent) {
  return (int64_t)scalar(table, slot, 8, (uint64_t)absent);
}

float tw_fb_f32(tw_fb_table table, size_t slot, float absent) {
  return tw_fb_position(table, slot) ? float_of(scalar(table, slot, 4, 0)) : absent;
}

tw_fb_table tw_fb_child(tw_fb_table table, size_t slot) {
  const uint64_t position = tw_fb_position(table, slot);
  if (!position) return (tw_fb_table){.file = table.file};
  return table_at(table.file, follow(table.file, position));
}

static tw_fb_vector vector_at(tw_fb *file, uint64_t start, size_t item_size) {
  tw_fb_vector vector = {.file = file, .item_size = item_size};
  const uint64_t count = unsigned_at(file, start, 4);
  if (!holds(file, start + 4, count * item_size)) return vector;
  vector.items = file->bytes + start + 4;
  vector.count = (size_t)count;
  return vector;
}

tw_fb_vector tw_fb_list(tw_fb_table table, size_t slot, size_t item_size) {
  const uint64_t position = tw_fb_position(table, slot);
  if (!position) return (tw_fb_vector){.file = table.file, .item_size = item_size};
  return vector_at(table.file, follow(table.file, position), item_size);
}

tw_fb_vector tw_fb_range(tw_fb *file, uint64_t offset, uint64_t size) {
  if (!holds(file, offset, size)) return (tw_fb_vector){.file = file, .item_size = 1};
  return (tw_fb_vector){
      .file = file, .items = file->bytes + offset, .count = (size_t)size, .item_size = 1};
}

// Past the end, a position that no read accepts.
static uint64_t item(tw_fb_vector vector, size_t index) {
  if (index >= vector.count) return vector.file->size;
  return (uint64_t)(vector.items - vector.file->bytes) + index * vector.item_size;
}

uint64_t tw_fb_uint_at(tw_fb_vector vector, size_t index) {
  return unsigned_at(vector.file, item(vector, index), vector.item_size);
}

int64_t tw_fb_int_at(tw_fb_vector vector, size_t index) {
  const uint64_t sign = (uint64_t)1 << (vector.item_size * 8 - 1);
  return (int64_t)((tw_fb_uint_at(vector, index) ^ sign) - sign);
}

float tw_fb_f32_at(tw_fb_vector vector, size_t index) {
  return float_of(tw_fb_uint_at(vector, index));
}

tw_fb_table tw_fb_table_at(tw_fb_vector vector, size_t index) {
  return table_at(vector.file, follow(vector.file, item(vector, index)));
}

tw_fb_vector tw_fb_bytes_at(tw_fb_vector vector, size_t index) {
  return vector_at(vector.file, follow(vector.file, item(vector, index)), 1);
}

const char *tw_fb_text(tw_fb_table table, size_t slot) {
  const tw_fb_vector text = tw_fb_list(table, slot, 1);
  if (text.count == 0) return "";
  tw_fb_spend(table.file, text.count / 8);
  // Writers put a zero after each string, so it can stay where it is.
  const size_t end = (size_t)(text.items - table.file->bytes) + text.count;
  if (end < table.file->size && text.items[text.count] == 0) return (const char *)text.items;
  table.file->damaged = true;
  return "";
}

twite_status tw_fb_intact(const tw_fb *file, twite_error *error) {
  if (!file->damaged) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID,
                 "the file is truncated or damaged: it points outside its %zu bytes", file->size);
}
