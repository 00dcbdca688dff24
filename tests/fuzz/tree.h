// A model file of any format as a tree of parts, which can be changed and written out well-formed.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// What a field holds. A capital letter is a record, whose fields a `layout` lists.
enum {
  IGNORED = '.',
  // Numbers.
  NUMBER = 'n',
  REAL = 'x',
  TYPE = 't',     // The format's code for a tensor's type.
  OPERATOR = 'o', // The same for an operator.
  EXTENT = 'e',
  // Lists.
  TEXT = 's',
  BYTES = 'b',
  SHORTS = 'h',
  INTS = 'i',
  LONGS = 'l',
  REALS = 'f',
  SHAPE = 'd',
};

typedef struct layout {
  char kind;
  const char *fields; // The kind of each slot, or of each field number, from 0.
  bool repeats;       // Its parent holds a list of them.
  int tag;            // If not 0, it applies only where the slot before it holds this.
} layout;

typedef struct format {
  const char *identifier; // A FlatBuffer's. Null for Protocol Buffers.
  const layout *layouts;  // The root's comes first.
} format;

extern const format tflite_format, circle_format, ms_format, onnx_format;

// A list of records is a run of parts with the same slot.
typedef struct part {
  char kind;
  unsigned slot;
  uint64_t number;
  unsigned char *items; // A list's, of `width` bytes each.
  size_t count, width;
  const layout *layout; // A record's.
  struct part *first, *next;
} part;

// layouts.c
const format *format_of(const uint8_t *bytes, size_t size);
const layout *find_layout(const format *in, char kind, uint64_t tag);

// tree.c. Trees live in one fixed store. If that fills up, what is written from them is refused.
void clear_trees(void);
bool trees_are_whole(void);
bool is_record(char kind);
bool is_number(char kind);
part *add_part(const format *in, part *record, unsigned slot); // Empty, and last of its slot.
part *copy_part(const part *original);
void insert_part(part *record, part *field);
void remove_part(part *record, const part *field);
part *field_at(const part *record, unsigned slot, size_t index); // Null if there is none.
// New items repeat the old ones.
void set_count(part *list, size_t count);
void set_items(part *list, const void *items, size_t count);
int64_t item_at(const part *list, size_t index);
void set_item(part *list, size_t index, uint64_t value);

// wire.c. Reading keeps what it can of a damaged file. Writing gives 0 if there is no room.
part *read_tree(const format *in, const uint8_t *bytes, size_t size);
size_t write_tree(const format *in, const part *root, uint8_t *bytes, size_t room);

// repair.c: gives each constant as many bytes as its shape and type need.
void repair_constants(const format *in, part *root);
