#include "train/files/prefix.h"

#include <string.h>

enum { HEADER = 8, FILE_ALIGNMENT = 64, DATA_ALIGNMENT = 16 };

twite_status tr_prefix_begin(tr_prefix *p, tw_mapping old, size_t room, tw_region *region,
                             twite_error *error) {
  room = tw_round_up(tw_size_add(room, 2 * FILE_ALIGNMENT), FILE_ALIGNMENT);
  if (tw_size_add(room, old.size) > INT32_MAX)
    return tw_fail(error, TWITE_LIMIT, "the file would be over 2 GiB");
  *p = (tr_prefix){.bytes = tw_region_block(region, room + old.size), .room = room, .start = room};
  if (!p->bytes) return tw_no_memory(error);
  memset(p->bytes, 0, room);
  p->old = (tw_fb){memcpy(p->bytes + room, old.bytes, old.size), old.size};
  return TWITE_OK;
}

// Room for `size` bytes, of which those from `lead` on are aligned. 0 if it has run out.
static tr_at take(tr_prefix *p, size_t size, size_t lead, size_t alignment) {
  p->is_full |= p->start < tw_size_add(size, alignment + FILE_ALIGNMENT + HEADER);
  if (p->is_full) return 0;
  return p->start = (p->start - size + lead) / alignment * alignment - lead;
}

static void put(const tr_prefix *p, size_t at, uint64_t value, size_t size) {
  memcpy(p->bytes + at, &value, size);
}

twite_status tr_prefix_end(tr_prefix *p, tr_at root, tw_mapping *file, twite_error *error) {
  TW_TRY(tw_fb_intact(&p->old, error));
  if (p->is_full) return tw_no_memory(error);
  const size_t start = p->start = (p->start - HEADER) / FILE_ALIGNMENT * FILE_ALIGNMENT;
  put(p, start, root - start, 4);
  memcpy(p->bytes + start + 4, p->old.bytes + 4, 4);
  *file = (tw_mapping){p->bytes + start, p->room - start + p->old.size};
  return TWITE_OK;
}

// There is a zero byte after it, as a string needs.
tr_at tr_put_vector(tr_prefix *p, const void *items, size_t count, size_t size) {
  const tr_at at = take(p, 4 + count * size + 1, 4, DATA_ALIGNMENT);
  if (!at) return 0;
  put(p, at, count, 4);
  if (items) memcpy(p->bytes + at + 4, items, count * size);
  return at;
}

tr_at tr_put_text(tr_prefix *p, const char *text) {
  return tr_put_vector(p, text, strlen(text), 1);
}

tr_at tr_put_tables(tr_prefix *p, const tr_at *tables, size_t count) {
  const tr_at at = tr_put_vector(p, NULL, count, 4);
  for (size_t i = 0; at && i < count; i++) put(p, at + 4 + 4 * i, tables[i] - (at + 4 + 4 * i), 4);
  return at;
}

// Each field gets eight bytes, which aligns them all. The vtable goes just before the table.
tr_at tr_put_table(tr_prefix *p, const tr_field *fields, size_t count) {
  const size_t vtable_size = 4 + 2 * count, lead = tw_round_up(vtable_size, 8),
               size = 8 + 8 * count;
  const tr_at vtable = take(p, lead + size, 0, 8), table = vtable + lead;
  if (!vtable) return 0;
  put(p, vtable, vtable_size, 2);
  put(p, vtable + 2, size, 2);
  put(p, table, lead, 4);
  for (size_t slot = 0; slot < count; slot++) {
    const tr_field f = fields[slot];
    const size_t offset = 8 + 8 * slot;
    if (!f.size && !f.value) continue;
    put(p, vtable + 4 + 2 * slot, offset, 2);
    put(p, table + offset, f.size ? f.value : f.value - (table + offset), f.size ? f.size : 4);
  }
  return table;
}

tr_at tr_old_list(const tr_prefix *p, tw_fb_table table, size_t slot) {
  const tw_fb_vector list = tw_fb_list(table, slot, 1);
  return list.items ? (size_t)(list.items - p->bytes) - 4 : 0;
}

tr_list tr_old_tables(const tr_prefix *p, tw_fb_vector old, size_t more, tw_region *scratch) {
  const tr_list list = {TW_NEW(scratch, tr_at, old.count + more), old.count};
  for (size_t i = 0; list.tables && i < old.count; i++)
    list.tables[i] = p->room + tw_fb_table_at(old, i).position;
  return list;
}
