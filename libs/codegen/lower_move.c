// Operators that move elements, resizing, and variables.
#include "generator.h"

#include "ops/control/control.h"
#include "ops/move/concat.h"
#include "ops/move/gather.h"
#include "ops/move/pad.h"
#include "ops/quantized.h"
#include "ops/spatial/resize.h"

// The move counts in elements of `size` bytes.
static void add_move(cg *g, const tw_node *node, cg_operand in, cg_operand out, size_t size,
                     tw_move move) {
  for (int axis = 0; axis < move.rank; axis++)
    if (move.axes[axis].count <= 0) return;
  const int64_t element = (int64_t)size;
  int64_t run = element;
  int rank = cg_merge_axes(move.axes, move.rank);
  if (move.axes[rank - 1].from == 1 && move.axes[rank - 1].to == 1) {
    run *= move.axes[rank - 1].count;
    rank = cg_merge_axes(move.axes, rank - 1);
  }
  for (int axis = 0; axis < rank; axis++)
    move.axes[axis].from *= element, move.axes[axis].to *= element;
  cg_step *step = cg_add_step(g, node, "mc_move", "mc_copy");
  cg_reads(g, step, "in", in, 0);
  cg_writes(g, step, "out", out, 0);
  cg_set(g, step, ".from = %d, .to = %d, .size = %d", (int)(move.from * element),
         (int)(move.to * element), (int)run);
  cg_set(g, step, ".loops = %s", cg_loops(g, move.axes, rank));
}

// One element, of zero bits or of the tensor's zero point.
static cg_operand zero_of(cg *g, const tw_tensor *like, bool is_real) {
  const tw_tensor zero = {.type = like->type, .timing = TW_CONSTANT, .data = CG_NEW(g, int64_t, 1)};
  tw_set_int(&zero, 0, is_real ? tw_zero_point(like) : 0);
  return cg_tensor(g, &zero);
}

static void copy(cg *g, const tw_node *node, cg_operand in, cg_operand out, const tw_tensor *like,
                 int64_t step) {
  add_move(g, node, in, out, tw_type_size(like->type),
           (tw_move){.rank = 1, .axes = {{(int64_t)tw_elements(like), step, 1}}});
}

void cg_copy_or_clear(cg *g, const tw_node *node, const tw_tensor *from, const tw_tensor *like) {
  const cg_operand out = {.buffer = cg_buffer_of(g, like), .bytes = tw_bytes(like)};
  copy(g, node, from ? cg_tensor(g, from) : zero_of(g, like, true), out, like, from != NULL);
}

typedef struct moving {
  cg *g;
  const tw_node *node;
} moving;

static void take_move(void *context, const tw_move *move) {
  cg *g = ((moving *)context)->g;
  const tw_node *node = ((moving *)context)->node;
  const tw_tensor *out = node->out[0];
  const cg_operand in = move->source >= 0 ? cg_tensor(g, node->in[move->source])
                                          : zero_of(g, out, move->source == TW_FROM_ZERO_POINT);
  add_move(g, node, in, cg_tensor(g, out), tw_type_size(out->type), *move);
}

const char *cg_lower_mover(cg *g, const tw_node *node) {
  for (size_t i = 0; i < node->in_count; i++)
    if (node->in[i] && !tw_input_in(i, tw_mover_of(node)->data_inputs) &&
        !tw_is_constant(node->in[i]))
      return "its places depend on data";
  cg_try(g, tw_mover_walk(node, &(tw_move_sink){take_move, &(moving){g, node}}, g->error));
  return NULL;
}

const char *cg_lower_parts(cg *g, const tw_node *node) {
  const bool joins = node->op == &tw_op_concat;
  const tw_tensor *whole = joins ? node->out[0] : node->in[0];
  const int64_t rows = (int64_t)tw_concat_rows(node), pitch = (int64_t)tw_elements(whole) / rows;
  const size_t size = tw_type_size(whole->type);
  int64_t start = 0;
  for (size_t i = 0; i < (joins ? node->in_count : node->out_count); i++) {
    const tw_tensor *part = joins ? node->in[i] : node->out[i];
    const int64_t width = (int64_t)tw_elements(part) / rows;
    if (!width) continue;
    cg_operand own = cg_tensor(g, part);
    if (joins && tw_concat_rescales(node, i)) {
      uint8_t *table = CG_NEW(g, uint8_t, 256);
      const cg_operand converted = cg_temporary(g, own.bytes);
      tw_concat_table(node, i, table);
      cg_look_up(g, node, own, converted, 1, table);
      own = converted;
    }
    if (joins)
      add_move(g, node, own, cg_tensor(g, whole), size,
               (tw_move){.to = start, .rank = 2, .axes = {{rows, width, pitch}, {width, 1, 1}}});
    else
      add_move(g, node, cg_tensor(g, whole), own, size,
               (tw_move){.from = start, .rank = 2, .axes = {{rows, pitch, width}, {width, 1, 1}}});
    start += width;
  }
  return NULL;
}

static cg_step *pick(cg *g, const tw_node *node, cg_operand in, const tw_tensor *indices,
                     cg_operand out, tw_gather_loops loops) {
  cg_step *step = cg_add_step(g, node, "mc_picks", "mc_pick");
  cg_reads(g, step, "in", in, 0);
  cg_reads(g, step, "indices", cg_tensor(g, indices), 0);
  cg_writes(g, step, "out", out, 0);
  step->may_fail = true;
  cg_set(g, step, ".blocks = %zu, .picks = %zu, .length = %zu, .size = %zu, .index_type = %s",
         loops.blocks, loops.picks, loops.length, loops.width * tw_type_size(node->out[0]->type),
         cg_type(indices->type));
  return step;
}

const char *cg_lower_gather(cg *g, const tw_node *node) {
  const tw_gather_loops loops = tw_gather_loops_of(node);
  if (loops.batches != 1) return "it has a batch of indices";
  if (node->in[0]->type != node->out[0]->type) return "it dequantises its table";
  cg_step *step =
      pick(g, node, cg_tensor(g, node->in[0]), node->in[1], cg_tensor(g, node->out[0]), loops);
  cg_set(g, step, ".wraps = %d", ((const tw_gather_attrs *)node->attrs)->wraps);
  return NULL;
}

// Where an index along an axis of the output reads the input.
typedef int64_t source_fn(const tw_node *node, int axis, int64_t index);

// Takes one axis after another.
static void pick_along_axes(cg *g, const tw_node *node, source_fn *source) {
  const tw_tensor *out = node->out[0];
  tw_shape shape = node->in[0]->shape;
  cg_operand from = cg_tensor(g, node->in[0]);
  for (int axis = 0; axis < shape.rank; axis++) {
    const int64_t length = shape.dims[axis], count = shape.dims[axis] = out->shape.dims[axis];
    const tw_tensor indices = {.type = TWITE_I32,
                               .shape = {1, {count}},
                               .timing = TW_CONSTANT,
                               .data = CG_NEW(g, int32_t, count)};
    bool changes = count != length;
    for (int64_t i = 0; i < count; i++) {
      tw_set_int(&indices, (size_t)i, source(node, axis, i));
      changes |= tw_int_at(&indices, (size_t)i) != i;
    }
    if (!changes) continue;
    cg_try(g, tw_shape_check(&shape, g->error));
    const cg_operand to = cg_temporary(g, tw_count(&shape) * tw_type_size(out->type));
    pick(g, node, from, &indices, to,
         (tw_gather_loops){1, tw_count_before(&shape, axis), (size_t)count, (size_t)length,
                           tw_count_after(&shape, axis)});
    from = to;
  }
  g->buffer_of[out->id] = from.buffer;
}

static int64_t nearest_source(const tw_node *node, int axis, int64_t index) {
  tw_blend blend;
  tw_resample_tap tap = {(int32_t)index};
  if (tw_resize_most_taps(node, axis)) tw_resize_taps(node, axis, (size_t)index, 1, &blend, &tap);
  return tap.index;
}

static tw_resize_tap linear_tap(const tw_node *node, int axis, int32_t index) {
  if (((const tw_resize_attrs *)node->attrs)->grid == TW_GRID_IMAGE)
    return tw_resize_tap_at(node, axis, index);
  tw_blend blend = {1, 1};
  tw_resample_tap taps[2] = {{index}};
  if (tw_resize_most_taps(node, axis)) tw_resize_taps(node, axis, (size_t)index, 1, &blend, taps);
  if (blend.count < 2) return (tw_resize_tap){taps[0].index, taps[0].index};
  return (tw_resize_tap){taps[0].index, taps[1].index, (float)(taps[1].weight / blend.total)};
}

const char *cg_lower_resize(cg *g, const tw_node *node) {
  const tw_resize_attrs *attrs = node->attrs;
  const tw_tensor *in = node->in[0], *out = node->out[0];
  if (tw_is_constant(in)) return "its data is constant";
  if (attrs->cubic || attrs->antialias || attrs->grid == TW_GRID_REGION || attrs->drops_outside)
    return "it is cubic, antialiased or cropped";
  if (!attrs->linear) {
    pick_along_axes(g, node, nearest_source);
    return NULL;
  }
  const int rank = in->shape.rank;
  int first = 0; // Of the two axes that may change.
  while (first < rank - 2 && !tw_resize_most_taps(node, first)) first++;
  for (int axis = first + 2; axis < rank; axis++)
    if (tw_resize_most_taps(node, axis)) return "it blends along more than two adjacent axes";
  if (rank < 2 ||
      !(tw_is_float(in) || (attrs->grid == TW_GRID_IMAGE && tw_type_in(in->type, TW_QUANTIZABLE))))
    return "it blends a line, or integers as real numbers";
  const int32_t height = (int32_t)out->shape.dims[first],
                width = (int32_t)out->shape.dims[first + 1];
  const size_t count = (size_t)height + (size_t)width;
  int32_t *sources = CG_NEW(g, int32_t, 2 * count), *counts = CG_NEW(g, int32_t, count);
  float *weights = CG_NEW(g, float, count);
  for (int32_t i = 0; i < height + width; i++) {
    const tw_resize_tap tap = linear_tap(node, first + (i >= height), i < height ? i : i - height);
    sources[2 * i] = tap.low, sources[2 * i + 1] = tap.high;
    weights[i] = tap.weight, counts[i] = tap.fixed_weight;
  }
  cg_step *step = cg_add_step(g, node, "mc_resize", "mc_resize_linearly");
  cg_reads(g, step, "in", cg_tensor(g, in), 0);
  cg_writes(g, step, "out", cg_tensor(g, out), 0);
  cg_set(g, step, ".images = %zu, .in_height = %d, .in_width = %d, .height = %d, .width = %d",
         tw_count_before(&in->shape, first), (int)in->shape.dims[first],
         (int)in->shape.dims[first + 1], (int)height, (int)width);
  cg_set(g, step, ".channels = %zu, .type = %s, .sources = %s, .weights = %s",
         tw_count_after(&in->shape, first + 1), cg_type(in->type),
         cg_array(g, "sources", TWITE_I32, sources, 2 * count),
         tw_is_float(in) || in->type == TWITE_U8
             ? cg_array(g, "weights", TWITE_F32, weights, count)
             : cg_array(g, "weights", TWITE_I32, counts, count));
  return NULL;
}

static int64_t padded_source(const tw_node *node, int axis, int64_t index) {
  return tw_pad_source(((const tw_pad_attrs *)node->attrs)->mode,
                       index - tw_int_at(node->in[1], 2 * (size_t)axis),
                       node->in[0]->shape.dims[axis]);
}

const char *cg_lower_pad(cg *g, const tw_node *node) {
  const tw_tensor *in = node->in[0], *value = node->in[2], *out = node->out[0];
  if (tw_is_constant(in)) return "its data is constant";
  if (((const tw_pad_attrs *)node->attrs)->mode != TW_PAD_CONSTANT) {
    pick_along_axes(g, node, padded_source);
    return NULL;
  }
  copy(g, node, value ? cg_tensor(g, value) : zero_of(g, out, true), cg_tensor(g, out), out, 0);
  tw_move move = tw_move_block(node, 0, &out->shape);
  for (int axis = 0; axis < move.rank; axis++) {
    const int64_t before = tw_int_at(node->in[1], 2 * (size_t)axis);
    const int64_t after = tw_int_at(node->in[1], 2 * (size_t)axis + 1);
    move.axes[axis].count += (before < 0 ? before : 0) + (after < 0 ? after : 0);
    if (before < 0)
      move.from -= before * move.axes[axis].from;
    else
      move.to += before * move.axes[axis].to;
  }
  add_move(g, node, cg_tensor(g, in), cg_tensor(g, out), tw_type_size(out->type), move);
  return NULL;
}

// A variable is read where it lies. What is still to be read when it is assigned is copied first.
const char *cg_lower_variable(cg *g, const tw_node *node) {
  cg_buffer *state = &g->variables[tw_int_at(node->in[0], 0)].buffer;
  const tw_tensor *value = node->op == &tw_op_read_variable ? node->out[0] : node->in[1];
  state->bytes = tw_bytes(value);
  state->is_state = true;
  if (node->op == &tw_op_read_variable) {
    g->buffer_of[value->id] = state;
    return NULL;
  }
  if (g->buffer_of[value->id] == state) return NULL;
  const cg_operand kept = {.buffer = state, .bytes = state->bytes};
  cg_operand old = {0};
  for (size_t t = 0; t < g->graph->tensor_count; t++) {
    if (g->buffer_of[t] != state || !g->graph->tensors[t]->uses) continue;
    if (!old.buffer) copy(g, node, kept, old = cg_temporary(g, state->bytes), value, 1);
    g->buffer_of[t] = old.buffer;
  }
  copy(g, node, cg_tensor(g, value), kept, value, 1);
  return NULL;
}
