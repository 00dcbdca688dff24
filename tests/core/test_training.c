// Training's vector routines against plain loops in double, on every instruction set. The buffers
// are exactly as long as the data, for the sanitisers.
#include "support/graphs.h"
#include "train/kernels/routines.h"

#include "cpu/tuning.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct trial {
  builder random;
  const tw_isa *isa;
  const tr_routines *routines;
  float *arrays[8];
  size_t count;
} trial;

static float *floats(trial *t, size_t count) {
  float *values = t->arrays[t->count++] = malloc(count * sizeof *values);
  assert_non_null(values);
  for (size_t i = 0; i < count; i++) values[i] = (float)between(&t->random, -4000, 4000) / 1024;
  return values;
}

static float *copy_of(trial *t, const float *values, size_t count) {
  return memcpy(floats(t, count), values, count * sizeof *values);
}

static size_t pick(trial *t, int64_t low, int64_t high) {
  return (size_t)between(&t->random, low, high);
}

static void expect(const trial *t, const char *what, float got, double wanted, double size) {
  if (!(fabs(got - wanted) <= 4e-6 * size))
    fail_msg("%s on %s: %g, not %g", what, t->isa->name, (double)got, wanted);
}

static void on_each_set(void (*check)(trial *), int rounds) {
  tw_cpu cpu;
  assert_int_equal(tw_describe_cpu(NULL, TWITE_F32, &cpu, NULL), TWITE_OK);
  const tw_isa *isa;
  for (size_t i = 0; (isa = tw_isa_at(i)); i++) {
    trial t = {.random.random = 1, .isa = isa, .routines = tr_routines_of(isa)};
    for (int round = 0; round < rounds && (isa->needs & cpu.features) == isa->needs; round++) {
      check(&t);
      while (t.count) free(t.arrays[--t.count]);
    }
  }
}

// The wide pixel that a tap reads for a narrow one, or −1 in the padding.
static int64_t tapped(const tw_span *s, int64_t pixel, int64_t tap) {
  int64_t at = 0, step = 1;
  for (int axis = TW_MAX_SPATIAL; axis-- > 0;
       pixel /= s[axis].out, tap /= s[axis].size, step *= s[axis].in) {
    const int64_t place = pixel % s[axis].out * s[axis].stride +
                          tap % s[axis].size * s[axis].dilation - s[axis].before;
    if (place < 0 || place >= s[axis].in) return -1;
    at += place * step;
  }
  return at + pixel * step;
}

static void check_outer(trial *t) {
  tw_span s[TW_MAX_SPATIAL];
  const bool is_matrix = one_in(&t->random, 2);
  const size_t images = pick(t, 1, is_matrix ? 300 : 2), rows = pick(t, 1, is_matrix ? 100 : 14),
               channels = pick(t, 1, 70);
  size_t narrow_pixels = images, wide_pixels = images, taps = 1;
  for (int axis = 0; axis < TW_MAX_SPATIAL; axis++) {
    const int64_t most = is_matrix ? 1 : axis + 1;
    s[axis] = (tw_span){.in = (int64_t)pick(t, 1, 2 * most - 1),
                        .out = (int64_t)pick(t, 1, most),
                        .size = (int64_t)pick(t, 1, most),
                        .stride = (int64_t)pick(t, 1, 2),
                        .dilation = (int64_t)pick(t, 1, 2),
                        .before = (int64_t)pick(t, 0, most - 1)};
    narrow_pixels *= (size_t)s[axis].out;
    wide_pixels *= (size_t)s[axis].in;
    taps *= (size_t)s[axis].size;
  }
  const size_t columns = taps * channels;
  const tr_outer part = {.spans = s,
                         .narrow = floats(t, narrow_pixels * rows),
                         .wide = floats(t, wide_pixels * channels),
                         .narrow_step = rows,
                         .wide_step = channels,
                         .channels = channels,
                         .end_pixel = narrow_pixels,
                         .end_row = rows,
                         .end_column = columns,
                         .out = floats(t, rows * columns),
                         .out_step = columns,
                         .scratch = floats(t, TR_OUTER_SCRATCH / sizeof(float))};
  t->routines->outer(&part);
  for (size_t i = 0; i < rows * columns; i += 1 + is_matrix * 6) {
    double sum = 0, size = 0;
    for (size_t pixel = 0; pixel < narrow_pixels; pixel++) {
      const int64_t wide = tapped(s, (int64_t)pixel, (int64_t)(i % columns / channels));
      const double term = wide < 0 ? 0
                                   : (double)part.narrow[pixel * rows + i / columns] *
                                         part.wide[(size_t)wide * channels + i % channels];
      sum += term;
      size += fabs(term);
    }
    expect(t, "outer", part.out[i], sum, size);
  }
}

static void check_taps(trial *t) {
  const size_t channels = pick(t, 1, 130), count = pick(t, 1, 5), stride = pick(t, 1, 2);
  const tr_tap_row row = {count, channels, channels, channels * stride};
  const size_t near = count * channels, far = ((count - 1) * stride + 1) * channels;
  float *narrow = floats(t, near), *data = floats(t, far), *factors = floats(t, channels),
        *maxima = floats(t, near);
  float *sums = copy_of(t, factors, channels), *spread = copy_of(t, data, far),
        *routed = copy_of(t, data, far), *left = copy_of(t, narrow, near);
  for (size_t i = 0; i < near; i += 3)
    maxima[i] = data[i / channels * row.wide_step + i % channels];
  t->routines->correlate(&row, narrow, data, sums);
  t->routines->spread(&row, narrow, factors, spread);
  t->routines->route(&row, maxima, data, left, routed);
  for (size_t c = 0; c < channels; c++) {
    double sum = factors[c];
    for (size_t i = 0; i < count; i++) {
      const size_t n = i * channels + c, w = i * row.wide_step + c;
      sum += (double)narrow[n] * data[w];
      expect(t, "spread", spread[w], data[w] + (double)narrow[n] * factors[c], 16);
      expect(t, "route", routed[w], data[w] + (data[w] == maxima[n] ? narrow[n] : 0), 0);
      expect(t, "left", left[n], data[w] == maxima[n] ? 0 : narrow[n], 0);
    }
    expect(t, "correlate", sums[c], sum, 16);
  }
}

static double logistic(double x) { return 1 / (1 + exp(-x)); }
static double silu(double x) { return x * logistic(x); }
static double gelu(double x) { return x * (1 + erf(x / sqrt(2))) / 2; }
static double gelu_by_tanh(double x) {
  return x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2;
}
static double hard_swish(double x) { return x * fmin(fmax(x + 3, 0), 6) / 6; }
static double relu_2(double x) { return fmin(fmax(x, 0), 2); }

static void check_slopes(trial *t) {
  static double (*const curves[])(double) = {relu_2, logistic, tanh,        hard_swish,
                                             silu,   gelu,     gelu_by_tanh};
  const size_t count = pick(t, 1, 40);
  float *gradient = floats(t, count), *x = floats(t, count), *at = floats(t, count),
        *out = floats(t, count);
  for (size_t i = 0; i < count; i++) x[i] += 0x1p-12F; // Off the kinks.
  for (size_t curve = TR_CLAMP; curve <= TR_GELU_BY_TANH; curve++) {
    for (size_t i = 0; i < count; i++) at[i] = curve <= TR_TANH ? (float)curves[curve](x[i]) : x[i];
    t->routines->slope((tr_curve)curve, (tw_range){0, 2}, gradient, at, count, out);
    for (size_t i = 0; i < count; i++)
      expect(t, "slope", out[i],
             gradient[i] * (curves[curve](x[i] + 1e-6) - curves[curve](x[i] - 1e-6)) / 2e-6, 4);
  }
}

// The state and the memory, from the four sums and the memory before, weighted.
static double cell_result(const double in[5], double of_state, double of_memory) {
  const double memory = in[4] * logistic(in[1]) + tanh(in[2]) * logistic(in[0]);
  return of_state * tanh(memory) * logistic(in[3]) + of_memory * memory;
}

static void check_cell(trial *t) {
  const size_t n = pick(t, 1, 40);
  float *in = floats(t, 5 * n), *given = floats(t, 2 * n), *out = floats(t, 2 * n),
        *back = floats(t, 5 * n);
  t->routines->cell(n, in, in + 4 * n, out, out + n);
  t->routines->cell_gradient(n, in, in + 4 * n, given, given + n, back, back + 4 * n);
  for (size_t i = 0; i < n; i++) {
    double x[5] = {in[i], in[n + i], in[2 * n + i], in[3 * n + i], in[4 * n + i]};
    expect(t, "state", out[i], cell_result(x, 1, 0), 1);
    expect(t, "memory", out[n + i], cell_result(x, 0, 1), 4);
    for (size_t k = 0; k < 5; k++) {
      x[k] += 1e-6;
      const double above = cell_result(x, given[i], given[n + i]);
      x[k] -= 2e-6;
      expect(t, "cell gradient", back[k * n + i],
             (above - cell_result(x, given[i], given[n + i])) / 2e-6, 8);
      x[k] += 1e-6;
    }
  }
}

static void check_update(trial *t) {
  const size_t n = pick(t, 1, 600), moments = pick(t, 0, 2), lost = pick(t, 0, 2 * (int64_t)n);
  const tr_rule r = {.scale = 0.5F,
                     .decay = 0.25F,
                     .rate = 0.125F,
                     .kept = 0.75F,
                     .momentum = 0.5F,
                     .first_share = 0.25F,
                     .second_share = 0.125F,
                     .unbias = 2,
                     .epsilon = 0.5F};
  float *gradient = floats(t, n), *old = floats(t, 3 * n);
  double squares = 0;
  for (size_t i = 0; i < n; i++) {
    old[2 * n + i] = fabsf(old[2 * n + i]);
    squares += (double)gradient[i] * gradient[i];
  }
  expect(t, "squares", (float)t->routines->sum_squares(gradient, n), squares, squares);
  float *now = copy_of(t, old, 3 * n);
  if (lost < n) gradient[lost] = NAN;
  assert_int_equal(t->routines->update(&r, gradient, n, now, moments ? now + n : NULL,
                                       moments == 2 ? now + 2 * n : NULL),
                   lost >= n);
  for (size_t i = 0; i < n; i++) {
    const double g = gradient[i] * 0.5 + old[i] * 0.25,
                 v = moments == 2 ? 0.875 * old[2 * n + i] + 0.125 * g * g : old[2 * n + i];
    const double m = moments == 2 ? 0.75 * old[n + i] + 0.25 * g
                     : moments    ? 0.5 * old[n + i] + g
                                  : old[n + i];
    const double wanted[] = {0.75 * old[i] - 0.125 * (moments == 2 ? m / (sqrt(v) * 2 + 0.5)
                                                      : moments    ? m
                                                                   : g),
                             m, v};
    for (size_t k = 0; k < 3; k++)
      expect(t, "update", now[k * n + i], i == lost ? old[k * n + i] : wanted[k], 4);
  }
}

#define TEST(name, rounds)                                                                         \
  static void test_##name(void **state) {                                                          \
    (void)state;                                                                                   \
    on_each_set(check_##name, rounds);                                                             \
  }
TEST(outer, 24)
TEST(taps, 40)
TEST(slopes, 20)
TEST(cell, 20)
TEST(update, 30)

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(test_outer), cmocka_unit_test(test_taps),
                                     cmocka_unit_test(test_slopes), cmocka_unit_test(test_cell),
                                     cmocka_unit_test(test_update)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
