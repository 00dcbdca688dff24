// Writing protobuf fields.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// All zero is an empty message. Running out of memory sticks, and spreads to what it is put in.
typedef struct message {
  unsigned char *bytes;
  size_t size, capacity;
  bool failed;
} message;

enum { WIRE_VARINT = 0, WIRE_BYTES = 2, WIRE_32 = 5 };

static inline void put_raw(message *to, const void *bytes, size_t size) {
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

static inline void put_varint(message *to, uint64_t number) {
  unsigned char bytes[10];
  size_t size = 0;
  for (; number > 127; number >>= 7) bytes[size++] = (unsigned char)(number | 128);
  bytes[size++] = (unsigned char)number;
  put_raw(to, bytes, size);
}

static inline void put_key(message *to, int field, int kind) {
  put_varint(to, (uint64_t)field << 3 | (uint64_t)kind);
}

static inline void put_number(message *to, int field, int64_t number) {
  put_key(to, field, WIRE_VARINT);
  put_varint(to, (uint64_t)number);
}

static inline void put_float(message *to, int field, float number) {
  put_key(to, field, WIRE_32);
  put_raw(to, &number, sizeof number);
}

static inline void put_bytes(message *to, int field, const void *bytes, size_t size) {
  put_key(to, field, WIRE_BYTES);
  put_varint(to, size);
  put_raw(to, bytes, size);
}

static inline void put_text(message *to, int field, const char *text) {
  put_bytes(to, field, text, strlen(text));
}

static inline void message_free(message *m) {
  free(m->bytes);
  *m = (message){0};
}

// These empty `inner`: the first appends its fields, and the second nests it.
static inline void put_fields(message *to, message *inner) {
  to->failed |= inner->failed;
  put_raw(to, inner->bytes, inner->size);
  message_free(inner);
}

static inline void put_message(message *to, int field, message *inner) {
  put_key(to, field, WIRE_BYTES);
  put_varint(to, inner->size);
  put_fields(to, inner);
}
