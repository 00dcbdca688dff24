// Compilations and their cache, executors and their buffers.
#include "stand_in.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct OH_NNCompilation {
  const OH_NNModel *model;
  size_t device, size;
  bool uses_float16;
  char folder[PATH_MAX], file[PATH_MAX];
  char *bytes; // Once it is built.
};

struct OH_NNExecutor {
  OH_NNModel *model;
  size_t device;
  char file[PATH_MAX];
};

struct NN_Tensor {
  NN_TensorDesc shape;
  size_t device;
  void *data;
};

OH_NNCompilation *OH_NNCompilation_ConstructForCache(void) {
  return allocate(1, sizeof(OH_NNCompilation));
}

OH_NNCompilation *OH_NNCompilation_Construct(const OH_NNModel *model) {
  if (!model || !model->is_finished) return broken(__func__, "a finished model"), NULL;
  OH_NNCompilation *it = OH_NNCompilation_ConstructForCache();
  it->model = model;
  return it;
}

OH_NN_ReturnCode OH_NNCompilation_SetDevice(OH_NNCompilation *it, size_t device) {
  RULE(it && !it->bytes && device_name(device));
  it->device = device;
  return OH_NN_SUCCESS;
}

OH_NN_ReturnCode OH_NNCompilation_SetCache(OH_NNCompilation *it, const char *folder,
                                           uint32_t version) {
  RULE(it && !it->bytes && folder && version != UINT32_MAX);
  (void)snprintf(it->folder, sizeof it->folder, "%s", folder);
  return OH_NN_SUCCESS;
}

OH_NN_ReturnCode OH_NNCompilation_SetPerformanceMode(OH_NNCompilation *it,
                                                     OH_NN_PerformanceMode mode) {
  RULE(it && !it->bytes && mode <= OH_NN_PERFORMANCE_EXTREME);
  return OH_NN_SUCCESS;
}

OH_NN_ReturnCode OH_NNCompilation_EnableFloat16(OH_NNCompilation *it, bool enables) {
  RULE(it && !it->bytes);
  it->uses_float16 = enables;
  return OH_NN_SUCCESS;
}

static void log_build(const OH_NNModel *model) {
  const char *path = getenv("NNRT_LOG");
  FILE *log = path ? fopen(path, "a") : NULL;
  if (!log) return;
  if (!model) (void)fputs("restored\n", log);
  for (uint32_t n = 0; model && n < model->node_count; n++)
    (void)fprintf(log, "%s%s\n", operation_of(model->nodes[n].type)->name,
                  activation_of(model, &model->nodes[n]) ? "+" : "");
  (void)fclose(log);
}

static OH_NN_ReturnCode restore(OH_NNCompilation *it) {
  struct stat facts;
  FILE *file = stat(it->file, &facts) == 0 ? fopen(it->file, "rb") : NULL;
  if (!file) return OH_NN_INVALID_FILE;
  it->bytes = allocate(1, (size_t)facts.st_size);
  it->size = fread(it->bytes, 1, (size_t)facts.st_size, file);
  (void)fclose(file);
  log_build(NULL);
  return OH_NN_SUCCESS;
}

// Each device has a folder of its own in the cache's.
static OH_NN_ReturnCode open_cache(OH_NNCompilation *it) {
  if (access(it->folder, W_OK)) return OH_NN_INVALID_PATH;
  (void)snprintf(it->file, sizeof it->file, "%.4000s/%zu", it->folder, it->device);
  (void)mkdir(it->file, 0700);
  (void)snprintf(it->file, sizeof it->file, "%.4000s/%zu/0.nncache", it->folder, it->device);
  return OH_NN_SUCCESS;
}

OH_NN_ReturnCode OH_NNCompilation_Build(OH_NNCompilation *it) {
  RULE(it && !it->bytes && it->device && (it->model || *it->folder));
  if (device_is_bare(it->device) && (*it->folder || it->uses_float16))
    return OH_NN_OPERATION_FORBIDDEN;
  if (*it->folder) TRY(open_cache(it));
  if (*it->folder && restore(it) == OH_NN_SUCCESS) return OH_NN_SUCCESS;
  if (!it->model) return OH_NN_INVALID_FILE;
  for (uint32_t n = 0; n < it->model->node_count; n++)
    if (!device_takes(it->device, it->model, &it->model->nodes[n])) return OH_NN_FAILED;
  log_build(it->model);
  it->bytes = model_bytes(it->model, &it->size);
  if (!*it->folder) return OH_NN_SUCCESS;
  FILE *file = fopen(it->file, "wb");
  if (!file) return OH_NN_FAILED;
  (void)fwrite(it->bytes, 1, it->size, file);
  return fclose(file) ? OH_NN_FAILED : OH_NN_SUCCESS;
}

void OH_NNCompilation_Destroy(OH_NNCompilation **it) {
  free((*it)->bytes);
  free(*it);
  *it = NULL;
}

OH_NNExecutor *OH_NNExecutor_Construct(OH_NNCompilation *from) {
  if (!from || !from->bytes) return broken(__func__, "a compilation that is built"), NULL;
  OH_NNExecutor *it = allocate(1, sizeof *it);
  it->model = model_from(from->bytes, from->size);
  it->device = from->device;
  memcpy(it->file, from->file, sizeof it->file);
  return it;
}

void OH_NNExecutor_Destroy(OH_NNExecutor **it) {
  OH_NNModel_Destroy(&(*it)->model);
  free(*it);
  *it = NULL;
}

static NN_TensorDesc *describe(const OH_NNModel *model, const uint32_t *list, size_t count,
                               size_t index) {
  if (index >= count) return broken(__func__, "an index in range"), NULL;
  return copy_of(&model->tensors[list[index]].shape, sizeof(NN_TensorDesc));
}

NN_TensorDesc *OH_NNExecutor_CreateInputTensorDesc(const OH_NNExecutor *it, size_t index) {
  return describe(it->model, it->model->inputs, it->model->input_count, index);
}

NN_TensorDesc *OH_NNExecutor_CreateOutputTensorDesc(const OH_NNExecutor *it, size_t index) {
  return describe(it->model, it->model->outputs, it->model->output_count, index);
}

NN_Tensor *OH_NNTensor_Create(size_t device, NN_TensorDesc *shape) {
  if (!device_name(device) || !shape) return broken(__func__, "a device and a description"), NULL;
  return copy_of(&(NN_Tensor){*shape, device, allocate(1, bytes_of(shape))}, sizeof(NN_Tensor));
}

void *OH_NNTensor_GetDataBuffer(const NN_Tensor *it) { return it->data; }

OH_NN_ReturnCode OH_NNTensor_GetSize(const NN_Tensor *it, size_t *size) {
  RULE(it && size);
  *size = bytes_of(&it->shape);
  return OH_NN_SUCCESS;
}

OH_NN_ReturnCode OH_NNTensor_Destroy(NN_Tensor **it) {
  RULE(it && *it);
  free((*it)->data);
  free(*it);
  *it = NULL;
  return OH_NN_SUCCESS;
}

static OH_NN_ReturnCode check_buffers(const OH_NNExecutor *it, const uint32_t *list,
                                      NN_Tensor **buffers, size_t count) {
  for (size_t i = 0; i < count; i++) {
    RULE(buffers[i] && buffers[i]->device == it->device);
    RULE(memcmp(&buffers[i]->shape, &it->model->tensors[list[i]].shape, sizeof(NN_TensorDesc)) ==
         0);
  }
  return OH_NN_SUCCESS;
}

OH_NN_ReturnCode OH_NNExecutor_RunSync(OH_NNExecutor *it, NN_Tensor **inputs, size_t input_count,
                                       NN_Tensor **outputs, size_t output_count) {
  static atomic_bool is_running;
  RULE(it && input_count == it->model->input_count && output_count == it->model->output_count);
  const OH_NNModel *model = it->model;
  TRY(check_buffers(it, model->inputs, inputs, input_count));
  TRY(check_buffers(it, model->outputs, outputs, output_count));
  // An idle model is unloaded, and loaded again from its cache.
  RULE(!*it->file || access(it->file, R_OK) == 0);
  RULE(!atomic_exchange(&is_running, true));
  void **values = allocate(model->tensor_count, sizeof *values);
  for (uint32_t i = 0; i < model->tensor_count; i++) values[i] = model->tensors[i].data;
  for (size_t i = 0; i < input_count; i++) values[model->inputs[i]] = inputs[i]->data;
  OH_NN_ReturnCode code = OH_NN_SUCCESS;
  for (const node *next = model->nodes; next < model->nodes + model->node_count; next++) {
    values[next->output] = allocate(1, bytes_of(&model->tensors[next->output].shape));
    if (!code) code = run_node(model, next, values);
  }
  for (size_t i = 0; i < output_count; i++)
    memcpy(outputs[i]->data, values[model->outputs[i]], bytes_of(&outputs[i]->shape));
  for (uint32_t n = 0; n < model->node_count; n++) free(values[model->nodes[n].output]);
  free((void *)values);
  is_running = false;
  return code;
}
