#include "lower.h"

#include <math.h>

enum { QUERY, KEY, VALUE, MASK, PAST, KEPT };

// Where the heads, the tokens and their elements lie, for each order.
typedef struct head_axes {
  size_t head, token, element;
} head_axes;

static const head_axes *axes_of(const twite_operation *op, const char *attribute) {
  static const char *const orders[] = {"heads_first", "tokens_first", "tokens_last", NULL};
  static const head_axes axes[] = {{1, 2, 3}, {2, 1, 3}, {1, 3, 2}};
  const int order = gpu_word(op, attribute, orders);
  return order < 0 ? NULL : &axes[order];
}

bool gpu_accepts_attention(const twite_operation *op, twite_error *why) {
  if (op->output_count > 1) return delegate_refuse(why, "the kernel does not give its scores");
  if (twite_operand(op, PAST)) return delegate_refuse(why, "the kernel takes no past length");
  return (axes_of(op, "query_order") && axes_of(op, "key_order") && axes_of(op, "value_order") &&
          axes_of(op, "output_order")) ||
         delegate_refuse(why, "the kernel lacks this order of axes");
}

static gpu_heads heads_of(const twite_value *value, const head_axes *axes, int heads) {
  const int64_t own = axes->head + value->rank < 4 ? 1 : value->dims[axes->head + value->rank - 4];
  return (gpu_heads){
      (int)gpu_broadcast_stride(value, 4, 0), (int)gpu_broadcast_stride(value, 4, axes->head),
      (int)gpu_broadcast_stride(value, 4, axes->token),
      (int)gpu_broadcast_stride(value, 4, axes->element), own ? heads / (int)own : 1};
}

void gpu_lower_attention(gpu_lowering *l, const twite_operation *op, int kind) {
  (void)kind;
  const twite_value *const *in = op->inputs, *out = op->outputs[0], *mask = twite_operand(op, MASK);
  const head_axes *key_axes = axes_of(op, "key_order"), *out_axes = axes_of(op, "output_order");
  const int heads = (int)out->dims[out_axes->head], size = (int)in[QUERY]->dims[3];
  const float scale = gpu_real(op, "scale");
  const gpu_attention_arguments p = {
      .query = heads_of(in[QUERY], axes_of(op, "query_order"), heads),
      .key = heads_of(in[KEY], key_axes, heads),
      .value = heads_of(in[VALUE], axes_of(op, "value_order"), heads),
      .mask = mask ? heads_of(mask, &(head_axes){1, 2, 3}, heads) : (gpu_heads){0},
      .out = heads_of(out, out_axes, heads),
      .heads = heads,
      .queries = (int)out->dims[out_axes->token],
      .keys = (int)in[KEY]->dims[key_axes->token],
      .size = size,
      .value_size = (int)out->dims[3],
      .has_mask = mask != NULL,
      .causal = gpu_whole(op, "causal"),
      .mask_replaces = twite_operand(op, KEPT) != NULL,
      .hides_nan = gpu_whole(op, "hides_nan"),
      .scale = scale != 0 ? scale : 1 / sqrtf(size ? (float)size : 1),
      .soft_cap = gpu_real(op, "soft_cap")};
  const size_t groups =
      (size_t)(out->dims[0] * heads) * gpu_tiles((size_t)p.queries, GPU_ATTENTION_QUERIES) *
      gpu_tiles((size_t)p.value_size,
                gpu_variant_threads(&l->plan->target->variant, gpu_kernel_attention));
  const gpu_operands operands = {gpu_read(l, in[QUERY]), gpu_read(l, in[KEY]),
                                 gpu_read(l, in[VALUE]), gpu_read(l, mask), gpu_write(l, out)};
  gpu_plan_launch(l->plan, gpu_kernel_attention, groups, operands, &p, sizeof p);
}
