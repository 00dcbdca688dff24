#include "cpu/conv/depthwise_stacks.h"

#include "cpu/gemm/operands.h"

#ifdef TW_HAS_STACKS

#include "cpu/gemm/requantize_vector.h"

// A row of a block narrows into one vector.
enum { PIXELS = 4, WIDEST = 5, MOST_STACKS = (TW_MOST_STACKED_ROWS + PER_LANE - 1) / PER_LANE };

// What a routine has as constants.
typedef struct form {
  size_t size, stride, halves;
  bool is_signed;
} form;

TW_INLINE size_t rows_out(const form f) { return f.stride == 1 ? 2 : 1; }
TW_INLINE size_t rows_in(const form f) { return f.size + rows_out(f) - 1; }
TW_INLINE size_t stacks_of(const form f) { return (rows_in(f) + PER_LANE - 1) / PER_LANE; }

typedef vi32 column[MOST_STACKS];
typedef vu32 filter[2][MOST_STACKS][WIDEST][2]; // By output row, stack, column and half.

// The second output row wants each weight one place higher in the stacks.
TW_INLINE const char *load_filter(const form f, const char *from, filter w) {
  enum { BITS = 32 / PER_LANE };
  TW_UNROLLED (size_t s = 0; s < stacks_of(f); s++)
    TW_UNROLLED (size_t x = 0; x < f.size; x++)
      TW_UNROLLED (size_t h = 0; h < f.halves; h++, from += sizeof(vi32)) {
        w[0][s][x][h] = (vu32)vi32_load(from);
        w[1][s][x][h] = w[0][s][x][h] << BITS;
        if (s > 0) w[1][s][x][h] |= w[0][s - 1][x][h] >> (32 - BITS);
      }
  return from;
}

// The way along the rows, for one vector of channels.
typedef struct cursor {
  const unsigned char *rows[TW_MOST_STACKED_ROWS];
  size_t at, step, end; // In bytes. Before the first pixel, `at` has wrapped round.
  vi32 flip, padding;
} cursor;

TW_INLINE void next_column(const form f, cursor *c, column stacks) {
  if (__builtin_expect(c->at < c->end, 1)) {
    TW_UNROLLED (size_t s = 0; s < stacks_of(f); s++) {
      const size_t count = tw_min(PER_LANE, rows_in(f) - s * PER_LANE);
      const unsigned char *const *rows = c->rows + s * PER_LANE;
#ifdef TW_HAS_DOT
      stacks[s] = vi32_load_stack(rows, count, c->at) ^ c->flip;
#else
      stacks[s] = (vi32)vi16_load_pairs(rows[0] + c->at, rows[count - 1] + c->at, f.is_signed);
#endif
    }
  } else {
    TW_UNROLLED (size_t s = 0; s < stacks_of(f); s++) stacks[s] = c->padding;
  }
  c->at += c->step;
}

// Column `x` of a block's windows goes into every output that it belongs to.
TW_INLINE void add_column(const form f, const size_t x, const column stacks, filter w,
                          vi32 sum[2][PIXELS]) {
  TW_UNROLLED (size_t p = 0; p < PIXELS; p++)
    if (x >= p * f.stride && x < p * f.stride + f.size)
      TW_UNROLLED (size_t r = 0; r < rows_out(f); r++)
        TW_UNROLLED (size_t s = 0; s < stacks_of(f); s++)
          TW_UNROLLED (size_t h = 0; h < f.halves; h++)
            sum[r][p] =
                dot(sum[r][p], (voperands)stacks[s], (voperands)w[r][s][x - p * f.stride][h]);
}

TW_INLINE void to_bytes(const form f, const tw_rounding rounding, const tw_requantize *how,
                        size_t channel, const vending *end, vi32 sum[2][PIXELS], vi8 bytes[2]) {
  const vcolumns c = columns_at(how, channel);
  TW_UNROLLED (size_t r = 0; r < rows_out(f); r++) {
    TW_UNROLLED (size_t p = 0; p < PIXELS; p++) sum[r][p] = scaled(rounding, &c, sum[r][p]);
    bytes[r] = narrowed(rounding, sum[r], end);
  }
}

TW_INLINE void store_pixels(unsigned char *to, size_t step, vi8 bytes, size_t pixels,
                            size_t channels) {
  if (__builtin_expect(pixels >= PIXELS && channels == LANES, 1)) {
    vi8_store_quarters((int8_t *)to, step, bytes);
    return;
  }
  TW_UNROLLED (size_t p = 0; p < PIXELS; p++)
    if (p < pixels) vi8_store_piece(to + p * step, bytes, PIXELS, p, channels);
}

TW_INLINE void multiply_as(const form f, const tw_stacked_rows *given, const tw_requantize *rule) {
  const size_t step = given->pixel_bytes, width = given->width, shared = f.size - f.stride;
  const int32_t offset = given->is_signed ? SIGNED_OFFSET : 0;
  const uint32_t places = PER_LANE == 4 ? 0x01010101 : 0x00010001, mask = UINT32_MAX / places;
  const vending end = ending_of(rule);
  const char *weights = given->weights;
  cursor c = {.step = step,
              .flip = (vi32)vi8_splat((int8_t)-offset),
              .padding =
                  vi32_splat((int32_t)(((uint32_t)(given->padding + offset) & mask) * places))};
  TW_UNROLLED (size_t r = 0; r < rows_in(f); r++) c.rows[r] = given->rows[r];
  for (size_t channel = 0; channel < given->channels; channel += LANES) {
    const size_t channels = tw_min(given->channels - channel, LANES);
    const tw_rounding rounding = rounding_at(rule, channel);
    filter w;
    weights = load_filter(f, weights, w);
    c.at = (size_t)given->first * step + channel;
    c.end = given->in_width * step;
    column kept[WIDEST - 1]; // Those that a block shares with the one before.
    TW_UNROLLED (size_t x = 0; x < shared; x++) next_column(f, &c, kept[x]);
    for (size_t left = width, to = channel;; left -= PIXELS, to += PIXELS * step) {
      const tw_requantize *how = rule;
      __asm__("" : "+r"(how)); // Or the compiler makes every rounding's constants beforehand.
      const vcolumns constants = columns_at(how, channel);
      vi32 sum[2][PIXELS];
      TW_UNROLLED (size_t p = 0; p < PIXELS; p++) sum[0][p] = sum[1][p] = first_sum(&constants);
      TW_UNROLLED (size_t x = 0; x < shared; x++) add_column(f, x, kept[x], w, sum);
      TW_UNROLLED (size_t x = shared; x < shared + PIXELS * f.stride; x++) {
        column stacks;
        next_column(f, &c, stacks);
        add_column(f, x, stacks, w, sum);
        if (x >= PIXELS * f.stride)
          TW_UNROLLED (size_t s = 0; s < stacks_of(f); s++)
            kept[x - PIXELS * f.stride][s] = stacks[s];
      }
      vi8 bytes[2];
      if (rounding == TW_ROUND_POSITIVE)
        to_bytes(f, TW_ROUND_POSITIVE, how, channel, &end, sum, bytes);
      else if (rounding == TW_ROUND_SIGNED)
        to_bytes(f, TW_ROUND_SIGNED, how, channel, &end, sum, bytes);
      else if (rounding == TW_ROUND_FLOAT)
        to_bytes(f, TW_ROUND_FLOAT, how, channel, &end, sum, bytes);
      else
        to_bytes(f, TW_ROUND_ANY, how, channel, &end, sum, bytes);
      TW_UNROLLED (size_t r = rows_out(f); r > 0; r--)
        store_pixels(given->out[r - 1] + to, step, bytes[r - 1], left, channels);
      if (left <= PIXELS) break;
    }
  }
}

// Bytes differ in whether weights are halved, and pairs in how they are widened.
#ifdef TW_HAS_DOT
#define VARIANT(which) .halves = 1 + (which)
#define VARIANT_OF(rows) (rows)->has_halves
#else
#define VARIANT(which) .halves = 1, .is_signed = (which)
#define VARIANT_OF(rows) (rows)->is_signed
#endif
#define FORMS_OF(X, size) X(size, 1, 0) X(size, 1, 1) X(size, 2, 0) X(size, 2, 1)
#define FORMS(X) FORMS_OF(X, 3) FORMS_OF(X, 5)
#define DEFINE(size, stride, which)                                                                \
  static void stacks_##size##_##stride##_##which(const tw_stacked_rows *rows,                      \
                                                 const tw_requantize *how) {                       \
    multiply_as((form){size, stride, VARIANT(which)}, rows, how);                                  \
  }
#define LIST(size, stride, which) stacks_##size##_##stride##_##which,
FORMS(DEFINE)

static void multiply(const tw_stacked_rows *rows, const tw_requantize *how) {
  static void (*const forms[])(const tw_stacked_rows *, const tw_requantize *) = {FORMS(LIST)};
  forms[(rows->size == 5) * 4 + (rows->stride == 2) * 2 + VARIANT_OF(rows)](rows, how);
}

const tw_depthwise_stacks_routines TW_ISA(depthwise_stacks) = {
    .height = PER_LANE, .signed_offset = SIGNED_OFFSET, .multiply = multiply};

#else

const tw_depthwise_stacks_routines TW_ISA(depthwise_stacks) = {0};

#endif
