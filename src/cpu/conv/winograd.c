// 3×3 convolutions with fewer multiplies: patches of the data and the filter are transformed,
// multiplied place by place as matrices, and transformed back.
#include "cpu/conv/winograd_transforms.h"

#include "cpu/conv/winograd_filter.h"
#include "cpu/gemm/gemm.h"
#include "ops/fixed_point.h"
#include "ops/spatial/conv.h"

#include <string.h>

enum { MOST_PLACES = 36, STRIP = 8 };

typedef struct winograd_state {
  tw_span y, x;
  size_t across, down, patches, blocks;
  size_t in_size;                        // Of an element of the data once it is transformed.
  size_t in_stride, in_plane, out_plane; // In bytes, for a patch and for a place.
  size_t products_at, padding_at, sums_at, worker_bytes;
  size_t depth,
      piece_plane; // For a live filter: how many inputs a piece has, and its places' bytes.
} winograd_state;

static bool winograd_resize(tw_step *step) {
  const size_t cache_bytes = tw_working_set(step->cpu), height = step->isa->gemm_f32->tile_rows;
  const tw_winograd_filter *f = step->prepared;
  tw_span spans[TW_MAX_SPATIAL];
  tw_conv_spans(&step->node, spans);
  winograd_state *s = step->state;
  *s = (winograd_state){.y = spans[1],
                        .x = spans[2],
                        .across = tw_div_up((size_t)spans[2].out, f->size),
                        .down = tw_div_up((size_t)spans[1].out, f->size)};
  s->patches = (size_t)step->node.out[0]->shape.dims[0] * s->down * s->across;
  s->in_size = f->is_integer ? sizeof(int16_t) : sizeof(float);
  s->in_stride = tw_round_up(f->ins * s->in_size, 4 * step->isa->lanes);
  const size_t out_stride = 4 * f->padded_outs;
  // A block should stay in the cache, unless the filter, which each block reads whole, is far
  // larger.
  const size_t fitting = cache_bytes / f->places / (s->in_stride + out_stride);
  const bool is_large = f->is_live || f->places * f->plane > 4 * cache_bytes;
  const size_t most =
      is_large ? TW_MOST_PATCHES : (size_t)tw_clamp((int64_t)(fitting / height), 2, 8) * height;
  const size_t threads = tw_task_count(step, step->node.op->multiplies(&step->node) / 48) > 1
                             ? tw_pool_size(step->pool)
                             : 1;
  s->blocks =
      tw_min(tw_round_up(tw_div_up(s->patches, most), f->is_live ? 1 : threads), s->patches);
  const size_t rows = tw_div_up(s->patches, s->blocks);
  s->in_plane = tw_round_up(rows * s->in_stride, TW_ALIGNMENT) | TW_ALIGNMENT;
  s->out_plane = tw_round_up(rows * out_stride, TW_ALIGNMENT) | TW_ALIGNMENT;
  tw_lay_out(&s->worker_bytes, s->in_plane, f->places);
  s->products_at = tw_lay_out(&s->worker_bytes, s->out_plane, f->places);
  s->padding_at = tw_lay_out(&s->worker_bytes, 1, s->in_stride);
  if (f->is_integer)
    s->sums_at = tw_lay_out(&s->worker_bytes, STRIP * f->size * f->size + 1, out_stride);
  const size_t workers = s->blocks > 1 && !f->is_live ? tw_pool_size(step->pool) : 1;
  if (f->is_live) {
    const size_t row = step->isa->gemm_f32->tile_columns * sizeof(float);
    s->depth = tw_div_up(
        f->ins, tw_div_up(f->ins, tw_max(step->cpu->l2_bytes * 3 / 8 / f->places / row, 16)));
    s->piece_plane = tw_round_up(s->depth * row, TW_ALIGNMENT) | TW_ALIGNMENT;
    // However many the threads are, so that it lies apart from the block's scratch.
    tw_reserve_for_threads(step, f->places * s->piece_plane, 2);
  }
  step->scratch_bytes = tw_size_mul(s->worker_bytes, workers);
  return true;
}

// A patch's first output.
typedef struct corner {
  int64_t image, y, x;
} corner;

static corner corner_of(const winograd_state *s, size_t size, size_t patch) {
  const size_t row = patch / s->across;
  return (corner){(int64_t)(row / s->down), (int64_t)(row % s->down * size),
                  (int64_t)(patch % s->across * size)};
}

static void read_patch(const tw_step *step, corner at, const void *padding, void *planes) {
  const winograd_state *s = step->state;
  const tw_winograd_filter *f = step->prepared;
  const tw_tensor *data = step->node.in[TW_DATA];
  const size_t pixel_bytes = f->is_integer ? f->ins : f->ins * sizeof(float);
  const void *pixels[MOST_PLACES], **next = pixels;
  const tw_span down = s->y, across = s->x;
  for (int64_t y = at.y - down.before, end_y = y + (int64_t)f->size + 2; y < end_y; y++) {
    const uint64_t width = tw_span_holds(&down, y) ? (uint64_t)across.in : 0;
    const int64_t row = (at.image * down.in + y) * across.in;
    for (int64_t x = at.x - across.before, end_x = x + (int64_t)f->size + 2; x < end_x; x++)
      *next++ = (uint64_t)x < width ? (const char *)data->data + (size_t)(row + x) * pixel_bytes
                                    : padding;
  }
  const tw_winograd_patch patch = {
      .size = f->size, .channels = f->ins, .plane = s->in_plane / s->in_size, .planes = planes};
  if (f->is_integer)
    step->isa->winograd_i8->from_data(&patch, pixels, data->type == TWITE_I8);
  else
    step->isa->winograd->from_data(&patch, pixels);
}

// Some patches that go through the products together, and their scratch.
typedef struct block {
  const tw_step *step;
  size_t first, count;
  unsigned char *scratch;
} block;

// The product for one place's patches, still without its columns and its depth.
static tw_gemm_block product_of(const block *b, size_t place, const void **rows) {
  const winograd_state *s = b->step->state;
  tw_space_evenly(b->scratch + place * s->in_plane, s->in_stride, b->count, rows);
  return (tw_gemm_block){
      .rows = {.starts = rows, .count = b->count, .stride = b->count, .segments = 1},
      .out = b->scratch + s->products_at + place * s->out_plane,
      .out_stride = ((const tw_winograd_filter *)b->step->prepared)->padded_outs,
      .clamp = TW_NO_CLAMP,
      .prefetches_weights = b->step->cpu->prefetches_weights,
      .next_step = b->step->isa->gemm_f32->tile_columns * sizeof(float)};
}

static void multiply_place(const block *b, size_t place) {
  const tw_step *step = b->step;
  const winograd_state *s = step->state;
  const tw_winograd_filter *f = step->prepared;
  const void *matrix = f->matrices + place * f->plane;
  void *products = b->scratch + s->products_at + place * s->out_plane;
  if (f->is_integer) {
    step->isa->winograd_i8->multiply(&(tw_gemm_i8){.operands = b->scratch + place * s->in_plane,
                                                   .stride = s->in_stride,
                                                   .rows = b->count,
                                                   .depth = f->ins,
                                                   .panels = matrix,
                                                   .columns = f->outs,
                                                   .sums = products,
                                                   .sums_stride = f->padded_outs});
    return;
  }
  const void *rows[TW_MOST_PATCHES];
  const size_t width = step->isa->gemm_f32->tile_columns;
  tw_gemm_block product = product_of(b, place, rows);
  product.rows.length = f->ins;
  for (size_t column = 0; column < f->padded_outs; column += width) {
    const float *panel = (const float *)matrix + column * f->ins;
    product.columns = tw_min(width, f->padded_outs - column);
    product.out = (float *)products + column;
    product.next = (uintptr_t)(panel + product.columns * f->ins);
    step->isa->gemm_f32->multiply(&product, panel, 0);
  }
}

// One panel of a live filter, for every place. The places share the fetching of the next piece.
static void multiply_live_panel(const void *context, size_t index, size_t worker) {
  const block *b = context;
  const tw_step *step = b->step;
  const winograd_state *s = step->state;
  const tw_winograd_filter *f = step->prepared;
  const size_t column = index * step->isa->gemm_f32->tile_columns;
  const size_t width = tw_min(step->isa->gemm_f32->tile_columns, f->padded_outs - column),
               tap = f->ins * width;
  const float *panel = (const float *)f->matrices + 9 * column * f->ins;
  unsigned char *piece = tw_thread_scratch(step, worker);
  const void *rows[TW_MOST_PATCHES];
  for (size_t k = 0, depth; k < f->ins; k += depth) {
    depth = tw_min(s->depth, f->ins - k);
    step->isa->winograd->from_filter(&(tw_winograd_patch){.size = f->size,
                                                          .channels = depth * width,
                                                          .plane = s->piece_plane / sizeof(float),
                                                          .planes = piece},
                                     panel + k * width, tap);
    const uintptr_t next =
        (uintptr_t)(panel + (k + depth < f->ins ? (k + depth) * width : 9 * tap));
    for (size_t place = 0; place < f->places; place++) {
      tw_gemm_block product = product_of(b, place, rows);
      product.rows.offset = k;
      product.rows.length = depth;
      product.columns = width;
      product.out = (float *)product.out + column;
      product.addend = k ? product.out : NULL;
      product.next = next + place * 9 / f->places * tap * sizeof(float);
      step->isa->gemm_f32->multiply(&product, (const float *)(piece + place * s->piece_plane), 0);
    }
  }
}

// For an output that the transforms have lost.
static void convolve_pixel(const tw_step *step, corner at, float *out) {
  const winograd_state *s = step->state;
  const tw_winograd_filter *f = step->prepared;
  const float *taps[9] = {0};
  for (int64_t tap = 0; tap < 9; tap++) {
    const int64_t y = at.y - s->y.before + tap / 3, x = at.x - s->x.before + tap % 3;
    if (tw_span_holds(&s->y, y) && tw_span_holds(&s->x, x))
      taps[tap] = (const float *)step->node.in[TW_DATA]->data +
                  (size_t)((at.image * s->y.in + y) * s->x.in + x) * f->ins;
  }
  for (size_t first = 0, width = step->isa->gemm_f32->tile_columns; first < f->outs;
       first += width) {
    const size_t tap = f->ins * tw_min(width, f->padded_outs - first);
    const tw_winograd_patch panel = {.size = f->is_live ? 1 : f->size,
                                     .channels = tw_min(width, f->outs - first),
                                     .plane = f->is_live ? tap : f->plane / sizeof(float),
                                     .planes = (float *)f->matrices +
                                               (f->is_live ? 9 : 1) * first * f->ins};
    step->isa->winograd->convolve(&panel, taps, f->ins, f->bias + first, step->node.clamp,
                                  out + first);
  }
}

// Writes the outputs of `count` patches that lie side by side.
static void write_strip(const tw_step *step, corner at, size_t count, float *products,
                        int32_t *sums) {
  const winograd_state *s = step->state;
  const tw_winograd_filter *f = step->prepared;
  const size_t row_stride = (size_t)s->x.out * f->outs, size = f->is_integer ? 1 : sizeof(float);
  const size_t first = (size_t)((at.image * s->y.out + at.y) * s->x.out + at.x) * f->outs;
  const size_t height = tw_min(f->size, (size_t)(s->y.out - at.y)),
               width = tw_min(count * f->size, (size_t)(s->x.out - at.x));
  const size_t sums_stride = count * f->size * f->padded_outs;
  unsigned char *out = (unsigned char *)step->output->data + first * size;
  for (size_t x = 0; x < width; x += f->size, products += f->padded_outs) {
    const tw_winograd_patch patch = {.size = f->size,
                                     .channels = f->is_integer ? f->padded_outs : f->outs,
                                     .plane = s->out_plane / 4,
                                     .planes = products};
    if (f->is_integer) {
      step->isa->winograd_i8->to_sums(&patch, sums + x * f->padded_outs, sums_stride);
      continue;
    }
    float *to = (float *)out + x * f->outs;
    for (unsigned lost = step->isa->winograd->to_output(
             &patch, f->bias, step->node.clamp, to, row_stride, height, tw_min(f->size, width - x));
         lost; lost &= lost - 1) {
      const size_t down = (size_t)__builtin_ctz(lost) / 4, across = (size_t)__builtin_ctz(lost) % 4;
      convolve_pixel(step, (corner){at.image, at.y + (int64_t)down, at.x + (int64_t)(x + across)},
                     to + down * row_stride + across * f->outs);
    }
  }
  for (size_t y = 0; y < height; y++, out += row_stride * size) {
    if (f->is_integer)
      tw_requantizer_run(&f->requantizer, 0,
                         &(tw_sums){.sums = sums + y * sums_stride,
                                    .stride = f->padded_outs,
                                    .rows = width,
                                    .columns = f->outs,
                                    .out = out,
                                    .out_stride = f->outs},
                         &(tw_requantizer_rows){0});
    tw_run_epilogue(&step->epilogue, out, first + y * row_stride, width * f->outs);
  }
}

static block block_at(const tw_step *step, size_t index, size_t worker) {
  const winograd_state *s = step->state;
  const tw_winograd_filter *f = step->prepared;
  const size_t first = tw_part(s->patches, s->blocks, index);
  const block b = {.step = step,
                   .first = first,
                   .count = tw_part(s->patches, s->blocks, index + 1) - first,
                   .scratch = (unsigned char *)step->node.scratch + worker * s->worker_bytes};
  memset(b.scratch + s->padding_at, f->is_integer ? tw_zero_point(step->node.in[TW_DATA]) : 0,
         s->in_stride);
  return b;
}

static void read_one(const void *context, size_t i, size_t worker) {
  (void)worker;
  const block *b = context;
  const winograd_state *s = b->step->state;
  const tw_winograd_filter *f = b->step->prepared;
  read_patch(b->step, corner_of(s, f->size, b->first + i), b->scratch + s->padding_at,
             b->scratch + i * s->in_stride);
}

static void write_some(const block *b, size_t i, size_t count) {
  const winograd_state *s = b->step->state;
  const tw_winograd_filter *f = b->step->prepared;
  write_strip(b->step, corner_of(s, f->size, b->first + i), count,
              (float *)(b->scratch + s->products_at) + i * f->padded_outs,
              (int32_t *)(b->scratch + s->sums_at));
}

static void write_one(const void *context, size_t i, size_t worker) {
  (void)worker;
  write_some(context, i, 1);
}

static void run_block(const void *context, size_t index, size_t worker) {
  const tw_step *step = context;
  const winograd_state *s = step->state;
  const tw_winograd_filter *f = step->prepared;
  if (tw_is_cancelled(step)) return;
  const block b = block_at(step, index, worker);
  for (size_t i = 0; i < b.count; i++) read_one(&b, i, worker);
  for (size_t place = 0; place < f->places; place++) multiply_place(&b, place);
  for (size_t i = 0, strip; i < b.count; i += strip) {
    strip = tw_min(tw_min(STRIP, b.count - i), s->across - (b.first + i) % s->across);
    write_some(&b, i, strip);
  }
}

// The threads take a block each. With a live filter they share each block, and take a panel each,
// so that no piece is transformed twice.
static twite_status winograd_compute(const tw_step *step, twite_error *error) {
  (void)error;
  const winograd_state *s = step->state;
  const tw_winograd_filter *f = step->prepared;
  if (!f->is_live) tw_parallel_for(step->pool, s->blocks, run_block, step);
  for (size_t index = 0; f->is_live && index < s->blocks && !tw_is_cancelled(step); index++) {
    const block b = block_at(step, index, 0);
    tw_parallel_for(step->pool, b.count, read_one, &b);
    tw_parallel_for(step->pool, tw_div_up(f->outs, step->isa->gemm_f32->tile_columns),
                    multiply_live_panel, &b);
    tw_parallel_for(step->pool, b.count, write_one, &b);
  }
  return TWITE_OK;
}

static bool winograd_accepts(const tw_node *node, const tw_cpu *cpu) {
  return node->op == &tw_op_conv && tw_type_in(node->out[0]->type, TW_TYPE(F32) | TW_BYTES) &&
         tw_winograd_size(node, cpu);
}

const tw_kernel tw_kernel_winograd = {.name = "winograd",
                                      .state_size = sizeof(winograd_state),
                                      .packs = true,
                                      .runs_pointwise = true,
                                      .accepts = winograd_accepts,
                                      .prepare = tw_winograd_prepare,
                                      .resize = winograd_resize,
                                      .compute = winograd_compute};
