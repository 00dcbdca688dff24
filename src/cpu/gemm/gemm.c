#include "cpu/gemm/gemm.h"

#include "cpu/gemm/microkernel.h"
#include "graph/graph.h"

// Float sums are also blocked so that their rounding error stays small: each block of depth is
// summed on its own, and there are about as many blocks as there are terms in one.
static size_t block_depth(const tw_matrix *m, bool is_gemv) {
  enum { DEEPEST = 1024, DEEPEST_GEMV = 8192 };
  if (m->format->integers || m->format->is_wide || m->format->streams_rows) return m->depth;
  const size_t fitting = tw_working_set(m->cpu) / (m->format->tile_columns * sizeof(float));
  const size_t most =
      tw_max(is_gemv ? DEEPEST_GEMV : tw_min(fitting, DEEPEST), (size_t)sqrt((double)m->depth));
  return m->depth <= most + most / 4 ? m->depth : tw_round_up(most, 16);
}

tw_gemm_blocks tw_gemm_blocks_for(const tw_matrix *m, size_t rows, size_t segments) {
  enum { SHALLOW = 128 };
  const tw_weight_format *format = m->format;
  tw_gemm_blocks blocks = {.columns = m->columns, .is_gemv = rows == 1 && format->gemv};
  blocks.depth = block_depth(m, blocks.is_gemv);
  // Eight tiles hide the fetch of the next panel from the second cache. Weights that do not fit
  // there come from memory for each block of rows, so the blocks are made taller.
  const bool is_large = !format->integers && m->bytes > m->cpu->l2_bytes;
  const size_t fitting =
      m->cpu->l2_bytes / 3 / (tw_max(blocks.depth, 1) * sizeof(float) * format->tile_rows);
  blocks.rows = (is_large ? (size_t)tw_clamp((int64_t)fitting, 8, 24) : 8) * format->tile_rows;
  // Short rows of integers take so little time that a block's set-up shows. Windows overlap, and
  // where they are read in place only one of their segments takes room.
  if (format->integers) {
    const size_t length = m->depth / tw_max(segments, 1);
    const size_t row_bytes = tw_takes_runs(m, length) && segments > 1
                                 ? length / 2
                                 : m->depth * format->integers->operand_size;
    for (int doubled = 0;
         doubled < 2 && 2 * blocks.rows * row_bytes <= m->cpu->l1_bytes / (doubled ? 8 : 3);
         doubled++)
      blocks.rows *= 2;
  }
  if (format->streams_rows) // Their sums must stay in the first cache, and they in the second.
    blocks.rows =
        tw_round_up((size_t)tw_clamp((int64_t)(m->cpu->l2_bytes / 4 / tw_max(m->depth, 1)), 16, 64),
                    format->tile_rows);
  blocks.prefetches_output = m->columns >= 4 * format->tile_columns && m->depth <= SHALLOW &&
                             rows * m->columns * sizeof(float) > 2 * m->cpu->l2_bytes;
  blocks.most_rows = tw_min(rows, blocks.rows * 3 / 2);
  // A block of the output stays in that cache too, between depths and for the epilogue.
  if (is_large && !blocks.is_gemv)
    blocks.columns = tw_round_up(tw_working_set(m->cpu) / (blocks.most_rows * sizeof(float)),
                                 format->tile_columns);
  tw_lay_out(&blocks.bytes, tw_size_mul(blocks.most_rows, segments), sizeof(void *));
  blocks.format_at = tw_lay_out(
      &blocks.bytes, 1, format->scratch ? format->scratch(m, blocks.most_rows, blocks.depth) : 0);
  blocks.finder_at = blocks.bytes;
  return blocks;
}

static void find_rows(const tw_gemm_pass *pass, size_t first, size_t count, unsigned char *scratch,
                      tw_rows *rows) {
  const void **starts = (const void **)scratch;
  *rows = (tw_rows){.starts = starts,
                    .count = count,
                    .stride = count,
                    .segments = 1,
                    .length = pass->matrix->depth};
  if (pass->find_rows) {
    pass->find_rows(pass, first, rows, starts, scratch + pass->blocks->finder_at);
    return;
  }
  rows->are_dense = pass->row_bytes == rows->length * tw_type_size(pass->type);
  tw_space_evenly(pass->data + first * pass->row_bytes, pass->row_bytes, count, starts);
}

// The next block of depth, from `k` on: whole segments if they are short, and otherwise part of
// one. What is left is cut evenly.
static tw_rows slice_from(const tw_rows *all, size_t k, size_t most) {
  tw_rows slice = *all;
  const size_t segment = k / all->length;
  slice.starts += segment * all->stride;
  if (all->length <= most) {
    const size_t left = all->segments - segment;
    slice.segments = tw_div_up(left, tw_div_up(left, most / all->length));
    return slice;
  }
  slice.segments = 1;
  slice.offset = k % all->length;
  const size_t left = all->length - slice.offset;
  slice.length = tw_min(left, tw_round_up(tw_div_up(left, tw_div_up(left, most)), 16));
  return slice;
}

// A call prefetches what the next one will want: the next panel, or after the last, the next rows.
static inline void aim_prefetch(const tw_gemm_pass *pass, tw_gemm_block *b) {
  const tw_matrix *m = b->matrix;
  if (b->has_more_rows && b->rows.are_dense && b->first_column + b->columns == m->columns &&
      b->rows.length == m->depth) {
    b->next = (uintptr_t)b->rows.starts[0] + b->rows.count * pass->row_bytes;
    b->next_step = b->rows.count * sizeof(float);
    return;
  }
  b->next_step = m->format->tile_columns * m->weight_bits / 8;
  b->next = (uintptr_t)b->panel + m->panel_bytes + b->first_depth * b->next_step;
}

// Multiplies the block's rows and depth by columns `first` up to `end`, whose output begins at
// `out`.
static inline void run_panels(const tw_gemm_pass *pass, tw_gemm_block *b, size_t first, size_t end,
                              unsigned char *out, const float *bias, const float *addend) {
  const tw_matrix *m = b->matrix;
  const size_t width = m->format->tile_columns,
               step = pass->blocks->is_gemv ? end - first : b->column_step;
  const size_t step_bytes = step == width ? m->panel_bytes : step / width * m->panel_bytes;
  b->panel = m->panels + (first ? first / width * m->panel_bytes : 0);
  for (size_t column = first; column < end; column += step) {
    b->first_column = column;
    b->columns = tw_min(step, end - column);
    b->out = out + (column - first) * pass->out_size;
    b->bias = bias ? bias + column : NULL;
    b->addend = addend ? addend + (column - first) : NULL;
    aim_prefetch(pass, b);
    (pass->blocks->is_gemv ? m->format->gemv : m->format->gemm)(b);
    if (column + step < end) b->panel += step_bytes;
  }
}

// The first block of depth starts from the bias and the addend, and each later one adds to the
// output.
static void run_depth(const tw_gemm_pass *pass, tw_gemm_block *b, size_t first, size_t end,
                      size_t offset) {
  const tw_matrix *m = b->matrix;
  unsigned char *out = pass->out + offset * pass->out_size;
  const float *addend = pass->addend ? pass->addend + offset : NULL;
  if (m->depth <= pass->blocks->depth) {
    run_panels(pass, b, first, end, out, m->bias, addend);
    return;
  }
  const tw_rows all = b->rows;
  for (size_t k = 0; k < m->depth; k += tw_block_depth(b)) {
    b->rows = slice_from(&all, k, pass->blocks->depth);
    b->first_depth = k;
    b->clamp = k + tw_block_depth(b) == m->depth ? pass->epilogue->clamp : TW_NO_CLAMP;
    run_panels(pass, b, first, end, out, k ? NULL : m->bias, k ? (const float *)out : addend);
  }
  b->rows = all;
}

static void run_epilogue(const tw_gemm_pass *pass, const tw_gemm_range *block) {
  const size_t columns = block->end_column - block->first_column;
  const bool is_dense = columns == pass->out_stride && columns == pass->out_step;
  const size_t rows = is_dense ? block->end_row - block->first_row : 1;
  for (size_t row = block->first_row; row < block->end_row; row += rows)
    tw_run_epilogue(pass->epilogue,
                    pass->out + ((row - pass->out_row) * pass->out_step + block->first_column) *
                                    pass->out_size,
                    pass->out_index + row * pass->out_stride + block->first_column, rows * columns);
}

void tw_gemm_run(const tw_gemm_pass *pass, const tw_gemm_range *range, unsigned char *scratch) {
  const tw_gemm_blocks *blocks = pass->blocks;
  const tw_weight_format *format = pass->matrix->format;
  tw_gemm_block b = {.matrix = pass->matrix,
                     .out_stride = pass->out_step,
                     .scratch = scratch + blocks->format_at,
                     .clamp = pass->epilogue->clamp,
                     .prefetches_output = blocks->prefetches_output,
                     .prefetches_weights = pass->matrix->cpu->prefetches_weights,
                     .type = pass->type,
                     .limit = pass->limit,
                     .quant_step = pass->quant_step};
  for (size_t row = range->first_row, count; row < range->end_row; row += count) {
    if (atomic_load_explicit(pass->cancelled, memory_order_relaxed)) return;
    count = range->end_row - row <= blocks->most_rows ? range->end_row - row : blocks->rows;
    find_rows(pass, row, count, scratch, &b.rows);
    b.quants = pass->quants ? pass->quants + row * pass->quant_step : NULL;
    b.column_step = format->tile_columns;
    b.has_more_rows = range->end_row - row >= 2 * count;
    if (format->load_rows && !blocks->is_gemv) format->load_rows(&b);
    for (size_t first = range->first_column, end; first < range->end_column; first = end) {
      end = tw_min(first + blocks->columns, range->end_column);
      run_depth(pass, &b, first, end, (row - pass->out_row) * pass->out_step + first);
      if (pass->epilogue->count)
        run_epilogue(pass, &(tw_gemm_range){.first_row = row,
                                            .end_row = row + count,
                                            .first_column = first,
                                            .end_column = end});
    }
  }
}
