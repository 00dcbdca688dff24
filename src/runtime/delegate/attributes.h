// The operators' public form: their attributes by name. docs/operations.md is checked against it.
#pragma once

#include "graph/graph.h"

#include <twite/extend.h>

enum { TW_MAX_ATTRIBUTES = 24 };

typedef struct tw_field {
  const char *name;
  uint16_t offset;
  uint8_t kind, count;
  const char *words; // Of an enum, each ended by a NUL.
} tw_field;

typedef struct tw_family {
  const char *operators;  // Their names, parted by spaces.
  const tw_field *fields; // Ended by one with no name.
  int window;             // The offset of their tw_window, or -1.
} tw_family;

extern const tw_family tw_families[]; // Ended by one with no operators.
extern const tw_field tw_window_fields[];

// Null for an operator that has no public form.
const tw_family *tw_family_of(const tw_op *op);
// Returns how many there are. With `has_shapes`, after the shape rule, it adds those that follow
// from the shapes.
size_t tw_attributes(const tw_node *node, bool has_shapes, twite_attribute list[TW_MAX_ATTRIBUTES]);
