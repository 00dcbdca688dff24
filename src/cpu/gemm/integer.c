#include "cpu/gemm/integer.h"

#include "cpu/gemm/pack.h"

void tw_integer_pack(const tw_matrix *m, const tw_matrix_view *view, size_t column,
                     unsigned char *panel) {
  tw_pack_integers(m, view, column, panel, tw_matrix_totals(m) + column);
}

// How many sums are made before they are requantised. They must stay in the first cache.
static size_t sums_at_once(const tw_matrix *m) {
  return tw_min(m->cpu->l1_bytes, 32 << 10) * 3 / 8 / sizeof(int32_t);
}

static size_t operand_stride(const tw_matrix *m) {
  return tw_round_up(m->depth * m->format->integers->operand_size, TW_ALIGNMENT) + TW_ALIGNMENT;
}

// A thread's scratch begins with this, which tw_integer_load_rows leaves for tw_integer_gemm.
typedef struct loaded {
  tw_gemm_i8 gemm;
  int8_t *widened; // Room for a panel of 4-bit weights as bytes.
} loaded;

typedef struct layout {
  size_t operands, sums, totals, widened, marks, outliers, bytes;
} layout;

static inline size_t take(layout *at, size_t bytes) {
  const size_t offset = at->bytes;
  at->bytes += (bytes + TW_ALIGNMENT - 1) & -(size_t)TW_ALIGNMENT;
  return offset;
}

// For this many rows of operands. Every block does this, so overflow is left to tw_integer_scratch.
static inline layout lay_out(const tw_matrix *m, size_t rows) {
  const tw_weight_format *format = m->format;
  layout at = {0};
  take(&at, sizeof(loaded));
  at.operands = take(&at, rows * operand_stride(m));
  const size_t sums = tw_max(rows * format->tile_columns, sums_at_once(m));
  at.sums = take(&at, (tw_min(sums, rows * tw_min(sums, m->padded_columns)) + 1) * sizeof(int32_t));
  at.totals = take(&at, rows * sizeof(int32_t));
  if (format->integers->widen) at.widened = take(&at, 2 * m->panel_bytes);
  if (!format->integers->has_outliers) return at;
  at.marks = take(&at, tw_mark_words(rows, operand_stride(m)) * sizeof(uint64_t));
  at.outliers = take(&at, rows * tw_div_up(m->depth, 4) * sizeof(tw_outlier));
  return at;
}

// How many rows of operands a row of data makes.
static size_t planes_of(const tw_matrix *m) { return m->splits_data ? 2 : 1; }

size_t tw_integer_scratch(const tw_matrix *m, size_t rows, size_t depth) {
  // No piece takes as much as 16 bytes for each element of the rows or of a panel.
  if (tw_size_mul(rows + m->format->tile_columns, depth) > SIZE_MAX / 64) return SIZE_MAX;
  return lay_out(m, rows * planes_of(m)).bytes;
}

// Short rows that follow one another are cheaper to take as one run. What a tile then reads past a
// row's end meets weights of 0.
static bool is_one_run(const tw_gemm_block *b) {
  enum { SHORT_ROW = 256 };
  const tw_matrix *m = b->matrix;
  return b->rows.are_dense && m->depth < SHORT_ROW && !m->format->integers->has_outliers;
}

// Windows overlap, so making operands of their strip is far less work than gathering them.
static bool reads_strip(const tw_gemm_block *b) {
  const tw_matrix *m = b->matrix;
  return b->rows.strip && b->rows.count >= m->format->integers->fewest_runs &&
         b->rows.segment_bytes % m->format->tile_depth == 0 && tw_takes_runs(m, b->rows.length);
}

void tw_integer_load_rows(tw_gemm_block *b) {
  const tw_matrix *m = b->matrix;
  const tw_integer_microkernels *kernels = m->format->integers;
  const size_t rows = b->rows.count * planes_of(m);
  const layout at = lay_out(m, rows);
  loaded *l = (loaded *)b->scratch;
  l->widened = (int8_t *)b->scratch + at.widened;
  l->gemm = (tw_gemm_i8){
      .operands = b->scratch + at.operands,
      .stride = operand_stride(m),
      .rows = rows,
      .depth = m->depth,
      .sums = (int32_t *)(b->scratch + at.sums),
      .totals = m->requantizer.needs_row_totals ? (int32_t *)(b->scratch + at.totals) : NULL,
      .operand_offset = m->operand_offset,
      .marks = (uint64_t *)(b->scratch + at.marks),
      .outliers = (tw_outlier *)(b->scratch + at.outliers)};
  if (b->type == TWITE_I16) {
    kernels->gather_int16(&b->rows, &l->gemm);
  } else if (reads_strip(b)) {
    const void *strip = b->rows.strip;
    const tw_rows run = {
        .starts = &strip, .count = 1, .segments = 1, .length = b->rows.strip_bytes};
    l->gemm.operands = b->rows.strip;
    l->gemm.runs = &b->rows;
    kernels->gather(&run, b->type == TWITE_I8, b->rows.strip + run.length + TW_ALIGNMENT, &l->gemm);
  } else if (is_one_run(b)) {
    const tw_rows run = {
        .starts = b->rows.starts, .count = 1, .segments = 1, .length = rows * m->depth};
    l->gemm.stride = m->depth * kernels->operand_size;
    kernels->gather(&run, b->type == TWITE_I8, b->limit, &l->gemm);
  } else {
    kernels->gather(&b->rows, b->type == TWITE_I8, b->limit, &l->gemm);
  }
  if (!kernels->widen) b->column_step = m->columns;
}

static void multiply_then_requantize(const tw_gemm_block *b, const tw_gemm_i8 *gemm, size_t done) {
  const tw_matrix *m = b->matrix;
  m->format->integers->multiply(gemm);
  const tw_sums sums = {.sums = gemm->sums,
                        .stride = gemm->sums_stride,
                        .rows = b->rows.count,
                        .columns = gemm->columns,
                        .out = (char *)b->out + done * tw_type_size(m->requantizer.type),
                        .out_stride = b->out_stride};
  const tw_requantizer_rows about = {
      .totals = gemm->totals,
      .quants = b->quants,
      .quant_step = b->quant_step,
      .high_sums = m->splits_data ? gemm->sums + b->rows.count * gemm->sums_stride : NULL};
  tw_requantizer_run(&m->requantizer, b->first_column + done, &sums, &about);
}

void tw_integer_gemm(const tw_gemm_block *b) {
  const tw_matrix *m = b->matrix;
  const tw_integer_microkernels *kernels = m->format->integers;
  const loaded *l = (const loaded *)b->scratch;
  const size_t lanes = m->cpu->isa->lanes, width = m->format->tile_columns;
  const bool fuses = kernels->multiply_to_bytes && m->requantizer.kind == TW_TO_BYTES;
  tw_gemm_i8 gemm = l->gemm;
  if (kernels->widen)
    kernels->widen(b->panel, tw_weight_bytes(m, (b->columns + lanes - 1) & -lanes), l->widened);
  size_t step = width;
  while (step < b->columns && 2 * step * gemm.rows <= sums_at_once(m)) step *= 2;
  for (size_t done = 0, fused = 0; done < b->columns; done += fused ? fused : gemm.columns) {
    gemm.panels = kernels->widen
                      ? l->widened
                      : (const int8_t *)b->panel + (done ? done / width * m->panel_bytes : 0);
    gemm.columns = b->columns - done;
    if (fuses) {
      const tw_requantize how = tw_requantizer_rule_from(&m->requantizer, b->first_column + done);
      fused = kernels->multiply_to_bytes(&gemm, &how, (char *)b->out + done, b->out_stride);
      if (fused) continue;
    }
    gemm.columns = tw_min(gemm.columns, step);
    gemm.sums_stride = (gemm.columns + lanes - 1) & -lanes;
    multiply_then_requantize(b, &gemm, done);
  }
}

void tw_integer_gemv(const tw_gemm_block *block) {
  const tw_matrix *m = block->matrix;
  tw_gemm_block b = *block;
  b.column_step = m->format->tile_columns;
  tw_integer_load_rows(&b);
  for (size_t done = 0; done < block->columns; done += b.column_step) {
    b.first_column = block->first_column + done;
    b.columns = tw_min(b.column_step, block->columns - done);
    b.panel = block->panel + done / m->format->tile_columns * m->panel_bytes;
    b.out = (char *)block->out + done * tw_type_size(m->requantizer.type);
    tw_integer_gemm(&b);
  }
}
