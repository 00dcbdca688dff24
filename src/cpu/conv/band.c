#include "cpu/conv/band.h"

#include "cpu/conv/geometry.h"

#include <string.h>

enum { MIN_WIDTH = 24, HELD_PIXELS = 48 };

// A tensor that fits the second cache as it is has nothing to gain.
static bool is_large(const tw_job *job, const tw_tensor *tensor) {
  return tw_bytes(tensor) >= tw_working_set(job->cpu) * 3 / 8;
}

static const tw_matrix *matrix_of(const tw_job *gemm) { return gemm->prepared; }

// A band reads a convolution's weights again for every few pixels, so they must stay in the second
// cache beside the ring.
static bool can_join(const tw_job *gemm) {
  return tw_conv_is_simple(gemm) && matrix_of(gemm)->bytes <= tw_working_set(gemm->cpu) * 5 / 8;
}

static uint64_t gemm_cycles(const tw_job *gemm) {
  return gemm ? tw_product_cycles(gemm->cpu, gemm->node.op->multiplies(&gemm->node), false) : 0;
}

// The job after the step, ready to be sized as a part of it, if only it reads the step's output.
static tw_job *successor(tw_job *step) {
  if (!tw_job_feeds(step, step->span)) return NULL;
  tw_job *next = &step[step->span];
  if (next->node.in[TW_DATA] != tw_step_output(step) || !tw_elements(next->node.out[0]))
    return NULL;
  next->following = step->following - step->span;
  next->span = 1;
  next->overwrites = NULL;
  return next;
}

static void take_after(tw_job *job, tw_band *band) {
  tw_job *next = successor(job);
  if (!next || !can_join(next)) return;
  // Between threads even a small tensor is worth it, as it would cross from one core to another.
  const bool is_shared =
      band->rows >= 2 * tw_pool_size(job->pool) && tw_task_count(job, gemm_cycles(next)) > 1;
  if (!is_shared && !is_large(job, tw_step_output(job))) return;
  const tw_conv_geometry plane = tw_conv_geometry_of(&next->node, 1);
  if (!tw_conv_is_pointwise(&plane)) return;
  (void)tw_conv_resize(next);
  band->after = next;
  band->held_rows =
      band->depthwise.row_gap > 1 ? 1 : tw_div_up(HELD_PIXELS, (size_t)band->depthwise.x.out);
  job->span += next->span;
  job->overwrites = next->overwrites;
}

static size_t gemm_bytes(const tw_job *gemm) {
  return gemm ? tw_conv_pass_of(gemm, 0).gemm.blocks->bytes : 0;
}

// Where a thread's ring has got to. If its next task begins there, no input row is made twice.
typedef struct progress {
  size_t turn;
  int64_t next_input;
} progress;

static void size_band(tw_job *step, tw_job *job, const tw_job *before) {
  const tw_node *node = &job->node;
  tw_band *band = job->state;
  *band = (tw_band){.before = before};
  tw_depthwise *d = &band->depthwise;
  tw_depthwise_resize(job, d);
  band->rows = (size_t)(node->out[0]->shape.dims[0] * d->y.out);
  band->row_bytes = tw_bytes(node->out[0]) / band->rows;
  band->tail = tw_tail_take(job);
  take_after(job, band);
  // A task that another thread takes over makes its first input rows again, so it has a few.
  const uint64_t cycles =
      node->op->multiplies(node) / job->isa->lanes + gemm_cycles(before) + gemm_cycles(band->after);
  const size_t threads = tw_pool_size(job->pool);
  const size_t tall = tw_round_up(band->rows / tw_max(band->held_rows, d->slots + 1), threads);
  band->tasks = tw_min(tw_min(tw_task_count(job, cycles), tw_max(tall, threads)), band->rows);
  band->gemm_at = d->bytes;
  band->held_at = tw_size_add(band->gemm_at, tw_max(gemm_bytes(before), gemm_bytes(band->after)));
  band->worker_bytes = tw_round_up(
      tw_size_add(band->held_at, tw_size_mul(band->held_rows, band->row_bytes)), TW_ALIGNMENT);
  band->progress_at = tw_lay_out(&band->worker_bytes, 1, sizeof(progress));
  band->intake_at = tw_size_mul(band->worker_bytes, band->tasks > 1 ? threads : 1);
  step->scratch_bytes = band->intake_at;
  if (tw_product_scheme(node) != TW_DYNAMIC_RANGE) return;
  const tw_tensor *data = node->in[TW_DATA];
  band->quants_at = tw_size_add(band->intake_at, tw_round_up(tw_elements(data), TW_ALIGNMENT));
  step->scratch_bytes =
      tw_size_add(band->quants_at, tw_size_mul((size_t)data->shape.dims[0], sizeof(tw_row_quant)));
}

bool tw_band_resize(tw_job *job) {
  size_band(job, job, NULL);
  return true;
}

const tw_job *tw_band_after(tw_job *convolution) {
  const tw_tensor *between = tw_step_output(convolution);
  tw_job *job = successor(convolution);
  if (!job || job->kernel != &tw_kernel_depthwise || !can_join(convolution) ||
      !is_large(job, between) || convolution->overwrites || tw_conv_filter(&job->node).outs > 1 ||
      between->shape.dims[2] < MIN_WIDTH || tw_product_scheme(&job->node) == TW_DYNAMIC_RANGE)
    return NULL;
  size_band(convolution, job, convolution);
  convolution->span += job->span;
  convolution->overwrites = job->overwrites;
  return job;
}

typedef struct band_call {
  const tw_job *step, *job;
  const unsigned char *data; // The step's input.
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

static void copy_row(const band_call *call, const tw_depthwise *d, size_t row, unsigned char *to,
                     size_t stride) {
  const size_t size = tw_type_size(d->type), channels = d->channels / d->copies,
               pixel = channels * size, width = (size_t)d->x.in;
  const unsigned char *from = call->data + row * width * pixel;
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
  const tw_tensor *data = band->before->node.in[TW_DATA];
  const size_t width = (size_t)band->depthwise.x.in;
  tw_conv_pass conv = tw_conv_pass_of(band->before, image);
  tw_gemm_pass *pass = &conv.gemm;
  pass->data = call->data + image * tw_count_after(&data->shape, 0) * tw_type_size(data->type);
  pass->limit = call->data + tw_bytes(data);
  pass->out = to;
  pass->out_step = stride;
  pass->out_row = iy * width;
  tw_gemm_run(pass, &(tw_gemm_range){iy * width, (iy + 1) * width, 0, pass->out_stride}, scratch);
}

// Runs the convolution after the depthwise one on the `count` rows that are held.
static void flush(const band_call *call, const tw_band *band, size_t first_row, size_t count,
                  unsigned char *scratch) {
  const size_t width = (size_t)band->depthwise.x.out;
  tw_conv_pass conv = tw_conv_pass_of(band->after, 0);
  tw_gemm_pass *pass = &conv.gemm;
  pass->data = scratch + band->held_at;
  pass->limit = scratch + band->progress_at;
  pass->out_index = first_row * width * pass->out_stride;
  pass->out = (unsigned char *)tw_step_output(call->step)->data + pass->out_index * pass->out_size;
  if (pass->addend) pass->addend += pass->out_index;
  tw_gemm_run(pass, &(tw_gemm_range){0, count * width, 0, pass->out_stride},
              scratch + band->gemm_at);
}

// Brings the input rows up to the last that output row `oy` needs. Returns the next to come.
static int64_t feed(const band_call *call, const tw_depthwise_stream *stream, size_t image,
                    size_t oy, int64_t next) {
  const tw_band *band = call->job->state;
  const tw_span *y = &stream->d->y;
  const int64_t first = tw_span_at(y, (int64_t)oy, 0),
                last = tw_span_at(y, (int64_t)oy, y->size - 1);
  const int64_t gap = (int64_t)stream->d->row_gap;
  if (next < first) next = first >= 0 ? first : gap == 1 ? 0 : (first % gap + gap) % gap;
  for (; next <= last && next < y->in; next += gap) {
    size_t stride;
    unsigned char *to = tw_depthwise_inlet(stream, (size_t)next, &stride);
    if (band->before)
      compute_row(call, band, image, (size_t)next, to, stride, stream->scratch + band->gemm_at);
    else
      copy_row(call, stream->d, image * (size_t)y->in + (size_t)next, to, stride);
    tw_depthwise_admit(stream, (size_t)next);
  }
  return next;
}

static void enter_image(const band_call *call, tw_depthwise_stream *stream, size_t image,
                        bool is_begun) {
  const tw_band *band = call->job->state;
  if (band->quants_at)
    stream->quant = ((const tw_row_quant *)((unsigned char *)call->step->node.scratch +
                                            band->quants_at))[image];
  if (is_begun) return;
  tw_depthwise_begin(stream, band->quants_at ? stream->quant.zero_point
                                             : tw_zero_point(call->job->node.in[TW_DATA]));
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
  const tw_band *band = call->job->state;
  return (progress *)((unsigned char *)call->step->node.scratch + worker * band->worker_bytes +
                      band->progress_at);
}

static void run_band(const void *context, size_t task, size_t worker) {
  const band_call *call = context;
  const tw_band *band = call->job->state;
  const tw_depthwise *d = &band->depthwise;
  unsigned char *scratch = (unsigned char *)call->step->node.scratch + worker * band->worker_bytes;
  tw_depthwise_stream stream = {call->job, d, scratch};
  const size_t row_bytes = band->row_bytes, row_length = (size_t)d->x.out * d->channels;
  // The longer tasks come first, as the longer runs of rows do.
  const size_t first = band->rows - tw_part(band->rows, band->tasks, band->tasks - task),
               end = band->rows - tw_part(band->rows, band->tasks, band->tasks - task - 1);
  unsigned char *results = tw_step_output(call->step)->data;
  progress *reached = progress_of(call, worker);
  const bool goes_on = band->tasks > tw_pool_size(call->step->pool) && reached->turn == first;
  int64_t next = goes_on ? reached->next_input : INT64_MIN;
  for (size_t turn = first, held = 0; turn < end; turn++) {
    const size_t image = turn / (size_t)d->y.out, oy = row_in_turn(d, turn % (size_t)d->y.out);
    const size_t row = image * (size_t)d->y.out + oy;
    if (turn == first || oy == 0) enter_image(call, &stream, image, goes_on && oy);
    if (oy < d->row_gap) next = INT64_MIN;
    next = feed(call, &stream, image, oy, next);
    unsigned char *out =
        band->after ? scratch + band->held_at + held++ * row_bytes : results + row * row_bytes;
    tw_depthwise_emit(&stream, oy, out);
    tw_tail_run(band->tail, out, row * row_length, row_length);
    if (band->after && (held == band->held_rows || turn + 1 == end)) {
      flush(call, band, row + 1 - held, held, scratch);
      held = 0;
    }
  }
  *reached = (progress){end, next};
}

void tw_band_run(const tw_job *step, const tw_job *depthwise) {
  const tw_band *band = depthwise->state;
  const tw_tensor *data = step->node.in[TW_DATA];
  band_call call = {step, depthwise, data->data};
  if (band->quants_at) {
    unsigned char *scratch = step->node.scratch;
    const size_t length = tw_count_after(&data->shape, 0);
    const bool asymmetric =
        ((const tw_product_attrs *)step->node.attrs)->rows == TW_ROWS_ASYMMETRIC;
    for (size_t image = 0; image < (size_t)data->shape.dims[0]; image++)
      ((tw_row_quant *)(scratch + band->quants_at))[image] = step->isa->requantize->quantize_row(
          (const float *)data->data + image * length, length, asymmetric,
          (int8_t *)scratch + band->intake_at + image * length);
    call.data = scratch + band->intake_at;
  }
  const size_t threads = tw_pool_size(step->pool);
  for (size_t worker = 0; band->tasks > threads && worker < threads; worker++)
    progress_of(&call, worker)->turn = SIZE_MAX;
  tw_parallel_for(step->pool, band->tasks, run_band, &call);
}
