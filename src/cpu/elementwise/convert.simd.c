#include "cpu/elementwise/convert.h"

#include "cpu/simd/fixed_point.h"
#include "cpu/simd/widths.h"

// What is done with a tie, and with NaN: the first two give the zero point, and the last the least
// value.
typedef enum rounding { AWAY, TO_EVEN, TO_FIT } rounding;

// The stored value, if the type can hold it. Otherwise a value beyond that end of a 16-bit type.
TW_INLINE vi32 stored_value(vf32 x, float scale, int32_t zero, const rounding how) {
  const vf32 quotient = x / scale;
  // NOLINTNEXTLINE(misc-redundant-expression): the comparison clears NaN.
  const vf32 steps = how == TO_FIT ? quotient : (vf32)((vi32)quotient & (quotient == quotient));
  if (how == AWAY)
    return vi32_round_away(vf32_clamp(steps, vf32_splat(-0x1p20F), vf32_splat(0x1p20F))) + zero;
  // As vi32_round_even. The bits of a sum that is not negative rise with it, however far it is.
  const vf32 shift = vf32_splat(0x1.8p23F), sum = steps + shift;
  const vi32 bits = how == TO_FIT ? (vi32)sum & (sum > 0) : vi32_max((vi32)sum, vi32_splat(0));
  return bits + (zero - (vi32)shift);
}

TW_INLINE void quantize_bytes(const rounding how, const float *in, size_t count, float scale,
                              int32_t zero, bool is_signed, int8_t *out) {
  const int8_t flip = is_signed ? 0 : INT8_MIN;
  vi32 stored[4];
  size_t i = 0;
  for (; SPECIALISES && i + 4 * LANES <= count; i += 4 * LANES) {
    TW_UNROLLED (size_t v = 0; v < 4; v++)
      stored[v] = stored_value(vf32_load(in + i + v * LANES), scale, zero + flip, how);
    vi8_store(out + i, vi8_narrow(stored) ^ flip);
  }
  for (; i < count; i += 4 * LANES) {
    for (size_t v = 0, at = i; v < 4; v++, at += LANES)
      stored[v] = at < count
                      ? stored_value(vf32_load_up_to(in + at, count - at), scale, zero + flip, how)
                      : (vi32){0};
    vi8_store_up_to(out + i, vi8_narrow(stored) ^ flip, count - i);
  }
}

static void quantize_words(rounding how, const float *in, size_t count, float scale, int32_t zero,
                           int16_t *out) {
  for (size_t i = 0; i < count; i += LANES) {
    const vi32 x = stored_value(vf32_load_up_to(in + i, count - i), scale, zero, how);
    const vi32 stored = vi32_min(vi32_max(x, vi32_splat(INT16_MIN)), vi32_splat(INT16_MAX));
    if (count - i >= LANES)
      vi32_store_i16(out + i, stored);
    else
      vi8_store_part(out + i, (vi8)vi16_wrap(stored, stored), (count - i) * sizeof *out);
  }
}

static void quantize_to_fit(const float *in, size_t count, float scale, int32_t zero,
                            uint8_t *out) {
  quantize_bytes(TO_FIT, in, count, scale, zero, false, (int8_t *)out);
}

static void quantize(const float *in, size_t count, float scale, int32_t zero, twite_type type,
                     bool to_even, void *out) {
  if (type == TWITE_I16)
    quantize_words(to_even ? TO_EVEN : AWAY, in, count, scale, zero, out);
  else if (to_even)
    quantize_bytes(TO_EVEN, in, count, scale, zero, type == TWITE_I8, out);
  else
    quantize_bytes(AWAY, in, count, scale, zero, type == TWITE_I8, out);
}

static void quantize_loop(const tw_strip *strip, const tw_constants *k) {
  quantize((const float *)strip->in[0], strip->count, k->scale, k->zero, k->type, k->to_even,
           strip->out);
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

static twite_type narrowest(const void *floats, size_t count) {
  enum { RUN = 256 * LANES };
  vi32 low_bits = {0}, lacks_half = {0};
  for (size_t first = 0; first < count; first += RUN) {
    for (size_t i = first; i < tw_min(first + RUN, count); i += LANES) {
      const vi32 bits = (vi32)vi8_load_up_to((const char *)floats + i * 4, (count - i) * 4);
      const vf32 size = vf32_abs((vf32)bits);
      // A float16 has 11 digits, and beside 0.5 a float's last place is its least step.
      lacks_half |=
          (bits & 0x1FFF) | ~(size <= 65504) | ((size < 0x1p-14F) & (size + 0.5F - 0.5F != size));
      low_bits |= bits & 0xFFFF;
    }
    if (vi32_any(low_bits != 0) && vi32_any(lacks_half != 0)) return TWITE_F32;
  }
  return vi32_any(low_bits != 0) ? TWITE_F16 : TWITE_BF16;
}

static void narrow(const void *floats, size_t stride, size_t count, twite_type type,
                   uint16_t *out) {
  typedef uint16_t halves __attribute__((vector_size(TW_VECTOR_BYTES / 2)));
  const char *from = floats;
  for (size_t i = 0; i < count; i += LANES) {
    const size_t left = tw_min(LANES, count - i);
    vu32 bits = stride == 1 ? (vu32)vi8_load_up_to(from + i * 4, left * 4) : (vu32){0};
    for (size_t lane = 0; stride != 1 && lane < left; lane++)
      memcpy((char *)&bits + lane * 4, from + (i + lane) * stride * 4, 4);
    halves narrowed = __builtin_convertvector(bits >> 16, halves);
    if (type == TWITE_F16) vf32_store_f16(&narrowed, (vf32)bits);
    if (left == LANES)
      memcpy(out + i, &narrowed, sizeof narrowed);
    else
      memcpy(out + i, &narrowed, left * sizeof *out);
  }
}

const struct tw_convert_routines TW_ISA(convert) = {.quantize = quantize,
                                                    .quantize_to_fit = quantize_to_fit,
                                                    .quantize_loop = quantize_loop,
                                                    .dequantize = dequantize,
                                                    .widen = widen,
                                                    .narrowest = narrowest,
                                                    .narrow = narrow,
                                                    .affine = affine};
