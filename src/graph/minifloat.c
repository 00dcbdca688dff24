#include "graph/minifloat.h"

#include <math.h>

// The codes of magnitudes rise with their values. The last three members are codes.
typedef struct layout {
  int mantissa_bits, bias;
  unsigned sign, largest, infinity, nan;
} layout;

// A NaN whose code is the sign bit takes the place of the negative zero.
static layout layout_of(twite_type type) {
  switch (type) {
  case TWITE_F8_E4M3FN: return (layout){3, 7, 0x80, 0x7E, 0, 0x7F};
  case TWITE_F8_E4M3FNUZ: return (layout){3, 8, 0x80, 0x7F, 0, 0x80};
  case TWITE_F8_E5M2: return (layout){2, 15, 0x80, 0x7B, 0x7C, 0x7E};
  case TWITE_F8_E5M2FNUZ: return (layout){2, 16, 0x80, 0x7F, 0, 0x80};
  case TWITE_F8_E8M0: return (layout){0, 127, 0, 0xFE, 0, 0xFF};
  default: return (layout){1, 1, 0x08, 0x07, 0, 0};
  }
}

double tw_minifloat_value(twite_type type, unsigned code) {
  const layout form = layout_of(type);
  const unsigned magnitude = code & ~form.sign, one = 1U << form.mantissa_bits;
  const double sign = code & form.sign ? -1 : 1;
  if (form.nan && code == form.nan) return NAN;
  if (magnitude > form.largest) return copysign(magnitude == form.infinity ? INFINITY : NAN, sign);
  const int exponent = (int)(magnitude / one);
  const bool is_subnormal = exponent == 0 && form.mantissa_bits;
  return sign * ldexp(is_subnormal ? magnitude : one + magnitude % one,
                      exponent + is_subnormal - form.bias - form.mantissa_bits);
}

// Of a finite magnitude. It may be over the largest code.
static unsigned rounded(const layout *form, double magnitude) {
  const int least = 1 - form->bias;
  const int exponent = magnitude < ldexp(1, least) ? least : ilogb(magnitude);
  const double steps = nearbyint(ldexp(magnitude, form->mantissa_bits - exponent));
  return ((unsigned)(exponent - least) << form->mantissa_bits) + (unsigned)steps;
}

unsigned tw_minifloat_code(twite_type type, double value) {
  const layout form = layout_of(type);
  const double magnitude = fabs(value);
  if (type == TWITE_F8_E8M0)
    return magnitude >= 0x1p-127 && magnitude < 0x1p128 ? (unsigned)(ilogb(magnitude) + form.bias)
                                                        : form.nan;
  const unsigned sign = signbit(value) ? form.sign : 0;
  if (isnan(value)) return form.nan ? form.nan | sign : sign ^ form.sign;
  const unsigned code = isinf(value) ? form.largest + 1 : rounded(&form, magnitude);
  if (code > form.largest)
    return sign | (form.infinity ? form.infinity : form.nan ? form.nan : form.largest);
  return code == 0 && form.nan == form.sign ? 0 : sign | code;
}

double tw_minifloat_max(twite_type type) {
  return tw_minifloat_value(type, layout_of(type).largest);
}
