#include "graph/tensor.h"

#include "base/arith.h"

#include <math.h>
#include <string.h>

static size_t bytes_as(const tw_tensor *tensor, twite_type type) {
  const size_t bits = tw_type_bits(type), count = tw_elements(tensor);
  return bits == 4 ? tw_div_up(count, 2) : tw_size_mul(count, bits / 8);
}

size_t tw_bytes(const tw_tensor *tensor) { return bytes_as(tensor, tensor->type); }
size_t tw_stored_bytes(const tw_tensor *tensor) { return bytes_as(tensor, tw_stored_type(tensor)); }

size_t tw_quant_index(const tw_tensor *tensor, size_t element) {
  const tw_quant *quant = &tensor->quant;
  if (quant->count <= 1) return 0;
  if (quant->block) return element / quant->block;
  return element / tw_count_after(&tensor->shape, quant->axis) % quant->count;
}

bool tw_quant_equal(const tw_quant *a, const tw_quant *b) {
  if (a->count != b->count) return false;
  if (a->count > 1 && (a->axis != b->axis || a->block != b->block)) return false;
  for (size_t i = 0; i < a->count; i++)
    if (a->scales[i] != b->scales[i] || a->zero_points[i] != b->zero_points[i]) return false;
  return true;
}

// Element `index` of `data`, which may be unaligned.
#define ELEMENT(type)                                                                              \
  (((struct __attribute__((packed, may_alias)) { type value; } *)tensor->data)[index].value)

static int64_t truncate_to_int(double value) {
  if (isnan(value)) return 0;
  if (value >= 0x1p63) return INT64_MAX;
  return value <= -0x1p63 ? INT64_MIN : (int64_t)value;
}

static int64_t nibble_at(const tw_tensor *tensor, size_t index) {
  return ((const uint8_t *)tensor->data)[index / 2] >> (index % 2 * 4) & 15;
}

int64_t tw_int_at(const tw_tensor *tensor, size_t index) {
  switch (tw_stored_type(tensor)) {
  case TWITE_I4: return (nibble_at(tensor, index) ^ 8) - 8;
  case TWITE_U4: return nibble_at(tensor, index);
  case TWITE_I8: return ELEMENT(int8_t);
  case TWITE_U8: return ELEMENT(uint8_t);
  case TWITE_I16: return ELEMENT(int16_t);
  case TWITE_U16: return ELEMENT(uint16_t);
  case TWITE_I32: return ELEMENT(int32_t);
  case TWITE_U32: return ELEMENT(uint32_t);
  case TWITE_I64:
  case TWITE_U64: return ELEMENT(int64_t);
  case TWITE_F32:
  case TWITE_F16:
  case TWITE_BF16:
  case TWITE_F64:
  case TWITE_C64: return truncate_to_int(tw_float_at(tensor, index));
  default: return ELEMENT(uint8_t) != 0;
  }
}

double tw_float_at(const tw_tensor *tensor, size_t index) {
  switch (tw_stored_type(tensor)) {
  case TWITE_F32: return ELEMENT(float);
  case TWITE_F16: return twite_f16_to_f32(ELEMENT(uint16_t));
  case TWITE_BF16: return twite_bf16_to_f32(ELEMENT(uint16_t));
  case TWITE_F64: return ELEMENT(double);
  case TWITE_C64: index *= 2; return ELEMENT(float);
  case TWITE_U64: return (double)ELEMENT(uint64_t);
  default: return (double)tw_int_at(tensor, index);
  }
}

static void set_nibble(const tw_tensor *tensor, size_t index, int64_t value) {
  uint8_t *byte = (uint8_t *)tensor->data + index / 2;
  *byte = (uint8_t)(index % 2 ? (*byte & 0x0F) | (value & 15) << 4 : (*byte & 0xF0) | (value & 15));
}

void tw_set_int(const tw_tensor *tensor, size_t index, int64_t value) {
  switch (tensor->type) {
  case TWITE_I4:
  case TWITE_U4: set_nibble(tensor, index, value); break;
  case TWITE_I8:
  case TWITE_U8: ELEMENT(uint8_t) = (uint8_t)value; break;
  case TWITE_I16:
  case TWITE_U16: ELEMENT(uint16_t) = (uint16_t)value; break;
  case TWITE_I32:
  case TWITE_U32: ELEMENT(uint32_t) = (uint32_t)value; break;
  case TWITE_I64:
  case TWITE_U64: ELEMENT(int64_t) = value; break;
  case TWITE_F32: ELEMENT(float) = (float)value; break; // Rounded once, not through a double.
  case TWITE_F16:
  case TWITE_BF16:
  case TWITE_F64:
  case TWITE_C64: tw_set_float(tensor, index, (double)value); break;
  default: ELEMENT(uint8_t) = value != 0;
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
  default: tw_set_int(tensor, index, truncate_to_int(value));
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
  return TWITE_OK;
}

void tw_tensor_shrink(tw_tensor *tensor, tw_heap *heap) {
  const bool is_there = tensor->data == tensor->owned.bytes;
  tw_buffer_shrink(&tensor->owned, heap, tw_bytes(tensor));
  if (is_there) tensor->data = tensor->owned.bytes;
}

twite_status tw_tensor_settle(tw_tensor *tensor, tw_heap *heap, twite_error *error) {
  if (!tw_is_constant(tensor)) return TWITE_OK;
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
