// The kernel for sums over decision trees.
//
// A processor cannot predict which way a row goes, so nothing here branches on that. The two
// children of a split lie side by side, and the comparison's result is added to the place of the
// first. A leaf leads to itself. Several walks go in step, so that their loads overlap: one tree
// for several rows, or several trees for one row.
//
// Values are first made into integers of the same order, called keys. NaN is the lowest key or the
// highest, so a column whose splits send NaN both ways has two keys.
#include "ops/classical/forest.h"

#include "cpu/kernel.h"

#include <stdlib.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define FOR_EACH_WALK(i) _Pragma("GCC unroll 8") for (size_t i = 0; (i) < WALKS; (i)++)

enum { WALKS = 8, MOST_GROUPS = 64 }; // A group is a row for each walk.

#define HIGH_NAN UINT64_C(0xFFF8000000000000) // Above the key of infinity.
#define LEAF UINT64_C(0xFFFFFFFF00000000)     // Above every key. The low half is the leaf's number.

typedef struct branch {
  uint64_t threshold;
  uint32_t key;  // Its place among a group's keys, which has those of one column together.
  uint32_t next; // The first child's offset, in bytes.
} branch;

typedef struct tree {
  uint32_t root, depth;
} tree;

typedef struct forest {
  branch *branches;
  tree *trees;       // Padded to whole groups with copies of the last.
  uint32_t *sources; // For each key: twice its column, plus 1 if NaN is high.
  size_t tree_count, key_count, bytes;
  uint64_t steps; // The most that a row takes.
} forest;

INLINE uint64_t key_of(double value, bool is_nan_high) {
  const double unsigned_zero = value + 0;
  uint64_t bits;
  memcpy(&bits, &unsigned_zero, sizeof bits);
  const uint64_t key = bits ^ (-(bits >> 63) | UINT64_C(1) << 63);
  return isnan(value) ? is_nan_high ? HIGH_NAN : 0 : key;
}

// ---- Laying the trees out

static bool forest_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  if (node->op != &tw_op_forest) return false;
  const size_t trees = tw_elements(node->in[TW_FOREST_ROOTS]);
  const uint64_t branches = 2 * (uint64_t)tw_elements(node->in[TW_FOREST_THRESHOLDS]) + trees;
  return ((const tw_forest_attrs *)node->attrs)->combiner == TW_FOREST_SUM && trees &&
         branches < UINT32_MAX / sizeof(branch);
}

static uint32_t source_of(const tw_split *split) {
  return 2 * (uint32_t)split->column + (split->nan_goes_above != 0);
}

static int by_value(const void *a, const void *b) {
  const uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
  return (first > second) - (first < second);
}

// Sorts the sources that the splits use into `list`, and counts the distinct ones.
static size_t list_sources(const tw_split *splits, size_t count, uint32_t *list) {
  enum { REMEMBERED = 1021 }; // Most repeats are dropped before the sort.
  uint32_t seen[REMEMBERED] = {0};
  size_t listed = 0, distinct = 0;
  for (size_t i = 0; i < count; i++) {
    const uint32_t source = source_of(&splits[i]);
    if (seen[source % REMEMBERED] != source + 1) list[listed++] = source;
    seen[source % REMEMBERED] = source + 1;
  }
  qsort(list, listed, sizeof *list, by_value);
  for (size_t i = 0; i < listed; i++)
    if (!distinct || list[i] != list[distinct - 1]) list[distinct++] = list[i];
  return distinct;
}

// The children of split s are branches 2s and 2s + 1. The roots follow them all.
static void set_branch(const forest *f, const tw_node *node, size_t place, int32_t what) {
  if (what < 0) {
    f->branches[place] =
        (branch){.threshold = LEAF | (uint32_t)~what, .next = (uint32_t)(place * sizeof(branch))};
    return;
  }
  const uint32_t source = source_of((const tw_split *)node->in[TW_FOREST_SPLITS]->data + what);
  const uint32_t *found = bsearch(&source, f->sources, f->key_count, sizeof source, by_value);
  f->branches[place] = (branch){
      .threshold = key_of(tw_float_at(node->in[TW_FOREST_THRESHOLDS], (size_t)what), false),
      .key = (uint32_t)(found - f->sources) * WALKS,
      .next = (uint32_t)((size_t)what * 2 * sizeof(branch))};
}

static void lay_out(forest *f, const tw_node *node, uint32_t *depths) {
  const tw_split *splits = node->in[TW_FOREST_SPLITS]->data;
  const int32_t *roots = node->in[TW_FOREST_ROOTS]->data;
  const size_t count = tw_elements(node->in[TW_FOREST_THRESHOLDS]);
  for (size_t s = count; s-- > 0;) {
    const int32_t below = splits[s].below, above = splits[s].above;
    set_branch(f, node, 2 * s, below);
    set_branch(f, node, 2 * s + 1, above);
    depths[s] = 1 + (uint32_t)tw_max(below < 0 ? 0 : depths[below], above < 0 ? 0 : depths[above]);
  }
  for (size_t t = 0; t < f->tree_count; t++) {
    set_branch(f, node, 2 * count + t, roots[t]);
    f->trees[t] = (tree){.root = (uint32_t)((2 * count + t) * sizeof(branch)),
                         .depth = roots[t] < 0 ? 0 : depths[roots[t]]};
    f->steps += f->trees[t].depth + 1 + (uint64_t)node->in[TW_FOREST_WEIGHTS]->shape.dims[1];
  }
  for (size_t t = f->tree_count; t % WALKS; t++) f->trees[t] = f->trees[t - 1];
}

static twite_status forest_prepare(const tw_node *node, const tw_preparation *context,
                                   const void **prepared) {
  const size_t splits = tw_elements(node->in[TW_FOREST_THRESHOLDS]);
  tw_region *region = context->region, temporary = {.heap = region->heap};
  forest *f = TW_NEW(region, forest, 1);
  uint32_t *list = f ? TW_NEW(&temporary, uint32_t, splits + 1) : NULL;
  if (!list) return tw_no_memory(context->error);
  f->tree_count = tw_elements(node->in[TW_FOREST_ROOTS]);
  f->key_count = list_sources(node->in[TW_FOREST_SPLITS]->data, splits, list);
  f->sources = tw_region_copy(region, list, (f->key_count + 1) * sizeof *list);
  f->bytes = (2 * splits + f->tree_count) * sizeof(branch);
  f->branches = tw_region_block(region, f->bytes);
  f->trees = TW_NEW(region, tree, tw_round_up(f->tree_count, WALKS));
  const bool has_room = f->sources && f->branches && f->trees;
  if (has_room) lay_out(f, node, list);
  tw_region_free(&temporary);
  *prepared = f;
  return has_room ? TWITE_OK : tw_no_memory(context->error);
}

// ---- Walking

// Takes each walk from the offset in `at` to its leaf, and leaves the leaf's number there. Walk i
// reads the keys from `keys + i * stride` on.
INLINE void walk(const forest *f, const uint64_t *keys, size_t stride, size_t depth,
                 size_t at[WALKS]) {
  enum { UNCHECKED = 6 }; // Until this depth it does not pay to ask whether all have arrived.
  const char *base = (const char *)f->branches;
  for (size_t level = 1; level <= depth; level++) {
    FOR_EACH_WALK(i) {
      const branch *b = (const branch *)(base + at[i]);
      at[i] = b->next + (keys[b->key + i * stride] > b->threshold) * sizeof(branch);
    }
    if (level < UNCHECKED || level % 2) continue;
    uint64_t all = LEAF;
    FOR_EACH_WALK(i) all &= ((const branch *)(base + at[i]))->threshold;
    if (all == LEAF) break;
  }
  FOR_EACH_WALK(i) at[i] = (uint32_t)((const branch *)(base + at[i]))->threshold;
}

typedef struct leaves {
  const void *weights;
  const int32_t *firsts;
  size_t width, targets;
} leaves;

// The forms of leaf that have loops of their own.
typedef enum form { ONE_TARGET, ONE_WEIGHT, MANY_WEIGHTS, DOUBLES } form;

INLINE void add_leaf(form kind, const leaves *l, size_t leaf, void *out, size_t row) {
  const size_t first = kind == ONE_TARGET ? row : row * l->targets + (size_t)l->firsts[leaf];
  if (kind == DOUBLES) {
    for (size_t j = 0; j < l->width; j++)
      ((double *)out)[first + j] += ((const double *)l->weights)[leaf * l->width + j];
    return;
  }
  typedef float four __attribute__((vector_size(16), aligned(4), may_alias));
  const size_t width = kind == MANY_WEIGHTS ? l->width : 1;
  const float *weights = (const float *)l->weights + leaf * width;
  float *sums = (float *)out + first;
  size_t j = 0;
  for (; j + 4 <= width; j += 4) *(four *)(sums + j) += *(const four *)(weights + j);
  for (; j < width; j++) sums[j] += weights[j];
}

INLINE void make_keys(form kind, const forest *f, const tw_tensor *data, size_t row,
                      uint64_t *keys) {
  const size_t start = row * (size_t)data->shape.dims[1], count = f->key_count;
  const uint32_t *sources = f->sources;
  const void *values = data->data;
  for (size_t k = 0; k < count; k++) {
    const size_t place = start + sources[k] / 2;
    keys[k * WALKS] =
        key_of(kind == DOUBLES ? ((const double *)values)[place] : ((const float *)values)[place],
               sources[k] % 2);
  }
}

INLINE void sum_groups(form kind, const tw_step *step, leaves l, size_t row, size_t groups,
                       uint64_t *keys) {
  const forest f = *(const forest *)step->prepared;
  void *out = step->node.out[0]->data;
  for (size_t i = 0; i < groups * WALKS; i++)
    make_keys(kind, &f, step->node.in[TW_FOREST_DATA], row + i,
              keys + i / WALKS * WALKS * f.key_count + i % WALKS);
  for (const tree *t = f.trees; t < f.trees + f.tree_count; t++) {
    for (size_t g = 0; g < groups; g++) {
      size_t at[WALKS];
      FOR_EACH_WALK(i) at[i] = t->root;
      walk(&f, keys + g * WALKS * f.key_count, 1, t->depth, at);
      FOR_EACH_WALK(i) add_leaf(kind, &l, at[i], out, row + g * WALKS + i);
    }
  }
}

INLINE void sum_row(form kind, const tw_step *step, leaves l, size_t row, uint64_t *keys) {
  const forest f = *(const forest *)step->prepared;
  make_keys(kind, &f, step->node.in[TW_FOREST_DATA], row, keys);
  for (size_t t = 0; t < f.tree_count; t += WALKS) {
    size_t at[WALKS], depth = 0;
    FOR_EACH_WALK(i) {
      at[i] = f.trees[t + i].root;
      depth = tw_max(depth, f.trees[t + i].depth);
    }
    walk(&f, keys, 0, depth, at);
    FOR_EACH_WALK(i)
    if (t + i < f.tree_count) add_leaf(kind, &l, at[i], step->node.out[0]->data, row);
  }
}

INLINE void sum_rows(form kind, const tw_step *step, leaves l, size_t row, size_t end,
                     uint64_t *keys) {
  for (size_t groups; end - row >= WALKS; row += groups * WALKS) {
    groups = tw_min(*(const size_t *)step->state, (end - row) / WALKS);
    sum_groups(kind, step, l, row, groups, keys);
  }
  for (; row < end; row++) sum_row(kind, step, l, row, keys);
}

static void sum_range(const tw_step *step, size_t first, size_t end, size_t worker) {
  const tw_tensor *weights = step->node.in[TW_FOREST_WEIGHTS], *out = step->node.out[0];
  const leaves l = {.weights = weights->data,
                    .firsts = step->node.in[TW_FOREST_FIRSTS]->data,
                    .width = (size_t)weights->shape.dims[1],
                    .targets = (size_t)out->shape.dims[1]};
  const size_t row_bytes = l.targets * tw_type_size(out->type);
  uint64_t *keys = (uint64_t *)tw_thread_scratch(step, worker);
  first *= WALKS;
  end = tw_min(end * WALKS, (size_t)out->shape.dims[0]);
  memset((char *)out->data + first * row_bytes, 0, (end - first) * row_bytes);
  if (out->type == TWITE_F64)
    sum_rows(DOUBLES, step, l, first, end, keys);
  else if (l.width != 1)
    sum_rows(MANY_WEIGHTS, step, l, first, end, keys);
  else if (l.targets > 1)
    sum_rows(ONE_WEIGHT, step, l, first, end, keys);
  else
    sum_rows(ONE_TARGET, step, l, first, end, keys);
}

static uint64_t cycles_of(const tw_step *step) {
  const forest *f = step->prepared;
  const double cycles =
      2 * (double)step->node.out[0]->shape.dims[0] * (double)(f->steps + f->key_count);
  return (uint64_t)fmin(cycles, 0x1p62);
}

// Each tree is taken through a block of rows. If all the trees fit in the second cache, the block's
// keys should fit in the first. Otherwise a larger block fetches each tree less often.
static bool forest_resize(tw_step *step) {
  const forest *f = step->prepared;
  const size_t group_bytes = tw_size_mul(tw_max(f->key_count, 1), WALKS * sizeof(uint64_t));
  const size_t room =
      f->bytes < step->cpu->l2_bytes / 2 ? step->cpu->l1_bytes / 2 : tw_working_set(step->cpu);
  const size_t needed = tw_min((size_t)step->node.out[0]->shape.dims[0] / WALKS, MOST_GROUPS);
  const size_t groups = *(size_t *)step->state = tw_max(1, tw_min(room / group_bytes, needed));
  tw_reserve_for_threads(step, groups * group_bytes, tw_task_count(step, cycles_of(step)));
  return true;
}

static twite_status forest_compute(const tw_step *step, twite_error *error) {
  (void)error;
  tw_share_range(step, tw_div_up((size_t)step->node.out[0]->shape.dims[0], WALKS), cycles_of(step),
                 sum_range);
  return TWITE_OK;
}

const tw_kernel tw_kernel_forest = {.name = "forest",
                                    .state_size = sizeof(size_t), // The groups in a block.
                                    .accepts = forest_accepts,
                                    .prepare = forest_prepare,
                                    .resize = forest_resize,
                                    .compute = forest_compute};
