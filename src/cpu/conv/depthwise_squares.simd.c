#include "cpu/conv/depthwise_squares.h"

#include "cpu/simd/vector.h"

#ifdef TW_HAS_STACKS

enum { MOST_PIXELS = 8, FEW_PIXELS = 4, WIDEST = 5, MOST_ROWS = TW_VECTOR_REGISTERS / 16 };

// What a routine has as constants. `rows` and `pixels` are those of a block of the output.
typedef struct form {
  size_t size, stride, rows, pixels;
  bool is_grouped;
} form;

TW_INLINE size_t reach_of(const form f) { return (f.pixels - 1) * f.stride + f.size; }

// One input row goes into output rows `first` up to `end`. Output row r takes the weights r rows
// before `w`. Column i of the input is padding unless bit i of `inside` is set.
TW_INLINE void add_row(const form f, const size_t first, const size_t end, uintptr_t in,
                       size_t step, uint32_t inside, vi32 order, const float *w,
                       vf32 sum[2][MOST_PIXELS]) {
  vf32 weights[2][WIDEST];
  TW_UNROLLED (size_t r = first; r < end; r++)
    TW_UNROLLED (size_t t = 0; t < f.size; t++)
      weights[r][t] = vf32_load(w + t * LANES - r * f.size * LANES);
  __asm__("" : "+r"(inside)); // Or the compiler keeps the result of every test, and spills them.
  TW_UNROLLED (size_t i = 0; i < reach_of(f); i++) {
    vf32 x = {0};
    if (__builtin_expect(inside & 1U << i, 1)) x = vf32_load((const void *)in); // NOLINT(*-to-ptr)
    if (f.is_grouped) x = vf32_permute(x, order);
    in += step;
    __asm__("" : "+r"(in)); // Or it keeps every offset.
    TW_UNROLLED (size_t t = 0; t < f.size; t++) {
      const size_t p = (i - t) / f.stride;
      if (i >= t && (i - t) % f.stride == 0 && p < f.pixels)
        TW_UNROLLED (size_t r = first; r < end; r++)
          sum[r][p] = vf32_fma(x, weights[r][t], sum[r][p]);
    }
  }
}

// All the channels of the block that begins at output pixel `x`.
TW_INLINE void block(const form f, const tw_stacked_rows *rows, size_t x, size_t group,
                     tw_range clamp) {
  const size_t step = rows->pixel_bytes, channels = rows->channels;
  const ptrdiff_t first = rows->first + (ptrdiff_t)(x * f.stride), reach = (ptrdiff_t)reach_of(f);
  const uint32_t inside = (UINT32_MAX << tw_clamp(-first, 0, reach)) &
                          ~(UINT32_MAX << tw_clamp((ptrdiff_t)rows->in_width - first, 0, reach));
  const size_t kept = f.pixels > FEW_PIXELS ? f.pixels : rows->width - x;
  const vf32 low = vf32_splat(clamp.low), high = vf32_splat(clamp.high);
  const float *w = rows->weights;
  for (size_t c = 0; c < channels; c += LANES) {
    const size_t at = (size_t)first * step + c * sizeof(float);
    vf32 sum[2][MOST_PIXELS];
    TW_UNROLLED (size_t p = 0; p < f.pixels; p++) sum[0][p] = sum[1][p] = vf32_load(w);
    w += LANES;
    for (size_t turn = 0; turn < (f.is_grouped ? group : 1); turn++) {
      const vi32 order = vi32_lane_numbers() ^ (int32_t)turn;
      add_row(f, 0, 1, (uintptr_t)rows->rows[0] + at, step, inside, order, w, sum);
      w += f.size * LANES;
#pragma GCC unroll 1
      for (size_t y = 1; y < f.size; y++, w += f.size * LANES)
        add_row(f, 0, f.rows, (uintptr_t)rows->rows[y] + at, step, inside, order, w, sum);
      if (f.rows == 2)
        add_row(f, 1, 2, (uintptr_t)rows->rows[f.size] + at, step, inside, order, w, sum);
    }
    const size_t count = tw_min(channels - c, LANES);
    TW_UNROLLED (size_t r = 0; r < f.rows; r++) {
      unsigned char *out = rows->out[r] + x * step + c * sizeof(float);
      TW_UNROLLED (size_t p = 0; p < f.pixels; p++) {
        if (p < kept) vf32_store_some((float *)out, vf32_clamp(sum[r][p], low, high), count);
        out += step;
        __asm__("" : "+r"(out));
      }
    }
  }
}

// Blocks of eight and of seven cover most widths with nothing left over.
TW_INLINE void cover(const form f, const tw_stacked_rows *rows, size_t group, tw_range clamp) {
  for (size_t x = 0, pixels; x < rows->width; x += pixels) {
    const size_t left = rows->width - x;
    pixels = left >= MOST_PIXELS && left % 7 ? MOST_PIXELS : left >= 7 ? 7 : FEW_PIXELS;
    if (pixels == MOST_PIXELS)
      block((form){f.size, f.stride, f.rows, MOST_PIXELS, f.is_grouped}, rows, x, group, clamp);
    else if (pixels == 7)
      block((form){f.size, f.stride, f.rows, 7, f.is_grouped}, rows, x, group, clamp);
    else
      block((form){f.size, f.stride, f.rows, FEW_PIXELS, f.is_grouped}, rows, x, group, clamp);
  }
}

#define DEFINE(size, stride, height, grouped)                                                      \
  static void square_##size##_##stride##_##height##_##grouped(const tw_stacked_rows *rows,         \
                                                              size_t group, tw_range clamp) {      \
    if ((height) <= MOST_ROWS)                                                                     \
      cover((form){size, stride, height, .is_grouped = (grouped)}, rows, group, clamp);            \
  }
#define LIST(size, stride, height, grouped) square_##size##_##stride##_##height##_##grouped,
#define FORMS_OF(X, size, grouped)                                                                 \
  X(size, 1, 1, grouped) X(size, 1, 2, grouped) X(size, 2, 1, grouped)
#define FORMS(X) FORMS_OF(X, 3, 0) FORMS_OF(X, 5, 0) FORMS_OF(X, 3, 1)
FORMS(DEFINE)

static void multiply(const tw_stacked_rows *rows, size_t group, tw_range clamp) {
  static void (*const forms[])(const tw_stacked_rows *, size_t, tw_range) = {FORMS(LIST)};
  const size_t which = rows->stride == 2 ? 2 : rows->out[1] != rows->out[0];
  forms[(group > 1 ? 6 : rows->size == 5 ? 3 : 0) + which](rows, group, clamp);
}

const tw_depthwise_squares_routines TW_ISA(depthwise_squares) = {.rows_at_once = MOST_ROWS,
                                                                 .multiply = multiply};

#else

const tw_depthwise_squares_routines TW_ISA(depthwise_squares) = {0};

#endif
