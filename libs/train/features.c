#include "train/features.h"

#include "base/os/system.h"
#include "ops/work.h"
#include "passes/passes.h"

#include <string.h>

// ---- Cutting the graph

typedef enum kind { FROZEN, VARIES, FEATURE } kind;

static bool varies(const tw_node *node, const uint8_t *kinds) {
  for (size_t i = 0; i < node->in_count; i++)
    if (node->in[i] && kinds[node->in[i]->id] == VARIES) return true;
  return false;
}

static bool pays(const tw_graph *graph, size_t input_count, double frozen_work, double other_work) {
  enum { WORK_OF_HASHING_A_BYTE = 10 };
  double bytes = 0;
  for (size_t i = 0; i < input_count; i++) bytes += (double)tw_bytes(graph->inputs[i]);
  return frozen_work > other_work + bytes * WORK_OF_HASHING_A_BYTE;
}

twite_status tr_find_features(tw_graph *graph, size_t input_count, tw_tensor ***features,
                              size_t *count, twite_error *error) {
  tw_region *region = &graph->module->region;
  uint8_t *kinds = TW_NEW(region, uint8_t, graph->tensor_count);
  *features = TW_NEW(region, tw_tensor *, graph->tensor_count);
  *count = 0;
  if (!kinds || !*features) return tw_no_memory(error);
  for (size_t i = input_count; i < graph->input_count; i++) kinds[graph->inputs[i]->id] = VARIES;
  double work[2] = {0};
  size_t found = 0;
  for (size_t n = 0; n < graph->node_count; n++) {
    const tw_node *node = graph->nodes[n];
    if (tw_has(node, TW_OP_EFFECTS)) return TWITE_OK;
    const kind own = varies(node, kinds) ? VARIES : FROZEN;
    work[own] += tw_node_work(node);
    for (size_t i = 0; i < node->in_count && own == VARIES; i++) {
      tw_tensor *in = node->in[i];
      if (!in || !in->producer || kinds[in->id] != FROZEN) continue;
      if (in->container.kind || in->type == TWITE_STRING) return TWITE_OK;
      kinds[in->id] = FEATURE;
      (*features)[found++] = in;
    }
    for (size_t i = 0; i < node->out_count; i++) kinds[node->out[i]->id] = (uint8_t)own;
  }
  if (pays(graph, input_count, work[FROZEN], work[VARIES])) *count = found;
  return TWITE_OK;
}

twite_status tr_take_features_as_inputs(tw_graph *graph, tw_tensor *const *features, size_t count,
                                        twite_error *error) {
  // The targets and the shares come last.
  tw_tensor **inputs = TW_NEW(&graph->module->region, tw_tensor *, graph->input_count + count + 2);
  if (!inputs) return tw_no_memory(error);
  for (size_t i = 0; i < graph->input_count; i++) inputs[i] = graph->inputs[i];
  graph->inputs = inputs;
  for (tw_tensor *const *feature = features; feature < features + count; feature++) {
    const tw_node *maker = (*feature)->producer;
    for (size_t i = 0; i < maker->out_count; i++)
      if (maker->out[i] == *feature && !(maker->out[i] = tw_graph_add_like(graph, *feature)))
        return tw_no_memory(error);
    (*feature)->producer = NULL;
    inputs[graph->input_count++] = *feature;
  }
  tw_graph_link(graph);
  TW_TRY(tw_remove_dead_nodes(graph, error));
  tw_graph_link(graph);
  return TWITE_OK;
}

// ---- Keeping them

void tr_feature_cache_init(tr_feature_cache *cache, tw_heap *heap, size_t bytes) {
  *cache = (tr_feature_cache){{.heap = heap}, .bytes_left = bytes};
  tw_digest seed = {0};
  memcpy(&seed, &(uint64_t){tw_fresh_seed()}, sizeof(uint64_t));
  tw_checksum_begin(&cache->sum, &seed);
}

static void hash_shape(tw_hash *hash, const tw_tensor *tensor) {
  tw_hash_add(hash, &tensor->shape.rank, sizeof tensor->shape.rank);
  tw_hash_add(hash, tensor->shape.dims, (size_t)tensor->shape.rank * sizeof(int64_t));
}

static tw_digest key_of(tw_checksum *sum, const twite_session *frozen, size_t input_count,
                        size_t count) {
  sum->hash = tw_hash_begin();
  for (size_t i = 0; i < count; i++) hash_shape(&sum->hash, twite_session_output(frozen, i));
  for (size_t i = 0; i < input_count; i++) {
    const tw_tensor *input = twite_session_input(frozen, i);
    hash_shape(&sum->hash, input);
    tw_checksum_add(sum, input->data, tw_bytes(input));
  }
  return tw_hash_end(&sum->hash);
}

// The key's own slot, or the empty one that it would take.
static tr_feature_slot *slot_of(const tr_feature_cache *cache, const tw_digest *key) {
  size_t at;
  memcpy(&at, key->bytes, sizeof at);
  for (;; at++) {
    tr_feature_slot *slot = &cache->slots[at & (cache->slot_count - 1)];
    if (!slot->values || memcmp(&slot->key, key, sizeof *key) == 0) return slot;
  }
}

static twite_status double_slots(tr_feature_cache *cache, twite_error *error) {
  const tr_feature_slot *old = cache->slots;
  const size_t old_count = cache->slot_count, count = tw_max(2 * old_count, 4);
  tr_feature_slot *slots = TW_NEW(&cache->region, tr_feature_slot, count);
  if (!slots) return tw_no_memory(error);
  cache->slots = slots;
  cache->slot_count = count;
  for (size_t i = 0; i < old_count; i++)
    if (old[i].values) *slot_of(cache, &old[i].key) = old[i];
  return TWITE_OK;
}

static twite_status keep(tr_feature_cache *cache, const tw_digest *key, const twite_session *frozen,
                         size_t count, twite_error *error) {
  enum { SLOTS_EACH = 8 }; // At the worst, with the tables that have been outgrown.
  size_t bytes = 0;
  for (size_t i = 0; i < count; i++) bytes += tw_bytes(twite_session_output(frozen, i));
  const size_t cost = bytes + SLOTS_EACH * sizeof(tr_feature_slot);
  if (cost > cache->bytes_left) return TWITE_OK;
  if (2 * cache->used >= cache->slot_count) TW_TRY(double_slots(cache, error));
  char *values = TW_NEW(&cache->region, char, bytes);
  if (!values) return tw_no_memory(error);
  *slot_of(cache, key) = (tr_feature_slot){*key, values};
  cache->used++;
  cache->bytes_left -= cost;
  for (size_t i = 0; i < count; i++) {
    const tw_tensor *feature = twite_session_output(frozen, i);
    if (tw_bytes(feature)) memcpy(values, feature->data, tw_bytes(feature));
    values += tw_bytes(feature);
  }
  return TWITE_OK;
}

twite_status tr_feed_features(tr_feature_cache *cache, twite_session *frozen, size_t input_count,
                              twite_session *rest, size_t first, size_t count, twite_error *error) {
  const tw_digest key = key_of(&cache->sum, frozen, input_count, count);
  const char *kept = cache->used ? slot_of(cache, &key)->values : NULL;
  if (!kept) {
    TW_TRY(twite_session_run(frozen, error));
    TW_TRY(keep(cache, &key, frozen, count, error));
  }
  for (size_t i = 0, at = 0; i < count; i++) {
    const size_t bytes = tw_bytes(twite_session_input(rest, first + i));
    if (bytes)
      memcpy(twite_session_input_data(rest, first + i),
             kept ? kept + at : twite_session_output(frozen, i)->data, bytes);
    at += bytes;
  }
  return TWITE_OK;
}
