#include "writer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <twite/half.h>

// Field numbers and codes of onnx.proto.
enum { GRAPH_NODE = 1, GRAPH_INITIALIZER = 5 };
enum { NODE_INPUT = 1, NODE_OUTPUT = 2, NODE_OP = 4, NODE_ATTRIBUTE = 5 };
enum { TENSOR_DIMS = 1, TENSOR_TYPE = 2, TENSOR_NAME = 8, TENSOR_DATA = 9 };
enum { ATTRIBUTE_NAME = 1, ATTRIBUTE_KIND = 20 };
enum { FLOAT = 1, INT = 2, TEXT = 3, INT_LIST = 7, TEXT_LIST = 8 }; // Each one's field is the next.

term refuse(writer *w, const char *format, ...) {
  if (w->has_stopped) return NONE;
  w->has_stopped = true;
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(w->refusal, sizeof w->refusal, format, arguments);
  va_end(arguments);
  return NONE;
}

void need_opset(writer *w, int opset) {
  if (opset > w->wanted_opset) w->wanted_opset = opset;
}

static const struct {
  int code;
  size_t size;
} types[] = {
    [TWITE_F32] = {1, 4},  [TWITE_U8] = {2, 1},   [TWITE_I8] = {3, 1},   [TWITE_U16] = {4, 2},
    [TWITE_I16] = {5, 2},  [TWITE_I32] = {6, 4},  [TWITE_I64] = {7, 8},  [TWITE_BOOL] = {9, 1},
    [TWITE_F16] = {10, 2}, [TWITE_F64] = {11, 8}, [TWITE_U32] = {12, 4}, [TWITE_U64] = {13, 8},
    [TWITE_BF16] = {16, 2}};

int onnx_type(twite_type type) { return (size_t)type < LENGTH(types) ? types[type].code : 0; }

twite_type working_type(const writer *w, twite_type type) {
  return w->half && type == TWITE_F32 ? TWITE_F16 : type;
}

void put_name(const writer *w, message *to, int field, term named) {
  char name[96] = "";
  if (named.id > w->name_count)
    (void)snprintf(name, sizeof name, "%s%zu", w->prefix, named.id - w->name_count);
  put_text(to, field, named.id && named.id <= w->name_count ? w->names[named.id - 1] : name);
}

term new_term(writer *w, twite_type type) { return (term){++w->terms, type}; }

void end_node(writer *w) {
  if (w->node.size || w->node.failed) put_message(&w->nodes, GRAPH_NODE, &w->node);
}

void begin_node(writer *w, const char *op, const term *inputs, size_t input_count,
                const term *outputs, size_t output_count) {
  end_node(w);
  while (input_count && !inputs[input_count - 1].type) input_count--;
  for (size_t i = 0; i < input_count; i++)
    put_name(w, &w->node, NODE_INPUT,
             inputs[i].is_number ? ints(w, &inputs[i].number, 1) : inputs[i]);
  for (size_t i = 0; i < output_count; i++) put_name(w, &w->node, NODE_OUTPUT, outputs[i]);
  put_text(&w->node, NODE_OP, op);
}

term typed_node(writer *w, twite_type type, const char *op, const term *inputs, size_t count) {
  const term result = new_term(w, type ? type : inputs[0].type);
  begin_node(w, op, inputs, count, &result, 1);
  return result;
}

static void set(writer *w, const char *name, int kind, message *content) {
  put_text(content, ATTRIBUTE_NAME, name);
  put_number(content, ATTRIBUTE_KIND, kind);
  put_message(&w->node, NODE_ATTRIBUTE, content);
}

void set_int(writer *w, const char *name, int64_t number) {
  message content = {0};
  put_number(&content, INT + 1, number);
  set(w, name, INT, &content);
}

void set_ints(writer *w, const char *name, const int64_t *numbers, size_t count) {
  message content = {0};
  for (size_t i = 0; i < count; i++) put_number(&content, INT_LIST + 1, numbers[i]);
  set(w, name, INT_LIST, &content);
}

void set_float(writer *w, const char *name, double number) {
  message content = {0};
  put_float(&content, FLOAT + 1, (float)number);
  set(w, name, FLOAT, &content);
}

void set_text(writer *w, const char *name, const char *text) {
  message content = {0};
  put_text(&content, TEXT + 1, text);
  set(w, name, TEXT, &content);
}

void set_texts(writer *w, const char *name, const char *const *texts, size_t count) {
  message content = {0};
  for (size_t i = 0; i < count; i++) put_text(&content, TEXT_LIST + 1, texts[i]);
  set(w, name, TEXT_LIST, &content);
}

// A finite value stays finite, as a mask's lowest float must.
static uint16_t to_half(float value) {
  return twite_f32_to_f16(isfinite(value) ? fmaxf(fminf(value, 65504), -65504) : value);
}

static term write_constant(writer *w, twite_type type, const int64_t *dims, size_t rank,
                           const void *data, size_t count) {
  if (!onnx_type(type)) return refuse(w, "ONNX has no operators for one of its types");
  const term result = new_term(w, type);
  message tensor = {0};
  for (size_t i = 0; i < rank; i++) put_number(&tensor, TENSOR_DIMS, dims[i]);
  put_number(&tensor, TENSOR_TYPE, onnx_type(type));
  put_name(w, &tensor, TENSOR_NAME, result);
  put_bytes(&tensor, TENSOR_DATA, data, count * types[type].size);
  put_message(&w->constants, GRAPH_INITIALIZER, &tensor);
  return result;
}

static term narrowed(writer *w, const int64_t *dims, size_t rank, const float *data, size_t count) {
  uint16_t *narrowed = calloc(count + 1, sizeof *narrowed);
  w->is_out_of_memory |= !narrowed;
  if (!narrowed) return NONE;
  for (size_t i = 0; i < count; i++) narrowed[i] = to_half(data[i]);
  const term result = write_constant(w, TWITE_F16, dims, rank, narrowed, count);
  free(narrowed);
  return result;
}

term constant(writer *w, twite_type type, const int64_t *dims, size_t rank, const void *data) {
  size_t count = !w->is_trial;
  for (size_t i = 0; i < rank; i++) count *= (size_t)dims[i];
  return working_type(w, type) == type ? write_constant(w, type, dims, rank, data, count)
                                       : narrowed(w, dims, rank, data, count);
}

term scalar(writer *w, twite_type type, double value) {
  const float single = (float)value;
  if (type == TWITE_F16) return narrowed(w, NULL, 0, &single, 1);
  if (is_float(type))
    return cast(w,
                write_constant(w, type == TWITE_F64 ? type : TWITE_F32, NULL, 0,
                               type == TWITE_F64 ? (const void *)&value : &single, 1),
                type);
  if (!onnx_type(type)) return write_constant(w, type, NULL, 0, NULL, 0);
  const bool is_signed =
      type == TWITE_I8 || type == TWITE_I16 || type == TWITE_I32 || type == TWITE_I64;
  const double limit = fmin(ldexp(1, 8 * (int)types[type].size - is_signed), 0x1p63 - 1024);
  const int64_t whole = (int64_t)fmax(is_signed ? -limit : 0, fmin(value, limit - 1));
  return write_constant(w, type, NULL, 0, &whole, 1); // Its low bytes come first.
}

term ints(writer *w, const int64_t *numbers, size_t count) {
  return write_constant(w, TWITE_I64, (const int64_t[]){(int64_t)count}, 1, numbers, count);
}
