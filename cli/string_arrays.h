// Tensors of strings, to and from NumPy's form: a row of code points for each, padded with zeros.
// As in Python, a byte that is not UTF-8 is the code point 0xDC00 plus its value.
#pragma once

#include <twite/twite.h>

// To be freed. Sets the length of a row, which is at least 1.
uint32_t *strings_pad(const twite_tensor *tensor, size_t count, size_t *characters);
twite_status strings_set(twite_session *session, size_t input, const uint32_t *rows, size_t count,
                         size_t characters, twite_error *error);
// A whole number for each, to be freed.
double *strings_hash(const twite_tensor *tensor, size_t count);
void strings_print(const twite_tensor *tensor, size_t index); // Escaped, and in quotes.
