// TfIdfVectorizer, which counts the n-grams of a pool in rows of tokens.
//
// Each token becomes its first place in the pool. An n-gram is then followed a token at a time: the
// number of its prefix so far and the next token make a key, and a dictionary gives the number of
// the longer prefix. That number is the first n-gram that starts so, or −1 if none does.
#include "formats/onnx/mapping.h"

#include "ops/check.h"
#include "ops/elementwise/binary.h"
#include "ops/move/dictionary.h"
#include "ops/move/elements.h"

enum { LONGEST = 16, MOST_SKIPS = 64 };

typedef struct counter {
  tw_tensor *tokens, *pool; // As numbers from 0 up to the pool's size, which stands for any other.
  tw_tensor *counts;        // With a last column for what is not found.
  int64_t unknown, columns, skips;
} counter;

typedef struct dictionary {
  tw_tensor *table[2];
} dictionary;

static tw_tensor *new_list(tw_builder *op, size_t count) {
  return tw_build_constant(op, TWITE_I64, &(tw_shape){1, {(int64_t)count}}, NULL);
}

// Makes a dictionary from each key to the first place that has it, and puts those in `places`.
static dictionary number_keys(tw_builder *op, const tw_tensor *keys, const tw_tensor *places) {
  dictionary d = {0};
  for (size_t i = 0; i < tw_elements(places); i++) tw_set_int(places, i, (int64_t)i);
  if (!op->status)
    op->status = tw_make_dictionary(op->graph, keys, places, false, d.table, op->error);
  for (size_t i = 0; !op->status && i < tw_elements(places); i++)
    tw_set_int(places, i, tw_int_at(d.table[1], tw_dictionary_place(d.table[0], keys, i)));
  return d;
}

static tw_tensor *find(tw_builder *op, dictionary d, tw_tensor *keys, int64_t absent) {
  return TW_DO(op, dictionary, keys, d.table[0], d.table[1], TW_INTS(op, absent));
}

// Token `k` of each n-gram that fits in a row, with so many places from one token to the next.
static tw_tensor *tokens_at(tw_builder *op, const counter *c, int64_t n, int64_t k,
                            int64_t stride) {
  return tw_build_slice(op, c->tokens, 1, k * stride,
                        k == n - 1 ? INT64_MAX : (k + 1 - n) * stride);
}

// The pool has `grams` of length `n` from `start` on, and `columns` tells where each is counted.
static void count_grams(tw_builder *op, counter *c, int64_t n, size_t start, size_t grams,
                        const int64_t *columns) {
  dictionary steps[LONGEST];
  tw_tensor *keys = new_list(op, grams), *prefixes = new_list(op, grams);
  for (int64_t k = 0; k < n; k++) {
    for (size_t g = 0; g < grams && !op->status; g++)
      tw_set_int(keys, g,
                 tw_int_at(prefixes, g) * (c->unknown + 1) +
                     tw_int_at(c->pool, start + g * (size_t)n + (size_t)k));
    steps[k] = number_keys(op, keys, prefixes);
  }
  const tw_tensor *last = steps[n - 1].table[1];
  for (size_t i = 0; !op->status && i < tw_elements(last); i++)
    tw_set_int(last, i, columns[tw_int_at(last, i)]);
  for (int64_t stride = 1; stride <= (n > 1 ? c->skips + 1 : 1) && !op->status; stride++) {
    tw_tensor *found = NULL;
    for (int64_t k = 0; k < n; k++) {
      tw_tensor *key = tokens_at(op, c, n, k, stride);
      if (found) key = TW_DO(op, add, TW_DO(op, mul, found, TW_INTS(op, c->unknown + 1)), key);
      found = find(op, steps[k], key, k == n - 1 ? c->columns : -1);
    }
    const tw_elements_attrs attrs = {.axis = 1, .combiner = TW_COMBINE_SUM};
    c->counts = TW_DO_WITH(op, scatter_elements, &attrs, c->counts, found,
                           tw_build_scalar(op, TWITE_F32, 1));
  }
}

static void count_all(tw_builder *op, counter *c, tw_onnx_list columns) {
  const int64_t shortest = tw_onnx_int(op, "min_gram_length", 1),
                longest = tw_onnx_int(op, "max_gram_length", 1);
  const tw_onnx_list starts = tw_onnx_ints(op, "ngram_counts");
  if (longest > LONGEST || c->skips > MOST_SKIPS)
    tw_build_fail(op, TWITE_UNSUPPORTED, "its n-grams are over %d long, or skip over %d", LONGEST,
                  MOST_SKIPS);
  size_t done = 0;
  for (int64_t n = 1; n <= longest && (size_t)n <= starts.count && !op->status; n++) {
    const int64_t start = starts.ints[n - 1],
                  end = (size_t)n < starts.count ? starts.ints[n] : c->unknown;
    if (start < 0 || start > end || end > c->unknown || (end - start) % n ||
        (size_t)((end - start) / n) > columns.count - done) {
      tw_build_fail(op, TWITE_INVALID,
                    "its ngram_counts do not fit its pool and its ngram_indexes");
      return;
    }
    const size_t grams = (size_t)((end - start) / n);
    if (grams && n >= shortest) count_grams(op, c, n, (size_t)start, grams, columns.ints + done);
    done += grams;
  }
}

// The file has a weight for each n-gram of the pool.
static tw_tensor *by_column(tw_builder *op, tw_onnx_list weights, tw_onnx_list columns,
                            int64_t count) {
  if (weights.count != columns.count)
    return tw_build_fail(op, TWITE_INVALID, "it has %zu weights for %zu n-grams", weights.count,
                         columns.count);
  tw_tensor *row = tw_build_constant(op, TWITE_F32, &(tw_shape){1, {count}}, NULL);
  for (size_t i = 0; i < weights.count && !op->status; i++)
    tw_set_float(row, (size_t)columns.ints[i], weights.floats[i]);
  return row;
}

static tw_tensor *build_tf_idf(tw_builder *op) {
  enum { COUNTS, WEIGHTS, WEIGHTED_COUNTS };
  const int mode = tw_onnx_choice(op, "mode", "TF IDF TFIDF");
  const tw_onnx_list columns = tw_onnx_ints(op, "ngram_indexes");
  tw_tensor *words = tw_onnx_attribute(op, "pool_strings", TW_ONNX_TEXTS);
  tw_tensor *numbers = tw_onnx_attribute(op, "pool_int64s", TW_ONNX_INTS);
  const tw_onnx_list weights = tw_onnx_floats(op, "weights");
  const tw_tensor *pool = op->in[0]->type == TWITE_STRING ? words : numbers;
  if (!pool) return tw_build_fail(op, TWITE_INVALID, "it has no pool for its input's type");
  counter c = {.pool = new_list(op, tw_elements(pool)),
               .unknown = (int64_t)tw_elements(pool),
               .skips = tw_onnx_int(op, "max_skip_count", 0)};
  for (size_t i = 0; i < columns.count; i++) {
    if (columns.ints[i] < 0 || columns.ints[i] >= INT32_MAX)
      return tw_build_fail(op, TWITE_INVALID, "one of its ngram_indexes is out of range");
    if (columns.ints[i] >= c.columns) c.columns = columns.ints[i] + 1;
  }
  const bool is_vector = tw_build_rank(op, op->in[0]) < 2;
  tw_tensor *rows =
      tw_build_cast(op, is_vector ? tw_build_flatten(op, op->in[0], 0) : op->in[0], pool->type);
  c.tokens = find(op, number_keys(op, pool, c.pool), rows, c.unknown);
  c.counts =
      tw_build_expand(op, tw_build_scalar(op, TWITE_F32, 0),
                      TW_JOIN(op, 0, tw_build_extent(op, rows, 0), TW_INTS(op, c.columns + 1)));
  count_all(op, &c, columns);
  tw_tensor *y = tw_build_slice(op, c.counts, 1, 0, c.columns);
  if (mode == WEIGHTS) y = tw_build_by(op, &tw_op_minimum, y, 1);
  if (mode != COUNTS && weights.count)
    y = TW_DO(op, mul, y, by_column(op, weights, columns, c.columns));
  return is_vector ? tw_build_reshape(op, y, TW_INTS(op, c.columns)) : y;
}

const tw_onnx_row tw_onnx_ngrams[] = {
    {"", "TfIdfVectorizer", 9, &tw_op_dictionary, build_tf_idf},
    {0},
};
