#include "base/os/system.h"

#include "base/arith.h"

#include <windows.h>

#include <malloc.h>
#include <psapi.h>
#include <stdlib.h>

static void *allocate(void *context, size_t size, size_t alignment) {
  (void)context;
  return _aligned_malloc(size, alignment);
}

static void release(void *context, void *memory, size_t size) {
  (void)context, (void)size;
  _aligned_free(memory);
}

const twite_allocator tw_system_allocator = {allocate, release, NULL};

uint64_t tw_memory_quota(void) {
  MEMORYSTATUSEX status = {.dwLength = sizeof status};
  return GlobalMemoryStatusEx(&status) ? status.ullTotalPageFile : UINT64_MAX;
}

uint64_t tw_memory_held(void) {
  PROCESS_MEMORY_COUNTERS counters;
  return GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters)
             ? counters.PagefileUsage
             : 0;
}

size_t tw_usable_cpus(void) {
  DWORD_PTR allowed, all;
  if (!GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) || !allowed)
    return tw_max(1, GetActiveProcessorCount(ALL_PROCESSOR_GROUPS)); // It spans several groups.
  return (size_t)__builtin_popcountll(allowed);
}

uint64_t tw_nanoseconds(void) {
  LARGE_INTEGER now, frequency;
  QueryPerformanceCounter(&now);
  QueryPerformanceFrequency(&frequency);
  const uint64_t ticks = (uint64_t)now.QuadPart, per_second = (uint64_t)frequency.QuadPart;
  return ticks / per_second * 1000000000 + ticks % per_second * 1000000000 / per_second;
}

const char *tw_environment(const char *name) { return getenv(name); }
long tw_process_id(void) { return (long)GetCurrentProcessId(); }

uint64_t tw_random_bits(void) {
  unsigned halves[2];
  return rand_s(&halves[0]) || rand_s(&halves[1]) ? 0 : (uint64_t)halves[0] << 32 | halves[1];
}

unsigned tw_arm_features(void) {
  enum { DOT = 43, I8MM = 66, FP16 = 67 }; // Older headers have no names for them.
  return tw_neon_features(IsProcessorFeaturePresent(DOT), IsProcessorFeaturePresent(I8MM),
                          IsProcessorFeaturePresent(FP16));
}

size_t tw_cache_bytes(int level) {
  SYSTEM_LOGICAL_PROCESSOR_INFORMATION parts[384]; // Enough for a group of 64 CPUs.
  DWORD bytes = sizeof parts;
  if (!GetLogicalProcessorInformation(parts, &bytes)) return 0;
  for (size_t i = 0; i < bytes / sizeof *parts; i++)
    if (parts[i].Relationship == RelationCache && parts[i].Cache.Level == level &&
        parts[i].Cache.Type != CacheInstruction)
      return parts[i].Cache.Size;
  return 0;
}
