// Turns partitions into NNRt models that the device accepts.
#pragma once

#include "device.h"

bool nnrt_supports(const nnrt_device *device, const twite_operation *op, twite_error *why);
// The model is finished, and the caller destroys it.
twite_status nnrt_build(const nnrt_device *device, const twite_partition *partition,
                        OH_NNModel **model, twite_error *error);
