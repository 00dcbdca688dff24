#include "cpu/resize/pass.h"

#include "cpu/move/copy.h"
#include "cpu/resize/rows.h"
#include "ops/spatial/resize.h"

#include <string.h>

// What a thread knows of the stretched rows that it keeps, and of those that it is blending.
typedef struct notes {
  const void **rows;
  const char **sources; // The input row in each slot.
  float *weights;
} notes;

// A float pass that drops rows blends them first, and so stretches fewer.
static bool blends_first(const tw_resize_pass *p) {
  return p->method == TW_RESIZE_FLOATS && p->down.out < p->down.in;
}

void tw_plan_resize_pass(const tw_step *step, tw_resize_pass *p) {
  enum { CHUNK_ELEMENTS = 2048, CHUNK_TAPS = 8192, SPARE = 16 };
  const bool copies = p->method == TW_RESIZE_COPIES, is_exact = p->method == TW_RESIZE_DOUBLES;
  const size_t most = p->across.most, size = is_exact ? sizeof(double) : sizeof(float);
  const size_t fitting = tw_min(copies ? SIZE_MAX : CHUNK_ELEMENTS / p->inner, CHUNK_TAPS / most);
  p->chunks = tw_div_up(p->across.out, tw_max(fitting, 1));
  p->columns = tw_div_up(p->across.out, p->chunks);
  p->chunks = tw_div_up(p->across.out, p->columns);
  const size_t rows = p->outer * p->down.out;
  const uint64_t results = (uint64_t)rows * p->across.out * p->inner;
  p->tasks = tw_min(p->chunks * rows,
                    tw_task_count(step, results * (most + p->down.most) / (is_exact ? 8 : 32)));
  p->shared_bytes = p->thread_bytes = 0;
  tw_lay_out(&p->shared_bytes, p->down.out, sizeof(tw_blend));
  p->row_taps_at =
      tw_lay_out(&p->shared_bytes, tw_size_mul(p->down.out, p->down.most), sizeof(tw_resample_tap));
  tw_lay_out(&p->thread_bytes, p->columns, sizeof(tw_blend));
  p->column_taps_at =
      tw_lay_out(&p->thread_bytes, tw_size_mul(p->columns, most), sizeof(tw_resample_tap));
  if (copies) return;
  const bool needs_line = blends_first(p) || (is_exact && p->from != TWITE_F64);
  p->kept = blends_first(p) ? 0 : tw_min(p->down.most, p->down.in);
  p->kept_bytes = tw_round_up(tw_size_mul(p->columns * p->inner + SPARE, size), TW_ALIGNMENT);
  p->arranged_at =
      tw_lay_out(&p->thread_bytes, !is_exact, tw_arranged_size(p->columns, p->inner, most));
  p->line_at = tw_lay_out(&p->thread_bytes, needs_line ? p->across.in * p->inner + SPARE : 0, size);
  p->result_at = tw_lay_out(&p->thread_bytes, is_exact, p->kept_bytes);
  p->kept_at = tw_lay_out(&p->thread_bytes, p->kept, p->kept_bytes);
  p->notes_at = tw_lay_out(&p->thread_bytes, p->down.most, 2 * sizeof(void *) + sizeof(float));
}

typedef struct work {
  const tw_step *step;
  const tw_resize_pass *pass;
  const char *from;
  char *to;
  unsigned char *scratch;
} work;

// One thread's view of a chunk of columns.
typedef struct chunk {
  const tw_step *step;
  const tw_resize_pass *pass;
  unsigned char *scratch;
  tw_columns columns;
  size_t row_bytes;           // Of the input.
  size_t copies, step_across; // If not 0, every so many input pixels, one becomes `copies`.
  notes notes;
} chunk;

static void find_even_copies(chunk *k) {
  const tw_columns *c = &k->columns;
  size_t copies = 1;
  while (copies < c->count && c->taps[copies].index == c->taps[0].index) copies++;
  const int64_t step = copies < c->count ? c->taps[copies].index - c->taps[0].index : 1;
  bool is_even = c->count % copies == 0 && step > 0;
  int64_t index = c->taps[0].index;
  for (size_t x = 0; is_even && x < c->count; index += step)
    for (const size_t end = x + copies; x < end; x++) is_even &= c->taps[x].index == index;
  k->copies = is_even ? copies : 0;
  k->step_across = is_even ? (size_t)step : 0;
}

static void begin_chunk(chunk *k, size_t first) {
  const tw_resize_pass *p = k->pass;
  tw_blend *blends = (tw_blend *)k->scratch;
  tw_resample_tap *taps = (tw_resample_tap *)(k->scratch + p->column_taps_at);
  tw_columns *c = &k->columns;
  *c = (tw_columns){.count = tw_min(p->columns, p->across.out - first),
                    .inner = p->inner,
                    .most = p->across.most,
                    .blends = blends,
                    // Laying out the lanes' taps pays only over a few rows.
                    .shares_vectors = p->inner < TW_WIDE_PIXEL && p->outer * p->down.out > 2,
                    .taps = taps,
                    .arranged = k->scratch + p->arranged_at};
  tw_resize_taps(&k->step->node, p->across.axis, first, c->count, blends, taps);
  if (p->method == TW_RESIZE_COPIES) {
    find_even_copies(k);
    return;
  }
  size_t low = p->across.in - 1, high = 0;
  for (size_t x = 0; x < c->count; x++) {
    if (!blends[x].count) continue;
    low = tw_min(low, (size_t)taps[x * c->most].index);
    high = tw_max(high, (size_t)taps[x * c->most + blends[x].count - 1].index);
  }
  c->first = low * p->inner;
  c->end = (tw_max(low, high) + 1) * p->inner;
  if (p->method == TW_RESIZE_FLOATS) k->step->isa->resize_rows->arrange(c, p->across.in * p->inner);
  const void **pointers = (const void **)(k->scratch + p->notes_at);
  k->notes = (notes){pointers, (const char **)pointers + p->down.most,
                     (float *)(pointers + 2 * p->down.most)};
  for (size_t slot = 0; slot < p->kept; slot++) k->notes.sources[slot] = NULL;
}

static inline __attribute__((always_inline)) void pick_pixels(const tw_columns *c, const char *from,
                                                              char *to, size_t pixel) {
  const tw_resample_tap *taps = c->taps;
#pragma GCC unroll 4
  for (size_t x = 0, count = c->count; x < count; x++)
    tw_copy_bytes(to + x * pixel, from + (size_t)taps[x].index * pixel, pixel);
}

static void copy_across(const chunk *k, const char *from, char *to) {
  const tw_columns *c = &k->columns;
  const size_t pixel = c->inner * tw_type_size(k->pass->to);
  const char *start = from + (size_t)c->taps[0].index * pixel;
  const tw_copy_axis sources = {(ptrdiff_t)(k->copies > 1 ? c->count / k->copies : c->count),
                                (ptrdiff_t)(k->step_across * pixel),
                                (ptrdiff_t)(k->copies * pixel)};
  if (k->copies > 1 && tw_planes_of(k->step->isa, pixel))
    tw_copy_plane(k->step->isa, to, start, sources,
                  (tw_copy_axis){(ptrdiff_t)k->copies, 0, (ptrdiff_t)pixel}, pixel);
  else if (k->copies == 1)
    tw_copy_plane(k->step->isa, to, start, (tw_copy_axis){1}, sources, pixel);
  else if (pixel == 1)
    pick_pixels(c, from, to, 1);
  else if (pixel == 4)
    pick_pixels(c, from, to, 4);
  else
    pick_pixels(c, from, to, pixel);
}

// Into floats or doubles.
static void stretch(const chunk *k, const char *from, void *to) {
  const struct tw_resize_rows_routines *routines = k->step->isa->resize_rows;
  const tw_resize_pass *p = k->pass;
  const tw_columns *c = &k->columns;
  if (p->method == TW_RESIZE_FLOATS) {
    routines->stretch(c, (const float *)from, to);
    return;
  }
  double *line = (double *)(k->scratch + p->line_at);
  if (p->from != TWITE_F64)
    routines->widen(from + c->first * tw_type_size(p->from), p->from, c->end - c->first,
                    line + c->first);
  routines->stretch_exactly(c, p->from == TWITE_F64 ? (const double *)from : line, to);
}

// An output's taps are neighbours, so they never share a slot.
static const void *stretched(const chunk *k, const char *image, size_t row) {
  const size_t slot = (uint32_t)row % (uint32_t)k->pass->kept;
  unsigned char *kept = k->scratch + k->pass->kept_at + slot * k->pass->kept_bytes;
  const char *source = image + row * k->row_bytes;
  if (k->notes.sources[slot] != source) stretch(k, source, kept);
  k->notes.sources[slot] = source;
  return kept;
}

static void blend_floats(const chunk *k, const char *image, tw_blend blend,
                         const tw_resample_tap *taps, float *to) {
  const tw_columns *c = &k->columns;
  const bool is_first = blends_first(k->pass);
  for (size_t i = 0; i < blend.count; i++) {
    k->notes.weights[i] = (float)(taps[i].weight / blend.total);
    k->notes.rows[i] = is_first
                           ? image + (size_t)taps[i].index * k->row_bytes + c->first * sizeof(float)
                           : stretched(k, image, (size_t)taps[i].index);
  }
  float *line = (float *)(k->scratch + k->pass->line_at);
  k->step->isa->resize_rows->blend(k->notes.rows, k->notes.weights, blend.count,
                                   is_first ? c->end - c->first : c->count * c->inner,
                                   is_first ? line + c->first : to);
  if (is_first) stretch(k, (const char *)line, to);
}

static void make_exact_row(const chunk *k, const char *image, tw_blend blend,
                           const tw_resample_tap *taps, void *to) {
  const struct tw_resize_rows_routines *routines = k->step->isa->resize_rows;
  const tw_resize_pass *p = k->pass;
  const size_t count = k->columns.count * p->inner;
  double *result = (double *)(k->scratch + p->result_at);
  if (p->down.most) {
    for (size_t i = 0; i < blend.count; i++)
      k->notes.rows[i] = stretched(k, image, (size_t)taps[i].index);
    routines->blend_exactly(k->notes.rows, taps, blend, count, result);
  } else {
    stretch(k, image, result);
  }
  const bool ties_away = ((const tw_resize_attrs *)k->step->node.attrs)->grid == TW_GRID_IMAGE;
  if (p->to == TWITE_F64)
    memcpy(to, result, count * sizeof *result);
  else
    routines->narrow(result, count, p->to, ties_away, to);
}

static void run_rows(const work *w, const chunk *k, size_t column, size_t first, size_t end) {
  const tw_resize_pass *p = w->pass;
  const tw_blend *blends = (const tw_blend *)w->scratch;
  const tw_resample_tap *all_taps = (const tw_resample_tap *)(w->scratch + p->row_taps_at);
  const size_t pixel = p->inner * tw_type_size(p->to), out_bytes = p->across.out * pixel;
  // A long row is made again faster than it is read back.
  const bool copies_rows = k->copies < 2 || out_bytes < 512;
  for (size_t row = first, plane = first / p->down.out, y = first % p->down.out; row < end; row++) {
    const char *image = w->from + plane * p->down.in * k->row_bytes;
    const tw_resample_tap *taps = all_taps + y * p->down.most;
    char *to = w->to + row * out_bytes + column * pixel;
    if (p->method == TW_RESIZE_DOUBLES)
      make_exact_row(k, image, blends[y], taps, to);
    else if (p->method == TW_RESIZE_FLOATS && p->down.most)
      blend_floats(k, image, blends[y], taps, (float *)to);
    else if (p->method == TW_RESIZE_FLOATS)
      stretch(k, image, to);
    else if (y && row > first && copies_rows && taps->index == taps[-1].index)
      memcpy(to, to - out_bytes, k->columns.count * pixel);
    else
      copy_across(k, image + (p->down.most ? (size_t)taps->index * k->row_bytes : 0), to);
    if (++y < p->down.out) continue;
    y = 0;
    plane++;
  }
}

// A task's items are rows of one chunk after another.
static void run_part(const void *context, size_t task, size_t worker) {
  const work *w = context;
  const tw_resize_pass *p = w->pass;
  const size_t rows = p->outer * p->down.out, end = tw_part(p->chunks * rows, p->tasks, task + 1);
  chunk k = {.step = w->step,
             .pass = p,
             .scratch = w->scratch + p->shared_bytes + worker * p->thread_bytes,
             .row_bytes = p->across.in * p->inner * tw_type_size(p->from)};
  for (size_t item = tw_part(p->chunks * rows, p->tasks, task), count;
       item < end && !tw_is_cancelled(w->step); item += count) {
    const size_t column = item / rows * p->columns, first = item % rows;
    count = tw_min(rows - first, end - item);
    begin_chunk(&k, column);
    run_rows(w, &k, column, first, first + count);
  }
}

void tw_run_resize_pass(const tw_step *step, const tw_resize_pass *p, const void *from, void *to,
                        unsigned char *scratch) {
  *(tw_blend *)scratch = (tw_blend){0};
  if (p->down.most)
    tw_resize_taps(&step->node, p->down.axis, 0, p->down.out, (tw_blend *)scratch,
                   (tw_resample_tap *)(scratch + p->row_taps_at));
  const work w = {.step = step, .pass = p, .from = from, .to = to, .scratch = scratch};
  tw_parallel_for(step->pool, p->tasks, run_part, &w);
}
