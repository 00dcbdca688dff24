// How much of the machine this process may use.
#pragma once

#include "base/error.h"

// Control groups are how containers and systemd set limits. Each function gives the least limit of
// the process's group and all the groups above it, in either version of the interface, or
// UINT64_MAX if there is none. `root` is put before the system's paths: "", except in tests.
uint64_t tw_cgroup_cpus(const char *root); // Rounded down, so it may be 0.
uint64_t tw_cgroup_memory(const char *root);

// The least of the machine's memory with its swap, the control groups' limits and the rlimits.
uint64_t tw_memory_quota(void);
// What the process holds now, without the pages of files, which the system can take back.
uint64_t tw_memory_held(void);
