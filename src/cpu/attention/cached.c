// One token's attention over Circle's caches. Each thread takes some of the cache's heads.
#include "cpu/attention/tiles.h"
#include "cpu/kernel.h"
#include "ops/sequence/cached_attention.h"

typedef struct plan {
  tw_attention a;
  size_t group;                   // The query heads for each of the cache's.
  size_t partials_at, head_bytes; // A head's scratch begins with its turned queries.
  atomic_bool is_doubtful;
} plan;

static bool accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return node->op == &tw_op_cached_attention;
}

static bool resize(tw_step *step) {
  plan *p = step->state;
  const int64_t *dims = step->node.in[TW_STEP_KEYS]->shape.dims;
  const size_t heads = (size_t)dims[2], size = (size_t)dims[3];
  const tw_heads cache = {.token_stride = heads * size, .stride = 1};
  p->a = (tw_attention){.heads = heads,
                        .size = size,
                        .value_size = size,
                        .scale = 1 / sqrtf((float)size),
                        .in = {[TW_KEY] = cache, [TW_VALUE] = cache, [TW_MASK] = {.stride = 1}}};
  p->group = tw_elements(step->output) / (heads * size);
  p->head_bytes = 0;
  (void)tw_lay_out(&p->head_bytes, TW_MOST_TOGETHER * size, sizeof(float));
  p->partials_at =
      tw_lay_out(&p->head_bytes, TW_MOST_TOGETHER * tw_div_up((size_t)dims[1], TW_KEY_CHUNK),
                 tw_partial_bytes(&p->a));
  step->scratch_bytes =
      tw_max(tw_size_mul(heads, p->head_bytes), step->node.op->scratch(&step->node));
  return true;
}

// `count` query heads from `first` on, which share the cache's `head`.
static bool attend(const tw_step *step, size_t head, size_t first, size_t count) {
  const plan *p = step->state;
  tw_tensor *const *in = step->node.in;
  const size_t size = p->a.size, chunks = tw_div_up(p->a.keys, TW_KEY_CHUNK),
               bytes = tw_partial_bytes(&p->a);
  char *scratch = (char *)step->node.scratch + head * p->head_bytes,
       *partials = scratch + p->partials_at;
  const int32_t start = 0, reach = (int32_t)p->a.keys;
  tw_attention_part parts[TW_MOST_TOGETHER];
  for (size_t r = 0; r < count; r++) {
    float *query = (float *)scratch + r * size;
    tw_turn_head(in[TW_STEP_COSINES], in[TW_STEP_SINES],
                 (const float *)in[TW_STEP_QUERY]->data + (first + r) * size, query);
    parts[r] = (tw_attention_part){.a = &p->a,
                                   .query = query,
                                   .key = (const float *)in[TW_STEP_KEYS]->data + head * size,
                                   .value = (const float *)in[TW_STEP_VALUES]->data + head * size,
                                   .mask = in[TW_STEP_MASK]->data,
                                   .sink = -INFINITY,
                                   .out = (float *)step->output->data + (first + r) * size,
                                   .start = &start,
                                   .reach = &reach};
  }
  for (size_t c = 0; c < chunks; c++) {
    tw_partial *results[TW_MOST_TOGETHER];
    for (size_t r = 0; r < count; r++)
      results[r] = (tw_partial *)(partials + (r * chunks + c) * bytes);
    const tw_keys keys = {c * TW_KEY_CHUNK, tw_min((c + 1) * TW_KEY_CHUNK, p->a.keys)};
    step->isa->decoding->together(parts, count, keys, NULL, 0, results);
  }
  bool is_sound = true;
  for (size_t r = 0; r < count; r++)
    is_sound &= step->isa->decoding->merge(&parts[r], (tw_partial *)(partials + r * chunks * bytes),
                                           chunks, bytes);
  return is_sound;
}

static void attend_range(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  plan *p = step->state;
  for (size_t head = first; head < end; head++)
    for (size_t r = 0; r < p->group; r += TW_MOST_TOGETHER)
      if (!attend(step, head, head * p->group + r, tw_min(TW_MOST_TOGETHER, p->group - r)))
        atomic_store_explicit(&p->is_doubtful, true, memory_order_relaxed);
}

static twite_status compute(const tw_step *step, twite_error *error) {
  plan *p = step->state;
  TW_TRY(tw_cached_span(&step->node, &p->a.keys, error));
  atomic_store_explicit(&p->is_doubtful, false, memory_order_relaxed);
  tw_share_range(step, p->a.heads, (uint64_t)p->a.keys * p->a.heads * p->a.size, attend_range);
  // Only the reference keeps out a NaN that the mask hides.
  return atomic_load_explicit(&p->is_doubtful, memory_order_relaxed)
             ? step->node.op->reference(&step->node, error)
             : TWITE_OK;
}

const tw_kernel tw_kernel_cached_attention = {.name = "cached attention",
                                              .state_size = sizeof(plan),
                                              .accepts = accepts,
                                              .resize = resize,
                                              .compute = compute};
