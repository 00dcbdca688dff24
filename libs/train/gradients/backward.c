// The backward pass: the forward nodes in reverse, from the loss to the first parameter. Each
// parameter goes to the trainer as soon as its last reader has been passed, which frees its
// gradient.
#include "train/gradients/rules.h"

#include "ops/elementwise/convert.h"
#include "ops/move/move.h"

#include <string.h>

typedef struct tr_pair {
  struct tr_pair *next;
  tw_tensor *a, *b;
} tr_pair;

void tr_refuse(tw_builder *op, const tw_node *node) {
  tw_build_fail(op, TWITE_UNSUPPORTED,
                "%.100s \"%.200s\"%s has no gradient: train only the layers after it", node->origin,
                tw_node_name(node),
                node->out[0]->type == TWITE_F32 ? "" : ", which is not float32,");
}

void tr_give(tw_builder *op, const tw_tensor *to, tw_tensor *gradient) {
  tr_note *note = tr_note_of(op, to);
  gradient = tr_sum_to(op, gradient, &to->shape);
  note->gradient = note->gradient ? ADD(gradient, note->gradient) : gradient;
}

void tr_give_product(tw_builder *op, const tw_tensor *to, tw_tensor *a, tw_tensor *b) {
  tr_pair *pair = tw_build_allocate(op, 1, sizeof *pair);
  if (!pair) return;
  tr_note *note = tr_note_of(op, to);
  *pair = (tr_pair){note->pairs, a, b};
  note->pairs = pair;
}

tw_tensor *tr_gradient_of(tw_builder *op, const tw_tensor *tensor) {
  tr_note *note = tr_note_of(op, tensor);
  size_t count = 0;
  for (const tr_pair *pair = note->pairs; pair; pair = pair->next) count++;
  tw_tensor **parts = count ? tw_build_allocate(op, 2 * count, sizeof(tw_tensor *)) : NULL;
  if (!parts) return note->gradient;
  for (size_t i = 0; note->pairs; note->pairs = note->pairs->next, i++) {
    parts[i] = note->pairs->a;
    parts[count + i] = note->pairs->b;
  }
  tw_tensor *sum =
      tr_outer_product(op, tr_join(op, 0, parts, count), tr_join(op, 0, parts + count, count));
  tr_give(op, tensor, tr_reshape(op, sum, &tensor->shape));
  return note->gradient;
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
    if (note->gradient)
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
    if (!note || !note->parameter || --note->uses_left) continue;
    (void)tr_gradient_of(op, node->in[i]);
    p->ready[p->ready_count++] = node->in[i];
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
