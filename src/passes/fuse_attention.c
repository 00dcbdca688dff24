// A matrix product, a softmax along its rows and another product become attention, with the scales
// and masks that lie between them.
#include "passes/rewrite.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/elementwise/unary.h"
#include "ops/linear/matmul.h"
#include "ops/move/reshape.h"
#include "ops/reduce/softmax.h"
#include "ops/sequence/attention.h"

typedef struct pattern {
  tw_tensor *operands[3], *added;
  const tw_node *choice; // A Select between the scores and a number that swamps any score.
  size_t scores_side;    // Which of its inputs the scores are.
  tw_attention_attrs attrs;
} pattern;

static bool is_bare_product(const tw_node *node) {
  if (!node || node->op != &tw_op_matmul) return false;
  const tw_matmul_attrs *attrs = node->attrs;
  return attrs->rows == TW_MATMUL_BATCHED && !attrs->transpose_data && !node->in[TW_BIAS] &&
         !tw_is_clamped(node) && node->in[TW_DATA]->type == TWITE_F32 &&
         node->in[TW_WEIGHTS]->type == TWITE_F32;
}

static bool transposes_weights(const tw_node *matmul) {
  return ((const tw_matmul_attrs *)matmul->attrs)->transpose_weights;
}

// PyTorch replaces each NaN weight by 0, for the sake of a wholly masked row. Attention can too.
static const tw_node *softmax_behind(const tw_tensor *weights) {
  const tw_node *guard = tw_sole_source(weights, &tw_op_select);
  if (!guard) return tw_sole_source(weights, &tw_op_softmax);
  const tw_node *test = tw_sole_source(guard->in[0], &tw_op_not_equal);
  const tw_tensor *raw = guard->in[2];
  double zero;
  const bool is_guard = test && test->in[0] == raw && test->in[1] == raw && raw->uses == 3 &&
                        tw_is_number(guard->in[1], raw, &zero) && zero == 0;
  return is_guard ? tw_source_of(raw, &tw_op_softmax) : NULL;
}

static bool swamps(const tw_tensor *t) {
  return tw_is_constant(t) && tw_elements(t) == 1 && tw_float_at(t, 0) <= TW_SWAMPING;
}

static bool find_product(pattern *p, tw_tensor *scores) {
  p->choice = tw_sole_source(scores, &tw_op_select);
  if (p->choice) {
    p->scores_side = swamps(p->choice->in[2]) ? 1 : 2;
    if (!swamps(p->choice->in[3 - p->scores_side])) return false;
    scores = p->choice->in[p->scores_side];
  }
  double scale = 1;
  const tw_node *product = tw_sole_source(tw_unscaled(scores, &scale), &tw_op_matmul);
  if (!is_bare_product(product)) return false;
  p->operands[TW_QUERY] = tw_unscaled(product->in[TW_DATA], &scale);
  p->operands[TW_KEY] = tw_unscaled(product->in[TW_WEIGHTS], &scale);
  p->attrs.order[TW_KEY] = transposes_weights(product) ? TW_HEADS_FIRST : TW_TOKENS_LAST;
  p->attrs.scale = fabs(scale) < 1e30 ? (float)scale : 0;
  return isnormal(p->attrs.scale);
}

static bool find_scores(pattern *p, tw_tensor *scores) {
  const tw_node *sum = scores->uses == 1 ? tw_source_of(scores, &tw_op_add) : NULL;
  for (size_t side = 0; sum && side < 2; side++) {
    p->added = sum->in[1 - side];
    if (find_product(p, sum->in[side])) return true;
  }
  return !sum && find_product(p, scores);
}

// Gives the operands' rank, or 0.
static int find_pattern(pattern *p, const tw_node *node) {
  if (!is_bare_product(node) || transposes_weights(node)) return 0;
  const tw_node *softmax = softmax_behind(node->in[TW_DATA]);
  const int rank = tw_known_rank(node->out[0]);
  if (!softmax || (rank != 3 && rank != 4) || tw_known_rank(softmax->in[0]) != rank) return 0;
  const tw_softmax_attrs *attrs = softmax->attrs;
  if (attrs->beta != 1 || (attrs->axis != -1 && attrs->axis != rank - 1)) return 0;
  p->attrs.is_bare = node->in[TW_DATA]->producer == softmax;
  p->attrs.hides_nan = !p->attrs.is_bare;
  p->operands[TW_VALUE] = node->in[TW_WEIGHTS];
  if (!find_scores(p, softmax->in[0])) return 0;
  for (size_t i = 0; i < TW_LENGTH(p->operands); i++)
    if (tw_known_rank(p->operands[i]) != rank) return 0;
  return rank;
}

static tw_tensor *make_mask(tw_sweep *s, const pattern *p) {
  if (!p->choice) return p->added;
  tw_tensor *in[3] = {p->choice->in[0], p->choice->in[1], p->choice->in[2]};
  in[p->scores_side] =
      tw_sweep_need(s, tw_graph_add_constant(s->graph, TWITE_F32, &(tw_shape){0}, NULL));
  tw_tensor *mask =
      tw_sweep_add(s, (tw_node){&tw_op_select, .in = in, .in_count = 3,
                                TW_OUT(tw_graph_add_like(s->graph, *p->choice->out))});
  return p->added ? tw_sweep_add(s, (tw_node){&tw_op_add, TW_IN(mask, p->added)}) : mask;
}

static tw_tensor *make_kept(tw_sweep *s, const pattern *p) {
  if (!p->choice) return NULL;
  tw_tensor *condition = p->choice->in[0];
  return p->scores_side == 1 ? condition : tw_sweep_add(s, (tw_node){&tw_op_not, TW_IN(condition)});
}

static void visit(tw_sweep *s) {
  pattern p = {0};
  const int rank = find_pattern(&p, s->node);
  if (!rank) return;
  tw_tensor *in[] = {p.operands[0], p.operands[1], p.operands[2],
                     make_mask(s, &p), [TW_KEPT] = make_kept(s, &p)};
  tw_node with = {.op = &tw_op_attention,
                  .attrs = &p.attrs,
                  .in = in,
                  .in_count = p.choice ? TW_LENGTH(in) : TW_MASK + 1};
  tw_tensor *squeeze[2] = {NULL, rank == 3 ? tw_sweep_ints(s, (const int[]){0}, 1) : NULL};
  if (rank == 3) {
    for (size_t i = 0; i < TW_MASK; i++) {
      in[i] = tw_sweep_add(s, (tw_node){&tw_op_unsqueeze, TW_IN(in[i], squeeze[1])});
      if (in[i]) in[i]->free_rank = true;
    }
    squeeze[0] = tw_sweep_add(s, with);
    if (squeeze[0]) squeeze[0]->free_rank = true;
    with = (tw_node){&tw_op_squeeze, .in = squeeze, .in_count = 2};
  }
  if (!s->status) tw_sweep_try(s, tw_replace(s->graph, s->node, with, s->error));
}

twite_status tw_fuse_attention(tw_graph *graph, twite_error *error) {
  return tw_sweep_graph(graph, visit, NULL, error);
}
