// The CUDA form of every kernel compiles, which takes no GPU.
//
// Usage: test_nvrtc [library=PATH]
#include "delegates/gpu/drivers/nvrtc.h"
#include "delegates/gpu/source.h"

#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

static nvrtc compiler;

static bool holds(const nvrtc_binary *binary, const char *text, size_t size) {
  for (size_t at = 0; at + size <= binary->size; at++)
    if (memcmp(binary->bytes + at, text, size) == 0) return true;
  return false;
}

// `form` spells a kernel's name as the binary should, with `end` after it.
static void compiles(gpu_variant variant, int architecture, const char *form, char end) {
  char *source = gpu_source(&variant);
  nvrtc_binary binary = {0};
  twite_error error;
  if (nvrtc_compile(&compiler, source, architecture, &binary, &error))
    fail_msg("%s", error.message);
  for (gpu_kernel kernel = 0; kernel < GPU_KERNEL_COUNT; kernel++) {
    char name[64];
    const int size = snprintf(name, sizeof name, "%s%s%c", form, gpu_kernel_name(kernel), end);
    assert_int_equal(holds(&binary, name, (size_t)size), gpu_variant_has(&variant, kernel));
  }
  free(binary.bytes);
  free(source);
}

static void float16_becomes_machine_code(void **state) {
  (void)state;
  compiles((gpu_variant){GPU_TILE_THREADS, .tiled = true, .half = true}, 75, ".text.", '\0');
  compiles((gpu_variant){GPU_TILE_THREADS, .tiled = true, .half = true, .matrix_units = true}, 87,
           ".text.", '\0');
}

static void a_gpu_newer_than_the_compiler_gets_ptx(void **state) {
  (void)state;
  compiles((gpu_variant){GPU_TILE_THREADS, .tiled = true}, 990, ".entry ", '(');
}

static void errors_name_their_cause(void **state) {
  (void)state;
  nvrtc_binary binary = {0};
  twite_error error;
  assert_int_equal(nvrtc_compile(&compiler, "", 20, &binary, &error), TWITE_UNSUPPORTED);
  assert_non_null(strstr(error.message, "cannot compile for sm_20"));
  assert_int_equal(nvrtc_compile(&compiler, "unheard_of x;", 87, &binary, &error), TWITE_SYSTEM);
  assert_non_null(strstr(error.message, "unheard_of"));
}

int main(int count, const char **arguments) {
  twite_error error;
  if (nvrtc_load(&(twite_setup){arguments + 1, (size_t)count - 1}, INT_MAX, 87, &compiler,
                 &error)) {
    print_error("%s\n", error.message);
    return 1;
  }
  const struct CMUnitTest tests[] = {cmocka_unit_test(float16_becomes_machine_code),
                                     cmocka_unit_test(a_gpu_newer_than_the_compiler_gets_ptx),
                                     cmocka_unit_test(errors_name_their_cause)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
