#include "ops/spatial/resize.h"

#include "base/arith.h"
#include "ops/check.h"
#include "ops/move/move.h"
#include "ops/spatial/resample.h"

// Neighbouring outputs lie `in` / `out` inputs apart.
typedef struct ratio {
  int64_t in, out;
} ratio;

static int32_t inside(double index, int64_t last) {
  return (int32_t)(index < 0 ? 0 : index > (double)last ? (double)last : index);
}

static tw_resize_tap fixed_tap(ratio r, bool half_pixel, int64_t out, int64_t last) {
  const int64_t step = (TW_RESIZE_ONE * r.in + r.out / 2) / r.out;
  const int64_t centre = half_pixel ? step / 2 - TW_RESIZE_ONE / 2 : 0;
  const int64_t at = tw_clamp(out * step + centre, 0, last * TW_RESIZE_ONE);
  const int32_t low = (int32_t)(at / TW_RESIZE_ONE), weight = (int32_t)(at % TW_RESIZE_ONE);
  return (tw_resize_tap){low, low + (weight > 0), .fixed_weight = weight};
}

tw_resize_tap tw_resize_tap_at(const tw_node *node, int axis, int64_t out) {
  const tw_resize_attrs *attrs = node->attrs;
  ratio r = {node->in[0]->shape.dims[axis], node->out[0]->shape.dims[axis]};
  const int64_t last = r.in - 1;
  if (attrs->align_corners && r.out > 1) r = (ratio){r.in - 1, r.out - 1};
  if (attrs->linear && tw_type_in(node->in[0]->type, TW_TYPE(I8) | TW_TYPE(I16)))
    return fixed_tap(r, attrs->half_pixel, out, last);
  const float centre = attrs->half_pixel ? 0.5F : 0;
  const float at = ((float)out + centre) * ((float)r.in / (float)r.out);
  if (!attrs->linear) {
    const int32_t nearest = inside(attrs->align_corners ? roundf(at) : floorf(at), last);
    return (tw_resize_tap){nearest, nearest};
  }
  const float place = at - centre;
  const int32_t low = inside(floorf(place), last);
  return (tw_resize_tap){
      .low = low, .high = inside(ceilf(place), last), .weight = place - (float)low};
}

static twite_status resize_check(const tw_node *node, twite_error *error) {
  const tw_resize_attrs *attrs = node->attrs;
  if (attrs->grid != TW_GRID_IMAGE) return tw_resample_check(node, error);
  if (attrs->linear)
    TW_TRY(tw_need_type(node->in[0], (TW_FLOATS & ~TW_TYPE(F64)) | TW_QUANTIZABLE, error));
  if (attrs->linear && attrs->align_corners && attrs->half_pixel)
    return tw_fail(error, TWITE_INVALID,
                   "aligned corners and half-pixel centres exclude each other");
  TW_TRY(tw_need_type(node->in[1], TW_INDICES, error));
  return tw_check_keeps_type(node, error);
}

static bool is_image(const tw_node *node) {
  return ((const tw_resize_attrs *)node->attrs)->grid == TW_GRID_IMAGE;
}

size_t tw_resize_most_taps(const tw_node *node, int axis) {
  if (!is_image(node)) return tw_resample_most_taps(node, axis);
  return axis == 1 || axis == 2 ? 1 + (size_t)((const tw_resize_attrs *)node->attrs)->linear : 0;
}

void tw_resize_taps(const tw_node *node, int axis, size_t first, size_t count, tw_blend *blends,
                    tw_resample_tap *taps) {
  if (!is_image(node)) {
    tw_resample_taps(node, axis, first, count, blends, taps);
    return;
  }
  const size_t most = tw_resize_most_taps(node, axis);
  for (size_t i = 0; i < count; i++, taps += most) {
    const tw_resize_tap tap = tw_resize_tap_at(node, axis, (int64_t)(first + i));
    const float weight = tap.weight + (float)tap.fixed_weight / TW_RESIZE_ONE; // One of them is 0.
    blends[i] = (tw_blend){most, 1};
    taps[0] = (tw_resample_tap){tap.low, 1 - weight};
    if (most > 1) taps[1] = (tw_resample_tap){tap.high, weight};
  }
}

static twite_status resize_shape(const tw_node *node, twite_error *error) {
  if (!is_image(node)) return tw_resample_shape(node, error);
  TW_TRY(tw_need_rank(node->in[0], 4, error));
  TW_TRY(tw_need_count(node->in[1], 2, error));
  tw_shape shape = node->in[0]->shape;
  for (int axis = 1; axis <= 2; axis++) {
    const int64_t size = tw_int_at(node->in[1], (size_t)axis - 1);
    if (shape.dims[axis] == 0 && size != 0)
      return tw_fail(error, TWITE_INVALID, "an empty axis cannot be stretched");
    shape.dims[axis] = size;
  }
  node->out[0]->shape = shape;
  return TWITE_OK;
}

// `at` holds the corners' places, going down before going across. The order of the float
// operations decides which way a uint8 tie rounds.
static double blend(const tw_tensor *input, const size_t at[4], tw_resize_tap y, tw_resize_tap x) {
  if (tw_type_in(input->type, TW_TYPE(I8) | TW_TYPE(I16))) {
    int64_t sum = 0;
    for (int k = 0; k < 4; k++)
      sum += tw_int_at(input, at[k]) * (k & 1 ? y.fixed_weight : TW_RESIZE_ONE - y.fixed_weight) *
             (k & 2 ? x.fixed_weight : TW_RESIZE_ONE - x.fixed_weight);
    return round((double)sum / (TW_RESIZE_ONE * TW_RESIZE_ONE));
  }
  float sum = 0;
  for (int k = 0; k < 4; k++)
    sum += (float)tw_float_at(input, at[k]) * (k & 1 ? y.weight : 1 - y.weight) *
           (k & 2 ? x.weight : 1 - x.weight);
  return input->type == TWITE_U8 ? sum + 0.5F : sum;
}

static twite_status resize_reference(const tw_node *node, twite_error *error) {
  if (!is_image(node)) return tw_resample_reference(node, error);
  const tw_resize_attrs *attrs = node->attrs;
  const tw_tensor *input = node->in[0], *output = node->out[0];
  const int64_t *in = input->shape.dims, *out = output->shape.dims, channels = in[3];
  for (int64_t row = 0; row < out[0] * out[1]; row++) {
    const tw_resize_tap y = tw_resize_tap_at(node, 1, row % out[1]);
    for (int64_t column = 0; column < out[2]; column++) {
      const tw_resize_tap x = tw_resize_tap_at(node, 2, column);
      const size_t to = (size_t)((row * out[2] + column) * channels);
      size_t at[4];
      for (int k = 0; k < 4; k++) {
        const int64_t line = row / out[1] * in[1] + (k & 1 ? y.high : y.low);
        at[k] = (size_t)((line * in[2] + (k & 2 ? x.high : x.low)) * channels);
      }
      if (!attrs->linear) tw_copy_elements(output, to, input, at[0], (size_t)channels);
      for (size_t c = 0; attrs->linear && c < (size_t)channels; c++)
        tw_set_float(output, to + c,
                     blend(input, (size_t[]){at[0] + c, at[1] + c, at[2] + c, at[3] + c}, y, x));
    }
  }
  return TWITE_OK;
}

static double resize_work(const tw_node *node) {
  return is_image(node) ? 0 : tw_resample_work(node);
}

TW_FIELDS(
    resize_fields,
    TW_CHOICE(tw_resize_attrs, "grid", grid,
              "image\0origin\0ends\0centres\0centres_or_first\0centred\0output_centres\0region\0"),
    TW_FIELD(tw_resize_attrs, linear), TW_FIELD(tw_resize_attrs, align_corners),
    TW_FIELD(tw_resize_attrs, half_pixel), TW_FIELD(tw_resize_attrs, axes),
    TW_CHOICE(tw_resize_attrs, "nearest", nearest,
              "half_down\0half_up\0floor\0ceiling\0floor_to_grow\0"),
    TW_CHOICE(tw_resize_attrs, "aspect", aspect, "stretch\0fit_inside\0cover\0"),
    TW_FIELD(tw_resize_attrs, cubic), TW_FIELD(tw_resize_attrs, antialias),
    TW_FIELD(tw_resize_attrs, drops_outside), TW_FIELD(tw_resize_attrs, cubic_slope),
    TW_FIELD(tw_resize_attrs, outside), TW_FIELD(tw_resize_attrs, float_places));

const tw_op tw_op_resize = {.name = "Resize",
                            .attrs_size = sizeof(tw_resize_attrs),
                            .inputs = 2,
                            .max_inputs = 3,
                            .outputs = 1,
                            .types = TW_ORDINARY,
                            .shape_inputs = TW_INPUT(1),
                            .check = resize_check,
                            .shape = resize_shape,
                            .reference = resize_reference,
                            .work = resize_work,
                            .flags = TW_OP_STEADY,
                            .fields = resize_fields};
