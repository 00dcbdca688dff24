// Turns each node into steps, and gives the lowerings their means.
#include "generator.h"

#include "ops/control/control.h"
#include "ops/elementwise/convert.h"
#include "ops/elementwise/lookup.h"
#include "ops/linear/matmul.h"
#include "ops/move/concat.h"
#include "ops/move/gather.h"
#include "ops/move/pad.h"
#include "ops/reduce/norm.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/softmax.h"
#include "ops/reduce/top_k.h"
#include "ops/sequence/recurrent.h"
#include "ops/spatial/conv.h"
#include "ops/spatial/pool.h"
#include "ops/spatial/resize.h"
#include "ops/verify.h"

#include <inttypes.h>

enum { MOST_STEPS = 1 << 13 };

static const struct {
  cg_lowering *lower;
  const tw_op *ops[6];
} lowerings[] = {
    {cg_lower_product, {&tw_op_conv, &tw_op_conv_transpose, &tw_op_matmul}},
    {cg_lower_pool, {&tw_op_average_pool, &tw_op_max_pool}},
    {cg_lower_reduction,
     {&tw_op_reduce_mean, &tw_op_reduce_sum, &tw_op_reduce_prod, &tw_op_reduce_max,
      &tw_op_reduce_min}},
    {cg_lower_softmax, {&tw_op_softmax, &tw_op_log_softmax}},
    {cg_lower_extreme, {&tw_op_arg_max, &tw_op_arg_min}},
    {cg_lower_conversion, {&tw_op_lookup, &tw_op_quantize, &tw_op_dequantize, &tw_op_cast}},
    {cg_lower_recurrent, {&tw_op_rnn, &tw_op_gru, &tw_op_lstm, &tw_op_svdf}},
    {cg_lower_parts, {&tw_op_concat, &tw_op_split}},
    {cg_lower_norm, {&tw_op_layer_norm, &tw_op_rms_norm, &tw_op_l2_norm}},
    {cg_lower_resize, {&tw_op_resize}},
    {cg_lower_pad, {&tw_op_pad}},
    {cg_lower_gather, {&tw_op_gather}},
    {cg_lower_variable, {&tw_op_read_variable, &tw_op_assign_variable}},
};

static const char *lower_view(cg *g, const tw_node *node) {
  if (tw_is_constant(node->in[0]))
    cg_copy_or_clear(g, node, node->in[0], node->out[0]);
  else
    g->buffer_of[node->out[0]->id] = cg_buffer_of(g, node->in[0]);
  return NULL;
}

static cg_lowering *lowering_of(const tw_op *op) {
  for (size_t row = 0; row < TW_LENGTH(lowerings); row++)
    for (const tw_op *const *listed = lowerings[row].ops; *listed; listed++)
      if (*listed == op) return lowerings[row].lower;
  if (op->flags & TW_OP_VIEW) return lower_view;
  if (op->flags & TW_OP_MOVES) return cg_lower_mover;
  if (cg_knows_pointwise(op, 1)) return cg_lower_unary;
  return cg_knows_pointwise(op, 2) ? cg_lower_binary : NULL;
}

bool cg_knows(const tw_op *op) { return lowering_of(op); }

const char *cg_type(twite_type type) {
  switch (type) {
  case TWITE_I8: return "MC_INT8";
  case TWITE_U8: return "MC_UINT8";
  case TWITE_I16: return "MC_INT16";
  case TWITE_I32: return "MC_INT32";
  case TWITE_I64: return "MC_INT64";
  case TWITE_F32: return "MC_FLOAT32";
  default: return NULL;
  }
}

static const char *check_tensor(cg *g, const tw_tensor *tensor) {
  if (!tensor) return NULL;
  g->has_floats |= tensor->type == TWITE_F32;
  if (!cg_type(tensor->type))
    return cg_format(g, "it has %s values", twite_type_name(tensor->type));
  return tensor->quant.count > 1 && !tw_is_constant(tensor) ? "its data has several scales" : NULL;
}

static void lower_node(cg *g, const tw_node *node) {
  const bool is_idle = node->op == &tw_op_cast && node->in[0]->type == node->out[0]->type;
  cg_lowering *lower = is_idle ? lower_view : lowering_of(node->op);
  const char *reason = NULL;
  for (size_t i = 0; lower && !reason && i < node->in_count + node->out_count; i++)
    if (i != TW_WEIGHTS || lower != cg_lower_product)
      reason = check_tensor(g, i < node->in_count ? node->in[i] : node->out[i - node->in_count]);
  if (lower && !reason && (!node->out_count || tw_node_has_work(node))) reason = lower(g, node);
  if (!lower || reason) cg_refuse(g, node, reason);
  for (size_t i = 0; i < node->in_count; i++) // From here on, only the uses to come count.
    if (node->in[i]) node->in[i]->uses--;
}

static cg_buffer *end_buffer(cg *g, const char *what, const tw_tensor *tensor, const char *name) {
  const char *reason = tensor->free_rank ? NULL : check_tensor(g, tensor);
  if (reason)
    CG_APPEND(g, cg_refusal, g->refusals, g->refusal_count,
              (cg_refusal){cg_format(g, "%s \"%.200s\": %s", what, name, reason), 0});
  cg_buffer *buffer = cg_buffer_of(g, tensor);
  if (!reason && tw_is_constant(tensor) && !buffer->is_output)
    cg_copy_or_clear(g, NULL, tensor, tensor);
  buffer->is_used = true;
  return buffer;
}

void cg_lower(cg *g) {
  const tw_graph *graph = g->graph;
  g->buffer_of = CG_NEW(g, cg_buffer *, graph->tensor_count);
  for (size_t i = 0; i < graph->input_count; i++)
    end_buffer(g, "input", graph->inputs[i], g->ends[i].name)->is_input = true;
  for (size_t n = 0; n < graph->node_count; n++) lower_node(g, graph->nodes[n]);
  for (size_t i = 0; i < graph->output_count; i++) {
    const char *name = g->ends[graph->input_count + i].name;
    end_buffer(g, "output", graph->outputs[i], name)->is_output = true;
  }
  for (size_t i = 0; i < g->buffer_count; i++)
    if (g->buffers[i]->is_output) g->buffers[i]->last = g->step_count;
}

cg_operand cg_temporary(cg *g, size_t bytes) {
  if (bytes > CG_MOST_BYTES)
    cg_fail(g, TWITE_LIMIT, "a tensor is over the limit of %d bytes", CG_MOST_BYTES);
  cg_buffer *buffer = CG_NEW(g, cg_buffer, 1);
  buffer->bytes = bytes;
  CG_APPEND(g, cg_buffer *, g->buffers, g->buffer_count, buffer);
  return (cg_operand){.buffer = buffer, .bytes = bytes};
}

cg_buffer *cg_buffer_of(cg *g, const tw_tensor *tensor) {
  cg_buffer **buffer = &g->buffer_of[tensor->id];
  if (!*buffer) *buffer = cg_temporary(g, tensor->free_rank ? 0 : tw_bytes(tensor)).buffer;
  return *buffer;
}

cg_operand cg_tensor(cg *g, const tw_tensor *tensor) {
  cg_operand operand = {.bytes = tw_bytes(tensor)};
  if (tw_is_constant(tensor))
    operand.constant = cg_array(g, "values", tensor->type, tensor->data, tw_elements(tensor));
  else
    operand.buffer = cg_buffer_of(g, tensor);
  return operand;
}

cg_step *cg_add_step(cg *g, const tw_node *node, const char *type, const char *kernel) {
  if (g->step_count == MOST_STEPS)
    cg_fail(g, TWITE_LIMIT, "as C it is over the limit of %d steps", MOST_STEPS);
  cg_step *step = CG_NEW(g, cg_step, 1);
  *step = (cg_step){.node = node, .type = type, .kernel = kernel, .prefix = ""};
  step->scratch.first = step->scratch.last = g->step_count;
  CG_APPEND(g, cg_step *, g->steps, g->step_count, step);
  return step;
}

void cg_reads(cg *g, cg_step *step, const char *field, cg_operand operand, size_t rows) {
  operand.field = field;
  operand.rows = rows;
  step->operands[step->operand_count++] = operand;
  cg_buffer *buffer = operand.buffer;
  if (!buffer) return;
  buffer->last = g->step_count - 1;
  if (!buffer->is_used) buffer->first = buffer->last;
  buffer->is_used = true;
}

void cg_writes(cg *g, cg_step *step, const char *field, cg_operand operand, size_t rows) {
  operand.is_written = true;
  cg_reads(g, step, field, operand, rows);
}

size_t cg_rows_of(const tw_shape *shape) {
  if (shape->rank < 3) return 1;
  return tw_count_before(shape, shape->rank == 4 && shape->dims[1] == 1 ? 3 : 2);
}

static const char *span_text(cg *g, tw_span s) {
  if (s.size * s.dilation > CG_MOST_BYTES ||
      s.stride * tw_clamp(s.out, s.in, INT32_MAX) > INT32_MAX / 4 || s.before > CG_MOST_BYTES ||
      s.before < -CG_MOST_BYTES)
    cg_fail(g, TWITE_LIMIT, "a window is too large");
  return cg_format(g, "{%d, %d, %d, %d, %d, %d}", (int)s.in, (int)s.out, (int)s.size, (int)s.stride,
                   (int)s.dilation, (int)s.before);
}

void cg_slide(cg *g, cg_step *step, tw_span y, tw_span x) {
  const tw_node *node = step->node;
  if (tw_span_is_plain(&y) && y.in == 1) { // A line's pixels serve as rows.
    const tw_span one = y;
    y = x;
    x = one;
  }
  const bool is_transposed = node->op == &tw_op_conv_transpose;
  const size_t images = node->op == &tw_op_matmul ? 1 : (size_t)node->out[0]->shape.dims[0];
  step->window = y;
  step->rows = images * (size_t)(is_transposed ? y.in : y.out);
  if (is_transposed) // Any row may read the whole image.
    step->window = (tw_span){.in = y.out, .out = y.in, .size = y.out, .stride = 0, .dilation = 1};
  cg_reads(g, step, "in", cg_tensor(g, node->in[0]), images * (size_t)step->window.in);
  cg_writes(g, step, "out", cg_tensor(g, node->out[0]), step->rows);
  cg_set(g, step, "%s.y = %s, %s.x = %s", step->prefix, span_text(g, y), step->prefix,
         span_text(g, x));
}

const char *cg_factor(cg *g, tw_factor factor) {
  return cg_format(g, "{%" PRId32 ", %" PRId32 "}", factor.multiplier, factor.shift);
}

const char *cg_result(cg *g, const tw_tensor *tensor, tw_range clamp) {
  const tw_int_range range = tw_quantized_range(tensor, clamp);
  return cg_format(g, "{%s, %" PRId32 ", %" PRId32 ", %" PRId32 "}", cg_type(tensor->type),
                   tw_zero_point(tensor), range.low, range.high);
}

int cg_merge_axes(tw_move_axis *axes, int rank) {
  int kept = 0;
  for (int i = 0; i < rank; i++) {
    const tw_move_axis axis = axes[i];
    if (axis.count == 1) continue;
    tw_move_axis *outer = &axes[kept ? kept - 1 : 0];
    if (kept && outer->from == axis.from * axis.count && outer->to == axis.to * axis.count)
      *outer = (tw_move_axis){outer->count * axis.count, axis.from, axis.to};
    else
      axes[kept++] = axis;
  }
  if (!kept) axes[kept++] = (tw_move_axis){1, 0, 0};
  return kept;
}

const char *cg_loops(cg *g, const tw_move_axis *axes, int rank) {
  cg_text list = {0};
  int64_t lines = 1;
  for (int i = 0; i < rank; i++) {
    cg_print(g, &list, "%s{%d, {%d, %d}}", i ? ", " : "", (int)axes[i].count, (int)axes[i].from,
             (int)axes[i].to);
    if (i + 1 < rank) lines *= axes[i].count;
  }
  return cg_format(g, "{%d, %d, (const mc_axis[]){%s}}", rank, (int)lines, list.bytes);
}
