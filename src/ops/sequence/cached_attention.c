#include "ops/sequence/cached_attention.h"

#include "base/arith.h"
#include "ops/check.h"
#include "ops/work.h"

#include <inttypes.h>
#include <string.h>

void tw_turn_head(const tw_tensor *cosines, const tw_tensor *sines, const float *head, float *out) {
  const float *cosine = cosines->data, *sine = sines->data;
  const size_t half = tw_elements(cosines) / 2;
  for (size_t i = 0; i < 2 * half; i++)
    out[i] = head[i] * cosine[i] + (i < half ? -head[i + half] : head[i - half]) * sine[i];
}

static twite_status check_types(const tw_node *node, size_t position, twite_error *error) {
  for (size_t i = 0; i < node->in_count; i++)
    TW_TRY(tw_need_type(node->in[i], i == position ? TW_INDICES : TW_TYPE(F32), error));
  return tw_check_keeps_type(node, error);
}

// `position` and `cosines` are places among the node's inputs. The sines follow the cosines.
static twite_status check_cache(const tw_node *node, const tw_tensor *cache, size_t position,
                                size_t cosines, twite_error *error) {
  TW_TRY(tw_need_rank(cache, 4, error));
  const size_t size = (size_t)cache->shape.dims[3];
  if (cache->shape.dims[0] != 1 || tw_count_after(&cache->shape, 1) == 0 || size % 2)
    return tw_fail(error, TWITE_INVALID, "a cache cannot be %s", tw_shape_text(&cache->shape).text);
  TW_TRY(tw_need_count(node->in[cosines], size, error));
  TW_TRY(tw_need_count(node->in[cosines + 1], size, error));
  return tw_need_count(node->in[position], 1, error);
}

static twite_status find_position(const tw_tensor *given, size_t room, size_t *position,
                                  twite_error *error) {
  const int64_t value = tw_int_at(given, 0);
  if ((uint64_t)value >= room)
    return tw_fail(error, TWITE_INVALID, "position %" PRId64 " is outside a cache or mask of %zu",
                   value, room);
  *position = (size_t)value;
  return TWITE_OK;
}

static twite_status write_check(const tw_node *node, twite_error *error) {
  return check_types(node, TW_WRITE_POSITION, error);
}

static twite_status write_shape(const tw_node *node, twite_error *error) {
  const tw_tensor *cache = node->in[TW_WRITE_CACHE];
  TW_TRY(check_cache(node, cache, TW_WRITE_POSITION, TW_WRITE_COSINES, error));
  TW_TRY(tw_need_count(node->in[TW_WRITE_TOKEN], tw_count_after(&cache->shape, 1), error));
  return tw_shape_of_input(node, error);
}

static twite_status write_reference(const tw_node *node, twite_error *error) {
  tw_tensor *const *in = node->in;
  const tw_tensor *cache = in[TW_WRITE_CACHE];
  const size_t width = tw_elements(in[TW_WRITE_TOKEN]), size = (size_t)cache->shape.dims[3];
  size_t position;
  TW_TRY(find_position(in[TW_WRITE_POSITION], (size_t)cache->shape.dims[1], &position, error));
  if (node->out[0]->data != cache->data) memcpy(node->out[0]->data, cache->data, tw_bytes(cache));
  const float *token = in[TW_WRITE_TOKEN]->data;
  float *row = (float *)node->out[0]->data + position * width;
  memmove(row, token, width * sizeof *row);
  for (size_t i = 0; in[TW_WRITE_COSINES] && in[TW_WRITE_SINES] && i < width; i += size)
    tw_turn_head(in[TW_WRITE_COSINES], in[TW_WRITE_SINES], token + i, row + i);
  return TWITE_OK;
}

const tw_op tw_op_write_token = {.name = "WriteToken",
                                 .inputs = TW_WRITE_COSINES,
                                 .max_inputs = TW_WRITE_INPUTS,
                                 .outputs = 1,
                                 .flags = TW_OP_UPDATES,
                                 .types = TW_TYPE(F32),
                                 .check = write_check,
                                 .shape = write_shape,
                                 .reference = write_reference};

static twite_status attention_check(const tw_node *node, twite_error *error) {
  return check_types(node, TW_STEP_POSITION, error);
}

static twite_status attention_shape(const tw_node *node, twite_error *error) {
  const tw_tensor *keys = node->in[TW_STEP_KEYS];
  TW_TRY(check_cache(node, keys, TW_STEP_POSITION, TW_STEP_COSINES, error));
  const size_t queries = tw_elements(node->in[TW_STEP_QUERY]);
  if (queries == 0 || queries % tw_count_after(&keys->shape, 1))
    return tw_fail(error, TWITE_INVALID, "a query of %zu elements does not fit a cache of %s",
                   queries, tw_shape_text(&keys->shape).text);
  TW_TRY(tw_need_count(node->in[TW_STEP_VALUES], tw_elements(keys), error));
  return tw_shape_of_input(node, error);
}

static size_t attention_scratch(const tw_node *node) {
  const tw_shape *cache = &node->in[TW_STEP_KEYS]->shape;
  return tw_size_mul((size_t)(cache->dims[1] + cache->dims[3]), sizeof(float));
}

typedef struct step {
  const tw_node *node;
  size_t span, depth, width; // The span is how many positions are attended to.
  const float *keys, *values;
} step;

static const float *floats(const step *s, size_t input) { return s->node->in[input]->data; }

// onert attends to whole blocks of 32 positions, up to the one after the token's, and leaves it to
// the mask to hide the future. Where those blocks do not fit it has no result, and the span ends at
// the token.
twite_status tw_cached_span(const tw_node *node, size_t *span, twite_error *error) {
  enum { BLOCK = 32 };
  const size_t room =
      tw_min((size_t)node->in[TW_STEP_KEYS]->shape.dims[1], tw_elements(node->in[TW_STEP_MASK]));
  size_t position;
  TW_TRY(find_position(node->in[TW_STEP_POSITION], room, &position, error));
  const size_t blocks = tw_div_up(position + 2, BLOCK) * BLOCK;
  *span = blocks <= room ? blocks : position + 1;
  return TWITE_OK;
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
  const size_t width = tw_count_after(cache, 1), queries = tw_elements(node->out[0]);
  step s = {.node = node,
            .depth = (size_t)cache->dims[3],
            .width = width,
            .keys = node->in[TW_STEP_KEYS]->data,
            .values = node->in[TW_STEP_VALUES]->data};
  TW_TRY(tw_cached_span(node, &s.span, error));
  float *query = node->scratch;
  // The cache's heads are passed at a pace that ends them with the query's.
  for (size_t i = 0, offset = 0, due = 0; i < queries; i += s.depth, due += width) {
    if (due == queries) {
      offset += s.depth;
      due = 0;
    }
    tw_turn_head(node->in[TW_STEP_COSINES], node->in[TW_STEP_SINES], floats(&s, TW_STEP_QUERY) + i,
                 query);
    attend(&s, query, offset, query + s.depth, (float *)node->out[0]->data + i);
  }
  return TWITE_OK;
}

const tw_op tw_op_cached_attention = {.name = "CachedAttention",
                                      .inputs = TW_STEP_INPUTS,
                                      .outputs = 1,
                                      .types = TW_TYPE(F32),
                                      .check = attention_check,
                                      .shape = attention_shape,
                                      .scratch = attention_scratch,
                                      .reference = attention_reference,
                                      .work = tw_quadratic_work};

static twite_status recall_check(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_type(node->in[TW_RECALL_GIVEN], TW_TYPE(F32), error));
  return tw_check_keeps_type(node, error);
}

static twite_status recall_shape(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_count(node->in[TW_RECALL_BEFORE], 1, error));
  node->out[0]->shape = node->in[TW_RECALL_GIVEN]->shape;
  return tw_need_count(node->in[TW_RECALL_NOW], 1, error);
}

static twite_status recall_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_tensor *given = node->in[TW_RECALL_GIVEN], *kept = node->in[TW_RECALL_KEPT];
  const bool is_unchanged =
      tw_int_at(node->in[TW_RECALL_NOW], 0) == tw_int_at(node->in[TW_RECALL_BEFORE], 0) &&
      tw_shape_equal(&kept->shape, &given->shape);
  const void *source = is_unchanged ? kept->data : given->data;
  if (source != node->out[0]->data) memcpy(node->out[0]->data, source, tw_bytes(given));
  return TWITE_OK;
}

const tw_op tw_op_recall_cache = {.name = "RecallCache",
                                  .inputs = TW_RECALL_INPUTS,
                                  .outputs = 1,
                                  .flags = TW_OP_UPDATES,
                                  .types = TW_TYPE(F32),
                                  .check = recall_check,
                                  .shape = recall_shape,
                                  .reference = recall_reference};

// Each turn is one-to-one, so a change to any one word always changes the result.
static uint64_t stirred(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * UINT64_C(0x9E3779B97F4A7C15);
  return hash ^ hash >> 29;
}

// Several chains keep up with memory.
static twite_status fingerprint_reference(const tw_node *node, twite_error *error) {
  enum { CHAINS = 8 };
  (void)error;
  const unsigned char *bytes = node->in[0]->data;
  uint64_t chains[CHAINS] = {0}, words[CHAINS], hash = 1;
  for (size_t at = 0, size = tw_bytes(node->in[0]); at < size; at += sizeof words) {
    if (size - at >= sizeof words)
      memcpy(words, bytes + at, sizeof words);
    else
      memcpy(memset(words, 0, sizeof words), bytes + at, size - at);
#pragma GCC unroll 8
    for (size_t i = 0; i < CHAINS; i++) chains[i] = stirred(chains[i] + 1, words[i]);
  }
  for (size_t i = 0; i < CHAINS; i++) hash = stirred(hash, chains[i]);
  tw_set_int(node->out[0], 0, (int64_t)hash);
  return TWITE_OK;
}

const tw_op tw_op_fingerprint = {.name = "Fingerprint",
                                 .inputs = 1,
                                 .outputs = 1,
                                 .types = TW_TYPE(F32),
                                 .result_type = TWITE_I64,
                                 .shape = tw_shape_of_scalar,
                                 .reference = fingerprint_reference};
