// Gathers one instruction set's routines. The build names the set, the set that it extends (itself,
// if none) and the CPU features that it needs.
#include "base/system.h"
#include "cpu/isa.h"
#include "cpu/simd/vector.h"

#define DECLARE(name) extern const struct tw_##name##_routines TW_NAMED(TW_ISA_BASE, name);
#define ADDRESS(name) .name = &TW_NAMED(TW_ISA_BASE, name),
#define QUOTED(name) #name
#define TEXT(name) QUOTED(name)

TW_ROUTINES(DECLARE)
extern const struct tw_gemm_i8_routines TW_ISA(gemm_i8), TW_ISA(gemm_centred);
extern const struct tw_depthwise_dot_routines TW_ISA(depthwise_dot);

const tw_isa TW_ISA(isa) = {.name = TEXT(TW_ISA_NAME),
                            .needs = TW_ISA_NEEDS,
                            .lanes = LANES,
                            .gemm_i8 = &TW_ISA(gemm_i8),
#if defined(TW_HAS_DOT)
                            .depthwise_dot = &TW_ISA(depthwise_dot),
#elif defined(TW_HAS_BYTE_PAIRS)
                            .gemm_centred = &TW_ISA(gemm_centred),
#endif

                            TW_ROUTINES(ADDRESS)};
