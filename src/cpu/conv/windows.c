#include "cpu/conv/windows.h"

#include "cpu/gemm/microkernel.h"
#include "cpu/move/copy.h"

#include <string.h>

// The padded lines that `pixels` output pixels in a row may need, wherever they begin. SIZE_MAX for
// a volume, and for an image so wide that copying its few edges is cheaper.
static size_t strip_bytes(const tw_conv_geometry *g, size_t pixel_bytes, size_t pixels) {
  const size_t width = (size_t)g->x.out;
  if (width == 0 || width > pixels || g->y.size == 0 || g->z.in != 1 || !tw_span_is_plain(&g->z))
    return SIZE_MAX;
  const size_t lines = tw_span_reach(&g->y, tw_div_up(pixels - 1, width) + 1);
  return tw_size_mul(lines, tw_size_mul(tw_span_reach(&g->x, width), pixel_bytes));
}

tw_gemm_blocks tw_plan_windows(tw_windows *w, const tw_conv_geometry *g, twite_type type,
                               const tw_matrix *matrix, size_t rows) {
  enum { FEW_CHANNELS = 32, MOST_IN_PLACE = 64, SMALL_STRIP = 8 << 10 };
  const size_t lines = (size_t)(g->z.size * g->y.size), width = (size_t)g->x.size;
  const bool overhangs = tw_span_overhangs(&g->x);
  w->element_shift = (unsigned)__builtin_ctz((unsigned)tw_type_size(type));
  // Tiles that read a strip where it lies gain from a larger one too.
  const bool is_in_place = w->tap_bytes <= MOST_IN_PLACE && tw_takes_runs(matrix, w->tap_bytes) &&
                           g->x.stride * g->y.stride <= 4;
  const size_t largest_strip = is_in_place ? matrix->cpu->l1_bytes * 2 / 3 : SMALL_STRIP;
  w->joins_taps = width > 1 && g->x.dilation == 1 && w->tap_bytes == w->pixel_bytes &&
                  (!overhangs || is_in_place || w->tap_bytes < FEW_CHANNELS * tw_type_size(type));
  tw_gemm_blocks blocks = tw_gemm_blocks_for(matrix, rows, lines * (w->joins_taps ? 1 : width));
  const size_t run_bytes = w->tap_bytes * (w->joins_taps ? width : 1);
  const bool copies = w->joins_taps && overhangs;
  const size_t strip = copies || (w->joins_taps && is_in_place)
                           ? strip_bytes(g, w->pixel_bytes, blocks.most_rows)
                           : SIZE_MAX;
  size_t bytes = 0;
  tw_lay_out(&bytes, 1, tw_size_add(run_bytes, TW_ALIGNMENT));
  w->edges_at = tw_lay_out(&bytes, copies ? tw_size_mul(blocks.most_rows, lines) : 0, run_bytes);
  w->strip_bytes = strip <= largest_strip ? strip : 0;
  w->strip_at =
      tw_lay_out(&bytes, 1, w->strip_bytes + TW_ALIGNMENT); // A read may run past the last run.
  blocks.bytes = tw_size_add(blocks.bytes, tw_size_add(bytes, TW_ALIGNMENT));
  return blocks;
}

static void fill_padding(const tw_conv_pass *pass, unsigned char *to, size_t bytes) {
  memset(to, pass->padding, bytes);
  for (size_t i = 0; pass->gemm.type == TWITE_I16 && pass->padding && i < bytes / 2; i++)
    ((int16_t *)to)[i] = (int16_t)pass->padding;
}

// The memory for the runs that are not all in the image.
typedef struct finder {
  const tw_windows *windows;
  const tw_span *x;
  unsigned char *padding, *edge;
  size_t run_bytes;
} finder;

// The run of a joined window that begins at pixel `at` of the line, and overhangs it.
static const void *copy_edge(finder *f, const unsigned char *line, int64_t at) {
  const size_t pixel = f->windows->pixel_bytes;
  const int64_t first = at < 0 ? 0 : at, end = tw_clamp(at + f->x->size, 0, f->x->in);
  if (!f->windows->joins_taps || first >= end) return f->padding;
  unsigned char *run = f->edge;
  tw_copy_bytes(run, f->padding, f->run_bytes);
  tw_copy_bytes(run + (size_t)(first - at) * pixel, line + (size_t)first * pixel,
                (size_t)(end - first) * pixel);
  f->edge += f->run_bytes;
  return run;
}

// One segment for `count` pixels of a row, the first of which reads the line at pixel `at`.
static inline void find_segment(finder *f, const unsigned char *line, int64_t at, size_t count,
                                const void **starts) {
  const size_t pixel = f->windows->pixel_bytes;
  const int64_t stride = f->x->stride, last = f->x->in - (f->windows->joins_taps ? f->x->size : 1);
  for (; count && at < 0; count--, at += stride) *starts++ = copy_edge(f, line, at);
  for (int64_t end = at + ((int64_t)count - 1) * stride; count && end > last; end -= stride)
    starts[--count] = copy_edge(f, line, end);
  if (count) tw_space_evenly(line + (size_t)at * pixel, (size_t)stride * pixel, count, starts);
}

// In a narrow image many windows overhang, so its lines are copied with their padding instead.
static void find_in_strip(const tw_conv_pass *pass, size_t first, unsigned char *strip,
                          const void **starts, tw_rows *rows) {
  const size_t count = rows->count;
  const tw_span *y = &pass->geometry.y, *x = &pass->geometry.x;
  const size_t width = (size_t)x->out, oy = first / width, pixel = pass->windows->pixel_bytes;
  const size_t lines = tw_span_reach(y, (first + count - 1) / width - oy + 1),
               across = tw_span_reach(x, width), line_bytes = across * pixel;
  const int64_t left = x->before < 0 ? -x->before : 0,
                right = tw_clamp((int64_t)across - x->before, 0, x->in);
  rows->strip = strip;
  rows->strip_bytes = lines * line_bytes;
  rows->segment_bytes = (size_t)y->dilation * line_bytes;
  fill_padding(pass, strip, lines * line_bytes);
  for (size_t line = 0; left < right && line < lines; line++) {
    const int64_t iy = tw_span_at(y, (int64_t)oy, 0) + (int64_t)line;
    if (tw_span_holds(y, iy))
      tw_copy_bytes(strip + line * line_bytes + (size_t)(left + x->before) * pixel,
                    pass->gemm.data + (size_t)(iy * x->in + left) * pixel,
                    (size_t)(right - left) * pixel);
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
    const void **lower = starts + ky * count;
#pragma GCC unroll 2
    for (size_t i = 0; i + 2 <= count; i += 2)
      *(tw_two_starts *)(lower + i) = *(const tw_two_starts *)(starts + i) + down;
    if (count % 2) lower[count - 1] = (const char *)starts[count - 1] + down;
  }
}

void tw_find_windows(const tw_gemm_pass *gemm, size_t first, tw_rows *rows, const void **table,
                     unsigned char *scratch) {
  const tw_conv_pass *pass = (const tw_conv_pass *)gemm;
  const tw_windows *w = pass->windows;
  const tw_span *z = &pass->geometry.z, *y = &pass->geometry.y, *x = &pass->geometry.x;
  const int64_t across = w->joins_taps ? 1 : x->size;
  const size_t count = rows->count;
  finder f = {.windows = w,
              .x = x,
              .padding = scratch,
              .edge = scratch + w->edges_at,
              .run_bytes = w->tap_bytes * (w->joins_taps ? (size_t)x->size : 1)};
  rows->segments = (size_t)(z->size * y->size * across);
  rows->length = f.run_bytes >> w->element_shift;
  if (w->strip_bytes && strip_bytes(&pass->geometry, w->pixel_bytes, count) <= w->strip_bytes) {
    find_in_strip(pass, first, scratch + w->strip_at, table, rows);
    return;
  }
  if (tw_span_overhangs(z) || tw_span_overhangs(y) || tw_span_overhangs(x))
    fill_padding(pass, f.padding, f.run_bytes);
  int64_t line = first ? (int64_t)(first / (size_t)x->out) : 0, ox = (int64_t)first - line * x->out;
  for (size_t done = 0, run; done < count; done += run, line++, ox = 0) {
    const int64_t oz = line < y->out ? 0 : line / y->out, oy = line - oz * y->out;
    const void **starts = table + done;
    run = tw_min(count - done, (size_t)(x->out - ox));
    for (int64_t kz = 0; kz < z->size; kz++)
      for (int64_t ky = 0, iz = tw_span_at(z, oz, kz); ky < y->size; ky++) {
        const int64_t iy = tw_span_at(y, oy, ky);
        const bool is_inside = tw_span_holds(z, iz) && tw_span_holds(y, iy);
        for (int64_t kx = 0; kx < across; kx++, starts += count)
          if (is_inside)
            find_segment(&f, gemm->data + (size_t)((iz * y->in + iy) * x->in) * w->pixel_bytes,
                         tw_span_at(x, ox, kx), run, starts);
          else
            tw_space_evenly(f.padding, 0, run, starts);
      }
  }
}
