#include "cpu/move/planes.h"

#include "cpu/simd/vector.h"

typedef char narrow __attribute__((vector_size(TW_TILE_BYTES)));

// Interleaves the elements of one half of `a` with those of the same half of `b`. There are `n`
// lanes, and an element takes `size` of them.
#define PICK(i, n, size, half)                                                                     \
  ((i) / (size) % 2 * (n) + (half) * (n) / 2 + (i) / (size) / 2 * (size) + (i) % (size))
#define PICK_4(i, ...)                                                                             \
  PICK(i, __VA_ARGS__), PICK((i) + 1, __VA_ARGS__), PICK((i) + 2, __VA_ARGS__),                    \
      PICK((i) + 3, __VA_ARGS__)
#define PICK_8(i, ...) PICK_4(i, __VA_ARGS__), PICK_4((i) + 4, __VA_ARGS__)
#define PICK_16(i, ...) PICK_8(i, __VA_ARGS__), PICK_8((i) + 8, __VA_ARGS__)
#if TW_VECTOR_BYTES == 64
#define PICK_LANES PICK_16
#elif TW_VECTOR_BYTES == 32
#define PICK_LANES PICK_8
#else
#define PICK_LANES PICK_4
#endif
#ifdef __clang__
#define ZIP_NARROW(a, b, size, half) __builtin_shufflevector(a, b, PICK_16(0, 16, size, half))
#else
#define ZIP_NARROW(a, b, size, half) __builtin_shuffle(a, b, (narrow){PICK_16(0, 16, size, half)})
#endif
#define ZIP_NARROW_BY_SIZE(a, b, half)                                                             \
  (size == 1   ? ZIP_NARROW(a, b, 1, half)                                                         \
   : size == 2 ? ZIP_NARROW(a, b, 2, half)                                                         \
   : size == 4 ? ZIP_NARROW(a, b, 4, half)                                                         \
               : ZIP_NARROW(a, b, 8, half))
#define ZIP_WIDE_BY_SIZE(a, b, half)                                                               \
  (size == 4 ? TW_SHUFFLE(a, b, PICK_LANES(0, LANES, 1, half))                                     \
             : TW_SHUFFLE(a, b, PICK_LANES(0, LANES, 2, half)))

// Interleaving the rows of a square's two halves, once for each bit of its side, transposes it. If
// the source has fewer rows, its last stands for the others; the output may have fewer too.
#define TILE(name, vector, zip)                                                                    \
  TW_INLINE void name(char *to, const char *from, tw_copy_axis down, tw_copy_axis across,          \
                      const size_t size) {                                                         \
    const size_t side = sizeof(vector) / size;                                                     \
    vector rows[16], mixed[16];                                                                    \
    TW_UNROLLED (size_t i = 0; i < side; i++) {                                                    \
      memcpy(&rows[i], from, sizeof(vector));                                                      \
      if ((ptrdiff_t)i + 1 < across.count) from += across.from;                                    \
    }                                                                                              \
    TW_UNROLLED (size_t round = 0; round < (size_t)__builtin_ctz((unsigned)side); round++) {       \
      TW_UNROLLED (size_t i = 0; i < side / 2; i++) {                                              \
        mixed[2 * i] = zip(rows[i], rows[i + side / 2], 0);                                        \
        mixed[2 * i + 1] = zip(rows[i], rows[i + side / 2], 1);                                    \
      }                                                                                            \
      TW_UNROLLED (size_t i = 0; i < side; i++) rows[i] = mixed[i];                                \
    }                                                                                              \
    TW_UNROLLED (size_t i = 0; i < side; i++)                                                      \
      if ((ptrdiff_t)i < down.count)                                                               \
        memcpy(to + (ptrdiff_t)i * down.to, &rows[i], sizeof(vector));                             \
  }
TILE(narrow_tile, narrow, ZIP_NARROW_BY_SIZE)
TILE(wide_tile, vi32, ZIP_WIDE_BY_SIZE)

TW_INLINE ptrdiff_t least(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }

// Goes in blocks that stay in the cache. The last tile of a row or column overlaps the one before.
TW_INLINE void transpose_in_tiles(char *to, const char *from, tw_copy_axis down,
                                  tw_copy_axis across, const ptrdiff_t size, const bool is_wide) {
  const ptrdiff_t side = (is_wide ? TW_VECTOR_BYTES : TW_TILE_BYTES) / size;
  const ptrdiff_t height = 512 / size, width = 256 / size;
  // Only bytes and pairs of them can have too many lines to interleave, and too few for a tile.
  const tw_copy_axis tile_down = {size > 2 ? side : least(side, down.count), size, down.to};
  const tw_copy_axis tile_across = {size > 2 ? side : least(side, across.count), across.from, size};
  for (ptrdiff_t top = 0; top < down.count; top += height)
    for (ptrdiff_t left = 0; left < across.count; left += width)
      for (ptrdiff_t row = top; row < least(top + height, down.count); row += side) {
        const ptrdiff_t y = least(row, down.count - tile_down.count);
        for (ptrdiff_t column = left; column < least(left + width, across.count); column += side) {
          const ptrdiff_t x = least(column, across.count - tile_across.count);
          char *corner = to + y * down.to + x * size;
          const char *source = from + x * across.from + y * size;
          if (is_wide)
            wide_tile(corner, source, tile_down, tile_across, (size_t)size);
          else
            narrow_tile(corner, source, tile_down, tile_across, (size_t)size);
        }
      }
}

TW_INLINE void transpose(char *to, const char *from, tw_copy_axis down, tw_copy_axis across,
                         const ptrdiff_t size) {
  if (TW_VECTOR_BYTES > TW_TILE_BYTES && size >= 4 &&
      least(down.count, across.count) * size >= TW_VECTOR_BYTES)
    transpose_in_tiles(to, from, down, across, size, true);
  else
    transpose_in_tiles(to, from, down, across, size, false);
}

TW_INLINE void fill(char *to, const char *from, tw_copy_axis rows, size_t count,
                    const size_t size) {
  typedef uint64_t words __attribute__((vector_size(TW_VECTOR_BYTES)));
  const size_t bytes = count * size;
  for (ptrdiff_t row = 0; row < rows.count; row++) {
    uint64_t bits = 0;
    memcpy(&bits, from + row * rows.from, size);
    const vi8 x = (vi8)((words){0} + bits * (UINT64_MAX / (UINT64_MAX >> (64 - 8 * size))));
    char *line = to + row * rows.to;
    if (bytes < sizeof x) {
      vi8_store_part(line, x, bytes);
      continue;
    }
    vi8_store(line, x);
    const size_t aligned = -(uintptr_t)line % sizeof x / size * size;
    for (size_t i = aligned; i + sizeof x < bytes; i += sizeof x) vi8_store(line + i, x);
    vi8_store(line + bytes - sizeof x, x);
  }
}

// Compilers turn a loop of a whole number of vectors into the set's own shuffles, such as NEON's
// ld3, if they know that its lines lie apart. The last block overlaps the one before.
#define IN_BLOCKS(size, block, ...)                                                                \
  do {                                                                                             \
    const size_t step = TW_VECTOR_BYTES / (size);                                                  \
    for (size_t next = 0; next < count && count >= step; next += step) {                           \
      const size_t at = next + step > count ? count - step : next;                                 \
      block(__VA_ARGS__, step);                                                                    \
    }                                                                                              \
  } while (0)

#define ROUTINES(size, type)                                                                       \
  typedef type element_##size __attribute__((may_alias, aligned(1)));                              \
  TW_INLINE void zip_##size(element_##size *restrict to, const element_##size *restrict a,         \
                            const element_##size *restrict b, const element_##size *restrict c,    \
                            const element_##size *restrict d, const size_t lines, size_t count) {  \
    for (size_t i = 0; i < count; i++) {                                                           \
      to[i * lines] = a[i];                                                                        \
      to[i * lines + 1] = b[i];                                                                    \
      if (lines > 2) to[i * lines + 2] = c[i];                                                     \
      if (lines > 3) to[i * lines + 3] = d[i];                                                     \
    }                                                                                              \
  }                                                                                                \
  TW_INLINE void unzip_##size(const element_##size *restrict from, element_##size *restrict a,     \
                              element_##size *restrict b, element_##size *restrict c,              \
                              element_##size *restrict d, const size_t lines, size_t count) {      \
    for (size_t i = 0; i < count; i++) {                                                           \
      a[i] = from[i * lines];                                                                      \
      b[i] = from[i * lines + 1];                                                                  \
      if (lines > 2) c[i] = from[i * lines + 2];                                                   \
      if (lines > 3) d[i] = from[i * lines + 3];                                                   \
    }                                                                                              \
  }                                                                                                \
  TW_INLINE void flip_##size(element_##size *restrict to, const element_##size *restrict from,     \
                             size_t count) {                                                       \
    for (size_t i = 0; i < count; i++) to[i] = *(from - i);                                        \
  }                                                                                                \
  static void interleave_##size(char *to, const char *const *from, size_t lines, size_t count) {   \
    BY_LINES(size, zip_##size, element_##size, const element_##size, to, from);                    \
  }                                                                                                \
  static void separate_##size(char *const *to, const char *from, size_t lines, size_t count) {     \
    BY_LINES(size, unzip_##size, const element_##size, element_##size, from, to);                  \
  }                                                                                                \
  static void reverse_##size(char *to, const char *from, size_t count) {                           \
    IN_BLOCKS(size, flip_##size, (element_##size *)to + at, (const element_##size *)from - at);    \
  }                                                                                                \
  static void fill_##size(char *to, const char *from, tw_copy_axis rows, size_t count) {           \
    fill(to, from, rows, count, size);                                                             \
  }                                                                                                \
  static void transpose_##size(char *to, const char *from, tw_copy_axis down,                      \
                               tw_copy_axis across) {                                              \
    transpose(to, from, down, across, size);                                                       \
  }

// NOLINTBEGIN(bugprone-macro-parentheses): some arguments are types.
#define BY_LINES(size, block, whole_type, line_type, whole, line)                                  \
  whole_type *all = (whole_type *)whole;                                                           \
  line_type *a = (line_type *)line[0], *b = (line_type *)line[1];                                  \
  line_type *c = (line_type *)line[lines > 2 ? 2 : 0], *d = (line_type *)line[lines - 1];          \
  if (lines == 2) IN_BLOCKS(size, block, all + 2 * at, a + at, b + at, NULL, NULL, 2);             \
  if (lines == 3) IN_BLOCKS(size, block, all + 3 * at, a + at, b + at, c + at, NULL, 3);           \
  if (lines == 4) IN_BLOCKS(size, block, all + 4 * at, a + at, b + at, c + at, d + at, 4)
// NOLINTEND(bugprone-macro-parentheses)

ROUTINES(1, uint8_t)
ROUTINES(2, uint16_t)
ROUTINES(4, uint32_t)
ROUTINES(8, uint64_t)

static void copy_runs(char *to, const char *from, tw_copy_axis rows, size_t run) {
  for (ptrdiff_t row = 0; row < rows.count; row++) {
    char *line = to + row * rows.to;
    const char *source = from + row * rows.from;
    for (size_t i = 0; i + sizeof(vi8) < run; i += sizeof(vi8))
      vi8_store(line + i, vi8_load(source + i));
    vi8_store(line + run - sizeof(vi8), vi8_load(source + run - sizeof(vi8)));
  }
}

#define OF_SIZE(n)                                                                                 \
  { transpose_##n, interleave_##n, separate_##n, fill_##n, reverse_##n }
const struct tw_planes_routines TW_ISA(planes) = {
    .by_size = {OF_SIZE(1), OF_SIZE(2), OF_SIZE(4), OF_SIZE(8)}, .copy_runs = copy_runs};
