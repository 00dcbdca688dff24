#include "runtime/delegate/view.h"

#include "ops/elementwise/unary.h"

tw_view tw_view_begin(tw_heap *heap, tw_view_stage stage, twite_value **by_id) {
  return (tw_view){.region.heap = heap, .stage = stage, .by_id = by_id};
}

static twite_value describe(const tw_tensor *tensor, tw_view_stage stage) {
  const bool is_early = tensor->timing == TW_AT_RESIZE && stage != TW_VIEW_WHOLE;
  const tw_quant *quant = &tensor->quant;
  twite_value value = {.name = tensor->name,
                       .kind = tw_is_constant(tensor) ? TWITE_CONSTANT
                               : is_early             ? TWITE_FROM_SHAPES
                                                      : TWITE_COMPUTED,
                       .type = tensor->type,
                       .type_name = twite_type_name(tensor->type),
                       .rank = (size_t)tensor->shape.rank,
                       .elements = tw_elements(tensor),
                       .bytes = tw_bytes(tensor),
                       .free_dims = tensor->free_dims,
                       .free_rank =
                           tensor->free_rank && !tw_is_constant(tensor) && stage != TW_VIEW_PLANNED,
                       .scale_count = quant->count,
                       .scale_axis = quant->count > 1 ? (size_t)quant->axis : 0,
                       .scale_block = quant->block,
                       .scales = quant->scales,
                       .zero_points = quant->zero_points,
                       .flags = tensor->needs_subnormals ? TWITE_NEEDS_SUBNORMALS : 0};
  memcpy(value.dims, tensor->shape.dims, value.rank * sizeof *value.dims);
  if (tw_is_constant(tensor) || (is_early && stage == TW_VIEW_PLANNED)) value.data = tensor->data;
  return value;
}

static const twite_value *value_of(tw_view *view, const tw_tensor *tensor) {
  if (view->by_id[tensor->id]) return view->by_id[tensor->id];
  const size_t id = view->partition.value_count;
  twite_value *value = TW_NEW(&view->region, twite_value, 1);
  const twite_value **values = tw_region_grow(&view->region, view->values, id, sizeof(void *));
  uint32_t *ids = tw_region_grow(&view->region, view->ids, id, sizeof *ids);
  if (view->region.exhausted) return NULL;
  *value = describe(tensor, view->stage);
  value->id = view->partition.value_count++;
  view->partition.values = view->values = values;
  view->ids = ids;
  ids[id] = tensor->id;
  values[id] = view->by_id[tensor->id] = value;
  return value;
}

const twite_value *const *tw_view_values(tw_view *view, tw_tensor *const *tensors, size_t count) {
  const twite_value **list = TW_NEW(&view->region, const twite_value *, count);
  for (size_t i = 0; list && i < count; i++)
    if (tensors[i]) list[i] = value_of(view, tensors[i]);
  return list;
}

static const char *name_of(tw_region *region, const tw_node *node) {
  if (node->op->fields) return node->op->name;
  const size_t length = strlen(node->origin);
  char *name = tw_region_array(region, length + 2, 1);
  if (!name) return NULL;
  name[0] = '?';
  memcpy(name + 1, node->origin, length + 1);
  return name;
}

void tw_view_add(tw_view *view, const tw_node *node) {
  tw_region *region = &view->region;
  twite_attribute read[TW_MAX_ATTRIBUTES];
  size_t count = node->op->fields ? tw_read_fields(node->op->fields, node->attrs, read) : 0;
  if (view->stage == TW_VIEW_PLANNED && node->op->sized_fields)
    count += node->op->sized_fields(node, read + count);
  const twite_attribute *attributes = tw_region_copy(region, read, count * sizeof *read);
  const twite_attribute **list = TW_NEW(region, const twite_attribute *, count);
  twite_operation *operation = TW_NEW(region, twite_operation, 1);
  const twite_operation **operations =
      tw_region_grow(region, view->operations, view->partition.operation_count, sizeof(void *));
  if (region->exhausted) return;
  for (size_t i = 0; i < count; i++) list[i] = &attributes[i];
  size_t inputs = node->in_count;
  while (inputs && !node->in[inputs - 1]) inputs--;
  const tw_range clamp = node->op == &tw_op_clamp     ? *(const tw_range *)node->attrs
                         : tw_has(node, TW_OP_CLAMPS) ? node->clamp
                                                      : TW_NO_CLAMP;
  *operation = (twite_operation){.op = name_of(region, node),
                                 .input_count = inputs,
                                 .output_count = node->out_count,
                                 .attribute_count = count,
                                 .attributes = list,
                                 clamp.low,
                                 clamp.high};
  operation->inputs = tw_view_values(view, node->in, inputs);
  operation->outputs = tw_view_values(view, node->out, node->out_count);
  view->partition.operations = view->operations = operations;
  operations[view->partition.operation_count++] = operation;
}

void tw_view_free(tw_view *view) {
  for (size_t i = 0; i < view->partition.value_count; i++) view->by_id[view->ids[i]] = NULL;
  tw_region_free(&view->region);
}

// The length comes first, so that no two different sequences give the same stream.
static void hash_bytes(tw_hash *hash, const void *bytes, size_t size) {
  tw_hash_number(hash, size);
  tw_hash_add(hash, bytes, size);
}

static void hash_list(tw_hash *hash, const twite_value *const *values, size_t count) {
  tw_hash_number(hash, count);
  for (size_t i = 0; i < count; i++) tw_hash_number(hash, values[i] ? values[i]->id : UINT64_MAX);
}

static void hash_operation(tw_hash *hash, const twite_operation *operation) {
  tw_hash_text(hash, operation->op);
  hash_list(hash, operation->inputs, operation->input_count);
  hash_list(hash, operation->outputs, operation->output_count);
  tw_hash_add(hash, (float[]){operation->low, operation->high}, 2 * sizeof(float));
  tw_hash_number(hash, operation->attribute_count);
  for (size_t i = 0; i < operation->attribute_count; i++) {
    const twite_attribute *attribute = operation->attributes[i];
    tw_hash_text(hash, attribute->name);
    tw_hash_text(hash, attribute->word ? attribute->word : "");
    hash_bytes(hash, attribute->numbers, attribute->count * sizeof(double));
  }
}

void tw_hash_partition(tw_hash *hash, const twite_partition *partition, bool with_constants) {
  tw_hash_number(hash, partition->value_count);
  for (size_t i = 0; i < partition->value_count; i++) {
    const twite_value *value = partition->values[i];
    if (value->kind == TWITE_CONSTANT && !with_constants) continue;
    const uint64_t facts[] = {value->kind, value->type, value->free_dims, value->scale_axis,
                              value->scale_block};
    tw_hash_add(hash, facts, sizeof facts);
    hash_bytes(hash, value->dims, value->rank * sizeof *value->dims);
    hash_bytes(hash, value->scales, value->scale_count * sizeof *value->scales);
    hash_bytes(hash, value->zero_points, value->scale_count * sizeof *value->zero_points);
    hash_bytes(hash, value->data, value->data ? value->bytes : 0);
  }
  hash_list(hash, partition->inputs, partition->input_count);
  hash_list(hash, partition->outputs, partition->output_count);
  for (size_t i = 0; i < partition->operation_count; i++)
    hash_operation(hash, partition->operations[i]);
}
