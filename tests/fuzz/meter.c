// Tells a model that asks for much work from a hang. The linker sends the core's own calls here,
// and a run is refused once the work that its nodes declare passes an allowance. So whatever times
// out takes longer than tw_node_work says, and that is a fault. Opening gets no such help.
#include "ops/verify.h"
#include "ops/work.h"
#include "runtime/frame.h"

enum { MEMORY = 32 << 20, WORK = 1 << 21, WORK_FOR_A_CALL = 1 << 13 };

static bool is_metering;
static double planned, calls;

// Each call of a graph is taken to run every node that has been planned.
static twite_status check_allowance(twite_error *error) {
  if (!is_metering || (planned + WORK_FOR_A_CALL) * fmax(calls, 1) <= WORK) return TWITE_OK;
  return tw_fail(error, TWITE_CANCELLED, "it asks for more work than a fuzzer can wait for");
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names.
#define WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name
WRAPPED(tw_heap_init);
WRAPPED(tw_read);
WRAPPED(tw_model_build);
WRAPPED(tw_node_resize);
WRAPPED(tw_node_evaluate);
WRAPPED(tw_frame_run);

void __wrap_tw_heap_init(tw_heap *heap, const twite_allocator *allocator, size_t limit) {
  __real_tw_heap_init(heap, allocator, limit ? limit : MEMORY);
}

twite_status __wrap_tw_read(const tw_source *source, tw_module *module, twite_error *error) {
  is_metering = false;
  return __real_tw_read(source, module, error);
}

twite_status __wrap_tw_model_build(twite_model *model, bool reference, twite_error *error) {
  const twite_status status = __real_tw_model_build(model, reference, error);
  is_metering = true;
  planned = calls = 0;
  return status;
}

static twite_status resize(const tw_node *node, twite_error *error) {
  planned += tw_shape_rule_work(node);
  TW_TRY(check_allowance(error));
  TW_TRY(__real_tw_node_resize(node, error));
  planned += tw_node_work(node);
  return check_allowance(error);
}

// A shape rule gets no values but those of its `shape_inputs`. One that reads others then fails on
// any model, and not only on the rare one that computes them.
twite_status __wrap_tw_node_resize(const tw_node *node, twite_error *error) {
  enum { MOST = 48 };
  if (node->in_count > MOST) return resize(node, error);
  tw_tensor blank[MOST], *in[MOST] = {0};
  for (size_t i = 0; i < node->in_count; i++) {
    in[i] = node->in[i];
    if (!in[i] || tw_input_in(i, node->op->shape_inputs)) continue;
    blank[i] = *in[i];
    blank[i].data = NULL;
    blank[i].timing = TW_AT_RUN;
    in[i] = &blank[i];
  }
  tw_node blinded = *node;
  blinded.in = in;
  return resize(&blinded, error);
}

twite_status __wrap_tw_node_evaluate(const tw_node *node, tw_heap *heap, twite_error *error) {
  if (is_metering) TW_TRY(__wrap_tw_node_resize(node, error));
  return __real_tw_node_evaluate(node, heap, error);
}

twite_status __wrap_tw_frame_run(tw_frame *frame, twite_error *error) {
  calls++;
  TW_TRY(check_allowance(error));
  return __real_tw_frame_run(frame, error);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
