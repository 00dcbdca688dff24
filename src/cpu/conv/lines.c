// Float convolutions whose filter lies along one axis, as in models of sound, by Winograd's method.
// Their length is seldom known at open, so the plain filter is kept too, for when that is short.
//
// The axes after the filter's only multiply its dilation, so the data is lines of pixels with a
// `gap` between taps. Patch t × gap + phase of a line gives the outputs (4t + j) × gap + phase.
#include "cpu/conv/conv.h"

#include "cpu/conv/line_transforms.h"
#include "cpu/gemm/microkernel.h"
#include "cpu/gemm/pack.h"
#include "cpu/packed.h"
#include "ops/spatial/conv.h"

#include <string.h>

enum { OUTPUTS = TW_LINE_OUTPUTS, MOST_TAPS = 12, MOST_SEGMENTS = 3, MOST_PATCHES = 96 };
enum { MOST_WEIGHTS_PER_TAP = 1 << 17, USUAL_EXTENT = 256, EPILOGUE_ELEMENTS = 2048 };
static const double CLEAR_GAIN = 0.85;

typedef struct line_filter {
  tw_matrix plain; // First, which is where the plain kernel looks for it.
  size_t places, segments, taps, ins, outs, padded_outs;
  int axis; // Among the three spans.
  float *planes;
  size_t plane;
} line_filter;

// In pixels. Each line ends in patches that only its later segments read.
typedef struct line_geometry {
  int64_t in, out, gap, before;
  size_t lines, line_patches, patches;
} line_geometry;

typedef struct lines_state {
  tw_conv_plan plain; // Likewise first.
  bool is_plain;
  bool fetches_data; // And not the filter.
  line_geometry g;
  size_t blocks, in_stride, in_plane, out_plane; // The last three in elements.
  size_t products_at, padding_at;
} lines_state;

// Without the weights. It has no taps if the filter does not suit.
static line_filter describe(const tw_node *node, const tw_cpu *cpu) {
  const tw_conv_attrs *attrs = node->attrs;
  const tw_window *window = &attrs->window;
  const tw_filter filter = tw_conv_filter(node);
  line_filter f = {.ins = filter.ins,
                   .outs = filter.outs,
                   .padded_outs = tw_round_up(filter.outs, cpu->isa->lanes),
                   .taps = filter.size[0] * filter.size[1] * filter.size[2]};
  bool suits = filter.groups == 1 && !attrs->channels_first && f.taps >= 3 && f.taps <= MOST_TAPS;
  for (int own = 0; own < window->rank; own++) {
    const int axis = own + TW_MAX_SPATIAL - window->rank;
    const bool is_along = filter.size[axis] == f.taps;
    if (is_along) f.axis = axis;
    suits &= window->stride[own] == 1 &&
             (is_along || (filter.size[axis] == 1 && !window->before[own] && !window->after[own]));
  }
  if (!suits) return (line_filter){0};
  // Eight places round the most, so the deeper sums of several segments have seven. More than
  // three of those would lose too many digits.
  f.places = f.taps <= 5 ? f.taps + OUTPUTS - 1 : 7;
  f.segments = tw_line_segments(f.places, f.taps);
  return f;
}

// Whether it is clearly quicker than the plain convolution, by the cycles that each takes.
static bool pays(const line_filter *f, const tw_cpu *cpu, double pixels, double patches) {
  const double lanes = (double)cpu->isa->lanes, ins = (double)f->ins, outs = (double)f->padded_outs;
  const double multiply = outs / (cpu->f32_rate * lanes / 8), read = outs * 4 / cpu->memory_rate;
  const double plain_depth = (double)f->taps * ins, depth = (double)f->segments * ins;
  const double plain = pixels * (plain_depth + 4) * multiply + plain_depth * read;
  const double transforms = (ceil(ins / lanes) + outs / lanes) * 1.5 + 2;
  const double place = patches * ((depth + 4) * multiply + transforms) + depth * read;
  return (double)f->places * place < CLEAR_GAIN * plain;
}

static bool lines_accepts(const tw_node *node, const tw_cpu *cpu) {
  if (node->op != &tw_op_conv || node->in[TW_DATA]->type != TWITE_F32 ||
      node->in[TW_WEIGHTS]->type != TWITE_F32 || !tw_kernel_conv.accepts(node, cpu))
    return false;
  const line_filter f = describe(node, cpu);
  if (!f.taps || !f.ins || !f.outs || tw_size_mul(f.ins, f.outs) > MOST_WEIGHTS_PER_TAP)
    return false;
  const tw_tensor *out = node->out[0];
  double pixels = 1;
  for (int axis = 1; axis + 1 < (int)out->shape.rank; axis++)
    pixels *= out->free_dims >> axis & 1 ? USUAL_EXTENT : (double)out->shape.dims[axis];
  // The transforms round, so they would spoil sums that are exact.
  return pays(&f, cpu, pixels, pixels / OUTPUTS) && !tw_weights_are_round(node->in[TW_WEIGHTS]);
}

static tw_line_panel panel_at(const line_filter *f, const tw_isa *isa, size_t column) {
  return (tw_line_panel){
      .patch = {.places = f->places,
                .channels = tw_min(isa->gemm_f32->tile_columns, f->outs - column),
                .planes = f->planes + column * f->segments * f->ins,
                .plane = f->plane},
      .ins = f->ins,
      .taps = f->taps};
}

// An odd number of cache lines, so that the planes fall in different sets of the cache.
static size_t plane_of(size_t elements) {
  return (tw_round_up(elements * sizeof(float), TW_ALIGNMENT) | TW_ALIGNMENT) / sizeof(float);
}

static twite_status transform(line_filter *f, const tw_node *node, const tw_preparation *context) {
  const tw_isa *isa = context->cpu->isa;
  const size_t width = isa->gemm_f32->tile_columns;
  bool is_filled;
  f->planes = tw_packed_block(context, f->places * f->plane * sizeof(float), &is_filled);
  if (!f->planes) return tw_no_memory(context->error);
  if (is_filled) return TWITE_OK;
  tw_buffer *packed = &context->packed->scratch;
  TW_TRY(tw_buffer_reserve(packed, context->region->heap, f->taps * f->ins * width * sizeof(float),
                           context->error));
  const tw_matrix_view view = tw_merge_taps(tw_conv_weights.view(node, 0));
  for (size_t column = 0; column < f->outs; column += width) {
    tw_pack_floats(isa, &view, column, tw_min(width, f->padded_outs - column), TWITE_F32,
                   packed->bytes);
    const tw_line_panel panel = panel_at(f, isa, column);
    isa->line->from_filter(&panel, (const float *)packed->bytes);
  }
  return TWITE_OK;
}

static twite_status lines_prepare(const tw_node *node, const tw_preparation *context,
                                  const void **prepared) {
  const void *plain;
  TW_TRY(tw_kernel_conv.prepare(node, context, &plain));
  line_filter *f = TW_NEW(context->region, line_filter, 1);
  if (!f) return tw_no_memory(context->error);
  *prepared = f;
  *f = describe(node, context->cpu);
  f->plain = *(const tw_matrix *)plain;
  f->plane = plane_of(f->segments * f->ins * f->padded_outs);
  const tw_filter filter = tw_conv_filter(node);
  const size_t key[] = {f->places, f->taps, filter.out_stride, filter.in_stride};
  const void **shared = tw_packed_constant(context, node->in[TW_WEIGHTS], key, sizeof key);
  if (!shared) return tw_no_memory(context->error);
  f->planes = (float *)*shared;
  if (!f->planes) TW_TRY(transform(f, node, context));
  *shared = f->planes;
  return TWITE_OK;
}

// False if the plain convolution should have these shapes.
static bool measure(const tw_step *step, line_geometry *g) {
  const line_filter *f = step->prepared;
  tw_span spans[TW_MAX_SPATIAL];
  tw_conv_spans(&step->node, spans);
  int64_t lines = step->node.out[0]->shape.dims[0], inner = 1;
  for (int axis = 0; axis < TW_MAX_SPATIAL; axis++)
    if (axis != f->axis) *(axis < f->axis ? &lines : &inner) *= spans[axis].out;
  const tw_span along = spans[f->axis];
  if (along.dilation > along.out) return false;
  *g = (line_geometry){.in = along.in * inner,
                       .out = along.out * inner,
                       .gap = along.dilation * inner,
                       .before = along.before * inner,
                       .lines = (size_t)lines};
  const size_t gap = (size_t)g->gap, trailing = (f->segments - 1) * gap;
  g->line_patches = tw_div_up((size_t)g->out, OUTPUTS * gap) * gap + trailing;
  g->patches = g->lines * g->line_patches - trailing;
  return pays(f, step->cpu, (double)lines * (double)g->out, (double)g->patches);
}

// The rows of transformed data from one segment's first to the next one's, in a block of `count`.
static size_t segment_rows(const line_geometry *g, size_t count) {
  return tw_min((size_t)g->gap, count);
}

static bool lines_resize(tw_step *step) {
  const line_filter *f = step->prepared;
  lines_state *s = step->state;
  s->is_plain = !measure(step, &s->g);
  if (s->is_plain) return tw_kernel_conv.resize(step);
  const size_t height = step->isa->gemm_f32->tile_rows;
  s->in_stride = tw_round_up(f->ins, step->isa->lanes);
  const size_t patch_bytes = f->places * (s->in_stride + f->padded_outs) * sizeof(float);
  // Each block reads the whole filter, so one that does not stay in the cache wants larger blocks.
  const bool is_large = f->places * f->plane * sizeof(float) > 2 * tw_working_set(step->cpu);
  const size_t fitting =
      tw_max(tw_working_set(step->cpu) / 2 / patch_bytes, (is_large ? 10 : 4) * height);
  const size_t most = tw_min(fitting, MOST_PATCHES) / height * height;
  const uint64_t cycles =
      tw_product_cycles(step->cpu, step->node.op->multiplies(&step->node), false);
  const size_t threads = tw_task_count(step, cycles / 2) > 1 ? tw_pool_size(step->pool) : 1;
  const size_t tiles = tw_div_up(s->g.patches, height);
  s->blocks = tw_min(tw_round_up(tw_div_up(s->g.patches, most), threads), tiles);
  s->fetches_data = !is_large && s->g.patches * (f->ins + f->outs) * OUTPUTS * sizeof(float) >
                                     step->cpu->l2_bytes;
  const size_t rows = tw_div_up(tiles, s->blocks) * height;
  s->in_plane = plane_of((rows + (f->segments - 1) * segment_rows(&s->g, rows)) * s->in_stride);
  s->out_plane = plane_of(rows * f->padded_outs);
  size_t bytes = 0;
  tw_lay_out(&bytes, s->in_plane * sizeof(float), f->places);
  s->products_at = tw_lay_out(&bytes, s->out_plane * sizeof(float), f->places);
  s->padding_at = tw_lay_out(&bytes, s->in_stride, sizeof(float));
  tw_reserve_for_threads(step, bytes, s->blocks);
  const tw_tensor *addend = step->epilogue.addend;
  if (addend) step->alias = (tw_alias){.kind = TW_ALIAS_OVERWRITE, .input = addend};
  return true;
}

// A patch, by its line and its first output there.
typedef struct cursor {
  int64_t line, at, phase;
} cursor;

static cursor cursor_at(const line_geometry *g, size_t patch) {
  const int64_t within = (int64_t)(patch % g->line_patches), phase = within % g->gap;
  return (cursor){(int64_t)(patch / g->line_patches), (within - phase) * OUTPUTS + phase, phase};
}

static void advance(const line_geometry *g, cursor *c) {
  c->at++;
  if (++c->phase < g->gap) return;
  c->phase = 0;
  c->at += (OUTPUTS - 1) * g->gap;
  if (c->at == (int64_t)g->line_patches * OUTPUTS) *c = (cursor){.line = c->line + 1};
}

static inline void find_pixels(const tw_step *step, cursor c, size_t count, const float *padding,
                               const float **pixels) {
  const line_geometry *g = &((const lines_state *)step->state)->g;
  const size_t ins = ((const line_filter *)step->prepared)->ins;
  const float *data = step->node.in[TW_DATA]->data;
  int64_t at = c.at - g->before;
  for (size_t i = 0; i < count; i++, at += g->gap)
    pixels[i] = at >= 0 && at < g->in ? data + (size_t)(c.line * g->in + at) * ins : padding;
}

static void read_patches(const tw_step *step, size_t first, size_t count, const float *padding,
                         float *rows) {
  const lines_state *s = step->state;
  const line_filter *f = step->prepared;
  tw_line_patch patch = {.places = f->places, .channels = f->ins, .plane = s->in_plane};
  patch.planes = rows;
  for (cursor c = cursor_at(&s->g, first); count--; advance(&s->g, &c)) {
    const float *pixels[TW_LINE_MOST_PLACES];
    find_pixels(step, c, f->places, padding, pixels);
    step->isa->line->from_data(&patch, pixels);
    patch.planes += s->in_stride;
  }
}

// While the filter stays in the cache, the products fetch what the transforms will want instead:
// the first half of the places this block's outputs, and the others the next block's data.
static void fetch_ahead(const tw_step *step, cursor c, size_t place, tw_gemm_block *block) {
  const line_geometry *g = &((const lines_state *)step->state)->g;
  const line_filter *f = step->prepared;
  const size_t pixels = OUTPUTS * block->rows.count, half = f->places / 2;
  const bool is_output = place < half;
  const size_t pixel_bytes = (is_output ? f->outs : f->ins) * sizeof(float);
  const size_t share = pixels * pixel_bytes / (is_output ? half : f->places - half);
  const int64_t reach = (int64_t)(f->taps - 1) * g->gap - g->before;
  const int64_t first =
      c.at + (is_output ? c.line * g->out : c.line * g->in + (int64_t)pixels + reach);
  const tw_tensor *output = step->epilogue.addend ? step->epilogue.addend : step->output;
  block->next = (uintptr_t)(is_output ? output : step->node.in[TW_DATA])->data +
                (uintptr_t)first * pixel_bytes + (is_output ? place : place - half) * share;
  block->next_step = tw_div_up(share, tw_max(tw_block_depth(block), 1));
}

static void multiply(const tw_step *step, cursor c, size_t count, const float *data,
                     float *products) {
  const lines_state *s = step->state;
  const line_filter *f = step->prepared;
  const size_t stride = segment_rows(&s->g, count), width = step->isa->gemm_f32->tile_columns;
  const size_t depth = f->segments * f->ins;
  const void *rows[MOST_SEGMENTS * MOST_PATCHES];
  for (size_t i = 0; i < count + (f->segments - 1) * stride; i++) rows[i] = data + i * s->in_stride;
  tw_gemm_block block = {.rows = {.starts = rows,
                                  .count = count,
                                  .stride = stride,
                                  .segments = f->segments,
                                  .length = f->ins},
                         .out_stride = f->padded_outs,
                         .clamp = TW_NO_CLAMP};
  for (size_t place = 0; place < f->places; place++, block.rows.offset += s->in_plane)
    for (size_t column = 0; column < f->padded_outs; column += width) {
      const float *panel = f->planes + place * f->plane + column * depth;
      block.columns = tw_min(width, f->padded_outs - column);
      block.out = products + place * s->out_plane + column;
      block.next = (uintptr_t)(panel + block.columns * depth);
      block.next_step = width * sizeof(float);
      if (s->fetches_data && column == 0) fetch_ahead(step, c, place, &block);
      step->isa->gemm_f32->multiply(&block, panel, 0);
    }
}

static tw_line_results results_at(const tw_step *step, cursor c, size_t column) {
  const line_geometry *g = &((const lines_state *)step->state)->g;
  const line_filter *f = step->prepared;
  const size_t index = (size_t)(c.line * g->out + c.at) * f->outs + column;
  const tw_tensor *addend = step->epilogue.addend;
  size_t count = OUTPUTS;
  while (c.at + (int64_t)(count - 1) * g->gap >= g->out) count--;
  return (tw_line_results){.out = (float *)step->output->data + index,
                           .bias = f->plain.bias ? f->plain.bias + column : NULL,
                           .addend = addend ? (const float *)addend->data + index : NULL,
                           .count = count,
                           .stride = (size_t)g->gap * f->outs,
                           .clamp = step->epilogue.clamp};
}

// For an output that the transforms have lost.
static void convolve_pixel(const tw_step *step, cursor c) {
  const line_filter *f = step->prepared;
  const float *pixels[MOST_TAPS];
  find_pixels(step, c, f->taps, NULL, pixels);
  for (size_t column = 0; column < f->outs; column += step->isa->gemm_f32->tile_columns) {
    const tw_line_panel panel = panel_at(f, step->isa, column);
    const tw_line_results result = results_at(step, c, column);
    step->isa->line->convolve(&panel, pixels, &result);
  }
}

// Adjacent elements that wait for the epilogue, which is quicker on more of them at once.
typedef struct waiting {
  size_t first, end;
} waiting;

static void wait_for_epilogue(const tw_step *step, waiting *w, size_t first, size_t end) {
  if (first != w->end || w->end - w->first >= EPILOGUE_ELEMENTS) {
    if (w->end > w->first)
      tw_run_epilogue(&step->epilogue, (float *)step->output->data + w->first, w->first,
                      w->end - w->first);
    w->first = first;
  }
  w->end = end;
}

static void write_patches(const tw_step *step, size_t first, size_t count, float *products) {
  const lines_state *s = step->state;
  const line_geometry *g = &s->g;
  const line_filter *f = step->prepared;
  tw_line_patch patch = {.places = f->places, .channels = f->outs, .plane = s->out_plane};
  patch.planes = products;
  waiting w = {0};
  int64_t side_by_side = 0;
  for (cursor c = cursor_at(g, first); count--; advance(g, &c), patch.planes += f->padded_outs) {
    if (c.at < g->out) {
      const tw_line_results results = results_at(step, c, 0);
      for (unsigned lost = step->isa->line->to_output(&patch, &results); lost; lost &= lost - 1)
        convolve_pixel(step, (cursor){.line = c.line, .at = c.at + __builtin_ctz(lost) * g->gap});
    }
    side_by_side++;
    if (!step->epilogue.count || (count && c.phase + 1 < g->gap)) continue;
    const int64_t line = c.line * g->out;
    for (int64_t j = 0, at = c.at + 1 - side_by_side; j < OUTPUTS && at < g->out; j++, at += g->gap)
      wait_for_epilogue(step, &w, (size_t)(line + at) * f->outs,
                        (size_t)(line + tw_clamp(at + side_by_side, 0, g->out)) * f->outs);
    side_by_side = 0;
  }
  wait_for_epilogue(step, &w, SIZE_MAX, SIZE_MAX);
}

static void run_block(const void *context, size_t block, size_t worker) {
  const tw_step *step = context;
  const lines_state *s = step->state;
  const line_filter *f = step->prepared;
  if (tw_is_cancelled(step)) return;
  unsigned char *scratch = tw_thread_scratch(step, worker);
  float *data = (float *)scratch, *products = (float *)(scratch + s->products_at);
  const float *padding = memset(scratch + s->padding_at, 0, s->in_stride * sizeof(float));
  const size_t height = step->isa->gemm_f32->tile_rows, tiles = tw_div_up(s->g.patches, height);
  const size_t first = tw_part(tiles, s->blocks, block) * height,
               count = tw_min(tw_part(tiles, s->blocks, block + 1) * height, s->g.patches) - first;
  const size_t rows = segment_rows(&s->g, count);
  read_patches(step, first, count, padding, data);
  for (size_t i = 1; i < f->segments; i++)
    read_patches(step, first + count - rows + i * (size_t)s->g.gap, rows, padding,
                 data + (count + (i - 1) * rows) * s->in_stride);
  multiply(step, cursor_at(&s->g, first), count, data, products);
  write_patches(step, first, count, products);
}

static twite_status lines_compute(const tw_step *step, twite_error *error) {
  const lines_state *s = step->state;
  if (s->is_plain) return tw_kernel_conv.compute(step, error);
  tw_parallel_for(step->pool, s->blocks, run_block, step);
  return TWITE_OK;
}

const tw_kernel tw_kernel_lines = {.name = "winograd, lines",
                                   .state_size = sizeof(lines_state),
                                   .packs = true,
                                   .runs_pointwise = true,
                                   .runs_addend = tw_product_has_float_sums,
                                   .accepts = lines_accepts,
                                   .prepare = lines_prepare,
                                   .resize = lines_resize,
                                   .compute = lines_compute};
