// 3×3 convolutions with fewer multiplies: patches of the data and the filter are transformed,
// multiplied place by place as matrices, and transformed back.
#include "cpu/conv/winograd_transforms.h"

#include "cpu/conv/winograd_filter.h"
#include "cpu/kernel.h"
#include "ops/fixed_point.h"
#include "ops/spatial/conv.h"

#include <string.h>

enum { MOST_PLACES = 36, MOST_PATCHES = 60, STRIP = 8 };

typedef struct winograd_state {
  tw_span y, x;
  size_t across, down, patches, blocks;
  size_t in_size;                        // Of an element of the data once it is transformed.
  size_t in_stride, in_plane, out_plane; // In bytes, for a patch and for a place.
  size_t products_at, padding_at, sums_at, worker_bytes;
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
  const bool is_large = f->places * f->plane > 4 * cache_bytes;
  const size_t most =
      is_large ? MOST_PATCHES : (size_t)tw_clamp((int64_t)(fitting / height), 2, 8) * height;
  const size_t threads = tw_task_count(step, step->node.op->multiplies(&step->node) / 48) > 1
                             ? tw_pool_size(step->pool)
                             : 1;
  s->blocks = tw_min(tw_round_up(tw_div_up(s->patches, most), threads), s->patches);
  const size_t rows = tw_div_up(s->patches, s->blocks);
  s->in_plane = tw_round_up(rows * s->in_stride, TW_ALIGNMENT) | TW_ALIGNMENT;
  s->out_plane = tw_round_up(rows * out_stride, TW_ALIGNMENT) | TW_ALIGNMENT;
  tw_lay_out(&s->worker_bytes, s->in_plane, f->places);
  s->products_at = tw_lay_out(&s->worker_bytes, s->out_plane, f->places);
  s->padding_at = tw_lay_out(&s->worker_bytes, 1, s->in_stride);
  if (f->is_integer)
    s->sums_at = tw_lay_out(&s->worker_bytes, STRIP * f->size * f->size + 1, out_stride);
  step->scratch_bytes = tw_size_mul(s->worker_bytes, s->blocks > 1 ? tw_pool_size(step->pool) : 1);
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

static void multiply_place(const tw_step *step, size_t place, size_t count,
                           unsigned char *scratch) {
  const winograd_state *s = step->state;
  const tw_winograd_filter *f = step->prepared;
  unsigned char *data = scratch + place * s->in_plane;
  const void *matrix = f->matrices + place * f->plane;
  void *products = scratch + s->products_at + place * s->out_plane;
  if (f->is_integer) {
    step->isa->winograd_i8->multiply(&(tw_gemm_i8){.operands = data,
                                                   .stride = s->in_stride,
                                                   .rows = count,
                                                   .depth = f->ins,
                                                   .panels = matrix,
                                                   .columns = f->outs,
                                                   .sums = products,
                                                   .sums_stride = f->padded_outs});
    return;
  }
  const void *rows[MOST_PATCHES];
  for (size_t i = 0; i < count; i++) rows[i] = data + i * s->in_stride;
  const size_t width = step->isa->gemm_f32->tile_columns;
  tw_gemm_block block = {
      .rows = {.starts = rows, .count = count, .stride = count, .segments = 1, .length = f->ins},
      .out_stride = f->padded_outs,
      .clamp = TW_NO_CLAMP,
      .next_step = width * sizeof(float)};
  for (size_t column = 0; column < f->padded_outs; column += width) {
    const float *panel = (const float *)matrix + column * f->ins;
    block.columns = tw_min(width, f->padded_outs - column);
    block.out = (float *)products + column;
    block.next = (uintptr_t)(panel + block.columns * f->ins);
    step->isa->gemm_f32->multiply(&block, panel, 0);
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
    const tw_winograd_patch panel = {.size = f->size,
                                     .channels = tw_min(width, f->outs - first),
                                     .plane = f->plane / sizeof(float),
                                     .planes = (float *)f->matrices + first * f->ins};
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

static void run_block(const void *context, size_t block, size_t worker) {
  const tw_step *step = context;
  const winograd_state *s = step->state;
  const tw_winograd_filter *f = step->prepared;
  if (tw_is_cancelled(step)) return;
  unsigned char *scratch = (unsigned char *)step->node.scratch + worker * s->worker_bytes;
  const void *padding =
      memset(scratch + s->padding_at, f->is_integer ? tw_zero_point(step->node.in[TW_DATA]) : 0,
             s->in_stride);
  const size_t first = tw_part(s->patches, s->blocks, block),
               count = tw_part(s->patches, s->blocks, block + 1) - first;
  for (size_t i = 0; i < count; i++)
    read_patch(step, corner_of(s, f->size, first + i), padding, scratch + i * s->in_stride);
  for (size_t place = 0; place < f->places; place++) multiply_place(step, place, count, scratch);
  for (size_t i = 0, strip; i < count; i += strip) {
    strip = tw_min(tw_min(STRIP, count - i), s->across - (first + i) % s->across);
    write_strip(step, corner_of(s, f->size, first + i), strip,
                (float *)(scratch + s->products_at) + i * f->padded_outs,
                (int32_t *)(scratch + s->sums_at));
  }
}

static twite_status winograd_compute(const tw_step *step, twite_error *error) {
  (void)error;
  tw_parallel_for(step->pool, ((const winograd_state *)step->state)->blocks, run_block, step);
  return TWITE_OK;
}

static bool winograd_accepts(const tw_node *node, const tw_cpu *cpu) {
  // A dot product of bytes does four times the multiplies that 16-bit operands allow.
  const tw_types types = TW_TYPE(F32) | (cpu->isa->depthwise_dot ? 0 : TW_BYTES);
  return node->op == &tw_op_conv && tw_type_in(node->out[0]->type, types) &&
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
