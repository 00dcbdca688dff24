#include "base/os/system.h"

#include "base/arith.h"
#include "base/os/linux/cgroup.h"

#include <sched.h>

size_t tw_usable_cpus(void) {
  cpu_set_t allowed;
  const int count = sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : CPU_COUNT(&allowed);
  if (count <= 1) return 1;
  const uint64_t quota = tw_cgroup_cpus("");
  return quota < (uint64_t)count ? tw_max(1, (size_t)quota) : (size_t)count;
}
