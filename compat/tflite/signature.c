// Signature runners. Signatures come in the file's order, and their inputs and outputs by name.
#include "objects.h"

#include <stdlib.h>
#include <string.h>

enum { ALIAS_NAME, ALIAS_TENSOR };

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

static tw_fb_vector signatures(const TfLiteInterpreter *it) {
  return tw_fb_list(tw_fb_root((tw_fb *)&it->file), MODEL_SIGNATURES, 4);
}

int32_t TfLiteInterpreterGetSignatureCount(const TfLiteInterpreter *it) {
  return (int32_t)signatures(it).count;
}

const char *TfLiteInterpreterGetSignatureKey(const TfLiteInterpreter *it, int32_t index) {
  if ((size_t)index >= signatures(it).count) return NULL;
  return tw_fb_text(tw_fb_table_at(signatures(it), (size_t)index), SIGNATURE_KEY);
}

static int by_name(const void *a, const void *b) {
  return strcmp(((const alias *)a)->name, ((const alias *)b)->name);
}

// Without a signature's table, the tensors answer to their own names, in their own order.
static bool read_aliases(const subgraph *graph, tw_fb_table table, bool outputs, aliases *to) {
  const TfLiteIntArray *own = outputs ? graph->outputs : graph->inputs;
  const tw_fb_vector listed = tw_fb_list(table, outputs ? SIGNATURE_OUTPUTS : SIGNATURE_INPUTS, 4);
  to->count = table.position ? listed.count : (size_t)own->size;
  to->items = calloc(to->count + 1, sizeof *to->items);
  if (!to->items) return false;
  for (size_t i = 0; i < to->count; i++) {
    const tw_fb_table entry = table.position ? tw_fb_table_at(listed, i) : table;
    to->items[i] = table.position
                       ? (alias){tw_fb_text(entry, ALIAS_NAME), tw_fb_i32(entry, ALIAS_TENSOR, 0)}
                       : (alias){graph->tensors[own->data[i]].name, own->data[i]};
  }
  if (table.position) qsort(to->items, to->count, sizeof *to->items, by_name);
  return true;
}

// A null key means the first subgraph, under its signature's names if it has one.
TfLiteSignatureRunner *TfLiteInterpreterGetSignatureRunner(const TfLiteInterpreter *it,
                                                           const char *key) {
  const char *first = twite_model_signature_name(it->model->model, 0);
  if (!key && *first) key = first;
  tw_fb_table table = {.file = (tw_fb *)&it->file};
  for (int32_t i = TfLiteInterpreterGetSignatureCount(it); key && i-- > 0;)
    if (strcmp(TfLiteInterpreterGetSignatureKey(it, i), key) == 0)
      table = tw_fb_table_at(signatures(it), (size_t)i);
  size_t signature = 0;
  if (key &&
      (!table.position || twite_model_find_signature(it->model->model, key, &signature, NULL)))
    return NULL;
  subgraph *graph =
      tflite_subgraph((TfLiteInterpreter *)it, tw_fb_i32(table, SIGNATURE_SUBGRAPH, 0), signature);
  TfLiteSignatureRunner *runner = graph ? calloc(1, sizeof *runner) : NULL;
  if (!runner) return NULL;
  runner->graph = graph;
  if (read_aliases(graph, table, false, &runner->inputs) &&
      read_aliases(graph, table, true, &runner->outputs))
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
