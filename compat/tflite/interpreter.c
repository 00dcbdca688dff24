// The interpreter, whose calls act on the first subgraph.
#include "objects.h"

#include <stdlib.h>

static TfLiteStatus start(TfLiteInterpreter *it) {
  const reporter to = it->options.reporter;
  if (it->options.unmet)
    return tflite_fail(to, "Twite cannot use TensorFlow Lite's %s; twite/extend.h has its own",
                       it->options.unmet);
  const twite_session_options options = {
      .size = sizeof options, .threads = it->options.threads > 1 ? (size_t)it->options.threads : 1};
  twite_error error;
  if (tflite_status(to, twite_session_create(it->model->model, &options, &it->session, &error),
                    &error))
    return kTfLiteError;
  return tflite_subgraph(it, 0, 0) ? kTfLiteOk : kTfLiteError;
}

TfLiteInterpreter *TfLiteInterpreterCreate(const TfLiteModel *model,
                                           const TfLiteInterpreterOptions *options) {
  TfLiteInterpreter *it = model ? malloc(sizeof *it) : NULL;
  if (!it) return NULL;
  *it = (TfLiteInterpreter){.model = (TfLiteModel *)model};
  if (options) it->options = *options;
  it->model->owners++;
  if (start(it) == kTfLiteOk) return it;
  TfLiteInterpreterDelete(it);
  return NULL;
}

void TfLiteInterpreterDelete(TfLiteInterpreter *it) {
  if (!it) return;
  for (subgraph *graph = it->main; graph; graph = graph->next)
    for (size_t i = 0; i < graph->tensor_count; i++) os_free_aligned(graph->buffers[i].bytes);
  tflite_free_allocations(it);
  twite_session_free(it->session);
  twite_model_free(it->any_rank);
  TfLiteModelDelete(it->model);
  free(it);
}

static int32_t listed(const TfLiteIntArray *list, int32_t index) {
  return index >= 0 && index < list->size ? list->data[index] : -1;
}

int32_t TfLiteInterpreterGetInputTensorCount(const TfLiteInterpreter *it) {
  return it->main->inputs->size;
}

int32_t TfLiteInterpreterGetOutputTensorCount(const TfLiteInterpreter *it) {
  return it->main->outputs->size;
}

const int *TfLiteInterpreterInputTensorIndices(const TfLiteInterpreter *it) {
  return it->main->inputs->data;
}

const int *TfLiteInterpreterOutputTensorIndices(const TfLiteInterpreter *it) {
  return it->main->outputs->data;
}

int32_t TfLiteInterpreterGetInputTensorIndex(const TfLiteInterpreter *it, int32_t index) {
  return listed(it->main->inputs, index);
}

int32_t TfLiteInterpreterGetOutputTensorIndex(const TfLiteInterpreter *it, int32_t index) {
  return listed(it->main->outputs, index);
}

TfLiteTensor *TfLiteInterpreterGetTensor(const TfLiteInterpreter *it, int index) {
  if ((size_t)index >= it->main->tensor_count) return NULL;
  // After a failure the tensor is still described, and has no data.
  (void)tflite_fetch_constant((TfLiteInterpreter *)it, (size_t)index);
  return &it->main->tensors[index];
}

TfLiteTensor *TfLiteInterpreterGetInputTensor(const TfLiteInterpreter *it, int32_t index) {
  return TfLiteInterpreterGetTensor(it, listed(it->main->inputs, index));
}

const TfLiteTensor *TfLiteInterpreterGetOutputTensor(const TfLiteInterpreter *it, int32_t index) {
  return TfLiteInterpreterGetTensor(it, listed(it->main->outputs, index));
}

TfLiteStatus TfLiteInterpreterResizeInputTensor(TfLiteInterpreter *it, int32_t index,
                                                const int *dims, int32_t rank) {
  return tflite_resize(it->main, index, dims, rank, false);
}

TfLiteStatus TfLiteInterpreterAllocateTensors(TfLiteInterpreter *it) {
  return tflite_allocate(it->main);
}

TfLiteStatus TfLiteInterpreterInvoke(TfLiteInterpreter *it) { return tflite_invoke(it->main); }

TfLiteStatus TfLiteInterpreterCancel(const TfLiteInterpreter *it) {
  if (!it->options.can_cancel) return kTfLiteError;
  twite_session_cancel(it->session);
  return kTfLiteOk;
}

TfLiteStatus TfLiteInterpreterResetVariableTensors(TfLiteInterpreter *it) {
  twite_error error;
  return tflite_status(it->options.reporter, twite_session_reset(it->session, &error), &error);
}
