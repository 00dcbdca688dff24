// Hash tables. A table is filled once, from constants, so each lookup becomes a search of those,
// and a session has no state for it.
#include "formats/tflite/scope.h"

#include "ops/check.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/elementwise/convert.h"
#include "ops/move/dictionary.h"
#include "ops/move/gather.h"
#include "ops/move/reshape.h"

enum { TABLE_ID, TABLE_KEY_TYPE, TABLE_VALUE_TYPE };

// A tensor that names a table. The first for each table holds its content.
typedef struct tw_tflite_table {
  const tw_tensor *handle;
  int32_t id;
  size_t first; // The place of that one.
  twite_type key_type, value_type;
  tw_tensor *lists[2]; // As tw_make_dictionary gives them; null until they are imported.
} tw_tflite_table;

static twite_status build_table(tw_tflite_op *op) {
  tw_tflite_reader *reader = op->scope->reader;
  TW_TRY(tw_tflite_need(op, 0, 1));
  tw_tflite_table table = {
      .handle = op->out[0],
      .id = tw_fb_i32(op->options, TABLE_ID, 0),
      .key_type = tw_tflite_type((int8_t)tw_fb_u8(op->options, TABLE_KEY_TYPE, 0)),
      .value_type = tw_tflite_type((int8_t)tw_fb_u8(op->options, TABLE_VALUE_TYPE, 0))};
  if (!table.key_type || !table.value_type)
    return tw_fail(op->error, TWITE_UNSUPPORTED, "its %s is not a type that Twite has",
                   table.key_type ? "value_dtype" : "key_dtype");
  tw_fb_spend(&reader->file, reader->table_count);
  while (table.first < reader->table_count && reader->tables[table.first].id != table.id)
    table.first++;
  tw_tflite_table *tables =
      tw_region_grow(&reader->temporary, reader->tables, reader->table_count, sizeof table);
  if (!tables) return tw_no_memory(op->error);
  reader->tables = tables;
  tables[reader->table_count++] = table;
  // The handle may be passed to a subgraph, so it needs a value: one that names no variable.
  tw_tensor *value = tw_graph_add_constant(op->graph, TWITE_I32, &op->out[0]->shape, NULL);
  if (value && tw_elements(value)) tw_set_int(value, 0, -1);
  return tw_tflite_add(op, (tw_node){TW_IN(value)});
}

// A handle that a subgraph is given could name any table, unless there is only one.
static twite_status find_table(const tw_tflite_op *op, tw_tflite_table **table) {
  tw_tflite_reader *reader = op->scope->reader;
  tw_fb_spend(&reader->file, reader->table_count);
  bool is_alone = reader->table_count > 0;
  for (size_t i = 0; i < reader->table_count; i++) {
    *table = &reader->tables[reader->tables[i].first];
    if (reader->tables[i].handle == op->in[0]) return TWITE_OK;
    is_alone = is_alone && *table == reader->tables;
  }
  return is_alone
             ? TWITE_OK
             : tw_fail(op->error, TWITE_UNSUPPORTED, "only a run can tell which table it uses");
}

static twite_status find_filled_table(const tw_tflite_op *op, tw_tflite_table **table) {
  TW_TRY(find_table(op, table));
  if ((*table)->lists[0]) return TWITE_OK;
  return tw_fail(op->error, TWITE_UNSUPPORTED, "no earlier HASHTABLE_IMPORT fills its table");
}

static twite_status check_types(const tw_tflite_op *op, const tw_tflite_table *table) {
  if (op->in[1]->type == table->key_type && op->in[2]->type == table->value_type) return TWITE_OK;
  return tw_fail(op->error, TWITE_INVALID, "its table is from %s to %s",
                 twite_type_name(table->key_type), twite_type_name(table->value_type));
}

// As in TensorFlow Lite, a table that has been filled ignores later imports.
static twite_status build_import(tw_tflite_op *op) {
  tw_tflite_table *table;
  TW_TRY(tw_tflite_need(op, 3, 0));
  TW_TRY(find_table(op, &table));
  TW_TRY(check_types(op, table));
  if (table->lists[0]) return TWITE_OK;
  if (!tw_is_constant(op->in[1]) || !tw_is_constant(op->in[2]))
    return tw_fail(op->error, TWITE_UNSUPPORTED, "its keys or its values are not constant");
  return tw_make_dictionary(op->graph, op->in[1], op->in[2], false, table->lists, op->error);
}

// The table may have been filled in another graph.
static tw_tensor *borrowed(tw_graph *graph, const tw_tensor *constant) {
  tw_tensor *alias = tw_graph_add_like(graph, constant);
  if (!alias) return NULL;
  alias->timing = TW_CONSTANT;
  alias->data = constant->data;
  return alias;
}

static twite_status build_find(tw_tflite_op *op) {
  tw_tflite_table *table;
  TW_TRY(tw_tflite_need(op, 3, 1));
  TW_TRY(find_filled_table(op, &table));
  TW_TRY(check_types(op, table));
  tw_tensor *codes = borrowed(op->graph, table->lists[0]);
  tw_tensor *values = borrowed(op->graph, table->lists[1]);
  return tw_tflite_add(op, (tw_node){TW_IN(op->in[1], codes, values, op->in[2])});
}

static twite_status build_size(tw_tflite_op *op) {
  tw_tflite_table *table;
  TW_TRY(tw_tflite_need(op, 1, 1));
  TW_TRY(find_filled_table(op, &table));
  tw_tensor *size = tw_graph_add_ints(op->graph, table->lists[0]->shape.dims, 1);
  return tw_tflite_add(op, (tw_node){TW_IN(size)});
}

// The oldest form, which has its keys and a row of values for each as inputs. A key that is not
// there gives zeros, and a 0 in the second output.
static twite_status build_lookup(tw_tflite_op *op) {
  TW_TRY(tw_tflite_need(op, 3, 2));
  tw_graph *graph = op->graph;
  const tw_tensor *keys = op->in[1];
  TW_TRY(tw_need_same_type(op->in[0], keys, op->error));
  if (!tw_is_constant(keys))
    return tw_fail(op->error, TWITE_UNSUPPORTED, "its keys are not constant");
  tw_tensor *numbers = tw_graph_add_constant(graph, TWITE_I32, &keys->shape, NULL), *table[2];
  tw_tensor *absent = tw_graph_add_constant(graph, TWITE_I32, &(tw_shape){0}, &(int32_t){-1});
  tw_tensor *first = tw_graph_add_constant(graph, TWITE_I32, &(tw_shape){0}, NULL);
  tw_tensor *zero = tw_graph_add_constant(graph, op->in[2]->type, &(tw_shape){0}, NULL);
  tw_tensor *found = tw_graph_add_tensor(graph, op->out[0]->name, TWITE_I32);
  tw_tensor *places = tw_graph_add_tensor(graph, op->out[0]->name, TWITE_I32);
  tw_tensor *hits = tw_graph_add_tensor(graph, op->out[1]->name, TWITE_BOOL);
  tw_tensor *rows = tw_graph_add_like(graph, op->out[0]);
  if (!numbers) return tw_no_memory(op->error);
  for (size_t i = 0; i < tw_elements(numbers); i++) tw_set_int(numbers, i, (int64_t)i);
  TW_TRY(tw_make_dictionary(graph, keys, numbers, false, table, op->error));
  TW_TRY(tw_tflite_add(op, (tw_node){TW_IN(op->in[0], table[0], table[1], absent), TW_OUT(found)}));
  TW_TRY(tw_tflite_add(op, (tw_node){&tw_op_not_equal, TW_IN(found, absent), TW_OUT(hits)}));
  TW_TRY(tw_tflite_add(op, (tw_node){&tw_op_maximum, TW_IN(found, first), TW_OUT(places)}));
  TW_TRY(tw_tflite_add(op, (tw_node){&tw_op_gather, TW_IN(op->in[2], places), TW_OUT(rows)}));
  TW_TRY(tw_tflite_add(op,
                       (tw_node){&tw_op_select_rows, TW_IN(hits, rows, zero), TW_OUT(op->out[0])}));
  return tw_tflite_add(op, (tw_node){&tw_op_cast, TW_IN(hits), TW_OUT(op->out[1])});
}

const tw_tflite_row tw_tflite_tables[] = {
    {10, "HASHTABLE_LOOKUP", 0, &tw_op_dictionary, build_lookup},
    {136, "HASHTABLE", 107, &tw_op_identity, build_table},
    {137, "HASHTABLE_FIND", 0, &tw_op_dictionary, build_find},
    {138, "HASHTABLE_IMPORT", 0, NULL, build_import},
    {139, "HASHTABLE_SIZE", 0, &tw_op_identity, build_size},
    {0},
};
