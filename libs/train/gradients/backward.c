// The backward pass: the forward nodes in reverse, from the loss to the first parameter. Each
// parameter goes to the trainer as soon as its last reader has been passed, which frees its
// gradient.
#include "train/gradients/rules.h"

#include "ops/elementwise/convert.h"
#include "ops/move/move.h"

#include <string.h>

// A rule to call, or else the product of `a` and `b`.
typedef struct tr_debt {
  struct tr_debt *next;
  tr_rule_fn *rule;
  const tw_node *node;
  tw_tensor *a, *b;
} tr_debt;

void tr_refuse(tw_builder *op, const tw_node *node) {
  tw_build_fail(op, TWITE_UNSUPPORTED,
                "%.100s \"%.200s\"%s has no gradient: train only the layers after it", node->origin,
                tw_node_name(node),
                node->out[0]->type == TWITE_F32 ? "" : ", which is not float32,");
}

void tr_give(tw_builder *op, const tw_tensor *to, tw_tensor *gradient) {
  tr_note *note = tr_note_of(op, to);
  if (!op->status && !tw_build_is_fixed(gradient))
    tw_build_fail(op, TWITE_UNSUPPORTED,
                  "%.100s \"%.200s\" has a gradient whose shape only a run can tell",
                  op->label->kind, op->label->name);
  gradient = tr_sum_to(op, gradient, &to->shape);
  note->gradient = note->gradient ? ADD(gradient, note->gradient) : gradient;
}

// Whether it may be a parameter's own memory, which an update can change before a debt is paid.
static bool may_show_parameter(tw_builder *op, const tw_tensor *tensor) {
  for (const tw_node *node; (node = tensor->producer); tensor = node->in[0])
    if ((tw_has(node, TW_OP_POINTWISE | TW_OP_PRODUCT) && node->op != &tw_op_cast) ||
        node->op == &tr_op_cell || !node->in_count)
      return false;
  return tensor->id < ((tr_tape *)op)->note_count && tr_note_of(op, tensor)->parameter;
}

static void owe(tw_builder *op, const tw_tensor *to, tr_debt debt, bool is_urgent) {
  tr_debt *kept = tw_build_allocate(op, 1, sizeof *kept);
  if (!kept) return;
  tr_note *note = tr_note_of(op, to);
  debt.next = note->debts;
  *(note->debts = kept) = debt;
  if (is_urgent) (void)tr_gradient_of(op, to);
}

void tr_owe_product(tw_builder *op, const tw_tensor *to, tw_tensor *a, tw_tensor *b) {
  owe(op, to, (tr_debt){.a = a, .b = b}, may_show_parameter(op, a) || may_show_parameter(op, b));
}

void tr_owe(tw_builder *op, const tw_tensor *to, tr_rule_fn *rule, const tw_node *node,
            tw_tensor *dy) {
  owe(op, to, (tr_debt){.rule = rule, .node = node, .a = dy}, may_show_parameter(op, node->in[0]));
}

tw_tensor *tr_gradient_of(tw_builder *op, const tw_tensor *tensor) {
  tr_note *note = tr_note_of(op, tensor);
  size_t most = 0, count = 0;
  for (const tr_debt *debt = note->debts; debt; debt = debt->next) most++;
  tw_tensor **parts = most ? tw_build_allocate(op, 2 * most, sizeof(tw_tensor *)) : NULL;
  for (const tr_debt *debt = note->debts; debt && parts && !op->status; debt = debt->next) {
    if (debt->rule) {
      debt->rule(op, debt->node, debt->a);
      continue;
    }
    parts[count] = debt->a;
    parts[most + count++] = debt->b;
  }
  note->debts = NULL;
  if (!count) return note->gradient;
  tw_tensor *sum =
      tr_outer_product(op, tr_join(op, 0, parts, count), tr_join(op, 0, parts + most, count));
  tr_give(op, tensor, tr_reshape(op, sum, &tensor->shape));
  return note->gradient;
}

tw_tensor *tr_recall(tw_builder *op, tw_tensor *tensor) {
  enum { LARGE = 1 << 14 };
  const tw_node *node = tensor->producer;
  if (!node || tw_elements(tensor) < LARGE || tw_is_clamped(node) || !tr_wants(op, tensor))
    return tensor;
  tr_note *note = tr_note_of(op, tensor);
  if (note->recalled) return note->recalled;
  if (!tw_has(node, TW_OP_POINTWISE) || may_show_parameter(op, node->in[0])) return tensor;
  if (node->op == &tw_op_silu || node->op == &tw_op_hard_swish || node->op == &tw_op_gelu)
    return note->recalled =
               tw_build_apply(op, TWITE_F32, (tw_node){node->op, node->attrs, TW_IN(node->in[0])});
  // A gate, as in squeeze-and-excite. A parameter may have been updated by now.
  bool is_gated = node->op == &tw_op_mul;
  for (size_t i = 0; i < 2 && is_gated; i++)
    is_gated = tr_wants(op, node->in[i]) && !may_show_parameter(op, node->in[i]) &&
               node->in[i]->producer->op != &tw_op_mul;
  return is_gated ? note->recalled = MUL(tr_recall(op, node->in[0]), tr_recall(op, node->in[1]))
                  : tensor;
}

static tr_rule_fn *rule_for(const tw_node *node) {
  static const tr_gradient_rule *const lists[] = {tr_pointwise_rules, tr_product_rules,
                                                  tr_spatial_rules, tr_reduce_rules, tr_move_rules};
  if (node->out[0]->type != TWITE_F32 && node->op != &tw_op_cast) return NULL;
  for (size_t i = 0; i < TW_LENGTH(lists); i++)
    for (const tr_gradient_rule *rule = lists[i]; rule->op; rule++)
      if (rule->op == node->op) return rule->add;
  return tw_mover_of(node) ? tr_selection_rule : NULL;
}

typedef struct pass {
  tr_tape *tape;
  const tw_tensor **ready; // Parameters whose gradients are whole, and not yet handed over.
  size_t ready_count;
} pass;

static void hand_over(pass *p) {
  tw_builder *op = &p->tape->op;
  for (size_t i = 0; i < p->ready_count; i++) {
    const tr_note *note = tr_note_of(op, p->ready[i]);
    const tr_descend_attrs attrs = {p->tape->trainer, note->parameter};
    if (tr_gradient_of(op, p->ready[i]))
      tw_build_add(op, (tw_node){&tr_op_descend, &attrs, TW_IN(note->gradient, note->rows)});
  }
  p->ready_count = 0;
}

static void add_gradients(pass *p, const tw_node *node) {
  tw_builder *op = &p->tape->op;
  bool has_gradient = false;
  for (size_t i = 0; i < node->out_count; i++) has_gradient |= !!tr_gradient_of(op, node->out[i]);
  if (!has_gradient || op->status) return;
  tw_tensor *dy = tr_gradient_of(op, node->out[0]);
  if (tw_is_clamped(node)) dy = tr_slope(op, TR_CLAMP, node->clamp, dy, node->out[0]);
  // No node is fused across an update, so those wait for the end of an epilogue.
  if (!tw_has(node, TW_OP_POINTWISE)) hand_over(p);
  tr_rule_fn *rule = rule_for(node);
  if (!rule) tr_refuse(op, node);
  if (!op->status && rule) rule(op, node, dy);
}

static void visit(pass *p, const tw_node *node) {
  tw_builder *op = &p->tape->op;
  tr_label_as(p->tape, node);
  add_gradients(p, node);
  for (size_t i = 0; i < node->in_count; i++) {
    tr_note *note = node->in[i] ? tr_note_of(op, node->in[i]) : NULL;
    if (note && note->parameter && --note->uses_left == 0) p->ready[p->ready_count++] = node->in[i];
  }
}

void tr_add_backward(tr_tape *tape, tw_tensor *loss) {
  tw_builder *op = &tape->op;
  const size_t count = op->graph->node_count;
  pass p = {tape, tw_build_allocate(op, tape->trainer->parameters.count, sizeof(tw_tensor *))};
  if (!tr_mark_path(tape)) return;
  if (!tr_wants(op, loss))
    tw_build_fail(op, TWITE_UNSUPPORTED, "the output does not vary smoothly with what is trained");
  tw_build_add(op, (tw_node){&tr_op_check, TW_IN(loss)});
  tr_note_of(op, loss)->gradient = tr_broadcast(op, NUMBER(1), &loss->shape);
  for (size_t n = count; n-- > 0 && !op->status;) visit(&p, op->graph->nodes[n]);
  hand_over(&p);
}
