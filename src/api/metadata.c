// The calls of twite/metadata.h. The readers have already put everything in its public form.
#include "runtime/model.h"

const twite_metadata *twite_model_metadata(const twite_model *model, size_t index) {
  const tw_metadata *metadata = &model->module.metadata;
  return index < metadata->entry_count ? &metadata->entries[index] : NULL;
}

twite_status twite_model_check_metadata(const twite_model *model, twite_error *error) {
  if (!model->module.metadata.is_damaged) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "the model's metadata is damaged");
}

static const twite_tensor_metadata *find(tw_tensor_metadata_list list, size_t signature,
                                         size_t index) {
  static const twite_tensor_metadata nothing;
  return signature == 0 && index < list.count ? &list.items[index] : &nothing;
}

const twite_tensor_metadata *twite_model_input_metadata(const twite_model *model, size_t signature,
                                                        size_t index) {
  if (!twite_model_input(model, signature, index)) return NULL;
  return find(model->module.metadata.inputs, signature, index);
}

const twite_tensor_metadata *twite_model_output_metadata(const twite_model *model, size_t signature,
                                                         size_t index) {
  if (!twite_model_output(model, signature, index)) return NULL;
  return find(model->module.metadata.outputs, signature, index);
}

const twite_archive *twite_model_archive(const twite_model *model) {
  const twite_archive *archive = &model->module.metadata.archive;
  return archive->size ? archive : NULL;
}

const twite_tflite_subgraph *twite_model_tflite_subgraph(const twite_model *model, size_t index) {
  const tw_tables *tables = &model->module.tables;
  return index < tables->subgraph_count ? &tables->subgraphs[index].subgraph : NULL;
}

const twite_tflite_tensor *twite_model_tflite_tensor(const twite_model *model, size_t subgraph,
                                                     size_t index) {
  const twite_tflite_subgraph *found = twite_model_tflite_subgraph(model, subgraph);
  if (!found || index >= found->tensor_count) return NULL;
  return &model->module.tables.subgraphs[subgraph].tensors[index];
}

const twite_tflite_signature *twite_model_tflite_signature(const twite_model *model, size_t index) {
  const tw_tables *tables = &model->module.tables;
  return index < tables->signature_count ? &tables->signatures[index] : NULL;
}
