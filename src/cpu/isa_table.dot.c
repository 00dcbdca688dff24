// Gathers one instruction set's routines. The build names the set, the set that it extends (itself,
// if none) and the CPU features that it needs.
#include "base/os/system.h"
#include "cpu/gemm/format.h"
#include "cpu/simd/vector.h"

#define DECLARE(name) extern const struct tw_##name##_routines TW_NAMED(TW_ISA_BASE, name);
#define ADDRESS(name) .name = &TW_NAMED(TW_ISA_BASE, name),
#define QUOTED(name) #name
#define TEXT(name) QUOTED(name)

TW_ROUTINES(DECLARE)
extern const struct tw_depthwise_dot_routines TW_ISA(depthwise_dot);
extern const struct tw_depthwise_stacks_routines TW_ISA(depthwise_stacks);

// The build defines TW_WEIGHT_FORMATS as X(set, file) for each file of gemm/formats/.
#define X(isa, file) extern const tw_weight_format TW_NAMED(isa, formats_##file)[];
TW_WEIGHT_FORMATS
#undef X
#define X(isa, file) TW_NAMED(isa, formats_##file),
static const tw_weight_format *const weight_formats[] = {TW_WEIGHT_FORMATS NULL};

const tw_isa TW_ISA(isa) = {.name = TEXT(TW_ISA_NAME),
                            .needs = TW_ISA_NEEDS,
                            .lanes = LANES,
                            .weight_formats = weight_formats,
                            .depthwise_stacks = &TW_ISA(depthwise_stacks),
#ifdef TW_HAS_DOT
                            .depthwise_dot = &TW_ISA(depthwise_dot),
#endif
                            TW_ROUTINES(ADDRESS)};
