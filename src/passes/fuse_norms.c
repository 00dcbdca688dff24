// x / √(mean(x²) + epsilon) over the last axes becomes an RMS norm, or a layer norm if x has had
// its mean taken away. A constant gain and offset after either then join it.
#include "passes/rewrite.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/reduce/norm.h"
#include "ops/reduce/reduce.h"

// If the tensor is a mean over the last `*axes` axes, which it keeps: of what.
static tw_tensor *averaged(const tw_tensor *tensor, int *axes) {
  const tw_node *mean = tw_source_of(tensor, &tw_op_reduce_mean);
  if (!mean || !((const tw_reduce_attrs *)mean->attrs)->keep_dims) return NULL;
  const int rank = tw_known_rank(mean->in[0]);
  unsigned set;
  if (rank < 1 || !tw_constant_axes(mean->in[1], rank, &set) || !set) return NULL;
  *axes = __builtin_popcount(set);
  return set >> (rank - *axes) == (1U << *axes) - 1 ? mean->in[0] : NULL;
}

// Of x − mean(x), x.
static tw_tensor *uncentred(const tw_tensor *tensor, int axes) {
  const tw_node *sub = tw_source_of(tensor, &tw_op_sub);
  int own_axes = 0;
  return sub && averaged(sub->in[1], &own_axes) == sub->in[0] && own_axes == axes ? *sub->in : NULL;
}

static tw_tensor *squared(const tw_tensor *tensor) {
  const tw_node *square = tw_source_of(tensor, &tw_op_square);
  const tw_node *mul = tw_source_of(tensor, &tw_op_mul);
  if (square) return square->in[0];
  return mul && mul->in[0] == mul->in[1] ? mul->in[0] : NULL;
}

// Of √y, or of 1 / √y, y.
static tw_tensor *under_root(const tw_tensor *tensor, bool is_inverse) {
  const tw_node *root = tw_source_of(tensor, is_inverse ? &tw_op_rsqrt : &tw_op_sqrt);
  if (root) return root->in[0];
  const tw_node *div = is_inverse ? tw_source_of(tensor, &tw_op_div) : NULL;
  double top;
  if (!div || !tw_is_number(div->in[0], div->in[1], &top) || top != 1) return NULL;
  root = tw_source_of(div->in[1], &tw_op_sqrt);
  return root ? root->in[0] : NULL;
}

static twite_status fuse_division(tw_graph *graph, tw_node *node, size_t side, twite_error *error) {
  const tw_tensor *sum = under_root(node->in[1 - side], node->op == &tw_op_mul);
  double epsilon = 0;
  int axes = 0;
  const tw_tensor *mean = sum ? tw_beside_number(tw_source_of(sum, &tw_op_add), &epsilon) : NULL;
  const tw_tensor *squares = mean ? averaged(mean, &axes) : NULL;
  const tw_tensor *measured = squares ? squared(squares) : NULL;
  if (!measured) return TWITE_OK;
  tw_tensor *x = node->in[side], *whole = uncentred(x, axes);
  if (measured != x && (!whole || uncentred(measured, axes) != whole)) return TWITE_OK;
  const tw_norm_attrs attrs = {-axes, (float)epsilon};
  const tw_op *op = whole ? &tw_op_layer_norm : &tw_op_rms_norm;
  return tw_replace(graph, node, (tw_node){op, &attrs, TW_IN(whole ? whole : x)}, error);
}

// One that lies along the normalised axes alone, and whose extents are those of the data.
static bool suits_norm(const tw_node *norm, const tw_tensor *constant) {
  const tw_shape *shape = &constant->shape, *data = &norm->in[0]->shape;
  const int given = ((const tw_norm_attrs *)norm->attrs)->axis;
  const int axes = given < 0 ? -given : data->rank - given;
  if (!tw_is_constant(constant) || shape->rank > tw_known_rank(norm->in[0])) return false;
  for (int back = 1; back <= shape->rank; back++)
    if (shape->dims[shape->rank - back] != (back <= axes ? data->dims[data->rank - back] : 1))
      return false;
  return true;
}

static void join_norm(tw_node *node, size_t side) {
  tw_node *norm = tw_source_of(node->in[side], &tw_op_layer_norm);
  if (!norm) norm = tw_source_of(node->in[side], &tw_op_rms_norm);
  const size_t place = node->op == &tw_op_mul ? 1 : 2;
  if (!norm || node->in[side]->uses != 1 || norm->in[place] || norm->in[2] ||
      !suits_norm(norm, node->in[1 - side]))
    return;
  tw_set_input(norm, place, node->in[1 - side]);
  tw_absorb(norm, node);
}

twite_status tw_fuse_norms(tw_graph *graph, twite_error *error) {
  for (size_t n = 0; n < graph->node_count; n++) {
    tw_node *node = graph->nodes[n];
    for (size_t side = 0; side < 2 && node->out_count && node->out[0]->type == TWITE_F32; side++) {
      if (node->op == &tw_op_mul || (node->op == &tw_op_div && side == 0))
        TW_TRY(fuse_division(graph, node, side, error));
      if (node->op == &tw_op_mul || node->op == &tw_op_add) join_norm(node, side);
    }
  }
  return TWITE_OK;
}
