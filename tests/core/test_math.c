// The errors that docs/architecture.md states for the functions on vectors, against the C library
// in a wider type, on every instruction set that this CPU has.
#include "cpu/elementwise/loops.h"
#include "support/graphs.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

typedef long double wide;

typedef struct function {
  const char *name;
  tw_real_loop loop;
  double single, twice; // The bounds in float32 and float64, in units in the last place.
  wide (*of_one)(wide);
  wide (*of_two)(wide, wide);
} function;

static wide logistic(wide x) { return (x < 0 ? expl(x) : 1) / (1 + expl(-fabsl(x))); }
static wide softplus(wide x) { return fmaxl(x, 0) + log1pl(expl(-fabsl(x))); }
static wide elu(wide x) { return x < 0 ? expm1l(x) : x; }
static wide area_cosine(wide x) { return x < 1 ? NAN : acoshl(x); } // musl's may give a number.
static wide rsqrt(wide x) { return 1 / sqrtl(x); }
static wide cube(wide x) { return x * x * x; }
static wide half_power(wide x) { return isinf(x) || x == 0 ? fabsl(x) : sqrtl(x); }

#define ROW(name, ...)                                                                             \
  { #name, TW_REAL_##name, __VA_ARGS__ }
static function functions[] = {
    ROW(EXP, 4, 2, expl),
    ROW(EXPM1, 3, 3, expm1l),
    ROW(LOG, 4, 4, logl),
    ROW(LOG1P, 4, 4, log1pl),
    ROW(LOGISTIC, 5, 3, logistic),
    ROW(SOFTPLUS, 6, 4, softplus),
    ROW(ELU, 3, 3, elu),
    ROW(ERF, 4, 4, erfl),
    ROW(SIN, 3, 3, sinl),
    ROW(COS, 3, 3, cosl),
    ROW(TAN, 5, 5, tanl),
    ROW(ASIN, 4, 4, asinl),
    ROW(ACOS, 4, 4, acosl),
    ROW(ATAN, 3, 3, atanl),
    ROW(ATAN2, 3, 3, .of_two = atan2l),
    ROW(SINH, 4, 4, sinhl),
    ROW(COSH, 4, 4, coshl),
    ROW(TANH, 10, 4, tanhl),
    ROW(ASINH, 5, 5, asinhl),
    ROW(ACOSH, 5, 5, area_cosine),
    ROW(ATANH, 5, 5, atanhl),
    ROW(POW, 1, 1, .of_two = powl),
    ROW(CUBE, 2, 2, cube),
    ROW(RSQRT, 2, 2, rsqrt),
    ROW(HALF_POWER, 0.501, 0.501, half_power),
    ROW(REMAINDER, 0, 0, .of_two = fmodl),
    ROW(FLOOR, 0, 0, floorl),
    ROW(CEIL, 0, 0, ceill),
    ROW(ROUND, 0, 0, nearbyintl),
    ROW(ROUND_AWAY, 0, 0, roundl),
};

enum { COUNT = 1 << 13 };
static const double edges[] = {0,   -0.0, 1,  -1,    2,        -2,        3,   -3,
                               0.5, -0.5, 89, 710.4, INFINITY, -INFINITY, NAN, 0x1p-149};

static double unit_interval(builder *b) { return (double)between(b, 0, (1LL << 53) - 1) * 0x1p-53; }

// Of any size, of the sizes where functions bend or overflow, and next to 1 and to multiples of
// π/2.
static double draw(builder *b, bool is_single) {
  const double sign = one_in(b, 2) ? 1 : -1, fraction = unit_interval(b);
  switch (between(b, 0, 6)) {
  case 0:
    return sign *
           ldexp(1 + fraction, (int)(is_single ? between(b, -149, 126) : between(b, -1074, 1022)));
  case 1: return sign * ldexp(1 + fraction, (int)between(b, -30, 45));
  case 2: return sign * (1 + ldexp(fraction - 0.5, (int)between(b, -50, 0)));
  case 3: return sign * M_PI_2 * (double)between(b, 1, 1LL << between(b, 1, 40));
  case 4: return sign * fraction * (is_single ? 110 : 750);
  default: return sign * fraction * ONE_OF(b, double, 1, 2, 7);
  }
}

static void run_loop(const tw_isa *isa, tw_real_loop loop, bool is_single, const double *x,
                     const double *y, double *out) {
  static float singles[3][COUNT];
  const tw_constants alpha = {.first = 1};
  tw_strip strip = {.in = {(const char *)x, (const char *)y},
                    .masks = {SIZE_MAX, SIZE_MAX},
                    .out = (char *)out,
                    .count = COUNT};
  if (!is_single) {
    isa->doubles->loops[loop](&strip, &alpha);
    return;
  }
  for (size_t i = 0; i < COUNT; i++) singles[0][i] = (float)x[i], singles[1][i] = (float)y[i];
  strip.in[0] = (const char *)singles[0];
  strip.in[1] = (const char *)singles[1];
  strip.out = (char *)singles[2];
  isa->floats->loops[loop](&strip, &alpha);
  for (size_t i = 0; i < COUNT; i++) out[i] = singles[2][i];
}

// Infinity counts as the number after the largest.
static double error_of(double got, wide want, bool is_single) {
  if (isnan(got) || isnan(want)) return isnan(got) && isnan(want) ? 0 : INFINITY;
  if (!signbit(got) != !signbit(want)) return INFINITY;
  const int digits = is_single ? FLT_MANT_DIG : DBL_MANT_DIG,
            top = is_single ? FLT_MAX_EXP : DBL_MAX_EXP;
  const wide half_limit = ldexpl(1, top - 1);
  if (isinf(got) && fabsl(want) / 2 >= half_limit) return 0;
  if (isinf(want)) return INFINITY;
  const int exponent = (int)tw_clamp(want == 0 ? -top : ilogbl(want), 2 - top, top - 1);
  const wide gap = isinf(got) ? 2 * (half_limit - fabsl(want) / 2) : fabsl(got - want);
  return (double)ldexpl(gap, digits - 1 - exponent);
}

static size_t rounds = 1;

static void check_width(const function *f, bool is_single, uint64_t seed) {
  static double x[COUNT], y[COUNT], got[COUNT];
  static wide want[COUNT];
  builder b = {.random = seed};
  for (size_t i = 0, n = TW_LENGTH(edges); i < COUNT; i++) {
    x[i] = i < n * n ? edges[i % n] : draw(&b, is_single);
    y[i] = i < n * n ? edges[i / n] : draw(&b, is_single);
    if (i >= COUNT * 3 / 4) x[i] = fabs(x[i]); // Some functions go faster where all is usual.
    if (f->loop == TW_REAL_POW && i >= n * n && one_in(&b, 2)) // Powers over the whole range.
      y[i] = (2 * unit_interval(&b) - 1) * (is_single ? 100 : 740) / log(x[i] = fabs(x[i]));
    if (is_single) x[i] = (float)x[i], y[i] = (float)y[i];
    want[i] = f->of_one ? f->of_one(x[i]) : f->of_two(x[i], y[i]);
  }
  // Where there is no wider type, the library's own error counts too.
  const double bound = is_single ? f->single : f->twice + (LDBL_MANT_DIG > DBL_MANT_DIG ? 0 : 2);
  for (size_t set = 0; tw_isa_at(set); set++) {
    const tw_isa *isa = tw_isa_at(set);
    if (!can_use(isa) || (set && isa->floats == tw_isa_at(set - 1)->floats)) continue;
    run_loop(isa, f->loop, is_single, x, y, got);
    for (size_t i = 0; i < COUNT; i++)
      if (error_of(got[i], want[i], is_single) > bound)
        fail_msg("%s, float%d: at %a and %a, %a is %.2f units from %a", isa->name,
                 is_single ? 32 : 64, x[i], y[i], got[i], error_of(got[i], want[i], is_single),
                 (double)want[i]);
  }
}

// MinGW's functions are the x87's, which knows only 66 bits of π and loses digits elsewhere too.
// They can judge floats alone, and no periodic function.
static bool has_exact_library(void) {
  const volatile wide far = 1e22;
  return fabsl(sinl(far) + 0.8522008497671888) < 1e-15;
}

static void check_function(void **state) {
  const function *f = *state;
  if (!has_exact_library() &&
      (f->loop == TW_REAL_SIN || f->loop == TW_REAL_COS || f->loop == TW_REAL_TAN))
    skip();
  for (uint64_t seed = 0; seed < rounds; seed++) {
    check_width(f, true, seed);
    if (has_exact_library()) check_width(f, false, seed);
  }
}

// An integer's power is found in doubles and truncated, so it must not fall short.
static void test_whole_powers_are_exact(void **state) {
  (void)state;
  static double x[COUNT], y[COUNT], want[COUNT], got[COUNT];
  for (int is_single = 0; is_single < 2; is_single++) {
    size_t count = 0;
    for (int64_t base = 2; count < COUNT - 64; base++)
      for (int64_t power = 1, value = 1; value <= (1LL << (is_single ? 24 : 53)) / base; power++) {
        value *= base;
        x[count] = (double)base;
        y[count] = (double)power;
        want[count++] = (double)value;
      }
    for (size_t set = 0; tw_isa_at(set); set++) {
      if (!can_use(tw_isa_at(set))) continue;
      run_loop(tw_isa_at(set), TW_REAL_POW, is_single, x, y, got);
      assert_memory_equal(got, want, count * sizeof *got);
    }
  }
}

// Large inputs must give exactly the limit.
static void test_curves_reach_one(void **state) {
  (void)state;
  static double x[COUNT], got[COUNT];
  for (size_t i = 0; i < COUNT; i++) x[i] = 40 + (double)(i * i);
  const tw_real_loop loops[] = {TW_REAL_ERF, TW_REAL_TANH, TW_REAL_LOGISTIC};
  for (size_t set = 0; tw_isa_at(set); set++)
    for (size_t n = 0; can_use(tw_isa_at(set)) && n < 2 * TW_LENGTH(loops); n++) {
      run_loop(tw_isa_at(set), loops[n / 2], n % 2, x, x, got);
      for (size_t i = 0; i < COUNT; i++) assert_true(got[i] == 1);
    }
}

// An argument multiplies the number of samples.
int main(int argc, char **argv) {
  if (argc > 1) rounds = strtoul(argv[1], NULL, 10);
  struct CMUnitTest tests[2 + TW_LENGTH(functions)] = {
      cmocka_unit_test(test_whole_powers_are_exact), cmocka_unit_test(test_curves_reach_one)};
  for (size_t i = 0; i < TW_LENGTH(functions); i++)
    tests[2 + i] =
        (struct CMUnitTest){functions[i].name, check_function, .initial_state = &functions[i]};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
