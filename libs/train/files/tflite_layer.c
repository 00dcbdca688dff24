// A new last layer in a TFLite or Circle file. The output keeps its number, and so its signature.
#include "train/files/last_layer.h"
#include "train/files/prefix.h"

#include "formats/tflite/slots.h"

#include <string.h>

// The schema's operators, tags of their options, and types.
enum {
  CONV_2D = 3,
  DEQUANTIZE = 6,
  FULLY_CONNECTED = 9,
  LOGISTIC = 14,
  SOFTMAX = 25,
  MEAN = 40,
  BATCH_MATMUL = 126
};
enum { FULLY_CONNECTED_OPTIONS = 8, SOFTMAX_OPTIONS = 9, REDUCER_OPTIONS = 27 };
enum { FLOAT32 = 0, INT32 = 2, UINT8 = 3 };
enum { MOST_ADDED = 8 };

typedef struct writer {
  tr_prefix file;
  const tr_layer *layer;
  tr_list codes, buffers, tensors, added;
} writer;

static bool is_product(const void *codes, tw_fb_table table) {
  const size_t index = (uint32_t)tw_fb_i32(table, OPERATOR_CODE, 0);
  const tw_fb_table code = tw_fb_table_at(*(const tw_fb_vector *)codes, index);
  const int32_t wide = tw_fb_i32(code, CODE_WIDE, 0),
                kind = wide ? wide : tw_fb_u8(code, CODE_BYTE, 0);
  return kind == CONV_2D || kind == FULLY_CONNECTED || kind == BATCH_MATMUL;
}

static int32_t add_constant(writer *w, const char *name, int type, tr_at shape, const void *values,
                            size_t count) {
  tr_prefix *p = &w->file;
  const tr_at data = tr_put_vector(p, values, count * 4, 1), text = tr_put_text(p, name);
  const int32_t buffer = tr_append(&w->buffers, TR_TABLE(p, [BUFFER_DATA] = TR_AT(data)));
  return tr_append(&w->tensors,
                   TR_TABLE(p, [TENSOR_SHAPE] = TR_AT(shape), [TENSOR_TYPE] = TR_NUMBER(1, type),
                            [TENSOR_BUFFER] = TR_NUMBER(4, buffer), [TENSOR_NAME] = TR_AT(text)));
}

static tr_at float_tensor(writer *w, tr_at name, tr_at shape, tr_at signature) {
  return TR_TABLE(&w->file, [TENSOR_SHAPE] = TR_AT(shape), [TENSOR_NAME] = TR_AT(name),
                  [TENSOR_SIGNATURE] = TR_AT(signature));
}

static tr_at matrix(writer *w, tr_at name, int32_t columns) {
  const tr_at shape = TR_INTS(&w->file, w->layer->batch, columns);
  return float_tensor(w, name, shape,
                      w->layer->has_free_batch ? TR_INTS(&w->file, -1, columns) : 0);
}

static int32_t add_operator(writer *w, int kind, int version, tr_at inputs, int32_t output, int tag,
                            tr_at options) {
  tr_prefix *p = &w->file;
  const int32_t code =
      tr_append(&w->codes,
                TR_TABLE(p, [CODE_BYTE] = TR_NUMBER(1, kind),
                         [CODE_VERSION] = TR_NUMBER(4, version), [CODE_WIDE] = TR_NUMBER(4, kind)));
  const tr_at outputs = TR_INTS(p, output);
  tr_append(
      &w->added,
      TR_TABLE(p, [OPERATOR_CODE] = TR_NUMBER(4, code), [OPERATOR_INPUTS] = TR_AT(inputs),
               [OPERATOR_OUTPUTS] = TR_AT(outputs), [OPERATOR_OPTIONS_TAG] = TR_NUMBER(1, tag),
               [OPERATOR_OPTIONS] = TR_AT(options)));
  return output;
}

// The values that the layer multiplies.
static int32_t add_features(writer *w, int32_t x, tw_fb_table given) {
  tr_prefix *p = &w->file;
  const int type = tw_fb_u8(given, TENSOR_TYPE, FLOAT32);
  if (type != FLOAT32) {
    const tr_at real =
        float_tensor(w, tr_put_text(p, TR_NEW("features")), tr_old_list(p, given, TENSOR_SHAPE),
                     tr_old_list(p, given, TENSOR_SIGNATURE));
    x = add_operator(w, DEQUANTIZE, type == UINT8 ? 1 : 2, TR_INTS(p, x),
                     tr_append(&w->tensors, real), 0, 0);
  }
  if (!w->layer->pools) return x;
  const int32_t axes = add_constant(w, TR_NEW("axes"), INT32, TR_INTS(p, 2), (int32_t[]){1, 2}, 2);
  const int32_t means =
      tr_append(&w->tensors, matrix(w, tr_put_text(p, TR_NEW("means")), w->layer->depth));
  const tr_at inputs = TR_INTS(p, x, axes);
  return add_operator(w, MEAN, 1, inputs, means, REDUCER_OPTIONS, tr_put_table(p, NULL, 0));
}

static void add_layer(writer *w, tw_fb_vector tensors, const tr_cut *cut) {
  tr_prefix *p = &w->file;
  const tr_layer *l = w->layer;
  const int32_t x = add_features(w, cut->features, tw_fb_table_at(tensors, (size_t)cut->features));
  const int32_t weights = add_constant(w, TR_NEW_WEIGHTS, FLOAT32, TR_INTS(p, l->classes, l->depth),
                                       l->weights, (size_t)l->classes * (size_t)l->depth);
  const int32_t bias =
      add_constant(w, TR_NEW_BIAS, FLOAT32, TR_INTS(p, l->classes), l->bias, (size_t)l->classes);
  const tr_at name = tr_old_list(p, tw_fb_table_at(tensors, (size_t)cut->output), TENSOR_NAME);
  w->tensors.tables[cut->output] = matrix(w, name, l->classes);
  const int32_t logits =
      l->ending ? tr_append(&w->tensors, matrix(w, tr_put_text(p, TR_NEW("logits")), l->classes))
                : cut->output;
  tr_at inputs = TR_INTS(p, x, weights, bias);
  add_operator(w, FULLY_CONNECTED, 1, inputs, logits, FULLY_CONNECTED_OPTIONS,
               tr_put_table(p, NULL, 0));
  inputs = TR_INTS(p, logits);
  const uint32_t one = 0x3F800000; // As a float: the softmax's beta.
  if (l->ending == TR_SOFTMAX)
    add_operator(w, SOFTMAX, 1, inputs, cut->output, SOFTMAX_OPTIONS,
                 TR_TABLE(p, TR_NUMBER(4, one)));
  if (l->ending == TR_LOGISTIC_ENDING) add_operator(w, LOGISTIC, 1, inputs, cut->output, 0, 0);
}

// The old layer's labels and calibration go, by making their lists empty.
static void forget_labels(tw_fb_table model, size_t output) {
  const tw_fb_vector bytes = tw_tflite_metadata_bytes(model, "TFLITE_METADATA");
  tw_fb view = {bytes.items, bytes.count};
  const tw_fb_table graph = tw_fb_table_at(tw_fb_list(tw_fb_root(&view), ROOT_SUBGRAPHS, 4), 0);
  const tw_fb_table port = tw_fb_table_at(tw_fb_list(graph, SUBGRAPH_OUTPUTS, 4), output);
  const size_t slots[] = {PORT_DIM_NAMES, PORT_PROCESS_UNITS, PORT_FILES};
  for (size_t i = 0; i < TW_LENGTH(slots) && !view.damaged; i++) {
    const tw_fb_vector list = tw_fb_list(port, slots[i], 4);
    if (list.count) memset((void *)(list.items - 4), 0, 4);
  }
}

// Some data lies past the FlatBuffer, at an offset from the start of the file.
static void shift_offsets(const tr_prefix *p, tw_fb_vector tables, size_t slot) {
  for (size_t i = 0; i < tables.count; i++) {
    const tw_fb_table table = tw_fb_table_at(tables, i);
    const uint64_t offset = (uint64_t)tw_fb_i64(table, slot, 0),
                   moved = offset + (p->room - p->start);
    if (offset > 1) memcpy(p->bytes + p->room + tw_fb_position(table, slot), &moved, sizeof moved);
  }
}

static twite_status finish(writer *w, tw_fb_table model, const tr_list *operators,
                           tw_region *scratch, tw_mapping *file, twite_error *error) {
  tr_prefix *p = &w->file;
  const tw_fb_vector graphs = tw_fb_list(model, MODEL_SUBGRAPHS, 4);
  const tr_list subgraphs = tr_old_tables(p, graphs, 0, scratch);
  if (!subgraphs.tables || !operators->tables) return tw_no_memory(error);
  tr_field graph[GRAPH_NAME + 1],
      root[CIRCLE_MODEL_FIELDS] = {TR_NUMBER(4, tw_fb_i32(model, MODEL_VERSION, 0))};
  for (size_t slot = 0; slot < TW_LENGTH(graph); slot++)
    graph[slot] = TR_AT(tr_old_list(p, tw_fb_table_at(graphs, 0), slot));
  graph[GRAPH_TENSORS] = TR_AT(tr_put_tables(p, w->tensors.tables, w->tensors.count));
  graph[GRAPH_OPERATORS] = TR_AT(tr_put_tables(p, operators->tables, operators->count));
  subgraphs.tables[0] = tr_put_table(p, graph, TW_LENGTH(graph));
  for (size_t slot = MODEL_CODES; slot < TW_LENGTH(root); slot++)
    root[slot] = TR_AT(tr_old_list(p, model, slot));
  root[MODEL_CODES] = TR_AT(tr_put_tables(p, w->codes.tables, w->codes.count));
  root[MODEL_SUBGRAPHS] = TR_AT(tr_put_tables(p, subgraphs.tables, subgraphs.count));
  root[MODEL_BUFFERS] = TR_AT(tr_put_tables(p, w->buffers.tables, w->buffers.count));
  forget_labels(model, w->layer->output);
  TW_TRY(tr_prefix_end(p, tr_put_table(p, root, TW_LENGTH(root)), file, error));
  shift_offsets(p, tw_fb_list(model, MODEL_BUFFERS, 4), BUFFER_OFFSET);
  for (size_t g = 0; g < graphs.count; g++)
    shift_offsets(p, tw_fb_list(tw_fb_table_at(graphs, g), GRAPH_OPERATORS, 4),
                  OPERATOR_CUSTOM_OFFSET);
  return TWITE_OK;
}

// For the layer, and for a new list of each kind of table.
static size_t room_for(const tr_layer *layer, tw_mapping old) {
  tw_fb view = {old.bytes, old.size};
  const tw_fb_table model = tw_fb_root(&view);
  const tw_fb_vector graphs = tw_fb_list(model, MODEL_SUBGRAPHS, 4);
  return tr_layer_bytes(layer) +
         4 * (graphs.count + tw_fb_list(model, MODEL_CODES, 4).count +
              tw_fb_list(model, MODEL_BUFFERS, 4).count +
              tw_fb_list(tw_fb_table_at(graphs, 0), GRAPH_TENSORS, 4).count +
              tw_fb_list(tw_fb_table_at(graphs, 0), GRAPH_OPERATORS, 4).count);
}

twite_status tr_tflite_last_layer(const tr_layer *layer, tw_mapping old, tw_region *region,
                                  tw_region *scratch, tw_mapping *file, twite_error *error) {
  writer w = {.layer = layer, .added = {(tr_at[MOST_ADDED]){0}}};
  tr_prefix *p = &w.file;
  TW_TRY(tr_prefix_begin(p, old, room_for(layer, old), region, error));
  const tw_fb_table model = tw_fb_root(&p->old),
                    main = tw_fb_table_at(tw_fb_list(model, MODEL_SUBGRAPHS, 4), 0);
  const tw_fb_vector codes = tw_fb_list(model, MODEL_CODES, 4),
                     tensors = tw_fb_list(main, GRAPH_TENSORS, 4);
  const tr_flat_graph graph = {.operators = tw_fb_list(main, GRAPH_OPERATORS, 4),
                               .inputs = tw_fb_list(main, GRAPH_INPUTS, 4),
                               .outputs = tw_fb_list(main, GRAPH_OUTPUTS, 4),
                               .tensor_count = tensors.count,
                               .input_slot = OPERATOR_INPUTS,
                               .output_slot = OPERATOR_OUTPUTS,
                               .is_product = is_product,
                               .context = &codes};
  tr_cut cut;
  TW_TRY(tr_find_cut(&graph, layer->output, scratch, &cut, error));
  w.codes = tr_old_tables(p, codes, MOST_ADDED, scratch);
  w.buffers = tr_old_tables(p, tw_fb_list(model, MODEL_BUFFERS, 4), MOST_ADDED, scratch);
  w.tensors = tr_old_tables(p, tensors, MOST_ADDED, scratch);
  if (!w.codes.tables || !w.buffers.tables || !w.tensors.tables) return tw_no_memory(error);
  add_layer(&w, tensors, &cut);
  const tr_list operators = tr_join_operators(p, &graph, &cut, &w.added, scratch);
  return finish(&w, model, &operators, scratch, file, error);
}
