// The zips of vector.h, for any CPU with vectors of one part or none.
#pragma once

#ifdef __clang__
#define SHUFFLE(type, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(type, a, b, ...) __builtin_shuffle(a, b, (type){__VA_ARGS__})
#endif

TW_INLINE vu8 zip8_low(vu8 a, vu8 b) {
  return SHUFFLE(vu8, a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
}

TW_INLINE vu8 zip8_high(vu8 a, vu8 b) {
  return SHUFFLE(vu8, a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
}

TW_INLINE vi16 zip16_low(vi16 a, vi16 b) { return SHUFFLE(vi16, a, b, 0, 8, 1, 9, 2, 10, 3, 11); }

TW_INLINE vi16 zip16_high(vi16 a, vi16 b) {
  return SHUFFLE(vi16, a, b, 4, 12, 5, 13, 6, 14, 7, 15);
}

TW_INLINE vu8 low_words(vu64 a, vu64 b) { return (vu8)SHUFFLE(vi32, (vi32)a, (vi32)b, 0, 2, 4, 6); }
