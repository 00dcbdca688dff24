#include "cpu/elementwise/convert.h"

#include "cpu/simd/fixed_point.h"
#include "cpu/simd/widths.h"

// How floats become stored values. The bounds are in steps from the zero point.
typedef struct quantizer {
  float scale;
  int32_t zero;
  vf32 low, high;
  vf32 for_nan;
} quantizer;

TW_INLINE quantizer quantizer_of(float scale, int32_t zero, twite_type type) {
  const float low = type == TWITE_U8 ? 0 : type == TWITE_I8 ? INT8_MIN : INT16_MIN;
  const float high = type == TWITE_U8 ? UINT8_MAX : -low - 1;
  return (quantizer){.scale = scale,
                     .zero = zero,
                     .low = vf32_splat(low - (float)zero),
                     .high = vf32_splat(high - (float)zero)};
}

TW_INLINE vi32 stored_value(vf32 x, const quantizer *q, bool to_even) {
  const vf32 steps = x / q->scale;
  // NOLINTNEXTLINE(misc-redundant-expression): only NaN differs from itself.
  const vf32 held = vf32_clamp(vf32_select(steps == steps, steps, q->for_nan), q->low, q->high);
  return (to_even ? vi32_round_even(held) : vi32_round_away(held)) + q->zero;
}

TW_INLINE void quantize_bytes_as(const bool to_even, quantizer q, bool is_signed, const float *in,
                                 size_t count, int8_t *out) {
  const int8_t flip = is_signed ? 0 : INT8_MIN;
  q.zero += flip;
  for (size_t i = 0; i < count; i += 4 * LANES) {
    vf32 x[4];
    vi32 stored[4];
    if (__builtin_expect(count - i >= 4 * LANES, 1))
      TW_UNROLLED (size_t v = 0; v < 4; v++) x[v] = vf32_load(in + i + v * LANES);
    else
      TW_UNROLLED (size_t v = 0; v < 4; v++) {
        const size_t at = i + v * LANES;
        x[v] = at < count ? vf32_load_up_to(in + at, count - at) : (vf32){0};
      }
    TW_UNROLLED (size_t v = 0; v < 4; v++) stored[v] = stored_value(x[v], &q, to_even);
    vi8_store_up_to(out + i, vi8_narrow(stored) ^ flip, count - i);
  }
}

static void quantize_bytes(const quantizer *q, bool is_signed, bool to_even, const float *in,
                           size_t count, void *out) {
  if (SPECIALISES && to_even)
    quantize_bytes_as(true, *q, is_signed, in, count, out);
  else
    quantize_bytes_as(!SPECIALISES && to_even, *q, is_signed, in, count, out);
}

static void quantize(const float *in, size_t count, float scale, int32_t zero, twite_type type,
                     bool to_even, void *out) {
  const quantizer q = quantizer_of(scale, zero, type);
  if (type != TWITE_I16) {
    quantize_bytes(&q, type == TWITE_I8, to_even, in, count, out);
    return;
  }
  for (size_t i = 0; i < count; i += LANES) {
    const vi32 stored = stored_value(vf32_load_up_to(in + i, count - i), &q, to_even);
    if (count - i >= LANES)
      vi32_store_i16((int16_t *)out + i, stored);
    else
      vi8_store_part((int16_t *)out + i, (vi8)vi16_wrap(stored, stored),
                     (count - i) * sizeof(int16_t));
  }
}

static void quantize_loop(const tw_strip *strip, const tw_constants *k) {
  quantize((const float *)strip->in[0], strip->count, k->scale, k->zero, k->type, k->to_even,
           strip->out);
}

static void quantize_to_fit(const float *in, size_t count, float scale, int32_t zero,
                            uint8_t *out) {
  quantizer q = quantizer_of(scale, zero, TWITE_U8);
  q.for_nan = q.low;
  quantize_bytes(&q, false, true, in, count, out);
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

TW_INLINE void dequantize_as(const twite_type type, const tw_strip *strip, const tw_constants *k) {
  const char *in = strip->in[0];
  float *out = (float *)strip->out;
  const float scale = k->scale;
  const int32_t zero = k->zero;
  const size_t count = strip->count;
  size_t i = 0;
  for (; i + LANES <= count; i += LANES)
    vf32_store(out + i, load_steps(type, in, i, LANES, zero) * scale);
  if (i < count)
    vf32_store_part(out + i, load_steps(type, in, i, count - i, zero) * scale, count - i);
}

static void dequantize(const tw_strip *strip, const tw_constants *k) {
  if (k->type == TWITE_I8)
    dequantize_as(TWITE_I8, strip, k);
  else if (k->type == TWITE_BOOL)
    dequantize_as(TWITE_BOOL, strip, k);
  else if (k->type == TWITE_U8)
    dequantize_as(TWITE_U8, strip, k);
  else
    dequantize_as(TWITE_I16, strip, k);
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

const struct tw_convert_routines TW_ISA(convert) = {.quantize = quantize,
                                                    .quantize_to_fit = quantize_to_fit,
                                                    .quantize_loop = quantize_loop,
                                                    .dequantize = dequantize,
                                                    .widen = widen,
                                                    .affine = affine};
