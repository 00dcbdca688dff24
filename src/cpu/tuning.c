#include "cpu/tuning.h"

#include "base/arith.h"
#include "base/os/system.h"

// The rates were measured on AMD's Zen 3, and stand in for the cores that have not been timed. The
// cache sizes serve where the system reports none.
#define ZEN_RATES                                                                                  \
  .f32_rate = 16, .i16_rate = 22, .i8_rate = 28, .memory_rate = 5, .task_cycles = 6000
static const tw_cpu rows[] = {
    [TW_CPU_AMD] = {.l1_bytes = 32 << 10, .l2_bytes = 512 << 10, ZEN_RATES},
    [TW_CPU_INTEL] = {.l1_bytes = 32 << 10,
                      .l2_bytes = 1 << 20,
                      ZEN_RATES,
                      .has_slow_subnormals = true},
    [TW_CPU_OTHER] = {.l1_bytes = 32 << 10, .l2_bytes = 512 << 10, ZEN_RATES},
};

twite_status tw_describe_cpu(const char *isa_cap, tw_cpu *cpu, twite_error *error) {
  const tw_processor found = tw_probe_processor();
  *cpu = rows[found.kind];
  // A virtual machine can report anything.
  if (tw_cache_bytes(1)) cpu->l1_bytes = tw_min(tw_max(tw_cache_bytes(1), 16 << 10), 128 << 10);
  if (tw_cache_bytes(2)) cpu->l2_bytes = tw_min(tw_max(tw_cache_bytes(2), 128 << 10), 4 << 20);
  return tw_choose_isa(isa_cap, found.features, &cpu->isa, error);
}
