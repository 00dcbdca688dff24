// What the API tells of a delegate, and of a model's graph.
#include "runtime/session.h"

#include "api/options.h"

twite_status twite_list_devices(const twite_delegation *delegation,
                                void (*found)(void *context, const twite_device *device),
                                void *context, twite_error *error) {
  tw_host host = {0};
  TW_TRY(tw_read_options(delegation, &host.asked, sizeof host.asked, error));
  TW_TRY(tw_host_check(&host, error));
  twite_error cause;
  return tw_error_answer(host.delegate.devices(&host.setup, found, context, tw_error_ask(&cause)),
                         &cause, error);
}

const twite_device *twite_model_device(const twite_model *model) {
  return model->host && model->host->is_open ? &model->host->device : NULL;
}

bool twite_session_placement(const twite_session *session, size_t index, twite_placement *result) {
  const tw_host *host = session->model->host;
  if (!host || index >= host->place_count) return false;
  const tw_place *place = &host->places[index];
  twite_placement placement = {
      .size = result->size, .op = place->op, .name = place->name, .reason = place->reason};
  const tw_offload *offload = place->partition ? &session->offloads[place->partition->index] : NULL;
  if (offload && offload->reason[0]) {
    placement.reason = offload->reason;
  } else if (offload) {
    placement.partition = place->partition->index + 1;
    placement.from_cache = offload->instance.program && offload->instance.program->from_cache;
  }
  memcpy(result, &placement, tw_min(result->size, sizeof placement));
  return true;
}

twite_status twite_model_graph(const twite_model *model, size_t signature,
                               twite_status (*visit)(void *context, const twite_partition *graph,
                                                     twite_error *error),
                               void *context, twite_error *error) {
  if (!model->keeps_graph)
    return tw_fail(error, TWITE_INVALID, "the model was not opened with `keep_graph`");
  if (signature >= model->module.signature_count)
    return tw_fail(error, TWITE_INVALID, "the model has no signature %zu", signature);
  const tw_graph *graph = model->module.signatures[signature].graph;
  for (size_t i = 0; i < graph->input_count + graph->output_count; i++) {
    const tw_tensor *end = &model->descriptions[signature][i];
    if (end->container.kind)
      return tw_fail(error, TWITE_UNSUPPORTED,
                     "\"%.200s\" is a sequence or is optional, which a graph cannot show",
                     end->name);
  }
  tw_region scratch = {.heap = model->module.region.heap};
  twite_value **by_id = TW_NEW(&scratch, twite_value *, graph->tensor_count);
  if (!by_id) return tw_no_memory(error);
  tw_view view = tw_view_begin(scratch.heap, TW_VIEW_WHOLE, by_id);
  for (size_t n = 0; n < graph->node_count; n++) tw_view_add(&view, graph->nodes[n]);
  view.partition.input_count = graph->input_count;
  view.partition.output_count = graph->output_count;
  view.partition.inputs = tw_view_values(&view, graph->inputs, graph->input_count);
  view.partition.outputs = tw_view_values(&view, graph->outputs, graph->output_count);
  for (size_t t = 0; model->only_describes && t < graph->tensor_count; t++)
    if (by_id[t]) by_id[t]->data = NULL; // It may still be in the file's own form.
  twite_error cause;
  const twite_status status =
      view.region.exhausted
          ? tw_no_memory(error)
          : tw_error_answer(visit(context, &view.partition, tw_error_ask(&cause)), &cause, error);
  tw_view_free(&view);
  tw_region_free(&scratch);
  return status;
}
