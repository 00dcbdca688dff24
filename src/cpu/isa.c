#include "cpu/isa.h"

#include "base/arith.h"

#include <strings.h>

// The build defines TW_BUILT_ISAS as X(portable) X(avx2) and so on, worst first.
#define X(name) extern const tw_isa tw_##name##_isa;
TW_BUILT_ISAS
#undef X

const tw_isa *tw_isa_at(size_t index) {
#define X(name) &tw_##name##_isa,
  static const tw_isa *const built[] = {TW_BUILT_ISAS};
#undef X
  return index < TW_LENGTH(built) ? built[index] : NULL;
}

twite_status tw_choose_isa(const char *cap, unsigned features, const tw_isa **isa,
                           twite_error *error) {
  const bool is_capped = cap && *cap;
  for (size_t i = 0; tw_isa_at(i); i++) {
    const tw_isa *candidate = tw_isa_at(i);
    if ((candidate->needs & features) == candidate->needs) *isa = candidate;
    if (is_capped && strcasecmp(candidate->name, cap) == 0) return TWITE_OK;
  }
  if (!is_capped) return TWITE_OK;
  tw_error_set(error, TWITE_INVALID,
               "unknown instruction set \"%.40s\" (TWITE_ISA): this build has", cap);
  for (size_t i = 0; tw_isa_at(i); i++)
    tw_error_append(error, "%s %s", i ? "," : "", tw_isa_at(i)->name);
  return TWITE_INVALID;
}
