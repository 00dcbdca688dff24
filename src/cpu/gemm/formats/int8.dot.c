// 8- and 4-bit weights with integer sums.
#include "cpu/gemm/gather_i8.h"
#include "cpu/gemm/integer.h"
#include "cpu/gemm/pack.h"
#include "cpu/gemm/tile_i8.h"

#if defined(TW_HAS_DOT) && TW_VECTOR_BYTES > 16
// A picture's runs are so short that a whole vector would mostly cross a line of the cache in vain.
static bool gather_quickly(const tw_rows *given, bool is_signed, const void *limit,
                           tw_gemm_i8 *gemm) {
  char *operands = gemm->operands;
  const size_t stride = gemm->stride;
  typedef int8_t run __attribute__((vector_size(16), aligned(1), may_alias));
  const tw_rows rows = *given;
  if (rows.length > sizeof(run)) return false;
  const run flip = (run){0} + (int8_t)(is_signed ? -SIGNED_OFFSET : UNSIGNED_OFFSET);
  for (size_t s = 0; s < rows.segments; s++) {
    const void *const *starts = rows.starts + s * rows.stride;
    char *to = operands + s * rows.length;
#pragma GCC unroll 2
    for (size_t r = 0; r < rows.count; r++, to += stride) {
      if ((uintptr_t)limit - (uintptr_t)starts[r] < sizeof(run)) return false;
      *(run *)to = *(const run *)starts[r] ^ flip;
    }
  }
  return true;
}
#elif defined(TW_HAS_DOT)
// Signed bytes are NEON's operands as they lie, if a vector can be read past a row's end.
static bool gather_quickly(const tw_rows *rows, bool is_signed, const void *limit,
                           tw_gemm_i8 *gemm) {
  const size_t spare = gemm->depth % sizeof(vi8) || gemm->totals ? sizeof(vi8) : 0;
  if (!is_signed || rows->segments != 1 || (rows->count > 1 && !rows->are_dense) ||
      (uintptr_t)limit - (uintptr_t)rows->starts[0] < rows->count * rows->length + spare)
    return false;
  gemm->operands = (void *)rows->starts[0];
  gemm->stride = gemm->depth;
  return true;
}
#else
#define gather_quickly(...) false
#endif

// A row's operands, added up to one vector. `last` has ones for those beyond its whole vectors.
TW_INLINE vi32 add_along(const tw_gemm_i8 *g, size_t r, size_t whole, voperands last) {
  const char *row = (const char *)g->operands + r * g->stride;
  vi32 sum = dot(vi32_splat(0), (voperands)vi8_load(row + whole), last);
  for (size_t i = 0; i < whole; i += sizeof(vi8))
    sum = dot(sum, (voperands)vi8_load(row + i), (voperands){0} + 1);
  return sum;
}

// Each row's sum of operands. As many rows as there are lanes share the adding across them.
static void add_up_rows(const tw_gemm_i8 *given) {
  const tw_gemm_i8 g = *given;
  const size_t bytes = g.depth * OPERAND_SIZE, whole = bytes / sizeof(vi8) * sizeof(vi8);
  const voperands ones = (voperands){0} + 1;
  const voperands last = (voperands)vi8_load_part(&ones, bytes - whole);
  size_t first = 0;
  for (; SPECIALISES && first + LANES <= g.rows; first += LANES) {
    vi32 sums[LANES];
    TW_UNROLLED (size_t r = 0; r < LANES; r++) sums[r] = add_along(&g, first + r, whole, last);
    TW_UNROLLED (size_t round = 1; round <= (size_t)__builtin_ctz(LANES); round++)
      TW_UNROLLED (size_t r = 0; r < (size_t)LANES >> round; r++)
        sums[r] = vi32_add(TW_SHUFFLE(sums[2 * r], sums[2 * r + 1], TW_EVERY_OTHER(0)),
                           TW_SHUFFLE(sums[2 * r], sums[2 * r + 1], TW_EVERY_OTHER(1)));
    vi32_store(g.totals + first, sums[0]);
  }
  for (; first < g.rows; first++) g.totals[first] = vi32_across(add_along(&g, first, whole, last));
}

static void gather(const tw_rows *rows, bool is_signed, const void *limit, tw_gemm_i8 *gemm) {
  void *operands = gemm->operands;
  const size_t stride = gemm->stride;
  if (!gather_quickly(rows, is_signed, limit, gemm)) {
    if (is_signed)
      gather_type(true, rows, limit, operands, stride);
    else
      gather_type(false, rows, limit, operands, stride);
  }
  if (gemm->totals) add_up_rows(gemm);
}

// NEON's tiles can follow a convolution's windows themselves.
static void gather_for_tiles(const tw_rows *rows, bool is_signed, const void *limit,
                             tw_gemm_i8 *gemm) {
#if defined(TW_HAS_DOT) && defined(TW_HAS_LANES)
  if (is_signed && !gemm->totals && rows->segments > 1 && rows->length % sizeof(vi8) == 0) {
    gemm->runs = rows;
    return;
  }
#endif
  gather(rows, is_signed, limit, gemm);
}

// A value is 256 times its high byte, plus its low byte less 128, plus 128.
static void split(const int16_t *from, size_t count, char *low, char *high) {
  typedef int8_t half_vi8 __attribute__((vector_size(TW_VECTOR_BYTES / 2)));
  for (size_t i = 0; i < count; i += sizeof(half_vi8)) {
    const vi16 x = (vi16)vi8_load_up_to(from + i, (count - i) * sizeof *from);
    const vi16 planes[] = {(x & 255) - 128 + SIGNED_OFFSET, (x >> 8) + SIGNED_OFFSET};
    TW_UNROLLED (size_t p = 0; p < 2; p++) {
      const half_vi8 bytes = __builtin_convertvector(planes[p], half_vi8);
      if (OPERAND_SIZE == 1)
        memcpy((p ? high : low) + i, &bytes, sizeof bytes);
      else
        vi8_store((p ? high : low) + 2 * i, (vi8)planes[p]);
    }
  }
}

static void gather_int16(const tw_rows *rows, tw_gemm_i8 *gemm) {
  for (size_t s = 0; s < rows->segments; s++)
    for (size_t r = 0; r < rows->count; r++) {
      const int16_t *from = rows->starts[s * rows->stride + r];
      char *to = (char *)gemm->operands + r * gemm->stride + s * rows->length * OPERAND_SIZE;
      if (gemm->rows == rows->count)
        memcpy(to, from, rows->length * sizeof *from);
      else
        split(from, rows->length, to, to + rows->count * gemm->stride);
    }
}

static int32_t operand_offset(const tw_matrix *m, const tw_tensor *data) {
  if (data->type == TWITE_I16) return m->splits_data ? 257 * SIGNED_OFFSET - 128 : 0;
  return data->type == TWITE_U8 ? UNSIGNED_OFFSET : SIGNED_OFFSET;
}

#define WEIGHT_SIZE 1
#include "cpu/gemm/multiply_i8.h"

// A narrow matrix has too few columns to fill a vector. It is kept one column after another, and
// its vectors run along the depth.
static void multiply_narrow(const tw_gemm_i8 *g) {
  for (size_t r = 0; r < g->rows; r++) {
    const char *a = (const char *)g->operands + r * g->stride;
    int32_t *sums = g->sums + r * g->sums_stride;
    vi32_store(sums, vi32_splat(0));
    for (size_t column = 0; column < g->columns; column++) {
      const int8_t *w = g->panels + column * tw_narrow_column_bytes(g->depth);
      vi32 sum = {0};
#pragma GCC unroll 2
      for (size_t k = 0, depth = g->depth; k < depth; k += PER_VECTOR)
        sum = dot(sum, (voperands)vi8_load(a + k * OPERAND_SIZE), load_weights(w + k));
      sums[column] = vi32_across(sum);
    }
  }
}

static size_t narrow_bytes(const tw_matrix *m, size_t width) {
  (void)width;
  return m->columns * tw_narrow_column_bytes(m->depth);
}

static void pack_narrow(const tw_matrix *m, const tw_matrix_view *view, size_t column,
                        unsigned char *panel) {
  memset(panel, 0, m->panel_bytes);
  for (; column < m->columns; column++)
    tw_matrix_totals(m)[column] =
        tw_read_integer_column(view, column, panel + column * tw_narrow_column_bytes(m->depth));
}

// One row of bytes with no total, in one run, has a short way, which tiny models notice.
static void gemv(const tw_gemm_block *b) {
  enum { MOST_SUMS = 1024 };
  const tw_matrix *m = b->matrix;
  if (b->rows.segments != 1 || b->type == TWITE_I16 || m->requantizer.needs_row_totals ||
      b->columns != m->columns || b->columns > MOST_SUMS) {
    tw_integer_gemv(b);
    return;
  }
  const tw_rows row = {.starts = b->rows.starts, .count = 1, .segments = 1, .length = m->depth};
  if (b->type == TWITE_I8)
    gather_as(true, 0, &row, b->limit, (char *)b->scratch, 0);
  else
    gather_as(false, 0, &row, b->limit, (char *)b->scratch, 0);
  int32_t sums[MOST_SUMS + LANES] __attribute__((aligned(TW_ALIGNMENT)));
  place at = {.operands = (char *)b->scratch,
              .steps = tw_div_up(m->depth, GROUP),
              .panel = (const int8_t *)b->panel,
              .sums = sums};
  for (size_t left = b->columns;; left -= PANEL, at.sums += PANEL, at.panel += m->panel_bytes) {
    tiles[(vectors_for(left) - 1) * TILE_ROWS](&at);
    if (left <= PANEL) break;
  }
  tw_requantizer_run_row(&m->requantizer, sums, b->columns, b->quants, b->out);
}

static void widen(const uint8_t *nibbles, size_t bytes, int8_t *values) {
  for (size_t at = 0; at < bytes; at += sizeof(vi8)) {
    const vu32 both = (vu32)vi8_load(nibbles + at) ^ 0x88888888;
    int8_t *to = values + at / TW_NIBBLE_RUN * 2 * TW_NIBBLE_RUN + at % TW_NIBBLE_RUN;
    vi8_store(to, (vi8)(both & 0x0F0F0F0F) - 8);
    vi8_store(to + TW_NIBBLE_RUN, (vi8)(both >> 4 & 0x0F0F0F0F) - 8);
  }
}

static int rank_bytes(const tw_matrix_view *view, const tw_cpu *cpu) {
  (void)cpu;
  return tw_view_is_integer(view) && tw_type_in(tw_view_weights(view)->type, TW_BYTES)
             ? TW_RANK_GENERAL
             : 0;
}

static int rank_nibbles(const tw_matrix_view *view, const tw_cpu *cpu) {
  return tw_view_is_integer(view) && !rank_bytes(view, cpu) ? TW_RANK_GENERAL : 0;
}

static int rank_narrow(const tw_matrix_view *view, const tw_cpu *cpu) {
  const bool pays = 2 * view->columns <= LANES && tw_view_depth(view) >= (size_t)8 * LANES;
  return pays && rank_bytes(view, cpu) ? TW_RANK_NARROW : 0;
}

#if (defined(TW_HAS_DOT) && defined(TW_HAS_MASKS)) || defined(TW_HAS_LANES)
#include "cpu/gemm/multiply_to_bytes.h"
#define MULTIPLY_TO_BYTES multiply_to_bytes
#else
#define MULTIPLY_TO_BYTES NULL
enum { FEWEST_RUNS = 0 };
#endif

#define OPERANDS                                                                                   \
  .operand_size = OPERAND_SIZE, .operand_offset = operand_offset, .gather_int16 = gather_int16
static const tw_integer_microkernels for_bytes = {OPERANDS, .fewest_runs = FEWEST_RUNS,
                                                  .gather = gather_for_tiles, .multiply = multiply,
                                                  .multiply_to_bytes = MULTIPLY_TO_BYTES};
static const tw_integer_microkernels for_nibbles = {
    OPERANDS, .gather = gather_for_tiles, .multiply = multiply,
    .multiply_to_bytes = MULTIPLY_TO_BYTES, .widen = widen};
static const tw_integer_microkernels for_narrow = {OPERANDS, .gather = gather,
                                                   .multiply = multiply_narrow};

#define SHARED .tile_rows = TILE_ROWS, .tile_columns = PANEL, .tile_depth = GROUP, TW_INTEGER_LOOPS
const tw_weight_format TW_ISA(formats_int8)[] = {{.name = "int8",
                                                  SHARED,
                                                  .weight_bits = 8,
                                                  .integers = &for_bytes,
                                                  .rank = rank_bytes,
                                                  .pack = tw_integer_pack,
                                                  .gemv = gemv},
                                                 {.name = "int4",
                                                  SHARED,
                                                  .weight_bits = 4,
                                                  .integers = &for_nibbles,
                                                  .rank = rank_nibbles,
                                                  .pack = tw_integer_pack},
                                                 {.name = "narrow int8",
                                                  SHARED,
                                                  .weight_bits = 8,
                                                  .integers = &for_narrow,
                                                  .rank = rank_narrow,
                                                  .panel_bytes = narrow_bytes,
                                                  .pack = pack_narrow,
                                                  .gemv = tw_integer_gemv},
                                                 {0}};
