#include "graph/tensor.h"

#include "base/arith.h"
#include "graph/minifloat.h"

#include <math.h>
#include <string.h>

static size_t bytes_as(const tw_tensor *tensor, twite_type type) {
  const size_t bits = tw_type_bits(type), count = tw_elements(tensor);
  return bits < 8 ? tw_div_up(count, 8 / bits) : tw_size_mul(count, bits / 8);
}

size_t tw_bytes(const tw_tensor *tensor) { return bytes_as(tensor, tensor->type); }
size_t tw_stored_bytes(const tw_tensor *tensor) { return bytes_as(tensor, tw_stored_type(tensor)); }

size_t tw_quant_index(const tw_tensor *tensor, size_t element) {
  const tw_quant *quant = &tensor->quant;
  if (quant->count <= 1) return 0;
  if (quant->block) return element / quant->block;
  return element / tw_count_after(&tensor->shape, quant->axis) % quant->count;
}

float tw_scale_at(const tw_tensor *tensor, size_t index) {
  const tw_stored_blocks *stored = tensor->quant.stored;
  if (!stored) return tensor->quant.scales[index];
  if (stored->scales.type != TWITE_F32) return (float)tw_float_at(&stored->scales, index);
  float scale;
  memcpy(&scale, (const char *)stored->scales.data + index * sizeof scale, sizeof scale);
  return scale;
}

int32_t tw_zero_point_at(const tw_tensor *tensor, size_t index) {
  const tw_stored_blocks *stored = tensor->quant.stored;
  if (!stored) return tensor->quant.zero_points[index];
  if (!stored->zero_points.data) return stored->zero_point;
  return (int32_t)tw_int_at(&stored->zero_points,
                            index / stored->per_row * stored->pitch + index % stored->per_row);
}

static bool are_the_same_blocks(const tw_stored_blocks *a, const tw_stored_blocks *b) {
  return a && b && a->scales.data == b->scales.data && a->scales.type == b->scales.type &&
         a->zero_points.data == b->zero_points.data && a->zero_points.type == b->zero_points.type &&
         a->per_row == b->per_row && a->pitch == b->pitch && a->zero_point == b->zero_point;
}

bool tw_quant_equal(const tw_quant *a, const tw_quant *b) {
  if (a->count != b->count) return false;
  if (a->count > 1 && (a->axis != b->axis || a->block != b->block)) return false;
  if (a->stored || b->stored) return are_the_same_blocks(a->stored, b->stored);
  for (size_t i = 0; i < a->count; i++)
    if (a->scales[i] != b->scales[i] || a->zero_points[i] != b->zero_points[i]) return false;
  return true;
}

// Element `index` of `data`, which may be unaligned.
#define ELEMENT(type)                                                                              \
  (((struct __attribute__((packed, may_alias)) { type value; } *)tensor->data)[index].value)

#define REALS (TW_FLOATS | TW_MINIFLOATS | TW_TYPE(C64))

static int64_t truncate_to_int(double value) {
  if (isnan(value)) return 0;
  if (value >= 0x1p63) return INT64_MAX;
  return value <= -0x1p63 ? INT64_MIN : (int64_t)value;
}

// For elements of `bits` that is at most 8.
static inline unsigned code_at(const tw_tensor *tensor, size_t index, size_t bits) {
  const unsigned byte = ((const uint8_t *)tensor->data)[index / (8 / bits)];
  return byte >> (index % (8 / bits) * bits) & ((1U << bits) - 1);
}

static inline void set_code(const tw_tensor *tensor, size_t index, size_t bits, unsigned code) {
  uint8_t *byte = (uint8_t *)tensor->data + index / (8 / bits);
  const size_t shift = index % (8 / bits) * bits;
  const unsigned mask = ((1U << bits) - 1) << shift;
  *byte = (uint8_t)((*byte & ~mask) | (code << shift & mask));
}

int64_t tw_int_at(const tw_tensor *tensor, size_t index) {
  switch (tw_stored_type(tensor)) {
  case TWITE_I2: return (int64_t)(code_at(tensor, index, 2) ^ 2) - 2;
  case TWITE_U2: return code_at(tensor, index, 2);
  case TWITE_I4: return (int64_t)(code_at(tensor, index, 4) ^ 8) - 8;
  case TWITE_U4: return code_at(tensor, index, 4);
  case TWITE_I8: return ELEMENT(int8_t);
  case TWITE_U8: return ELEMENT(uint8_t);
  case TWITE_I16: return ELEMENT(int16_t);
  case TWITE_U16: return ELEMENT(uint16_t);
  case TWITE_I32: return ELEMENT(int32_t);
  case TWITE_STRING:
  case TWITE_U32: return ELEMENT(uint32_t);
  case TWITE_I64:
  case TWITE_U64: return ELEMENT(int64_t);
  default:
    return tw_type_in(tw_stored_type(tensor), REALS) ? truncate_to_int(tw_float_at(tensor, index))
                                                     : ELEMENT(uint8_t) != 0;
  }
}

double tw_float_at(const tw_tensor *tensor, size_t index) {
  const twite_type type = tw_stored_type(tensor);
  switch (type) {
  case TWITE_F32: return ELEMENT(float);
  case TWITE_F16: return twite_f16_to_f32(ELEMENT(uint16_t));
  case TWITE_BF16: return twite_bf16_to_f32(ELEMENT(uint16_t));
  case TWITE_F64: return ELEMENT(double);
  case TWITE_C64: index *= 2; return ELEMENT(float);
  case TWITE_U64: return (double)ELEMENT(uint64_t);
  default: break;
  }
  if (!tw_type_in(type, TW_MINIFLOATS)) return (double)tw_int_at(tensor, index);
  return tw_minifloat_value(type, code_at(tensor, index, tw_type_bits(type)));
}

void tw_set_int(const tw_tensor *tensor, size_t index, int64_t value) {
  switch (tensor->type) {
  case TWITE_I2:
  case TWITE_U2: set_code(tensor, index, 2, (unsigned)value); break;
  case TWITE_I4:
  case TWITE_U4: set_code(tensor, index, 4, (unsigned)value); break;
  case TWITE_I8:
  case TWITE_U8: ELEMENT(uint8_t) = (uint8_t)value; break;
  case TWITE_I16:
  case TWITE_U16: ELEMENT(uint16_t) = (uint16_t)value; break;
  case TWITE_I32:
  case TWITE_STRING:
  case TWITE_U32: ELEMENT(uint32_t) = (uint32_t)value; break;
  case TWITE_I64:
  case TWITE_U64: ELEMENT(int64_t) = value; break;
  case TWITE_F32: ELEMENT(float) = (float)value; break; // Rounded once, not through a double.
  case TWITE_BOOL: ELEMENT(uint8_t) = value != 0; break;
  default:
    if (tw_type_in(tensor->type, REALS)) tw_set_float(tensor, index, (double)value);
  }
}

void tw_set_float(const tw_tensor *tensor, size_t index, double value) {
  switch (tensor->type) {
  case TWITE_F32: ELEMENT(float) = (float)value; break;
  case TWITE_F16: ELEMENT(uint16_t) = twite_f32_to_f16((float)value); break;
  case TWITE_BF16: ELEMENT(uint16_t) = twite_f32_to_bf16((float)value); break;
  case TWITE_F64: ELEMENT(double) = value; break;
  case TWITE_C64: memcpy((float *)tensor->data + index * 2, (float[]){(float)value, 0}, 8); break;
  case TWITE_BOOL: ELEMENT(uint8_t) = value != 0; break;
  default:
    if (tw_type_in(tensor->type, TW_MINIFLOATS))
      set_code(tensor, index, tw_type_bits(tensor->type), tw_minifloat_code(tensor->type, value));
    else
      tw_set_int(tensor, index, truncate_to_int(value));
  }
}

void tw_fill_zeros(const tw_tensor *tensor) {
  const int32_t zero = tw_zero_point(tensor);
  memset(tensor->data, zero, tw_bytes(tensor));
  if (zero == 0 || tw_type_bits(tensor->type) == 8) return;
  for (size_t i = 0, count = tw_elements(tensor); i < count; i++) tw_set_int(tensor, i, zero);
}

twite_status tw_tensor_own(tw_tensor *tensor, tw_heap *heap, twite_error *error) {
  TW_TRY(tw_buffer_reserve(&tensor->owned, heap, tw_bytes(tensor), error));
  tensor->data = tensor->owned.bytes;
  tensor->room = 0;
  return TWITE_OK;
}

void tw_tensor_shrink(tw_tensor *tensor, tw_heap *heap) {
  if (tensor->room) return;
  const bool is_there = tensor->data == tensor->owned.bytes;
  tw_buffer_shrink(&tensor->owned, heap, tw_bytes(tensor));
  if (is_there) tensor->data = tensor->owned.bytes;
}

twite_status tw_settle_blocks(tw_tensor *tensor, twite_error *error) {
  tw_quant *quant = &tensor->quant;
  if (!quant->stored) return TWITE_OK;
  float *scales = TW_NEW(quant->stored->region, float, quant->count);
  int32_t *zero_points = TW_NEW(quant->stored->region, int32_t, quant->count);
  if (!scales || !zero_points) return tw_no_memory(error);
  for (size_t i = 0; i < quant->count; i++) {
    scales[i] = tw_scale_at(tensor, i);
    zero_points[i] = tw_zero_point_at(tensor, i);
  }
  *quant = (tw_quant){
      .count = quant->count, .scales = scales, .zero_points = zero_points, .block = quant->block};
  return TWITE_OK;
}

twite_status tw_tensor_settle(tw_tensor *tensor, tw_heap *heap, twite_error *error) {
  if (!tw_is_constant(tensor)) return TWITE_OK;
  TW_TRY(tw_settle_blocks(tensor, error));
  if (!tensor->stored && (uintptr_t)tensor->data % tw_type_size(tensor->type) == 0) return TWITE_OK;
  tw_tensor plain = *tensor;
  plain.stored = TW_NO_TYPE;
  plain.owned = (tw_buffer){0};
  TW_TRY(tw_tensor_own(&plain, heap, error));
  if (tensor->stored)
    for (size_t i = 0, count = tw_elements(tensor); i < count; i++)
      tw_set_float(&plain, i, tw_float_at(tensor, i));
  else
    memcpy(plain.data, tensor->data, tw_bytes(tensor));
  tw_buffer_free(&tensor->owned, heap);
  *tensor = plain;
  return TWITE_OK;
}
