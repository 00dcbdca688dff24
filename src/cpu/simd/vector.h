// The vector types that the files named *.simd.c and *.dot.c are written over.
//
// They are the compiler's own vectors, so C's operators work lane by lane, a scalar operand is
// broadcast, a comparison gives −1 or 0 in each lane, and a cast keeps the bits. An instruction
// set's header adds only what the operators cannot say; portable.h documents that.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define TW_INLINE static inline __attribute__((always_inline))
// A `for` that is unrolled in full, so that arrays of vectors stay in registers.
#if defined(TW_SANITIZED) // The checks in a loop's condition stop the compiler from obeying.
#define TW_UNROLLED for
#elif defined(__clang__)
#define TW_UNROLLED _Pragma("clang loop unroll(full)") for
#else
#define TW_UNROLLED _Pragma("GCC unroll 32") for
#endif

#define TW_JOINED(isa, name) tw_##isa##_##name
#define TW_NAMED(isa, name) TW_JOINED(isa, name)
#define TW_ISA(name) TW_NAMED(TW_ISA_NAME, name)

// The build gives TW_VECTOR_BYTES, and the set's header as TW_VECTOR_HEADER.
enum { LANES = TW_VECTOR_BYTES / 4 };
typedef float vf32 __attribute__((vector_size(TW_VECTOR_BYTES)));
typedef double vf64 __attribute__((vector_size(TW_VECTOR_BYTES)));
typedef int64_t vi64 __attribute__((vector_size(TW_VECTOR_BYTES)));
typedef uint64_t vu64 __attribute__((vector_size(TW_VECTOR_BYTES)));
typedef int32_t vi32 __attribute__((vector_size(TW_VECTOR_BYTES)));
typedef uint32_t vu32 __attribute__((vector_size(TW_VECTOR_BYTES)));
typedef int16_t vi16 __attribute__((vector_size(TW_VECTOR_BYTES)));
typedef uint16_t vu16 __attribute__((vector_size(TW_VECTOR_BYTES)));
typedef int8_t vi8 __attribute__((vector_size(TW_VECTOR_BYTES)));
typedef uint8_t vu8 __attribute__((vector_size(TW_VECTOR_BYTES)));

// At any alignment.
#define TW_LOAD_AND_STORE(type)                                                                    \
  typedef type unaligned_##type __attribute__((aligned(1), may_alias));                            \
  TW_INLINE type type##_load(const void *from) { return *(const unaligned_##type *)from; }         \
  TW_INLINE void type##_store(void *to, type x) { *(unaligned_##type *)to = x; }
TW_LOAD_AND_STORE(vf32)
TW_LOAD_AND_STORE(vi32)
TW_LOAD_AND_STORE(vi8)

// Subtracting +0 keeps every value, even −0, so this compiles to a plain broadcast.
TW_INLINE vf32 vf32_splat(float x) { return x - (vf32){0}; }
TW_INLINE vi32 vi32_splat(int32_t x) { return x + (vi32){0}; }
TW_INLINE vi8 vi8_splat(int8_t x) { return x + (vi8){0}; }
TW_INLINE vf32 vf32_from(vi32 x) { return __builtin_convertvector(x, vf32); }
TW_INLINE vi32 vi32_truncate(vf32 x) { return __builtin_convertvector(x, vi32); } // If in range.
TW_INLINE vi32 vi32_select(vi32 mask, vi32 yes, vi32 no) { return (mask & yes) | (~mask & no); }
TW_INLINE vf32 vf32_select(vi32 mask, vf32 yes, vf32 no) {
  return (vf32)vi32_select(mask, (vi32)yes, (vi32)no);
}
TW_INLINE vf32 vf32_abs(vf32 x) { return (vf32)((vi32)x & INT32_MAX); }
// For sums that may overflow: they wrap.
TW_INLINE vi32 vi32_add(vi32 a, vi32 b) { return (vi32)((vu32)a + (vu32)b); }

// Copies less than a vector, with no loop and no call.
TW_INLINE void tw_copy_few(void *to, const void *from, size_t bytes) {
  TW_UNROLLED (size_t power = 0; power < 6; power++) {
    const size_t size = (size_t)32 >> power;
    if (size < TW_VECTOR_BYTES && bytes >= size && bytes < 2 * size) {
      memcpy(to, from, size);
      if (size > 1) memcpy((char *)to + bytes - size, (const char *)from + bytes - size, size);
    }
  }
}

#include TW_VECTOR_HEADER

#ifdef TW_FAVOURS_SIZE
enum { SPECIALISES = false };
#else
enum { SPECIALISES = true }; // Whether a routine has the forms that gain only a little.
#endif

#ifdef TW_HAS_FMA
enum { FUSES = true };
#else
enum { FUSES = false };      // Whether vf32_fma and vf64_fma round only once.
#endif

#ifndef TW_HAS_LOAD_SPLAT
TW_INLINE vi32 vi32_load_splat(const void *from) {
  int32_t bits;
  memcpy(&bits, from, sizeof bits);
  return vi32_splat(bits);
}
#endif

// vf32_fma, for routines that hold floats and integers in one type.
#ifndef TW_HAS_FMA_AS_FLOATS
TW_INLINE vi32 vi32_fma_as_floats(vi32 a, vi32 b, vi32 c) {
  return (vi32)vf32_fma((vf32)a, (vf32)b, (vf32)c);
}
#endif

// These move the pointer on by `bytes`.
#ifndef TW_HAS_STEPPING
TW_INLINE vi32 vi32_load_and_step(const void **from, size_t bytes) {
  const vi32 x = vi32_load(*from);
  *from = (const char *)*from + bytes;
  __asm__("" : "+r"(*from)); // Or the compiler keeps every offset, and runs out of registers.
  return x;
}
TW_INLINE void vi32_store_and_step(void **to, size_t bytes, vi32 x) {
  vi32_store(*to, x);
  *to = (char *)*to + bytes;
  __asm__("" : "+r"(*to));
}
#endif

// A float16 into each lane, at any alignment.
#ifndef TW_HAS_LOAD_F16
TW_INLINE vf32 vf32_load_f16(const void *from) {
  int16_t stored[LANES];
  memcpy(stored, from, sizeof stored);
  const vu32 half = (vu32)vi32_load_i16(stored) & 0xFFFF, size = half & 0x7FFF;
  const vu32 normal = (size << 13) + (112 << 23) + ((vu32)((vi32)size >= 0x7C00) & 112 << 23);
  const vf32 tiny = (vf32)(size | 126 << 23) - 0.5F;
  return (vf32)((half ^ size) << 16 | (vu32)vf32_select((vi32)size < 0x400, tiny, (vf32)normal));
}
#endif

// The `count` lanes that are left of a row, or all if it has that many. Lanes not loaded are 0.
TW_INLINE vf32 vf32_load_up_to(const float *from, size_t count) {
  return count >= LANES ? vf32_load(from) : vf32_load_part(from, count);
}

TW_INLINE void vf32_store_up_to(float *to, vf32 x, size_t count) {
  if (count >= LANES)
    vf32_store(to, x);
  else
    vf32_store_part(to, x, count);
}

// The same for a count of at most LANES, with no branch where there are masks.
TW_INLINE void vf32_store_some(float *to, vf32 x, size_t count) {
#ifdef TW_HAS_MASKS
  vf32_store_part(to, x, count);
#else
  vf32_store_up_to(to, x, count);
#endif
}

TW_INLINE vi8 vi8_load_up_to(const void *from, size_t count) {
  return count >= sizeof(vi8) ? vi8_load(from) : vi8_load_part(from, count);
}

TW_INLINE void vi8_store_up_to(void *to, vi8 x, size_t count) {
  if (count >= sizeof x)
    vi8_store(to, x);
  else
    vi8_store_part(to, x, count);
}

// A byte into each lane.
TW_INLINE vi32 vi32_load_bytes_up_to(const void *from, size_t count, bool is_signed) {
  if (count >= LANES) return is_signed ? vi32_load_i8(from) : vi32_load_u8(from);
  const vi8 part = vi8_load_part(from, count);
  return is_signed ? vi32_load_i8(&part) : vi32_load_u8(&part);
}

#ifndef TW_HAS_WIDE_BYTES
// A whole vector of bytes.
TW_INLINE void vi32_load_bytes(const char *from, const bool is_signed, vi32 x[4]) {
  TW_UNROLLED (size_t v = 0; v < 4; v++)
    x[v] = vi32_load_bytes_up_to(from + v * LANES, LANES, is_signed);
}

// The products of two such vectors, each less a byte that is the same in all lanes.
TW_INLINE void vi32_multiply_bytes(const char *a, vi32 a_zero, const char *b, vi32 b_zero,
                                   const bool is_signed, vi32 products[4]) {
  vi32 x[4], y[4];
  vi32_load_bytes(a, is_signed, x);
  vi32_load_bytes(b, is_signed, y);
  TW_UNROLLED (size_t v = 0; v < 4; v++) products[v] = (x[v] - a_zero) * (y[v] - b_zero);
}
#endif

// What vi8_look_up takes.
#ifndef TW_HOLDS_TABLES
typedef const uint8_t *vtable;
TW_INLINE vtable vtable_of(const uint8_t table[256]) { return table; }
#endif

// NaN passes through.
TW_INLINE vf32 vf32_clamp(vf32 x, vf32 low, vf32 high) { return vf32_min(high, vf32_max(low, x)); }

// Adds a vector's quarters before its lanes, which takes far fewer steps than lane by lane.
#define TW_ACROSS(vector, element, result)                                                         \
  TW_INLINE result vector##_across(vector x) {                                                     \
    typedef element four __attribute__((vector_size(16)));                                         \
    const union {                                                                                  \
      vector whole;                                                                                \
      four parts[LANES / 4];                                                                       \
    } split = {x};                                                                                 \
    four sum = split.parts[0];                                                                     \
    TW_UNROLLED (size_t i = 1; i < LANES / 4; i++) sum += split.parts[i];                          \
    return (result)((sum[0] + sum[2]) + (sum[1] + sum[3]));                                        \
  }
TW_ACROSS(vf32, float, float)
TW_ACROSS(vi32, uint32_t, int32_t)

#if TW_VECTOR_BYTES == 64
#define TW_ZIP(at) TW_ZIP_8(at), TW_ZIP_8((at) + 4)
#elif TW_VECTOR_BYTES == 32
#define TW_ZIP(at) TW_ZIP_8(at)
#else
#define TW_ZIP(at) TW_ZIP_4(at)
#endif
#define TW_ZIP_4(at) (at), (at) + LANES, (at) + 1, (at) + 1 + LANES
#define TW_ZIP_8(at) TW_ZIP_4(at), TW_ZIP_4((at) + 2)
#ifdef __clang__
#define TW_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define TW_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (vi32){__VA_ARGS__})
#endif

// For TW_SHUFFLE: the even lanes of both vectors, or the odd ones.
#if TW_VECTOR_BYTES == 64
#define TW_EVERY_OTHER(i)                                                                          \
  i, (i) + 2, (i) + 4, (i) + 6, (i) + 8, (i) + 10, (i) + 12, (i) + 14, (i) + 16, (i) + 18,         \
      (i) + 20, (i) + 22, (i) + 24, (i) + 26, (i) + 28, (i) + 30
#elif TW_VECTOR_BYTES == 32
#define TW_EVERY_OTHER(i) i, (i) + 2, (i) + 4, (i) + 6, (i) + 8, (i) + 10, (i) + 12, (i) + 14
#else
#define TW_EVERY_OTHER(i) i, (i) + 2, (i) + 4, (i) + 6
#endif

TW_INLINE vi32 vi32_lane_numbers(void) {
  vi32 numbers = {0};
  TW_UNROLLED (size_t i = 0; i < LANES; i++) numbers[i] = (int32_t)i;
  return numbers;
}

#ifndef X86
// A bit for each lane in which a comparison held.
TW_INLINE unsigned vi32_bits(vi32 mask) {
  return (unsigned)vi32_across(mask & (vi32_splat(1) << vi32_lane_numbers()));
}
#endif

// Lane i of the result is lane order[i] of `x`, modulo LANES.
TW_INLINE vf32 vf32_permute(vf32 x, vi32 order) {
#ifdef __clang__
  vf32 result = {0};
  TW_UNROLLED (size_t i = 0; i < LANES; i++) result[i] = x[order[i] & (LANES - 1)];
  return result;
#else
  return __builtin_shuffle(x, order);
#endif
}

// Exchanges each `distance` lanes of 32 bits with their neighbours.
#define TW_SWAP_4(at, by) (at) ^ (by), ((at) + 1) ^ (by), ((at) + 2) ^ (by), ((at) + 3) ^ (by)
#if TW_VECTOR_BYTES == 64
#define TW_SWAP_ALL(by) TW_SWAP_4(0, by), TW_SWAP_4(4, by), TW_SWAP_4(8, by), TW_SWAP_4(12, by)
#elif TW_VECTOR_BYTES == 32
#define TW_SWAP_ALL(by) TW_SWAP_4(0, by), TW_SWAP_4(4, by)
#else
#define TW_SWAP_ALL(by) TW_SWAP_4(0, by)
#endif
#define TW_SWAPPED(x, distance)                                                                    \
  ((__typeof__(x))TW_SHUFFLE((vi32)(x), (vi32)(x), TW_SWAP_ALL(distance)))

// The greatest lane. A NaN may or may not come through.
TW_INLINE float vf32_greatest(vf32 x) {
  if (LANES > 8) x = vf32_max(x, TW_SWAPPED(x, 8 % LANES));
  if (LANES > 4) x = vf32_max(x, TW_SWAPPED(x, 4 % LANES));
  x = vf32_max(x, TW_SWAPPED(x, 2));
  return vf32_max(x, TW_SWAPPED(x, 1))[0];
}

// Interleaving a square's two halves, as often as its side can be halved, transposes it.
TW_INLINE void vf32_transpose(vf32 square[LANES]) {
  TW_UNROLLED (size_t round = 0; round < (size_t)__builtin_ctz(LANES); round++) {
    vf32 mixed[LANES];
    TW_UNROLLED (size_t i = 0; i < LANES / 2; i++) {
      mixed[2 * i] = TW_SHUFFLE(square[i], square[i + LANES / 2], TW_ZIP(0));
      mixed[2 * i + 1] = TW_SHUFFLE(square[i], square[i + LANES / 2], TW_ZIP(LANES / 2));
    }
    TW_UNROLLED (size_t i = 0; i < LANES; i++) square[i] = mixed[i];
  }
}
