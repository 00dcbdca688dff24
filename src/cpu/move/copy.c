#include "cpu/move/copy.h"

#include <string.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum { TILE_BYTES = 16, STRIP = 64 };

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
  const size_t outermost = rank ? (size_t)axes[0].count : 1;
  const size_t run_cycles = (rank < 2 ? 3 : 1) + (size_t)run / 16; // A plane may go in tiles.
  copy->tasks = tw_min(outermost, tw_task_count(step, runs * run_cycles));
  for (; rank < 2; rank++) {
    if (rank) axes[1] = axes[0];
    axes[0] = (tw_copy_axis){1, 0, 0};
  }
  copy->rank = rank;
  copy->run = (size_t)run;
}

ALWAYS_INLINE void rows_of(char *to, const char *from, tw_copy_axis rows, size_t run) {
  for (ptrdiff_t i = 0; i < rows.count; i++)
    tw_copy_bytes(to + i * rows.to, from + i * rows.from, run);
}

// Writes the first run, and then doubles what has been written.
static void repeat(char *to, const char *from, size_t run, size_t total) {
  size_t same = 1;
  while (same < run && from[same] == from[0]) same++;
  if (same == run) {
    memset(to, from[0], total);
    return;
  }
  memcpy(to, from, run);
  for (size_t done = run; done < total; done *= 2)
    memcpy(to + done, to, tw_min(done, total - done));
}

void tw_copy_rows(void *to, const void *from, tw_copy_axis rows, size_t run) {
  if (rows.from == 0 && rows.to == (ptrdiff_t)run && rows.count >= 8) {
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

// Every target has vectors of this width, and the copies are bound by memory, not by shuffles.
typedef char lanes __attribute__((vector_size(TILE_BYTES)));

// Interleaves the elements of one half of `a` with those of the same half of `b`.
#define PICK(i, size, half)                                                                        \
  ((i) / (size) % 2 * 16 + (half)*8 + (i) / (size) / 2 * (size) + (i) % (size))
#define PICK_4(i, ...)                                                                             \
  PICK(i, __VA_ARGS__), PICK((i) + 1, __VA_ARGS__), PICK((i) + 2, __VA_ARGS__),                    \
      PICK((i) + 3, __VA_ARGS__)
#define PICKS(...)                                                                                 \
  PICK_4(0, __VA_ARGS__), PICK_4(4, __VA_ARGS__), PICK_4(8, __VA_ARGS__), PICK_4(12, __VA_ARGS__)
#ifdef __clang__
#define ZIP(a, b, size, half) __builtin_shufflevector(a, b, PICKS(size, half))
#else
#define ZIP(a, b, size, half) __builtin_shuffle(a, b, (lanes){PICKS(size, half)})
#endif
#define ZIP_BY_SIZE(a, b, half)                                                                    \
  (size == 1 ? ZIP(a, b, 1, half) : size == 2 ? ZIP(a, b, 2, half) : ZIP(a, b, 4, half))

// Interleaving the rows of a square's two halves, once for each bit of its side, transposes it.
ALWAYS_INLINE void transpose_tile(char *to, ptrdiff_t to_step, const char *from,
                                  ptrdiff_t from_step, const ptrdiff_t size) {
  const ptrdiff_t side = TILE_BYTES / size, rounds = size == 1 ? 4 : size == 2 ? 3 : 2;
  lanes rows[2][TILE_BYTES];
#pragma GCC unroll 16
  for (ptrdiff_t i = 0; i < side; i++) memcpy(&rows[0][i], from + i * from_step, TILE_BYTES);
#pragma GCC unroll 4
  for (ptrdiff_t round = 0; round < rounds; round++) {
#pragma GCC unroll 8
    for (ptrdiff_t i = 0; i < side / 2; i++) {
      const lanes a = rows[round % 2][i], b = rows[round % 2][i + side / 2];
      rows[1 - round % 2][2 * i] = ZIP_BY_SIZE(a, b, 0);
      rows[1 - round % 2][2 * i + 1] = ZIP_BY_SIZE(a, b, 1);
    }
  }
#pragma GCC unroll 16
  for (ptrdiff_t i = 0; i < side; i++) memcpy(to + i * to_step, &rows[rounds % 2][i], TILE_BYTES);
}

// Goes in strips that stay in the cache. The last tile of a row or column overlaps the one before.
ALWAYS_INLINE void transpose(char *to, const char *from, tw_copy_axis down, tw_copy_axis across,
                             const ptrdiff_t size) {
  const ptrdiff_t side = TILE_BYTES / size;
  for (ptrdiff_t strip = 0; strip < across.count; strip += STRIP) {
    for (ptrdiff_t row = 0; row < down.count; row += side) {
      const ptrdiff_t y = row + side > down.count ? down.count - side : row;
      for (ptrdiff_t column = strip; column < strip + STRIP && column < across.count;
           column += side) {
        const ptrdiff_t x = column + side > across.count ? across.count - side : column;
        transpose_tile(to + y * down.to + x * size, down.to, from + x * across.from + y * size,
                       across.from, size);
      }
    }
  }
}

// Interleaves the few planes of a picture. Each pixel is written as four channels, and the next
// covers what is too much. Gives the pixels done, which leave out the last.
ALWAYS_INLINE ptrdiff_t interleave(char *to, const char *from, tw_copy_axis down,
                                   tw_copy_axis across, const ptrdiff_t size) {
  const ptrdiff_t side = TILE_BYTES / size, third = (across.count - 1) * across.from;
  ptrdiff_t done = 0;
  for (; done + side < down.count; done += side, from += TILE_BYTES) {
    lanes a, b, c;
    memcpy(&a, from, TILE_BYTES);
    memcpy(&b, from + across.from, TILE_BYTES);
    memcpy(&c, from + third, TILE_BYTES);
    const lanes ac[] = {ZIP_BY_SIZE(a, c, 0), ZIP_BY_SIZE(a, c, 1)},
                bb[] = {ZIP_BY_SIZE(b, b, 0), ZIP_BY_SIZE(b, b, 1)};
    const lanes pixels[] = {ZIP_BY_SIZE(ac[0], bb[0], 0), ZIP_BY_SIZE(ac[0], bb[0], 1),
                            ZIP_BY_SIZE(ac[1], bb[1], 0), ZIP_BY_SIZE(ac[1], bb[1], 1)};
#pragma GCC unroll 16
    for (ptrdiff_t i = 0; i < side; i++, to += down.to)
      memcpy(to, (const char *)pixels + i * 4 * size, 4 * (size_t)size);
  }
  return done;
}

static void copy_plane(char *to, const char *from, tw_copy_axis down, tw_copy_axis across,
                       size_t run) {
  const ptrdiff_t size = (ptrdiff_t)run;
  if (down.from == size && across.to == size && down.to == across.count * size &&
      (across.count == 2 || across.count == 3) && (run == 1 || run == 4)) {
    const ptrdiff_t done =
        run == 1 ? interleave(to, from, down, across, 1) : interleave(to, from, down, across, 4);
    to += done * down.to;
    from += done * size;
    down.count -= done;
  }
  const bool tiles = down.from == size && across.to == size && down.count * size >= TILE_BYTES &&
                     across.count * size >= TILE_BYTES;
  if (tiles && run == 4)
    transpose(to, from, down, across, 4);
  else if (tiles && run == 2)
    transpose(to, from, down, across, 2);
  else if (tiles && run == 1)
    transpose(to, from, down, across, 1);
  else if (across.count < 8 && down.count > across.count) // The longer loop goes inside.
    for (ptrdiff_t x = 0; x < across.count; x++)
      tw_copy_rows(to + x * across.to, from + x * across.from, down, run);
  else
    for (ptrdiff_t y = 0; y < down.count; y++)
      tw_copy_rows(to + y * down.to, from + y * down.from, across, run);
}

// `first` stands for `axes[0]`, of which a task has only a part.
static void copy_block(char *to, const char *from, tw_copy_axis first, const tw_copy_axis *axes,
                       int rank, size_t run) {
  if (rank == 2)
    copy_plane(to, from, first, axes[1], run);
  else
    for (ptrdiff_t i = 0; i < first.count; i++)
      copy_block(to + i * first.to, from + i * first.from, axes[1], axes + 1, rank - 1, run);
}

typedef struct work {
  const tw_copy *copy;
  char *to;
  const char *from;
} work;

static void copy_part(const void *context, size_t index, size_t worker) {
  (void)worker;
  const work *w = context;
  const tw_copy *copy = w->copy;
  const bool is_rows = copy->axes[0].count == 1;
  tw_copy_axis first = copy->axes[is_rows];
  const ptrdiff_t start = (ptrdiff_t)tw_part((size_t)first.count, copy->tasks, index);
  first.count = (ptrdiff_t)tw_part((size_t)first.count, copy->tasks, index + 1) - start;
  char *to = w->to + start * first.to;
  const char *from = w->from + start * first.from;
  if (is_rows)
    tw_copy_rows(to, from, first, copy->run);
  else
    copy_block(to, from, first, copy->axes, copy->rank, copy->run);
}

void tw_copy_run(const tw_step *step, const tw_copy *copy, void *to, const void *from) {
  const work w = {copy, (char *)to + copy->to, (const char *)from + copy->from};
  if (copy->axes[1].count == 1)
    tw_copy_bytes(w.to, w.from, copy->run);
  else if (copy->tasks > 1)
    tw_parallel_for(step->pool, copy->tasks, copy_part, &w);
  else
    copy_block(w.to, w.from, copy->axes[0], copy->axes, copy->rank, copy->run);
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
  const plain_copy copy = {.to = to,
                           .from = from,
                           .bytes = bytes,
                           .parts = tw_min(tw_div_up(bytes, LEAST_PART), tw_pool_size(pool))};
  tw_parallel_for(pool, copy.parts, copy_plain_part, &copy);
}
