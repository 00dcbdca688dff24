// Changes a FlatBuffer by writing new tables in front of a copy of it. Offsets only lead forwards,
// so the new tables can use any of the old ones, and what is not changed need not be understood.
#pragma once

#include "base/memory.h"
#include "base/os/files.h"
#include "formats/wire/flatbuffer.h"

typedef struct tr_prefix {
  unsigned char *bytes;
  size_t room, start; // The old file lies after `room` bytes, of which those from `start` are used.
  tw_fb old;          // The copy, which may be written to in place.
  bool is_full;
} tr_prefix;

typedef size_t tr_at; // An object's place in `bytes`; 0 for none.

// A number of `size` bytes, or with a size of 0 a tr_at. The order of a table's fields is its
// slots'.
typedef struct tr_field {
  size_t size;
  uint64_t value;
} tr_field;
#define TR_AT(place) ((tr_field){0, place})
#define TR_NUMBER(size, value) ((tr_field){size, (uint64_t)(value)})

twite_status tr_prefix_begin(tr_prefix *prefix, tw_mapping old, size_t room, tw_region *region,
                             twite_error *error);
// Gives the whole new file, which keeps the old one's identifier.
twite_status tr_prefix_end(tr_prefix *prefix, tr_at root, tw_mapping *file, twite_error *error);

tr_at tr_put_vector(tr_prefix *prefix, const void *items, size_t count, size_t size);
tr_at tr_put_text(tr_prefix *prefix, const char *text);
tr_at tr_put_tables(tr_prefix *prefix, const tr_at *tables, size_t count);
tr_at tr_put_table(tr_prefix *prefix, const tr_field *fields, size_t count);
// TR_TABLE(prefix, [SLOT] = TR_AT(name), ...)
#define TR_TABLE(prefix, ...)                                                                      \
  tr_put_table(prefix, (const tr_field[]){__VA_ARGS__},                                            \
               TW_LENGTH(((const tr_field[]){__VA_ARGS__})))
#define TR_INTS(prefix, ...)                                                                       \
  tr_put_vector(prefix, (const int32_t[]){__VA_ARGS__},                                            \
                TW_LENGTH(((const int32_t[]){__VA_ARGS__})), 4)

// A vector or a string of an old table.
tr_at tr_old_list(const tr_prefix *prefix, tw_fb_table table, size_t slot);

// A vector of tables that is being made.
typedef struct tr_list {
  tr_at *tables;
  size_t count;
} tr_list;
// The tables of an old vector, with room for `more`. Null `tables` if there is no memory.
tr_list tr_old_tables(const tr_prefix *prefix, tw_fb_vector old, size_t more, tw_region *scratch);
static inline int32_t tr_append(tr_list *list, tr_at table) {
  list->tables[list->count] = table;
  return (int32_t)list->count++;
}

// ---- cut.c: for the formats in which each operator lists its tensors by number.

typedef struct tr_flat_graph {
  tw_fb_vector operators, inputs, outputs;
  size_t tensor_count, input_slot, output_slot;
  bool (*is_product)(const void *context, tw_fb_table table);
  const void *context;
} tr_flat_graph;

typedef struct tr_cut {
  int32_t features, output; // The tensors that the last layer takes and gives.
  bool *is_kept;            // By operator: something needs it once that layer is gone.
  size_t place;             // Of the operator that gave the output.
} tr_cut;

twite_status tr_find_cut(const tr_flat_graph *graph, size_t output, tw_region *scratch, tr_cut *cut,
                         twite_error *error);
// The old operators that are kept, with the new layer's in their place.
tr_list tr_join_operators(const tr_prefix *prefix, const tr_flat_graph *graph, const tr_cut *cut,
                          const tr_list *added, tw_region *scratch);
