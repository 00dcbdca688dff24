// The index of each line's largest or smallest value.
#include "cpu/reduce/rank.h"
#include "cpu/reduce/strips.h"
#include "ops/reduce/top_k.h"

enum { MOST_LINES = 512, PART = 1024, SHORT_ROW = 48, NARROW = 8 };

static bool arg_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return (node->op == &tw_op_arg_max || node->op == &tw_op_arg_min) &&
         tw_type_in(node->in[0]->type, TW_RANKED);
}

static bool arg_resize(tw_step *step) {
  tw_strips *s = step->state;
  *s = tw_strips_along(&step->node.in[0]->shape, tw_int_at(step->node.in[1], 0));
  if (s->length == 0 || s->length > INT32_MAX) return false;
  s->most = s->inner > 1 ? MOST_LINES : tw_min(tw_div_up(PART, s->length), MOST_LINES);
  if (tw_type_size(step->node.in[0]->type) < 8)
    tw_try_packing(s, SHORT_ROW, TW_RANK_TILE, MOST_LINES);
  return true;
}

// The best of a line so far. Its merit is its key, unless it has 64 bits.
typedef struct leader {
  int64_t merit;
  int32_t key, index;
} leader;

static const leader no_leader = {INT64_MIN, INT32_MIN, 0};

// Looks through up to PART adjacent elements of a line, from index `first` on.
static void challenge(const tw_step *step, const void *in, size_t first, size_t count, leader *l) {
  const struct tw_rank_routines *rank = step->isa->rank;
  const twite_type type = step->node.in[0]->type;
  const bool smallest = step->node.op == &tw_op_arg_min;
  const bool is_wide = type == TWITE_F64 || type == TWITE_I64;
  _Alignas(TW_ALIGNMENT) int32_t keys[PART];
  uint32_t indices[PART];
  const int32_t most = rank->keys(type, smallest, in, count, keys);
  if (most < l->key || (most == l->key && !is_wide)) return;
  const size_t found = rank->reaching(keys, count, most, is_wide ? PART : 1, indices);
  for (size_t i = 0; i < found; i++) {
    const int64_t merit =
        is_wide ? tw_merit_of_wide(in, indices[i], type == TWITE_F64, smallest) : most;
    if (merit > l->merit) *l = (leader){merit, most, (int32_t)(first + indices[i])};
  }
}

static int32_t best_of_row(const tw_step *step, const char *in, size_t length, size_t size) {
  leader l = no_leader;
  for (size_t first = 0; first < length; first += PART)
    challenge(step, in + first * size, first, tw_min(PART, length - first), &l);
  return l.index;
}

// Up to NARROW columns, which are turned into rows a part at a time.
static void best_of_few_columns(const tw_step *step, const char *in, size_t width, size_t size,
                                int32_t *winners) {
  enum { ROWS = 128 };
  const tw_strips *s = step->state;
  _Alignas(TW_ALIGNMENT) int64_t tile[NARROW * ROWS];
  leader leaders[NARROW];
  for (size_t i = 0; i < width; i++) leaders[i] = no_leader;
  for (size_t first = 0; first < s->length; first += ROWS) {
    const size_t rows = tw_min(ROWS, s->length - first);
    tw_turn(step->isa, tile, ROWS, in + first * s->inner * size, s->inner, rows, width, size);
    for (size_t i = 0; i < width; i++)
      challenge(step, (const char *)tile + i * ROWS * size, first, rows, &leaders[i]);
  }
  for (size_t i = 0; i < width; i++) winners[i] = leaders[i].index;
}

static void best_of_strip(const tw_step *step, tw_strip strip, int32_t *winners) {
  const tw_strips *s = step->state;
  const tw_tensor *data = step->node.in[0];
  const bool smallest = step->node.op == &tw_op_arg_min;
  const size_t size = tw_type_size(data->type);
  const char *in = (const char *)data->data + strip.start * size;
  if (s->packs && s->inner > 1) {
    _Alignas(TW_ALIGNMENT) int32_t packed[TW_MOST_WINNERS];
    tw_rank_strip(step->isa, data, smallest, s, strip, 1, packed);
    tw_unpack(step->isa, s, strip, 1, winners, packed, sizeof *packed);
  } else if (s->packs || (s->inner >= NARROW && size < 8)) {
    tw_rank_strip(step->isa, data, smallest, s, strip, 1, winners);
  } else if (s->inner > 1) {
    for (size_t i = 0; i < strip.width; i += NARROW)
      best_of_few_columns(step, in + i * size, tw_min(NARROW, strip.width - i), size, winners + i);
  } else {
    for (size_t i = 0; i < strip.width; i++)
      winners[i] = best_of_row(step, in + i * s->length * size, s->length, size);
  }
}

static void arg_range(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  _Alignas(TW_ALIGNMENT) int32_t winners[TW_MOST_WINNERS];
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
