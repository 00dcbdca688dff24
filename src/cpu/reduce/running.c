// Running sums and products. Each line is taken in order, and its total kept in 64 bits.
#include "cpu/reduce/fold.h"
#include "cpu/reduce/strips.h"
#include "ops/check.h"
#include "ops/reduce/reduce.h"

enum { MOST_COLUMNS = 2048 };

static bool running_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return (node->op == &tw_op_cumsum || node->op == &tw_op_cumprod) &&
         tw_type_in(node->in[0]->type, TW_TYPE(F32) | TW_TYPE(F64) | TW_INDICES);
}

// The axis may change from run to run.
static tw_strips strips_of(const tw_step *step) {
  tw_strips s = tw_strips_along(&step->node.in[0]->shape, tw_int_at(step->node.in[1], 0));
  s.most = s.inner == 1                    ? 4096 / tw_max(s.length, 1) + 1
           : tw_pool_size(step->pool) == 1 ? MOST_COLUMNS
                                           : MOST_COLUMNS / 8;
  return s;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
#define RUN_ALONG(element, total)                                                                  \
  for (size_t row = 0; row < rows; row++) {                                                        \
    const element *from = (const element *)in + row * r.length;                                    \
    element *to = (element *)out + row * r.length;                                                 \
    total so_far = r.fold.kind == TW_FOLD_PRODUCT;                                                 \
    if (r.exclusive) *to = (element)so_far;                                                        \
    const ptrdiff_t lag = r.exclusive * r.stride, end = (ptrdiff_t)r.length * r.stride - lag;      \
    if (r.fold.kind == TW_FOLD_SUM)                                                                \
      for (ptrdiff_t i = 0; i != end; i += r.stride) to[i + lag] = (element)(so_far += from[i]);   \
    else                                                                                           \
      for (ptrdiff_t i = 0; i != end; i += r.stride) to[i + lag] = (element)(so_far *= from[i]);   \
  }
// NOLINTEND(bugprone-macro-parentheses)

static void run_along_rows(const tw_running r, const void *in, size_t rows, void *out) {
  switch (r.fold.type) {
  case TWITE_F32: RUN_ALONG(float, double) break;
  case TWITE_F64: RUN_ALONG(double, double) break;
  case TWITE_I32: RUN_ALONG(uint32_t, uint32_t) break;
  default: RUN_ALONG(uint64_t, uint64_t)
  }
}

static bool sums_in_vectors(const tw_step *step, const tw_running *r) {
  return r->fold.type == TWITE_F32 && r->fold.kind == TW_FOLD_SUM && !r->exclusive &&
         r->stride == 1 && r->length >= step->isa->lanes;
}

static void running_range(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  const tw_node *node = &step->node;
  const tw_cumsum_attrs *attrs = node->attrs;
  const tw_strips s = strips_of(step);
  const tw_running running = {
      .fold = {node->in[0]->type, node->op == &tw_op_cumsum ? TW_FOLD_SUM : TW_FOLD_PRODUCT},
      .exclusive = attrs->exclusive,
      .length = s.length,
      .stride = attrs->reverse ? -(ptrdiff_t)s.inner : (ptrdiff_t)s.inner};
  _Alignas(TW_ALIGNMENT) tw_total totals[MOST_COLUMNS];
  for (size_t index = first; index < end; index++) {
    const tw_strip strip = tw_strip_at(&s, index);
    const size_t at = (strip.start + (attrs->reverse ? (s.length - 1) * s.inner : 0)) *
                      tw_type_size(running.fold.type);
    const char *in = (const char *)node->in[0]->data + at;
    char *out = (char *)node->out[0]->data + at;
    if (s.inner == 1 && sums_in_vectors(step, &running))
      step->isa->fold->sum_along_rows((const float *)in, strip.width, s.length, (float *)out);
    else if (s.inner == 1)
      run_along_rows(running, in, strip.width, out);
    else
      step->isa->fold->run_down_columns(&running, in, strip.width, totals, out);
  }
}

static twite_status running_compute(const tw_step *step, twite_error *error) {
  int axis;
  TW_TRY(tw_axis(tw_int_at(step->node.in[1], 0), step->node.in[0]->shape.rank, &axis, error));
  const tw_strips s = strips_of(step);
  tw_share_range(step, tw_strip_count(&s), tw_elements(step->node.in[0]), running_range);
  return TWITE_OK;
}

const tw_kernel tw_kernel_running = {
    .name = "running", .accepts = running_accepts, .compute = running_compute};
