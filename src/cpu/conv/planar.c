#include "cpu/conv/planar.h"

#include "cpu/conv/depthwise.h"
#include "cpu/conv/planar_filter.h"
#include "cpu/conv/winograd_filter.h"

#include <string.h>

enum { Z, Y, X };

// One spatial axis. At position p, tap t reads the input at p × stride + t × dilation − before, and
// phase f gives the output at p × phases + f − crop.
typedef struct axis {
  int64_t in, out, stride, dilation, before, crop;
  size_t positions, taps, phases;
  size_t in_step, out_step; // In floats, from one element to the next.
  // A patch has so many positions, and so many copies of its input, each `patch` + `halo` long. A
  // copy holds every stride-th input, or else what just one tap reads, where that is less.
  size_t patch, patches, copies, halo;
  bool copies_each_tap;
} axis;

typedef struct plan {
  tw_planar_filter filter;
  axis axes[TW_MAX_SPATIAL];
  size_t in_channel_step, out_channel_step, image_inputs, image_outputs;
  size_t pitch, plane; // In floats, from one line and one plane to the next.
  // Short lines are summed as one run, with the halos between them.
  bool joins_lines, writes_in_place;
  size_t result_stride, results_at; // In floats, within a thread's scratch.
  size_t offsets_at, packed_at;     // In bytes, within the step's.
  size_t items, tasks;
} plan;

// ---- Choosing

// Compares the cycles that one group takes for a pixel. Winograd's takes about half the usual.
static bool beats_channels_in_lanes(const tw_node *node, const tw_planar_filter *f,
                                    const tw_cpu *cpu) {
  const double lanes = (double)cpu->isa->lanes, depth = (double)f->row_length;
  const double ins = (double)f->stored.ins, outs = (double)f->stored.outs;
  if (tw_depthwise_accepts(node, cpu) && 2 * f->stored.groups * f->stored.outs >= cpu->isa->lanes)
    return false;
  const double by_columns = depth * (ceil(outs / lanes) / 2 + 0.3),
               by_depth = outs * (depth / lanes + 8);
  const double usual = (ins >= lanes ? fmin(by_columns, by_depth) : by_columns) + 4;
  const double phases = (double)f->phase_count;
  const double planar = 1.5 * (ins / phases + outs) + depth / lanes * fmax(outs / 2, 1 / phases);
  return planar < 0.7 * usual && (planar < 0.35 * usual || !tw_winograd_size(node, cpu));
}

static bool accepts_any(const tw_node *node, const tw_cpu *cpu) {
  if ((node->op != &tw_op_conv && node->op != &tw_op_conv_transpose) || !tw_conv_suits_planes(node))
    return false;
  if (((const tw_conv_attrs *)node->attrs)->channels_first) return true;
  if (!tw_conv_has_filter(node) || !tw_conv_has_many_pixels(node)) return false;
  const tw_planar_filter filter = tw_planar_filter_of(node);
  return beats_channels_in_lanes(node, &filter, cpu);
}

static bool accepts_constant(const tw_node *node, const tw_cpu *cpu) {
  return accepts_any(node, cpu) && tw_product_is_fixed(node);
}

static twite_status prepare(const tw_node *node, const tw_preparation *context,
                            const void **prepared) {
  const tw_planar_filter filter = tw_planar_filter_of(node);
  float *rows = tw_region_block(context->region, tw_planar_filter_bytes(&filter));
  if (!rows) return tw_no_memory(context->error);
  tw_planar_pack(node, &filter, rows);
  *prepared = rows;
  return TWITE_OK;
}

// ---- Planning

static axis axis_of(const tw_planar_filter *f, int which, tw_span s) {
  axis a = {.in = s.in,
            .out = s.out,
            .stride = s.stride,
            .dilation = s.dilation,
            .before = s.before,
            .positions = (size_t)s.out,
            .taps = f->taps[which],
            .phases = f->phases[which]};
  if (!f->is_transposed) return a;
  a.in = s.out;
  a.out = s.in;
  a.stride = 1;
  a.before = (int64_t)(a.taps - 1) * s.dilation - s.before / s.stride;
  a.crop = s.before % s.stride;
  a.positions = tw_div_up((size_t)(a.out + a.crop), a.phases);
  return a;
}

// Cuts the axis evenly into patches of at most about `most` positions.
static void cut(axis *a, size_t most, size_t unit) {
  a->patch = tw_div_up(a->positions, tw_div_up(a->positions, tw_max(most, 1)));
  a->patch = tw_min(tw_round_up(a->patch, unit), a->positions);
  a->patches = tw_div_up(a->positions, a->patch);
  const size_t reach = (a->taps - 1) * (size_t)a->dilation;
  a->copies = tw_min((size_t)a->stride, reach + 1);
  a->halo = reach / (size_t)a->stride;
  a->copies_each_tap = tw_size_mul(a->taps, a->patch) <= tw_size_mul(a->copies, a->patch + a->halo);
  if (!a->copies_each_tap) return;
  a->copies = a->taps;
  a->halo = 0;
}

static bool is_plain(const axis *a) {
  return a->taps == 1 && a->phases == 1 && a->stride == 1 && a->before == 0 && a->in == a->out;
}

static void find_axes(const tw_node *node, plan *p) {
  const bool channels_first = ((const tw_conv_attrs *)node->attrs)->channels_first;
  const tw_filter *f = &p->filter.stored;
  tw_span spans[TW_MAX_SPATIAL];
  tw_conv_spans(node, spans);
  size_t in_step = channels_first ? 1 : f->groups * f->ins;
  size_t out_step = channels_first ? 1 : f->groups * f->outs;
  for (int i = X; i >= Z; i--) {
    axis *a = &p->axes[i];
    *a = axis_of(&p->filter, i, spans[i]);
    a->in_step = in_step;
    a->out_step = out_step;
    in_step *= (size_t)a->in;
    out_step *= (size_t)a->out;
  }
  p->in_channel_step = channels_first ? in_step : 1;
  p->out_channel_step = channels_first ? out_step : 1;
  p->image_inputs = tw_count_after(&node->in[TW_DATA]->shape, 0);
  p->image_outputs = tw_count_after(&node->out[0]->shape, 0);
  // An image one pixel wide is taken as one pixel high, and a 1×1 filter's image as one line.
  axis *x = &p->axes[X];
  for (axis *outer = x - 1; is_plain(x); outer--) {
    if (x->in == 1 && outer->phases == 1) {
      const axis single = *x;
      *x = *outer;
      *outer = single;
    } else if (is_plain(outer)) {
      x->out = x->in *= outer->in;
      x->positions = (size_t)x->in;
      outer->positions = (size_t)(outer->out = outer->in = 1);
    } else {
      break;
    }
    if (outer == p->axes) break;
  }
}

static size_t plane_count(const plan *p) {
  return tw_size_mul(tw_size_mul(p->filter.stored.ins, p->axes[Z].copies),
                     tw_size_mul(p->axes[Y].copies, p->axes[X].copies));
}

static size_t row_count(const plan *p) { return p->filter.phase_count * p->filter.stored.outs; }

// A patch should fit the first cache, but be large beside its halo and long enough for a tile.
static void size_patches(const tw_step *step, plan *p) {
  enum { LONGEST = 2048, TALLEST_HALO = 3 };
  axis *y = &p->axes[Y], *x = &p->axes[X];
  const size_t lanes = step->isa->lanes, shortest = 16 * lanes;
  p->writes_in_place = p->filter.phase_count == 1 && x->out_step == 1;
  cut(&p->axes[Z], 1, 1);
  cut(y, 4, 1);
  cut(x, LONGEST, 1);
  const size_t planes = tw_size_add(plane_count(p), p->writes_in_place ? 0 : row_count(p));
  const size_t fitting = step->cpu->l1_bytes / sizeof(float) / planes;
  const size_t height = tw_min(y->positions, tw_max(1, TALLEST_HALO * y->halo));
  cut(x,
      tw_min(tw_max(fitting / (height + y->halo), tw_max(shortest, tw_min(x->halo, LONGEST))),
             LONGEST),
      4 * lanes);
  p->pitch = x->patch + x->halo;
  cut(y, tw_max(height, tw_max(fitting, shortest) / p->pitch), 1);
  p->joins_lines =
      y->patch > 1 && (p->pitch < tw_round_up(x->patch, lanes) || p->pitch < 3 * lanes);
  if (!p->joins_lines) p->pitch = tw_round_up(p->pitch, lanes);
  p->writes_in_place &= !p->joins_lines;
  // An odd number of cache lines, so that planes do not crowd into a few sets of the cache.
  p->plane = tw_round_up(tw_size_mul(y->patch + y->halo, p->pitch), 16) | 16;
  p->result_stride = tw_round_up(tw_size_mul(y->patch, p->pitch), 16) | 16;
}

static bool resize(tw_step *step) {
  const tw_node *node = &step->node;
  plan *p = step->state;
  *p = (plan){.filter = tw_planar_filter_of(node)};
  find_axes(node, p);
  size_patches(step, p);
  p->items = (size_t)node->out[0]->shape.dims[0] * p->filter.stored.groups;
  for (int i = Z; i <= X; i++) p->items *= p->axes[i].patches;
  const uint64_t cycles = tw_product_cycles(step->cpu, node->op->multiplies(node), false) +
                          tw_elements(node->out[0]) / 2;
  p->tasks = tw_min(p->items, tw_task_count(step, cycles));
  p->results_at = tw_size_add(tw_size_mul(plane_count(p), p->plane), 16);
  const size_t results = p->writes_in_place ? 0 : tw_size_mul(row_count(p), p->result_stride);
  tw_reserve_for_threads(step, tw_size_mul(tw_size_add(p->results_at, results), sizeof(float)),
                         p->tasks);
  const size_t tables = p->filter.is_even ? 1 : p->filter.phase_count;
  p->offsets_at =
      tw_lay_out(&step->scratch_bytes, tw_size_mul(tables, p->filter.row_length), sizeof(size_t));
  if (!step->prepared)
    p->packed_at = tw_lay_out(&step->scratch_bytes, 1, tw_planar_filter_bytes(&p->filter));
  return true;
}

// ---- Running

// Which copy a tap reads, and from where in it.
static size_t copy_for(const axis *a, size_t tap, size_t *shift) {
  const size_t reach = tap * (size_t)a->dilation;
  *shift = a->copies_each_tap ? 0 : a->stride == 1 ? reach : reach / (size_t)a->stride;
  return a->copies_each_tap ? tap : reach - *shift * (size_t)a->stride;
}

// The input at the start of a copy, for the patch that begins at position `first`.
static int64_t copy_start(const axis *a, size_t copy, size_t first) {
  return (int64_t)first * a->stride + (int64_t)copy * (a->copies_each_tap ? a->dilation : 1) -
         a->before;
}

// The taps go in the filter's own order, which find_axes may have kept in other axes: an axis that
// it exchanges has one tap, so the order is the same.
static void find_offsets(const plan *p, size_t index, size_t *offsets) {
  const tw_phase phase = tw_phase_at(&p->filter, index);
  const axis *a = p->axes;
  size_t count = 0, unused, down, across;
  for (size_t z = phase.first_tap[Z]; z < a[Z].taps; z++)
    for (size_t y = phase.first_tap[Y]; y < a[Y].taps; y++) {
      const size_t line = copy_for(&a[Z], z, &unused) * a[Y].copies + copy_for(&a[Y], y, &down);
      for (size_t x = phase.first_tap[X]; x < a[X].taps; x++) {
        const size_t copy = line * a[X].copies + copy_for(&a[X], x, &across);
        offsets[count++] = copy * p->plane + down * p->pitch + across;
      }
    }
  const size_t channel = a[Z].copies * a[Y].copies * a[X].copies * p->plane;
  for (size_t k = count; k < count * p->filter.stored.ins; k++)
    offsets[k] = offsets[k - count] + channel;
}

typedef struct patch {
  const tw_step *step;
  size_t first[TW_MAX_SPATIAL], count[TW_MAX_SPATIAL]; // Of its positions.
  const float *in;                                     // At the group's first channel.
  float *out, *planes;
} patch;

// How many steps of `stride` it takes to go at least `distance`, up to `most`.
static size_t steps_to(int64_t distance, int64_t stride, size_t most) {
  if (distance <= 0) return 0;
  return tw_min((size_t)(stride == 1 ? distance : (distance + stride - 1) / stride), most);
}

// One copy along each axis, for every channel of the group.
static void fill_planes(const patch *at, const int64_t start[TW_MAX_SPATIAL], float *plane,
                        size_t plane_step) {
  const plan *p = at->step->state;
  const axis *z = &p->axes[Z], *y = &p->axes[Y], *x = &p->axes[X];
  const size_t length = at->count[X] + x->halo, left = steps_to(-start[X], x->stride, length);
  const size_t right = tw_max(left, steps_to(x->in - start[X], x->stride, length));
  const bool has_data = left < right && start[Z] >= 0 && start[Z] < z->in;
  for (size_t c = 0; c < p->filter.stored.ins; c++, plane += plane_step)
    for (size_t line = 0; line < at->count[Y] + y->halo; line++) {
      const int64_t iy = start[Y] + (int64_t)line * y->stride;
      float *to = plane + line * p->pitch;
      if (!has_data || iy < 0 || iy >= y->in) {
        memset(to, 0, length * sizeof *to);
        continue;
      }
      const size_t ix = (size_t)(start[X] + (int64_t)left * x->stride);
      if (left) memset(to, 0, left * sizeof *to);
      at->step->isa->planar->gather(at->in + c * p->in_channel_step +
                                        (size_t)start[Z] * z->in_step + (size_t)iy * y->in_step +
                                        ix * x->in_step,
                                    (size_t)x->stride * x->in_step, right - left, to + left);
      if (right < length) memset(to + right, 0, (length - right) * sizeof *to);
    }
}

static void read_patch(const patch *at) {
  const plan *p = at->step->state;
  const axis *a = p->axes;
  const size_t channel = a[Z].copies * a[Y].copies * a[X].copies * p->plane;
  float *plane = at->planes;
  for (size_t z = 0; z < a[Z].copies; z++)
    for (size_t y = 0; y < a[Y].copies; y++)
      for (size_t x = 0; x < a[X].copies; x++, plane += p->plane)
        fill_planes(at,
                    (int64_t[]){copy_start(&a[Z], z, at->first[Z]),
                                copy_start(&a[Y], y, at->first[Y]),
                                copy_start(&a[X], x, at->first[X])},
                    plane, channel);
}

// A long sum goes in blocks of its depth, each of which adds to the output.
static void sum_in_blocks(const tw_step *step, tw_shifted_sum sum) {
  enum { DEEPEST = 1024 };
  for (; sum.depth > DEEPEST + DEEPEST / 4; sum.depth -= DEEPEST) {
    tw_shifted_sum block = sum;
    block.depth = DEEPEST;
    block.clamp = TW_NO_CLAMP;
    step->isa->planar->sum(&block);
    sum.offsets += DEEPEST;
    sum.weights += DEEPEST;
    sum.biases = NULL;
  }
  step->isa->planar->sum(&sum);
}

static void sum_patch(const patch *at, const float *rows) {
  const tw_step *step = at->step;
  const plan *p = step->state;
  const tw_planar_filter *f = &p->filter;
  const size_t *offsets = (const size_t *)((const char *)step->node.scratch + p->offsets_at);
  tw_shifted_sum sum = {.rows = f->is_even ? row_count(p) : f->stored.outs,
                        .count =
                            at->count[X] + (p->joins_lines ? (at->count[Y] - 1) * p->pitch : 0),
                        .weight_stride = f->row_length,
                        .out_stride = p->writes_in_place ? p->out_channel_step : p->result_stride,
                        .clamp = step->node.clamp};
  for (size_t row = 0, index = 0; row < row_count(p); row += sum.rows, index++) {
    sum.offsets = offsets + index * f->row_length;
    sum.depth = f->is_even ? f->row_length - 1 : tw_phase_at(f, index).taps * f->stored.ins;
    sum.biases = rows + row * f->row_length;
    sum.weights = sum.biases + 1;
    for (size_t line = 0; line < (p->joins_lines ? 1 : at->count[Y]); line++) {
      sum.planes = at->planes + line * p->pitch;
      sum.out = p->writes_in_place
                    ? at->out + at->first[Z] * p->axes[Z].out_step +
                          (at->first[Y] + line) * p->axes[Y].out_step + at->first[X]
                    : at->planes + p->results_at + row * p->result_stride + line * p->pitch;
      sum_in_blocks(step, sum);
    }
  }
}

static int64_t output_at(const axis *a, size_t position, size_t phase) {
  return (int64_t)(position * a->phases + phase) - a->crop;
}

// One line of one channel, from the results of all its phases, which are `phase_step` apart.
static void write_line(const patch *at, const float *results, size_t phase_step, float *line) {
  const axis *x = &((const plan *)at->step->state)->axes[X];
  const int64_t start = output_at(x, at->first[X], 0), phases = (int64_t)x->phases;
  const size_t count = at->count[X];
  if (phases == 1 && x->out_step == 1) {
    at->step->isa->planar->gather(results, 1, count, line + start);
    return;
  }
  size_t zipped = 0, first = start < 0;
  if (phases == 2 && x->out_step == 1) {
    zipped = tw_min(count, (size_t)(x->out - start) / 2);
    if (first < zipped)
      at->step->isa->planar->zip(results + first, results + phase_step + first, zipped - first,
                                 line + (start + 2 * (int64_t)first));
  }
  for (int64_t phase = 0; phase < phases; phase++, results += phase_step) {
    const size_t end = steps_to(x->out - start - phase, phases, count),
                 step = x->phases * x->out_step;
    if (first && start + phase >= 0 && end)
      line[(size_t)(start + phase) * x->out_step] = results[0];
    const size_t from = tw_max(first, zipped);
    size_t to = (size_t)(start + phase + (int64_t)from * phases) * x->out_step;
#pragma GCC unroll 4
    for (size_t i = from; i < end; i++, to += step) line[to] = results[i];
  }
}

static void write_patch(const patch *at) {
  const plan *p = at->step->state;
  const axis *z = &p->axes[Z], *y = &p->axes[Y];
  const size_t outs = p->filter.stored.outs, phase_step = outs * p->result_stride;
  for (size_t index = 0; index < z->phases * y->phases; index++) {
    const int64_t oz = output_at(z, at->first[Z], index / y->phases);
    const float *results = at->planes + p->results_at + index * p->axes[X].phases * phase_step;
    for (size_t line = 0; oz >= 0 && oz < z->out && line < at->count[Y]; line++) {
      const int64_t oy = output_at(y, at->first[Y] + line, index % y->phases);
      for (size_t c = 0; oy >= 0 && oy < y->out && c < outs; c++)
        write_line(at, results + c * p->result_stride + line * p->pitch, phase_step,
                   at->out + c * p->out_channel_step + (size_t)oz * z->out_step +
                       (size_t)oy * y->out_step);
    }
  }
}

// Takes the next digit of a number in mixed bases.
static size_t peel(size_t *number, size_t base) {
  if (base == 1) return 0;
  const size_t digit = *number % base;
  *number /= base;
  return digit;
}

static void run_task(const void *context, size_t task, size_t worker) {
  const tw_step *step = context;
  const plan *p = step->state;
  const tw_filter *f = &p->filter.stored;
  const float *rows = step->prepared
                          ? step->prepared
                          : (const void *)((const char *)step->node.scratch + p->packed_at);
  patch at = {.step = step, .planes = (float *)tw_thread_scratch(step, worker)};
  const size_t end = tw_part(p->items, p->tasks, task + 1);
  for (size_t item = tw_part(p->items, p->tasks, task); item < end && !tw_is_cancelled(step);
       item++) {
    // The data is gone through in the order in which it lies.
    size_t rest = item, group = p->in_channel_step == 1 ? peel(&rest, f->groups) : 0;
    for (int i = X; i >= Z; i--) {
      const axis *a = &p->axes[i];
      at.first[i] = peel(&rest, a->patches) * a->patch;
      at.count[i] = tw_min(a->patch, a->positions - at.first[i]);
    }
    if (p->in_channel_step != 1) group = peel(&rest, f->groups);
    at.in = (const float *)step->node.in[TW_DATA]->data + rest * p->image_inputs +
            group * f->ins * p->in_channel_step;
    at.out = (float *)step->output->data + rest * p->image_outputs +
             group * f->outs * p->out_channel_step;
    read_patch(&at);
    sum_patch(&at, rows + group * row_count(p) * p->filter.row_length);
    if (!p->writes_in_place) write_patch(&at);
  }
}

static twite_status compute(const tw_step *step, twite_error *error) {
  (void)error;
  const plan *p = step->state;
  char *scratch = step->node.scratch;
  if (!step->prepared) tw_planar_pack(&step->node, &p->filter, (float *)(scratch + p->packed_at));
  for (size_t i = 0; i < (p->filter.is_even ? 1 : p->filter.phase_count); i++)
    find_offsets(p, i, (size_t *)(scratch + p->offsets_at) + i * p->filter.row_length);
  tw_parallel_for(step->pool, p->tasks, run_task, step);
  return TWITE_OK;
}

#define SHARED .name = "planar", .state_size = sizeof(plan), .resize = resize, .compute = compute
const tw_kernel tw_kernel_planar = {SHARED, .packs = true, .accepts = accepts_constant,
                                    .prepare = prepare};
// For weights that the run computes.
const tw_kernel tw_kernel_planar_packing = {SHARED, .accepts = accepts_any};
