#include "ops/control/random.h"

#include "base/arith.h"
#include "ops/check.h"

#include <string.h>

typedef struct block {
  uint32_t words[4];
} block;

static block draw(const tw_random_attrs *attrs, uint64_t index) {
  block b = {{(uint32_t)index, (uint32_t)(index >> 32), (uint32_t)attrs->stream,
              (uint32_t)(attrs->stream >> 32)}};
  uint32_t low_key = (uint32_t)attrs->key, high_key = (uint32_t)(attrs->key >> 32);
  for (int round = 0; round < TW_PHILOX_ROUNDS;
       round++, low_key += tw_philox_key_steps[0], high_key += tw_philox_key_steps[1]) {
    const uint64_t p = (uint64_t)b.words[0] * tw_philox_factors[0],
                   q = (uint64_t)b.words[2] * tw_philox_factors[1];
    b = (block){{(uint32_t)(q >> 32) ^ b.words[1] ^ low_key, (uint32_t)q,
                 (uint32_t)(p >> 32) ^ b.words[3] ^ high_key, (uint32_t)p}};
  }
  return b;
}

enum { COUNT, KEY, STREAM, UNSEEDED_LENGTH }; // The places in a state.

tw_variable tw_random_variable(const char *name, const tw_random_attrs *attrs) {
  const tw_shape shape = attrs->is_unseeded ? (tw_shape){1, {UNSEEDED_LENGTH}} : (tw_shape){0};
  return (tw_variable){{.name = name, .type = TWITE_I64, .shape = shape},
                       .starts_as_zero = true,
                       .needs_seed = attrs->is_unseeded};
}

void tw_random_start(tw_tensor *state, uint64_t seed, size_t ordinal) {
  const uint64_t first_stream = (uint64_t)1 << 62; // No seed in a file leads to these streams.
  state->shape = (tw_shape){1, {UNSEEDED_LENGTH}};
  tw_set_int(state, COUNT, 0);
  tw_set_int(state, KEY, (int64_t)seed);
  tw_set_int(state, STREAM, (int64_t)(first_stream + ordinal));
}

static const tw_tensor *state_of(const tw_node *node) { return node->in[node->in_count - 1]; }

tw_random_attrs tw_random_generator(const tw_node *node) {
  const tw_random_attrs *attrs = node->attrs;
  if (!attrs->is_unseeded) return *attrs;
  return (tw_random_attrs){(uint64_t)tw_int_at(state_of(node), KEY),
                           (uint64_t)tw_int_at(state_of(node), STREAM)};
}

uint64_t tw_random_reserve(const tw_node *node, uint64_t blocks) {
  const uint64_t first = (uint64_t)tw_int_at(state_of(node), COUNT);
  memmove(node->out[1]->data, state_of(node)->data, tw_bytes(state_of(node)));
  tw_set_int(node->out[1], COUNT, (int64_t)(first + blocks));
  return first;
}

static twite_status random_check(const tw_node *node, twite_error *error) {
  const bool classes = node->op == &tw_op_multinomial;
  TW_TRY(tw_need_type(node->in[1], TW_INDICES, error));
  TW_TRY(tw_need_type(state_of(node), TW_TYPE(I64), error));
  TW_TRY(tw_need_type(node->out[1], TW_TYPE(I64), error));
  return tw_need_type(node->out[0], classes ? TW_INDICES : TW_FLOATS, error);
}

static twite_status random_shape(const tw_node *node, twite_error *error) {
  const tw_random_attrs *attrs = node->attrs;
  TW_TRY(tw_need_count(state_of(node), attrs->is_unseeded ? UNSEEDED_LENGTH : 1, error));
  node->out[1]->shape = state_of(node)->shape;
  if (node->op != &tw_op_multinomial) return tw_read_list(node->in[0], &node->out[0]->shape, error);
  const tw_shape *logits = &node->in[0]->shape;
  TW_TRY(tw_need_rank(node->in[0], 2, error));
  TW_TRY(tw_need_count(node->in[1], 1, error));
  if (logits->dims[1] == 0) return tw_fail(error, TWITE_INVALID, "there are no classes");
  node->out[0]->shape = (tw_shape){2, {logits->dims[0], tw_int_at(node->in[1], 0)}};
  return TWITE_OK;
}

static float unit_float(uint32_t word) { return (float)(word & 0x7FFFFF) * 0x1p-23F; }

// Box and Muller's method: each pair of words gives a radius and an angle.
static double normal_at(block b, size_t i) {
  const double radius = sqrt(-2 * log((double)fmaxf(unit_float(b.words[i & 2]), 1e-7F)));
  const double angle = (float)(2 * M_PI * unit_float(b.words[i | 1]));
  return radius * (i % 2 ? cos(angle) : sin(angle));
}

static twite_status random_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const size_t count = tw_elements(node->out[0]);
  uint64_t next = tw_random_reserve(node, tw_div_up(count, 4));
  const tw_random_attrs generator = tw_random_generator(node);
  block b = {{0}};
  for (size_t i = 0; i < count; i++) {
    if (i % 4 == 0) b = draw(&generator, next++);
    tw_set_float(node->out[0], i,
                 node->op == &tw_op_random_normal ? normal_at(b, i % 4)
                                                  : unit_float(b.words[i % 4]));
  }
  return TWITE_OK;
}

static int random_rank(const tw_node *node) { return tw_known_length(node->in[0]); }

#define RANDOM(id, title)                                                                          \
  const tw_op tw_op_##id = {.name = (title),                                                       \
                            .attrs_size = sizeof(tw_random_attrs),                                 \
                            .inputs = 2,                                                           \
                            .outputs = 2,                                                          \
                            .types = TW_INDICES,                                                   \
                            .shape_inputs = TW_INPUT(0),                                           \
                            .check = random_check,                                                 \
                            .shape = random_shape,                                                 \
                            .reference = random_reference,                                         \
                            .rank = random_rank}
RANDOM(random_uniform, "RandomUniform");
RANDOM(random_normal, "RandomNormal");

static size_t multinomial_scratch(const tw_node *node) {
  return tw_size_mul((size_t)node->in[0]->shape.dims[1], sizeof(double));
}

// Running totals of one row's weights. A logit that is not finite has none.
static void accumulate(const tw_tensor *logits, size_t first, size_t classes, double *totals) {
  double max = -INFINITY, total = 0;
  for (size_t i = 0; i < classes; i++) {
    const double logit = logits->type == TWITE_F32 ? ((const float *)logits->data)[first + i]
                                                   : tw_float_at(logits, first + i);
    totals[i] = isfinite(logit) ? logit : -INFINITY;
    max = totals[i] > max ? totals[i] : max;
  }
  for (size_t i = 0; i < classes; i++)
    totals[i] = total += totals[i] == -INFINITY ? 0 : exp(totals[i] - max);
}

// How many of the totals, which never fall, are no more than the target.
static size_t count_up_to(const double *totals, size_t count, double target) {
  size_t low = 0;
  while (low < count) {
    const size_t middle = low + (count - low) / 2;
    if (totals[middle] <= target)
      low = middle + 1;
    else
      count = middle;
  }
  return low;
}

static twite_status multinomial_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_tensor *out = node->out[0];
  const size_t classes = (size_t)node->in[0]->shape.dims[1], samples = (size_t)out->shape.dims[1];
  // TensorFlow sets aside far more than it uses.
  const uint64_t first =
      tw_random_reserve(node, (uint64_t)out->shape.dims[0] * tw_round_up(samples, 4) * 512);
  const tw_random_attrs generator = tw_random_generator(node);
  double *totals = node->scratch;
  for (size_t i = 0, count = tw_elements(out); i < count; i++) {
    if (i % samples == 0) accumulate(node->in[0], i / samples * classes, classes, totals);
    const block b = draw(&generator, first + i / 2);
    const uint64_t bits = (uint64_t)(b.words[i % 2 * 2] & 0xFFFFF) << 32 | b.words[i % 2 * 2 + 1];
    const double target = (double)bits * 0x1p-52 * totals[classes - 1];
    tw_set_int(out, i, (int64_t)count_up_to(totals, classes, target));
  }
  return TWITE_OK;
}

const tw_op tw_op_multinomial = {.name = "Multinomial",
                                 .attrs_size = sizeof(tw_random_attrs),
                                 .inputs = 3,
                                 .outputs = 2,
                                 .types = TW_FLOATS,
                                 .shape_inputs = TW_INPUT(1),
                                 .check = random_check,
                                 .shape = random_shape,
                                 .scratch = multinomial_scratch,
                                 .reference = multinomial_reference};
