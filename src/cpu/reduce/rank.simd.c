#include "cpu/reduce/rank.h"

#include "cpu/reduce/lanes.h"

TW_INLINE vi32 float_keys(vi32 bits, int32_t flip) {
  const vi32 size = bits & INT32_MAX, is_negative = (bits ^ flip) >> 31;
  return vi32_select(size > 0x7F800000, vi32_splat(INT32_MIN), (size ^ is_negative) - is_negative);
}

// Up to LANES doubles as floats, or int64 values as int32 values that saturate.
TW_INLINE vi32 load_rounded(const twite_type type, const char *from, size_t count) {
  vtotals x = {0};
  TW_UNROLLED (size_t h = 0; h < 2; h++) {
    if (count <= h * LANES / 2) break;
    const size_t some = tw_min(count - h * LANES / 2, LANES / 2);
    const vi64 half = (vi64)load_elements(type, from + h * sizeof(vi64), some, 0);
    const vi64 fits = (vi64)(((vu64)half + 0x80000000U) >> 32 == 0);
    x.halves[h] = type == TWITE_F64 ? half : select_wide(fits, half, (half >> 63) ^ INT32_MAX);
  }
  return narrowed(x, type == TWITE_F64);
}

TW_INLINE vi32 keys_at(const twite_type type, const char *from, size_t count, int32_t sign_bit,
                       int32_t flip) {
  const vi32 x = size_of(type) == 8 ? load_rounded(type, from, count)
                                    : load_elements(type, from, count, sign_bit);
  return type == TWITE_F32 || type == TWITE_F64 ? float_keys(x, flip) : x ^ flip;
}

TW_INLINE vi32 keys_as(const twite_type type, int32_t sign_bit, int32_t flip, const char *in,
                       size_t count, int32_t *out) {
  vi32 most = vi32_splat(INT32_MIN);
  size_t i = 0;
  for (; i + LANES <= count; i += LANES) {
    const vi32 x = keys_at(type, in + i * size_of(type), LANES, sign_bit, flip);
    vi32_store(out + i, x);
    most = vi32_max(most, x);
  }
  if (i == count) return most;
  const vi32 x = vi32_select(lanes_below(count - i),
                             keys_at(type, in + i * size_of(type), count % LANES, sign_bit, flip),
                             vi32_splat(INT32_MIN));
  vi32_store(out + i, x);
  return vi32_max(most, x);
}

static int32_t keys(twite_type type, bool smallest, const void *in, size_t count, int32_t *out) {
  const int32_t sign_bit = sign_bit_of(type), flip = -(int32_t)smallest;
  vi32 most;
  switch (type) {
  case TWITE_F32: most = keys_as(TWITE_F32, 0, flip, in, count, out); break;
  case TWITE_F64: most = keys_as(TWITE_F64, 0, flip, in, count, out); break;
  case TWITE_I32: most = keys_as(TWITE_I32, 0, flip, in, count, out); break;
  case TWITE_I64: most = keys_as(TWITE_I64, 0, flip, in, count, out); break;
  case TWITE_I16: most = keys_as(TWITE_U16, sign_bit, flip, in, count, out); break;
  default: most = keys_as(TWITE_U8, sign_bit, flip, in, count, out);
  }
  return vi32_greatest(most);
}

// From where a key goes in, each entry moves down one place.
static void insert(const int32_t *in, size_t count, int32_t index, size_t k, int32_t *best,
                   int32_t *winners) {
  const size_t filled = tw_min((size_t)index, k);
  for (size_t i = 0; i < count; i += LANES) {
    const vi32 x = vi32_load(in + i);
    vi32 key = x, winner = vi32_splat(index);
    size_t at = i;
    for (size_t place = 0; place < filled; place++, at += count) {
      const vi32 old = vi32_load(best + at), old_winner = vi32_load(winners + at), moves = x > old;
      vi32_store(best + at, vi32_max(key, old));
      vi32_store(winners + at, vi32_select(moves, winner, old_winner));
      key = vi32_min(key, old);
      winner = vi32_select(moves, old_winner, winner);
    }
    if (filled == k) continue;
    vi32_store(best + at, key);
    vi32_store(winners + at, winner);
  }
}

static size_t reaching(const int32_t *in, size_t count, int32_t bar, size_t most,
                       uint32_t *indices) {
  size_t found = 0;
  for (size_t first = 0; first < count; first += 64) {
    const size_t some = tw_min(64, count - first);
    uint64_t bits = 0;
    TW_UNROLLED (size_t i = 0; i < 64; i += LANES)
      if (i < some) bits |= (uint64_t)vi32_bits(vi32_load(in + first + i) >= bar) << i;
    for (bits &= UINT64_MAX >> (64 - some); bits; bits &= bits - 1) {
      indices[found++] = (uint32_t)first + (uint32_t)__builtin_ctzll(bits);
      if (found == most) return found;
    }
  }
  return found;
}

static void greatest(const int32_t *in, size_t count, size_t groups, int32_t *maxima) {
  enum { ROWS = 16 };
  for (size_t first = 0; first < count; first += ROWS * groups)
    for (size_t g = 0; g < groups; g += LANES) {
      vi32 most = first ? vi32_load(maxima + g) : vi32_splat(INT32_MIN);
      for (size_t i = first + g, end = tw_min(count, first + ROWS * groups); i < end; i += groups)
        most = vi32_max(most, vi32_load(in + i));
      vi32_store(maxima + g, most);
    }
}

static void places(const int32_t *in, size_t count, int32_t *out) {
  for (size_t first = 0; first < count; first += LANES) {
    const vi32 x = vi32_load(in + first), own = vi32_lane_numbers() + (int32_t)first;
    vi32 ahead = {0};
    size_t i = 0;
    for (; i < first; i++) ahead -= in[i] >= x;
    for (; i < tw_min(count, first + LANES); i++)
      ahead -= (in[i] > x) | ((in[i] == x) & ((int32_t)i < own));
    for (; i < count; i++) ahead -= in[i] > x;
    vi32_store(out + first, ahead);
  }
}

const struct tw_rank_routines TW_ISA(rank) = {
    .keys = keys, .insert = insert, .reaching = reaching, .greatest = greatest, .places = places};
