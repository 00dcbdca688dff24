// Weights in blocks that meet data quantised to bytes. Each unit of the depth has an integer sum,
// which is scaled into a float.
//
// A unit's weights are unpacked once and stay in registers, while the rows stream past them. So any
// number of rows is one loop, and the float sums lie in the first cache.
#include "cpu/gemm/block_vectors.h"

// The weights of so many vectors of columns fill half the registers. Rows are padded to groups.
enum { QUADS = TW_LONGEST_UNIT / 4, VECTORS = TW_VECTOR_REGISTERS / 2 / QUADS, GROUP = 4 };

#if defined(TW_HAS_DOT) && !defined(TW_DOT_IS_UNSIGNED)
enum { BYTE_DROP = 128 }; // What 8-bit weights are lowered by, to suit the dot product.
#else
enum { BYTE_DROP = 0 };
#endif

// The rows that go together, and those if zero points take registers too. Only a dot product makes
// a long chain.
#ifdef TW_HAS_DOT
enum { AT_ONCE = GROUP, FEWER = GROUP / 2 };
#else
enum { AT_ONCE = 1, FEWER = 1 };
#endif

static inline int32_t drop_of(size_t bits) { return bits == 8 ? BYTE_DROP : 0; }

static int rank(const tw_matrix_view *view, const tw_cpu *cpu) {
  (void)cpu;
  return tw_product_scheme(view->node) == TW_DYNAMIC_RANGE && tw_is_in_blocks(view)
             ? TW_RANK_SPECIAL
             : 0;
}

static size_t padded_rows(size_t rows) { return rows == 1 ? 1 : tw_round_up(rows, GROUP); }
static size_t sums_bytes(size_t rows) { return padded_rows(rows) * PANEL * sizeof(float); }

// The scratch holds a panel's sums, and then the data: each row's first unit, each row's second...
static size_t scratch(const tw_matrix *m, size_t rows, size_t depth) {
  return tw_size_add(sums_bytes(rows), tw_size_mul(depth / tw_unit_for(m->scale_depth),
                                                   padded_rows(rows) * sizeof(tw_byte_unit)));
}

static tw_byte_unit *units_of(const tw_gemm_block *b) {
  return (tw_byte_unit *)(b->scratch + sums_bytes(b->rows.count));
}

// For a row that has one scale.
static void copy_units(const tw_quantizing *how, const int8_t *row, float scale, tw_byte_unit *to) {
  for (size_t u = 0; u < how->units; u++, row += how->unit, to += how->stride) {
    *to = (tw_byte_unit){.scale = scale};
    int32_t total = 0;
    for (size_t half = 0; half < how->unit; half += TW_LONGEST_UNIT / 2)
      for (size_t i = 0; i < TW_LONGEST_UNIT / 2; i++) total += row[half + i];
    memcpy(to->values, row, how->unit);
    if (how->wants_total)
      to->total = (float)total;
    else
      to->start = -how->zero_point * total;
  }
}

static void quantize_rows(const tw_gemm_block *b) {
  const tw_matrix *m = b->matrix;
  const size_t unit = tw_unit_for(m->scale_depth);
  const tw_quantizing how = {.unit = unit,
                             .units = m->depth / unit,
                             .stride = padded_rows(b->rows.count),
                             .zero_point = (1 << (m->weight_bits - 1)) - drop_of(m->weight_bits),
                             .wants_total = m->blocks.has_zero_points};
  tw_byte_unit *units = units_of(b);
  for (size_t r = 0; r < b->rows.count; r++)
    if (b->type == TWITE_F32)
      m->cpu->isa->blocks->quantize(&how, b->rows.starts[r], units + r);
    else
      copy_units(&how, b->rows.starts[r], b->quants[r * b->quant_step].scale, units + r);
  for (size_t r = b->rows.count; r < how.stride; r++)
    for (size_t u = 0; u < how.units; u++) units[u * how.stride + r] = (tw_byte_unit){0};
}

static void load_rows(tw_gemm_block *b) { quantize_rows(b); }

// Adds the products of four values, at `a`, and each lane's four weights. Without a dot product,
// the sums of small weights stay 16 bits wide for a unit.
TW_INLINE vi32 add_quad(const bool are_small, vi32 sum, const int8_t *a, vi8 w) {
  (void)are_small;
#if defined(TW_DOT_IS_UNSIGNED)
  return vi32_dot_quads(sum, w, (vi8)vi32_load_splat(a));
#elif defined(TW_HAS_DOT)
  return vdotq_lane_s32(sum, w, (int8x8_t)load_quarter(a), 0);
#else
  const vi16 x = (vi16)vi32_load_splat(a);
#ifdef TW_HAS_BYTE_PAIRS
  if (are_small) return (vi32)((vi16)sum + vi16_dot_bytes(w, (vi8)x));
#endif
  const vi16 even = (vi16)((vu16)x << 8) >> 8, odd = x >> 8;
  const vi16 low = (vi16)w & 255, high = (vi16)((vu16)w >> 8);
  if (are_small) return (vi32)((vi16)sum + even * low + odd * high);
  return vi32_dot_pairs(vi32_dot_pairs(sum, even, low), odd, high);
#endif
}

#ifdef TW_HAS_DOT
TW_INLINE bool has_short_sums(size_t bits) { return bits == 0; } // Never.
#else
TW_INLINE bool has_short_sums(size_t bits) { return bits < 8; }
#endif

// One unit of some columns.
typedef struct unpacked {
  vi8 quads[QUADS][VECTORS];
  vf32 scales[VECTORS], offsets[VECTORS];
} unpacked;

TW_INLINE void unpack(const size_t bits, const tw_block_layout *layout, const unsigned char *row,
                      const unsigned char *words, size_t first, bool is_short, unpacked *w) {
  const size_t per_word = 8 / bits;
  TW_UNROLLED (size_t v = 0; v < VECTORS; v++) {
    TW_UNROLLED (size_t q = 0; q < QUADS; q++) {
      // A short unit's second half meets zeros, so its first half is read again.
      const size_t word = (q >= QUADS / 2 && is_short ? q - QUADS / 2 : q) / per_word;
      const vu32 x = words_at(words + word * WORD_ROW, first + v) >> (q % per_word * bits);
      w->quads[q][v] =
          (vi8)(bits == 8 ? x ^ BYTE_DROP * 0x01010101U : x & ((1U << bits) - 1) * 0x01010101U);
    }
    w->scales[v] = scales_at(layout, row, first + v);
    w->offsets[v] = layout->has_zero_points
                        ? below_zero_points(layout, row, first + v, drop_of(bits))
                        : (vf32){0};
  }
}

typedef vi32 unit_sums[GROUP][VECTORS];

// Adds each row's products to `dots`.
TW_INLINE void add_quads(const size_t bits, const size_t rows, const unpacked *w,
                         const tw_byte_unit *a, unit_sums dots) {
  const bool is_short = has_short_sums(bits);
  unit_sums pairs = {{{0}}};
  vi32(*sums)[VECTORS] = is_short ? pairs : dots;
  TW_UNROLLED (size_t q = 0; q < QUADS; q++)
    TW_UNROLLED (size_t r = 0; r < rows; r++)
      TW_UNROLLED (size_t v = 0; v < VECTORS; v++)
        sums[r][v] = add_quad(is_short, sums[r][v], a[r].values + 4 * q, w->quads[q][v]);
  TW_UNROLLED (size_t r = 0; r < rows; r++)
    TW_UNROLLED (size_t v = 0; v < VECTORS; v++)
      if (is_short) dots[r][v] = vi32_dot_pairs(dots[r][v], (vi16)pairs[r][v], (vi16){0} + 1);
}

#if defined(TW_HAS_DOT) && defined(__ARM_FEATURE_MATMUL_INT8)
// Arm's matrix multiply takes eight values of two rows, and eight weights of two columns.
TW_INLINE void arrange_for_rows(unpacked *w) {
  TW_UNROLLED (size_t q = 0; q < QUADS; q += 2)
    TW_UNROLLED (size_t v = 0; v < VECTORS; v++) {
      const vi32 first = (vi32)w->quads[q][v], second = (vi32)w->quads[q + 1][v];
      w->quads[q][v] = (vi8)vzip1q_s32(first, second);
      w->quads[q + 1][v] = (vi8)vzip2q_s32(first, second);
    }
}

TW_INLINE void add_group(const size_t bits, const size_t rows, const unpacked *w,
                         const tw_byte_unit *a, unit_sums dots) {
  (void)bits;
  TW_UNROLLED (size_t r = 0; r < rows; r += 2) {
    vi32 squares[VECTORS][2] = {{{0}}};
    TW_UNROLLED (size_t q = 0; q < QUADS; q++) {
      const vi8 x =
          vcombine_s8(vld1_s8(a[r].values + q / 2 * 8), vld1_s8(a[r + 1].values + q / 2 * 8));
      TW_UNROLLED (size_t v = 0; v < VECTORS; v++)
        squares[v][q % 2] = vmmlaq_s32(squares[v][q % 2], x, w->quads[q][v]);
    }
    TW_UNROLLED (size_t v = 0; v < VECTORS; v++) {
      const int64x2_t left = (int64x2_t)squares[v][0], right = (int64x2_t)squares[v][1];
      dots[r][v] = vi32_add(dots[r][v], (vi32)vzip1q_s64(left, right));
      dots[r + 1][v] = vi32_add(dots[r + 1][v], (vi32)vzip2q_s64(left, right));
    }
  }
}
#else
#define arrange_for_rows(w) ((void)0)
#define add_group add_quads
#endif

TW_INLINE void add_rows(const size_t bits, const size_t rows, const bool has_zero_points,
                        const unpacked *w, const tw_byte_unit *a, vf32 *sums) {
  unit_sums dots;
  TW_UNROLLED (size_t r = 0; r < rows; r++)
    TW_UNROLLED (size_t v = 0; v < VECTORS; v++)
      dots[r][v] = has_zero_points ? (vi32){0} : vi32_load_splat(&a[r].start);
  if (rows > 1) add_group(bits, rows, w, a, dots);
  if (rows == 1) add_quads(bits, 1, w, a, dots);
  TW_UNROLLED (size_t r = 0; r < rows; r++)
    TW_UNROLLED (size_t v = 0; v < VECTORS; v++) {
      vf32 x = vf32_from(dots[r][v]);
      if (has_zero_points) x = vf32_fma(w->offsets[v], vf32_splat(a[r].total), x);
      vf32 *sum = &sums[r * TILE_VECTORS + v];
      *sum = vf32_fma(x, w->scales[v] * a[r].scale, *sum);
    }
}

// `rows` is 1 if `is_one_row`, and otherwise whole groups.
TW_INLINE void sum_panel(const size_t bits, const bool is_one_row, const tw_matrix *m,
                         const unsigned char *row, const tw_byte_unit *a, size_t rows, vf32 *sums) {
  const tw_block_layout layout = m->blocks;
  const bool is_short = tw_unit_for(m->scale_depth) < TW_LONGEST_UNIT;
  const size_t whole = WORD_ROW * bits, unit_bytes = is_short ? whole / 2 : whole;
  for (size_t blocks = m->depth / m->scale_depth; blocks > 0; blocks--, row += layout.bytes) {
    for (const unsigned char *words = row; words < row + layout.scales;
         words += unit_bytes, a += rows) {
      fetch_ahead(words, whole + WORD_ROW);
      unpacked w;
      if (is_one_row) {
        TW_UNROLLED (size_t v = 0; v < TILE_VECTORS; v += VECTORS) {
          unpack(bits, &layout, row, words, v, is_short, &w);
          if (layout.has_zero_points)
            add_rows(bits, 1, true, &w, a, sums + v);
          else
            add_rows(bits, 1, false, &w, a, sums + v);
        }
        continue;
      }
      for (size_t v = 0; v < TILE_VECTORS; v += VECTORS) {
        unpack(bits, &layout, row, words, v, is_short, &w);
        arrange_for_rows(&w);
        for (size_t r = 0; layout.has_zero_points && r < rows; r += FEWER)
          add_rows(bits, FEWER, true, &w, a + r, sums + r * TILE_VECTORS + v);
        for (size_t r = 0; !layout.has_zero_points && r < rows; r += AT_ONCE)
          add_rows(bits, AT_ONCE, false, &w, a + r, sums + r * TILE_VECTORS + v);
      }
    }
  }
}

// Takes the data's zero point out of a row's sums, and stores them.
TW_INLINE void finish_row(const tw_gemm_block *b, const unsigned char *panel, size_t row,
                          size_t column, vf32 *sums) {
  if (b->matrix->blocks.has_totals) {
    const tw_row_quant *quant = &b->quants[row * b->quant_step];
    const float *totals = (const float *)(panel + b->matrix->panel_bytes) - PANEL;
    TW_UNROLLED (size_t v = 0; v < TILE_VECTORS; v++)
      sums[v] -= vf32_load(totals + v * LANES) * ((float)quant->zero_point * quant->scale);
  }
  store_row(b, row, column, sums);
}

static void one_row(const tw_gemm_block *b) {
  const unsigned char *panel = b->panel;
  for (size_t column = 0; column < b->columns; column += PANEL, panel += b->matrix->panel_bytes) {
    vf32 sums[TILE_VECTORS] = {{0}};
    BY_BITS(sum_panel, b->matrix, true, b->matrix, panel, units_of(b), 1, sums);
    finish_row(b, panel, 0, column, sums);
  }
}

static void gemv(const tw_gemm_block *b) {
  quantize_rows(b);
  one_row(b);
}

static void gemm(const tw_gemm_block *b) {
  const size_t rows = padded_rows(b->rows.count);
  if (SPECIALISES && rows == 1) {
    one_row(b);
    return;
  }
  vf32 *sums = memset(b->scratch, 0, sums_bytes(rows));
  BY_BITS(sum_panel, b->matrix, false, b->matrix, b->panel, units_of(b), rows, sums);
  for (size_t r = 0; r < b->rows.count; r++) finish_row(b, b->panel, r, 0, sums + r * TILE_VECTORS);
}

const tw_weight_format TW_ISA(formats_blocks_i8)[] = {{.name = "blocks, 8-bit data",
                                                       .tile_rows = GROUP,
                                                       .tile_columns = PANEL,
                                                       .tile_depth = 1,
                                                       .streams_rows = true,
                                                       TW_BLOCK_PANELS,
                                                       .rank = rank,
                                                       .scratch = scratch,
                                                       .load_rows = load_rows,
                                                       .gemm = gemm,
                                                       .gemv = SPECIALISES ? gemv : NULL},
                                                      {0}};
