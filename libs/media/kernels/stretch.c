// The plain bilinear filter for pixels of 3 or 4 bytes, where the view's rows go along the
// picture's. A run's columns are found once, and a row that is blended serves all that lie by it.
#include "bilinear.h"

typedef struct columns {
  int count;
  size_t offsets[RUN];
  vi16 shares[RUN / VECTOR_PIXELS];
} columns;

typedef struct blended_row {
  int y;
  wide_pixels vectors[RUN / VECTOR_PIXELS];
} blended_row;

static void find_columns(const tw_picture_job *job, int x, columns *found) {
  const tw_map *map = &job->view.map;
  places across;
  found->count = least(RUN, job->view.width - x);
  find_places(tw_map_point(map, x + 0.5, 0).x, map->right.x, job->pixels.width, found->count,
              &across);
  for (int i = 0; i < found->count; i += VECTOR_PIXELS) {
    found->shares[i / VECTOR_PIXELS] = doubled(across.share + i);
    for (int k = i; k < i + VECTOR_PIXELS; k++)
      found->offsets[k] = (size_t)across.first[k] * (size_t)job->pixels.bytes;
  }
}

TW_INLINE void blend_row_as(const pair_reading how, const tw_pixels *pixels, const columns *c,
                            int y, wide_pixels *restrict to) {
  const uint8_t *row = pixels->first + (size_t)y * pixels->stride;
  for (int i = 0; i * VECTOR_PIXELS < c->count; i++)
    to[i] = blend_pairs(how, pixels, row, c->offsets + i * VECTOR_PIXELS, c->shares[i]);
}

// `kept` has the latest even row and the latest odd one.
static const wide_pixels *blend_row(const tw_pixels *pixels, const columns *c, int y,
                                    blended_row kept[2]) {
  blended_row *row = &kept[y % 2];
  if (row->y == y) return row->vectors;
  row->y = y;
  switch (reading_down_to(pixels, y)) {
  case PAIRS_OF_3: blend_row_as(PAIRS_OF_3, pixels, c, y, row->vectors); break;
  case PAIRS_OF_4: blend_row_as(PAIRS_OF_4, pixels, c, y, row->vectors); break;
  default: blend_row_as(BYTE_BY_BYTE, pixels, c, y, row->vectors);
  }
  return row->vectors;
}

void TW_ISA(stretch)(const tw_picture_job *job) {
  const tw_view *view = &job->view;
  const tw_pixels *pixels = &job->pixels;
  uint8_t run[RUN_BYTES];
  for (int top = 0; top < view->height; top += RUN) {
    const int height = least(RUN, view->height - top);
    places down;
    find_places(tw_map_point(&view->map, 0, top + 0.5).y, view->map.down.y, pixels->height, height,
                &down);
    for (int x = 0; x < view->width; x += RUN) {
      columns c;
      blended_row kept[2];
      kept[0].y = kept[1].y = -1;
      find_columns(job, x, &c);
      for (int y = 0; y < height; y++) {
        const wide_pixels *upper = blend_row(pixels, &c, down.first[y], kept);
        const wide_pixels *lower =
            blend_row(pixels, &c, down.first[y] + (pixels->height > 1), kept);
        const vi16 share = splat(down.share[y]);
        for (int i = 0; i * VECTOR_PIXELS < c.count; i++)
          store(run + i * VECTOR_BYTES, blend_pixels_down(upper[i], lower[i], share));
        TW_ISA(write)(job, view->left + x, view->top + top + y, c.count, run, (run_layout){4, 1});
      }
    }
  }
}
