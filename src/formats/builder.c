// Adding a builder's nodes, and working out what can be known of their results.
//
// Three things are kept apart. A rank is known unless `free_rank` is set. Extents are facts if
// `free_dims` is 0, and hints otherwise: a reader loosens each input that a session may resize.
// Values are facts in a constant; any other tensor's `data` is a hint that goes after the reading.
#include "formats/builder.h"

#include "ops/check.h"
#include "ops/control/custom.h"
#include "ops/elementwise/convert.h"
#include "ops/verify.h"
#include "ops/work.h"

#include <stdarg.h>
#include <stdio.h>

enum { SMALL_ELEMENTS = 1024, SMALL_WORK = 1 << 17 };

static tw_tensor *harmless(const tw_builder *op) {
  tw_workspace *work = op->workspace;
  work->harmless_data = 0;
  work->harmless = (tw_tensor){"", TWITE_F32, .data = &work->harmless_data};
  return &work->harmless;
}

tw_tensor *tw_build_fail(tw_builder *op, twite_status status, const char *text, ...) {
  if (op->status) return harmless(op);
  op->status = op->error->status = status;
  va_list arguments;
  va_start(arguments, text);
  (void)vsnprintf(op->error->message, sizeof op->error->message, text, arguments);
  va_end(arguments);
  return harmless(op);
}

bool tw_build_try(tw_builder *op, twite_status status) {
  if (!op->status) op->status = status;
  return !op->status;
}

twite_status tw_build_refuse(const tw_builder *op, const char *kind, const char *reason) {
  tw_workspace *work = op->workspace;
  if (!work->refused) work->refused = tw_module_add_graph(op->graph->module);
  if (!work->refused) return tw_no_memory(op->error);
  tw_tensor *result = tw_graph_add_tensor(work->refused, op->label->name, TW_NO_TYPE);
  return tw_add_opaque(work->refused, (tw_node){TW_OUT(result), .origin = kind}, reason, op->error);
}

static tw_tensor *allocated(tw_builder *op, tw_tensor *tensor) {
  return tensor ? tensor : tw_build_fail(op, TWITE_NO_MEMORY, "out of memory");
}

void *tw_build_allocate(tw_builder *op, size_t count, size_t size) {
  void *memory = tw_region_array(&op->workspace->temporary, count, size);
  if (!memory) allocated(op, NULL);
  return memory;
}

int tw_build_rank(tw_builder *op, const tw_tensor *tensor) {
  if (!tensor->free_rank) return tensor->shape.rank;
  if (!op->status) op->workspace->unranked = tensor;
  tw_build_fail(op, TWITE_UNSUPPORTED, "only a run can tell the rank of \"%.200s\"", tensor->name);
  return 0;
}

int tw_build_axis(tw_builder *op, int64_t axis, int rank) {
  int resolved = 0;
  return !op->status && tw_build_try(op, tw_axis(axis, rank, &resolved, op->error)) ? resolved : 0;
}

tw_tensor *tw_build_constant(tw_builder *op, twite_type type, const tw_shape *shape,
                             const void *data) {
  if (op->status || !tw_build_try(op, tw_shape_check(shape, op->error))) return harmless(op);
  return allocated(op, tw_graph_add_constant(op->graph, type, shape, data));
}

tw_tensor *tw_build_scalar(tw_builder *op, twite_type type, double value) {
  tw_tensor *scalar = tw_build_constant(op, type, &(tw_shape){0}, NULL);
  tw_set_float(scalar, 0, value);
  return scalar;
}

tw_tensor *tw_build_string(tw_builder *op, const void *bytes, size_t size) {
  uint32_t id = 0;
  if (!op->status)
    op->status = tw_module_add_string(op->graph->module, bytes, size, &id, op->error);
  return tw_build_constant(op, TWITE_STRING, &(tw_shape){0}, &id);
}

tw_tensor *tw_build_vector(tw_builder *op, const int64_t *values, size_t count) {
  return tw_build_constant(op, TWITE_I64, &(tw_shape){1, {(int64_t)count}}, count ? values : NULL);
}

static void set_rank(tw_tensor *tensor, int rank) {
  tensor->free_rank = rank < 0 || rank > TWITE_MAX_RANK;
  tensor->shape = (tw_shape){tensor->free_rank ? 0 : rank};
  for (int axis = 0; axis < tensor->shape.rank; axis++) tensor->shape.dims[axis] = 1;
  tw_build_loosen(tensor);
}

tw_tensor *tw_build_result(tw_builder *op, twite_type type, int rank) {
  if (op->status) return harmless(op);
  tw_tensor *result = allocated(op, tw_graph_add_tensor(op->graph, op->label->name, type));
  if (!op->status) set_rank(result, rank);
  return result;
}

static bool every(const tw_node *node, uint32_t inputs, bool (*test)(const tw_tensor *)) {
  for (size_t i = 0; i < node->in_count; i++)
    if (node->in[i] && tw_input_in(i, inputs) && !test(node->in[i])) return false;
  return true;
}

static bool has_values(const tw_tensor *tensor) { return tensor->data; }
static bool is_no_weight(const tw_tensor *tensor) {
  return !tensor->in_file || !tensor->shape.rank || !tw_type_in(tensor->type, TW_FLOATS);
}
static bool has_rank(const tw_tensor *tensor) { return !tensor->free_rank; }

// Makes facts of the extents that the operator's rule can tell. Unless the shape rule has passed
// them, only short ones are taken: the lengths of lists, on which later ranks depend.
static void infer_extents(const tw_node *node, bool are_checked) {
  tw_tensor *out = node->out[0];
  for (int axis = 0; axis < tw_known_rank(out); axis++) {
    const int64_t extent =
        tw_known_extent(out, axis) < 0 ? node->op->extent(node, axis) : TW_UNKNOWN;
    if (extent < 0 || (extent > TWITE_MAX_RANK && !are_checked)) continue;
    out->shape.dims[axis] = extent;
    out->free_dims &= (uint8_t) ~(1U << axis);
  }
}

// Whether a piece of work is small enough to do while reading. If so, it is paid for.
static bool affords(const tw_builder *op, double work) {
  return work <= SMALL_WORK && tw_spend(&op->graph->module->steps_left, (uint64_t)work);
}

// True if the shape rule could run. `given` is room for a rank for each output.
static bool infer_shapes(const tw_builder *op, const tw_node *node, int *given) {
  for (size_t i = 0; i < node->out_count; i++) given[i] = tw_known_rank(node->out[i]);
  const bool ran = !tw_has(node, TW_OP_EFFECTS) && every(node, TW_ALL_INPUTS, has_rank) &&
                   every(node, node->op->shape_inputs, has_values) &&
                   affords(op, tw_shape_rule_work(node)) && tw_node_resize(node, NULL) == TWITE_OK;
  const bool are_facts = ran && every(node, node->op->shape_inputs, tw_is_constant) &&
                         every(node, TW_ALL_INPUTS, tw_build_is_fixed);
  const int rank = tw_result_rank(node);
  for (size_t i = 0; i < node->out_count; i++) {
    tw_tensor *out = node->out[i];
    if (!ran) {
      set_rank(out, given[i] >= 0 ? given[i] : rank);
      continue;
    }
    tw_build_loosen(out);
    if (are_facts) out->free_dims = 0;
    out->free_rank = !are_facts && rank < 0 && given[i] < 0;
  }
  if (node->op->extent) infer_extents(node, ran);
  return ran;
}

// Runs a small node. Bad data is left for the session to meet, if it ever gets there.
static twite_status evaluate(const tw_node *node, tw_region *home, twite_error *error) {
  twite_status status = TWITE_OK;
  for (size_t i = 0; i < node->in_count && !status && !tw_has(node, TW_OP_READS_SHAPES); i++)
    if (node->in[i]) status = tw_tensor_settle(node->in[i], home->heap, NULL);
  if (!status) status = tw_node_evaluate(node, home->heap, NULL);
  for (size_t i = 0; i < node->out_count; i++) {
    tw_tensor *out = node->out[i];
    out->data = status ? NULL : tw_region_copy(home, out->data, tw_bytes(out));
    tw_buffer_free(&out->owned, home->heap);
  }
  return status == TWITE_NO_MEMORY || home->exhausted ? tw_no_memory(error) : TWITE_OK;
}

// The verifier has not seen the tensors yet, and will name any that fails this.
static bool is_small_and_sound(const tw_tensor *tensor) {
  return tw_elements(tensor) <= SMALL_ELEMENTS && tw_tensor_check(tensor, NULL) == TWITE_OK;
}

// Gives the outputs their values where that is cheap, and removes the node if those are facts.
static twite_status infer_values(tw_builder *op, const tw_node *node) {
  tw_workspace *work = op->workspace;
  const bool measures = tw_has(node, TW_OP_READS_SHAPES);
  const bool may_fold =
      !op->graph->module->keeps_weights || measures || every(node, TW_ALL_INPUTS, is_no_weight);
  const bool are_facts =
      (may_fold && every(node, TW_ALL_INPUTS, measures ? tw_build_is_fixed : tw_is_constant)) ||
      (tw_has(node, TW_OP_READS_RANK) && has_rank(node->in[0]));
  // Passes look for the quantised form of weights.
  if (node->out_count == 0 || node->op == &tw_op_dequantize) return TWITE_OK;
  if (are_facts && tw_has(node, TW_OP_VIEW) && !node->in[0]->owned.bytes) {
    node->out[0]->data = node->in[0]->data;
    node->out[0]->stored = node->in[0]->stored;
  } else {
    if (!measures &&
        !(every(node, TW_ALL_INPUTS, has_values) && every(node, TW_ALL_INPUTS, is_small_and_sound)))
      return TWITE_OK;
    for (size_t i = 0; i < node->out_count; i++)
      if (!is_small_and_sound(node->out[i])) return TWITE_OK;
    if (!affords(op, tw_node_work(node))) return TWITE_OK;
    TW_TRY(evaluate(node, are_facts ? &op->graph->module->region : &work->temporary, op->error));
  }
  if (!are_facts || !node->out[0]->data) return TWITE_OK;
  for (size_t i = 0; i < node->out_count; i++) node->out[i]->timing = TW_CONSTANT;
  op->graph->node_count--;
  return TWITE_OK;
}

static twite_status add(tw_builder *op, const tw_node *given) {
  TW_TRY(tw_graph_add_node(op->graph, given, op->error));
  const tw_node *node = op->graph->nodes[op->graph->node_count - 1];
  for (size_t i = 0; i < node->in_count; i++)
    if (node->in[i] && tw_is_constant(node->in[i]))
      TW_TRY(tw_tensor_check_shape(node->in[i], op->error));
  TW_TRY(tw_node_check(node, op->graph->module->region.heap, op->error));
  int *ranks = tw_build_allocate(op, node->out_count, sizeof *ranks);
  return ranks && infer_shapes(op, node, ranks) ? infer_values(op, node) : op->status;
}

tw_tensor *tw_build_add(tw_builder *op, tw_node node) {
  if (!node.origin) node.origin = op->label->kind;
  if (op->status || !tw_build_try(op, add(op, &node)) || !node.out_count) return harmless(op);
  return node.out[0];
}

static twite_type usual_type(const tw_node *node) {
  if (node->op->result_type) return node->op->result_type;
  const size_t typed = node->op->typed_by;
  return typed < node->in_count && node->in[typed] ? node->in[typed]->type : TW_NO_TYPE;
}

tw_tensor *tw_build_apply(tw_builder *op, twite_type type, tw_node node) {
  tw_tensor *result = tw_build_result(op, type ? type : usual_type(&node), TW_UNKNOWN);
  node.out = &result;
  node.out_count = 1;
  return tw_build_add(op, node);
}

void tw_forget_hints(const tw_module *module) {
  for (size_t g = 0; g < module->graph_count; g++) {
    const tw_graph *graph = module->graphs[g];
    for (size_t t = 0; t < graph->tensor_count; t++)
      if (!tw_is_constant(graph->tensors[t])) graph->tensors[t]->data = NULL;
  }
}
