// The depthwise kernel. It runs in bands of rows, together with the convolution before it and the
// 1×1 one after it where that pays: the wide tensors between them then never leave the cache.
#include "cpu/conv/conv.h"
#include "cpu/conv/depthwise.h"
#include "cpu/conv/depthwise_pack.h"

#include <string.h>

typedef struct tw_band {
  tw_depthwise depthwise;
  size_t rows, tasks; // The output rows of all images, and into how many bands they go.
  size_t row_bytes;   // Of the depthwise output.
  size_t held_rows;   // How many output rows gather before the consumer runs.
  size_t gemm_at, held_at, progress_at, worker_bytes; // In one thread's scratch.
  size_t input_at, quants_at;                         // For dynamic range, in the step's scratch.
} tw_band;

enum { MIN_WIDTH = 24, HELD_PIXELS = 48 };

// A tensor that fits the second cache as it is has nothing to gain.
static bool is_large(const tw_step *step, const tw_tensor *tensor) {
  return tw_bytes(tensor) >= tw_working_set(step->cpu) * 3 / 8;
}

static const tw_matrix *matrix_of(const tw_step *gemm) { return gemm->prepared; }

// A band reads a convolution's weights again for every few pixels, so they must stay in the second
// cache beside the ring.
static bool can_join(const tw_step *gemm) {
  return tw_conv_is_simple(gemm) && matrix_of(gemm)->bytes <= tw_working_set(gemm->cpu) * 5 / 8;
}

static uint64_t gemm_cycles(const tw_step *gemm) {
  return gemm ? tw_product_cycles(gemm->cpu, gemm->node.op->multiplies(&gemm->node), false) : 0;
}

static bool streams_from(const tw_step *step, const tw_step *producer) {
  const tw_tensor *between = producer->output;
  return can_join(producer) && !producer->epilogue.addend && is_large(step, between) &&
         between->shape.dims[2] >= MIN_WIDTH &&
         ((const tw_band *)step->state)->depthwise.copies == 1 &&
         tw_product_scheme(&step->node) != TW_DYNAMIC_RANGE;
}

static bool streams_to(const tw_step *step, const tw_step *consumer) {
  if (!can_join(consumer)) return false;
  const tw_conv_geometry geometry = tw_conv_geometry_of(&consumer->node, 1);
  // Between threads even a small tensor is worth it, as it would cross from one core to another.
  const bool is_shared = ((const tw_band *)step->state)->rows >= 2 * tw_pool_size(step->pool) &&
                         tw_task_count(step, gemm_cycles(consumer)) > 1;
  return tw_conv_is_pointwise(&geometry) && (is_shared || is_large(step, step->node.out[0]));
}

static size_t gemm_bytes(const tw_step *gemm) {
  return gemm ? tw_conv_pass_of(gemm, 0).gemm.blocks->bytes : 0;
}

// Where a thread's ring has got to. If its next task begins there, no input row is made twice.
typedef struct progress {
  size_t turn;
  int64_t next_input;
} progress;

static bool band_resize(tw_step *step) {
  const tw_node *node = &step->node;
  tw_band *band = step->state;
  *band = (tw_band){0};
  tw_depthwise *d = &band->depthwise;
  tw_depthwise_resize(step, d);
  band->rows = (size_t)(node->out[0]->shape.dims[0] * d->y.out);
  band->row_bytes = tw_bytes(node->out[0]) / band->rows;
  if (step->consumer) {
    band->held_rows =
        tw_round_up(d->row_gap > 1 ? 1 : tw_div_up(HELD_PIXELS, (size_t)d->x.out), d->rows_at_once);
    step->alias = step->consumer->alias;
  }
  // A task that another thread takes over makes its first input rows again, so it has a few.
  const uint64_t cycles = node->op->multiplies(node) / step->isa->lanes +
                          gemm_cycles(step->producer) + gemm_cycles(step->consumer);
  const size_t threads = tw_pool_size(step->pool);
  const size_t tall = tw_round_up(band->rows / tw_max(band->held_rows, d->slots + 1), threads);
  band->tasks = tw_min(tw_min(tw_task_count(step, cycles), tw_max(tall, threads)), band->rows);
  band->gemm_at = d->bytes;
  band->held_at =
      tw_size_add(band->gemm_at, tw_max(gemm_bytes(step->producer), gemm_bytes(step->consumer)));
  band->worker_bytes = tw_round_up(
      tw_size_add(band->held_at, tw_size_mul(band->held_rows, band->row_bytes)), TW_ALIGNMENT);
  band->progress_at = tw_lay_out(&band->worker_bytes, 1, sizeof(progress));
  tw_reserve_for_threads(step, band->worker_bytes, band->tasks);
  band->input_at = step->scratch_bytes;
  if (tw_product_scheme(node) != TW_DYNAMIC_RANGE) return true;
  const tw_tensor *data = node->in[TW_DATA];
  band->quants_at = tw_size_add(band->input_at, tw_round_up(tw_elements(data) + 1, TW_ALIGNMENT));
  step->scratch_bytes =
      tw_size_add(band->quants_at, tw_size_mul((size_t)data->shape.dims[0], sizeof(tw_row_quant)));
  return true;
}

typedef struct band_call {
  const tw_step *step;
  const unsigned char *data, *limit; // The producer's input, or else the step's own; and its end.
  size_t row_bytes;                  // Of the step's own input, or 0 with a producer.
} band_call;

static inline void repeat_each(const size_t size, const size_t copies, const unsigned char *from,
                               size_t count, unsigned char *to) {
  for (size_t i = 0; i < count; i++, from += size) {
    uint32_t value;
    memcpy(&value, from, size);
    for (size_t copy = 0; copy < copies; copy++, to += size) memcpy(to, &value, size);
  }
}

static void repeat_channels(size_t size, size_t copies, const unsigned char *from, size_t count,
                            unsigned char *to) {
  if (size == 4 && copies == 4)
    repeat_each(4, 4, from, count, to); // One vector.
  else if (size == 4)
    repeat_each(4, copies, from, count, to);
  else if (size == 2)
    repeat_each(2, copies, from, count, to);
  else
    repeat_each(1, copies, from, count, to);
}

static void copy_row(const tw_depthwise *d, const unsigned char *from, unsigned char *to,
                     size_t stride) {
  const size_t size = tw_type_size(d->type), channels = d->channels / d->copies,
               pixel = channels * size, width = (size_t)d->x.in;
  if (d->copies > 1)
    for (size_t x = 0; x < width; x++)
      repeat_channels(size, d->copies, from + x * pixel, channels, to + x * stride * size);
  else if (stride == d->channels)
    memcpy(to, from, width * pixel);
  else
    for (size_t x = 0; x < width; x++) memcpy(to + x * stride * size, from + x * pixel, pixel);
}

static void compute_row(const band_call *call, const tw_band *band, size_t image, size_t iy,
                        unsigned char *to, size_t stride, unsigned char *scratch) {
  const tw_tensor *data = call->step->producer->node.in[TW_DATA];
  const size_t width = (size_t)band->depthwise.x.in;
  tw_conv_pass conv = tw_conv_pass_of(call->step->producer, image);
  tw_gemm_pass *pass = &conv.gemm;
  pass->data = call->data + image * tw_count_after(&data->shape, 0) * tw_type_size(data->type);
  pass->limit = call->limit;
  pass->out = to;
  pass->out_step = stride;
  pass->out_row = iy * width;
  tw_gemm_run(pass,
              &(tw_gemm_range){.first_row = iy * width,
                               .end_row = (iy + 1) * width,
                               .first_column = 0,
                               .end_column = pass->out_stride},
              scratch);
}

// Runs the convolution after the depthwise one on `count` of the rows that are held.
static void flush(const band_call *call, const tw_band *band, const unsigned char *rows,
                  size_t first_row, size_t count, unsigned char *scratch) {
  const size_t width = (size_t)band->depthwise.x.out;
  tw_conv_pass conv = tw_conv_pass_of(call->step->consumer, 0);
  tw_gemm_pass *pass = &conv.gemm;
  pass->data = rows;
  pass->limit = scratch + band->progress_at;
  pass->out_index = first_row * width * pass->out_stride;
  pass->out = (unsigned char *)call->step->output->data + pass->out_index * pass->out_size;
  if (pass->addend) pass->addend += pass->out_index;
  tw_gemm_run(pass,
              &(tw_gemm_range){.first_row = 0,
                               .end_row = count * width,
                               .first_column = 0,
                               .end_column = pass->out_stride},
              scratch + band->gemm_at);
}

// Brings the input rows up to the last that `count` output rows from `oy` on need. Returns the next
// to come.
static int64_t feed(const band_call *call, const tw_depthwise_stream *stream, size_t image,
                    size_t oy, size_t count, int64_t next) {
  const tw_band *band = call->step->state;
  const tw_span *y = &stream->d->y;
  const int64_t first = tw_span_at(y, (int64_t)oy, 0),
                last = tw_span_at(y, (int64_t)oy, y->size - 2 + (int64_t)count);
  const int64_t gap = (int64_t)stream->d->row_gap;
  if (next < first) next = first >= 0 ? first : gap == 1 ? 0 : (first % gap + gap) % gap;
  for (; next <= last && next < y->in; next += gap) {
    const unsigned char *from =
        call->data + (image * (size_t)y->in + (size_t)next) * call->row_bytes;
    if (!call->step->producer && tw_depthwise_borrow(stream, (size_t)next, from, call->limit))
      continue;
    size_t stride;
    unsigned char *to = tw_depthwise_inlet(stream, (size_t)next, &stride);
    if (call->step->producer)
      compute_row(call, band, image, (size_t)next, to, stride, stream->scratch + band->gemm_at);
    else
      copy_row(stream->d, from, to, stride);
    tw_depthwise_admit(stream, (size_t)next);
  }
  return next;
}

static void enter_image(const band_call *call, tw_depthwise_stream *stream, size_t image,
                        bool is_begun) {
  const tw_band *band = call->step->state;
  if (band->quants_at)
    stream->quant = ((const tw_row_quant *)((unsigned char *)call->step->node.scratch +
                                            band->quants_at))[image];
  if (is_begun) return;
  tw_depthwise_begin(stream, band->quants_at ? stream->quant.zero_point
                                             : tw_zero_point(call->step->node.in[TW_DATA]));
}

// The output row that comes `turn`th in an image: each run of rows a gap apart is done in one go.
static size_t row_in_turn(const tw_depthwise *d, size_t turn) {
  const size_t gap = d->row_gap;
  if (gap == 1) return turn;
  const size_t fewer = (size_t)d->y.out / gap, longer = (size_t)d->y.out % gap;
  if (turn < longer * (fewer + 1)) return turn / (fewer + 1) + turn % (fewer + 1) * gap;
  return (turn - longer) / fewer + (turn - longer) % fewer * gap;
}

static progress *progress_of(const band_call *call, size_t worker) {
  const tw_band *band = call->step->state;
  return (progress *)(tw_thread_scratch(call->step, worker) + band->progress_at);
}

static void run_band(const void *context, size_t task, size_t worker) {
  const band_call *call = context;
  const tw_band *band = call->step->state;
  const tw_depthwise *d = &band->depthwise;
  unsigned char *scratch = tw_thread_scratch(call->step, worker);
  tw_depthwise_stream stream = {.step = call->step, .d = d, .scratch = scratch};
  const size_t row_bytes = band->row_bytes, row_length = (size_t)d->x.out * d->channels;
  // The longer tasks come first, as the longer runs of rows do.
  const size_t first = band->rows - tw_part(band->rows, band->tasks, band->tasks - task),
               end = band->rows - tw_part(band->rows, band->tasks, band->tasks - task - 1);
  unsigned char *results = call->step->output->data;
  progress *reached = progress_of(call, worker);
  const bool goes_on = band->tasks > tw_pool_size(call->step->pool) && reached->turn == first;
  int64_t next = goes_on ? reached->next_input : INT64_MIN;
  const tw_step *consumer = call->step->consumer;
  unsigned char *const rows_held = scratch + band->held_at;
  for (size_t turn = first, held = 0, count; turn < end; turn += count) {
    if (tw_is_cancelled(call->step)) return;
    const size_t image = turn / (size_t)d->y.out, oy = row_in_turn(d, turn % (size_t)d->y.out);
    const size_t row = image * (size_t)d->y.out + oy, gap = d->row_gap;
    count = turn + 1 < end && oy + gap < (size_t)d->y.out ? d->rows_at_once : 1;
    if (turn == first || oy == 0) enter_image(call, &stream, image, goes_on && oy);
    if (oy < gap) next = INT64_MIN;
    next = feed(call, &stream, image, oy, count, next);
    unsigned char *out = consumer ? rows_held + held * row_bytes : results + row * row_bytes;
    const size_t apart = consumer ? row_bytes : gap * row_bytes;
    tw_depthwise_emit(&stream, oy, out, count > 1 ? out + apart : NULL);
    for (size_t i = 0; i < count; i++) {
      tw_run_epilogue(&call->step->epilogue, out + i * apart, (row + i * gap) * row_length,
                      row_length);
      if (consumer && gap > 1) flush(call, band, out + i * apart, row + i * gap, 1, scratch);
    }
    if (!consumer || gap > 1) continue;
    held += count;
    if (held + d->rows_at_once > band->held_rows || turn + count == end) {
      flush(call, band, rows_held, row + count - held, held, scratch);
      held = 0;
    }
  }
  *reached = (progress){end, next};
}

static twite_status band_compute(const tw_step *step, twite_error *error) {
  (void)error;
  const tw_band *band = step->state;
  const tw_tensor *data = step->first->node.in[TW_DATA];
  if (band->depthwise.is_whole && !step->producer && !step->consumer) {
    const tw_depthwise_stream stream = {
        .step = step, .d = &band->depthwise, .scratch = tw_thread_scratch(step, 0)};
    tw_depthwise_run_whole(&stream, data->data, step->output->data);
    tw_run_epilogue(&step->epilogue, step->output->data, 0, band->depthwise.channels);
    return TWITE_OK;
  }
  band_call call = {.step = step, .data = data->data};
  if (band->quants_at) {
    unsigned char *scratch = step->node.scratch;
    const size_t length = tw_count_after(&data->shape, 0);
    const bool asymmetric =
        ((const tw_product_attrs *)step->node.attrs)->rows == TW_ROWS_ASYMMETRIC;
    for (size_t image = 0; image < (size_t)data->shape.dims[0]; image++)
      ((tw_row_quant *)(scratch + band->quants_at))[image] = step->isa->requantize->quantize_row(
          (const float *)data->data + image * length, length, asymmetric,
          (int8_t *)scratch + band->input_at + image * length);
    call.data = scratch + band->input_at;
  }
  const tw_depthwise *d = &band->depthwise;
  const size_t size = tw_type_size(step->producer ? data->type : d->type);
  call.limit = call.data + tw_elements(data) * size;
  if (!step->producer) call.row_bytes = (size_t)d->x.in * (d->channels / d->copies) * size;
  const size_t threads = tw_pool_size(step->pool);
  for (size_t worker = 0; band->tasks > threads && worker < threads; worker++)
    progress_of(&call, worker)->turn = SIZE_MAX;
  tw_parallel_for(step->pool, band->tasks, run_band, &call);
  return TWITE_OK;
}

const tw_kernel tw_kernel_depthwise = {.name = "depthwise",
                                       .state_size = sizeof(tw_band),
                                       .packs = true,
                                       .accepts = tw_depthwise_accepts,
                                       .prepare = tw_depthwise_prepare,
                                       .resize = band_resize,
                                       .compute = band_compute,
                                       .runs_pointwise = true,
                                       .streams_from = streams_from,
                                       .streams_to = streams_to};
