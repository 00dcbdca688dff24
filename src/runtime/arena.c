// Largest first, each into the tightest gap among the blocks that live beside it. That is
// quadratic, so a long graph is taken a window at a time, and where very many blocks live at once
// the later ones go above them all.
#include "runtime/arena.h"

#include "base/arith.h"

enum { WINDOW = 384, MOST_ALIVE = 1024 };

static size_t end_of(const tw_block *block) { return tw_size_add(block->offset, block->size); }

// `placed` is in order of offset.
static size_t best_offset(const tw_block *block, tw_block *const *placed, size_t count,
                          size_t lowest) {
  size_t free_from = lowest, best = 0, best_gap = SIZE_MAX;
  for (size_t i = 0; i < count; i++) {
    const tw_block *other = placed[i];
    if (other->last < block->first || other->first > block->last) continue;
    const size_t gap = other->offset > free_from ? other->offset - free_from : 0;
    if (gap >= block->size && gap < best_gap) {
      best = free_from;
      best_gap = gap;
    }
    free_from = tw_max(free_from, end_of(other));
  }
  return best_gap == SIZE_MAX ? free_from : best;
}

static void sort_by_size(tw_block *blocks, size_t count, tw_block **sorted) {
  for (size_t i = 0; i < count; i++) {
    size_t place = i;
    for (; place > 0 && sorted[place - 1]->size < blocks[i].size; place--)
      sorted[place] = sorted[place - 1];
    sorted[place] = &blocks[i];
  }
}

size_t tw_place_blocks(tw_block *blocks, size_t count, tw_block **workspace) {
  tw_block **placed = workspace, **waiting = workspace + count;
  size_t size = 0, lowest = 0, placed_count = 0;
  for (size_t start = 0; start < count; start += WINDOW) {
    size_t alive = 0;
    for (size_t i = 0; i < placed_count; i++)
      if (placed[i]->last >= blocks[start].first) placed[alive++] = placed[i];
    if (alive > MOST_ALIVE) lowest = size;
    placed_count = alive > MOST_ALIVE ? 0 : alive;
    const size_t window = tw_min(WINDOW, count - start);
    sort_by_size(blocks + start, window, waiting);
    for (size_t i = 0; i < window; i++) {
      tw_block *block = waiting[i];
      block->offset = best_offset(block, placed, placed_count, lowest);
      size = tw_max(size, end_of(block));
      size_t place = placed_count++;
      for (; place > 0 && placed[place - 1]->offset > block->offset; place--)
        placed[place] = placed[place - 1];
      placed[place] = block;
    }
  }
  return size;
}
