// NNRt's library, and the device that a model has chosen. NNRt is not safe from several threads,
// so plugin.c holds one lock round all of this.
#pragma once

#include "delegates/common/fail.h"
#include "functions.h"
#include "types.h"

enum { NNRT_MAX_ENDS = 200 }; // Inputs, or outputs, of an operation or a model.

typedef struct nnrt_api {
#define MEMBER(result, name, parameters) result(*name) parameters; // NOLINT(*-macro-parentheses)
  NNRT_FUNCTIONS(MEMBER)
#undef MEMBER
} nnrt_api;

typedef struct nnrt_device {
  nnrt_api api;
  const twite_setup *setup;
  size_t id;
  bool takes_quantized, uses_float16;
  OH_NN_PerformanceMode performance;
} nnrt_device;

twite_status nnrt_devices(const twite_setup *setup,
                          void (*found)(void *context, const twite_device *device), void *context,
                          twite_error *error);
twite_status nnrt_open(const twite_setup *setup, nnrt_device *device, twite_device *description,
                       twite_error *error);

twite_status nnrt_check(OH_NN_ReturnCode code, const char *function, twite_error *error);
#define NNRT_CALL(device, error, function, ...)                                                    \
  nnrt_check((device)->api.function(__VA_ARGS__), #function, error)
