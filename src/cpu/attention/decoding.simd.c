// Attention for a few queries over a long cache, which memory bounds. The queries that share keys
// and values go through them together, so that those are read once.
#include "base/arith.h"
#include "cpu/attention/scores.h"
#include "cpu/simd/across.h"

#include <float.h>

enum { WIDE = TW_VECTOR_REGISTERS / 8 }; // Vectors of sums for each query.

typedef float chunk_scores[TW_MOST_TOGETHER][TW_KEY_CHUNK];

typedef struct lines {
  const float *first;
  size_t count, stride, length;
} lines;

// So that memory never rests, the fetching runs some way ahead: through a chunk's keys, on through
// its values, and into the next chunk's keys.
typedef struct stream {
  lines now, next;
  size_t lead; // In rows.
} stream;

TW_INLINE stream stream_of(lines now, lines next) {
  enum { AHEAD = 8192 / sizeof(float) };
  return (stream){now, next, tw_min(AHEAD / tw_max(now.length, 1) + 1, now.count)};
}

TW_INLINE void fetch_ahead(const stream *s, size_t row) {
  row += s->lead;
  const lines *from = row < s->now.count ? &s->now : &s->next;
  if (row >= s->now.count) row -= s->now.count;
  for (size_t i = 0; row < from->count && i < from->length; i += 64 / sizeof(float))
    __builtin_prefetch(from->first + row * from->stride + i);
}

// The products of a query and `count` keys, at most LANES.
TW_INLINE vf32 dots(const bool is_whole, const float *query, const float *keys, size_t stride,
                    size_t count, size_t size) {
  vf32 sums[LANES] = {{0}};
  for (size_t i = 0; i < size; i += LANES) {
    const size_t left = is_whole ? LANES : size - i;
    const vf32 q = vf32_load_up_to(query + i, left);
    const float *key = keys + i;
    TW_UNROLLED (size_t k = 0; k < LANES; k++) {
      sums[k] = vf32_fma(q, vf32_load_up_to(key, left), sums[k]);
      if (is_whole || k + 1 < count) key += stride;
    }
  }
  return vf32_sum_of_each(sums);
}

static void score_rows(const tw_attention_part *parts, size_t count, tw_keys span,
                       stream keys_ahead, chunk_scores scores) {
  const size_t stride = parts->a->in[TW_KEY].token_stride, size = parts->a->size;
  const size_t length = span.end - span.first, share = tw_div_up(LANES, count);
  for (size_t k = 0; k < length; k += LANES) {
    const float *keys = parts->key + (span.first + k) * stride;
    const bool is_whole = SPECIALISES && length - k >= LANES && size % LANES == 0;
    for (size_t r = 0; r < count; r++) {
      for (size_t i = r * share; i < tw_min((r + 1) * share, LANES); i++)
        fetch_ahead(&keys_ahead, k + i);
      vf32_store(scores[r] + k, is_whole
                                    ? dots(true, parts[r].query, keys, stride, LANES, size)
                                    : dots(false, parts[r].query, keys, stride, length - k, size));
    }
  }
}

// For each of `count` lists of `depth` weights, the weighted sum of some `rows` of `length`.
typedef struct blending {
  const float *weights[TW_MOST_TOGETHER], *rows;
  float *out[TW_MOST_TOGETHER];
  size_t depth, stride, length;
  stream ahead;
} blending;

TW_INLINE void blend_some(const size_t count, const bool is_whole, const blending *b,
                          size_t first) {
  vf32 sum[TW_MOST_TOGETHER][WIDE] = {{{0}}};
  const size_t left = is_whole ? (size_t)WIDE * LANES : b->length - first, stride = b->stride;
  const stream ahead = b->ahead;
  const float *row = b->rows + first;
  for (size_t k = 0, depth = b->depth; k < depth; k++, row += stride) {
    if (first == 0) fetch_ahead(&ahead, k);
    TW_UNROLLED (size_t v = 0; v < WIDE; v++) {
      if (v * LANES >= left) break;
      const vf32 x = vf32_load_up_to(row + v * LANES, left - v * LANES);
      TW_UNROLLED (size_t r = 0; r < count; r++)
        sum[r][v] = vf32_fma(vf32_splat(b->weights[r][k]), x, sum[r][v]);
    }
  }
  TW_UNROLLED (size_t r = 0; r < count; r++)
    TW_UNROLLED (size_t v = 0; v < WIDE; v++)
      if (v * LANES < left)
        vf32_store_up_to(b->out[r] + first + v * LANES, sum[r][v], left - v * LANES);
}

static void blend(blending *b, size_t count) {
  for (size_t r = count; r < TW_MOST_TOGETHER; r++) { // The general form does the first again.
    b->weights[r] = b->weights[0];
    b->out[r] = b->out[0];
  }
  for (size_t first = 0; first < b->length; first += (size_t)WIDE * LANES) {
    const bool is_whole = SPECIALISES && b->length - first >= (size_t)WIDE * LANES;
    if (!is_whole) blend_some(TW_MOST_TOGETHER, false, b, first);
    TW_UNROLLED (size_t fixed = 1; fixed <= TW_MOST_TOGETHER; fixed++)
      if (is_whole && count == fixed) blend_some(fixed, true, b, first);
  }
}

static void weigh(const tw_attention_part *p, tw_keys span, float *scores, tw_partial *result) {
  const vf32 nothing = vf32_splat(-INFINITY);
  const size_t count = span.end - span.first;
  const int32_t start = p->start[0], end = (int32_t)tw_min((size_t)p->reach[0], span.end);
  vf32 greatest = nothing;
  vi32 is_doubtful = {0};
  for (size_t k = 0; k < count; k += LANES) {
    const vi32 keys = vi32_lane_numbers() + (int32_t)(span.first + k);
    const vi32 counts = (keys >= start) & (keys < end);
    vf32 x = vf32_load_up_to(scores + k, count - k) * p->a->scale;
    is_doubtful |= counts & ~(vf32_abs(x) < HUGE_SCORE);
    x = capped(x, p->soft_cap);
    if (p->mask) x += mask_from(p, span.first + k, count - k);
    x = vf32_select(counts, x, nothing);
    vf32_store(scores + k, x);
    greatest = vf32_max(x, greatest);
  }
  const float max = vf32_greatest(greatest), base = max == -INFINITY ? 0 : max;
  vf32 total = {0};
  for (size_t k = 0; k < count; k += LANES) {
    const vf32 weight = vf32_exp_bounded(vf32_load(scores + k) - base);
    vf32_store(scores + k, weight);
    total += weight;
  }
  result->max = max;
  result->total = vi32_any(is_doubtful) ? NAN : vf32_across(total);
}

static void together(const tw_attention_part *parts, size_t count, tw_keys span,
                     const float *next_keys, size_t next_count, tw_partial *const *results) {
  const tw_attention *a = parts->a;
  const tw_heads *key = &a->in[TW_KEY], *value = &a->in[TW_VALUE];
  const size_t length = span.end - span.first;
  const lines key_rows = {parts->key + span.first * key->token_stride, length, key->token_stride,
                          a->size};
  const lines value_rows = {parts->value + span.first * value->token_stride, length,
                            value->token_stride, a->value_size};
  chunk_scores scores __attribute__((aligned(TW_VECTOR_BYTES)));
  if (key->stride > 1 && key->token_stride == 1) {
    blending columns = {
        .rows = parts->key + span.first, .depth = a->size, .stride = key->stride, .length = length};
    for (size_t r = 0; r < count; r++) {
      columns.weights[r] = parts[r].query;
      columns.out[r] = scores[r];
    }
    blend(&columns, count);
  } else {
    score_rows(parts, count, span, stream_of(key_rows, value_rows), scores);
  }
  blending values = {.rows = value_rows.first,
                     .depth = length,
                     .stride = value->token_stride,
                     .length = a->value_size,
                     .ahead =
                         stream_of(value_rows, (lines){next_keys, key->stride > 1 ? 0 : next_count,
                                                       key->token_stride, a->size})};
  for (size_t r = 0; r < count; r++) {
    weigh(&parts[r], span, scores[r], results[r]);
    values.weights[r] = scores[r];
    values.out[r] = results[r]->sums;
  }
  blend(&values, count);
}

static bool merge(const tw_attention_part *p, const tw_partial *partials, size_t count,
                  size_t stride) {
  const size_t length = p->a->value_size;
  float max = p->sink;
  for (size_t c = 0; c < count; c++)
    max = fmaxf(max, ((const tw_partial *)((const char *)partials + c * stride))->max);
  float total = weight_of_sink(p->sink, max);
  for (size_t c = 0; c < count; c++) {
    const tw_partial *partial = (const tw_partial *)((const char *)partials + c * stride);
    const vf32 weight = vf32_exp_bounded(vf32_splat(partial->max - max));
    total += partial->total * weight[0];
    for (size_t i = 0; i < length; i += LANES) {
      const vf32 so_far = c ? vf32_load_up_to(p->out + i, length - i) : (vf32){0};
      vf32_store_up_to(p->out + i,
                       vf32_fma(vf32_load_up_to(partial->sums + i, length - i), weight, so_far),
                       length - i);
    }
  }
  if (!count || !(total > 0)) return false;
  vi32 is_finite = ~(vi32){0};
  for (size_t i = 0; i < length; i += LANES) {
    const vf32 x = vf32_load_up_to(p->out + i, length - i) * (1 / total);
    is_finite &= vf32_abs(x) <= FLT_MAX;
    vf32_store_up_to(p->out + i, x, length - i);
  }
  return !vi32_any(~is_finite);
}

const struct tw_decoding_routines TW_ISA(decoding) = {.together = together, .merge = merge};
