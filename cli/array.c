#include "array.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../libs/common/packing.h"
#include "failure.h"
#include "string_arrays.h"
#include <twite/half.h>

static const element elements[] = {
    [TWITE_F32] = {'f', 4},       [TWITE_F16] = {'f', 2},  [TWITE_BF16] = {'V', 2},
    [TWITE_F64] = {'f', 8},       [TWITE_C64] = {'c', 8},  [TWITE_I8] = {'i', 1},
    [TWITE_U8] = {'u', 1},        [TWITE_I16] = {'i', 2},  [TWITE_U16] = {'u', 2},
    [TWITE_I32] = {'i', 4},       [TWITE_U32] = {'u', 4},  [TWITE_I64] = {'i', 8},
    [TWITE_U64] = {'u', 8},       [TWITE_BOOL] = {'b', 1}, [TWITE_STRING] = {'U', 4},
    [TWITE_F8_E4M3FN] = {'V', 1},
};

static bool is_minifloat(twite_type type) {
  return type >= TWITE_F8_E4M3FN && type <= TWITE_F4_E2M1;
}

// NumPy saves all the small floats alike, as raw bytes, so one of them stands for the rest.
twite_type array_type(twite_type type) {
  if (is_minifloat(type)) return TWITE_F8_E4M3FN;
  if (type == TWITE_I4 || type == TWITE_I2) return TWITE_I8;
  return type == TWITE_U4 || type == TWITE_U2 ? TWITE_U8 : type;
}

element element_of(twite_type type) { return elements[array_type(type)]; }

twite_type type_of(element wanted) {
  if (wanted.kind == 'U') return TWITE_STRING;
  if (wanted.kind == 'f' && wanted.size == 1) wanted.kind = 'V'; // As ml_dtypes has float8_e5m2.
  for (twite_type type = TWITE_F32; type <= TWITE_F8_E4M3FN; type++)
    if (elements[type].size && elements[type].kind == wanted.kind &&
        elements[type].size == wanted.size)
      return type;
  return 0;
}

static array shaped_like(const twite_tensor *tensor) {
  array out = {array_type(twite_tensor_type(tensor)), twite_tensor_rank(tensor), .count = 1,
               .characters = 1};
  for (size_t axis = 0; axis < out.rank; axis++) {
    out.dims[axis] = twite_tensor_dims(tensor)[axis];
    out.count *= (size_t)out.dims[axis];
  }
  return out;
}

array array_like(const twite_tensor *tensor) {
  array out = shaped_like(tensor);
  out.data = must_allocate(out.count + 1, element_of(out.type).size);
  return out;
}

void array_free(array *values) {
  if (!values->is_view) free(values->data);
}

size_t array_item_size(const array *values) {
  return element_of(values->type).size * (values->type == TWITE_STRING ? values->characters : 1);
}

size_t array_bytes(const array *values) { return values->count * array_item_size(values); }

static array array_of_strings(const twite_tensor *tensor) {
  array out = shaped_like(tensor);
  out.data = (unsigned char *)strings_pad(tensor, out.count, &out.characters);
  return out;
}

array array_of(const twite_tensor *tensor) {
  const twite_type type = twite_tensor_type(tensor);
  const unsigned char *from = twite_tensor_data(tensor);
  if (type == TWITE_STRING) return array_of_strings(tensor);
  if (twite_type_bits(type) >= 8) {
    array view = shaped_like(tensor);
    view.data = (unsigned char *)from;
    view.is_view = true;
    return view;
  }
  array out = array_like(tensor);
  unpack_values(type, from, out.count, out.data);
  return out;
}

array array_to_show(const twite_tensor *tensor) {
  if (!is_minifloat(twite_tensor_type(tensor))) return array_of(tensor);
  array out = shaped_like(tensor);
  out.type = TWITE_F32;
  float *values = must_allocate(out.count + 1, sizeof *values);
  twite_tensor_get_floats(tensor, values, out.count, NULL);
  out.data = (unsigned char *)values;
  return out;
}

bool array_pack(array *values, twite_type type, size_t *bytes) {
  unsigned char *data = values->data;
  *bytes = values->count * element_of(type).size;
  if (type == TWITE_BOOL)
    for (size_t i = 0; i < values->count; i++) data[i] = data[i] != 0;
  if (twite_type_bits(type) >= 8) return true;
  const size_t in_a_byte = 8 / twite_type_bits(type);
  *bytes = (values->count + in_a_byte - 1) / in_a_byte;
  return pack_values(type, data, values->count, data);
}

// Hosts are little-endian, so a narrower element is the start of this.
typedef union number {
  uint64_t bits;
  int64_t whole;
  float f32;
  double f64;
} number;

double array_number(const array *values, size_t index) {
  const twite_type type = values->type == TWITE_C64 ? TWITE_F32 : values->type;
  const element form = element_of(type);
  number value = {0};
  memcpy(&value, values->data + index * form.size, form.size);
  switch (type) {
  case TWITE_F32: return value.f32;
  case TWITE_F64: return value.f64;
  case TWITE_F16: return twite_f16_to_f32((uint16_t)value.bits);
  case TWITE_BF16: return twite_bf16_to_f32((uint16_t)value.bits);
  default: break;
  }
  if (form.kind != 'i') return (double)value.bits;
  const uint64_t sign = (uint64_t)1 << (form.size * 8 - 1);
  return (double)(number){.bits = (value.bits ^ sign) - sign}.whole;
}

bool array_whole_number(const array *values, size_t index, char text[WHOLE_NUMBER_BYTES]) {
  const element form = element_of(values->type);
  if (form.kind != 'i' && form.kind != 'u') return false;
  number value = {0};
  memcpy(&value, values->data + index * form.size, form.size);
  if (form.size < sizeof value)
    snprintf(text, WHOLE_NUMBER_BYTES, "%.0f", array_number(values, index));
  else if (form.kind == 'i')
    snprintf(text, WHOLE_NUMBER_BYTES, "%" PRId64, value.whole);
  else
    snprintf(text, WHOLE_NUMBER_BYTES, "%" PRIu64, value.bits);
  return true;
}

static bool has_scale(const twite_tensor *tensor) {
  return twite_tensor_quantization(tensor, NULL, NULL, NULL) > 0;
}

double *numbers_of(const twite_tensor *tensor, size_t *count) {
  if (twite_tensor_type(tensor) == TWITE_STRING) {
    *count = shaped_like(tensor).count;
    return strings_hash(tensor, *count);
  }
  array values = array_to_show(tensor);
  *count = values.count * (values.type == TWITE_C64 ? 2 : 1);
  double *numbers = must_allocate(*count + 1, sizeof *numbers);
  for (size_t i = 0; i < *count; i++) numbers[i] = array_number(&values, i);
  array_free(&values);
  return numbers;
}

// Only what has a scale goes through floats, which cannot hold every int64 or float64.
double *reals_of(const twite_tensor *tensor, size_t *count) {
  double *reals = numbers_of(tensor, count);
  float *scaled = has_scale(tensor) ? must_allocate(*count + 1, sizeof *scaled) : NULL;
  if (scaled && !twite_tensor_get_floats(tensor, scaled, *count, NULL))
    for (size_t i = 0; i < *count; i++) reals[i] = scaled[i];
  free(scaled);
  return reals;
}

bool match_as_stored(const twite_tensor *a, const twite_tensor *b) {
  return twite_tensor_type(a) == twite_tensor_type(b) && !(has_scale(a) && has_scale(b));
}

static number seeded_number(twite_type type, bool quantized, uint32_t random) {
  const double real = random / 2147483648.0 - 1;
  switch (type) {
  case TWITE_F32:
  case TWITE_C64: return (number){.f32 = (float)real};
  case TWITE_F64: return (number){.f64 = real};
  // Either sign, and a size from 1/4 to 1.
  case TWITE_F16: return (number){.bits = (random & 0x87FF) + 0x3400};
  case TWITE_BF16: return (number){.bits = (random & 0x80FF) + 0x3E80};
  case TWITE_I2:
  case TWITE_U2:
  case TWITE_I4:
  case TWITE_U4:
    return (number){.bits = widen_value(type, (unsigned)twite_type_bits(type), random)};
  case TWITE_STRING: return (number){.bits = 'a' + random % 26};
  // Plain integers are often indices, and few tables have fewer than two rows.
  default: return (number){.bits = quantized && type != TWITE_BOOL ? random : random >> 31};
  }
}

void array_seed(array *values, const twite_tensor *tensor, uint64_t seed) {
  const twite_type type = twite_tensor_type(tensor);
  const bool quantized = has_scale(tensor);
  const size_t size = element_of(type).size;
  for (size_t i = 0; i < values->count; i++) {
    seed = seed * 6364136223846793005U + 1442695040888963407U; // Knuth's MMIX generator.
    const number value = seeded_number(type, quantized, (uint32_t)(seed >> 32));
    memcpy(values->data + i * size, &value, type == TWITE_C64 ? sizeof(float) : size);
  }
}
