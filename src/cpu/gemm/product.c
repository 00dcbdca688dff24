#include "cpu/gemm/product.h"

#include "cpu/elementwise/convert.h"

// Data that is quantised in blocks is left to the format.
static bool has_dynamic_range(const tw_step *step) {
  return tw_product_scheme(&step->node) == TW_DYNAMIC_RANGE &&
         ((const tw_product_attrs *)step->node.attrs)->rows != TW_ROWS_IN_BLOCKS;
}

bool tw_product_has_float_sums(const tw_node *node) {
  return node->in[TW_DATA]->type == TWITE_F32 &&
         !tw_view_is_integer(&(tw_matrix_view){.node = node});
}

bool tw_product_begin_plan(tw_step *step, const tw_weight_layout *layout) {
  const tw_node *node = &step->node;
  tw_product_plan *p = step->state;
  *p = (tw_product_plan){.layout = layout};
  if (step->prepared) {
    p->first = *(const tw_matrix *)step->prepared;
  } else {
    const tw_matrix_view view = layout->view(node, 0);
    if (!tw_gemm_can_pack(&view)) return false;
    p->first = tw_matrix_for(step->cpu, &view);
  }
  const bool makes_bytes =
      has_dynamic_range(step) && (p->first.blocks.bytes || !tw_product_has_float_sums(node));
  p->pass = (tw_gemm_pass){.blocks = &p->blocks,
                           .out_size = tw_type_size(node->out[0]->type),
                           .epilogue = &p->in_blocks,
                           .cancelled = step->cancelled,
                           .type = makes_bytes ? TWITE_I8 : node->in[TW_DATA]->type};
  if (step->epilogue.addend)
    step->alias = (tw_alias){.kind = TW_ALIAS_OVERWRITE, .input = step->epilogue.addend};
  return true;
}

// Cutting by columns leaves each thread a part of the weights, and by rows a part of the data.
static void share_out(const tw_step *step, tw_product_plan *p) {
  const tw_matrix *m = &p->first;
  const bool is_integer = m->format->integers || m->format->streams_rows;
  const uint64_t cycles =
      tw_product_cycles(step->cpu, step->node.op->multiplies(&step->node), is_integer) +
      tw_elements(step->node.out[0]) / 4 + m->columns * m->depth * m->weight_bits / 256;
  const size_t wanted = tw_task_count(step, cycles), each = tw_div_up(wanted, p->passes);
  const size_t panels = tw_div_up(m->columns, m->format->tile_columns),
               threads = tw_pool_size(step->pool);
  const size_t blocks = m->format->streams_rows
                            ? tw_round_up(tw_div_up(p->rows, p->blocks.most_rows),
                                          p->rows < threads * p->blocks.rows / 2 ? 1 : threads)
                            : tw_max(p->rows / (4 * m->format->tile_rows), 1);
  // Each cut by columns gathers the 8-bit operands again.
  const size_t by_columns = is_integer && p->rows > 1 ? threads : each;
  const bool has_rows_for_all = m->format->streams_rows && p->rows >= threads * p->blocks.rows / 2;
  // The layers on either side are mostly cut by rows, and data that crosses from one core to
  // another costs many times what small weights do, which each can fetch for itself.
  enum { CROSSING = 16 };
  const bool keeps_rows = p->rows >= 4 * threads * m->format->tile_rows &&
                          m->bytes <= step->cpu->l2_bytes / 2 && m->columns < CROSSING * p->rows;
  p->column_parts = p->rows < m->columns && !has_rows_for_all && !keeps_rows
                        ? tw_min(tw_min(each, by_columns), panels)
                        : 1;
  p->row_parts = tw_min(tw_div_up(each, p->column_parts), blocks);
  if (p->row_parts * p->column_parts < tw_min(each, threads))
    p->column_parts = tw_min(each, panels);
  p->tasks = tw_min(wanted, tw_size_mul(p->passes, p->row_parts * p->column_parts));
}

// Pointwise nodes take consecutive elements. Where a pass gives only a few of those at a time, as a
// narrow group does, they wait for the whole output.
static void split_epilogue(const tw_step *step, tw_product_plan *p) {
  enum { SHORT_RUN = 64 };
  p->in_blocks = step->epilogue;
  if (p->first.columns < SHORT_RUN && (p->skips_rows || p->first.columns < p->pass.out_stride))
    p->in_blocks.count = 0;
}

void tw_product_end_plan(tw_step *step) {
  tw_product_plan *p = step->state;
  p->pass.out_step = p->pass.out_stride;
  split_epilogue(step, p);
  share_out(step, p);
  tw_reserve_for_threads(step, p->blocks.bytes, p->tasks);
  p->quantizes = has_dynamic_range(step);
  if (p->quantizes) {
    const size_t count = tw_elements(step->node.in[TW_DATA]);
    p->input_at = tw_lay_out(&step->scratch_bytes, count, tw_type_size(p->pass.type));
    p->quants_at = p->pass.type == TWITE_F32
                       ? tw_lay_out(&step->scratch_bytes, p->quant_length, 1)
                       : tw_lay_out(&step->scratch_bytes, count / tw_max(p->quant_length, 1),
                                    sizeof(tw_row_quant));
  }
  if (!step->prepared)
    p->packed_at = tw_lay_out(&step->scratch_bytes, 1,
                              tw_packed_weights_bytes(p->layout, &step->node, &p->first));
  p->is_one_row = p->blocks.is_gemv && p->passes == 1 && p->tasks == 1 && !p->pass.find_rows &&
                  p->first.depth <= p->blocks.depth;
}

// Dynamic range: quantises the data, row by row or all together. For a format with float sums the
// bytes are made floats again.
static void quantize_data(const tw_step *step, const float *data, unsigned char *to, void *extra) {
  const tw_product_plan *p = step->state;
  const size_t count = tw_elements(step->node.in[TW_DATA]), length = p->quant_length;
  const tw_row_mode mode = ((const tw_product_attrs *)step->node.attrs)->rows;
  tw_row_quant quant = {0};
  if (mode == TW_ROWS_TOGETHER)
    quant = tw_row_quant_to_fit(step->isa->requantize->measure(data, count));
  const bool keeps_bytes = p->pass.type == TWITE_I8;
  for (size_t at = 0, row = 0; at < count; at += length, row++) {
    int8_t *bytes = keeps_bytes ? (int8_t *)to + at : extra;
    if (mode == TW_ROWS_TOGETHER)
      step->isa->convert->quantize(data + at, length, quant.scale, quant.zero_point, TWITE_I8, true,
                                   bytes);
    else
      quant =
          step->isa->requantize->quantize_row(data + at, length, mode == TW_ROWS_ASYMMETRIC, bytes);
    if (keeps_bytes) ((tw_row_quant *)extra)[row] = quant;
    for (size_t i = 0; !keeps_bytes && i < length; i++)
      ((float *)to)[at + i] = (float)(bytes[i] - quant.zero_point) * quant.scale;
  }
}

void tw_product_aim(const tw_product_run *run, size_t matrix, size_t data_index, size_t out_index,
                    tw_gemm_pass *pass) {
  static const tw_row_quant of_nothing = {.scale = 1, .inverse = 1};
  const tw_step *step = run->step;
  const tw_product_plan *p = step->state;
  const size_t size = tw_type_size(p->pass.type);
  *pass = p->pass;
  pass->matrix = &run->matrices[matrix];
  pass->data = run->data + data_index * size;
  pass->limit = run->data + tw_elements(step->node.in[TW_DATA]) * size;
  pass->out_index = out_index;
  pass->out = (unsigned char *)step->output->data + out_index * pass->out_size;
  if (step->epilogue.addend) pass->addend = (const float *)step->epilogue.addend->data + out_index;
  if (!p->quantizes || pass->type != TWITE_I8) return;
  const tw_row_quant *quants = (const tw_row_quant *)((char *)step->node.scratch + p->quants_at);
  pass->quants = p->quant_length ? quants + data_index / p->quant_length : &of_nothing;
}

static size_t cut(size_t count, size_t unit, size_t parts, size_t index) {
  return parts == 1 ? index * count
                    : tw_min(count, tw_part(tw_div_up(count, unit), parts, index) * unit);
}

void tw_product_run_piece(const tw_product_run *run, const tw_gemm_pass *pass, size_t rows,
                          const tw_product_piece *piece) {
  const tw_product_plan *p = run->step->state;
  const size_t height = p->first.format->tile_rows, width = p->first.format->tile_columns;
  const tw_gemm_range range = {
      .first_row = cut(rows, height, p->row_parts, piece->row_part),
      .end_row = cut(rows, height, p->row_parts, piece->row_part + 1),
      .first_column = cut(p->first.columns, width, p->column_parts, piece->column_part),
      .end_column = cut(p->first.columns, width, p->column_parts, piece->column_part + 1)};
  tw_gemm_run(pass, &range, piece->scratch);
}

static void run_task(const void *context, size_t task, size_t worker) {
  const tw_product_run *run = context;
  const tw_product_plan *p = run->step->state;
  const size_t cuts = p->row_parts * p->column_parts, units = p->passes * cuts;
  tw_product_piece piece = {.scratch = tw_thread_scratch(run->step, worker)};
  for (size_t unit = tw_part(units, p->tasks, task), end = tw_part(units, p->tasks, task + 1);
       unit < end; unit++) {
    piece.pass = cuts > 1 ? unit / cuts : unit;
    if (cuts > 1) {
      piece.row_part = unit % p->row_parts;
      piece.column_part = unit % cuts / p->row_parts;
    }
    p->run_piece(run, &piece);
  }
}

static void run_late_epilogue(const tw_step *step, size_t first, size_t end, size_t worker) {
  enum { BLOCK = 2048 };
  (void)worker;
  const size_t size = tw_type_size(step->output->type);
  for (; first < end; first += BLOCK)
    tw_run_epilogue(&step->epilogue, (char *)step->output->data + first * size, first,
                    tw_min(BLOCK, end - first));
}

void tw_product_compute(const tw_step *step, const void *data) {
  const tw_product_plan *p = step->state;
  unsigned char *scratch = step->node.scratch;
  tw_product_run run = {.step = step, .matrices = step->prepared, .data = data};
  if (p->quantizes) {
    quantize_data(step, data, scratch + p->input_at, scratch + p->quants_at);
    run.data = scratch + p->input_at;
  }
  if (!run.matrices)
    run.matrices = tw_pack_weights(p->layout, &step->node, &p->first, scratch + p->packed_at,
                                   p->tasks > 1 ? step->pool : NULL);
  if (p->is_one_row)
    tw_gemv_run(&p->pass, run.matrices, run.data, (const tw_row_quant *)(scratch + p->quants_at),
                step->epilogue.addend ? step->epilogue.addend->data : NULL, step->output->data,
                scratch);
  else
    tw_parallel_for(step->pool, p->tasks, run_task, &run);
  if (p->in_blocks.count < step->epilogue.count)
    tw_share_range(step, tw_elements(step->output), tw_elements(step->output), run_late_epilogue);
}
