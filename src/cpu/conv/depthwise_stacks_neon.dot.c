// depthwise_stacks.h on NEON. A vector of sums has so few channels that two go together, from loads
// of eight bytes. Without a dot product, each row of a stack is widened on its own.
#include "cpu/conv/depthwise_stacks.h"

#include "cpu/gemm/operands.h"

#ifdef TW_HAS_LANES

#include "cpu/gemm/requantize_vector.h"

enum { CHANNELS = 2 * LANES, PIXELS = 2, WIDEST = 5, MOST_PARTS = TW_MOST_STACKED_ROWS };

// What a routine has as constants.
typedef struct form {
  size_t size, stride, halves;
  bool is_signed;
} form;

TW_INLINE size_t rows_out(const form f) { return f.stride == 1 ? 2 : 1; }
TW_INLINE size_t rows_in(const form f) { return f.size + rows_out(f) - 1; }
TW_INLINE size_t stacks_in(size_t rows) { return (rows + PER_LANE - 1) / PER_LANE; }

// The way along the rows, for CHANNELS channels.
typedef struct cursor {
  const unsigned char *rows[TW_MOST_STACKED_ROWS];
  size_t at, step, end; // In bytes. Before the first pixel, `at` has wrapped round.
  voperands padding;
} cursor;

typedef voperands column[MOST_PARTS];
typedef vi32 pixel_sums[2][2]; // By output row and vector.

// The packed weights of a vector of channels.
TW_INLINE size_t filter_bytes(const form f) {
  return stacks_in(f.size) * f.size * f.halves * sizeof(vi32);
}
TW_INLINE vi32 packed_at(const form f, const char *from, size_t v, size_t stack, size_t x,
                         size_t half) {
  return vi32_load(from + v * filter_bytes(f) +
                   ((stack * f.size + x) * f.halves + half) * sizeof(vi32));
}

#ifdef TW_HAS_DOT

// A column has a part for each stack and vector.
typedef vi8 filter[WIDEST][2][4][2]; // By column, output row, part and half.
TW_INLINE size_t parts_of(const form f) { return 2 * stacks_in(rows_in(f)); }

// The second output row wants each weight one place higher in the stacks.
TW_INLINE void load_filter(const form f, const char *from, filter w) {
  TW_UNROLLED (size_t x = 0; x < f.size; x++)
    TW_UNROLLED (size_t i = 0; i < parts_of(f); i++)
      TW_UNROLLED (size_t h = 0; h < f.halves; h++) {
        const vu32 own = (vu32)packed_at(f, from, i % 2, i / 2, x, h);
        w[x][0][i][h] = (vi8)own;
        w[x][1][i][h] = (vi8)(i < 2 ? own << 8 : own << 8 | (vu32)w[x][0][i % 2][h] >> 24);
      }
}

// Into a register's low half; the other is not used.
TW_INLINE vi8 load_eight(const unsigned char *from) {
  vi8 x;
  __asm__("ldr %d0, %1" : "=w"(x) : "m"(*(const char(*)[CHANNELS])from));
  return x;
}

TW_INLINE void load_column(const form f, const cursor *c, column parts) {
  TW_UNROLLED (size_t s = 0; s < stacks_in(rows_in(f)); s++) {
    const size_t count = tw_min(rows_in(f) - s * PER_LANE, PER_LANE);
    vi8 x[PER_LANE]; // Places beyond the last row meet weights of 0.
    TW_UNROLLED (size_t r = 0; r < PER_LANE; r++)
      x[r] = r < count ? load_eight(c->rows[s * PER_LANE + r] + c->at) : x[r % 2 % count];
    const vi16 low = (vi16)vzip1q_s8(x[0], x[1]),
               high = count > 2 ? (vi16)vzip1q_s8(x[2], x[3]) : low;
    const vi8 flip = vi8_splat(f.is_signed ? 0 : INT8_MIN);
    parts[2 * s] = (vi8)vzip1q_s16(low, high) ^ flip;
    parts[2 * s + 1] = (vi8)vzip2q_s16(low, high) ^ flip;
  }
}

TW_INLINE void add_taps(const form f, const column parts, filter w, const size_t x,
                        pixel_sums sum) {
  TW_UNROLLED (size_t i = 0; i < parts_of(f); i++)
    TW_UNROLLED (size_t h = 0; h < f.halves; h++)
      TW_UNROLLED (size_t r = 0; r < rows_out(f); r++)
        sum[r][i % 2] = dot(sum[r][i % 2], parts[i], w[x][r][i][h]);
}

#else

// A column has a part for each row.
typedef vi16 filter[WIDEST][WIDEST]; // By column and row.
TW_INLINE size_t parts_of(const form f) { return rows_in(f); }

TW_INLINE void load_filter(const form f, const char *from, filter w) {
  TW_UNROLLED (size_t x = 0; x < f.size; x++)
    TW_UNROLLED (size_t y = 0; y < f.size; y++)
      w[x][y] = vuzpq_s16((vi16)packed_at(f, from, 0, y / 2, x, 0),
                          (vi16)packed_at(f, from, 1, y / 2, x, 0))
                    .val[y % 2];
}

TW_INLINE void load_column(const form f, const cursor *c, column parts) {
  TW_UNROLLED (size_t r = 0; r < rows_in(f); r++)
    parts[r] = load_data(c->rows[r] + c->at, f.is_signed);
}

TW_INLINE void add_taps(const form f, const column parts, filter w, const size_t x,
                        pixel_sums sum) {
  TW_UNROLLED (size_t y = 0; y < f.size; y++)
    TW_UNROLLED (size_t r = 0; r < rows_out(f); r++)
      vi32_add_products(sum[r], parts[y + r], w[x][y]);
}

#endif

TW_INLINE void next_column(const form f, cursor *c, column parts) {
  if (__builtin_expect(c->at < c->end, 1))
    load_column(f, c, parts);
  else
    TW_UNROLLED (size_t i = 0; i < parts_of(f); i++) parts[i] = c->padding;
  c->at += c->step;
}

// Column `x` of a block's windows goes into every output that it belongs to.
TW_INLINE void add_column(const form f, const size_t x, const column parts, filter w,
                          pixel_sums sum[PIXELS]) {
  TW_UNROLLED (size_t p = 0; p < PIXELS; p++)
    if (x >= p * f.stride && x < p * f.stride + f.size)
      add_taps(f, parts, w, x - p * f.stride, sum[p]);
}

// What the blocks of some channels share. They read it from memory, which leaves the registers to
// the filter.
typedef struct strip {
  vi32 offsets[2], multipliers[2], shifts[2];
  vending end;
  tw_rounding rounding;
  const tw_requantize *how;
  size_t channel;
} strip;

// Each row of the block becomes a vector.
TW_INLINE void to_bytes(const form f, const tw_rounding rounding, const strip *s,
                        pixel_sums sum[PIXELS], vi8 bytes[2]) {
  TW_UNROLLED (size_t r = 0; r < rows_out(f); r++) {
    vi32 x[4];
    TW_UNROLLED (size_t i = 0; i < 4; i++) {
      const vcolumns c =
          rounding == TW_ROUND_ANY
              ? columns_at(s->how, s->channel + i % 2 * LANES)
              : (vcolumns){.factor.multiplier = s->multipliers[i % 2], .cut[0] = s->shifts[i % 2]};
      x[i] = scaled(rounding, &c, sum[i / 2][r][i % 2]);
    }
    bytes[r] = narrowed(rounding, x, &s->end);
  }
}

// Does CHANNELS channels from `first` on, and stores `count` of them.
TW_INLINE void run_strip(const form f, const tw_stacked_rows *given, const strip *constants,
                         const char *weights, size_t first, size_t count) {
  const size_t step = given->pixel_bytes, shared = f.size - f.stride;
  const int32_t padding = given->padding + (f.is_signed ? SIGNED_OFFSET : UNSIGNED_OFFSET);
  cursor c = {.at = (size_t)given->first * step,
              .step = step,
              .end = given->in_width * step,
              .padding = (voperands){0} + (__typeof__(c.padding[0]))padding};
  TW_UNROLLED (size_t r = 0; r < rows_in(f); r++) c.rows[r] = given->rows[r] + first;
  unsigned char *const out[] = {given->out[0] + first, given->out[1] + first};
  const tw_rounding rounding = constants->rounding;
  filter w;
  load_filter(f, weights, w);
  column kept[WIDEST - 1]; // Those that a block shares with the one before.
  TW_UNROLLED (size_t x = 0; x < shared; x++) next_column(f, &c, kept[x]);
  for (size_t left = given->width, to = 0;; left -= PIXELS, to += PIXELS * step) {
    const strip *s = constants;
    __asm__("" : "+r"(s)); // Or the compiler keeps the constants in registers.
    pixel_sums sum[PIXELS];
    TW_UNROLLED (size_t i = 0; i < 4 * PIXELS; i++)
      sum[i / 4][i / 2 % 2][i % 2] = s->offsets[i % 2];
    TW_UNROLLED (size_t x = 0; x < shared + PIXELS * f.stride; x++) {
      column parts;
      if (x >= shared) next_column(f, &c, parts);
      TW_UNROLLED (size_t i = 0; i < parts_of(f); i++) {
        if (x < shared) parts[i] = kept[x][i];
        if (x >= PIXELS * f.stride) kept[x - PIXELS * f.stride][i] = parts[i];
      }
      add_column(f, x, parts, w, sum);
    }
    vi8 bytes[2];
    if (__builtin_expect(rounding == TW_ROUND_POSITIVE, 1))
      to_bytes(f, TW_ROUND_POSITIVE, s, sum, bytes);
    else if (rounding == TW_ROUND_SIGNED)
      to_bytes(f, TW_ROUND_SIGNED, s, sum, bytes);
    else if (__builtin_expect(rounding == TW_ROUND_FLOAT, 1))
      to_bytes(f, TW_ROUND_FLOAT, s, sum, bytes);
    else
      to_bytes(f, TW_ROUND_ANY, s, sum, bytes);
    if (__builtin_expect(left >= PIXELS && count == CHANNELS, 1)) {
      TW_UNROLLED (size_t r = rows_out(f); r > 0; r--)
        TW_UNROLLED (size_t p = 0; p < PIXELS; p++)
          vi8_store_piece(out[r - 1] + to + p * step, bytes[r - 1], PIXELS, p, CHANNELS);
    } else {
      TW_UNROLLED (size_t r = rows_out(f); r > 0; r--)
        TW_UNROLLED (size_t p = 0; p < PIXELS; p++)
          if (p < left) vi8_store_piece(out[r - 1] + to + p * step, bytes[r - 1], PIXELS, p, count);
    }
    if (left <= PIXELS) return;
  }
}

// There are more than LANES channels. The last strip may overlap the one before.
TW_INLINE void multiply_as(const form f, const tw_stacked_rows *given, const tw_requantize *how) {
  const size_t channels = given->channels, last = tw_round_up(channels, LANES) - CHANNELS;
  strip s;
  s.end = ending_of(how);
  s.how = how;
  for (size_t channel = 0; channel < channels; channel += CHANNELS) {
    const size_t first = s.channel = tw_min(channel, last);
    s.rounding = rounding_at(how, first) == rounding_at(how, first + LANES)
                     ? rounding_at(how, first)
                     : TW_ROUND_ANY;
    TW_UNROLLED (size_t v = 0; v < 2; v++) {
      const vcolumns c = columns_at(how, first + v * LANES);
      s.offsets[v] = first_sum(&c);
      s.multipliers[v] = c.factor.multiplier;
      s.shifts[v] = c.cut[0];
    }
    run_strip(f, given, &s, (const char *)given->weights + first / LANES * filter_bytes(f), first,
              tw_min(channels - first, CHANNELS));
  }
}

#ifdef TW_HAS_DOT
#define VARIANTS(X, size, stride)                                                                  \
  X(size, stride, 1, 0) X(size, stride, 1, 1) X(size, stride, 2, 0) X(size, stride, 2, 1)
#else
#define VARIANTS(X, size, stride) X(size, stride, 1, 0) X(size, stride, 1, 1)
#endif
#define FORMS(X) VARIANTS(X, 3, 1) VARIANTS(X, 3, 2) VARIANTS(X, 5, 1) VARIANTS(X, 5, 2)
#define DEFINE(size, stride, halves, is_signed)                                                    \
  static void stacks_##size##_##stride##_##halves##_##is_signed(const tw_stacked_rows *rows,       \
                                                                const tw_requantize *how) {        \
    multiply_as((form){size, stride, halves, is_signed}, rows, how);                               \
  }
#define LIST(size, stride, halves, is_signed)                                                      \
  [(size) / 5][(stride)-1][(halves)-1][is_signed] =                                                \
      stacks_##size##_##stride##_##halves##_##is_signed,
FORMS(DEFINE)

static void multiply(const tw_stacked_rows *rows, const tw_requantize *how) {
  static void (*const forms[2][2][2][2])(const tw_stacked_rows *,
                                         const tw_requantize *) = {FORMS(LIST)};
  forms[rows->size / 5][rows->stride - 1][rows->has_halves][rows->is_signed](rows, how);
}

const tw_depthwise_stacks_routines TW_ISA(depthwise_stacks) = {.height = PER_LANE,
                                                               .fewest_channels = LANES + 1,
                                                               .signed_offset = SIGNED_OFFSET,
                                                               .unsigned_offset = UNSIGNED_OFFSET,
                                                               .multiply = multiply};

#endif
