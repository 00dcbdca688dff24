// Each operation is first written in the plainest way. The device is then asked, and those that it
// refuses are written in their next way, until it takes them all or one has no way left.
#include "model.h"

#include "operators.h"

#include <stdlib.h>

static const nnrt_operator *find_operator(const char *name) {
  const nnrt_operator *const tables[] = {nnrt_layers, nnrt_arithmetic, nnrt_movement};
  for (size_t t = 0; t < sizeof tables / sizeof *tables; t++) // NOLINT(*-sizeof-expression)
    for (const nnrt_operator *row = tables[t]; row->name; row++)
      if (strcmp(row->name, name) == 0) return row;
  return NULL;
}

typedef struct step {
  unsigned way;
  bool is_refused;
  struct step *mul; // For an Add, the Mul with which it can be a Scale.
  bool is_absorbed; // For that Mul, while they are.
} step;

static twite_status find_scales(const twite_partition *p, step *steps, twite_error *error) {
  struct {
    size_t uses, producer; // The latter counts from 1.
  } *values = calloc(p->value_count, sizeof *values);
  if (!values) return delegate_no_memory(error);
  for (size_t i = 0; i < p->output_count; i++) values[p->outputs[i]->id].uses++;
  for (size_t n = 0; n < p->operation_count; n++) {
    const twite_operation *op = p->operations[n];
    values[op->outputs[0]->id].producer = n + 1;
    for (size_t i = 0; i < op->input_count; i++)
      if (op->inputs[i]) values[op->inputs[i]->id].uses++;
  }
  for (size_t n = 0; n < p->operation_count; n++) {
    const twite_operation *op = p->operations[n];
    for (size_t i = 0; i < op->input_count && !steps[n].mul; i++) {
      const size_t id = op->inputs[i] ? op->inputs[i]->id : 0, from = values[id].producer;
      if (op->inputs[i] && from && values[id].uses == 1 &&
          nnrt_is_scale(p->operations[from - 1], op))
        steps[n].mul = &steps[from - 1];
    }
  }
  free(values);
  return TWITE_OK;
}

static twite_status write_all(nnrt_builder *b, const twite_partition *p, step *steps) {
  uint32_t inputs[NNRT_MAX_ENDS], outputs[NNRT_MAX_ENDS];
  for (size_t i = 0; i < p->input_count; i++) {
    const twite_value *value = p->inputs[i];
    b->computed[value->id] = nnrt_add_tensor(b, value, nnrt_shape_of(value), NULL);
    inputs[i] = b->computed[value->id].index;
  }
  for (size_t n = 0; n < p->operation_count; n++)
    if (steps[n].mul) steps[n].mul->is_absorbed = !(steps[n].way & NO_SCALE);
  for (size_t n = 0; !b->status && n < p->operation_count; n++) {
    if (steps[n].is_absorbed) continue;
    b->origin = n, b->op = p->operations[n], b->way = steps[n].way, b->is_clamped = false;
    const nnrt_operator *row = find_operator(b->op->op);
    if (steps[n].mul && steps[n].mul->is_absorbed)
      nnrt_write_scale(b, p->operations[steps[n].mul - steps]);
    else
      row->write(b, row);
  }
  DELEGATE_TRY(b->status);
  for (size_t i = 0; i < p->output_count; i++) outputs[i] = b->computed[p->outputs[i]->id].index;
  const OH_NN_UInt32Array from = {inputs, (uint32_t)p->input_count};
  const OH_NN_UInt32Array to = {outputs, (uint32_t)p->output_count};
  DELEGATE_TRY(
      NNRT_CALL(b->device, b->error, OH_NNModel_SpecifyInputsAndOutputs, b->model, &from, &to));
  return NNRT_CALL(b->device, b->error, OH_NNModel_Finish, b->model);
}

// Moves each refused operation on to its next way.
static twite_status ask_device(nnrt_builder *b, const twite_partition *p, step *steps,
                               bool *is_taken) {
  const bool *answers = NULL;
  uint32_t count = 0;
  DELEGATE_TRY(NNRT_CALL(b->device, b->error, OH_NNModel_GetAvailableOperations, b->model,
                         b->device->id, &answers, &count));
  for (size_t i = 0; i < b->node_count; i++)
    if (i >= count || !answers[i]) steps[b->origins[i]].is_refused = true;
  *is_taken = true;
  for (size_t n = 0; n < p->operation_count; n++) {
    if (!steps[n].is_refused) continue;
    steps[n].is_refused = *is_taken = false;
    b->op = p->operations[n];
    if (++steps[n].way == (steps[n].mul ? WAYS : NO_SCALE))
      return delegate_fail(b->error, TWITE_UNSUPPORTED, "the device refuses it");
  }
  return TWITE_OK;
}

static twite_status build(const nnrt_device *device, const twite_partition *p, bool is_probe,
                          OH_NNModel **model, twite_error *error) {
  if (p->input_count > NNRT_MAX_ENDS || p->output_count > NNRT_MAX_ENDS)
    return delegate_fail(error, TWITE_LIMIT,
                         "NNRt takes at most %d inputs and outputs, not %zu and %zu", NNRT_MAX_ENDS,
                         p->input_count, p->output_count);
  step *steps = calloc(p->operation_count, sizeof *steps);
  nnrt_tensor *computed = calloc(p->value_count, sizeof *computed);
  twite_status status =
      steps && computed ? find_scales(p, steps, error) : delegate_no_memory(error);
  for (bool is_taken = false; !status && !is_taken;) {
    nnrt_builder b = {device,  device->api.OH_NNModel_Construct(), TWITE_OK, error, computed,
                      is_probe};
    status = b.model ? write_all(&b, p, steps) : delegate_no_memory(error);
    if (!status) status = ask_device(&b, p, steps, &is_taken);
    if (status && b.op && !is_probe) {
      const twite_error cause = *error;
      delegate_describe(error, status, "%s \"%.200s\": %s", b.op->op, b.op->outputs[0]->name,
                        cause.message);
    }
    if (!status && is_taken)
      *model = b.model;
    else if (b.model)
      device->api.OH_NNModel_Destroy(&b.model);
    free(b.origins);
  }
  free(steps);
  free(computed);
  return status;
}

twite_status nnrt_build(const nnrt_device *device, const twite_partition *partition,
                        OH_NNModel **model, twite_error *error) {
  return build(device, partition, false, model, error);
}

// ---- One operation, as the model opens

static size_t tensor_count(const nnrt_operator *row, const twite_operation *op) {
  return row->tensors ? row->tensors : op->input_count;
}

static bool takes_types(const nnrt_device *device, const nnrt_operator *row,
                        const twite_operation *op, twite_error *why) {
  const twite_value *result = op->outputs[0];
  const size_t inputs = tensor_count(row, op);
  const bool has_weights = row->tensors == 2;
  for (size_t i = 0; i < inputs + op->output_count; i++) {
    const twite_value *value = i < inputs ? op->inputs[i] : op->outputs[i - inputs];
    const bool is_byte = value->type == TWITE_I8 || value->type == TWITE_U8;
    if (value->scale_count ? !is_byte : value->type != TWITE_F32)
      return delegate_refuse(why, "it has %s%s, and NNRt is given float32 or quantised bytes",
                             value->scale_count ? "quantised " : "", value->type_name);
    if (value->type != result->type) return delegate_refuse(why, "its tensors differ in type");
    if (is_byte && !device->takes_quantized)
      return delegate_refuse(why, "it is quantised, and the option quantized=on is not set");
    if (value->scale_block || (value->scale_count > 1 && !(has_weights && i == 1)))
      return delegate_refuse(why, "only weights may have several scales, one for each channel");
    if (is_byte && row->moves &&
        (value->scales[0] != result->scales[0] || value->zero_points[0] != result->zero_points[0]))
      return delegate_refuse(why, "its tensors differ in scale");
  }
  return true;
}

// A batch that is left open is recorded as 1, which the model can take. Other extents may not be.
static bool is_recorded(const twite_value *value) {
  return value->free_dims <= 1 && !value->free_rank && value->elements;
}

// Whether the file records enough for the device's answer to mean something.
static bool can_probe(const nnrt_operator *row, const twite_operation *op) {
  const size_t bias = row->tensors == 2;
  bool has_input = false;
  for (size_t i = 0; i < op->input_count; i++) {
    const twite_value *value = op->inputs[i];
    if (!value || value->data) continue;
    if (i >= tensor_count(row, op) + bias || !is_recorded(value)) return false;
    has_input = true;
  }
  for (size_t i = 0; i < op->output_count; i++)
    if (!is_recorded(op->outputs[i])) return false;
  return has_input && op->input_count <= NNRT_MAX_ENDS && op->output_count <= NNRT_MAX_ENDS;
}

// NNRt answers only for a finished model, so the operation is made into one.
static bool device_takes(const nnrt_device *device, const twite_operation *op, twite_error *why) {
  const size_t count = op->input_count + op->output_count;
  twite_value *values = calloc(count, sizeof *values);
  if (!values) return delegate_refuse(why, "the host is out of memory");
  const twite_value *ends[2 * NNRT_MAX_ENDS] = {0}, *inputs[NNRT_MAX_ENDS];
  twite_operation copy = *op;
  copy.inputs = ends;
  copy.outputs = ends + op->input_count;
  twite_partition alone = {
      1, count, 0, op->output_count, &(const twite_operation *){&copy}, ends, inputs, copy.outputs};
  for (size_t i = 0; i < count; i++) {
    const twite_value *value =
        i < op->input_count ? op->inputs[i] : op->outputs[i - op->input_count];
    ends[i] = value ? &values[i] : NULL;
    if (!value) continue;
    values[i] = *value;
    values[i].id = i;
    if (i < op->input_count && !value->data) inputs[alone.input_count++] = ends[i];
  }
  OH_NNModel *model = NULL;
  const bool is_taken = build(device, &alone, true, &model, why) == TWITE_OK;
  if (model) device->api.OH_NNModel_Destroy(&model);
  free(values);
  return is_taken;
}

bool nnrt_supports(const nnrt_device *device, const twite_operation *op, twite_error *why) {
  const nnrt_operator *row = find_operator(op->op);
  if (!row) return delegate_refuse(why, "the NNRt delegate has no %s", op->op);
  const char *unknown = twite_unknown_attribute(op, row->attributes ? row->attributes : "");
  if (unknown) return delegate_refuse(why, "its attribute %s is not known", unknown);
  if (!takes_types(device, row, op, why)) return false;
  const char *objection = row->objection ? row->objection(op) : NULL;
  if (objection) return delegate_refuse(why, "%s", objection);
  return !can_probe(row, op) || device_takes(device, op, why);
}
