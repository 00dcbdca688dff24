// One run. Inputs are read where they lie, and results are computed into the caller's tensors, or
// into the new ones that it is to get.
#include "objects.h"

#include <stdlib.h>
#include <string.h>

// A smaller result is copied, which is quicker than binding it.
enum { WORTH_BINDING = 16 << 10 };

typedef struct request {
  OrtSession *session;
  const OrtValue **inputs; // For each of the session's; null if it is not given.
  size_t count;            // Of the outputs that are asked for. Each has an element in:
  size_t *outputs;         // its index in the session's,
  OrtValue *const *given;  // the caller's tensor, or null,
  OrtValue **made;         // and otherwise a new value.
  OrtValue **bound;        // For each output of the session's: where it is computed, or null.
} request;

static bool has_shape(const OrtValue *tensor, const twite_tensor *result) {
  return tensor->shape.rank == twite_tensor_rank(result) &&
         !memcmp(tensor->shape.dims, twite_tensor_dims(result),
                 tensor->shape.rank * sizeof(int64_t));
}

static bool is_plain(const port *output) { return !output->container && !output->keys; }

static OrtStatus *give_inputs(const request *r, twite_session *session) {
  for (size_t i = 0, index = 0; i < r->session->inputs.count; i++)
    if (i < r->session->input_count || r->inputs[i])
      ORT_TRY(ort_give_input(session, index++, &r->session->inputs.all[i], r->inputs[i]));
  return NULL;
}

// Makes the tensor for a large result before the run, in the shape that the plan gives it. Binding
// an output, or ceasing to, needs a new plan, so one that has been bound stays so.
static OrtStatus *foresee(const request *r, const worker *w, size_t place) {
  const size_t index = r->outputs[place];
  const port *output = &r->session->outputs.all[index];
  const twite_tensor *planned = twite_session_output(w->session, index);
  if (w->cannot_foresee || !is_plain(output) || output->type == TWITE_STRING) return NULL;
  twite_error error;
  ORT_TRY(ort_status(twite_session_prepare(w->session, &error), &error));
  if (!w->is_bound[index] && twite_tensor_bytes(planned) < WORTH_BINDING) return NULL;
  // The shape may be only a guess, so a failure means nothing yet.
  ort_ReleaseStatus(ort_new_tensor(&ort_default_allocator, output->type, twite_tensor_dims(planned),
                                   twite_tensor_rank(planned), &r->made[place]));
  return NULL;
}

static OrtStatus *bind_outputs(const request *r, worker *w) {
  for (size_t i = 0; i < r->count; i++) {
    if (r->bound[r->outputs[i]]) continue; // It is asked for twice.
    if (!r->given[i]) ORT_TRY(foresee(r, w, i));
    OrtValue *tensor = r->given[i] ? r->given[i] : r->made[i];
    if (tensor && ort_can_bind(tensor)) r->bound[r->outputs[i]] = tensor;
  }
  for (size_t i = 0; i < r->session->outputs.count; i++) {
    const OrtValue *tensor = r->bound[i];
    w->is_bound[i] = tensor && tensor->bytes;
    twite_error error;
    ORT_TRY(
        ort_status(twite_session_bind_output(w->session, i, w->is_bound[i] ? tensor->data : NULL,
                                             w->is_bound[i] ? tensor->bytes : 0, &error),
                   &error));
  }
  return NULL;
}

// A run that fails for this reason has still given all its results.
static bool has_outgrown_a_tensor(const request *r, const twite_session *session) {
  for (size_t i = 0; i < r->session->outputs.count; i++) {
    const twite_tensor *result = twite_session_output(session, i);
    if (r->bound[i] && twite_tensor_data(result) && twite_tensor_bytes(result) > r->bound[i]->bytes)
      return true;
  }
  return false;
}

static OrtStatus *take_result(const request *r, worker *w, size_t place) {
  const port *output = &r->session->outputs.all[r->outputs[place]];
  const twite_tensor *result = twite_session_output(w->session, output->index);
  OrtValue *given = r->given[place], **made = &r->made[place];
  if (given && !has_shape(given, result))
    return REFUSE("the tensor for output \"%.200s\" does not have the result's shape",
                  output->name);
  if (given) return ort_fill_tensor(given, result);
  if (*made) {
    w->cannot_foresee |= !has_shape(*made, result);
    if (twite_tensor_bytes(result) <= (*made)->bytes) {
      ORT_TRY(ort_reshape(*made, twite_tensor_dims(result), twite_tensor_rank(result)));
      return ort_fill_tensor(*made, result);
    }
    ort_ReleaseValue(*made);
    *made = NULL;
  }
  return ort_take_output(output, result, made);
}

static OrtStatus *run(const request *r, const OrtRunOptions *options) {
  variant *home;
  worker *w;
  ORT_TRY(ort_borrow_worker(r->session, r->inputs, &home, &w));
  OrtStatus *status = give_inputs(r, w->session);
  if (!status) status = bind_outputs(r, w);
  twite_error error;
  const twite_status ran =
      status ? TWITE_OK : ort_run_unless_terminated(options, w->session, &error);
  if (ran && (ran != TWITE_LIMIT || !has_outgrown_a_tensor(r, w->session)))
    status = ort_status(ran, &error);
  for (size_t i = 0; i < r->count && !status; i++) status = take_result(r, w, i);
  if (ran == TWITE_CANCELLED)
    ort_free_worker(w); // The cancellation may outlast the run.
  else
    ort_return_worker(r->session, home, w);
  return status;
}

static OrtStatus *find_inputs(const request *r, const char *const *names,
                              const OrtValue *const *values, size_t count) {
  for (size_t i = 0; i < count; i++) {
    size_t index = 0;
    ORT_TRY(ort_find_port(&r->session->inputs, "input", names[i], &index));
    if (!values[i]) return REFUSE("input \"%.200s\" is null", names[i]);
    r->inputs[index] = values[i];
  }
  return NULL;
}

static OrtStatus *find_outputs(const request *r, const char *const *names) {
  if (!r->count) return REFUSE("a run must ask for at least one output");
  for (size_t i = 0; i < r->count; i++) {
    ORT_TRY(ort_find_port(&r->session->outputs, "output", names[i], &r->outputs[i]));
    const port *output = &r->session->outputs.all[r->outputs[i]];
    const OrtValue *given = r->given[i];
    if (given && !is_plain(output))
      return REFUSE("output \"%.200s\" is a container, so the run must make it", output->name);
    if (given && (given->kind != ONNX_TYPE_TENSOR || given->type != output->type))
      return REFUSE("output \"%.200s\" needs a tensor of %s", output->name,
                    twite_type_name(output->type));
  }
  return NULL;
}

OrtStatus *ort_Run(OrtSession *session, const OrtRunOptions *options,
                   const char *const *input_names, const OrtValue *const *inputs,
                   size_t input_count, const char *const *output_names, size_t output_count,
                   OrtValue **outputs) {
  if (!session) return REFUSE("the session is null");
  _Static_assert(sizeof(size_t) == sizeof(OrtValue *), "one allocation holds both");
  OrtValue **lists = calloc(session->inputs.count + session->outputs.count + 2 * output_count + 1,
                            sizeof(OrtValue *));
  if (!lists) return ort_no_memory();
  request r = {.session = session, .count = output_count, .given = outputs, .made = lists};
  r.bound = r.made + output_count;
  r.inputs = (const OrtValue **)(r.bound + session->outputs.count);
  r.outputs = (size_t *)(r.inputs + session->inputs.count);
  OrtStatus *status = find_inputs(&r, input_names, inputs, input_count);
  if (!status) status = find_outputs(&r, output_names);
  if (!status) status = run(&r, options);
  for (size_t i = 0; i < output_count; i++) {
    if (status)
      ort_ReleaseValue(r.made[i]);
    else if (r.made[i])
      outputs[i] = r.made[i];
  }
  free(lists);
  return status;
}
