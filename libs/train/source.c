#include "train/source.h"

#include "train/graph/loops.h"

#include "ops/verify.h"
#include "passes/passes.h"

#include <string.h>

static twite_status add_file(tr_source *source, tr_file file, twite_error *error) {
  tr_file *files =
      tw_region_grow(&source->region, source->files, source->file_count, sizeof *files);
  if (!files) {
    if (file.is_mapped) tw_unmap(&file.content);
    return tw_no_memory(error);
  }
  source->files = files;
  files[source->file_count++] = file;
  return TWITE_OK;
}

twite_status tr_source_open(tr_source *source, const char *path, tw_mapping memory,
                            twite_error *error) {
  if (path) TW_TRY(tw_map_file(path, &memory, error));
  TW_TRY(add_file(source, (tr_file){.content = memory, .is_mapped = path}, error));
  if (!path) return TWITE_OK;
  source->path = tw_region_text(&source->region, path, strlen(path));
  return source->path ? TWITE_OK : tw_no_memory(error);
}

void tr_source_close(tr_source *source) {
  for (size_t i = 0; i < source->file_count; i++)
    if (source->files[i].is_mapped) tw_unmap(&source->files[i].content);
  tw_region_free(&source->region);
}

twite_status tr_source_check(const tr_source *source, twite_error *error) {
  for (const tr_file *file = source->files; file < source->files + source->file_count; file++)
    if (file->is_mapped && tw_path_was_written(source->path, file->name, file->content.stamp))
      return tw_fail(error, TWITE_SYSTEM,
                     "%s has been written to since the trainer opened it; a checkpoint still keeps "
                     "what has been learnt",
                     file->name ? file->name : source->path);
  return TWITE_OK;
}

const tr_file *tr_source_file_of(const tr_source *source, const void *address) {
  for (size_t i = 0; i < source->file_count; i++)
    if (tw_mapping_holds(&source->files[i].content, address)) return &source->files[i];
  return NULL;
}

void tr_source_drop_pages(const tr_source *source, const void *bytes, size_t size) {
  for (const tr_file *file = source->files; file < source->files + source->file_count; file++)
    if (file->is_mapped)
      tw_mapping_drop(&file->content, bytes ? bytes : file->content.bytes,
                      bytes ? size : file->content.size);
}

tw_digest tr_source_digest(const tr_source *source) {
  enum { PIECE = 1 << 20 };
  tw_digest all = {0};
  for (const tr_file *file = source->files; file < source->files + source->file_count; file++) {
    tw_hash hash = tw_hash_begin();
    for (size_t at = 0; at < file->content.size; at += PIECE) {
      const size_t size = tw_min(PIECE, file->content.size - at);
      tw_hash_add(&hash, file->content.bytes + at, size);
      tr_source_drop_pages(source, file->content.bytes + at, size);
    }
    const tw_digest own = tw_hash_end(&hash);
    for (size_t i = 0; i < sizeof all.bytes; i++) all.bytes[i] += own.bytes[i];
  }
  return all;
}

// Each external file is mapped once, so that a weight has the same address in every reading.
static twite_status find_external(void *context, const char *name, const void **bytes, size_t *size,
                                  twite_error *error) {
  tr_source *source = context;
  size_t index = 1;
  while (index < source->file_count && strcmp(source->files[index].name, name) != 0) index++;
  if (index == source->file_count) {
    if (!source->path)
      return tw_fail(error, TWITE_INVALID, "a model in memory has no folder: open it by its path");
    tr_file file = {tw_region_text(&source->region, name, strlen(name)), .is_mapped = true};
    if (!file.name) return tw_no_memory(error);
    TW_TRY(tw_map_beside(source->path, name, &file.content, error));
    TW_TRY(add_file(source, file, error));
  }
  *bytes = source->files[index].content.bytes;
  *size = source->files[index].content.size;
  return TWITE_OK;
}

twite_status tr_source_describe(tr_source *source, twite_model **model, twite_error *error) {
  const twite_model_options options = {.size = sizeof options,
                                       .describe_only = true,
                                       .keep_metadata = true,
                                       .external_data = find_external,
                                       .external_data_context = source};
  const tw_mapping file = source->files[0].content;
  return twite_model_open_memory(file.bytes, file.size, &options, model, error);
}

// The model is shown the mappings, so that it gives back their pages as it packs.
static twite_status lend_mappings(const tr_source *source, twite_model *model, twite_error *error) {
  tw_module *module = &model->module;
  if (source->files[0].is_mapped) model->mapping = source->files[0].content;
  module->files = TW_NEW(&module->region, tw_external_file, source->file_count);
  if (!module->files) return tw_no_memory(error);
  for (const tr_file *file = source->files + 1; file < source->files + source->file_count; file++)
    if (file->is_mapped)
      module->files[module->file_count++] = (tw_external_file){file->name, file->content};
  return tw_detach_descriptions(model, error);
}

static twite_status keep_one_output(tw_module *module, size_t output, const tw_shape *shapes,
                                    twite_error *error) {
  tw_graph *graph = module->signatures[0].graph;
  module->signature_count = 1;
  graph->outputs[0] = graph->outputs[output];
  graph->output_count = 1;
  TW_TRY(tr_unroll_loops(graph, shapes, error));
  tw_graph_link(graph);
  TW_TRY(tw_remove_dead_nodes(graph, error));
  tw_graph_link(graph);
  return tr_empty_other_graphs(graph, error);
}

twite_status tr_model_read(tr_source *source, const tw_cpu *cpu, size_t output,
                           const tw_shape *shapes, twite_model **result, twite_error *error) {
  *result = NULL;
  TW_TRY(tr_source_check(source, error));
  twite_model *model = *result =
      tw_system_allocator.allocate(tw_system_allocator.context, sizeof *model, TW_ALIGNMENT);
  if (!model) return tw_no_memory(error);
  *model =
      (twite_model){.cpu = *cpu, .module = {.region.heap = &model->heap, .keeps_weights = true}};
  tw_heap_init(&model->heap, NULL, 0);
  const tw_source file = {.bytes = source->files[0].content.bytes,
                          .size = source->files[0].content.size,
                          .external_data = find_external,
                          .external_data_context = source,
                          .resizable = true};
  TW_TRY(tw_read(&file, &model->module, error));
  model->module.keeps_weights = false;
  TW_TRY(lend_mappings(source, model, error));
  TW_TRY(tw_verify(&model->module, error));
  return keep_one_output(&model->module, output, shapes, error);
}

twite_status tr_model_build(twite_model *model, twite_error *error) {
  tw_module *module = &model->module;
  tw_signature *signature = &module->signatures[0];
  const tw_graph *graph = signature->graph;
  signature->input_names = TW_NEW(&module->region, const char *, graph->input_count);
  signature->output_names = TW_NEW(&module->region, const char *, graph->output_count);
  signature->declared_outputs = NULL;
  if (module->region.exhausted) return tw_no_memory(error);
  TW_TRY(tw_model_build(model, false, error));
  return tw_detach_constants(model, error);
}

void tr_model_free(twite_model *model) {
  if (!model) return;
  model->mapping = (tw_mapping){0};
  model->module.file_count = 0;
  twite_model_free(model);
}
