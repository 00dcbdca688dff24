// Some CPUs crawl through a product that meets subnormals, as the weights of a network's dead
// channels often are. Flushing them to zero moves a result by about 1e-38, which is harmless unless
// a later node magnifies it: a logarithm, a division, a comparison, a huge factor. This finds the
// nodes that no such node depends on.
#include "passes/passes.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/convert.h"
#include "ops/elementwise/unary.h"
#include "ops/linear/product.h"
#include "ops/reduce/norm.h"

#include <math.h>

static const float NEGLIGIBLE = 0x1p-100F; // Beside this, a subnormal is lost in rounding.

// Whether the size of every element of a float constant lies from `least` up to `most`.
static bool sizes_are_within(const tw_tensor *tensor, double least, double most) {
  if (!tensor || !tw_is_constant(tensor) || !tensor->data) return false;
  for (size_t i = 0, count = tw_elements(tensor); i < count; i++)
    if (!(fabs(tw_float_at(tensor, i)) >= least && fabs(tw_float_at(tensor, i)) <= most))
      return false;
  return true;
}

static bool is_huge_factor(const tw_tensor *tensor) {
  return tensor && tw_is_constant(tensor) && !sizes_are_within(tensor, 0, TW_HUGE_FACTOR);
}

static bool is_norm(const tw_op *op) {
  return op == &tw_op_layer_norm || op == &tw_op_rms_norm || op == &tw_op_instance_norm;
}

// Whether the node's result is the same for a subnormal operand as for zero.
static bool hides_subnormals(const tw_node *node) {
  const tw_op *op = node->op;
  if (tw_has(node, TW_OP_ABSORBS_TINY | TW_OP_READS_SHAPES)) return true;
  if (op == &tw_op_quantize)
    return node->out[0]->quant.count == 1 && tw_scale(*node->out) > NEGLIGIBLE;
  if (op == &tw_op_add || op == &tw_op_sub)
    return sizes_are_within(node->in[0], NEGLIGIBLE, INFINITY) ||
           sizes_are_within(node->in[1], NEGLIGIBLE, INFINITY);
  return tw_has(node, TW_OP_PRODUCT) && node->in[TW_WEIGHTS] && !node->in[TW_WEIGHTS]->is_huge &&
         sizes_are_within(node->in[TW_BIAS], NEGLIGIBLE, INFINITY);
}

// Whether a tiny change in an operand makes only a tiny change in the result.
static bool is_steady(const tw_node *node) {
  const tw_op *op = node->op;
  if (op == &tw_op_mul) return !is_huge_factor(node->in[0]) && !is_huge_factor(node->in[1]);
  if (op == &tw_op_div) return sizes_are_within(node->in[1], 1 / TW_HUGE_FACTOR, INFINITY);
  if (is_norm(op))
    return ((const tw_norm_attrs *)node->attrs)->epsilon > 1 / TW_HUGE_FACTOR / TW_HUGE_FACTOR &&
           !is_huge_factor(node->in[1]);
  if (tw_has(node, TW_OP_PRODUCT)) return !node->in[TW_WEIGHTS]->is_huge;
  return tw_has(node, TW_OP_STEADY);
}

static void visit(tw_node *node) {
  bool is_magnified = false;
  for (size_t i = 0; i < node->out_count; i++) is_magnified |= node->out[i]->is_magnified;
  const bool hides = hides_subnormals(node), magnifies = !hides && !is_steady(node);
  node->may_flush = !magnifies && (!is_magnified || (hides && node->op->multiplies));
  for (size_t i = 0; i < node->in_count && !hides; i++)
    if (node->in[i]) node->in[i]->is_magnified |= magnifies || is_magnified;
}

void tw_find_flushable_nodes(tw_module *module) {
  for (size_t g = 0; g < module->graph_count; g++) {
    const tw_graph *graph = module->graphs[g];
    bool is_entry = false; // What a caller does with another graph's results is not followed.
    for (size_t s = 0; s < module->signature_count; s++)
      is_entry |= module->signatures[s].graph == graph;
    for (size_t i = 0; i < graph->output_count; i++) graph->outputs[i]->is_magnified = !is_entry;
    for (size_t n = graph->node_count; n-- > 0;) visit(graph->nodes[n]);
  }
}

// Whether a subnormal at this input gives a finite result where zero gives an infinite one.
static bool has_pole_at(const tw_node *node, size_t input) {
  return node->op == &tw_op_log || node->op == &tw_op_rsqrt ||
         (node->op == &tw_op_div && input == 1);
}

// Whether its result can be as tiny as its one computed operand.
static bool hands_on(const tw_node *node) {
  if (tw_has(node, TW_OP_PRODUCT) || hides_subnormals(node) || !is_steady(node)) return false;
  size_t computed = 0;
  for (size_t i = 0; i < node->in_count; i++)
    computed += node->in[i] && !tw_is_constant(node->in[i]);
  return computed == 1;
}

static bool holds_a_subnormal(const tw_tensor *tensor) {
  for (size_t i = 0; tensor->data && i < tw_elements(tensor); i++)
    if (fpclassify((float)tw_float_at(tensor, i)) == FP_SUBNORMAL) return true;
  return false;
}

// Whether it can make a subnormal of ordinary operands, or is given one.
static bool gives_subnormals(const tw_node *node) {
  for (size_t i = 0; i < node->in_count; i++) {
    const tw_tensor *in = node->in[i];
    if (in && (tw_is_constant(in) ? !node->op->multiplies && holds_a_subnormal(in)
                                  : in->needs_subnormals && hands_on(node)))
      return true;
  }
  return tw_has(node, TW_OP_UNDERFLOWS);
}

void tw_find_needed_subnormals(const tw_graph *graph) {
  // Backwards, mark what leads straight to a pole. Forwards, keep the marks that a subnormal
  // reaches.
  for (size_t n = graph->node_count; n-- > 0;) {
    const tw_node *node = graph->nodes[n];
    const bool leads = node->out_count && node->out[0]->needs_subnormals && hands_on(node);
    for (size_t i = 0; i < node->in_count; i++)
      if (node->in[i] && !tw_is_constant(node->in[i]))
        node->in[i]->needs_subnormals |= leads || has_pole_at(node, i);
  }
  for (size_t i = 0; i < graph->input_count; i++) graph->inputs[i]->needs_subnormals = false;
  for (size_t n = 0; n < graph->node_count; n++) {
    const tw_node *node = graph->nodes[n];
    for (size_t i = 0; i < node->out_count; i++)
      if (node->out[i]->needs_subnormals)
        node->out[i]->needs_subnormals = node->out[i]->type == TWITE_F32 && gives_subnormals(node);
  }
}
