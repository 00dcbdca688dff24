#include "cpu/move/copy.h"

#include <string.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))

// In bytes: a run that is left to memcpy, and a chunk that stays in the cache while it is repeated.
enum { LONG_RUN = 2 << 10, CHUNK_BYTES = 128 << 10 };

// Keeps the axes that have more than one step, in the order of the output.
static int sorted_axes(const tw_move *move, ptrdiff_t size, tw_copy_axis *axes) {
  int rank = 0;
  for (const tw_move_axis *given = move->axes; given < move->axes + move->rank; given++) {
    if (given->count == 1) continue;
    const tw_copy_axis axis = {(ptrdiff_t)given->count, (ptrdiff_t)given->from * size,
                               (ptrdiff_t)given->to * size};
    int at = rank++;
    for (; at && axes[at - 1].to < axis.to; at--) axes[at] = axes[at - 1];
    axes[at] = axis;
  }
  return rank;
}

static int merge_axes(tw_copy_axis *axes, int rank) {
  int kept = 0;
  for (int i = 0; i < rank; i++) {
    tw_copy_axis axis = axes[i];
    if (kept && axes[kept - 1].from == (int64_t)axis.from * axis.count &&
        axes[kept - 1].to == (int64_t)axis.to * axis.count)
      axis.count *= axes[--kept].count;
    axes[kept++] = axis;
  }
  return kept;
}

void tw_copy_plan(const tw_step *step, const tw_move *move, size_t element_size, tw_copy *copy) {
  ptrdiff_t run = (ptrdiff_t)element_size;
  tw_copy_axis *axes = copy->axes;
  copy->source = move->source;
  copy->from = (ptrdiff_t)move->from * run;
  copy->to = (ptrdiff_t)move->to * run;
  int rank = merge_axes(axes, sorted_axes(move, run, axes));
  if (rank && axes[rank - 1].from == run && axes[rank - 1].to == run) run *= axes[--rank].count;
  // The axis along which the source is contiguous joins the output's in the innermost plane.
  for (int i = 0; i < rank - 2; i++) {
    if (axes[i].from != run) continue;
    const tw_copy_axis along = axes[i];
    axes[i] = axes[i + 1];
    axes[i + 1] = along;
  }
  uint64_t runs = 1;
  for (int i = 0; i < rank; i++) runs *= (uint64_t)axes[i].count;
  const size_t run_cycles = (rank < 2 ? 3 : 1) + (size_t)run / 16; // A plane may go in tiles.
  for (; rank < 2; rank++) {
    if (rank) axes[1] = axes[0];
    axes[0] = (tw_copy_axis){1, 0, 0};
  }
  // Threads share the outermost axis that is long enough to cut evenly, or else the longest.
  const size_t tasks = tw_task_count(step, runs * run_cycles);
  int shared = 0;
  for (int i = 1; i < rank && (size_t)axes[shared].count < 16 * tasks; i++)
    if (axes[i].count > axes[shared].count) shared = i;
  copy->shared = shared;
  copy->tasks = runs == 1 ? tasks : tw_min((size_t)axes[shared].count, tasks);
  copy->rank = rank;
  copy->run = (size_t)run;
}

ALWAYS_INLINE void rows_of(char *to, const char *from, tw_copy_axis rows, size_t run) {
#pragma GCC unroll 4
  for (ptrdiff_t i = 0; i < rows.count; i++)
    tw_copy_bytes(to + i * rows.to, from + i * rows.from, run);
}

// Writes the first run, and then doubles what has been written, while that stays in the cache.
static void repeat(char *to, const char *from, size_t run, size_t total) {
  size_t same = 1;
  while (same < run && from[same] == from[0]) same++;
  if (same == run) {
    memset(to, from[0], total);
    return;
  }
  if (run > CHUNK_BYTES) {
    for (size_t at = 0; at < run; at += CHUNK_BYTES)
      for (size_t done = 0; done < total; done += run)
        memcpy(to + done + at, done ? to + at : from + at, tw_min(CHUNK_BYTES, run - at));
    return;
  }
  memcpy(to, from, run);
  for (size_t done = run; done < total; done += run) {
    if (done <= CHUNK_BYTES) run = done;
    memcpy(to + done, to, tw_min(run, total - done));
  }
}

void tw_copy_rows(void *to, const void *from, tw_copy_axis rows, size_t run) {
  if (rows.from == 0 && rows.to == (ptrdiff_t)run &&
      (rows.count >= 8 || (rows.count && run > LONG_RUN))) {
    repeat(to, from, run, run * (size_t)rows.count);
    return;
  }
  switch (run) {
  case 1: rows_of(to, from, rows, 1); break;
  case 2: rows_of(to, from, rows, 2); break;
  case 4: rows_of(to, from, rows, 4); break;
  case 8: rows_of(to, from, rows, 8); break;
  case 64: rows_of(to, from, rows, 64); break;
  default: rows_of(to, from, rows, run);
  }
}

static void fill_rows(const tw_plane_routines *routines, char *to, const char *from,
                      tw_copy_axis rows, size_t size, size_t count) {
  if (size * count < CHUNK_BYTES)
    routines->fill(to, from, rows, count);
  else
    for (ptrdiff_t y = 0; y < rows.count; y++)
      repeat(to + y * rows.to, from + y * rows.from, size, size * count);
}

void tw_fill(const tw_isa *isa, void *to, const void *value, size_t size, size_t count) {
  fill_rows(tw_planes_of(isa, size), to, value, (tw_copy_axis){1}, size, count);
}

// A plane whose source is contiguous `down` and whose output is contiguous `across`, with one of
// the two shorter than a tile. Tiles run over into the next lines, so the last few are left. Gives
// how many steps of the longer axis are done.
static ptrdiff_t transpose_thin(const tw_plane_routines *routines, char *to, const char *from,
                                tw_copy_axis down, tw_copy_axis across) {
  const ptrdiff_t size = down.from, side = TW_TILE_BYTES / size;
  tw_copy_axis *longer = down.count < side ? &across : &down;
  const bool is_dense =
      down.count < side ? across.from >= down.count * size : down.to == across.count * size;
  if (size > 2 || !is_dense || longer->count < 2 * side) return 0;
  longer->count -= side;
  routines->transpose(to, from, down, across);
  return longer->count;
}

// Whether the plane is a few lines that are to be interleaved, or the reverse. If so it is copied.
static bool copy_lines(const tw_plane_routines *routines, char *to, const char *from,
                       tw_copy_axis down, tw_copy_axis across) {
  const ptrdiff_t size = down.from;
  if (across.count <= TW_MOST_LINES && down.to == across.count * size &&
      down.count * size >= TW_LINE_BYTES) {
    const char *lines[TW_MOST_LINES];
    for (ptrdiff_t i = 0; i < across.count; i++) lines[i] = from + i * across.from;
    routines->interleave(to, lines, (size_t)across.count, (size_t)down.count);
    return true;
  }
  if (down.count > TW_MOST_LINES || across.from != down.count * size ||
      across.count * size < TW_LINE_BYTES)
    return false;
  char *lines[TW_MOST_LINES];
  for (ptrdiff_t i = 0; i < down.count; i++) lines[i] = to + i * down.to;
  routines->separate(lines, from, (size_t)down.count, (size_t)across.count);
  return true;
}

// Takes every second, third or fourth element, by separating the lines and dropping the others.
// The last element has no others after it.
static void copy_sparse_row(const tw_plane_routines *routines, char *to, const char *from,
                            tw_copy_axis row) {
  enum { PIECE = 1024 };
  _Alignas(TW_LINE_BYTES) char dropped[TW_MOST_LINES - 1][PIECE + TW_LINE_BYTES];
  const size_t size = (size_t)row.to, lines = (size_t)row.from >> __builtin_ctz((unsigned)size),
               bytes = (size_t)(row.count - 1) * size;
  for (size_t at = 0, piece; at < bytes; at += piece) {
    piece = bytes - at < PIECE + TW_LINE_BYTES ? bytes - at : PIECE;
    routines->separate((char *[]){to + at, dropped[0], dropped[1], dropped[2]}, from + at * lines,
                       lines, piece >> __builtin_ctz((unsigned)size));
  }
  tw_copy_bytes(to + bytes, from + bytes * lines, size);
}

// The longer loop goes inside, a chunk at a time.
static void copy_short_rows(char *to, const char *from, tw_copy_axis down, tw_copy_axis across,
                            size_t run) {
  enum { ROWS = 128 };
  for (ptrdiff_t y = 0; y < down.count; y += ROWS) {
    const tw_copy_axis part = {tw_clamp(down.count - y, 0, ROWS), down.from, down.to};
    for (ptrdiff_t x = 0; x < across.count; x++)
      tw_copy_rows(to + y * down.to + x * across.to, from + y * down.from + x * across.from, part,
                   run);
  }
}

void tw_copy_plane(const tw_isa *isa, void *output, const void *source, tw_copy_axis down,
                   tw_copy_axis across, size_t run) {
  const ptrdiff_t size = (ptrdiff_t)run;
  char *to = output;
  const char *from = source;
  const tw_plane_routines *routines = across.to == size ? tw_planes_of(isa, run) : NULL;
  if (routines && down.from == size && down.count > 1 && across.count > 1) {
    if (copy_lines(routines, to, from, down, across)) return;
    if (across.from && down.count * size >= TW_TILE_BYTES && across.count * size >= TW_TILE_BYTES) {
      routines->transpose(to, from, down, across);
      return;
    }
    const ptrdiff_t done = across.from ? transpose_thin(routines, to, from, down, across) : 0;
    tw_copy_axis *longer = down.count < across.count ? &across : &down;
    to += done * longer->to;
    from += done * longer->from;
    longer->count -= done;
  }
  if (routines && across.from == 0)
    fill_rows(routines, to, from, down, run, (size_t)across.count);
  else if (routines && across.from == -size && across.count * size >= TW_LINE_BYTES)
    for (ptrdiff_t y = 0; y < down.count; y++)
      routines->reverse(to + y * down.to, from + y * down.from, (size_t)across.count);
  else if (routines && across.count * size >= (ptrdiff_t)2 * TW_LINE_BYTES && across.from > size &&
           across.from <= TW_MOST_LINES * size && !(across.from & (size - 1)))
    for (ptrdiff_t y = 0; y < down.count; y++)
      copy_sparse_row(routines, to + y * down.to, from + y * down.from, across);
  else if (run >= TW_LINE_BYTES && run <= LONG_RUN)
    for (ptrdiff_t y = 0; y < down.count; y++)
      isa->planes->copy_runs(to + y * down.to, from + y * down.from, across, run);
  else if (across.count < 8 && down.count > across.count && run < LONG_RUN)
    copy_short_rows(to, from, down, across, run);
  else
    for (ptrdiff_t y = 0; y < down.count; y++)
      tw_copy_rows(to + y * down.to, from + y * down.from, across, run);
}

static void copy_block(const tw_isa *isa, char *to, const char *from, const tw_copy_axis *axes,
                       int rank, size_t run) {
  enum { SMALL_PLANE = 16 };
  if (rank == 2)
    tw_copy_plane(isa, to, from, axes[0], axes[1], run);
  else if (rank == 3 && axes[1].count * axes[2].count <= SMALL_PLANE && run < TW_LINE_BYTES &&
           axes[0].count > axes[1].count)
    for (ptrdiff_t i = 0; i < axes[1].count; i++)
      tw_copy_plane(isa, to + i * axes[1].to, from + i * axes[1].from, axes[0], axes[2], run);
  else
    for (ptrdiff_t i = 0; i < axes->count; i++)
      copy_block(isa, to + i * axes->to, from + i * axes->from, axes + 1, rank - 1, run);
}

typedef struct work {
  const tw_isa *isa;
  const tw_copy *copy;
  char *to;
  const char *from;
} work;

static void copy_part(const void *context, size_t index, size_t worker) {
  (void)worker;
  const work *w = context;
  const tw_copy *copy = w->copy;
  tw_copy_axis axes[TW_MOVE_RANK], *part = &axes[copy->shared];
  memcpy(axes, copy->axes, sizeof axes);
  const ptrdiff_t start = (ptrdiff_t)tw_part((size_t)part->count, copy->tasks, index);
  part->count = (ptrdiff_t)tw_part((size_t)part->count, copy->tasks, index + 1) - start;
  copy_block(w->isa, w->to + start * part->to, w->from + start * part->from, axes, copy->rank,
             copy->run);
}

void tw_copy_run(const tw_step *step, const tw_copy *copy, void *to, const void *from) {
  const work w = {.isa = step->isa,
                  .copy = copy,
                  .to = (char *)to + copy->to,
                  .from = (const char *)from + copy->from};
  if (copy->axes[1].count == 1 && copy->tasks > 1)
    tw_copy_in_parallel(step->pool, w.to, w.from, copy->run);
  else if (copy->axes[1].count == 1)
    tw_copy_bytes(w.to, w.from, copy->run);
  else if (copy->tasks > 1)
    tw_parallel_for(step->pool, copy->tasks, copy_part, &w);
  else
    copy_block(w.isa, w.to, w.from, copy->axes, copy->rank, copy->run);
}

typedef struct plain_copy {
  char *to;
  const char *from;
  size_t bytes, parts;
} plain_copy;

static void copy_plain_part(const void *context, size_t index, size_t worker) {
  (void)worker;
  const plain_copy *c = context;
  const size_t first = tw_part(c->bytes, c->parts, index);
  memcpy(c->to + first, c->from + first, tw_part(c->bytes, c->parts, index + 1) - first);
}

void tw_copy_in_parallel(tw_pool *pool, void *to, const void *from, size_t bytes) {
  enum { LEAST_PART = 256 << 10 };
  if (bytes <= LEAST_PART) {
    tw_copy_bytes(to, from, bytes);
    return;
  }
  const plain_copy copy = {.to = to,
                           .from = from,
                           .bytes = bytes,
                           .parts = tw_min(tw_div_up(bytes, LEAST_PART), tw_pool_size(pool))};
  tw_parallel_for(pool, copy.parts, copy_plain_part, &copy);
}
