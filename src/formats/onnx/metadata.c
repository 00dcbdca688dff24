// What an ONNX file says of itself, and the names that it gives to dimensions.
#include "formats/metadata.h"

#include "formats/onnx/scope.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { DIM_DENOTATION = 3 };
enum {
  MODEL_IR_VERSION = 1,
  MODEL_PRODUCER,
  MODEL_PRODUCER_VERSION,
  MODEL_DOMAIN,
  MODEL_VERSION,
  MODEL_DESCRIPTION,
  MODEL_PROPERTIES = 14,
};
enum { GRAPH_NAME = 2, GRAPH_DESCRIPTION = 10 };

// A field that is shown under a key.
typedef struct shown_field {
  const char *key;
  unsigned number;
  tw_pb_wire wire;
} shown_field;

enum { MOST_FIELDS = 6 };
static const shown_field model_fields[MOST_FIELDS] = {
    {"description", MODEL_DESCRIPTION, TW_PB_BYTES},
    {"version", MODEL_VERSION, TW_PB_VARINT},
    {"domain", MODEL_DOMAIN, TW_PB_BYTES},
    {"producer", MODEL_PRODUCER, TW_PB_BYTES},
    {"producer_version", MODEL_PRODUCER_VERSION, TW_PB_BYTES},
    {"ir_version", MODEL_IR_VERSION, TW_PB_VARINT},
};
static const shown_field graph_fields[MOST_FIELDS] = {
    {"graph_name", GRAPH_NAME, TW_PB_BYTES},
    {"graph_description", GRAPH_DESCRIPTION, TW_PB_BYTES},
};

// The same message in `view`, which then notes its damage in place of the reader's own file.
static tw_pb in_view(tw_pb message, tw_pb_file *view, uint64_t *steps) {
  *steps = UINT64_MAX; // Each part is read a fixed number of times, so there is no need to count.
  *view = (tw_pb_file){.steps_left = steps};
  message.file = view;
  return message;
}

static void add_number(const tw_onnx_reader *reader, const char *key, int64_t number) {
  char text[24];
  const int length = snprintf(text, sizeof text, "%" PRId64, number);
  tw_add_metadata_field(reader->source, reader->module, key, text, (size_t)length);
}

// A graph has a field for each of its nodes, so all that are wanted are found in one pass.
static void read_fields(const tw_onnx_reader *reader, tw_pb message, const shown_field *fields) {
  tw_pb_field found[MOST_FIELDS] = {0};
  for (tw_pb_field field; tw_pb_next(&message, &field);)
    for (size_t i = 0; i < MOST_FIELDS && fields[i].key; i++)
      if (field.number == fields[i].number && field.wire == fields[i].wire) found[i] = field;
  for (size_t i = 0; i < MOST_FIELDS; i++) {
    if (!found[i].number) continue;
    if (found[i].wire == TW_PB_VARINT)
      add_number(reader, fields[i].key, (int64_t)found[i].value);
    else
      tw_add_metadata_field(reader->source, reader->module, fields[i].key, found[i].content.bytes,
                            found[i].content.size);
  }
}

static void read_opset(const tw_onnx_reader *reader, tw_pb opset) {
  const tw_pb domain = tw_pb_child(opset, TW_ONNX_OPSET_DOMAIN);
  char key[256] = "opset";
  if (domain.size && !tw_pb_is(domain, "ai.onnx"))
    (void)snprintf(key, sizeof key, "opset:%.*s", TW_QUOTE(domain));
  add_number(reader, key, tw_pb_int(opset, TW_ONNX_OPSET_VERSION));
}

static void read_property(const tw_onnx_reader *reader, tw_pb pair) {
  const tw_pb key = tw_pb_child(pair, TW_ONNX_PAIR_KEY);
  const tw_pb value = tw_pb_child(pair, TW_ONNX_PAIR_VALUE);
  if (!pair.file->damaged)
    tw_add_metadata(reader->source, reader->module,
                    (twite_metadata){.key = (const char *)key.bytes,
                                     .key_bytes = key.size,
                                     .value = (const char *)value.bytes,
                                     .value_bytes = value.size,
                                     .is_custom = true});
  reader->module->metadata.is_damaged |= pair.file->damaged;
  pair.file->damaged = false;
}

void tw_onnx_read_metadata(const tw_onnx_reader *reader, tw_pb model) {
  tw_pb_file view;
  uint64_t steps;
  model = in_view(model, &view, &steps);
  read_fields(reader, model, model_fields);
  read_fields(reader, tw_pb_child(model, TW_ONNX_MAIN_GRAPH), graph_fields);
  for (tw_pb rest = model, opset; tw_pb_next_child(&rest, TW_ONNX_OPSETS, &opset);)
    read_opset(reader, opset);
  for (tw_pb_field field; tw_pb_next(&model, &field);)
    if (field.number == MODEL_PROPERTIES && field.wire == TW_PB_BYTES)
      read_property(reader, field.content);
}

void tw_onnx_read_dim_names(const tw_onnx_reader *reader, tw_pb declaration,
                            twite_tensor_metadata *tensor) {
  tw_region *region = &reader->module->region;
  tw_pb_file view;
  uint64_t steps;
  const tw_pb type = tw_pb_child(in_view(declaration, &view, &steps), TW_ONNX_DECLARED_TYPE);
  tw_pb shape = tw_pb_child(tw_pb_child(type, TW_ONNX_OF_TENSOR), TW_ONNX_SHAPE);
  const size_t rank = tw_pb_count(shape, TW_ONNX_DIMS);
  int64_t *dims = TW_NEW(region, int64_t, rank);
  const char **names = TW_NEW(region, const char *, rank);
  const char **denotations = TW_NEW(region, const char *, rank);
  if (!dims || !names || !denotations) return;
  tw_pb dim;
  for (size_t axis = 0; axis < rank && tw_pb_next_child(&shape, TW_ONNX_DIMS, &dim); axis++) {
    dims[axis] = tw_onnx_declared_extent(dim);
    names[axis] =
        dims[axis] < 0 ? tw_onnx_copy_text(region, tw_pb_child(dim, TW_ONNX_DIM_NAME)) : "";
    denotations[axis] = tw_onnx_copy_text(region, tw_pb_child(dim, DIM_DENOTATION));
  }
  reader->module->metadata.is_damaged |= view.damaged;
  if (rank && !view.damaged)
    *tensor = (twite_tensor_metadata){
        .rank = rank, .dims = dims, .dim_names = names, .dim_denotations = denotations};
}
