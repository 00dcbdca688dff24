#include "ops/sequence/cached_attention.h"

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
  node->out[1]->shape = *cache;
  node->out[2]->shape = in[TW_STEP_VALUES]->shape;
  return tw_shape_of_input(node, error);
}

static size_t attention_scratch(const tw_node *node) {
  const tw_shape *cache = &node->in[TW_STEP_KEYS]->shape;
  return tw_size_mul((size_t)(cache->dims[1] + cache->dims[3]), sizeof(float));
}

typedef struct step {
  const tw_node *node;
  size_t span, depth, width; // The span is how many positions are attended to.
  float *keys, *values;
} step;

static const float *floats(const step *s, size_t input) { return s->node->in[input]->data; }

static void rotate(const step *s, const float *head, float *out) {
  const size_t half = s->depth / 2;
  for (size_t i = 0; i < s->depth; i++)
    out[i] = head[i] * floats(s, TW_STEP_COSINES)[i] +
             (i < half ? -head[i + half] : head[i - half]) * floats(s, TW_STEP_SINES)[i];
}

// onert attends to whole blocks of 32 positions, up to the one after the token's, and leaves it to
// the mask to hide the future. Where those blocks do not fit it has no result, and the span ends at
// the token.
static size_t span_of(size_t position, size_t room) {
  enum { BLOCK = 32 };
  const size_t blocks = tw_div_up(position + 2, BLOCK) * BLOCK;
  return blocks <= room ? blocks : position + 1;
}

static void write_caches(const step *s, size_t position) {
  const size_t row = position * s->width;
  memcpy(s->keys, floats(s, TW_STEP_KEYS), tw_bytes(s->node->out[1]));
  memcpy(s->values, floats(s, TW_STEP_VALUES), tw_bytes(s->node->out[2]));
  for (size_t i = 0; i < s->width; i += s->depth)
    rotate(s, floats(s, TW_STEP_KEY) + i, s->keys + row + i);
  memcpy(s->values + row, floats(s, TW_STEP_VALUE), s->width * sizeof *s->values);
}

// `offset` is that of the head within a row of the cache. A position that the mask hides with
// −infinity is not read, as it may hold anything.
static void attend(const step *s, const float *query, size_t offset, float *scores, float *out) {
  const float *mask = floats(s, TW_STEP_MASK);
  float max = -INFINITY, total = 0;
  for (size_t p = 0; p < s->span; p++) {
    const float *key = s->keys + p * s->width + offset;
    float sum = 0;
    for (size_t i = 0; i < s->depth && mask[p] != -INFINITY; i++) sum += query[i] * key[i];
    scores[p] = sum / sqrtf((float)s->depth) + mask[p];
    max = fmaxf(max, scores[p]);
  }
  for (size_t p = 0; p < s->span; p++) total += scores[p] = expf(scores[p] - max);
  memset(out, 0, s->depth * sizeof *out);
  for (size_t p = 0; p < s->span; p++) {
    const float *value = s->values + p * s->width + offset, weight = scores[p] / total;
    for (size_t i = 0; i < s->depth && weight != 0; i++) out[i] += weight * value[i];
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
  const step s = {.node = node,
                  .span = span_of((size_t)position, room),
                  .depth = (size_t)cache->dims[3],
                  .width = width,
                  .keys = node->out[1]->data,
                  .values = node->out[2]->data};
  write_caches(&s, (size_t)position);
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
                                      .outputs = 3,
                                      .types = TW_TYPE(F32),
                                      .check = attention_check,
                                      .shape = attention_shape,
                                      .scratch = attention_scratch,
                                      .reference = attention_reference,
                                      .work = tw_quadratic_work};

static twite_status recall_check(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_type(node->in[TW_RECALL_KEPT], TW_TYPE(F32), error));
  TW_TRY(tw_need_type(node->in[TW_RECALL_FINGERPRINT], TW_TYPE(I64), error));
  TW_TRY(tw_need_type(node->out[1], TW_TYPE(I64), error));
  return tw_need_same_type(node->in[TW_RECALL_GIVEN], node->out[0], error);
}

static twite_status recall_shape(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_count(node->in[TW_RECALL_FINGERPRINT], 1, error));
  node->out[1]->shape = (tw_shape){0};
  return tw_shape_of_input(node, error);
}

// Each turn is one-to-one, so a change to any one word always changes the result.
static int64_t fingerprint_of(const tw_tensor *tensor) {
  const unsigned char *bytes = tensor->data;
  uint64_t hash = 1;
  for (size_t at = 0, size = tw_bytes(tensor); at < size; at += sizeof hash) {
    uint64_t word = 0;
    if (size - at >= sizeof word)
      memcpy(&word, bytes + at, sizeof word);
    else
      memcpy(&word, bytes + at, size - at);
    hash = (hash ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    hash ^= hash >> 29;
  }
  return (int64_t)hash;
}

static twite_status recall_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_tensor *given = node->in[TW_RECALL_GIVEN], *kept = node->in[TW_RECALL_KEPT];
  const int64_t fingerprint = tw_is_constant(given) ? 1 : fingerprint_of(given);
  const bool is_unchanged = fingerprint == tw_int_at(node->in[TW_RECALL_FINGERPRINT], 0) &&
                            tw_shape_equal(&kept->shape, &given->shape);
  if (tw_elements(given))
    memcpy(node->out[0]->data, is_unchanged ? kept->data : given->data, tw_bytes(given));
  tw_set_int(node->out[1], 0, fingerprint);
  return TWITE_OK;
}

const tw_op tw_op_recall_cache = {.name = "RecallCache",
                                  .inputs = TW_RECALL_INPUTS,
                                  .outputs = 2,
                                  .types = TW_TYPE(F32),
                                  .check = recall_check,
                                  .shape = recall_shape,
                                  .reference = recall_reference};
