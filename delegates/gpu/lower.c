#include "lower.h"

#include <math.h>
#include <stdlib.h>

typedef struct gpu_value {
  gpu_buffer buffer;
  size_t uses, last_user; // Leaving the partition counts as a use by no operation.
} gpu_value;

size_t gpu_extent(const twite_value *value, size_t first, size_t end) {
  size_t extent = 1;
  for (size_t axis = first; axis < end; axis++) extent *= (size_t)value->dims[axis];
  return extent;
}

int64_t gpu_broadcast_stride(const twite_value *value, size_t rank, size_t axis) {
  if (axis + value->rank < rank) return 0;
  const size_t own = axis + value->rank - rank;
  return value->dims[own] == 1 ? 0 : gpu_stride(value, own);
}

int gpu_word(const twite_operation *op, const char *attribute, const char *const *words) {
  for (int i = 0; words[i]; i++)
    if (twite_word_is(op, attribute, words[i])) return i;
  return -1;
}

// Between the host's floats and the stored type, with `narrow` or `widen`.
static gpu_buffer converted(gpu_plan *plan, gpu_kernel kernel, gpu_buffer in, size_t elements) {
  if (!plan->target->variant.half) return in;
  const gpu_buffer out =
      (kernel == gpu_kernel_narrow ? gpu_plan_tensor : gpu_plan_floats)(plan, elements);
  const gpu_pointwise_arguments p = {.threads = (int)elements};
  gpu_plan_launch(plan, kernel, gpu_groups_for(plan, elements),
                  (gpu_operands){in, [GPU_OUTPUT] = out}, &p, sizeof p);
  return out;
}

// Sends words to the device now. Those of a tensor are then stored, and packed if a layout is
// given.
static gpu_memory upload(gpu_lowering *l, const void *words, size_t count, bool is_tensor,
                         const gpu_nest *layout) {
  gpu_memory memory = {.address = 0};
  if (l->plan->status || count == 0) return memory;
  gpu_plan once = {l->plan->target, l->plan->error};
  const gpu_buffer in = gpu_plan_floats(&once, count);
  gpu_buffer out = is_tensor ? converted(&once, gpu_kernel_narrow, in, count) : in;
  if (layout) out = gpu_plan_packed(&once, *layout, out);
  gpu_plan_input(&once, in);
  gpu_plan_output(&once, out);
  l->plan->status = gpu_plan_finish(&once, l->queue);
  if (!l->plan->status) {
    gpu_transfer transfer = {gpu_plan_memory(&once, in), 4 * count};
    const gpu_traffic traffic = {.input_count = 1, .inputs = &transfer};
    l->plan->status = gpu_run(l->queue, &traffic, &words, NULL, once.error);
  }
  if (!l->plan->status) memory = gpu_plan_release(&once, out);
  gpu_plan_free(&once);
  return memory;
}

gpu_buffer gpu_table(gpu_lowering *l, const void *words, size_t bytes) {
  return gpu_plan_adopt(l->plan, upload(l, words, bytes / 4, false, NULL));
}

static gpu_buffer constant(gpu_lowering *l, gpu_memory *kept, const twite_value *value,
                           const gpu_nest *layout) {
  if (!kept->address) *kept = upload(l, value->data, value->elements, true, layout);
  return gpu_plan_borrow(l->plan, *kept);
}

gpu_buffer gpu_read(gpu_lowering *l, const twite_value *value) {
  if (!value) return 0;
  gpu_buffer *buffer = &l->values[value->id].buffer;
  if (!*buffer && value->kind == TWITE_CONSTANT)
    *buffer = constant(l, &l->constants->by_value[value->id], value, NULL);
  if (!*buffer && value->kind == TWITE_FROM_SHAPES)
    *buffer = gpu_plan_adopt(l->plan, upload(l, value->data, value->elements, true, NULL));
  return *buffer;
}

gpu_buffer gpu_read_packed(gpu_lowering *l, const twite_value *value, gpu_nest layout) {
  if (value->kind != TWITE_CONSTANT) return gpu_plan_packed(l->plan, layout, gpu_read(l, value));
  return constant(l, &l->constants->by_operation[l->index], value, &layout);
}

void gpu_assign(gpu_lowering *l, const twite_value *value, gpu_buffer buffer) {
  l->values[value->id].buffer = buffer;
}

gpu_buffer gpu_write(gpu_lowering *l, const twite_value *value) {
  return l->values[value->id].buffer = gpu_plan_tensor(l->plan, value->elements);
}

// Adds the operation that reads `result` to the output, if the epilogue's fixed order allows.
static bool absorb(gpu_lowering *l, const twite_operation *next, const twite_value *result,
                   gpu_output *output) {
  const gpu_operator *row = gpu_operator_of(next);
  gpu_epilogue *e = &output->epilogue;
  if (row->lower == gpu_lower_view) return true;
  if (e->adds) return false;
  if (row->lower == gpu_lower_unary && row->kind <= GPU_LAST_FUSED && e->function == GPU_SAME) {
    if (row->kind == GPU_SAME) {
      if (e->low != -INFINITY || e->high != INFINITY) return false;
      e->low = next->low;
      e->high = next->high;
    }
    e->function = row->kind;
    e->alpha = gpu_real(next, "alpha");
    return true;
  }
  if (row->lower != gpu_lower_binary || row->kind != GPU_ADD) return false;
  const twite_value *other = next->inputs[next->inputs[0]->id == result->id];
  if (other->elements != result->elements || next->outputs[0]->elements != result->elements)
    return false;
  if (!(output->residual = gpu_read(l, other))) return false; // It has yet to be computed.
  e->adds = true;
  e->sum_low = next->low;
  e->sum_high = next->high;
  return true;
}

gpu_output gpu_output_of(gpu_lowering *l, const twite_operation *op, const twite_value *bias) {
  gpu_output output = {{bias != NULL, op->low, op->high}, gpu_read(l, bias)};
  const twite_value *result = op->outputs[0];
  for (;;) {
    const gpu_value *use = &l->values[result->id];
    if (use->uses != 1 || use->last_user == SIZE_MAX) break;
    const twite_operation *next = l->partition->operations[use->last_user];
    if (!absorb(l, next, result, &output)) break;
    l->absorbed[use->last_user] = true;
    result = next->outputs[0];
  }
  output.out = gpu_write(l, result);
  return output;
}

static void note_use(gpu_lowering *l, const twite_value *value, size_t user) {
  if (!value) return;
  l->values[value->id].uses++;
  l->values[value->id].last_user = user;
}

// `ends` gets the buffers that the host fills, and then those that it reads.
static void lower_all(gpu_lowering *l, gpu_buffer *ends) {
  const twite_partition *p = l->partition;
  for (size_t i = 0; i < p->operation_count; i++)
    for (size_t k = 0; k < p->operations[i]->input_count; k++)
      note_use(l, p->operations[i]->inputs[k], i);
  for (size_t i = 0; i < p->output_count; i++) note_use(l, p->outputs[i], SIZE_MAX);
  for (size_t i = 0; i < p->value_count; i++)
    if (p->values[i]->elements >= GPU_MOST_ELEMENTS)
      gpu_plan_tensor(l->plan, p->values[i]->elements); // Which refuses.

  for (size_t i = 0; i < p->input_count; i++, ends++) {
    const twite_value *in = p->inputs[i];
    *ends = gpu_plan_floats(l->plan, in->elements);
    gpu_plan_input(l->plan, *ends);
    gpu_assign(l, in, converted(l->plan, gpu_kernel_narrow, *ends, in->elements));
  }
  for (; l->index < p->operation_count && !l->plan->status; l->index++) {
    const twite_operation *op = p->operations[l->index];
    const gpu_operator *row = gpu_operator_of(op);
    if (!l->absorbed[l->index]) row->lower(l, op, row->kind);
  }
  for (size_t i = 0; i < p->output_count; i++, ends++) {
    const twite_value *out = p->outputs[i];
    *ends = converted(l->plan, gpu_kernel_widen, gpu_read(l, out), out->elements);
    gpu_plan_output(l->plan, *ends);
  }
}

twite_status gpu_lower_partition(gpu_plan *plan, gpu_queue *queue, gpu_constants *constants,
                                 const twite_partition *partition, gpu_traffic *traffic) {
  const size_t inputs = partition->input_count, outputs = partition->output_count;
  gpu_lowering l = {plan,
                    queue,
                    constants,
                    partition,
                    calloc(partition->value_count, sizeof *l.values),
                    calloc(partition->operation_count, sizeof *l.absorbed)};
  gpu_buffer *ends = calloc(inputs + outputs + 1, sizeof *ends);
  if (l.values && l.absorbed && ends) {
    lower_all(&l, ends);
    gpu_plan_finish(plan, queue);
    for (size_t i = 0; i < inputs; i++)
      traffic->inputs[i] =
          (gpu_transfer){gpu_plan_memory(plan, ends[i]), partition->inputs[i]->bytes};
    for (size_t i = 0; i < outputs; i++)
      traffic->outputs[i] =
          (gpu_transfer){gpu_plan_memory(plan, ends[inputs + i]), partition->outputs[i]->bytes};
  } else {
    plan->status = delegate_no_memory(plan->error);
  }
  free(l.values);
  free(l.absorbed);
  free(ends);
  return plan->status;
}
