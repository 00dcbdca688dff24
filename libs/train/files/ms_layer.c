// A new last layer in a MindSpore Lite file. The output keeps its number.
#include "train/files/last_layer.h"
#include "train/files/prefix.h"

#include "formats/ms/slots.h"

// The schema's primitives, kinds of tensor, types, and other values.
enum {
  ACTIVATION = 2,
  CONV_2D = 35,
  FULL_CONNECTION = 67,
  MATMUL = 89,
  QUANT_CAST = 113,
  REDUCE = 118,
  SOFTMAX = 138
};
enum {
  CONSTANT = 0,
  COMPUTED = 2,
  INT8 = 32,
  INT32 = 34,
  UINT8 = 37,
  FLOAT32 = 43,
  CHANNELS_LAST = 1,
  SIGMOID = 2
};
enum { MOST_ADDED = 8 };

typedef struct writer {
  tr_prefix file;
  const tr_layer *layer;
  tr_list tensors, added;
} writer;

static bool is_product(const void *context, tw_fb_table node) {
  (void)context;
  const int tag = tw_fb_u8(tw_fb_child(node, NODE_PRIMITIVE), PRIMITIVE_TAG, 0);
  return tag == CONV_2D || tag == FULL_CONNECTION || tag == MATMUL;
}

static tr_at tensor(writer *w, tr_at name, int type, tr_at dims, tr_at data) {
  return TR_TABLE(&w->file, [TENSOR_KIND] = TR_NUMBER(4, data ? CONSTANT : COMPUTED),
                  [TENSOR_TYPE] = TR_NUMBER(4, type), [TENSOR_DIMS] = TR_AT(dims),
                  [TENSOR_FORMAT] = TR_NUMBER(4, CHANNELS_LAST), [TENSOR_DATA] = TR_AT(data),
                  [TENSOR_NAME] = TR_AT(name));
}

static int32_t add_constant(writer *w, const char *name, int type, tr_at dims, const void *values,
                            size_t count) {
  const tr_at data = tr_put_vector(&w->file, values, count * 4, 1);
  return tr_append(&w->tensors, tensor(w, tr_put_text(&w->file, name), type, dims, data));
}

// A negative `output` asks for a new tensor, with the node's name.
static int32_t add_node(writer *w, const char *name, int tag, tr_at options, tr_at inputs,
                        int32_t output) {
  tr_prefix *p = &w->file;
  const tr_at text = tr_put_text(p, name);
  if (output < 0) output = tr_append(&w->tensors, tensor(w, text, FLOAT32, 0, 0));
  const tr_at primitive =
      TR_TABLE(p, [PRIMITIVE_TAG] = TR_NUMBER(1, tag), [PRIMITIVE_OPTIONS] = TR_AT(options));
  const tr_at outputs = TR_INTS(p, output);
  tr_append(&w->added, TR_TABLE(p, [NODE_NAME] = TR_AT(text), [NODE_PRIMITIVE] = TR_AT(primitive),
                                [NODE_INPUTS] = TR_AT(inputs), [NODE_OUTPUTS] = TR_AT(outputs)));
  return output;
}

static void add_layer(writer *w, tw_fb_vector tensors, const tr_cut *cut) {
  tr_prefix *p = &w->file;
  const tr_layer *l = w->layer;
  int32_t x = cut->features;
  const int32_t type = tw_fb_i32(tw_fb_table_at(tensors, (size_t)x), TENSOR_TYPE, 0);
  if (type == INT8 || type == UINT8) {
    const tr_at types = TR_TABLE(p, TR_NUMBER(8, type), TR_NUMBER(8, FLOAT32));
    x = add_node(w, TR_NEW("features"), QUANT_CAST, types, TR_INTS(p, x), -1);
  }
  const tr_at defaults = tr_put_table(p, NULL, 0);
  if (l->pools) {
    const int32_t axes =
        add_constant(w, TR_NEW("axes"), INT32, TR_INTS(p, 2), (int32_t[]){1, 2}, 2);
    x = add_node(w, TR_NEW("means"), REDUCE, defaults, TR_INTS(p, x, axes), -1);
  }
  const int32_t weights = add_constant(w, TR_NEW_WEIGHTS, FLOAT32, TR_INTS(p, l->classes, l->depth),
                                       l->weights, (size_t)l->classes * (size_t)l->depth);
  const int32_t bias =
      add_constant(w, TR_NEW_BIAS, FLOAT32, TR_INTS(p, l->classes), l->bias, (size_t)l->classes);
  const tr_at name = tr_old_list(p, tw_fb_table_at(tensors, (size_t)cut->output), TENSOR_NAME);
  w->tensors.tables[cut->output] =
      tensor(w, name, FLOAT32, TR_INTS(p, l->has_free_batch ? -1 : l->batch, l->classes), 0);
  const tr_at has_bias = TR_TABLE(p, TR_NUMBER(1, true));
  x = add_node(w, TR_NEW("logits"), FULL_CONNECTION, has_bias, TR_INTS(p, x, weights, bias),
               l->ending ? -1 : cut->output);
  if (!l->ending) return;
  const tr_at axis = tr_put_vector(p, &(int64_t){1}, 1, sizeof(int64_t));
  const tr_at options = TR_TABLE(p, l->ending == TR_SOFTMAX ? TR_AT(axis) : TR_NUMBER(1, SIGMOID));
  add_node(w, TR_NEW("scores"), l->ending == TR_SOFTMAX ? SOFTMAX : ACTIVATION, options,
           TR_INTS(p, x), cut->output);
}

// The numbers from 0 up to `count`.
static tr_at put_range(tr_prefix *p, size_t count) {
  const tr_at at = tr_put_vector(p, NULL, count, 4);
  for (size_t i = 0; at && i < count; i++) ((uint32_t *)(p->bytes + at + 4))[i] = (uint32_t)i;
  return at;
}

// Leaves out the tensors that nothing uses, which MindSpore Lite would take for outputs.
static tr_at put_subgraph(writer *w, tw_fb_table old, const tr_list *nodes, tw_region *scratch) {
  tr_prefix *p = &w->file;
  const size_t count = w->tensors.count;
  bool *is_used = TW_NEW(scratch, bool, count);
  uint32_t *used = TW_NEW(scratch, uint32_t, count);
  p->is_full |= !is_used || !used;
  if (p->is_full) return 0;
  tw_fb view = {p->bytes, p->room + p->old.size};
  const tr_at list = tr_put_tables(p, nodes->tables, nodes->count);
  for (size_t n = 0; n < nodes->count && list; n++)
    for (size_t slot = NODE_INPUTS; slot <= NODE_OUTPUTS; slot++) {
      const tw_fb_table node =
          tw_fb_table_at((tw_fb_vector){&view, p->bytes + list + 4, nodes->count, 4}, n);
      const tw_fb_vector indices = tw_fb_list(node, slot, 4);
      for (size_t i = 0; i < indices.count; i++)
        if (tw_fb_uint_at(indices, i) < count) is_used[tw_fb_uint_at(indices, i)] = true;
    }
  size_t used_count = 0;
  for (size_t t = 0; t < count; t++)
    if (is_used[t]) used[used_count++] = (uint32_t)t;
  tr_field fields[SUBGRAPH_FIELDS];
  for (size_t slot = 0; slot < SUBGRAPH_FIELDS; slot++)
    fields[slot] = TR_AT(tr_old_list(p, old, slot));
  fields[SUBGRAPH_NODES] = TR_AT(put_range(p, nodes->count));
  fields[SUBGRAPH_TENSORS] = TR_AT(tr_put_vector(p, used, used_count, 4));
  const tr_at subgraph = tr_put_table(p, fields, SUBGRAPH_FIELDS);
  return tr_put_tables(p, &subgraph, 1);
}

twite_status tr_ms_last_layer(const tr_layer *layer, tw_mapping old, tw_region *region,
                              tw_region *scratch, tw_mapping *file, twite_error *error) {
  writer w = {.layer = layer, .added = {(tr_at[MOST_ADDED]){0}}};
  tr_prefix *p = &w.file;
  tw_fb view = {old.bytes, old.size};
  tw_fb_table model = tw_fb_root(&view);
  const size_t listed =
      tw_fb_list(model, MODEL_NODES, 4).count + tw_fb_list(model, MODEL_TENSORS, 4).count;
  TW_TRY(tr_prefix_begin(p, old, tr_layer_bytes(layer) + 12 * listed, region, error));
  model = tw_fb_root(&p->old);
  const tw_fb_vector tensors = tw_fb_list(model, MODEL_TENSORS, 4),
                     subgraphs = tw_fb_list(model, MODEL_SUBGRAPHS, 4);
  if (subgraphs.count > 1) return tw_fail(error, TWITE_UNSUPPORTED, "it has branches or loops");
  const tr_flat_graph graph = {.operators = tw_fb_list(model, MODEL_NODES, 4),
                               .inputs = tw_fb_list(model, MODEL_INPUTS, 4),
                               .outputs = tw_fb_list(model, MODEL_OUTPUTS, 4),
                               .tensor_count = tensors.count,
                               .input_slot = NODE_INPUTS,
                               .output_slot = NODE_OUTPUTS,
                               .is_product = is_product};
  tr_cut cut;
  TW_TRY(tr_find_cut(&graph, layer->output, scratch, &cut, error));
  w.tensors = tr_old_tables(p, tensors, MOST_ADDED, scratch);
  if (!w.tensors.tables) return tw_no_memory(error);
  add_layer(&w, tensors, &cut);
  const tr_list nodes = tr_join_operators(p, &graph, &cut, &w.added, scratch);
  if (!nodes.tables) return tw_no_memory(error);
  tr_field root[MODEL_SUBGRAPHS + 1] = {
      [MODEL_NAME] = TR_AT(tr_old_list(p, model, MODEL_NAME)),
      [MODEL_VERSION] = TR_AT(tr_old_list(p, model, MODEL_VERSION)),
      [MODEL_SOURCE_FRAMEWORK] = TR_NUMBER(4, tw_fb_i32(model, MODEL_SOURCE_FRAMEWORK, 0)),
      [MODEL_INPUTS] = TR_AT(tr_old_list(p, model, MODEL_INPUTS)),
      [MODEL_OUTPUTS] = TR_AT(tr_old_list(p, model, MODEL_OUTPUTS))};
  root[MODEL_NODES] = TR_AT(tr_put_tables(p, nodes.tables, nodes.count));
  root[MODEL_TENSORS] = TR_AT(tr_put_tables(p, w.tensors.tables, w.tensors.count));
  if (subgraphs.count)
    root[MODEL_SUBGRAPHS] = TR_AT(put_subgraph(&w, tw_fb_table_at(subgraphs, 0), &nodes, scratch));
  return tr_prefix_end(p, tr_put_table(p, root, TW_LENGTH(root)), file, error);
}
