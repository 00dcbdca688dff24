// Resize of any axes, with any filter and in any layout, as a few passes.
#include "ops/spatial/resize.h"

#include "cpu/move/copy.h"
#include "cpu/move/neighbours.h"
#include "cpu/resize/pass.h"
#include "ops/spatial/resample.h"

// The order in which a tensor's axes lie, outermost first, and each axis's stride.
typedef struct layout {
  int order[TWITE_MAX_RANK];
  int64_t strides[TWITE_MAX_RANK];
} layout;

typedef struct plan {
  size_t count;
  tw_resize_pass passes[TWITE_MAX_RANK];
  layout result; // As the last pass leaves it.
  // If the data and the output lie in different orders, the smaller of them is transposed.
  bool transposes_first, transposes_last;
  tw_copy transpose;
  size_t between_at[2]; // In the scratch, after what the passes need.
} plan;

static const tw_resize_attrs *attrs_of(const tw_node *node) { return node->attrs; }

static tw_resize_method method_of(const tw_node *node) {
  if (!attrs_of(node)->linear && !attrs_of(node)->cubic) return TW_RESIZE_COPIES;
  return node->in[0]->type == TWITE_F32 ? TW_RESIZE_FLOATS : TW_RESIZE_DOUBLES;
}

static bool resize_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  if (node->op != &tw_op_resize) return false;
  const tw_types exact = attrs_of(node)->grid == TW_GRID_IMAGE
                             ? TW_TYPE(I16)
                             : TW_BYTES | TW_TYPE(I16) | TW_TYPE(I32) | TW_TYPE(F64);
  return method_of(node) != TW_RESIZE_DOUBLES || tw_type_in(node->in[0]->type, exact);
}

// The same order of axes as strides like these have in a tensor of `given`, for one of `shape`.
static layout layout_like(const int64_t *strides, const tw_shape *given, const tw_shape *shape) {
  layout l = {0};
  for (int axis = 0; axis < shape->rank; axis++) {
    int at = axis;
    for (; at; at--) {
      const int other = l.order[at - 1];
      if (strides[other] > strides[axis] ||
          (strides[other] == strides[axis] && given->dims[axis] == 1))
        break;
      l.order[at] = other;
    }
    l.order[at] = axis;
  }
  int64_t stride = 1;
  for (int at = shape->rank; at-- > 0; stride *= shape->dims[l.order[at]])
    l.strides[l.order[at]] = stride;
  return l;
}

// False if the two lie alike.
static bool plan_transpose(const tw_step *step, const tw_shape *shape, const int64_t *from,
                           const int64_t *to, tw_copy *copy) {
  tw_move move = {0};
  bool differs = false;
  for (int axis = 0; axis < shape->rank; axis++) {
    tw_move_add_axis(&move, shape->dims[axis], from[axis], to[axis]);
    differs |= shape->dims[axis] > 1 && from[axis] != to[axis];
  }
  if (differs) tw_copy_plan(step, &move, tw_type_size(step->output->type), copy);
  return differs;
}

static tw_resized_axis resized_axis(const tw_node *node, int axis) {
  return (tw_resized_axis){.axis = axis,
                           .in = (size_t)node->in[0]->shape.dims[axis],
                           .out = (size_t)node->out[0]->shape.dims[axis],
                           .most = tw_resize_most_taps(node, axis)};
}

static double growth(const tw_resize_pass *p) {
  return (double)p->down.out / (double)p->down.in * (double)p->across.out / (double)p->across.in;
}

// The last axis goes first, as in the reference. Where rounding is free, those that shrink do, so
// that nothing between is larger than both the data and the output.
static void list_passes(const tw_node *node, plan *p) {
  int places[TWITE_MAX_RANK] = {0};
  for (int at = 0; at < node->in[0]->shape.rank; at++) places[p->result.order[at]] = at;
  for (int axis = node->in[0]->shape.rank - 1; axis >= 0; axis--) {
    tw_resize_pass pass = {
        .method = method_of(node), .down = {.in = 1, .out = 1}, .across = resized_axis(node, axis)};
    if (!pass.across.most) continue;
    if (axis && places[axis - 1] + 1 == places[axis] && tw_resize_most_taps(node, axis - 1))
      pass.down = resized_axis(node, --axis);
    size_t at = p->count++;
    for (; at && pass.method != TW_RESIZE_DOUBLES && growth(&p->passes[at - 1]) > growth(&pass);
         at--)
      p->passes[at] = p->passes[at - 1];
    p->passes[at] = pass;
  }
}

// Gives the bytes of the pass's result, and moves `shape` on to it.
static size_t size_pass(const tw_step *step, const plan *p, tw_resize_pass *pass, tw_shape *shape) {
  const twite_type type = step->output->type,
                   between = pass->method == TW_RESIZE_DOUBLES ? TWITE_F64 : type;
  pass->from = pass == p->passes ? type : between;
  pass->to = pass == p->passes + p->count - 1 ? type : between;
  pass->outer = pass->inner = 1;
  size_t *side = &pass->outer;
  for (int at = 0; at < shape->rank; at++) {
    const int axis = p->result.order[at];
    if (axis == pass->across.axis)
      side = &pass->inner;
    else if (!pass->down.most || axis != pass->down.axis)
      *side = tw_size_mul(*side, (size_t)shape->dims[axis]);
  }
  shape->dims[pass->across.axis] = (int64_t)pass->across.out;
  if (pass->down.most) shape->dims[pass->down.axis] = (int64_t)pass->down.out;
  if (tw_shape_check(shape, NULL)) return SIZE_MAX;
  tw_plan_resize_pass(step, pass);
  return tw_size_mul(tw_count(shape), tw_type_size(pass->to));
}

static bool resize_resize(tw_step *step) {
  const tw_node *node = &step->node;
  const tw_shape *in = &node->in[0]->shape, *out = &node->out[0]->shape;
  plan *p = step->state;
  int64_t from[TWITE_MAX_RANK], to[TWITE_MAX_RANK];
  tw_held_strides(step, from, to);
  const bool grows = tw_count(out) > tw_count(in);
  const int64_t *larger = grows ? to : from;
  *p = (plan){.result = layout_like(larger, grows ? out : in, out)};
  list_passes(node, p);
  p->transposes_first = plan_transpose(
      step, in, from, layout_like(larger, grows ? out : in, in).strides, &p->transpose);
  p->transposes_last = plan_transpose(step, out, p->result.strides, to, &p->transpose);
  size_t between[2] = {0, p->transposes_first ? tw_bytes(node->in[0]) : 0}, working = 0;
  tw_shape shape = *in;
  for (size_t i = 0; i < p->count; i++) {
    tw_resize_pass *pass = &p->passes[i];
    const size_t bytes = size_pass(step, p, pass, &shape),
                 threads = pass->tasks > 1 ? tw_pool_size(step->pool) : 1;
    if (bytes == SIZE_MAX) return false;
    if (i + 1 < p->count || p->transposes_last) between[i % 2] = tw_max(between[i % 2], bytes);
    working =
        tw_max(working, tw_size_add(pass->shared_bytes, tw_size_mul(threads, pass->thread_bytes)));
  }
  tw_lay_out(&step->scratch_bytes, working, 1);
  for (size_t i = 0; i < 2; i++) p->between_at[i] = tw_lay_out(&step->scratch_bytes, between[i], 1);
  return true;
}

// Writes the value for outputs whose place lies outside the data on some axis.
static void fill_outside(const tw_step *step, const plan *p, char *result) {
  const tw_node *node = &step->node;
  const tw_tensor *out = node->out[0];
  const size_t size = tw_type_size(out->type);
  int64_t value = 0;
  tw_resample_store(&(tw_tensor){.type = out->type, .data = &value}, 0, attrs_of(node)->outside);
  for (int axis = 0; axis < out->shape.rank; axis++) {
    const size_t length = (size_t)out->shape.dims[axis], inner = (size_t)p->result.strides[axis];
    for (size_t index = 0; index < length; index++) {
      if (!tw_resample_is_outside(node, axis, index)) continue;
      const tw_copy_axis planes = {(ptrdiff_t)(tw_elements(out) / length / inner), 0,
                                   (ptrdiff_t)(length * inner * size)};
      tw_copy_plane(step->isa, result + index * inner * size, &value, planes,
                    (tw_copy_axis){(ptrdiff_t)inner, 0, (ptrdiff_t)size}, size);
    }
  }
}

static twite_status resize_compute(const tw_step *step, twite_error *error) {
  (void)error;
  const plan *p = step->state;
  unsigned char *scratch = step->node.scratch;
  void *data = tw_held_data(step)->data, *output = step->output->data;
  if (p->transposes_first) {
    tw_copy_run(step, &p->transpose, scratch + p->between_at[1], data);
    data = scratch + p->between_at[1];
  }
  for (size_t i = 0; i < p->count; i++) {
    void *to = i + 1 == p->count && !p->transposes_last ? output : scratch + p->between_at[i % 2];
    tw_run_resize_pass(step, &p->passes[i], data, to, scratch);
    data = to;
  }
  if (p->count && attrs_of(&step->node)->grid == TW_GRID_REGION) fill_outside(step, p, data);
  if (p->transposes_last)
    tw_copy_run(step, &p->transpose, output, data);
  else if (data != output)
    tw_copy_in_parallel(step->pool, output, data, tw_bytes(step->output));
  return TWITE_OK;
}

const tw_kernel tw_kernel_resize = {.name = "resize",
                                    .state_size = sizeof(plan),
                                    .accepts = resize_accepts,
                                    .resize = resize_resize,
                                    .compute = resize_compute,
                                    .streams_from = tw_can_take_transpose,
                                    .streams_to = tw_can_take_transpose};
