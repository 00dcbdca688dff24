// Folding the lanes of many vectors at once, which takes three steps for each.
#pragma once

#include "cpu/simd/vector.h"

// Lane i of the result is `fold` over the lanes of x[i]. The array is used up.
#define TW_OF_EACH(name, type, fold)                                                               \
  TW_INLINE type name(type x[LANES]) {                                                             \
    TW_UNROLLED (size_t round = 1; round <= (size_t)__builtin_ctz(LANES); round++)                 \
      TW_UNROLLED (size_t i = 0; i < LANES / 2; i++)                                               \
        if (i < (size_t)LANES >> round)                                                            \
          x[i] = fold(TW_SHUFFLE(x[2 * i], x[2 * i + 1], TW_EVERY_OTHER(0)),                       \
                      TW_SHUFFLE(x[2 * i], x[2 * i + 1], TW_EVERY_OTHER(1)));                      \
    return x[0];                                                                                   \
  }
#define TW_PLUS(a, b) ((a) + (b))
TW_OF_EACH(vi32_greatest_of_each, vi32, vi32_max)
TW_OF_EACH(vi32_sum_of_each, vi32, vi32_add)
TW_OF_EACH(vf32_sum_of_each, vf32, TW_PLUS)
