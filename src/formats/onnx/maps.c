// Maps at a model's ends. An input that is a map, or an output that is a sequence of maps, is a
// matrix with a row for each map. Its metadata gives the key of each column.
#include "formats/onnx/scope.h"

#include <string.h>

typedef struct tw_onnx_map {
  tw_tensor *values;
  const tw_tensor *keys; // Null for an input that no node has read yet.
  twite_type key_type;
  twite_tensor_metadata *input; // Null for a result.
} tw_onnx_map;

static tw_onnx_map *find(tw_onnx_reader *reader, const tw_tensor *values) {
  for (size_t i = 0; i < reader->map_count && tw_pb_spend(&reader->file, 1); i++)
    if (reader->maps[i].values == values) return &reader->maps[i];
  return NULL;
}

static twite_status add(tw_onnx_reader *reader, tw_onnx_map map) {
  tw_onnx_map *maps =
      tw_region_grow(&reader->work.temporary, reader->maps, reader->map_count, sizeof map);
  if (!maps) return tw_no_memory(reader->error);
  reader->maps = maps;
  maps[reader->map_count++] = map;
  return TWITE_OK;
}

// A copy that no rewrite of the graph can take away.
static const tw_tensor *shown(tw_builder *op, const tw_tensor *keys) {
  tw_module *module = op->graph->module;
  tw_tensor *copy = TW_NEW(&module->region, tw_tensor, 1);
  void *data = tw_region_copy(&module->region, keys->data, tw_bytes(keys));
  if (!copy || !data) return tw_build_fail(op, TWITE_NO_MEMORY, "out of memory");
  *copy = (tw_tensor){.name = "keys",
                      .type = keys->type,
                      .shape = keys->shape,
                      .data = data,
                      .timing = TW_CONSTANT,
                      .strings = &module->strings};
  return copy;
}

twite_status tw_onnx_read_map_input(tw_onnx_reader *reader, tw_pb declaration, tw_tensor *input,
                                    twite_tensor_metadata *metadata) {
  enum { OF_MAP = 5, KEY_TYPE = 1, VALUE_TYPE = 2, ELEMENT_TYPE = 1 };
  const tw_pb map = tw_pb_child(tw_pb_child(declaration, TW_ONNX_DECLARED_TYPE), OF_MAP);
  if (!map.bytes) return TWITE_OK;
  const tw_pb values = tw_pb_child(tw_pb_child(map, VALUE_TYPE), TW_ONNX_OF_TENSOR);
  input->type = tw_onnx_type_of(tw_pb_int(values, ELEMENT_TYPE));
  input->shape = (tw_shape){2, {1, 1}};
  input->free_rank = false;
  tw_build_loosen(input);
  return add(reader, (tw_onnx_map){.values = input,
                                   .key_type = tw_onnx_type_of(tw_pb_int(map, KEY_TYPE)),
                                   .input = metadata});
}

tw_tensor *tw_onnx_map_values(tw_builder *op, tw_tensor *input, const tw_tensor *keys) {
  tw_onnx_map *map = op->status ? NULL : find(op->scope->reader, input);
  if (!map || !map->input)
    return tw_build_fail(op, TWITE_UNSUPPORTED, "its input is not a map that the model is given");
  if (keys->type != map->key_type)
    return tw_build_fail(op, TWITE_INVALID, "its keys are %s, and the map's are %s",
                         twite_type_name(keys->type), twite_type_name(map->key_type));
  if (map->keys && (tw_bytes(map->keys) != tw_bytes(keys) ||
                    memcmp(map->keys->data, keys->data, tw_bytes(keys)) != 0))
    return tw_build_fail(op, TWITE_UNSUPPORTED, "another node reads its map with other keys");
  map->keys = map->input->keys = shown(op, keys);
  if (!tw_elements(keys)) return input;
  input->shape.dims[1] = (int64_t)tw_elements(keys);
  return tw_build_reshape(op, input, TW_INTS(op, 0, input->shape.dims[1]));
}

void tw_onnx_add_map(tw_builder *op, tw_tensor *values, const tw_tensor *keys) {
  const tw_onnx_map map = {.values = values, .keys = shown(op, keys)};
  if (!op->status) op->status = add(op->scope->reader, map);
}

twite_status tw_onnx_read_map_output(tw_onnx_reader *reader, tw_pb declaration,
                                     const tw_tensor *values, twite_tensor_metadata *metadata) {
  enum { OF_SEQUENCE = 4, OF_MAP, ITEM_TYPE = 1 };
  const tw_pb type = tw_pb_child(declaration, TW_ONNX_DECLARED_TYPE);
  const tw_pb item = tw_pb_child(tw_pb_child(type, OF_SEQUENCE), ITEM_TYPE);
  const tw_onnx_map *map = find(reader, values);
  if (map && !map->input) {
    metadata->keys = map->keys;
    return TWITE_OK;
  }
  if (!values || !(map || tw_pb_child(type, OF_MAP).bytes || tw_pb_child(item, OF_MAP).bytes))
    return TWITE_OK;
  return tw_fail(reader->error, TWITE_UNSUPPORTED,
                 "the map \"%.200s\" is not supported, as no ZipMap of the main graph gives it",
                 values->name);
}
