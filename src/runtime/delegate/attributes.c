// Attributes that only choose how integers round are left out.
#include "runtime/delegate/attributes.h"

#include "ops/elementwise/unary.h"
#include "ops/linear/matmul.h"
#include "ops/move/blocks.h"
#include "ops/move/concat.h"
#include "ops/move/gather.h"
#include "ops/move/generate.h"
#include "ops/move/pad.h"
#include "ops/move/rearrange.h"
#include "ops/move/reshape.h"
#include "ops/move/scatter.h"
#include "ops/move/slice.h"
#include "ops/reduce/norm.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/softmax.h"
#include "ops/reduce/top_k.h"
#include "ops/sequence/attention.h"
#include "ops/sequence/recurrent.h"
#include "ops/sequence/rotary.h"
#include "ops/sequence/spectrum.h"
#include "ops/spatial/conv.h"
#include "ops/spatial/pool.h"
#include "ops/spatial/resize.h"
#include "ops/spatial/sample.h"

enum { FLAG, INT, MASK, FLOAT, AXES, WORD };
enum { SPATIAL = 0 }; // As a count: one for each of the window's axes.

// The macros describe a member of the struct that ATTRS names.
#define KIND(member)                                                                               \
  _Generic(((ATTRS *)0)->member, bool                                                              \
           : FLAG, int                                                                             \
           : INT, unsigned                                                                         \
           : MASK, float                                                                           \
           : FLOAT, tw_shape                                                                       \
           : AXES)
#define LIST(name, first, count)                                                                   \
  { name, offsetof(ATTRS, first), KIND(first), count }
#define NAMED(name, member) LIST(name, member, 1)
#define FIELD(member) NAMED(#member, member)
#define CHOICE(name, member, words)                                                                \
  { name, offsetof(ATTRS, member), WORD, 1, words }
#define FIELDS(name, ...) static const tw_field name[] = {__VA_ARGS__, {0}};

// clang-format off
#define ATTRS tw_window
const tw_field tw_window_fields[] = {
    LIST("stride", stride[0], SPATIAL), LIST("dilation", dilation[0], SPATIAL),
    LIST("before", before[0], SPATIAL), LIST("after", after[0], SPATIAL),
    FIELD(same), FIELD(odd_first), {0}};
#undef ATTRS
#define ATTRS tw_conv_attrs
#define FILTER FIELD(groups), NAMED("filter_out", filter.out), NAMED("filter_in", filter.in), \
               NAMED("filter_spatial", filter.spatial)
FIELDS(conv, FILTER)
FIELDS(conv_transpose, FILTER, LIST("output_padding", output_padding[0], SPATIAL),
       FIELD(crops_to_fit), LIST("output_size", output_size[0], SPATIAL))
#undef ATTRS
#define ATTRS tw_matmul_attrs
FIELDS(matmul, NAMED("flatten", rows), FIELD(transpose_data), FIELD(transpose_weights))
#undef ATTRS
#define ATTRS tw_pool_attrs
FIELDS(pool, LIST("size", size[0], SPATIAL), FIELD(round_up), FIELD(count_padding),
       FIELD(column_major))
#undef ATTRS
#define ATTRS tw_softmax_attrs
FIELDS(softmax, FIELD(axis), FIELD(beta))
#undef ATTRS
#define ATTRS tw_norm_attrs
FIELDS(norm, FIELD(axis), FIELD(epsilon))
#undef ATTRS
#define ATTRS tw_local_norm_attrs
FIELDS(local_norm, FIELD(before), FIELD(after), FIELD(bias), FIELD(alpha), FIELD(beta))
#undef ATTRS
#define ATTRS tw_resize_attrs
FIELDS(resize,
       CHOICE("grid", grid,
              "image\0origin\0ends\0centres\0centres_or_first\0centred\0output_centres\0region\0"),
       FIELD(linear), FIELD(align_corners), FIELD(half_pixel), FIELD(axes),
       CHOICE("nearest", nearest, "half_down\0half_up\0floor\0ceiling\0floor_to_grow\0"),
       CHOICE("aspect", aspect, "stretch\0fit_inside\0cover\0"),
       FIELD(cubic), FIELD(antialias), FIELD(drops_outside), FIELD(cubic_slope), FIELD(outside),
       FIELD(float_places))
#undef ATTRS
#define ATTRS tw_attention_attrs
#define ORDERS "heads_first\0tokens_first\0tokens_last\0"
FIELDS(attention, CHOICE("query_order", order[0], ORDERS), CHOICE("key_order", order[1], ORDERS),
       CHOICE("value_order", order[2], ORDERS), CHOICE("output_order", out_order, ORDERS),
       FIELD(scale), FIELD(soft_cap), FIELD(causal), FIELD(hides_nan),
       CHOICE("shown", shown, "scaled\0capped\0masked\0normalised\0"))
#undef ATTRS
#define ATTRS tw_rotary_attrs
FIELDS(rotary, FIELD(interleaved))
#undef ATTRS
#define ATTRS tw_cell_attrs
#define FUNCTIONS "linear\0relu\0relu_1\0relu_6\0tanh\0sign_bit\0logistic\0affine\0hard_logistic\0" \
                  "leaky_relu\0threshold\0scaled_tanh\0elu\0soft_sign\0soft_plus\0"
#define ROLE(name, role) CHOICE(name "_function", functions[role].kind, FUNCTIONS), \
                         LIST(name "_parameters", functions[role].alpha, 2)
FIELDS(cell, CHOICE("activation", activation, FUNCTIONS), FIELD(batch_first), FIELD(backward),
       FIELD(memory_clip), FIELD(projection_clip), FIELD(rank),
       LIST("gate_scales", gate_scales[0], TW_GATES), FIELD(hidden_scale), FIELD(hidden_zero),
       FIELD(has_functions), ROLE("gate", TW_FOR_GATES), ROLE("candidate", TW_FOR_CANDIDATE),
       ROLE("memory", TW_FOR_MEMORY), FIELD(sum_clip), FIELD(resets_first))
#undef ATTRS
#define ATTRS tw_grid_sample_attrs
FIELDS(grid_sample, CHOICE("filtering", filtering, "linear\0nearest\0cubic\0"),
       CHOICE("beyond", beyond, "zeros\0edge\0mirror\0"), FIELD(align_corners))
#undef ATTRS
#define ATTRS tw_region_pool_attrs
FIELDS(region_pool, LIST("size", size[0], 2), FIELD(samples), FIELD(scale), FIELD(half_pixel),
       FIELD(maximum))
#undef ATTRS
#define ATTRS tw_slope_attrs
FIELDS(slope, FIELD(alpha))
#undef ATTRS
#define ATTRS tw_gelu_attrs
FIELDS(gelu, FIELD(approximate))
#undef ATTRS
#define ATTRS tw_fake_quant_attrs
FIELDS(fake_quant, LIST("range", range.low, 2), FIELD(bits), FIELD(narrow))
#undef ATTRS
#define ATTRS tw_reduce_attrs
FIELDS(reduce, FIELD(keep_dims))
#undef ATTRS
#define ATTRS tw_cumsum_attrs
FIELDS(running, FIELD(exclusive), FIELD(reverse))
#undef ATTRS
#define ATTRS tw_arg_attrs
FIELDS(arg, FIELD(keep_dims))
#undef ATTRS
#define ATTRS tw_top_k_attrs
FIELDS(top_k, FIELD(axis), FIELD(smallest))
#undef ATTRS
#define ATTRS tw_dft_attrs
FIELDS(dft, FIELD(inverse), FIELD(one_sided))
#undef ATTRS
#define ATTRS tw_reshape_attrs
FIELDS(reshape, FIELD(zero_copies))
#undef ATTRS
#define ATTRS tw_concat_attrs
FIELDS(concat, FIELD(axis), FIELD(new_axis))
#undef ATTRS
#define ATTRS tw_pad_attrs
FIELDS(pad, CHOICE("mode", mode, "constant\0reflect\0symmetric\0edge\0wrap\0"))
#undef ATTRS
#define ATTRS tw_slice_attrs
FIELDS(slice, CHOICE("ends", ends, "indices\0offsets\0sizes\0"), FIELD(open_starts),
       FIELD(open_ends), FIELD(ellipsis), FIELD(new_axes), FIELD(dropped_axes))
#undef ATTRS
#define ATTRS tw_broadcast_to_attrs
FIELDS(broadcast_to, FIELD(both_ways))
#undef ATTRS
#define ATTRS tw_reverse_sequence_attrs
FIELDS(reverse_sequence, FIELD(time_axis), FIELD(batch_axis))
#undef ATTRS
#define ATTRS tw_depth_attrs
FIELDS(depth, FIELD(block), FIELD(channel_major))
#undef ATTRS
#define ATTRS tw_gather_attrs
FIELDS(gather, FIELD(axis), FIELD(batch_axes), FIELD(wraps))
#undef ATTRS
#define ATTRS tw_scatter_attrs
FIELDS(scatter, CHOICE("combiner", combiner, "replace\0sum\0product\0maximum\0minimum\0"),
       FIELD(wraps), FIELD(plain_list))
#undef ATTRS
#define ATTRS tw_one_hot_attrs
FIELDS(one_hot, FIELD(axis))
#undef ATTRS
static const tw_field none[] = {{0}};

const tw_family tw_families[] = {
    {"Conv", conv, offsetof(tw_conv_attrs, window)},
    {"ConvTranspose", conv_transpose, offsetof(tw_conv_attrs, window)},
    {"AveragePool MaxPool L2Pool SumPool MaxPoolIndices MaxPoolTaps MaxUnpool", pool,
     offsetof(tw_pool_attrs, window)},
    {"MatMul", matmul, -1},
    {"Softmax LogSoftmax", softmax, -1},
    {"LayerNorm RmsNorm InstanceNorm L2Norm", norm, -1},
    {"LocalResponseNorm", local_norm, -1},
    {"Resize", resize, -1},
    {"Attention", attention, -1},
    {"Rotary", rotary, -1},
    {"Rnn Gru Lstm Svdf", cell, -1},
    {"GridSample", grid_sample, -1},
    {"RegionPool", region_pool, -1},
    {"LeakyRelu Elu", slope, -1},
    {"Gelu", gelu, -1},
    {"FakeQuant", fake_quant, -1},
    {"ReduceSum ReduceMean ReduceProd ReduceMax ReduceMin", reduce, -1},
    {"CumSum CumProd CumLogSumExp", running, -1},
    {"ArgMax ArgMin", arg, -1},
    {"TopK", top_k, -1},
    {"Dft", dft, -1},
    {"Reshape", reshape, -1},
    {"Concat Split", concat, -1},
    {"Pad", pad, -1},
    {"Slice", slice, -1},
    {"BroadcastTo", broadcast_to, -1},
    {"ReverseSequence", reverse_sequence, -1},
    {"SpaceToDepth DepthToSpace", depth, -1},
    {"Gather GatherND", gather, -1},
    {"ScatterND Segment", scatter, -1},
    {"OneHot", one_hot, -1},
    {"Add Sub Mul Div FloorDiv FloorMod Remainder Maximum Minimum SquaredDifference Pow Atan2 Prelu "
     "And Or Xor ShiftLeft ShiftRight Equal NotEqual Less LessEqual Greater GreaterEqual Select "
     "SelectRows Clamp Logistic Tanh HardSwish Silu Softplus Erf Exp Expm1 Log Log1p Sqrt Rsqrt "
     "Square Neg Abs Sign Floor Ceil Round Not Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Acosh "
     "Atanh Cast Quantize Dequantize QuantizeToFit Bucketize Determinant Real Imaginary Magnitude "
     "Rfft2d Identity Squeeze Unsqueeze Bitcast Transpose UpdateSlice Tile Reverse Dilate Diagonal "
     "SetDiagonal SpaceToBatch BatchToSpace Shape Rank BroadcastShapes Range NonZero Unique",
     none, -1},
    {0}};
// clang-format on

const tw_family *tw_family_of(const tw_op *op) {
  for (const tw_family *family = tw_families; family->operators; family++)
    if (twite_listed(family->operators, op->name)) return family;
  return NULL;
}

static double number_at(int kind, const void *member, size_t index) {
  switch (kind) {
  case FLAG: return ((const bool *)member)[index];
  case INT: return ((const int32_t *)member)[index];
  case FLOAT: return ((const float *)member)[index];
  case AXES: return (double)((const tw_shape *)member)->dims[index];
  default: return ((const uint32_t *)member)[index];
  }
}

static size_t read_fields(const tw_field *field, const char *attrs, int spatial,
                          twite_attribute *list) {
  size_t count = 0;
  for (; field->name; field++) {
    const void *member = attrs + field->offset;
    twite_attribute read = {field->name, field->words};
    // A list of axes that holds only axis 0 is not an empty one.
    bool is_set = field->words || (field->kind == AXES && ((const tw_shape *)member)->rank);
    if (field->words)
      for (uint32_t left = *(const uint32_t *)member; left && *read.word; left--)
        read.word += strlen(read.word) + 1;
    else
      read.count = field->kind == AXES ? (size_t)((const tw_shape *)member)->rank
                   : field->count      ? field->count
                                       : (size_t)spatial;
    for (size_t i = 0; i < read.count; i++) {
      read.numbers[i] = number_at(field->kind, member, i);
      is_set |= read.numbers[i] != 0;
    }
    if (is_set) list[count++] = read;
  }
  return count;
}

static twite_attribute window_offset(const tw_node *node, const tw_family *family, int spatial) {
  twite_attribute offset = {"offset", .count = (size_t)spatial};
  tw_span spans[TW_MAX_SPATIAL] = {0};
  if (family->fields != pool) tw_conv_spans(node, spans);
  for (int axis = 0; axis < spatial; axis++)
    offset.numbers[axis] =
        (double)(family->fields == pool ? tw_pool_span(node, axis).before
                                        : spans[TW_MAX_SPATIAL - spatial + axis].before);
  return offset;
}

static size_t slice_ranges(const tw_node *node, twite_attribute *list) {
  static const char *const names[] = {"first", "step", "count"};
  tw_slice_range ranges[TWITE_MAX_RANK];
  tw_slice_ranges(node, ranges);
  for (size_t k = 0; k < TW_LENGTH(names); k++) {
    list[k] = (twite_attribute){names[k], .count = (size_t)node->in[0]->shape.rank};
    for (size_t i = 0; i < list[k].count; i++)
      list[k].numbers[i] = (double)(int64_t[]){ranges[i].start, ranges[i].step, ranges[i].count}[k];
  }
  return TW_LENGTH(names);
}

size_t tw_attributes(const tw_node *node, bool has_shapes,
                     twite_attribute list[TW_MAX_ATTRIBUTES]) {
  const tw_family *family = tw_family_of(node->op);
  if (!family) return 0;
  const char *attrs = node->attrs;
  const bool has_window = family->window >= 0;
  const int spatial = has_window ? ((const tw_window *)(attrs + family->window))->rank : 0;
  size_t count =
      has_window ? read_fields(tw_window_fields, attrs + family->window, spatial, list) : 0;
  count += read_fields(family->fields, attrs, spatial, list + count);
  if (has_shapes && has_window && node->op != &tw_op_max_unpool)
    list[count++] = window_offset(node, family, spatial);
  if (has_shapes && node->op == &tw_op_slice) count += slice_ranges(node, list + count);
  return count;
}
