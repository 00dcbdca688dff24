#include "formats/ms/tensor.h"

#include "formats/ms/mapping.h"
#include "formats/ms/slots.h"
#include "ops/check.h"

#include <string.h>

enum {
  SCALE,
  ZERO_POINT,
  LEAST, // Harmless, as are the next two: the converter made the scale from these.
  MOST,
  IS_NARROW,
  BITS,
  IS_INITED, // Harmless: the runtime takes no notice of it, and newer converters do not set it.
  VARIANCE_CORRECTION,
  MEAN_CORRECTION,
  SOURCE_TYPE, // Harmless: whether the source model had uint8 here. The zero point is for int8.
  ROUNDING,    // Harmless: no kernel reads it.
  MULTIPLIER,  // Harmless: whether a convolution's factor was a float or a double in the source.
  QUANT_FIELDS,
};
enum { PLAIN, INDEXED, SPARSE, FSE_FLOATS, BIT_PACKED, FSE_INTEGERS, FSE_ON_DEVICE };

twite_type tw_ms_type(int64_t code) {
  enum { FIRST = 30 };
  static const uint8_t types[] = {TWITE_BOOL, TWITE_I32, TWITE_I8,  TWITE_I16, TWITE_I32,
                                  TWITE_I64,  TWITE_U32, TWITE_U8,  TWITE_U16, TWITE_U32,
                                  TWITE_U64,  TWITE_F32, TWITE_F16, TWITE_F32, TWITE_F64};
  return code >= FIRST && code < FIRST + (int64_t)sizeof types ? (twite_type)types[code - FIRST]
                                                               : TW_NO_TYPE;
}

static double scale_of(tw_fb_table entry) {
  const int64_t bits = tw_fb_i64(entry, SCALE, 0x3FF0000000000000); // By default 1.
  double scale;
  memcpy(&scale, &bits, sizeof scale);
  return scale;
}

static twite_status read_quant(tw_fb_vector entries, tw_region *region, tw_tensor *tensor,
                               twite_error *error) {
  float *scales = TW_NEW(region, float, entries.count);
  int32_t *zero_points = TW_NEW(region, int32_t, entries.count);
  if (!scales || !zero_points) return tw_no_memory(error);
  for (size_t i = 0; i < entries.count; i++) {
    scales[i] = (float)scale_of(tw_fb_table_at(entries, i));
    zero_points[i] = tw_fb_i32(tw_fb_table_at(entries, i), ZERO_POINT, 0);
  }
  tensor->quant = (tw_quant){.count = entries.count, .scales = scales, .zero_points = zero_points};
  return TWITE_OK;
}

size_t tw_ms_data_bytes(tw_fb_table table) { return tw_fb_list(table, TENSOR_DATA, 1).count; }

bool tw_ms_is_list(tw_fb_table table) {
  enum { TENSOR_LIST = 17 };
  return tw_fb_i32(table, TENSOR_TYPE, 0) == TENSOR_LIST;
}

// A list's bytes only describe it.
bool tw_ms_has_data(tw_fb_table table) {
  return (tw_ms_data_bytes(table) || tw_fb_list(table, TENSOR_EXTERNAL, 4).count) &&
         !tw_ms_is_list(table);
}

// The bytes are int32: the items' type, their rank and extents, and their count or else −1.
twite_status tw_ms_list_length(tw_fb_table table, int64_t *length, twite_error *error) {
  const tw_fb_vector bytes = tw_fb_list(table, TENSOR_DATA, 1);
  const tw_fb_vector words = {bytes.file, bytes.items, bytes.count / 4, 4};
  if (words.count < 3 || tw_fb_uint_at(words, 1) > words.count - 3)
    return tw_fail(error, TWITE_INVALID, "it reads the list \"%.200s\" before any node writes it",
                   tw_fb_text(table, TENSOR_NAME));
  *length = tw_clamp(tw_fb_int_at(words, 2 + (size_t)tw_fb_uint_at(words, 1)), 0, INT32_MAX);
  return TWITE_OK;
}

int32_t tw_ms_format(tw_fb_table tensor) { return tw_fb_i32(tensor, TENSOR_FORMAT, TW_MS_NCHW); }

static twite_status check_fields(tw_fb_table table, twite_error *error) {
  // These formats pad the channels, or interleave them with the pixels.
  enum { NHWC4 = 2, HW4 = 10, NC4 = 12, NC4HW4, NC8HW8 = 18 };
  TW_TRY(tw_fb_check_fields(table, "Tensor", TW_FB_FIRST(TENSOR_FIELDS), error));
  const int32_t format = tw_ms_format(table);
  if (format == NHWC4 || format == HW4 || format == NC4 || format == NC4HW4 || format >= NC8HW8)
    return tw_fail(error, TWITE_UNSUPPORTED, "a tensor's format is number %d", format);
  const tw_fb_vector entries = tw_fb_list(table, TENSOR_QUANT, 4);
  for (size_t i = 0; i < entries.count; i++)
    TW_TRY(tw_fb_check_fields(tw_fb_table_at(entries, i), "QuantParam", TW_FB_FIRST(QUANT_FIELDS),
                              error));
  return TWITE_OK;
}

twite_status tw_ms_describe(tw_fb_table table, tw_region *region, tw_tensor *tensor,
                            twite_error *error) {
  const tw_fb_vector dims = tw_fb_list(table, TENSOR_DIMS, 4),
                     entries = tw_fb_list(table, TENSOR_QUANT, 4);
  tensor->name = tw_fb_text(table, TENSOR_NAME);
  tensor->type = tw_ms_type(tw_fb_i32(table, TENSOR_TYPE, 0));
  TW_TRY(check_fields(table, error));
  TW_TRY(tw_rank_check(dims.count, error));
  tensor->shape.rank = (int)dims.count;
  for (size_t axis = 0; axis < dims.count; axis++) {
    const int64_t dim = tw_fb_int_at(dims, axis);
    tensor->shape.dims[axis] = dim < 0 ? 1 : dim;
    if (dim < 0) tensor->free_dims |= (uint8_t)(1U << axis);
  }
  TW_TRY(tw_shape_check(&tensor->shape, error));
  if (tw_ms_has_data(table) || entries.count == 0 || !tw_type_in(tensor->type, TW_QUANTIZABLE))
    return TWITE_OK;
  if (entries.count > 1)
    return tw_fail(error, TWITE_UNSUPPORTED, "a computed tensor has a scale for each channel");
  return read_quant(entries, region, tensor, error);
}

typedef struct bit_stream {
  tw_fb_vector bytes;
  uint64_t position;
  bool highest_first, overran;
} bit_stream;

static uint64_t take_bits(bit_stream *stream, unsigned count) {
  uint64_t value = 0;
  stream->overran |= stream->position + count > (uint64_t)stream->bytes.count * 8;
  for (unsigned i = 0; i < count && !stream->overran; i++, stream->position++) {
    const unsigned place = stream->position % 8, byte = stream->bytes.items[stream->position / 8];
    value = stream->highest_first ? value << 1 | (byte >> (7 - place) & 1)
                                  : value | (uint64_t)(byte >> place & 1) << i;
  }
  return value;
}

// Values are stored raised by half their range.
static int64_t take_value(bit_stream *stream, unsigned bits) {
  return (int64_t)take_bits(stream, bits) - ((int64_t)1 << (bits - 1));
}

// The distinct values, which the indexed and the sparse packing both list and then refer to.
typedef struct palette {
  bit_stream values;
  uint64_t count;
  unsigned bits, index_bits;
} palette;

static palette take_palette(bit_stream *stream, unsigned bits) {
  const uint64_t given = take_bits(stream, bits);
  palette p = {.values = *stream, .count = given ? given : (uint64_t)1 << bits, .bits = bits};
  while ((uint64_t)1 << p.index_bits < p.count) p.index_bits++;
  stream->position += p.count * bits;
  return p;
}

static int64_t take_indexed(bit_stream *stream, const palette *p) {
  const uint64_t index = take_bits(stream, p->index_bits);
  bit_stream at = p->values;
  at.position += index * p->bits;
  stream->overran |= index >= p->count;
  return take_value(&at, p->bits);
}

// All the listed values come first, and then how many zero points stand before each.
static bool unpack_sparse(bit_stream *stream, unsigned bits, tw_fb_vector entries,
                          const tw_tensor *to) {
  const size_t count = tw_elements(to), each = tw_max(count / entries.count, 1);
  const unsigned gap_bits = (unsigned)take_bits(stream, 8);
  const uint64_t listed = take_bits(stream, 32);
  const palette p = take_palette(stream, bits);
  if (gap_bits > 32 || listed > count) return false;
  for (size_t entry = 0, i = 0; entry < entries.count; entry++) {
    const int32_t zero = tw_fb_i32(tw_fb_table_at(entries, entry), ZERO_POINT, 0);
    const size_t end = entry + 1 < entries.count ? tw_min(i + each, count) : count;
    for (; i < end; i++) tw_set_int(to, i, zero);
  }
  bit_stream gaps = *stream;
  gaps.position += listed * p.index_bits;
  for (uint64_t i = 0, at = 0; i < listed; i++, at++) {
    at += take_bits(&gaps, gap_bits);
    if (at >= count || gaps.overran) return false;
    tw_set_int(to, (size_t)at, take_indexed(stream, &p));
  }
  return !stream->overran;
}

static twite_status unpack(tw_fb_table table, int32_t bits, tw_tensor *tensor, tw_heap *heap,
                           twite_error *error) {
  const int32_t compression = tw_fb_i32(table, TENSOR_COMPRESSION, PLAIN);
  bit_stream stream = {.bytes = tw_fb_list(table, TENSOR_DATA, 1),
                       .position = 0,
                       .highest_first = compression == INDEXED || compression == SPARSE};
  const size_t count = tw_elements(tensor);
  bool is_sound = bits >= 1 && bits <= 16 && tensor->type == (bits > 8 ? TWITE_I16 : TWITE_I8) &&
                  (stream.highest_first ||
                   (uint64_t)count * (uint64_t)bits <= (uint64_t)stream.bytes.count * 8);
  if (is_sound) TW_TRY(tw_tensor_own(tensor, heap, error));
  if (is_sound && compression == SPARSE) {
    is_sound = unpack_sparse(&stream, (unsigned)bits, tw_fb_list(table, TENSOR_QUANT, 4), tensor);
  } else if (is_sound) {
    const palette p = compression == INDEXED ? take_palette(&stream, (unsigned)bits) : (palette){0};
    for (size_t i = 0; i < count && !stream.overran; i++)
      tw_set_int(tensor, i,
                 p.count ? take_indexed(&stream, &p) : take_value(&stream, (unsigned)bits));
  }
  if (is_sound && !stream.overran) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "its packed %d-bit values are damaged", bits);
}

static twite_status read_bytes(tw_fb_table table, tw_tensor *tensor, tw_heap *heap,
                               twite_error *error) {
  const int32_t compression = tw_fb_i32(table, TENSOR_COMPRESSION, PLAIN);
  if (tw_fb_list(table, TENSOR_EXTERNAL, 4).count)
    return tw_fail(error, TWITE_UNSUPPORTED, "weights in a separate file are not supported");
  if (compression == FSE_ON_DEVICE)
    return tw_fail(error, TWITE_UNSUPPORTED, "its compression, FSE_INFER, is for TensorRT alone");
  if (compression < PLAIN || compression > FSE_ON_DEVICE)
    return tw_fail(error, TWITE_UNSUPPORTED, "its weightQuantCompressType is number %d",
                   compression);
  const tw_fb_vector entries = tw_fb_list(table, TENSOR_QUANT, 4),
                     bytes = tw_fb_list(table, TENSOR_DATA, 1);
  if (compression == FSE_FLOATS || compression == FSE_INTEGERS) {
    TW_TRY(tw_need_type(
        tensor, compression == FSE_FLOATS ? TW_TYPE(F32) : TW_TYPE(I8) | TW_TYPE(I16), error));
    return tw_ms_decode_fse(bytes, tensor, heap, error);
  }
  if (tw_fb_u8(table, TENSOR_IS_HUFFMAN, 0) && compression != INDEXED && compression != SPARSE)
    return tw_ms_decode_huffman(bytes, tensor, heap, error);
  const bool is_integer = entries.count && tw_type_in(tensor->type, TW_TYPE(I8) | TW_TYPE(I16));
  const int32_t bits = is_integer ? tw_fb_i32(tw_fb_table_at(entries, 0), BITS, 8) : 0;
  // An odd width is packed even where the compression says none.
  if (compression == INDEXED || compression == SPARSE || (bits > 0 && bits < 16 && bits != 8))
    return unpack(table, bits, tensor, heap, error);
  if (tensor->type == TW_NO_TYPE)
    return tw_fail(error, TWITE_UNSUPPORTED, "strings are not supported");
  if (bytes.count < tw_bytes(tensor))
    return tw_fail(error, TWITE_INVALID, "%s %s needs %zu bytes, but it has %zu",
                   twite_type_name(tensor->type), tw_shape_text(&tensor->shape).text,
                   tw_bytes(tensor), bytes.count);
  tw_view_file(tensor, bytes.items);
  return TWITE_OK;
}

// Old releases used another axis for some operators; the number of scales tells.
static twite_status find_channels(tw_tensor *tensor, int preferred, twite_error *error) {
  const tw_shape *shape = &tensor->shape;
  for (int turn = -1; turn < shape->rank; turn++) {
    const int axis = turn >= 0 ? turn : preferred < 0 ? preferred + shape->rank : preferred;
    tensor->quant.axis = axis;
    if (axis >= 0 && axis < shape->rank && (size_t)shape->dims[axis] == tensor->quant.count)
      return TWITE_OK;
  }
  return tw_fail(error, TWITE_INVALID, "%zu scales do not fit the shape %s", tensor->quant.count,
                 tw_shape_text(shape).text);
}

// As MindSpore Lite does at load. Its corrections for each channel fit no integer kernel.
static twite_status dequantize(tw_fb_table table, tw_tensor *tensor, tw_heap *heap,
                               twite_error *error) {
  const tw_fb_vector entries = tw_fb_list(table, TENSOR_QUANT, 4),
                     clusters = tw_fb_list(table, TENSOR_CLUSTERS, 4);
  tw_tensor real = {.name = tensor->name,
                    .type = TWITE_F32,
                    .shape = tensor->shape,
                    .timing = TW_CONSTANT,
                    .id = tensor->id};
  TW_TRY(tw_tensor_own(&real, heap, error));
  const size_t count = tw_elements(tensor), channels = tensor->quant.count;
  const size_t run = channels > 1 ? tw_count_after(&tensor->shape, tensor->quant.axis) : count;
  float *to = real.data;
  for (size_t i = 0; i < count && clusters.count; i++)
    to[i] = tw_fb_f32_at(clusters, (size_t)(tw_int_at(tensor, i) + 128));
  for (size_t channel = 0; channel < channels && !clusters.count; channel++) {
    const tw_fb_table entry = tw_fb_table_at(entries, channel);
    const float variance = channels > 1 ? tw_fb_f32(entry, VARIANCE_CORRECTION, 1) : 1;
    const double scale = scale_of(entry) * (variance < 0 || variance > 10 ? 1 : variance);
    const double mean = channels > 1 ? tw_fb_f32(entry, MEAN_CORRECTION, 0) : 0;
    const double zero = tensor->quant.zero_points[channel];
    for (size_t start = channel * run; start < count; start += channels * run)
      for (size_t i = start; i < start + run; i++)
        to[i] = (float)((tw_float_at(tensor, i) - zero) * scale + mean);
  }
  tw_buffer_free(&tensor->owned, heap);
  *tensor = real;
  return TWITE_OK;
}

static twite_status read_constant(tw_fb_table table, tw_ms_use use, tw_region *region,
                                  tw_tensor *tensor, twite_error *error) {
  TW_TRY(tw_ms_describe(table, region, tensor, error));
  tensor->free_dims = 0;
  tensor->timing = TW_CONSTANT;
  TW_TRY(read_bytes(table, tensor, region->heap, error));
  if (tensor->type == TWITE_F16) {
    tensor->stored = TWITE_F16;
    tensor->type = TWITE_F32;
  }
  const tw_fb_vector entries = tw_fb_list(table, TENSOR_QUANT, 4);
  const bool has_clusters = tensor->type == TWITE_I8 && tw_fb_list(table, TENSOR_CLUSTERS, 4).count;
  // An int32 with a scale of 1 is a shape or an index that was given an empty entry.
  const bool is_scaled =
      entries.count && (tw_type_in(tensor->type, TW_QUANTIZABLE) ||
                        (tensor->type == TWITE_I32 && scale_of(tw_fb_table_at(entries, 0)) != 1));
  if (is_scaled) TW_TRY(read_quant(entries, region, tensor, error));
  if (tensor->quant.count > 1) TW_TRY(find_channels(tensor, use.channel_axis, error));
  return has_clusters || (is_scaled && use.dequantizes)
             ? dequantize(table, tensor, region->heap, error)
             : TWITE_OK;
}

twite_status tw_ms_read_constant(tw_graph *graph, tw_fb_table table, tw_ms_use use,
                                 tw_tensor **tensor, twite_error *error) {
  *tensor = tw_graph_add_tensor(graph, "", TW_NO_TYPE);
  if (!*tensor) return tw_no_memory(error);
  const twite_status status = read_constant(table, use, &graph->module->region, *tensor, error);
  if (status) tw_error_prefix(error, "tensor \"%.200s\"", (*tensor)->name);
  return status;
}
