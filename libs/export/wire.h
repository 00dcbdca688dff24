// Writing protobuf fields.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// All zero is an empty message. Running out of memory sticks, and spreads to what it is put in.
typedef struct message {
  unsigned char *bytes;
  size_t size, capacity;
  bool failed;
} message;

void put_number(message *to, int field, int64_t number);
void put_float(message *to, int field, float number);
void put_bytes(message *to, int field, const void *bytes, size_t size);
void put_text(message *to, int field, const char *text);
// These empty `inner`: the first nests it, and the second appends its fields.
void put_message(message *to, int field, message *inner);
void put_fields(message *to, message *inner);
void message_free(message *m);
