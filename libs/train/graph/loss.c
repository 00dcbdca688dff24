// The losses, as nodes after the model's output.
#include "train/graph/tape.h"

#include "ops/elementwise/convert.h"
#include "ops/move/generate.h"
#include "ops/move/rearrange.h"
#include "ops/move/reshape.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/softmax.h"
#include "ops/reduce/top_k.h"
#include "passes/rewrite.h"

// The last node that does more than move the output's values, if nothing else needs them.
static tw_node *ending_of(const tw_tensor *output) {
  tw_node *node = output->producer;
  while (node &&
         (tw_has(node, TW_OP_VIEW) || node->op == &tw_op_transpose || node->op == &tw_op_cast))
    node = node->in[0]->uses == 1 ? node->in[0]->producer : NULL;
  return node;
}

static bool is_softmax(const tw_node *node) {
  return node && (node->op == &tw_op_softmax || node->op == &tw_op_log_softmax);
}

// Leaves the logits in the place of what the node made of them.
static void bypass(tw_builder *op, tw_node *node, float factor) {
  tw_tensor *logits = node->in[0];
  const tw_node with = factor == 1 ? (tw_node){&tw_op_identity, TW_IN(logits)}
                                   : (tw_node){&tw_op_mul, TW_IN(logits, NUMBER(factor))};
  if (!op->status) op->status = tw_replace(op->graph, node, with, op->error);
}

// Whether they are equal, but for extents of 1 and for one axis of the output.
static bool matches(const tw_shape *output, int without, const tw_shape *targets) {
  for (int a = 0, b = 0;; a++, b++) {
    while (a < output->rank && (a == without || output->dims[a] == 1)) a++;
    while (b < targets->rank && targets->dims[b] == 1) b++;
    if (a == output->rank || b == targets->rank) return a == output->rank && b == targets->rank;
    if (output->dims[a] != targets->dims[b]) return false;
  }
}

static tw_tensor *misfit(tw_builder *op, const tw_tensor *output, const tw_tensor *targets,
                         const char *wanted) {
  return tw_build_fail(op, TWITE_INVALID,
                       "for an output of %s the targets would be %s %s, but they must be %s",
                       tw_shape_text(&output->shape).text, twite_type_name(targets->type),
                       tw_shape_text(&targets->shape).text, wanted);
}

// The stride that an axis of a Transpose's result had in its input, or 0 if no axis has this one.
static size_t stride_before(const tw_node *transpose, const tw_order *order, size_t stride) {
  const tw_shape *out = &transpose->out[0]->shape;
  for (int axis = 0; axis < out->rank; axis++)
    if (out->dims[axis] > 1 && tw_count_after(out, axis) == stride)
      return tw_count_after(&transpose->in[0]->shape, order->axes[axis]);
  return 0;
}

// Where the axis of a softmax that the model ends in lies in `tensor`, or −1.
static int softmax_axis(const tw_tensor *tensor) {
  const tw_node *ending = ending_of(tensor);
  if (!is_softmax(ending)) return -1;
  const int own = tr_axis(((const tw_softmax_attrs *)ending->attrs)->axis, ending->in[0]);
  int axis = tensor->shape.rank - 1;
  for (; axis >= 0; axis--) { // Each is followed back by its stride.
    size_t stride = tw_count_after(&tensor->shape, axis);
    tw_order order;
    for (const tw_node *node = tensor->producer; node != ending; node = node->in[0]->producer)
      if (tw_order_of(node, &order)) stride = stride_before(node, &order, stride);
    if (stride == tw_count_after(&ending->in[0]->shape, own) &&
        tensor->shape.dims[axis] == ending->in[0]->shape.dims[own])
      break;
  }
  return axis;
}

// That of the model's own softmax, or else the last, or else the second as ONNX's images have it.
static int class_axis(const tw_tensor *output, const tw_tensor *targets) {
  const int own = softmax_axis(output);
  const int axes[] = {own, output->shape.rank - 1, 1};
  for (size_t i = 0; i < TW_LENGTH(axes); i++)
    if (axes[i] >= 0 && axes[i] < output->shape.rank && output->shape.dims[axes[i]] > 1 &&
        matches(&output->shape, targets->type == TWITE_F32 ? -1 : axes[i], &targets->shape))
      return axes[i];
  return -1;
}

static tw_tensor *best_class(tw_builder *op, tw_tensor *scores, int axis) {
  return TW_DO_AS(op, TWITE_I64, arg_max, &(tw_arg_attrs){.keep_dims = true}, scores,
                  tw_build_scalar(op, TWITE_I64, axis));
}

static void cross_entropy(tw_builder *op, tw_tensor *logits, tw_tensor *targets, tr_loss *l) {
  const int axis = class_axis(logits, targets);
  if (axis < 0) {
    misfit(op, logits, targets,
           "integers, one of two or more classes for each answer, or floats of the output's shape");
    return;
  }
  const int64_t classes = logits->shape.dims[axis];
  tw_node *ending = ending_of(logits);
  if (axis == softmax_axis(logits))
    bypass(op, ending, ((const tw_softmax_attrs *)ending->attrs)->beta);
  tw_shape answers = logits->shape;
  answers.dims[axis] = 1;
  tw_tensor *labels;
  if (targets->type == TWITE_F32) {
    targets = tr_reshape(op, targets, &logits->shape);
    labels = best_class(op, targets, axis);
  } else {
    l->classes = (size_t)classes;
    labels = tw_build_cast(op, tr_reshape(op, targets, &answers), TWITE_I64);
    tw_shape along = {logits->shape.rank - axis, {classes, 1, 1, 1, 1, 1, 1, 1}};
    tw_tensor *all = tr_reshape(op, tw_build_iota(op, TW_INTS(op, classes)), &along);
    targets = tw_build_cast(op, APPLY(equal, labels, all), TWITE_F32);
  }
  tw_tensor *logs = TW_DO_WITH(op, log_softmax, (&(tw_softmax_attrs){axis, 1}), logits);
  // A class that the model rules out costs nothing unless it is wanted.
  tw_tensor *costs = SELECT(APPLY(equal, targets, NUMBER(0)), NUMBER(0), MUL(targets, logs));
  l->loss = APPLY(neg, tr_reduce(op, &tw_op_reduce_sum, costs, 1U << axis));
  l->right = APPLY(equal, best_class(op, logits, axis), labels);
}

static void binary_cross_entropy(tw_builder *op, tw_tensor *output, tw_tensor *targets,
                                 tr_loss *l) {
  tw_node *ending = ending_of(output);
  if (ending && ending->op == &tw_op_logistic) {
    bypass(op, ending, 1);
  } else if (ending && ending->op == &tw_op_softmax) { // These are probabilities already.
    tw_tensor *p = tr_clamp(op, output, 1e-30F, 1 - 0x1p-24F);
    output = SUB(APPLY(log, p), APPLY(log1p, APPLY(neg, p)));
  }
  l->loss = SUB(APPLY(softplus, output), MUL(output, targets));
  l->right = APPLY(equal, APPLY(greater, output, NUMBER(0)), APPLY(greater, targets, NUMBER(0.5)));
}

static tw_tensor *weighted_sum(tw_builder *op, tw_tensor *terms, tw_tensor *shares) {
  const int64_t examples = (int64_t)tw_elements(shares);
  tw_tensor *rows =
      tr_reshape(op, terms, TR_SHAPE(examples, (int64_t)tw_elements(terms) / examples));
  return tr_reduce(op, &tw_op_reduce_sum, MUL(rows, tr_reshape(op, shares, TR_SHAPE(examples, 1))),
                   3);
}

tr_loss tr_add_loss(tw_builder *op, twite_loss kind, tw_tensor *output, tw_tensor *targets,
                    tw_tensor *shares) {
  tr_loss l = {0};
  if (!tw_type_in(output->type, TW_FLOATS) && !tw_is_quantized(output))
    tw_build_fail(op, TWITE_UNSUPPORTED,
                  "the output \"%.200s\" is %s, and a loss needs real numbers", output->name,
                  twite_type_name(output->type));
  if (!tw_elements(output)) tw_build_fail(op, TWITE_INVALID, "the output is empty");
  output = tw_build_cast(op, tr_real(op, output), TWITE_F32);
  if (kind != TWITE_CROSS_ENTROPY && !matches(&output->shape, -1, &targets->shape))
    misfit(op, output, targets, "of the output's shape");
  if (op->status) return l;
  tw_graph_link(op->graph);
  if (kind != TWITE_CROSS_ENTROPY)
    targets = tw_build_cast(op, tr_reshape(op, targets, &output->shape), TWITE_F32);
  if (kind == TWITE_CROSS_ENTROPY)
    cross_entropy(op, output, targets, &l);
  else if (kind == TWITE_BINARY_CROSS_ENTROPY)
    binary_cross_entropy(op, output, targets, &l);
  else
    l.loss = APPLY(square, SUB(output, targets));
  if (op->status) return l;
  l.terms = tw_elements(l.loss);
  l.loss = weighted_sum(op, l.loss, shares);
  l.right = l.right ? weighted_sum(op, tw_build_cast(op, l.right, TWITE_F32), shares) : NUMBER(NAN);
  return l;
}
