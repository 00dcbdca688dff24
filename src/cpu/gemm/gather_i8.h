// Copies the runs of a block's rows into operands.
#pragma once

#include "cpu/gemm/operands.h"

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
