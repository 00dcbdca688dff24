#include "cpu/gemm_block.h"

#include "ops/pool.h"

#include <string.h>

// Enough rows to hide the fetch of the next panel, and few enough to stay in the second cache.
enum { BLOCK_ROWS = 8 * TW_TILE_ROWS, MAX_BLOCK_ROWS = 12 * TW_TILE_ROWS, FEW_CHANNELS = 32 };

static bool is_one_tap(const tw_span *span) {
  return span->size == 1 && span->before == 0 && (span->out - 1) * span->stride < span->in;
}

tw_gemm_scratch tw_gemm_scratch_for(const tw_gemm_pass *pass, const tw_matrix *matrix,
                                    size_t pixels) {
  const size_t rows = tw_min(pixels, MAX_BLOCK_ROWS);
  const size_t height = (size_t)pass->y.size, width = (size_t)pass->x.size;
  tw_gemm_scratch layout = {rows, width > 1 && pass->x.dilation == 1 &&
                                      pass->tap_bytes == pass->pixel_bytes &&
                                      pass->tap_bytes < FEW_CHANNELS * tw_type_size(pass->type)};
  const size_t run_bytes = pass->tap_bytes * (layout.joins_taps ? width : 1);
  tw_lay_out(&layout.bytes, tw_size_mul(rows, height * (layout.joins_taps ? 1 : width)),
             sizeof(void *));
  layout.padding = tw_lay_out(&layout.bytes, 1, tw_size_add(run_bytes, TW_ALIGNMENT));
  layout.edges = tw_lay_out(&layout.bytes, layout.joins_taps ? rows * height : 0, run_bytes);
  layout.panel = tw_lay_out(&layout.bytes, 1, tw_matrix_scratch(matrix));
  if (matrix->kind != TW_MATRIX_I8) return layout;
  const size_t planes = pass->high_plane ? 2 : 1;
  tw_lay_out(&layout.bytes, 1, 1); // A read may run past the last edge.
  layout.operands = tw_lay_out(&layout.bytes, planes * rows, tw_matrix_operand_stride(matrix));
  layout.sums = tw_lay_out(&layout.bytes, planes * rows, matrix->panel_width * sizeof(int32_t));
  layout.totals = tw_lay_out(&layout.bytes, rows, sizeof(int32_t));
  return layout;
}

// Where the rows of a block begin, and the memory for those that are not all in the image.
typedef struct finder {
  const tw_gemm_pass *pass;
  const unsigned char *image;
  unsigned char *padding, *edge;
  size_t run_bytes;
} finder;

static const void *copy_edge(finder *f, const unsigned char *line, int64_t ox) {
  const tw_gemm_pass *pass = f->pass;
  const tw_taps taps = tw_span_taps(&pass->x, ox, 0, pass->x.in);
  if (taps.first >= taps.end) return f->padding;
  unsigned char *run = memcpy(f->edge, f->padding, f->run_bytes);
  memcpy(run + (size_t)taps.first * pass->tap_bytes,
         line + (size_t)tw_span_at(&pass->x, ox, taps.first) * pass->pixel_bytes,
         (size_t)(taps.end - taps.first) * pass->tap_bytes);
  f->edge += f->run_bytes;
  return run;
}

// One segment for the pixels from `ox` to `end` of a row. `line` is null outside the image.
static void find_segment(finder *f, const unsigned char *line, int64_t tap, int64_t ox, int64_t end,
                         const void **starts) {
  const tw_span x = f->pass->x;
  const bool joins = f->pass->layout->joins_taps;
  const int64_t last = x.in - (joins ? x.size : 1);
  const size_t pixel_bytes = f->pass->pixel_bytes;
  for (int64_t at = tw_span_at(&x, ox, tap); ox < end; ox++, at += x.stride)
    *starts++ = !line                   ? f->padding
                : at >= 0 && at <= last ? line + (size_t)at * pixel_bytes
                : joins                 ? copy_edge(f, line, ox)
                                        : f->padding;
}

static tw_rows find_rows(const tw_gemm_pass *pass, bool is_high, size_t first, size_t count,
                         unsigned char *scratch) {
  const tw_gemm_scratch *layout = pass->layout;
  const tw_span *y = &pass->y, *x = &pass->x;
  const int64_t across = layout->joins_taps ? 1 : x->size;
  finder f = {pass, pass->image + (is_high ? pass->high_plane : 0), scratch + layout->padding,
              scratch + layout->edges,
              pass->tap_bytes * (layout->joins_taps ? (size_t)x->size : 1)};
  if (!is_one_tap(y) || !is_one_tap(x))
    memset(f.padding, is_high ? pass->padding >> 8 : pass->padding ^ (pass->high_plane ? 128 : 0),
           f.run_bytes);
  const void **starts = (const void **)scratch;
  int64_t oy = (int64_t)(first / (size_t)x->out), ox = (int64_t)(first % (size_t)x->out);
  for (size_t done = 0; done < count; oy++, ox = 0) {
    const int64_t end = ox + (int64_t)tw_min(count - done, (size_t)(x->out - ox));
    for (int64_t ky = 0; ky < y->size; ky++) {
      const int64_t iy = tw_span_at(y, oy, ky);
      const unsigned char *line =
          tw_span_holds(y, iy) ? f.image + (size_t)(iy * x->in) * pass->pixel_bytes : NULL;
      for (int64_t kx = 0; kx < across; kx++)
        find_segment(&f, line, kx, ox, end, starts + (size_t)(ky * across + kx) * count + done);
    }
    done += (size_t)(end - ox);
  }
  return (tw_rows){starts, count, count, (size_t)(y->size * across),
                   pass->type == TWITE_F32 ? f.run_bytes / sizeof(float) : f.run_bytes};
}

static size_t out_offset(const tw_gemm_pass *pass, size_t pixel, size_t column) {
  return (pixel - pass->out_pixel) * pass->out_step + column;
}

static void float_block(const tw_gemm_pass *pass, tw_gemm_range block, unsigned char *scratch) {
  const tw_matrix *matrix = &pass->part->matrix;
  tw_gemm_f32 gemm = {
      find_rows(pass, false, block.first_pixel, block.end_pixel - block.first_pixel, scratch),
      .out_stride = pass->out_step, .clamp = pass->clamp};
  const size_t step = matrix->kind == TW_MATRIX_F32 ? matrix->columns : matrix->panel_width;
  for (size_t column = block.first_column; column < block.end_column; column += step) {
    const size_t offset = out_offset(pass, block.first_pixel, column);
    gemm.panels = tw_matrix_panel(matrix, column, scratch + pass->layout->panel);
    gemm.columns = tw_min(step, block.end_column - column);
    gemm.out = (float *)pass->out + offset;
    gemm.addend = pass->addend ? pass->addend + offset : NULL;
    matrix->isa->gemm_f32->multiply(&gemm);
  }
}

static void integer_block(const tw_gemm_pass *pass, tw_gemm_range block, unsigned char *scratch) {
  const tw_gemm_scratch *layout = pass->layout;
  const tw_matrix *matrix = &pass->part->matrix;
  const tw_outlet *outlet = &pass->part->outlet;
  const tw_gemm_i8_routines *routines = matrix->isa->gemm_i8;
  const size_t count = block.end_pixel - block.first_pixel, planes = pass->high_plane ? 2 : 1;
  const size_t stride = tw_matrix_operand_stride(matrix), width = matrix->panel_width;
  unsigned char *operands = scratch + layout->operands;
  int32_t *sums = (int32_t *)(scratch + layout->sums);
  int32_t *totals = outlet->needs_row_totals ? (int32_t *)(scratch + layout->totals) : NULL;
  for (size_t plane = 0; plane < planes; plane++) {
    const tw_rows rows = find_rows(pass, plane == 1, block.first_pixel, count, scratch);
    routines->gather(&rows, pass->type == TWITE_I8, pass->limit, operands + plane * count * stride,
                     stride, totals);
  }
  const tw_outlet_rows about = {
      totals, pass->quants ? pass->quants + block.first_pixel * pass->quant_step : NULL,
      pass->quant_step, planes == 2 ? sums + count * width : NULL};
  for (size_t column = block.first_column; column < block.end_column; column += width) {
    const size_t columns = tw_min(width, block.end_column - column);
    routines->multiply(operands, stride, planes * count, matrix->depth,
                       tw_matrix_panel(matrix, column, scratch + layout->panel), columns, sums);
    void *out = pass->out + out_offset(pass, block.first_pixel, column) * pass->out_size;
    tw_outlet_run(outlet, column, &(tw_sums){sums, width, count, columns, out, pass->out_step},
                  &about);
  }
}

static void run_tail(const tw_gemm_pass *pass, tw_gemm_range block) {
  const size_t columns = block.end_column - block.first_column;
  const bool is_dense = columns == pass->out_stride && columns == pass->out_step;
  const size_t pixels = is_dense ? block.end_pixel - block.first_pixel : 1;
  for (size_t pixel = block.first_pixel; pixel < block.end_pixel; pixel += pixels) {
    tw_tail_run(pass->tail,
                pass->out + out_offset(pass, pixel, block.first_column) * pass->out_size,
                pass->out_index + pixel * pass->out_stride + block.first_column, pixels * columns);
  }
}

void tw_gemm_run(const tw_gemm_pass *pass, tw_gemm_range range, unsigned char *scratch) {
  for (tw_gemm_range block = range; block.first_pixel < range.end_pixel;
       block.first_pixel = block.end_pixel) {
    const size_t left = range.end_pixel - block.first_pixel;
    block.end_pixel = block.first_pixel + (left <= MAX_BLOCK_ROWS ? left : BLOCK_ROWS);
    if (pass->part->matrix.kind == TW_MATRIX_I8)
      integer_block(pass, block, scratch);
    else
      float_block(pass, block, scratch);
    if (pass->tail.count) run_tail(pass, block);
  }
}
