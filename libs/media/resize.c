// Pillow's bilinear filter, which most models are trained and checked with: a triangle that widens
// as the picture shrinks. stb_image_resize has one too, but aborts on ordinary sizes.
#include <math.h>
#include <stdlib.h>

#include "media.h"

// One direction of a picture: how many pixels, and the bytes from one to the next.
typedef struct run {
  size_t count, step;
} run;

// Resizes along one direction; `lines` are those across it.
static void resample(const uint8_t *from, run along, run lines, uint8_t *to, run to_along,
                     size_t to_line_step, size_t bytes, float *weights) {
  const double ratio = (double)along.count / (double)to_along.count, reach = fmax(ratio, 1);
  for (size_t i = 0; i < to_along.count; i++) {
    const double centre = ((double)i + 0.5) * ratio;
    const size_t first = (size_t)fmax(centre - reach + 0.5, 0);
    const size_t taps = (size_t)fmin(centre + reach + 0.5, (double)along.count) - first;
    float total = 0;
    for (size_t k = 0; k < taps; k++)
      total += weights[k] = (float)fmax(1 - fabs((double)(first + k) + 0.5 - centre) / reach, 0);
    for (size_t line = 0; line < lines.count; line++) {
      for (size_t c = 0; c < bytes; c++) {
        const uint8_t *source = from + line * lines.step + first * along.step + c;
        float sum = 0;
        for (size_t k = 0; k < taps; k++) sum += weights[k] * (float)source[k * along.step];
        to[line * to_line_step + i * to_along.step + c] = (uint8_t)lroundf(sum / total);
      }
    }
  }
}

uint8_t *tw_resize_pixels(const twite_picture *p, size_t bytes, size_t width, size_t height) {
  const size_t row = width * bytes, stride = p->stride ? p->stride : p->width * bytes;
  float *weights = calloc(p->width + p->height, sizeof *weights);
  uint8_t *between = calloc(p->height, row);
  uint8_t *resized = weights && between ? calloc(height, row) : NULL;
  if (resized) {
    resample(p->pixels, (run){p->width, bytes}, (run){p->height, stride}, between,
             (run){width, bytes}, row, bytes, weights);
    resample(between, (run){p->height, row}, (run){width, bytes}, resized, (run){height, row},
             bytes, bytes, weights);
  }
  free(between);
  free(weights);
  return resized;
}
