// Recurrent layers. The factors of integer ones are worked out in float, as ops/sequence does.
#include "generator.h"

#include "ops/sequence/recurrent.h"

#include <inttypes.h>

static const char *function_for(const tw_cell_attrs *attrs, tw_cell_role role) {
  static const char *const names[] = {
      [TW_LINEAR] = "mc_linear", [TW_RELU] = "mc_relu", [TW_RELU_1] = "mc_relu_1",
      [TW_RELU_6] = "mc_relu_6", [TW_TANH] = "tanhf",   [TW_LOGISTIC] = "mc_logistic"};
  const tw_activation usual = role == TW_FOR_GATES ? TW_LOGISTIC : attrs->activation;
  const tw_activation kind = attrs->has_functions ? attrs->functions[role].kind : usual;
  return (size_t)kind < TW_LENGTH(names) ? names[kind] : NULL;
}

static const char *check_form(const tw_cell *cell) {
  const tw_node *node = cell->node;
  const bool is_real = tw_is_float(node->in[TW_CELL_X]);
  const tw_tensor *lengths = node->in[TW_CELL_LENGTHS];
  if (node->in[TW_CELL_AUX]) return "it has a second sequence";
  for (size_t slot = TW_CELL_WEIGHTS; slot < TW_CELL_INPUTS; slot++) {
    const tw_tensor *in = node->in[slot];
    if (!in) continue;
    if (!tw_is_constant(in)) return "its weights or lengths are not constant";
    if (slot == TW_CELL_LENGTHS) continue;
    if (slot >= TW_CELL_NORM) return "it has a layer norm";
    if (is_real && !tw_is_float(in)) return "it is quantised with dynamic range";
    if (slot <= TW_CELL_PROJECTION && in->shape.rank != 2) return "it has diagonal weights";
  }
  for (size_t i = 0; lengths && i < cell->batch; i++)
    if (tw_int_at(lengths, i) < (int64_t)cell->steps) return "its sequences have different lengths";
  for (int role = 0; is_real && role < TW_ROLES; role++)
    if (!function_for(cell->attrs, (tw_cell_role)role)) return "it has a rare activation";
  return cell->attrs->sum_clip > 0 ? "it clips its sums" : NULL;
}

static const char *array_at(cg *g, const tw_node *node, size_t slot) {
  return node->in[slot] ? cg_tensor(g, node->in[slot]).constant : "NULL";
}

static const char *factor_of(cg *g, float real) { return cg_factor(g, tw_factor_of(real)); }

// A clip is truncated to a stored value, and takes no account of the zero point.
static const char *clipped(cg *g, const tw_tensor *tensor, int32_t zero, float clip) {
  const int max = (int)tw_type_max(tensor->type);
  const int limit = clip > 0 ? (int)fminf(clip / tw_scale(tensor), (float)max) : 0;
  return cg_format(g, "{%s, %" PRId32 ", %d, %d}", cg_type(tensor->type), zero,
                   limit ? -limit : -max - 1, limit ? limit : max);
}

static void set_integer_lstm(cg *g, cg_step *step, const tw_cell *cell) {
  tw_tensor *const *in = cell->node->in, *const *out = cell->node->out;
  const tw_cell_attrs *attrs = cell->attrs;
  const float state = tw_scale(out[TW_CELL_STATE]), q3 = 0x1p-12F;
  const int power = (int)round(log2((double)tw_scale(out[TW_CELL_MEMORY])));
  for (size_t gate = 0; gate < TW_GATES; gate++) {
    const tw_tensor *peephole = in[TW_CELL_PEEPHOLE + gate];
    if (!in[TW_CELL_WEIGHTS + gate]) continue;
    cg_set(g, step, ".gates[%zu].from_input = %s, .gates[%zu].from_state = %s", gate,
           factor_of(g, tw_scale(in[TW_CELL_WEIGHTS + gate]) * tw_scale(in[TW_CELL_X]) / q3), gate,
           factor_of(g, tw_scale(in[TW_CELL_RECURRENT + gate]) * state / q3));
    if (peephole)
      cg_set(g, step, ".gates[%zu].from_memory = %s", gate,
             factor_of(g, ldexpf(tw_scale(peephole), power) / q3));
  }
  if (in[TW_CELL_PROJECTION])
    cg_set(g, step, ".projection.from_input = %s",
           factor_of(g, tw_scale(in[TW_CELL_PROJECTION]) * attrs->hidden_scale / state));
  cg_set(g, step, ".hidden_zero = %" PRId32 ", .memory_whole = %d, .to_hidden = %s",
         attrs->hidden_zero, 15 + power, factor_of(g, (float)(0x1p-30 / attrs->hidden_scale)));
  cg_set(g, step, ".to_state = %s, .to_memory = %s",
         clipped(g, out[0], tw_zero_point(out[TW_CELL_STATE]), attrs->projection_clip),
         clipped(g, out[TW_CELL_MEMORY], 0, attrs->memory_clip));
}

static void set_integer_svdf(cg *g, cg_step *step, const tw_node *node) {
  const tw_tensor *taps = node->in[TW_CELL_RECURRENT], *state = node->out[TW_CELL_STATE];
  cg_set(g, step, ".gates[0].from_input = %s, .gates[0].from_state = %s",
         factor_of(g, tw_scale(node->in[TW_CELL_X]) * tw_scale(node->in[TW_CELL_WEIGHTS]) /
                          tw_scale(state)),
         factor_of(g, tw_scale(state) * tw_scale(taps) / tw_scale(node->out[0])));
  cg_set(g, step, ".to_state = %s, .to_output = %s, .tap_type = %s",
         cg_result(g, state, TW_NO_CLAMP), cg_result(g, node->out[0], TW_NO_CLAMP),
         cg_type(taps->type));
}

static void set_weights(cg *g, cg_step *step, const tw_node *node) {
  for (size_t gate = 0; gate < TW_GATES; gate++) {
    static const struct {
      const char *field;
      size_t slot;
    } members[] = {{"weights", TW_CELL_WEIGHTS},
                   {"recurrent", TW_CELL_RECURRENT},
                   {"biases", TW_CELL_BIAS},
                   {"peephole", TW_CELL_PEEPHOLE}};
    for (size_t i = 0; i < TW_LENGTH(members); i++)
      if (node->in[members[i].slot + gate] && (i < 3 || node->op == &tw_op_lstm))
        cg_set(g, step, ".gates[%zu].%s = %s", gate, members[i].field,
               array_at(g, node, members[i].slot + gate));
  }
  if (node->in[TW_CELL_PROJECTION])
    cg_set(g, step, ".projection.weights = %s, .projection.biases = %s",
           array_at(g, node, TW_CELL_PROJECTION), array_at(g, node, TW_CELL_PROJECTION_BIAS));
  if (node->op == &tw_op_gru)
    cg_set(g, step, ".recurrent_biases = %s", array_at(g, node, TW_CELL_RECURRENT_BIAS));
}

const char *cg_lower_recurrent(cg *g, const tw_node *node) {
  const tw_cell cell = tw_cell_sizes(node);
  const tw_cell_attrs *attrs = cell.attrs;
  const tw_tensor *x = node->in[TW_CELL_X];
  const bool is_lstm = node->op == &tw_op_lstm, is_svdf = node->op == &tw_op_svdf;
  const char *reason = check_form(&cell);
  if (reason) return reason;
  for (size_t slot = TW_CELL_STATE; slot < node->out_count; slot++)
    cg_copy_or_clear(g, node, node->in[slot], node->out[slot]);
  const char *kind = is_lstm ? "lstm" : is_svdf ? "svdf" : node->op == &tw_op_gru ? "gru" : "rnn";
  cg_step *step =
      cg_add_step(g, node, "mc_cell", cg_format(g, "mc_%s%s", kind, tw_is_float(x) ? "" : "_int8"));
  step->scratch.bytes = is_svdf ? 0 : cell.cells * tw_type_size(x->type);
  cg_reads(g, step, "in", cg_tensor(g, x), 0);
  static const char *const results[] = {"out", "state", "memory"};
  for (size_t slot = 0; slot < node->out_count && slot < TW_LENGTH(results); slot++)
    cg_writes(g, step, results[slot], cg_tensor(g, node->out[slot]), 0);
  cg_set(g, step, ".steps = %zu, .batch = %zu, .features = %d, .cells = %zu, .outputs = %zu",
         cell.steps, cell.batch, (int)x->shape.dims[x->shape.rank - 1], cell.cells, cell.outputs);
  cg_set(g, step, ".batch_first = %d, .backward = %d, .resets_first = %d", attrs->batch_first,
         attrs->backward, attrs->resets_first);
  if (is_svdf) cg_set(g, step, ".length = %d", (int)node->in[TW_CELL_RECURRENT]->shape.dims[1]);
  set_weights(g, step, node);
  if (tw_is_float(x)) {
    cg_set(g, step, ".gate_function = %s, .candidate_function = %s, .memory_function = %s",
           function_for(attrs, TW_FOR_GATES), function_for(attrs, TW_FOR_CANDIDATE),
           function_for(attrs, TW_FOR_MEMORY));
    cg_set(g, step, ".memory_limit = %s, .projection_limit = %s",
           cg_float(g, attrs->memory_clip > 0 ? attrs->memory_clip : INFINITY),
           cg_float(g, attrs->projection_clip > 0 ? attrs->projection_clip : INFINITY));
    return NULL;
  }
  cg_set(g, step, ".in_zero = %" PRId32, tw_zero_point(x));
  if (is_svdf)
    set_integer_svdf(g, step, node);
  else
    set_integer_lstm(g, step, &cell);
  return NULL;
}
