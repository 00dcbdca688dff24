// Building and freeing a frame.
#include "runtime/session.h"

#include "ops/control/control.h"

#include <string.h>

static tw_tensor **copy_list(tw_frame *frame, tw_tensor *const *list, size_t count) {
  tw_tensor **copy = TW_NEW(&frame->session->region, tw_tensor *, count);
  for (size_t i = 0; copy && i < count; i++) copy[i] = list[i] ? frame->tensors[list[i]->id] : NULL;
  return copy;
}

static void init_step(tw_frame *frame, size_t index, tw_step *step) {
  twite_session *session = frame->session;
  const tw_node *node = frame->graph->nodes[index];
  const tw_choice *choice = &session->model->choices[frame->graph->index][index];
  *step = (tw_step){.node = *node,
                    .kernel = choice->kernel,
                    .cpu = &session->model->cpu,
                    .isa = session->model->cpu.isa,
                    .pool = session->pool,
                    .cancelled = &session->cancelled,
                    .prepared = choice->prepared,
                    .first = step,
                    .last = step,
                    .root = step,
                    .node_count = 1};
  step->node.in = copy_list(frame, node->in, node->in_count);
  step->node.out = copy_list(frame, node->out, node->out_count);
  if (step->kernel) step->state = tw_region_array(&session->region, 1, step->kernel->state_size);
}

// Whether no node may be moved past this one, because it writes what an earlier one may read.
static bool is_barrier(const tw_node *node) {
  return tw_has(node, TW_OP_EFFECTS) ||
         (node->out_count && node->out[0]->storage == TW_IN_VARIABLE);
}

// Notes which step writes and reads each tensor, and gives the steps their segments.
static void link_steps(tw_frame *frame, tw_stretch *stretch) {
  size_t segment = stretch->first_node;
  for (size_t j = 0; j < stretch->node_count; j++) {
    tw_step *step = &stretch->nodes[j];
    const tw_node *node = &step->node;
    segment += j && (is_barrier(node) || node->partition != step[-1].node.partition);
    step->segment = segment;
    for (size_t i = 0; i < node->in_count; i++)
      if (node->in[i]) tw_plan_of(frame, node->in[i])->reader = step;
    for (size_t i = 0; i < node->out_count; i++) tw_plan_of(frame, node->out[i])->writer = step;
  }
}

// From node `first` up to the next dynamic node, whose index it returns.
static size_t init_stretch(tw_frame *frame, tw_stretch *stretch, size_t first) {
  const tw_graph *graph = frame->graph;
  tw_region *region = &frame->session->region;
  size_t end = first, early = 0;
  for (; end < graph->node_count && !tw_node_is_dynamic(graph->nodes[end]); end++)
    early += tw_node_runs_at_resize(graph->nodes[end]);
  stretch->first_node = first;
  stretch->early = TW_NEW(region, tw_step, early);
  stretch->nodes = TW_NEW(region, tw_step, end - first - early);
  stretch->steps = TW_NEW(region, tw_step *, end - first - early);
  for (size_t n = first; n < end && !region->exhausted; n++)
    init_step(frame, n,
              tw_node_runs_at_resize(graph->nodes[n]) ? &stretch->early[stretch->early_count++]
                                                      : &stretch->nodes[stretch->node_count++]);
  if (!region->exhausted) link_steps(frame, stretch);
  return end;
}

static twite_status init_stretches(tw_frame *frame, twite_error *error) {
  const tw_graph *graph = frame->graph;
  tw_region *region = &frame->session->region;
  size_t count = 1;
  for (size_t n = 0; n < graph->node_count; n++) count += tw_node_is_dynamic(graph->nodes[n]);
  frame->stretches = TW_NEW(region, tw_stretch, count);
  tw_step *openers = TW_NEW(region, tw_step, count - 1);
  if (!frame->stretches || !openers) return tw_no_memory(error);
  frame->stretch_count = count;
  size_t next = init_stretch(frame, &frame->stretches[0], 0);
  for (size_t s = 1; s < count; s++) {
    tw_stretch *stretch = &frame->stretches[s];
    stretch->opener = &openers[s - 1];
    init_step(frame, next, stretch->opener);
    stretch->planned_for = TW_NEW(region, tw_shape, graph->nodes[next]->out_count);
    if (graph->nodes[next]->op == &tw_op_while)
      stretch->spares = TW_NEW(region, tw_buffer, graph->nodes[next]->out_count);
    next = init_stretch(frame, stretch, next + 1);
  }
  return TWITE_OK;
}

twite_status tw_frame_init(tw_frame *frame, twite_session *session, const tw_graph *graph,
                           twite_error *error) {
  tw_region *region = &session->region;
  region->exhausted = false;
  *frame = (tw_frame){.session = session,
                      .graph = graph,
                      .tensors = TW_NEW(region, tw_tensor *, graph->tensor_count)};
  if (!frame->tensors) return tw_no_memory(error);
  // One for each step's scratch and each computed tensor. Each stretch has one for its threads too,
  // but its opener needs none.
  size_t blocks = graph->node_count + 1;
  for (size_t t = 0; t < graph->tensor_count; t++) {
    tw_tensor *tensor = graph->tensors[t];
    blocks += !tw_is_constant(tensor);
    frame->tensors[t] =
        tw_is_constant(tensor) ? tensor : tw_region_copy(region, tensor, sizeof *tensor);
  }
  frame->feeds = TW_NEW(region, tw_feed, graph->input_count);
  frame->bindings = TW_NEW(region, tw_binding, graph->output_count);
  frame->placed = TW_NEW(region, tw_block, blocks);
  frame->plans = TW_NEW(region, tw_tensor_plan, graph->tensor_count);
  frame->blocks = TW_NEW(region, tw_block, blocks);
  frame->holders = TW_NEW(region, size_t, blocks);
  frame->block_list = TW_NEW(region, tw_block *, 2 * blocks);
  TW_TRY(init_stretches(frame, error));
  if (!region->exhausted) tw_refit_init(frame);
  return region->exhausted ? tw_no_memory(error) : TWITE_OK;
}

typedef size_t visitor(tw_buffer *buffer, tw_heap *heap);

static size_t measure(tw_buffer *buffer, tw_heap *heap) {
  (void)heap;
  return buffer->capacity;
}

static size_t measure_use(tw_buffer *buffer, tw_heap *heap) {
  (void)heap;
  return buffer->size;
}

static size_t release(tw_buffer *buffer, tw_heap *heap) {
  tw_buffer_free(buffer, heap);
  return 0;
}

// Null for a constant, or in a frame that is half built.
static tw_tensor *own_tensor(const tw_frame *frame, size_t id) {
  return frame->tensors[id] && !tw_is_constant(frame->tensors[id]) ? frame->tensors[id] : NULL;
}

// Sums over the buffers that belong to no tensor.
static size_t each_work_buffer(const tw_frame *frame, visitor *visit) {
  tw_heap *heap = tw_session_heap(frame->session);
  size_t sum = 0;
  for (size_t i = 0; frame->feeds && i < frame->graph->input_count; i++)
    sum += visit(&frame->feeds[i].spare, heap);
  for (size_t s = 0; s < frame->stretch_count; s++) {
    tw_stretch *stretch = &frame->stretches[s];
    sum += visit(&stretch->arena, heap) + visit(&stretch->opener_scratch, heap);
    for (size_t i = 0; stretch->spares && i < stretch->opener->node.out_count; i++)
      sum += visit(&stretch->spares[i], heap);
  }
  return sum;
}

static size_t each_buffer(const tw_frame *frame, visitor *visit) {
  if (!frame->tensors) return 0;
  size_t sum = each_work_buffer(frame, visit);
  for (size_t i = 0; frame->feeds && i < frame->graph->input_count; i++)
    sum += visit(&frame->feeds[i].given.owned, tw_session_heap(frame->session));
  for (size_t t = 0; t < frame->graph->tensor_count; t++)
    if (own_tensor(frame, t))
      sum += visit(&frame->tensors[t]->owned, tw_session_heap(frame->session));
  return sum;
}

size_t tw_frame_bytes(const tw_frame *frame) { return each_buffer(frame, measure); }

size_t tw_frame_bytes_in_use(const tw_frame *frame) { return each_buffer(frame, measure_use); }

void tw_frame_free(tw_frame *frame) {
  (void)each_buffer(frame, release);
  *frame = (tw_frame){0};
}

void tw_frame_trim(tw_frame *frame) {
  if (!frame->graph) return;
  tw_heap *heap = tw_session_heap(frame->session);
  (void)each_work_buffer(frame, release);
  for (size_t i = 0; i < frame->graph->input_count; i++) {
    tw_feed *feed = &frame->feeds[i];
    if (feed->is_fed)
      tw_tensor_shrink(&feed->given, heap);
    else
      tw_buffer_free(&feed->given.owned, heap);
  }
  for (size_t t = 0; t < frame->graph->tensor_count; t++) {
    tw_tensor *tensor = own_tensor(frame, t);
    if (!tensor) continue;
    if (frame->shown && !tensor->producer) {
      tw_tensor_shrink(tensor, heap);
    } else { // Its shape goes back too, or the next plan would guess the large one again.
      tw_buffer_free(&tensor->owned, heap);
      tensor->shape = frame->graph->tensors[t]->shape;
      tensor->data = NULL;
    }
  }
  for (size_t s = 0; s < frame->stretch_count; s++) frame->stretches[s].end_block = 0;
  tw_drop_plans(frame);
}

tw_tensor *tw_frame_holder(const tw_frame *frame, size_t output) {
  const tw_tensor *tensor = frame->graph->outputs[output];
  while (tensor->producer && tw_has(tensor->producer, TW_OP_VIEW)) tensor = tensor->producer->in[0];
  return tensor->producer && tensor->timing == TW_AT_RUN ? frame->tensors[tensor->id] : NULL;
}

void tw_frame_set_shape(tw_frame *frame, tw_tensor *input, const tw_shape *shape) {
  if (tw_shape_equal(&input->shape, shape)) return;
  input->shape = *shape;
  frame->planned = 0;
}

twite_status tw_session_frame(twite_session *session, const tw_graph *graph, tw_frame **frame,
                              twite_error *error) {
  *frame = &session->frames[graph->index];
  if ((*frame)->graph) return TWITE_OK;
  const twite_status status = tw_frame_init(*frame, session, graph, error);
  if (status) tw_frame_free(*frame);
  return status;
}

twite_status tw_session_copy(twite_session *session, tw_tensor *to, const tw_tensor *value,
                             twite_error *error) {
  const size_t bytes = tw_bytes(value);
  TW_TRY(tw_buffer_reserve(&to->owned, tw_session_heap(session), bytes, error));
  to->shape = value->shape;
  to->data = to->owned.bytes;
  to->room = 0;
  if (bytes && to->data != value->data) memmove(to->data, value->data, bytes);
  return TWITE_OK;
}
