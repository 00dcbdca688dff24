#include "graph/type.h"

#include "base/arith.h"

#include <string.h>

static const struct {
  const char *name;
  size_t bits;
  int64_t min, max;
} types[] = {
    [TW_NO_TYPE] = {"an unsupported type", 8, 0, 0},
    [TWITE_F32] = {"float32", 32, 0, 0},
    [TWITE_F16] = {"float16", 16, 0, 0},
    [TWITE_BF16] = {"bfloat16", 16, 0, 0},
    [TWITE_F64] = {"float64", 64, 0, 0},
    [TWITE_C64] = {"complex64", 64, 0, 0},
    [TWITE_I4] = {"int4", 4, -8, 7},
    [TWITE_U4] = {"uint4", 4, 0, 15},
    [TWITE_I8] = {"int8", 8, INT8_MIN, INT8_MAX},
    [TWITE_U8] = {"uint8", 8, 0, UINT8_MAX},
    [TWITE_I16] = {"int16", 16, INT16_MIN, INT16_MAX},
    [TWITE_U16] = {"uint16", 16, 0, UINT16_MAX},
    [TWITE_I32] = {"int32", 32, INT32_MIN, INT32_MAX},
    [TWITE_U32] = {"uint32", 32, 0, UINT32_MAX},
    [TWITE_I64] = {"int64", 64, INT64_MIN, INT64_MAX},
    [TWITE_U64] = {"uint64", 64, 0, INT64_MAX},
    [TWITE_BOOL] = {"bool", 8, 0, 1},
};

const char *twite_type_name(twite_type type) {
  return types[(size_t)type < TW_LENGTH(types) ? type : TW_NO_TYPE].name;
}

size_t tw_type_bits(twite_type type) { return types[type].bits; }
int64_t tw_type_min(twite_type type) { return types[type].min; }
int64_t tw_type_max(twite_type type) { return types[type].max; }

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
