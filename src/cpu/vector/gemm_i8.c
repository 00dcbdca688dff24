// With a dot product, operands are bytes and a lane takes four at once. Without, they are widened
// to 16 bits and a lane takes two: the byte multiplies of those sets saturate, so are not exact.
#include "cpu/vector/tile.h"

#ifdef TW_HAS_DOT

enum { GROUP = 4 };
#ifdef TW_DOT_IS_UNSIGNED
enum { SIGNED_LIFT = 128, UNSIGNED_LIFT = 0 };
#else
enum { SIGNED_LIFT = 0, UNSIGNED_LIFT = -128 };
#endif
typedef vi8 voperands;
TW_INLINE voperands load_weights(const int8_t *from) { return vi8_load(from); }
TW_INLINE voperands load_data(const void *from, bool is_signed) {
  return vi8_load(from) ^ vi8_splat((int8_t)(is_signed ? -SIGNED_LIFT : UNSIGNED_LIFT));
}
TW_INLINE vi32 dot(vi32 sum, voperands a, voperands w) { return vi32_dot_quads(sum, a, w); }

#else

enum { GROUP = 2, SIGNED_LIFT = 0, UNSIGNED_LIFT = 0 };
typedef vi16 voperands;
TW_INLINE voperands load_weights(const int8_t *from) { return vi16_load_i8(from); }
TW_INLINE voperands load_data(const void *from, bool is_signed) {
  return is_signed ? vi16_load_i8(from) : vi16_load_u8(from);
}
TW_INLINE vi32 dot(vi32 sum, voperands a, voperands w) { return vi32_dot_pairs(sum, a, w); }

#endif

enum { OPERAND_SIZE = 4 / GROUP, PER_VECTOR = LANES * GROUP };

TW_INLINE void gather_as(const bool is_signed, const tw_rows *rows, const void *limit,
                         char *operands, size_t stride) {
  const size_t length = rows->length, reach = (length + PER_VECTOR - 1) / PER_VECTOR * PER_VECTOR;
  for (size_t s = 0; s < rows->segments; s++) {
    const void *const *starts = rows->starts + s * rows->stride;
    char *to = operands + s * length * OPERAND_SIZE;
    for (size_t r = 0, count = rows->count; r < count; r++, to += stride) {
      const char *from = starts[r];
      const bool is_at_limit = (uintptr_t)limit - (uintptr_t)from < reach;
      const size_t whole = is_at_limit ? reach - PER_VECTOR : reach;
      for (size_t i = 0; i < whole; i += PER_VECTOR)
        vi8_store(to + i * OPERAND_SIZE, (vi8)load_data(from + i, is_signed));
      if (!is_at_limit) continue;
      const vi8 rest = vi8_load_up_to(from + whole, length - whole);
      vi8_store(to + whole * OPERAND_SIZE, (vi8)load_data(&rest, is_signed));
    }
  }
}

static void gather(const tw_rows *rows, bool is_signed, const void *limit, void *operands,
                   size_t stride, int32_t *totals) {
  if (is_signed)
    gather_as(true, rows, limit, operands, stride);
  else
    gather_as(false, rows, limit, operands, stride);
  const size_t bytes = rows->segments * rows->length * OPERAND_SIZE;
  for (size_t r = 0; totals && r < rows->count; r++) {
    char *row = (char *)operands + r * stride;
    vi8_store(row + bytes, vi8_splat(0));
    vi32 sum = {0};
    for (size_t i = 0; i < bytes; i += sizeof sum)
      sum = dot(sum, (voperands)vi8_load(row + i), (voperands){0} + 1);
    uint32_t total = 0;
    TW_UNROLLED (size_t lane = 0; lane < LANES; lane++) total += (uint32_t)sum[lane];
    totals[r] = (int32_t)total;
  }
}

typedef struct place {
  const char *operands;
  size_t stride, steps;
  const int8_t *panel;
  int32_t *sums;
  uintptr_t ahead, ahead_step;
} place;

typedef int32_t operand_group __attribute__((may_alias));

TW_INLINE void tile(const size_t rows, const size_t vectors, const place *at) {
  vi32 sum[TW_TILE_ROWS][TILE_VECTORS];
  const operand_group *a[TW_TILE_ROWS];
  TW_UNROLLED (size_t r = 0; r < rows; r++) {
    a[r] = (const operand_group *)(at->operands + r * at->stride);
    TW_UNROLLED (size_t v = 0; v < vectors; v++) sum[r][v] = vi32_splat(0);
  }
  const int8_t *w = at->panel;
  uintptr_t ahead = at->ahead;
  for (size_t k = 0, steps = at->steps, ahead_step = at->ahead_step; k < steps;
       k++, w += vectors * PER_VECTOR, ahead += ahead_step) {
    if (rows > 2) prefetch(ahead);
    voperands weights[TILE_VECTORS];
    TW_UNROLLED (size_t v = 0; v < vectors; v++) weights[v] = load_weights(w + v * PER_VECTOR);
    TW_UNROLLED (size_t r = 0; r < rows; r++) {
      const voperands x = (voperands)vi32_splat(a[r][k]);
      TW_UNROLLED (size_t v = 0; v < vectors; v++) sum[r][v] = dot(sum[r][v], x, weights[v]);
    }
  }
  int32_t *sums = at->sums;
  TW_UNROLLED (size_t r = 0; r < rows; r++)
    TW_UNROLLED (size_t v = 0; v < vectors; v++)
      vi32_store(sums + r * PANEL + v * LANES, sum[r][v]);
}

#define DEFINE(rows, vectors)                                                                      \
  static void tile_##rows##x##vectors(const place *at) { tile(rows, vectors, at); }
#define LIST(rows, vectors) tile_##rows##x##vectors,
TILES(DEFINE)
static void (*const tiles[])(const place *) = {TILES(LIST)};

static void multiply(const void *operands, size_t stride, size_t count, size_t depth,
                     const int8_t *panel, size_t columns, int32_t *sums) {
  const size_t steps = (depth + GROUP - 1) / GROUP, step_bytes = (size_t)PANEL * GROUP;
  const size_t first_tile = (vectors_for(columns) - 1) * TW_TILE_ROWS;
  place at = {operands,
              stride,
              steps,
              panel,
              sums,
              (uintptr_t)panel + steps * step_bytes,
              step_bytes / ((count + TW_TILE_ROWS - 1) / TW_TILE_ROWS)};
  for (size_t rows; count > 0; count -= rows, at.ahead += at.ahead_step * steps) {
    rows = tile_height(count);
    tiles[first_tile + rows - 1](&at);
    at.operands += rows * stride;
    at.sums += rows * PANEL;
  }
}

const tw_gemm_i8_routines TW_ISA(gemm_i8) = {PANEL,         GROUP,  OPERAND_SIZE, SIGNED_LIFT,
                                             UNSIGNED_LIFT, gather, multiply};
