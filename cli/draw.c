#include "draw.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "array.h"
#include "failure.h"
#include "json.h"
#include "text.h"

enum { LINE_HEIGHT = 14 };

typedef struct colour {
  unsigned char rgb[3];
} colour;

// PASCAL VOC's palette: the class's bits are dealt to the channels, from their top bits down.
static colour colour_of(size_t index) {
  colour out = {0};
  for (size_t bit = 0; bit < 24; bit++) out.rgb[bit % 3] |= (index >> bit & 1) << (7 - bit / 3);
  return out;
}

static size_t within(double place, size_t extent) {
  return (size_t)fmin(fmax(round(place), 0), (double)extent);
}

static void fill(photo *p, double left, double top, double right, double bottom, colour ink) {
  for (size_t y = within(top, p->height); y < within(bottom, p->height); y++)
    for (size_t x = within(left, p->width); x < within(right, p->width); x++)
      memcpy(p->rgb + 3 * (y * p->width + x), ink.rgb, 3);
}

static bool draw_caption(photo *p, double x, double y, double zoom, const cJSON *item,
                         colour back) {
  char text[64];
  if (*text_in(item, "label"))
    snprintf(text, sizeof text, "%.40s %.2f", text_in(item, "label"), number_in(item, "score"));
  else
    snprintf(text, sizeof text, "%.0f %.2f", number_in(item, "index"), number_in(item, "score"));
  for (char *c = text; *c; c++)
    if (*c < ' ' || *c > '~') *c = '?'; // The font has no more.
  photo label;
  if (!photo_of_text(text, (size_t)(zoom * LINE_HEIGHT), &label)) return false;
  const size_t left = within(x, p->width), top = within(y, p->height);
  for (size_t row = 0; row < label.height && top + row < p->height; row++) {
    const unsigned char *ink = label.rgb + 3 * row * label.width;
    unsigned char *to = p->rgb + 3 * ((top + row) * p->width + left);
    for (size_t i = 0; i < 3 * label.width && i < 3 * (p->width - left); i++)
      to[i] = (unsigned char)(back.rgb[i % 3] + (255 - back.rgb[i % 3]) * ink[i] / 255);
  }
  free(label.rgb);
  return true;
}

static bool draw_detection(photo *p, const cJSON *item) {
  const double width = (double)p->width, height = (double)p->height;
  const double zoom = ceil(fmax(width, height) / 500), line = 2 * zoom;
  const double left = number_in(item, "left") * width, right = number_in(item, "right") * width;
  const double top = number_in(item, "top") * height, bottom = number_in(item, "bottom") * height;
  const colour ink = colour_of((size_t)number_in(item, "index") + 1);
  fill(p, left, top, right, top + line, ink);
  fill(p, left, bottom - line, right, bottom, ink);
  fill(p, left, top, left + line, bottom, ink);
  fill(p, right - line, top, right, bottom, ink);
  return draw_caption(p, round(left), round(top), zoom, item, ink);
}

// An output's values, as pixels of some channels.
typedef struct grid {
  double *values;
  size_t width, height, channels;
  bool planar;
} grid;

static double value_at(const grid *g, size_t pixel, size_t channel) {
  return g
      ->values[g->planar ? channel * g->width * g->height + pixel : pixel * g->channels + channel];
}

// Channels are taken to lie as the input's do.
static bool find_grid(const twite_tensor *output, bool planar, grid *g) {
  size_t rank = twite_tensor_rank(output);
  const int64_t *dims = twite_tensor_dims(output);
  for (; rank > 2 && dims[0] == 1 && (rank > 3 || twite_tensor_rank(output) == 3); rank--) dims++;
  if ((rank != 2 && rank != 3) || twite_tensor_type(output) == TWITE_STRING) return false;
  const int64_t *sides = dims + (rank == 3 && planar);
  *g = (grid){NULL, (size_t)sides[1], (size_t)sides[0],
              rank == 2 ? 1 : (size_t)dims[planar ? 0 : 2], planar};
  return g->width > 1 && g->height > 1 && g->channels && g->width * g->height <= MOST_PIXELS;
}

// Lists of boxes, points or tokens have two long axes too. What is made of a picture keeps about
// its proportions; with no picture to go by, only colours tell that a strip is one.
static bool looks_like_picture(const grid *g, const runner *model) {
  const double proportion = (double)g->width / (double)g->height;
  bool takes_picture = false;
  for (size_t i = 0; i < runner_end_count(model, false); i++) {
    tw_picture_axes axes;
    const twite_tensor *input = runner_end(model, false, i);
    if (twite_tensor_rank(input) < 3 || !tw_find_picture_axes(input, &axes)) continue;
    const int64_t *dims = twite_tensor_dims(runner_input(model, i));
    if (twite_tensor_rank(runner_input(model, i)) != twite_tensor_rank(input)) continue;
    const double change = proportion * (double)dims[axes.height] / (double)dims[axes.width];
    if (fmax(change, 1 / change) <= 1.35) return true;
    takes_picture = true;
  }
  return !takes_picture && (g->channels == 3 || fmax(proportion, 1 / proportion) <= 4);
}

static void paint_mask(const grid *g, photo *out) {
  for (size_t i = 0; i < g->width * g->height; i++) {
    size_t best = g->channels == 1 ? within(g->values[i], INT32_MAX) : 0;
    for (size_t c = 1; c < g->channels; c++)
      if (value_at(g, i, c) > value_at(g, i, best)) best = c;
    memcpy(out->rgb + 3 * i, colour_of(best).rgb, 3);
  }
}

// Models overshoot their range a little, so it is told by wide margins.
static void paint_image(const grid *g, const char *name, bool is_bytes, bool bgr, photo *out) {
  double least = INFINITY, most = -INFINITY;
  for (size_t i = 0; i < g->width * g->height * g->channels; i++) {
    least = fmin(least, g->values[i]);
    most = fmax(most, g->values[i]);
  }
  const double white = is_bytes || most > 2 ? 255 : 1, black = white == 1 && least < -0.25 ? -1 : 0;
  fail("note: output \"%s\" is drawn as an image, with black at %g and white at %g", name, black,
       white);
  for (size_t i = 0; i < g->width * g->height * 3; i++) {
    const double value = value_at(g, i / 3, g->channels == 1 ? 0 : bgr ? 2 - i % 3 : i % 3);
    out->rgb[i] = (unsigned char)within((value - black) / (white - black) * 255, 255);
  }
}

static bool draw_output(const request *asked, const twite_tensor *output, grid *g) {
  size_t count;
  g->values = reals_of(output, &count);
  photo out = {must_allocate(g->width * g->height, 3), g->width, g->height};
  const bool is_whole = tw_is_plain_integer(output);
  const bool is_bytes = is_whole && twite_tensor_type(output) == TWITE_U8;
  if (!asked->mask && (g->channels == 3 || (g->channels == 1 && (is_bytes || !is_whole)))) {
    paint_image(g, twite_tensor_name(output), is_bytes, asked->bgr, &out);
  } else {
    fail("note: output \"%s\" is drawn as a mask, with a colour for each class",
         twite_tensor_name(output));
    paint_mask(g, &out);
  }
  const bool written = photo_write_png(asked->png, &out);
  free(out.rgb);
  free(g->values);
  return written;
}

bool draw_answer(const request *asked, const runner *model, const cJSON *answer, sources *from) {
  const cJSON *item, *detections = cJSON_GetObjectItem(answer, "detections");
  if (detections) {
    if (!from->picture.rgb) return fail("--png draws detections on a picture, and no input is one");
    cJSON_ArrayForEach(item, detections) {
      if (!draw_detection(&from->picture, item)) return false;
    }
    return photo_write_png(asked->png, &from->picture);
  }
  tw_picture_axes axes;
  const twite_tensor *output, *input = runner_end(model, false, 0);
  const bool planar =
      from->picture.rgb ? from->planar : input && tw_find_picture_axes(input, &axes) && axes.planar;
  grid g;
  for (size_t i = 0; (output = runner_output(model, i)); i++)
    if (find_grid(output, planar, &g) && looks_like_picture(&g, model))
      return draw_output(asked, output, &g);
  fail("--png needs detections, a mask or an image, and no output is one");
  for (size_t i = 0; (output = runner_output(model, i)); i++)
    fail("output \"%s\" is %s", twite_tensor_name(output), describe_tensor(output).text);
  return false;
}
