// Attention: each thread takes some heads, or blocks of a head's queries.
#include "cpu/attention/tiles.h"

#include "cpu/kernel.h"

typedef struct plan {
  tw_attention a;
  size_t block, blocks;  // Of queries, for each head.
  size_t worker_scratch; // In bytes.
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
static bool goes_one_by_one(const tw_attention *a, size_t lanes) {
  enum { ACROSS = 8 }; // That sum, in multiplies of a vector.
  const size_t multiplies = a->size + a->value_size;
  return a->queries <= lanes / 4 &&
         a->queries * (multiplies / lanes + ACROSS) <= multiplies + ACROSS;
}

static bool attention_resize(tw_step *step) {
  plan *p = step->state;
  p->a = tw_attention_of(&step->node);
  if (p->a.keys == 0 || p->a.size == 0) return false;
  p->block = goes_one_by_one(&p->a, step->isa->lanes) ? 1 : step->isa->attention->query_block;
  p->blocks = tw_div_up(p->a.queries, p->block);
  const size_t rows = tw_size_add(p->a.size + p->a.value_size, (size_t)2 * TW_KEY_BLOCK);
  p->worker_scratch = 0;
  const size_t floats = tw_max(p->a.keys, p->block == 1 ? 0 : tw_size_mul(rows, p->block));
  (void)tw_lay_out(&p->worker_scratch, floats, sizeof(float));
  step->scratch_bytes = tw_size_mul(p->worker_scratch, tw_pool_size(step->pool));
  return true;
}

// Up to `count` queries of one head, from `query` on.
static inline tw_attention_part part_at(const tw_step *step, size_t batch, size_t head,
                                        size_t query, size_t count, size_t worker, int32_t *reach) {
  const plan *p = step->state;
  const tw_attention *a = &p->a;
  const tw_node *node = &step->node;
  const tw_tensor *mask = node->in[TW_MASK], *kept = node->in[TW_KEPT];
  const float *in[TW_MASK];
  for (size_t i = 0; i < TW_MASK; i++)
    in[i] = (const float *)node->in[i]->data +
            tw_head_at(&a->in[i], batch, head, i == TW_QUERY ? query : 0);
  tw_attention_part part = {
      .a = a,
      .query = in[TW_QUERY],
      .key = in[TW_KEY],
      .value = in[TW_VALUE],
      .soft_cap = ((const tw_attention_attrs *)node->attrs)->soft_cap,
      .out = (float *)node->out[0]->data + tw_head_at(&a->out, batch, head, query),
      .queries = tw_min(count, a->queries - query),
      .reach = reach,
      .scratch = (void *)((char *)node->scratch + worker * p->worker_scratch)};
  if (mask) {
    part.mask_chooses = mask->type == TWITE_BOOL;
    part.mask = (const char *)mask->data +
                tw_head_at(&a->in[TW_MASK], batch, head, query) * tw_type_size(mask->type);
  }
  if (kept) part.kept = (const uint8_t *)kept->data + tw_head_at(&a->kept, batch, head, query);
  for (size_t i = 0; i < part.queries; i++)
    reach[i] = (int32_t)tw_attention_reach(node, a, batch, query + i);
  return part;
}

static void attention_range(const tw_step *step, size_t first, size_t end, size_t worker) {
  const plan *p = step->state;
  int32_t reach[TW_MAX_QUERY_BLOCK] = {0};
  for (size_t item = first; item < end; item++) {
    const size_t query = item % p->blocks * p->block, head = item / p->blocks % p->a.heads;
    const size_t batch = item / p->blocks / p->a.heads;
    uint64_t left = 1; // A bit for each query that is to be done alone.
    if (p->block > 1) {
      const tw_attention_part block = part_at(step, batch, head, query, p->block, worker, reach);
      left = step->isa->attention->many(&block);
    }
    for (; left; left &= left - 1) {
      const tw_attention_part single =
          part_at(step, batch, head, query + (size_t)__builtin_ctzll(left), 1, worker, reach);
      step->isa->attention->one(&single);
    }
  }
}

static twite_status attention_compute(const tw_step *step, twite_error *error) {
  (void)error;
  const plan *p = step->state;
  tw_share_range(step, p->a.batch * p->a.heads * p->blocks,
                 step->node.op->multiplies(&step->node) / step->isa->lanes, attention_range);
  return TWITE_OK;
}

const tw_kernel tw_kernel_attention = {.name = "attention",
                                       .state_size = sizeof(plan),
                                       .accepts = attention_accepts,
                                       .resize = attention_resize,
                                       .compute = attention_compute};
