// Values of under 8 bits: packed, as in a tensor, and a byte each, as in NumPy.
#pragma once

#include <twite/twite.h>

// From the low bits of `code`.
static inline unsigned char widen_value(twite_type type, unsigned bits, unsigned code) {
  const unsigned sign = type == TWITE_I4 || type == TWITE_I2 ? 1U << (bits - 1) : 0;
  return (unsigned char)(((code & ((1U << bits) - 1)) ^ sign) - sign);
}

static inline void unpack_values(twite_type type, const unsigned char *from, size_t count,
                                 unsigned char *to) {
  const unsigned bits = (unsigned)twite_type_bits(type);
  for (uint64_t i = 0; i < count; i++)
    to[i] = widen_value(type, bits, from[i * bits / 8] >> i * bits % 8);
}

// False if a value does not fit. `to` may be `from`.
static inline bool pack_values(twite_type type, const unsigned char *from, size_t count,
                               unsigned char *to) {
  const unsigned bits = (unsigned)twite_type_bits(type);
  for (uint64_t i = 0; i < count; i++) {
    if (from[i] != widen_value(type, bits, from[i])) return false;
    const unsigned shift = i * bits % 8, code = from[i] & ((1U << bits) - 1);
    to[i * bits / 8] = (unsigned char)(shift ? to[i * bits / 8] | code << shift : code);
  }
  return true;
}
