// Attention that stores no scores. A group takes a few queries of one head and goes through the
// keys a block at a time, rescaling what it has whenever a greater score turns up. A thread scores
// one key of each block, and then sums one element of the values.

enum {
  KEYS = GROUP < GPU_ATTENTION_THREADS ? GROUP : GPU_ATTENTION_THREADS,
  QUERIES = GPU_ATTENTION_QUERIES,
};

INLINE int head_at(const gpu_heads *h, int batch, int head, int token) {
  return batch * h->batch + head / h->run * h->head + token * h->token;
}

KERNEL(KEYS)
attention(INPUT(queries), INPUT(keys), INPUT(values), INPUT(mask), OUTPUT(out),
          const gpu_attention_arguments p) {
  SHARED float scores[QUERIES][KEYS], shares[QUERIES][KEYS];
  int batch = GROUP_INDEX;
  const int element = peel(&batch, tiles_of(p.value_size, KEYS)) * KEYS + THREAD;
  const int first_query = peel(&batch, tiles_of(p.queries, QUERIES)) * QUERIES;
  const int head = peel(&batch, p.heads);
  const int reach = p.causal ? min(p.keys, first_query + QUERIES) : p.keys;
  int query_at[QUERIES];
  float most[QUERIES], total[QUERIES], sum[QUERIES];
  UNROLLED (int q = 0; q < QUERIES; q++) {
    query_at[q] = head_at(&p.query, batch, head, min(first_query + q, p.queries - 1));
    most[q] = -INFINITY;
    total[q] = sum[q] = 0.0f;
  }

  for (int first_key = 0; first_key < reach; first_key += KEYS) {
    const int key = min(first_key + THREAD, reach - 1), count = min((int)KEYS, reach - first_key);
    const int key_at = head_at(&p.key, batch, head, key);
    float score[QUERIES];
    UNROLLED (int q = 0; q < QUERIES; q++) score[q] = 0.0f;
#pragma unroll 8
    for (int i = 0; i < p.size; i++) {
      const float k = load(keys, key_at + i * p.key.element);
      UNROLLED (int q = 0; q < QUERIES; q++) score[q] += load(queries, query_at[q] + i) * k;
    }
    UNROLLED (int q = 0; q < QUERIES; q++) {
      const int query = min(first_query + q, p.queries - 1);
      score[q] *= p.scale;
      if (p.soft_cap != 0.0f) score[q] = p.soft_cap * tanh(score[q] / p.soft_cap);
      if (p.has_mask) {
        const float m = load(mask, head_at(&p.mask, batch, head, query) + key * p.mask.element);
        score[q] = p.mask_replaces && m <= -1e30f ? m : score[q] + m;
      }
      if (p.causal && key > query) score[q] = -INFINITY;
      scores[q][THREAD] = score[q];
    }
    BARRIER();
    UNROLLED (int q = 0; q < QUERIES; q++) {
      const float before = most[q];
      for (int k = 0; k < count; k++) most[q] = fmax(most[q], scores[q][k]);
      const float kept = before == -INFINITY ? 1.0f : exp(before - most[q]);
      total[q] *= kept;
      sum[q] *= kept;
      shares[q][THREAD] = score[q] == -INFINITY ? 0.0f : exp(score[q] - most[q]);
    }
    BARRIER();
    const int value_at = head_at(&p.value, batch, head, first_key) + element;
    // A block is summed apart, so that the error of the whole does not grow with each key.
    float block_total[QUERIES], block_sum[QUERIES];
    UNROLLED (int q = 0; q < QUERIES; q++) block_total[q] = block_sum[q] = 0.0f;
#pragma unroll 8
    for (int k = 0; k < (element < p.value_size ? count : 0); k++) {
      const float v = load(values, value_at + k * p.value.token);
      UNROLLED (int q = 0; q < QUERIES; q++) {
        block_total[q] += shares[q][k];
        // A later token's value may be NaN, and a share of 0 would not hide that.
        if (!p.causal || first_key + k <= first_query + q) block_sum[q] += shares[q][k] * v;
      }
    }
    UNROLLED (int q = 0; q < QUERIES; q++) {
      total[q] += block_total[q];
      sum[q] += block_sum[q];
    }
  }

  UNROLLED (int q = 0; q < QUERIES; q++) {
    if (p.hides_nan && total[q] != total[q]) total[q] = sum[q] = 0.0f;
    if (element < p.value_size && first_query + q < p.queries)
      store(out, head_at(&p.out, batch, head, first_query + q) + element,
            total[q] != 0.0f ? sum[q] / total[q] : sum[q]);
  }
}
