// A small delegate: dense layers of floats, in plain loops that stand for a device.
#include <twite/extend.h>

#include <stdio.h>
#include <stdlib.h>

typedef struct layer {
  size_t in, out; // The values' ids.
  size_t rows, depth, columns;
  const float *weights, *bias;
  bool by_columns; // Each column's weights lie together.
  float low, high;
} layer;

typedef struct program {
  layer *layers;
  size_t layer_count, value_count, input_count, output_count;
  float **buffers; // By id: the "device's" copy of each computed value.
  size_t *bytes;   // By id.
  size_t *ends;    // The ids of the inputs, then of the outputs.
} program;

static const twite_device device = {"plain loops", "cpu", "example 1"};

static twite_status list_devices(const twite_setup *setup,
                                 void (*found)(void *, const twite_device *), void *context,
                                 twite_error *error) {
  (void)setup, (void)error;
  found(context, &device);
  return TWITE_OK;
}

static twite_status open_device(const twite_setup *setup, void **context, twite_device *chosen,
                                twite_error *error) {
  (void)setup, (void)context, (void)error;
  *chosen = device;
  return TWITE_OK;
}

static bool is_float_constant(const twite_value *value, size_t rank) {
  return value->type == TWITE_F32 && value->kind == TWITE_CONSTANT && value->rank == rank &&
         value->elements;
}

static const char *objection(const twite_operation *node) {
  if (strcmp(node->op, "MatMul") != 0) return "it is not a dense layer";
  if (twite_unknown_attribute(node, "flatten transpose_weights")) return "its form is unknown";
  const twite_value *data = node->inputs[0], *bias = twite_operand(node, 2);
  if (data->type != TWITE_F32 || data->kind != TWITE_COMPUTED) return "its data is not float32";
  if (!is_float_constant(node->inputs[1], 2) || (bias && !is_float_constant(bias, 1)))
    return "its weights are not float32 constants";
  return NULL;
}

static bool supports(void *context, const twite_operation *node, twite_error *why) {
  (void)context;
  const char *reason = objection(node);
  if (reason) snprintf(why->message, sizeof why->message, "%s", reason);
  return !reason;
}

static layer layer_of(const twite_operation *node) {
  const twite_value *data = node->inputs[0], *weights = node->inputs[1];
  const bool by_columns = twite_number(node, "transpose_weights", 0) != 0;
  const size_t depth = (size_t)weights->dims[by_columns];
  return (layer){data->id,
                 node->outputs[0]->id,
                 data->elements / depth,
                 depth,
                 weights->elements / depth,
                 weights->data,
                 twite_operand(node, 2) ? node->inputs[2]->data : NULL,
                 by_columns,
                 node->low,
                 node->high};
}

static void release(void *handle) {
  program *p = handle;
  for (size_t id = 0; p->buffers && id < p->value_count; id++) free(p->buffers[id]);
  free((void *)p->buffers);
  free(p->layers);
  free(p->bytes);
  free(p->ends);
  free(p);
}

static bool build(program *p, const twite_partition *part) {
  *p = (program){calloc(part->operation_count, sizeof(layer)),
                 part->operation_count,
                 part->value_count,
                 part->input_count,
                 part->output_count,
                 (float **)calloc(part->value_count, sizeof(float *)),
                 calloc(part->value_count, sizeof(size_t)),
                 calloc(part->input_count + part->output_count, sizeof(size_t))};
  if (!p->layers || !p->buffers || !p->bytes || !p->ends) return false;
  for (size_t i = 0; i < p->layer_count; i++) p->layers[i] = layer_of(part->operations[i]);
  for (size_t i = 0; i < p->input_count; i++) p->ends[i] = part->inputs[i]->id;
  for (size_t i = 0; i < p->output_count; i++) p->ends[p->input_count + i] = part->outputs[i]->id;
  for (size_t id = 0; id < p->value_count; id++) {
    if (part->values[id]->kind != TWITE_COMPUTED) continue;
    p->bytes[id] = part->values[id]->bytes;
    p->buffers[id] = malloc(p->bytes[id]);
    if (!p->buffers[id]) return false;
  }
  return true;
}

static twite_status compile(void *context, const twite_partition *part, const twite_cache *cache,
                            void **handle, twite_error *error) {
  (void)context, (void)cache; // Nothing here is slow enough to be worth keeping.
  *handle = malloc(sizeof(program));
  if (*handle && build(*handle, part)) return TWITE_OK;
  if (*handle) release(*handle);
  snprintf(error->message, sizeof error->message, "out of memory");
  return TWITE_NO_MEMORY;
}

static void run_layer(const layer *l, const float *in, float *out) {
  for (size_t row = 0; row < l->rows; row++) {
    for (size_t column = 0; column < l->columns; column++) {
      float sum = l->bias ? l->bias[column] : 0;
      for (size_t k = 0; k < l->depth; k++)
        sum += in[row * l->depth + k] *
               l->weights[l->by_columns ? column * l->depth + k : k * l->columns + column];
      out[row * l->columns + column] = sum < l->low ? l->low : sum > l->high ? l->high : sum;
    }
  }
}

static twite_status run(void *instance, const void *const *inputs, void *const *outputs,
                        twite_error *error) {
  (void)error;
  const program *p = instance;
  const size_t *id = p->ends;
  for (size_t i = 0; i < p->input_count; i++, id++)
    memcpy(p->buffers[*id], inputs[i], p->bytes[*id]);
  for (const layer *l = p->layers; l < p->layers + p->layer_count; l++)
    run_layer(l, p->buffers[l->in], p->buffers[l->out]);
  for (size_t i = 0; i < p->output_count; i++, id++)
    memcpy(outputs[i], p->buffers[*id], p->bytes[*id]);
  return TWITE_OK;
}

const twite_delegate *twite_delegate_entry(void) {
  // With these two flags a program can hold its own buffers, and needs no instances.
  static const twite_delegate table = {.size = sizeof table,
                                       .version = TWITE_DELEGATE_VERSION,
                                       .name = "example",
                                       .fixed_shapes = true,
                                       .one_at_a_time = true,
                                       .devices = list_devices,
                                       .open = open_device,
                                       .supports = supports,
                                       .compile = compile,
                                       .release = release,
                                       .run = run};
  return &table;
}
