// The best k values of each line, in time that is linear in its length.
//
// The line is dealt into more than k groups. The kth best of their maxima is a bar that at least k
// values reach, and seldom many more. Only those are sorted. But for a small k, columns and short
// rows take a lane each, and keep their best in order as they go.
#include "ops/reduce/top_k.h"
#include "cpu/reduce/rank.h"
#include "cpu/reduce/strips.h"

#include <string.h>

enum { MOST_COUNTED = 192, COLUMNS = 16, SMALL_K = 8, SHORT_ROW = 129 };

typedef struct plan {
  tw_strips strips;
  size_t k, groups; // No groups if most of the line is wanted.
  bool in_lanes;
} plan;

// Arrays as long as a line.
typedef struct list {
  int32_t *keys;
  uint32_t *indices;
} list;

typedef struct workspace {
  int32_t *line_keys;
  list chosen, spare;
  char *turned; // A strip of columns, as rows.
} workspace;

enum { ARRAYS = 5 };

static bool top_k_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return node->op == &tw_op_top_k && tw_type_in(node->in[0]->type, TW_RANKED);
}

static size_t room_of(const plan *p) { return tw_round_up(p->strips.length, TW_KEYS_UNIT); }

static uint64_t cycles_of(const tw_step *step) {
  return tw_elements(step->node.in[0]) / 2 + (uint64_t)tw_elements(step->node.out[0]) * 30;
}

static bool top_k_resize(tw_step *step) {
  const tw_tensor *in = step->node.in[0];
  plan *p = step->state;
  tw_strips *s = &p->strips;
  *s = tw_strips_along(&in->shape, ((const tw_top_k_attrs *)step->node.attrs)->axis);
  if (s->length > INT32_MAX) return false;
  p->k = (size_t)tw_int_at(step->node.in[1], 0);
  s->most = TW_MOST_WINNERS / 2 / tw_max(p->k, 1) / TW_KEYS_UNIT * TW_KEYS_UNIT;
  p->in_lanes = p->k <= SMALL_K && tw_type_size(in->type) < 8 &&
                (s->inner >= COLUMNS / 2 || tw_try_packing(s, SHORT_ROW, TW_RANK_TILE, s->most));
  if (p->in_lanes) return true;
  s->most = s->inner > 1 ? COLUMNS : tw_div_up(1024, s->length);
  p->groups = tw_round_up(p->k + p->k / 2, step->isa->lanes);
  if (2 * p->groups > s->length) p->groups = 0;
  const size_t turned = s->inner > 1 ? tw_min(s->inner, COLUMNS) * tw_type_size(in->type) : 0;
  tw_reserve_for_threads(step, tw_size_mul(room_of(p), ARRAYS * sizeof(int32_t) + turned),
                         tw_task_count(step, cycles_of(step)));
  return true;
}

static void exchange(workspace *w) {
  const list was = w->chosen;
  w->chosen = w->spare;
  w->spare = was;
}

static unsigned falling_digit(int32_t key, unsigned byte) {
  return ((uint32_t)key ^ INT32_MAX) >> 8 * byte & 0xFF;
}

// A byte at a time, from the lowest.
static void radix_sort(workspace *w, size_t count) {
  uint32_t starts[4][256] = {0};
  for (size_t i = 0; i < count; i++) {
    const int32_t key = w->chosen.keys[i];
#pragma GCC unroll 4
    for (unsigned byte = 0; byte < 4; byte++) starts[byte][falling_digit(key, byte)]++;
  }
  for (unsigned byte = 0; byte < 4; byte++) {
    const list from = w->chosen, to = w->spare;
    if (starts[byte][falling_digit(from.keys[0], byte)] == count) continue;
    for (uint32_t digit = 0, before = 0; digit < 256; digit++) {
      const uint32_t own = starts[byte][digit];
      starts[byte][digit] = before;
      before += own;
    }
    for (size_t i = 0; i < count; i++) {
      const int32_t key = from.keys[i];
      const uint32_t place = starts[byte][falling_digit(key, byte)]++;
      to.keys[place] = key;
      to.indices[place] = from.indices[i];
    }
    exchange(w);
  }
}

// Sorts the chosen by falling keys, and leaves equals in their order.
static void sort(const tw_isa *isa, workspace *w, size_t count) {
  if (count > MOST_COUNTED) {
    radix_sort(w, count);
    return;
  }
  int32_t places[MOST_COUNTED];
  isa->rank->places(w->chosen.keys, count, places);
  for (size_t i = 0; i < count; i++) {
    w->spare.keys[places[i]] = w->chosen.keys[i];
    w->spare.indices[places[i]] = w->chosen.indices[i];
  }
  exchange(w);
}

static int32_t find_bar(const tw_step *step, workspace *w) {
  const plan *p = step->state;
  if (!p->groups) return INT32_MIN;
  step->isa->rank->greatest(w->line_keys, p->strips.length, p->groups, w->chosen.keys);
  sort(step->isa, w, p->groups);
  return w->chosen.keys[p->k - 1];
}

// Leaves the indices of the best at the start of `chosen`.
static void rank_line(const tw_step *step, const void *line, workspace *w) {
  const plan *p = step->state;
  const tw_isa *isa = step->isa;
  const twite_type type = step->node.in[0]->type;
  const bool smallest = ((const tw_top_k_attrs *)step->node.attrs)->smallest;
  isa->rank->keys(type, smallest, line, p->strips.length, w->line_keys);
  const int32_t bar = find_bar(step, w);
  const size_t count =
      isa->rank->reaching(w->line_keys, p->strips.length, bar, SIZE_MAX, w->chosen.indices);
  if (tw_type_size(type) < 8) {
    size_t kept = 0; // After k others, a value that only equals the bar has no chance.
    for (size_t i = 0; i < count; i++) {
      const int32_t key = w->line_keys[w->chosen.indices[i]];
      w->chosen.keys[kept] = key;
      w->chosen.indices[kept] = w->chosen.indices[i];
      kept += key > bar || i < p->k;
    }
    sort(isa, w, kept);
    return;
  }
  for (unsigned shift = 0; shift < 64; shift += 32) { // By the low half, and then by the high.
    for (size_t i = 0; i < count; i++) {
      const int64_t merit =
          tw_merit_of_wide(line, w->chosen.indices[i], type == TWITE_F64, smallest);
      w->chosen.keys[i] = (int32_t)(merit >> shift) ^ (shift ? 0 : INT32_MIN);
    }
    sort(isa, w, count);
  }
}

static void top_k_range(const tw_step *step, size_t first, size_t end, size_t worker) {
  const plan *p = step->state;
  const tw_strips *s = &p->strips;
  const size_t room = room_of(p), size = tw_type_size(step->node.in[0]->type), k = p->k;
  int32_t *arrays = (int32_t *)tw_thread_scratch(step, worker);
  workspace w = {.line_keys = arrays,
                 .chosen = {arrays + room, (uint32_t *)arrays + 2 * room},
                 .spare = {arrays + 3 * room, (uint32_t *)arrays + 4 * room},
                 .turned = (char *)(arrays + ARRAYS * room)};
  for (size_t index = first; index < end; index++) {
    const tw_strip strip = tw_strip_at(s, index);
    const char *line = (const char *)step->node.in[0]->data + strip.start * size;
    size_t at = strip.line / s->inner * k * s->inner + strip.line % s->inner;
    if (s->inner > 1) {
      tw_turn(step->isa, w.turned, s->length, line, s->inner, s->length, strip.width, size);
      line = w.turned;
    }
    for (size_t left = strip.width; left > 0; left--) {
      rank_line(step, line, &w);
      char *values = (char *)step->node.out[0]->data + at * size;
      for (size_t i = 0; i < k; i++)
        tw_copy_bytes(values + i * s->inner * size, line + w.chosen.indices[i] * size, size);
      tw_store_indices(step->node.out[1], at, s->inner, w.chosen.indices, k);
      line += s->length * size;
      at += s->inner > 1 ? 1 : k;
    }
  }
}

// The winners of `count` lines at one place in their lists. `from` and `to` say where the first
// line and its result lie, and how far apart the others are.
static void store_place(const tw_step *step, const uint32_t *winners, size_t count, size_t from,
                        size_t from_pitch, size_t to, size_t to_pitch) {
  const tw_tensor *in = step->node.in[0];
  const size_t size = tw_type_size(in->type), inner = ((const plan *)step->state)->strips.inner;
  const char *data = in->data;
  char *values = step->node.out[0]->data;
  for (size_t i = 0; i < count; i++)
    tw_copy_bytes(values + (to + i * to_pitch) * size,
                  data + (from + i * from_pitch + winners[i] * inner) * size, size);
  tw_store_indices(step->node.out[1], to, to_pitch, winners, count);
}

static void lanes_range(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  const plan *p = step->state;
  const tw_strips *s = &p->strips;
  const bool smallest = ((const tw_top_k_attrs *)step->node.attrs)->smallest;
  const size_t inner = s->inner;
  _Alignas(TW_ALIGNMENT) int32_t winners[TW_MOST_WINNERS];
  for (size_t index = first; index < end; index++) {
    const tw_strip strip = tw_strip_at(s, index);
    tw_rank_strip(step->isa, step->node.in[0], smallest, s, strip, p->k, winners);
    const size_t matrices = strip.width / inner;
    size_t to = strip.line / inner * p->k * inner + strip.line % inner;
    for (size_t place = 0; place < p->k; place++, to += inner) {
      const uint32_t *row = (uint32_t *)winners + place * tw_round_up(strip.width, TW_KEYS_UNIT);
      if (!s->packs) store_place(step, row, strip.width, strip.start, 1, to, 1);
      for (size_t c = 0; s->packs && c < inner; c++)
        store_place(step, row + c * matrices, matrices, strip.start + c, s->length * inner, to + c,
                    p->k * inner);
    }
  }
}

static twite_status top_k_compute(const tw_step *step, twite_error *error) {
  (void)error;
  const plan *p = step->state;
  tw_share_range(step, tw_strip_count(&p->strips), cycles_of(step),
                 p->in_lanes ? lanes_range : top_k_range);
  return TWITE_OK;
}

const tw_kernel tw_kernel_top_k = {.name = "top k",
                                   .state_size = sizeof(plan),
                                   .accepts = top_k_accepts,
                                   .resize = top_k_resize,
                                   .compute = top_k_compute};
