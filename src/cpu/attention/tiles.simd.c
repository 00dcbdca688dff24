// Many queries lie side by side in the lanes. Scores then come out with a row for each key, which
// is how the second product wants them, and the softmax needs no sum across lanes.
//
// That routine only ever adds a mask, and multiplies values that a query should not read by 0. Both
// are right for ordinary numbers. NaN, infinity and huge scores are left to the one for one query.
#include "base/arith.h"
#include "cpu/attention/scores.h"
#include "cpu/gemm/tile.h"

#include <float.h>

_Static_assert((int)PANEL <= TW_MAX_QUERY_BLOCK, "a block's reaches must fit");

// out = kept × out + a × lanes, where rows of `out` and `lanes` are PANEL apart.
typedef struct product {
  const float *a;
  size_t row_stride, depth_stride, depth;
  const float *lanes;
  const vf32 *kept; // Null for none.
  float *out;
} product;

TW_INLINE void tile(const size_t rows, const size_t vectors, const product *p, size_t row) {
  float *out = p->out + row * PANEL;
  vf32 sum[TILE_ROWS][TILE_VECTORS];
  TW_UNROLLED (size_t r = 0; r < rows; r++)
    TW_UNROLLED (size_t v = 0; v < vectors; v++)
      sum[r][v] = p->kept ? vf32_load(out + r * PANEL + v * LANES) * p->kept[v] : (vf32){0};
  const float *a = p->a + row * p->row_stride, *lanes = p->lanes;
  for (size_t k = 0, at = 0; k < p->depth; k++, at += p->depth_stride, lanes += PANEL) {
    vf32 line[TILE_VECTORS];
    TW_UNROLLED (size_t v = 0; v < vectors; v++) line[v] = vf32_load(lanes + v * LANES);
    TW_UNROLLED (size_t r = 0; r < rows; r++) {
      const vf32 x = vf32_splat(a[at + r * p->row_stride]);
      TW_UNROLLED (size_t v = 0; v < vectors; v++) sum[r][v] = vf32_fma(x, line[v], sum[r][v]);
    }
  }
  TW_UNROLLED (size_t r = 0; r < rows; r++)
    TW_UNROLLED (size_t v = 0; v < vectors; v++) vf32_store(out + r * PANEL + v * LANES, sum[r][v]);
}

#define DEFINE(rows, vectors)                                                                      \
  static void tile_##rows##x##vectors(const product *p, size_t row) { tile(rows, vectors, p, row); }
#define LIST(rows, vectors) tile_##rows##x##vectors,
TILES(DEFINE)

static void multiply(const product *p, size_t rows, size_t vectors) {
  static void (*const tiles[])(const product *, size_t) = {TILES(LIST)};
  for (size_t row = 0, height; row < rows; row += height) {
    height = tile_height(rows - row);
    // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): there is at least one vector.
    tiles[(vectors - 1) * TILE_ROWS + height - 1](p, row);
  }
}

// Rows of `from` become the first `count` lanes of `length` rows of `to`; the others get zeros.
static void into_lanes(const float *from, size_t stride, size_t count, size_t length, float *to) {
  for (size_t first = 0; first < count; first += LANES) {
    for (size_t i = 0; i < length; i += LANES) {
      vf32 square[LANES];
      TW_UNROLLED (size_t r = 0; r < LANES; r++)
        square[r] = first + r < count ? vf32_load_up_to(from + (first + r) * stride + i, length - i)
                                      : (vf32){0};
      vf32_transpose(square);
      TW_UNROLLED (size_t r = 0; r < LANES; r++)
        if (i + r < length) vf32_store(to + (i + r) * PANEL + first, square[r]);
    }
  }
}

static void lay_out_mask(const tw_attention_part *p, size_t first, size_t keys, float *to) {
  const tw_heads *mask = &p->a->in[TW_MASK];
  if (!p->mask_chooses && mask->stride) {
    into_lanes((const float *)p->mask + first, mask->token_stride, p->queries, keys, to);
    return;
  }
  for (size_t q = 0; q < tw_round_up(p->queries, LANES); q++)
    for (size_t k = 0; k < keys; k++)
      to[k * PANEL + q] =
          q < p->queries ? mask_at(p, q * mask->token_stride + (first + k) * mask->stride) : 0;
}

// The softmax so far of a vector of queries.
typedef struct running {
  vf32 max, total;
  vi32 is_doubtful;
} running;

static vi32 has_huge_score(const float *scores, size_t keys, float scale) {
  vi32 all_small = ~(vi32){0};
  for (size_t k = 0; k < keys; k++)
    all_small &= vf32_abs(vf32_load(scores + k * PANEL) * scale) < HUGE_SCORE;
  return ~all_small;
}

// Turns a block's scores into weights, and gives what the earlier weights must be multiplied by.
static vf32 weigh(const tw_attention_part *p, size_t query, size_t first, size_t keys,
                  float *scores, const float *mask, running *r) {
  const vf32 nothing = vf32_splat(-INFINITY);
  const vi32 start = vi32_load(p->start + query), reach = vi32_load(p->reach + query);
  const bool is_cut =
      (size_t)p->reach[query] < first + keys || (size_t)p->start[p->queries - 1] > first;
  const float scale = p->a->scale, cap = p->soft_cap;
  if (p->kept) r->is_doubtful |= has_huge_score(scores, keys, scale);
  vf32 max = r->max;
  for (size_t k = 0; k < keys; k++) {
    vf32 x = capped(vf32_load(scores + k * PANEL) * scale, cap);
    if (mask)
      x += vf32_load(mask + k * PANEL);
    else if (p->mask)
      x += mask_at(p, (first + k) * p->a->in[TW_MASK].stride);
    if (is_cut)
      x = vf32_select((start <= (int32_t)(first + k)) & (reach > (int32_t)(first + k)), x, nothing);
    vf32_store(scores + k * PANEL, x);
    max = vf32_max(x, max);
  }
  // While every key is masked there is no maximum to take away.
  const vf32 base = vf32_select(max == nothing, (vf32){0}, max);
  const vf32 kept = vf32_exp_bounded(r->max - base);
  vf32 total = {0};
  for (size_t k = 0; k < keys; k++) {
    const vf32 weight = vf32_exp_bounded(vf32_load(scores + k * PANEL) - base);
    vf32_store(scores + k * PANEL, weight);
    total += weight;
  }
  r->max = max;
  r->total = r->total * kept + total;
  return kept;
}

// Gives a bit for each of the vector's queries that is doubtful, or has a result that is not
// finite.
static uint64_t write_out(const tw_attention_part *p, size_t query, const float *sums,
                          const running *state) {
  const size_t length = p->a->value_size;
  const vf32 inverse = vf32_select(state->total == 0, vf32_splat(p->a->unseen), 1 / state->total);
  vi32 is_sound = ~state->is_doubtful;
  for (size_t i = 0; i < length; i += LANES) {
    vf32 square[LANES];
    TW_UNROLLED (size_t r = 0; r < LANES; r++) {
      square[r] = i + r < length ? vf32_load(sums + (i + r) * PANEL) * inverse : (vf32){0};
      is_sound &= vf32_abs(square[r]) <= FLT_MAX;
    }
    vf32_transpose(square);
    TW_UNROLLED (size_t r = 0; r < LANES; r++)
      if (query + r < p->queries)
        vf32_store_up_to(p->out + (query + r) * p->a->out.token_stride + i, square[r], length - i);
  }
  if (!vi32_any(~is_sound)) return 0;
  uint64_t doubtful = 0;
  for (size_t r = 0; r < LANES && query + r < p->queries; r++)
    doubtful |= (uint64_t)!is_sound[r] << (query + r);
  return doubtful;
}

// Whether all of `count` rows are small enough that no product or sum of them is huge.
static bool are_tame(const float *rows, size_t count, size_t stride, size_t length) {
  vi32 all = ~(vi32){0};
  for (size_t r = 0; r < count; r++)
    for (size_t i = 0; i < length; i += LANES)
      all &= vf32_abs(vf32_load_up_to(rows + r * stride + i, length - i)) < 1e6F;
  return !vi32_any(~all);
}

// Whether a block of keys would change nothing, as half do under a causal mask: the mask swamps
// them, each query has a better key already, and no NaN or infinity could show through.
static bool is_in_vain(const tw_attention_part *p, size_t first, size_t keys,
                       const running *state) {
  const tw_attention *a = p->a;
  const tw_heads *mask = &a->in[TW_MASK], *key = &a->in[TW_KEY], *value = &a->in[TW_VALUE];
  if (!mask->stride || !(fabsf(a->scale) * (float)a->size < 1e6F)) return false;
  for (size_t q = p->queries; q-- > 0;) {
    vi32 shows = {0};
    for (size_t k = 0; k < keys; k += LANES)
      shows |= (vi32_lane_numbers() < (int32_t)(keys - k)) &
               ~(mask_from(p, q * mask->token_stride + first + k, keys - k) <= (float)TW_SWAMPING);
    if (vi32_any(shows) || !(state[q / LANES].max[q % LANES] > -HUGE_SCORE)) return false;
  }
  const float *from = p->key + first * key->token_stride;
  return (key->stride > 1 ? are_tame(from, a->size, key->stride, keys)
                          : are_tame(from, keys, key->token_stride, a->size)) &&
         are_tame(p->value + first * value->token_stride, keys, value->token_stride,
                  a->value_size) &&
         are_tame(p->query, p->queries, a->in[TW_QUERY].token_stride, a->size);
}

static uint64_t many(const tw_attention_part *p) {
  const tw_attention *a = p->a;
  const tw_heads *key = &a->in[TW_KEY], *value = &a->in[TW_VALUE];
  float *queries = p->scratch, *sums = queries + a->size * PANEL;
  float *scores = sums + a->value_size * PANEL, *mask = scores + (size_t)TW_KEY_BLOCK * PANEL;
  const bool mask_has_rows = p->mask && a->in[TW_MASK].token_stride;
  const size_t vectors = vectors_for(p->queries), end = (size_t)p->reach[p->queries - 1];
  into_lanes(p->query, a->in[TW_QUERY].token_stride, p->queries, a->size, queries);
  const size_t start = (size_t)p->start[0];
  if (end == start) memset(sums, 0, a->value_size * PANEL * sizeof *sums);
  running state[TILE_VECTORS];
  for (size_t v = 0; v < vectors; v++)
    state[v] = (running){vf32_splat(p->sink), vf32_splat(weight_of_sink(p->sink, p->sink))};
  for (size_t first = start; first < end; first += TW_KEY_BLOCK) {
    const size_t keys = tw_min(end - first, TW_KEY_BLOCK);
    if (SPECIALISES && p->mask && first > start && is_in_vain(p, first, keys, state)) continue;
    multiply(&(product){.a = p->key + first * key->token_stride,
                        .row_stride = key->token_stride,
                        .depth_stride = key->stride,
                        .depth = a->size,
                        .lanes = queries,
                        .kept = NULL,
                        .out = scores},
             keys, vectors);
    if (mask_has_rows) lay_out_mask(p, first, keys, mask);
    vf32 kept[TILE_VECTORS];
    for (size_t v = 0; v < vectors; v++)
      kept[v] = weigh(p, v * LANES, first, keys, scores + v * LANES,
                      mask_has_rows ? mask + v * LANES : NULL, &state[v]);
    multiply(&(product){.a = p->value + first * value->token_stride,
                        .row_stride = 1,
                        .depth_stride = value->token_stride,
                        .depth = keys,
                        .lanes = scores,
                        .kept = first > start ? kept : NULL,
                        .out = sums},
             a->value_size, vectors);
  }
  uint64_t doubtful = 0;
  for (size_t v = 0; v < vectors; v++)
    doubtful |= write_out(p, v * LANES, sums + v * LANES, &state[v]);
  return doubtful;
}

// The sum of `count` rows, each times its weight and `scale`. Returns whether it is all finite.
static bool blend(const float *weights, size_t count, const float *rows, size_t stride,
                  size_t length, float scale, float *out) {
  enum { WIDE = 4 };
  vi32 is_finite = ~(vi32){0};
  for (size_t i = 0; i < length; i += (size_t)WIDE * LANES) {
    vf32 sum[WIDE] = {{0}};
    const size_t left = length - i;
    for (size_t k = 0; k < count; k++)
      TW_UNROLLED (size_t v = 0; v < WIDE; v++)
        if (v * LANES < left)
          sum[v] = vf32_fma(vf32_splat(weights[k]),
                            vf32_load_up_to(rows + k * stride + i + v * LANES, left - v * LANES),
                            sum[v]);
    TW_UNROLLED (size_t v = 0; v < WIDE; v++)
      if (v * LANES < left) {
        is_finite &= vf32_abs(sum[v]) <= FLT_MAX;
        vf32_store_up_to(out + i + v * LANES, sum[v] * scale, left - v * LANES);
      }
  }
  return !vi32_any(~is_finite);
}

TW_INLINE float dot(const float *a, const float *b, size_t length) {
  vf32 sum = {0};
  for (size_t i = 0; i < length; i += LANES)
    sum = vf32_fma(vf32_load_up_to(a + i, length - i), vf32_load_up_to(b + i, length - i), sum);
  return vf32_across(sum);
}

TW_INLINE float masked(const tw_attention_part *p, size_t key, float score) {
  const float given = mask_at(p, key * p->a->in[TW_MASK].stride);
  const bool replaces = p->mask_chooses ? given != 0 : p->kept && !p->kept[key * p->a->kept.stride];
  return replaces ? given : score + given;
}

static void one(const tw_attention_part *p) {
  const tw_attention *a = p->a;
  const tw_heads *key = &a->in[TW_KEY];
  const size_t start = (size_t)p->start[0], keys = (size_t)p->reach[0] - start;
  const size_t stride = a->in[TW_VALUE].token_stride;
  const float *first_key = p->key + start * key->token_stride, *values = p->value + start * stride;
  float *scores = p->scratch, max = p->sink;
  if (key->stride > 1)
    (void)blend(p->query, a->size, first_key, key->stride, keys, a->scale, scores);
  else
    for (size_t k = 0; k < keys; k++)
      scores[k] = dot(p->query, first_key + k * key->token_stride, a->size) * a->scale;
  for (size_t k = 0; p->soft_cap != 0 && k < keys; k += LANES)
    vf32_store_up_to(scores + k, capped(vf32_load_up_to(scores + k, keys - k), p->soft_cap),
                     keys - k);
  for (size_t k = 0; k < keys; k++) {
    if (p->mask) scores[k] = masked(p, start + k, scores[k]);
    max = scores[k] > max ? scores[k] : max;
  }
  vf32 sum = {0};
  for (size_t k = 0; k < keys; k += LANES) {
    const vf32 score = vf32_select(vi32_lane_numbers() < (int32_t)(keys - k), vf32_load(scores + k),
                                   vf32_splat(-INFINITY));
    const vf32 weight = vf32_exp_bounded(score - (max == -INFINITY ? 0 : max));
    vf32_store(scores + k, weight);
    sum += weight;
  }
  const float total = vf32_across(sum) + weight_of_sink(p->sink, max);
  if (total > 0 && blend(scores, keys, values, stride, a->value_size, 1 / total, p->out)) return;
  // Dividing last may have let the sum overflow, so the weights are now divided first.
  const bool has_no_weights = total == 0 || (a->hides_nan && isnan(total));
  for (size_t k = 0; k < keys; k += LANES)
    vf32_store(scores + k,
               has_no_weights ? vf32_splat(a->unseen) : vf32_load(scores + k) * (1 / total));
  (void)blend(scores, keys, values, stride, a->value_size, 1, p->out);
}

const struct tw_attention_routines TW_ISA(attention) = {
    .query_block = PANEL, .many = many, .one = one};
