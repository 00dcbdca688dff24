// What tests/test_weight_cache.py cannot reach from outside: other CPUs, and blocks out of order.
#include "support/graphs.h"

#include "base/checksum.h"
#include "runtime/weight_cache.h"

#include "host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char folder[HOST_PATH];

// Opens a stand-in model, whose blocks hold their own sizes. Returns how many came from the cache.
static size_t open_blocks(const tw_cpu *cpu, const size_t sizes[3], twite_cache_use use) {
  tw_heap heap;
  tw_heap_init(&heap, NULL, 0);
  tw_module module = {.region.heap = &heap};
  const tw_origin origin = {.memory = {.bytes = (const unsigned char *)"model", .size = 5}};
  const tw_weight_source source = {.options = &(twite_model_options){.cache_folder = folder},
                                   .cpu = cpu,
                                   .origin = &origin,
                                   .file = &origin.memory,
                                   .module = &module};
  tw_weight_cache cache = {0};
  assert_int_equal(tw_weight_cache_open(&cache, &source, NULL), TWITE_OK);
  size_t found = 0;
  for (size_t i = 0; i < 3; i++) {
    bool is_filled;
    unsigned char *block = tw_log_block(&cache.log, &module.region, sizes[i], &is_filled);
    assert_int_equal((uintptr_t)block % TW_ALIGNMENT, 0);
    if (!is_filled) memset(block, (unsigned char)sizes[i], sizes[i]);
    for (size_t at = 0; at < sizes[i]; at++) assert_int_equal(block[at], (unsigned char)sizes[i]);
    found += is_filled;
  }
  tw_weight_cache_store(&cache, folder);
  assert_int_equal(cache.use, use);
  tw_unmap(&cache.mapping);
  tw_region_free(&cache.log.region);
  tw_region_free(&module.region);
  return found;
}

static void only_the_same_cpu_and_blocks_are_replayed(void **state) {
  (void)state;
  host_make_folder(folder);
  tw_cpu cpu;
  assert_int_equal(tw_describe_cpu(NULL, TWITE_F32, &cpu, NULL), TWITE_OK);
  static const size_t sizes[] = {1, (2 << 20) + 3, 70}, others[] = {1, 9, 70};
  assert_int_equal(open_blocks(&cpu, sizes, TWITE_CACHE_WRITTEN), 0);
  assert_int_equal(open_blocks(&cpu, sizes, TWITE_CACHE_READ), 3);
  assert_int_equal(open_blocks(&cpu, others, TWITE_CACHE_UNUSED), 1);
  cpu.l2_bytes *= 2;
  assert_int_equal(open_blocks(&cpu, sizes, TWITE_CACHE_WRITTEN), 0);
  cpu.memory_rate += 1;
  assert_int_equal(open_blocks(&cpu, sizes, TWITE_CACHE_WRITTEN), 0);

  char file[HOST_PATH];
  assert_int_equal(host_list(folder, file), 3);
  host_remove_folder(folder);
}

static tw_digest checksum_of(const unsigned char *bytes, size_t size) {
  tw_checksum sum;
  tw_checksum_begin(&sum, &(tw_digest){{7}});
  tw_checksum_add(&sum, bytes, size);
  return tw_hash_end(&sum.hash);
}

static void every_byte_counts_in_a_checksum(void **state) {
  (void)state;
  static unsigned char bytes[TW_CHECKSUM_RUN + 21];
  const tw_digest plain = checksum_of(bytes, sizeof bytes);
  for (size_t i = 0; i < sizeof bytes; i++) {
    bytes[i] = (unsigned char)(1 << i / 8 % 8);
    const tw_digest changed = checksum_of(bytes, sizeof bytes);
    assert_memory_not_equal(&changed, &plain, sizeof plain);
    bytes[i] = 0;
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(only_the_same_cpu_and_blocks_are_replayed),
      cmocka_unit_test(every_byte_counts_in_a_checksum),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
