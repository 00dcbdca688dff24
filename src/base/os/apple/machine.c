// macOS, iOS and their kin.
#include "base/os/system.h"

#include "base/arith.h"

#include <mach/mach.h>
#include <stdlib.h>
#include <sys/sysctl.h>

// 0 if the system has no such name. Some values have 32 bits, which fill the low half.
static uint64_t number_named(const char *name) {
  uint64_t value = 0;
  size_t size = sizeof value;
  return sysctlbyname(name, &value, &size, NULL, 0) == 0 ? value : 0;
}

void tw_advise_new_memory(void *memory, size_t size) { (void)memory, (void)size; }

uint64_t tw_memory_quota(void) {
  const uint64_t bytes = number_named("hw.memsize");
  return bytes ? bytes : UINT64_MAX;
}

uint64_t tw_memory_held(void) {
  task_vm_info_data_t info;
  mach_msg_type_number_t count = TASK_VM_INFO_COUNT;
  const kern_return_t result =
      task_info(mach_task_self(), TASK_VM_INFO, (task_info_t)&info, &count);
  return result == KERN_SUCCESS ? info.phys_footprint : 0;
}

size_t tw_usable_cpus(void) { return tw_max(1, (size_t)number_named("hw.activecpu")); }

uint64_t tw_random_bits(void) {
  uint64_t bits;
  arc4random_buf(&bits, sizeof bits);
  return bits;
}

unsigned tw_arm_features(void) {
  return tw_neon_features(number_named("hw.optional.arm.FEAT_DotProd"),
                          number_named("hw.optional.arm.FEAT_I8MM"),
                          number_named("hw.optional.arm.FEAT_FP16"));
}

// Level 0 is the fastest kind of core. Several of those share a second cache.
size_t tw_cache_bytes(int level) {
  const uint64_t sharers = number_named("hw.perflevel0.cpusperl2");
  if (!sharers) return (size_t)number_named(level == 1 ? "hw.l1dcachesize" : "hw.l2cachesize");
  return (size_t)(level == 1 ? number_named("hw.perflevel0.l1dcachesize")
                             : number_named("hw.perflevel0.l2cachesize") / sharers);
}
