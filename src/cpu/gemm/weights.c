#include "cpu/gemm/weights.h"

#include "cpu/elementwise/convert.h"
#include "cpu/gemm/blocks.h"
#include "cpu/gemm/integer.h"
#include "cpu/gemm/pack.h"
#include "ops/linear/matmul.h"

#include <string.h>

bool tw_gemm_takes_types(const tw_node *node) {
  const tw_tensor *data = node->in[TW_DATA], *weights = node->in[TW_WEIGHTS];
  const tw_types wide = TW_TYPE(F64) | TW_TYPE(I32) | TW_TYPE(U32) | TW_TYPE(I64) | TW_TYPE(U64);
  if (tw_product_scheme(node) == TW_PLAIN)
    return data->type == TWITE_F32 || (tw_type_in(data->type, wide) && !tw_is_clamped(node));
  return data->type == TWITE_I16 ? tw_weights_are_symmetric(weights) : weights->type != TWITE_I16;
}

bool tw_gemm_can_pack(const tw_matrix_view *first) {
  enum { DEEPEST = 1 << 16 }; // Deeper sums of bytes may overflow.
  return tw_elements(tw_view_weights(first)) > 0 &&
         (!tw_view_is_integer(first) || tw_view_depth(first) <= DEEPEST);
}

static const tw_weight_format *best_format(const tw_cpu *cpu, const tw_matrix_view *view) {
  const tw_weight_format *best = NULL;
  int best_rank = 0;
  for (const tw_weight_format *const *list = cpu->isa->weight_formats; *list; list++)
    for (const tw_weight_format *format = *list; format->name; format++) {
      const int rank = format->rank(view, cpu);
      if (rank <= best_rank) continue;
      best = format;
      best_rank = rank;
    }
  return best;
}

static size_t panel_bytes(const tw_matrix *m, size_t width) {
  return width == 0 ? 0
                    : (m->format->panel_bytes ? m->format->panel_bytes : tw_weight_bytes)(m, width);
}

static tw_matrix lay_out(const tw_cpu *cpu, const tw_weight_format *format,
                         const tw_matrix_view *view) {
  const size_t block = tw_view_weights(view)->quant.block, width = format->tile_columns;
  const tw_tensor *data = view->node->in[TW_DATA];
  tw_matrix m = {.format = format,
                 .cpu = cpu,
                 .columns = view->columns,
                 .weight_bits = format->weight_bits,
                 .padded_columns = tw_round_up(view->columns, tw_min(cpu->isa->lanes, width)),
                 .column_stride = view->column_stride,
                 .in_stride = view->in_stride,
                 .depth = tw_view_depth(view)};
  m.scale_depth = block ? block : tw_max(m.depth, 1);
  if (format->describe) format->describe(&m, view);
  m.panel_bytes = panel_bytes(&m, tw_min(width, m.padded_columns));
  m.bytes = tw_size_add(tw_size_mul(m.padded_columns / width, m.panel_bytes),
                        panel_bytes(&m, m.padded_columns % width));
  if (format->integers) {
    m.bytes = tw_size_add(m.bytes, tw_size_mul(m.padded_columns, 2 * sizeof(int32_t)));
    m.splits_data =
        data->type == TWITE_I16 && !tw_takes_int16_whole(format->integers->operand_size, m.depth);
    m.operand_offset = format->integers->operand_offset(&m, data);
  }
  m.bytes = tw_round_up(m.bytes, TW_ALIGNMENT);
  return m;
}

tw_matrix tw_matrix_for(const tw_cpu *cpu, const tw_matrix_view *first) {
  return lay_out(cpu, best_format(cpu, first), first);
}

typedef struct packing {
  const tw_matrix *matrix;
  tw_matrix_view view;
} packing;

static void pack_panel(const void *context, size_t index, size_t worker) {
  (void)worker;
  const packing *p = context;
  const tw_matrix *m = p->matrix;
  m->format->pack(m, &p->view, index * m->format->tile_columns, m->panels + index * m->panel_bytes);
}

void tw_matrix_pack(const tw_matrix *m, const tw_matrix_view *view, tw_pool *pool) {
  const tw_tensor *weights = tw_view_weights(view);
  int32_t *zeros = m->format->integers ? tw_matrix_zeros(m) : NULL;
  if (zeros) memset(zeros, 0, 2 * m->padded_columns * sizeof *zeros);
  tw_parallel_for(m->bytes >= 5 * m->cpu->task_cycles ? pool : NULL,
                  tw_div_up(m->columns, m->format->tile_columns), pack_panel,
                  &(packing){m, tw_merge_taps(*view)});
  for (size_t c = 0; zeros && c < m->columns; c++) {
    zeros[c] =
        tw_weight_zero_point(weights, view->first_channel + c) - tw_weight_drop(weights->type);
    tw_matrix_totals(m)[c] -= zeros[c] * (int32_t)m->depth;
  }
}

// What a matrix has beside its panels: its biases, or its requantiser's arrays.
static size_t own_bytes(const tw_node *node, const tw_matrix *m) {
  // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): every matrix has a format.
  if (m->format->integers) return tw_requantizer_bytes(node, m->columns);
  const tw_tensor *bias = node->in[TW_BIAS];
  return bias ? tw_round_up(m->padded_columns * tw_type_size(bias->type), TW_ALIGNMENT) : 0;
}

static void fill_own(tw_matrix *m, const tw_matrix_view *view, void *memory) {
  const tw_tensor *bias = view->node->in[TW_BIAS];
  if (m->format->integers) {
    const tw_requantizer_source source = {.first_channel = view->first_channel,
                                          .channels = m->columns,
                                          .depth = m->depth,
                                          .operand_offset = m->operand_offset,
                                          .totals = tw_matrix_totals(m),
                                          .zeros = tw_matrix_zeros(m)};
    m->requantizer = tw_requantizer_make(m->cpu->isa, view->node, &source, memory);
  } else if (bias) {
    const size_t size = tw_type_size(bias->type);
    m->bias = memset(memory, 0, m->padded_columns * size);
    memcpy(memory, (const char *)bias->data + view->first_channel * size, m->columns * size);
  }
}

// The array of matrices, and after it each one's own bytes.
static size_t array_bytes(const tw_node *node, const tw_matrix *first, size_t count) {
  return tw_size_add(tw_round_up(tw_size_mul(count, sizeof(tw_matrix)), TW_ALIGNMENT),
                     tw_size_mul(count, own_bytes(node, first)));
}

typedef struct building {
  const tw_weight_layout *layout;
  const tw_node *node;
  const tw_matrix *first;
  size_t count, tasks;
  tw_matrix *array;
  unsigned char *panels;
  bool is_packed; // The panels are, by another node or in a cache.
  tw_pool *pool;  // For the panels of one matrix.
} building;

static void build_matrix(const building *b, size_t index) {
  const tw_matrix_view view = b->layout->view(b->node, index);
  tw_matrix *m = &b->array[index];
  *m = view.has_shallower ? lay_out(b->first->cpu, b->first->format, &view) : *b->first;
  m->panels = b->panels + index * b->first->bytes;
  if (!m->format->pack)
    m->panels =
        (unsigned char *)tw_view_weights(&view)->data + view.first * m->format->weight_bits / 8;
  else if (!b->is_packed)
    tw_matrix_pack(m, &view, b->pool);
  const size_t own = own_bytes(b->node, m);
  fill_own(m, &view,
           (char *)b->array + array_bytes(b->node, m, b->count) - (b->count - index) * own);
}

static void build_part(const void *context, size_t task, size_t worker) {
  (void)worker;
  const building *b = context;
  const size_t end = tw_part(b->count, b->tasks, task + 1);
  for (size_t index = tw_part(b->count, b->tasks, task); index < end; index++)
    build_matrix(b, index);
}

static void build(building *b, tw_pool *pool) {
  b->pool = b->count == 1 ? pool : NULL;
  b->tasks = tw_min(b->count, 4 * tw_pool_size(pool));
  tw_parallel_for(pool, b->tasks, build_part, b);
}

// For panels that another node has packed. Those in blocks serve float and 8-bit data alike.
static tw_matrix matrix_like(const tw_matrix *known, const tw_matrix_view *view) {
  if (!tw_is_in_blocks(view)) return lay_out(known->cpu, known->format, view);
  tw_matrix m = *known;
  m.format = best_format(known->cpu, view);
  m.bias = NULL;
  return m;
}

// Halving large weights pays for widening them again, except in a convolution, whose rows are many.
static twite_status find_narrow_type(const tw_preparation *context, const tw_node *node,
                                     twite_type *type) {
  const tw_tensor *weights = node->in[TW_WEIGHTS];
  if (node->op != &tw_op_matmul || tw_stored_type(weights) != TWITE_F32 ||
      tw_bytes(weights) < tw_working_set(context->cpu))
    return TWITE_OK;
  bool is_known;
  twite_type *found = tw_packed_block(context, sizeof *found, &is_known);
  if (!found) return tw_no_memory(context->error);
  if (!is_known)
    *found = context->cpu->isa->convert->narrowest(weights->data, tw_elements(weights));
  *type = *found == TWITE_F16 || *found == TWITE_BF16 ? *found : TWITE_F32;
  return TWITE_OK;
}

twite_status tw_prepare_weights(const tw_weight_layout *layout, const tw_node *node,
                                const tw_preparation *context, const void **prepared) {
  tw_matrix_view view = layout->view(node, 0);
  const size_t count = layout->count(node);
  const size_t key[] = {count,
                        view.first,
                        view.columns,
                        view.column_stride,
                        view.ins,
                        view.in_stride,
                        view.taps[0],
                        view.taps[1],
                        view.taps[2],
                        (size_t)view.tap_strides[0],
                        (size_t)view.tap_strides[1],
                        (size_t)view.tap_strides[2],
                        node->in[TW_DATA]->type,
                        tw_view_is_integer(&view),
                        tw_is_in_blocks(&view) && tw_view_has_zero_point(&view)};
  const void **shared = tw_packed_constant(context, node->in[TW_WEIGHTS], key, sizeof key);
  if (!shared) return tw_no_memory(context->error);
  const tw_matrix *known = *shared;
  if (!known) TW_TRY(find_narrow_type(context, node, &view.narrow_type));
  const tw_matrix first = known ? matrix_like(known, &view) : tw_matrix_for(context->cpu, &view);
  building b = {.layout = layout,
                .node = node,
                .first = &first,
                .count = count,
                .array = tw_region_block(context->region, array_bytes(node, &first, count)),
                .panels = known ? known->panels : NULL,
                .is_packed = known};
  if (!known) b.panels = tw_packed_block(context, tw_size_mul(count, first.bytes), &b.is_packed);
  if (!b.array || !b.panels) return tw_no_memory(context->error);
  build(&b, context->pool);
  *prepared = *shared = b.array;
  return TWITE_OK;
}

size_t tw_packed_weights_bytes(const tw_weight_layout *layout, const tw_node *node,
                               const tw_matrix *first) {
  const size_t count = layout->count(node);
  return tw_size_add(array_bytes(node, first, count), tw_size_mul(count, first->bytes));
}

const tw_matrix *tw_pack_weights(const tw_weight_layout *layout, const tw_node *node,
                                 const tw_matrix *first, void *memory, tw_pool *pool) {
  building b = {.layout = layout,
                .node = node,
                .first = first,
                .count = layout->count(node),
                .array = memory};
  b.panels = (unsigned char *)memory + array_bytes(node, first, b.count);
  build(&b, pool);
  return b.array;
}
