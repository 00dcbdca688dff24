// Attention. With many queries, each thread takes blocks of a head's queries. With few, the queries
// that share keys form a group, and each thread takes chunks of a group's keys.
#include "cpu/attention/tiles.h"

#include "cpu/kernel.h"

typedef struct plan {
  tw_attention a;
  size_t block, blocks;  // Of queries, for each head. The first is 0 if they go in groups.
  size_t worker_scratch; // In bytes.
  // For groups: the heads of one, and how many of its rows, which are those heads' queries, go
  // together.
  size_t group_heads, together;
  size_t partials_at; // In the scratch: for each row of each group, one for each chunk.
  tw_keys keys;       // Those that this run's queries read, and their chunks.
  size_t first_chunk, chunks;
} plan;

static bool attention_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  if (node->op != &tw_op_attention || node->out_count > 1) return false;
  const tw_tensor *mask = node->in[TW_MASK];
  return node->in[TW_QUERY]->type == TWITE_F32 && node->in[TW_VALUE]->type == TWITE_F32 &&
         (!mask || mask->type == TWITE_F32 || mask->type == TWITE_BOOL);
}

// A few queries side by side would leave most lanes empty. But each query alone ends every score
// with a sum across lanes, which outweighs that if the heads are small.
static bool goes_in_groups(const tw_attention *a, size_t lanes) {
  enum { ACROSS = 3 }; // That sum, in multiplies of a vector.
  const size_t multiplies = a->size + a->value_size;
  return a->queries <= lanes / 2 &&
         a->queries * (tw_div_up(multiplies, lanes) + ACROSS) <= multiplies + ACROSS;
}

static void plan_groups(tw_step *step, plan *p) {
  const tw_attention *a = &p->a;
  p->group_heads = a->in[TW_KEY].run == a->in[TW_VALUE].run ? a->in[TW_KEY].run : 1;
  const size_t rows = p->group_heads * a->queries;
  p->together = tw_div_up(rows, tw_div_up(rows, TW_MOST_TOGETHER));
  p->partials_at =
      tw_lay_out(&step->scratch_bytes,
                 tw_size_mul(a->batch * a->heads * a->queries, tw_div_up(a->keys, TW_KEY_CHUNK)),
                 tw_partial_bytes(a));
}

static bool attention_resize(tw_step *step) {
  plan *p = step->state;
  p->a = tw_attention_of(&step->node);
  if (p->a.keys == 0 || p->a.size == 0) return false;
  p->block = goes_in_groups(&p->a, step->isa->lanes) ? 0 : step->isa->attention->query_block;
  const size_t rows = tw_size_add(p->a.size + p->a.value_size, (size_t)2 * TW_KEY_BLOCK);
  p->worker_scratch = 0;
  (void)tw_lay_out(&p->worker_scratch, tw_max(p->a.keys, tw_size_mul(rows, p->block)),
                   sizeof(float));
  step->scratch_bytes = tw_size_mul(p->worker_scratch, tw_pool_size(step->pool));
  if (p->block)
    p->blocks = tw_div_up(p->a.queries, p->block);
  else
    plan_groups(step, p);
  return true;
}

typedef struct place {
  size_t batch, head, query;
} place;

// Up to `count` queries of one head, from that place on. Their spans are written to the two lists.
static inline tw_attention_part part_at(const tw_step *step, place at, size_t count, size_t worker,
                                        int32_t *start, int32_t *reach) {
  const plan *p = step->state;
  const tw_attention *a = &p->a;
  const tw_node *node = &step->node;
  const tw_tensor *mask = node->in[TW_MASK], *kept = node->in[TW_KEPT];
  const float *in[TW_MASK];
  for (size_t i = 0; i < TW_MASK; i++)
    in[i] = (const float *)node->in[i]->data +
            tw_head_at(&a->in[i], at.batch, at.head, i == TW_QUERY ? at.query : 0);
  tw_attention_part part = {
      .a = a,
      .query = in[TW_QUERY],
      .key = in[TW_KEY],
      .value = in[TW_VALUE],
      .soft_cap = ((const tw_attention_attrs *)node->attrs)->soft_cap,
      .sink = tw_attention_sink(node, at.head),
      .out = (float *)node->out[0]->data + tw_head_at(&a->out, at.batch, at.head, at.query),
      .queries = tw_min(count, a->queries - at.query),
      .start = start,
      .reach = reach,
      .scratch = (void *)((char *)node->scratch + worker * p->worker_scratch)};
  if (mask) {
    part.mask_chooses = mask->type == TWITE_BOOL;
    part.mask = (const char *)mask->data +
                tw_head_at(&a->in[TW_MASK], at.batch, at.head, at.query) * tw_type_size(mask->type);
  }
  if (kept)
    part.kept = (const uint8_t *)kept->data + tw_head_at(&a->kept, at.batch, at.head, at.query);
  for (size_t i = 0; i < part.queries; i++) {
    const tw_keys span = tw_attention_span(node, a, at.batch, at.query + i);
    start[i] = (int32_t)span.first;
    reach[i] = (int32_t)span.end;
  }
  return part;
}

static void attend_in_blocks(const tw_step *step, size_t first, size_t end, size_t worker) {
  const plan *p = step->state;
  int32_t start[TW_MAX_QUERY_BLOCK] = {0}, reach[TW_MAX_QUERY_BLOCK] = {0};
  for (size_t item = first; item < end; item++) {
    const place at = {item / p->blocks / p->a.heads, item / p->blocks % p->a.heads,
                      item % p->blocks * p->block};
    const tw_attention_part block = part_at(step, at, p->block, worker, start, reach);
    // A bit for each query that is to be done again alone.
    for (uint64_t left = step->isa->attention->many(&block); left; left &= left - 1) {
      const place own = {at.batch, at.head, at.query + (size_t)__builtin_ctzll(left)};
      const tw_attention_part single = part_at(step, own, 1, worker, start, reach);
      step->isa->attention->one(&single);
    }
  }
}

// Rows count the queries of all heads of all the batch.
static place place_of(const tw_attention *a, size_t row) {
  const size_t head = a->queries == 1 ? row : row / a->queries;
  const size_t batch = a->batch == 1 ? 0 : head / a->heads;
  return (place){batch, head - batch * a->heads, row - head * a->queries};
}

static tw_partial *partial_at(const tw_step *step, size_t row, size_t chunk) {
  const plan *p = step->state;
  return (tw_partial *)((char *)step->node.scratch + p->partials_at +
                        (row * p->chunks + chunk) * tw_partial_bytes(&p->a));
}

static void merge_rows(const tw_step *step, size_t first, size_t end, size_t worker) {
  const plan *p = step->state;
  for (size_t row = first; row < end; row++) {
    int32_t start, reach;
    const tw_attention_part part = part_at(step, place_of(&p->a, row), 1, worker, &start, &reach);
    if (!step->isa->decoding->merge(&part, partial_at(step, row, 0), p->chunks,
                                    tw_partial_bytes(&p->a)))
      step->isa->attention->one(&part);
  }
}

static tw_keys keys_of(const plan *p, size_t chunk) {
  const size_t from = (p->first_chunk + chunk) * TW_KEY_CHUNK,
               end = tw_min(p->keys.end, from + TW_KEY_CHUNK);
  return (tw_keys){tw_min(tw_max(p->keys.first, from), end), end};
}

// `next` is the item to fetch the keys of, or 0.
static void attend_together(const tw_step *step, size_t row, size_t count, size_t chunk,
                            size_t next, size_t worker) {
  const plan *p = step->state;
  tw_attention_part parts[TW_MOST_TOGETHER];
  tw_partial *results[TW_MOST_TOGETHER];
  int32_t start[TW_MOST_TOGETHER] = {0}, reach[TW_MOST_TOGETHER] = {0};
  size_t first = SIZE_MAX, end = 0;
  for (size_t r = 0; r < count; r++) {
    parts[r] = part_at(step, place_of(&p->a, row + r), 1, worker, start + r, reach + r);
    results[r] = partial_at(step, row + r, chunk);
    first = tw_min(first, (size_t)start[r]);
    end = tw_max(end, (size_t)reach[r]);
  }
  const tw_keys own = keys_of(p, chunk), later = keys_of(p, next % p->chunks);
  end = tw_min(end, own.end);
  const place at = place_of(&p->a, next / p->chunks * p->group_heads * p->a.queries);
  const size_t count_later = next ? later.end - later.first : 0;
  const float *keys_later = (const float *)step->node.in[TW_KEY]->data +
                            tw_head_at(&p->a.in[TW_KEY], at.batch, at.head, later.first);
  step->isa->decoding->together(parts, count, (tw_keys){tw_min(tw_max(first, own.first), end), end},
                                keys_later, count_later, results);
}

static void attend_in_groups(const tw_step *step, size_t first, size_t end, size_t worker) {
  const plan *p = step->state;
  const size_t rows = p->group_heads * p->a.queries;
  for (size_t item = first; item < end; item++) {
    const size_t group = item / p->chunks, chunk = item % p->chunks;
    for (size_t r = 0; r < rows; r += p->together)
      attend_together(step, group * rows + r, tw_min(p->together, rows - r), chunk,
                      r + p->together >= rows && item + 1 < end ? item + 1 : 0, worker);
    if (p->chunks == 1) merge_rows(step, group * rows, (group + 1) * rows, worker);
  }
}

// From the first key that any query reads to the last.
static tw_keys whole_span(const tw_node *node, const tw_attention *a) {
  tw_keys whole = {a->keys, 0};
  for (size_t batch = 0; batch < a->batch; batch++) {
    whole.first = tw_min(whole.first, tw_attention_span(node, a, batch, 0).first);
    whole.end = tw_max(whole.end, tw_attention_span(node, a, batch, a->queries - 1).end);
  }
  return whole;
}

static twite_status attention_compute(const tw_step *step, twite_error *error) {
  (void)error;
  plan *p = step->state;
  const tw_node *node = &step->node;
  const tw_attention *a = &p->a;
  // A linked cache can gain or lose room between runs.
  if (node->in[TW_KEY]->storage == TW_IN_CACHE || node->in[TW_VALUE]->storage == TW_IN_CACHE)
    p->a = tw_attention_of(node);
  const tw_keys keys = p->keys = whole_span(node, a);
  const size_t heads = a->batch * a->heads, rows = heads * a->queries;
  const uint64_t per_query = (uint64_t)(keys.end - keys.first + 1) * (a->size + a->value_size);
  if (p->block) {
    tw_share_range(step, heads * p->blocks, rows * per_query / step->isa->lanes, attend_in_blocks);
    return TWITE_OK;
  }
  p->first_chunk = tw_min(keys.first, a->keys - 1) / TW_KEY_CHUNK;
  p->chunks = tw_max(tw_div_up(keys.end, TW_KEY_CHUNK), p->first_chunk + 1) - p->first_chunk;
  const size_t groups = heads / p->group_heads;
  const uint64_t reading =
      (uint64_t)((double)(groups * per_query * sizeof(float)) / step->cpu->memory_rate);
  tw_share_range(step, groups * p->chunks, reading + rows * per_query / step->isa->lanes,
                 attend_in_groups);
  if (p->chunks > 1 && !tw_is_cancelled(step))
    tw_share_range(step, rows, rows * p->chunks * a->value_size / 4, merge_rows);
  return TWITE_OK;
}

const tw_kernel tw_kernel_attention = {.name = "attention",
                                       .state_size = sizeof(plan),
                                       .accepts = attention_accepts,
                                       .resize = attention_resize,
                                       .compute = attention_compute};
