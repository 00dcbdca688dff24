#include "sample.h"

#include "../common/failure.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Vectors that every CPU has. A comparison gives all ones in the lanes where it holds.
enum { LANES = 4, BLOCK = 16 * LANES };
typedef float floats __attribute__((vector_size(LANES * 4), aligned(4), may_alias));
typedef uint32_t words __attribute__((vector_size(LANES * 4)));

static size_t blocks_of(size_t count) { return (count + BLOCK - 1) / BLOCK; }

twite_status tw_sampler_set(tw_sampler *s, const twite_sampling *settings, twite_error *error) {
  if (!(settings->temperature >= 0) || isinf(settings->temperature))
    return FAIL(TWITE_INVALID, "the temperature must be finite and at least 0, not %g",
                settings->temperature);
  if (!(settings->top_p >= 0 && settings->top_p <= 1))
    return FAIL(TWITE_INVALID, "top_p must be from 0 to 1, not %g", settings->top_p);
  if (settings->temperature > 0) {
    const size_t blocks = blocks_of(s->vocabulary);
    if (!s->weights) s->weights = malloc(blocks * BLOCK * sizeof *s->weights);
    if (!s->sums) s->sums = malloc(blocks * sizeof *s->sums);
    if (!s->best) s->best = malloc(s->vocabulary * sizeof *s->best);
    if (!s->weights || !s->sums || !s->best) return NO_MEMORY();
  }
  s->settings = *settings;
  return TWITE_OK;
}

void tw_sampler_free(tw_sampler *s) {
  free(s->weights);
  free(s->sums);
  free(s->best);
}

// ---- The likeliest tokens

// Whether the block may hold a logit above `bar`.
static inline bool may_pass(const float *logits, size_t left, float bar) {
  if (left < BLOCK) return true;
  words passes = {0};
#pragma GCC unroll 16
  for (size_t i = 0; i < BLOCK; i += LANES) passes |= (words)(*(const floats *)(logits + i) > bar);
  return passes[0] | passes[1] | passes[2] | passes[3];
}

// Replaces the least of a heap.
static void sift_in(tw_candidate *heap, size_t count, tw_candidate item) {
  size_t at = 0;
  for (size_t child; (child = 2 * at + 1) < count; at = child) {
    child += child + 1 < count && heap[child + 1].logit < heap[child].logit;
    if (heap[child].logit >= item.logit) break;
    heap[at] = heap[child];
  }
  heap[at] = item;
}

// Few blocks hold anything that beats the least of the best so far, and the rest are passed over.
static void find_best(const float *logits, size_t count, tw_candidate *heap, size_t wanted) {
  for (size_t i = 0; i < wanted; i++) heap[i] = (tw_candidate){-INFINITY, -1};
  for (size_t start = 0; start < count; start += BLOCK) {
    if (!may_pass(logits + start, count - start, heap->logit)) continue;
    for (size_t i = start; i < start + BLOCK && i < count; i++)
      if (logits[i] > heap->logit) sift_in(heap, wanted, (tw_candidate){logits[i], (int32_t)i});
  }
}

// ---- Drawing

// 2^x for x up to 0, within 4e-6 of itself. It is 0 below 2^-125, and for NaN.
static inline floats power_of_two(floats x) {
  static const float rounder = 0x1.8p23F + 127; // A sum's low bits are then the power's exponent.
  const floats sum = x + rounder, f = x - (sum - rounder), square = f * f;
  const floats fraction =
      1 + f * 0.6931472F +
      square * (0.2402265F + f * 0.0555041F + square * (0.0096181F + f * 0.0013334F));
  const words is_normal = (words)(x > -125);
  return (floats)((words)((floats)((words)sum << 23 & is_normal) * fraction) & is_normal);
}

// Turns logits, in place, into weights that are in proportion to the probabilities.
static void weigh(float *weights, size_t count, float top, float temperature) {
  const float factor = fminf(1.442695F / temperature, 1e30F);
  for (size_t i = count; i % BLOCK; i++) weights[i] = -INFINITY;
  floats *vectors = (floats *)weights;
  for (size_t i = 0; i < blocks_of(count) * (BLOCK / LANES); i++)
    vectors[i] = power_of_two((vectors[i] - top) * factor);
}

// Sums the weights that are above `floor`, for each block and in all. A block whose last sum is not
// above it holds none.
static double sum_above(const tw_sampler *s, size_t blocks, float floor) {
  double total = 0;
  for (size_t b = 0; b < blocks; b++) {
    const floats *w = (const floats *)(s->weights + b * BLOCK);
    floats sum = {0};
    if (floor == 0 || s->sums[b] > floor)
#pragma GCC unroll 16
      for (size_t i = 0; i < BLOCK / LANES; i++)
        sum += (floats)((words)w[i] & (words)(w[i] > floor));
    s->sums[b] = sum[0] + sum[1] + sum[2] + sum[3];
    total += s->sums[b];
  }
  return total;
}

// The weight above `floor` in which their running sum passes `place`, or else the last.
static size_t weight_at(const tw_sampler *s, size_t blocks, float floor, double place) {
  size_t block = 0, index = 0;
  double before = 0, sum = 0;
  for (size_t b = 0; b < blocks && sum <= place; sum += s->sums[b++]) {
    if (s->sums[b] == 0) continue;
    block = b;
    before = sum;
  }
  for (size_t i = block * BLOCK; i < (block + 1) * BLOCK && before <= place; i++) {
    if (s->weights[i] <= floor) continue;
    index = i;
    before += s->weights[i];
  }
  return index;
}

// From 0 up to 1, by SplitMix64.
static double uniform(uint64_t *state) {
  uint64_t x = *state += UINT64_C(0x9E3779B97F4A7C15);
  x = (x ^ x >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
  x = (x ^ x >> 27) * UINT64_C(0x94D049BB133111EB);
  return (double)((x ^ x >> 31) >> 11) * 0x1p-53;
}

// A token is within top-p if the likelier ones have less than that share. One that is not rules out
// all that are no likelier, and the draw is made again among the rest.
static size_t draw(tw_sampler *s, size_t count) {
  const size_t blocks = blocks_of(count);
  const float share = s->settings.top_p;
  float floor = 0;
  double left = sum_above(s, blocks, floor);
  for (const double nucleus = share * left;;) {
    const size_t index = weight_at(s, blocks, floor, uniform(&s->settings.seed) * left);
    if (share == 0 || share == 1) return index;
    floor = s->weights[index];
    left = sum_above(s, blocks, floor);
    if (left < nucleus) return index;
  }
}

int32_t tw_sample(tw_sampler *s, const float *logits) {
  tw_candidate top;
  find_best(logits, s->vocabulary, &top, 1);
  if (s->settings.temperature == 0 || isinf(top.logit)) return top.token;
  const bool is_cut = s->settings.top_k && s->settings.top_k < s->vocabulary;
  const size_t count = is_cut ? s->settings.top_k : s->vocabulary;
  if (is_cut) {
    find_best(logits, s->vocabulary, s->best, count);
    for (size_t i = 0; i < count; i++) s->weights[i] = s->best[i].logit;
  } else {
    memcpy(s->weights, logits, count * sizeof *logits);
  }
  weigh(s->weights, count, top.logit, s->settings.temperature);
  const size_t index = draw(s, count);
  return is_cut ? s->best[index].token : (int32_t)index;
}
