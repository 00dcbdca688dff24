// Which part of a picture each pixel of a tensor shows.
#include <math.h>

#include "job.h"

tw_point tw_upright_size(const twite_picture *p) {
  const double width = (double)p->width, height = (double)p->height;
  return p->rotation % 180 ? (tw_point){height, width} : (tw_point){width, height};
}

// Where a step to the right leads once it is turned clockwise. Right angles are exact.
static tw_point direction(double degrees) {
  if (!degrees) return (tw_point){1, 0};
  const double within = fmod(degrees, 360), radians = within * (3.14159265358979323846 / 180);
  const tw_point step = {cos(radians), sin(radians)};
  return fmod(within, 90) ? step : (tw_point){round(step.x), round(step.y)};
}

tw_view tw_upright_view(const twite_picture *p, int width, int height) {
  tw_view view = {0, 0, width, height};
  tw_point size = {p->crop.width, p->crop.height};
  const tw_point centre = {p->crop.left + size.x / 2, p->crop.top + size.y / 2};
  const bool is_wider = size.x * height > size.y * width;
  if (p->fit == TWITE_CENTRE_CROP && is_wider) size.x = size.y * width / height;
  if (p->fit == TWITE_CENTRE_CROP && !is_wider) size.y = size.x * height / width;
  if (p->fit == TWITE_LETTERBOX) {
    if (is_wider) view.height = (int)fmax(rint(size.y / size.x * width), 1);
    if (!is_wider) view.width = (int)fmax(rint(size.x / size.y * height), 1);
    view.left = (width - view.width) / 2;
    view.top = (height - view.height) / 2;
  }
  const tw_point along = direction(p->crop.angle);
  const tw_point step = {size.x / view.width, size.y / view.height};
  view.map =
      (tw_map){centre, {along.x * step.x, along.y * step.x}, {-along.y * step.y, along.x * step.y}};
  view.map.origin = tw_map_point(&view.map, view.width / -2.0, view.height / -2.0);
  return view;
}

// Undoes the mirror and the rotation, for a point in a picture of this upright size. For a step the
// size is 0.
static tw_point as_stored(const twite_picture *p, tw_point at, tw_point size) {
  if (p->mirror) at.x = size.x - at.x;
  switch (p->rotation) {
  case 90: return (tw_point){at.y, size.x - at.x};
  case 180: return (tw_point){size.x - at.x, size.y - at.y};
  case 270: return (tw_point){size.y - at.y, at.x};
  default: return at;
  }
}

// Of `*count` pixels that go from `start` by `step`, keeps those whose centres are from 0 to
// `limit`, and tells how many it dropped before them.
static int keep_inside(double start, double step, size_t limit, int *count) {
  const double at_zero = -start / step - 0.5, at_limit = ((double)limit - start) / step - 0.5;
  const double first = fmin(fmax(ceil(fmin(at_zero, at_limit)), 0), *count);
  *count = (int)(fmax(fmin(floor(fmax(at_zero, at_limit)) + 1, *count), first) - first);
  return (int)first;
}

tw_view tw_stored_view(const twite_picture *p, int width, int height) {
  if (!TW_TAKES_FRAMES) {
    const tw_map map = {.right.x = (double)p->width / width, .down.y = (double)p->height / height};
    return (tw_view){0, 0, width, height, map};
  }
  tw_view view = tw_upright_view(p, width, height);
  const tw_map map = {as_stored(p, view.map.origin, tw_upright_size(p)),
                      as_stored(p, view.map.right, (tw_point){0}),
                      as_stored(p, view.map.down, (tw_point){0})};
  view.map = map;
  if (tw_is_slanted(&map)) return view;
  const int left = map.right.x ? keep_inside(map.origin.x, map.right.x, p->width, &view.width)
                               : keep_inside(map.origin.y, map.right.y, p->height, &view.width);
  const int top = map.right.x ? keep_inside(map.origin.y, map.down.y, p->height, &view.height)
                              : keep_inside(map.origin.x, map.down.x, p->width, &view.height);
  view.left += left;
  view.top += top;
  view.map.origin = tw_map_point(&map, left, top);
  return view;
}
