// The elements of TWITE_F16 and TWITE_BF16 tensors, to and from float. It needs no library.
#ifndef TWITE_HALF_H
#define TWITE_HALF_H

#include <stdint.h>
#include <string.h>

static inline float twite_f16_to_f32(uint16_t half) {
  const uint32_t size = half & 0x7FFFU, rebias = size >= 0x7C00 ? 255 - 31 : 127 - 15;
  const uint32_t bits = (size << 13) + (rebias << 23);
  float value = (float)size / 16777216.0F; // A subnormal counts in steps of 2^-24.
  if (size >= 0x400) memcpy(&value, &bits, sizeof value);
  return half & 0x8000 ? -value : value;
}

static inline float twite_bf16_to_f32(uint16_t half) {
  const uint32_t bits = (uint32_t)half << 16;
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

// The next two round to nearest, ties to even.
static inline uint16_t twite_f32_to_f16(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  const uint32_t sign = bits >> 16 & 0x8000, size = bits & 0x7FFFFFFF;
  if (size > 0x7F800000) return (uint16_t)(sign | 0x7E00);         // NaN
  if (size >= (127U + 16) << 23) return (uint16_t)(sign | 0x7C00); // Infinity
  if (size < (127U - 14) << 23) {
    // Beside 0.5 a float's last place is 2^-24, so the addition rounds to a subnormal half.
    const float sum = (sign ? -value : value) + 0.5F;
    memcpy(&bits, &sum, sizeof bits);
    return (uint16_t)(sign | (bits & 0x7FF));
  }
  return (uint16_t)(sign | (size - ((127U - 15) << 23) + 0xFFF + (size >> 13 & 1)) >> 13);
}

static inline uint16_t twite_f32_to_bf16(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  if ((bits & 0x7FFFFFFF) > 0x7F800000) return (uint16_t)(bits >> 16 | 0x40); // NaN
  return (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

#endif
