// A node's attributes, and what else a builder may ask of the file.
#include "formats/onnx/scope.h"

#include <inttypes.h>
#include <string.h>

enum { NAME = 1, FLOAT, INT, TEXT, TENSOR, GRAPH, FLOATS, INTS, TEXTS, TENSORS, GRAPHS };
enum { TYPE = 14, TYPES, KIND = 20, REFERENCE, SPARSE_TENSOR, SPARSE_TENSORS };

static tw_onnx_setting *find_in(const tw_onnx_node *node, tw_pb name) {
  for (size_t i = 0; node && i < node->attribute_count && tw_pb_spend(name.file, 1); i++) {
    const tw_pb own = node->attributes[i].name;
    if (own.size == name.size && name.size && memcmp(own.bytes, name.bytes, name.size) == 0)
      return &node->attributes[i];
  }
  return NULL;
}

const tw_onnx_setting *tw_onnx_mark(const tw_onnx_node *node, tw_pb name) {
  tw_onnx_setting *setting = find_in(node, name);
  if (setting) setting->is_read = true;
  return setting;
}

// What a field tells of its attribute's kind, by naming it or by holding a value; 0 for nothing.
static int kind_told_by(const tw_pb_field *field) {
  if (field->number == KIND) return (int)tw_min(field->value, INT16_MAX);
  if (field->number >= FLOAT && field->number <= GRAPHS) return (int)field->number - 1;
  if (field->number == SPARSE_TENSOR) return TW_ONNX_SPARSE_TENSOR;
  if (field->number == TYPE) return TW_ONNX_TYPE;
  return field->number == TYPES || field->number == SPARSE_TENSORS ? -1 : 0;
}

static tw_onnx_setting setting_of(tw_pb message, tw_pb *reference) {
  tw_onnx_setting setting = {{.file = message.file}, message};
  for (tw_pb_field field; tw_pb_next(&message, &field);) {
    const int kind = kind_told_by(&field);
    if (kind) setting.kind = !setting.kind || setting.kind == kind ? kind : -1;
    if (field.number == NAME) setting.name = field.content;
    if (field.number == REFERENCE) *reference = field.content;
  }
  return setting;
}

// Adds to those that the node has, which go first. One that refers to an attribute which the
// function's caller left out is absent.
twite_status tw_onnx_read_attributes(tw_onnx_scope *scope, tw_onnx_node *node, tw_pb message,
                                     unsigned field) {
  tw_onnx_reader *reader = scope->reader;
  for (tw_pb item; tw_pb_next_child(&message, field, &item);) {
    TW_TRY(tw_onnx_check_fields(item, TW_ONNX_ATTRIBUTE_PROTO, reader->error));
    tw_pb reference = {0};
    tw_onnx_setting setting = setting_of(item, &reference);
    if (reference.size && !scope->call)
      return tw_fail(reader->error, TWITE_INVALID,
                     "its %.*s refers to a function's attribute, outside any function",
                     TW_QUOTE(setting.name));
    if (reference.size) {
      const tw_onnx_setting *given = tw_onnx_mark(scope->call, reference);
      if (!given) continue;
      if (given->kind == TW_ONNX_GRAPH)
        return tw_fail(reader->error, TWITE_UNSUPPORTED, "a graph is passed to a function");
      setting =
          (tw_onnx_setting){.name = setting.name, .message = given->message, .kind = given->kind};
    }
    node->attributes = tw_region_grow(&reader->work.temporary, node->attributes,
                                      node->attribute_count, sizeof setting);
    if (!node->attributes) return tw_no_memory(reader->error);
    node->attributes[node->attribute_count++] = setting;
  }
  return TWITE_OK;
}

static tw_pb as_string(const tw_builder *op, const char *text) {
  return (tw_pb){(const unsigned char *)text, strlen(text), &op->scope->reader->file};
}

bool tw_onnx_has(const tw_builder *op, const char *name) {
  return find_in(op->node, as_string(op, name));
}

tw_pb tw_onnx_read(tw_builder *op, const char *name, tw_onnx_kind kind) {
  static const char *const kinds[] = {[TW_ONNX_FLOAT] = "FLOAT",
                                      [TW_ONNX_INT] = "INT",
                                      [TW_ONNX_TEXT] = "STRING",
                                      [TW_ONNX_TENSOR] = "TENSOR",
                                      [TW_ONNX_GRAPH] = "GRAPH",
                                      [TW_ONNX_FLOATS] = "FLOATS",
                                      [TW_ONNX_INTS] = "INTS",
                                      [TW_ONNX_TEXTS] = "STRINGS",
                                      [TW_ONNX_SPARSE_TENSOR] = "SPARSE_TENSOR",
                                      [TW_ONNX_TYPE] = "TYPE_PROTO"};
  const tw_onnx_setting *setting = tw_onnx_mark(op->node, as_string(op, name));
  if (setting && (!setting->kind || setting->kind == (int)kind)) return setting->message;
  if (setting) tw_build_fail(op, TWITE_INVALID, "its %s must be of the type %s", name, kinds[kind]);
  return (tw_pb){.file = &op->scope->reader->file};
}

int64_t tw_onnx_int(tw_builder *op, const char *name, int64_t fallback) {
  const tw_pb message = tw_onnx_read(op, name, TW_ONNX_INT);
  return message.bytes ? tw_pb_int(message, INT) : fallback;
}

int32_t tw_onnx_i32(tw_builder *op, const char *name, int32_t fallback) {
  const int64_t value = tw_onnx_int(op, name, fallback);
  if (value > INT32_MIN && value <= INT32_MAX) return (int32_t)value;
  tw_build_fail(op, TWITE_INVALID, "its %s, %" PRId64 ", is out of range", name, value);
  return fallback;
}

bool tw_onnx_flag(tw_builder *op, const char *name, bool fallback) {
  const int64_t value = tw_onnx_int(op, name, fallback);
  if (value != 0 && value != 1)
    tw_build_fail(op, TWITE_UNSUPPORTED, "its %s is %" PRId64 ", and not 0 or 1", name, value);
  return value;
}

float tw_onnx_float(tw_builder *op, const char *name, float fallback) {
  const tw_pb message = tw_onnx_read(op, name, TW_ONNX_FLOAT);
  return message.bytes ? tw_pb_float(tw_pb_find(message, FLOAT).value) : fallback;
}

const char *tw_onnx_text(tw_builder *op, const char *name, const char *fallback) {
  const tw_pb message = tw_onnx_read(op, name, TW_ONNX_TEXT);
  if (!message.bytes) return fallback;
  return tw_onnx_copy_text(&op->scope->reader->work.temporary, tw_pb_child(message, TEXT));
}

int tw_onnx_place_of(const char *word, const char *words) {
  for (int place = 0; *words; place++) {
    const size_t length = strcspn(words, " ");
    if (strncmp(word, words, length) == 0 && !word[length]) return place;
    words += length + (words[length] == ' ');
  }
  return -1;
}

int tw_onnx_choice(tw_builder *op, const char *name, const char *choices) {
  const char *text = tw_onnx_text(op, name, NULL);
  const int place = text ? tw_onnx_place_of(text, choices) : 0;
  if (place >= 0) return place;
  tw_build_fail(op, TWITE_UNSUPPORTED, "its %s is \"%.80s\"", name, text);
  return 0;
}

tw_onnx_list tw_onnx_ints(tw_builder *op, const char *name) {
  tw_pb_numbers list = {
      .message = tw_onnx_read(op, name, TW_ONNX_INTS), .number = INTS, .wire = TW_PB_VARINT};
  const size_t room = tw_pb_count_numbers(list);
  int64_t *values = tw_build_allocate(op, room, sizeof *values);
  size_t count = 0;
  for (uint64_t value; values && count < room && tw_pb_next_number(&list, &value);)
    values[count++] = (int64_t)value;
  return (tw_onnx_list){count, .ints = values};
}

tw_onnx_list tw_onnx_floats(tw_builder *op, const char *name) {
  tw_pb_numbers list = {
      .message = tw_onnx_read(op, name, TW_ONNX_FLOATS), .number = FLOATS, .wire = TW_PB_32};
  const size_t room = tw_pb_count_numbers(list);
  float *values = tw_build_allocate(op, room, sizeof *values);
  size_t count = 0;
  for (uint64_t bits; values && count < room && tw_pb_next_number(&list, &bits);)
    values[count++] = tw_pb_float(bits);
  return (tw_onnx_list){count, .floats = values};
}

tw_onnx_list tw_onnx_texts(tw_builder *op, const char *name) {
  tw_pb message = tw_onnx_read(op, name, TW_ONNX_TEXTS);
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

tw_tensor *tw_onnx_attribute(tw_builder *op, const char *name, tw_onnx_kind kind) {
  const tw_pb message = tw_onnx_read(op, name, kind);
  if (!message.bytes) return NULL;
  if (kind == TW_ONNX_FLOAT) return tw_build_scalar(op, TWITE_F32, tw_onnx_float(op, name, 0));
  if (kind == TW_ONNX_INT)
    return tw_build_constant(op, TWITE_I64, &(tw_shape){0}, &(int64_t){tw_onnx_int(op, name, 0)});
  if (kind == TW_ONNX_FLOATS) {
    const tw_onnx_list list = tw_onnx_floats(op, name);
    return tw_build_constant(op, TWITE_F32, &(tw_shape){1, {(int64_t)list.count}}, list.floats);
  }
  if (kind == TW_ONNX_INTS) {
    const tw_onnx_list list = tw_onnx_ints(op, name);
    return tw_build_vector(op, list.ints, list.count);
  }
  if (kind == TW_ONNX_TEXT) {
    const tw_pb text = tw_pb_child(message, TEXT);
    return tw_build_string(op, text.bytes, text.size);
  }
  if (kind == TW_ONNX_TEXTS) {
    const tw_shape shape = {1, {(int64_t)tw_pb_count(message, TEXTS)}};
    tw_tensor *list = tw_build_constant(op, TWITE_STRING, &shape, NULL);
    if (!op->status) op->status = tw_onnx_read_strings(op->scope->reader, message, TEXTS, list);
    return list;
  }
  tw_onnx_value value = {0};
  const bool is_sparse = kind == TW_ONNX_SPARSE_TENSOR;
  const tw_pb tensor = tw_pb_child(message, is_sparse ? SPARSE_TENSOR : TENSOR);
  if (!op->status) op->status = tw_onnx_read_tensor(op->scope, tensor, is_sparse, &value);
  if (op->status || !value.file_type)
    return tw_build_fail(op, TWITE_UNSUPPORTED, "its %s is not of a type that Twite has", name);
  value.tensor->is_literal = true;
  if (tw_onnx_is_narrow(value.file_type)) op->node->float_type = value.file_type;
  return value.tensor;
}

tw_tensor *tw_onnx_operand(tw_builder *op, size_t index, const char *name, tw_onnx_kind kind) {
  return op->in[index] ? op->in[index] : tw_onnx_attribute(op, name, kind);
}

tw_pb tw_onnx_subgraph(tw_builder *op, const char *name) {
  const tw_pb graph = tw_pb_child(tw_onnx_read(op, name, TW_ONNX_GRAPH), GRAPH);
  if (!graph.bytes) tw_build_fail(op, TWITE_INVALID, "its %s is missing", name);
  return graph;
}

twite_type tw_onnx_file_type(const tw_builder *op, size_t input) {
  return input < op->in_count ? op->node->input_types[input] : TW_NO_TYPE;
}

bool tw_onnx_wants(const tw_builder *op, size_t output) {
  return output < op->out_count && op->node->outputs[output].size;
}
