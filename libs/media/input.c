// A model's input as the memory for a picture, and the way back from it.
#include <math.h>
#include <stdlib.h>

#include "../common/failure.h"
#include "job.h"

bool tw_is_plain_integer(const twite_tensor *tensor) {
  return twite_tensor_type(tensor) >= TWITE_I4 && twite_tensor_type(tensor) <= TWITE_BOOL &&
         !twite_tensor_quantization(tensor, NULL, NULL, NULL);
}

static bool has_extent(const twite_tensor *tensor, size_t axis, int64_t extent) {
  return !twite_tensor_dim_is_free(tensor, axis) && twite_tensor_dims(tensor)[axis] == extent;
}

bool tw_find_picture_axes(const twite_tensor *tensor, tw_picture_axes *axes) {
  const size_t rank = twite_tensor_rank(tensor);
  if (rank < 2 || rank > 4) return false;
  if (rank == 4 && !twite_tensor_dim_is_free(tensor, 0) && !has_extent(tensor, 0, 1)) return false;
  if (rank == 2) { // A batch of vectors is not a picture.
    *axes = (tw_picture_axes){0, 1, 1};
    return !twite_tensor_dim_is_free(tensor, 0) && twite_tensor_dims(tensor)[0] > 1;
  }
  for (size_t channels = 3; channels; channels = channels == 3) {
    *axes = (tw_picture_axes){rank - 3, rank - 2, channels};
    if (has_extent(tensor, rank - 1, (int64_t)channels)) return true;
    *axes = (tw_picture_axes){rank - 2, rank - 1, channels, true};
    if (has_extent(tensor, rank - 3, (int64_t)channels)) return true;
  }
  return rank == 3 && twite_tensor_dim_is_free(tensor, 0); // A batch of grey pictures.
}

// False if the scales differ along another axis than the channels.
static bool read_scales(const twite_tensor *input, tw_picture_axes axes,
                        tw_picture_tensor *tensor) {
  const float *scales;
  const int32_t *zero_points;
  size_t axis;
  const size_t count = twite_tensor_quantization(input, &scales, &zero_points, &axis);
  if (count > 1 && (count != axes.channels || axis == axes.height || axis == axes.width))
    return false;
  for (size_t c = 0; count && c < axes.channels; c++) {
    tensor->scales[c] = scales[c % count];
    tensor->zero_points[c] = zero_points[c % count];
  }
  return true;
}

static int64_t whole_pixels(float length) { return length < 1 ? 1 : (int64_t)(length + 0.5); }

static twite_status describe(const twite_tensor *input, const twite_picture *picture,
                             const int64_t *shape, int64_t dims[TWITE_MAX_RANK],
                             tw_picture_tensor *tensor, twite_error *error) {
  tw_picture_axes axes;
  if (!input || !tw_find_picture_axes(input, &axes))
    return FAIL(TWITE_INVALID, "its shape is not one picture's, of 1 or 3 channels");
  twite_picture p;
  TRY(tw_read_picture(picture, &p, error));
  for (size_t axis = 0; axis < TWITE_MAX_RANK; axis++)
    dims[axis] = axis >= twite_tensor_rank(input)         ? 0
                 : !twite_tensor_dim_is_free(input, axis) ? twite_tensor_dims(input)[axis]
                 : shape && (axis == axes.height || axis == axes.width) ? shape[axis]
                 : axis == axes.height ? whole_pixels(p.crop.height)
                 : axis == axes.width  ? whole_pixels(p.crop.width)
                                       : 1;
  if (!tw_is_picture_size((uint64_t)dims[axes.width], (uint64_t)dims[axes.height]))
    return FAIL(TWITE_LIMIT, "the input is empty, or too large for a picture");
  *tensor = (tw_picture_tensor){.width = (size_t)dims[axes.width],
                                .height = (size_t)dims[axes.height],
                                .channels = axes.channels,
                                .planar = axes.planar};
  if (tw_picture_writes(twite_tensor_type(input)) &&
      (!TW_TAKES_FRAMES || read_scales(input, axes, tensor)))
    tensor->type = twite_tensor_type(input);
  return TWITE_OK;
}

twite_status tw_describe_picture_input(const twite_tensor *input, const twite_picture *picture,
                                       int64_t dims[TWITE_MAX_RANK], tw_picture_tensor *tensor,
                                       twite_error *error) {
  return describe(input, picture, NULL, dims, tensor, error);
}

// For the rare inputs whose elements only the core can write, such as those of 4 bits.
static twite_status set_through_floats(twite_session *session, size_t index, tw_picture_job *job,
                                       twite_error *error) {
  const size_t count = job->tensor.width * job->tensor.height * job->tensor.channels;
  float *reals = calloc(count, sizeof *reals);
  if (!reals) return NO_MEMORY();
  job->tensor.data = reals;
  tw_run_picture_job(job);
  const twite_status status = twite_session_set_input_floats(session, index, reals, count, error);
  free(reals);
  return status;
}

twite_status tw_set_picture(twite_session *session, size_t index, const twite_picture *picture,
                            const int64_t *shape, twite_error *error) {
  const twite_tensor *input = twite_session_input(session, index);
  if (!input) return FAIL(TWITE_INVALID, "there is no input %zu", index);
  int64_t dims[TWITE_MAX_RANK];
  tw_picture_tensor tensor;
  twite_picture p;
  TRY(describe(input, picture, shape, dims, &tensor, error));
  TRY(tw_read_picture(picture, &p, error));
  size_t signature;
  const twite_model *model = twite_session_model(session, &signature);
  tw_default_normalisation(model, signature, index, &p);
  tensor.isa = twite_model_isa(model);
  const bool is_rare = !tensor.type || (!TW_TAKES_FRAMES && tw_needs_table(&p, tensor.type));
  if (is_rare) tensor.type = TWITE_F32;
  if (is_rare && tw_is_plain_integer(input) && !p.std[0] && !p.mean[0])
    p.std[0] = p.std[1] = p.std[2] = 1;
  tw_picture_job job;
  TRY(tw_plan_picture(&p, &tensor, &job, error)); // A picture that is refused changes nothing.

  TRY(twite_session_resize_input(session, index, dims, twite_tensor_rank(input), error));
  if (is_rare) return set_through_floats(session, index, &job, error);
  // Setting the input to itself copies nothing, and ends its being fed back.
  TRY(twite_session_set_input(session, index, twite_session_input_data(session, index),
                              twite_tensor_bytes(input), error));
  job.tensor.data = twite_session_input_data(session, index);
  tw_run_picture_job(&job);
  return TWITE_OK;
}

twite_status twite_session_set_picture(twite_session *session, size_t index,
                                       const twite_picture *picture, twite_error *error) {
  return tw_set_picture(session, index, picture, NULL, error);
}

// From shares of the input to pixels of the upright picture, whose size it also gives.
static twite_status find_way_back(const twite_picture *picture, const twite_tensor *input,
                                  const int64_t *shape, tw_map *back, tw_point *size,
                                  twite_error *error) {
  int64_t dims[TWITE_MAX_RANK];
  tw_picture_tensor tensor;
  twite_picture p;
  TRY(describe(input, picture, shape, dims, &tensor, error));
  TRY(tw_read_picture(picture, &p, error));
  const int width = (int)tensor.width, height = (int)tensor.height;
  const tw_view view = tw_upright_view(&p, width, height);
  *back = (tw_map){tw_map_point(&view.map, -view.left, -view.top),
                   {view.map.right.x * width, view.map.right.y * width},
                   {view.map.down.x * height, view.map.down.y * height}};
  *size = tw_upright_size(&p);
  return TWITE_OK;
}

twite_status twite_picture_points(const twite_picture *picture, const twite_tensor *input,
                                  float *points, size_t count, twite_error *error) {
  tw_map back;
  tw_point size;
  TRY(find_way_back(picture, input, NULL, &back, &size, error));
  for (; count; count--, points += 2) {
    const tw_point at = tw_map_point(&back, points[0], points[1]);
    points[0] = (float)at.x;
    points[1] = (float)at.y;
  }
  return TWITE_OK;
}

// A NaN stays one.
static float cut_off(double at, double limit) {
  return (float)(at < 0 ? 0 : at > limit ? limit : at);
}

twite_status tw_picture_boxes(const twite_picture *picture, const twite_tensor *input,
                              const int64_t *shape, float *boxes, size_t count,
                              twite_error *error) {
  tw_map back;
  tw_point size;
  TRY(find_way_back(picture, input, shape, &back, &size, error));
  for (; count; count--, boxes += 4) {
    const tw_point half = {((double)boxes[2] - boxes[0]) / 2, ((double)boxes[3] - boxes[1]) / 2};
    const tw_point centre = tw_map_point(&back, boxes[0] + half.x, boxes[1] + half.y);
    const tw_point reach = {fabs(half.x * back.right.x) + fabs(half.y * back.down.x),
                            fabs(half.x * back.right.y) + fabs(half.y * back.down.y)};
    boxes[0] = cut_off(centre.x - reach.x, size.x);
    boxes[1] = cut_off(centre.y - reach.y, size.y);
    boxes[2] = cut_off(centre.x + reach.x, size.x);
    boxes[3] = cut_off(centre.y + reach.y, size.y);
  }
  return TWITE_OK;
}

twite_status twite_picture_boxes(const twite_picture *picture, const twite_tensor *input,
                                 float *boxes, size_t count, twite_error *error) {
  return tw_picture_boxes(picture, input, NULL, boxes, count, error);
}
