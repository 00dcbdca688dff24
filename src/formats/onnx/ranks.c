// Many builders need an operand's rank. Where only a run can tell it, as after a Squeeze with no
// axes, the operator is built for each rank that suits it, and branches choose among those.
#include "formats/onnx/control.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/move/gather.h"
#include "ops/move/generate.h"
#include "ops/move/reshape.h"

#include <string.h>

// With several such operands the choices multiply, so both are limited.
enum { MOST_UNRANKED = 6, MOST_BUILDS = 1024 };
typedef struct search {
  size_t ranked, builds; // How many inputs have been given a rank, and how often it has been built.
} search;

// NOLINTBEGIN(misc-no-recursion): each level gives one more input its rank.

static tw_tensor *rank_of(tw_builder *op, tw_tensor *x) {
  return TW_DO_AS(op, TWITE_I64, rank, NULL, x);
}

// A view that fails the run unless it has this rank.
static tw_tensor *with_rank(tw_builder *op, tw_tensor *x, int rank) {
  tw_tensor *zero =
      tw_build_require(op, TW_INTS(op, 0), tw_build_by(op, &tw_op_equal, rank_of(op, x), rank),
                       "an operand's rank must suit the operator");
  tw_tensor *shape = TW_DO(op, gather, tw_build_shape(op, x),
                           TW_DO(op, add, tw_build_iota(op, TW_INTS(op, rank)), zero));
  return tw_build_add(
      op, (tw_node){&tw_op_reshape, TW_IN(x, shape), TW_OUT(tw_build_result(op, x->type, rank))});
}

// The same node, with lists of its own.
static tw_builder another(tw_builder *op) {
  const size_t inputs = tw_max(op->in_count, TW_BUILD_OPERANDS);
  tw_tensor **in = tw_build_allocate(op, inputs, sizeof(tw_tensor *));
  tw_tensor **out =
      tw_build_allocate(op, tw_max(op->out_count, TW_BUILD_OPERANDS), sizeof(tw_tensor *));
  tw_builder copy = *op;
  if (!in || !out) return copy;
  copy.in = memcpy(in, op->in, inputs * sizeof(tw_tensor *));
  copy.out = out;
  return copy;
}

static void build(tw_builder *op, search *s);
static void build_for(tw_builder *op, size_t input, unsigned ranks, search *s);

static void build_branches(tw_builder *op, size_t input, unsigned ranks, search *s) {
  unsigned high = ranks;
  for (int i = 0; i < __builtin_popcount(ranks) / 2; i++) high &= high - 1;
  tw_tensor *is_low = tw_build_by(op, &tw_op_less, rank_of(op, op->in[input]), __builtin_ctz(high));
  tw_onnx_scope scopes[2];
  tw_onnx_value *results[2];
  for (size_t b = 0; b < 2; b++) {
    results[b] = tw_build_allocate(op, op->out_count, sizeof(tw_onnx_value));
    tw_builder branch = another(op);
    branch.graph = tw_module_add_graph(op->graph->module);
    if (!branch.graph) tw_build_fail(op, TWITE_NO_MEMORY, "out of memory");
    if (op->status) return;
    scopes[b] = tw_onnx_inner_scope(op, op->scope->message, branch.graph);
    branch.scope = &scopes[b];
    for (size_t i = 0; i < op->in_count; i++)
      if (op->in[i]) branch.in[i] = tw_onnx_captured(&branch, op->in[i]);
    build_for(&branch, input, b ? high : ranks & ~high, s);
    for (size_t i = 0; i < op->out_count; i++) {
      if (tw_onnx_wants(op, i) && !branch.out[i])
        tw_build_fail(&branch, TWITE_UNSUPPORTED, "it has output %zu", i);
      results[b][i].tensor = branch.out[i] ? branch.out[i] : TW_INTS(&branch, 0);
    }
    if (!tw_build_try(op, branch.status)) return;
  }
  tw_onnx_add_branches(op, is_low, scopes, results);
  for (size_t i = 0; i < op->out_count; i++) op->out[i] = results[0][i].tensor;
}

// `ranks` has a bit for each that the input may have.
static void build_for(tw_builder *op, size_t input, unsigned ranks, search *s) {
  if (op->status) return;
  if (ranks & (ranks - 1)) {
    build_branches(op, input, ranks, s);
    return;
  }
  op->in[input] = with_rank(op, op->in[input], __builtin_ctz(ranks));
  s->ranked++;
  build(op, s);
  s->ranked--;
}

// Builds the operator for each rank, only to see which it takes.
static unsigned try_ranks(tw_builder *op, size_t input, search *s) {
  enum { STEPS_FOR_A_TRY = 4096 };
  tw_module *module = op->graph->module;
  const size_t nodes = op->graph->node_count, graphs = module->graph_count;
  unsigned ranks = 0;
  for (int rank = 0;
       rank <= TWITE_MAX_RANK && !op->status && tw_spend(&module->steps_left, STEPS_FOR_A_TRY);
       rank++) {
    tw_builder trial = another(op);
    build_for(&trial, input, 1U << rank, s);
    ranks |= (unsigned)!trial.status << rank;
    if (trial.status == TWITE_NO_MEMORY || s->builds > MOST_BUILDS) op->status = trial.status;
    op->graph->node_count = nodes;
  }
  for (size_t g = graphs; g < module->graph_count; g++)
    if (module->graphs[g] != op->workspace->refused)
      module->graphs[g]->node_count = module->graphs[g]->input_count =
          module->graphs[g]->output_count = 0;
  return ranks;
}

// The input that the builder asked about, or else the first whose rank is unknown.
static size_t unranked_input(const tw_builder *op) {
  size_t found = op->in_count;
  for (size_t i = op->in_count; i-- > 0;) {
    if (op->in[i] == op->workspace->unranked) return i;
    if (op->in[i] && op->in[i]->free_rank) found = i;
  }
  return found;
}

static void build(tw_builder *op, search *s) {
  if (++s->builds > MOST_BUILDS)
    tw_build_fail(op, TWITE_UNSUPPORTED, "only a run can tell the ranks of too many of its inputs");
  if (op->status) return;
  const size_t nodes = op->graph->node_count;
  tw_tensor *given[TW_BUILD_OPERANDS]; // A builder may replace its inputs.
  memcpy(given, op->in, sizeof given);
  op->workspace->unranked = NULL;
  op->out[0] = op->row->build(op);
  if (!op->status || !op->workspace->unranked || s->ranked == MOST_UNRANKED ||
      (op->row->op && op->row->op->flags & TW_OP_EFFECTS))
    return;
  memcpy(op->in, given, sizeof given);
  const size_t input = unranked_input(op);
  if (input == op->in_count) return;
  op->status = TWITE_OK;
  op->graph->node_count = nodes;
  memset(op->out, 0, op->out_count * sizeof(tw_tensor *));
  const unsigned ranks = try_ranks(op, input, s);
  if (ranks)
    build_for(op, input, ranks, s);
  else
    tw_build_fail(op, TWITE_UNSUPPORTED,
                  "only a run can tell the rank of \"%.200s\", and none suits it",
                  op->in[input]->name);
}
// NOLINTEND(misc-no-recursion)

tw_tensor *tw_onnx_build_for_any_rank(tw_builder *op) {
  build(op, &(search){0});
  return op->out[0];
}
