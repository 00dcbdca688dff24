#include "formats/wire/protobuf.h"

#include <string.h>

static bool give_up(tw_pb *message) {
  message->file->damaged = true;
  message->size = 0;
  return false;
}

static void skip(tw_pb *message, size_t size) {
  message->bytes += size;
  message->size -= size;
}

static inline bool take_number(tw_pb *message, tw_pb_wire wire, uint64_t *value) {
  enum { LONGEST_VARINT = 10 };
  *value = 0;
  if (!tw_pb_spend(message->file, 1)) return give_up(message);
  if (wire == TW_PB_32 || wire == TW_PB_64) {
    const size_t size = wire == TW_PB_32 ? 4 : 8;
    if (size > message->size) return give_up(message);
    memcpy(value, message->bytes, size);
    skip(message, size);
    return true;
  }
  for (size_t i = 0; i < message->size && i < LONGEST_VARINT; i++) {
    *value |= (uint64_t)(message->bytes[i] & 0x7F) << 7 * i;
    if (message->bytes[i] & 0x80) continue;
    skip(message, i + 1);
    return true;
  }
  return give_up(message);
}

bool tw_pb_next(tw_pb *message, tw_pb_field *field) {
  uint64_t key, value;
  if (message->size == 0 || !take_number(message, TW_PB_VARINT, &key)) return false;
  const tw_pb_wire wire = (tw_pb_wire)(key & 7);
  if (key < 8 || (wire > TW_PB_BYTES && wire != TW_PB_32)) return give_up(message);
  if (!take_number(message, wire, &value)) return false;
  *field = (tw_pb_field){
      .number = key >> 3, .wire = wire, .value = value, .content = {.file = message->file}};
  if (wire != TW_PB_BYTES) return true;
  if (value > message->size) return give_up(message);
  field->value = 0;
  field->content = (tw_pb){message->bytes, (size_t)value, message->file};
  skip(message, (size_t)value);
  return true;
}

bool tw_pb_next_child(tw_pb *message, unsigned number, tw_pb *child) {
  *child = (tw_pb){.file = message->file};
  for (tw_pb_field field; tw_pb_next(message, &field);) {
    if (field.number != number) continue;
    *child = field.content;
    return field.wire == TW_PB_BYTES || give_up(message);
  }
  return false;
}

tw_pb_field tw_pb_find(tw_pb message, unsigned number) {
  tw_pb_field found = {.content.file = message.file};
  for (tw_pb_field field; tw_pb_next(&message, &field);)
    if (field.number == number) found = field;
  return found;
}

size_t tw_pb_count(tw_pb message, unsigned number) {
  size_t count = 0;
  for (tw_pb child; tw_pb_next_child(&message, number, &child);) count++;
  return count;
}

bool tw_pb_is(tw_pb string, const char *text) {
  return strlen(text) == string.size &&
         (string.size == 0 || memcmp(string.bytes, text, string.size) == 0);
}

float tw_pb_float(uint64_t bits) {
  const uint32_t low = (uint32_t)bits;
  float value;
  memcpy(&value, &low, sizeof value);
  return value;
}

bool tw_pb_next_number(tw_pb_numbers *numbers, uint64_t *value) {
  while (numbers->packed.size == 0) {
    tw_pb_field field;
    if (!tw_pb_next(&numbers->message, &field)) return false;
    if (field.number != numbers->number) continue;
    *value = field.value;
    if (field.wire != TW_PB_BYTES) return field.wire == numbers->wire || give_up(&numbers->message);
    numbers->packed = field.content;
  }
  return take_number(&numbers->packed, numbers->wire, value);
}

size_t tw_pb_count_numbers(tw_pb_numbers numbers) {
  size_t count = 0;
  for (uint64_t value; tw_pb_next_number(&numbers, &value);) count++;
  return count;
}
