#include "cpu/conv/windows.h"

#include "cpu/conv/geometry.h"
#include "cpu/move/copy.h"

#include <string.h>

// Where the rows of a block begin, and the memory for those that are not all in the image.
typedef struct finder {
  const tw_gemm_pass *pass;
  const unsigned char *image;
  unsigned char *padding, *edge;
  size_t run_bytes;
} finder;

// The run of a joined window that begins at pixel `at` of the line, and overhangs it.
static const void *copy_edge(finder *f, const unsigned char *line, int64_t at) {
  const tw_gemm_pass *pass = f->pass;
  const int64_t first = at < 0 ? 0 : at, end = tw_clamp(at + pass->x.size, 0, pass->x.in);
  if (!pass->layout->joins_taps || first >= end) return f->padding;
  unsigned char *run = f->edge;
  tw_copy_bytes(run, f->padding, f->run_bytes);
  tw_copy_bytes(run + (size_t)(first - at) * pass->tap_bytes,
                line + (size_t)first * pass->pixel_bytes, (size_t)(end - first) * pass->tap_bytes);
  f->edge += f->run_bytes;
  return run;
}

// One segment for `count` pixels of a row, the first of which reads the line at pixel `at`.
static inline void find_segment(finder *f, const unsigned char *line, int64_t at, size_t count,
                                const void **starts) {
  const tw_gemm_pass *pass = f->pass;
  const int64_t stride = pass->x.stride,
                last = pass->x.in - (pass->layout->joins_taps ? pass->x.size : 1);
  for (; count && at < 0; count--, at += stride) *starts++ = copy_edge(f, line, at);
  for (int64_t end = at + ((int64_t)count - 1) * stride; count && end > last; end -= stride)
    starts[--count] = copy_edge(f, line, end);
  if (count)
    tw_space_evenly(line + (size_t)at * pass->pixel_bytes, (size_t)stride * pass->pixel_bytes,
                    count, starts);
}

size_t tw_gemm_strip_bytes(const tw_gemm_pass *pass, size_t pixels) {
  const size_t width = (size_t)pass->x.out;
  if (width == 0 || width > pixels || pass->y.size == 0) return SIZE_MAX;
  const size_t lines = tw_span_reach(&pass->y, tw_div_up(pixels - 1, width) + 1);
  return tw_size_mul(lines, tw_size_mul(tw_span_reach(&pass->x, width), pass->pixel_bytes));
}

// In a narrow image many windows overhang, so its lines are copied with their padding instead.
static void find_in_strip(const finder *f, int padding, size_t first, unsigned char *strip,
                          const void **starts, size_t count) {
  const tw_gemm_pass *pass = f->pass;
  const tw_span *y = &pass->y, *x = &pass->x;
  const size_t width = (size_t)x->out, oy = first / width, pixel = pass->pixel_bytes;
  const size_t lines = tw_span_reach(y, (first + count - 1) / width - oy + 1),
               across = tw_span_reach(x, width), line_bytes = across * pixel;
  const int64_t left = x->before < 0 ? -x->before : 0,
                right = tw_clamp((int64_t)across - x->before, 0, x->in);
  memset(strip, padding, lines * line_bytes);
  for (size_t line = 0; left < right && line < lines; line++) {
    const int64_t iy = tw_span_at(y, (int64_t)oy, 0) + (int64_t)line;
    if (tw_span_holds(y, iy))
      tw_copy_bytes(strip + line * line_bytes + (size_t)(left + x->before) * pixel,
                    f->image + (size_t)(iy * x->in + left) * pixel, (size_t)(right - left) * pixel);
  }
  const size_t step = (size_t)x->stride * pixel;
  for (size_t done = 0, ox = first - oy * width, row = 0, run; done < count;
       done += run, ox = 0, row++) {
    run = tw_min(count - done, width - ox);
    tw_space_evenly(strip + row * (size_t)y->stride * line_bytes + ox * step, step, run,
                    starts + done);
  }
  for (size_t ky = 1; ky < (size_t)y->size; ky++) {
    const size_t down = ky * (size_t)y->dilation * line_bytes;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) starts[ky * count + i] = (const char *)starts[i] + down;
  }
}

void tw_gemm_find_windows(const tw_gemm_pass *pass, bool is_high, size_t first,
                          unsigned char *scratch, tw_rows *rows) {
  const tw_gemm_scratch *layout = pass->layout;
  const tw_span *y = &pass->y, *x = &pass->x;
  const int64_t across = layout->joins_taps ? 1 : x->size;
  const size_t joined = layout->joins_taps ? (size_t)x->size : 1, count = rows->count;
  finder f = {pass, pass->image + (is_high ? pass->high_plane : 0), scratch + layout->padding,
              scratch + layout->edges, pass->tap_bytes * joined};
  rows->segments = (size_t)(y->size * across);
  rows->length *= joined;
  const int padding = is_high ? pass->padding >> 8 : pass->padding ^ (pass->high_plane ? 128 : 0);
  if (layout->strip_bytes && tw_gemm_strip_bytes(pass, count) <= layout->strip_bytes) {
    find_in_strip(&f, padding, first, scratch + layout->strip, (const void **)scratch, count);
    return;
  }
  if (tw_span_overhangs(y) || tw_span_overhangs(x)) memset(f.padding, padding, f.run_bytes);
  int64_t oy = first ? (int64_t)(first / (size_t)x->out) : 0, ox = (int64_t)first - oy * x->out;
  for (size_t done = 0, run; done < count; done += run, oy++, ox = 0) {
    run = tw_min(count - done, (size_t)(x->out - ox));
    const void **starts = (const void **)scratch + done;
    for (int64_t ky = 0; ky < y->size; ky++) {
      const int64_t iy = tw_span_at(y, oy, ky);
      for (int64_t kx = 0; kx < across; kx++, starts += count)
        if (tw_span_holds(y, iy))
          find_segment(&f, f.image + (size_t)(iy * x->in) * pass->pixel_bytes,
                       tw_span_at(x, ox, kx), run, starts);
        else
          tw_space_evenly(f.padding, 0, run, starts);
    }
  }
}
