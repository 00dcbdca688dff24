// NonMaxSuppression and ClassSuppression. Each list of scores is one task.
#include "cpu/kernel.h"
#include "cpu/sample/boxes.h"

#include <string.h>

enum { BOXES, SCORES, MOST, MAX_OVERLAP, MIN_SCORE, SIGMA };

typedef struct plan {
  size_t lists, count, most; // `most` of each list's `count` boxes are kept.
  size_t places_at, sides_at, side_bytes, thread_bytes; // In a thread's scratch, after its heap.
  size_t chosen_at, threads_at; // In the scratch, after how many each list keeps.
} plan;

static bool by_class(const tw_node *node) { return node->op == &tw_op_class_suppression; }

static bool suppression_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return by_class(node) || node->op == &tw_op_non_max_suppression;
}

static bool suppression_resize(tw_step *step) {
  enum { SPARE = 16 };
  const tw_node *node = &step->node;
  const tw_tensor *scores = node->in[SCORES];
  plan *p = step->state;
  *p = (plan){.lists = by_class(node) ? tw_count_before(&scores->shape, 2) : 1,
              .count = by_class(node) ? (size_t)scores->shape.dims[2] : tw_elements(scores)};
  p->most = (size_t)tw_clamp(tw_int_at(node->in[MOST], 0), 0, (int64_t)p->count);
  p->side_bytes = tw_round_up(tw_size_mul(p->most + SPARE, sizeof(float)), TW_ALIGNMENT);
  tw_lay_out(&p->thread_bytes, p->count, sizeof(uint64_t));
  p->places_at = tw_lay_out(&p->thread_bytes, p->count, sizeof(uint32_t));
  p->sides_at = tw_lay_out(&p->thread_bytes, 4, p->side_bytes);
  tw_lay_out(&step->scratch_bytes, p->lists, sizeof(uint32_t));
  p->chosen_at = tw_lay_out(&step->scratch_bytes, p->lists * p->most, sizeof(uint32_t));
  p->threads_at = tw_lay_out(&step->scratch_bytes, p->lists > 1 ? tw_pool_size(step->pool) : 1,
                             p->thread_bytes);
  step->scratch_bytes = tw_max(step->scratch_bytes, node->op->scratch(node));
  return p->lists && p->most;
}

// The better of two candidates has the greater key. Both zeros are one score.
static uint64_t key_of(float score, uint32_t index) {
  uint32_t bits;
  memcpy(&bits, &score, sizeof bits);
  return (uint64_t)(bits >> 31 ? -bits : bits | 1U << 31) << 32 | ~index;
}

// Puts `key` in its place below the hole `at` of a binary heap. The hole first goes to the bottom,
// which needs no branch that depends on the keys.
static inline void settle(uint64_t *heap, size_t count, size_t at, uint64_t key) {
  const size_t top = at;
  size_t child = 2 * at + 1;
  for (; child + 1 < count; at = child, child = 2 * at + 1) {
    child += heap[child + 1] > heap[child];
    heap[at] = heap[child];
  }
  if (child < count) {
    heap[at] = heap[child];
    at = child;
  }
  for (; at > top && heap[(at - 1) / 2] < key; at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
  heap[at] = key;
}

// A score that about `wanted` of those up to `high` exceed, by a sample of them; or else `least`.
static float guess_cut(const float *scores, size_t count, size_t wanted, float least, float high) {
  enum { RANK = 8 };
  const size_t step = wanted / RANK;
  float best[RANK];
  for (size_t k = 0; k < RANK; k++) best[k] = least;
  for (size_t i = 0; i < count && wanted < count / 4; i += step) {
    if (!(scores[i] > best[RANK - 1] && scores[i] < high)) continue;
    size_t k = RANK - 1;
    for (; k && best[k - 1] < scores[i]; k--) best[k] = best[k - 1];
    best[k] = scores[i];
  }
  return best[RANK - 1];
}

// One list, as it is gone through.
typedef struct search {
  const tw_step *step;
  const float *scores;
  size_t first_box;
  uint64_t *heap;
  uint32_t *chosen;
  tw_kept_boxes kept;
} search;

// Takes the heap's candidates from the best on.
static void choose(search *s, size_t count) {
  const tw_node *node = &s->step->node;
  const size_t most = ((const plan *)s->step->state)->most;
  const float limit = (float)tw_float_at(node->in[MAX_OVERLAP], 0);
  tw_kept_boxes *kept = &s->kept;
  for (size_t at = count / 2; at-- > 0;) settle(s->heap, count, at, s->heap[at]);
  while (count && kept->count < most && !tw_is_cancelled(s->step)) {
    const uint32_t index = ~(uint32_t)s->heap[0];
    count--;
    settle(s->heap, count, 0, s->heap[count]);
    const tw_box box = tw_box_at(node, s->first_box + index);
    if (s->step->isa->boxes->overlaps(kept, &box, limit, !by_class(node))) continue;
    kept->top[kept->count] = box.top;
    kept->left[kept->count] = box.left;
    kept->bottom[kept->count] = box.bottom;
    kept->right[kept->count] = box.right;
    s->chosen[kept->count++] = index;
  }
}

// Few of the candidates are ever looked at, so they are ordered in bands of scores, each about four
// times as large as the last. Without a least score, those of −∞ come last.
static void search_list(search *s, uint32_t *places) {
  const plan *p = s->step->state;
  const tw_tensor *given = s->step->node.in[MIN_SCORE];
  const float least = given ? (float)tw_float_at(given, 0) : -INFINITY;
  float high = INFINITY;
  for (size_t wanted = 2 * p->most + 64; s->kept.count < p->most; wanted = tw_size_mul(wanted, 4)) {
    const float low = guess_cut(s->scores, p->count, wanted, least, high);
    const size_t found = s->step->isa->boxes->find_above(s->scores, p->count, low, places);
    size_t count = 0;
    for (size_t i = 0; i < found; i++) {
      s->heap[count] = key_of(s->scores[places[i]], places[i]);
      count += s->scores[places[i]] <= high;
    }
    choose(s, count);
    if (!(low > least)) break;
    high = low;
  }
  if (given || s->kept.count == p->most) return;
  size_t count = 0;
  for (uint32_t i = 0; i < p->count; i++)
    if (s->scores[i] == -INFINITY) s->heap[count++] = key_of(-INFINITY, i);
  choose(s, count);
}

static void search_lists(const tw_step *step, size_t first, size_t end, size_t worker) {
  const plan *p = step->state;
  const tw_tensor *scores = step->node.in[SCORES];
  unsigned char *shared = step->node.scratch,
                *own = shared + p->threads_at + worker * p->thread_bytes;
  float *sides = (float *)(own + p->sides_at);
  const size_t side = p->side_bytes / sizeof *sides;
  memset(sides, 0, 4 * p->side_bytes);
  for (size_t list = first; list < end; list++) {
    search s = {.step = step,
                .scores = (const float *)scores->data + list * p->count,
                .first_box = list ? list / (size_t)scores->shape.dims[1] * p->count : 0,
                .heap = (uint64_t *)own,
                .chosen = (uint32_t *)(shared + p->chosen_at) + list * p->most,
                .kept = {.top = sides,
                         .left = sides + side,
                         .bottom = sides + 2 * side,
                         .right = sides + 3 * side}};
    search_list(&s, (uint32_t *)(own + p->places_at));
    ((uint32_t *)shared)[list] = (uint32_t)s.kept.count;
  }
}

// Soft suppression changes scores as it goes, and a NaN that no least score excludes has no order.
static bool needs_reference(const tw_node *node) {
  if (!by_class(node)) return node->in[SIGMA] && tw_float_at(node->in[SIGMA], 0) != 0;
  const float *scores = node->in[SCORES]->data;
  bool has_nan = false;
  for (size_t i = 0, count = node->in[MIN_SCORE] ? 0 : tw_elements(node->in[SCORES]); i < count;
       i++)
    has_nan |= isnan(scores[i]);
  return has_nan;
}

static twite_status suppression_compute(const tw_step *step, twite_error *error) {
  const tw_node *node = &step->node;
  const plan *p = step->state;
  if (needs_reference(node)) return node->op->reference(node, error);
  tw_share_range(step, p->lists, (uint64_t)p->lists * (p->count + 200 * (uint64_t)p->most),
                 search_lists);
  if (tw_is_cancelled(step)) return TWITE_OK; // Some lists may have no count.
  for (size_t i = 0; i < node->out_count; i++)
    memset(node->out[i]->data, 0, tw_bytes(node->out[i]));
  const uint32_t *counts = node->scratch,
                 *chosen = (const uint32_t *)((char *)node->scratch + p->chosen_at);
  const size_t classes = by_class(node) ? (size_t)node->in[SCORES]->shape.dims[1] : 1;
  size_t total = 0;
  for (size_t list = 0, to = 0; list < p->lists; list++) {
    size_t row[] = {list / classes, list % classes, 0};
    for (size_t k = 0; k < counts[list]; k++, total++) {
      row[2] = chosen[list * p->most + k];
      for (size_t i = by_class(node) ? 0 : 2; i < 3; i++)
        tw_set_int(node->out[0], to++, (int64_t)row[i]);
      if (node->out_count > 2) tw_set_float(node->out[2], k, tw_float_at(node->in[SCORES], row[2]));
    }
  }
  tw_set_int(node->out[1], 0, (int64_t)total);
  return TWITE_OK;
}

const tw_kernel tw_kernel_suppression = {.name = "suppression",
                                         .state_size = sizeof(plan),
                                         .accepts = suppression_accepts,
                                         .resize = suppression_resize,
                                         .compute = suppression_compute};
