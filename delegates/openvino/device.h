// OpenVINO, started on one device for one model.
#pragma once

#include "api.h"

typedef struct engine {
  openvino api;
  const twite_setup *setup;
  ov_core *core;
  char device[64]; // As OpenVINO names it: "CPU", "GPU.1", "NPU".
  bool takes_quantized;
} engine;

twite_status engine_devices(const twite_setup *setup, void (*found)(void *, const twite_device *),
                            void *context, twite_error *error);
twite_status engine_open(const twite_setup *setup, void **context, twite_device *device,
                         twite_error *error);
void engine_close(void *context);
