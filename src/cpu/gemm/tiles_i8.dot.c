#include "cpu/gemm/gather_i8.h"

#if defined(TW_HAS_DOT) && defined(__ARM_FEATURE_MATMUL_INT8)
#include "cpu/gemm/tile_i8mm.h"
#else
#include "cpu/gemm/tile_i8.h"
#endif

#if defined(TW_HAS_DOT) && TW_VECTOR_BYTES > 16
// A picture's runs are so short that a whole vector would mostly cross a line of the cache in vain.
static bool gather_short(const tw_rows *given, bool is_signed, const void *limit, char *operands,
                         size_t stride) {
  typedef int8_t run __attribute__((vector_size(16), aligned(1), may_alias));
  const tw_rows rows = *given;
  if (rows.length > sizeof(run)) return false;
  const run flip = (run){0} + (int8_t)(is_signed ? -SIGNED_LIFT : UNSIGNED_LIFT);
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
#else
#define gather_short(...) false
#endif

static void gather(const tw_rows *rows, bool is_signed, const void *limit, tw_gemm_i8 *gemm) {
  void *operands = gemm->operands;
  const size_t stride = gemm->stride;
  int32_t *totals = gemm->totals;
  if (!gather_short(rows, is_signed, limit, operands, stride)) {
    if (is_signed)
      gather_type(true, rows, limit, operands, stride);
    else
      gather_type(false, rows, limit, operands, stride);
  }
  const size_t bytes = rows->segments * rows->length * OPERAND_SIZE;
  for (size_t r = 0; totals && r < rows->count; r++) {
    char *row = (char *)operands + r * stride;
    vi8_store(row + bytes, vi8_splat(0));
    vi32 sum = {0};
    for (size_t i = 0; i < bytes; i += sizeof sum)
      sum = dot(sum, (voperands)vi8_load(row + i), (voperands){0} + 1);
    totals[r] = vi32_across(sum);
  }
}

#define WEIGHT_SIZE 1
#include "cpu/gemm/multiply_i8.h"

static void multiply_slim(const tw_gemm_i8 *g) {
  for (size_t r = 0; r < g->rows; r++) {
    const char *a = (const char *)g->operands + r * g->stride;
    int32_t *sums = g->sums + r * g->sums_stride;
    vi32_store(sums, vi32_splat(0));
    for (size_t column = 0; column < g->columns; column++) {
      const int8_t *w = g->panels + column * tw_slim_bytes(g->depth);
      vi32 sum = {0};
#pragma GCC unroll 2
      for (size_t k = 0, depth = g->depth; k < depth; k += PER_VECTOR)
        sum = dot(sum, (voperands)vi8_load(a + k * OPERAND_SIZE), load_weights(w + k));
      sums[column] = vi32_across(sum);
    }
  }
}

static void multiply_row(const void *row, bool is_signed, const tw_gemm_i8 *g) {
  const tw_rows rows = {&row, 1, 1, 1, g->depth};
  if (is_signed)
    gather_as(true, 0, &rows, (const char *)row + g->depth, g->operands, 0);
  else
    gather_as(false, 0, &rows, (const char *)row + g->depth, g->operands, 0);
  place at = {g->operands, 0, tw_div_up(g->depth, GROUP), 0, g->panels, g->sums};
  for (size_t left = g->columns;;
       left -= PANEL, at.sums += PANEL, at.panel += at.steps * GROUP * PANEL) {
    tiles[(vectors_for(left) - 1) * TW_TILE_ROWS](&at);
    if (left <= PANEL) return;
  }
}

#if defined(TW_HAS_DOT) && defined(TW_HAS_MASKS)
#include "cpu/gemm/multiply_to_bytes.h"
#define MULTIPLY_TO_BYTES multiply_to_bytes
#else
#define MULTIPLY_TO_BYTES NULL
#endif

const tw_gemm_i8_routines TW_ISA(gemm_i8) = {
    PANEL,  GROUP,    OPERAND_SIZE,  SIGNED_LIFT,  UNSIGNED_LIFT,
    gather, multiply, multiply_slim, multiply_row, MULTIPLY_TO_BYTES};
