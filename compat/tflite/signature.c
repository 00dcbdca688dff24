// Signature runners. Signatures come in the file's order, and their inputs and outputs by name.
#include "objects.h"

#include <stdlib.h>
#include <string.h>

typedef struct alias {
  const char *name;
  int32_t tensor;
} alias;

typedef struct aliases {
  alias *items;
  size_t count;
} aliases;

struct TfLiteSignatureRunner {
  subgraph *graph;
  aliases inputs, outputs;
};

static const twite_tflite_signature *signature_at(const TfLiteInterpreter *it, int32_t index) {
  return twite_model_tflite_signature(it->model->model, (size_t)index);
}

int32_t TfLiteInterpreterGetSignatureCount(const TfLiteInterpreter *it) {
  int32_t count = 0;
  while (signature_at(it, count)) count++;
  return count;
}

const char *TfLiteInterpreterGetSignatureKey(const TfLiteInterpreter *it, int32_t index) {
  return signature_at(it, index) ? signature_at(it, index)->key : NULL;
}

// The first of that key, or null.
static const twite_tflite_signature *find_signature(const TfLiteInterpreter *it, const char *key) {
  const twite_tflite_signature *signature;
  for (int32_t i = 0; (signature = signature_at(it, i)); i++)
    if (strcmp(signature->key, key) == 0) break;
  return signature;
}

static int by_name(const void *a, const void *b) {
  return strcmp(((const alias *)a)->name, ((const alias *)b)->name);
}

// Without a signature, the tensors answer to their own names, in their own order.
static bool list_aliases(const subgraph *graph, const twite_tflite_signature *signature,
                         bool outputs, aliases *to) {
  const TfLiteIntArray *own = outputs ? graph->outputs : graph->inputs;
  twite_tflite_ints tensors = {.items = own->data, .count = (size_t)own->size};
  const char *const *names = NULL;
  if (signature) {
    tensors = outputs ? signature->outputs : signature->inputs;
    names = outputs ? signature->output_names : signature->input_names;
  }
  to->count = tensors.count;
  to->items = calloc(to->count + 1, sizeof *to->items);
  if (!to->items) return false;
  for (size_t i = 0; i < to->count; i++)
    to->items[i] = (alias){.name = names ? names[i] : graph->tensors[tensors.items[i]].name,
                           .tensor = tensors.items[i]};
  if (signature) qsort(to->items, to->count, sizeof *to->items, by_name);
  return true;
}

// A null key means the first subgraph, under its signature's names if it has one.
TfLiteSignatureRunner *TfLiteInterpreterGetSignatureRunner(const TfLiteInterpreter *it,
                                                           const char *key) {
  const char *first = twite_model_signature_name(it->model->model, 0);
  if (!key && *first) key = first;
  const twite_tflite_signature *signature = key ? find_signature(it, key) : NULL;
  size_t number = 0;
  if (key && (!signature || twite_model_find_signature(it->model->model, key, &number, NULL)))
    return NULL;
  subgraph *graph =
      tflite_subgraph((TfLiteInterpreter *)it, signature ? signature->subgraph : 0, number);
  TfLiteSignatureRunner *runner = graph ? calloc(1, sizeof *runner) : NULL;
  if (!runner) return NULL;
  runner->graph = graph;
  if (list_aliases(graph, signature, false, &runner->inputs) &&
      list_aliases(graph, signature, true, &runner->outputs))
    return runner;
  TfLiteSignatureRunnerDelete(runner);
  return NULL;
}

void TfLiteSignatureRunnerDelete(TfLiteSignatureRunner *runner) {
  if (!runner) return;
  free(runner->inputs.items);
  free(runner->outputs.items);
  free(runner);
}

static const char *name_at(aliases list, int32_t index) {
  return (size_t)index < list.count ? list.items[index].name : NULL;
}

static TfLiteTensor *find(const subgraph *graph, aliases list, const char *what, const char *name) {
  for (size_t i = 0; i < list.count; i++)
    if (strcmp(list.items[i].name, name) == 0 && (size_t)list.items[i].tensor < graph->tensor_count)
      return &graph->tensors[list.items[i].tensor];
  tflite_fail(graph->owner->options.reporter, "the signature has no %s \"%.200s\"", what, name);
  return NULL;
}

size_t TfLiteSignatureRunnerGetInputCount(const TfLiteSignatureRunner *runner) {
  return runner->inputs.count;
}

size_t TfLiteSignatureRunnerGetOutputCount(const TfLiteSignatureRunner *runner) {
  return runner->outputs.count;
}

const char *TfLiteSignatureRunnerGetInputName(const TfLiteSignatureRunner *runner, int32_t index) {
  return name_at(runner->inputs, index);
}

const char *TfLiteSignatureRunnerGetOutputName(const TfLiteSignatureRunner *runner, int32_t index) {
  return name_at(runner->outputs, index);
}

TfLiteTensor *TfLiteSignatureRunnerGetInputTensor(TfLiteSignatureRunner *runner, const char *name) {
  return find(runner->graph, runner->inputs, "input", name);
}

const TfLiteTensor *TfLiteSignatureRunnerGetOutputTensor(const TfLiteSignatureRunner *runner,
                                                         const char *name) {
  return find(runner->graph, runner->outputs, "output", name);
}

TfLiteStatus TfLiteSignatureRunnerResizeInputTensor(TfLiteSignatureRunner *runner, const char *name,
                                                    const int *dims, int32_t rank) {
  subgraph *graph = runner->graph;
  const TfLiteTensor *tensor = TfLiteSignatureRunnerGetInputTensor(runner, name);
  if (!tensor) return kTfLiteError;
  int32_t input = 0;
  while (input < graph->inputs->size && graph->inputs->data[input] != tensor - graph->tensors)
    input++;
  return tflite_resize(graph, input, dims, rank, true);
}

TfLiteStatus TfLiteSignatureRunnerAllocateTensors(TfLiteSignatureRunner *runner) {
  return tflite_allocate(runner->graph);
}

TfLiteStatus TfLiteSignatureRunnerInvoke(TfLiteSignatureRunner *runner) {
  return tflite_invoke(runner->graph);
}

TfLiteStatus TfLiteSignatureRunnerCancel(TfLiteSignatureRunner *runner) {
  return TfLiteInterpreterCancel(runner->graph->owner);
}
