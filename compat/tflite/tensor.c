// Tensors, as the file describes them.
#include "objects.h"

#include "base/arith.h"
#include "formats/tflite/buffer.h"

#include <string.h>

enum { GRAPH_TENSORS, GRAPH_INPUTS, GRAPH_OUTPUTS };
enum { SHAPE, TYPE, BUFFER, NAME, QUANTIZATION, IS_VARIABLE, SPARSITY, SHAPE_SIGNATURE };
enum { SCALES = 2, ZERO_POINTS, SCALE_AXIS = 6 };

static TfLiteType type_of(uint8_t code) {
  static const uint8_t types[] = {
      kTfLiteFloat32, kTfLiteFloat16,    kTfLiteInt32,  kTfLiteUInt8,     kTfLiteInt64,
      kTfLiteString,  kTfLiteBool,       kTfLiteInt16,  kTfLiteComplex64, kTfLiteInt8,
      kTfLiteFloat64, kTfLiteComplex128, kTfLiteUInt64, kTfLiteResource,  kTfLiteVariant,
      kTfLiteUInt32,  kTfLiteUInt16,     kTfLiteInt4,   kTfLiteBFloat16,  kTfLiteInt2,
      kTfLiteUInt4};
  return code < TW_LENGTH(types) ? (TfLiteType)types[code] : kTfLiteNoType;
}

// With room for any rank, so that a resize need not move it.
static TfLiteIntArray *read_ints(tw_region *region, tw_fb_vector from) {
  TfLiteIntArray *ints =
      tw_region_array(region, 1 + tw_max(from.count, TWITE_MAX_RANK), sizeof(int));
  if (ints) ints->size = (int)from.count;
  for (size_t i = 0; ints && i < from.count; i++) ints->data[i] = (int)tw_fb_int_at(from, i);
  return ints;
}

static void read_quantization(tw_region *region, tw_fb_table table, TfLiteTensor *tensor) {
  const tw_fb_vector scales = tw_fb_list(table, SCALES, 4);
  if (!scales.count) return;
  TfLiteAffineQuantization *affine = TW_NEW(region, TfLiteAffineQuantization, 1);
  TfLiteFloatArray *floats = tw_region_array(region, 1 + scales.count, sizeof(float));
  TfLiteIntArray *zeros = read_ints(region, tw_fb_list(table, ZERO_POINTS, 8));
  if (!affine || !floats || !zeros) return;
  floats->size = (int)scales.count;
  for (size_t i = 0; i < scales.count; i++) floats->data[i] = tw_fb_f32_at(scales, i);
  *affine = (TfLiteAffineQuantization){floats, zeros, tw_fb_i32(table, SCALE_AXIS, 0)};
  tensor->quantization = (TfLiteQuantization){kTfLiteAffineQuantization, affine};
  if (scales.count == 1)
    tensor->params = (TfLiteQuantizationParams){floats->data[0], zeros->data[0]};
}

static tw_fb_table subgraph_table(tw_fb *file, int32_t index) {
  return tw_fb_table_at(tw_fb_list(tw_fb_root(file), MODEL_SUBGRAPHS, 4), (size_t)index);
}

// Empty unless the tensor is a dense constant.
static tw_fb_vector bytes_of(tw_fb *file, tw_fb_table table) {
  const tw_fb_vector buffers = tw_fb_list(tw_fb_root(file), MODEL_BUFFERS, 4);
  const size_t index = (uint32_t)tw_fb_i32(table, BUFFER, 0);
  if (index >= buffers.count || tw_fb_child(table, SPARSITY).position) return (tw_fb_vector){0};
  return tw_tflite_buffer_bytes(tw_fb_table_at(buffers, index));
}

static void read_constant(TfLiteInterpreter *it, tw_fb_table table, TfLiteTensor *tensor) {
  const tw_fb_vector bytes = bytes_of(&it->file, table);
  if (!bytes.count) return;
  tensor->data = it->model->descriptor < 0 ? (void *)bytes.items : NULL;
  tensor->bytes = bytes.count;
  tensor->allocation_type = kTfLiteMmapRo;
}

TfLiteStatus tflite_fetch_constant(TfLiteInterpreter *it, size_t index) {
  const TfLiteModel *model = it->model;
  TfLiteTensor *tensor = &it->main->tensors[index];
  if (tensor->allocation_type != kTfLiteMmapRo || tensor->data) return kTfLiteOk;
  const tw_fb_vector tables = tw_fb_list(subgraph_table(&it->file, 0), GRAPH_TENSORS, 4);
  const tw_fb_vector bytes = bytes_of(&it->file, tw_fb_table_at(tables, index));
  if (!tw_descriptor_was_written(model->descriptor, model->stamp)) {
    void *data = tw_region_block(&it->region, bytes.count);
    if (!data) return tflite_fail(it->options.reporter, "out of memory");
    if (tw_read_at(model->descriptor, (uint64_t)(bytes.items - model->copy), data, bytes.count) &&
        !tw_descriptor_was_written(model->descriptor, model->stamp))
      tensor->data = data;
  }
  if (tensor->data) return kTfLiteOk;
  return tflite_fail(it->options.reporter,
                     "constant \"%.200s\" has no data, as the model's file has changed",
                     tensor->name);
}

bool tflite_read_tensors(subgraph *graph) {
  enum { NO_BUFFER_HANDLE = -1 };
  tw_fb *file = &graph->owner->file;
  tw_region *region = &graph->owner->region;
  const tw_fb_table top = subgraph_table(file, graph->index);
  const tw_fb_vector tables = tw_fb_list(top, GRAPH_TENSORS, 4);
  graph->inputs = read_ints(region, tw_fb_list(top, GRAPH_INPUTS, 4));
  graph->outputs = read_ints(region, tw_fb_list(top, GRAPH_OUTPUTS, 4));
  graph->tensors = TW_NEW(region, TfLiteTensor, tables.count);
  graph->tensor_count = tables.count;
  for (size_t i = 0; !region->exhausted && i < tables.count; i++) {
    const tw_fb_table table = tw_fb_table_at(tables, i);
    TfLiteTensor *tensor = &graph->tensors[i];
    *tensor =
        (TfLiteTensor){.type = type_of(tw_fb_u8(table, TYPE, 0)),
                       .dims = read_ints(region, tw_fb_list(table, SHAPE, 4)),
                       .name = tw_fb_text(table, NAME),
                       .buffer_handle = NO_BUFFER_HANDLE,
                       .is_variable = tw_fb_u8(table, IS_VARIABLE, 0),
                       .dims_signature = read_ints(region, tw_fb_list(table, SHAPE_SIGNATURE, 4))};
    read_quantization(region, tw_fb_child(table, QUANTIZATION), tensor);
    read_constant(graph->owner, table, tensor);
    graph->has_variables |= tensor->is_variable;
  }
  return !region->exhausted && !file->damaged;
}

TfLiteType TfLiteTensorType(const TfLiteTensor *tensor) { return tensor->type; }
int32_t TfLiteTensorNumDims(const TfLiteTensor *tensor) { return tensor->dims->size; }
size_t TfLiteTensorByteSize(const TfLiteTensor *tensor) { return tensor->bytes; }
void *TfLiteTensorData(const TfLiteTensor *tensor) { return tensor->data; }
const char *TfLiteTensorName(const TfLiteTensor *tensor) { return tensor->name; }

int32_t TfLiteTensorDim(const TfLiteTensor *tensor, int32_t axis) {
  return axis >= 0 && axis < tensor->dims->size ? tensor->dims->data[axis] : -1;
}

TfLiteQuantizationParams TfLiteTensorQuantizationParams(const TfLiteTensor *tensor) {
  return tensor->params;
}

static bool holds(const TfLiteTensor *tensor, size_t size) {
  return size == tensor->bytes && (tensor->data || !size);
}

TfLiteStatus TfLiteTensorCopyFromBuffer(TfLiteTensor *tensor, const void *from, size_t size) {
  if (!holds(tensor, size) || tensor->allocation_type == kTfLiteMmapRo) return kTfLiteError;
  if (size) memmove(tensor->data, from, size);
  return kTfLiteOk;
}

TfLiteStatus TfLiteTensorCopyToBuffer(const TfLiteTensor *tensor, void *to, size_t size) {
  if (!holds(tensor, size)) return kTfLiteError;
  if (size) memmove(to, tensor->data, size);
  return kTfLiteOk;
}
