// The table that both plug-ins export.
#include "delegates/common/options.h"
#include "delegates/common/subnormals.h"
#include "lower.h"

#include <stdio.h>
#include <stdlib.h>

// Shapes are arguments, so one compiled program serves all of a model's partitions.
typedef struct context {
  const twite_setup *setup;
  gpu_target target;
  size_t kernels; // The option.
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
static twite_status choose_variant(context *c, size_t most_threads, twite_error *error) {
  enum { SMALL_GROUP = 64, MANY_UNITS = 16 };
  const gpu_traits *traits = &c->target.traits;
  gpu_variant *variant = &c->target.variant;
  if (c->kernels == TILED && most_threads < GPU_TILE_THREADS)
    return delegate_fail(error, TWITE_UNSUPPORTED,
                         "the tiled kernels need groups of %d threads, and the device allows %zu",
                         GPU_TILE_THREADS, most_threads);
  const bool is_large = traits->fast_local && most_threads >= GPU_TILE_THREADS &&
                        (traits->units >= MANY_UNITS || strcmp(gpu_driver_name, "cuda") == 0);
  variant->tiled = c->kernels == AUTOMATIC ? is_large : c->kernels == TILED;
  variant->matrix_units = variant->tiled && variant->half && traits->has_matrix_units;
  variant->group = variant->tiled ? GPU_TILE_THREADS : SMALL_GROUP;
  while ((size_t)variant->group > most_threads) variant->group /= 2;
  return variant->group ? TWITE_OK
                        : delegate_fail(error, TWITE_UNSUPPORTED, "the device can run no thread");
}

static twite_status start(context *c, twite_device *device, twite_error *error) {
  static const char *const precisions[] = {"f32", "f16", NULL};
  static const char *const kinds[] = {"auto", "direct", "tiled", NULL};
  size_t half, index;
  DELEGATE_TRY(delegate_choice(c->setup, "precision", precisions, &half, error));
  DELEGATE_TRY(delegate_choice(c->setup, "kernels", kinds, &c->kernels, error));
  DELEGATE_TRY(choose_device(c->setup, &index, error));
  DELEGATE_TRY(gpu_open(c->setup, index, &c->target.device, device, &c->target.traits, error));
  if (c->target.traits.units < 1) c->target.traits.units = 1;
  c->target.variant.half = half;
  DELEGATE_TRY(choose_variant(c, (size_t)c->target.traits.most_threads, error));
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
  const gpu_target *target = &((const context *)state)->target;
  const bool keeps_subnormals = target->traits.keeps_subnormals && !target->variant.half;
  return gpu_supports(operation, why) && (keeps_subnormals || delegate_may_flush(operation, why));
}

// The size of a group that all the compiled kernels can have, or SIZE_MAX if theirs fit as they
// are.
static twite_status find_limit(const context *c, size_t *limit, twite_error *error) {
  const gpu_variant *variant = &c->target.variant;
  *limit = SIZE_MAX;
  for (gpu_kernel kernel = 0; kernel < GPU_KERNEL_COUNT; kernel++) {
    if (!gpu_variant_has(variant, kernel)) continue;
    size_t most;
    DELEGATE_TRY(gpu_most_threads(c->target.device, kernel, &most, error));
    if (most < gpu_variant_threads(variant, kernel) && most < *limit) *limit = most;
  }
  return TWITE_OK;
}

// The size of the groups is compiled in, and only a compiled kernel can tell whether it fits.
static twite_status build_kernels(context *c, twite_error *error) {
  for (;;) {
    char *source = gpu_source(&c->target.variant);
    if (!source) return delegate_no_memory(error);
    const twite_status status = gpu_build(c->target.device, source, error);
    free(source);
    DELEGATE_TRY(status);
    size_t limit;
    DELEGATE_TRY(find_limit(c, &limit, error));
    if (limit == SIZE_MAX) return TWITE_OK;
    delegate_log(c->setup, TWITE_LOG_NOTE, "a kernel allows only %zu threads in a group", limit);
    DELEGATE_TRY(choose_variant(c, limit, error));
  }
}

// The cache holds the driver's binary, and then the size of the groups that it was compiled for.
static twite_status store_kernels(const context *c, const twite_cache *cache, twite_error *error) {
  const int *group = &c->target.variant.group;
  void *binary;
  size_t size = 0;
  const twite_status status = gpu_save(c->target.device, &binary, &size, error);
  char *bytes = status ? NULL : realloc(binary, size + sizeof *group);
  if (!bytes) {
    free(binary);
    return status ? status : delegate_no_memory(error);
  }
  memcpy(bytes + size, group, sizeof *group);
  cache->store(cache, bytes, size + sizeof *group);
  free(bytes);
  return TWITE_OK;
}

static twite_status load_kernels(context *c, const twite_cache *cache, twite_error *error) {
  int group;
  if (cache->size <= sizeof group)
    return delegate_fail(error, TWITE_INVALID, "the cached kernels are cut short");
  const size_t size = cache->size - sizeof group;
  memcpy(&group, (const char *)cache->bytes + size, sizeof group);
  DELEGATE_TRY(gpu_load(c->target.device, cache->bytes, size, error));
  return choose_variant(c, (size_t)group, error);
}

static twite_status compile(void *state, const twite_partition *partition, const twite_cache *cache,
                            void **result, twite_error *error) {
  context *c = state;
  if (!c->compiled)
    DELEGATE_TRY(cache->bytes ? load_kernels(c, cache, error) : build_kernels(c, error));
  c->compiled = true;
  twite_error unsaved;
  if (cache->store && !cache->bytes && store_kernels(c, cache, &unsaved))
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
