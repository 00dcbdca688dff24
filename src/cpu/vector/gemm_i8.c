#if defined(TW_HAS_DOT) && defined(__ARM_FEATURE_MATMUL_INT8)
#include "cpu/vector/tile_i8mm.h"
#else
#include "cpu/vector/tile_i8.h"
#endif

// `vectors` is how many a run takes, or 0 for any number.
TW_INLINE void gather_as(const bool is_signed, const size_t vectors, const tw_rows *given,
                         const void *limit, char *operands, size_t stride) {
  const tw_rows rows = *given;
  const size_t reach = vectors ? vectors * PER_VECTOR : tw_round_up(rows.length, PER_VECTOR),
               last = reach - PER_VECTOR;
  for (size_t s = 0; s < rows.segments; s++) {
    const void *const *starts = rows.starts + s * rows.stride;
    char *to = operands + s * rows.length * OPERAND_SIZE;
    for (size_t r = 0; r < rows.count; r++, to += stride) {
      const char *from = starts[r];
#pragma GCC unroll 2
      for (size_t i = 0; i < last; i += PER_VECTOR)
        vi8_store(to + i * OPERAND_SIZE, (vi8)load_data(from + i, is_signed));
      vi8 rest;
      const void *end = from + last;
      if (__builtin_expect((uintptr_t)limit - (uintptr_t)from < reach, 0)) {
        rest = vi8_load_up_to(end, rows.length - last);
        end = &rest;
      }
      vi8_store(to + last * OPERAND_SIZE, (vi8)load_data(end, is_signed));
    }
  }
}

TW_INLINE void gather_type(const bool is_signed, const tw_rows *rows, const void *limit,
                           char *operands, size_t stride) {
  if (rows->length <= PER_VECTOR)
    gather_as(is_signed, 1, rows, limit, operands, stride);
  else if (rows->length <= (size_t)2 * PER_VECTOR)
    gather_as(is_signed, 2, rows, limit, operands, stride);
  else
    gather_as(is_signed, 0, rows, limit, operands, stride);
}

static void gather(const tw_rows *rows, bool is_signed, const void *limit, void *operands,
                   size_t stride, int32_t *totals) {
  if (is_signed)
    gather_type(true, rows, limit, operands, stride);
  else
    gather_type(false, rows, limit, operands, stride);
  const size_t bytes = rows->segments * rows->length * OPERAND_SIZE;
  for (size_t r = 0; totals && r < rows->count; r++) {
    char *row = (char *)operands + r * stride;
    vi8_store(row + bytes, vi8_splat(0));
    vi32 sum = {0};
    for (size_t i = 0; i < bytes; i += sizeof sum)
      sum = dot(sum, (voperands)vi8_load(row + i), (voperands){0} + 1);
    totals[r] = vi32_total(sum);
  }
}

#define WEIGHT_SIZE 1
#include "cpu/vector/multiply_i8.h"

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
      sums[column] = vi32_total(sum);
    }
  }
}

const tw_gemm_i8_routines TW_ISA(gemm_i8) = {PANEL,         GROUP,  OPERAND_SIZE, SIGNED_LIFT,
                                             UNSIGNED_LIFT, gather, multiply,     multiply_slim};
