#include "prepare.h"

#include <stdlib.h>
#include <string.h>

#include "attachments.h"
#include "failure.h"
#include "reading.h"
#include "text.h"

// One input, and the file that it is to be made from.
typedef struct input_source {
  const request *asked;
  twite_session *session;
  size_t index; // In the session.
  const twite_tensor *input;
  const char *path;
  const asked_shape *shape;
  twite_tensor_metadata metadata;
} input_source;

static bool refuse(const input_source *source, const char *reason) {
  return fail("input \"%s\" is %s, and cannot take %s: %s", twite_tensor_name(source->input),
              describe_declared(source->input).text, source->path, reason);
}

static void describe_channels(char *text, size_t size, const float *values) {
  if (values[0] == values[1] && values[0] == values[2])
    snprintf(text, size, "%g", values[0]);
  else
    snprintf(text, size, "[%g, %g, %g]", values[0], values[1], values[2]);
}

static void tell_picture(const input_source *source, const twite_picture *p, tw_picture_axes axes) {
  const twite_type type = twite_tensor_type(source->input);
  char mean[64], std[64], values[256];
  describe_channels(mean, sizeof mean, p->mean);
  describe_channels(std, sizeof std, p->std);
  if (p->std[0])
    snprintf(values, sizeof values, "(byte - %s) / %s%s, from %s", mean, std,
             twite_tensor_quantization(source->input, NULL, NULL, NULL) ? ", quantised" : "",
             source->asked->std[0] ? "the flags" : "the metadata");
  else
    snprintf(values, sizeof values, "%s, assumed (--mean and --std change that)",
             type == TWITE_I8                                         ? "byte - 128"
             : type == TWITE_U8 || tw_is_plain_integer(source->input) ? "the bytes"
                                                                      : "byte / 255");
  fail("note: input \"%s\": %s, resized bilinearly to %s, %s; %s", twite_tensor_name(source->input),
       p->fit == TWITE_CENTRE_CROP ? "the picture's centre"
       : p->fit == TWITE_LETTERBOX ? "the picture between black bars"
                                   : "the whole picture",
       describe_tensor(twite_session_input(source->session, source->index)).text,
       axes.channels == 1 ? "grey"
       : p->model_is_bgr  ? "BGR"
                          : "RGB",
       values);
}

static bool give_picture(const input_source *source, sources *from) {
  photo read;
  if (!photo_read(source->path, &read)) return false;
  const request *asked = source->asked;
  twite_picture picture = {sizeof picture,   read.rgb,    TWITE_RGB,
                           read.width,       read.height, .model_is_bgr = asked->bgr,
                           .fit = asked->fit};
  memcpy(picture.mean, asked->mean, sizeof picture.mean);
  memcpy(picture.std, asked->std, sizeof picture.std);
  size_t signature;
  const twite_model *model = twite_session_model(source->session, &signature);
  const char *fault = tw_default_normalisation(model, signature, source->index, &picture);
  if (fault) fail("warning: %s", fault);
  twite_error error;
  tw_picture_axes axes = {0};
  const twite_tensor *input = twite_session_input(source->session, source->index);
  const int64_t *shape = source->shape->rank ? source->shape->dims : NULL;
  const bool given = !tw_set_picture(source->session, source->index, &picture, shape, &error);
  tw_find_picture_axes(input, &axes);
  if (given && !from->quiet) tell_picture(source, &picture, axes);
  if (from->picture.rgb) {
    free(read.rgb);
  } else {
    from->picture = read;
    from->given = picture;
    from->input = input;
    from->planar = axes.planar;
  }
  return given || refuse(source, error.message);
}

// The one fixed axis that is longer than 1, or else the last free one.
static bool find_time_axis(const twite_tensor *input, size_t *time) {
  size_t long_axes = 0;
  *time = SIZE_MAX;
  for (size_t axis = 0; axis < twite_tensor_rank(input); axis++) {
    const bool is_free = twite_tensor_dim_is_free(input, axis);
    const bool is_long = !is_free && twite_tensor_dims(input)[axis] != 1;
    if (is_long || (is_free && !long_axes)) *time = axis;
    long_axes += is_long;
  }
  return long_axes < 2 && *time != SIZE_MAX;
}

static bool give_samples(const input_source *source, size_t time, waveform *wave) {
  const size_t rank = twite_tensor_rank(source->input);
  int64_t dims[TWITE_MAX_RANK];
  for (size_t axis = 0; axis < rank; axis++) dims[axis] = axis == time ? (int64_t)wave->count : 1;
  if (tw_is_plain_integer(source->input))
    for (size_t i = 0; i < wave->count; i++) wave->samples[i] *= 32768;
  twite_error error;
  return (!twite_session_resize_input(source->session, source->index, dims, rank, &error) &&
          !twite_session_set_input_floats(source->session, source->index, wave->samples,
                                          wave->count, &error)) ||
         refuse(source, error.message);
}

static bool give_sound(const input_source *source, const sources *from) {
  const twite_type type = twite_tensor_type(source->input);
  size_t time;
  if (!find_time_axis(source->input, &time) || type == TWITE_I8 || type == TWITE_U8)
    return refuse(source,
                  "it is not a waveform; features, such as a spectrogram, go in an .npy file");
  const size_t count = source->shape->rank ? (size_t)source->shape->dims[time]
                       : twite_tensor_dim_is_free(source->input, time)
                           ? 0
                           : (size_t)twite_tensor_dims(source->input)[time];
  const int rate =
      source->asked->sample_rate ? source->asked->sample_rate : source->metadata.sample_rate;
  waveform wave = {0};
  const bool given =
      sound_read(source->path, rate, count, &wave) && give_samples(source, time, &wave);
  if (given && !from->quiet)
    fail("note: input \"%s\": %s %zu samples%s, mono, with full scale at %s; %d Hz, %s",
         twite_tensor_name(source->input), count ? "the first" : "all", wave.count,
         count ? ", padded with silence if need be" : "",
         tw_is_plain_integer(source->input) ? "32768" : "1", wave.rate,
         source->asked->sample_rate ? "from the flags"
         : rate > 0                 ? "from the metadata"
                                    : "the file's own, assumed (--sample-rate changes that)");
  free(wave.samples);
  return given;
}

static bool give_bytes(const input_source *source) {
  const size_t wanted = twite_tensor_bytes(twite_session_input(source->session, source->index));
  size_t size;
  char reason[64], *bytes = read_file(source->path, wanted, &size);
  if (!bytes) return false;
  for (size_t i = 0; twite_tensor_type(source->input) == TWITE_BOOL && i < size; i++)
    bytes[i] = (char)(bytes[i] != 0);
  snprintf(reason, sizeof reason, "it needs exactly %zu bytes", wanted);
  const bool given =
      size == wanted && !twite_session_set_input(source->session, source->index, bytes, size, NULL);
  free(bytes);
  return given || refuse(source, reason);
}

static void read_sample_rate(const runner *model, size_t index, input_source *source) {
  double rate;
  if (numbers_in_property(model, key_of(false, index, "sample_rate"), &rate, 1) && rate >= 1 &&
      rate <= INT32_MAX)
    source->metadata.sample_rate = (int32_t)rate;
}

bool prepare_input(runner *model, const request *asked, size_t index, const planned_input *planned,
                   sources *from) {
  input_source source = {asked, .input = runner_end(model, false, index), .path = planned->path,
                         .shape = &planned->shape};
  source.session = runner_input_session(model, index, &source.index);
  if (planned->kind == RAW_FILE) return give_bytes(&source);
  warn_of_damaged_metadata(model);
  source.metadata = *runner_tensor_metadata(model, model->signature, false, index);
  read_sample_rate(model, index, &source);
  from->has_media = true;
  return planned->kind == PICTURE_FILE ? give_picture(&source, from) : give_sound(&source, from);
}

void box_in_picture(const sources *from, double box[4]) {
  if (!from->picture.rgb || from->given.fit == TWITE_STRETCH) return;
  float pixels[4];
  for (size_t k = 0; k < 4; k++) pixels[k] = (float)box[k];
  if (tw_picture_boxes(&from->given, from->input, twite_tensor_dims(from->input), pixels, 1, NULL))
    return;
  for (size_t k = 0; k < 4; k++)
    box[k] = pixels[k] / (double)(k % 2 ? from->picture.height : from->picture.width);
}
