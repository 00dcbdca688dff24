// Resizes along the picture's own axes, with a triangle for a filter, and in a fixed amount of
// stack.
//
// The view is made a tile at a time, and a tile a band of LANES rows at a time. For each strip of
// up to RUN columns of the source, the band's rows are blended from the source's, with lanes along
// the row. They are then transposed, so that a vector is one value of all the band's rows, and
// columns are blended in the same way. So neither step depends on the pixel format, and a quarter
// turn only leaves out the transpose back.
//
// Weights are in 32768ths, the band is in 128ths of a step, and sums are exact.
#include <math.h>

#include "kernels.h"

enum { TILE = 64, PAGE = 32, RING = PAGE / 2 + 1 };

// The pixels of the source, along one axis, that make one of the view. They may be any number, so
// it holds the weights for one page of them.
typedef struct window {
  int first, end;
  int page, page_end;
  double centre, reach, scale;
  double summed;             // The triangle's heights before `page_end`.
  int16_t weights[PAGE + 2]; // A zero follows the last.
} window;

// Some columns of the source, as the bytes that are blended.
typedef struct strip {
  int x, count;
  int bytes; // Whole vectors.
  int skew;  // The bytes before the first pixel.
  run_layout layout;
  bool is_in_place;
} strip;

typedef struct resizer {
  const tw_picture_job *job;
  const tw_map *sampled;
  view_axis across, down;
  bool is_turned;
  window columns[TILE], rows[LANES];
  // Rows that cannot be read in place are made here two at a time, and kept for the next window.
  int pair_in_ring[RING];
  _Alignas(VECTOR_BYTES) uint8_t ring[RING][2][RUN_BYTES];
  vi16 band[RUN_BYTES + 4];    // A zero weight may meet the pixel after the last.
  sums carried[4][3];          // For the windows that go on in the next strip.
  uint8_t tile[3][TILE][TILE]; // Channel, column, row.
} resizer;

// ---- Weights

static double height_at(const window *w, int pixel) { return w->reach - fabs(pixel - w->centre); }

// Each weight makes up for the rounding of those before it, so that they add up to one.
static void turn_page(window *w, int page) {
  double summed = page == w->first ? 0 : w->summed;
  int before = (int)(summed * w->scale + 0.5);
  const int count = least(PAGE, w->end - page);
  for (int i = 0; i < count; i++) {
    summed += height_at(w, page + i);
    const int after = (int)(summed * w->scale + 0.5);
    w->weights[i] = (int16_t)least(after - before, INT16_MAX);
    before = after;
  }
  w->weights[count] = 0;
  w->page = page;
  w->page_end = page + count;
  w->summed = summed;
}

// The sum of the heights of `count` pixels on one side of the centre, from `nearest` outwards.
static double slope_sum(const window *w, int nearest, int count) {
  return count * (height_at(w, nearest) - (count - 1) * 0.5);
}

static void open_window(window *w, const view_axis *axis, int index, bool averages) {
  const double centre = axis->start + (index + 0.5) * axis->step, width = fabs(axis->step);
  w->centre = (centre < 0 ? 0 : centre > axis->limit ? axis->limit : centre) - 0.5;
  w->reach = averages && width > 1 ? width : 1;
  w->first = most((int)(w->centre - w->reach + 1), 0);
  w->end = least((int)(w->centre + w->reach + 1), axis->limit);
  const int middle = (int)(w->centre + 1); // The first pixel after the centre.
  w->scale =
      32768 / (slope_sum(w, middle - 1, middle - w->first) + slope_sum(w, middle, w->end - middle));
  turn_page(w, w->first);
}

// ---- Rows

static strip strip_at(const resizer *r, int x, int count) {
  const tw_pixels *pixels = &r->job->pixels;
  strip s = {x, count, .layout = {pixels->bytes, 1}};
  if (TW_TAKES_FRAMES && (r->sampled || pixels->u)) {
    s.layout = sampled_layout(pixels, count);
    s.bytes = s.layout.pixel == 1 ? pixels->channels * s.layout.channel : whole_vectors(4 * count);
    return s;
  }
  // At a row's end, the vectors start early so as to end with it.
  s.bytes = whole_vectors(count * pixels->bytes);
  s.is_in_place = s.bytes <= pixels->width * pixels->bytes;
  if (s.is_in_place) s.skew = most(s.bytes - (pixels->width - x) * pixels->bytes, 0);
  return s;
}

static const uint8_t *row_in_place(const tw_pixels *pixels, const strip *s, int y) {
  return pixels->first + (size_t)y * pixels->stride + (s->x * pixels->bytes - s->skew);
}

static void make_rows(const resizer *r, const strip *s, int y, uint8_t to[2][RUN_BYTES]) {
  const tw_pixels *pixels = &r->job->pixels;
  if (TW_TAKES_FRAMES && !r->sampled && pixels->u) {
    TW_ISA(convert_rows)(pixels, s->x, y, s->count, to);
    return;
  }
  for (int i = 0; i < least(2, r->down.limit - y); i++) {
    if (TW_TAKES_FRAMES && r->sampled)
      TW_ISA(sample)(r->job, r->sampled, s->x, y + i, s->count, to[i]);
    else
      memcpy(to[i], row_in_place(pixels, s, y + i), (size_t)s->count * (size_t)pixels->bytes);
  }
}

// Points at the rows of a window's page, and at one more for the weight of zero.
static void find_rows(resizer *r, const strip *s, const window *w, const uint8_t **rows) {
  const int count = w->page_end - w->page;
  for (int i = 0; i < count; i++) {
    const unsigned y = (unsigned)(w->page + i), pair = y / 2, slot = pair % RING;
    if (s->is_in_place) {
      rows[i] = row_in_place(&r->job->pixels, s, (int)y);
      continue;
    }
    if (r->pair_in_ring[slot] != (int)pair) make_rows(r, s, 2 * (int)pair, r->ring[slot]);
    r->pair_in_ring[slot] = (int)pair;
    rows[i] = r->ring[slot][y % 2];
  }
  rows[count] = rows[0];
}

// Each eight values go where the transpose will take them from: to vector `row % 8` of their eight.
TW_INLINE void store_in_band(vi16 *band, int row, int byte, const sums halves[2]) {
  int16_t *to = (int16_t *)&band[byte + row % 8] + row / 8 * 8;
  store_parts(to, 16 * sizeof *band, (vu8)shift_down(halves[0], 8));
  store_parts(to + 8 * LANES, 16 * sizeof *band, (vu8)shift_down(halves[1], 8));
}

static void blend_rows(resizer *r, const strip *s, int row) {
  window *w = &r->rows[row];
  const uint8_t *rows[PAGE + 1];
  sums kept[RUN_BYTES / VECTOR_BYTES][2]; // From one page to the next.
  const int bytes = s->bytes;
  for (int page = w->first; page < w->end; page += PAGE) {
    if (page != w->page) turn_page(w, page);
    find_rows(r, s, w, rows);
    const int count = w->page_end - page;
    const bool is_first = page == w->first, is_last = w->page_end == w->end;
    for (int byte = 0; byte < bytes; byte += VECTOR_BYTES) {
      sums *keep = kept[byte / VECTOR_BYTES], halves[2] = {sums_of(128), sums_of(128)};
      if (!is_first) halves[0] = keep[0], halves[1] = keep[1];
      for (int i = 0; i < count; i += 2)
        add_byte_products(halves, load(rows[i] + byte), load(rows[i + 1] + byte), w->weights + i);
      if (is_last)
        store_in_band(r->band, row, byte, halves);
      else
        keep[0] = halves[0], keep[1] = halves[1];
    }
  }
}

// ---- Columns

// Zipping each vector with the one half way round, as often as their count has bits, transposes
// them.
static void transpose_band(vi16 *band, int count) {
  for (; count > 0; count -= 8, band += 8) {
    vi16 now[8], next[8];
    for (int i = 0; i < 8; i++) now[i] = band[i];
    for (int round = 0; round < 3; round++) {
      for (int i = 0; i < 4; i++) {
        next[2 * i] = zip16_low(now[i], now[i + 4]);
        next[2 * i + 1] = zip16_high(now[i], now[i + 4]);
      }
      for (int i = 0; i < 8; i++) now[i] = next[i];
    }
    for (int i = 0; i < 8; i++) band[i] = now[i];
  }
}

// Adds what a strip has of a window.
TW_INLINE void blend_window(const int channels, const vi16 *band, const strip *s, window *w,
                            sums *all) {
  const ptrdiff_t pixel = s->layout.pixel, channel = s->layout.channel;
  const int end = least(w->end, s->x + s->count);
  for (int x = most(w->first, s->x); x < end;) {
    if (x < w->page || x >= w->page_end) turn_page(w, x);
    const int stop = least(end, w->page_end), count = stop - x + (stop == w->page_end);
    const int16_t *weights = w->weights + (x - w->page);
    const vi16 *from = band + s->skew + (x - s->x) * pixel;
    int i = 0;
    for (; i + 1 < count; i += 2, from += 2 * pixel)
      for (int c = 0; c < channels; c++)
        all[c] = add_products(all[c], from[c * channel], from[c * channel + pixel], weights + i);
    if (i < stop - x) {
      const int16_t alone[2] = {weights[i], 0};
      for (int c = 0; c < channels; c++)
        all[c] = add_products(all[c], from[c * channel], (vi16){0}, alone);
    }
    x = stop;
  }
}

// Blends the tile's columns from `column` on that meet the strip, and gives the first that it could
// not finish. The windows are in the source's order, which may be the tile's backwards.
TW_INLINE int blend_columns(const int channels, resizer *r, const strip s, int column, int width,
                            int top) {
  const bool is_backwards = r->across.step < 0;
  for (int i = column; i < width && r->columns[i].first < s.x + s.count; i++) {
    window *w = &r->columns[i];
    sums all[3];
    for (int c = 0; c < channels; c++)
      all[c] = w->first < s.x ? r->carried[i % 4][c] : sums_of(1 << 21);
    blend_window(channels, r->band, &s, w, all);
    if (w->end > s.x + s.count) {
      for (int c = 0; c < channels; c++) r->carried[i % 4][c] = all[c];
      continue;
    }
    for (int c = 0; c < channels; c++)
      store_narrowed(&r->tile[c][is_backwards ? width - 1 - i : i][top], shift_down(all[c], 22));
    column = i + 1;
  }
  return column;
}

// Makes `height` rows of the tile from `top` on, which is row `y` of the view.
static void make_band(resizer *r, int y, int top, int width, int height) {
  for (int row = 0; row < height; row++)
    open_window(&r->rows[row], &r->down, y + row, r->job->averages);
  const int end = r->columns[width - 1].end;
  for (int column = 0, x = r->columns[0].first & ~1; x < end; x += RUN) { // YUV comes in twos.
    const strip s = strip_at(r, x, least(RUN, end - x));
    if (!s.is_in_place) memset(r->pair_in_ring, -1, sizeof r->pair_in_ring);
    for (int row = 0; row < height; row++) blend_rows(r, &s, row);
    transpose_band(r->band, s.bytes);
    column = TW_TAKES_FRAMES && r->job->pixels.channels == 1
                 ? blend_columns(1, r, s, column, width, top)
                 : blend_columns(3, r, s, column, width, top);
  }
}

// ---- Tiles

// Turns VECTOR_BYTES values of each of 16 lines of TILE bytes into 16 values of as many lines.
static void transpose_bytes(const uint8_t *from, uint8_t *to) {
  vu8 now[16], next[16];
  for (int i = 0; i < 16; i++) now[i] = load(from + i * TILE);
  for (int round = 0; round < 4; round++) {
    for (int i = 0; i < 8; i++) {
      next[2 * i] = zip8_low(now[i], now[i + 8]);
      next[2 * i + 1] = zip8_high(now[i], now[i + 8]);
    }
    for (int i = 0; i < 16; i++) now[i] = next[i];
  }
  for (int i = 0; i < 16; i++) store_parts(to + i * TILE, 16 * TILE, now[i]);
}

// `x` and `y` go along the source's axes.
static void write_tile(resizer *r, int x, int y, int width, int height) {
  const tw_picture_job *job = r->job;
  const int left = job->view.left, top = job->view.top;
  if (TW_TAKES_FRAMES && r->is_turned) {
    for (int i = 0; i < width; i++) TW_ISA(write)
    (job, left + y, top + x + i, height, (uint8_t *)r->tile + i * TILE,
     (run_layout){1, TILE * TILE});
    return;
  }
  uint8_t *lines = (uint8_t *)r->band; // It is free by now.
  const run_layout layout = {1, VECTOR_BYTES * TILE};
  for (int row = 0; row < height; row += VECTOR_BYTES) {
    for (int c = 0; c < job->pixels.channels; c++)
      for (int i = 0; i < width; i += 16)
        transpose_bytes((uint8_t *)r->tile[c] + i * TILE + row, lines + c * layout.channel + i);
    for (int i = 0; i < least(VECTOR_BYTES, height - row); i++)
      TW_ISA(write)(job, left + x, top + y + row + i, width, lines + i * TILE, layout);
  }
}

void TW_ISA(resize)(const tw_picture_job *job, const tw_map *sampled, view_axis across,
                    view_axis down, bool is_turned) {
  resizer r; // Lanes that nothing has written are computed with, but never reach the tensor.
  r.job = job;
  r.sampled = sampled;
  r.across = across;
  r.down = down;
  r.is_turned = is_turned;
  for (int x = 0; x < across.count; x += TILE) {
    const int width = least(TILE, across.count - x);
    for (int i = 0; i < width; i++)
      open_window(&r.columns[i], &across, x + (across.step < 0 ? width - 1 - i : i), job->averages);
    for (int y = 0; y < down.count; y += TILE) {
      const int height = least(TILE, down.count - y);
      for (int top = 0; top < height; top += LANES)
        make_band(&r, y + top, top, width, least(LANES, height - top));
      write_tile(&r, x, y, width, height);
    }
  }
}
