// The loops on float64.
#define TW_REAL_BITS 64
#include "cpu/elementwise/real_loops.h"

TW_COMMON_FUNCTIONS(FUNCTION_LOOP)

const struct tw_doubles_routines TW_ISA(doubles) = {.loops = {ALL_LOOPS}};
