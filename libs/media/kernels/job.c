// Chooses the kernels for a job.
#include <math.h>

#include "kernels.h"

// From this many columns for each pixel on, a plain bilinear filter is quicker pixel by pixel.
enum { SPARSE = 3 };

static void fill(const tw_picture_job *job, int y, int from, int to) {
  uint8_t run[RUN];
  if (from < to) memset(run, job->fill, sizeof run);
  for (int x = from; x < to; x += RUN)
    TW_ISA(write)(job, x, y, least(RUN, to - x), run, (run_layout){1, 0});
}

static void fill_borders(const tw_picture_job *job) {
  const tw_view *view = &job->view;
  for (int y = 0; y < (int)job->tensor.height; y++) {
    const bool is_beside = y >= view->top && y < view->top + view->height;
    if (is_beside) fill(job, y, 0, view->left);
    fill(job, y, is_beside ? view->left + view->width : 0, (int)job->tensor.width);
  }
}

static void sample_view(const tw_picture_job *job) {
  const tw_view *view = &job->view;
  uint8_t run[RUN_BYTES];
  for (int y = 0; y < view->height; y++) {
    for (int x = 0; x < view->width; x += RUN) {
      const int count = least(RUN, view->width - x);
      TW_ISA(sample)(job, &view->map, x, y, count, run);
      TW_ISA(write)
      (job, view->left + x, view->top + y, count, run, sampled_layout(&job->pixels, count));
    }
  }
}

// Whether each pixel of the view is one of the picture's, in the same order.
static bool is_copy(const tw_picture_job *job) {
  const tw_map *map = &job->view.map;
  const double unit = job->pixels.u ? 2 : 1;
  return map->right.x == 1 && map->down.y == 1 && !fmod(map->origin.x, unit) &&
         !fmod(map->origin.y, unit);
}

static void copy_view(const tw_picture_job *job) {
  const tw_view *view = &job->view;
  const tw_pixels *pixels = &job->pixels;
  const int left = (int)view->map.origin.x, top = (int)view->map.origin.y;
  const int rows = pixels->u ? 2 : 1;
  uint8_t converted[2][RUN_BYTES];
  for (int y = 0; y < view->height; y += rows) {
    const uint8_t *row = pixels->first + (size_t)(top + y) * pixels->stride;
    for (int x = 0; x < view->width; x += RUN) {
      const int count = least(RUN, view->width - x);
      const run_layout layout = pixels->u ? planes_for(count) : (run_layout){pixels->bytes, 1};
      if (pixels->u) TW_ISA(convert_rows)(pixels, left + x, top + y, count, converted);
      for (int i = 0; i < least(rows, view->height - y); i++) {
        const uint8_t *run = pixels->u ? converted[i] : row + (left + x) * pixels->bytes;
        TW_ISA(write)(job, view->left + x, view->top + y + i, count, run, layout);
      }
    }
  }
}

// A length that ends in a half is rounded up, whatever the last bit of the system's sine was.
static int pixels_along(tw_point step, int count) {
  return most(count, (int)(hypot(step.x, step.y) * count + 0.500001));
}

// To be averaged, a slanted view is first sampled as finely as the picture has pixels.
static void run_slanted(const tw_picture_job *job) {
  const tw_view *view = &job->view;
  const tw_point right = view->map.right, down = view->map.down;
  const int width = pixels_along(right, view->width);
  const int height = pixels_along(down, view->height);
  if (!job->averages || (width == view->width && height == view->height)) {
    sample_view(job);
    return;
  }
  const view_axis across = {0, (double)width / view->width, view->width, width};
  const view_axis along = {0, (double)height / view->height, view->height, height};
  const tw_map fine = {view->map.origin,
                       {right.x / across.step, right.y / across.step},
                       {down.x / along.step, down.y / along.step}};
  TW_ISA(resize)(job, &fine, across, along, false);
}

void TW_ISA(run_job)(const tw_picture_job *job) {
  const tw_view *view = &job->view;
  const tw_map *map = &view->map;
  if (TW_TAKES_FRAMES) fill_borders(job);
  if (!view->width || !view->height) return;
  const bool is_turned = TW_TAKES_FRAMES && !map->right.x;
  const view_axis across = {map->origin.x, is_turned ? map->down.x : map->right.x,
                            is_turned ? view->height : view->width, job->pixels.width};
  const view_axis down = {map->origin.y, is_turned ? map->right.y : map->down.y,
                          is_turned ? view->width : view->height, job->pixels.height};
  if (TW_TAKES_FRAMES && tw_is_slanted(map))
    run_slanted(job);
  else if (TW_TAKES_FRAMES && is_copy(job))
    copy_view(job);
  else if (TW_TAKES_FRAMES && !job->averages && !is_turned && job->pixels.bytes > 1)
    TW_ISA(stretch)(job);
  else if (TW_TAKES_FRAMES && !job->averages && fabs(across.step) >= SPARSE)
    sample_view(job);
  else
    TW_ISA(resize)(job, NULL, across, down, is_turned);
}
