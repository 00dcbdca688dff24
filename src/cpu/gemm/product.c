// The kernel for convolutions, transposed convolutions and matrix products. A job is a number of
// passes (images and groups, phases of output rows, or entries of a batch), cut further by pixels
// and by columns where the threads need that.
#include "cpu/gemm/product.h"

#include "cpu/conv/band.h"
#include "cpu/conv/geometry.h"
#include "cpu/elementwise/convert.h"
#include "ops/binary.h"
#include "ops/matmul.h"

#include <string.h>

typedef struct gemm_state {
  tw_gemm_pass pass; // What all passes share.
  tw_gemm_scratch layout;
  tw_intake intake;
  const tw_tensor *addend;
  tw_matmul_batches batches;
  size_t groups, passes, pixels, columns, panel_width;
  size_t data_bytes, image_bytes, image_outputs;
  size_t row_length; // The elements that dynamic range quantises together.
  size_t pixel_parts, column_parts, tasks;
  size_t intake_at, quants_at, packed_at; // In the scratch, after the threads' own.
  const tw_job *band;                     // The depthwise job, if this one begins a band.
  bool is_row;                            // See tw_gemm_is_row.
} gemm_state;

static bool gemm_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return tw_gemm_can_run(node) && tw_product_is_fixed(node) && tw_gemm_can_pack(node);
}

static twite_status gemm_prepare(const tw_node *node, const tw_preparation *context,
                                 const void **prepared) {
  void *memory = tw_region_block(context->region, tw_gemm_packed_bytes(context->cpu->isa, node));
  if (!memory) return tw_no_memory(context->error);
  for (size_t part = 0, count = tw_gemm_part_count(node); part < count; part++)
    tw_gemm_pack(context->cpu->isa, node, part, memory, context->pool);
  *prepared = memory;
  return TWITE_OK;
}

static tw_span plain_span(size_t length) {
  return (tw_span){(int64_t)length, (int64_t)length, 1, 1, 1};
}

// These two count `pixel_bytes`, `tap_bytes` and `image_bytes` in elements.
static void size_matmul(const tw_node *node, gemm_state *s) {
  const tw_matrices data = tw_matmul_data(node);
  s->batches = tw_matmul_batches_of(node);
  const size_t entries = tw_count(&s->batches.shape);
  const bool is_one_matrix = tw_gemm_part_count(node) == 1;
  s->groups = 1;
  s->passes = is_one_matrix ? 1 : entries;
  s->pixels = is_one_matrix ? entries * data.lines : data.lines;
  s->pass.y = plain_span(1);
  s->pass.x = plain_span(s->pixels);
  s->pass.pixel_bytes = s->pass.tap_bytes = s->row_length = data.depth;
  s->pass.quant_step = 1;
  s->pass.out_stride = s->columns;
  s->image_bytes = data.lines * data.depth;
  s->image_outputs = data.lines * s->columns;
}

static void size_conv(const tw_node *node, gemm_state *s) {
  const tw_filter filter = tw_conv_filter(node);
  const tw_shape *in = &node->in[TW_DATA]->shape;
  const tw_plane plane = tw_conv_plane(node, INT64_MAX);
  tw_gemm_pass *pass = &s->pass;
  pass->y = plane.y;
  pass->x = plane.x;
  pass->tap_bytes = filter.ins;
  pass->pixel_bytes = filter.groups * filter.ins;
  pass->out_stride = filter.groups * filter.outs;
  s->groups = filter.groups;
  s->image_bytes = s->row_length = tw_count_after(in, 0);
  s->image_outputs = tw_count_after(&node->out[0]->shape, 0);
  s->passes = (size_t)in->dims[0] * filter.groups;
  s->pixels = (size_t)(pass->y.out * pass->x.out);
  if (node->op == &tw_op_conv_transpose) {
    s->passes = tw_size_mul(s->passes, (size_t)(pass->y.in * pass->x.stride));
    s->pixels = tw_div_up((size_t)pass->x.in, (size_t)pass->x.stride);
    return;
  }
  // A window over the whole image makes that one pixel with many channels.
  const bool is_whole =
      filter.groups == 1 && tw_span_is_whole(&pass->y) && tw_span_is_whole(&pass->x);
  if (tw_product_scheme(node) == TW_DYNAMIC_RANGE || !(is_whole || tw_plane_is_plain(&plane)))
    return;
  if (is_whole) pass->pixel_bytes = pass->tap_bytes = s->image_bytes;
  s->passes = filter.groups;
  s->pixels *= (size_t)in->dims[0];
  pass->y = plain_span(1);
  pass->x = plain_span(s->pixels);
}

// A float sum with another tensor costs the tile one load.
static void take_addend(tw_job *job, gemm_state *s) {
  if (s->pass.type != TWITE_F32 || tw_is_clamped(&job->node) || !tw_job_feeds(job, 1)) return;
  const tw_node *add = &job[1].node;
  if (add->op != &tw_op_add || !tw_shape_equal(&add->in[0]->shape, &add->in[1]->shape)) return;
  s->addend = job->overwrites = add->in[add->in[0] == job->node.out[0]];
  s->pass.clamp = add->clamp;
  job->span = 2;
}

// Cutting by columns leaves each thread a part of the weights, and by pixels a part of the data.
static void share_out(const tw_job *job, gemm_state *s, const tw_matrix *matrix) {
  const uint64_t multiplies = job->node.op->multiplies(&job->node);
  const uint64_t cycles = tw_product_cycles(job->cpu, multiplies, matrix->kind == TW_MATRIX_I8) +
                          tw_elements(job->node.out[0]) / 4 + matrix->bytes / 32;
  const size_t wanted = tw_task_count(job, cycles), each = tw_div_up(wanted, s->passes);
  const size_t panels = tw_div_up(s->columns, s->panel_width), threads = tw_pool_size(job->pool);
  const size_t blocks = tw_max(s->pixels / ((size_t)4 * TW_TILE_ROWS), 1);
  // Each cut by columns gathers the 8-bit operands again.
  const size_t by_columns = matrix->kind == TW_MATRIX_I8 && s->pixels > 1 ? threads : each;
  s->column_parts = s->pixels < s->columns ? tw_min(tw_min(each, by_columns), panels) : 1;
  s->pixel_parts = tw_min(tw_div_up(each, s->column_parts), blocks);
  if (s->pixel_parts * s->column_parts < tw_min(each, threads))
    s->column_parts = tw_min(each, panels);
  s->tasks = tw_min(wanted, tw_size_mul(s->passes, s->pixel_parts * s->column_parts));
}

static void size_scratch(tw_job *job, gemm_state *s, const tw_matrix *matrix) {
  const tw_tensor *data = job->node.in[TW_DATA];
  tw_gemm_pass widest = s->pass;
  if (job->node.op == &tw_op_conv_transpose) {
    widest.y.before = widest.x.before = 1; // Some phase may overhang.
    widest.y.size = (int64_t)tw_div_up((size_t)widest.y.size, (size_t)widest.y.stride);
    widest.x.size = (int64_t)tw_div_up((size_t)widest.x.size, (size_t)widest.x.stride);
  }
  s->layout = tw_gemm_scratch_for(&widest, matrix, s->pixels);
  s->pass.layout = &s->layout;
  job->scratch_bytes = tw_size_mul(s->layout.bytes, s->tasks > 1 ? tw_pool_size(job->pool) : 1);
  const bool quantizes = s->intake == TW_INTAKE_QUANTIZE;
  s->intake_at = tw_lay_out(&job->scratch_bytes, 1,
                            s->intake == TW_INTAKE_NONE ? 0
                            : quantizes                 ? tw_elements(data)
                                                        : tw_bytes(data));
  const size_t rows = tw_elements(data) / tw_max(s->row_length, 1);
  s->quants_at = tw_lay_out(&job->scratch_bytes, 1,
                            quantizes                      ? tw_size_mul(rows, sizeof(tw_row_quant))
                            : s->intake == TW_INTAKE_ROUND ? s->row_length
                                                           : 0);
  s->packed_at = tw_lay_out(&job->scratch_bytes, 1,
                            job->prepared ? 0 : tw_gemm_packed_bytes(job->isa, &job->node));
}

void tw_gemm_resize(tw_job *job) {
  const tw_node *node = &job->node;
  const tw_tensor *data = node->in[TW_DATA];
  const tw_gemm_part *packed = job->prepared; // Its layout was chosen on the recorded shapes.
  const tw_matrix matrix = packed ? packed->matrix : tw_gemm_layout(job->isa, node);
  gemm_state *s = job->state;
  *s = (gemm_state){.intake = tw_gemm_keeps_halves(job->isa, node) ? TW_INTAKE_NONE
                                                                   : tw_gemm_intake(node),
                    .columns = matrix.columns,
                    .panel_width = matrix.panel_width};
  if (node->op == &tw_op_matmul)
    size_matmul(node, s);
  else
    size_conv(node, s);
  tw_gemm_pass *pass = &s->pass;
  pass->type =
      s->intake == TW_INTAKE_QUANTIZE || s->intake == TW_INTAKE_SPLIT ? TWITE_I8 : data->type;
  const size_t size = tw_type_size(pass->type);
  pass->pixel_bytes *= size;
  pass->tap_bytes *= size;
  s->image_bytes *= size;
  pass->padding = tw_zero_point(data);
  pass->high_plane = s->intake == TW_INTAKE_SPLIT ? tw_max(tw_elements(data), 1) : 0;
  s->data_bytes = tw_elements(data) * size + pass->high_plane;
  pass->out_size = tw_type_size(node->out[0]->type);
  pass->out_step = pass->out_stride;
  pass->clamp = node->clamp;
  take_addend(job, s);
  pass->tail = tw_tail_take(job);
  share_out(job, s, &matrix);
  size_scratch(job, s, &matrix);
  s->is_row = packed && s->passes == 1 && s->tasks == 1 && !pass->high_plane &&
              node->op != &tw_op_conv_transpose && tw_gemm_is_row(pass, packed);
}

static bool gemm_resize(tw_job *job) {
  tw_gemm_resize(job);
  ((gemm_state *)job->state)->band = tw_band_after(job);
  return true;
}

static bool live_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return tw_gemm_can_run(node);
}

static bool live_resize(tw_job *job) {
  if (!tw_gemm_can_pack(&job->node)) return false;
  tw_gemm_resize(job);
  return true;
}

bool tw_gemm_is_simple(const tw_job *job) {
  return job->kernel == &tw_kernel_gemm && job->node.op == &tw_op_conv &&
         tw_gemm_part_count(&job->node) == 1 && tw_gemm_intake(&job->node) == TW_INTAKE_NONE;
}

tw_gemm_pass tw_gemm_pass_of(const tw_job *job, size_t image) {
  const gemm_state *s = job->state;
  tw_gemm_pass pass = s->pass;
  pass.part = job->prepared;
  pass.out_index = image * s->image_outputs;
  if (s->addend && s->addend->data) pass.addend = (const float *)s->addend->data + pass.out_index;
  return pass;
}

typedef struct gemm_call {
  const tw_job *job;
  const tw_gemm_part *parts;
  const unsigned char *data;
} gemm_call;

// Makes a transposed span the ordinary one that gives its outputs `first`, `first` + stride and so
// on. Returns their phase.
static size_t enter_phase(tw_span *span, int64_t first) {
  const int64_t moved = first + span->before, phase = moved % span->stride;
  const int64_t taps = (span->size - phase + span->stride - 1) / span->stride;
  *span = (tw_span){span->out,      (span->in - first + span->stride - 1) / span->stride, taps, 1,
                    span->dilation, (taps - 1) * span->dilation - moved / span->stride};
  return (size_t)phase;
}

// Returns the pass's pixels.
static size_t set_up_pass(const gemm_call *call, size_t index, tw_gemm_pass *pass) {
  const tw_job *job = call->job;
  const gemm_state *s = job->state;
  size_t image = s->groups > 1 ? index / s->groups : index;
  const size_t group = index - image * s->groups;
  size_t part = group, source = image, pixels = s->pixels, offset = 0;
  *pass = s->pass;
  if (job->node.op == &tw_op_conv_transpose) {
    const size_t across = (size_t)pass->x.stride, down = (size_t)pass->y.stride;
    const size_t ox = image % across, oy = image / across % (size_t)pass->y.in;
    source = image = image / across / (size_t)pass->y.in;
    offset = (oy * (size_t)pass->x.in + ox) * pass->out_stride;
    pass->out_step = pass->out_stride *= across;
    part = (group * down + enter_phase(&pass->y, (int64_t)oy)) * across +
           enter_phase(&pass->x, (int64_t)ox);
    pixels = (size_t)pass->x.out;
    if (pixels == 0) return 0;
  } else if (job->node.op == &tw_op_matmul && index) {
    part = tw_matmul_source(&s->batches.shape, s->batches.weight_strides, index);
    source = tw_matmul_source(&s->batches.shape, s->batches.data_strides, index);
  }
  pass->part = &call->parts[part];
  pass->image = call->data + source * s->image_bytes + group * pass->tap_bytes;
  pass->limit = call->data + s->data_bytes;
  pass->out_index = image * s->image_outputs + offset + group * s->columns;
  pass->out = (unsigned char *)tw_step_output(job)->data + pass->out_index * pass->out_size;
  if (s->addend) pass->addend = (const float *)s->addend->data + pass->out_index;
  if (s->intake == TW_INTAKE_QUANTIZE && s->row_length) {
    pass->quants = (const tw_row_quant *)((unsigned char *)job->node.scratch + s->quants_at) +
                   source * (s->image_bytes / s->row_length);
    pass->padding = pass->quants->zero_point;
  } else if (s->intake == TW_INTAKE_QUANTIZE) {
    static const tw_row_quant of_nothing = {1, 1};
    pass->quants = &of_nothing;
  }
  return pixels;
}

static size_t cut(size_t count, size_t unit, size_t parts, size_t index) {
  return tw_min(count, tw_part(tw_div_up(count, unit), parts, index) * unit);
}

static void run_task(const void *context, size_t task, size_t worker) {
  const gemm_call *call = context;
  const gemm_state *s = call->job->state;
  const size_t cuts = s->pixel_parts * s->column_parts, units = s->passes * cuts;
  unsigned char *scratch = (unsigned char *)call->job->node.scratch + worker * s->layout.bytes;
  for (size_t unit = tw_part(units, s->tasks, task), end = tw_part(units, s->tasks, task + 1);
       unit < end; unit++) {
    tw_gemm_pass pass;
    if (cuts == 1) {
      const size_t pixels = set_up_pass(call, unit, &pass);
      tw_gemm_run(&pass, &(tw_gemm_range){0, pixels, 0, s->columns}, scratch);
      continue;
    }
    const size_t pixels = set_up_pass(call, unit / cuts, &pass);
    const size_t p = unit % s->pixel_parts, c = unit % cuts / s->pixel_parts;
    const tw_gemm_range range = {cut(pixels, TW_TILE_ROWS, s->pixel_parts, p),
                                 cut(pixels, TW_TILE_ROWS, s->pixel_parts, p + 1),
                                 cut(s->columns, s->panel_width, s->column_parts, c),
                                 cut(s->columns, s->panel_width, s->column_parts, c + 1)};
    tw_gemm_run(&pass, &range, scratch);
  }
}

static void transpose_data(const tw_node *node, unsigned char *to) {
  const tw_matrices m = tw_matmul_data(node);
  const tw_tensor *data = node->in[TW_DATA];
  for (size_t start = 0, at = 0; start < tw_elements(data); start += m.lines * m.depth)
    for (size_t line = 0; line < m.lines; line++)
      for (size_t k = 0; k < m.depth; k++, at++) {
        const size_t from = start + line * m.line_stride + k * m.depth_stride;
        if (data->type == TWITE_F32)
          ((float *)to)[at] = ((const float *)data->data)[from];
        else
          to[at] = ((const unsigned char *)data->data)[from];
      }
}

static void split_data(const tw_tensor *data, unsigned char *to) {
  const size_t count = tw_elements(data);
  const uint16_t *values = data->data;
  typedef uint16_t halves __attribute__((vector_size(32), aligned(1), may_alias));
  typedef uint8_t octets __attribute__((vector_size(16), aligned(1), may_alias));
  size_t i = 0;
  for (; i + sizeof(octets) <= count; i += sizeof(octets)) {
    const halves x = *(const halves *)(values + i);
    *(octets *)(to + i) = __builtin_convertvector(x, octets) ^ 128;
    *(octets *)(to + count + i) = __builtin_convertvector(x >> 8, octets);
  }
  for (; i < count; i++) {
    to[i] = (unsigned char)(values[i] ^ 128);
    to[count + i] = (unsigned char)(values[i] >> 8);
  }
}

static void quantize_data(const tw_job *job, unsigned char *to, void *extra) {
  const gemm_state *s = job->state;
  const tw_tensor *data = job->node.in[TW_DATA];
  const tw_row_mode mode = ((const tw_product_attrs *)job->node.attrs)->rows;
  tw_row_quant quant = {0};
  if (mode == TW_ROWS_TOGETHER)
    quant = tw_row_quant_to_fit(job->isa->finish->measure(data->data, tw_elements(data)));
  const bool keeps_bytes = s->intake == TW_INTAKE_QUANTIZE;
  for (size_t at = 0, row = 0, count = tw_elements(data); at < count; at += s->row_length, row++) {
    int8_t *bytes = keeps_bytes ? (int8_t *)to + at : extra;
    const float *values = (const float *)data->data + at;
    if (mode == TW_ROWS_TOGETHER)
      job->isa->convert->quantize(values, s->row_length, quant.scale, quant.zero_point, TWITE_I8,
                                  true, bytes);
    else
      quant =
          job->isa->finish->quantize_row(values, s->row_length, mode == TW_ROWS_ASYMMETRIC, bytes);
    if (keeps_bytes) ((tw_row_quant *)extra)[row] = quant;
    for (size_t i = 0; !keeps_bytes && i < s->row_length; i++)
      ((float *)to)[at + i] = (float)(bytes[i] - quant.zero_point) * quant.scale;
  }
}

static const unsigned char *take_in(const tw_job *job) {
  const gemm_state *s = job->state;
  unsigned char *scratch = job->node.scratch, *to = scratch + s->intake_at;
  switch (s->intake) {
  case TW_INTAKE_TRANSPOSE: transpose_data(&job->node, to); break;
  case TW_INTAKE_SPLIT: split_data(job->node.in[TW_DATA], to); break;
  default: quantize_data(job, to, scratch + s->quants_at);
  }
  return to;
}

static void pack_task(const void *context, size_t part, size_t worker) {
  (void)worker;
  const gemm_call *call = context;
  tw_gemm_pack(call->job->isa, &call->job->node, part, (void *)call->parts, NULL);
}

static twite_status gemm_compute(const tw_job *job, twite_error *error) {
  (void)error;
  const gemm_state *s = job->state;
  if (s->band) {
    tw_band_run(job, s->band);
    return TWITE_OK;
  }
  gemm_call call = {job, job->prepared, s->intake ? take_in(job) : job->node.in[TW_DATA]->data};
  if (s->is_row) {
    unsigned char *scratch = job->node.scratch;
    tw_gemm_run_row(&s->pass, call.parts, call.data, (const tw_row_quant *)(scratch + s->quants_at),
                    tw_step_output(job)->data, scratch);
    return TWITE_OK;
  }
  if (!call.parts) {
    call.parts = (const tw_gemm_part *)((unsigned char *)job->node.scratch + s->packed_at);
    tw_parallel_for(s->tasks > 1 ? job->pool : NULL, tw_gemm_part_count(&job->node), pack_task,
                    &call);
  }
  tw_parallel_for(job->pool, s->tasks, run_task, &call);
  return TWITE_OK;
}

const tw_kernel tw_kernel_gemm = {.name = "gemm",
                                  .state_size = sizeof(gemm_state),
                                  .packs = true,
                                  .accepts = gemm_accepts,
                                  .prepare = gemm_prepare,
                                  .resize = gemm_resize,
                                  .compute = gemm_compute};

// For weights that the run computes: they are packed into the scratch each time.
const tw_kernel tw_kernel_gemm_live = {.name = "gemm, packing",
                                       .state_size = sizeof(gemm_state),
                                       .accepts = live_accepts,
                                       .resize = live_resize,
                                       .compute = gemm_compute};
