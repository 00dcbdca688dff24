#include "charts.h"

#include <math.h>
#include <stdlib.h>

#include "failure.h"
#include "text.h"

enum { COLOURS = 8, WIDTH = 1100, LEFT = 64, TOP = 10, BOTTOM = 26 };

bool is_delegated(const step_groups *groups, const twite_step *step) {
  return groups->delegate && strcmp(step->kernel, groups->delegate) == 0;
}

// A step's first operator says little of a whole partition.
static const char *group_name(const step_groups *groups, const twite_step *step) {
  return is_delegated(groups, step) ? step->kernel : step->op;
}

static size_t find_group(const step_groups *groups, const twite_step *step) {
  size_t i = 0;
  while (i < groups->count && strcmp(groups->list[i].name, group_name(groups, step)) != 0) i++;
  return i;
}

static int slowest_first(const void *a, const void *b) {
  const double first = ((const step_group *)a)->ms, second = ((const step_group *)b)->ms;
  return (first < second) - (first > second);
}

step_groups group_steps(const runner *model, const timing *times) {
  step_groups groups = {must(calloc(times->step_count + 1, sizeof(step_group))), 0,
                        model->delegate_name};
  for (const timed_step *t = times->steps; t < times->steps + times->step_count; t++) {
    step_group *group = &groups.list[find_group(&groups, &t->step)];
    groups.count += !group->steps;
    *group = (step_group){group_name(&groups, &t->step), group->steps + 1, group->ms + t->ms,
                          group->share + t->share};
  }
  qsort(groups.list, groups.count, sizeof *groups.list, slowest_first);
  return groups;
}

size_t colour_of_group(size_t group) { return group < COLOURS ? group : COLOURS - 1; }

size_t colour_of_step(const step_groups *groups, const twite_step *step) {
  return colour_of_group(find_group(groups, step));
}

// Steps run to the right, and an amount upwards.
typedef struct chart {
  FILE *to;
  double step_width, scale, base;
} chart;

// 1, 2 or 5 times a power of ten, that cuts `range` into at most `parts`.
static double tick_for(double range, double parts) {
  const double power = pow(10, floor(log10(range / parts))), rest = range / parts / power;
  return power * (rest <= 1 ? 1 : rest <= 2 ? 2 : rest <= 5 ? 5 : 10);
}

static chart begin_chart(FILE *to, size_t steps, double most, int height, bool in_bytes) {
  if (!(most > 0)) most = 1;
  const chart c = {to, (WIDTH - LEFT) / fmax((double)steps, 1), height / most, TOP + height};
  fprintf(to, "<svg viewBox='0 0 %d %d' role=img>\n", WIDTH, TOP + height + BOTTOM);
  const double tick = tick_for(most, 5);
  for (int i = 0; i * tick <= most; i++) {
    const double y = c.base - i * tick * c.scale;
    fprintf(to, "<line x1=%d x2=%d y1=%.1f y2=%.1f /><text x=%d y=%.1f text-anchor=end>", LEFT,
            WIDTH, y, y, LEFT - 6, y + 4);
    if (in_bytes)
      fprintf(to, "%sB</text>\n", describe_amount(i * tick).text);
    else
      fprintf(to, "%ss</text>\n", describe_amount(i * tick / 1e3).text);
  }
  const size_t every = (size_t)fmax(tick_for(fmax((double)steps, 1), 16), 1);
  fprintf(to, "<text x=%d y=%.0f text-anchor=end>step</text>", LEFT - 6, c.base + 18);
  for (size_t step = 0; step < steps; step += every)
    fprintf(to, "<text x=%.1f y=%.0f text-anchor=middle>%zu</text>",
            LEFT + ((double)step + 0.5) * c.step_width, c.base + 18, step);
  return c;
}

// It links to its first step's row, and the caller ends its tooltip with end_box.
static void begin_box(const chart *c, size_t first, size_t last, double low, double size,
                      const char *style) {
  const double width = (double)(last - first + 1) * c->step_width,
               height = fmax(size * c->scale, 0.7);
  fprintf(c->to, "<a href='#step%zu'><rect class='%s' x=%.2f y=%.2f width=%.2f height=%.2f><title>",
          first, style, LEFT + (double)first * c->step_width, c->base - low * c->scale - height,
          width - fmin(1, width / 5), height);
}

static void end_box(const chart *c, const twite_step *step) {
  fprintf(c->to, ": %s ", step->op);
  print_html(c->to, twite_tensor_name(step->output));
  fputs("</title></rect></a>\n", c->to);
}

void draw_times(FILE *to, const timing *times, const step_groups *groups) {
  double most = 0;
  for (size_t i = 0; i < times->step_count; i++) most = fmax(most, times->steps[i].ms);
  const chart c = begin_chart(to, times->step_count, most, 170, false);
  for (size_t i = 0; i < times->step_count; i++) {
    const timed_step *t = &times->steps[i];
    char style[24];
    snprintf(style, sizeof style, "c%zu", colour_of_step(groups, &t->step));
    begin_box(&c, i, i, 0, t->ms, style);
    fprintf(to, "%ss in step %zu", describe_amount(t->ms / 1e3).text, i);
    end_box(&c, &t->step);
  }
  fputs("</svg>\n", to);
}

void draw_memory(FILE *to, const runner *model, const timing *times, const step_groups *groups) {
  twite_block block;
  double top = 0;
  for (size_t i = 0; runner_block(model, i, &block); i++)
    top = fmax(top, (double)(block.offset + block.bytes));
  const chart c = begin_chart(to, times->step_count, top, 260, true);
  for (size_t i = 0; runner_block(model, i, &block); i++) {
    const twite_step *step = &times->steps[block.first_step].step;
    char style[40];
    snprintf(style, sizeof style, "c%zu %s", colour_of_step(groups, step),
             block.is_scratch ? "scratch" : "block");
    begin_box(&c, block.first_step, block.last_step, (double)block.offset, (double)block.bytes,
              style);
    fprintf(to, "%sB%s, steps %zu to %zu", describe_amount((double)block.bytes).text,
            block.is_scratch ? " of scratch" : "", block.first_step, block.last_step);
    end_box(&c, step);
  }
  fputs("</svg>\n", to);
}
