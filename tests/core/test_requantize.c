// A requantisation that is slightly off is wrong only for the sums on either side of a step of the
// output, which random data all but never gives. So these are found, and tried on every instruction
// set against the scalar rule.
#include "cpu/gemm/requantize.h"
#include "support/graphs.h"

#include <math.h>

enum { COLUMNS = TW_PADDED_COLUMNS, ROWS = 2 * 258, REACH = 1 << 25 };

static int64_t result_of(const tw_requantize *how, size_t column, int64_t sum) {
  const tw_factor factor = {how->multipliers[column], how->shifts[column]};
  return (int64_t)tw_rescale((int32_t)(sum + how->offsets[column]), factor) + how->zero_point;
}

// The least sum within ±`reach` that gives at least `value`.
static int32_t first_with(const tw_requantize *how, size_t column, int64_t reach, int64_t value) {
  int64_t low = 1 - reach, high = reach;
  while (low < high) {
    const int64_t middle = low + (high - low) / 2;
    if (result_of(how, column, middle) >= value)
      high = middle;
    else
      low = middle + 1;
  }
  return (int32_t)low;
}

// Returns whether the set found its shortcut.
static bool check_steps(const tw_isa *isa, tw_requantize how, int64_t reach, const int32_t *sums) {
  int32_t shortcuts[COLUMNS * TW_SHORTCUT_WORDS] = {0};
  const bool is_short = isa->requantize->find_shortcuts(&how, COLUMNS, reach, shortcuts);
  how.shortcuts = shortcuts;
  uint8_t got[ROWS * COLUMNS];
  isa->requantize->requantize(&(tw_sums){sums, COLUMNS, ROWS, COLUMNS, got, COLUMNS}, &how);
  for (size_t i = 0; i < TW_LENGTH(got); i++) {
    const size_t column = i % COLUMNS;
    const int64_t want = tw_clamp(result_of(&how, column, sums[i]), how.range.low, how.range.high);
    if (got[i] != (uint8_t)want)
      fail_msg("%s: (%d + %d) times %d shifted by %d", isa->name, sums[i], how.offsets[column],
               how.multipliers[column], how.shifts[column]);
  }
  return is_short;
}

static void test_sums_beside_each_step(void **state) {
  (void)state;
  enum { ROUNDS = 300 };
  builder b = {.random = 1};
  size_t shortened = 0;
  for (int round = 0; round < ROUNDS; round++) {
    int32_t multipliers[COLUMNS], shifts[COLUMNS], offsets[COLUMNS], sums[ROWS * COLUMNS + 1] = {0};
    const int32_t shift = (int32_t)between(&b, -26, 3), least = one_in(&b, 2) ? INT8_MIN : 0;
    const int32_t zero = (int32_t)between(&b, least, least + 255);
    const int64_t reach = REACH >> between(&b, 0, 12);
    const bool is_positive = one_in(&b, 2);
    const tw_requantize how = {.rounding = is_positive ? TW_ROUND_POSITIVE : TW_ROUND_SIGNED,
                               .offsets = offsets,
                               .multipliers = multipliers,
                               .shifts = shifts,
                               .zero_point = zero,
                               .range = {is_positive ? zero : least, least + 255},
                               .is_signed = least < 0};
    for (size_t c = 0; c < COLUMNS; c++) {
      // Multipliers with few bits give ties.
      const int32_t bits = one_in(&b, 3) ? -(1 << between(&b, 1, 30)) : -1;
      multipliers[c] = (int32_t)between(&b, 1 << 30, INT32_MAX) & bits;
      shifts[c] = shift;
      offsets[c] =
          (int32_t)tw_clamp(llround(ldexp(uniform(&b, -200, 200), -shift)), -(1 << 28), 1 << 28);
      for (size_t row = 0; row < ROWS; row += 2) {
        sums[row * COLUMNS + c] = first_with(&how, c, reach, least - 1 + (int64_t)row / 2);
        sums[(row + 1) * COLUMNS + c] = sums[row * COLUMNS + c] - 1;
      }
    }
    for (size_t set = 0; tw_isa_at(set); set++)
      if (can_use(tw_isa_at(set)))
        shortened += check_steps(tw_isa_at(set), how, reach, sums) && tw_isa_at(set) == best_isa();
  }
  assert_true(shortened > ROUNDS / 2);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(test_sums_beside_each_step)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
