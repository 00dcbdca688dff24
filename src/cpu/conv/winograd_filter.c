#include "cpu/conv/winograd_filter.h"

#include "cpu/conv/conv.h"
#include "cpu/conv/winograd_transforms.h"
#include "cpu/gemm/pack.h"
#include "cpu/packed.h"
#include "ops/spatial/conv.h"

#include <string.h>

enum { USUAL_EXTENT = 32 };

// In cycles. A size of 1 is the plain convolution.
static double cost(const tw_node *node, const tw_cpu *cpu, int64_t size, bool is_live) {
  const tw_filter filter = tw_conv_filter(node);
  const tw_tensor *out = node->out[0];
  double patches = 1;
  for (int axis = 1; axis <= 2; axis++) {
    // A free extent is recorded as 1, or as what upsampling makes of that.
    const bool is_known = out->shape.rank == 4 &&
                          !(out->free_dims >> axis & 1 && out->shape.dims[axis] < USUAL_EXTENT);
    patches *= ceil((double)(is_known ? out->shape.dims[axis] : USUAL_EXTENT) / (double)size);
  }
  const bool is_float = out->type == TWITE_F32;
  const double places = (double)((size + 2) * (size + 2)), ins = (double)filter.ins,
               outs = (double)filter.outs,
               weight_size = is_float   ? 4
                             : size > 1 ? 2
                                        : 1;
  // The transforms were timed with 256-bit vectors, and narrower ones slow all the parts alike.
  const double gain = is_float ? fmax(tw_width_gain(cpu), 1) : 1;
  const double products = patches * places * (ins + 4) * outs /
                          (is_float   ? cpu->f32_rate
                           : size > 1 ? cpu->i16_rate
                                      : cpu->i8_rate),
               bytes = (is_live ? 9 : places) * ins * outs * weight_size;
  // A small filter is mostly found in a cache, which keeps pace with wider vectors.
  const double reading = bytes / cpu->memory_rate / (bytes <= (double)cpu->l2_bytes ? gain : 1);
  const double transforms = is_float ? (ins + outs) * 0.45 : ins * 0.15 + outs * 0.3;
  const double filters = is_live ? ceil(patches / TW_MOST_PATCHES) * places * ins * outs * 0.5 : 0;
  return reading + (products + filters + (size > 1 ? patches * places * transforms : 0)) / gain;
}

// A filter that grows costs memory and time at open, so its gain must be clear.
static double most_cost(const tw_node *node, const tw_cpu *cpu, bool is_live) {
  return (is_live ? 0.95 : 0.75) * cost(node, cpu, 1, false);
}

// A filter that stays in the caches costs little to read, however it has grown.
static bool lives(const tw_node *node, const tw_cpu *cpu, int64_t size) {
  const double grown =
      (double)tw_bytes(node->in[TW_WEIGHTS]) * (double)((size + 2) * (size + 2)) / 9;
  return node->out[0]->type == TWITE_F32 && grown > 3 * (double)cpu->l2_bytes &&
         (cost(node, cpu, size, true) < cost(node, cpu, size, false) ||
          cost(node, cpu, size, false) > most_cost(node, cpu, false));
}

static double least_cost(const tw_node *node, const tw_cpu *cpu, int64_t size) {
  return cost(node, cpu, size, lives(node, cpu, size));
}

static bool is_exact(const tw_node *node, size_t size) {
  const tw_tensor *data = node->in[TW_DATA], *weights = node->in[TW_WEIGHTS];
  if (data->type == TWITE_F32) return true;
  const int64_t zero = tw_weight_zero_point(weights, 0), above = tw_type_max(weights->type) - zero,
                below = zero - tw_type_min(weights->type);
  const int64_t largest = (data->type == TWITE_I8 ? 128 : 255) * (above > below ? above : below);
  return 9 * (int64_t)tw_conv_filter(node).ins * largest <
         (int64_t)1 << (31 - tw_winograd_lost_bits(size));
}

// Whole pairs of bytes for each tap, and one zero point for all of them.
static bool has_suitable_bytes(const tw_node *node) {
  const tw_tensor *weights = node->in[TW_WEIGHTS];
  for (size_t i = 0; i < weights->quant.count; i++)
    if (weights->quant.zero_points[i] != weights->quant.zero_points[0]) return false;
  return tw_type_in(node->in[TW_DATA]->type, TW_BYTES) && tw_type_in(weights->type, TW_BYTES) &&
         tw_type_in(node->out[0]->type, TW_BYTES) && !weights->quant.block &&
         tw_conv_filter(node).ins % 2 == 0;
}

size_t tw_winograd_size(const tw_node *node, const tw_cpu *cpu) {
  if (node->op != &tw_op_conv || !tw_product_is_fixed(node) ||
      (node->in[TW_WEIGHTS]->type != TWITE_F32 && !has_suitable_bytes(node)))
    return 0;
  const tw_window *window = &((const tw_conv_attrs *)node->attrs)->window;
  const tw_filter filter = tw_conv_filter(node);
  for (int axis = 0; axis < 2; axis++)
    if (window->stride[axis] != 1 || window->dilation[axis] != 1 || filter.size[axis + 1] != 3)
      return 0;
  if (window->rank != 2 || filter.groups != 1 || !tw_gemm_takes_types(node) || !filter.ins ||
      !filter.outs || !is_exact(node, 2))
    return 0;
  // A picture's few channels leave most of the transforms' lanes empty.
  if (node->in[TW_DATA]->type == TWITE_F32 && filter.ins <= cpu->isa->lanes / 4 + 1) return 0;
  const double small = least_cost(node, cpu, 2),
               large = is_exact(node, 4) ? least_cost(node, cpu, 4) : INFINITY;
  const int64_t size = large < 0.9 * small ? 4 : 2;
  if (fmin(small, large) > most_cost(node, cpu, lives(node, cpu, size))) return 0;
  // The float transforms round, so they would spoil sums that are exact.
  if (node->in[TW_WEIGHTS]->type == TWITE_F32 && tw_weights_are_round(node->in[TW_WEIGHTS]))
    return 0;
  return (size_t)size;
}

typedef struct transforming {
  const tw_cpu *cpu;
  const tw_winograd_filter *filter;
  tw_matrix_view view;
  int32_t *totals;
  unsigned char *plain; // `plain_bytes` for each thread.
  size_t plain_bytes;
} transforming;

// A panel is first packed as for the plain convolution, which lines its columns up in vectors.
static void transform_panel(const void *context, size_t index, size_t worker) {
  const transforming *t = context;
  const tw_winograd_filter *f = t->filter;
  const tw_isa *isa = t->cpu->isa;
  const size_t column = index * isa->gemm_f32->tile_columns;
  const size_t width = tw_min(isa->gemm_f32->tile_columns, f->padded_outs - column),
               tap = f->ins * width;
  if (f->is_live) {
    tw_pack_floats(isa, &t->view, column, width, TWITE_F32,
                   f->matrices + 9 * column * f->ins * sizeof(float));
    return;
  }
  const size_t size = f->is_integer ? sizeof(int16_t) : sizeof(float);
  unsigned char *plain = t->plain + worker * t->plain_bytes;
  const tw_winograd_patch patch = {.size = f->size,
                                   .channels = tap,
                                   .plane = f->plane / size,
                                   .planes = f->matrices + column * f->ins * size};
  if (!f->is_integer) {
    tw_pack_floats(isa, &t->view, column, width, TWITE_F32, plain);
    isa->winograd->from_filter(&patch, (const float *)plain, tap);
    return;
  }
  const tw_tensor *weights = tw_view_weights(&t->view);
  const tw_weight_format pairs = {
      .tile_columns = isa->gemm_f32->tile_columns, .tile_depth = 2, .weight_bits = 8};
  const tw_matrix matrix = {.format = &pairs,
                            .cpu = t->cpu,
                            .columns = f->outs,
                            .padded_columns = f->padded_outs,
                            .depth = 9 * f->ins};
  const int32_t zero = tw_weight_zero_point(weights, 0) - tw_weight_drop(weights->type);
  tw_pack_integers(&matrix, &t->view, column, plain, t->totals + column);
  for (size_t c = column; c < tw_min(column + width, f->outs); c++)
    t->totals[c] -= zero * (int32_t)matrix.depth;
  isa->winograd_i8->from_filter(&patch, (const int8_t *)plain, zero);
}

static twite_status transform(tw_winograd_filter *f, const tw_node *node,
                              const tw_preparation *context) {
  const size_t width = context->cpu->isa->gemm_f32->tile_columns;
  const size_t planes = tw_size_mul(f->is_live ? 9 : f->places, f->plane);
  const size_t totals = f->is_integer ? f->padded_outs * sizeof *f->totals : 0;
  bool is_filled;
  f->matrices = tw_packed_block(context, tw_size_add(planes, totals), &is_filled);
  if (!f->matrices) return tw_no_memory(context->error);
  f->totals = (int32_t *)(f->matrices + planes);
  if (is_filled) return TWITE_OK;
  memset(f->totals, 0, totals);
  transforming t = {
      .cpu = context->cpu,
      .filter = f,
      .view = tw_merge_taps(tw_conv_weights.view(node, 0)),
      .totals = f->totals,
      .plain_bytes = tw_round_up(
          tw_size_mul(9 * width * (f->is_integer ? 1 : sizeof(float)), f->ins), TW_ALIGNMENT)};
  tw_buffer *scratch = &context->packed->scratch;
  TW_TRY(tw_buffer_reserve(scratch, context->region->heap,
                           tw_size_mul(t.plain_bytes, f->is_live ? 0 : tw_pool_size(context->pool)),
                           context->error));
  t.plain = scratch->bytes;
  tw_parallel_for(context->pool, tw_div_up(f->outs, width), transform_panel, &t);
  return TWITE_OK;
}

twite_status tw_winograd_prepare(const tw_node *node, const tw_preparation *context,
                                 const void **prepared) {
  const tw_filter filter = tw_conv_filter(node);
  const tw_isa *isa = context->cpu->isa;
  const size_t size = tw_winograd_size(node, context->cpu),
               key[] = {size, lives(node, context->cpu, (int64_t)size), filter.out_stride,
                        filter.in_stride};
  const void **shared = tw_packed_constant(context, node->in[TW_WEIGHTS], key, sizeof key);
  tw_winograd_filter *f = TW_NEW(context->region, tw_winograd_filter, 1);
  if (!f || !shared) return tw_no_memory(context->error);
  if (*shared) {
    *f = *(const tw_winograd_filter *)*shared;
  } else {
    *f = (tw_winograd_filter){.size = size,
                              .places = (size + 2) * (size + 2),
                              .ins = filter.ins,
                              .outs = filter.outs,
                              .padded_outs = tw_round_up(filter.outs, isa->lanes),
                              .is_integer = node->out[0]->type != TWITE_F32,
                              .is_live = key[1]};
    // An odd number of cache lines, so that the planes fall in different sets of the cache.
    f->plane = tw_round_up(tw_size_mul(f->ins * (f->is_integer ? sizeof(int16_t) : sizeof(float)),
                                       f->padded_outs),
                           TW_ALIGNMENT) |
               TW_ALIGNMENT;
    TW_TRY(transform(f, node, context));
  }
  *prepared = *shared = f;
  if (f->is_integer) {
    void *memory = tw_region_block(context->region, tw_requantizer_bytes(node, f->outs));
    if (!memory) return tw_no_memory(context->error);
    f->requantizer = tw_requantizer_make(
        isa, node,
        &(tw_requantizer_source){.channels = f->outs, .depth = 9 * f->ins, .totals = f->totals},
        memory);
    return TWITE_OK;
  }
  f->bias = TW_NEW(context->region, float, f->padded_outs);
  if (!f->bias) return tw_no_memory(context->error);
  if (node->in[TW_BIAS]) memcpy(f->bias, node->in[TW_BIAS]->data, f->outs * sizeof(float));
  return TWITE_OK;
}
