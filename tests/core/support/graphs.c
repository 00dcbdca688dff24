#include "graphs.h"

#include "ops/verify.h"

#include <string.h>

enum { MAX_ENDS = 8 };

// SplitMix64.
static uint64_t next_random(builder *b) {
  uint64_t z = b->random += 0x9E3779B97F4A7C15;
  z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
  z = (z ^ z >> 27) * 0x94D049BB133111EB;
  return z ^ z >> 31;
}

int64_t between(builder *b, int64_t low, int64_t high) {
  return low + (int64_t)(next_random(b) % ((uint64_t)(high - low) + 1));
}

float uniform(builder *b, float low, float high) {
  return low + (high - low) * (float)between(b, 0, 1 << 20) / (1 << 20);
}

static void quantize(builder *b, tw_tensor *tensor, size_t count, float reach, bool symmetric) {
  tw_region *region = &b->graph->module->region;
  float *scales = TW_NEW(region, float, count);
  int32_t *zeros = TW_NEW(region, int32_t, count);
  const int64_t low = tw_type_min(tensor->type), steps = tw_type_max(tensor->type) - low + 1;
  for (size_t i = 0; i < count; i++) {
    scales[i] = 2 * reach * uniform(b, 0.7F, 1.3F) / (float)steps;
    zeros[i] = symmetric ? 0 : (int32_t)(low + between(b, steps / 4, steps * 3 / 4));
  }
  tensor->quant = (tw_quant){count, scales, zeros};
}

tw_tensor *add_value(builder *b, twite_type type, float reach) {
  tw_tensor *tensor = tw_graph_add_tensor(b->graph, "value", type);
  if (tw_type_in(type, TW_QUANTIZABLE)) quantize(b, tensor, 1, reach, type == TWITE_I16);
  return tensor;
}

static void fill(builder *b, const tw_tensor *tensor, float reach) {
  if (tensor->type == TWITE_C64) { // With sizes whose squares leave float's range.
    for (size_t i = 0; i < 2 * tw_elements(tensor); i++)
      ((float *)tensor->data)[i] = uniform(b, -reach, reach) * (one_in(b, 40) ? 1e30F : 1);
    return;
  }
  const bool is_wide = tw_type_in(tensor->type, TW_INDICES);
  const int64_t low = is_wide ? (int64_t)-reach : tw_type_min(tensor->type);
  const int64_t high = is_wide ? (int64_t)reach : tw_type_max(tensor->type);
  for (size_t i = 0, count = tw_elements(tensor); i < count; i++) {
    if (tw_type_in(tensor->type, TW_FLOATS))
      tw_set_float(tensor, i, uniform(b, -reach, reach));
    else
      tw_set_int(tensor, i, between(b, low, high));
  }
}

tw_tensor *add_input(builder *b, twite_type type, tw_shape shape) {
  tw_tensor *tensor = b->graph->inputs[b->graph->input_count++] = add_value(b, type, 2);
  tensor->shape = shape;
  return tensor;
}

// In memory of its own, so that a sanitiser sees a read past its end.
tw_tensor *add_random(builder *b, twite_type type, tw_shape shape, float reach) {
  tw_tensor *tensor = add_value(b, type, reach);
  tensor->shape = shape;
  tensor->timing = TW_CONSTANT;
  assert_ok(tw_tensor_own(tensor, b->graph->module->region.heap, &error));
  memset(tensor->data, 0, tw_bytes(tensor));
  fill(b, tensor, reach);
  return tensor;
}

void add_output(builder *b, tw_tensor *tensor) {
  b->graph->outputs[b->graph->output_count++] = tensor;
}

tw_tensor *add_node(builder *b, tw_node node) {
  assert_ok(tw_graph_add_node(b->graph, &node, &error));
  assert_ok(tw_node_resize(b->graph->nodes[b->graph->node_count - 1], &error));
  return node.out_count ? node.out[0] : NULL;
}

tw_range some_clamp(builder *b) {
  return ONE_OF(b, tw_range, TW_NO_CLAMP, TW_NO_CLAMP, {0, INFINITY}, {0, 6}, {-1, 1});
}

// Sometimes with a scale so fine that the factor is over 1.
tw_tensor *add_result(builder *b, twite_type type) {
  return add_value(b, type, one_in(b, 10) ? 0.003F : 3);
}

tw_tensor *add_unary(builder *b, const tw_op *op, tw_tensor *x) {
  tw_tensor *out = add_value(b, x->type, 3);
  return add_node(b, (tw_node){op, TW_IN(x), TW_OUT(out)});
}

tw_tensor *add_binary(builder *b, const tw_op *op, tw_tensor *x, tw_tensor *y) {
  tw_tensor *out = add_result(b, x->type);
  const tw_range clamp = op->flags & TW_OP_CLAMPS ? some_clamp(b) : TW_NO_CLAMP;
  return add_node(b, (tw_node){op, TW_IN(x, y), TW_OUT(out), .clamp = clamp});
}

scheme some_scheme(builder *b) {
  return ONE_OF(b, scheme, {TWITE_F32, TWITE_F32}, {TWITE_F32, TWITE_F32}, {TWITE_I8, TWITE_I8},
                {TWITE_I8, TWITE_I8}, {TWITE_U8, TWITE_U8}, {TWITE_U8, TWITE_I8},
                {TWITE_I8, TWITE_I4}, {TWITE_I16, TWITE_I8},
                {TWITE_F32, TWITE_I8, TW_ROWS_SYMMETRIC}, {TWITE_F32, TWITE_I8, TW_ROWS_ASYMMETRIC},
                {TWITE_F32, TWITE_I4, TW_ROWS_ASYMMETRIC},
                {TWITE_F32, TWITE_U8, TW_ROWS_ASYMMETRIC}, {TWITE_F32, TWITE_U4, TW_ROWS_FLOAT});
}

tw_tensor *add_weights(builder *b, scheme s, tw_shape shape, int axis, int64_t depth) {
  const float reach = 1.7F / sqrtf((float)depth);
  if (s.weights == TWITE_F32) { // A file may store them in 16 bits.
    const twite_type stored = ONE_OF(b, twite_type, TWITE_F32, TWITE_F32, TWITE_F16, TWITE_BF16);
    tw_tensor *floats = add_random(b, stored, shape, reach);
    floats->stored = stored == TWITE_F32 ? TW_NO_TYPE : stored;
    floats->type = TWITE_F32;
    return floats;
  }
  tw_tensor *weights = add_random(b, s.weights, shape, reach);
  quantize(b, weights, one_in(b, 3) ? 1 : (size_t)shape.dims[axis], reach,
           tw_type_min(s.weights) < 0);
  weights->quant.axis = axis;
  return weights;
}

tw_tensor *add_bias(builder *b, scheme s, int64_t channels) {
  if (one_in(b, 5)) return NULL;
  if (s.data == TWITE_F32) return add_random(b, TWITE_F32, SHAPE(channels), 1);
  // Dead channels of real models have biases near the ends of the range.
  return add_random(b, s.data == TWITE_I16 ? TWITE_I64 : TWITE_I32, SHAPE(channels),
                    one_in(b, 12) ? 2e9F : 3000);
}

tw_tensor *add_conv(builder *b, scheme s, tw_tensor *data, int64_t outs, int size, int stride,
                    tw_range clamp) {
  const int64_t ins = data->shape.dims[3];
  const tw_conv_attrs attrs = {{s.rows},
                               {2, true, {stride, stride}, {1, 1}},
                               outs ? (tw_filter_axes){0, 3, 1} : (tw_filter_axes){3, 0, 1},
                               outs ? 1 : (int32_t)ins};
  tw_tensor *weights = add_weights(b, s, SHAPE(outs ? outs : 1, size, size, ins), attrs.filter.out,
                                   (int64_t)size * size * (outs ? ins : 1));
  tw_tensor *bias = add_bias(b, s, outs ? outs : ins), *out = add_value(b, s.data, 3);
  return add_node(
      b, (tw_node){&tw_op_conv, &attrs, TW_IN(data, weights, bias), TW_OUT(out), .clamp = clamp});
}

builder begin_graph(tw_module *module, uint64_t seed) {
  const builder b = {tw_module_add_graph(module), seed};
  b.graph->inputs = TW_NEW(&module->region, tw_tensor *, MAX_ENDS);
  b.graph->outputs = TW_NEW(&module->region, tw_tensor *, MAX_ENDS);
  return b;
}

twite_model *begin_model(recipe *make, uint64_t seed, const tw_isa *isa) {
  const twite_allocator *allocator = &tw_system_allocator;
  twite_model *model = allocator->allocate(allocator->context, sizeof *model, TW_ALIGNMENT);
  *model = (twite_model){.module.region.heap = &model->heap};
  assert_ok(tw_describe_cpu((isa ? isa : tw_isa_at(0))->name, TWITE_F32, &model->cpu, &error));
  tw_heap_init(&model->heap, allocator, 0);
  tw_module *module = &model->module;
  builder b = begin_graph(module, seed);
  const char **no_names = TW_NEW(&module->region, const char *, MAX_ENDS);
  module->signatures = TW_NEW(&module->region, tw_signature, 1);
  module->signatures[module->signature_count++] = (tw_signature){"", b.graph, no_names, no_names};
  make(&b);
  return model;
}

twite_model *build_model(recipe *make, uint64_t seed, const tw_isa *isa) {
  twite_model *model = begin_model(make, seed, isa);
  model->packing_threads = 3;
  assert_ok(tw_model_build(model, !isa, &error));
  return model;
}

twite_session *start_session(const twite_model *model, size_t threads, uint64_t seed) {
  twite_session *session = NULL;
  const twite_session_options options = {sizeof options, threads};
  assert_ok(twite_session_create(model, &options, &session, &error));
  builder b = {.random = ~seed};
  for (size_t i = 0; i < twite_model_input_count(model, 0); i++)
    fill(&b, twite_session_input(session, i), 2);
  return session;
}

const tw_isa *best_isa(void) {
  const tw_isa *isa = NULL;
  assert_ok(tw_choose_isa(NULL, tw_probe_processor().features, &isa, &error));
  return isa;
}

bool can_use(const tw_isa *isa) {
  return (tw_probe_processor().features & isa->needs) == isa->needs;
}

size_t steps_on(const twite_session *session, const char *kernel) {
  size_t count = 0;
  twite_step step = {sizeof step};
  for (size_t i = 0; twite_session_step(session, i, &step); i++)
    count += strcmp(step.kernel, kernel) == 0;
  return count;
}
