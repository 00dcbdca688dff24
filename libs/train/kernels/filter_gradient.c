// Shares a filter's gradient among the threads. A small filter over many pixels is summed in parts,
// whose number follows from the shapes alone.
#include "train/kernels/operators.h"

#include <string.h>

typedef struct plan {
  size_t pixels, rows, columns; // The last two are one group's.
  size_t pixel_parts, row_parts, column_parts, tasks;
  size_t parts_at; // In the scratch: the sums of all parts of the pixels but the first.
} plan;

static size_t pixels_of(const tr_window_attrs *a) {
  return a->images * (size_t)(a->spans[0].out * a->spans[1].out * a->spans[2].out);
}

static uint64_t multiplies(const tw_node *node) {
  return (uint64_t)pixels_of(node->attrs) * tw_elements(node->out[0]);
}

const tw_op tr_op_filter_gradient = {
    .name = "FilterGradient", TR_WINDOW_ROW, .inputs = 2, .multiplies = multiplies};

static bool accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return node->op == &tr_op_filter_gradient;
}

static bool resize(tw_step *step) {
  enum { SMALL_FILTER = 1 << 15, LEAST_PIXELS = 256, MOST_PARTS = 8, LEAST_COLUMNS = 192 };
  const tr_window_attrs *a = step->node.attrs;
  const size_t size = tw_elements(step->output);
  plan *p = step->state;
  *p = (plan){.pixels = pixels_of(a),
              .rows = a->narrow_channels / a->groups,
              .columns = size / a->narrow_channels,
              .pixel_parts = 1};
  while (size <= SMALL_FILTER && p->pixel_parts < MOST_PARTS &&
         p->pixels / p->pixel_parts >= (size_t)2 * LEAST_PIXELS)
    p->pixel_parts *= 2;
  const size_t wanted =
      tw_task_count(step, tw_product_cycles(step->cpu, multiplies(&step->node), false) + size / 2);
  const size_t each = tw_div_up(wanted, a->groups * p->pixel_parts);
  p->row_parts = tw_min(each, tw_div_up(p->rows, TR_OUTER_ROWS));
  p->column_parts = tw_min(tw_div_up(each, p->row_parts), tw_div_up(p->columns, LEAST_COLUMNS));
  p->tasks = tw_min(wanted, a->groups * p->pixel_parts * p->row_parts * p->column_parts);
  tw_reserve_for_threads(step, TR_OUTER_SCRATCH, p->tasks);
  p->parts_at = tw_lay_out(&step->scratch_bytes, (p->pixel_parts - 1) * size, sizeof(float));
  return true;
}

static float *sums_of(const tw_step *step, size_t part) {
  const plan *p = step->state;
  if (part == 0) return step->output->data;
  return (float *)((char *)step->node.scratch + p->parts_at) +
         (part - 1) * tw_elements(step->output);
}

// Takes the lowest digit from `*index`, and gives the range that it stands for.
static void cut(size_t *index, size_t parts, size_t count, size_t unit, size_t *first,
                size_t *end) {
  const size_t units = tw_div_up(count, unit), part = *index % parts;
  *first = tw_min(count, tw_part(units, parts, part) * unit);
  *end = tw_min(count, tw_part(units, parts, part + 1) * unit);
  *index /= parts;
}

static void run_task(const void *context, size_t task, size_t worker) {
  const tw_step *step = context;
  const tr_window_attrs *a = step->node.attrs;
  const plan *p = step->state;
  const size_t units = a->groups * p->pixel_parts * p->row_parts * p->column_parts;
  tr_outer part = {.spans = a->spans,
                   .narrow_step = a->narrow_channels,
                   .wide_step = a->wide_channels,
                   .channels = a->wide_channels / a->groups,
                   .out_step = p->columns,
                   .scratch = tw_thread_scratch(step, worker)};
  for (size_t unit = tw_part(units, p->tasks, task); unit < tw_part(units, p->tasks, task + 1);
       unit++) {
    size_t rest = unit;
    cut(&rest, p->column_parts, p->columns, TR_OUTER_COLUMNS, &part.first_column, &part.end_column);
    cut(&rest, p->row_parts, p->rows, TR_OUTER_ROWS / 8, &part.first_row, &part.end_row);
    const size_t group = rest % a->groups;
    rest /= a->groups;
    part.out = sums_of(step, rest) + group * p->rows * p->columns;
    cut(&rest, p->pixel_parts, p->pixels, 1, &part.first_pixel, &part.end_pixel);
    part.narrow = (const float *)step->node.in[0]->data + group * p->rows;
    part.wide = (const float *)step->node.in[1]->data + group * part.channels;
    tr_routines_of(step->isa)->outer(&part);
  }
}

static twite_status compute(const tw_step *step, twite_error *error) {
  (void)error;
  const plan *p = step->state;
  if (p->pixels == 0) {
    memset(step->output->data, 0, tw_bytes(step->output));
    return TWITE_OK;
  }
  tw_parallel_for(step->pool, p->tasks, run_task, step);
  for (size_t part = 1; part < p->pixel_parts; part++)
    tr_routines_of(step->isa)->add(sums_of(step, 0), sums_of(step, part),
                                   tw_elements(step->output));
  return TWITE_OK;
}

const tw_kernel tr_kernel_filter_gradient = {.name = "filter gradient",
                                             .state_size = sizeof(plan),
                                             .accepts = accepts,
                                             .resize = resize,
                                             .compute = compute};
