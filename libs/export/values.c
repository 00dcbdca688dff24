// The forms that a value takes in the ONNX graph: stored or real, and in either layout.
#include "writer.h"

#include <stdlib.h>

static bool is_nibbles(const twite_value *value) {
  return value->type == TWITE_I4 || value->type == TWITE_U4;
}

// Wider integers ignore any scale that they carry.
bool is_scaled(const twite_value *value) {
  return value->scale_count && (value->type == TWITE_I8 || value->type == TWITE_U8 ||
                                value->type == TWITE_I16 || is_nibbles(value));
}

size_t place_of(size_t axis, size_t rank, layout order) {
  if (order == AS_IS || rank < 3 || axis == 0) return axis;
  return axis == rank - 1 ? 1 : axis + 1;
}

// The value's axis at each place.
static void order_of(layout order, size_t rank, int64_t axes[TWITE_MAX_RANK]) {
  for (size_t axis = 0; axis < rank; axis++) axes[place_of(axis, rank, order)] = (int64_t)axis;
}

layout layout_of(const writer *w, const twite_value *value) {
  return w->values[value->id].stored[CHANNELS_FIRST].type && !value->data ? CHANNELS_FIRST : AS_IS;
}

static int stored_at(const twite_value *value, size_t index) {
  if (value->type == TWITE_I16) return ((const int16_t *)value->data)[index];
  if (value->type == TWITE_I8) return ((const int8_t *)value->data)[index];
  const uint8_t *bytes = value->data;
  if (value->type == TWITE_U8) return bytes[index];
  const int nibble = bytes[index / 2] >> (index % 2 * 4) & 15;
  return value->type == TWITE_I4 ? (nibble ^ 8) - 8 : nibble;
}

// Nibbles are widened to bytes, and weights in blocks to real floats.
static void copy_element(const twite_value *value, size_t index, unsigned char *to, size_t size) {
  if (value->scale_block) {
    const size_t block = value->scale_count > 1 ? index / value->scale_block : 0;
    const float x =
        (float)(stored_at(value, index) - value->zero_points[block]) * value->scales[block];
    memcpy(to, &x, sizeof x);
  } else if (is_nibbles(value)) {
    *to = (unsigned char)stored_at(value, index);
  } else {
    memcpy(to, (const unsigned char *)value->data + index * size, size);
  }
}

static term arranged_constant(writer *w, const twite_value *value, const int64_t *order,
                              size_t rank) {
  if (value->scale_block && !is_scaled(value)) return refuse(w, "wide integers are in blocks");
  const twite_type type = value->scale_block        ? TWITE_F32
                          : value->type == TWITE_I4 ? TWITE_I8
                          : value->type == TWITE_U4 ? TWITE_U8
                                                    : value->type;
  int64_t dims[TWITE_MAX_RANK] = {0}, index[TWITE_MAX_RANK] = {0};
  size_t strides[TWITE_MAX_RANK] = {0};
  for (size_t i = 0; i < rank; i++) {
    const int64_t axis = order[i] - (int64_t)(rank - value->rank);
    dims[i] = axis < 0 ? 1 : value->dims[axis];
    strides[i] = 1;
    for (int64_t later = axis + 1; axis >= 0 && later < (int64_t)value->rank; later++)
      strides[i] *= (size_t)value->dims[later];
  }
  if (w->is_trial || !value->elements) return constant(w, type, dims, rank, value->data);
  const size_t size = value->scale_block ? sizeof(float) : (value->bytes - 1) / value->elements + 1;
  unsigned char *data = calloc(value->elements, size);
  w->is_out_of_memory |= !data;
  for (size_t to = 0, from = 0; data && to < value->elements; to++) {
    copy_element(value, from, data + to * size, size);
    for (size_t i = rank; i-- > 0; index[i] = 0) {
      from += strides[i];
      if (++index[i] < dims[i]) break;
      from -= strides[i] * (size_t)dims[i];
    }
  }
  const term result = data ? constant(w, type, dims, rank, data) : NONE;
  free(data);
  return result;
}

term stored(writer *w, const twite_value *value, layout order) {
  if (!value) return NONE;
  if (value->rank < 3) order = AS_IS;
  term *made = w->values[value->id].stored;
  if (made[order].type) return made[order];
  int64_t axes[TWITE_MAX_RANK] = {0};
  order_of(order, value->rank, axes);
  if (value->data) return made[order] = arranged_constant(w, value, axes, value->rank);
  if (!onnx_type(value->type)) return refuse(w, "ONNX has no operators for %s", value->type_name);
  // In a trial, or after a refusal, nothing has made it.
  if (!made[!order].type) return new_term(w, working_type(w, value->type));
  for (size_t axis = 0; order == AS_IS && axis < value->rank; axis++)
    axes[axis] = (int64_t)place_of(axis, value->rank, CHANNELS_FIRST);
  return made[order] = transposed(w, made[!order], axes, value->rank);
}

term any_form(writer *w, const twite_value *value, layout *order) {
  *order = layout_of(w, value);
  return stored(w, value, *order);
}

static term convert(writer *w, const char *op, term x, twite_type whole, const float *scales,
                    const int32_t *zeros, size_t count) {
  const size_t size = whole == TWITE_I32 ? 4 : whole == TWITE_I16 ? 2 : 1;
  if (whole == TWITE_I16) need_opset(w, 21);
  if (w->half) need_opset(w, 19);
  unsigned char *narrow = calloc(count, size);
  w->is_out_of_memory |= !narrow;
  if (!narrow) return NONE;
  for (size_t i = 0; zeros && i < count; i++) memcpy(narrow + i * size, &zeros[i], size);
  const int64_t length = (int64_t)count;
  const term scale = constant(w, TWITE_F32, &length, count > 1, scales);
  const term zero = constant(w, whole, &length, count > 1, narrow);
  free(narrow);
  return typed_node(w, x.type == whole ? scale.type : whole, op, TERMS(x, scale, zero));
}

term dequantized(writer *w, term x, const float *scales, const int32_t *zeros, size_t count,
                 size_t axis) {
  const term result = convert(w, "DequantizeLinear", x, x.type, scales, zeros, count);
  if (count > 1) set_int(w, "axis", (int64_t)axis);
  return result;
}

static term made_real(writer *w, const twite_value *value, term x, size_t scale_axis) {
  if (!is_scaled(value) || (value->scale_block && value->data)) return x;
  if (value->scale_block) return refuse(w, "a computed tensor is quantised in blocks");
  return dequantized(w, x, value->scales, value->zero_points, value->scale_count, scale_axis);
}

term real(writer *w, const twite_value *value, layout order) {
  if (!value) return NONE;
  term *made = &w->values[value->id].real[order];
  if (!made->type)
    *made = made_real(w, value, stored(w, value, order),
                      place_of(value->scale_axis, value->rank, order));
  return *made;
}

term arranged(writer *w, const twite_value *value, const int64_t *order, size_t rank) {
  if (value->rank > rank) return refuse(w, "an operand's rank is too high");
  if (value->data) {
    size_t scale_axis = 0;
    for (size_t i = 0; i < rank; i++)
      if ((size_t)order[i] == value->scale_axis + rank - value->rank) scale_axis = i;
    return made_real(w, value, arranged_constant(w, value, order, rank), scale_axis);
  }
  term x = real(w, value, AS_IS);
  if (value->rank < rank)
    x = NODE("Unsqueeze", x,
             ints(w, (const int64_t[]){0, 1, 2, 3, 4, 5, 6, 7}, rank - value->rank));
  return transposed(w, x, order, rank);
}

term broadcast(writer *w, const twite_value *value, layout order, size_t rank) {
  if (!value || value->rank >= rank || (value->data && value->rank == 0))
    return real(w, value, order);
  int64_t axes[TWITE_MAX_RANK] = {0};
  order_of(order, rank, axes);
  return arranged(w, value, axes, rank);
}

static term clamped(writer *w, term x) {
  const float low = w->op->low, high = w->op->high;
  if (low == -INFINITY && high == INFINITY) return x;
  if (low == 0 && high == INFINITY && is_float(x.type)) return NODE("Relu", x);
  return NODE("Clip", x, scalar(w, x.type, low), scalar(w, x.type, high));
}

void give_stored(writer *w, size_t output, term x, layout order) {
  const twite_value *value = w->op->outputs[output];
  if (order == CHANNELS_FIRST && value->rank < 3) {
    refuse(w, "the rank that the file records for its output is wrong");
    return;
  }
  w->values[value->id].stored[order] = cast(w, x, working_type(w, value->type));
}

void give(writer *w, size_t output, term x, layout order) {
  const twite_value *value = w->op->outputs[output], *scaled = value;
  x = clamped(w, x);
  if (mapping_of(w->op)->keeps_scale && in(w, 0)->type == value->type && is_scaled(in(w, 0)))
    scaled = in(w, 0);
  if (is(w, "Quantize") && !is_scaled(value)) refuse(w, "it quantises to %s", value->type_name);
  if (is_scaled(scaled)) {
    if (is_nibbles(scaled) || (scaled != value && scaled->scale_count > 1))
      refuse(w, "its output's quantisation has no form in ONNX");
    x = convert(w, "QuantizeLinear", cast(w, x, working_type(w, TWITE_F32)), scaled->type,
                scaled->scales, scaled->zero_points, scaled->scale_count);
    if (scaled->scale_count > 1)
      set_int(w, "axis", (int64_t)place_of(scaled->scale_axis, scaled->rank, order));
  }
  give_stored(w, output, x, order);
}
