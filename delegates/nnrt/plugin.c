// The delegate's table. NNRt is not safe from several threads, even for different models, so every
// entry takes one lock.
#include "delegates/common/subnormals.h"
#include "model.h"
#include "program.h"

#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static twite_status unlocked(twite_status status) {
  pthread_mutex_unlock(&lock);
  return status;
}

static twite_status devices(const twite_setup *setup,
                            void (*found)(void *context, const twite_device *device), void *context,
                            twite_error *error) {
  pthread_mutex_lock(&lock);
  return unlocked(nnrt_devices(setup, found, context, error));
}

static twite_status open_device(const twite_setup *setup, void **context, twite_device *description,
                                twite_error *error) {
  nnrt_device *device = calloc(1, sizeof *device);
  if (!device) return delegate_no_memory(error);
  pthread_mutex_lock(&lock);
  const twite_status status = unlocked(nnrt_open(setup, device, description, error));
  if (status)
    free(device);
  else
    *context = device;
  return status;
}

static bool supports(void *context, const twite_operation *operation, twite_error *why) {
  if (!delegate_may_flush(operation, why)) return false;
  pthread_mutex_lock(&lock);
  const bool is_supported = nnrt_supports(context, operation, why);
  pthread_mutex_unlock(&lock);
  return is_supported;
}

static twite_status compile(void *context, const twite_partition *partition,
                            const twite_cache *cache, void **program, twite_error *error) {
  nnrt_program *made = NULL;
  pthread_mutex_lock(&lock);
  const twite_status status = unlocked(nnrt_compile(context, partition, cache, &made, error));
  *program = made;
  return status;
}

static void release(void *program) {
  pthread_mutex_lock(&lock);
  nnrt_release(program);
  pthread_mutex_unlock(&lock);
}

static twite_status create(void *program, void **instance, twite_error *error) {
  nnrt_instance *made = NULL;
  pthread_mutex_lock(&lock);
  const twite_status status = unlocked(nnrt_create(program, &made, error));
  *instance = made;
  return status;
}

static void destroy(void *instance) {
  pthread_mutex_lock(&lock);
  nnrt_destroy(instance);
  pthread_mutex_unlock(&lock);
}

static twite_status run(void *instance, const void *const *inputs, void *const *outputs,
                        twite_error *error) {
  pthread_mutex_lock(&lock);
  return unlocked(nnrt_run(instance, inputs, outputs, error));
}

const twite_delegate *twite_delegate_entry(void) {
  static const twite_delegate table = {
      .size = sizeof table,
      .version = TWITE_DELEGATE_VERSION,
      .name = "nnrt",
      .options = "device library performance precision quantized scratch",
      .fixed_shapes = true,
      .devices = devices,
      .open = open_device,
      .close = free,
      .supports = supports,
      .compile = compile,
      .release = release,
      .create = create,
      .destroy = destroy,
      .run = run,
  };
  return &table;
}
