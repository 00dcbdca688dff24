// Descriptions, quantisation and the building of a model.
#include "stand_in.h"

#include <stdlib.h>
#include <string.h>

void *allocate(size_t count, size_t size) {
  void *memory = calloc(count ? count : 1, size ? size : 1);
  if (!memory) abort();
  return memory;
}

void *copy_of(const void *bytes, size_t size) { return memcpy(allocate(1, size), bytes, size); }

static void *grown(void *items, size_t count, size_t size) {
  items = realloc(items, (count + 1) * size);
  if (!items) abort();
  return items;
}

size_t count_of(const NN_TensorDesc *shape) {
  size_t count = 1;
  for (int axis = 0; axis < shape->rank; axis++) count *= (size_t)shape->dims[axis];
  return count;
}

size_t bytes_of(const NN_TensorDesc *shape) {
  const bool is_word = shape->type == OH_NN_INT32 || shape->type == OH_NN_FLOAT32;
  return count_of(shape) * (shape->type == OH_NN_INT64 ? 8 : is_word ? 4 : 1);
}

NN_TensorDesc *OH_NNTensorDesc_Create(void) { return allocate(1, sizeof(NN_TensorDesc)); }

OH_NN_ReturnCode OH_NNTensorDesc_SetDataType(NN_TensorDesc *it, OH_NN_DataType type) {
  RULE(it && type != OH_NN_UNKNOWN);
  it->type = type;
  return OH_NN_SUCCESS;
}

OH_NN_ReturnCode OH_NNTensorDesc_SetShape(NN_TensorDesc *it, const int32_t *dims, size_t rank) {
  RULE(it && dims && rank > 0 && rank <= MOST_AXES);
  it->rank = (int)rank;
  memcpy(it->dims, dims, rank * sizeof *dims);
  return OH_NN_SUCCESS;
}

OH_NN_ReturnCode OH_NNTensorDesc_SetFormat(NN_TensorDesc *it, OH_NN_Format format) {
  RULE(it);
  it->format = format;
  return OH_NN_SUCCESS;
}

OH_NN_ReturnCode OH_NNTensorDesc_Destroy(NN_TensorDesc **it) {
  RULE(it && *it);
  free(*it);
  *it = NULL;
  return OH_NN_SUCCESS;
}

struct NN_QuantParam {
  size_t scale_count, zero_count, width_count;
  double *scales;
  int32_t *zero_points;
};

NN_QuantParam *OH_NNQuantParam_Create(void) { return allocate(1, sizeof(NN_QuantParam)); }

OH_NN_ReturnCode OH_NNQuantParam_SetScales(NN_QuantParam *it, const double *scales, size_t count) {
  RULE(it && scales && count && !it->scales);
  it->scales = copy_of(scales, (it->scale_count = count) * sizeof *scales);
  return OH_NN_SUCCESS;
}

OH_NN_ReturnCode OH_NNQuantParam_SetZeroPoints(NN_QuantParam *it, const int32_t *zeros,
                                               size_t count) {
  RULE(it && zeros && count && !it->zero_points);
  it->zero_points = copy_of(zeros, (it->zero_count = count) * sizeof *zeros);
  return OH_NN_SUCCESS;
}

OH_NN_ReturnCode OH_NNQuantParam_SetNumBits(NN_QuantParam *it, const uint32_t *bits, size_t count) {
  RULE(it && bits && count);
  for (size_t i = 0; i < count; i++) RULE(bits[i] == 8);
  it->width_count = count;
  return OH_NN_SUCCESS;
}

OH_NN_ReturnCode OH_NNQuantParam_Destroy(NN_QuantParam **it) {
  RULE(it && *it);
  free((*it)->scales);
  free((*it)->zero_points);
  free(*it);
  *it = NULL;
  return OH_NN_SUCCESS;
}

OH_NNModel *OH_NNModel_Construct(void) { return allocate(1, sizeof(OH_NNModel)); }

void OH_NNModel_Destroy(OH_NNModel **model) {
  for (uint32_t i = 0; i < (*model)->tensor_count; i++) {
    free((*model)->tensors[i].scales);
    free((*model)->tensors[i].zero_points);
    free((*model)->tensors[i].data);
  }
  free((*model)->tensors);
  free((*model)->nodes);
  free((*model)->answers);
  free(*model);
  *model = NULL;
}

OH_NN_ReturnCode OH_NNModel_AddTensorToModel(OH_NNModel *model, const NN_TensorDesc *shape) {
  RULE(model && !model->is_finished && shape && shape->type != OH_NN_UNKNOWN && shape->rank);
  for (int axis = 0; axis < shape->rank; axis++) RULE(shape->dims[axis] > 0);
  RULE(bytes_of(shape) <= UINT32_MAX);
  model->tensors = grown(model->tensors, model->tensor_count, sizeof(tensor));
  model->tensors[model->tensor_count++] = (tensor){*shape};
  return OH_NN_SUCCESS;
}

static bool can_set(const OH_NNModel *model, uint32_t index) {
  return model && !model->is_finished && index < model->tensor_count;
}

OH_NN_ReturnCode OH_NNModel_SetTensorData(OH_NNModel *model, uint32_t index, const void *data,
                                          size_t size) {
  RULE(can_set(model, index) && data && !model->tensors[index].data);
  RULE(size == bytes_of(&model->tensors[index].shape));
  model->tensors[index].data = copy_of(data, size);
  return OH_NN_SUCCESS;
}

OH_NN_ReturnCode OH_NNModel_SetTensorQuantParams(OH_NNModel *model, uint32_t index,
                                                 NN_QuantParam *set) {
  RULE(can_set(model, index) && set && set->scale_count);
  RULE(set->zero_count == set->scale_count && set->width_count == set->scale_count);
  tensor *it = &model->tensors[index];
  RULE(!it->scales && (it->shape.type == OH_NN_INT8 || it->shape.type == OH_NN_UINT8));
  RULE(set->scale_count == 1 || set->scale_count == (size_t)it->shape.dims[0]);
  it->scale_count = set->scale_count;
  it->scales = copy_of(set->scales, it->scale_count * sizeof *it->scales);
  it->zero_points = copy_of(set->zero_points, it->scale_count * sizeof *it->zero_points);
  return OH_NN_SUCCESS;
}

OH_NN_ReturnCode OH_NNModel_SetTensorType(OH_NNModel *model, uint32_t index,
                                          OH_NN_TensorType role) {
  RULE(can_set(model, index));
  model->tensors[index].role = role;
  return OH_NN_SUCCESS;
}

static OH_NN_ReturnCode take_list(const OH_NNModel *model, const OH_NN_UInt32Array *list,
                                  bool of_parameters, uint32_t *to) {
  RULE(list && !list->data == !list->size);
  RULE(of_parameters ? list->size <= MOST_PARAMETERS : list->size && list->size <= MOST_ENDS);
  for (uint32_t i = 0; i < list->size; i++) {
    RULE(list->data[i] < model->tensor_count);
    RULE((model->tensors[list->data[i]].role != OH_NN_TENSOR) == of_parameters);
    to[i] = list->data[i];
  }
  return OH_NN_SUCCESS;
}

OH_NN_ReturnCode OH_NNModel_AddOperation(OH_NNModel *model, OH_NN_OperationType type,
                                         const OH_NN_UInt32Array *parameters,
                                         const OH_NN_UInt32Array *inputs,
                                         const OH_NN_UInt32Array *outputs) {
  RULE(model && !model->is_finished && outputs && outputs->size == 1);
  node it = {type};
  TRY(take_list(model, parameters, true, it.parameters));
  TRY(take_list(model, inputs, false, it.inputs));
  TRY(take_list(model, outputs, false, &it.output));
  it.input_count = inputs->size;
  it.parameter_count = parameters->size;
  TRY(check_node(model, &it));
  model->nodes = grown(model->nodes, model->node_count, sizeof it);
  model->nodes[model->node_count++] = it;
  return OH_NN_SUCCESS;
}

OH_NN_ReturnCode OH_NNModel_SpecifyInputsAndOutputs(OH_NNModel *model,
                                                    const OH_NN_UInt32Array *inputs,
                                                    const OH_NN_UInt32Array *outputs) {
  RULE(model && !model->is_finished && !model->input_count);
  TRY(take_list(model, inputs, false, model->inputs));
  TRY(take_list(model, outputs, false, model->outputs));
  for (uint32_t i = 0; i < inputs->size; i++)
    for (uint32_t o = 0; o < outputs->size; o++) RULE(inputs->data[i] != outputs->data[o]);
  model->input_count = inputs->size;
  model->output_count = outputs->size;
  return OH_NN_SUCCESS;
}

static OH_NN_ReturnCode check_order(const OH_NNModel *model, bool *is_known) {
  for (uint32_t i = 0; i < model->tensor_count; i++) is_known[i] = model->tensors[i].data;
  for (uint32_t i = 0; i < model->input_count; i++) is_known[model->inputs[i]] = true;
  for (uint32_t n = 0; n < model->node_count; n++) {
    const node *it = &model->nodes[n];
    for (uint32_t i = 0; i < it->input_count; i++) RULE(is_known[it->inputs[i]]);
    RULE(!is_known[it->output]);
    is_known[it->output] = true;
  }
  for (uint32_t i = 0; i < model->output_count; i++)
    RULE(is_known[model->outputs[i]] && !model->tensors[model->outputs[i]].data);
  return OH_NN_SUCCESS;
}

OH_NN_ReturnCode OH_NNModel_Finish(OH_NNModel *model) {
  RULE(model && !model->is_finished && model->node_count && model->input_count);
  bool *is_known = allocate(model->tensor_count, sizeof *is_known);
  const OH_NN_ReturnCode code = check_order(model, is_known);
  free(is_known);
  model->is_finished = !code;
  return code;
}

OH_NN_ReturnCode OH_NNModel_GetAvailableOperations(OH_NNModel *model, size_t device,
                                                   const bool **answers, uint32_t *count) {
  RULE(model && model->is_finished && device_name(device) && answers && !*answers && count);
  free(model->answers);
  *answers = model->answers = allocate(model->node_count, sizeof *model->answers);
  *count = model->node_count;
  for (uint32_t n = 0; n < *count; n++)
    model->answers[n] = device_takes(device, model, &model->nodes[n]);
  return OH_NN_SUCCESS;
}
