#include "runtime/model.h"

#include "cpu/conv/winograd_filter.h"
#include "cpu/gemm/requantize.h"
#include "ops/control/control.h"
#include "ops/linear/product.h"
#include "ops/verify.h"
#include "passes/passes.h"

static void set_timing(const tw_node *node) {
  const bool is_early =
      tw_has(node, TW_OP_READS_SHAPES) || !tw_reads_run_values(node, TW_ALL_INPUTS);
  for (size_t i = 0; i < node->out_count; i++)
    node->out[i]->timing = is_early && !tw_has(node, TW_OP_EFFECTS) ? TW_AT_RESIZE : TW_AT_RUN;
}

// From the last node to the first, as the need for a value passes to the values that it comes from.
static void mark_plan_guides(const tw_graph *graph) {
  for (size_t n = graph->node_count; n-- > 0;) {
    const tw_node *node = graph->nodes[n];
    bool needs_all = node->partition;
    for (size_t i = 0; i < node->out_count && !tw_has(node, TW_OP_READS_SHAPES); i++)
      needs_all |= node->out[i]->guides_plan;
    for (size_t i = 0; i < node->in_count; i++)
      if (node->in[i] && node->in[i]->timing == TW_AT_RESIZE)
        node->in[i]->guides_plan |= needs_all || tw_input_in(i, node->op->shape_inputs);
  }
}

// A tensor that is read only for its shape need not be kept, nor computed at all.
static void discount_shape_uses(const tw_graph *graph) {
  // A caller gives its subgraph only the inputs that have uses.
  size_t callers = graph->callers;
  for (size_t s = 0; s < graph->module->signature_count; s++)
    callers -= graph->module->signatures[s].graph == graph;
  const bool is_called = callers;
  for (size_t n = graph->node_count; n-- > 0;) {
    tw_node *node = graph->nodes[n];
    if (node->partition || tw_has(node, TW_OP_EFFECTS) || tw_node_is_dynamic(node)) continue;
    node->is_only_sized = node->out_count && node->out[0]->timing == TW_AT_RUN;
    for (size_t i = 0; i < node->out_count; i++) node->is_only_sized &= !node->out[i]->uses;
    if (!node->is_only_sized && !tw_has(node, TW_OP_READS_SHAPES)) continue;
    for (size_t i = 0; i < node->in_count; i++)
      if (node->in[i] && node->in[i]->timing == TW_AT_RUN && (node->in[i]->producer || !is_called))
        node->in[i]->uses--;
  }
}

// A resource variable is described by the first node that is known to use it.
static void describe_variable(tw_module *module, const tw_node *node) {
  const bool reads = node->op == &tw_op_read_variable;
  if (!reads && node->op != &tw_op_assign_variable) return;
  if (!tw_is_constant(node->in[0]) || tw_elements(node->in[0]) != 1) return;
  const uint64_t index = (uint64_t)tw_int_at(node->in[0], 0);
  if (index >= module->variable_count || module->variables[index].like.type) return;
  const tw_tensor *value = reads ? node->out[0] : node->in[1];
  tw_tensor *like = &module->variables[index].like;
  *like = (tw_tensor){
      .name = like->name, .type = value->type, .shape = value->shape, .quant = value->quant};
}

static twite_status settle(twite_model *model, tw_tensor *tensor, twite_error *error) {
  const void *before = tensor->data;
  const size_t size = tw_stored_bytes(tensor);
  if (tw_is_constant(tensor) && !tensor->stored && (uintptr_t)before % tw_type_size(tensor->type)) {
    TW_TRY(tw_tensor_own(tensor, &model->heap, error));
    tw_model_move(model, tensor->data, before, size);
  }
  TW_TRY(tw_tensor_settle(tensor, &model->heap, error));
  if (tensor->data != before) tw_model_drop_pages(model, before, size);
  return TWITE_OK;
}

// Once its last reader has packed it, a weight takes no more memory. Its pages go at once, as later
// readers find it packed.
static void drop_weight(twite_model *model, tw_tensor *weight) {
  weight->uses--;
  if (model->host && model->host->is_open) return; // The delegate was promised its data.
  tw_model_drop_pages(model, weight->data, tw_stored_bytes(weight));
  const tw_stored_blocks *blocks = weight->quant.stored;
  for (size_t i = 0; blocks && i < 2; i++) {
    const tw_tensor *list = i ? &blocks->zero_points : &blocks->scales;
    if (list->data)
      tw_model_drop_pages(model, list->data, weight->quant.count / 8 * tw_type_bits(list->type));
  }
  if (weight->uses) return;
  tw_buffer_free(&weight->owned, &model->heap);
  weight->data = NULL;
}

// This brings the weights into the cache for packing, so it costs little.
static twite_status measure_weights(const tw_preparation *context, tw_tensor *weights) {
  if (!weights || !tw_is_constant(weights) || tw_stored_type(weights) != TWITE_F32) return TWITE_OK;
  bool is_known;
  tw_range *range = tw_packed_block(context, sizeof *range, &is_known);
  if (!range) return tw_no_memory(context->error);
  if (!is_known)
    *range = context->cpu->isa->requantize->measure(weights->data, tw_elements(weights));
  weights->is_huge = fmaxf(-range->low, range->high) > TW_HUGE_FACTOR;
  return TWITE_OK;
}

// Other nodes that depend on shapes alone, such as masks and tables of positions, may be large.
static bool is_shape_arithmetic(const tw_node *node) {
  return tw_node_runs_at_resize(node) &&
         (node->out[0]->guides_plan || node->partition || tw_has(node, TW_OP_READS_SHAPES));
}

static const tw_kernel *find_kernel(const twite_model *model, const tw_node *node) {
  for (const tw_kernel *const *own = model->own_kernels; own && *own; own++)
    if ((*own)->accepts(node, &model->cpu)) return *own;
  return tw_find_kernel(node, &model->cpu);
}

static twite_status prepare_node(twite_model *model, const tw_node *node, bool reference,
                                 tw_choice *choice, twite_error *error) {
  describe_variable(&model->module, node);
  const bool needs_none = reference || node->is_only_sized || is_shape_arithmetic(node) ||
                          (node->partition && !model->host->asked.allow_fallback);
  const tw_kernel *kernel = needs_none ? NULL : find_kernel(model, node);
  const uint32_t packed = kernel && kernel->packs ? node->op->weight_inputs : 0;
  for (size_t i = 0; i < node->in_count; i++)
    if (node->in[i] && !tw_input_in(i, packed)) TW_TRY(settle(model, node->in[i], error));
  choice->kernel = kernel;
  for (size_t i = 0; i < node->in_count && !model->cache.log.stored; i++)
    if (node->in[i] && tw_input_in(i, packed) && tw_is_constant(node->in[i]))
      tw_model_fetch_pages(model, node->in[i]->data, tw_stored_bytes(node->in[i]));
  model->cache.log.place++;
  const tw_preparation context = {.cpu = &model->cpu,
                                  .region = &model->module.region,
                                  .error = error,
                                  .pool = &model->packers,
                                  .packed = &model->packed};
  if (model->flushes && tw_has(node, TW_OP_PRODUCT))
    TW_TRY(measure_weights(&context, node->in[TW_WEIGHTS]));
  if (kernel && kernel->prepare) TW_TRY(kernel->prepare(node, &context, &choice->prepared));
  for (size_t i = 0; i < node->in_count; i++)
    if (node->in[i] && tw_input_in(i, packed) && tw_is_constant(node->in[i]) && !node->partition)
      drop_weight(model, node->in[i]);
  return TWITE_OK;
}

// About what a product's weights will take when they are packed, with their biases and scales.
static size_t packed_bytes(const tw_node *node, const tw_cpu *cpu) {
  const tw_tensor *weights = node->in[TW_WEIGHTS], *bias = node->in[TW_BIAS];
  size_t bytes = tw_stored_bytes(weights);
  const size_t side = tw_winograd_size(node, cpu) + 2;
  if (side > 2)
    bytes =
        tw_size_mul(tw_elements(weights) / 9, side * side * (weights->type == TWITE_F32 ? 4 : 2));
  const size_t channels = bias && tw_is_constant(bias) ? tw_elements(bias) : 0;
  const size_t scales = weights->quant.block ? weights->quant.count * sizeof(float)
                        : tw_is_quantized(weights)
                            ? tw_requantizer_bytes(node, channels) + 2 * channels * sizeof(int32_t)
                            : channels * sizeof(float);
  return tw_size_add(tw_size_add(bytes, scales), bytes / 64 + 1024);
}

static size_t weight_bytes(const twite_model *model) {
  const tw_module *module = &model->module;
  size_t bytes = 0;
  for (size_t g = 0; g < module->graph_count; g++) {
    for (size_t n = 0; n < module->graphs[g]->node_count; n++) {
      const tw_node *node = module->graphs[g]->nodes[n];
      const tw_tensor *weights = tw_has(node, TW_OP_PRODUCT) ? node->in[TW_WEIGHTS] : NULL;
      if (weights && tw_is_constant(weights) && !node->partition)
        bytes = tw_size_add(bytes, packed_bytes(node, &model->cpu));
    }
  }
  return bytes;
}

static twite_status prepare_kernels(twite_model *model, bool reference, twite_error *error) {
  enum { WORTH_DROPPING = 256 << 10, WORTH_THREADS = 1 << 20 };
  tw_module *module = &model->module;
  const size_t whole = reference ? 0 : weight_bytes(model);
  if (whole >= WORTH_DROPPING) TW_TRY(tw_detach_short_lists(model, error));
  const size_t bytes = model->cache.log.stored ? 0 : whole;
  // Page faults are most of the time that packing takes.
  if (bytes >= TW_HUGE_PAGE) tw_region_expect(&module->region, bytes);
  const twite_pool_options packers = {.threads = model->packing_threads};
  if (bytes >= WORTH_THREADS && packers.threads)
    TW_TRY(tw_pool_open(&model->packers, &packers, 1, &model->heap, error));
  model->packed = (tw_packed_table){.region.heap = &model->heap, .log = &model->cache.log};
  model->choices = TW_NEW(&module->region, tw_choice *, module->graph_count);
  if (!model->choices) return tw_no_memory(error);
  for (size_t g = 0; g < module->graph_count; g++) {
    const tw_graph *graph = module->graphs[g];
    tw_choice *choices = model->choices[g] = TW_NEW(&module->region, tw_choice, graph->node_count);
    if (!choices) return tw_no_memory(error);
    for (size_t n = 0; n < graph->node_count; n++) set_timing(graph->nodes[n]);
    if (!reference) discount_shape_uses(graph);
    mark_plan_guides(graph);
    for (size_t n = 0; n < graph->node_count; n++)
      TW_TRY(tw_at_node(graph->nodes[n],
                        prepare_node(model, graph->nodes[n], reference, &choices[n], error),
                        error));
    for (size_t i = 0; i < graph->output_count; i++)
      TW_TRY(settle(model, graph->outputs[i], error));
    TW_TRY(tw_choose_storage(module->graphs[g], !reference, error));
  }
  return TWITE_OK;
}

static tw_tensor describe(const tw_tensor *tensor, const char *alias) {
  return (tw_tensor){.name = alias ? alias : tensor->name,
                     .type = tensor->type,
                     .shape = tensor->shape,
                     .quant = tensor->quant,
                     .free_dims = tensor->free_dims,
                     .free_rank = tensor->free_rank,
                     .container = tensor->container};
}

// Takes from an output's declaration the rank and the extents that could not be worked out.
static void fill_gaps(tw_tensor *output, const tw_tensor *declared) {
  if (!declared->name || declared->free_rank) return;
  tw_tensor filled = *output;
  if (output->free_rank) {
    filled.shape = declared->shape;
    filled.free_dims = declared->free_dims;
    filled.free_rank = false;
  }
  if (filled.shape.rank != declared->shape.rank) return;
  for (int axis = 0; axis < filled.shape.rank; axis++)
    if ((filled.free_dims & ~declared->free_dims) >> axis & 1)
      filled.shape.dims[axis] = declared->shape.dims[axis];
  filled.free_dims &= declared->free_dims;
  if (tw_shape_check(&filled.shape, NULL) == TWITE_OK) *output = filled;
}

static twite_status describe_signatures(twite_model *model, twite_error *error) {
  tw_module *module = &model->module;
  model->descriptions = TW_NEW(&module->region, tw_tensor *, module->signature_count);
  if (!model->descriptions) return tw_no_memory(error);
  for (size_t s = 0; s < module->signature_count; s++) {
    const tw_signature *signature = &module->signatures[s];
    const tw_graph *graph = signature->graph;
    tw_tensor *next = TW_NEW(&module->region, tw_tensor, graph->input_count + graph->output_count);
    if (!next) return tw_no_memory(error);
    model->descriptions[s] = next;
    for (size_t i = 0; i < graph->input_count; i++)
      *next++ = describe(graph->inputs[i], signature->input_names[i]);
    for (size_t i = 0; i < graph->output_count; i++, next++) {
      TW_TRY(tw_settle_blocks(graph->outputs[i], error));
      *next = describe(graph->outputs[i], signature->output_names[i]);
      if (signature->declared_outputs) fill_gaps(next, &signature->declared_outputs[i]);
    }
  }
  return TWITE_OK;
}

// A delegate may keep pointers to the constants that it is shown, so they move before that.
static twite_status fix_constants_in_place(twite_model *model, twite_error *error) {
  const tw_module *module = &model->module;
  for (size_t g = 0; g < module->graph_count; g++)
    for (size_t t = 0; t < module->graphs[g]->tensor_count; t++)
      if (module->graphs[g]->tensors[t]->uses)
        TW_TRY(settle(model, module->graphs[g]->tensors[t], error));
  return tw_detach_constants(model, error);
}

static twite_status delegate(twite_model *model, twite_error *error) {
  tw_module *module = &model->module;
  for (size_t g = 0; g < module->graph_count; g++) {
    for (size_t n = 0; n < module->graphs[g]->node_count; n++)
      set_timing(module->graphs[g]->nodes[n]);
    tw_find_needed_subnormals(module->graphs[g]);
  }
  if (model->host->is_open) TW_TRY(fix_constants_in_place(model, error));
  return tw_partition_module(model->host, module, error);
}

twite_status tw_model_build(twite_model *model, bool reference, twite_error *error) {
  TW_TRY(tw_verify(&model->module, error));
  if (!reference) TW_TRY(tw_optimize(&model->module, error));
  if (model->quantizes_activations) TW_TRY(tw_quantize_activations(&model->module, error));
  if (model->last_row_of)
    TW_TRY(tw_keep_last_row(&model->module, model->last_row_of, !reference, error));
  if (model->host) TW_TRY(delegate(model, error));
  const bool is_plain = reference || model->keeps_graph;
  if (!is_plain) TW_TRY(tw_optimize_for_cpu(&model->module, error));
  TW_TRY(describe_signatures(model, error));
  model->flushes = !is_plain && model->cpu.has_slow_subnormals;
  const twite_status status = prepare_kernels(model, is_plain, error);
  if (!status && model->flushes) tw_find_flushable_nodes(&model->module);
  tw_region_free(&model->packed.region);
  tw_buffer_free(&model->packed.scratch, &model->heap);
  tw_pool_close(&model->packers);
  return status;
}

twite_status tw_model_describe(twite_model *model, twite_error *error) {
  model->only_describes = true;
  const twite_status status = tw_verify(&model->module, error);
  const bool is_excused = status == TWITE_UNSUPPORTED && !model->keeps_graph;
  if (status && !is_excused) return status;
  const tw_module *module = &model->module;
  for (size_t g = 0; g < module->graph_count && model->keeps_graph; g++)
    for (size_t t = 0; t < module->graphs[g]->tensor_count; t++)
      TW_TRY(tw_settle_blocks(module->graphs[g]->tensors[t], error));
  return describe_signatures(model, error);
}

twite_status tw_model_check_whole(const twite_model *model, twite_error *error) {
  if (!model->only_describes) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "the model was opened with `describe_only`");
}
