#include "graph/type.h"

#include "base/arith.h"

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
    [TWITE_STRING] = {"string", 32, 0, 0},
    [TWITE_F8_E4M3FN] = {"float8_e4m3fn", 8, 0, 0},
    [TWITE_F8_E4M3FNUZ] = {"float8_e4m3fnuz", 8, 0, 0},
    [TWITE_F8_E5M2] = {"float8_e5m2", 8, 0, 0},
    [TWITE_F8_E5M2FNUZ] = {"float8_e5m2fnuz", 8, 0, 0},
    [TWITE_F8_E8M0] = {"float8_e8m0fnu", 8, 0, 0},
    [TWITE_F4_E2M1] = {"float4_e2m1fn", 4, 0, 0},
    [TWITE_I2] = {"int2", 2, -2, 1},
    [TWITE_U2] = {"uint2", 2, 0, 3},
};

const char *twite_type_name(twite_type type) {
  return types[(size_t)type < TW_LENGTH(types) ? type : TW_NO_TYPE].name;
}

size_t twite_type_bits(twite_type type) {
  return type && (size_t)type < TW_LENGTH(types) ? types[type].bits : 0;
}

size_t tw_type_bits(twite_type type) { return types[type].bits; }
int64_t tw_type_min(twite_type type) { return types[type].min; }
int64_t tw_type_max(twite_type type) { return types[type].max; }
