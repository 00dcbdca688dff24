// The operating system, apart from threads: memory, files, the clock and the CPU.
#pragma once

#include "base/error.h"

extern const twite_allocator tw_system_allocator;

typedef struct tw_mapping {
  const unsigned char *bytes;
  size_t size;
} tw_mapping;

twite_status tw_map_file(const char *path, tw_mapping *mapping, twite_error *error);
// Maps the file that `name` leads to from the folder of the file at `path`. With all links
// followed, it must lie under that folder, or under the one that `path` itself is a link into.
twite_status tw_map_beside(const char *path, const char *name, tw_mapping *mapping,
                           twite_error *error);
// Gives back the pages of a part that will not be read soon; a later read brings them in again.
// Does nothing for bytes outside the mapping.
void tw_mapping_drop(const tw_mapping *mapping, const void *bytes, size_t size);
void tw_unmap(tw_mapping *mapping);
// Writes the parts to a new file that then takes the name, so that a reader sees all or nothing.
// It makes the folders on the way.
twite_status tw_replace_file(const char *path, const tw_mapping *parts, size_t count,
                             twite_error *error);

uint64_t tw_nanoseconds(void);
const char *tw_environment(const char *name);
// The CPUs that the affinity mask and a container's quota allow.
size_t tw_cpu_count(void);

enum tw_cpu_feature {
  TW_CPU_AVX2 = 1 << 0, // With FMA and F16C.
  TW_CPU_AVX_VNNI = 1 << 1,
  TW_CPU_AVX512 = 1 << 2, // F, BW, DQ and VL.
  TW_CPU_AVX512_VNNI = 1 << 3,
  TW_CPU_NEON_DOT = 1 << 4,
  TW_CPU_NEON_I8MM = 1 << 5, // With the dot product.
};
// A probe that fails gives none of them.
unsigned tw_cpu_features(void);

// Subnormals make float kernels crawl. This makes the calling thread round to nearest and treat
// them as zero, and returns the mode to restore.
uint64_t tw_float_mode_enter(void);
void tw_float_mode_restore(uint64_t mode);
