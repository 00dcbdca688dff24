// Makes a stretch's steps. Each node starts as one. A step then takes the pointwise nodes that read
// its result as its epilogue, and may stream rows with the steps before and after it.
//
// Fusion follows the graph's edges: a node can join the step that writes a tensor which it alone
// reads. The fused step runs where its last node stood, when all its operands are ready.
#include "runtime/session.h"

#include "ops/elementwise/binary.h"
#include "ops/linear/product.h"
#include "ops/verify.h"

static void detach(tw_step *step) {
  const tw_node *node = &step->node;
  step->first = step->last = step->root = step;
  step->next = NULL;
  step->node_count = 1;
  step->output = node->out_count ? node->out[0] : NULL;
  step->epilogue = (tw_epilogue){.clamp = node->clamp};
  step->producer = step->consumer = NULL;
  step->is_idle = !tw_node_has_work(node);
  step->declined = !step->kernel;
}

// False if the kernel leaves these shapes to the reference.
static bool ask_kernel(tw_step *step) {
  step->scratch_bytes = step->thread_bytes = 0;
  step->alias = (tw_alias){.kind = tw_has(&step->node, TW_OP_VIEW) ? TW_ALIAS_VIEW : TW_ALIAS_NONE};
  if (step->is_idle) return true;
  step->declined = !step->kernel || (step->kernel->resize && !step->kernel->resize(step));
  if (step->declined)
    step->scratch_bytes = step->node.op->scratch ? step->node.op->scratch(&step->node) : 0;
  return !step->declined;
}

void tw_size_alone(tw_step *step) {
  detach(step);
  (void)ask_kernel(step);
}

bool tw_size_again(tw_step *step) {
  const tw_tensor *addend = step->epilogue.addend;
  if (addend && !tw_shape_equal(&addend->shape, &step->output->shape)) return false;
  for (tw_step *member = step->next; member; member = member->next)
    if (!tw_shape_equal(&member->node.out[0]->shape, &step->node.out[0]->shape) ||
        !ask_kernel(member))
      return false;
  const bool declined = step->declined;
  if (step->is_idle == tw_node_has_work(&step->node)) return false;
  (void)ask_kernel(step);
  return step->declined == declined;
}

static void adopt(tw_step *step, tw_step *other) {
  for (tw_step *member = other->first; member; member = member->next) member->root = step;
  step->node_count += other->node_count;
}

static void append(tw_step *step, tw_step *other) {
  adopt(step, other);
  step->last->next = other->first;
  step->last = other->last;
  step->output = other->output;
}

// The node that alone reads the step's result, if nothing forbids moving the step to it.
static tw_step *sole_reader(const tw_frame *frame, const tw_step *step) {
  tw_step *reader = step->output->uses == 1 ? tw_plan_of(frame, step->output)->reader : NULL;
  return reader && reader->root == reader && !reader->is_idle && reader->segment == step->segment
             ? reader
             : NULL;
}

// Of two steps that could take a node, the later one does, as its result is the warmer.
static bool has_later_claim(const tw_frame *frame, const tw_step *step, const tw_step *reader) {
  for (size_t i = 0; i < reader->node.in_count; i++) {
    const tw_tensor *in = reader->node.in[i];
    const tw_step *writer = in && in->uses == 1 ? tw_plan_of(frame, in)->writer : NULL;
    if (writer && writer->segment == step->segment && writer > step->last && writer->kernel &&
        writer->kernel->runs_pointwise && tw_shape_equal(&in->shape, &reader->output->shape))
      return true;
  }
  return false;
}

static tw_step *next_in_epilogue(const tw_frame *frame, const tw_step *step) {
  tw_step *reader = sole_reader(frame, step);
  if (!reader || !reader->kernel || !tw_has(&reader->node, TW_OP_POINTWISE) ||
      !tw_shape_equal(&step->output->shape, &reader->output->shape) ||
      has_later_claim(frame, step, reader))
    return NULL;
  reader->chained = step->output;
  return reader;
}

static void take_addend(const tw_frame *frame, tw_step *step) {
  tw_step *sum = next_in_epilogue(frame, step);
  if (!sum || sum->node.op != &tw_op_add || tw_is_clamped(&step->node) ||
      !tw_shape_equal(&sum->node.in[0]->shape, &sum->node.in[1]->shape))
    return;
  step->epilogue.addend = sum->node.in[sum->node.in[0] == step->output];
  step->epilogue.clamp = sum->node.clamp;
  append(step, sum);
}

static void take_epilogue(const tw_frame *frame, tw_step *step) {
  const tw_kernel *kernel = step->kernel;
  if (kernel->runs_addend && kernel->runs_addend(&step->node)) take_addend(frame, step);
  tw_step *next = next_in_epilogue(frame, step);
  for (; next && next->kernel->apply &&
         tw_type_size(next->output->type) == tw_type_size(step->output->type) && ask_kernel(next);
       next = next_in_epilogue(frame, step)) {
    if (step->epilogue.count++ == 0) step->epilogue.pointwise = next;
    append(step, next);
  }
  if (!next || !next->kernel->convert || !kernel->runs_conversion) return;
  step->epilogue.conversion = next;
  append(step, next);
}

static void size_with_epilogue(const tw_frame *frame, tw_step *step) {
  if (step->kernel && step->kernel->runs_pointwise && !step->is_idle) take_epilogue(frame, step);
  if (ask_kernel(step)) return;
  for (tw_step *member = step, *next; member; member = next) {
    next = member->next;
    detach(member);
  }
  step->declined = true;
}

static void stream_with_neighbours(const tw_frame *frame, tw_step *step) {
  const tw_tensor *data = step->node.in[TW_DATA];
  tw_step *writer = data->uses == 1 ? tw_plan_of(frame, data)->writer : NULL;
  tw_step *consumer = sole_reader(frame, step);
  if (writer && writer->segment != step->segment) writer = NULL;
  if (consumer && consumer->node.in[TW_DATA] != step->output) consumer = NULL;
  const tw_kernel *kernel = step->kernel;
  const bool takes_both = kernel->streams_between && writer && consumer &&
                          kernel->streams_between(step, writer->root, consumer);
  if (takes_both || (writer && kernel->streams_from && kernel->streams_from(step, writer->root))) {
    tw_step *producer = writer->root;
    step->producer = producer;
    step->first = producer->first;
    adopt(step, producer);
    producer->last->next = step;
  }
  if (takes_both || (consumer && kernel->streams_to && kernel->streams_to(step, consumer))) {
    step->consumer = consumer;
    append(step, consumer);
  }
  if (step->producer || step->consumer) (void)ask_kernel(step);
}

// Only a step that multiplies matrices gains enough from flushing subnormals.
static bool may_flush(const tw_step *step) {
  for (const tw_step *member = step->first; member; member = member->next)
    if (!member->node.may_flush) return false;
  return !step->declined && step->node.op->multiplies;
}

// A partition that the delegate takes is one step.
static twite_status plan_partition(tw_frame *frame, tw_step *first, twite_error *error) {
  TW_TRY(tw_offload_plan(frame, first, error));
  if (!tw_offload_of(frame->session, first)) return TWITE_OK;
  for (size_t j = 1; j < first->node.partition->node_count; j++) append(first, &first[j]);
  first->scratch_bytes = first->thread_bytes = 0;
  first->alias = (tw_alias){0};
  return TWITE_OK;
}

twite_status tw_make_steps(tw_frame *frame, tw_stretch *stretch, twite_error *error) {
  tw_step *const nodes = stretch->nodes, *const end = nodes + stretch->node_count;
  stretch->step_count = 0;
  for (tw_step *step = nodes; step < end; step++) detach(step);
  for (tw_step *step = nodes; step < end; step++) {
    if (step->node.partition && (step == nodes || step->node.partition != step[-1].node.partition))
      TW_TRY(plan_partition(frame, step, error));
    if (step->root == step && !tw_offload_of(frame->session, step)) size_with_epilogue(frame, step);
  }
  for (tw_step *step = nodes; step < end; step++)
    if (step->root == step && step->kernel &&
        (step->kernel->streams_from || step->kernel->streams_between) && !step->is_idle &&
        !tw_offload_of(frame->session, step))
      stream_with_neighbours(frame, step);
  for (tw_step *step = nodes; step < end; step++) {
    if (step != step->root->last) continue;
    step->root->flushes = may_flush(step->root) && !tw_offload_of(frame->session, step);
    stretch->steps[stretch->step_count++] = step->root;
  }
  return TWITE_OK;
}
