// Float 3×3 convolutions with fewer multiplies: patches of the data and the filter are transformed,
// multiplied place by place as matrices, and transformed back.
#include "cpu/vector/winograd.h"

#include "cpu/gemm_weights.h"
#include "cpu/tail.h"
#include "ops/conv.h"

#include <string.h>

enum { MOST_PLACES = 36, MOST_PATCHES = 10 * TW_TILE_ROWS, USUAL_EXTENT = 32 };

typedef struct packed {
  size_t size, places;
  tw_matrix layout; // Of one place's matrix; the others follow it, `plane` floats apart.
  size_t plane;
  const float *bias;
} packed;

// Cycles on a core that does 16 multiplies, or reads 5 bytes from memory, in each. The figure is
// the same on every CPU, and so then is the choice. A size of 1 is the plain convolution.
static double cost(const tw_node *node, int64_t size) {
  const tw_filter filter = tw_conv_filter(node);
  const tw_tensor *out = node->out[0];
  double patches = 1;
  for (int axis = 1; axis <= 2; axis++) {
    const bool is_known =
        out->shape.rank == 4 && !(out->free_dims >> axis & 1 && out->shape.dims[axis] < 4);
    patches *= ceil((double)(is_known ? out->shape.dims[axis] : USUAL_EXTENT) / (double)size);
  }
  const double places = (double)((size + 2) * (size + 2)), ins = (double)filter.ins,
               outs = (double)filter.outs;
  const double products = patches * places * (ins + 4) * outs / 16,
               reading = places * ins * outs * 4 / 5;
  return products + reading + (size > 1 ? patches * places * (ins + outs) * 0.45 : 0);
}

// The filter grows, which costs memory and time at open, so the gain must be clear.
static size_t best_size(const tw_node *node) {
  const double plain = cost(node, 1), small = cost(node, 2), large = cost(node, 4);
  if (fmin(small, large) > 0.75 * plain) return 1;
  return large < 0.9 * small ? 4 : 2;
}

static bool winograd_accepts(const tw_node *node) {
  if (node->op != &tw_op_conv || !tw_product_is_fixed(node) ||
      node->in[TW_WEIGHTS]->type != TWITE_F32)
    return false;
  const tw_window *window = &((const tw_conv_attrs *)node->attrs)->window;
  const tw_filter filter = tw_conv_filter(node);
  for (int axis = 0; axis < 2; axis++)
    if (window->stride[axis] != 1 || window->dilation[axis] != 1 || filter.size[axis + 1] != 3)
      return false;
  return window->rank == 2 && filter.groups == 1 && best_size(node) > 1;
}

typedef struct transforming {
  const tw_node *node;
  const packed *p;
  float *bias;
  const tw_buffer *plain; // `plain_bytes` for each thread.
  size_t plain_bytes;
} transforming;

// A panel is first packed as for the plain convolution, which lines its columns up in vectors.
static void transform_panel(const void *context, size_t index, size_t worker) {
  const transforming *t = context;
  const tw_matrix *layout = &t->p->layout;
  const size_t column = index * layout->panel_width;
  tw_matrix_view view = tw_gemm_view(t->node, 0);
  view.may_be_slim = false;
  view.columns = tw_min(layout->panel_width, layout->columns - column);
  view.first = column * view.column_stride;
  view.first_channel = column;
  tw_matrix panel = tw_matrix_layout(layout->isa, TW_MATRIX_F32, &view);
  panel.memory = t->plain->bytes + worker * t->plain_bytes;
  tw_matrix_pack(&panel, &view, t->node->in[TW_BIAS], NULL);
  const size_t width = panel.padded_columns;
  const float *plain = (const float *)panel.memory;
  memcpy(t->bias + column, plain, width * sizeof *plain);
  float *to = (float *)(layout->memory + index * layout->panel_bytes);
  for (size_t place = 0; place < t->p->places; place++)
    memset(to + place * t->p->plane, 0, width * sizeof *to);
  layout->isa->winograd->from_filter(
      &(tw_winograd_patch){t->p->size, view.ins * width, t->p->plane, to + width}, plain + width,
      view.ins * width);
}

static twite_status winograd_prepare(const tw_node *node, const tw_workshop *shop,
                                     const void **prepared) {
  const tw_filter filter = tw_conv_filter(node);
  const tw_matrix_view view = {node->in[TW_WEIGHTS], .columns = filter.outs, .ins = filter.ins,
                               .taps = {1, 1}};
  packed *p = TW_NEW(shop->region, packed, 1);
  if (!p) return tw_no_memory(shop->error);
  p->size = best_size(node);
  p->places = (p->size + 2) * (p->size + 2);
  p->layout = tw_matrix_layout(shop->isa, TW_MATRIX_F32, &view);
  p->plane = (p->layout.bytes | TW_ALIGNMENT) / sizeof(float); // An odd number of cache lines.
  p->layout.memory =
      tw_region_block(shop->region, tw_size_mul(p->places * sizeof(float), p->plane));
  float *bias = TW_NEW(shop->region, float, p->layout.padded_columns);
  if (!p->layout.memory || !bias) return tw_no_memory(shop->error);
  tw_buffer plain = {0};
  const size_t plain_bytes = tw_size_mul(9 * filter.ins + 1, p->layout.panel_width * sizeof(float));
  TW_TRY(tw_buffer_reserve(&plain, shop->region->heap,
                           tw_size_mul(plain_bytes, tw_pool_size(shop->pool)), shop->error));
  tw_parallel_for(shop->pool, tw_div_up(filter.outs, p->layout.panel_width), transform_panel,
                  &(transforming){node, p, bias, &plain, plain_bytes});
  tw_buffer_free(&plain, shop->region->heap);
  p->bias = bias;
  *prepared = p;
  return TWITE_OK;
}

typedef struct winograd_state {
  tw_span y, x;
  tw_tail tail;
  size_t across, down, patches, blocks;
  size_t in_stride, out_stride, in_plane, out_plane; // In floats, for a patch and for a place.
  size_t products_at, zeros_at, worker_bytes;
} winograd_state;

static bool winograd_resize(tw_job *job) {
  enum { CACHE_BYTES = 256 << 10, LINE = TW_ALIGNMENT / sizeof(float) };
  const packed *p = job->prepared;
  tw_span spans[TW_MAX_SPATIAL];
  tw_conv_spans(&job->node, spans);
  winograd_state *s = job->state;
  *s = (winograd_state){spans[1], spans[2], tw_tail_take(job),
                        tw_div_up((size_t)spans[2].out, p->size),
                        tw_div_up((size_t)spans[1].out, p->size)};
  s->patches = (size_t)job->node.out[0]->shape.dims[0] * s->down * s->across;
  s->in_stride = tw_round_up(p->layout.depth, job->isa->lanes);
  s->out_stride = p->layout.padded_columns;
  // A block should stay in the cache, unless the filter, which each block reads whole, is far
  // larger.
  const size_t fitting = CACHE_BYTES / sizeof(float) / p->places / (s->in_stride + s->out_stride);
  const bool is_large = p->places * p->layout.bytes > (size_t)4 * CACHE_BYTES;
  const size_t most = is_large
                          ? MOST_PATCHES
                          : (size_t)tw_clamp((int64_t)fitting / TW_TILE_ROWS, 2, 8) * TW_TILE_ROWS;
  const size_t threads = tw_task_count(job, job->node.op->multiplies(&job->node) / 48) > 1
                             ? tw_pool_size(job->pool)
                             : 1;
  s->blocks = tw_min(tw_round_up(tw_div_up(s->patches, most), threads), s->patches);
  const size_t rows = tw_div_up(s->patches, s->blocks);
  s->in_plane = tw_round_up(rows * s->in_stride, LINE) | LINE;
  s->out_plane = tw_round_up(rows * s->out_stride, LINE) | LINE;
  tw_lay_out(&s->worker_bytes, s->in_plane, p->places * sizeof(float));
  s->products_at = tw_lay_out(&s->worker_bytes, s->out_plane, p->places * sizeof(float));
  s->zeros_at = tw_lay_out(&s->worker_bytes, s->in_stride, sizeof(float));
  job->scratch_bytes = tw_size_mul(s->worker_bytes, s->blocks > 1 ? tw_pool_size(job->pool) : 1);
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

static void read_patch(const tw_job *job, corner at, const float *zeros, float *planes) {
  const winograd_state *s = job->state;
  const packed *p = job->prepared;
  const size_t channels = p->layout.depth;
  const float *data = job->node.in[TW_DATA]->data, *pixels[MOST_PLACES], **next = pixels;
  for (int64_t y = at.y - s->y.before, end_y = y + (int64_t)p->size + 2; y < end_y; y++)
    for (int64_t x = at.x - s->x.before, end_x = x + (int64_t)p->size + 2; x < end_x; x++)
      *next++ = tw_span_holds(&s->y, y) && tw_span_holds(&s->x, x)
                    ? data + (size_t)((at.image * s->y.in + y) * s->x.in + x) * channels
                    : zeros;
  job->isa->winograd->from_data(&(tw_winograd_patch){p->size, channels, s->in_plane, planes},
                                pixels);
}

static void write_patch(const tw_job *job, corner at, float *planes) {
  const winograd_state *s = job->state;
  const packed *p = job->prepared;
  const size_t channels = p->layout.columns, row_stride = (size_t)s->x.out * channels;
  const size_t first = (size_t)((at.image * s->y.out + at.y) * s->x.out + at.x) * channels;
  const size_t height = tw_min(p->size, (size_t)(s->y.out - at.y)),
               width = tw_min(p->size, (size_t)(s->x.out - at.x));
  float *out = (float *)tw_step_output(job)->data + first;
  job->isa->winograd->to_output(&(tw_winograd_patch){p->size, channels, s->out_plane, planes},
                                p->bias, job->node.clamp, out, row_stride, height, width);
  for (size_t y = 0; y < height; y++)
    tw_tail_run(s->tail, out + y * row_stride, first + y * row_stride, width * channels);
}

static void run_block(const void *context, size_t block, size_t worker) {
  const tw_job *job = context;
  const winograd_state *s = job->state;
  const packed *p = job->prepared;
  unsigned char *scratch = (unsigned char *)job->node.scratch + worker * s->worker_bytes;
  float *data = (float *)scratch, *products = (float *)(scratch + s->products_at);
  const float *zeros = memset(scratch + s->zeros_at, 0, s->in_stride * sizeof(float));
  const size_t first = tw_part(s->patches, s->blocks, block),
               count = tw_part(s->patches, s->blocks, block + 1) - first;
  for (size_t i = 0; i < count; i++)
    read_patch(job, corner_of(s, p->size, first + i), zeros, data + i * s->in_stride);
  for (size_t place = 0; place < p->places; place++) {
    const void *rows[MOST_PATCHES];
    for (size_t i = 0; i < count; i++) rows[i] = data + place * s->in_plane + i * s->in_stride;
    job->isa->gemm_f32->multiply(&(tw_gemm_f32){{rows, count, count, 1, p->layout.depth},
                                                (const float *)p->layout.memory + place * p->plane,
                                                s->out_stride,
                                                products + place * s->out_plane,
                                                NULL,
                                                s->out_stride,
                                                TW_NO_CLAMP});
  }
  for (size_t i = 0; i < count; i++)
    write_patch(job, corner_of(s, p->size, first + i), products + i * s->out_stride);
}

static twite_status winograd_compute(const tw_job *job, twite_error *error) {
  (void)error;
  tw_parallel_for(job->pool, ((const winograd_state *)job->state)->blocks, run_block, job);
  return TWITE_OK;
}

const tw_kernel tw_kernel_winograd = {.name = "winograd",
                                      .state_size = sizeof(winograd_state),
                                      .packs = true,
                                      .accepts = winograd_accepts,
                                      .prepare = winograd_prepare,
                                      .resize = winograd_resize,
                                      .compute = winograd_compute};
