// The report's pictures, as SVG. Both colour a step by its operator.
#pragma once

#include <stdio.h>

#include "timing.h"

// The steps of one operator, or of one delegate.
typedef struct step_group {
  const char *name;
  size_t steps;
  double ms, share;
} step_group;

typedef struct step_groups {
  step_group *list; // Slowest first, and to be freed.
  size_t count;
  const char *delegate; // Its steps' kernel, or null.
} step_groups;

bool is_delegated(const step_groups *groups, const twite_step *step);
step_groups group_steps(const runner *model, const timing *times);
// The number in the style sheet's class "c0", "c1" and so on. The quicker groups share the last.
size_t colour_of_group(size_t group);
size_t colour_of_step(const step_groups *groups, const twite_step *step);

// A bar for each step, as high as its time.
void draw_times(FILE *to, const timing *times, const step_groups *groups);
// A box for each block of the arena, from its first step to its last.
void draw_memory(FILE *to, const runner *model, const timing *times, const step_groups *groups);
