// Reductions over any axes. Each run of adjacent axes takes one pass, the longest first, and the
// passes after that have only totals to read.
#include "ops/reduce/reduce.h"
#include "cpu/reduce/fold.h"
#include "cpu/reduce/strips.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/quantized.h"

#include <string.h>

enum {
  MOST_TOTALS = 1024, // Of one strip. They lie on the stack.
  TILE_BYTES = 8192,  // Of short rows that are turned into columns.
  SHORT_ROW = 12,
  PIECES = 16, // A few long lines are cut into so many, however many threads there are.
};

typedef struct pass {
  tw_strips strips;
  size_t pieces; // It gives totals of [outer, pieces, inner].
  size_t offset; // Of those in the scratch, in totals. The last pass writes the output instead.
} pass;

typedef struct plan {
  tw_fold fold;
  size_t pass_count, count; // `count` elements make one result.
  tw_factor factor;
  pass passes[TWITE_MAX_RANK / 2 + 1];
} plan;

static tw_fold_kind kind_of(const tw_op *op) {
  if (op == &tw_op_reduce_max || op == &tw_op_reduce_min) return TW_FOLD_MAX;
  return op == &tw_op_reduce_prod ? TW_FOLD_PRODUCT : TW_FOLD_SUM;
}

static bool reduce_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  const tw_op *op = node->op;
  if (kind_of(op) == TW_FOLD_SUM && op != &tw_op_reduce_sum && op != &tw_op_reduce_mean)
    return false;
  const tw_types narrow = TW_QUANTIZABLE | TW_TYPE(U16) | TW_TYPE(BOOL);
  return tw_type_in(node->in[0]->type, TW_TYPE(F32) | TW_TYPE(F64) | TW_INDICES |
                                           (op == &tw_op_reduce_prod ? 0 : narrow));
}

// The longest run of `axes` as the lines of `shape`, from which it is then taken away.
static tw_strips take_longest_run(tw_shape *shape, unsigned axes) {
  int first = 0, end = 0;
  size_t longest = 1;
  for (int from = 0, to = 0; to < shape->rank; to++) {
    if (!(axes >> to & 1) && shape->dims[to] > 1) from = to + 1;
    if (tw_count_between(shape, from, to + 1) < longest) continue;
    longest = tw_count_between(shape, first = from, end = to + 1);
  }
  for (int axis = first; axis < end; axis++) shape->dims[axis] = 1;
  if (longest == 1) first = end = 0;
  return (tw_strips){.outer = tw_count_between(shape, 0, first),
                     .length = longest,
                     .inner = tw_count_between(shape, end, shape->rank)};
}

static void choose_width(tw_strips *s, size_t size) {
  if (tw_try_packing(s, SHORT_ROW, TILE_BYTES / size, MOST_TOTALS)) return;
  if (s->inner == 1)
    s->most = tw_min(tw_div_up(16384, s->length), MOST_TOTALS);
  else // Wide strips are read faster, but threads need several.
    s->most = s->outer * s->inner >= (size_t)4 * MOST_TOTALS ? MOST_TOTALS : MOST_TOTALS / 4;
}

static bool reduce_resize(tw_step *step) {
  const tw_node *node = &step->node;
  tw_shape shape = node->in[0]->shape;
  const size_t results = tw_elements(node->out[0]);
  if (tw_count(&shape) == 0) return false;
  plan *p = step->state;
  *p = (plan){.fold = {.type = node->in[0]->type,
                       .kind = kind_of(node->op),
                       .flips = node->op == &tw_op_reduce_min,
                       .keeps_nan = ((const tw_reduce_attrs *)node->attrs)->keeps_nan},
              .count = tw_count(&shape) / results};
  if (tw_is_scaled(node->in[0])) p->factor = tw_reduce_factor(node, p->count);
  const unsigned axes = tw_reduced_axes(node);
  size_t totals = 0;
  do {
    tw_strips s = take_longest_run(&shape, axes);
    const bool is_first = p->pass_count == 0;
    choose_width(&s, is_first ? tw_type_size(p->fold.type) : sizeof(tw_total));
    if (is_first && tw_strip_count(&s) < 4 && s.length >= 1024 && s.length * s.inner >= 1 << 17) {
      s.most = s.inner > 1 ? MOST_TOTALS : 1;
      p->passes[p->pass_count++] = (pass){s, PIECES, totals};
      totals += s.outer * PIECES * s.inner;
      s.length = PIECES;
    }
    p->passes[p->pass_count++] = (pass){s, 1, totals};
    if (tw_count(&shape) > results) totals += tw_count(&shape);
  } while (tw_count(&shape) > results);
  step->scratch_bytes = tw_size_mul(totals, sizeof(tw_total));
  return true;
}

// A sum along rows multiplies as it goes, so that the products need not be stored.
static bool reduce_streams_from(const tw_step *step, const tw_step *producer) {
  const plan *p = step->state;
  const tw_node *node = &producer->node;
  if (step->declined || p->fold.type != TWITE_F32 || p->fold.kind != TW_FOLD_SUM ||
      p->passes->strips.inner > 1 || p->passes->strips.packs || producer->node_count > 1 ||
      tw_is_clamped(node))
    return false;
  return node->op == &tw_op_square ||
         (node->op == &tw_op_mul && tw_shape_equal(&node->in[0]->shape, &node->in[1]->shape));
}

static tw_fold fold_of_totals(tw_fold fold) {
  fold.type = tw_type_in(fold.type, TW_FLOATS) ? TWITE_F64 : TWITE_I64;
  fold.flips = false;
  return fold;
}

static void fold_packed(const tw_isa *isa, const tw_fold *fold, const tw_strips *s, tw_strip strip,
                        const void *in, tw_total *totals) {
  _Alignas(TW_ALIGNMENT) tw_total tile[TILE_BYTES / sizeof(tw_total)];
  tw_pack(isa, s, strip, s->length, tile, in, tw_type_size(fold->type));
  isa->fold->columns(fold, tile, s->length, strip.width, strip.width, false, totals);
  if (s->inner == 1) return;
  memcpy(tile, totals, strip.width * sizeof *totals);
  tw_unpack(isa, s, strip, 1, totals, tile, sizeof *totals);
}

// The rows of a narrow matrix are taken several at a time, as one row that fills its vectors.
static void fold_columns(const tw_isa *isa, const tw_fold *fold, const char *in, size_t length,
                         size_t stride, size_t width, tw_total *totals) {
  enum { ROWS = TW_TOTALS_UNIT, NARROW = 40 };
  if (stride > NARROW || stride % TW_TOTALS_UNIT == 0 || length < (size_t)4 * ROWS) {
    isa->fold->columns(fold, in, length, stride, width, false, totals);
    return;
  }
  tw_total parts[(ROWS + 1) * NARROW];
  const size_t rest = length % ROWS, wide = ROWS * width;
  isa->fold->columns(fold, in, length / ROWS, wide, wide, false, parts);
  const tw_fold again = fold_of_totals(*fold);
  isa->fold->columns(&again, parts, ROWS, width, width, false, totals);
  if (rest)
    isa->fold->columns(fold, in + (length - rest) * width * tw_type_size(fold->type), rest, width,
                       width, true, totals);
}

static void store_quantized(const tw_step *step, const tw_total *totals, size_t first,
                            size_t count) {
  const plan *p = step->state;
  const tw_tensor *in = step->node.in[0], *out = step->node.out[0];
  const int64_t zero = tw_zero_point(in), offset = zero * (int64_t)p->count;
  const int64_t out_zero = tw_zero_point(out), flip = -(int64_t)p->fold.flips;
  const int64_t low = tw_type_min(out->type), high = tw_type_max(out->type);
  const bool keeps_scale = tw_quant_equal(&in->quant, &out->quant) && tw_scale(in) < 0x1p100F;
  const bool sums = p->fold.kind == TW_FOLD_SUM, is_wide = out->type == TWITE_I16;
  const tw_factor factor = p->factor;
  void *const to = out->data;
  const bool rounds_once = ((const tw_reduce_attrs *)step->node.attrs)->rounds_once;
  if (sums && !is_wide && !rounds_once && p->count < 1 << 22) {
    step->isa->fold->to_bytes(totals, count, (int32_t)offset, factor, (int32_t)out_zero,
                              out->type == TWITE_I8, (uint8_t *)to + first);
    return;
  }
  for (size_t i = 0; i < count; i++) {
    int64_t y = totals[i].whole ^ flip;
    if (sums) {
      y = tw_clamp(tw_rescale_sum(y - offset, factor, rounds_once) + out_zero, low, high);
    } else if (!keeps_scale) {
      tw_set_real(out, first + i, tw_scale(in) * (float)(y - zero));
      continue;
    }
    if (is_wide)
      ((int16_t *)to)[first + i] = (int16_t)y;
    else
      ((uint8_t *)to)[first + i] = (uint8_t)y;
  }
}

static void store_results(const tw_step *step, tw_total *totals, size_t first, size_t count) {
  const plan *p = step->state;
  const tw_tensor *out = step->node.out[0];
  const size_t divisor = step->node.op == &tw_op_reduce_mean ? p->count : 1;
  const double real_divisor = p->fold.flips ? -1 : (double)divisor;
  if (out->type == TWITE_F32) {
    step->isa->fold->to_floats(totals, count, 1 / real_divisor, (float *)out->data + first);
  } else if (out->type == TWITE_F64) {
    for (size_t i = 0; i < count; i++)
      ((double *)out->data)[first + i] = totals[i].real / real_divisor;
  } else if (tw_is_scaled(out)) {
    store_quantized(step, totals, first, count);
  } else {
    for (size_t i = 0; i < count; i++) {
      const int64_t y = p->fold.flips ? ~totals[i].whole : totals[i].whole;
      tw_set_int(out, first + i, divisor > 1 ? y / (int64_t)divisor : y);
    }
  }
}

typedef struct job {
  const tw_step *step;
  const pass *pass;
  size_t items, tasks;
} job;

static void run_task(const void *context, size_t task, size_t worker) {
  (void)worker;
  const job *j = context;
  const tw_step *step = j->step;
  const plan *p = step->state;
  const tw_strips *s = &j->pass->strips;
  const size_t pieces = j->pass->pieces;
  const bool is_first = j->pass == p->passes, is_last = j->pass == p->passes + p->pass_count - 1;
  const tw_fold fold = is_first ? p->fold : fold_of_totals(p->fold);
  const size_t size = tw_type_size(fold.type);
  const tw_node *product = is_first && step->producer ? &step->producer->node : NULL;
  const float *factors = product ? product->in[product->op == &tw_op_mul]->data : NULL;
  tw_total *scratch = step->node.scratch;
  _Alignas(TW_ALIGNMENT) tw_total totals[MOST_TOTALS];
  const char *in = is_first ? (product ? product : &step->node)->in[0]->data
                            : (void *)(scratch + j->pass[-1].offset);
  const size_t end = tw_part(j->items, j->tasks, task + 1);
  for (size_t item = tw_part(j->items, j->tasks, task); item < end; item++) {
    const size_t piece = pieces > 1 ? item % pieces : 0, row = tw_part(s->length, pieces, piece);
    const size_t length = tw_part(s->length, pieces, piece + 1) - row;
    const tw_strip strip = tw_strip_at(s, pieces > 1 ? item / pieces : item);
    const char *from = in + (strip.start + row * s->inner) * size;
    if (product)
      step->isa->fold->dot_rows((const float *)from, factors + strip.start + row, strip.width,
                                length, totals);
    else if (s->packs)
      fold_packed(step->isa, &fold, s, strip, from, totals);
    else if (s->inner == 1)
      step->isa->fold->rows(&fold, from, strip.width, length, totals);
    else
      fold_columns(step->isa, &fold, from, length, s->inner, strip.width, totals);
    if (is_last) {
      store_results(step, totals, strip.line, strip.width);
      continue;
    }
    const size_t at = (strip.line / s->inner * pieces + piece) * s->inner + strip.line % s->inner;
    memcpy(scratch + j->pass->offset + at, totals, strip.width * sizeof *totals);
  }
}

static twite_status reduce_compute(const tw_step *step, twite_error *error) {
  (void)error;
  const plan *p = step->state;
  for (const pass *each = p->passes; each < p->passes + p->pass_count; each++) {
    const tw_strips *s = &each->strips;
    job j = {step, each, tw_strip_count(s) * each->pieces};
    j.tasks = tw_min(j.items, tw_task_count(step, s->outer * s->length * s->inner / 6));
    if (j.tasks == 1)
      run_task(&j, 0, 0);
    else
      tw_parallel_for(step->pool, j.tasks, run_task, &j);
  }
  return TWITE_OK;
}

const tw_kernel tw_kernel_reduce = {.name = "reduce",
                                    .state_size = sizeof(plan),
                                    .accepts = reduce_accepts,
                                    .resize = reduce_resize,
                                    .compute = reduce_compute,
                                    .streams_from = reduce_streams_from};
