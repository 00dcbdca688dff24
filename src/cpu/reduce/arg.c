// The index of each line's largest or smallest value.
#include "cpu/reduce/rank.h"
#include "cpu/reduce/strips.h"
#include "ops/reduce/top_k.h"

enum { MOST_LINES = 512, TILE = 2048, SHORT_ROW = 16 };

static bool arg_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return (node->op == &tw_op_arg_max || node->op == &tw_op_arg_min) &&
         tw_type_in(node->in[0]->type, TW_RANKED);
}

static bool arg_resize(tw_step *step) {
  tw_strips *s = step->state;
  *s = tw_strips_along(&step->node.in[0]->shape, tw_int_at(step->node.in[1], 0));
  s->most = s->inner > 1 ? MOST_LINES : tw_min(tw_max(TILE / s->length, 1), MOST_LINES);
  return s->length <= INT32_MAX;
}

static int32_t best_of_row(const tw_step *step, const char *in, size_t length) {
  const struct tw_rank_routines *rank = step->isa->rank;
  const twite_type type = step->node.in[0]->type;
  const bool smallest = step->node.op == &tw_op_arg_min;
  const size_t size = tw_type_size(type);
  _Alignas(TW_ALIGNMENT) int32_t keys[2][TILE]; // The best part so far, and the next.
  size_t kept = 0, best_first = 0;
  int32_t best = INT32_MIN;
  for (size_t first = 0; first < length; first += TILE) {
    const int32_t most =
        rank->keys(type, smallest, in + first * size, tw_min(TILE, length - first), keys[!kept]);
    if (first && most <= best) continue;
    best = most;
    best_first = first;
    kept = !kept;
  }
  uint32_t index = 0;
  rank->reaching(keys[kept], tw_min(TILE, length - best_first), best, 1, &index);
  return (int32_t)(best_first + index);
}

static void best_of_columns(const tw_step *step, const char *in, size_t length, size_t stride,
                            size_t width, int32_t *winners) {
  const twite_type type = step->node.in[0]->type;
  const size_t size = tw_type_size(type);
  _Alignas(TW_ALIGNMENT) int32_t keys[MOST_LINES], best[MOST_LINES];
  for (size_t row = 0; row < length; row++) {
    step->isa->rank->keys(type, step->node.op == &tw_op_arg_min, in + row * stride * size, width,
                          keys);
    step->isa->rank->improve(keys, width, (int32_t)row, best, winners);
  }
}

// Keys cannot tell all 64-bit values apart.
static int32_t best_of_wide_line(const tw_step *step, const void *in, size_t length,
                                 size_t stride) {
  const bool is_real = step->node.in[0]->type == TWITE_F64;
  const bool smallest = step->node.op == &tw_op_arg_min;
  int64_t best = INT64_MIN;
  size_t winner = 0;
  for (size_t i = 0; i < length; i++) {
    const int64_t merit = tw_merit_of_wide(in, i * stride, is_real, smallest);
    if (merit <= best) continue;
    best = merit;
    winner = i;
  }
  return (int32_t)winner;
}

static void best_of_strip(const tw_step *step, tw_strip strip, int32_t *winners) {
  const tw_strips *s = step->state;
  const size_t size = tw_type_size(step->node.in[0]->type), length = s->length;
  const char *in = (const char *)step->node.in[0]->data + strip.start * size;
  const size_t pitch = (s->inner == 1 ? length : 1) * size;
  if (size == 8) {
    for (size_t i = 0; i < strip.width; i++)
      winners[i] = best_of_wide_line(step, in + i * pitch, length, s->inner);
  } else if (s->inner > 1) {
    best_of_columns(step, in, length, s->inner, strip.width, winners);
  } else if (length < SHORT_ROW && strip.width > length) {
    int32_t tile[TILE];
    tw_turn(step->isa, tile, strip.width, in, length, strip.width, length, size);
    best_of_columns(step, (const char *)tile, length, strip.width, strip.width, winners);
  } else {
    for (size_t i = 0; i < strip.width; i++) winners[i] = best_of_row(step, in + i * pitch, length);
  }
}

static void arg_range(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  _Alignas(TW_ALIGNMENT) int32_t winners[MOST_LINES];
  for (size_t index = first; index < end; index++) {
    const tw_strip strip = tw_strip_at(step->state, index);
    best_of_strip(step, strip, winners);
    tw_store_indices(step->node.out[0], strip.line, 1, (const uint32_t *)winners, strip.width);
  }
}

static twite_status arg_compute(const tw_step *step, twite_error *error) {
  (void)error;
  tw_share_range(step, tw_strip_count(step->state), tw_elements(step->node.in[0]) / 2, arg_range);
  return TWITE_OK;
}

const tw_kernel tw_kernel_arg = {.name = "arg",
                                 .state_size = sizeof(tw_strips),
                                 .accepts = arg_accepts,
                                 .resize = arg_resize,
                                 .compute = arg_compute};
