// Element types, and sets of them.
#pragma once

#include <twite/half.h>

#include <twite/twite.h>

// What a file's variants and the like become: no operator takes it.
#define TW_NO_TYPE ((twite_type)0)

typedef uint32_t tw_types;
#define TW_TYPE(name) ((tw_types)1 << TWITE_##name)
#define TW_FLOATS (TW_TYPE(F32) | TW_TYPE(F16) | TW_TYPE(BF16) | TW_TYPE(F64))
#define TW_BYTES (TW_TYPE(I8) | TW_TYPE(U8))
#define TW_NIBBLES (TW_TYPE(I4) | TW_TYPE(U4))
#define TW_QUANTIZABLE (TW_BYTES | TW_TYPE(I16)) // The types of quantised activations.
#define TW_INDICES (TW_TYPE(I32) | TW_TYPE(I64))
#define TW_INTEGERS (TW_QUANTIZABLE | TW_INDICES | TW_TYPE(U16) | TW_TYPE(U32) | TW_TYPE(U64))
#define TW_NUMBERS (TW_FLOATS | TW_INTEGERS)
#define TW_ORDINARY (TW_NUMBERS | TW_TYPE(C64) | TW_TYPE(BOOL)) // What kernels compute with.
#define TW_FLOAT8S                                                                                 \
  (TW_TYPE(F8_E4M3FN) | TW_TYPE(F8_E4M3FNUZ) | TW_TYPE(F8_E5M2) | TW_TYPE(F8_E5M2FNUZ) |           \
   TW_TYPE(F8_E8M0))
#define TW_MINIFLOATS (TW_FLOAT8S | TW_TYPE(F4_E2M1)) // These are only moved and cast.
#define TW_NARROW_INTEGERS (TW_NIBBLES | TW_TYPE(I2) | TW_TYPE(U2))
#define TW_SUB_BYTE (TW_NARROW_INTEGERS | TW_TYPE(F4_E2M1))
#define TW_MOVABLE (TW_ORDINARY | TW_FLOAT8S | TW_TYPE(STRING)) // Whole bytes for each element.

static inline bool tw_type_in(twite_type type, tw_types set) { return set >> type & 1; }

size_t tw_type_bits(twite_type type);
static inline size_t tw_type_size(twite_type type) { return (tw_type_bits(type) + 7) / 8; }
// The range of an integer type or bool; u64's ends at INT64_MAX.
int64_t tw_type_min(twite_type type);
int64_t tw_type_max(twite_type type);
