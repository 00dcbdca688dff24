// A reader leaves names and constants where they lie in the mapped files, and most weights are
// packed straight from there. This copies the rest into the model's own memory, so that the files
// can be unmapped, and nothing that is done to them afterwards can matter.
#include "runtime/model.h"

#include "ops/control/custom.h"

#include <stdlib.h>
#include <string.h>

// A pointer into a file, and how many bytes it leads to.
typedef struct reference {
  const unsigned char *start;
  size_t size;   // TEXT for a string that has not been measured yet.
  void *pointer; // Where the pointer is kept.
  size_t file;
} reference;

#define TEXT SIZE_MAX

typedef struct collector {
  twite_model *model;
  reference *list; // Null while they are only counted.
  size_t count;
} collector;

enum { NO_FILE, MAIN_FILE, FIRST_EXTERNAL_FILE };

static size_t file_of(const twite_model *model, const void *address) {
  if (tw_mapping_holds(&model->mapping, address)) return MAIN_FILE;
  for (size_t i = 0; i < model->module.file_count; i++)
    if (tw_mapping_holds(&model->module.files[i].mapping, address)) return FIRST_EXTERNAL_FILE + i;
  return NO_FILE;
}

void tw_model_fetch_pages(const twite_model *model, const void *bytes, size_t size) {
  tw_mapping_fetch(&model->mapping, bytes, size);
  for (size_t i = 0; i < model->module.file_count; i++)
    tw_mapping_fetch(&model->module.files[i].mapping, bytes, size);
}

static void drop_part(const twite_model *model, const tw_spent_part *spent) {
  if (spent->file == NO_FILE) return;
  const size_t index = spent->file - FIRST_EXTERNAL_FILE;
  tw_mapping_drop(spent->file == MAIN_FILE ? &model->mapping : &model->module.files[index].mapping,
                  spent->start, (size_t)(spent->end - spent->start));
}

// Files tend to hold weights in the order of their use, or its reverse. Neighbours are dropped
// together with what lies between them, and each once more with the next, whose reading brings some
// of it back.
void tw_model_drop_pages(twite_model *model, const void *bytes, size_t size) {
  enum { NEAR = 64 << 10, WORTH_A_CALL = 128 << 10 };
  tw_spent_part *spent = &model->spent;
  const tw_spent_part part = {
      .file = file_of(model, bytes), .start = bytes, .end = (const unsigned char *)bytes + size};
  if (part.file == NO_FILE) return;
  if (part.file != spent->file || part.start - spent->end > NEAR ||
      spent->start - part.end > NEAR) {
    drop_part(model, spent);
    *spent = part;
  }
  if (part.start < spent->start) spent->start = part.start;
  if (part.end > spent->end) spent->end = part.end;
  spent->fresh += size;
  if (spent->fresh < WORTH_A_CALL) return;
  drop_part(model, spent);
  *spent = part;
}

static void note(collector *c, const void *pointer, size_t size) {
  const unsigned char *start;
  memcpy((void *)&start, pointer, sizeof start);
  // External files hold no names.
  if (size == TEXT && !tw_mapping_holds(&c->model->mapping, start)) return;
  const size_t file = file_of(c->model, start);
  if (file == NO_FILE) return;
  if (c->list) c->list[c->count] = (reference){start, size, (void *)pointer, file};
  c->count++;
}

static void note_text(collector *c, const char *const *text) { note(c, (const void *)text, TEXT); }

static void note_description(collector *c, const tw_tensor *tensor) {
  const tw_quant *quant = &tensor->quant;
  note_text(c, &tensor->name);
  if (!quant->count) return;
  note(c, (const void *)&quant->scales, quant->count * sizeof *quant->scales);
  note(c, (const void *)&quant->zero_points, quant->count * sizeof *quant->zero_points);
}

static void note_node(collector *c, const tw_node *node) {
  note_text(c, &node->origin);
  if (!tw_has(node, TW_OP_CUSTOM)) return;
  const tw_custom_attrs *attrs = node->attrs;
  note(c, (const void *)&attrs->options, attrs->options_size);
}

static void note_tables(collector *c, const tw_tables *tables) {
  for (size_t g = 0; g < tables->subgraph_count; g++)
    for (size_t t = 0; t < tables->subgraphs[g].subgraph.tensor_count; t++)
      note_text(c, &tables->subgraphs[g].tensors[t].name);
  for (size_t s = 0; s < tables->signature_count; s++) {
    const twite_tflite_signature *signature = &tables->signatures[s];
    note_text(c, &signature->key);
    for (size_t i = 0; i < signature->inputs.count; i++) note_text(c, &signature->input_names[i]);
    for (size_t i = 0; i < signature->outputs.count; i++) note_text(c, &signature->output_names[i]);
  }
}

static void note_descriptions(collector *c) {
  const tw_module *module = &c->model->module;
  for (size_t g = 0; g < module->graph_count; g++) {
    const tw_graph *graph = module->graphs[g];
    for (size_t t = 0; t < graph->tensor_count; t++) note_description(c, graph->tensors[t]);
    for (size_t n = 0; n < graph->node_count; n++) note_node(c, graph->nodes[n]);
  }
  for (size_t s = 0; s < module->signature_count; s++) {
    const tw_signature *signature = &module->signatures[s];
    note_text(c, &signature->name);
    for (size_t i = 0; i < signature->graph->input_count; i++)
      note_text(c, &signature->input_names[i]);
    for (size_t i = 0; i < signature->graph->output_count; i++)
      note_text(c, &signature->output_names[i]);
  }
  for (size_t i = 0; i < module->variable_count; i++)
    note_description(c, &module->variables[i].like);
  for (size_t i = 0; i < module->tally_count; i++) note_text(c, &module->tallies[i].name);
  note(c, (const void *)&module->metadata.archive.bytes, module->metadata.archive.size);
  note_tables(c, &module->tables);
}

static void note_constants(collector *c) {
  const tw_module *module = &c->model->module;
  for (size_t g = 0; g < module->graph_count; g++) {
    for (size_t t = 0; t < module->graphs[g]->tensor_count; t++) {
      tw_tensor *tensor = module->graphs[g]->tensors[t];
      if (!tensor->data || tensor->owned.bytes) continue;
      if (tw_is_constant(tensor) && tensor->uses && !c->model->only_describes)
        note(c, (const void *)&tensor->data, tw_stored_bytes(tensor));
      else if (file_of(c->model, tensor->data) != NO_FILE)
        tensor->data = NULL; // Nothing will read it.
    }
  }
}

static void note_short_lists(collector *c) {
  enum { SHORT = 16 << 10 };
  const tw_module *module = &c->model->module;
  for (size_t g = 0; g < module->graph_count; g++) {
    for (size_t t = 0; t < module->graphs[g]->tensor_count; t++) {
      const tw_tensor *tensor = module->graphs[g]->tensors[t];
      if (tw_is_constant(tensor) && tensor->uses && tensor->shape.rank <= 1 && !tensor->stored &&
          tw_stored_bytes(tensor) <= SHORT)
        note(c, (const void *)&tensor->data, tw_stored_bytes(tensor));
    }
  }
}

// The order does not depend on where the files are mapped, so the copy can come from a cache.
static int by_place(const void *a, const void *b) {
  const reference *first = a, *second = b;
  if (first->file != second->file) return first->file > second->file ? 1 : -1;
  if (first->start != second->start) return first->start > second->start ? 1 : -1;
  return (first->size > second->size) - (first->size < second->size);
}

// Many tensors may have one name, which is measured once.
static void measure_texts(reference *list, size_t count) {
  const unsigned char *end = NULL; // Of the last text.
  for (reference *r = list; r < list + count; r++) {
    if (r->size != TEXT) continue;
    if ((uintptr_t)r->start >= (uintptr_t)end) end = r->start + strlen((const char *)r->start) + 1;
    r->size = (size_t)(end - r->start);
  }
}

// The pages of a small part may hold weights that are still to be packed.
void tw_model_move(twite_model *model, unsigned char *to, const unsigned char *from, size_t size) {
  enum { PIECE = 1 << 20, SMALL = 32 << 10 };
  for (size_t done = 0, piece; done < size; done += piece) {
    piece = tw_min(size - done, PIECE - (uintptr_t)(from + done) % PIECE);
    tw_model_fetch_pages(model, from + done, piece);
    memcpy(to + done, from + done, piece);
    if (size >= SMALL) tw_model_drop_pages(model, from + done, piece);
  }
}

// Copies what the sorted references lead to into `block`, and points them there. Parts that overlap
// are copied as one, so the copy is no larger than the files. Returns the block's size, and with no
// block does nothing else.
static size_t relocate(twite_model *model, const reference *list, size_t count,
                       unsigned char *block, bool is_filled) {
  enum { WIDEST_ELEMENT = 8 };
  size_t used = 0;
  for (size_t first = 0, end; first < count; first = end) {
    const unsigned char *start = list[first].start;
    size_t size = list[first].size;
    for (end = first + 1; end < count; end++) {
      const size_t offset = (uintptr_t)list[end].start - (uintptr_t)start;
      if (list[end].file != list[first].file || offset >= size) break;
      size = tw_max(size, offset + list[end].size);
    }
    // Elements stay as well aligned as they were.
    used = tw_round_up(used, size < TW_ALIGNMENT ? WIDEST_ELEMENT : TW_ALIGNMENT) +
           (uintptr_t)start % WIDEST_ELEMENT;
    for (size_t i = first; block && i < end; i++) {
      const unsigned char *moved = block + used + (list[i].start - start);
      memcpy(list[i].pointer, (const void *)&moved, sizeof moved);
    }
    if (block && !is_filled) tw_model_move(model, block + used, start, size);
    used += size;
  }
  return used;
}

static twite_status detach(twite_model *model, void (*note_all)(collector *), tw_packed_log *log,
                           twite_error *error) {
  if (!model->mapping.bytes || model->keeps_mapped) return TWITE_OK;
  collector c = {model};
  note_all(&c);
  if (!c.count) return TWITE_OK;
  tw_buffer room = {0};
  TW_TRY(tw_buffer_reserve(&room, &model->heap, tw_size_mul(c.count, sizeof(reference)), error));
  c = (collector){model, (reference *)room.bytes};
  note_all(&c);
  qsort(c.list, c.count, sizeof *c.list, by_place);
  measure_texts(c.list, c.count);
  const size_t size = relocate(model, c.list, c.count, NULL, false);
  bool is_filled;
  unsigned char *block = tw_log_block(log, &model->module.region, size, &is_filled);
  if (block) (void)relocate(model, c.list, c.count, block, is_filled);
  tw_buffer_free(&room, &model->heap);
  return block ? TWITE_OK : tw_no_memory(error);
}

twite_status tw_detach_descriptions(twite_model *model, twite_error *error) {
  return detach(model, note_descriptions, NULL, error);
}

twite_status tw_detach_short_lists(twite_model *model, twite_error *error) {
  return detach(model, note_short_lists, NULL, error);
}

twite_status tw_detach_constants(twite_model *model, twite_error *error) {
  model->cache.log.place++;
  return detach(model, note_constants, &model->cache.log, error);
}
