#include "base/hash.h"

#include "base/arith.h"

#include <string.h>

static const uint64_t first_state[8] = {0x6A09E667F3BCC908, 0xBB67AE8584CAA73B, 0x3C6EF372FE94F82B,
                                        0xA54FF53A5F1D36F1, 0x510E527FADE682D1, 0x9B05688C2B3E6C1F,
                                        0x1F83D9ABFB41BD6B, 0x5BE0CD19137E2179};

// The order in which each round takes the block's words: a hexadecimal digit each, from the left.
static const uint64_t orders[10] = {0x0123456789ABCDEF, 0xEA489FD61C02B753, 0xB8C052FDAE367194,
                                    0x7931DCBE265A40F8, 0x905724AFE1BC683D, 0x2C6A0B834D75FE19,
                                    0xC51FED4A0763928B, 0xDB7EC13950F4862A, 0x6FE9B308C2D714A5,
                                    0xA2847615FB9E3CD0};

static inline uint64_t turn(uint64_t x, int bits) { return x >> bits | x << (64 - bits); }

static void compress(tw_hash *hash, bool is_last) {
  uint64_t words[16], v[16];
  memcpy(words, hash->block, sizeof words); // Twite runs on little-endian machines.
  memcpy(v, hash->state, sizeof hash->state);
  memcpy(v + 8, first_state, sizeof first_state);
  v[12] ^= hash->length;
  if (is_last) v[14] = ~v[14];
  for (int round = 0; round < 12; round++) {
    const uint64_t order = orders[round % 10];
#pragma GCC unroll 8
    for (int mix = 0; mix < 8; mix++) { // Four columns, then four diagonals.
      const int a = mix % 4, slant = mix / 4;
      const int b = 4 + (a + slant) % 4, c = 8 + (a + 2 * slant) % 4, d = 12 + (a + 3 * slant) % 4;
#pragma GCC unroll 2
      for (int half = 0; half < 2; half++) {
        v[a] += v[b] + words[order >> (60 - 8 * mix - 4 * half) & 15];
        v[d] = turn(v[d] ^ v[a], half ? 16 : 32);
        v[c] += v[d];
        v[b] = turn(v[b] ^ v[c], half ? 63 : 24);
      }
    }
  }
  for (int i = 0; i < 8; i++) hash->state[i] ^= v[i] ^ v[i + 8];
  hash->filled = 0;
}

tw_hash tw_hash_begin(void) {
  tw_hash hash = {0};
  memcpy(hash.state, first_state, sizeof first_state);
  hash.state[0] ^= 0x01010000 | sizeof(tw_digest);
  return hash;
}

void tw_hash_add(tw_hash *hash, const void *bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    if (hash->filled == sizeof hash->block) compress(hash, false);
    const size_t part = tw_min(size - done, sizeof hash->block - hash->filled);
    memcpy(hash->block + hash->filled, (const unsigned char *)bytes + done, part);
    hash->filled += part;
    hash->length += part;
    done += part;
  }
}

void tw_hash_number(tw_hash *hash, uint64_t number) { tw_hash_add(hash, &number, sizeof number); }

void tw_hash_text(tw_hash *hash, const char *text) {
  tw_hash_number(hash, strlen(text));
  tw_hash_add(hash, text, strlen(text));
}

tw_digest tw_hash_end(tw_hash *hash) {
  memset(hash->block + hash->filled, 0, sizeof hash->block - hash->filled);
  compress(hash, true);
  tw_digest digest;
  memcpy(digest.bytes, hash->state, sizeof digest.bytes);
  return digest;
}
