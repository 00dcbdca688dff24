// The vector routines of training. Each *.simd.c here is compiled once for each instruction set.
#pragma once

#include "cpu/isa.h"
#include "ops/spatial/window.h"

// ---- update.simd.c

// One step of an optimiser, for a weight w with the gradient g = scale × given + decay × w.
typedef struct tr_rule {
  float scale, decay, rate;
  float kept;     // w is first multiplied by this.
  float momentum; // With one moment.
  // With two, each moves by its share towards g, or g². w then falls by
  // rate × first / (√second × unbias + epsilon).
  float first_share, second_share, unbias, epsilon;
} tr_rule;

// A null gradient is zeros. False if some value was not finite, and so was left as it was.
typedef bool tr_update_fn(const tr_rule *rule, const float *gradient, size_t count, float *weights,
                          float *first, float *second);
typedef double tr_sum_squares_fn(const float *values, size_t count);
typedef void tr_add_fn(float *to, const float *values, size_t count);

// ---- slopes.simd.c

// The first three are told by their result, and the others by their input.
typedef enum tr_curve {
  TR_CLAMP,
  TR_LOGISTIC,
  TR_TANH,
  TR_HARD_SWISH,
  TR_SILU,
  TR_GELU,
  TR_GELU_BY_TANH,
} tr_curve;

// out = gradient × the curve's slope at `at`. `out` may be either of those.
typedef void tr_slope_fn(tr_curve curve, tw_range clamp, const float *gradient, const float *at,
                         size_t count, float *out);

// ---- cell.simd.c

// For one example. `sums` has the four gates in the order of TW_GATES, and `before` is the memory.
typedef void tr_cell_fn(size_t cells, const float *sums, const float *before, float *state,
                        float *memory);
// From the gradients of those results, to those of those inputs.
typedef void tr_cell_gradient_fn(size_t cells, const float *sums, const float *before,
                                 const float *of_state, const float *of_memory, float *of_sums,
                                 float *of_before);

// ---- taps.simd.c

// One tap of a window along a row: `count` narrow pixels, and the wide pixels that the tap reads
// for them. Steps are in elements.
typedef struct tr_tap_row {
  size_t count, channels, narrow_step, wide_step;
} tr_tap_row;

// sums += the sum over the row of narrow × wide.
typedef void tr_correlate_fn(const tr_tap_row *row, const float *narrow, const float *wide,
                             float *sums);
// wide += narrow × factors, which are ones if they are null.
typedef void tr_spread_fn(const tr_tap_row *row, const float *narrow, const float *factors,
                          float *wide);
// Where `data` equals the maximum, moves what is `left` of the narrow gradient to the wide one.
typedef void tr_route_fn(const tr_tap_row *row, const float *maxima, const float *data, float *left,
                         float *wide);

// ---- outer.simd.c

// A part of a filter's gradient: out[m][tap][c] is the sum over pixels of narrow[pixel][m] ×
// wide[the tap's pixel][c]. Its columns run over taps and then channels.
typedef struct tr_outer {
  const tw_span *spans;
  const float *narrow, *wide; // At the group's first channel.
  size_t narrow_step, wide_step, channels;
  size_t first_pixel, end_pixel, first_row, end_row, first_column, end_column;
  float *out; // At row 0 and column 0.
  size_t out_step;
  void *scratch;
} tr_outer;

typedef void tr_outer_fn(const tr_outer *part);
enum { TR_OUTER_ROWS = 96, TR_OUTER_COLUMNS = 64, TR_OUTER_SCRATCH = 160 << 10 };

// ---- routines.c

// clang-format off
#define TR_ROUTINES(X, isa) \
  X(isa, update) X(isa, sum_squares) X(isa, add) X(isa, slope) X(isa, cell) X(isa, cell_gradient) \
  X(isa, correlate) X(isa, spread) X(isa, route) X(isa, outer)
// clang-format on
#define TR_FIELD(isa, name) tr_##name##_fn *name; // NOLINT(bugprone-macro-parentheses)
#define TR_DECLARE(isa, name) TR_DECLARE_AS(isa, name)
#define TR_DECLARE_AS(isa, name) tr_##name##_fn tw_##isa##_train_##name;
#ifdef TW_ISA_NAME
TR_ROUTINES(TR_DECLARE, TW_ISA_NAME)
#endif

typedef struct tr_routines {
  const struct tw_gemm_f32_routines *set; // The core's, which tells the instruction set.
  TR_ROUTINES(TR_FIELD, )
} tr_routines;

const tr_routines *tr_routines_of(const tw_isa *isa);
