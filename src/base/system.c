#include "base/system.h"

#include "base/arith.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

enum { HUGE_PAGE = 2 << 20, WORTH_POPULATING = 32 << 10 };

static void *allocate(void *context, size_t size, size_t alignment) {
  (void)context;
  void *memory;
  if (posix_memalign(&memory, size >= HUGE_PAGE ? HUGE_PAGE : alignment, size)) return NULL;
#ifdef MADV_HUGEPAGE
  // Fewer faults and TLB misses. Only whole huge pages, so that no more memory is resident.
  if (size >= HUGE_PAGE) (void)madvise(memory, size / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
#endif
#ifdef MADV_POPULATE_WRITE
  // For the small pages, one call costs less than a fault for each.
  if (size % HUGE_PAGE >= WORTH_POPULATING) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE),
                 skipped = size / HUGE_PAGE * HUGE_PAGE + -(uintptr_t)memory % page;
    if (skipped < size)
      (void)madvise((char *)memory + skipped, (size - skipped) / page * page, MADV_POPULATE_WRITE);
  }
#endif
  return memory;
}

static void release(void *context, void *memory, size_t size) {
  (void)context;
  (void)size;
  free(memory);
}

const twite_allocator tw_system_allocator = {allocate, release, NULL};

static twite_status map_descriptor(int file, tw_mapping *mapping, twite_error *error) {
  struct stat info;
  if (fstat(file, &info)) return tw_fail(error, TWITE_SYSTEM, "%s", strerror(errno));
  if (S_ISDIR(info.st_mode)) return tw_fail(error, TWITE_INVALID, "it is a folder, not a file");
  if (!S_ISREG(info.st_mode)) return tw_fail(error, TWITE_INVALID, "it is not a regular file");
  if (info.st_size == 0) return TWITE_OK;
  if ((uint64_t)info.st_size > SIZE_MAX / 2)
    return tw_fail(error, TWITE_LIMIT, "the file is too large for this address space");
  void *bytes = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, file, 0);
  if (bytes == MAP_FAILED) return tw_fail(error, TWITE_SYSTEM, "%s", strerror(errno));
  *mapping = (tw_mapping){bytes, (size_t)info.st_size};
  return TWITE_OK;
}

twite_status tw_map_file(const char *path, tw_mapping *mapping, twite_error *error) {
  *mapping = (tw_mapping){0};
  const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // A pipe must not hang us.
  if (file < 0) return tw_fail(error, TWITE_SYSTEM, "%s", strerror(errno));
  const twite_status status = map_descriptor(file, mapping, error);
  close(file);
  return status;
}

static int folder_length(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? (int)(slash - path) + 1 : 0;
}

static bool resolve_beside(const char *path, const char *name, char resolved[PATH_MAX]) {
  char joined[PATH_MAX];
  const int length = snprintf(joined, sizeof joined, "%.*s%s", folder_length(path), path, name);
  errno = ENAMETOOLONG;
  return length >= 0 && length < PATH_MAX && realpath(joined, resolved);
}

static bool lies_under(const char *file, const char *folder, size_t length) {
  if (length && folder[length - 1] == '/') length--;
  return strncmp(file, folder, length) == 0 && file[length] == '/';
}

twite_status tw_map_beside(const char *path, const char *name, tw_mapping *mapping,
                           twite_error *error) {
  char file[PATH_MAX], home[PATH_MAX];
  bool is_inside = name[0] != '/';
  for (const char *dots = name; (dots = strstr(dots, "..")); dots++)
    if ((dots == name || dots[-1] == '/') && (dots[2] == '/' || !dots[2])) is_inside = false;
  if (is_inside && !resolve_beside(path, name, file))
    return tw_fail(error, TWITE_SYSTEM, "%s", strerror(errno));
  is_inside =
      is_inside && ((resolve_beside(path, ".", home) && lies_under(file, home, strlen(home))) ||
                    (realpath(path, home) && lies_under(file, home, (size_t)folder_length(home))));
  if (!is_inside) return tw_fail(error, TWITE_INVALID, "it lies outside the model's folder");
  return tw_map_file(file, mapping, error);
}

void tw_mapping_drop(const tw_mapping *mapping, const void *bytes, size_t size) {
  const size_t offset = (uintptr_t)bytes - (uintptr_t)mapping->bytes;
  if (offset >= mapping->size || size > mapping->size - offset) return;
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  const size_t first = tw_round_up(offset, page), end = (offset + size) / page * page;
  if (first < end) (void)madvise((void *)(mapping->bytes + first), end - first, MADV_DONTNEED);
}

void tw_unmap(tw_mapping *mapping) {
  if (mapping->bytes) munmap((void *)mapping->bytes, mapping->size);
  *mapping = (tw_mapping){0};
}

static bool write_whole(int file, tw_mapping part) {
  for (size_t done = 0; done < part.size;) {
    const ssize_t written = write(file, part.bytes + done, part.size - done);
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) done += (size_t)written;
  }
  return true;
}

twite_status tw_replace_file(const char *path, const tw_mapping *parts, size_t count,
                             twite_error *error) {
  char draft[PATH_MAX + 8];
  (void)snprintf(draft, sizeof draft, "%s.XXXXXX", path);
  for (char *slash = draft; (slash = strchr(slash + 1, '/')); *slash = '/') {
    *slash = 0;
    (void)mkdir(draft, 0777); // If it matters, the file cannot be made.
  }
  const int file = mkostemp(draft, O_CLOEXEC);
  if (file < 0) return tw_fail(error, TWITE_SYSTEM, "%s", strerror(errno));
  bool written = true;
  for (size_t i = 0; i < count && written; i++) written = write_whole(file, parts[i]);
  written &= close(file) == 0;
  if (written && rename(draft, path) == 0) return TWITE_OK;
  const twite_status status = tw_fail(error, TWITE_SYSTEM, "%s", strerror(errno));
  (void)unlink(draft);
  return status;
}

uint64_t tw_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

const char *tw_environment(const char *name) { return getenv(name); }

// The numbers at the start of a small file; 0 where there is none.
static void read_numbers(const char *path, long *numbers, size_t count) {
  char text[64] = {0}, *at = text;
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file >= 0) {
    if (read(file, text, sizeof text - 1) < 0) text[0] = 0;
    close(file);
  }
  for (size_t i = 0; i < count; i++) numbers[i] = strtol(at, &at, 10);
}

static size_t cpu_quota(void) {
  long share[2]; // Microseconds allowed, and in what period.
  read_numbers("/sys/fs/cgroup/cpu.max", share, 2);
  if (share[0] <= 0) {
    read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", &share[0], 1);
    read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_period_us", &share[1], 1);
  }
  return share[0] > 0 && share[1] > 0 ? (size_t)(share[0] / share[1]) : SIZE_MAX;
}

size_t tw_cpu_count(void) {
#ifdef __linux__
  cpu_set_t allowed;
  const long count = sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : CPU_COUNT(&allowed);
#else
  const long count = sysconf(_SC_NPROCESSORS_ONLN);
#endif
  return tw_max(1, tw_min(count > 0 ? (size_t)count : 1, cpu_quota()));
}

#if defined(__x86_64__)

static bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

unsigned tw_cpu_features(void) {
  enum { YMM_STATE = 0x06, ZMM_STATE = 0xE6, AVX_VNNI_BIT = 1 << 4 };
  unsigned a, b, c, d, saved;
  __cpuid(0, a, b, c, d);
  if (a < 7) return 0;
  __cpuid(1, a, b, c, d);
  if (!has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C)) return 0;
  __asm__("xgetbv" : "=a"(saved), "=d"(d) : "c"(0)); // The registers that the system preserves.
  __cpuid_count(7, 0, a, b, c, d);
  if (!has_all(saved, YMM_STATE) || !has_all(b, bit_AVX2)) return 0;
  unsigned features = TW_CPU_AVX2;
  if (has_all(saved, ZMM_STATE) &&
      has_all(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL))
    features |= TW_CPU_AVX512 | (has_all(c, bit_AVX512VNNI) ? TW_CPU_AVX512_VNNI : 0);
  if (a < 1) return features;
  __cpuid_count(7, 1, a, b, c, d);
  return features | (has_all(a, AVX_VNNI_BIT) ? TW_CPU_AVX_VNNI : 0);
}

uint64_t tw_float_mode_enter(void) {
  enum { FLUSH_TO_NEAREST_AND_MASK_TRAPS = 0x9FC0 };
  const uint64_t mode = __builtin_ia32_stmxcsr();
  tw_float_mode_restore(FLUSH_TO_NEAREST_AND_MASK_TRAPS);
  return mode;
}

void tw_float_mode_restore(uint64_t mode) { __builtin_ia32_ldmxcsr((unsigned)mode); }

#elif defined(__aarch64__)

unsigned tw_cpu_features(void) {
#ifdef __linux__
  enum { I8MM_BIT = 1 << 13 }; // Older C libraries have no name for it.
  if (!(getauxval(AT_HWCAP) & HWCAP_ASIMDDP)) return 0;
  return TW_CPU_NEON_DOT | (getauxval(AT_HWCAP2) & I8MM_BIT ? TW_CPU_NEON_I8MM : 0);
#else
  return 0;
#endif
}

uint64_t tw_float_mode_enter(void) {
  enum { FLUSH_AND_ROUND_TO_NEAREST = 1 << 24 };
  uint64_t mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  tw_float_mode_restore(FLUSH_AND_ROUND_TO_NEAREST);
  return mode;
}

void tw_float_mode_restore(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }

#else

unsigned tw_cpu_features(void) { return 0; }
uint64_t tw_float_mode_enter(void) { return 0; }
void tw_float_mode_restore(uint64_t mode) { (void)mode; }

#endif
