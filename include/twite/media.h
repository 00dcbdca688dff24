// Gives a model a picture and reads its labels, as `twite run` does. Link twite_media, then twite
// and libzip. The conventions are those of twite.h.
#ifndef TWITE_MEDIA_H
#define TWITE_MEDIA_H

#include <twite/metadata.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum twite_pixel_format {
  // The bytes of a pixel, in memory order. Alpha is ignored.
  TWITE_GREY = 1,
  TWITE_RGB = 2,
  TWITE_BGR = 3,
  TWITE_RGBA = 4,
  TWITE_BGRA = 5,
  // A plane of Y, with one U and one V for each 2×2 pixels.
  TWITE_NV12 = 6, // U and V take turns in a second plane.
  TWITE_NV21 = 7, // V and U do.
  TWITE_I420 = 8, // Each has a plane.
} twite_pixel_format;

// What Y, U and V mean. Y goes from 16 to 235, or in the full range from 0 to 255.
typedef enum twite_yuv {
  TWITE_BT601 = 0,
  TWITE_BT601_FULL = 1,
  TWITE_BT709 = 2,
  TWITE_BT709_FULL = 3,
} twite_yuv;

// How a picture gets the proportions of an input.
typedef enum twite_fit {
  TWITE_STRETCH = 0,
  TWITE_CENTRE_CROP = 1, // It loses two opposite edges.
  TWITE_LETTERBOX = 2,   // It gains two bars.
} twite_fit;

typedef enum twite_filter {
  TWITE_AVERAGE = 0,  // Bilinear, and wider as it shrinks, so that each pixel counts: Pillow's.
  TWITE_BILINEAR = 1, // Only the four nearest pixels: OpenCV's INTER_LINEAR.
} twite_filter;

// A rectangle, in pixels of the upright picture. It may reach past the edges.
typedef struct twite_crop {
  float left, top, width, height;
  float angle; // Degrees by which it is then turned clockwise about its centre.
} twite_crop;

// Start from {.size = sizeof picture}; from `stride` on, zero is every field's default.
typedef struct twite_picture {
  size_t size;
  const void *pixels;
  twite_pixel_format format;
  size_t width, height;
  size_t stride; // Bytes from one row to the next. By default there is no gap.
  // The model gets (byte − mean) / std in each of its channels, quantised if its input is. With
  // every `std` zero, the numbers are those of the model's metadata. Without any, uint8 gets the
  // bytes, int8 byte − 128, and other types byte / 255, or the bytes if they are plain integers.
  float mean[3], std[3];
  bool model_is_bgr; // It takes blue first.

  // The planes after Y: one for NV12 and NV21, or U and V for I420. By default each follows the
  // last row of the one before, and their stride is in proportion to Y's.
  const void *chroma[2];
  size_t chroma_stride;
  size_t chroma_step; // Bytes from one U or V to the next in I420: 1, or 2 as Android may have it.
  twite_yuv yuv;

  // The picture is upright once it has been turned clockwise by these degrees, a multiple of 90,
  // and then mirrored from left to right.
  int rotation;
  bool mirror;
  twite_crop crop; // By default all of the picture.
  twite_fit fit;
  twite_filter filter;
  uint8_t fill; // The grey of the bars, and of what a crop takes from past the edges.
} twite_picture;

// Converts, turns, crops, resizes and normalises a picture into an input of 1 or 3 channels, first
// or last. A free height or width becomes the crop's. It takes up to 80 kB of stack.
TWITE_API twite_status twite_session_set_picture(twite_session *session, size_t index,
                                                 const twite_picture *picture, twite_error *error);

// The way back: changes `count` points, each an x and a y, from shares of the input's width and
// height to pixels of the upright picture. `input` is the model's or the session's.
TWITE_API twite_status twite_picture_points(const twite_picture *picture, const twite_tensor *input,
                                            float *points, size_t count, twite_error *error);
// Likewise boxes, each a left, top, right and bottom. A box becomes the upright one that encloses
// it, cut off at the picture's edges.
TWITE_API twite_status twite_picture_boxes(const twite_picture *picture, const twite_tensor *input,
                                           float *boxes, size_t count, twite_error *error);

// Unpacks a file, such as an output's `labels_file`, from the archive of twite/metadata.h. `*bytes`
// has a zero byte after its `*size` bytes, and is the caller's to pass to free(). A file of more
// than `limit` bytes gives TWITE_LIMIT, and `*size` then still tells its size.
TWITE_API twite_status twite_model_packed_file(const twite_model *model, const char *name,
                                               size_t limit, char **bytes, size_t *size,
                                               twite_error *error);

#ifdef __cplusplus
}
#endif
#endif
