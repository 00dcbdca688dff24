// The limits that control groups put on this process.
#pragma once

#include "base/error.h"

// Control groups are how containers and systemd set limits. Each function gives the least limit of
// the process's group and all the groups above it, in either version of the interface, or
// UINT64_MAX if there is none. `root` is put before the system's paths: "", except in tests.
uint64_t tw_cgroup_cpus(const char *root); // Rounded down, so it may be 0.
uint64_t tw_cgroup_memory(const char *root);
