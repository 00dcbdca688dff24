// A partition in one session: one step on the delegate, or else its nodes on the CPU.
#include "runtime/session.h"

#include "ops/verify.h"

#include <stdio.h>

static twite_status give_up(tw_frame *frame, const tw_partition *partition, const char *when,
                            twite_error *cause, twite_error *error) {
  const tw_host *host = frame->session->model->host;
  tw_offload *offload = &frame->session->offloads[partition->index];
  tw_error_prefix(cause, "delegate %s cannot %s partition %zu", host->delegate.name, when,
                  partition->index + 1);
  if (!host->asked.allow_fallback) return tw_fail(error, cause->status, "%s", cause->message);
  tw_host_log(host, TWITE_LOG_WARNING, "%s; the CPU runs it", cause->message);
  (void)snprintf(offload->reason, sizeof offload->reason, "%.*s", (int)sizeof offload->reason - 1,
                 cause->message);
  return TWITE_OK;
}

static tw_tensor **own_tensors(tw_frame *frame, tw_tensor *const *list, size_t count) {
  tw_tensor **copy = TW_NEW(&frame->session->region, tw_tensor *, count);
  for (size_t i = 0; copy && i < count; i++) copy[i] = frame->tensors[list[i]->id];
  return copy;
}

static twite_status begin(tw_frame *frame, const tw_partition *partition, tw_offload *offload,
                          twite_error *error) {
  tw_region *region = &frame->session->region;
  if (!frame->values) frame->values = TW_NEW(region, twite_value *, frame->graph->tensor_count);
  offload->inputs = own_tensors(frame, partition->inputs, partition->input_count);
  offload->outputs = own_tensors(frame, partition->outputs, partition->output_count);
  if (frame->values && offload->inputs && offload->outputs)
    offload->data = TW_NEW(region, void *, partition->input_count + partition->output_count);
  return offload->data ? TWITE_OK : tw_no_memory(error);
}

// Vendors' libraries cannot be trusted with empty tensors, and there is little to do for them.
static bool has_nothing_to_compute(const twite_partition *view) {
  for (size_t i = 0; i < view->value_count; i++)
    if (view->values[i]->kind == TWITE_COMPUTED && !view->values[i]->elements) return true;
  return view->output_count == 0;
}

twite_status tw_offload_plan(tw_frame *frame, tw_step *step, twite_error *error) {
  tw_partition *partition = step->node.partition;
  tw_offload *offload = &frame->session->offloads[partition->index];
  offload->is_active = false;
  if (offload->has_failed) return TWITE_OK;
  if (!offload->data) TW_TRY(begin(frame, partition, offload, error));
  offload->reason[0] = 0;

  tw_view view = tw_view_begin(tw_session_heap(frame->session), TW_VIEW_PLANNED, frame->values);
  for (size_t j = 0; j < partition->node_count; j++) tw_view_add(&view, &step[j].node);
  view.partition.input_count = partition->input_count;
  view.partition.output_count = partition->output_count;
  view.partition.inputs = tw_view_values(&view, offload->inputs, partition->input_count);
  view.partition.outputs = tw_view_values(&view, offload->outputs, partition->output_count);
  twite_status status = TWITE_OK;
  twite_error cause;
  if (view.region.exhausted)
    status = tw_no_memory(error);
  else if (has_nothing_to_compute(&view.partition))
    (void)snprintf(offload->reason, sizeof offload->reason, "its tensors are empty or unused");
  else if (tw_instance_fit(frame->session->model->host, partition, &view.partition,
                           &offload->instance, &cause))
    status = give_up(frame, partition, "compile", &cause, error);
  else
    offload->is_active = true;
  tw_view_free(&view);
  return status;
}

// This run's plan has no room for the partition's inner tensors, so they get their own.
static twite_status finish_on_cpu(tw_frame *frame, const tw_step *step, const tw_offload *offload,
                                  twite_error *error) {
  const tw_partition *partition = step->node.partition;
  twite_status status = TWITE_OK;
  for (size_t j = 0; j < partition->node_count && !status; j++)
    status = tw_node_evaluate(&step[j].node, tw_session_heap(frame->session), error);
  for (size_t i = 0; i < partition->output_count; i++) {
    tw_tensor *output = offload->outputs[i];
    void *planned = offload->data[partition->input_count + i];
    if (!status) memmove(planned, output->data, tw_bytes(output));
    output->data = planned;
  }
  return status;
}

twite_status tw_offload_run(tw_frame *frame, const tw_step *step, twite_error *error) {
  const tw_partition *partition = step->node.partition;
  tw_offload *offload = &frame->session->offloads[partition->index];
  tw_host *host = frame->session->model->host;
  void **results = offload->data + partition->input_count;
  for (size_t i = 0; i < partition->input_count; i++) offload->data[i] = offload->inputs[i]->data;
  for (size_t i = 0; i < partition->output_count; i++) results[i] = offload->outputs[i]->data;
  twite_error cause;
  if (!tw_instance_run(host, &offload->instance, (const void *const *)offload->data, results,
                       &cause))
    return TWITE_OK;
  TW_TRY(give_up(frame, partition, "run", &cause, error));
  // If the CPU fails too, the fault is the data's and not the delegate's.
  const twite_status status = finish_on_cpu(frame, step, offload, error);
  if (status) {
    offload->reason[0] = 0;
    return status;
  }
  tw_instance_free(host, &offload->instance);
  offload->has_failed = frame->is_stale = true;
  return TWITE_OK;
}
