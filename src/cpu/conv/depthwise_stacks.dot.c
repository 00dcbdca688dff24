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
  tw_rounding rounding; // TW_ROUND_ANY stands for all the others too.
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
  vstacker stacker;
} cursor;

TW_INLINE void next_column(const form f, cursor *c, column stacks) {
  if (__builtin_expect(c->at < c->end, 1)) {
    TW_UNROLLED (size_t s = 0; s < stacks_of(f); s++) {
      const size_t count = tw_min(PER_LANE, rows_in(f) - s * PER_LANE);
      const unsigned char *const *rows = c->rows + s * PER_LANE;
#ifdef TW_HAS_DOT
      stacks[s] = vi32_load_stack(&c->stacker, rows, count, c->at) ^ c->flip;
#else
      stacks[s] = (vi32)vi16_load_pairs(rows[0] + c->at, rows[count - 1] + c->at, f.is_signed);
#endif
    }
  } else {
    TW_UNROLLED (size_t s = 0; s < stacks_of(f); s++) stacks[s] = c->padding;
  }
  c->at += c->step;
  __asm__("" : "+r"(c->at)); // Or the compiler keeps an offset for each column.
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

// How one vector of channels becomes bytes, and where they go.
typedef struct epilogue {
  vcolumns constants;
  vending end;
  bool is_by_float;
  unsigned char *out;
  ptrdiff_t down;
  size_t channels;
} epilogue;

TW_INLINE vi8 to_bytes(const form f, const epilogue *o, vi32 sum[PIXELS]) {
  if (f.rounding == TW_ROUND_ANY && o->is_by_float) {
    TW_UNROLLED (size_t p = 0; p < PIXELS; p++)
      sum[p] = scaled(TW_ROUND_FLOAT, &o->constants, sum[p]);
    return narrowed(TW_ROUND_FLOAT, sum, &o->end);
  }
  TW_UNROLLED (size_t p = 0; p < PIXELS; p++) sum[p] = scaled(f.rounding, &o->constants, sum[p]);
  return narrowed(f.rounding, sum, &o->end);
}

TW_INLINE void store_pixels(unsigned char *to, size_t step, vi8 bytes, size_t pixels,
                            size_t channels) {
  if (__builtin_expect(pixels == PIXELS && channels == LANES, 1)) {
    vi8_store_quarters((int8_t *)to, step, bytes);
    return;
  }
  TW_UNROLLED (size_t p = 0; p < PIXELS; p++)
    if (p < pixels) vi8_store_piece(to + p * step, bytes, PIXELS, p, channels);
}

// The second row goes first, as it may be unwanted and have the first one's place.
TW_INLINE void store_row(const form f, const size_t turn, const epilogue *o, size_t step,
                         vi32 sum[2][PIXELS], size_t pixels) {
  const size_t row = rows_out(f) - 1 - turn;
  store_pixels(row ? o->out + o->down : o->out, step, to_bytes(f, o, sum[row]), pixels,
               o->channels);
}

// Requantising is one long chain of steps. Where the registers allow, a block is finished between
// the columns of the next, which have no need to wait for it.
TW_INLINE void go_along(const form f, cursor *c, filter w, epilogue *o, size_t width) {
  const size_t shared = f.size - f.stride, fresh = PIXELS * f.stride;
  const bool defers = TW_VECTOR_REGISTERS == 32 && f.rounding != TW_ROUND_ANY;
  column kept[WIDEST - 1]; // Those that a block shares with the one before.
  TW_UNROLLED (size_t x = 0; x < shared; x++) next_column(f, c, kept[x]);
  vi32 done[2][PIXELS] = {0};
  for (size_t left = width;; left -= PIXELS) {
    const bool has_deferred = defers && left < width;
    vi32 sum[2][PIXELS];
    TW_UNROLLED (size_t p = 0; p < PIXELS; p++) sum[0][p] = sum[1][p] = first_sum(&o->constants);
    TW_UNROLLED (size_t x = 0; x < shared; x++) add_column(f, x, kept[x], w, sum);
    TW_UNROLLED (size_t x = 0; x < fresh; x++) {
      column stacks;
      next_column(f, c, stacks);
      if (has_deferred && x % 2 == 0 && x / 2 < rows_out(f))
        store_row(f, x / 2, o, c->step, done, PIXELS);
      add_column(f, shared + x, stacks, w, sum);
      if (shared + x >= fresh)
        TW_UNROLLED (size_t s = 0; s < stacks_of(f); s++) kept[shared + x - fresh][s] = stacks[s];
    }
    if (has_deferred) o->out += PIXELS * c->step;
    if (!defers || left <= PIXELS) {
      TW_UNROLLED (size_t turn = 0; turn < rows_out(f); turn++)
        store_row(f, turn, o, c->step, sum, tw_min(left, PIXELS));
      if (left <= PIXELS) return;
      o->out += PIXELS * c->step;
    }
    TW_UNROLLED (size_t r = 0; r < rows_out(f); r++)
      TW_UNROLLED (size_t p = 0; p < PIXELS; p++) done[r][p] = sum[r][p];
  }
}

// Returns the channel at which it stopped, as the rounding changed or none was left.
TW_INLINE size_t multiply_as(const form f, const tw_stacked_rows *given, const tw_requantize *how,
                             size_t channel) {
  const size_t step = given->pixel_bytes;
  const int32_t offset = given->is_signed ? SIGNED_OFFSET : 0;
  const uint32_t places = PER_LANE == 4 ? 0x01010101 : 0x00010001, mask = UINT32_MAX / places;
  const char *weights = (const char *)given->weights +
                        channel * sizeof(int32_t) * tw_div_up(f.size, PER_LANE) * f.size * f.halves;
  cursor c = {.step = step,
              .end = given->in_width * step,
              .flip = (vi32)vi8_splat((int8_t)-offset),
              .padding =
                  vi32_splat((int32_t)(((uint32_t)(given->padding + offset) & mask) * places)),
              .stacker = vstacker_of()};
  TW_UNROLLED (size_t r = 0; r < rows_in(f); r++) c.rows[r] = given->rows[r];
  const tw_rounding rounding = rounding_at(how, channel);
  epilogue o = {.end = ending_of(how),
                .is_by_float = rounding == TW_ROUND_FLOAT,
                .down = given->out[1] - given->out[0]};
  do {
    filter w;
    weights = load_filter(f, weights, w);
    c.at = (size_t)given->first * c.step + channel;
    o.constants = columns_at(how, channel);
    o.out = given->out[0] + channel;
    o.channels = tw_min(given->channels - channel, LANES);
    go_along(f, &c, w, &o, given->width);
    channel += LANES;
  } while (channel < given->channels && rounding_at(how, channel) == rounding);
  return channel;
}

// Bytes differ in whether weights are halved, and pairs in how they are widened.
#ifdef TW_HAS_DOT
#define HALVES(which) (1 + (which))
#define VARIANT_OF(rows) (rows)->has_halves
#else
#define HALVES(which) 1
#define VARIANT_OF(rows) (rows)->is_signed
#endif
#define FORMS_OF(X, size, rule)                                                                    \
  X(size, 1, 0, rule) X(size, 1, 1, rule) X(size, 2, 0, rule) X(size, 2, 1, rule)
#define FORMS(X, rule) FORMS_OF(X, 3, rule) FORMS_OF(X, 5, rule)
#define DEFINE(size, stride, which, rule)                                                          \
  static size_t stacks_##size##_##stride##_##which##_##rule(                                       \
      const tw_stacked_rows *rows, const tw_requantize *how, size_t channel) {                     \
    return multiply_as((form){size, stride, HALVES(which), which, .rounding = TW_ROUND_##rule},    \
                       rows, how, channel);                                                        \
  }
#define LIST(size, stride, which, rule) stacks_##size##_##stride##_##which##_##rule,
FORMS_OF(DEFINE, 3, POSITIVE)
FORMS_OF(DEFINE, 3, FLOAT)
FORMS(DEFINE, SIGNED)
FORMS(DEFINE, ANY)

static void multiply(const tw_stacked_rows *rows, const tw_requantize *how) {
  // The large filters gain too little from two of the roundings to have routines for them.
  static size_t (*const forms[][8])(const tw_stacked_rows *, const tw_requantize *, size_t) = {
      [TW_ROUND_POSITIVE] = {FORMS_OF(LIST, 3, POSITIVE) FORMS_OF(LIST, 5, SIGNED)},
      [TW_ROUND_SIGNED] = {FORMS(LIST, SIGNED)},
      [TW_ROUND_ANY] = {FORMS(LIST, ANY)},
      [TW_ROUND_FLOAT] = {FORMS_OF(LIST, 3, FLOAT) FORMS_OF(LIST, 5, ANY)}};
  const size_t which = (rows->size == 5) * 4U + (rows->stride == 2) * 2U + VARIANT_OF(rows);
  for (size_t channel = 0; channel < rows->channels;)
    channel = forms[rounding_at(how, channel)][which](rows, how, channel);
}

const tw_depthwise_stacks_routines TW_ISA(depthwise_stacks) = {
    .height = PER_LANE, .signed_offset = SIGNED_OFFSET, .multiply = multiply};

#elif !defined(TW_HAS_LANES) // NEON has a file of its own.

const tw_depthwise_stacks_routines TW_ISA(depthwise_stacks) = {0};

#endif
