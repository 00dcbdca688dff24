#include "plan.h"

#include <stdlib.h>

// Time 0 is before the first launch, and launch i happens at i + 1.
typedef struct gpu_planned_buffer {
  size_t bytes; // 0 if it came with its memory.
  size_t born, dies;
  size_t slot;
  gpu_memory memory;
} planned_buffer;

typedef struct slot {
  size_t bytes, busy_until;
} slot;

#define NEVER SIZE_MAX

// Makes room for one more in an array that doubles. On failure it stays as it was.
static void *grown(gpu_plan *plan, void *items, size_t count, size_t size) {
  if (plan->status || count & (count - 1)) return items;
  void *moved = realloc(items, (count ? 2 * count : 1) * size);
  if (!moved) plan->status = delegate_no_memory(plan->error);
  return moved ? moved : items;
}

static gpu_buffer add_buffer(gpu_plan *plan, size_t bytes, gpu_memory memory) {
  plan->buffers = grown(plan, plan->buffers, plan->buffer_count, sizeof *plan->buffers);
  if (plan->status) return 0;
  plan->buffers[plan->buffer_count] = (planned_buffer){bytes, .born = NEVER, .memory = memory};
  return ++plan->buffer_count;
}

static gpu_buffer add_array(gpu_plan *plan, size_t elements, size_t element_bytes) {
  if (elements >= GPU_MOST_ELEMENTS)
    gpu_plan_fail(plan, TWITE_LIMIT, "a tensor of %zu elements is over the GPU kernels' limit, %d",
                  elements, GPU_MOST_ELEMENTS - 1);
  return add_buffer(plan, (elements ? elements : 1) * element_bytes, (gpu_memory){.address = 0});
}

gpu_buffer gpu_plan_tensor(gpu_plan *plan, size_t elements) {
  return add_array(plan, elements, plan->target->variant.half ? 2 : 4);
}

gpu_buffer gpu_plan_floats(gpu_plan *plan, size_t elements) { return add_array(plan, elements, 4); }

gpu_buffer gpu_plan_borrow(gpu_plan *plan, gpu_memory memory) {
  return add_buffer(plan, 0, memory);
}

static void own(gpu_plan *plan, gpu_memory memory) {
  plan->owned = grown(plan, plan->owned, plan->owned_count, sizeof *plan->owned);
  if (plan->status)
    gpu_free(plan->target->device, memory);
  else
    plan->owned[plan->owned_count++] = memory;
}

gpu_buffer gpu_plan_adopt(gpu_plan *plan, gpu_memory memory) {
  own(plan, memory);
  return gpu_plan_borrow(plan, memory);
}

static void use(gpu_plan *plan, gpu_buffer buffer, size_t time) {
  if (!buffer) return;
  planned_buffer *b = &plan->buffers[buffer - 1];
  if (time < b->born) b->born = time;
  if (time > b->dies) b->dies = time;
}

void gpu_plan_input(gpu_plan *plan, gpu_buffer buffer) { use(plan, buffer, 0); }
void gpu_plan_output(gpu_plan *plan, gpu_buffer buffer) { use(plan, buffer, NEVER); }

size_t gpu_groups_for(const gpu_plan *plan, size_t threads) {
  return gpu_tiles(threads, (size_t)plan->target->variant.group);
}

void gpu_plan_launch(gpu_plan *plan, gpu_kernel kernel, size_t groups, const gpu_operands operands,
                     const void *arguments, size_t argument_bytes) {
  if (groups == 0) return;
  plan->launches = grown(plan, plan->launches, plan->launch_count, sizeof *plan->launches);
  plan->operands = grown(plan, plan->operands, plan->launch_count, sizeof *plan->operands);
  if (plan->status) return;
  gpu_launch *launch = &plan->launches[plan->launch_count];
  *launch = (gpu_launch){kernel, groups, gpu_variant_threads(&plan->target->variant, kernel),
                         .argument_bytes = argument_bytes};
  memcpy(&launch->arguments, arguments, argument_bytes);
  memcpy(plan->operands[plan->launch_count++], operands, sizeof(gpu_operands));
  for (size_t i = 0; i < GPU_OPERANDS; i++) use(plan, operands[i], plan->launch_count);
}

// Takes the smallest idle slot that is large enough, or else widens the largest.
static void place(planned_buffer *b, slot *slots, size_t *count) {
  size_t best = *count;
  for (size_t i = 0; i < *count; i++) {
    if (slots[i].busy_until >= b->born) continue;
    const size_t bytes = slots[i].bytes, rival = slots[best].bytes;
    if (best == *count || (rival < b->bytes ? bytes > rival : bytes >= b->bytes && bytes < rival))
      best = i;
  }
  *count += best == *count;
  if (slots[best].bytes < b->bytes) slots[best].bytes = b->bytes;
  slots[best].busy_until = b->dies;
  b->slot = best;
}

static void share_memory(gpu_plan *plan, slot *slots) {
  planned_buffer *const end = plan->buffers + plan->buffer_count;
  size_t count = 0;
  for (size_t time = 0; time <= plan->launch_count; time++)
    for (planned_buffer *b = plan->buffers; b < end; b++)
      if (b->bytes && b->born == time) place(b, slots, &count);
  const size_t first = plan->owned_count;
  for (size_t i = 0; i < count && !plan->status; i++) {
    gpu_memory memory = {.address = 0};
    plan->status = gpu_allocate(plan->target->device, slots[i].bytes, &memory, plan->error);
    if (!plan->status) own(plan, memory);
  }
  for (planned_buffer *b = plan->buffers; b < end && !plan->status; b++)
    if (b->bytes && b->born != NEVER) b->memory = plan->owned[first + b->slot];
}

twite_status gpu_plan_finish(gpu_plan *plan, gpu_queue *queue) {
  DELEGATE_TRY(plan->status);
  slot *slots = calloc(plan->buffer_count + 1, sizeof *slots);
  if (!slots) return plan->status = delegate_no_memory(plan->error);
  if (plan->buffers) share_memory(plan, slots);
  free(slots);
  DELEGATE_TRY(plan->status);
  for (size_t i = 0; i < plan->launch_count; i++)
    for (size_t k = 0; k < GPU_OPERANDS; k++)
      plan->launches[i].operands[k] = gpu_plan_memory(plan, plan->operands[i][k]);
  return plan->status = gpu_record(queue, plan->launches, plan->launch_count, plan->error);
}

gpu_memory gpu_plan_memory(const gpu_plan *plan, gpu_buffer buffer) {
  return buffer && plan->buffers ? plan->buffers[buffer - 1].memory : (gpu_memory){.address = 0};
}

gpu_memory gpu_plan_release(gpu_plan *plan, gpu_buffer buffer) {
  const gpu_memory memory = gpu_plan_memory(plan, buffer);
  for (size_t i = 0; i < plan->owned_count; i++)
    if (plan->owned[i].address == memory.address) plan->owned[i].address = 0;
  return memory;
}

void gpu_plan_free(gpu_plan *plan) {
  for (size_t i = 0; i < plan->owned_count; i++) gpu_free(plan->target->device, plan->owned[i]);
  free(plan->owned);
  free(plan->buffers);
  free(plan->launches);
  free(plan->operands);
  *plan = (gpu_plan){0};
}
