#include "ops/move/pad.h"

#include "ops/check.h"

#include <inttypes.h>
#include <string.h>

static twite_status pad_check(const tw_node *node, twite_error *error) {
  TW_TRY(tw_check_keeps_type(node, error));
  TW_TRY(tw_need_type(node->in[1], TW_INTEGERS, error));
  return tw_need_same_type(node->in[0], node->in[2], error);
}

static twite_status pad_shape(const tw_node *node, twite_error *error) {
  const tw_pad_attrs *attrs = node->attrs;
  tw_shape out = node->in[0]->shape;
  TW_TRY(tw_need_count(node->in[1], (size_t)out.rank * 2, error));
  TW_TRY(tw_need_count(node->in[2], 1, error));
  for (size_t i = 0; i < (size_t)out.rank * 2; i++) {
    const int64_t amount = tw_int_at(node->in[1], i);
    if (amount < -TW_MAX_ELEMENTS || amount > TW_MAX_ELEMENTS)
      return tw_fail(error, TWITE_LIMIT, "a padding of %" PRId64 " is too large", amount);
    if (amount > 0 && attrs->mode != TW_PAD_CONSTANT && node->in[0]->shape.dims[i / 2] == 0)
      return tw_fail(error, TWITE_INVALID, "axis %zu is empty, so it has nothing to repeat", i / 2);
    if (attrs->mirrors_once && amount > 0 &&
        amount + (attrs->mode == TW_PAD_REFLECT) > node->in[0]->shape.dims[i / 2])
      return tw_fail(error, TWITE_INVALID,
                     "a padding of %" PRId64 " is more than axis %zu can mirror", amount, i / 2);
    out.dims[i / 2] += amount;
  }
  node->out[0]->shape = out;
  return TWITE_OK;
}

static int64_t modulo(int64_t x, int64_t period) { return (x % period + period) % period; }

int64_t tw_pad_source(tw_pad_mode mode, int64_t at, int64_t length) {
  if (at >= 0 && at < length) return at;
  if (mode == TW_PAD_CONSTANT) return -1;
  if (mode == TW_PAD_EDGE || length == 1) return at < 0 ? 0 : length - 1;
  if (mode == TW_PAD_WRAP) return modulo(at, length);
  const int64_t repeats_edge = mode == TW_PAD_SYMMETRIC, period = 2 * (length - 1 + repeats_edge);
  const int64_t phase = modulo(at, period);
  return phase < length ? phase : period - repeats_edge - phase;
}

static twite_status pad_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_pad_attrs *attrs = node->attrs;
  const tw_tensor *in = node->in[0], *value = node->in[2], *out = node->out[0];
  const size_t size = tw_type_size(in->type);
  tw_fill_zeros(out);
  unsigned char *to = out->data;
  int64_t index[TWITE_MAX_RANK] = {0};
  do {
    int64_t from = 0;
    for (int axis = 0; axis < in->shape.rank && from >= 0; axis++) {
      const int64_t length = in->shape.dims[axis];
      const int64_t before = tw_int_at(node->in[1], (size_t)axis * 2);
      const int64_t at = tw_pad_source(attrs->mode, index[axis] - before, length);
      from = at < 0 ? -1 : from * length + at;
    }
    if (from >= 0)
      memcpy(to, (const unsigned char *)in->data + (size_t)from * size, size);
    else if (value)
      memcpy(to, value->data, size);
    to += size;
  } while (tw_index_next(&out->shape, index));
  return TWITE_OK;
}

TW_FIELDS(pad_fields,
          TW_CHOICE(tw_pad_attrs, "mode", mode, "constant\0reflect\0symmetric\0edge\0wrap\0"));

const tw_op tw_op_pad = {.name = "Pad",
                         .attrs_size = sizeof(tw_pad_attrs),
                         .inputs = 2,
                         .max_inputs = 3,
                         .outputs = 1,
                         .types = TW_MOVABLE,
                         .shape_inputs = TW_INPUT(1),
                         .check = pad_check,
                         .shape = pad_shape,
                         .reference = pad_reference,
                         .fields = pad_fields};
