// A whole model: its inputs and outputs, and each operation's mapping in turn.
#include "onnx.h"
#include "writer.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

// Field numbers of onnx.proto.
enum { MODEL_IR = 1, MODEL_PRODUCER = 2, MODEL_RELEASE = 3, MODEL_GRAPH = 7, MODEL_OPSET = 8 };
enum { MODEL_PROPERTY = 14, PROPERTY_KEY = 1, PROPERTY_VALUE = 2 };
enum { GRAPH_NAME = 2, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12, OPSET_VERSION = 2 };
enum { INFO_NAME = 1, INFO_TYPE = 2, TYPE_TENSOR = 1, TENSOR_TYPE = 1, TENSOR_SHAPE = 2 };
enum { SHAPE_DIM = 1, DIM_VALUE = 1, DIM_NAME = 2 };
enum { FIRST_OPSET = 18, MAX_PREFIX = 64, MAX_KINDS = 256 };

__attribute__((format(printf, 3, 4))) static twite_status
say(twite_error *error, twite_status status, const char *format, ...) {
  const size_t used = strlen(error->message);
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(error->message + used, sizeof error->message - used, format, arguments);
  va_end(arguments);
  return error->status = status;
}

const mapping *mapping_of(const twite_operation *operation) {
  static const mapping *const lists[] = {pointwise_mappings,
                                         layer_mappings,
                                         spatial_mappings,
                                         movement_mappings,
                                         sequence_mappings,
                                         indexing_mappings,
                                         NULL};
  for (size_t i = 0; lists[i]; i++)
    for (const mapping *row = lists[i]; row->operators; row++)
      if (twite_listed(row->operators, operation->op)) return row;
  return NULL;
}

// Returns the reason if it cannot.
static const char *write_operation(writer *w, const twite_operation *operation) {
  w->op = operation;
  w->has_stopped = false;
  w->refusal[0] = 0;
  const mapping *row = operation->op[0] == '?' ? NULL : mapping_of(operation);
  if (!row) return "it has no form in ONNX that Twite can write";
  const char *unknown = twite_unknown_attribute(operation, row->attributes ? row->attributes : "");
  if (unknown)
    refuse(w, "its attribute %s has no form in ONNX", unknown);
  else
    row->write(w);
  return w->refusal[0] ? w->refusal : NULL;
}

static void writer_free(writer *w) {
  message_free(&w->nodes);
  message_free(&w->node);
  message_free(&w->constants);
  free(w->values);
}

static const twite_value *value_at(const twite_operation *operation, size_t index) {
  return index < operation->input_count ? operation->inputs[index]
                                        : operation->outputs[index - operation->input_count];
}

bool onnx_is_quantized(const twite_operation *operation) {
  for (size_t i = 0; i < operation->input_count + operation->output_count; i++)
    if (value_at(operation, i) && is_scaled(value_at(operation, i))) return true;
  return false;
}

bool onnx_supports(const twite_operation *operation, twite_error *why) {
  size_t last = 0;
  for (size_t i = 0; i < operation->input_count + operation->output_count; i++)
    if (value_at(operation, i) && value_at(operation, i)->id > last)
      last = value_at(operation, i)->id;
  writer w = {
      .values = calloc(last + 1, sizeof(forms)), .prefix = "", .is_fixed = true, .is_trial = true};
  const char *reason = w.values ? write_operation(&w, operation) : "out of memory";
  why->message[0] = 0;
  if (reason) say(why, TWITE_UNSUPPORTED, "%s", reason);
  writer_free(&w);
  return !reason;
}

// The names come first and the reasons after, so that a long list loses only reasons.
static twite_status write_operations(writer *w, const twite_partition *graph, twite_error *error) {
  const char *kinds[MAX_KINDS];
  size_t count = 0;
  twite_error reasons = {0};
  for (size_t n = 0; n < graph->operation_count; n++) {
    const char *reason = write_operation(w, graph->operations[n]);
    const char *name = graph->operations[n]->op + (graph->operations[n]->op[0] == '?');
    size_t k = 0;
    while (reason && k < count && strcmp(kinds[k], name) != 0) k++;
    if (!reason || k < count || count == MAX_KINDS) continue;
    kinds[count++] = name;
    if (reason == w->refusal) say(&reasons, TWITE_UNSUPPORTED, ". %.80s: %s", name, reason);
  }
  if (!count) return TWITE_OK;
  say(error, TWITE_UNSUPPORTED, "%zu operator%s cannot be written as ONNX:", count,
      count == 1 ? "" : "s");
  for (size_t k = 0; k < count; k++)
    say(error, TWITE_UNSUPPORTED, "%s %.80s", k ? "," : "", kinds[k]);
  return say(error, TWITE_UNSUPPORTED, "%s", reasons.message);
}

static const twite_value *end_at(const twite_partition *graph, size_t index) {
  return index < graph->input_count ? graph->inputs[index]
                                    : graph->outputs[index - graph->input_count];
}

// ONNX wants a rank even where the file gives none. Some operators make it plain.
static size_t declared_rank(const twite_partition *graph, const twite_value *value) {
  for (size_t n = 0; value->free_rank && n < graph->operation_count; n++) {
    const twite_operation *maker = graph->operations[n];
    if (!maker->output_count || maker->outputs[0] != value) continue;
    if (twite_listed("BroadcastTo Reshape", maker->op) &&
        maker->inputs[1]->elements <= TWITE_MAX_RANK)
      return maker->inputs[1]->elements;
    if (twite_listed("Pad Tile Transpose Reverse Resize TopK", maker->op))
      return maker->inputs[0]->rank;
  }
  return value->rank;
}

static void declare(const writer *w, message *to, const twite_partition *graph, size_t index) {
  const twite_value *value = end_at(graph, index);
  const bool is_input = index < graph->input_count;
  message info = {0}, type = {0}, tensor = {0}, shape = {0}, dim = {0};
  for (size_t axis = 0, rank = w->is_fixed ? value->rank : declared_rank(graph, value); axis < rank;
       axis++) {
    char name[64];
    (void)snprintf(name, sizeof name, "%s_%zu_axis_%zu", is_input ? "input" : "output",
                   is_input ? index : index - graph->input_count, axis);
    if (is_known(w, value, axis))
      put_number(&dim, DIM_VALUE, value->dims[axis]);
    else
      put_text(&dim, DIM_NAME, name);
    put_message(&shape, SHAPE_DIM, &dim);
  }
  put_number(&tensor, TENSOR_TYPE, onnx_type(value->type));
  put_message(&tensor, TENSOR_SHAPE, &shape);
  put_message(&type, TYPE_TENSOR, &tensor);
  put_text(&info, INFO_NAME, w->names[index]);
  put_message(&info, INFO_TYPE, &type);
  put_message(to, is_input ? GRAPH_INPUT : GRAPH_OUTPUT, &info);
}

static twite_status write_body(writer *w, const twite_partition *graph, twite_error *error) {
  for (size_t i = 0; i < graph->input_count; i++) {
    const twite_value *input = graph->inputs[i];
    if (!onnx_type(input->type)) continue;
    w->values[input->id].stored[AS_IS] =
        cast(w, (term){i + 1, input->type}, working_type(w, input->type));
  }
  const twite_status status = write_operations(w, graph, error);
  if (status) return status;
  for (size_t i = 0; i < w->name_count; i++) {
    const twite_value *end = end_at(graph, i);
    if (!onnx_type(end->type))
      return say(error, TWITE_UNSUPPORTED, "\"%.200s\" is %s, which cannot be written as ONNX",
                 w->names[i], end->type_name);
    if (i < graph->input_count) continue;
    const term result = cast(w, stored(w, end, AS_IS), end->type);
    begin_node(w, "Identity", &result, 1, &(term){i + 1, end->type}, 1);
  }
  end_node(w);
  return TWITE_OK;
}

// Turns the message into the file, or frees it.
static twite_status finish(message *model, onnx_file *file, twite_error *error) {
  const bool failed = model->failed;
  if (!failed && model->size <= INT32_MAX) {
    *file = (onnx_file){model->bytes, model->size, model->capacity};
    return TWITE_OK;
  }
  message_free(model);
  *file = (onnx_file){0};
  return failed ? say(error, TWITE_NO_MEMORY, "out of memory")
                : say(error, TWITE_LIMIT, "it is over the 2 GB that an ONNX file can hold");
}

twite_status onnx_add_property(onnx_file *file, const char *key, const char *value,
                               twite_error *error) {
  message model = {file->bytes, file->size, file->capacity}, pair = {0};
  put_text(&pair, PROPERTY_KEY, key);
  put_text(&pair, PROPERTY_VALUE, value);
  put_message(&model, MODEL_PROPERTY, &pair);
  error->message[0] = 0;
  return finish(&model, file, error);
}

static twite_status assemble(writer *w, const twite_partition *graph, onnx_file *file,
                             twite_error *error) {
  message *body = &w->constants, model = {0}, opset = {0};
  put_fields(body, &w->nodes);
  put_text(body, GRAPH_NAME, "main");
  for (size_t i = 0; i < w->name_count; i++) declare(w, body, graph, i);
  put_number(&model, MODEL_IR, w->opset == FIRST_OPSET ? 8 : w->opset < 21 ? 9 : 10);
  put_text(&model, MODEL_PRODUCER, "twite");
  put_text(&model, MODEL_RELEASE, TWITE_VERSION);
  put_number(&opset, OPSET_VERSION, w->opset);
  put_message(&model, MODEL_OPSET, &opset);
  put_message(&model, MODEL_GRAPH, body);
  model.failed |= w->is_out_of_memory;
  return finish(&model, file, error);
}

// As values.c writes a constant.
static uint64_t written_bytes(const twite_value *value) {
  if (value->scale_block) return (uint64_t)value->elements * sizeof(float);
  return value->bytes > value->elements ? value->bytes : value->elements;
}

twite_status onnx_check_size(const twite_partition *graph, size_t *bytes, twite_error *error) {
  uint64_t total = 0;
  for (size_t i = 0; i < graph->value_count; i++)
    if (graph->values[i]->kind == TWITE_CONSTANT) total += written_bytes(graph->values[i]);
  // In a graph that has not been rewritten, this is how 16-bit weights become float32.
  for (size_t n = 0; n < graph->operation_count; n++) {
    const twite_operation *cast = graph->operations[n];
    if (strcmp(cast->op, "Cast") == 0 && cast->inputs[0]->kind == TWITE_CONSTANT &&
        cast->inputs[0]->type == TWITE_F16 && cast->outputs[0]->type == TWITE_F32)
      total += cast->inputs[0]->bytes;
  }
  *bytes = (size_t)total;
  if (total <= INT32_MAX) return TWITE_OK;
  error->message[0] = 0;
  return say(error, TWITE_LIMIT,
             "its weights would take %" PRIu64 " bytes, over the 2 GB that an ONNX file can hold",
             total);
}

// A few operators are spelt differently in later opsets, so a rise starts it all again.
static twite_status write_model(writer settings, const twite_partition *graph, onnx_file *file,
                                twite_error *error) {
  size_t bytes;
  if (!settings.half && onnx_check_size(graph, &bytes, error)) return error->status;
  settings.terms = settings.name_count = graph->input_count + graph->output_count;
  for (int opset = FIRST_OPSET;;) {
    writer w = settings;
    w.opset = w.wanted_opset = opset;
    w.values = calloc(graph->value_count + 1, sizeof *w.values);
    twite_status status =
        w.values ? write_body(&w, graph, error) : say(error, TWITE_NO_MEMORY, "out of memory");
    const bool is_done = status || w.wanted_opset == opset;
    if (!status && is_done) status = assemble(&w, graph, file, error);
    opset = w.wanted_opset;
    writer_free(&w);
    if (is_done) return status;
  }
}

static bool is_utf8(const char *text) {
  static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
  for (const unsigned char *at = (const unsigned char *)text; *at;) {
    if ((*at & 0xC0) == 0x80 || *at >= 0xF8) return false;
    const int more = (*at >= 0xC0) + (*at >= 0xE0) + (*at >= 0xF0);
    uint32_t code = *at++ & 0x7FU >> more;
    for (int i = 0; i < more; i++, at++) {
      if ((*at & 0xC0) != 0x80) return false;
      code = code << 6 | (*at & 0x3F);
    }
    if (code < least[more] || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) return false;
  }
  return true;
}

static bool is_among(const char *const *names, size_t count, const char *name) {
  for (size_t i = 0; i < count; i++)
    if (strcmp(names[i], name) == 0) return true;
  return false;
}

// ONNX's names are distinct UTF-8, and not empty. One that is not becomes "input_0" or the like.
static twite_status write_named(writer settings, const twite_partition *graph,
                                const char *const *given, onnx_file *file, twite_error *error) {
  *file = (onnx_file){0};
  error->message[0] = 0;
  const size_t count = graph->input_count + graph->output_count;
  const char **names = (const char **)calloc(count + 1, sizeof *names);
  char(*spares)[MAX_PREFIX] = calloc(count + 1, sizeof *spares);
  twite_status status = names && spares ? TWITE_OK : TWITE_NO_MEMORY;
  if (status) say(error, status, "out of memory");
  char prefix[MAX_PREFIX] = "t";
  for (size_t i = 0; !status && i < count; i++) {
    const bool is_input = i < graph->input_count;
    names[i] = given && is_utf8(given[i]) ? given[i] : "";
    for (size_t n = is_input ? i : i - graph->input_count;
         !*names[i] || (given && is_among(names, i, names[i])); n++) {
      (void)snprintf(spares[i], sizeof *spares, "%s_%zu", is_input ? "input" : "output", n);
      names[i] = spares[i];
    }
  }
  for (size_t i = 0, tries = 0; !status && i < count;) {
    const size_t length = strlen(prefix);
    if (strncmp(names[i], prefix, length) != 0 ||
        names[i][length + strspn(names[i] + length, "0123456789")]) {
      i++;
    } else {
      (void)snprintf(prefix, sizeof prefix, "t%zu_", ++tries);
      i = 0;
    }
  }
  settings.names = names;
  settings.prefix = prefix;
  if (!status) status = write_model(settings, graph, file, error);
  free((void *)names);
  free(spares);
  return status;
}

twite_status onnx_write_partition(const twite_partition *partition, bool half, onnx_file *file,
                                  twite_error *error) {
  return write_named((writer){.is_fixed = true, .half = half}, partition, NULL, file, error);
}

// Whether the operation's output has a shape that the data of the run decides.
static bool sizes_by_data(const twite_operation *operation, const bool *follows_data) {
  const bool all = twite_listed("Range NonZero Unique", operation->op);
  const bool rest = twite_listed(
      "Reshape Squeeze Unsqueeze Transpose Split Pad Slice Tile BroadcastTo Resize TopK Dft "
      "SpaceToBatch BatchToSpace ArgMax ArgMin ReduceSum ReduceMean ReduceProd ReduceMax ReduceMin "
      "OneHot",
      operation->op);
  for (size_t i = 0; i < operation->input_count; i++) {
    const bool decides =
        all || (rest && i > 0) || (i == 3 && strcmp(operation->op, "ConvTranspose") == 0);
    if (decides && operation->inputs[i] && follows_data[operation->inputs[i]->id]) return true;
  }
  return false;
}

static bool has_fixed_shapes(const twite_partition *graph) {
  bool *follows_data = calloc(graph->value_count + 1, sizeof *follows_data);
  bool is_fixed = follows_data;
  for (size_t i = 0; is_fixed && i < graph->input_count; i++) {
    follows_data[graph->inputs[i]->id] = true;
    is_fixed = !graph->inputs[i]->free_dims;
  }
  for (size_t n = 0; is_fixed && n < graph->operation_count; n++) {
    const twite_operation *operation = graph->operations[n];
    bool follows = false;
    for (size_t i = 0; i < operation->input_count; i++)
      follows |= operation->inputs[i] && follows_data[operation->inputs[i]->id];
    for (size_t i = 0; i < operation->output_count; i++)
      follows_data[operation->outputs[i]->id] =
          follows && !twite_listed("Shape Rank", operation->op);
    is_fixed = !sizes_by_data(operation, follows_data);
  }
  free(follows_data);
  return is_fixed;
}

twite_status onnx_write_graph(const twite_partition *graph, const char *const *names,
                              onnx_file *file, twite_error *error) {
  return write_named((writer){.is_fixed = has_fixed_shapes(graph)}, graph, names, file, error);
}
