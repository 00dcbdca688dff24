// Gives a model a picture and reads its labels, as `twite run` does. Link twite_media, then twite
// and libzip. The conventions are those of twite.h.
#ifndef TWITE_MEDIA_H
#define TWITE_MEDIA_H

#include <twite/twite.h>

#ifdef __cplusplus
extern "C" {
#endif

// The bytes of a pixel, in memory order. Alpha is ignored.
typedef enum twite_pixel_format {
  TWITE_GREY = 1,
  TWITE_RGB = 2,
  TWITE_BGR = 3,
  TWITE_RGBA = 4,
  TWITE_BGRA = 5,
} twite_pixel_format;

// Start from {.size = sizeof picture}; from `stride` on, zero is every field's default.
typedef struct twite_picture {
  size_t size;
  const void *pixels;
  twite_pixel_format format;
  size_t width, height;
  size_t stride; // Bytes from one row to the next. By default there is no gap.
  // The model gets (byte − mean) / std in each of its channels, quantised if its input is. With
  // every `std` zero, uint8 gets the bytes, int8 byte − 128, and other types byte / 255, or the
  // bytes if they are plain integers.
  float mean[3], std[3];
  bool model_is_bgr; // It takes blue first.
} twite_picture;

// Resizes the whole picture with a bilinear filter that averages when it shrinks, and writes it to
// an input of 1 or 3 channels, first or last. A free height or width becomes the picture's.
TWITE_API twite_status twite_session_set_picture(twite_session *session, size_t index,
                                                 const twite_picture *picture, twite_error *error);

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
