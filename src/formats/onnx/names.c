// Tables of names, and the values that names stand for.
#include "formats/containers.h"
#include "formats/onnx/scope.h"

#include <string.h>

typedef struct tw_onnx_entry {
  tw_pb name;
  void *item;
} tw_onnx_entry;

// Comparisons are charged for, so names that were made to collide cannot take long.
static tw_onnx_entry *entry_of(const tw_onnx_table *table, tw_pb name) {
  uint64_t hash = 0xCBF29CE484222325U;
  for (size_t i = 0; i < name.size; i++) hash = (hash ^ name.bytes[i]) * 0x100000001B3U;
  for (size_t slot = (size_t)(hash ^ hash >> 32);; slot++) {
    tw_onnx_entry *entry = &table->entries[slot & (table->capacity - 1)];
    if (!tw_pb_spend(name.file, 1 + name.size / 16) || !entry->item) return entry;
    if (entry->name.size != name.size) continue;
    if (name.size == 0 || memcmp(entry->name.bytes, name.bytes, name.size) == 0) return entry;
  }
}

void *tw_onnx_table_find(const tw_onnx_table *table, tw_pb name) {
  void *item = table->count ? entry_of(table, name)->item : NULL;
  return *name.file->steps_left ? item : NULL;
}

twite_status tw_onnx_table_put(tw_onnx_reader *reader, tw_onnx_table *table, tw_pb name,
                               const void *item, size_t size) {
  if (table->count >= table->capacity / 2) {
    const tw_onnx_table old = *table;
    const size_t capacity = tw_max(8, old.capacity * 4);
    tw_onnx_entry *entries = TW_NEW(&reader->work.temporary, tw_onnx_entry, capacity);
    if (!entries) return tw_no_memory(reader->error);
    *table = (tw_onnx_table){entries, old.count, capacity};
    for (size_t i = 0; i < old.capacity; i++)
      if (old.entries[i].item) *entry_of(table, old.entries[i].name) = old.entries[i];
  }
  void *copy = tw_region_copy(&reader->work.temporary, item, size);
  if (!copy) return tw_no_memory(reader->error);
  *entry_of(table, name) = (tw_onnx_entry){name, copy};
  table->count++;
  return TWITE_OK;
}

const char *tw_onnx_copy_text(tw_region *region, tw_pb text) {
  const bool wanted = text.size && tw_pb_spend(text.file, text.size / 8);
  const char *copy = wanted ? tw_region_text(region, text.bytes, text.size) : NULL;
  return copy ? copy : "";
}

tw_pb tw_onnx_qualify(tw_onnx_reader *reader, tw_pb domain, tw_pb name, tw_pb overload) {
  if (tw_pb_is(domain, "ai.onnx")) domain.size = 0;
  if (!domain.size && !overload.size) return name;
  const size_t room = domain.size + name.size + overload.size + 2;
  unsigned char *text = tw_pb_spend(name.file, room / 8)
                            ? TW_NEW(&reader->work.temporary, unsigned char, room)
                            : NULL;
  const tw_pb parts[] = {domain, name, overload};
  size_t size = 0;
  for (size_t i = 0; text && i < TW_LENGTH(parts); i++) {
    if (!parts[i].size) continue;
    if (size) text[size++] = i == 1 ? '.' : ':';
    memcpy(text + size, parts[i].bytes, parts[i].size);
    size += parts[i].size;
  }
  return (tw_pb){text, size, name.file};
}

twite_status tw_onnx_define(tw_onnx_scope *scope, tw_pb name, tw_onnx_value value) {
  return tw_onnx_table_put(scope->reader, &scope->values, name, &value, sizeof value);
}

static twite_status capture(tw_onnx_scope *scope, tw_tensor *outer, tw_tensor **inner) {
  tw_onnx_reader *reader = scope->reader;
  tw_tensor *copy = *inner = tw_graph_add_like(scope->graph, outer);
  if (!copy) return tw_no_memory(reader->error);
  copy->data = outer->data;
  if (tw_is_constant(outer)) {
    tw_onnx_view_constant(copy, outer);
    // The other graph frees its own buffers when it likes.
    if (outer->owned.bytes)
      copy->data = tw_region_copy(&reader->module->region, outer->data, tw_bytes(outer));
    return copy->data ? TWITE_OK : tw_no_memory(reader->error);
  }
  tw_onnx_capture *captures = tw_region_grow(&reader->work.temporary, scope->captures,
                                             scope->capture_count, sizeof *captures);
  if (!captures) return tw_no_memory(reader->error);
  scope->captures = captures;
  captures[scope->capture_count++] = (tw_onnx_capture){outer, copy};
  return TWITE_OK;
}

// A sequence that was split from a whole brings that along, so that its items are found at once.
twite_status tw_onnx_capture_tensor(tw_onnx_scope *scope, tw_tensor *outer, tw_tensor **inner) {
  TW_TRY(capture(scope, outer, inner));
  if (!outer->contents || !outer->contents->whole) return TWITE_OK;
  tw_contents *split =
      tw_region_copy(&scope->reader->work.temporary, outer->contents, sizeof *split);
  if (!split) return tw_no_memory(scope->reader->error);
  (*inner)->contents = split;
  TW_TRY(capture(scope, split->whole, &split->whole));
  TW_TRY(capture(scope, split->sizes, &split->sizes));
  return capture(scope, split->ends, &split->ends);
}

// NOLINTNEXTLINE(misc-no-recursion): scopes nest at most TW_MAX_NESTING deep.
twite_status tw_onnx_lookup(tw_onnx_scope *scope, tw_pb name, tw_onnx_value *value) {
  const tw_onnx_value *own = tw_onnx_table_find(&scope->values, name);
  if (own) {
    *value = *own;
    return TWITE_OK;
  }
  if (!scope->outer)
    return tw_fail(scope->reader->error, TWITE_INVALID,
                   "\"%.*s\" is not an input, a weight or the result of a node that can run before",
                   TW_QUOTE(name));
  TW_TRY(tw_onnx_lookup(scope->outer, name, value));
  if (!value->tensor || scope->outer->graph == scope->graph) return TWITE_OK;
  TW_TRY(tw_onnx_capture_tensor(scope, value->tensor, &value->tensor));
  return tw_onnx_define(scope, name, *value);
}
