// Without this, a reader would refuse nearly every change to a constant's shape or type.
#include "tree.h"

#include "formats/ms/mapping.h"
#include "formats/onnx/scope.h"
#include "formats/tflite/mapping.h"

enum { MOST_BYTES = 1 << 14 };

static uint64_t number_at(const part *record, unsigned slot) {
  const part *field = field_at(record, slot, 0);
  return field ? field->number : 0;
}

static void fit(part *data, const part *shape, twite_type type) {
  if (!data || !type || type == TWITE_STRING) return;
  size_t bits = tw_type_bits(type);
  for (size_t i = 0; shape && i < shape->count; i++)
    bits = tw_size_mul(bits, (size_t)item_at(shape, i));
  if (bits / 8 < MOST_BYTES) set_count(data, tw_div_up(bits, 8));
}

static void repair_tflite(const part *model) {
  enum { GRAPHS = 2, BUFFERS = 4, DIMS = 0, CODE, BUFFER, SPARSITY = 6 };
  const part *graph, *tensor;
  for (size_t g = 0; (graph = field_at(model, GRAPHS, g)); g++) {
    for (size_t t = 0; (tensor = field_at(graph, 0, t)); t++) {
      part *data = field_at(field_at(model, BUFFERS, (uint32_t)number_at(tensor, BUFFER)), 0, 0);
      const int8_t code = (int8_t)number_at(tensor, CODE);
      if (data && data->count && code >= 0 && !field_at(tensor, SPARSITY, 0))
        fit(data, field_at(tensor, DIMS, 0), tw_tflite_type(code));
    }
  }
}

static void repair_ms(const part *model) {
  enum { TENSORS = 7, CODE = 1, DIMS, DATA = 6 };
  const part *tensor;
  for (size_t t = 0; (tensor = field_at(model, TENSORS, t)); t++)
    fit(field_at(tensor, DATA, 0), field_at(tensor, DIMS, 0),
        tw_ms_type((int32_t)number_at(tensor, CODE)));
}

// NOLINTNEXTLINE(misc-no-recursion): reading limits the depth.
static void repair_onnx(const part *record) {
  enum { DIMS = 1, CODE, DATA = 9 };
  if (record->kind == 'T')
    fit(field_at(record, DATA, 0), field_at(record, DIMS, 0),
        tw_onnx_type_of((int64_t)number_at(record, CODE)));
  for (const part *field = record->first; field; field = field->next) repair_onnx(field);
}

void repair_constants(const format *in, part *root) {
  (in == &onnx_format ? repair_onnx : in == &ms_format ? repair_ms : repair_tflite)(root);
}
