// GELU and hard swish, written out as x times a gate, become one node. Exporters order and bracket
// the factors in many ways, so each product is first flattened.
#include "passes/rewrite.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"

enum { MAX_FACTORS = 3, MAX_NODES = 6 };

typedef struct product {
  double number;
  size_t count, nodes; // Too many factors are counted, but not kept.
  tw_tensor *factors[MAX_FACTORS];
} product;

static void add_factor(product *p, tw_tensor *factor, size_t times) {
  for (; times > 0; times--, p->count++)
    if (p->count < MAX_FACTORS) p->factors[p->count] = factor;
}

static void flatten(product *p, tw_tensor *tensor, bool is_root) {
  const tw_node *node = tensor->producer;
  const bool opens =
      node && (is_root || tensor->uses == 1) && !tw_is_clamped(node) && p->nodes++ < MAX_NODES;
  const tw_op *op = opens ? node->op : NULL;
  double number = 0;
  tw_tensor *rest = op == &tw_op_mul || op == &tw_op_div || op == &tw_op_pow
                        ? tw_beside_number(node, &number)
                        : NULL;
  if (rest && op != &tw_op_pow && number != 0) {
    p->number *= op == &tw_op_div ? 1 / number : number;
    flatten(p, rest, false);
  } else if (op == &tw_op_mul) {
    flatten(p, node->in[0], false);
    flatten(p, node->in[1], false);
  } else if (op == &tw_op_square || (rest && number == 3)) {
    add_factor(p, node->in[0], rest ? 3 : 2);
  } else {
    add_factor(p, tensor, 1);
  }
}

static product product_of(tw_tensor *tensor, bool is_root) {
  product p = {.number = 1};
  flatten(&p, tensor, is_root);
  return p;
}

static double as_float16(double number) {
  return twite_f16_to_f32(twite_f32_to_f16((float)number));
}

// A model that was converted to float16 has its factors and divisors rounded to that.
static bool stands_for(double factor, double wanted) {
  return tw_is_near(factor, wanted) || tw_is_near(factor, as_float16(wanted)) ||
         tw_is_near(factor, 1 / as_float16(1 / wanted));
}

// Whether the tensor is number × x^power.
static bool is_term(tw_tensor *tensor, double number, const tw_tensor *x, size_t power) {
  const product p = product_of(tensor, false);
  bool matches = p.count == power && stands_for(p.number, number);
  for (size_t i = 0; matches && i < power; i++) matches = p.factors[i] == x;
  return matches;
}

// Of 1 + y, y.
static tw_tensor *less_one(const tw_tensor *tensor) {
  double number;
  tw_tensor *rest = tw_beside_number(tw_source_of(tensor, &tw_op_add), &number);
  return rest && number == 1 ? rest : NULL;
}

// √(2 / π) × (x + 0.044715 x³), with or without x taken out of the bracket.
static bool is_gelu_cubic(tw_tensor *tensor, const tw_tensor *x) {
  const double cubic = 0.044715;
  const product p = product_of(tensor, false);
  if (!stands_for(p.number, 0.7978845608)) return false;
  const tw_node *sum = p.count == 1 ? tw_source_of(p.factors[0], &tw_op_add) : NULL;
  for (size_t side = 0; side < 2; side++) {
    if (sum && sum->in[side] == x && is_term(sum->in[1 - side], cubic, x, 3)) return true;
    tw_tensor *rest = p.count == 2 && p.factors[side] == x ? less_one(p.factors[1 - side]) : NULL;
    if (rest && is_term(rest, cubic, x, 2)) return true;
  }
  return false;
}

static bool is_gelu(double number, const tw_tensor *x, const tw_tensor *gate,
                    tw_gelu_attrs *attrs) {
  const tw_tensor *curve = less_one(gate);
  if (!curve || !tw_is_near(number, 0.5)) return false;
  const tw_node *by_erf = tw_source_of(curve, &tw_op_erf);
  const tw_node *by_tanh = tw_source_of(curve, &tw_op_tanh);
  attrs->approximate = by_tanh != NULL;
  return by_tanh ? is_gelu_cubic(by_tanh->in[0], x)
                 : by_erf && is_term(by_erf->in[0], 0.7071067812, x, 1);
}

// The gate is x / 6 + 1 / 2 held between 0 and 1, or a multiple of that.
static bool is_hard_swish(double number, const tw_tensor *x, const tw_tensor *gate) {
  const tw_node *sum = gate->producer;
  if (!sum || sum->op != &tw_op_add || sum->clamp.low != 0) return false;
  const double top = sum->clamp.high;
  double offset;
  tw_tensor *ramp = tw_beside_number(sum, &offset);
  return ramp && stands_for(number, 1 / top) && tw_is_near(offset, top / 2) &&
         is_term(ramp, top / 6, x, 1);
}

twite_status tw_fuse_gates(tw_graph *graph, twite_error *error) {
  for (size_t n = 0; n < graph->node_count; n++) {
    tw_node *node = graph->nodes[n];
    if ((node->op != &tw_op_mul && node->op != &tw_op_div) || node->out[0]->type != TWITE_F32)
      continue;
    const product p = product_of(node->out[0], true);
    for (size_t side = 0; p.count == 2 && side < 2; side++) {
      tw_tensor *x = p.factors[side];
      tw_gelu_attrs attrs;
      if (is_gelu(p.number, x, p.factors[1 - side], &attrs))
        TW_TRY(tw_replace(graph, node, (tw_node){&tw_op_gelu, &attrs, TW_IN(x)}, error));
      else if (is_hard_swish(p.number, x, p.factors[1 - side]))
        TW_TRY(tw_replace(graph, node, (tw_node){&tw_op_hard_swish, TW_IN(x)}, error));
    }
  }
  return TWITE_OK;
}
