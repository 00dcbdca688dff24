// The plain bilinear filter along any line: finds each pixel's place, gathers the four pixels round
// it, and blends them.
#include "bilinear.h"

// ---- Pixels of 3 or 4 bytes

TW_INLINE void sample_pixels_as(const pair_reading how, const tw_pixels *pixels, const places *x,
                                const places *y, int count, uint8_t *restrict to) {
  const size_t stride = pixels->stride, bytes = how == PAIRS_OF_4 ? 4 : (size_t)pixels->bytes;
  const uint8_t *upper = pixels->first, *lower = upper + (pixels->height > 1 ? stride : 0);
  size_t offsets[RUN];
  for (int i = 0; i < ((count + VECTOR_PIXELS - 1) & -VECTOR_PIXELS); i++)
    offsets[i] = (uint32_t)y->first[i] * stride + (uint32_t)x->first[i] * (uint32_t)bytes;
  for (int i = 0; i < count; i += VECTOR_PIXELS) {
    const vi16 across = doubled(x->share + i);
    store(to + 4 * i, blend_pixels_down(blend_pairs(how, pixels, upper, offsets + i, across),
                                        blend_pairs(how, pixels, lower, offsets + i, across),
                                        doubled(y->share + i)));
  }
}

static void sample_pixels(const tw_pixels *pixels, const places *x, const places *y, int count,
                          uint8_t *to) {
  const int last = (count - 1) | (VECTOR_PIXELS - 1);
  switch (reading_down_to(pixels, most(y->first[0], y->first[last]) + 1)) {
  case PAIRS_OF_3: sample_pixels_as(PAIRS_OF_3, pixels, x, y, count, to); break;
  case PAIRS_OF_4: sample_pixels_as(PAIRS_OF_4, pixels, x, y, count, to); break;
  default: sample_pixels_as(BYTE_BY_BYTE, pixels, x, y, count, to);
  }
}

// ---- Grey and YUV, a plane at a time

// Of one plane: each pixel's two upper neighbours, and its two lower ones.
typedef uint16_t neighbours[2][RUN];

// Where a pixel's U and V are.
typedef enum chroma_kind { NO_CHROMA, SIDE_BY_SIDE, APART } chroma_kind;

TW_INLINE uint32_t read_two(const uint8_t *at) {
  uint16_t both;
  memcpy(&both, at, sizeof both);
  return both;
}

// Each neighbour gets two bytes of `chroma`: the one at `first`, and the one at `second`.
TW_INLINE void gather(const chroma_kind kind, const bool is_wide, const tw_pixels *pixels,
                      const uint8_t *first, const uint8_t *second, const places *x, const places *y,
                      int count, uint16_t luma[restrict 2][RUN], uint32_t chroma[restrict 2][RUN]) {
  const size_t stride = pixels->stride, below = pixels->height > 1 ? stride : 0;
  const size_t chroma_stride = pixels->chroma_stride,
               step = kind == APART ? pixels->chroma_step : 2;
  const uint8_t *plane = pixels->first;
  for (int i = 0; i < count; i++) {
    const size_t column = (uint32_t)x->first[i], row = (uint32_t)y->first[i];
    const size_t left = column / 2 * step, right = (column + 1) / 2 * step;
    for (size_t k = 0; k < 2; k++) {
      const uint8_t *at = plane + row * stride + column + k * below;
      luma[k][i] = (uint16_t)(is_wide ? read_two(at) : *at);
      const size_t line = (row + k) / 2 * chroma_stride;
      if (kind == SIDE_BY_SIDE)
        chroma[k][i] = read_two(first + line + left) | read_two(first + line + right) << 16;
      if (kind == APART)
        chroma[k][i] = first[line + left] | second[line + left] << 8 | first[line + right] << 16 |
                       (uint32_t)second[line + right] << 24;
    }
  }
}

// Gives the neighbours in each channel.
static void find_neighbours(const tw_pixels *pixels, const places *x, const places *y, int count,
                            neighbours planes[3]) {
  const bool is_wide = pixels->width > 1;
  if (!pixels->u) {
    gather(NO_CHROMA, is_wide, pixels, NULL, NULL, x, y, count, planes[0], NULL);
    return;
  }
  uint32_t chroma[2][RUN];
  const bool is_v_first = pixels->v + 1 == pixels->u;
  const uint8_t *first = is_v_first ? pixels->v : pixels->u;
  const uint8_t *second = is_v_first ? pixels->u : pixels->v;
  if (is_wide && pixels->chroma_step == 2 && first + 1 == second)
    gather(SIDE_BY_SIDE, true, pixels, first, second, x, y, count, planes[0], chroma);
  else
    gather(APART, is_wide, pixels, first, second, x, y, count, planes[0], chroma);
  for (int k = 0; k < 2; k++) {
    uint8_t *colours[] = {(uint8_t *)planes[0][k], (uint8_t *)planes[1][k],
                          (uint8_t *)planes[2][k]};
    TW_ISA(convert_pixels)
    (&pixels->yuv, (const uint8_t *)chroma[k], is_v_first, 2 * count, colours);
  }
}

static void sample_planes(const tw_pixels *pixels, const places *x, const places *y, int count,
                          uint8_t *to) {
  neighbours planes[3];
  find_neighbours(pixels, x, y, count, planes);
  for (int c = 0; c < pixels->channels; c++) {
    for (int i = 0; i < count; i += LANES) {
      const vu8 upper = load(&planes[c][0][i]), lower = load(&planes[c][1][i]);
      const vi16 across = (vi16)load(x->share + i);
      store_narrowed(to + c * planes_for(count).channel + i,
                     blend_down(blend_across(even_bytes(upper), odd_bytes(upper), across),
                                blend_across(even_bytes(lower), odd_bytes(lower), across),
                                (vi16)load(y->share + i)));
    }
  }
}

// ---- A run

static bool is_inside(const tw_pixels *pixels, const tw_map *map, int x, int y) {
  const tw_point at = tw_map_point(map, x + 0.5, y + 0.5);
  return at.x >= 0 && at.x <= pixels->width && at.y >= 0 && at.y <= pixels->height;
}

static void fill(const tw_picture_job *job, run_layout layout, uint8_t *pixel) {
  for (int c = 0; c < job->pixels.channels; c++) pixel[c * layout.channel] = job->fill;
}

void TW_ISA(sample)(const tw_picture_job *job, const tw_map *map, int x, int y, int count,
                    uint8_t to[RUN_BYTES]) {
  const tw_pixels *pixels = &job->pixels;
  const tw_point start = tw_map_point(map, x + 0.5, y + 0.5);
  places across, down;
  find_places(start.x, map->right.x, pixels->width, count, &across);
  find_places(start.y, map->right.y, pixels->height, count, &down);
  (pixels->bytes == 1 ? sample_planes : sample_pixels)(pixels, &across, &down, count, to);
  if (!tw_is_slanted(map)) return;
  // A line enters and leaves the picture once at most.
  const run_layout layout = sampled_layout(pixels, count);
  int first = 0, last = count - 1;
  for (; first < count && !is_inside(pixels, map, x + first, y); first++)
    fill(job, layout, to + first * layout.pixel);
  for (; last > first && !is_inside(pixels, map, x + last, y); last--)
    fill(job, layout, to + last * layout.pixel);
}
