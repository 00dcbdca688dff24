#include "cpu/reduce/lanes.h"
#include "cpu/reduce/pool_store.h"

#define EACH_TAP(w, at)                                                                            \
  for (size_t y = 0; y < (w).height; y++)                                                          \
    for (size_t x = 0, (at) = y * (w).row_stride; x < (w).width; x++, (at) += (w).tap_stride)

// Up to four vectors of channels at once, so that no sum waits for the one before it.
TW_INLINE void float_block(const bool is_max, const size_t vectors, const tw_pool_window w,
                           size_t c, float *out) {
  const size_t count = vectors > 1 ? LANES : w.channels - c;
  vf32 result[4];
  TW_UNROLLED (size_t v = 0; v < vectors; v++)
    result[v] = vf32_splat(is_max ? -__builtin_inff() : 0);
  EACH_TAP(w, at) {
    TW_UNROLLED (size_t v = 0; v < vectors; v++) {
      const vf32 value = vf32_load_up_to((const float *)w.first + at + c + v * LANES, count);
      result[v] = is_max ? larger_number(result[v], value) : result[v] + value;
    }
  }
  TW_UNROLLED (size_t v = 0; v < vectors; v++) {
    const vf32 value = is_max ? result[v] : result[v] / (float)(w.height * w.width);
    store_floats(w.form.clamp, value, out + c + v * LANES, count);
  }
}

TW_INLINE void floats(const bool is_max, const tw_pool_window w, float *out) {
  size_t c = 0;
  for (; c + (size_t)4 * LANES <= w.channels; c += (size_t)4 * LANES)
    float_block(is_max, 4, w, c, out);
  for (; c < w.channels; c += LANES) float_block(is_max, 1, w, c, out);
}

static void max(const tw_pool_window *window, void *out) {
  const tw_pool_window w = *window;
  if (w.form.type == TWITE_F32) {
    floats(true, w, out);
    return;
  }
  const vbyte_range range =
      vbyte_range_of(w.form.range.low, w.form.range.high, w.form.type == TWITE_I8);
  for (size_t c = 0; c < w.channels; c += sizeof(vi8)) {
    vi8 most = range.low;
    EACH_TAP(w, at) {
      most = vi8_max(most,
                     vi8_load_up_to((const char *)w.first + at + c, w.channels - c) ^ range.flip);
    }
    vi8_store_up_to((char *)out + c, vi8_min(most, range.high) ^ range.flip, w.channels - c);
  }
}

TW_INLINE vi32 sum_as(const twite_type type, const tw_pool_window w, size_t c, const size_t count) {
  vi32 total = {0};
  EACH_TAP(w, at) {
    if (type == TWITE_I16) {
      const vi8 words = vi8_load_part((const int16_t *)w.first + at + c, 2 * count);
      int16_t values[2 * LANES];
      vi8_store(values, words);
      total += vi32_load_i16(count == LANES ? (const int16_t *)w.first + at + c : values);
    } else {
      total += vi32_load_bytes_up_to((const char *)w.first + at + c, count, type == TWITE_I8);
    }
  }
  return total;
}

static vi32 sum_at(const tw_pool_window *w, size_t c) {
  const twite_type type = w->form.type;
  if (w->channels - c < LANES) return sum_as(type, *w, c, w->channels - c);
  if (type == TWITE_I16) return sum_as(TWITE_I16, *w, c, LANES);
  return type == TWITE_I8 ? sum_as(TWITE_I8, *w, c, LANES) : sum_as(TWITE_U8, *w, c, LANES);
}

static void mean_of_many_floats(const tw_pool_window *w, float *out) {
  for (size_t c = 0; c < w->channels; c += LANES) {
    vsum total = {0};
    for (size_t y = 0; y < w->height; y++)
      vsum_add_column(&total, (const float *)w->first + y * w->row_stride + c, w->width,
                      w->tap_stride, w->channels - c, NULL);
    store_floats(w->form.clamp, vsum_divided(&total, (double)(w->height * w->width)), out + c,
                 w->channels - c);
  }
}

static void mean(const tw_pool_window *w, void *out) {
  enum { LONGEST_RUNNING_SUM = 256 };
  if (w->form.type == TWITE_F32) {
    if (w->height * w->width <= LONGEST_RUNNING_SUM)
      floats(false, *w, out);
    else
      mean_of_many_floats(w, out);
    return;
  }
  const vi32 divisor = vi32_splat((int32_t)(w->height * w->width));
  for (size_t c = 0; c < w->channels; c += LANES)
    store_integers(&w->form, rounded_mean(&w->form, sum_at(w, c), divisor), out, c,
                   w->channels - c);
}

const tw_pool_routines TW_ISA(pool) = {max, mean};
