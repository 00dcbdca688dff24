// A node's attributes, and what else a builder may ask of the file.
#include "formats/onnx/scope.h"

#include <inttypes.h>
#include <string.h>

enum {
  NAME = 1,
  FLOAT,
  INT,
  TEXT,
  TENSOR,
  GRAPH,
  FLOATS,
  INTS,
  TEXTS,
  KIND = 20,
  REFERENCE,
  SPARSE_TENSOR,
};

static const tw_onnx_setting *find_in(const tw_onnx_node *node, tw_pb name) {
  for (size_t i = 0; node && i < node->attribute_count && tw_pb_spend(name.file, 1); i++) {
    const tw_pb own = node->attributes[i].name;
    if (own.size == name.size && name.size && memcmp(own.bytes, name.bytes, name.size) == 0)
      return &node->attributes[i];
  }
  return NULL;
}

// Adds to those that the node has, which go first. One that refers to an attribute which the
// function's caller left out is absent.
twite_status tw_onnx_read_attributes(tw_onnx_scope *scope, tw_onnx_node *node, tw_pb message,
                                     unsigned field) {
  tw_onnx_reader *reader = scope->reader;
  for (tw_pb item; tw_pb_next_child(&message, field, &item);) {
    tw_onnx_setting setting = {tw_pb_child(item, NAME), item};
    const tw_pb reference = tw_pb_child(item, REFERENCE);
    if (reference.size) {
      const tw_onnx_setting *given = find_in(scope->call, reference);
      if (!given) continue;
      if (tw_pb_child(given->message, GRAPH).bytes)
        return tw_fail(reader->error, TWITE_UNSUPPORTED, "a graph is passed to a function");
      setting.message = given->message;
    }
    node->attributes = tw_region_grow(&reader->work.temporary, node->attributes,
                                      node->attribute_count, sizeof setting);
    if (!node->attributes) return tw_no_memory(reader->error);
    node->attributes[node->attribute_count++] = setting;
  }
  return TWITE_OK;
}

static tw_pb find(const tw_builder *op, const char *name) {
  tw_pb_file *file = &op->scope->reader->file;
  const tw_onnx_setting *setting =
      find_in(op->node, (tw_pb){(const unsigned char *)name, strlen(name), file});
  return setting ? setting->message : (tw_pb){.file = file};
}

bool tw_onnx_has(const tw_builder *op, const char *name) { return find(op, name).bytes; }

int64_t tw_onnx_int(tw_builder *op, const char *name, int64_t fallback) {
  const tw_pb message = find(op, name);
  return message.bytes ? tw_pb_int(message, INT) : fallback;
}

int32_t tw_onnx_i32(tw_builder *op, const char *name, int32_t fallback) {
  const int64_t value = tw_onnx_int(op, name, fallback);
  if (value > INT32_MIN && value <= INT32_MAX) return (int32_t)value;
  tw_build_fail(op, TWITE_INVALID, "its %s, %" PRId64 ", is out of range", name, value);
  return fallback;
}

float tw_onnx_float(tw_builder *op, const char *name, float fallback) {
  const tw_pb message = find(op, name);
  return message.bytes ? tw_pb_float(tw_pb_find(message, FLOAT).value) : fallback;
}

const char *tw_onnx_text(tw_builder *op, const char *name, const char *fallback) {
  const tw_pb message = find(op, name);
  if (!message.bytes) return fallback;
  return tw_onnx_copy_text(&op->scope->reader->work.temporary, tw_pb_child(message, TEXT));
}

int tw_onnx_choice(tw_builder *op, const char *name, const char *choices) {
  const char *text = tw_onnx_text(op, name, "");
  if (!text[0]) return 0;
  for (int place = 0; *choices; place++) {
    const size_t length = strcspn(choices, " ");
    if (strncmp(text, choices, length) == 0 && !text[length]) return place;
    choices += length + (choices[length] == ' ');
  }
  tw_build_fail(op, TWITE_UNSUPPORTED, "its %s is \"%.80s\"", name, text);
  return 0;
}

tw_onnx_list tw_onnx_ints(tw_builder *op, const char *name) {
  tw_pb_numbers list = {find(op, name), INTS, TW_PB_VARINT};
  const size_t room = tw_pb_count_numbers(list);
  int64_t *values = tw_build_allocate(op, room, sizeof *values);
  size_t count = 0;
  for (uint64_t value; values && count < room && tw_pb_next_number(&list, &value);)
    values[count++] = (int64_t)value;
  return (tw_onnx_list){count, .ints = values};
}

tw_onnx_list tw_onnx_floats(tw_builder *op, const char *name) {
  tw_pb_numbers list = {find(op, name), FLOATS, TW_PB_32};
  const size_t room = tw_pb_count_numbers(list);
  float *values = tw_build_allocate(op, room, sizeof *values);
  size_t count = 0;
  for (uint64_t bits; values && count < room && tw_pb_next_number(&list, &bits);)
    values[count++] = tw_pb_float(bits);
  return (tw_onnx_list){count, .floats = values};
}

tw_onnx_list tw_onnx_texts(tw_builder *op, const char *name) {
  tw_pb message = find(op, name);
  const size_t room = tw_pb_count(message, TEXTS);
  const char **values = tw_build_allocate(op, room, sizeof *values);
  size_t count = 0;
  for (tw_pb text; values && count < room && tw_pb_next_child(&message, TEXTS, &text);)
    values[count++] = tw_onnx_copy_text(&op->scope->reader->work.temporary, text);
  return (tw_onnx_list){count, .texts = values};
}

twite_type tw_onnx_type(tw_builder *op, const char *name, twite_type fallback) {
  const int64_t code = tw_onnx_int(op, name, 0);
  const twite_type type = code ? tw_onnx_type_of(code) : fallback;
  if (code && tw_type_in(type, TW_FLOATS)) op->node->float_type = type;
  if (type || !code) return type;
  tw_build_fail(op, TWITE_UNSUPPORTED, "its \"%s\" is type number %" PRId64 " of ONNX", name, code);
  return fallback;
}

tw_tensor *tw_onnx_attribute(tw_builder *op, const char *name) {
  enum { ONE_FLOAT = 1, ONE_INT, ONE_TENSOR = 4, SOME_FLOATS = 6, SOME_INTS, ONE_SPARSE = 11 };
  const tw_pb message = find(op, name);
  if (!message.bytes) return NULL;
  const int64_t kind = tw_pb_int(message, KIND);
  if (kind == ONE_FLOAT) return tw_build_scalar(op, TWITE_F32, tw_onnx_float(op, name, 0));
  if (kind == ONE_INT)
    return tw_build_constant(op, TWITE_I64, &(tw_shape){0}, &(int64_t){tw_onnx_int(op, name, 0)});
  if (kind == SOME_FLOATS) {
    const tw_onnx_list list = tw_onnx_floats(op, name);
    return tw_build_constant(op, TWITE_F32, &(tw_shape){1, {(int64_t)list.count}}, list.floats);
  }
  if (kind == SOME_INTS) {
    const tw_onnx_list list = tw_onnx_ints(op, name);
    return tw_build_vector(op, list.ints, list.count);
  }
  tw_onnx_value value = {0};
  if (!op->status && (kind == ONE_TENSOR || kind == ONE_SPARSE)) {
    const tw_pb tensor = tw_pb_child(message, kind == ONE_SPARSE ? SPARSE_TENSOR : TENSOR);
    op->status = tw_onnx_read_tensor(op->scope, tensor, kind == ONE_SPARSE, &value);
  }
  if (op->status || !value.file_type)
    return tw_build_fail(op, TWITE_UNSUPPORTED, "its %s is not of a type that Twite has", name);
  if (tw_onnx_is_narrow(value.file_type)) op->node->float_type = value.file_type;
  return value.tensor;
}

tw_tensor *tw_onnx_operand(tw_builder *op, size_t index, const char *name) {
  return op->in[index] ? op->in[index] : tw_onnx_attribute(op, name);
}

tw_pb tw_onnx_subgraph(tw_builder *op, const char *name) {
  const tw_pb graph = tw_pb_child(find(op, name), GRAPH);
  if (!graph.bytes) tw_build_fail(op, TWITE_INVALID, "its %s is missing", name);
  return graph;
}

twite_type tw_onnx_file_type(const tw_builder *op, size_t input) {
  return input < op->in_count ? op->node->input_types[input] : TW_NO_TYPE;
}

bool tw_onnx_wants(const tw_builder *op, size_t output) {
  return output < op->out_count && op->node->outputs[output].size;
}
