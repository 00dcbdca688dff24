// Nearest and linear resampling. The host works out each output's taps, in double where the
// operator asks for that.
#include "lower.h"

#include <math.h>
#include <stdlib.h>

enum grid { IMAGE, ORIGIN, ENDS, CENTRES, CENTRES_OR_FIRST, CENTRED, OUTPUT_CENTRES };
enum rounding { HALF_DOWN, HALF_UP, FLOOR, CEILING, FLOOR_TO_GROW };

static int grid_of(const twite_operation *op) {
  static const char *const grids[] = {
      "image", "origin", "ends", "centres", "centres_or_first", "centred", "output_centres", NULL};
  return gpu_word(op, "grid", grids);
}

static int rounding_of(const twite_operation *op) {
  static const char *const roundings[] = {"half_down", "half_up",       "floor",
                                          "ceiling",   "floor_to_grow", NULL};
  return gpu_word(op, "nearest", roundings);
}

bool gpu_accepts_resize(const twite_operation *op, twite_error *why) {
  if (grid_of(op) == IMAGE) return true;
  if (grid_of(op) < 0 || rounding_of(op) < 0 || !twite_word_is(op, "aspect", "stretch"))
    return delegate_refuse(why, "the kernel lacks this grid, rounding or aspect");
  return op->inputs[1]->kind != TWITE_COMPUTED ||
         delegate_refuse(why, "the sizes or scales are known only in the run");
}

// A step of the output is `from` / `to` steps of the input.
typedef struct ruler {
  int in, out;
  double from, to;
} ruler;

static ruler ruler_of(const twite_operation *op, size_t axis) {
  const twite_value *in = op->inputs[0], *amounts = op->inputs[1];
  const int64_t from = in->dims[axis], to = op->outputs[0]->dims[axis];
  ruler r = {(int)from, (int)to, (double)from, (double)to};
  // A list that names only axis 0 is left out, as one that names all may be.
  const bool listed = amounts->elements != in->rank || twite_find_attribute(op, "axes");
  for (size_t i = 0; amounts->type == TWITE_F32 && i < amounts->elements; i++) {
    if ((listed ? gpu_axis((int64_t)twite_number(op, "axes", i), in->rank) : i) != axis) continue;
    r.from = 1;
    r.to = ((const float *)amounts->data)[i];
  }
  return r;
}

static int inside(double index, const ruler *r) { return (int)fmin(fmax(index, 0), r->in - 1); }

static gpu_tap image_tap(const twite_operation *op, const ruler *r, int index) {
  const bool corners = gpu_whole(op, "align_corners");
  const int less = corners && r->out > 1;
  const float centre = gpu_whole(op, "half_pixel") ? 0.5F : 0;
  const float at = ((float)index + centre) * ((float)(r->in - less) / (float)(r->out - less));
  if (!gpu_whole(op, "linear")) return (gpu_tap){inside(corners ? roundf(at) : floorf(at), r)};
  const int low = inside(floorf(at - centre), r), high = inside(ceilf(at - centre), r);
  return (gpu_tap){low, high, low == high ? 0 : at - centre - (float)low};
}

static double place_of(enum grid grid, const ruler *r, double index) {
  const double centre = (index + 0.5) * r->from / r->to - 0.5;
  if (grid == ORIGIN) return index * r->from / r->to;
  if (r->out == 1 && (grid == ENDS || grid == CENTRES_OR_FIRST)) return 0;
  if (grid == ENDS) return index * (r->in - 1) / (r->out - 1);
  if (grid == CENTRED) return centre + (r->in - r->out * r->from / r->to) / 2;
  return grid == OUTPUT_CENTRES ? centre + 0.5 : centre;
}

static float float_place_of(enum grid grid, const ruler *r, int index) {
  const int less = grid == ENDS;
  if (r->in == less || r->out == less) return 0;
  const float centre = grid == CENTRES ? 0.5F : 0;
  return ((float)index + centre) / ((float)(r->out - less) / (float)(r->in - less)) - centre;
}

static bool is_untouched(const ruler *r) { return r->in == r->out && r->from == r->to; }

static gpu_tap tap_at(const twite_operation *op, const ruler *r, int index) {
  if (is_untouched(r)) return (gpu_tap){index};
  if (grid_of(op) == IMAGE) return image_tap(op, r, index);
  const double exact = gpu_whole(op, "float_places") ? float_place_of(grid_of(op), r, index)
                                                     : place_of(grid_of(op), r, index);
  const double place = fmin(fmax(exact, 0), r->in - 1);
  if (gpu_whole(op, "linear"))
    return (gpu_tap){(int)place, (int)ceil(place), (float)(place - floor(place))};
  const double x = (float)place;
  switch (rounding_of(op)) {
  case HALF_DOWN: return (gpu_tap){inside(ceil(x - 0.5), r)};
  case HALF_UP: return (gpu_tap){inside(floor(x + 0.5), r)};
  case FLOOR: return (gpu_tap){inside(floor(x), r)};
  case CEILING: return (gpu_tap){inside(ceil(x), r)};
  default: return (gpu_tap){inside(r->to >= r->from ? floor(x) : ceil(x), r)};
  }
}

// Resizes the middle axes of [outer, y, x, channels].
static gpu_buffer resize_plane(gpu_lowering *l, const twite_operation *op, gpu_buffer in,
                               size_t outer, ruler y, ruler x, size_t channels) {
  const size_t pixels = outer * (size_t)y.out * (size_t)x.out;
  const gpu_buffer out = gpu_plan_tensor(l->plan, pixels * channels);
  const size_t bytes = (size_t)(y.out + x.out) * sizeof(gpu_tap);
  gpu_tap *taps = l->plan->status ? NULL : malloc(bytes);
  if (!taps) {
    gpu_plan_fail(l->plan, TWITE_NO_MEMORY, "the host is out of memory");
    return 0;
  }
  for (int i = 0; i < y.out; i++) taps[i] = tap_at(op, &y, i);
  for (int i = 0; i < x.out; i++) taps[y.out + i] = tap_at(op, &x, i);
  const size_t threads = pixels * gpu_tiles(channels, 4);
  const gpu_window_arguments p = {
      .y = {y.in, y.out}, .x = {x.in, x.out}, .threads = (int)threads, .channels = (int)channels};
  gpu_plan_launch(l->plan, gpu_kernel_resize, gpu_groups_for(l->plan, threads),
                  (gpu_operands){in, gpu_table(l, taps, bytes), [GPU_OUTPUT] = out}, &p, sizeof p);
  free(taps);
  return out;
}

// Two adjacent axes at a time, so that an image takes one pass in either layout.
void gpu_lower_resize(gpu_lowering *l, const twite_operation *op, int kind) {
  (void)kind;
  const twite_value *in = op->inputs[0], *out = op->outputs[0];
  gpu_buffer buffer = gpu_read(l, in);
  for (size_t axis = 0; axis < in->rank && !l->plan->status; axis++) {
    const ruler y = ruler_of(op, axis);
    if (is_untouched(&y)) continue;
    const size_t outer = gpu_extent(out, 0, axis);
    const ruler x = axis + 1 < in->rank ? ruler_of(op, ++axis) : (ruler){1, 1, 1, 1};
    buffer = resize_plane(l, op, buffer, outer, y, x, (size_t)gpu_stride(in, axis));
  }
  gpu_assign(l, out, buffer);
}
