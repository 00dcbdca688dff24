// I/O binding: the arguments of a run, kept from one run to the next.
#include "objects.h"

#include <stdlib.h>
#include <string.h>

// In the order in which they were first bound. There is room for all that the session has.
typedef struct bound {
  size_t count;
  const char **names; // The session's own.
  OrtValue **values;
} bound;

struct OrtIoBinding {
  OrtSession *session;
  bound inputs, outputs;
  bool *is_made; // For each bound output: each run makes it anew.
};

static void clear(bound *list) {
  while (list->count) ort_ReleaseValue(list->values[--list->count]);
}

void ort_ClearBoundInputs(OrtIoBinding *binding) { clear(&binding->inputs); }

void ort_ClearBoundOutputs(OrtIoBinding *binding) { clear(&binding->outputs); }

static bool make_room(bound *list, size_t count) {
  list->names = calloc(count + 1, sizeof *list->names);
  list->values = calloc(count + 1, sizeof(OrtValue *));
  return list->names && list->values;
}

static void free_list(bound *list) {
  clear(list);
  free(list->names);
  free(list->values);
}

void ort_ReleaseIoBinding(OrtIoBinding *binding) {
  if (!binding) return;
  free_list(&binding->inputs);
  free_list(&binding->outputs);
  free(binding->is_made);
  ort_ReleaseSession(binding->session);
  free(binding);
}

OrtStatus *ort_CreateIoBinding(OrtSession *session, OrtIoBinding **result) {
  OrtIoBinding *binding = calloc(1, sizeof *binding);
  if (!binding) return ort_no_memory();
  binding->session = session;
  session->owners++;
  binding->is_made = calloc(session->outputs.count + 1, sizeof(bool));
  if (!binding->is_made || !make_room(&binding->inputs, session->inputs.count) ||
      !make_room(&binding->outputs, session->outputs.count)) {
    ort_ReleaseIoBinding(binding);
    return ort_no_memory();
  }
  *result = binding;
  return NULL;
}

// Returns its place in the list.
static size_t put(bound *list, const port *end, const OrtValue *value) {
  size_t place = 0;
  while (place < list->count && list->names[place] != end->name) place++;
  OrtValue *old = place < list->count ? list->values[place] : NULL;
  list->count += place == list->count;
  list->names[place] = end->name;
  list->values[place] = ort_share(value);
  ort_ReleaseValue(old);
  return place;
}

OrtStatus *ort_BindInput(OrtIoBinding *binding, const char *name, const OrtValue *value) {
  const ports *inputs = &binding->session->inputs;
  size_t index = 0;
  ORT_TRY(ort_find_port(inputs, "input", name, &index));
  if (!value) return REFUSE("input \"%.200s\" is null", name);
  (void)put(&binding->inputs, &inputs->all[index], value);
  return NULL;
}

OrtStatus *ort_BindOutput(OrtIoBinding *binding, const char *name, const OrtValue *value) {
  const ports *outputs = &binding->session->outputs;
  size_t index = 0;
  ORT_TRY(ort_find_port(outputs, "output", name, &index));
  binding->is_made[put(&binding->outputs, &outputs->all[index], value)] = !value;
  return NULL;
}

OrtStatus *ort_BindOutputToDevice(OrtIoBinding *binding, const char *name,
                                  const OrtMemoryInfo *memory) {
  (void)memory;
  return ort_BindOutput(binding, name, NULL);
}

OrtStatus *ort_RunWithBinding(OrtSession *session, const OrtRunOptions *options,
                              const OrtIoBinding *binding) {
  const bound *inputs = &binding->inputs, *outputs = &binding->outputs;
  for (size_t i = 0; i < outputs->count; i++) {
    if (!binding->is_made[i]) continue;
    ort_ReleaseValue(outputs->values[i]);
    outputs->values[i] = NULL;
  }
  return ort_Run(session, options, inputs->names, (const OrtValue *const *)inputs->values,
                 inputs->count, outputs->names, outputs->count, outputs->values);
}

// The names lie end to end, with no zero bytes.
OrtStatus *ort_GetBoundOutputNames(const OrtIoBinding *binding, OrtAllocator *allocator,
                                   char **names, size_t **sizes, size_t *count) {
  const bound *outputs = &binding->outputs;
  size_t total = 0;
  for (size_t i = 0; i < outputs->count; i++) total += strlen(outputs->names[i]);
  void *letters, *numbers;
  ORT_TRY(ort_allocate(allocator, outputs->count ? total + 1 : 0, &letters));
  OrtStatus *status = ort_allocate(allocator, outputs->count * sizeof(size_t), &numbers);
  if (status) {
    allocator->Free(allocator, letters);
    return status;
  }
  *names = letters;
  *sizes = numbers;
  *count = outputs->count;
  for (size_t i = 0, used = 0; i < outputs->count; used += (*sizes)[i++]) {
    (*sizes)[i] = strlen(outputs->names[i]);
    memcpy(*names + used, outputs->names[i], (*sizes)[i]);
  }
  return NULL;
}

OrtStatus *ort_GetBoundOutputValues(const OrtIoBinding *binding, OrtAllocator *allocator,
                                    OrtValue ***values, size_t *count) {
  const bound *outputs = &binding->outputs;
  for (size_t i = 0; i < outputs->count; i++)
    if (!outputs->values[i]) return REFUSE("no run has made output \"%.200s\"", outputs->names[i]);
  void *memory;
  ORT_TRY(ort_allocate(allocator, outputs->count * sizeof(OrtValue *), &memory));
  *values = memory;
  *count = outputs->count;
  for (size_t i = 0; i < outputs->count; i++) (*values)[i] = ort_share(outputs->values[i]);
  return NULL;
}
