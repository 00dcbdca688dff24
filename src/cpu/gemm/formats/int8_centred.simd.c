// An exact 8-bit product from x86's byte multiply, which takes a third fewer instructions than
// 16-bit operands do, but saturates the sum of each two products.
//
// The weights are made unsigned, and the operands are centred on their usual values. Two products
// then fit whenever their operands sum to within ±128, as nearly all of a network's do. The rare
// group of four that holds another pair is zeroed for the tiles, and multiplied apart in 16 bits.
#include "cpu/gemm/integer.h"
#include "cpu/gemm/pack.h"
#include "cpu/simd/vector.h"

#ifdef TW_HAS_BYTE_PAIRS

#define TW_CENTRED
#define TILE_HEIGHT (TW_VECTOR_REGISTERS == 16 ? 4 : 6) // The multiply needs two more registers.
#include "cpu/gemm/gather_i8.h"

enum { GROUP = 4, RAISE = 128 };

TW_INLINE vi32 widened(vi32 sum, vi16 pairs) { return vi32_dot_pairs(sum, pairs, (vi16){0} + 1); }

// After a row's operands comes the value that its sums start from.
TW_INLINE size_t start_at(size_t steps) { return tw_round_up(steps * GROUP, PER_VECTOR); }

// Stores a vector's operands, and a bit for each lane that holds an outlier. Gives its pairs' sums.
TW_INLINE vi16 centre(vi8 bytes, vi8 centres, char *to, unsigned char *marks) {
  const vi8 x = (vi8)((vu8)bytes - (vu8)centres), wrapped = x ^ vi8_sub_saturated(bytes, centres);
  const vi16 pairs = vi16_dot_bytes(vi8_splat(1), bytes) - vi16_dot_bytes(vi8_splat(1), centres);
  const unsigned bits =
      ~vi32_bits(((vi32)vi16_excess(pairs, (vi16){0} + 128) | (vi32)wrapped) == 0);
  vi8_store(to, x);
  memcpy(marks, &bits, LANES / 8);
  return pairs;
}

// A pass of its own, so that there is no branch to mispredict for each vector.
static void set_apart(tw_gemm_i8 *g, int32_t centre, size_t words) {
  tw_outlier *next = g->outliers;
  const size_t stride = g->stride;
  int8_t *operands = g->operands;
  for (size_t word = 0; word < words; word++)
    for (uint64_t marks = g->marks[word]; marks; marks &= marks - 1) {
      const uint32_t at = (uint32_t)(word * 64 + (size_t)__builtin_ctzll(marks)) * GROUP;
      int16_t x[GROUP];
      TW_UNROLLED (size_t i = 0; i < GROUP; i++)
        x[i] = (int16_t)((int8_t)(operands[at + i] + centre) - centre);
      memset(operands + at, 0, GROUP);
      *next++ = (tw_outlier){(uint16_t)(at / (uint32_t)stride),
                             (uint16_t)(at % (uint32_t)stride / GROUP),
                             {x[0], x[2]},
                             {x[1], x[3]}};
    }
  g->outlier_count = (size_t)(next - g->outliers);
}

static void gather(const tw_rows *given, bool is_signed, const void *limit, tw_gemm_i8 *g) {
  enum { BYTES_PER_MARK_BYTE = 8 * GROUP };
  static const int8_t kept[2 * TW_VECTOR_BYTES] = {[0 ... TW_VECTOR_BYTES - 1] = -1};
  const tw_rows rows = *given;
  const size_t depth = g->depth, last = (depth - 1) / PER_VECTOR * PER_VECTOR, stride = g->stride;
  const size_t words = tw_mark_words(rows.count, stride);
  const int32_t middle = is_signed ? -g->operand_offset : -g->operand_offset - 128;
  const vi8 flip = vi8_splat(is_signed ? 0 : INT8_MIN), centres = vi8_splat((int8_t)middle);
  const vi8 within = vi8_load(kept + PER_VECTOR - (depth - last)), beyond = centres & ~within;
  char *to = g->operands;
  int32_t *totals = g->totals;
  unsigned char *marks = memset(g->marks, 0, words * sizeof *g->marks);
  if (rows.segments > 1) gather_type(is_signed, given, limit, to, stride);
  for (size_t r = 0; r < rows.count; r++, to += stride, marks += stride / BYTES_PER_MARK_BYTE) {
    const char *from = rows.segments > 1 ? to : rows.starts[r];
    vi32 sum = {0};
    unsigned char *mark = marks;
    for (size_t at = 0; at < last; at += PER_VECTOR, mark += LANES / 8)
      sum = widened(sum, centre(vi8_load(from + at) ^ flip, centres, to + at, mark));
    const bool is_at_limit = (uintptr_t)limit - (uintptr_t)from < last + PER_VECTOR;
    const vi8 end = __builtin_expect(is_at_limit, 0) ? vi8_load_up_to(from + last, depth - last)
                                                     : vi8_load(from + last);
    const int32_t total = vi32_across(
        widened(sum, centre(((end ^ flip) & within) | beyond, centres, to + last, mark)));
    memcpy(to + last + PER_VECTOR, &(int32_t){total * -RAISE}, sizeof total);
    if (totals) totals[r] = total;
  }
  set_apart(g, middle, words);
}

TW_INLINE void tile(const size_t rows, const size_t vectors, const size_t weight_size,
                    const place *at) {
  vi32 sum[TILE_ROWS][TILE_VECTORS];
  const char *a[TILE_ROWS];
  TW_UNROLLED (size_t r = 0; r < rows; r++) {
    a[r] = at->operands + r * at->stride;
    TW_UNROLLED (size_t v = 0; v < vectors; v++)
      sum[r][v] = vi32_load_splat(a[r] + start_at(at->steps));
  }
  const int8_t *w = at->panel;
  uintptr_t ahead = at->ahead;
  const size_t end = at->steps * GROUP, ahead_step = at->ahead_step;
  TILE_LOOP (size_t k = 0; k < end;
             k += GROUP, w += vectors * PER_VECTOR * weight_size, ahead += ahead_step) {
    if (rows > 2) prefetch(ahead);
    vi8 weights[TILE_VECTORS];
    TW_UNROLLED (size_t v = 0; v < vectors; v++) weights[v] = vi8_load(w + v * PER_VECTOR);
    TW_UNROLLED (size_t r = 0; r < rows; r++) {
      const vi8 x = (vi8)vi32_load_splat(a[r] + k);
      TW_UNROLLED (size_t v = 0; v < vectors; v++)
        sum[r][v] = widened(sum[r][v], vi16_dot_bytes(weights[v], x));
    }
  }
  store_sums(rows, vectors, at, sum);
}

#define WEIGHT_SIZE 1
#include "cpu/gemm/multiply_i8.h"

TW_INLINE void add_outlier(const int8_t *w, vi16 even, vi16 odd, int32_t *to) {
  const vu16 both = (vu16)vi8_load(w);
  vi32_store(to, vi32_dot_pairs(vi32_dot_pairs(vi32_load(to), (vi16)(both & 255), even),
                                (vi16)(both >> 8), odd));
}

static void multiply_all(const tw_gemm_i8 *given) {
  multiply(given);
  const tw_gemm_i8 g = *given;
  const size_t vectors = tw_div_up(g.columns, LANES), rest = vectors % TILE_VECTORS;
  const size_t panel_bytes = PANEL * tw_round_up(g.depth, GROUP), whole = vectors / TILE_VECTORS;
  for (const tw_outlier *o = g.outliers; o < g.outliers + g.outlier_count; o++) {
    const vi16 even = (vi16)vi32_load_splat(o->even), odd = (vi16)vi32_load_splat(o->odd);
    const size_t step = o->step;
    const int8_t *w = g.panels + step * TILE_VECTORS * PER_VECTOR;
    int32_t *to = g.sums + o->row * g.sums_stride;
    for (size_t panel = 0; panel < whole; panel++, w += panel_bytes, to += PANEL)
      TW_UNROLLED (size_t v = 0; v < TILE_VECTORS; v++)
        add_outlier(w + v * PER_VECTOR, even, odd, to + v * LANES);
    for (size_t v = 0; v < rest; v++)
      add_outlier(g.panels + whole * panel_bytes + (step * rest + v) * PER_VECTOR, even, odd,
                  to + v * LANES);
  }
}

// Values crowd about the zero point, or after a ReLU just above it.
static int32_t operand_offset(const tw_matrix *m, const tw_tensor *data) {
  (void)m;
  return -(int32_t)tw_clamp(tw_zero_point(data), tw_type_min(data->type) + 64,
                            tw_type_max(data->type) - 64);
}

// A picture's own pixels fill their whole range, and so would mostly be outliers. One row gains
// nothing, as it is bound by its weights' bytes. Any other row costs some more instructions to
// gather, and saves one for each 16 products.
static int rank(const tw_matrix_view *view, const tw_cpu *cpu) {
  enum { MOST_COLOURS = 4 };
  const uint64_t depth = tw_view_depth(view), cost = 50 + depth * 3 / 4;
  const bool pays = !cpu->isa->depthwise_dot && tw_view_has_rows(view) &&
                    view->ins > MOST_COLOURS &&
                    depth * tw_div_up(view->columns, LANES) * 8 > 16 * cost;
  return pays && !view->has_shallower && tw_type_in(view->node->in[TW_DATA]->type, TW_BYTES) &&
                 tw_type_in(tw_view_weights(view)->type, TW_BYTES)
             ? TW_RANK_SPECIAL
             : 0;
}

static void pack(const tw_matrix *m, const tw_matrix_view *view, size_t column,
                 unsigned char *panel) {
  tw_integer_pack(m, view, column, panel);
  for (size_t at = 0, end = tw_weight_bytes(m, tw_panel_width(m, column)); at < end;
       at += sizeof(vi8))
    vi8_store(panel + at, vi8_load(panel + at) ^ INT8_MIN);
}

static const tw_integer_microkernels microkernels = {.operand_size = OPERAND_SIZE,
                                                     .has_outliers = true,
                                                     .operand_offset = operand_offset,
                                                     .gather = gather,
                                                     .multiply = multiply_all};

const tw_weight_format TW_ISA(formats_int8_centred)[] = {{.name = "centred int8",
                                                          .tile_rows = TILE_ROWS,
                                                          .tile_columns = PANEL,
                                                          .tile_depth = GROUP,
                                                          .weight_bits = 8,
                                                          .integers = &microkernels,
                                                          .rank = rank,
                                                          .pack = pack,
                                                          TW_INTEGER_LOOPS},
                                                         {0}};

#else

const tw_weight_format TW_ISA(formats_int8_centred)[] = {{0}};

#endif
