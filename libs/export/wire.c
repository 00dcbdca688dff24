#include "wire.h"

#include <stdlib.h>
#include <string.h>

enum { VARINT = 0, BYTES = 2, FIXED_32 = 5 };

static void append(message *to, const void *bytes, size_t size) {
  if (to->failed || !size) return;
  if (size > to->capacity - to->size) {
    const size_t capacity = to->size + size + to->size / 2 + 64;
    unsigned char *larger = capacity > size ? realloc(to->bytes, capacity) : NULL;
    to->failed = !larger;
    if (!larger) return;
    to->bytes = larger;
    to->capacity = capacity;
  }
  memcpy(to->bytes + to->size, bytes, size);
  to->size += size;
}

static void append_varint(message *to, uint64_t number) {
  unsigned char bytes[10];
  size_t size = 0;
  for (; number > 127; number >>= 7) bytes[size++] = (unsigned char)(number | 128);
  bytes[size++] = (unsigned char)number;
  append(to, bytes, size);
}

static void append_key(message *to, int field, int kind) {
  append_varint(to, (uint64_t)field << 3 | (uint64_t)kind);
}

void put_number(message *to, int field, int64_t number) {
  append_key(to, field, VARINT);
  append_varint(to, (uint64_t)number);
}

void put_float(message *to, int field, float number) {
  append_key(to, field, FIXED_32);
  append(to, &number, sizeof number);
}

void put_bytes(message *to, int field, const void *bytes, size_t size) {
  append_key(to, field, BYTES);
  append_varint(to, size);
  append(to, bytes, size);
}

void put_text(message *to, int field, const char *text) {
  put_bytes(to, field, text, strlen(text));
}

void put_message(message *to, int field, message *inner) {
  append_key(to, field, BYTES);
  append_varint(to, inner->size);
  put_fields(to, inner);
}

void put_fields(message *to, message *inner) {
  to->failed |= inner->failed;
  append(to, inner->bytes, inner->size);
  message_free(inner);
}

void message_free(message *m) {
  free(m->bytes);
  *m = (message){0};
}
