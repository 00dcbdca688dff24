// Writes a run of bytes to the tensor, in its layout and type. The compiler vectorises these loops.
#include "kernels.h"

typedef const uint8_t *restrict bytes;

TW_INLINE void split(const int step, bytes from, int count, uint8_t planes[restrict 3][RUN]) {
  for (int i = 0; i < count; i++)
    for (int c = 0; c < 3; c++) planes[c][i] = from[i * step + c];
}

// Drops each pixel's fourth byte, and may swap its first and third. It writes up to 4 bytes more.
TW_INLINE void pack(const bool swaps, bytes from, int count, uint8_t *restrict to) {
  int i = 0;
#ifdef TW_FOR_AVX2
  const __m256i order = _mm256_broadcastsi128_si256(
      swaps ? _mm_setr_epi8(2, 1, 0, 6, 5, 4, 10, 9, 8, 14, 13, 12, 0, 0, 0, 0)
            : _mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0));
  for (; i + 8 <= count; i += 8)
    store_parts(to + 3 * i, 12, (vu8)_mm256_shuffle_epi8((__m256i)load(from + 4 * i), order));
#endif
  for (; i < count; i++) {
#ifdef TW_FOR_NEON // The compiler finds its instructions for this.
    for (int c = 0; c < 3; c++) to[3 * i + c] = from[4 * i + (swaps ? 2 - c : c)];
#else
    uint32_t pixel;
    memcpy(&pixel, from + 4 * i, 4);
    if (swaps) pixel = __builtin_bswap32(pixel) >> 8;
    memcpy(to + 3 * i, &pixel, 4);
#endif
  }
}

static void join(bytes first, bytes second, bytes third, int count, uint8_t *restrict to) {
  for (int i = 0; i < count; i++) {
    to[3 * i] = first[i];
    to[3 * i + 1] = second[i];
    to[3 * i + 2] = third[i];
  }
}

// ITU-R BT.601's shares, in 65536ths.
static void mix_grey(bytes red, bytes green, bytes blue, int count, uint8_t *restrict to) {
  for (int i = 0; i < count; i++)
    to[i] = (uint8_t)((19595U * red[i] + 38470U * green[i] + 7471U * blue[i] + 32768) >> 16);
}

static void add_offset(bytes from, int count, uint8_t offset, uint8_t *restrict to) {
  for (int i = 0; i < count; i++) to[i] = (uint8_t)(from[i] + offset);
}

static void divide(bytes from, int count, float mean, float std, float *restrict to) {
  for (int i = 0; i < count; i++) to[i] = ((float)from[i] - mean) / std;
}

static void divide_joined(bytes from, int count, const tw_values *values, float *restrict to) {
  enum { PERIOD = sizeof values->means / sizeof *values->means };
  int i = 0;
  for (; i + PERIOD <= count; i += PERIOD)
    for (int k = 0; k < PERIOD; k++)
      to[i + k] = ((float)from[i + k] - values->means[k]) / values->stds[k];
  for (int k = 0; i + k < count; k++)
    to[i + k] = ((float)from[i + k] - values->means[k]) / values->stds[k];
}

TW_INLINE void look_up_as(const size_t size, bytes from, int count, bytes table, size_t step,
                          uint8_t *restrict to) {
#pragma GCC unroll 4
  for (int i = 0; i < count; i++) memcpy(to + (size_t)i * step, table + from[i] * size, size);
}

// The elements are `step` bytes apart.
static void look_up(bytes from, int count, const tw_values *values, size_t c, size_t step,
                    uint8_t *to) {
  switch (values->size) {
  case 1: look_up_as(1, from, count, values->table.of1[c], step, to); break;
  case 2: look_up_as(2, from, count, (bytes)values->table.of2[c], step, to); break;
  case 4: look_up_as(4, from, count, (bytes)values->table.of4[c], step, to); break;
  default: look_up_as(8, from, count, (bytes)values->table.of8[c], step, to);
  }
}

// For a tensor with three channels last, from bytes in that order.
static void write_joined(const tw_values *values, bytes from, int count, void *to) {
  if (values->method == TW_DIVIDE)
    divide_joined(from, 3 * count, values, to);
  else
    add_offset(from, 3 * count, values->offset, to);
}

void TW_ISA(write)(const tw_picture_job *job, int x, int y, int count, const uint8_t *run,
                   run_layout layout) {
  const tw_picture_tensor *tensor = &job->tensor;
  const tw_values *values = &job->values;
  const bool is_joined = tensor->channels == 3 && !tensor->planar;
  const size_t step = is_joined ? 3 * values->size : values->size;
  uint8_t *to = (uint8_t *)tensor->data + ((size_t)y * tensor->width + (size_t)x) * step;
  const bool writes_joined = is_joined && (!TW_TAKES_FRAMES || values->method != TW_LOOK_UP);
  uint8_t planes[3][RUN], line[3 * RUN + 4];
  if (TW_TAKES_FRAMES && layout.pixel > 1) {
    if (writes_joined && layout.pixel == 3 && job->order[0] == 0) {
      write_joined(values, run, count, to);
      return;
    }
    if (writes_joined && layout.pixel == 4) {
      if (job->order[0])
        pack(true, run, count, line);
      else
        pack(false, run, count, line);
      write_joined(values, line, count, to);
      return;
    }
    if (layout.pixel == 3) split(3, run, count, planes);
    if (layout.pixel == 4) split(4, run, count, planes);
    run = (const uint8_t *)planes;
    layout.channel = RUN;
  }
  const uint8_t *from[3];
  for (int c = 0; c < 3; c++) from[c] = run + job->order[c] * layout.channel;
  if (writes_joined) {
    join(from[0], from[1], from[2], count, line);
    write_joined(values, line, count, to);
    return;
  }
  if (tensor->channels == 1 && job->pixels.channels == 3) {
    mix_grey(from[0], from[1], from[2], count, line);
    from[0] = line;
  }
  const size_t channel = is_joined ? values->size : tensor->width * tensor->height * values->size;
  for (size_t c = 0; c < tensor->channels; c++, to += channel) {
    if (values->method == TW_DIVIDE)
      divide(from[c], count, values->means[c], values->stds[c], (float *)to);
    else if (!TW_TAKES_FRAMES || values->method == TW_ADD_OFFSET)
      add_offset(from[c], count, values->offset, to);
    else
      look_up(from[c], count, values, c, step, to);
  }
}
