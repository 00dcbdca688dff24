#include "cpu/tuning.h"

#include "base/arith.h"
#include "base/os/system.h"

// The cache sizes serve where the system reports none.
#define X86_RATES .f32_rate = 16, .i16_rate = 22, .i8_rate = 28, .task_cycles = 6000
static const tw_cpu rows[] = {
    // Timed on Zen 3 and Zen 4, which takes a 512-bit vector in two halves.
    [TW_CPU_AMD] =
        {.l1_bytes = 32 << 10, .l2_bytes = 512 << 10, X86_RATES, .unit_lanes = 8, .memory_rate = 5},
    [TW_CPU_AMD_ZEN_5] =
        {.l1_bytes = 48 << 10, .l2_bytes = 1 << 20, X86_RATES, .unit_lanes = 16, .memory_rate = 9},
    // From the peak rates of an Ice Lake server. Its second cache is slow enough that Intel's own
    // kernels fetch weights from there ahead of their use.
    [TW_CPU_INTEL] = {.l1_bytes = 32 << 10,
                      .l2_bytes = 1 << 20,
                      X86_RATES,
                      .unit_lanes = 16,
                      .memory_rate = 4,
                      .prefetches_weights = true,
                      .has_slow_subnormals = true},
    // From the pipelines of a Cortex-A76, not from timing: two multiplies of 128 bits in a cycle,
    // one if they widen. Its cache is the smallest of a phone's, as a thread may move between the
    // cores.
    [TW_CPU_ARM] = {.l1_bytes = 32 << 10,
                    .l2_bytes = 256 << 10,
                    .f32_rate = 14,
                    .i16_rate = 8,
                    .i8_rate = 28,
                    .unit_lanes = 4,
                    .memory_rate = 4,
                    .task_cycles = 10000},
    [TW_CPU_OTHER] =
        {.l1_bytes = 32 << 10, .l2_bytes = 512 << 10, X86_RATES, .unit_lanes = 8, .memory_rate = 5},
};

twite_status tw_describe_cpu(const char *isa_cap, twite_type precision, tw_cpu *cpu,
                             twite_error *error) {
  if (precision && precision != TWITE_F32 && precision != TWITE_F16)
    return tw_fail(error, TWITE_INVALID, "`precision` must be TWITE_F32 or TWITE_F16");
  const tw_processor found = tw_probe_processor();
  *cpu = rows[found.kind];
  cpu->features = found.features;
  cpu->multiplies_halves = precision == TWITE_F16 && found.features & TW_CPU_NEON_FP16;
  // A virtual machine can report anything.
  const size_t first = tw_cache_bytes(1), second = tw_cache_bytes(2);
  if (first) cpu->l1_bytes = tw_min(tw_max(first, 16 << 10), 128 << 10);
  if (second) cpu->l2_bytes = tw_min(tw_max(second, 128 << 10), 4 << 20);
  TW_TRY(tw_choose_isa(isa_cap, found.features, &cpu->isa, error));
  if (cpu->isa->needs & (TW_CPU_AVX_VNNI | TW_CPU_AVX512_VNNI)) cpu->i8_rate = 52;
  if (found.kind != TW_CPU_ARM) return TWITE_OK;
  // Without a dot product bytes are widened, and the matrix multiply does twice its work.
  if (!(cpu->isa->needs & (TW_CPU_NEON_DOT | TW_CPU_NEON_I8MM))) cpu->i8_rate = cpu->i16_rate;
  if (cpu->isa->needs & TW_CPU_NEON_I8MM) cpu->i8_rate *= 2;
  return TWITE_OK;
}
