// The part of cmocka's interface that the tests use, for systems that have no package of it. The
// first failure ends the program.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define print_message(...) ((void)printf(__VA_ARGS__))
#define print_error(...) ((void)fprintf(stderr, __VA_ARGS__))
#define fail_msg(...)                                                                              \
  (print_error("%s:%d: ", __FILE__, __LINE__), print_error(__VA_ARGS__), print_error("\n"), exit(1))
#define skip()                                                                                     \
  do {                                                                                             \
    print_message("skipped\n");                                                                    \
    return;                                                                                        \
  } while (0)

#define assert_true(condition) ((condition) ? (void)0 : fail_msg("%s is false", #condition))
#define assert_false(condition) assert_true(!(condition))
#define assert_non_null(pointer) assert_true((uintptr_t)(pointer) != 0)
#define assert_null(pointer) assert_true((uintptr_t)(pointer) == 0)
#define assert_int_equal(a, b) assert_true((uintmax_t)(a) == (uintmax_t)(b))
#define assert_ptr_equal(a, b) assert_true((const void *)(a) == (const void *)(b))
#define assert_string_equal(a, b) assert_true(strcmp(a, b) == 0)
#define assert_memory_equal(a, b, size) assert_true(memcmp(a, b, size) == 0)
#define assert_memory_not_equal(a, b, size) assert_true(memcmp(a, b, size) != 0)
#define test_calloc calloc
#define test_free free

struct CMUnitTest {
  const char *name;
  void (*test)(void **state);
  void *initial_state;
};
#define cmocka_unit_test_prestate(test, state)                                                     \
  { #test, test, state }
#define cmocka_unit_test(test) cmocka_unit_test_prestate(test, NULL)

static inline int run_each_test(const struct CMUnitTest *tests, size_t count) {
  for (size_t i = 0; i < count; i++) {
    void *state = tests[i].initial_state;
    print_message("%s\n", tests[i].name);
    (void)fflush(stdout);
    tests[i].test(&state);
  }
  return 0;
}
#define _cmocka_run_group_tests(name, tests, count, setup, teardown) run_each_test(tests, count)
#define cmocka_run_group_tests(tests, setup, teardown)                                             \
  run_each_test(tests, sizeof(tests) / sizeof *(tests))
#define cmocka_run_group_tests_name(name, ...) cmocka_run_group_tests(__VA_ARGS__)
