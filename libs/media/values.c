// What a tensor holds for each byte of a picture: normalisation, quantisation and its type.
#include <math.h>
#include <twite/half.h>

#include "../common/failure.h"
#include "job.h"

static bool is_integer(twite_type type) { return type >= TWITE_I8 && type <= TWITE_U64; }

bool tw_picture_writes(twite_type type) {
  return is_integer(type) || (type >= TWITE_F32 && type <= TWITE_F64);
}

// Rounds and saturates as twite_session_set_input_floats does.
static uint64_t quantise(float real, const tw_picture_tensor *tensor, size_t channel, size_t size) {
  const bool is_signed = (tensor->type - TWITE_I8) % 2 == 0;
  const uint64_t most = UINT64_MAX >> (64 - 8 * size + is_signed);
  const float scale = tensor->scales[channel];
  const double whole = (double)roundf(scale ? real / scale : real) + tensor->zero_points[channel];
  if (whole >= (double)most) return most;
  if (whole >= 0) return (uint64_t)whole;
  return !is_signed ? 0 : whole > -(double)most - 1 ? (uint64_t)(int64_t)whole : ~most;
}

static uint64_t element_of(float real, const tw_picture_tensor *tensor, size_t channel,
                           size_t size) {
  if (tensor->type == TWITE_F16) return twite_f32_to_f16(real);
  if (tensor->type == TWITE_BF16) return twite_f32_to_bf16(real);
  if (tensor->type != TWITE_F64) return quantise(real, tensor, channel, size);
  const union {
    double real;
    uint64_t bits;
  } wide = {real};
  return wide.bits;
}

// A table of bytes often turns out to add the same number to each.
static void tabulate(const tw_picture_tensor *tensor, tw_values *values) {
  const size_t size = values->size;
  bool only_adds = size == 1;
  for (size_t c = 0; c < tensor->channels; c++) {
    for (int byte = 0; byte < 256; byte++) {
      const uint64_t element =
          element_of(((float)byte - values->means[c]) / values->stds[c], tensor, c, size);
      if (size == 1) values->table.of1[c][byte] = (uint8_t)element;
      if (size == 2) values->table.of2[c][byte] = (uint16_t)element;
      if (size == 4) values->table.of4[c][byte] = (uint32_t)element;
      if (size == 8) values->table.of8[c][byte] = element;
      if (!c && !byte) values->offset = (uint8_t)element;
      only_adds &= (uint8_t)(element - (uint64_t)byte) == values->offset;
    }
  }
  values->method = only_adds ? TW_ADD_OFFSET : TW_LOOK_UP;
}

static bool normalises(const twite_picture *p) { return p->std[0] || p->std[1] || p->std[2]; }

// With no normalisation, 8-bit integers get the bytes whatever their scale is.
bool tw_needs_table(const twite_picture *p, twite_type type) {
  return type != TWITE_F32 && (normalises(p) || (type != TWITE_I8 && type != TWITE_U8));
}

twite_status tw_choose_values(const twite_picture *p, const tw_picture_tensor *tensor,
                              tw_values *values, twite_error *error) {
  const bool is_plain = is_integer(tensor->type) && !tensor->scales[0];
  const bool is_given = normalises(p);
  for (size_t c = 0; c < tensor->channels; c++) {
    const float mean = p->mean[c], std = is_given ? p->std[c] : 255;
    if (!isfinite(mean) || !isfinite(std) || !std || (!is_given && mean))
      return FAIL(TWITE_INVALID, "channel %zu needs a finite mean, and a std that is not 0", c);
    values->means[c] = mean;
    values->stds[c] = is_plain && !is_given ? 1 : std;
  }
  for (size_t i = 3; tensor->channels == 3 && i < sizeof values->means / sizeof(float); i++) {
    values->means[i] = values->means[i - 3];
    values->stds[i] = values->stds[i - 3];
  }
  values->size = twite_type_bits(tensor->type) / 8;
  values->offset = tensor->type == TWITE_I8 ? 128 : 0;
  values->method = tensor->type == TWITE_F32 ? TW_DIVIDE : TW_ADD_OFFSET;
  if (TW_TAKES_FRAMES && tw_needs_table(p, tensor->type)) tabulate(tensor, values);
  return TWITE_OK;
}
