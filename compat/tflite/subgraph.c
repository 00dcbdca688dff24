// Resizes, plans and runs one entry point, and keeps its TfLiteTensors in step with the session.
#include "objects.h"

#include <limits.h>
#include <string.h>

static twite_status show_shape(TfLiteTensor *shown, const twite_tensor *tensor,
                               twite_error *error) {
  shown->allocation_type = kTfLiteArenaRw;
  shown->bytes = twite_tensor_bytes(tensor);
  shown->data = NULL;
  shown->dims->size = (int)twite_tensor_rank(tensor);
  for (int axis = 0; axis < shown->dims->size; axis++) {
    if (twite_tensor_dims(tensor)[axis] > INT_MAX)
      return FAIL(TWITE_LIMIT, "an extent of \"%.200s\" is too large for an int", shown->name);
    shown->dims->data[axis] = (int)twite_tensor_dims(tensor)[axis];
  }
  return TWITE_OK;
}

// The core has checked the numbers of an entry point's inputs and outputs.
static twite_status start(subgraph *graph, twite_error *error) {
  const twite_model *model = graph->owner->model->model;
  const size_t inputs = twite_model_input_count(model, graph->signature);
  const size_t outputs = twite_model_output_count(model, graph->signature);
  TRY(tflite_describe_tensors(graph, error));
  for (size_t i = 0; i < outputs; i++)
    TRY(show_shape(&graph->tensors[graph->outputs->data[i]],
                   twite_model_output(model, graph->signature, i), error));
  for (size_t i = 0; i < inputs; i++)
    TRY(show_shape(&graph->tensors[graph->inputs->data[i]],
                   twite_model_input(model, graph->signature, i), error));
  return TWITE_OK;
}

subgraph *tflite_subgraph(TfLiteInterpreter *it, size_t index, size_t signature) {
  subgraph **place = &it->main;
  for (; *place; place = &(*place)->next)
    if ((*place)->index == index) return *place;
  subgraph *graph = tflite_allocate_zeros(it, 1, sizeof *graph);
  if (!graph) {
    tflite_fail(it->options.reporter, "out of memory");
    return NULL;
  }
  *graph = (subgraph){.owner = it, .index = index, .signature = signature};
  twite_error error;
  return tflite_status(it->options.reporter, start(graph, &error), &error) ? NULL
                                                                           : (*place = graph);
}

static bool keeps_fixed_dims(const TfLiteTensor *tensor, const int *dims, int32_t rank) {
  const TfLiteIntArray *declared =
      tensor->dims_signature->size ? tensor->dims_signature : tensor->dims;
  for (int axis = 0; rank == declared->size && axis < rank; axis++)
    if (declared->data[axis] != -1 && declared->data[axis] != dims[axis]) return false;
  return rank == declared->size;
}

static twite_status copy_state(TfLiteInterpreter *it, twite_session *to, twite_error *error) {
  const twite_tensor *from;
  for (size_t i = 0; (from = twite_session_variable(it->session, i)); i++)
    if (twite_tensor_data(from))
      TRY(twite_session_set_variable(to, i, twite_tensor_dims(from), twite_tensor_rank(from),
                                     twite_tensor_data(from), twite_tensor_bytes(from), error));
  for (const subgraph *graph = it->main; graph; graph = graph->next) {
    TRY(twite_session_select(it->session, graph->signature, error));
    TRY(twite_session_select(to, graph->signature, error));
    for (size_t i = 0; (from = twite_session_input(it->session, i)); i++) {
      TRY(twite_session_resize_input(to, i, twite_tensor_dims(from), twite_tensor_rank(from),
                                     error));
      if (twite_tensor_type(from) != TWITE_STRING)
        TRY(twite_session_set_input(to, i, twite_tensor_data(from), twite_tensor_bytes(from),
                                    error));
    }
  }
  return TWITE_OK;
}

// A model is first opened for the ranks that it declares, which is faster. This moves the
// interpreter to a copy that takes any.
static twite_status allow_any_rank(TfLiteInterpreter *it, twite_error *error) {
  const twite_model_options options = {.size = sizeof options, .any_rank = true};
  const twite_session_options threads = {.size = sizeof threads,
                                         .threads = twite_session_threads(it->session)};
  twite_model *model;
  twite_session *session;
  TRY(tflite_open_again(it->model, &options, &model, error));
  twite_status status = twite_session_create(model, &threads, &session, error);
  if (!status) status = copy_state(it, session, error);
  twite_session_free(status ? session : it->session);
  if (status) {
    twite_model_free(model);
    return status;
  }
  it->any_rank = model;
  it->session = session;
  for (subgraph *graph = it->main; graph; graph = graph->next) {
    graph->is_allocated = false;
    for (int i = 0; i < graph->inputs->size; i++)
      graph->tensors[graph->inputs->data[i]].data = NULL;
  }
  return TWITE_OK;
}

static twite_status resize(subgraph *graph, int32_t input, const int *dims, int32_t rank,
                           bool strict, twite_error *error) {
  if (input < 0 || input >= graph->inputs->size)
    return FAIL(TWITE_INVALID, "there is no such input");
  if (rank < 0 || rank > TWITE_MAX_RANK)
    return FAIL(TWITE_LIMIT, "rank %d is not from 0 to %d", (int)rank, TWITE_MAX_RANK);
  TfLiteTensor *tensor = &graph->tensors[graph->inputs->data[input]];
  if (strict && !keeps_fixed_dims(tensor, dims, rank))
    return FAIL(TWITE_INVALID, "a signature may resize only the open dimensions of \"%.200s\"",
                tensor->name);
  int64_t wide[TWITE_MAX_RANK];
  bool is_same = rank == tensor->dims->size;
  for (int axis = 0; axis < rank; axis++) {
    wide[axis] = dims[axis];
    is_same = is_same && dims[axis] == tensor->dims->data[axis];
  }
  if (is_same) return TWITE_OK;
  if (rank != tensor->dims->size && !graph->owner->any_rank)
    TRY(allow_any_rank(graph->owner, error));
  twite_session *session = graph->owner->session;
  TRY(twite_session_select(session, graph->signature, error));
  TRY(twite_session_resize_input(session, (size_t)input, wide, (size_t)rank, error));
  graph->is_allocated = false;
  return show_shape(tensor, twite_session_input(session, (size_t)input), error);
}

static bool is_input(const subgraph *graph, int tensor) {
  for (int i = 0; i < graph->inputs->size; i++)
    if (graph->inputs->data[i] == tensor) return true;
  return false;
}

static twite_status show_outputs(subgraph *graph, twite_error *error) {
  for (int i = 0; i < graph->outputs->size; i++) {
    if (is_input(graph, graph->outputs->data[i])) continue;
    const twite_tensor *output = twite_session_output(graph->owner->session, (size_t)i);
    TfLiteTensor *shown = &graph->tensors[graph->outputs->data[i]];
    TRY(show_shape(shown, output, error));
    buffer *room = &graph->buffers[graph->outputs->data[i]];
    TRY(tflite_reserve(room, shown->bytes, error));
    shown->data = room->bytes;
    if (twite_tensor_data(output))
      memcpy(shown->data, twite_tensor_data(output), shown->bytes);
    else
      memset(shown->data, 0, shown->bytes);
  }
  return TWITE_OK;
}

static twite_status refuse_strings(const subgraph *graph, const TfLiteIntArray *ends,
                                   twite_error *error) {
  for (int i = 0; i < ends->size; i++)
    if (graph->tensors[ends->data[i]].type == kTfLiteString)
      return FAIL(TWITE_UNSUPPORTED, "\"%.200s\" holds strings, which need Twite's own API",
                  graph->tensors[ends->data[i]].name);
  return TWITE_OK;
}

static twite_status allocate(subgraph *graph, twite_error *error) {
  twite_session *session = graph->owner->session;
  if (graph->is_allocated) return TWITE_OK;
  TRY(refuse_strings(graph, graph->inputs, error));
  TRY(refuse_strings(graph, graph->outputs, error));
  TRY(twite_session_select(session, graph->signature, error));
  TRY(twite_session_prepare(session, error));
  if (graph->has_variables) TRY(twite_session_reset(session, error)); // As TensorFlow Lite does.
  TRY(show_outputs(graph, error));
  for (int i = 0; i < graph->inputs->size; i++)
    graph->tensors[graph->inputs->data[i]].data = twite_session_input_data(session, (size_t)i);
  graph->is_allocated = true;
  return TWITE_OK;
}

static twite_status invoke(subgraph *graph, twite_error *error) {
  if (!graph->is_allocated)
    return FAIL(TWITE_INVALID, "the tensors must be allocated before a run");
  TRY(twite_session_select(graph->owner->session, graph->signature, error));
  TRY(twite_session_run(graph->owner->session, error));
  return show_outputs(graph, error);
}

TfLiteStatus tflite_resize(subgraph *graph, int32_t input, const int *dims, int32_t rank,
                           bool strict) {
  twite_error error;
  return tflite_status(graph->owner->options.reporter,
                       resize(graph, input, dims, rank, strict, &error), &error);
}

TfLiteStatus tflite_allocate(subgraph *graph) {
  twite_error error;
  return tflite_status(graph->owner->options.reporter, allocate(graph, &error), &error);
}

TfLiteStatus tflite_invoke(subgraph *graph) {
  twite_error error;
  return tflite_status(graph->owner->options.reporter, invoke(graph, &error), &error);
}
