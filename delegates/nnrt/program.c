#include "program.h"

#include "folder.h"
#include "model.h"

#include <stdlib.h>

enum { CACHE_VERSION = 1 }; // Twite's own key tells compilations apart.

struct nnrt_program {
  const nnrt_device *device;
  OH_NNCompilation *compilation;
  char *folder;
  size_t input_count, count;
  size_t bytes[]; // Of the inputs, then the outputs.
};

struct nnrt_instance {
  const nnrt_program *program;
  OH_NNExecutor *executor;
  NN_Tensor *tensors[];
};

// From the folder if there is no model. Options are refused only by the build.
static twite_status compile(nnrt_program *it, const OH_NNModel *model, twite_error *error) {
  const nnrt_device *device = it->device;
  if (it->compilation) device->api.OH_NNCompilation_Destroy(&it->compilation);
  OH_NNCompilation *made = it->compilation = model
                                                 ? device->api.OH_NNCompilation_Construct(model)
                                                 : device->api.OH_NNCompilation_ConstructForCache();
  if (!made) return delegate_fail(error, TWITE_SYSTEM, "NNRt could not start a compilation");
  DELEGATE_TRY(NNRT_CALL(device, error, OH_NNCompilation_SetDevice, made, device->id));
  if (it->folder)
    DELEGATE_TRY(
        NNRT_CALL(device, error, OH_NNCompilation_SetCache, made, it->folder, CACHE_VERSION));
  DELEGATE_TRY(
      NNRT_CALL(device, error, OH_NNCompilation_SetPerformanceMode, made, device->performance));
  DELEGATE_TRY(
      NNRT_CALL(device, error, OH_NNCompilation_EnableFloat16, made, device->uses_float16));
  return NNRT_CALL(device, error, OH_NNCompilation_Build, made);
}

static twite_status restore(nnrt_program *it, const twite_cache *cache, twite_error *error) {
  DELEGATE_TRY(nnrt_folder_create(it->device->setup, &it->folder, error));
  DELEGATE_TRY(nnrt_folder_unpack(it->folder, cache, error));
  return compile(it, NULL, error);
}

// A device or a disk that cannot cache still runs the model.
static twite_status compile_and_keep(nnrt_program *it, const OH_NNModel *model,
                                     const twite_cache *cache, twite_error *error) {
  const twite_setup *setup = it->device->setup;
  twite_error trouble = {0};
  if (!cache->store) return compile(it, model, error);
  if (nnrt_folder_create(setup, &it->folder, &trouble) || compile(it, model, &trouble)) {
    if (it->compilation) it->device->api.OH_NNCompilation_Destroy(&it->compilation);
    nnrt_folder_remove(it->folder);
    it->folder = NULL;
    DELEGATE_TRY(compile(it, model, error));
  } else if (!nnrt_folder_pack(it->folder, cache, &trouble)) {
    return TWITE_OK;
  }
  delegate_log(setup, TWITE_LOG_WARNING, "the compilation is not cached: %s", trouble.message);
  return TWITE_OK;
}

static twite_status compile_afresh(nnrt_program *it, const twite_partition *partition,
                                   const twite_cache *cache, twite_error *error) {
  OH_NNModel *model;
  DELEGATE_TRY(nnrt_build(it->device, partition, &model, error));
  const twite_status status = compile_and_keep(it, model, cache, error);
  it->device->api.OH_NNModel_Destroy(&model);
  return status;
}

twite_status nnrt_compile(const nnrt_device *device, const twite_partition *partition,
                          const twite_cache *cache, nnrt_program **program, twite_error *error) {
  const size_t inputs = partition->input_count, count = inputs + partition->output_count;
  nnrt_program *it = malloc(sizeof *it + count * sizeof *it->bytes);
  if (!it) return delegate_no_memory(error);
  *it = (nnrt_program){device, .input_count = inputs, .count = count};
  for (size_t i = 0; i < count; i++)
    it->bytes[i] = (i < inputs ? partition->inputs[i] : partition->outputs[i - inputs])->bytes;
  const twite_status status =
      cache->bytes ? restore(it, cache, error) : compile_afresh(it, partition, cache, error);
  if (status)
    nnrt_release(it);
  else
    *program = it;
  return status;
}

void nnrt_release(nnrt_program *program) {
  if (program->compilation) program->device->api.OH_NNCompilation_Destroy(&program->compilation);
  nnrt_folder_remove(program->folder);
  free(program);
}

static twite_status add_buffer(nnrt_instance *it, size_t index, twite_error *error) {
  const nnrt_device *device = it->program->device;
  const size_t inputs = it->program->input_count;
  NN_TensorDesc *description =
      index < inputs
          ? device->api.OH_NNExecutor_CreateInputTensorDesc(it->executor, index)
          : device->api.OH_NNExecutor_CreateOutputTensorDesc(it->executor, index - inputs);
  if (description) {
    it->tensors[index] = device->api.OH_NNTensor_Create(device->id, description);
    device->api.OH_NNTensorDesc_Destroy(&description);
  }
  size_t size = 0;
  if (it->tensors[index] && device->api.OH_NNTensor_GetDataBuffer(it->tensors[index]))
    DELEGATE_TRY(NNRT_CALL(device, error, OH_NNTensor_GetSize, it->tensors[index], &size));
  if (size >= it->program->bytes[index]) return TWITE_OK;
  return delegate_fail(error, TWITE_NO_MEMORY, "the device gave no buffer of %zu bytes",
                       it->program->bytes[index]);
}

twite_status nnrt_create(const nnrt_program *program, nnrt_instance **instance,
                         twite_error *error) {
  nnrt_instance *it = calloc(1, sizeof *it + program->count * sizeof(NN_Tensor *));
  if (!it) return delegate_no_memory(error);
  it->program = program;
  it->executor = program->device->api.OH_NNExecutor_Construct(program->compilation);
  twite_status status =
      it->executor ? TWITE_OK : delegate_fail(error, TWITE_SYSTEM, "NNRt gave no executor");
  for (size_t i = 0; !status && i < program->count; i++) status = add_buffer(it, i, error);
  if (status)
    nnrt_destroy(it);
  else
    *instance = it;
  return status;
}

twite_status nnrt_run(nnrt_instance *instance, const void *const *inputs, void *const *outputs,
                      twite_error *error) {
  const nnrt_program *program = instance->program;
  const nnrt_device *device = program->device;
  const size_t first = program->input_count;
  NN_Tensor **tensors = instance->tensors;
  for (size_t i = 0; i < first; i++)
    memcpy(device->api.OH_NNTensor_GetDataBuffer(tensors[i]), inputs[i], program->bytes[i]);
  DELEGATE_TRY(NNRT_CALL(device, error, OH_NNExecutor_RunSync, instance->executor, tensors, first,
                         tensors + first, program->count - first));
  for (size_t i = first; i < program->count; i++)
    memcpy(outputs[i - first], device->api.OH_NNTensor_GetDataBuffer(tensors[i]),
           program->bytes[i]);
  return TWITE_OK;
}

void nnrt_destroy(nnrt_instance *instance) {
  const nnrt_api *api = &instance->program->device->api;
  for (size_t i = 0; i < instance->program->count; i++)
    if (instance->tensors[i]) api->OH_NNTensor_Destroy(&instance->tensors[i]);
  if (instance->executor) api->OH_NNExecutor_Destroy(&instance->executor);
  free(instance);
}
