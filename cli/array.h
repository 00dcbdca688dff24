// An array laid out as NumPy would: a value of under 8 bits takes a whole byte, and strings are
// padded to one length, with four bytes for each character.
#pragma once

#include <twite/twite.h>

typedef struct array {
  twite_type type; // One that array_type gives.
  size_t rank, count;
  int64_t dims[TWITE_MAX_RANK];
  size_t characters; // In each string.
  unsigned char *data;
  bool is_view; // The data is a tensor's own.
} array;

// A type's letter and size in bytes, as in NumPy's "f4". NumPy saves bfloat16 as "V2".
typedef struct element {
  char kind;
  size_t size;
} element;
element element_of(twite_type type);
twite_type type_of(element wanted); // 0 if there is none.
// The type of the arrays that hold such a tensor.
twite_type array_type(twite_type type);

// Zeroed, with the tensor's shape.
array array_like(const twite_tensor *tensor);
// A view of the tensor, or a copy if it has strings or values of under 8 bits.
array array_of(const twite_tensor *tensor);
// The same, but floats of 8 or 4 bits become float32, so that array_number can read them.
array array_to_show(const twite_tensor *tensor);
size_t array_item_size(const array *values);
void array_free(array *values);
size_t array_bytes(const array *values);
// Turns the data, in place, into that of a tensor of this type. Returns false, silently, if a value
// does not fit.
bool array_pack(array *values, twite_type type, size_t *bytes);

// A complex array has twice `count` of these.
double array_number(const array *values, size_t index);
// All the digits of an integer, which a double may not hold. False for any other type.
enum { WHOLE_NUMBER_BYTES = 24 };
bool array_whole_number(const array *values, size_t index, char text[WHOLE_NUMBER_BYTES]);
// A tensor's numbers, dequantised, to be freed.
double *reals_of(const twite_tensor *tensor, size_t *count);
// The same as they are stored. A string gives a hash, which tells only whether two are the same.
double *numbers_of(const twite_tensor *tensor, size_t *count);
// Whether they have one type and one has no scale, as at an ONNX model's ends. Only their stored
// values can then stand for the same thing.
bool match_as_stored(const twite_tensor *a, const twite_tensor *b);
// Fills it with plausible values for the tensor, the same ones for the same seed.
void array_seed(array *values, const twite_tensor *tensor, uint64_t seed);
