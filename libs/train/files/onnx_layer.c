// A new last layer in an ONNX file. The old one's nodes and weights are left out.
#include "train/files/last_layer.h"
#include "train/files/onnx_fields.h"

#include <stdio.h>

enum { IS_DATA = 1, IS_NEEDED = 2, IS_GIVEN = 4, FLOAT = 1 };

typedef struct writer {
  const tr_layer *layer;
  tw_region *scratch;
  tw_strings names;
  unsigned char *marks; // By name.
  size_t mark_count;
  tw_pb *nodes;
  bool *is_kept;
  size_t node_count, place; // `place` is that of the node that gave the output.
  tw_pb output, product, features;
  bool lists_weights; // Before IR version 4, each weight is an input too.
} writer;

// After running out of memory, which the region remembers, all names share one mark.
static unsigned char *marks_of(writer *w, tw_pb name) {
  uint32_t id = 0;
  if (name.size) (void)tw_strings_add(&w->names, w->scratch, name.bytes, name.size, &id, NULL);
  while (id >= w->mark_count) {
    unsigned char *marks = tw_region_grow(w->scratch, w->marks, w->mark_count, 1);
    if (!marks) return w->marks;
    w->marks = marks;
    w->mark_count++;
  }
  return &w->marks[id];
}

static bool is_same(tw_pb a, tw_pb b) {
  return a.size == b.size && (!a.size || memcmp(a.bytes, b.bytes, a.size) == 0);
}

static tw_pb nth(tw_pb from, unsigned field, size_t index) {
  tw_pb found;
  while (tw_pb_next_child(&from, field, &found))
    if (index-- == 0) return found;
  return (tw_pb){.file = from.file};
}

// The first name in a field that has the mark.
static tw_pb first_marked(writer *w, tw_pb node, unsigned field, unsigned mark) {
  for (tw_pb name; tw_pb_next_child(&node, field, &name);)
    if (name.size && *marks_of(w, name) & mark) return name;
  return (tw_pb){.file = node.file};
}

static void mark_all(writer *w, tw_pb node, unsigned field, unsigned mark) {
  for (tw_pb name; tw_pb_next_child(&node, field, &name);) *marks_of(w, name) |= mark;
}

// With what its subgraphs take from outside, or give as it is.
static void need_inputs(writer *w, tw_pb node, int depth) {
  mark_all(w, node, NODE_INPUT, IS_NEEDED);
  for (tw_pb attribute, inner;
       depth < TW_MAX_NESTING && tw_pb_next_child(&node, NODE_ATTRIBUTE, &attribute);) {
    const tw_pb graph = tw_pb_child(attribute, ATTRIBUTE_GRAPH);
    for (tw_pb rest = graph; tw_pb_next_child(&rest, GRAPH_NODE, &inner);)
      need_inputs(w, inner, depth + 1);
    for (tw_pb rest = graph; tw_pb_next_child(&rest, GRAPH_OUTPUT, &inner);)
      mark_all(w, inner, VALUE_NAME, IS_NEEDED);
  }
}

static bool kind_has(tw_pb node, const char *part) {
  char kind[64];
  const tw_pb text = tw_pb_child(node, NODE_KIND);
  (void)snprintf(kind, sizeof kind, "%.*s", (int)tw_min(text.size, 63),
                 text.size ? (const char *)text.bytes : "");
  return strstr(kind, part);
}

static bool find_product(writer *w) {
  tw_pb name = w->output;
  for (size_t n = w->node_count; n-- > 0;) {
    const tw_pb node = w->nodes[n];
    if (!is_same(nth(node, NODE_OUTPUT, 0), name)) continue;
    if (is_same(name, w->output)) w->place = n;
    if (w->product.bytes && !kind_has(node, "DynamicQuantizeLinear")) return false;
    w->features = name = first_marked(w, node, NODE_INPUT, IS_DATA);
    if (w->product.bytes) return true;
    if (!kind_has(node, "Gemm") && !kind_has(node, "MatMul") && !kind_has(node, "Conv")) continue;
    w->product = node;
    // A bare product of integers takes what was quantised just for it.
    if (!kind_has(node, "MulInteger") && !kind_has(node, "ConvInteger")) return name.size;
  }
  return false;
}

static bool has_scaled_input(const writer *w) {
  return kind_has(w->product, "QLinear") || kind_has(w->product, "QGemm");
}

static twite_status survey(writer *w, tw_pb graph, twite_error *error) {
  w->node_count = tw_pb_count(graph, GRAPH_NODE);
  w->nodes = TW_NEW(w->scratch, tw_pb, w->node_count);
  w->is_kept = TW_NEW(w->scratch, bool, w->node_count);
  w->marks = tw_region_grow(w->scratch, NULL, 0, 1);
  w->mark_count = 1;
  if (!w->nodes || !w->is_kept || !w->marks) return tw_no_memory(error);
  tw_pb item, rest;
  for (rest = graph; tw_pb_next_child(&rest, GRAPH_WEIGHT, &item);)
    mark_all(w, item, TENSOR_NAME, IS_GIVEN);
  for (rest = graph; tw_pb_next_child(&rest, GRAPH_INPUT, &item);)
    if (!first_marked(w, item, VALUE_NAME, IS_GIVEN).size)
      mark_all(w, item, VALUE_NAME, IS_DATA | IS_NEEDED);
  for (rest = graph; tw_pb_next_child(&rest, GRAPH_OUTPUT, &item);)
    mark_all(w, item, VALUE_NAME, IS_NEEDED);
  rest = graph;
  for (size_t n = 0; n < w->node_count && tw_pb_next_child(&rest, GRAPH_NODE, &w->nodes[n]); n++)
    if (first_marked(w, w->nodes[n], NODE_INPUT, IS_DATA).size)
      mark_all(w, w->nodes[n], NODE_OUTPUT, IS_DATA);
  w->output = tw_pb_child(nth(graph, GRAPH_OUTPUT, w->layer->output), VALUE_NAME);
  if (!find_product(w)) return tw_fail(error, TWITE_UNSUPPORTED, TR_NO_LAST_LAYER);
  *marks_of(w, w->features) |= IS_NEEDED;
  for (size_t i = 1; i <= 2 && has_scaled_input(w); i++)
    *marks_of(w, nth(w->product, NODE_INPUT, i)) |= IS_NEEDED;
  for (size_t n = w->node_count; n-- > 0;) {
    w->is_kept[n] = n != w->place && first_marked(w, w->nodes[n], NODE_OUTPUT, IS_NEEDED).size;
    if (w->is_kept[n]) need_inputs(w, w->nodes[n], 0);
  }
  return TWITE_OK;
}

// ---- Writing

// The model may have had a new layer before, and kept some of its names.
static tw_pb fresh_name(writer *w, const char *stem) {
  enum { LONGEST = 64 };
  char *text = TW_NEW(w->scratch, char, LONGEST);
  tw_pb name = {(const unsigned char *)stem, strlen(stem)};
  for (size_t turn = 2; text && !w->scratch->exhausted && *marks_of(w, name) & IS_NEEDED; turn++)
    name = (tw_pb){(unsigned char *)text, (size_t)snprintf(text, LONGEST, "%s%zu", stem, turn)};
  return name;
}

// `attribute`, if there is one, is 1.
static tw_pb put_node(message *graph, const char *kind, const tw_pb *inputs, size_t count,
                      tw_pb output, const char *attribute) {
  enum { INT = 2 };
  message node = {0}, field = {0};
  for (size_t i = 0; i < count; i++) put_bytes(&node, NODE_INPUT, inputs[i].bytes, inputs[i].size);
  put_bytes(&node, NODE_OUTPUT, output.bytes, output.size);
  put_text(&node, NODE_KIND, kind);
  if (attribute) {
    put_text(&field, ATTRIBUTE_NAME, attribute);
    put_number(&field, ATTRIBUTE_INT, 1);
    put_number(&field, ATTRIBUTE_TYPE, INT);
    put_message(&node, NODE_ATTRIBUTE, &field);
  }
  put_message(graph, GRAPH_NODE, &node);
  return output;
}

static void put_layer(writer *w, message *graph) {
  const tr_layer *l = w->layer;
  tw_pb x = w->features;
  if (has_scaled_input(w))
    x = put_node(graph, "DequantizeLinear",
                 (tw_pb[]){x, nth(w->product, NODE_INPUT, 1), nth(w->product, NODE_INPUT, 2)}, 3,
                 fresh_name(w, TR_NEW("real")), NULL);
  x = put_node(graph, "Cast", &x, 1, fresh_name(w, TR_NEW("features")),
               "to"); // To float32, from float16.
  if (l->pools)
    x = put_node(graph, "GlobalAveragePool", &x, 1, fresh_name(w, TR_NEW("means")), NULL);
  x = put_node(graph, "Flatten", &x, 1, fresh_name(w, TR_NEW("rows")), "axis");
  x = put_node(graph, "Gemm",
               (tw_pb[]){x, fresh_name(w, TR_NEW_WEIGHTS), fresh_name(w, TR_NEW_BIAS)}, 3,
               l->ending ? fresh_name(w, TR_NEW("logits")) : w->output, "transB");
  if (l->ending == TR_SOFTMAX) put_node(graph, "Softmax", &x, 1, w->output, "axis");
  if (l->ending == TR_LOGISTIC_ENDING) put_node(graph, "Sigmoid", &x, 1, w->output, NULL);
}

// An extent that is not positive is left open.
static void put_value(message *graph, int field, tw_pb name, const int32_t *dims, size_t rank) {
  enum { OF_TENSOR = 1, ELEMENT_TYPE = 1, SHAPE = 2, DIM = 1, EXTENT = 1 };
  message value = {0}, type = {0}, tensor = {0}, shape = {0};
  for (size_t axis = 0; axis < rank; axis++) {
    message dim = {0};
    if (dims[axis] > 0) put_number(&dim, EXTENT, dims[axis]);
    put_message(&shape, DIM, &dim);
  }
  put_number(&tensor, ELEMENT_TYPE, FLOAT);
  put_message(&tensor, SHAPE, &shape);
  put_message(&type, OF_TENSOR, &tensor);
  put_bytes(&value, VALUE_NAME, name.bytes, name.size);
  put_message(&value, VALUE_TYPE, &type);
  put_message(graph, field, &value);
}

static void put_weight(writer *w, message *graph, const char *stem, const float *values,
                       size_t rank) {
  const int32_t dims[] = {w->layer->classes, w->layer->depth};
  const tw_pb name = fresh_name(w, stem);
  message tensor = {0};
  for (size_t axis = 0; axis < rank; axis++) put_number(&tensor, TENSOR_DIM, dims[axis]);
  put_number(&tensor, TENSOR_TYPE, FLOAT);
  put_bytes(&tensor, TENSOR_NAME, name.bytes, name.size);
  put_bytes(&tensor, TENSOR_RAW, values,
            (size_t)dims[0] * (size_t)(rank > 1 ? dims[1] : 1) * sizeof *values);
  put_message(graph, GRAPH_WEIGHT, &tensor);
  if (w->lists_weights) put_value(graph, GRAPH_INPUT, name, dims, rank);
}

static void put_graph(writer *w, tw_pb old, message *graph) {
  const tr_layer *l = w->layer;
  tw_pb_field field;
  size_t n = 0;
  for (tw_pb whole; tr_next_field(&old, &field, &whole);) {
    const bool is_value = field.number >= GRAPH_INPUT && field.number <= GRAPH_VALUE;
    const bool is_named = is_value || field.number == GRAPH_WEIGHT;
    const tw_pb name =
        is_named ? tw_pb_child(field.content, is_value ? VALUE_NAME : TENSOR_NAME) : (tw_pb){0};
    bool is_kept = !is_named || (*marks_of(w, name) & IS_NEEDED && !is_same(name, w->output));
    if (field.number == GRAPH_NODE && n < w->node_count) {
      if (n == w->place) put_layer(w, graph);
      is_kept = w->is_kept[n++];
    }
    if (field.number == GRAPH_OUTPUT && !is_kept)
      put_value(graph, GRAPH_OUTPUT, name,
                (int32_t[]){l->has_free_batch ? 0 : l->batch, l->classes}, 2);
    if (is_kept) put_raw(graph, whole.bytes, whole.size);
  }
  put_weight(w, graph, TR_NEW_WEIGHTS, l->weights, 2);
  put_weight(w, graph, TR_NEW_BIAS, l->bias, 1);
}

// `twite convert` keeps an output's labels and calibration under such keys.
static bool describes_output(tw_pb property, size_t output) {
  char start[48];
  const size_t length = (size_t)snprintf(start, sizeof start, "twite.output.%zu.", output);
  const tw_pb key = tw_pb_child(property, PAIR_KEY);
  return key.size >= length && memcmp(key.bytes, start, length) == 0;
}

twite_status tr_onnx_last_layer(const tr_layer *layer, tw_mapping old, tw_region *region,
                                tw_region *scratch, tw_mapping *file, twite_error *error) {
  if (tr_is_ort(old.bytes, old.size))
    return tw_fail(error, TWITE_UNSUPPORTED,
                   "it is an .ort file: use the .onnx file that it came from");
  tr_onnx_file onnx;
  tr_onnx_open(&onnx, old.bytes, old.size);
  writer w = {layer, scratch, .lists_weights = tw_pb_int(onnx.model, MODEL_IR_VERSION) < 4};
  TW_TRY(survey(&w, tw_pb_child(onnx.model, MODEL_GRAPH), error));
  message model = {0};
  tw_pb_field field;
  for (tw_pb whole; tr_next_field(&onnx.model, &field, &whole);) {
    message graph = {0};
    if (field.number == MODEL_GRAPH) {
      put_graph(&w, field.content, &graph);
      put_message(&model, MODEL_GRAPH, &graph);
    } else if (field.number != MODEL_PROPERTY || !describes_output(field.content, layer->output)) {
      put_raw(&model, whole.bytes, whole.size);
    }
  }
  const bool is_whole = !model.failed && !scratch->exhausted;
  *file =
      (tw_mapping){is_whole ? tw_region_copy(region, model.bytes, model.size) : NULL, model.size};
  message_free(&model);
  return file->bytes ? TWITE_OK : tw_no_memory(error);
}
