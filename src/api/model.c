#include "runtime/model.h"

#include "api/options.h"

const char *twite_version(void) { return TWITE_VERSION; }

twite_status twite_check_memory(size_t bytes, twite_error *error) {
  return tw_check_memory(bytes, error);
}

static twite_status check_operators(const twite_model_options *options, twite_error *error) {
  for (size_t i = 0; i < options->operator_count; i++) {
    const twite_operator *op = options->operators[i];
    if (!op || op->size < sizeof *op || !op->name || !op->shape || !op->run)
      return tw_fail(error, TWITE_INVALID, "operator %zu lacks its size, name, shape or run", i);
  }
  return TWITE_OK;
}

static twite_status open_delegate(twite_model *model, const twite_delegation *given,
                                  twite_error *error) {
  twite_delegation asked = {0};
  TW_TRY(tw_read_options(given, &asked, sizeof asked, error));
  model->host = TW_NEW(&model->module.region, tw_host, 1);
  if (!model->host) return tw_no_memory(error);
  return tw_host_open(model->host, &asked, &model->module.region, error);
}

// Weights that were read from both sides of a write would belong to no model.
static twite_status check_unchanged(const twite_model *model, const tw_origin *from,
                                    twite_error *error) {
  bool was_written =
      from->path
          ? tw_path_was_written(from->path, NULL, model->mapping.stamp)
          : from->descriptor && tw_descriptor_was_written(*from->descriptor, model->mapping.stamp);
  for (size_t i = 0; i < model->module.file_count; i++) {
    const tw_external_file *file = &model->module.files[i];
    was_written |= tw_path_was_written(from->path, file->name, file->mapping.stamp);
  }
  if (!was_written) return TWITE_OK;
  return tw_fail(error, TWITE_SYSTEM, "the model was written to while it was being opened");
}

static twite_status leave_files(twite_model *model, const tw_origin *from, const char *cache_folder,
                                twite_error *error) {
  TW_TRY(tw_detach_constants(model, error));
  TW_TRY(check_unchanged(model, from, error));
  tw_weight_cache_store(&model->cache, cache_folder);
  if (model->keeps_mapped) return TWITE_OK;
  tw_unmap(&model->mapping);
  for (size_t i = 0; i < model->module.file_count; i++) tw_unmap(&model->module.files[i].mapping);
  return TWITE_OK;
}

static twite_status read_model(twite_model *model, const tw_origin *from,
                               const twite_model_options *options, twite_error *error) {
  if (from->path) TW_TRY(tw_map_file(from->path, &model->mapping, error));
  if (from->descriptor)
    TW_TRY(
        tw_map_descriptor(*from->descriptor, from->offset, from->length, &model->mapping, error));
  const tw_mapping *file = model->mapping.bytes ? &model->mapping : &from->memory;
  const tw_source source = {.bytes = file->bytes,
                            .size = file->size,
                            .customs = {options->operators, options->operator_count},
                            .path = from->path,
                            .external_data = options->external_data,
                            .external_data_context = options->external_data_context,
                            .kept = options->kept_tensors,
                            .kept_count = options->kept_tensor_count,
                            .resizable = options->resizable,
                            .overridden = options->overridden,
                            .overridden_count = options->overridden_count,
                            .any_rank = options->any_rank,
                            .keep_metadata = options->keep_metadata,
                            .keep_tables = options->keep_tables};
  TW_TRY(tw_read(&source, &model->module, error));
  if (options->overridden_count && !model->module.overridable_count)
    return tw_fail(error, TWITE_INVALID, "it has no initialiser that can be overridden");
  TW_TRY(tw_detach_descriptions(model, error));
  TW_TRY(tw_module_keep(&model->module, options->kept_tensors, options->kept_tensor_count, error));
  const tw_weight_source packed_from = {.options = options,
                                        .cpu = &model->cpu,
                                        .origin = from,
                                        .file = file,
                                        .module = &model->module};
  TW_TRY(tw_weight_cache_open(&model->cache, &packed_from, error));
  TW_TRY(options->describe_only ? tw_model_describe(model, error)
                                : tw_model_build(model, options->reference, error));
  return leave_files(model, from, options->cache_folder, error);
}

static twite_status load(twite_model *model, const tw_origin *from,
                         const twite_model_options *options, twite_error *error) {
  const char *cap = options->isa ? options->isa : tw_environment("TWITE_ISA");
  TW_TRY(tw_describe_cpu(cap, options->precision, &model->cpu, error));
  TW_TRY(check_operators(options, error));
  if (options->delegation) TW_TRY(open_delegate(model, options->delegation, error));
  model->keeps_graph = options->keep_graph;
  model->keeps_mapped = options->keep_mapped;
  model->last_row_of = options->last_row_of;
  model->quantizes_activations = options->quantize_activations;
  model->packing_threads = options->threads;
  // What is folded now must equal what a run would have computed.
  const uint64_t mode = tw_float_mode_enter();
  const twite_status status = read_model(model, from, options, error);
  tw_float_mode_restore(mode);
  tw_region_free(&model->cache.log.region);
  if (status && from->path) tw_error_prefix(error, "%s", from->path);
  return status;
}

static twite_status open_model(const tw_origin *from, const twite_model_options *given,
                               twite_model **result, twite_error *error) {
  *result = NULL;
  twite_model_options options = {0};
  TW_TRY(tw_read_options(given, &options, sizeof options, error));
  const twite_allocator *allocator = options.allocator ? options.allocator : &tw_system_allocator;
  twite_model *model = allocator->allocate(allocator->context, sizeof *model, TW_ALIGNMENT);
  if (!model) return tw_no_memory(error);
  *model = (twite_model){.module.region.heap = &model->heap};
  tw_heap_init(&model->heap, allocator, options.memory_limit);
  const twite_status status =
      tw_heap_explain(&model->heap, load(model, from, &options, error), error);
  if (status)
    twite_model_free(model);
  else
    *result = model;
  return status;
}

twite_status twite_model_open(const char *path, const twite_model_options *options,
                              twite_model **model, twite_error *error) {
  return open_model(&(tw_origin){.path = path ? path : ""}, options, model, error);
}

twite_status twite_model_open_descriptor(int descriptor, uint64_t offset, uint64_t length,
                                         const twite_model_options *options, twite_model **model,
                                         twite_error *error) {
  return open_model(
      &(tw_origin){.path = NULL, .descriptor = &descriptor, .offset = offset, .length = length},
      options, model, error);
}

twite_status twite_model_open_memory(const void *bytes, size_t size,
                                     const twite_model_options *options, twite_model **model,
                                     twite_error *error) {
  return open_model(&(tw_origin){.memory = {bytes, bytes ? size : 0}}, options, model, error);
}

void twite_model_free(twite_model *model) {
  if (!model) return;
  if (model->host) tw_host_close(model->host);
  tw_module_free(&model->module);
  tw_unmap(&model->mapping);
  tw_unmap(&model->cache.mapping);
  const twite_allocator allocator = model->heap.allocator;
  allocator.release(allocator.context, model, sizeof *model);
}

const char *twite_model_format(const twite_model *model) { return model->module.format; }
const char *twite_model_isa(const twite_model *model) { return model->cpu.isa->name; }
twite_cache_use twite_model_cache_use(const twite_model *model) { return model->cache.use; }
size_t twite_model_variable_count(const twite_model *model) { return model->module.variable_count; }
size_t twite_model_signature_count(const twite_model *model) {
  return model->module.signature_count;
}

const char *twite_model_operator(const twite_model *model, size_t index, size_t *nodes) {
  if (index >= model->module.tally_count) return NULL;
  if (nodes) *nodes = model->module.tallies[index].nodes;
  return model->module.tallies[index].name;
}

const char *twite_model_unsupported(const twite_model *model, size_t index, size_t *nodes,
                                    const char **reason) {
  if (index >= model->module.refusal_count) return NULL;
  const tw_refusal *kind = &model->module.refusals[index];
  if (nodes) *nodes = kind->nodes;
  if (reason) *reason = kind->reason;
  return kind->first->origin;
}

uint64_t twite_model_weight_bytes(const twite_model *model) { return model->module.weight_bytes; }

const char *twite_model_external_file(const twite_model *model, size_t index) {
  return index < model->module.file_count ? model->module.files[index].name : NULL;
}

const twite_tensor *twite_model_overridable(const twite_model *model, size_t index) {
  return index < model->module.overridable_count ? &model->module.overridable[index] : NULL;
}

static const tw_graph *graph_of(const twite_model *model, size_t signature) {
  static const tw_graph none;
  const tw_module *module = &model->module;
  return signature < module->signature_count ? module->signatures[signature].graph : &none;
}

const char *twite_model_signature_name(const twite_model *model, size_t signature) {
  const tw_module *module = &model->module;
  return signature < module->signature_count ? module->signatures[signature].name : NULL;
}

size_t twite_model_input_count(const twite_model *model, size_t signature) {
  return graph_of(model, signature)->input_count;
}

size_t twite_model_output_count(const twite_model *model, size_t signature) {
  return graph_of(model, signature)->output_count;
}

const twite_tensor *twite_model_input(const twite_model *model, size_t signature, size_t index) {
  if (index >= twite_model_input_count(model, signature)) return NULL;
  return &model->descriptions[signature][index];
}

const twite_tensor *twite_model_output(const twite_model *model, size_t signature, size_t index) {
  if (index >= twite_model_output_count(model, signature)) return NULL;
  return &model->descriptions[signature][twite_model_input_count(model, signature) + index];
}

twite_status twite_model_find_signature(const twite_model *model, const char *name,
                                        size_t *signature, twite_error *error) {
  const tw_module *module = &model->module;
  for (size_t s = 0; s < module->signature_count; s++) {
    if (strcmp(module->signatures[s].name, name) != 0) continue;
    *signature = s;
    return TWITE_OK;
  }
  tw_error_set(error, TWITE_INVALID, "no signature is named \"%.200s\"; the model has", name);
  for (size_t s = 0; s < module->signature_count; s++)
    tw_error_append(error, "%s \"%.200s\"", s ? "," : "", module->signatures[s].name);
  return TWITE_INVALID;
}

// The signature's names come first, since they are the ones shown.
static twite_status find_end(const char *what, const tw_tensor *shown, tw_tensor *const *own,
                             size_t count, const char *name, size_t *index, twite_error *error) {
  for (size_t i = 0; i < 2 * count; i++) {
    if (strcmp(i < count ? shown[i].name : own[i - count]->name, name) != 0) continue;
    *index = i % count;
    return TWITE_OK;
  }
  tw_error_set(error, TWITE_INVALID, "no %s is named \"%.200s\"; the model has%s", what, name,
               count ? "" : " none");
  for (size_t i = 0; i < count; i++)
    tw_error_append(error, "%s \"%.200s\"", i ? "," : "", shown[i].name);
  return TWITE_INVALID;
}

twite_status twite_model_find_input(const twite_model *model, size_t signature, const char *name,
                                    size_t *index, twite_error *error) {
  const tw_graph *graph = graph_of(model, signature);
  return find_end("input", twite_model_input(model, signature, 0), graph->inputs,
                  graph->input_count, name, index, error);
}

twite_status twite_model_find_output(const twite_model *model, size_t signature, const char *name,
                                     size_t *index, twite_error *error) {
  const tw_graph *graph = graph_of(model, signature);
  return find_end("output", twite_model_output(model, signature, 0), graph->outputs,
                  graph->output_count, name, index, error);
}
