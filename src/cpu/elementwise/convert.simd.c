#include "cpu/elementwise/convert.h"

#include "cpu/simd/fixed_point.h"

typedef int16_t half_vi16 __attribute__((vector_size(TW_VECTOR_BYTES / 2)));

TW_INLINE vi32 steps_of(vf32 x, float scale, vf32 low, vf32 high, bool to_even) {
  // NOLINTNEXTLINE(misc-redundant-expression): the comparison clears NaN.
  const vf32 quotient = x / scale, number = (vf32)((vi32)quotient & (quotient == quotient));
  const vf32 held = vf32_clamp(number, low, high);
  return to_even ? vi32_round_even(held) : vi32_round_away(held);
}

static void quantize(const float *in, size_t count, float scale, int32_t zero, twite_type type,
                     bool to_even, void *out) {
  const vf32 low = vf32_splat((float)(tw_type_min(type) - zero));
  const vf32 high = vf32_splat((float)(tw_type_max(type) - zero));
  if (type == TWITE_I16) {
    for (size_t i = 0; i < count; i += LANES) {
      const vi32 stored =
          steps_of(vf32_load_up_to(in + i, count - i), scale, low, high, to_even) + zero;
      const half_vi16 words = __builtin_convertvector(stored, half_vi16);
      if (count - i >= LANES)
        memcpy((int16_t *)out + i, &words, sizeof words);
      else
        tw_copy_few((int16_t *)out + i, &words, (count - i) * sizeof(int16_t));
    }
    return;
  }
  const int8_t flip = type == TWITE_U8 ? INT8_MIN : 0;
  size_t i = 0;
  for (; i + 4 * LANES <= count; i += 4 * LANES) {
    vi32 stored[4];
    TW_UNROLLED (size_t v = 0; v < 4; v++)
      stored[v] =
          steps_of(vf32_load(in + i + v * LANES), scale, low, high, to_even) + (zero + flip);
    vi8_store((int8_t *)out + i, vi8_narrow(stored) ^ flip);
  }
  if (i < count) {
    vi32 stored[4];
    TW_UNROLLED (size_t v = 0; v < 4; v++) {
      const size_t at = i + v * LANES;
      const vf32 x = at < count ? vf32_load_up_to(in + at, count - at) : (vf32){0};
      stored[v] = steps_of(x, scale, low, high, to_even) + (zero + flip);
    }
    vi8_store_up_to((int8_t *)out + i, vi8_narrow(stored) ^ flip, count - i);
  }
}

TW_INLINE vi32 load_words(const void *from, size_t count) {
  int16_t words[LANES] = {0};
  if (count >= LANES)
    memcpy(words, from, sizeof words);
  else
    tw_copy_few(words, from, count * sizeof *words);
  return vi32_load_i16(words);
}

TW_INLINE vf32 load_steps(const twite_type type, const void *in, size_t at, size_t count,
                          int32_t zero) {
  if (type == TWITE_I16) return vf32_from(load_words((const int16_t *)in + at, count) - zero);
  const vi32 stored = vi32_load_bytes_up_to((const char *)in + at, count, type == TWITE_I8);
  return vf32_from(type == TWITE_BOOL ? vi32_min(stored, vi32_splat(1)) : stored - zero);
}

TW_INLINE void dequantize_as(const twite_type type, const void *in, size_t count, float scale,
                             int32_t zero, float *out) {
  size_t i = 0;
  for (; i + LANES <= count; i += LANES)
    vf32_store(out + i, load_steps(type, in, i, LANES, zero) * scale);
  if (i < count)
    vf32_store_part(out + i, load_steps(type, in, i, count - i, zero) * scale, count - i);
}

static void dequantize(const void *in, size_t count, float scale, int32_t zero, twite_type type,
                       float *out) {
  if (type == TWITE_I8)
    dequantize_as(TWITE_I8, in, count, scale, zero, out);
  else if (type == TWITE_BOOL)
    dequantize_as(TWITE_BOOL, in, count, scale, zero, out);
  else if (type == TWITE_U8)
    dequantize_as(TWITE_U8, in, count, scale, zero, out);
  else
    dequantize_as(TWITE_I16, in, count, scale, zero, out);
}

static void widen(const void *from, size_t count, float *out) {
  size_t i = 0;
  for (; i + LANES <= count; i += LANES)
    vf32_store(out + i, vf32_load_f16((const char *)from + 2 * i));
  if (i == count) return;
  const vi8 rest = vi8_load_part((const char *)from + 2 * i, 2 * (count - i));
  vf32_store_part(out + i, vf32_load_f16(&rest), count - i);
}

TW_INLINE void affine_as(const bool is_signed, const tw_byte_affine a, size_t channel,
                         const char *in, size_t count, char *out) {
  const vbyte_range range = vbyte_range_of(a.range.low, a.range.high, a.to_signed);
  const size_t step = sizeof(vi8) % a.channels;
  const int32_t zero = a.zero_point - byte_drop(a.to_signed);
  for (size_t at = 0; at < count; at += sizeof(vi8)) {
    vi8 rest;
    const char *from = in + at;
    if (__builtin_expect(count - at < sizeof rest, 0)) {
      rest = vi8_load_part(from, count - at);
      from = (const char *)&rest;
    }
    vi32 x[4];
    TW_UNROLLED (size_t v = 0; v < 4; v++) {
      // Not fused, so that every instruction set rounds alike.
      const vf32 scaled = vf32_from(vi32_load_bytes_up_to(from + v * LANES, LANES, is_signed)) *
                          vf32_load(a.gains + channel + v * LANES);
      x[v] = vi32_round_even(scaled + vf32_load(a.offsets + channel + v * LANES)) + zero;
    }
    vi8_store_up_to(out + at, vi8_narrow_to(x, &range), count - at);
    channel += channel + step < a.channels ? step : step - a.channels;
  }
}

static void affine(const tw_byte_affine *how, size_t first, const void *in, size_t count,
                   void *out) {
  if (how->from_signed)
    affine_as(true, *how, first % how->channels, in, count, out);
  else
    affine_as(false, *how, first % how->channels, in, count, out);
}

const struct tw_convert_routines TW_ISA(convert) = {
    .quantize = quantize, .dequantize = dequantize, .widen = widen, .affine = affine};
