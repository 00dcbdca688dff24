// The table that both plug-ins export.
#include "delegates/common/options.h"
#include "lower.h"

#include <stdio.h>
#include <stdlib.h>

// Shapes are arguments, so one compiled program serves all of a model's partitions.
typedef struct context {
  const twite_setup *setup;
  gpu_target target;
  bool compiled;
} context;

typedef struct program {
  context *context;
  gpu_constants constants; // One array, filled by the first session to need each.
  size_t constant_count, input_count, output_count;
} program;

typedef struct instance {
  program *program;
  gpu_queue *queue;
  gpu_plan plan;
  gpu_traffic traffic;
  gpu_transfer transfers[];
} instance;

typedef struct census {
  size_t count, first_gpu;
} census;

static void count_device(void *state, const twite_device *device) {
  census *c = state;
  if (c->first_gpu == SIZE_MAX && strcmp(device->kind, "gpu") == 0) c->first_gpu = c->count;
  c->count++;
}

static twite_status choose_device(const twite_setup *setup, size_t *index, twite_error *error) {
  census c = {0, SIZE_MAX};
  DELEGATE_TRY(gpu_list_devices(setup, count_device, &c, error));
  if (c.count == 0)
    return delegate_fail(error, TWITE_UNSUPPORTED, "the library loads, but finds no device");
  *index = c.first_gpu == SIZE_MAX ? 0 : c.first_gpu;
  return delegate_number(setup, "device", c.count - 1, index, error);
}

enum { AUTOMATIC, DIRECT, TILED };

// Phones' GPUs do best with small groups that read through the cache. Mali's local memory is only
// a part of the global, and Adreno has few units.
static twite_status choose_variant(gpu_target *target, size_t kernels, twite_error *error) {
  enum { SMALL_GROUP = GPU_ATTENTION_THREADS, MANY_UNITS = 16 };
  const gpu_traits *traits = &target->traits;
  const bool is_large = traits->fast_local && traits->most_threads >= GPU_TILE_THREADS &&
                        (traits->units >= MANY_UNITS || strcmp(gpu_driver_name, "cuda") == 0);
  target->variant.tiled = kernels == AUTOMATIC ? is_large : kernels == TILED;
  target->variant.group = target->variant.tiled ? GPU_TILE_THREADS : SMALL_GROUP;
  if (traits->most_threads >= target->variant.group) return TWITE_OK;
  return delegate_fail(error, TWITE_UNSUPPORTED,
                       "the kernels need groups of %d threads, and the device allows %d",
                       target->variant.group, traits->most_threads);
}

static twite_status start(context *c, twite_device *device, twite_error *error) {
  static const char *const precisions[] = {"f32", "f16", NULL};
  static const char *const kinds[] = {"auto", "direct", "tiled", NULL};
  size_t half, kernels, index;
  DELEGATE_TRY(delegate_choice(c->setup, "precision", precisions, &half, error));
  DELEGATE_TRY(delegate_choice(c->setup, "kernels", kinds, &kernels, error));
  DELEGATE_TRY(choose_device(c->setup, &index, error));
  DELEGATE_TRY(gpu_open(c->setup, index, &c->target.device, device, &c->target.traits, error));
  if (c->target.traits.units < 1) c->target.traits.units = 1;
  c->target.variant.half = half;
  DELEGATE_TRY(choose_variant(&c->target, kernels, error));
  const size_t used = strlen(device->driver);
  snprintf(device->driver + used, sizeof device->driver - used, ", kernels %.8s",
           gpu_source_digest());
  return TWITE_OK;
}

static void close_device(void *state) {
  context *c = state;
  gpu_close(c->target.device);
  free(c);
}

static twite_status open_device(const twite_setup *setup, void **state, twite_device *device,
                                twite_error *error) {
  context *c = calloc(1, sizeof *c);
  if (!c) return delegate_no_memory(error);
  c->setup = setup;
  const twite_status status = start(c, device, error);
  if (status == TWITE_OK)
    *state = c;
  else
    close_device(c);
  return status;
}

static bool supports(void *state, const twite_operation *operation, twite_error *why) {
  (void)state;
  return gpu_supports(operation, why);
}

static twite_status build_kernels(context *c, const twite_cache *cache, twite_error *error) {
  if (cache->bytes) return gpu_load(c->target.device, cache->bytes, cache->size, error);
  char *source = gpu_source(&c->target.variant);
  if (!source) return delegate_no_memory(error);
  const twite_status status = gpu_build(c->target.device, source, error);
  free(source);
  return status;
}

static twite_status compile(void *state, const twite_partition *partition, const twite_cache *cache,
                            void **result, twite_error *error) {
  context *c = state;
  if (!c->compiled) DELEGATE_TRY(build_kernels(c, cache, error));
  c->compiled = true;
  twite_error unsaved;
  if (cache->store && !cache->bytes && gpu_store(c->target.device, cache, &unsaved))
    delegate_log(c->setup, TWITE_LOG_WARNING, "the kernels are not cached: %s", unsaved.message);

  const size_t count = partition->value_count + partition->operation_count;
  program *p = malloc(sizeof *p);
  gpu_memory *memory = calloc(count, sizeof *memory);
  if (!p || !memory) {
    free(p);
    free(memory);
    return delegate_no_memory(error);
  }
  *p = (program){c,
                 {memory, memory + partition->value_count},
                 count,
                 partition->input_count,
                 partition->output_count};
  *result = p;
  return TWITE_OK;
}

static void release(void *state) {
  program *p = state;
  for (size_t i = 0; i < p->constant_count; i++)
    gpu_free(p->context->target.device, p->constants.by_value[i]);
  free(p->constants.by_value);
  free(p);
}

static void destroy(void *state) {
  instance *self = state;
  gpu_queue_free(self->queue);
  gpu_plan_free(&self->plan);
  free(self);
}

static twite_status create(void *state, void **result, twite_error *error) {
  program *p = state;
  const size_t transfers = p->input_count + p->output_count;
  instance *self = calloc(1, sizeof *self + transfers * sizeof *self->transfers);
  if (!self) return delegate_no_memory(error);
  self->program = p;
  self->traffic = (gpu_traffic){p->input_count, p->output_count, self->transfers,
                                self->transfers + p->input_count};
  const twite_status status = gpu_queue_create(p->context->target.device, &self->queue, error);
  if (status == TWITE_OK)
    *result = self;
  else
    destroy(self);
  return status;
}

static twite_status resize(void *state, const twite_partition *partition, twite_error *error) {
  instance *self = state;
  gpu_plan_free(&self->plan);
  self->plan = (gpu_plan){&self->program->context->target, error};
  return gpu_lower_partition(&self->plan, self->queue, &self->program->constants, partition,
                             &self->traffic);
}

static twite_status run(void *state, const void *const *inputs, void *const *outputs,
                        twite_error *error) {
  instance *self = state;
  return gpu_run(self->queue, &self->traffic, inputs, outputs, error);
}

const twite_delegate *twite_delegate_entry(void) {
  static const twite_delegate delegate = {.size = sizeof delegate,
                                          .version = TWITE_DELEGATE_VERSION,
                                          .name = gpu_driver_name,
                                          .options = gpu_driver_options,
                                          .devices = gpu_list_devices,
                                          .open = open_device,
                                          .close = close_device,
                                          .supports = supports,
                                          .compile = compile,
                                          .release = release,
                                          .create = create,
                                          .destroy = destroy,
                                          .resize = resize,
                                          .run = run};
  return &delegate;
}
