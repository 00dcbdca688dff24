#include "ops/sequence/attention.h"

#include "ops/check.h"

enum { BATCH, HEADS, TOKENS, SIZE, RANK };

// The stored axis for each of those.
static const int axes_of[][RANK] = {[TW_HEADS_FIRST] = {0, 1, 2, 3},
                                    [TW_TOKENS_FIRST] = {0, 2, 1, 3},
                                    [TW_TOKENS_LAST] = {0, 1, 3, 2}};

int tw_head_axis(tw_head_order order, int role) { return axes_of[order][role]; }

static const tw_attention_attrs *attrs_of(const tw_node *node) { return node->attrs; }

static twite_status attention_check(const tw_node *node, twite_error *error) {
  const tw_attention_attrs *attrs = attrs_of(node);
  TW_TRY(tw_need_same_type(node->in[TW_QUERY], node->in[TW_KEY], error));
  TW_TRY(tw_need_type(node->in[TW_VALUE], TW_FLOATS, error));
  TW_TRY(tw_need_type(node->in[TW_MASK], TW_FLOATS | TW_TYPE(BOOL), error));
  TW_TRY(tw_need_type(node->in[TW_PAST], TW_INDICES, error));
  TW_TRY(tw_need_type(node->in[TW_LENGTHS], TW_INDICES, error));
  TW_TRY(tw_need_type(node->in[TW_WINDOW], TW_INDICES, error));
  TW_TRY(tw_need_type(node->in[TW_SINKS], TW_FLOATS, error));
  TW_TRY(tw_need_type(node->in[TW_KEPT], TW_TYPE(BOOL), error));
  if (attrs->order[TW_QUERY] == TW_TOKENS_LAST || attrs->order[TW_VALUE] == TW_TOKENS_LAST ||
      attrs->out_order == TW_TOKENS_LAST)
    return tw_fail(error, TWITE_INVALID, "only the key may be transposed");
  return tw_check_keeps_type(node, error);
}

static tw_head_order order_of(const tw_node *node, size_t input) {
  return input >= TW_MASK ? TW_HEADS_FIRST : attrs_of(node)->order[input];
}

// An operand's extent on one of the four axes. What a mask lacks has an extent of 1.
static size_t extent(const tw_node *node, size_t input, int role) {
  const tw_tensor *in = node->in[input];
  const int axis = in ? axes_of[order_of(node, input)][role] - (RANK - in->shape.rank) : -1;
  return axis < 0 ? 1 : (size_t)in->shape.dims[axis];
}

static size_t stretch(size_t a, size_t b) { return a == 1 ? b : a; }
static bool broadcasts(size_t part, size_t whole) { return part == 1 || part == whole; }

static tw_attention extents_of(const tw_node *node) {
  tw_attention a = {.batch = 1,
                    .heads = 1,
                    .queries = stretch(extent(node, TW_QUERY, TOKENS), extent(node, TW_MASK, 2)),
                    .keys = stretch(extent(node, TW_KEY, TOKENS), extent(node, TW_MASK, 3)),
                    .size = extent(node, TW_QUERY, SIZE),
                    .value_size = extent(node, TW_VALUE, SIZE)};
  for (size_t i = 0; i <= TW_MASK; i++) {
    const size_t heads = extent(node, i, HEADS);
    a.batch = stretch(a.batch, extent(node, i, BATCH));
    a.heads = a.heads && heads ? tw_max(a.heads, heads) : 0;
  }
  return a;
}

static twite_status need_one_or(const tw_tensor *list, size_t count, twite_error *error) {
  return list && tw_elements(list) != 1 ? tw_need_count(list, count, error) : TWITE_OK;
}

static twite_status attention_shape(const tw_node *node, twite_error *error) {
  const tw_tensor *mask = node->in[TW_MASK], *kept = node->in[TW_KEPT];
  for (size_t i = 0; i < TW_MASK; i++) TW_TRY(tw_need_rank(node->in[i], RANK, error));
  if (mask && mask->shape.rank > RANK) return tw_need_rank(mask, RANK, error);
  if (kept && kept->shape.rank > RANK) return tw_need_rank(kept, RANK, error);
  const tw_attention a = extents_of(node);
  bool fits = extent(node, TW_KEY, SIZE) == a.size && extent(node, TW_VALUE, TOKENS) == a.keys &&
              broadcasts(extent(node, TW_MASK, 2), a.queries) &&
              broadcasts(extent(node, TW_MASK, 3), a.keys);
  for (size_t i = 0; i <= TW_MASK; i++)
    fits = fits && broadcasts(extent(node, i, BATCH), a.batch) &&
           (a.heads == 0 || a.heads % extent(node, i, HEADS) == 0);
  for (int role = 0; role < RANK; role++)
    fits = fits && broadcasts(extent(node, TW_KEPT, role), extent(node, TW_MASK, role));
  if (!fits)
    return tw_fail(error, TWITE_INVALID, "the query %s, key %s and value %s%s%s do not fit",
                   tw_shape_text(&node->in[TW_QUERY]->shape).text,
                   tw_shape_text(&node->in[TW_KEY]->shape).text,
                   tw_shape_text(&node->in[TW_VALUE]->shape).text, mask ? " with the mask " : "",
                   mask ? tw_shape_text(&mask->shape).text : "");
  TW_TRY(need_one_or(node->in[TW_PAST], a.batch, error));
  TW_TRY(need_one_or(node->in[TW_LENGTHS], a.batch, error));
  TW_TRY(need_one_or(node->in[TW_WINDOW], 1, error));
  TW_TRY(need_one_or(node->in[TW_SINKS], a.heads, error));
  const int64_t dims[RANK] = {(int64_t)a.batch, (int64_t)a.heads, (int64_t)a.queries,
                              (int64_t)a.value_size};
  node->out[0]->shape.rank = RANK;
  for (int role = 0; role < RANK; role++)
    node->out[0]->shape.dims[axes_of[attrs_of(node)->out_order][role]] = dims[role];
  if (node->out_count > 1)
    node->out[1]->shape = (tw_shape){RANK, {dims[0], dims[1], dims[2], (int64_t)a.keys}};
  return TWITE_OK;
}

static tw_heads heads_of(const tw_shape *shape, tw_head_order order, size_t run) {
  int64_t strides[TWITE_MAX_RANK];
  tw_broadcast_strides(shape, RANK, strides);
  const int *axes = axes_of[order];
  return (tw_heads){.batch_stride = (size_t)strides[axes[BATCH]],
                    .head_stride = (size_t)strides[axes[HEADS]],
                    .token_stride = (size_t)strides[axes[TOKENS]],
                    .stride = (size_t)strides[axes[SIZE]],
                    .run = run};
}

static tw_heads heads_of_input(const tw_node *node, size_t input, size_t heads) {
  if (!node->in[input]) return (tw_heads){0};
  tw_shape stored = node->in[input]->shape;
  if (node->in[input]->room) stored.dims[TOKENS] = (int64_t)node->in[input]->room;
  tw_heads in =
      heads_of(&stored, order_of(node, input), heads ? heads / extent(node, input, HEADS) : 1);
  if (node->in[input]->room && extent(node, input, TOKENS) == 1) in.token_stride = 0;
  return in;
}

tw_attention tw_attention_of(const tw_node *node) {
  const tw_attention_attrs *attrs = attrs_of(node);
  tw_attention a = extents_of(node);
  a.scale = attrs->scale != 0 ? attrs->scale : 1 / sqrtf((float)tw_max(a.size, 1));
  a.unseen = attrs->is_bare ? NAN : 0;
  a.hides_nan = attrs->hides_nan;
  for (size_t i = 0; i <= TW_MASK; i++) a.in[i] = heads_of_input(node, i, a.heads);
  a.kept = heads_of_input(node, TW_KEPT, a.heads);
  a.out = heads_of(&node->out[0]->shape, attrs->out_order, 1);
  return a;
}

static int64_t entry(const tw_tensor *list, size_t index, int64_t fallback) {
  const int64_t value = list ? tw_int_at(list, tw_elements(list) == 1 ? 0 : index) : fallback;
  return tw_clamp(value, -TW_MAX_ELEMENTS, TW_MAX_ELEMENTS);
}

tw_keys tw_attention_span(const tw_node *node, const tw_attention *a, size_t batch, size_t query) {
  const int64_t keys = (int64_t)a->keys;
  const int64_t length = tw_clamp(entry(node->in[TW_LENGTHS], batch, keys), 0, keys);
  if (!attrs_of(node)->causal) return (tw_keys){0, (size_t)length};
  const int64_t after = entry(node->in[TW_PAST], batch, 0) + (int64_t)query + 1;
  const int64_t end = tw_clamp(after, 0, length);
  const int64_t first = node->in[TW_WINDOW] ? after - entry(node->in[TW_WINDOW], 0, 0) : 0;
  return (tw_keys){(size_t)tw_clamp(first, 0, end), (size_t)end};
}

float tw_attention_sink(const tw_node *node, size_t head) {
  const tw_tensor *sinks = node->in[TW_SINKS];
  return sinks ? (float)tw_float_at(sinks, tw_elements(sinks) == 1 ? 0 : head) : -INFINITY;
}

static size_t attention_scratch(const tw_node *node) {
  return tw_size_mul(extents_of(node).keys, sizeof(double));
}

typedef struct row {
  const tw_node *node;
  const tw_attention *a;
  size_t batch, head, query;
  double *scores;
} row;

static double element(const row *r, size_t input, size_t token, size_t index) {
  const tw_heads *in = input == TW_KEPT ? &r->a->kept : &r->a->in[input];
  return tw_float_at(r->node->in[input],
                     tw_head_at(in, r->batch, r->head, token) + index * in->stride);
}

static void show(const row *r, tw_score_stage stage) {
  if (r->node->out_count < 2 || attrs_of(r->node)->shown != stage) return;
  const size_t line = (r->batch * r->a->heads + r->head) * r->a->queries + r->query;
  for (size_t k = 0; k < r->a->keys; k++)
    tw_set_float(r->node->out[1], line * r->a->keys + k, r->scores[k]);
}

// Rounding is part of the meaning where a large mask swamps a score, and where a weight vanishes.
static double rounded(const row *r, double value) {
  return r->node->out[0]->type == TWITE_F64 ? value : (float)value;
}

static void score(const row *r, tw_keys span) {
  const tw_attention *a = r->a;
  for (size_t k = 0; k < a->keys; k++) {
    double sum = 0;
    for (size_t i = 0; i < a->size; i++)
      sum += element(r, TW_QUERY, r->query, i) * element(r, TW_KEY, k, i);
    r->scores[k] = sum * a->scale;
  }
  show(r, TW_SCALED);
  const double cap = attrs_of(r->node)->soft_cap;
  for (size_t k = 0; cap != 0 && k < a->keys; k++) r->scores[k] = cap * tanh(r->scores[k] / cap);
  show(r, TW_CAPPED);
  const tw_tensor *mask = r->node->in[TW_MASK];
  for (size_t k = 0; k < a->keys; k++) {
    const double given = mask ? element(r, TW_MASK, r->query, k) : 0;
    const bool is_choice = mask && mask->type == TWITE_BOOL;
    if (k < span.first || k >= span.end || (is_choice && given == 0))
      r->scores[k] = -INFINITY;
    else if (r->node->in[TW_KEPT] && element(r, TW_KEPT, r->query, k) == 0)
      r->scores[k] = given;
    else if (mask && !is_choice)
      r->scores[k] = rounded(r, r->scores[k] + given);
  }
  show(r, TW_MASKED);
}

static void attend(const row *r) {
  const tw_attention *a = r->a;
  const tw_keys span = tw_attention_span(r->node, a, r->batch, r->query);
  score(r, span);
  const double sink = tw_attention_sink(r->node, r->head);
  double max = sink;
  for (size_t k = 0; k < a->keys; k++) max = fmax(max, r->scores[k]);
  double total = sink == -INFINITY ? 0 : exp(sink - max);
  for (size_t k = 0; k < a->keys; k++)
    total += r->scores[k] = r->scores[k] == -INFINITY ? 0 : exp(r->scores[k] - max);
  const bool has_no_weights = total == 0 || (a->hides_nan && isnan(total));
  for (size_t k = 0; k < a->keys; k++)
    r->scores[k] = has_no_weights ? a->unseen : rounded(r, r->scores[k] / total);
  show(r, TW_NORMALISED);
  for (size_t i = 0; i < a->value_size; i++) {
    double sum = 0;
    for (size_t k = span.first; k < span.end; k++) sum += r->scores[k] * element(r, TW_VALUE, k, i);
    tw_set_float(r->node->out[0], tw_head_at(&a->out, r->batch, r->head, r->query) + i, sum);
  }
}

static twite_status attention_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_attention a = tw_attention_of(node);
  row r = {node, &a, .scores = node->scratch};
  for (r.batch = 0; r.batch < a.batch; r.batch++)
    for (r.head = 0; r.head < a.heads; r.head++)
      for (r.query = 0; r.query < a.queries; r.query++) attend(&r);
  return TWITE_OK;
}

static uint64_t attention_multiplies(const tw_node *node) {
  const tw_attention a = extents_of(node);
  return (uint64_t)a.batch * a.heads * a.queries * a.keys * (a.size + a.value_size);
}

#define ORDERS "heads_first\0tokens_first\0tokens_last\0"
TW_FIELDS(attention_fields, TW_CHOICE(tw_attention_attrs, "query_order", order[0], ORDERS),
          TW_CHOICE(tw_attention_attrs, "key_order", order[1], ORDERS),
          TW_CHOICE(tw_attention_attrs, "value_order", order[2], ORDERS),
          TW_CHOICE(tw_attention_attrs, "output_order", out_order, ORDERS),
          TW_FIELD(tw_attention_attrs, scale), TW_FIELD(tw_attention_attrs, soft_cap),
          TW_FIELD(tw_attention_attrs, causal), TW_FIELD(tw_attention_attrs, hides_nan),
          TW_FIELD(tw_attention_attrs, is_limited),
          TW_CHOICE(tw_attention_attrs, "shown", shown, "scaled\0capped\0masked\0normalised\0"));

const tw_op tw_op_attention = {.name = "Attention",
                               .attrs_size = sizeof(tw_attention_attrs),
                               .inputs = 3,
                               .max_inputs = TW_ATTENTION_INPUTS,
                               .outputs = 1,
                               .max_outputs = 2,
                               .types = TW_FLOATS,
                               .check = attention_check,
                               .shape = attention_shape,
                               .scratch = attention_scratch,
                               .reference = attention_reference,
                               .multiplies = attention_multiplies,
                               .flags = TW_OP_STEADY,
                               .fields = attention_fields};
