// Compiles CUDA source with NVRTC, which needs no GPU.
#pragma once

#include "delegates/common/library.h"

// clang-format off
#define NVRTC_FUNCTIONS(each)                                                                      \
  each(int, nvrtcVersion, int *, int *)                                                            \
  each(const char *, nvrtcGetErrorString, int)                                                     \
  each(int, nvrtcGetNumSupportedArchs, int *)                                                      \
  each(int, nvrtcGetSupportedArchs, int *)                                                         \
  each(int, nvrtcCreateProgram, void **, const char *, const char *, int, const char *const *,     \
       const char *const *)                                                                        \
  each(int, nvrtcCompileProgram, void *, int, const char *const *)                                 \
  each(int, nvrtcGetProgramLogSize, void *, size_t *)                                              \
  each(int, nvrtcGetProgramLog, void *, char *)                                                    \
  each(int, nvrtcGetCUBINSize, void *, size_t *)                                                   \
  each(int, nvrtcGetCUBIN, void *, char *)                                                         \
  each(int, nvrtcGetPTXSize, void *, size_t *)                                                     \
  each(int, nvrtcGetPTX, void *, char *)                                                           \
  each(int, nvrtcDestroyProgram, void **)
// clang-format on

typedef struct nvrtc {
  NVRTC_FUNCTIONS(DELEGATE_FUNCTION)
  int major, minor;
} nvrtc;

typedef struct nvrtc_binary {
  char *bytes; // The caller frees them, even after a failure.
  size_t size;
} nvrtc_binary;

// Loads the newest NVRTC whose code suits a driver for CUDA `driver_major` and a GPU of this
// architecture. If the option "library" is given, only that file is tried.
twite_status nvrtc_load(const twite_setup *setup, int driver_major, int architecture,
                        nvrtc *compiler, twite_error *error);
// Gives machine code, or for a GPU that is newer than the compiler, PTX for the driver to finish.
twite_status nvrtc_compile(const nvrtc *compiler, const char *source, int architecture,
                           nvrtc_binary *binary, twite_error *error);
// The newest architecture that the compiler knows and the GPU can run, or 0.
int nvrtc_target(const nvrtc *compiler, int architecture);
