#include "half.h"

#include <string.h>

static uint32_t bits_of(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static float float_of(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

float tw_f16_to_f32(uint16_t half) {
  const uint32_t sign = (uint32_t)(half & 0x8000) << 16, size = half & 0x7FFF;
  if (size < 0x400) return float_of(sign | bits_of((float)size * 0x1p-24F));
  const uint32_t rebias = size >= 0x7C00 ? 255 - 31 : 127 - 15;
  return float_of(sign | ((size << 13) + (rebias << 23)));
}

float tw_bf16_to_f32(uint16_t half) { return float_of((uint32_t)half << 16); }

static uint32_t shift_to_even(uint32_t bits, int shift) {
  return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

uint16_t tw_f32_to_f16(float value) {
  const uint32_t sign = bits_of(value) >> 16 & 0x8000, size = bits_of(value) & 0x7FFFFFFF;
  if (size > 0x7F800000) return (uint16_t)(sign | 0x7E00);
  if (size >= bits_of(0x1p16F)) return (uint16_t)(sign | 0x7C00);
  // Beside 0.5 a float's last place is 2^-24, so the addition rounds to a subnormal half.
  if (size < bits_of(0x1p-14F))
    return (uint16_t)(sign | (bits_of(float_of(size) + 0.5F) - bits_of(0.5F)));
  return (uint16_t)(sign | shift_to_even(size - ((127U - 15) << 23), 13));
}

uint16_t tw_f32_to_bf16(float value) {
  const uint32_t bits = bits_of(value);
  return (uint16_t)((bits & 0x7FFFFFFF) > 0x7F800000 ? bits >> 16 | 0x40 : shift_to_even(bits, 16));
}
