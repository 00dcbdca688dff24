// The kernels for functions of one value, of two, and for tables of bytes.
#include "cpu/elementwise/pointwise.h"

#include "cpu/elementwise/chain.h"
#include "cpu/move/copy.h"
#include "ops/elementwise/lookup.h"
#include "ops/elementwise/unary.h"

#include <string.h>

typedef struct unary_state {
  tw_chain chain;
  tw_unary_call call;
} unary_state;

static bool find_unary(const tw_node *node, tw_unary_call *call) {
  static const tw_op *const ops[] = {
      [TW_UNARY_CLAMP] = &tw_op_clamp,       [TW_UNARY_LEAKY] = &tw_op_leaky_relu,
      [TW_UNARY_LOGISTIC] = &tw_op_logistic, [TW_UNARY_SILU] = &tw_op_silu,
      [TW_UNARY_TANH] = &tw_op_tanh,         [TW_UNARY_HARD_SWISH] = &tw_op_hard_swish,
      [TW_UNARY_GELU] = &tw_op_gelu,         [TW_UNARY_EXP] = &tw_op_exp,
      [TW_UNARY_LOG] = &tw_op_log,           [TW_UNARY_SQRT] = &tw_op_sqrt,
      [TW_UNARY_RSQRT] = &tw_op_rsqrt,       [TW_UNARY_SQUARE] = &tw_op_square,
      [TW_UNARY_NEG] = &tw_op_neg,           [TW_UNARY_ABS] = &tw_op_abs};
  size_t kind = 0;
  while (kind < TW_LENGTH(ops) && ops[kind] != node->op) kind++;
  *call = (tw_unary_call){(tw_unary)kind};
  if (node->op == &tw_op_clamp) {
    call->first = ((const tw_range *)node->attrs)->low;
    call->second = ((const tw_range *)node->attrs)->high;
  }
  if (node->op == &tw_op_leaky_relu) call->first = ((const tw_slope_attrs *)node->attrs)->alpha;
  if (node->op == &tw_op_gelu && ((const tw_gelu_attrs *)node->attrs)->approximate)
    call->kind = TW_UNARY_GELU_BY_TANH;
  return kind < TW_LENGTH(ops);
}

static bool unary_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  tw_unary_call call;
  return find_unary(node, &call) && node->in[0]->type == TWITE_F32;
}

static void unary_make(const tw_step *step, void *out, size_t first, size_t count) {
  step->isa->pointwise->unary(&((const unary_state *)step->state)->call,
                              (const float *)step->node.in[0]->data + first, out, count);
}

static bool unary_resize(tw_step *step) {
  tw_chain_resize(step, unary_make);
  return find_unary(&step->node, &((unary_state *)step->state)->call);
}

static void unary_apply(const tw_step *step, void *data, size_t first, size_t count) {
  (void)first;
  step->isa->pointwise->unary(&((const unary_state *)step->state)->call, data, data, count);
}

const tw_kernel tw_kernel_unary = {.name = "unary",
                                   .state_size = sizeof(unary_state),
                                   .accepts = unary_accepts,
                                   .resize = unary_resize,
                                   TW_CHAIN_KERNEL,
                                   .apply = unary_apply};

static bool lookup_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return node->op == &tw_op_lookup;
}

static twite_status lookup_prepare(const tw_node *node, const tw_preparation *context,
                                   const void **prepared) {
  uint8_t *table = tw_region_block(context->region, 256);
  if (!table) return tw_no_memory(context->error);
  context->cpu->isa->pointwise->arrange_table(node->in[1]->data, table);
  *prepared = table;
  return TWITE_OK;
}

static void lookup_make(const tw_step *step, void *out, size_t first, size_t count) {
  step->isa->pointwise->look_up(step->prepared, (const uint8_t *)step->node.in[0]->data + first,
                                out, count);
}

static bool lookup_resize(tw_step *step) {
  tw_chain_resize(step, lookup_make);
  return true;
}

static void lookup_apply(const tw_step *step, void *data, size_t first, size_t count) {
  (void)first;
  step->isa->pointwise->look_up(step->prepared, data, data, count);
}

const tw_kernel tw_kernel_lookup = {.name = "table",
                                    .state_size = sizeof(tw_chain),
                                    .accepts = lookup_accepts,
                                    .prepare = lookup_prepare,
                                    .resize = lookup_resize,
                                    TW_CHAIN_KERNEL,
                                    .apply = lookup_apply};

// The output's axes, innermost first, with those merged that both operands step through alike.
typedef struct binary_state {
  tw_chain chain;
  tw_binary_call call;
  size_t size, rank;
  size_t dims[TWITE_MAX_RANK], strides[2][TWITE_MAX_RANK];
} binary_state;

static bool find_binary(const tw_node *node, tw_binary *kind) {
  static const tw_op *const ops[] = {[TW_BINARY_ADD] = &tw_op_add,
                                     [TW_BINARY_SUB] = &tw_op_sub,
                                     [TW_BINARY_MUL] = &tw_op_mul,
                                     [TW_BINARY_DIV] = &tw_op_div,
                                     [TW_BINARY_MAX] = &tw_op_maximum,
                                     [TW_BINARY_MIN] = &tw_op_minimum,
                                     [TW_BINARY_SQUARED_DIFFERENCE] = &tw_op_squared_difference,
                                     [TW_BINARY_PRELU] = &tw_op_prelu};
  for (*kind = 0; *kind < TW_LENGTH(ops); ++*kind)
    if (ops[*kind] == node->op) return true;
  return false;
}

static bool binary_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  tw_binary kind;
  if (!find_binary(node, &kind)) return false;
  const tw_tensor *const all[] = {node->in[0], node->in[1], node->out[0]};
  for (size_t i = 0; i < TW_LENGTH(all); i++) {
    const bool is_quantized =
        tw_type_in(all[i]->type, TW_BYTES) && all[i]->quant.count == 1 && tw_scale(all[i]) > 0;
    if (all[i]->type != all[0]->type ||
        !(all[i]->type == TWITE_F32 || (is_quantized && kind <= TW_BINARY_MUL)))
      return false;
  }
  if (node->out[0]->type == TWITE_F32 || kind == TW_BINARY_MUL) return true;
  const tw_binary_params sum = tw_add_params(node);
  return tw_add_rule_serves(&sum);
}

// Rounding the two factors moves a sum by at most 255 units, and the exact rule's inner roundings
// by at most 12 while the factors are under 4.
static tw_quick_sum quick_sum(const tw_binary_call *call) {
  const tw_binary_params *p = &call->params;
  const double out =
      ldexp(p->out_factor.multiplier, p->out_factor.shift - 62 + p->left_shift + TW_QUICK_BITS);
  const double a = round(ldexp(p->a_factor.multiplier, p->a_factor.shift) * out);
  const double b = round(ldexp(p->b_factor.multiplier, p->b_factor.shift) * out);
  if (call->kind == TW_BINARY_MUL || fmax(a, b) >= 4 << TW_QUICK_BITS) return (tw_quick_sum){0};
  tw_quick_sum quick = {.serves = true,
                        .a_factor = (uint32_t)a,
                        .b_factor = call->kind == TW_BINARY_SUB ? -(uint32_t)b : (uint32_t)b};
  const int32_t zero = p->out_zero - (call->type == TWITE_U8 ? 128 : 0);
  quick.offset = (uint32_t)((2 * zero + 1) * (1 << (TW_QUICK_BITS - 1)) + TW_QUICK_DOUBT) -
                 quick.a_factor * (uint32_t)p->a_zero - quick.b_factor * (uint32_t)p->b_zero;
  return quick;
}

static void size_binary(const tw_step *step) {
  const tw_node *node = &step->node;
  const tw_shape *shape = &node->out[0]->shape;
  binary_state *s = step->state;
  *s = (binary_state){.call = {.type = node->out[0]->type, .clamp = node->clamp},
                      .size = tw_type_size(node->out[0]->type)};
  (void)find_binary(node, &s->call.kind);
  if (s->call.type != TWITE_F32) {
    s->call.params = node->op == &tw_op_mul ? tw_mul_params(node) : tw_add_params(node);
    s->call.quick = quick_sum(&s->call);
  }
  int64_t strides[2][TWITE_MAX_RANK];
  for (size_t i = 0; i < 2; i++) tw_broadcast_strides(&node->in[i]->shape, shape->rank, strides[i]);
  for (int axis = shape->rank - 1; axis >= 0; axis--) {
    if (shape->dims[axis] == 1) continue;
    bool merges = s->rank > 0;
    for (size_t i = 0; i < 2 && merges; i++)
      merges = (size_t)strides[i][axis] == s->strides[i][s->rank - 1] * s->dims[s->rank - 1];
    if (!merges) {
      for (size_t i = 0; i < 2; i++) s->strides[i][s->rank] = (size_t)strides[i][axis];
      s->dims[s->rank++] = 1;
    }
    s->dims[s->rank - 1] *= (size_t)shape->dims[axis];
  }
  while (s->rank < 2) s->dims[s->rank++] = 1;
}

enum { SHORT_BYTES = 48, MIDDLING_BYTES = 256, LONG_BYTES = 2048 };

// An operand's next `count` short rows, from `first` on, as one row: where they lie, or in `room`.
static tw_operand as_one_row(tw_operand operand, size_t first, size_t count, size_t length,
                             size_t size, uint32_t *room) {
  const char *from = (const char *)operand.data + first * operand.row_stride * size;
  const size_t bytes = length * size, stride = operand.row_stride * size;
  if (operand.repeats ? stride == 0 : stride == bytes)
    return (tw_operand){from, 0, operand.repeats};
  if (!operand.repeats && (stride || first == 0))
    tw_copy_rows(room, from, (tw_copy_axis){(ptrdiff_t)count, (ptrdiff_t)stride, (ptrdiff_t)bytes},
                 bytes);
  for (size_t row = 0; operand.repeats && row < count; row++, from += stride) {
    typedef uint32_t words __attribute__((vector_size(16), aligned(1), may_alias));
    uint32_t value = (uint8_t)*from * 0x01010101U;
    if (size == sizeof value) memcpy(&value, from, sizeof value);
    words *to = (words *)((char *)room + row * bytes);
    to[0] = to[1] = to[2] = value + (words){0};
  }
  return (tw_operand){room};
}

// Whether one copy of it, or none, serves for all the rows.
static bool is_dense_or_same(tw_operand operand, size_t length) {
  return !operand.repeats && (operand.row_stride == 0 || operand.row_stride == length);
}

// Rows that leave much of a vector empty go better as long ones, against copies of the operands.
static bool gains_by_joining(const tw_binary_rows *rows, size_t bytes, size_t vector_bytes) {
  if (rows->rows < 8 || bytes % vector_bytes == 0) return false;
  return bytes <= SHORT_BYTES ||
         (bytes <= MIDDLING_BYTES && rows->rows * bytes >= (size_t)4 * LONG_BYTES &&
          is_dense_or_same(rows->a, rows->length) && is_dense_or_same(rows->b, rows->length));
}

static void run_rows(const tw_step *step, const tw_binary_rows *rows) {
  const binary_state *s = step->state;
  const size_t bytes = rows->length * s->size;
  if (!gains_by_joining(rows, bytes, step->isa->lanes * sizeof(float))) {
    step->isa->pointwise->binary(&s->call, rows);
    return;
  }
  uint32_t rooms[2][(LONG_BYTES + SHORT_BYTES) / sizeof(uint32_t)];
  for (size_t first = 0, most = LONG_BYTES / bytes; first < rows->rows; first += most) {
    const size_t count = tw_min(most, rows->rows - first);
    step->isa->pointwise->binary(
        &s->call,
        &(tw_binary_rows){.a = as_one_row(rows->a, first, count, rows->length, s->size, rooms[0]),
                          .b = as_one_row(rows->b, first, count, rows->length, s->size, rooms[1]),
                          .out = (char *)rows->out + first * bytes,
                          .rows = 1,
                          .length = count * rows->length});
  }
}

// `chained`, if it is not null, is read from `data`.
static void binary_over(const tw_step *step, const tw_tensor *chained, void *data, size_t first,
                        size_t count) {
  const binary_state *s = step->state;
  for (char *out = data; count > 0;) {
    size_t index[TWITE_MAX_RANK] = {0};
    for (size_t axis = 0, rest = first; axis < s->rank; axis++) {
      // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): an empty result has no elements to ask for.
      index[axis] = rest < s->dims[axis] ? rest : rest % s->dims[axis];
      rest = rest < s->dims[axis] ? 0 : rest / s->dims[axis];
    }
    tw_operand operands[2];
    for (size_t i = 0; i < 2; i++) {
      const tw_tensor *in = step->node.in[i];
      size_t offset = 0;
      for (size_t axis = 0; axis < s->rank; axis++) offset += index[axis] * s->strides[i][axis];
      operands[i] = (tw_operand){in == chained ? out : (const char *)in->data + offset * s->size,
                                 s->strides[i][1], s->strides[i][0] == 0};
    }
    tw_binary_rows rows = {.a = operands[0],
                           .b = operands[1],
                           .out = out,
                           .rows = 1,
                           .length = tw_min(count, s->dims[0] - index[0])};
    if (rows.length == s->dims[0] && count > rows.length)
      rows.rows = tw_min(count / rows.length, s->dims[1] - index[1]);
    const size_t done = rows.rows * rows.length;
    run_rows(step, &rows);
    out += done * s->size;
    first += done;
    count -= done;
  }
}

static void binary_make(const tw_step *step, void *out, size_t first, size_t count) {
  binary_over(step, NULL, out, first, count);
}

static void binary_apply(const tw_step *step, void *data, size_t first, size_t count) {
  binary_over(step, step->chained, data, first, count);
}

static bool binary_resize(tw_step *step) {
  size_binary(step);
  tw_chain_resize(step, binary_make);
  return true;
}

const tw_kernel tw_kernel_binary = {.name = "binary",
                                    .state_size = sizeof(binary_state),
                                    .accepts = binary_accepts,
                                    .resize = binary_resize,
                                    TW_CHAIN_KERNEL,
                                    .apply = binary_apply};
