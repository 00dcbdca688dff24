// The other functions that the plug-in looks up in NVIDIA's libraries. They succeed and do nothing.
#include "delegates/common/cuda.h"
#include "delegates/gpu/drivers/nvrtc.h"

#define DO_NOTHING(result, function, ...)                                                          \
  __attribute__((weak)) result function(void);                                                     \
  result function(void) { return 0; }
CUDA_FUNCTIONS(DO_NOTHING)
NVRTC_FUNCTIONS(DO_NOTHING)
