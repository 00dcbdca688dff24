#include "cpu/reduce/lanes.h"
#include "cpu/reduce/pool_store.h"

#define EACH_TAP(w, at)                                                                            \
  for (size_t y = 0; y < (w).height; y++)                                                          \
    for (size_t x = 0, (at) = y * (w).row_stride; x < (w).width; x++, (at) += (w).tap_stride)

// Where several vectors lie that are pooled at once, so that no sum waits for the one before it:
// along the channels, or in neighbouring windows.
typedef struct block {
  size_t in, out, in_step, out_step;
  size_t lanes; // The channels from the first on.
} block;

TW_INLINE void float_block(const bool is_max, const size_t vectors, const tw_pool_window w, block b,
                           float *out) {
  vf32 result[4];
  TW_UNROLLED (size_t v = 0; v < vectors; v++)
    result[v] = vf32_splat(is_max ? -__builtin_inff() : 0);
  EACH_TAP(w, at) {
    TW_UNROLLED (size_t v = 0; v < vectors; v++) {
      const vf32 value =
          vf32_load_up_to((const float *)w.first + at + b.in + v * b.in_step, b.lanes);
      result[v] = is_max ? larger_number(result[v], value) : result[v] + value;
    }
  }
  TW_UNROLLED (size_t v = 0; v < vectors; v++) {
    const vf32 value = is_max ? result[v] : result[v] / (float)(w.height * w.width);
    store_floats(w.form.clamp, value, out + b.out + v * b.out_step, b.lanes);
  }
}

TW_INLINE block across_windows(const tw_pool_window w, size_t window, size_t c) {
  return (block){window * w.advance + c, window * w.channels + c, w.advance, w.channels,
                 w.channels - c};
}

TW_INLINE void floats(const bool is_max, const tw_pool_window w, float *out) {
  const size_t wide = w.channels / (4 * LANES) * (4 * LANES);
  for (size_t i = 0; i < w.count; i++)
    for (size_t c = 0; c < wide; c += (size_t)4 * LANES)
      float_block(is_max, 4, w, (block){i * w.advance + c, i * w.channels + c, LANES, LANES, LANES},
                  out);
  size_t i = 0;
  for (; SPECIALISES && i + 4 <= w.count; i += 4)
    for (size_t c = wide; c < w.channels; c += LANES)
      float_block(is_max, 4, w, across_windows(w, i, c), out);
  for (; i < w.count; i++)
    for (size_t c = wide; c < w.channels; c += LANES)
      float_block(is_max, 1, w, across_windows(w, i, c), out);
}

TW_INLINE void byte_block(const size_t vectors, const tw_pool_window w, block b, vbyte_range range,
                          char *out) {
  vi8 most[4];
  TW_UNROLLED (size_t v = 0; v < vectors; v++) most[v] = range.low;
  EACH_TAP(w, at) {
    TW_UNROLLED (size_t v = 0; v < vectors; v++) {
      const vi8 value = vi8_load_up_to((const char *)w.first + at + b.in + v * b.in_step, b.lanes);
      most[v] = vi8_max(most[v], value ^ range.flip);
    }
  }
  TW_UNROLLED (size_t v = 0; v < vectors; v++)
    vi8_store_up_to(out + b.out + v * b.out_step, vi8_min(most[v], range.high) ^ range.flip,
                    b.lanes);
}

static void max(const tw_pool_window *window, void *out) {
  const tw_pool_window w = *window;
  if (w.form.type == TWITE_F32) {
    floats(true, w, out);
    return;
  }
  const vbyte_range range =
      vbyte_range_of(w.form.range.low, w.form.range.high, w.form.type == TWITE_I8);
  size_t i = 0;
  for (; SPECIALISES && i + 4 <= w.count; i += 4)
    for (size_t c = 0; c < w.channels; c += sizeof(vi8))
      byte_block(4, w, across_windows(w, i, c), range, out);
  for (; i < w.count; i++)
    for (size_t c = 0; c < w.channels; c += sizeof(vi8))
      byte_block(1, w, across_windows(w, i, c), range, out);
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

static void mean_of_integers(const tw_pool_window *w, void *out) {
  const vi32 divisor = vi32_splat((int32_t)(w->height * w->width));
  for (size_t c = 0; c < w->channels; c += LANES)
    store_integers(&w->form, rounded_mean(&w->form, sum_at(w, c), divisor), out, c,
                   w->channels - c);
}

static void mean(const tw_pool_window *windows, void *out) {
  enum { LONGEST_RUNNING_SUM = 256 };
  tw_pool_window w = *windows;
  if (w.form.type == TWITE_F32 && w.height * w.width <= LONGEST_RUNNING_SUM) {
    floats(false, w, out);
    return;
  }
  const size_t size = tw_type_size(w.form.type);
  for (size_t i = 0; i < w.count; i++) {
    w.first = (const char *)windows->first + i * w.advance * size;
    void *to = (char *)out + i * w.channels * size;
    if (w.form.type == TWITE_F32)
      mean_of_many_floats(&w, to);
    else
      mean_of_integers(&w, to);
  }
}

const tw_pool_routines TW_ISA(pool) = {max, mean};
