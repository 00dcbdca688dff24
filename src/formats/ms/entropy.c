// Weights that are entropy coded: by Huffman's method, or by finite state entropy (tANS).
#include "formats/ms/tensor.h"

#include <string.h>

static twite_status damaged(const char *method, twite_error *error) {
  return tw_fail(error, TWITE_INVALID, "its %s code is damaged", method);
}

// ---- Huffman. The bytes are the values in decimal, "#", their codes as 0s and 1s, "#", and the
// bits, highest first. The items of both lists are parted by spaces.

enum { END_OF_VALUES = 128, MOST_VALUES = 257 };

// A child is 0 if it is absent, the place of a fork if positive, and otherwise a leaf.
typedef struct code_tree {
  int16_t forks[MOST_VALUES][2];
  int16_t count;
} code_tree;

static int16_t leaf_of(int value) { return (int16_t)(INT8_MIN - 1 - value); }

typedef struct text {
  const unsigned char *at, *end;
} text;

// Takes all up to the next `stop`, and that too.
static text take_until(text *from, char stop) {
  const unsigned char *found = memchr(from->at, stop, (size_t)(from->end - from->at));
  const text taken = {from->at, found ? found : from->end};
  from->at = found ? found + 1 : from->end;
  return taken;
}

static bool read_value(text word, int *value) {
  const bool is_negative = word.at < word.end && *word.at == '-';
  word.at += is_negative;
  if (word.at == word.end || word.end - word.at > 3) return false;
  for (*value = 0; word.at < word.end; word.at++) {
    if (*word.at < '0' || *word.at > '9') return false;
    *value = *value * 10 + (is_negative ? '0' - *word.at : *word.at - '0');
  }
  return *value >= INT8_MIN && *value <= END_OF_VALUES;
}

static bool add_code(code_tree *tree, text code, int value) {
  for (int16_t fork = 0; code.at < code.end && (*code.at == '0' || *code.at == '1');) {
    int16_t *child = &tree->forks[fork][*code.at++ - '0'];
    if (code.at == code.end) {
      if (*child) return false;
      *child = leaf_of(value);
      return true;
    }
    if (!*child && tree->count < MOST_VALUES) *child = tree->count++;
    if (*child <= 0) return false;
    fork = *child;
  }
  return false;
}

twite_status tw_ms_decode_huffman(tw_fb_vector bytes, tw_tensor *tensor, tw_heap *heap,
                                  twite_error *error) {
  if (tensor->type != TWITE_I8 || !tw_fb_spend(bytes.file, (uint64_t)bytes.count * 8))
    return damaged("Huffman", error);
  text rest = {bytes.items, bytes.items + bytes.count};
  text values = take_until(&rest, '#'), codes = take_until(&rest, '#');
  code_tree tree = {.count = 1};
  for (int value; codes.at < codes.end;)
    if (!read_value(take_until(&values, ' '), &value) ||
        !add_code(&tree, take_until(&codes, ' '), value))
      return damaged("Huffman", error);
  TW_TRY(tw_tensor_own(tensor, heap, error));
  const size_t count = tw_elements(tensor);
  size_t done = 0;
  int16_t at = 0;
  for (uint64_t bit = 0; done < count && bit / 8 < (uint64_t)(rest.end - rest.at); bit++) {
    at = tree.forks[at][rest.at[bit / 8] >> (7 - bit % 8) & 1];
    if (at == 0 || at == leaf_of(END_OF_VALUES)) break;
    if (at > 0) continue;
    tw_set_int(tensor, done++, leaf_of(at)); // The function is its own inverse.
    at = 0;
  }
  return done == count ? TWITE_OK : damaged("Huffman", error);
}

// ---- Finite state entropy. The bytes are: the number of symbols and the table's logarithm, in 16
// bits each; the number of words plus 1, in 32; each symbol's frequency; each symbol's value; whole
// words of 64 bits; a last word, filled from its top; and how many bits that has. The lists start
// on multiples of 8 bytes. Bits are taken from the end, and give the elements from the last.

typedef struct bit_stack {
  tw_fb_vector words;
  uint64_t held;
  unsigned held_bits;
  bool overran;
} bit_stack;

static unsigned pop(bit_stack *stack, unsigned count) {
  uint64_t value = stack->held;
  if (count <= stack->held_bits) {
    stack->held >>= count;
    stack->held_bits -= count;
  } else if (stack->words.count) {
    const uint64_t word = tw_fb_uint_at(stack->words, stack->words.count - 1);
    stack->words.count--;
    value |= word << stack->held_bits;
    stack->held = word >> (count - stack->held_bits);
    stack->held_bits += 64 - count;
  } else {
    stack->overran = true;
  }
  return (unsigned)(value & ((1U << count) - 1));
}

typedef struct state {
  uint16_t symbol, next; // The next state is `next` plus so many `bits`.
  uint8_t bits;
} state;

// Each symbol gets as many states as its frequency, spread by a step that visits them all.
static bool make_states(tw_fb_vector frequencies, unsigned log, state *states, uint32_t *counts) {
  const size_t size = (size_t)1 << log, step = size / 2 + size / 8 + 3;
  size_t filled = 0;
  for (size_t symbol = 0; symbol < frequencies.count; symbol++) {
    counts[symbol] = (uint32_t)tw_fb_uint_at(frequencies, symbol);
    if (counts[symbol] > size - filled) return false;
    for (const size_t end = filled + counts[symbol]; filled < end; filled++)
      states[(uint64_t)filled * step % size].symbol = (uint16_t)symbol;
  }
  if (filled != size || step % 2 == 0) return false;
  for (state *s = states; s < states + size; s++) {
    const uint32_t rank = counts[s->symbol]++;
    s->bits = (uint8_t)(log - (unsigned)(31 - __builtin_clz(rank)));
    s->next = (uint16_t)((rank << s->bits) - size);
  }
  return true;
}

// Takes a list from `*offset` on, and moves that on to a multiple of 8.
static tw_fb_vector take_list(tw_fb_vector bytes, uint64_t *offset, uint64_t count, size_t size) {
  const uint64_t start = *offset, end = start + count * size;
  *offset = (end + 7) / 8 * 8;
  if (end > bytes.count) return (tw_fb_vector){bytes.file, .item_size = size};
  return (tw_fb_vector){bytes.file, bytes.items + start, (size_t)count, size};
}

static bool decode_states(const state *states, unsigned log, tw_fb_vector values, bit_stack *stack,
                          const tw_tensor *to) {
  const tw_tensor symbols = {.type = to->type == TWITE_F32 ? TWITE_F32 : TWITE_I32,
                             .data = (void *)values.items};
  unsigned at = pop(stack, log);
  for (size_t i = tw_elements(to); i-- > 0 && !stack->overran;) {
    tw_set_float(to, i, tw_float_at(&symbols, states[at].symbol));
    if (i) at = states[at].next + pop(stack, states[at].bits);
  }
  return !stack->overran;
}

twite_status tw_ms_decode_fse(tw_fb_vector bytes, tw_tensor *tensor, tw_heap *heap,
                              twite_error *error) {
  enum { MOST_LOG = 16 };
  uint64_t offset = 0;
  const tw_fb_vector header = take_list(bytes, &offset, 2, 4);
  if (!header.count || !tw_fb_uint_at(header, 1)) return damaged("FSE", error);
  const size_t symbols = tw_fb_uint_at(header, 0) & 0xFFFF;
  const unsigned log = (unsigned)(tw_fb_uint_at(header, 0) >> 16);
  const tw_fb_vector frequencies = take_list(bytes, &offset, symbols, 4);
  const tw_fb_vector values = take_list(bytes, &offset, symbols, 4);
  bit_stack stack = {.words = take_list(bytes, &offset, tw_fb_uint_at(header, 1) - 1, 8)};
  const tw_fb_vector last = take_list(bytes, &offset, 1, 8),
                     last_bits = take_list(bytes, &offset, 1, 1);
  if (!last_bits.count || last_bits.items[0] > 64 || log > MOST_LOG ||
      !tw_fb_spend(bytes.file, 1U << log))
    return damaged("FSE", error);
  stack.held_bits = last_bits.items[0];
  stack.held = stack.held_bits ? tw_fb_uint_at(last, 0) >> (64 - stack.held_bits) : 0;
  TW_TRY(tw_tensor_own(tensor, heap, error));
  tw_region scratch = {.heap = heap};
  state *states = TW_NEW(&scratch, state, (size_t)1 << log);
  uint32_t *counts = TW_NEW(&scratch, uint32_t, symbols);
  const twite_status status = !states || !counts ? tw_no_memory(error)
                              : make_states(frequencies, log, states, counts) &&
                                      decode_states(states, log, values, &stack, tensor)
                                  ? TWITE_OK
                                  : damaged("FSE", error);
  tw_region_free(&scratch);
  return status;
}
