// The floats of 8 and 4 bits, to and from their codes.
#pragma once

#include "graph/type.h"

double tw_minifloat_value(twite_type type, unsigned code);
// Rounds to nearest, with ties to even. What is too large becomes infinity, or else NaN, or else
// the largest value. E8M0, which has only positive powers of two, rounds the magnitude down.
unsigned tw_minifloat_code(twite_type type, double value);
double tw_minifloat_max(twite_type type); // The largest finite value.
