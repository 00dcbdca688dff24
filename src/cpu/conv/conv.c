// A pass is one group of one image. For a transposed convolution it is one phase of one line of the
// output: the output at o takes only the taps k with k ≡ o + padding modulo the stride, and those
// taps, taken backwards, are an ordinary convolution with a stride of 1.
#include "cpu/conv/conv.h"

static bool is_transposed(const tw_node *node) { return node->op == &tw_op_conv_transpose; }

// `axis` is 0 to 2, for depth, height and width.
static size_t phases_along(const tw_node *node, int axis) {
  const tw_window *window = &((const tw_conv_attrs *)node->attrs)->window;
  const int own = axis - (TW_MAX_SPATIAL - window->rank);
  return is_transposed(node) && own >= 0 ? (size_t)window->stride[own] : 1;
}

static size_t matrix_count(const tw_node *node) {
  return tw_size_mul(tw_conv_filter(node).groups,
                     phases_along(node, 0) * phases_along(node, 1) * phases_along(node, 2));
}

static tw_matrix_view matrix_view(const tw_node *node, size_t index) {
  const tw_filter f = tw_conv_filter(node);
  tw_matrix_view view = {.node = node,
                         .columns = f.outs,
                         .column_stride = f.out_stride,
                         .ins = f.ins,
                         .in_stride = f.in_stride};
  size_t stride = f.tap_stride;
  for (int axis = TW_MAX_SPATIAL - 1; axis >= 0; stride *= f.size[axis--]) {
    view.taps[axis] = f.size[axis];
    view.tap_strides[axis] = (ptrdiff_t)stride;
    if (!is_transposed(node)) continue;
    const size_t phases = phases_along(node, axis), phase = index % phases;
    index /= phases;
    view.taps[axis] = phase < f.size[axis] ? tw_div_up(f.size[axis] - phase, phases) : 0;
    if (view.taps[axis]) view.first += (phase + (view.taps[axis] - 1) * phases) * stride;
    view.tap_strides[axis] *= -(ptrdiff_t)phases;
    view.has_shallower |= f.size[axis] % phases != 0;
  }
  view.first += index * f.group_stride;
  view.first_channel = index * f.outs;
  return view;
}

const tw_weight_layout tw_conv_weights = {.count = matrix_count, .view = matrix_view};

static bool accepts_any(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return (node->op == &tw_op_conv || is_transposed(node)) && tw_conv_has_few_phases(node) &&
         tw_gemm_takes_types(node) && !node->in[TW_WEIGHTS]->quant.block;
}

static bool accepts_constant(const tw_node *node, const tw_cpu *cpu) {
  if (!accepts_any(node, cpu) || !tw_product_is_fixed(node)) return false;
  const tw_matrix_view first = matrix_view(node, 0);
  return tw_gemm_can_pack(&first);
}

static twite_status conv_prepare(const tw_node *node, const tw_preparation *context,
                                 const void **prepared) {
  return tw_prepare_weights(&tw_conv_weights, node, context, prepared);
}

// Makes a transposed span the ordinary one that gives its outputs `first`, `first` + stride and so
// on. Returns their phase.
static size_t enter_phase(tw_span *span, int64_t first) {
  const int64_t moved = first + span->before, phase = moved % span->stride;
  const int64_t taps = (span->size - phase + span->stride - 1) / span->stride;
  *span = (tw_span){.in = span->out,
                    .out = (span->in - first + span->stride - 1) / span->stride,
                    .size = taps,
                    .stride = 1,
                    .dilation = span->dilation,
                    .before = (taps - 1) * span->dilation - moved / span->stride};
  return (size_t)phase;
}

static void run_piece(const tw_product_run *run, const tw_product_piece *piece) {
  const tw_conv_plan *plan = run->step->state;
  const tw_product_plan *p = &plan->product;
  tw_conv_pass pass;
  tw_conv_geometry *g = &pass.geometry;
  *g = plan->geometry;
  size_t image = plan->groups > 1 ? piece->pass / plan->groups : piece->pass;
  const size_t group = piece->pass - image * plan->groups;
  size_t matrix = group, rows = p->rows, first_pixel = 0, pixel_step = 1;
  if (is_transposed(&run->step->node)) {
    const size_t height = (size_t)g->y.in, lines = (size_t)g->z.in * height;
    pixel_step = (size_t)g->x.stride;
    const size_t places[] = {image / pixel_step % lines / height, image / pixel_step % height,
                             image % pixel_step};
    first_pixel = image / pixel_step % lines * (size_t)g->x.in + places[2];
    image = image / pixel_step / lines;
    tw_span *spans[] = {&g->z, &g->y, &g->x};
    for (size_t axis = 0; axis < TW_MAX_SPATIAL; axis++) {
      matrix *= (size_t)spans[axis]->stride;
      matrix += enter_phase(spans[axis], (int64_t)places[axis]);
    }
    rows = (size_t)g->x.out;
    if (rows == 0) return;
  }
  tw_product_aim(
      run, matrix,
      image * plan->image_inputs + group * (plan->windows.tap_bytes / tw_type_size(p->pass.type)),
      image * plan->image_outputs + first_pixel * p->pass.out_stride + group * p->first.columns,
      &pass.gemm);
  pass.gemm.out_step = pass.gemm.out_stride *= pixel_step;
  pass.windows = &plan->windows;
  pass.padding =
      pass.gemm.quants ? pass.gemm.quants->zero_point : tw_zero_point(run->step->node.in[TW_DATA]);
  tw_product_run_piece(run, &pass.gemm, rows, piece);
}

// The largest window that any phase of a transposed convolution has. Some phase may overhang.
static tw_conv_geometry widest_phase(tw_conv_geometry g) {
  tw_span *spans[] = {&g.z, &g.y, &g.x};
  for (size_t axis = 0; axis < TW_MAX_SPATIAL; axis++) {
    spans[axis]->size = (int64_t)tw_div_up((size_t)spans[axis]->size, (size_t)spans[axis]->stride);
    spans[axis]->before = axis > 0 || !tw_span_is_plain(&g.z);
  }
  return g;
}

static bool conv_resize(tw_step *step) {
  if (!tw_product_begin_plan(step, &tw_conv_weights)) return false;
  const tw_node *node = &step->node;
  const tw_filter filter = tw_conv_filter(node);
  const size_t images = (size_t)node->in[TW_DATA]->shape.dims[0];
  tw_conv_plan *plan = step->state;
  tw_product_plan *p = &plan->product;
  const size_t size = tw_type_size(p->pass.type);
  const tw_conv_geometry g = plan->geometry = tw_conv_geometry_of(node, INT64_MAX);
  plan->windows = (tw_windows){.pixel_bytes = filter.groups * filter.ins * size,
                               .tap_bytes = filter.ins * size};
  plan->groups = filter.groups;
  plan->image_inputs = p->quant_length = tw_count_after(&node->in[TW_DATA]->shape, 0);
  plan->image_outputs = tw_count_after(&node->out[0]->shape, 0);
  p->run_piece = run_piece;
  p->passes = images * filter.groups;
  p->rows = (size_t)(g.z.out * g.y.out * g.x.out);
  p->pass.out_stride = filter.groups * filter.outs;
  // A window over the whole image makes that one pixel with many channels.
  const bool is_whole = filter.groups == 1 && tw_span_is_whole(&g.z) && tw_span_is_whole(&g.y) &&
                        tw_span_is_whole(&g.x);
  if (is_transposed(node) || !(is_whole || tw_conv_is_pointwise(&g))) {
    const tw_conv_geometry widest = is_transposed(node) ? widest_phase(g) : g;
    if (is_transposed(node)) {
      p->passes =
          tw_size_mul(p->passes, tw_size_mul((size_t)(g.z.in * g.y.in), (size_t)g.x.stride));
      p->rows = tw_div_up((size_t)g.x.in, (size_t)g.x.stride);
      p->skips_rows = g.x.stride > 1;
    }
    p->pass.find_rows = tw_find_windows;
    p->blocks = tw_plan_windows(&plan->windows, &widest, p->pass.type, &p->first, p->rows);
  } else {
    if (tw_product_scheme(node) != TW_DYNAMIC_RANGE) { // A batch is then just more rows.
      p->passes = filter.groups;
      p->rows *= images;
    }
    p->pass.row_bytes = is_whole ? plan->image_inputs * size : plan->windows.pixel_bytes;
    p->blocks = tw_gemm_blocks_for(&p->first, p->rows, 1);
  }
  tw_product_end_plan(step);
  return true;
}

static twite_status conv_compute(const tw_step *step, twite_error *error) {
  (void)error;
  tw_product_compute(step, step->node.in[TW_DATA]->data);
  return TWITE_OK;
}

bool tw_conv_is_simple(const tw_step *step) {
  const tw_node *node = &step->node;
  return step->kernel == &tw_kernel_conv && !is_transposed(node) && matrix_count(node) == 1 &&
         node->in[TW_DATA]->shape.rank == 4 && tw_product_scheme(node) != TW_DYNAMIC_RANGE;
}

tw_conv_pass tw_conv_pass_of(const tw_step *step, size_t image) {
  const tw_conv_plan *plan = step->state;
  const tw_tensor *addend = step->epilogue.addend;
  tw_conv_pass pass = {.gemm = plan->product.pass,
                       .windows = &plan->windows,
                       .geometry = plan->geometry,
                       .padding = tw_zero_point(step->node.in[TW_DATA])};
  pass.gemm.matrix = step->prepared;
  pass.gemm.out_index = image * plan->image_outputs;
  if (addend && addend->data) pass.gemm.addend = (const float *)addend->data + pass.gemm.out_index;
  return pass;
}

#define SHARED                                                                                     \
  .runs_pointwise = true, .runs_addend = tw_product_has_float_sums,                                \
  .state_size = sizeof(tw_conv_plan), .resize = conv_resize, .compute = conv_compute
const tw_kernel tw_kernel_conv = {
    .name = "gemm", SHARED, .packs = true, .accepts = accepts_constant, .prepare = conv_prepare};
// For weights that the run computes: they are packed into the scratch each time.
const tw_kernel tw_kernel_conv_packing = {.name = "gemm, packing", SHARED, .accepts = accepts_any};
