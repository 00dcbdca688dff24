// The kernel that finds a tensor's range, and then quantises it to fit.
#include "cpu/elementwise/convert.h"
#include "cpu/gemm/requantize.h"
#include "ops/elementwise/convert.h"
#include "ops/linear/dynamic_range.h"

#include <math.h>

typedef struct fit_run {
  const tw_step *step;
  size_t count, tasks;
  tw_range *ranges; // One for each task.
  tw_row_quant quant;
} fit_run;

static bool fit_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return node->op == &tw_op_quantize_to_fit;
}

static size_t task_count(const tw_step *step) {
  return tw_task_count(step, tw_elements(step->node.in[0]) / 4);
}

static bool fit_resize(tw_step *step) {
  step->scratch_bytes = task_count(step) * sizeof(tw_range);
  return true;
}

static void measure_part(const void *context, size_t index, size_t worker) {
  (void)worker;
  const fit_run *run = context;
  const size_t first = tw_part(run->count, run->tasks, index);
  run->ranges[index] =
      run->step->isa->requantize->measure((const float *)run->step->node.in[0]->data + first,
                                          tw_part(run->count, run->tasks, index + 1) - first);
}

static void quantize_part(const void *context, size_t index, size_t worker) {
  (void)worker;
  const fit_run *run = context;
  const tw_node *node = &run->step->node;
  const size_t first = tw_part(run->count, run->tasks, index);
  run->step->isa->convert->quantize_to_fit(
      (const float *)node->in[0]->data + first, tw_part(run->count, run->tasks, index + 1) - first,
      run->quant.scale, run->quant.zero_point - INT8_MIN, (uint8_t *)node->out[0]->data + first);
}

static twite_status fit_compute(const tw_step *step, twite_error *error) {
  (void)error;
  const tw_node *node = &step->node;
  fit_run run = {.step = step,
                 .count = tw_elements(node->in[0]),
                 .tasks = task_count(step),
                 .ranges = (tw_range *)node->scratch};
  tw_range all = {0};
  if (run.count) tw_parallel_for(step->pool, run.tasks, measure_part, &run);
  for (size_t i = 0; run.count && i < run.tasks; i++)
    all = (tw_range){fminf(all.low, run.ranges[i].low), fmaxf(all.high, run.ranges[i].high)};
  run.quant = tw_row_quant_to_fit(all);
  if (run.count) tw_parallel_for(step->pool, run.tasks, quantize_part, &run);
  tw_set_float(node->out[1], 0, run.quant.scale);
  tw_set_int(node->out[2], 0, run.quant.zero_point - INT8_MIN);
  return TWITE_OK;
}

const tw_kernel tw_kernel_quantize_to_fit = {.name = "quantize to fit",
                                             .accepts = fit_accepts,
                                             .resize = fit_resize,
                                             .compute = fit_compute};
