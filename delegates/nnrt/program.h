// A compiled partition, and one session's executor and buffers for it.
#pragma once

#include "device.h"

typedef struct nnrt_program nnrt_program;
typedef struct nnrt_instance nnrt_instance;

twite_status nnrt_compile(const nnrt_device *device, const twite_partition *partition,
                          const twite_cache *cache, nnrt_program **program, twite_error *error);
void nnrt_release(nnrt_program *program);

twite_status nnrt_create(const nnrt_program *program, nnrt_instance **instance, twite_error *error);
twite_status nnrt_run(nnrt_instance *instance, const void *const *inputs, void *const *outputs,
                      twite_error *error);
void nnrt_destroy(nnrt_instance *instance);
