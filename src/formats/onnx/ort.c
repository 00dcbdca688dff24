// ONNX Runtime's own format, .ort: an ONNX model as a FlatBuffer. It is written out again as the
// protobuf that the reader knows. The weights stay where they are, as external data of a file with
// no name, which is the model's own.
#include "formats/onnx/scope.h"

#include "formats/wire/flatbuffer.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef enum table_kind {
  MODEL,
  OPSET,
  PAIR,
  GRAPH,
  NODE,
  ATTRIBUTE,
  TENSOR,
  SPARSE,
  VALUE,
  TYPE,
  TENSOR_TYPE,
  SEQUENCE_TYPE,
  MAP_TYPE,
  SHAPE,
  DIMENSION,
} table_kind;

// What a slot holds. A number that is 0 is left out, as it is the default in both formats.
typedef enum slot_kind {
  UNUSED,
  INT32,
  INT64,
  FLOAT,
  TEXT,
  TABLE,
  INT64S,
  FLOATS,
  TEXTS,
  TABLES
} slot_kind;

// A slot of a table, and the field of the protobuf's message that it becomes.
typedef struct slot {
  uint8_t kind, field, child;
} slot;

enum { MOST_SLOTS = 13 };

// An unused slot is documentation, repeats what the graph tells, advises the runtime, or is for
// put_special.
static const struct {
  const char *name;
  size_t count;
  slot slots[MOST_SLOTS];
} tables[] = {
    // clang-format off
    [MODEL] = {"Model", 10, {{INT64, 1}, {TABLES, 8, OPSET}, {TEXT, 2}, {TEXT, 3}, {TEXT, 4},
                             {INT64, 5}, {TEXT, 6}, {TABLE, 7, GRAPH}, [9] = {TABLES, 14, PAIR}}},
    [OPSET] = {"OperatorSetId", 2, {{TEXT, 1}, {INT64, 2}}},
    [PAIR] = {"StringStringEntry", 2, {{TEXT, 1}, {TEXT, 2}}},
    [GRAPH] = {"Graph", 9, {{TABLES, 5, TENSOR}, {TABLES, 13, VALUE}, {TABLES, 1, NODE},
                            [7] = {TABLES, 15, SPARSE}}},
    [NODE] = {"Node", 13, {[2] = {TEXT, 7}, [5] = {TEXT, 4}, [8] = {TEXTS, 1}, {TEXTS, 2},
                           {TABLES, 5, ATTRIBUTE}}},
    [ATTRIBUTE] = {"Attribute", 13, {{TEXT, 1}, [2] = {INT32, 20}, {FLOAT, 2}, {INT64, 3}, {TEXT, 4},
                                     {TABLE, 5, TENSOR}, {TABLE, 6, GRAPH}, {FLOATS, 7}, {INT64S, 8},
                                     {TEXTS, 9}, {TABLES, 10, TENSOR}, {TABLES, 11, GRAPH}}},
    [TENSOR] = {"Tensor", 6, {{TEXT, 8}, [2] = {INT64S, 1}, {INT32, 2}, [5] = {TEXTS, 6}}},
    [SPARSE] = {"SparseTensor", 3, {{TABLE, 1, TENSOR}, {TABLE, 2, TENSOR}, {INT64S, 3}}},
    [VALUE] = {"ValueInfo", 3, {{TEXT, 1}, [2] = {TABLE, 2, TYPE}}},
    [TYPE] = {"TypeInfo", 3},
    [TENSOR_TYPE] = {"TensorTypeAndShape", 2, {{INT32, 1}, {TABLE, 2, SHAPE}}},
    [SEQUENCE_TYPE] = {"SequenceType", 1, {{TABLE, 1, TYPE}}},
    [MAP_TYPE] = {"MapType", 2, {{INT32, 1}, {TABLE, 2, TYPE}}},
    [SHAPE] = {"Shape", 1, {{TABLES, 1, DIMENSION}}},
    [DIMENSION] = {"Dimension", 2},
    // clang-format on
};

typedef struct writer {
  tw_onnx_reader *reader;
  tw_fb file;
  unsigned char *bytes; // Null while they are only counted.
  size_t size, depth;
} writer;

static void put(writer *w, const void *bytes, size_t size) {
  if (!size || !tw_fb_spend(&w->file, size / 8)) return;
  if (w->bytes) memcpy(w->bytes + w->size, bytes, size);
  w->size = tw_size_add(w->size, size);
}

static void put_varint(writer *w, uint64_t value) {
  unsigned char bytes[10];
  size_t size = 0;
  for (; value > 127; value >>= 7) bytes[size++] = (unsigned char)(value | 128);
  bytes[size++] = (unsigned char)value;
  put(w, bytes, size);
}

static void put_number(writer *w, unsigned field, int64_t value) {
  put_varint(w, field << 3 | TW_PB_VARINT);
  put_varint(w, (uint64_t)value);
}

static void put_bytes(writer *w, unsigned field, const void *bytes, size_t size) {
  put_varint(w, field << 3 | TW_PB_BYTES);
  put_varint(w, size);
  put(w, bytes, size);
}

enum { LENGTH_BYTES = 5 }; // A message's length takes so many, and is filled in at its end.

static size_t begin(writer *w, unsigned field) {
  put_varint(w, field << 3 | TW_PB_BYTES);
  put(w, (unsigned char[LENGTH_BYTES]){0}, LENGTH_BYTES);
  return w->size;
}

static void end(const writer *w, size_t start) {
  const uint64_t length = w->size - start;
  for (size_t i = 0; w->bytes && !w->file.damaged && i < LENGTH_BYTES; i++)
    w->bytes[start - LENGTH_BYTES + i] =
        (unsigned char)((length >> 7 * i & 127) | (i + 1 < LENGTH_BYTES ? 128 : 0));
}

static void put_pair(writer *w, const char *key, uint64_t value) {
  enum { EXTERNAL_DATA = 13 };
  char text[24];
  const size_t start = begin(w, EXTERNAL_DATA);
  put_bytes(w, TW_ONNX_PAIR_KEY, key, strlen(key));
  put_bytes(w, TW_ONNX_PAIR_VALUE, text, (size_t)snprintf(text, sizeof text, "%" PRIu64, value));
  end(w, start);
}

static void put_data(writer *w, tw_fb_table tensor) {
  enum { RAW_DATA = 4, DATA_LOCATION = 14, EXTERNAL = 1 };
  const tw_fb_vector data = tw_fb_list(tensor, RAW_DATA, 1);
  if (!data.count) return;
  put_number(w, DATA_LOCATION, EXTERNAL);
  put_pair(w, "offset", (uint64_t)(data.items - w->file.bytes));
  put_pair(w, "length", data.count);
}

static twite_status put_dimension(writer *w, tw_fb_table dimension) {
  enum { FORM, NUMBER, NAME, FIELDS };
  const tw_fb_table value = tw_fb_child(dimension, 0);
  const tw_fb_vector name = tw_fb_list(value, NAME, 1);
  const uint8_t form = tw_fb_u8(value, FORM, 0);
  if (form == NUMBER) put_number(w, TW_ONNX_DIM_VALUE, tw_fb_i64(value, NUMBER, 0));
  if (form == NAME) put_bytes(w, TW_ONNX_DIM_NAME, name.items, name.count);
  return tw_fb_check_fields(value, "DimensionValue", TW_FB_FIRST(FIELDS), w->reader->error);
}

// NOLINTBEGIN(misc-no-recursion): put_child limits the depth.

static twite_status put_table(writer *w, table_kind kind, tw_fb_table table);

static twite_status put_child(writer *w, unsigned field, table_kind kind, tw_fb_table table) {
  if (w->depth == 4 * TW_MAX_NESTING)
    return tw_fail(w->reader->error, TWITE_LIMIT, "subgraphs are nested over the limit of %d deep",
                   TW_MAX_NESTING);
  const size_t start = begin(w, field);
  w->depth++;
  TW_TRY(put_table(w, kind, table));
  w->depth--;
  end(w, start);
  return TWITE_OK;
}

// A graph only names its inputs and outputs, and declares them among all its values.
static twite_status put_ends(writer *w, tw_fb_table graph) {
  enum { VALUES = 1, INPUTS = 5, OUTPUTS };
  tw_onnx_table by_name = {0};
  const tw_fb_vector values = tw_fb_list(graph, VALUES, 4);
  for (size_t i = 0; i < values.count && !w->file.damaged; i++) {
    const tw_fb_table value = tw_fb_table_at(values, i);
    const tw_fb_vector name = tw_fb_list(value, 0, 1);
    TW_TRY(tw_onnx_table_put(w->reader, &by_name, (tw_pb){name.items, name.count, &w->reader->file},
                             &value, sizeof value));
  }
  for (size_t side = INPUTS; side <= OUTPUTS; side++) {
    const tw_fb_vector names = tw_fb_list(graph, side, 4);
    for (size_t i = 0; i < names.count && !w->file.damaged; i++) {
      const tw_fb_vector text = tw_fb_bytes_at(names, i);
      const tw_pb name = {text.items, text.count, &w->reader->file};
      const tw_fb_table *value = tw_onnx_table_find(&by_name, name);
      if (!value)
        return tw_fail(w->reader->error, TWITE_INVALID, "a graph does not declare \"%.*s\"",
                       TW_QUOTE(name));
      TW_TRY(put_child(w, side == INPUTS ? TW_ONNX_INPUTS : TW_ONNX_OUTPUTS, VALUE, *value));
    }
  }
  return TWITE_OK;
}

static twite_status put_type(writer *w, tw_fb_table type) {
  static const slot forms[] = {
      [1] = {TABLE, 1, TENSOR_TYPE}, {TABLE, 4, SEQUENCE_TYPE}, {TABLE, 5, MAP_TYPE}};
  const uint8_t tag = tw_fb_u8(type, 1, 0);
  if (tag >= TW_LENGTH(forms))
    return tw_fail(w->reader->error, TWITE_UNSUPPORTED, "a TypeInfo of kind %d is not supported",
                   tag);
  return tag ? put_child(w, forms[tag].field, forms[tag].child, tw_fb_child(type, 2)) : TWITE_OK;
}

// What does not go from a slot straight to a field.
static twite_status put_special(writer *w, table_kind kind, tw_fb_table table) {
  enum { NODE_IS_COMPILED = 6 };
  if (kind == TENSOR) put_data(w, table);
  if (kind == NODE && tw_fb_i32(table, NODE_IS_COMPILED, 0))
    return tw_fail(w->reader->error, TWITE_UNSUPPORTED,
                   "a node that was compiled for an execution provider is not supported");
  return kind == GRAPH       ? put_ends(w, table)
         : kind == TYPE      ? put_type(w, table)
         : kind == DIMENSION ? put_dimension(w, table)
                             : TWITE_OK;
}

static twite_status put_list(writer *w, slot to, tw_fb_vector list) {
  for (size_t i = 0; i < list.count && !w->file.damaged; i++) {
    if (to.kind == TABLES) {
      TW_TRY(put_child(w, to.field, to.child, tw_fb_table_at(list, i)));
    } else if (to.kind == TEXTS) {
      const tw_fb_vector text = tw_fb_bytes_at(list, i);
      put_bytes(w, to.field, text.items, text.count);
    } else {
      put_number(w, to.field, tw_fb_int_at(list, i));
    }
  }
  return TWITE_OK;
}

static twite_status put_slot(writer *w, tw_fb_table table, size_t index, slot to) {
  if (to.kind == INT32 || to.kind == INT64 || to.kind == FLOAT) {
    const int64_t value =
        to.kind == INT64 ? tw_fb_i64(table, index, 0) : tw_fb_i32(table, index, 0);
    if (value && to.kind == FLOAT) {
      put_varint(w, (unsigned)to.field << 3 | TW_PB_32);
      put(w, &(int32_t){(int32_t)value}, 4);
    } else if (value) {
      put_number(w, to.field, value);
    }
    return TWITE_OK;
  }
  if (to.kind == TABLE) {
    const tw_fb_table child = tw_fb_child(table, index);
    return child.position ? put_child(w, to.field, to.child, child) : TWITE_OK;
  }
  const tw_fb_vector list = tw_fb_list(table, index,
                                       to.kind == TEXT     ? 1
                                       : to.kind == INT64S ? 8
                                                           : 4);
  if (to.kind != TEXT && to.kind != FLOATS) return put_list(w, to, list);
  if (list.count) put_bytes(w, to.field, list.items, list.count * list.item_size);
  return TWITE_OK;
}

static twite_status put_table(writer *w, table_kind kind, tw_fb_table table) {
  TW_TRY(tw_fb_check_fields(table, tables[kind].name, TW_FB_FIRST(tables[kind].count),
                            w->reader->error));
  for (size_t i = 0; i < tables[kind].count; i++)
    if (tables[kind].slots[i].kind != UNUSED) TW_TRY(put_slot(w, table, i, tables[kind].slots[i]));
  TW_TRY(put_special(w, kind, table));
  return tw_fb_intact(&w->file, w->reader->error);
}

// NOLINTEND(misc-no-recursion)

static twite_status put_session(writer *w) {
  enum { VERSION, SESSION_MODEL, FIELDS = 4 }; // The others help the runtime to choose kernels.
  const tw_fb_table session = tw_fb_root(&w->file);
  const char *version = tw_fb_text(session, VERSION);
  TW_TRY(tw_fb_intact(&w->file, w->reader->error));
  if (tw_onnx_place_of(version, "1 2 3 4 5 6") < 0)
    return tw_fail(w->reader->error, TWITE_UNSUPPORTED,
                   "version \"%.20s\" of the .ort format is not supported", version);
  TW_TRY(tw_fb_check_fields(session, "InferenceSession", TW_FB_FIRST(FIELDS), w->reader->error));
  return put_table(w, MODEL, tw_fb_child(session, SESSION_MODEL));
}

twite_status tw_onnx_from_ort(tw_onnx_reader *reader, tw_pb *model) {
  const tw_mapping own = {model->bytes, model->size};
  writer w = {.reader = reader,
              .file = {own.bytes, own.size, .steps_left = &reader->module->steps_left}};
  TW_TRY(put_session(&w));
  // It lasts as long as the model, since a program's own operators are shown their nodes.
  w.bytes = TW_NEW(&reader->module->region, unsigned char, w.size);
  if (!w.bytes) return tw_no_memory(reader->error);
  *model = (tw_pb){w.bytes, w.size, &reader->file};
  w.size = 0;
  TW_TRY(put_session(&w));
  return tw_onnx_table_put(reader, &reader->external_files, (tw_pb){.file = &reader->file}, &own,
                           sizeof own);
}
