// The loops that change an element's type.
#include "cpu/elementwise/loop_forms.h"

// Vector number `v` from the element `at`, in an input or output with elements of `size` bytes.
#define FROM(size, v) (s.in[0] + at * (size) + (v) * sizeof(vi8))
#define TO(size, v) (s.out + at * (size) + (v) * sizeof(vi8))
#define STORE(size, v, x) vi8_store(TO(size, v), (vi8)(x))
#define WIDE(vector, v) ((vector)vi8_load(FROM(8, v)))

TW_INLINE vi32 load_i16(const char *from) { return vi32_load_i16((const int16_t *)from); }

LOOP(i8_i32, LANES, STORE(4, 0, vi32_load_i8(FROM(1, 0))))
LOOP(u8_i32, LANES, STORE(4, 0, vi32_load_u8(FROM(1, 0))))
LOOP(i16_i32, LANES, STORE(4, 0, load_i16(FROM(2, 0))))
LOOP(u16_i32, LANES, STORE(4, 0, load_i16(FROM(2, 0)) & 0xFFFF))
LOOP(f16_f32, LANES, STORE(4, 0, vf32_load_f16(FROM(2, 0))))
LOOP(bf16_f32, LANES, STORE(4, 0, (vu32)load_i16(FROM(2, 0)) << 16))
LOOP(i32_f32, LANES, STORE(4, 0, vf32_from(vi32_load(FROM(4, 0)))))

#define WIDENING(name, vector, lanes)                                                              \
  LOOP(name, LANES, {                                                                              \
    const vpair pair = {                                                                           \
        .all_##lanes = __builtin_convertvector((vector)vi8_load(FROM(4, 0)), double_v##lanes)};    \
    TW_UNROLLED (size_t v = 0; v < 2; v++) STORE(8, v, pair.lanes[v]);                             \
  })
WIDENING(i32_i64, vi32, i64)
WIDENING(u32_i64, vu32, i64)
WIDENING(i32_f64, vi32, f64)
WIDENING(f32_f64, vf32, f64)

LOOP(i64_i32, LANES, STORE(4, 0, vi32_wrap(WIDE(vi64, 0), WIDE(vi64, 1))))
LOOP(i32_i16, LANES, vi32_store_i16(TO(2, 0), vi32_load(FROM(4, 0))))
LOOP(i32_i8, 4 * LANES, {
  vi16 words[2];
  TW_UNROLLED (size_t v = 0; v < 2; v++)
    words[v] = vi16_wrap(vi32_load(FROM(4, 2 * v)), vi32_load(FROM(4, 2 * v + 1)));
  STORE(1, 0, vi8_wrap(words[0], words[1]));
})
LOOP(f32_f16, LANES, vf32_store_f16(TO(2, 0), vf32_load(FROM(4, 0))))
LOOP(f32_bf16, LANES, vf32_store_bf16(TO(2, 0), vf32_load(FROM(4, 0))))

typedef float half_vf32 __attribute__((vector_size(TW_VECTOR_BYTES / 2)));
TW_INLINE void store_half(char *to, half_vf32 x) { memcpy(to, &x, sizeof x); }
LOOP(f64_f32, LANES / 2, store_half(TO(4, 0), __builtin_convertvector(WIDE(vf64, 0), half_vf32)))
LOOP(i64_f32, LANES / 2, store_half(TO(4, 0), __builtin_convertvector(WIDE(vi64, 0), half_vf32)))
LOOP(i64_f64, LANES / 2, STORE(8, 0, __builtin_convertvector(WIDE(vi64, 0), vf64)))
LOOP(u64_f64, LANES / 2, STORE(8, 0, __builtin_convertvector(WIDE(vu64, 0), vf64)))

LOOP(f32_byte, 4 * LANES, {
  vf32 x[4];
  TW_UNROLLED (size_t v = 0; v < 4; v++) x[v] = vf32_load(FROM(4, v));
  STORE(1, 0, bytes_from(x, k.range));
})
LOOP(f32_word, LANES, vi32_store_i16(TO(2, 0), truncate_to(vf32_load(FROM(4, 0)), k.range)))

typedef int32_t half_vi32 __attribute__((vector_size(TW_VECTOR_BYTES / 2)));
TW_INLINE half_vi32 truncate_wide_to(vf64 x, tw_int_range range) {
  const vf64 low = range.low - (vf64){0}, high = range.high - (vf64){0};
#ifdef TW_MIN_SPREADS_NAN
  x = (vf64)vi32_select((vi32)(x < high), (vi32)x, (vi32)high);
#endif
  return __builtin_convertvector(vf64_max(low, vf64_min(x, high)), half_vi32);
}
LOOP(f64_i32, LANES / 2, store_half(TO(4, 0), (half_vf32)truncate_wide_to(WIDE(vf64, 0), k.range)))

TW_INLINE vi32 saturate_f32(vf32 x) {
  const vi32 fits = x < 0x1p31F;
  const vi32 whole = vi32_truncate(vf32_max(vf32_splat(-0x1p31F), (vf32)((vi32)x & fits)));
  return whole | (~fits & INT32_MAX);
}

TW_INLINE vi64 saturate_f64(vf64 x) {
  const vi64 fits = x < 0x1p63;
  const vf64 held = vf64_max(-0x1p63 - (vf64){0}, (vf64)((vi64)x & fits));
  return __builtin_convertvector(held, vi64) | (~fits & INT64_MAX);
}

LOOP(f32_i32, LANES, STORE(4, 0, saturate_f32(vf32_load(FROM(4, 0)))))
LOOP(f64_i64, LANES / 2, STORE(8, 0, saturate_f64(WIDE(vf64, 0))))

// Most values fit 32 bits, to which every set can convert.
LOOP(f32_i64, LANES, {
  const vf32 x = vf32_load(FROM(4, 0));
  if (__builtin_expect(vi32_any(~(vf32_abs(x) < 0x1p31F)), 0)) {
    vf64 wide[2];
    vf32_widen(x, wide);
    for (size_t v = 0; v < 2; v++) STORE(8, v, saturate_f64(wide[v]));
  } else {
    vi64 wide[2];
    vi32_widen(vi32_truncate(x), wide);
    TW_UNROLLED (size_t v = 0; v < 2; v++) STORE(8, v, wide[v]);
  }
})

LOOP(f64_u64, LANES / 2, {
  const vf64 x = WIDE(vf64, 0);
  const vi64 fits = x < 0x1p64;
  STORE(8, 0, __builtin_convertvector((vf64)((vi64)x & fits & (x > 0)), vu64) | (vu64)~fits);
})

const struct tw_casts_routines TW_ISA(casts) = {{
    [TW_CAST_I8_I32] = i8_i32,     [TW_CAST_U8_I32] = u8_i32,   [TW_CAST_I16_I32] = i16_i32,
    [TW_CAST_U16_I32] = u16_i32,   [TW_CAST_I32_I64] = i32_i64, [TW_CAST_U32_I64] = u32_i64,
    [TW_CAST_I64_I32] = i64_i32,   [TW_CAST_I32_I16] = i32_i16, [TW_CAST_I32_I8] = i32_i8,
    [TW_CAST_I32_F32] = i32_f32,   [TW_CAST_I64_F32] = i64_f32, [TW_CAST_I32_F64] = i32_f64,
    [TW_CAST_I64_F64] = i64_f64,   [TW_CAST_U64_F64] = u64_f64, [TW_CAST_F16_F32] = f16_f32,
    [TW_CAST_BF16_F32] = bf16_f32, [TW_CAST_F32_F16] = f32_f16, [TW_CAST_F32_BF16] = f32_bf16,
    [TW_CAST_F32_F64] = f32_f64,   [TW_CAST_F64_F32] = f64_f32, [TW_CAST_F32_BYTE] = f32_byte,
    [TW_CAST_F32_WORD] = f32_word, [TW_CAST_F64_I32] = f64_i32, [TW_CAST_F32_I32] = f32_i32,
    [TW_CAST_F32_I64] = f32_i64,   [TW_CAST_F64_I64] = f64_i64, [TW_CAST_F64_U64] = f64_u64,
}};
