// A bounds-checked, zero-copy view of a FlatBuffer. A read outside the bytes gives the default or
// nothing, and marks the file as damaged; the reader looks at that mark before it trusts a result.
#pragma once

#include "base/error.h"

typedef struct tw_fb {
  const unsigned char *bytes;
  size_t size;
  bool damaged;
  // Optional. Bounds the work, since many offsets may lead to one part. Running out is damage.
  uint64_t *steps_left;
} tw_fb;

// An absent table has position 0, and gives the default for every field.
typedef struct tw_fb_table {
  tw_fb *file;
  size_t position, vtable, slots;
  uint32_t *slots_read; // Optional. Each read of a field sets the bit of its slot here.
} tw_fb_table;

// An absent vector has a null `items` and no count. Items may be unaligned.
typedef struct tw_fb_vector {
  tw_fb *file;
  const unsigned char *items;
  size_t count, item_size;
} tw_fb_vector;

// Each read takes a step. This is for other work; false if the file has been marked.
bool tw_fb_spend(tw_fb *file, uint64_t steps);

tw_fb_table tw_fb_root(tw_fb *file);
// Fails if the file has been marked.
twite_status tw_fb_intact(const tw_fb *file, twite_error *error);

// Fields go by slot, counted from 0. A union takes two: its tag, a u8, and then its table.
uint64_t tw_fb_position(tw_fb_table table, size_t slot);          // In the file; 0 if it is absent.
uint8_t tw_fb_u8(tw_fb_table table, size_t slot, uint8_t absent); // Bools and enums too.
int32_t tw_fb_i32(tw_fb_table table, size_t slot, int32_t absent);
int64_t tw_fb_i64(tw_fb_table table, size_t slot, int64_t absent);
float tw_fb_f32(tw_fb_table table, size_t slot, float absent);
tw_fb_table tw_fb_child(tw_fb_table table, size_t slot);
const char *tw_fb_text(tw_fb_table table, size_t slot); // In the file; "" if it is absent.
// A vector of tables has 4-byte items.
tw_fb_vector tw_fb_list(tw_fb_table table, size_t slot, size_t item_size);

// Sets of slots, each of which is under 32.
#define TW_FB_SLOT(slot) (UINT32_C(1) << (slot))
#define TW_FB_FIRST(count) (TW_FB_SLOT(count) - 1)
// A field that a reader does not know may change what the file means. This refuses the table,
// called `name` in the message, if it holds any field that is neither `known` nor in `slots_read`.
twite_status tw_fb_check_fields(tw_fb_table table, const char *name, uint32_t known,
                                twite_error *error);

// An index past the end marks the file as damaged.
int64_t tw_fb_int_at(tw_fb_vector vector, size_t index);   // Signed, of the vector's item size.
uint64_t tw_fb_uint_at(tw_fb_vector vector, size_t index); // Unsigned.
float tw_fb_f32_at(tw_fb_vector vector, size_t index);
tw_fb_table tw_fb_table_at(tw_fb_vector vector, size_t index);
tw_fb_vector tw_fb_bytes_at(tw_fb_vector vector, size_t index); // Of a vector of strings.

// Bytes that the file gives by offset and size.
tw_fb_vector tw_fb_range(tw_fb *file, uint64_t offset, uint64_t size);
