#include "cpu/gemm/gemm.h"

#include "cpu/conv/windows.h"
#include "cpu/move/copy.h"

// Enough rows to hide the fetch of the next panel, and few enough to stay in the second cache.
enum { BLOCK_ROWS = 8 * TW_TILE_ROWS, MAX_BLOCK_ROWS = 12 * TW_TILE_ROWS, FEW_CHANNELS = 32 };
// The integer sums that are finished together, which must stay in the first cache.
enum { SUMS = 3072 };
enum { SHORT_ROW = 256, LARGEST_STRIP = 8 << 10 };

tw_gemm_scratch tw_gemm_scratch_for(const tw_gemm_pass *pass, const tw_matrix *matrix,
                                    size_t pixels) {
  const size_t rows = tw_min(pixels, MAX_BLOCK_ROWS);
  const size_t height = (size_t)pass->y.size, width = (size_t)pass->x.size;
  const bool overhangs = tw_span_overhangs(&pass->x);
  tw_gemm_scratch layout = {
      pixels == 1, tw_span_is_plain(&pass->y) && tw_span_is_plain(&pass->x),
      width > 1 && pass->x.dilation == 1 && pass->tap_bytes == pass->pixel_bytes &&
          (!overhangs || pass->tap_bytes < FEW_CHANNELS * tw_type_size(pass->type))};
  const size_t run_bytes = pass->tap_bytes * (layout.joins_taps ? width : 1);
  tw_lay_out(&layout.bytes, tw_size_mul(rows, height * (layout.joins_taps ? 1 : width)),
             sizeof(void *));
  layout.padding = tw_lay_out(&layout.bytes, 1, tw_size_add(run_bytes, TW_ALIGNMENT));
  layout.edges =
      tw_lay_out(&layout.bytes, layout.joins_taps && overhangs ? rows * height : 0, run_bytes);
  const size_t strip = layout.joins_taps && overhangs ? tw_gemm_strip_bytes(pass, rows) : SIZE_MAX;
  layout.strip_bytes = strip <= LARGEST_STRIP ? strip : 0;
  layout.strip = tw_lay_out(&layout.bytes, 1, layout.strip_bytes);
  layout.panel = tw_lay_out(&layout.bytes, 1, tw_matrix_scratch(matrix));
  if (matrix->kind != TW_MATRIX_I8) return layout;
  const size_t planes = pass->high_plane ? 2 : 1;
  tw_lay_out(&layout.bytes, 1, 1); // A read may run past the last edge.
  layout.operands = tw_lay_out(&layout.bytes, planes * rows, tw_matrix_operand_stride(matrix));
  const size_t columns = tw_round_up(matrix->columns, matrix->panel_width);
  const size_t sums = tw_max(planes * rows * matrix->panel_width,
                             tw_min(SUMS, tw_size_mul(planes * rows, columns)));
  layout.sums = tw_lay_out(&layout.bytes, sums + 1, sizeof(int32_t));
  layout.totals = tw_lay_out(&layout.bytes, rows, sizeof(int32_t));
  if (!matrix->integers->is_centred) return layout;
  layout.marks = tw_lay_out(&layout.bytes, tw_mark_words(rows, tw_matrix_operand_stride(matrix)),
                            sizeof(uint64_t));
  layout.outliers =
      tw_lay_out(&layout.bytes, rows * tw_div_up(matrix->depth, 4), sizeof(tw_outlier));
  return layout;
}

static size_t out_offset(const tw_gemm_pass *pass, size_t pixel, size_t column) {
  return (pixel - pass->out_pixel) * pass->out_step + column;
}

static void float_block(const tw_gemm_pass *pass, const tw_gemm_range *block,
                        unsigned char *scratch) {
  const tw_matrix *matrix = &pass->part->matrix;
  const tw_gemm_f32_routines *routines = matrix->isa->gemm_f32;
  tw_gemm_f32 gemm;
  tw_gemm_find_rows(pass, false, block, scratch, &gemm.rows);
  gemm.out_stride = pass->out_step;
  gemm.clamp = pass->clamp;
  const size_t step = matrix->kind == TW_MATRIX_F32 ? matrix->columns : matrix->panel_width;
  for (size_t column = block->first_column; column < block->end_column; column += step) {
    const size_t offset = out_offset(pass, block->first_pixel, column);
    gemm.columns = tw_min(step, block->end_column - column);
    gemm.out = (float *)pass->out + offset;
    gemm.addend = pass->addend ? pass->addend + offset : NULL;
    unsigned char *room = scratch + pass->layout->panel;
    if (matrix->is_slim) {
      gemm.panels = (const float *)matrix->memory;
      routines->multiply_slim(&gemm);
    } else if (matrix->kind == TW_MATRIX_SCALED && pass->layout->is_lone &&
               gemm.rows.segments == 1) {
      const tw_scaled_panel panel = tw_matrix_scaled_panel(matrix, column, room);
      routines->multiply_scaled(&gemm, &panel);
    } else {
      gemm.panels = tw_matrix_panel(matrix, column, room);
      (pass->layout->is_lone ? routines->multiply_lone : routines->multiply)(&gemm);
    }
  }
}

// 16-bit data is already in the form of operands. The runs' length is in bytes.
static void copy_operands(const tw_rows *rows, const tw_gemm_i8 *gemm) {
  for (size_t s = 0; s < rows->segments; s++)
    for (size_t r = 0; r < rows->count; r++)
      tw_copy_bytes((char *)gemm->operands + r * gemm->stride + s * rows->length,
                    rows->starts[s * rows->stride + r], rows->length);
}

// Short rows that follow one another are cheaper to take as one run. What a tile then reads past a
// row's end meets weights of 0.
static bool is_one_run(const tw_gemm_pass *pass, const tw_gemm_i8 *gemm) {
  return pass->layout->is_plain && pass->tap_bytes == pass->pixel_bytes &&
         gemm->depth < SHORT_ROW && tw_type_in(pass->type, TW_BYTES) && !pass->high_plane &&
         !gemm->totals && !pass->part->matrix.integers->is_centred;
}

static void make_operands(const tw_gemm_pass *pass, const tw_gemm_range *block,
                          unsigned char *scratch, tw_gemm_i8 *gemm) {
  const tw_gemm_i8_routines *routines = pass->part->matrix.integers;
  const size_t count = block->end_pixel - block->first_pixel;
  unsigned char *operands = scratch + pass->layout->operands;
  if (is_one_run(pass, gemm)) {
    const void *run = pass->image + block->first_pixel * pass->pixel_bytes;
    gemm->operands = operands;
    gemm->stride = gemm->depth * routines->operand_size;
    routines->gather(&(tw_rows){&run, 1, 1, 1, count * gemm->depth}, pass->type == TWITE_I8,
                     pass->limit, gemm);
    return;
  }
  for (size_t plane = pass->high_plane ? 2 : 1; plane-- > 0;) {
    tw_rows rows;
    tw_gemm_find_rows(pass, plane == 1, block, scratch, &rows);
    gemm->operands = operands + plane * count * gemm->stride;
    if (pass->type == TWITE_I16)
      copy_operands(&rows, gemm);
    else
      routines->gather(&rows, pass->type == TWITE_I8, pass->limit, gemm);
  }
}

static void integer_block(const tw_gemm_pass *pass, const tw_gemm_range *block,
                          unsigned char *scratch) {
  const tw_gemm_scratch *layout = pass->layout;
  const tw_matrix *matrix = &pass->part->matrix;
  const tw_outlet *outlet = &pass->part->outlet;
  const tw_gemm_i8_routines *routines = matrix->integers;
  const size_t count = block->end_pixel - block->first_pixel, planes = pass->high_plane ? 2 : 1;
  int32_t *totals = outlet->needs_row_totals ? (int32_t *)(scratch + layout->totals) : NULL;
  tw_gemm_i8 gemm = {NULL,
                     tw_matrix_operand_stride(matrix),
                     planes * count,
                     matrix->depth,
                     .sums = (int32_t *)(scratch + layout->sums),
                     .totals = totals,
                     .lift = matrix->lift,
                     .marks = (uint64_t *)(scratch + layout->marks),
                     .outliers = (tw_outlier *)(scratch + layout->outliers)};
  make_operands(pass, block, scratch, &gemm);
  const bool skips_sums = routines->multiply_to_bytes && outlet->kind == TW_OUTLET_BYTES &&
                          !totals && !matrix->is_slim && count >= TW_TILE_ROWS;
  size_t width = matrix->panel_width;
  while (!matrix->nibbles && width < matrix->columns && 2 * width * planes * count <= SUMS)
    width *= 2;
  for (size_t column = block->first_column; column < block->end_column; column += width) {
    gemm.columns = tw_min(width, block->end_column - column);
    gemm.sums_stride = (gemm.columns + matrix->isa->lanes - 1) & -matrix->isa->lanes;
    gemm.panels = tw_matrix_panel(matrix, column, scratch + layout->panel);
    unsigned char *out = pass->out + out_offset(pass, block->first_pixel, column) * pass->out_size;
    size_t done = 0;
    if (skips_sums) {
      const tw_requantize how = tw_outlet_bytes_from(outlet, column);
      done = routines->multiply_to_bytes(&gemm, &how, out, pass->out_step);
      if (done == count) continue;
    }
    tw_gemm_i8 rest = gemm;
    rest.operands = (char *)gemm.operands + done * gemm.stride;
    rest.rows -= done;
    (matrix->is_slim ? routines->multiply_slim : routines->multiply)(&rest);
    const tw_outlet_rows about = {
        totals, pass->quants ? pass->quants + block->first_pixel * pass->quant_step : NULL,
        pass->quant_step, planes == 2 ? gemm.sums + count * gemm.sums_stride : NULL};
    tw_outlet_run(outlet, column,
                  &(tw_sums){gemm.sums, gemm.sums_stride, count - done, gemm.columns,
                             out + done * pass->out_step, pass->out_step},
                  &about);
  }
}

static void run_tail(const tw_gemm_pass *pass, const tw_gemm_range *block) {
  const size_t columns = block->end_column - block->first_column;
  const bool is_dense = columns == pass->out_stride && columns == pass->out_step;
  const size_t pixels = is_dense ? block->end_pixel - block->first_pixel : 1;
  for (size_t pixel = block->first_pixel; pixel < block->end_pixel; pixel += pixels) {
    tw_tail_run(pass->tail,
                pass->out + out_offset(pass, pixel, block->first_column) * pass->out_size,
                pass->out_index + pixel * pass->out_stride + block->first_column, pixels * columns);
  }
}

void tw_gemm_run(const tw_gemm_pass *pass, const tw_gemm_range *range, unsigned char *scratch) {
  for (tw_gemm_range block = *range; block.first_pixel < range->end_pixel;
       block.first_pixel = block.end_pixel) {
    const size_t left = range->end_pixel - block.first_pixel;
    block.end_pixel = block.first_pixel + (left <= MAX_BLOCK_ROWS ? left : BLOCK_ROWS);
    if (pass->part->matrix.kind == TW_MATRIX_I8)
      integer_block(pass, &block, scratch);
    else
      float_block(pass, &block, scratch);
    if (pass->tail.count) run_tail(pass, &block);
  }
}

bool tw_gemm_is_row(const tw_gemm_pass *pass, const tw_gemm_part *part) {
  const tw_matrix *m = &part->matrix;
  return pass->layout->is_lone && pass->layout->is_plain && m->kind == TW_MATRIX_I8 &&
         tw_type_in(pass->type, TW_BYTES) && !m->nibbles && !m->is_slim &&
         !m->integers->is_centred && !part->outlet.needs_row_totals && m->padded_columns <= SUMS;
}

void tw_gemm_run_row(const tw_gemm_pass *pass, const tw_gemm_part *part, const void *row,
                     const tw_row_quant *quant, void *out, unsigned char *scratch) {
  const tw_matrix *m = &part->matrix;
  tw_gemm_i8 gemm;
  gemm.operands = scratch + pass->layout->operands;
  gemm.depth = m->depth;
  gemm.panels = (const int8_t *)m->memory;
  gemm.columns = m->columns;
  gemm.sums = (int32_t *)(scratch + pass->layout->sums);
  m->integers->multiply_row(row, pass->type == TWITE_I8, &gemm);
  tw_outlet_run_row(&part->outlet, gemm.sums, m->columns, quant, out);
  tw_tail_run(pass->tail, out, 0, m->columns);
}
