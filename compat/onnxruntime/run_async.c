// A run on a thread of its own. The program keeps its arguments valid until it is called back.
#include "objects.h"

#include <stdlib.h>

typedef struct job {
  os_job start;
  OrtSession *session;
  const OrtRunOptions *options;
  const char *const *input_names, *const *output_names;
  const OrtValue *const *inputs;
  OrtValue **outputs;
  size_t input_count, output_count;
  RunAsyncCallbackFn finish;
  void *context;
} job;

static void work(os_job *argument) {
  const job j = *(job *)argument;
  free(argument);
  OrtStatus *status = ort_Run(j.session, j.options, j.input_names, j.inputs, j.input_count,
                              j.output_names, j.output_count, j.outputs);
  ort_ReleaseSession(j.session);
  j.finish(j.context, j.outputs, status ? 0 : j.output_count, status);
}

OrtStatus *ort_RunAsync(OrtSession *session, const OrtRunOptions *options,
                        const char *const *input_names, const OrtValue *const *inputs,
                        size_t input_count, const char *const *output_names, size_t output_count,
                        OrtValue **outputs, RunAsyncCallbackFn finish, void *context) {
  if (!session || !finish) return REFUSE("RunAsync needs a session and a function to call");
  job *j = malloc(sizeof *j);
  if (!j) return ort_no_memory();
  *j = (job){.start = {work},
             .session = session,
             .options = options,
             .input_names = input_names,
             .output_names = output_names,
             .inputs = inputs,
             .outputs = outputs,
             .input_count = input_count,
             .output_count = output_count,
             .finish = finish,
             .context = context};
  session->owners++;
  if (os_start_job(&j->start)) return NULL;
  session->owners--;
  free(j);
  return ort_fail(ORT_FAIL, "a thread could not be started");
}
