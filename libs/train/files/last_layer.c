#include "train/files/last_layer.h"

#include "train/trainer.h"

#include "ops/elementwise/unary.h"
#include "ops/linear/matmul.h"
#include "ops/reduce/softmax.h"
#include "ops/spatial/conv.h"
#include "passes/passes.h"

#include <string.h>

// Goes back along the data from the output. Transposed convolutions are not last layers.
static const tw_node *last_product(const tw_tensor *output, bool *gives_probabilities) {
  const tw_node *node = output->producer;
  while (node && node->op != &tw_op_matmul && node->op != &tw_op_conv) {
    *gives_probabilities |= node->op == &tw_op_softmax || node->op == &tw_op_logistic;
    const tw_tensor *data = NULL;
    for (size_t i = node->in_count; i-- > 0;)
      if (node->in[i] && !tw_is_constant(node->in[i])) data = node->in[i];
    node = data ? data->producer : NULL;
  }
  return node && tw_is_constant(node->in[TW_WEIGHTS]) ? node : NULL;
}

static twite_status measure(const tw_tensor *output, twite_loss loss, tr_layer *layer,
                            twite_error *error) {
  bool gives_probabilities = false;
  const tw_node *product = last_product(output, &gives_probabilities);
  if (!product || !output->shape.rank) return tw_fail(error, TWITE_UNSUPPORTED, TR_NO_LAST_LAYER);
  size_t classes, depth;
  if (product->op == &tw_op_conv) {
    const tw_filter filter = tw_conv_filter(product);
    classes = filter.groups * filter.outs;
    depth = tw_elements(product->in[TW_WEIGHTS]) / classes;
    layer->pools = depth == filter.ins && product->in[TW_DATA]->shape.rank == 4;
  } else {
    classes = tw_matmul_weights(product).lines;
    depth = tw_matmul_weights(product).depth;
  }
  const int64_t batch = output->shape.rank > 1 ? output->shape.dims[0] : 1;
  const tw_tensor *data = product->in[TW_DATA];
  const bool has_a_row_each =
      tw_elements(data) == (size_t)batch * depth || (data->shape.rank == 2 && data->free_dims & 2);
  if (tw_elements(output) != (size_t)batch * classes || !depth || !(layer->pools || has_a_row_each))
    return tw_fail(error, TWITE_UNSUPPORTED,
                   "its output, %s, is not one score of its last layer for each example and class",
                   tw_shape_text(&output->shape).text);
  layer->batch = (int32_t)batch;
  layer->depth = (int32_t)depth;
  layer->ending = !gives_probabilities || loss == TWITE_MEAN_SQUARED_ERROR ? TR_LOGITS
                  : loss == TWITE_CROSS_ENTROPY                            ? TR_SOFTMAX
                                                                           : TR_LOGISTIC_ENDING;
  return TWITE_OK;
}

// Uniform within 1 / √depth of zero, by the SplitMix64 generator. The bias is zeros.
static twite_status draw_weights(tr_layer *layer, uint64_t seed, tw_region *scratch,
                                 twite_error *error) {
  const size_t count = tw_size_mul((size_t)layer->classes, (size_t)layer->depth);
  if (count > 1 << 28) return tw_fail(error, TWITE_LIMIT, "it would have over 2^28 weights");
  float *weights = TW_NEW(scratch, float, count);
  layer->weights = weights;
  layer->bias = TW_NEW(scratch, float, (size_t)layer->classes);
  if (!weights || !layer->bias) return tw_no_memory(error);
  for (size_t i = 0; i < count; i++) {
    uint64_t x = seed += 0x9E3779B97F4A7C15;
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
    x = (x ^ x >> 27) * 0x94D049BB133111EB;
    weights[i] = (float)(((double)((x ^ x >> 31) >> 40) * 0x1p-23 - 1) / sqrt(layer->depth));
  }
  return TWITE_OK;
}

static twite_status describe(twite_trainer *t, tr_layer *layer, twite_error *error) {
  const twite_tensor *input = twite_model_input(t->described, 0, 0);
  *layer = (tr_layer){.output = t->output,
                      .classes = (int32_t)tw_min(t->options.classes, INT32_MAX),
                      .has_free_batch = input && input->free_dims & 1};
  twite_model *model;
  twite_status status = tr_model_read(&t->source, &t->cpu, t->output, NULL, &model, error);
  if (!status) status = tw_optimize(&model->module, error);
  if (!status) status = measure(tr_main_graph(model)->outputs[0], t->options.loss, layer, error);
  tr_model_free(model);
  return status;
}

static twite_status rewrite(twite_trainer *t, tw_region *scratch, twite_error *error) {
  tr_layer layer;
  TW_TRY(describe(t, &layer, error));
  TW_TRY(draw_weights(&layer, t->options.seed, scratch, error));
  const char *format = twite_model_format(t->described);
  tr_layer_writer *write = strcmp(format, "onnx") == 0 ? tr_onnx_last_layer
                           : strcmp(format, "ms") == 0 ? tr_ms_last_layer
                                                       : tr_tflite_last_layer;
  tr_file *file = &t->source.files[0];
  tw_mapping changed;
  TW_TRY(write(&layer, file->content, &t->source.region, scratch, &changed, error));
  twite_model_free(t->described); // It points into the old file.
  t->described = NULL;
  if (file->is_mapped) tw_unmap(&file->content);
  *file = (tr_file){.content = changed};
  return TWITE_OK;
}

twite_status tr_replace_last_layer(twite_trainer *trainer, twite_error *error) {
  tw_region scratch = {.heap = &trainer->heap};
  const twite_status status = rewrite(trainer, &scratch, error);
  tw_region_free(&scratch);
  if (status) tw_error_prefix(error, "it cannot be given a new last layer");
  return status;
}
