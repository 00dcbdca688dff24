// An operator's attributes by name: the members of its struct, as delegates and the ONNX writer see
// them. docs/operations.md is checked against these lists.
#pragma once

#include "graph/shape.h"

#include <twite/extend.h>

enum { TW_MAX_ATTRIBUTES = 24 };
enum tw_field_kind { TW_FLAG, TW_INT, TW_BITS, TW_FLOAT, TW_AXES, TW_WORD };

typedef struct tw_field {
  const char *name;
  const char *words; // For an enum: its values' names, each ended by a NUL.
  uint16_t offset;
  uint16_t count_offset; // Of an int that gives the array's length, where `count` is 0.
  uint8_t kind, count;
} tw_field;

// Each macro describes a member of the struct `type`.
// clang-format off
#define TW_MEMBER(type, title, member) .name = (title), .offset = offsetof(type, member), \
  .kind = _Generic(((type *)0)->member, bool: TW_FLAG, int: TW_INT, unsigned: TW_BITS, \
                   float: TW_FLOAT, tw_shape: TW_AXES)
#define TW_FIELD(type, member) {TW_MEMBER(type, #member, member), .count = 1}
#define TW_ARRAY(type, title, first, length) {TW_MEMBER(type, title, first), .count = (length)}
#define TW_CHOICE(type, title, member, names) \
  {.name = (title), .words = (names), .offset = offsetof(type, member), .kind = TW_WORD, .count = 1}
// clang-format on
// Defines a list for an operator's row. One with no name ends it.
#define TW_FIELDS(list, ...) static const tw_field list[] = {__VA_ARGS__, {0}}
extern const tw_field tw_no_fields[];

// Reads those that are not all zero from `attrs`, and returns how many there are.
size_t tw_read_fields(const tw_field *fields, const void *attrs, twite_attribute *list);
