#include "ops/cached_attention.h"

#include "base/arith.h"
#include "ops/check.h"
#include "ops/work.h"

#include <inttypes.h>
#include <string.h>

static twite_status attention_check(const tw_node *node, twite_error *error) {
  for (size_t i = 0; i < TW_STEP_INPUTS; i++)
    TW_TRY(tw_need_type(node->in[i], i == TW_STEP_POSITION ? TW_INDICES : TW_TYPE(F32), error));
  return tw_check_keeps_type(node, error);
}

static twite_status attention_shape(const tw_node *node, twite_error *error) {
  tw_tensor *const *in = node->in;
  const tw_shape *cache = &in[TW_STEP_KEYS]->shape;
  TW_TRY(tw_need_rank(in[TW_STEP_KEYS], 4, error));
  const size_t depth = (size_t)cache->dims[3], width = tw_count_after(cache, 1);
  const size_t queries = tw_elements(in[TW_STEP_QUERY]);
  if (cache->dims[0] != 1 || width == 0 || depth % 2 || queries == 0 || queries % width)
    return tw_fail(error, TWITE_INVALID, "a query of %zu elements does not fit a cache of %s",
                   queries, tw_shape_text(cache).text);
  TW_TRY(tw_need_count(in[TW_STEP_KEY], width, error));
  TW_TRY(tw_need_count(in[TW_STEP_VALUE], width, error));
  TW_TRY(tw_need_count(in[TW_STEP_COSINES], depth, error));
  TW_TRY(tw_need_count(in[TW_STEP_SINES], depth, error));
  TW_TRY(tw_need_count(in[TW_STEP_VALUES], tw_count(cache), error));
  TW_TRY(tw_need_count(in[TW_STEP_POSITION], 1, error));
  // A row is a key, a value, and 1 if those are set.
  node->out[1]->shape = (tw_shape){2, {cache->dims[1], 2 * (int64_t)width + 1}};
  return tw_shape_of_input(node, error);
}

static size_t attention_scratch(const tw_node *node) {
  const tw_shape *cache = &node->in[TW_STEP_KEYS]->shape;
  return tw_size_mul((size_t)(cache->dims[1] + cache->dims[3]), sizeof(float));
}

typedef struct step {
  const tw_node *node;
  size_t position, depth, width, pitch;
  float *recent;
} step;

static const float *floats(const step *s, size_t input) { return s->node->in[input]->data; }

static void rotate(const step *s, const float *head, float *out) {
  const size_t half = s->depth / 2;
  for (size_t i = 0; i < s->depth; i++)
    out[i] = head[i] * floats(s, TW_STEP_COSINES)[i] +
             (i < half ? -head[i + half] : head[i - half]) * floats(s, TW_STEP_SINES)[i];
}

static bool is_set(const step *s, const float *rows, size_t position) {
  return rows[(position + 1) * s->pitch - 1] != 0;
}

static void remember(const step *s) {
  const tw_tensor *before = s->node->in[TW_STEP_RECENT], *after = s->node->out[1];
  const bool follows = s->position > 0 && tw_shape_equal(&before->shape, &after->shape) &&
                       is_set(s, before->data, s->position - 1);
  float *row = s->recent + s->position * s->pitch;
  memset(s->recent, 0, tw_bytes(after));
  if (follows) memcpy(s->recent, before->data, s->position * s->pitch * sizeof *row);
  for (size_t i = 0; i < s->width; i += s->depth) rotate(s, floats(s, TW_STEP_KEY) + i, row + i);
  memcpy(row + s->width, floats(s, TW_STEP_VALUE), s->width * sizeof *row);
  row[s->pitch - 1] = 1;
}

static const float *cached(const step *s, size_t cache, size_t position) {
  if (!is_set(s, s->recent, position)) return floats(s, cache) + position * s->width;
  return s->recent + position * s->pitch + (cache == TW_STEP_VALUES ? s->width : 0);
}

// `offset` is that of the head within a row of the cache.
static void attend(const step *s, const float *query, size_t offset, float *scores, float *out) {
  float max = -INFINITY, total = 0;
  for (size_t p = 0; p <= s->position; p++) {
    const float *key = cached(s, TW_STEP_KEYS, p) + offset;
    float sum = 0;
    for (size_t i = 0; i < s->depth; i++) sum += query[i] * key[i];
    scores[p] = sum / sqrtf((float)s->depth) + floats(s, TW_STEP_MASK)[p];
    max = fmaxf(max, scores[p]);
  }
  for (size_t p = 0; p <= s->position; p++) total += scores[p] = expf(scores[p] - max);
  memset(out, 0, s->depth * sizeof *out);
  for (size_t p = 0; p <= s->position; p++) {
    const float *value = cached(s, TW_STEP_VALUES, p) + offset, weight = scores[p] / total;
    for (size_t i = 0; i < s->depth; i++) out[i] += weight * value[i];
  }
}

static twite_status attention_reference(const tw_node *node, twite_error *error) {
  const tw_shape *cache = &node->in[TW_STEP_KEYS]->shape;
  const int64_t position = tw_int_at(node->in[TW_STEP_POSITION], 0);
  const size_t room = tw_min((size_t)cache->dims[1], tw_elements(node->in[TW_STEP_MASK]));
  if ((uint64_t)position >= room)
    return tw_fail(error, TWITE_INVALID, "position %" PRId64 " is outside a cache or mask of %zu",
                   position, room);
  const size_t width = tw_count_after(cache, 1), queries = tw_elements(node->out[0]);
  const step s = {node,  (size_t)position, (size_t)cache->dims[3],
                  width, 2 * width + 1,    node->out[1]->data};
  remember(&s);
  float *query = node->scratch;
  // The cache's heads are passed at a pace that ends them with the query's.
  for (size_t i = 0, offset = 0, due = 0; i < queries; i += s.depth, due += width) {
    if (due == queries) {
      offset += s.depth;
      due = 0;
    }
    rotate(&s, floats(&s, TW_STEP_QUERY) + i, query);
    attend(&s, query, offset, query + s.depth, (float *)node->out[0]->data + i);
  }
  return TWITE_OK;
}

const tw_op tw_op_cached_attention = {.name = "CachedAttention",
                                      .inputs = TW_STEP_INPUTS,
                                      .outputs = 2,
                                      .types = TW_TYPE(F32),
                                      .check = attention_check,
                                      .shape = attention_shape,
                                      .scratch = attention_scratch,
                                      .reference = attention_reference,
                                      .work = tw_quadratic_work};
