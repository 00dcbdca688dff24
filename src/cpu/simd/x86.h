// What AVX2 and AVX-512 spell alike. X86(name) is the intrinsic at the set's width.
#pragma once

TW_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return X86(fmadd_ps)(a, b, c); }
TW_INLINE vf32 vf32_min(vf32 a, vf32 b) { return X86(min_ps)(a, b); }
TW_INLINE vf32 vf32_max(vf32 a, vf32 b) { return X86(max_ps)(a, b); }
TW_INLINE vf32 vf32_sqrt(vf32 x) { return X86(sqrt_ps)(x); }
TW_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c) { return X86(fmadd_pd)(a, b, c); }
TW_INLINE vf64 vf64_min(vf64 a, vf64 b) { return X86(min_pd)(a, b); }
TW_INLINE vf64 vf64_max(vf64 a, vf64 b) { return X86(max_pd)(a, b); }
TW_INLINE vf64 vf64_sqrt(vf64 x) { return X86(sqrt_pd)(x); }
TW_INLINE vi32 vi32_min(vi32 a, vi32 b) { return (vi32)X86(min_epi32)((vraw)a, (vraw)b); }
TW_INLINE vi32 vi32_max(vi32 a, vi32 b) { return (vi32)X86(max_epi32)((vraw)a, (vraw)b); }
TW_INLINE vi8 vi8_min(vi8 a, vi8 b) { return (vi8)X86(min_epi8)((vraw)a, (vraw)b); }
TW_INLINE vi8 vi8_max(vi8 a, vi8 b) { return (vi8)X86(max_epi8)((vraw)a, (vraw)b); }

#define TW_HAS_LOAD_SPLAT
TW_INLINE vi32 vi32_load_splat(const void *from) {
  float bits;
  memcpy(&bits, from, sizeof bits);
  return (vi32)X86(set1_ps)(bits);
}

TW_INLINE vi32 vi32_load_i8(const void *from) {
  return (vi32)X86(cvtepi8_epi32)(load_quarter(from));
}
TW_INLINE vi32 vi32_load_u8(const void *from) {
  return (vi32)X86(cvtepu8_epi32)(load_quarter(from));
}
TW_INLINE vi32 vi32_load_i16(const int16_t *from) {
  return (vi32)X86(cvtepi16_epi32)(load_half(from));
}
#ifndef SIMDE_VERSION // The emulation lacks these.
#define TW_HAS_FMA
#define TW_HAS_ROUNDING
TW_INLINE vf32 vf32_round(vf32 x) { return X86_ROUND(ps)(x, _MM_FROUND_TO_NEAREST_INT); }
TW_INLINE vf64 vf64_round(vf64 x) { return X86_ROUND(pd)(x, _MM_FROUND_TO_NEAREST_INT); }
TW_INLINE vf32 vf32_floor(vf32 x) { return X86_ROUND(ps)(x, _MM_FROUND_TO_NEG_INF); }
TW_INLINE vf64 vf64_floor(vf64 x) { return X86_ROUND(pd)(x, _MM_FROUND_TO_NEG_INF); }
#define TW_HAS_STORE_F16
TW_INLINE void vf32_store_f16(void *to, vf32 x) {
  const __auto_type halves = X86(cvtps_ph)(x, _MM_FROUND_TO_NEAREST_INT);
  memcpy(to, &halves, sizeof halves);
}
#define TW_HAS_LOAD_F16
TW_INLINE vf32 vf32_load_f16(const void *from) { return X86(cvtph_ps)(load_half(from)); }
#endif
TW_INLINE vi16 vi16_load_i8(const void *from) { return (vi16)X86(cvtepi8_epi16)(load_half(from)); }
TW_INLINE vi16 vi16_load_u8(const void *from) { return (vi16)X86(cvtepu8_epi16)(load_half(from)); }

TW_INLINE vi8 vi8_narrow_within(const vi32 x[4]) {
  const vraw first = X86(packs_epi32)((vraw)x[0], (vraw)x[1]);
  const vraw second = X86(packs_epi32)((vraw)x[2], (vraw)x[3]);
  return (vi8)X86(packs_epi16)(first, second);
}
TW_INLINE vi8 vi8_narrow(const vi32 x[4]) { return (vi8)undo_packing((vraw)vi8_narrow_within(x)); }

// Whole products come only from the even lanes.
typedef uint64_t vwide __attribute__((vector_size(TW_VECTOR_BYTES)));
TW_INLINE vwide even_products(vi32 a, vi32 b) { return (vwide)X86(mul_epi32)((vraw)a, (vraw)b); }
TW_INLINE vi32 odd_lanes(vi32 x) { return (vi32)((vwide)x >> 32); }
TW_INLINE vi32 from_bit_31(vwide even, vwide odd) {
  return (vi32)alternate_lanes((vraw)(even >> 31), (vraw)(odd + odd));
}

TW_INLINE vi32 vi32_mul_q31(vi32 x, vi32 multiplier) {
  return from_bit_31(even_products(x, multiplier) + (1 << 30),
                     even_products(odd_lanes(x), odd_lanes(multiplier)) + (1 << 30));
}

// What is added before the product and after it joins the constant that rounds.
#define TW_HAS_SCALER
typedef struct vaddends {
  vi32 even, odd; // Of 64 bits each.
} vaddends;

TW_INLINE vi32 scaler_constant(vi32 before, vi32 multiplier, vi32 after) {
  return (vi32)(even_products(before, multiplier) - even_products(after, vi32_splat(INT32_MIN)) +
                (1 << 30));
}

TW_INLINE vaddends vaddends_of(vi32 before, vi32 multiplier, vi32 after) {
  return (vaddends){scaler_constant(before, multiplier, after),
                    scaler_constant(odd_lanes(before), odd_lanes(multiplier), odd_lanes(after))};
}

TW_INLINE vi32 vi32_scale(vi32 x, vi32 moved, vi32 multiplier, vaddends addends) {
  return from_bit_31(even_products(x, multiplier) + (vwide)addends.even,
                     even_products(moved, odd_lanes(multiplier)) + (vwide)addends.odd);
}
TW_INLINE vi32 vi32_moved(vi32 x) { return odd_lanes(x); }

TW_INLINE vi32 vi32_scale_down(vi32 x, vi32 moved, vi32 multiplier, vaddends addends, vi32 right) {
  const vwide even = even_products(x, multiplier) + (vwide)addends.even;
  const vwide odd = even_products(moved, odd_lanes(multiplier)) + (vwide)addends.odd;
  return (vi32)high_halves((vraw)even, (vraw)odd) >> (right - 1);
}

TW_INLINE vi32 vi32_dot_pairs(vi32 sum, vi16 a, vi16 b) {
  return vi32_add(sum, (vi32)X86(madd_epi16)((vraw)a, (vraw)b));
}

// Each pair of unsigned bytes of `a` times the signed ones of `b`, summed and saturated.
#define TW_HAS_BYTE_PAIRS
TW_INLINE vi16 vi16_dot_bytes(vi8 a, vi8 b) { return (vi16)X86(maddubs_epi16)((vraw)a, (vraw)b); }
TW_INLINE vi8 vi8_sub_saturated(vi8 a, vi8 b) { return (vi8)X86(subs_epi8)((vraw)a, (vraw)b); }
// How far each lane's size is over the limit.
TW_INLINE vi16 vi16_excess(vi16 x, vi16 limit) {
  return (vi16)X86(subs_epu16)(X86(abs_epi16)((vraw)x), (vraw)limit);
}

#define TW_HAS_STACKS // What conv/depthwise_stacks.dot.c and depthwise_squares.simd.c need.

#ifdef TW_HAS_DOT
#define TW_DOT_IS_UNSIGNED
TW_INLINE vi32 vi32_dot_quads(vi32 sum, vi8 a, vi8 b) {
  return (vi32)VNNI(dpbusd)((vraw)sum, (vraw)a, (vraw)b);
}

TW_INLINE vi32 vi32_load_repeated(const void *from) { return (vi32)load_repeated(from); }
TW_INLINE vi8 vi8_shuffle_within(vi8 x, vi8 order) {
  return (vi8)X86(shuffle_epi8)((vraw)x, (vraw)order);
}

TW_INLINE void vi8_interleave_within(const vi8 x[4], vi8 mixed[4]) {
  const vraw a = (vraw)x[0], b = (vraw)x[1], c = (vraw)x[2], d = (vraw)x[3];
  const vraw ab[] = {X86(unpacklo_epi8)(a, b), X86(unpackhi_epi8)(a, b)};
  const vraw cd[] = {X86(unpacklo_epi8)(c, d), X86(unpackhi_epi8)(c, d)};
  TW_UNROLLED (size_t half = 0; half < 2; half++) {
    mixed[2 * half] = (vi8)X86(unpacklo_epi16)(ab[half], cd[half]);
    mixed[2 * half + 1] = (vi8)X86(unpackhi_epi16)(ab[half], cd[half]);
  }
}
#endif
