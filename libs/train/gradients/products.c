// The gradients of matrix products and convolutions.
#include "train/gradients/rules.h"

#include "ops/elementwise/convert.h"
#include "ops/linear/matmul.h"
#include "ops/move/rearrange.h"
#include "ops/spatial/conv.h"

static void give_bias(tw_builder *op, const tw_node *node, tw_tensor *dy) {
  const tw_tensor *bias = node->in[TW_BIAS];
  if (!tr_wants(op, bias)) return;
  const int64_t columns = (int64_t)tw_elements(bias);
  tw_tensor *rows = tr_reshape(op, dy, TR_SHAPE((int64_t)tw_elements(dy) / columns, columns));
  tr_give(op, bias, tr_reshape(op, tr_sum_to(op, rows, TR_SHAPE(columns)), &bias->shape));
}

// ---- Matrix products

tw_tensor *tr_outer_product(tw_builder *op, tw_tensor *a, tw_tensor *b) {
  const tw_span one = {.in = 1, .out = 1, .size = 1, .stride = 1, .dilation = 1};
  const tr_window_attrs attrs = {.out = {2, {a->shape.dims[1], b->shape.dims[1]}},
                                 .spans = {one, one, one},
                                 .images = (size_t)a->shape.dims[0],
                                 .groups = 1,
                                 .narrow_channels = (size_t)a->shape.dims[1],
                                 .wide_channels = (size_t)b->shape.dims[1]};
  return TR_WINDOWS(filter_gradient, &attrs, a, b);
}

// The weights are one matrix, and the data is rows.
static void rows_rule(tw_builder *op, const tw_node *node, tw_tensor *dy) {
  tw_tensor *x = node->in[TW_DATA], *w = node->in[TW_WEIGHTS];
  const bool is_turned = ((const tw_matmul_attrs *)node->attrs)->transpose_weights;
  const int64_t depth = w->shape.dims[is_turned], columns = w->shape.dims[!is_turned];
  const int64_t rows = (int64_t)tw_elements(dy) / columns;
  if (tr_wants(op, w)) {
    tw_tensor *sides[] = {tr_reshape(op, tr_recall(op, x), TR_SHAPE(rows, depth)),
                          tr_reshape(op, dy, TR_SHAPE(rows, columns))};
    tr_owe_product(op, w, sides[is_turned], sides[!is_turned]);
  }
  if (!tr_wants(op, x)) return;
  // Each step of a recurrent layer would transpose its weights again.
  tr_note *note = tr_note_of(op, w);
  if (note->is_on_path && w->uses > 2 && !is_turned && !note->transposed)
    note->transposed = tr_transposed_copy(op, w);
  tw_tensor *dx = note->transposed && !is_turned
                      ? tr_matmul(op, dy, false, note->transposed, false)
                      : tr_matmul(op, dy, false, tr_real(op, w), !is_turned);
  tr_give(op, x, tr_reshape(op, dx, &x->shape));
}

// An operand as the matrices that it stands for, as they are stored.
static tw_tensor *as_matrices(tw_builder *op, tw_tensor *x, const tw_matrices *m,
                              bool depth_first) {
  tw_shape shape = m->batch;
  shape.dims[shape.rank++] = (int64_t)(depth_first ? m->depth : m->lines);
  shape.dims[shape.rank++] = (int64_t)(depth_first ? m->lines : m->depth);
  return tr_reshape(op, tr_real(op, x), &shape);
}

static void matmul_rule(tw_builder *op, const tw_node *node, tw_tensor *dy) {
  const tw_matmul_attrs *attrs = node->attrs;
  tw_tensor *x = node->in[TW_DATA], *w = node->in[TW_WEIGHTS];
  if (!tw_elements(dy) || !tw_elements(w)) return;
  give_bias(op, node, dy);
  const bool turns_x = attrs->transpose_data, turns_w = attrs->transpose_weights;
  if (w->shape.rank == 2 && !turns_x) {
    rows_rule(op, node, dy);
    return;
  }
  const tw_matrices data = tw_matmul_data(node), weights = tw_matmul_weights(node);
  tw_tensor *a = as_matrices(op, x, &data, turns_x), *b = as_matrices(op, w, &weights, !turns_w);
  const tw_matrices results = {tw_matmul_batches_of(node).shape, data.lines, weights.lines};
  dy = as_matrices(op, dy, &results, false);
  if (tr_wants(op, w)) {
    tw_tensor *db =
        turns_w ? tr_matmul(op, dy, true, a, turns_x) : tr_matmul(op, a, !turns_x, dy, false);
    tr_give(op, w, tr_reshape(op, tr_sum_to(op, db, &b->shape), &w->shape));
  }
  if (!tr_wants(op, x)) return;
  tw_tensor *da =
      turns_x ? tr_matmul(op, b, turns_w, dy, true) : tr_matmul(op, dy, false, b, !turns_w);
  tr_give(op, x, tr_reshape(op, tr_sum_to(op, da, &a->shape), &x->shape));
}

// ---- Convolutions

// An ordinary convolution from wide images to narrow ones. A transposed one is its reverse.
typedef struct convolution {
  tw_conv_attrs attrs; // With its padding written out.
  tr_window_attrs windows;
  const tw_span *spans; // Those of the window's own axes.
  tw_tensor *filter;
  bool is_depthwise;
} convolution;

static tw_filter_axes reversed(tw_filter_axes axes) {
  return (tw_filter_axes){.out = axes.in, .in = axes.out, .spatial = axes.spatial};
}

static int64_t reach_of(const tw_span *span) { return (span->size - 1) * span->dilation; }

static void describe(tw_builder *op, const tw_node *node, convolution *c) {
  const tw_conv_attrs *given = node->attrs;
  const bool is_transposed = node->op == &tw_op_conv_transpose;
  const tw_shape *in = &node->in[TW_DATA]->shape, *out = &node->out[0]->shape;
  *c = (convolution){
      .attrs = {.window = given->window,
                .filter = is_transposed ? reversed(given->filter) : given->filter,
                .groups = given->groups},
      .windows = {.images = (size_t)in->dims[0],
                  .groups = (size_t)given->groups,
                  .narrow_channels = (size_t)(is_transposed ? in : out)->dims[in->rank - 1],
                  .wide_channels = (size_t)(is_transposed ? out : in)->dims[in->rank - 1]},
      .spans = c->windows.spans + TW_MAX_SPATIAL - given->window.rank,
      .filter = tr_real(op, node->in[TW_WEIGHTS])};
  c->is_depthwise = c->windows.groups > 1 && c->windows.narrow_channels == c->windows.groups &&
                    c->windows.wide_channels == c->windows.groups;
  tw_conv_spans(node, c->windows.spans);
  tw_window *window = &c->attrs.window;
  window->same = false;
  for (int axis = 0; axis < window->rank; axis++) {
    const tw_span *span = &c->spans[axis];
    window->before[axis] = (int32_t)span->before;
    window->after[axis] = (int32_t)tw_clamp(
        tw_span_at(span, span->out - 1, span->size - 1) + 1 - span->in, 0, INT32_MAX);
  }
}

// Where the kernels have each axis of the filter. A depthwise one has its channels last.
static tw_shape kernel_axes(const convolution *c) {
  const tw_filter_axes axes = c->attrs.filter;
  tw_shape places = {c->attrs.window.rank + 2};
  places.dims[c->is_depthwise ? axes.in : axes.out] = 0;
  places.dims[c->is_depthwise ? axes.out : axes.in] = places.rank - 1;
  for (int axis = 0; axis < c->attrs.window.rank; axis++)
    places.dims[axes.spatial + axis] = axis + 1;
  return places;
}

static void filter_rule(tw_builder *op, const tw_node *node, tw_tensor *dy) {
  convolution c;
  describe(op, node, &c);
  tw_tensor *x = tr_recall(op, node->in[TW_DATA]);
  tw_tensor *narrow = node->op == &tw_op_conv ? dy : x, *wide = node->op == &tw_op_conv ? x : dy;
  const tw_shape places = kernel_axes(&c);
  tr_window_attrs attrs = c.windows;
  attrs.out.rank = places.rank;
  for (int axis = 0; axis < places.rank; axis++)
    attrs.out.dims[places.dims[axis]] = c.filter->shape.dims[axis];
  tw_tensor *sums = c.is_depthwise ? TR_WINDOWS(depthwise_gradient, &attrs, narrow, wide)
                                   : TR_WINDOWS(filter_gradient, &attrs, narrow, wide);
  tr_give(op, node->in[TW_WEIGHTS], tr_transpose(op, sums, places.dims));
}

// With a stride of 1, the way back is a convolution by the mirrored filter. If a filter that
// changes is larger than the images, those are mirrored instead.
static tw_tensor *mirrored(tw_builder *op, const convolution *c, tw_tensor *narrow) {
  tw_conv_attrs attrs = c->attrs;
  if (!c->is_depthwise) attrs.filter = reversed(attrs.filter);
  const bool turns_images =
      !tw_is_constant(c->filter) && tw_elements(c->filter) > 3 * tw_elements(narrow);
  int32_t *first = turns_images ? attrs.window.after : attrs.window.before;
  int32_t *last = turns_images ? attrs.window.before : attrs.window.after;
  unsigned axes = 0;
  for (int axis = 0; axis < attrs.window.rank; axis++) {
    const tw_span *span = &c->spans[axis];
    const bool is_point = span->size == 1 && span->before == 0 && !tw_span_overhangs(span);
    attrs.window.stride[axis] = 1;
    first[axis] = (int32_t)(reach_of(span) - span->before);
    last[axis] = is_point ? 0 : (int32_t)(span->in - span->out + span->before);
    axes |= (unsigned)(span->size > 1) << axis;
  }
  if (!axes) return TW_DO_WITH(op, conv, &attrs, narrow, c->filter);
  tw_tensor *list = tr_axes(op, axes << (turns_images ? 1 : attrs.filter.spatial));
  if (!turns_images) return TW_DO_WITH(op, conv, &attrs, narrow, APPLY(reverse, c->filter, list));
  return APPLY(reverse, TW_DO_WITH(op, conv, &attrs, APPLY(reverse, narrow, list), c->filter),
               list);
}

static tw_tensor *widened(tw_builder *op, const convolution *c, tw_tensor *narrow,
                          const tw_shape *wide) {
  int64_t steps[TWITE_MAX_RANK] = {1, 1, 1, 1, 1};
  bool can_mirror = c->windows.groups == 1 || c->is_depthwise;
  for (int axis = 0; axis < c->attrs.window.rank; axis++) {
    const tw_span *span = &c->spans[axis];
    steps[axis + 1] = span->stride;
    can_mirror &= span->stride == 1
                      ? span->before <= reach_of(span) && span->out <= span->in + span->before
                      : span->size == 1 && !tw_span_overhangs(span);
  }
  if (can_mirror) return tr_place(op, mirrored(op, c, narrow), wide, NULL, steps);
  if (c->is_depthwise) {
    const tw_shape places = kernel_axes(c);
    int64_t order[TWITE_MAX_RANK];
    for (int axis = 0; axis < places.rank; axis++) order[places.dims[axis]] = axis;
    tr_window_attrs attrs = c->windows;
    attrs.out = *wide;
    return TR_WINDOWS(spread, &attrs, narrow, tr_transpose(op, c->filter, order));
  }
  tw_conv_attrs attrs = c->attrs;
  attrs.filter = reversed(attrs.filter);
  return TW_DO_WITH(op, conv_transpose, &attrs, narrow, c->filter, NULL,
                    tw_build_vector(op, wide->dims, (size_t)wide->rank));
}

static void conv_rule(tw_builder *op, const tw_node *node, tw_tensor *dy) {
  tw_tensor *x = node->in[TW_DATA];
  convolution c;
  describe(op, node, &c);
  if (op->status || !tw_elements(dy)) return;
  give_bias(op, node, dy);
  if (tr_wants(op, node->in[TW_WEIGHTS])) tr_owe(op, node->in[TW_WEIGHTS], filter_rule, node, dy);
  if (node->op == &tw_op_conv)
    GIVE(x, widened(op, &c, dy, &x->shape));
  else
    GIVE(x, tr_place(op, TW_DO_WITH(op, conv, &c.attrs, dy, c.filter), &x->shape, NULL, NULL));
}

const tr_gradient_rule tr_product_rules[] = {{&tw_op_matmul, matmul_rule},
                                             {&tw_op_conv, conv_rule},
                                             {&tw_op_conv_transpose, conv_rule},
                                             {0}};
