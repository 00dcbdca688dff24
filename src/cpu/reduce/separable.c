// A pool that combines the rows under a row of windows first, and then the taps along the result.
// So a window costs its height plus twice the root of its width, and not its area.
#include "cpu/move/neighbours.h"
#include "cpu/reduce/pool_plan.h"

#include <math.h>

enum { PATCH = 2048 }; // The floats of a patch's lines, such that all arrays fit the first cache.
enum { LINES, LINE_NUMBERS, RESULTS, RESULT_NUMBERS, DIVISORS, ARRAYS, SPARE = LINE_NUMBERS };

static int64_t reach_of(const tw_span *span) { return (span->size - 1) * span->dilation + 1; }

bool tw_plan_separable(tw_pool_plan *p) {
  tw_span *x = &p->x;
  if (x->out == 1) x->stride = 1;
  if (reach_of(x) > 4 * x->in + 64 || x->stride > 4 * x->in + 64) return false;
  if (p->form.kind == TW_POOL_WINNER && (double)(p->z.in + reach_of(&p->z)) *
                                                (double)(p->y.in + reach_of(&p->y)) *
                                                (double)(x->in + reach_of(x)) >=
                                            TW_POOL_NO_TAP / 2.0)
    return false;
  const size_t reach = (size_t)reach_of(x), stride = (size_t)x->stride, width = (size_t)x->out;
  const size_t most = tw_max(PATCH / p->channels, 4 * reach) / stride;
  p->segments = tw_div_up(width, tw_max(most, 1));
  p->segment = tw_div_up(width, p->segments);
  p->pitch = tw_round_up((p->segment - 1) * stride + reach, stride);
  const size_t line = tw_size_mul(p->pitch, p->channels);
  p->band = p->segments > 1 ? 1 : tw_max(PATCH / line, 1);
  p->room = tw_round_up(tw_size_add(tw_size_mul(p->band, line), TW_POOL_SLACK), 16);
  const size_t root = (size_t)sqrt((double)x->size);
  const bool shares = x->size >= 9 && root >= 2 * stride;
  p->group = shares || x->size > 128 ? root : 0; // Short sums also keep their digits.
  return true;
}

size_t tw_separable_bytes(const tw_pool_plan *plan) {
  return tw_size_mul(plan->room, ARRAYS * sizeof(float));
}

static float divisor_of(const tw_span *span, int64_t padded_end, int64_t out) {
  tw_taps taps = tw_pool_taps(span, out);
  if (padded_end && taps.end - taps.first < span->size)
    taps = tw_span_taps(span, out, -span->before, padded_end);
  return (float)(taps.end - taps.first);
}

// A row of the output.
typedef struct place {
  int64_t image, z, y;
} place;

// How many rows from this one on, up to `most`, have windows of the same shape.
static size_t rows_alike(const tw_pool_plan *p, place at, size_t most) {
  const int64_t top = tw_span_at(&p->y, at.y, 0), spare = p->y.in - reach_of(&p->y) - top;
  if (top < 0 || spare < 0) return 1;
  const int64_t further = p->y.stride == 1 ? spare : spare / p->y.stride;
  return tw_min(most, (size_t)tw_clamp(further + 1, 1, p->y.out - at.y));
}

static void advance(const tw_pool_plan *p, place *at, size_t rows) {
  if ((at->y += (int64_t)rows) < p->y.out) return;
  at->y = 0;
  if (++at->z < p->z.out) return;
  at->z = 0;
  at->image++;
}

typedef struct patch {
  const tw_step *step;
  const tw_pool_plan *plan;
  float *arrays[ARRAYS];
  size_t first, count;  // Its columns of the output.
  size_t lead, pixels;  // The padding at the start of a line, and the input's pixels after that.
  int64_t start;        // The input's column at the start of a line; negative in the padding.
  int32_t numbering[3]; // For a winner: what a tap along each axis adds to its number.
} patch;

static void pad_lines(const patch *t, size_t first, size_t end) {
  const tw_pool_plan *p = t->plan;
  const bool wins = p->form.kind == TW_POOL_WINNER;
  const float padding = wins || p->form.kind == TW_POOL_MAX ? -INFINITY : 0;
  for (size_t row = 0; row < p->band; row++)
    for (size_t i = (row * p->pitch + first) * p->channels;
         i < (row * p->pitch + end) * p->channels; i++) {
      t->arrays[LINES][i] = padding;
      if (wins) ((int32_t *)t->arrays[LINE_NUMBERS])[i] = TW_POOL_NO_TAP;
    }
}

static void begin_segment(patch *t, size_t segment) {
  const tw_pool_plan *p = t->plan;
  t->first = segment * p->segment;
  t->count = tw_min(p->segment, (size_t)p->x.out - t->first);
  t->start = tw_span_at(&p->x, (int64_t)t->first, 0);
  t->lead = t->start < 0 ? (size_t)-t->start : 0;
  t->pixels = (size_t)tw_clamp(p->x.in - t->start, 0, (int64_t)p->pitch) - t->lead;
  pad_lines(t, 0, t->lead);
  pad_lines(t, t->lead + t->pixels, p->pitch);
}

// They stay the same from one segment to the next while no window overhangs.
static void fill_divisors(const patch *t) {
  const tw_pool_plan *p = t->plan;
  float *to = t->arrays[DIVISORS];
  for (size_t i = 0; i < t->count; i++) {
    const float divisor = divisor_of(&p->x, p->padded_end[2], (int64_t)(t->first + i));
    for (size_t c = 0; c < p->channels; c++) *to++ = divisor;
  }
}

static void combine_rows(const patch *t, place at, size_t line, size_t lines) {
  const tw_pool_plan *p = t->plan;
  const tw_taps z = tw_pool_taps(&p->z, at.z), y = tw_pool_taps(&p->y, at.y);
  const int64_t plane = at.image * p->z.in + tw_span_at(&p->z, at.z, z.first);
  const int64_t row = plane * p->y.in + tw_span_at(&p->y, at.y, y.first);
  const size_t first = (size_t)(row * p->x.in + t->start + (int64_t)t->lead) * p->channels;
  const size_t size = p->form.type == TWITE_F32 ? 4 : p->form.type == TWITE_I16 ? 2 : 1;
  const size_t width = (size_t)p->x.in * p->channels;
  const tw_pool_rows rows = {
      .first = (const char *)tw_held_data(t->step)->data + first * size,
      .count = t->pixels * p->channels,
      .depth = (size_t)(z.end - z.first),
      .height = (size_t)(y.end - y.first),
      .plane_stride = (size_t)p->z.dilation * (size_t)p->y.in * width,
      .row_stride = (size_t)p->y.dilation * width,
      .lines = lines,
      .advance = (size_t)p->y.stride * width,
      .pitch = p->pitch * p->channels,
      .fresh = (size_t)p->y.stride,
      .ahead = p->y.out > 1 ? tw_max((size_t)p->y.stride * width * size, 4096) : 4096,
      .number = (int32_t)(z.first * t->numbering[0] + y.first * t->numbering[1]),
      .plane_number = t->numbering[0],
      .row_number = t->numbering[1]};
  const size_t to = (line * p->pitch + t->lead) * p->channels;
  t->step->isa->separable->down(
      &p->form, &rows,
      (tw_pool_values){t->arrays[LINES] + to, (int32_t *)t->arrays[LINE_NUMBERS] + to});
}

// Taps are numbered by their distance in pixels for an index, and in order for MaxPoolTaps.
static void number_taps(patch *t) {
  const tw_pool_plan *p = t->plan;
  const bool in_order = t->step->node.op == &tw_op_max_pool_taps;
  const tw_span *spans[] = {&p->z, &p->y, &p->x};
  int64_t step = 1;
  for (size_t i = 3; i-- > 0; step *= in_order ? spans[i]->size : spans[i]->in)
    t->numbering[i] = (int32_t)(in_order || spans[i]->size == 1 ? step : step * spans[i]->dilation);
}

static void store_winners(const patch *t, place at, size_t from, size_t to) {
  const tw_pool_plan *p = t->plan;
  const tw_tensor *out = t->step->output;
  const int32_t *numbers = (const int32_t *)t->arrays[RESULT_NUMBERS] + from;
  const size_t channels = p->channels, count = t->count;
  if (t->step->node.op == &tw_op_max_pool_taps) {
    for (size_t i = 0; i < count * channels; i++)
      ((float *)out->data)[to + i] =
          (float)((t->arrays[RESULTS][from + i] > -INFINITY ? numbers[i] : 0) + (double)0.1F);
    return;
  }
  const int64_t volume = p->z.in * p->y.in * p->x.in, stride = p->x.stride;
  const int64_t row = tw_span_at(&p->z, at.z, 0) * p->y.in + tw_span_at(&p->y, at.y, 0);
  int64_t *indices = (int64_t *)out->data + to;
  for (size_t c = 0; c < channels; c++) {
    int64_t corner =
        (at.image * (int64_t)channels + (int64_t)c) * volume + row * p->x.in + t->start;
    for (size_t i = c; i < count * channels; i += channels, corner += stride)
      indices[i] = corner + numbers[i];
  }
}

static void pool_patch(const patch *t, size_t first_row, size_t rows) {
  const tw_pool_plan *p = t->plan;
  const struct tw_separable_routines *routines = t->step->isa->separable;
  const size_t planes = first_row / (size_t)p->y.out, apart = p->pitch / (size_t)p->x.stride;
  const place first = {(int64_t)planes / p->z.out, (int64_t)planes % p->z.out,
                       (int64_t)first_row % p->y.out};
  place at = first;
  for (size_t i = 0, alike; i < rows; i += alike, advance(p, &at, alike)) {
    alike = rows_alike(p, at, rows - i);
    combine_rows(t, at, i, alike);
  }
  // The lines lie end to end, so they are taken as one. The windows across a joint are not used.
  const tw_pool_line line = {.count = (rows - 1) * apart + t->count,
                             .channels = p->channels,
                             .taps = (size_t)p->x.size,
                             .stride = (size_t)p->x.stride,
                             .dilation = (size_t)p->x.dilation,
                             .group = p->group,
                             .tap_number = t->numbering[2]};
  routines->along(
      p->form.kind, &line, (tw_pool_values){t->arrays[LINES], (int32_t *)t->arrays[LINE_NUMBERS]},
      t->arrays[SPARE], (tw_pool_values){t->arrays[RESULTS], (int32_t *)t->arrays[RESULT_NUMBERS]});
  const size_t size = tw_type_size(p->form.type);
  at = first;
  for (size_t i = 0, alike = 1; i < rows; i += alike, advance(p, &at, alike)) {
    const size_t from = i * apart * p->channels;
    const size_t to = ((first_row + i) * (size_t)p->x.out + t->first) * p->channels;
    if (p->form.kind == TW_POOL_WINNER) {
      store_winners(t, at, from, to);
      continue;
    }
    tw_pool_results results = {.values = t->arrays[RESULTS] + from,
                               .across = t->arrays[DIVISORS],
                               .lines = rows,
                               .count = t->count * p->channels,
                               .pitch = apart * p->channels};
    if (p->form.kind != TW_POOL_MAX) {
      results.lines = rows_alike(p, at, rows - i);
      results.down =
          divisor_of(&p->z, p->padded_end[0], at.z) * divisor_of(&p->y, p->padded_end[1], at.y);
    }
    routines->finish(&p->form, &results, (char *)t->step->output->data + to * size);
    alike = results.lines;
  }
}

static size_t row_count(const tw_pool_plan *p) {
  return p->images * (size_t)p->z.out * (size_t)p->y.out;
}

// All the bands of one segment come before the next, so that padding and divisors seldom change.
static void pool_patches(const tw_step *step, size_t first, size_t end, size_t worker) {
  const tw_pool_plan *p = step->state;
  const size_t rows = row_count(p), bands = tw_div_up(rows, p->band);
  const bool divides = p->form.kind == TW_POOL_MEAN || p->form.kind == TW_POOL_ROOT_MEAN_SQUARE;
  patch t = {step, p};
  for (size_t i = 0; i < ARRAYS; i++)
    t.arrays[i] = (float *)tw_thread_scratch(step, worker) + i * p->room;
  if (p->form.kind == TW_POOL_WINNER) number_taps(&t);
  bool was_inside = false;
  for (size_t index = first; index < end; index++) {
    const size_t row = index % bands * p->band;
    if (index == first || row == 0) {
      begin_segment(&t, index / bands);
      const bool is_inside = t.pixels == p->pitch && t.count == p->segment;
      if (divides && !(was_inside && is_inside)) fill_divisors(&t);
      was_inside = is_inside;
    }
    pool_patch(&t, row, tw_min(p->band, rows - row));
  }
}

void tw_pool_separably(const tw_step *step) {
  const tw_pool_plan *p = step->state;
  tw_share_range(step, tw_div_up(row_count(p), p->band) * p->segments, p->cycles, pool_patches);
}
