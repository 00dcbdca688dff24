// Gives each buffer its offset. The runtime's planner goes first; then a few orders that let
// outputs overlap their inputs try to do better.
#include "generator.h"

#include "runtime/arena.h"

#include <stdlib.h>

enum { MOST_TO_OVERLAP = 1024, OVERREAD = 3 }; // Kernels may read a word where a byte is left.

typedef struct item {
  cg_buffer *buffer;  // Null for the scratch that a band's steps share.
  size_t first, last; // Bands.
  int64_t size, offset;
  bool is_placed;
} item;

// The offsets, from `low` to `high` with neither included, that an item may not take.
typedef struct zone {
  int64_t low, high;
} zone;

static int64_t lead_between(const cg *g, const item *in, const item *out) {
  for (size_t i = 0; in->last == out->first && i < g->overlap_count; i++)
    if (g->overlaps[i].in == in->buffer && g->overlaps[i].out == out->buffer)
      return (int64_t)g->overlaps[i].lead;
  return out->size;
}

// The offset that widens the span of what is placed by least. It may be negative.
static void place_item(const cg *g, item *next, const item *items, size_t count, zone *zones,
                       zone *span, bool goes_high) {
  size_t zone_count = 0;
  for (const item *other = items; other < items + count; other++)
    if (other->is_placed && other->first <= next->last && other->last >= next->first)
      zones[zone_count++] = (zone){other->offset - lead_between(g, other, next),
                                   other->offset + lead_between(g, next, other)};
  zone best = {0, INT64_MAX};
  for (size_t c = 0; c < 2 * zone_count + 2; c++) {
    const zone ends =
        c / 2 < zone_count ? zones[c / 2] : (zone){span->low, span->high - next->size};
    const int64_t offset = c % 2 ? ends.high : ends.low, end = offset + next->size;
    const zone wider = {offset < span->low ? offset : span->low,
                        end > span->high ? end : span->high};
    const int64_t growth = (wider.high - wider.low) - (best.high - best.low);
    if (growth > 0 || (growth == 0 && goes_high != (offset > next->offset))) continue;
    size_t z = 0;
    while (z < zone_count && (offset <= zones[z].low || offset >= zones[z].high)) z++;
    if (z < zone_count) continue;
    best = wider;
    next->offset = offset;
  }
  *span = best;
  next->is_placed = true;
}

static int earlier_first(const void *a, const void *b) {
  const item *x = *(item *const *)a, *y = *(item *const *)b;
  return x->first != y->first ? (x->first < y->first ? -1 : 1) : (x > y) - (x < y);
}

static int later_first(const void *a, const void *b) { return earlier_first(b, a); }

static int larger_first(const void *a, const void *b) {
  const item *x = *(item *const *)a, *y = *(item *const *)b;
  return x->size != y->size ? (x->size > y->size ? -1 : 1) : earlier_first(a, b);
}

static void keep_offsets(cg *g, const item *items, size_t count, int64_t lowest) {
  for (const item *it = items; it < items + count; it++) {
    const size_t offset = g->state_bytes + (size_t)(it->offset - lowest);
    if (it->buffer) it->buffer->offset = offset;
    for (size_t s = g->bands[it->first].first; !it->buffer && s <= g->bands[it->first].last; s++)
      g->steps[s]->scratch.offset = offset;
  }
}

static size_t place_apart(cg *g, item *items, item **order, size_t count) {
  tw_block *blocks = CG_NEW(g, tw_block, count);
  qsort((void *)order, count, sizeof(item *), earlier_first);
  for (size_t i = 0; i < count; i++)
    blocks[i] = (tw_block){(size_t)order[i]->size, order[i]->first, order[i]->last};
  const size_t size = tw_place_blocks(blocks, count, CG_NEW(g, tw_block *, 2 * count));
  for (size_t i = 0; i < count; i++) order[i]->offset = (int64_t)blocks[i].offset;
  keep_offsets(g, items, count, 0);
  return size;
}

static size_t list_items(cg *g, item *items) {
  size_t *band_of = CG_NEW(g, size_t, g->step_count + 1), count = 0;
  band_of[g->step_count] = g->band_count;
  for (size_t b = 0; b < g->band_count; b++) {
    size_t scratch = 0;
    for (size_t s = g->bands[b].first; s <= g->bands[b].last; s++) {
      band_of[s] = b;
      scratch = tw_max(scratch, g->steps[s]->scratch.bytes);
    }
    if (scratch) items[count++] = (item){NULL, b, b, (int64_t)tw_round_up(scratch, CG_ALIGNMENT)};
  }
  for (size_t i = 0; i < g->buffer_count; i++) {
    cg_buffer *buffer = g->buffers[i];
    const size_t size =
        tw_round_up(buffer->ring_rows ? buffer->ring_bytes : buffer->bytes, CG_ALIGNMENT);
    if (buffer->is_used && size)
      items[count++] = (item){buffer, band_of[buffer->first], band_of[buffer->last], (int64_t)size};
  }
  return count;
}

void cg_place(cg *g) {
  for (size_t i = 0; i < g->variable_count; i++) {
    g->variables[i].buffer.offset = g->state_bytes;
    g->state_bytes += tw_round_up(g->variables[i].buffer.bytes, CG_ALIGNMENT);
  }
  item *items = CG_NEW(g, item, g->buffer_count + g->band_count);
  const size_t count = list_items(g, items);
  item **order = CG_NEW(g, item *, count);
  zone *zones = CG_NEW(g, zone, count);
  for (size_t i = 0; i < count; i++) order[i] = &items[i];
  size_t size = place_apart(g, items, order, count), least = 0;
  for (size_t b = 0; b < g->band_count; b++) least = tw_max(least, g->bands[b].bytes);

  int (*const orders[])(const void *, const void *) = {larger_first, earlier_first, later_first};
  for (size_t way = 0; way < 4 * TW_LENGTH(orders) && count <= MOST_TO_OVERLAP; way++) {
    // Half of the ways start with all the room that the fullest band needs anyway.
    zone span = {0, way & 2 ? (int64_t)tw_round_up(least, CG_ALIGNMENT) : 0};
    qsort((void *)order, count, sizeof(item *), orders[way / 4]);
    for (size_t i = 0; i < count; i++) items[i].is_placed = false;
    for (size_t i = 0; i < count; i++) place_item(g, order[i], items, count, zones, &span, way & 1);
    if ((size_t)(span.high - span.low) >= size) continue;
    size = (size_t)(span.high - span.low);
    keep_offsets(g, items, count, span.low);
  }
  g->arena_bytes = tw_round_up(tw_size_add(g->state_bytes + OVERREAD, size), CG_ALIGNMENT);
  if (g->arena_bytes > CG_MOST_BYTES)
    cg_fail(g, TWITE_LIMIT, "its arena would be over the limit of %d bytes", CG_MOST_BYTES);
}
