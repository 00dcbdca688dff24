// Saving a model: copies of its files, with each trained tensor written where it lay.
#include "train/trainer.h"

#include "train/files/onnx_fields.h"

#include <stdio.h>

typedef struct saving {
  const twite_trainer *trainer;
  tw_region scratch;
  twite_new_file *files; // As the source's.
  const char **names;    // Of the external ones, from the model's folder.
  message model;         // The model's own file, if it had to be rewritten.
} saving;

static twite_status store(const tr_parameter *p, unsigned char *to, tw_heap *heap,
                          twite_error *error) {
  tw_buffer ordered = {0};
  TW_TRY(tw_buffer_reserve(&ordered, heap, p->count * sizeof(float), error));
  const float *values = (float *)ordered.bytes;
  tr_to_file_order(p, p->values, (float *)ordered.bytes);
  bool fits = true;
  if (p->shown.file_type == TWITE_F32) memcpy(to, values, ordered.size);
  for (size_t i = 0; p->shown.file_type != TWITE_F32 && i < p->count; i++) {
    uint16_t half;
    const tw_tensor one = {.type = p->shown.file_type, .data = &half};
    tw_set_float(&one, 0, values[i]);
    fits &= isfinite(tw_float_at(&one, 0)) || !isfinite(values[i]);
    memcpy(to + i * sizeof half, &half, sizeof half);
  }
  tw_buffer_free(&ordered, heap);
  if (fits) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "\"%.200s\" has grown past what the file's %s can hold",
                 p->shown.name, twite_type_name(p->shown.file_type));
}

static twite_status copy_files(saving *s, twite_error *error) {
  const tr_source *source = &s->trainer->source;
  for (size_t i = 0; i < source->file_count; i++) {
    const tw_mapping *old = &source->files[i].content;
    const void *copy = tw_region_copy(&s->scratch, old->bytes, old->size);
    if (!copy) return tw_no_memory(error);
    s->files[i].pieces[0] = (twite_piece){copy, old->size};
  }
  tr_source_drop_pages(source, NULL, 0);
  const tr_parameters *all = &s->trainer->parameters;
  for (const tr_parameter *p = all->list; p < all->list + all->count; p++) {
    const tr_file *file = tr_source_file_of(source, p->shown.in_file);
    unsigned char *copy = (unsigned char *)s->files[file - source->files].pieces[0].bytes;
    TW_TRY(store(p, copy + ((const unsigned char *)p->shown.in_file - file->content.bytes),
                 s->scratch.heap, error));
  }
  return TWITE_OK;
}

// ---- ONNX's external data gets names of its own, or it would overwrite that of the first model.

typedef enum kind { OTHER, MODEL, FUNCTION, GRAPH, NODE, ATTRIBUTE, SPARSE, TENSOR, EXTERNAL } kind;

static kind kind_within(kind outer, uint64_t field) {
  static const struct {
    kind outer;
    unsigned field;
    kind inner;
  } ways[] = {
      {MODEL, MODEL_GRAPH, GRAPH},         {MODEL, MODEL_FUNCTION, FUNCTION},
      {FUNCTION, FUNCTION_NODE, NODE},     {GRAPH, GRAPH_NODE, NODE},
      {GRAPH, GRAPH_WEIGHT, TENSOR},       {GRAPH, GRAPH_SPARSE, SPARSE},
      {NODE, NODE_ATTRIBUTE, ATTRIBUTE},   {ATTRIBUTE, ATTRIBUTE_TENSOR, TENSOR},
      {ATTRIBUTE, ATTRIBUTE_GRAPH, GRAPH}, {ATTRIBUTE, ATTRIBUTE_SPARSE, SPARSE},
      {SPARSE, SPARSE_VALUES, TENSOR},     {SPARSE, SPARSE_INDICES, TENSOR},
      {TENSOR, TENSOR_EXTERNAL, EXTERNAL},
  };
  for (size_t i = 0; i < TW_LENGTH(ways); i++)
    if (ways[i].outer == outer && ways[i].field == field) return ways[i].inner;
  return OTHER;
}

static void rename_within(const saving *s, tw_pb old, kind outer, int depth, message *to) {
  const tr_source *source = &s->trainer->source;
  const bool is_location = outer == EXTERNAL && tw_pb_is(tw_pb_child(old, PAIR_KEY), "location");
  tw_pb_field field;
  for (tw_pb whole; tr_next_field(&old, &field, &whole);) {
    const kind inner = field.wire == TW_PB_BYTES && depth < 4 * TW_MAX_NESTING
                           ? kind_within(outer, field.number)
                           : OTHER;
    size_t file = is_location && field.number == PAIR_VALUE ? source->file_count - 1 : 0;
    while (file && !tw_pb_is(field.content, source->files[file].name)) file--;
    if (file) {
      put_text(to, PAIR_VALUE, s->names[file]);
    } else if (inner == OTHER) {
      put_raw(to, whole.bytes, whole.size);
    } else if (inner != EXTERNAL || !tw_pb_is(tw_pb_child(field.content, PAIR_KEY), "checksum")) {
      message changed = {0};
      rename_within(s, field.content, inner, depth + 1, &changed);
      put_message(to, (int)field.number, &changed);
    }
  }
}

static twite_status rename_external_files(saving *s, const char *path, twite_error *error) {
  enum { LONGEST_ENDING = 32 };
  const char *name = path;
  for (const char *c = path; *c; c++)
    if (*c == '/' || *c == '\\') name = c + 1;
  for (size_t i = 1; i < s->trainer->source.file_count; i++) {
    const size_t size = strlen(path) + LONGEST_ENDING;
    char *own = TW_NEW(&s->scratch, char, size);
    if (!own) return tw_no_memory(error);
    (void)snprintf(own, size, i == 1 ? "%s.data" : "%s.data%zu", path, i);
    s->files[i].path = own;
    s->names[i] = own + (name - path);
  }
  twite_piece *content = &s->files[0].pieces[0];
  tr_onnx_file onnx;
  tr_onnx_open(&onnx, content->bytes, content->size);
  rename_within(s, onnx.model, MODEL, 0, &s->model);
  *content = (twite_piece){s->model.bytes, s->model.size};
  return s->model.failed ? tw_no_memory(error) : TWITE_OK;
}

static twite_status save(saving *s, const char *path, twite_error *error) {
  const tr_source *source = &s->trainer->source;
  s->files = TW_NEW(&s->scratch, twite_new_file, source->file_count);
  s->names = TW_NEW(&s->scratch, const char *, source->file_count);
  if (!s->files || !s->names) return tw_no_memory(error);
  s->files[0].path = path;
  TW_TRY(tr_source_check(source, error));
  TW_TRY(copy_files(s, error));
  if (source->file_count > 1) TW_TRY(rename_external_files(s, path, error));
  return twite_save(s->files, source->file_count, error);
}

twite_status twite_trainer_save(const twite_trainer *trainer, const char *path,
                                twite_error *error) {
  tw_heap heap;
  tw_heap_init(&heap, NULL, 0);
  saving s = {trainer, {.heap = &heap}};
  const twite_status status = save(&s, path ? path : "", error);
  message_free(&s.model);
  tw_region_free(&s.scratch);
  return tw_heap_explain(&heap, status, error);
}
