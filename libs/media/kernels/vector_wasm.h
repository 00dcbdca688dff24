// vector.h for WebAssembly.
#pragma once

#include <wasm_simd128.h>

#include "vector_zips.h"

#define WASM(name, a, b) wasm_##name((v128_t)(a), (v128_t)(b))

TW_INLINE vu8 to_bytes(vi16 low, vi16 high) { return (vu8)WASM(u8x16_narrow_i16x8, low, high); }
TW_INLINE vi16 to_shorts(vi32 low, vi32 high) { return (vi16)WASM(i16x8_narrow_i32x4, low, high); }
TW_INLINE vi32 multiply_pairs(vi16 a, vi16 b) { return (vi32)WASM(i32x4_dot_i16x8, a, b); }

TW_INLINE vi16 multiply_high(vi16 a, vi16 b) {
  return to_shorts((vi32)WASM(i32x4_extmul_low_i16x8, a, b) >> 16,
                   (vi32)WASM(i32x4_extmul_high_i16x8, a, b) >> 16);
}

#include "vector_pairs.h"
