// Protocol Buffers, read in place. Nothing is read outside a message: damage ends it, gives zeros
// and empty values, and is noted in the file, so that a run of reads needs one check at its end.
#pragma once

#include "graph/limits.h"

typedef struct tw_pb_file {
  bool damaged;
  uint64_t *steps_left; // Bounds the work, since a file may have one part read many times.
} tw_pb_file;

// What is left of a message, or a string. An absent one has null `bytes`.
typedef struct tw_pb {
  const unsigned char *bytes;
  size_t size;
  tw_pb_file *file;
} tw_pb;

typedef enum tw_pb_wire { TW_PB_VARINT, TW_PB_64, TW_PB_BYTES, TW_PB_32 = 5 } tw_pb_wire;

typedef struct tw_pb_field {
  uint64_t number; // 0 if it is absent.
  tw_pb_wire wire;
  uint64_t value; // Of a number.
  tw_pb content;  // Of a message, a string or a packed list.
} tw_pb_field;

// False once the steps have run out.
static inline bool tw_pb_spend(tw_pb_file *file, uint64_t steps) {
  return tw_spend(file->steps_left, steps);
}

// Each takes a field from the front of `message`; false at its end.
bool tw_pb_next(tw_pb *message, tw_pb_field *field);
bool tw_pb_next_child(tw_pb *message, unsigned number, tw_pb *child);

// Of a field that is given twice, the last counts.
tw_pb_field tw_pb_find(tw_pb message, unsigned number);
static inline tw_pb tw_pb_child(tw_pb message, unsigned number) {
  return tw_pb_find(message, number).content;
}
static inline int64_t tw_pb_int(tw_pb message, unsigned number) {
  return (int64_t)tw_pb_find(message, number).value;
}
size_t tw_pb_count(tw_pb message, unsigned number);
bool tw_pb_is(tw_pb string, const char *text);
float tw_pb_float(uint64_t bits);

// A repeated number, packed or not. Start from {message, number, wire}.
typedef struct tw_pb_numbers {
  tw_pb message;
  unsigned number;
  tw_pb_wire wire;
  tw_pb packed;
} tw_pb_numbers;

bool tw_pb_next_number(tw_pb_numbers *numbers, uint64_t *value);
size_t tw_pb_count_numbers(tw_pb_numbers numbers);
