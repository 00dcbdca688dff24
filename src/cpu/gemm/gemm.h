// The loop nest: one packed matrix times a range of rows, in blocks of rows, columns and depth that
// suit the caches. It serves every weight format.
#pragma once

#include "cpu/gemm/format.h"
#include "cpu/kernel.h"

// The block sizes for some shapes, and where each piece of one thread's scratch lies.
typedef struct tw_gemm_blocks {
  size_t rows, most_rows; // The last block of a range may have up to `most_rows`.
  size_t columns, depth;
  bool is_gemv; // There is one row in all, however the work is shared.
  bool prefetches_output;
  size_t finder_at, format_at, bytes; // The scratch begins with the table of rows.
} tw_gemm_blocks;

typedef struct tw_gemm_pass {
  const tw_matrix *matrix;
  const tw_gemm_blocks *blocks;
  // The data. `limit` is the end of the memory that holds it.
  const unsigned char *data, *limit;
  twite_type type;
  size_t row_bytes; // From one row to the next, if there is no `find_rows`.
  // Optional, for rows that are a convolution's windows. It sets the `segments` and `length` of
  // `rows`, and writes their starts to `starts`.
  void (*find_rows)(const struct tw_gemm_pass *pass, size_t first, tw_rows *rows,
                    const void **starts, unsigned char *scratch);
  const tw_row_quant *quants; // For dynamic range.
  size_t quant_step;          // 1 if each row has its own.

  // In the output tensor, column 0 of row 0 is element `out_index`, and rows are `out_stride`
  // elements apart.
  size_t out_index, out_stride, out_size;
  // Where they are written, which for a band is not that tensor: row `out_row` goes to `out`, and
  // the next `out_step` elements on.
  unsigned char *out;
  size_t out_row, out_step;
  const float *addend; // Laid out like `out`. Optional.
  const tw_epilogue *epilogue;
  const atomic_bool *cancelled;
} tw_gemm_pass;

typedef struct tw_gemm_range {
  size_t first_row, end_row, first_column, end_column; // Columns start at a panel.
} tw_gemm_range;

// For passes of at most so many rows of so many segments, by matrices no larger than this one. The
// caller then adds what `find_rows` needs to the scratch, at `finder_at`.
tw_gemm_blocks tw_gemm_blocks_for(const tw_matrix *matrix, size_t rows, size_t segments);
void tw_gemm_run(const tw_gemm_pass *pass, const tw_gemm_range *range, unsigned char *scratch);

// The whole of a pass that is one row and one block, by a shorter way, which tiny models notice.
static inline void tw_gemv_run(const tw_gemm_pass *pass, const tw_matrix *matrix, const void *row,
                               const tw_row_quant *quant, const float *addend, void *out,
                               unsigned char *scratch) {
  tw_gemm_block b;
  b.matrix = matrix;
  b.rows = (tw_rows){.starts = &row, .count = 1, .segments = 1, .length = matrix->depth};
  b.first_column = b.first_depth = b.out_stride = b.quant_step = 0;
  b.columns = matrix->columns;
  b.panel = matrix->panels;
  b.out = out;
  b.scratch = scratch + pass->blocks->format_at;
  b.bias = matrix->bias;
  b.addend = addend;
  b.clamp = pass->epilogue->clamp;
  b.type = pass->type;
  b.limit = (const char *)row + pass->row_bytes;
  b.quants = quant;
  matrix->format->gemv(&b);
  tw_run_epilogue(pass->epilogue, out, 0, matrix->columns);
}

// Tables of row starts are written two at a time.
typedef uintptr_t tw_two_starts
    __attribute__((vector_size(2 * sizeof(uintptr_t)), aligned(sizeof(uintptr_t)), may_alias));

static inline void tw_space_evenly(const unsigned char *from, size_t step, size_t count,
                                   const void **starts) {
  tw_two_starts pair = {(uintptr_t)from, (uintptr_t)from + step};
#pragma GCC unroll 2
  for (size_t i = 0; i + 2 <= count; i += 2, pair += 2 * step)
    *(tw_two_starts *)(starts + i) = pair;
  if (count % 2) starts[count - 1] = from + (count - 1) * step;
}
