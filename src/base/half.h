// The 16-bit floats. The ONNX writer, which links no part of the core, compiles these too.
#pragma once

#include <stdint.h>

float tw_f16_to_f32(uint16_t half);
float tw_bf16_to_f32(uint16_t half);
// Both round to nearest, ties to even.
uint16_t tw_f32_to_f16(float value);
uint16_t tw_f32_to_bf16(float value);
