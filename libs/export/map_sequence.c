// Attention, and recurrent layers.
#include "writer.h"

enum { QUERY, KEY, VALUE, MASK, PAST, KEPT, LENGTHS_OF_KEYS, WINDOW, SINKS };
enum { BATCH, HEADS, TOKENS, SIZE };

// Where an operand keeps each of those axes.
static const int64_t *axes_of(const writer *w, size_t operand) {
  static const char *const names[] = {"query_order", "key_order", "value_order", "output_order"};
  static const int64_t heads_first[] = {0, 1, 2, 3}, tokens_first[] = {0, 2, 1, 3},
                       tokens_last[] = {0, 1, 3, 2};
  return has_word(w, names[operand], "heads_first")    ? heads_first
         : has_word(w, names[operand], "tokens_first") ? tokens_first
                                                       : tokens_last;
}

static term extent_of(writer *w, size_t operand, int role) {
  return extent(w, in(w, operand), (size_t)axes_of(w, operand)[role]);
}

static term counting(writer *w, term end) {
  return NODE("Range", as_scalar(w, number(0)), as_scalar(w, end), as_scalar(w, number(1)));
}

static term most(writer *w, term a, term b) {
  if (a.is_number && b.is_number) return a.number > b.number ? a : b;
  return NODE("Max", a, b);
}

// With heads first, each repeated for all those that it serves. The key is transposed.
static term heads_of(writer *w, size_t operand, term heads) {
  const int64_t *axes = axes_of(w, operand);
  const int64_t order[] = {axes[BATCH], axes[HEADS], axes[operand == KEY ? SIZE : TOKENS],
                           axes[operand == KEY ? TOKENS : SIZE]};
  const term x = transposed(w, real(w, in(w, operand), AS_IS), order, LENGTH(order));
  const term own = extent_of(w, operand, HEADS);
  if (own.is_number && heads.is_number && (own.number == 1 || own.number == heads.number)) return x;
  const term repeated = NODE("Gather", x, NODE("Div", NODE("Mul", counting(w, heads), own), heads));
  set_int(w, "axis", HEADS);
  return repeated;
}

static term where(writer *w, term condition, term a, term b) {
  return typed_node(w, a.type, "Where", TERMS(condition, a, b));
}

static term per_batch(writer *w, const twite_value *list) {
  return NODE("Reshape", list_of(w, list), INTS(-1, 1, 1, 1));
}

static term masked(writer *w, term scores) {
  const term lowest = LIKE(scores, -INFINITY), mask = real(w, in(w, MASK), AS_IS);
  if (in(w, KEPT)) scores = where(w, real(w, in(w, KEPT), AS_IS), scores, LIKE(scores, 0));
  if (mask.type)
    scores = mask.type == TWITE_BOOL ? where(w, mask, scores, lowest)
                                     : NODE("Add", scores, cast(w, mask, scores.type));
  if (!attribute(w, "causal") && !in(w, LENGTHS_OF_KEYS)) return scores;
  const term keys = counting(w, extent_of(w, KEY, TOKENS));
  if (in(w, LENGTHS_OF_KEYS))
    scores = where(w, TEST("Less", keys, per_batch(w, in(w, LENGTHS_OF_KEYS))), scores, lowest);
  if (!attribute(w, "causal")) return scores;
  term last = NODE("Unsqueeze", counting(w, extent_of(w, QUERY, TOKENS)), number(1));
  if (in(w, PAST)) last = NODE("Add", last, per_batch(w, in(w, PAST)));
  if (in(w, WINDOW))
    scores = where(w, TEST("Greater", keys, NODE("Sub", last, list_of(w, in(w, WINDOW)))), scores,
                   lowest);
  return where(w, TEST("LessOrEqual", keys, last), scores, lowest);
}

static term first_of(writer *w, term x, int64_t axis, term end) {
  return NODE("Slice", x, number(0), end, number(axis));
}

// A sink is one more score, whose weight is then dropped.
static term softmax_of(writer *w, term scores) {
  if (!in(w, SINKS)) return NODE("Softmax", scores);
  const term sinks = NODE("Reshape", real(w, in(w, SINKS), AS_IS), INTS(-1, 1, 1));
  const term shape = JOIN(first_of(w, shape_of(w, scores), 0, number(SIZE)), number(1));
  const term all =
      concatenated(w, SIZE, TERMS(scores, NODE("Expand", cast(w, sinks, scores.type), shape)));
  return first_of(w, NODE("Softmax", all), SIZE, number(-1));
}

// Each place of the result picks from the cache, the new tokens and a row of zeros, joined.
static void append(writer *w) {
  enum { CACHE, FRESH, STAYING, LENGTH_OF_ALL };
  const bool is_turned = has_word(w, "order", "tokens_first");
  const term cache = real(w, in(w, CACHE), AS_IS);
  const term fresh =
      transposed(w, real(w, in(w, FRESH), AS_IS), NUMBERS(0, 1 + is_turned, 2 - is_turned, 3));
  const term room = extent(w, in(w, CACHE), TOKENS),
             count = extent(w, in(w, FRESH), TOKENS - is_turned);
  const term length =
      in(w, LENGTH_OF_ALL) ? list_of(w, in(w, LENGTH_OF_ALL)) : reckon(w, room, '+', count);
  const term places = NODE("Unsqueeze", counting(w, length), number(1));
  const term beyond = NODE("Sub", places, in(w, STAYING) ? per_batch(w, in(w, STAYING)) : room);
  const term sources = where(w, TEST("Less", beyond, number(0)), places,
                             NODE("Add", room, NODE("Min", beyond, count)));
  const term all =
      NODE("Pad", concatenated(w, TOKENS, TERMS(cache, fresh)), INTS(0, 0, 0, 0, 0, 0, 1, 0));
  const term shape = JOIN(first_of(w, shape_of(w, cache), 0, number(TOKENS)), length,
                          extent(w, in(w, CACHE), SIZE));
  const term y = NODE("GatherElements", all, NODE("Expand", sources, shape));
  set_int(w, "axis", TOKENS);
  give(w, 0, y, AS_IS);
}

static void attention(writer *w) {
  const term heads = most(w, most(w, extent_of(w, QUERY, HEADS), extent_of(w, KEY, HEADS)),
                          extent_of(w, VALUE, HEADS));
  const twite_value *mask = in(w, MASK);
  if (mask && mask->rank >= 3 && heads.is_number && mask->dims[mask->rank - 3] != 1 &&
      mask->dims[mask->rank - 3] != heads.number)
    refuse(w, "its mask's heads are shared");
  const term query = heads_of(w, QUERY, heads),
             products = NODE("MatMul", query, heads_of(w, KEY, heads));
  const double scale = real_attribute(w, "scale"), cap = real_attribute(w, "soft_cap");
  term stages[4];
  stages[0] = scale != 0 ? NODE("Mul", products, LIKE(query, scale))
                         : NODE("Div", products,
                                NODE("Sqrt", cast(w, extent_of(w, QUERY, SIZE), query.type)));
  stages[1] = cap == 0 ? stages[0]
                       : NODE("Mul", NODE("Tanh", NODE("Div", stages[0], LIKE(query, cap))),
                              LIKE(query, cap));
  stages[2] = masked(w, stages[1]);
  stages[3] = softmax_of(w, stages[2]);
  if (attribute(w, "hides_nan")) {
    stages[3] = where(w, TEST("IsNaN", stages[3]), LIKE(query, 0), stages[3]);
  } else if (mask || in(w, PAST) || in(w, LENGTHS_OF_KEYS) || in(w, WINDOW)) {
    // A query that sees nothing gives zeros. Not every engine's maximum can be −∞.
    const term seen = cast(w, TEST("Greater", stages[2], LIKE(query, -INFINITY)), query.type);
    const term any =
        TEST("Greater", reduced(w, "ReduceMax", seen, number(-1), true), LIKE(query, 0));
    stages[3] = where(w, any, stages[3], LIKE(query, 0));
  }
  give(w, 0, transposed(w, NODE("MatMul", stages[3], heads_of(w, VALUE, heads)), axes_of(w, 3), 4),
       AS_IS);
  static const char *const shown[] = {"scaled", "capped", "masked", "normalised"};
  for (size_t i = 0; w->op->output_count > 1 && i < LENGTH(shown); i++)
    if (has_word(w, "shown", shown[i])) give(w, 1, stages[i], AS_IS);
}

// A recurrent layer's operands. Those of a group are the input, forget, cell and output gates'.
enum {
  DATA,
  STATE,
  MEMORY,
  AUX,
  WEIGHTS,
  AUX_WEIGHTS = 8,
  RECURRENT = 12,
  PROJECTION = 16,
  RECURRENT_BIAS = 18,
  BIAS,
  PEEPHOLE = 23,
  GAINS = 27,
  LENGTHS = 31
};

// A group as one tensor in ONNX's order of gates, with no axis for the direction yet.
static term stacked(writer *w, size_t group, size_t gates) {
  static const size_t order[] = {0, 3, 1, 2};
  term parts[LENGTH(order)];
  size_t present = 0;
  for (size_t i = 0; i < gates; i++) {
    parts[i] = real(w, in(w, group + order[i]), AS_IS);
    present += in(w, group + order[i]) != NULL;
  }
  if (present && present < gates) return refuse(w, "it lacks a gate");
  return present ? concatenated(w, 0, parts, gates) : NONE;
}

static term one_way(writer *w, term x) { return x.type ? NODE("Unsqueeze", x, number(0)) : NONE; }

static term first_state(writer *w, size_t operand, int64_t size) {
  return in(w, operand) ? NODE("Reshape", real(w, in(w, operand), AS_IS), INTS(1, -1, size)) : NONE;
}

static const char *function_of(writer *w, const char *role) {
  const bool is_own = attribute(w, "has_functions");
  if (!is_own && strcmp(role, "gate_function") == 0) return "Sigmoid";
  const char *name = is_own ? role : "activation";
  if (has_word(w, name, "logistic")) return "Sigmoid";
  if (has_word(w, name, "relu")) return "Relu";
  if (!has_word(w, name, "tanh")) refuse(w, "its activation is not logistic, tanh or ReLU");
  return "Tanh";
}

static void set_cell(writer *w, int64_t size) {
  set_int(w, "hidden_size", size);
  if (attribute(w, "backward")) set_text(w, "direction", "reverse");
  if (real_attribute(w, "sum_clip") > 0) set_float(w, "clip", real_attribute(w, "sum_clip"));
  if (is(w, "Gru")) set_int(w, "linear_before_reset", !attribute(w, "resets_first"));
  static const char *const roles[] = {"gate_function", "candidate_function", "memory_function"};
  const char *functions[LENGTH(roles)];
  const size_t count = is(w, "Lstm") ? 3 : is(w, "Gru") ? 2 : 1;
  for (size_t i = 0; i < count; i++) functions[i] = function_of(w, roles[count == 1 ? 1 : i]);
  set_texts(w, "activations", functions, count);
}

static void recurrent(writer *w) {
  const size_t gates = is(w, "Lstm") ? 4 : 1;
  const twite_value *loop = in(w, RECURRENT + gates - 1);
  if (!loop || loop->rank != 2 || !is_known(w, loop, 1) || !is_float(in(w, DATA)->type) ||
      in(w, AUX) || in(w, PROJECTION) || in(w, GAINS + 1)) {
    refuse(w, "it has integers, a second sequence, a projection or a norm");
    return;
  }
  const int64_t size = loop->dims[1];
  const bool is_step = rank_of(w, in(w, DATA)) == 2,
             swaps = !is_step && attribute(w, "batch_first");
  term x = real(w, in(w, DATA), AS_IS);
  x = is_step ? one_way(w, x) : swaps ? transposed(w, x, NUMBERS(1, 0, 2)) : x;
  term bias = stacked(w, BIAS, gates), second = real(w, in(w, RECURRENT_BIAS), AS_IS);
  if (bias.type || second.type) {
    const term zeros = NODE("Mul", bias.type ? bias : second, LIKE(x, 0));
    bias = concatenated(w, 0, TERMS(bias.type ? bias : zeros, second.type ? second : zeros));
  }
  const term inputs[] = {x,
                         one_way(w, stacked(w, WEIGHTS, gates)),
                         one_way(w, stacked(w, RECURRENT, gates)),
                         one_way(w, bias),
                         in(w, LENGTHS) ? cast(w, list_of(w, in(w, LENGTHS)), TWITE_I32) : NONE,
                         first_state(w, STATE, size),
                         first_state(w, MEMORY, size),
                         one_way(w, stacked(w, PEEPHOLE, gates - 1))};
  const term results[] = {new_term(w, x.type), new_term(w, x.type), new_term(w, x.type)};
  const size_t count = gates == 4 ? 3 : 2;
  begin_node(w,
             is(w, "Lstm")  ? "LSTM"
             : is(w, "Gru") ? "GRU"
                            : "RNN",
             inputs, LENGTH(inputs), results, count);
  set_cell(w, size);
  const term steps = NODE("Squeeze", results[0], is_step ? INTS(0, 1) : number(1));
  give(w, 0, swaps ? transposed(w, steps, NUMBERS(1, 0, 2)) : steps, AS_IS);
  for (size_t i = 1; i < count && i < w->op->output_count; i++)
    give(w, i, NODE("Squeeze", results[i], number(0)), AS_IS);
}

const mapping sequence_mappings[] = {
    {"Attention", attention,
     "query_order key_order value_order output_order scale soft_cap causal shown hides_nan "
     "is_limited"},
    {"Append", append, "order"},
    {"Rnn Gru Lstm", recurrent,
     "activation batch_first backward has_functions gate_function candidate_function "
     "memory_function sum_clip resets_first projection_clip"},
    {0},
};
