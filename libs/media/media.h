// What the command and the bindings need of this library beyond twite/media.h.
#pragma once

#include <twite/media.h>

// ---- picture.c: a picture into any memory

// Dense memory for one picture.
typedef struct tw_picture_tensor {
  void *data;      // Aligned for the type.
  twite_type type; // One that tw_picture_writes.
  size_t width, height, channels;
  bool planar; // The channels, of which there are 1 or 3, come first.
  // For integers, real = scale × (stored − zero point) in each channel. Scales of 0 are for none.
  float scales[3];
  int32_t zero_points[3];
  const char *isa; // From twite_model_isa. Null is for the best that the CPU has.
} tw_picture_tensor;

// As twite_session_set_picture, but with no model to take a normalisation from. It allocates
// nothing, and any number of threads may call it.
twite_status tw_prepare_picture(const twite_picture *picture, const tw_picture_tensor *tensor,
                                twite_error *error);

// Checks a caller's picture, of any release, and copies it with its defaults filled in.
twite_status tw_read_picture(const twite_picture *given, twite_picture *picture,
                             twite_error *error);

// ---- normalisation.c

// Gives a picture that has no mean and std those of an input, if its model has any. Returns null,
// or why the model's are of no use.
const char *tw_default_normalisation(const twite_model *model, size_t signature, size_t index,
                                     twite_picture *picture);

// ---- values.c

// Floats of 16 bits or more, and integers of 8 or more.
bool tw_picture_writes(twite_type type);

// ---- input.c: a model's input as such memory

// The axes of a tensor that holds one picture.
typedef struct tw_picture_axes {
  size_t height, width, channels; // The last is a count, not an axis.
  bool planar;
} tw_picture_axes;
bool tw_find_picture_axes(const twite_tensor *tensor, tw_picture_axes *axes);

// Gives the shape that an input takes for a picture, and `tensor` but for its data and isa. Its
// type is 0 if tw_prepare_picture cannot write the input's elements.
twite_status tw_describe_picture_input(const twite_tensor *input, const twite_picture *picture,
                                       int64_t dims[TWITE_MAX_RANK], tw_picture_tensor *tensor,
                                       twite_error *error);

// As the public calls, but a free height or width is that of `shape`, unless that is null.
twite_status tw_set_picture(twite_session *session, size_t index, const twite_picture *picture,
                            const int64_t *shape, twite_error *error);
twite_status tw_picture_boxes(const twite_picture *picture, const twite_tensor *input,
                              const int64_t *shape, float *boxes, size_t count, twite_error *error);

// Whether it holds integers with no scale.
bool tw_is_plain_integer(const twite_tensor *tensor);
