// A pixel buffer, resized, laid out and normalised for an input.
#include <math.h>
#include <stdlib.h>

#include "../common/failure.h"
#include "media.h"

enum { MOST_PIXELS = 1 << 27, LONGEST_SIDE = 1 << 16 };

static const struct {
  size_t bytes, red, green, blue;
} formats[] = {[TWITE_GREY] = {1, 0, 0, 0},
               [TWITE_RGB] = {3, 0, 1, 2},
               [TWITE_BGR] = {3, 2, 1, 0},
               [TWITE_RGBA] = {4, 0, 1, 2},
               [TWITE_BGRA] = {4, 2, 1, 0}};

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

static bool is_in_range(uint64_t width, uint64_t height) {
  return width && height && width <= LONGEST_SIDE && height <= LONGEST_SIDE &&
         width * height <= MOST_PIXELS;
}

static bool normalises(const twite_picture *p) { return p->std[0] || p->std[1] || p->std[2]; }

static twite_status check(const twite_picture *p, size_t channels, twite_error *error) {
  if (!p || p->size < sizeof *p || !p->pixels || p->format < TWITE_GREY || p->format > TWITE_BGRA)
    return FAIL(TWITE_INVALID, "a picture needs its size, pixels and format set");
  if (!is_in_range(p->width, p->height))
    return FAIL(TWITE_INVALID, "a picture of %zu×%zu is empty or too large", p->width, p->height);
  if (p->stride &&
      (p->stride < p->width * formats[p->format].bytes || p->stride > SIZE_MAX / p->height))
    return FAIL(TWITE_INVALID, "a stride of %zu bytes does not fit rows of %zu pixels", p->stride,
                p->width);
  for (size_t c = 0; c < channels; c++)
    if (!isfinite(p->mean[c]) || !isfinite(p->std[c]) ||
        (!p->std[c] && (normalises(p) || p->mean[c])))
      return FAIL(TWITE_INVALID, "channel %zu needs a finite mean, and a std that is not 0", c);
  return TWITE_OK;
}

static float channel_of(const twite_picture *p, const uint8_t *pixel, size_t c, size_t channels) {
  const float rgb[] = {pixel[formats[p->format].red], pixel[formats[p->format].green],
                       pixel[formats[p->format].blue]};
  if (channels == 3) return rgb[p->model_is_bgr ? 2 - c : c];
  return roundf(0.299F * rgb[0] + 0.587F * rgb[1] + 0.114F * rgb[2]); // ITU-R BT.601.
}

static twite_status write_pixels(twite_session *session, size_t index, const twite_picture *p,
                                 const uint8_t *pixels, size_t count, tw_picture_axes axes,
                                 twite_error *error) {
  const twite_tensor *input = twite_session_input(session, index);
  const twite_type type = twite_tensor_type(input);
  const bool is_bytes = type == TWITE_U8 || type == TWITE_I8;
  const bool stored = !normalises(p) && (is_bytes || tw_is_plain_integer(input));
  float *reals = calloc(count * axes.channels, sizeof *reals);
  if (!reals) return NO_MEMORY();
  for (size_t c = 0; c < axes.channels; c++) {
    const float mean = stored && type == TWITE_I8 ? 128 : p->mean[c];
    const float std = stored ? 1 : normalises(p) ? p->std[c] : 255;
    for (size_t i = 0; i < count; i++)
      reals[axes.planar ? c * count + i : i * axes.channels + c] =
          (channel_of(p, pixels + i * formats[p->format].bytes, c, axes.channels) - mean) / std;
  }
  twite_status status = TWITE_OK;
  if (stored && is_bytes) { // Whatever the scale is.
    uint8_t *bytes = twite_session_input_data(session, index);
    for (size_t i = 0; i < count * axes.channels; i++) bytes[i] = (uint8_t)(int)reals[i];
  } else {
    status = twite_session_set_input_floats(session, index, reals, count * axes.channels, error);
  }
  free(reals);
  return status;
}

twite_status twite_session_set_picture(twite_session *session, size_t index,
                                       const twite_picture *picture, twite_error *error) {
  const twite_tensor *input = twite_session_input(session, index);
  tw_picture_axes axes;
  if (!input) return FAIL(TWITE_INVALID, "there is no input %zu", index);
  if (!tw_find_picture_axes(input, &axes))
    return FAIL(TWITE_INVALID, "its shape is not one picture's, of 1 or 3 channels");
  TRY(check(picture, axes.channels, error));

  const size_t rank = twite_tensor_rank(input);
  int64_t dims[TWITE_MAX_RANK] = {0};
  for (size_t axis = 0; axis < rank; axis++)
    dims[axis] = !twite_tensor_dim_is_free(input, axis) ? twite_tensor_dims(input)[axis]
                 : axis == axes.height                  ? (int64_t)picture->height
                 : axis == axes.width                   ? (int64_t)picture->width
                                                        : 1;
  if (!is_in_range((uint64_t)dims[axes.width], (uint64_t)dims[axes.height]))
    return FAIL(TWITE_LIMIT, "the input is empty, or too large for a picture");
  TRY(twite_session_resize_input(session, index, dims, rank, error));

  const size_t width = (size_t)dims[axes.width], height = (size_t)dims[axes.height];
  const size_t bytes = formats[picture->format].bytes;
  uint8_t *resized = tw_resize_pixels(picture, bytes, width, height);
  const twite_status status =
      resized ? write_pixels(session, index, picture, resized, width * height, axes, error)
              : NO_MEMORY();
  free(resized);
  return status;
}
