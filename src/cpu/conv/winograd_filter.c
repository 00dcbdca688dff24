#include "cpu/conv/winograd_filter.h"

#include "cpu/conv/winograd_transforms.h"
#include "ops/conv.h"

#include <string.h>

enum { USUAL_EXTENT = 32 };

// In cycles. A size of 1 is the plain convolution.
static double cost(const tw_node *node, const tw_cpu *cpu, int64_t size) {
  const tw_filter filter = tw_conv_filter(node);
  const tw_tensor *out = node->out[0];
  double patches = 1;
  for (int axis = 1; axis <= 2; axis++) {
    const bool is_known =
        out->shape.rank == 4 && !(out->free_dims >> axis & 1 && out->shape.dims[axis] < 4);
    patches *= ceil((double)(is_known ? out->shape.dims[axis] : USUAL_EXTENT) / (double)size);
  }
  const bool is_float = out->type == TWITE_F32;
  const double places = (double)((size + 2) * (size + 2)), ins = (double)filter.ins,
               outs = (double)filter.outs,
               weight_size = is_float   ? 4
                             : size > 1 ? 2
                                        : 1;
  const double products = patches * places * (ins + 4) * outs /
                          (is_float   ? cpu->f32_rate
                           : size > 1 ? cpu->i16_rate
                                      : cpu->i8_rate),
               reading = places * ins * outs * weight_size / cpu->memory_rate;
  const double transforms = is_float ? (ins + outs) * 0.45 : ins * 0.15 + outs * 0.3;
  return products + reading + (size > 1 ? patches * places * transforms : 0);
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

// The filter grows, which costs memory and time at open, so the gain must be clear.
size_t tw_winograd_size(const tw_node *node, const tw_cpu *cpu) {
  if (node->op != &tw_op_conv || !tw_product_is_fixed(node) ||
      (node->in[TW_WEIGHTS]->type != TWITE_F32 && !has_suitable_bytes(node)))
    return 0;
  const tw_window *window = &((const tw_conv_attrs *)node->attrs)->window;
  const tw_filter filter = tw_conv_filter(node);
  for (int axis = 0; axis < 2; axis++)
    if (window->stride[axis] != 1 || window->dilation[axis] != 1 || filter.size[axis + 1] != 3)
      return 0;
  if (window->rank != 2 || filter.groups != 1 || !tw_gemm_can_pack(node) || !is_exact(node, 2))
    return 0;
  const double small = cost(node, cpu, 2),
               large = is_exact(node, 4) ? cost(node, cpu, 4) : INFINITY;
  if (fmin(small, large) > 0.75 * cost(node, cpu, 1)) return 0;
  // The float transforms round, so they would spoil sums that are exact.
  if (node->in[TW_WEIGHTS]->type == TWITE_F32 && tw_weights_are_round(node->in[TW_WEIGHTS]))
    return 0;
  return large < 0.9 * small ? 4 : 2;
}

typedef struct transforming {
  const tw_node *node;
  const tw_isa *isa;
  const tw_winograd_filter *filter;
  size_t panel_width, panel_bytes;
  int32_t *totals;
  tw_buffer plain; // `plain_bytes` for each thread.
  size_t plain_bytes;
} transforming;

static tw_matrix plain_panel(const transforming *t, size_t column, tw_matrix_view *view) {
  *view = tw_gemm_view(t->node, 0);
  view->may_be_slim = view->may_be_centred = false;
  view->columns = tw_min(t->panel_width, t->filter->outs - column);
  view->first = column * view->column_stride;
  view->first_channel = column;
  return tw_matrix_layout(t->isa, t->filter->is_integer ? TW_MATRIX_I8 : TW_MATRIX_F32, view);
}

// A panel is first packed as for the plain convolution, which lines its columns up in vectors.
static void transform_panel(const void *context, size_t index, size_t worker) {
  const transforming *t = context;
  const tw_winograd_filter *f = t->filter;
  const size_t column = index * t->panel_width;
  tw_matrix_view view;
  tw_matrix panel = plain_panel(t, column, &view);
  panel.memory = t->plain.bytes + worker * t->plain_bytes;
  tw_matrix_pack(&panel, &view, t->node->in[TW_BIAS], NULL);
  const size_t width = panel.padded_columns, tap = f->ins * width;
  unsigned char *to = f->matrices + index * t->panel_bytes;
  if (f->is_integer) {
    memcpy(t->totals + column, tw_matrix_totals(&panel), width * sizeof *t->totals);
    t->isa->winograd_i8->from_filter(
        &(tw_winograd_patch){f->size, tap, f->plane / sizeof(int16_t), to},
        (const int8_t *)panel.memory, *tw_matrix_zeros(&panel));
    return;
  }
  memcpy(f->bias + column, panel.memory, width * sizeof(float));
  for (size_t place = 0; place < f->places; place++)
    memset(to + place * f->plane, 0, width * sizeof(float));
  t->isa->winograd->from_filter(
      &(tw_winograd_patch){f->size, tap, f->plane / sizeof(float), (float *)to + width},
      (const float *)panel.memory + width, tap);
}

twite_status tw_winograd_prepare(const tw_node *node, const tw_preparation *context,
                                 const void **prepared) {
  const tw_filter filter = tw_conv_filter(node);
  const tw_isa *isa = context->cpu->isa;
  const size_t size = tw_winograd_size(node, context->cpu);
  tw_winograd_filter *f = TW_NEW(context->region, tw_winograd_filter, 1);
  if (!f) return tw_no_memory(context->error);
  *f = (tw_winograd_filter){size,
                            (size + 2) * (size + 2),
                            filter.ins,
                            filter.outs,
                            tw_round_up(filter.outs, isa->lanes),
                            node->out[0]->type != TWITE_F32};
  const size_t column_bytes =
      f->is_integer ? f->ins * sizeof(int16_t) : tw_size_mul(f->ins + 1, sizeof(float));
  // An odd number of cache lines.
  f->plane = tw_round_up(tw_size_mul(column_bytes, f->padded_outs), TW_ALIGNMENT) | TW_ALIGNMENT;
  f->matrices = tw_region_block(context->region, tw_size_mul(f->places, f->plane));
  transforming t = {node, isa, f,
                    f->is_integer ? isa->gemm_i8->panel_width : isa->gemm_f32->panel_width};
  t.panel_bytes = tw_size_mul(column_bytes, t.panel_width);
  void *by_column = tw_region_array(context->region, f->padded_outs, sizeof(float));
  void *outlet =
      tw_region_block(context->region, f->is_integer ? tw_outlet_bytes(node, f->outs) : 0);
  if (!f->matrices || !by_column || !outlet) return tw_no_memory(context->error);
  f->bias = by_column;
  t.totals = by_column;
  t.plain_bytes = plain_panel(&t, 0, &(tw_matrix_view){0}).bytes;
  TW_TRY(tw_buffer_reserve(&t.plain, context->region->heap,
                           tw_size_mul(t.plain_bytes, tw_pool_size(context->pool)),
                           context->error));
  tw_parallel_for(context->pool, tw_div_up(f->outs, t.panel_width), transform_panel, &t);
  tw_buffer_free(&t.plain, context->region->heap);
  if (f->is_integer)
    f->outlet =
        tw_outlet_make(isa, node, &(tw_outlet_source){0, f->outs, 9 * f->ins, 0, t.totals}, outlet);
  *prepared = f;
  return TWITE_OK;
}
