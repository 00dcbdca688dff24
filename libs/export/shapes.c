#include "writer.h"

enum { MAX_LIST = 2 * TWITE_MAX_RANK + 2 }; // Longer ones are joined by a node.

term cast(writer *w, term x, twite_type type) {
  if (x.type == type) return x;
  if (!onnx_type(type)) return refuse(w, "ONNX has no operators for one of its types");
  const term result = typed_node(w, type, "Cast", &x, 1);
  set_int(w, "to", onnx_type(type));
  return result;
}

term transposed(writer *w, term x, const int64_t *order, size_t rank) {
  size_t same = 0;
  while (same < rank && order[same] == (int64_t)same) same++;
  if (same == rank) return x;
  const term result = NODE("Transpose", x);
  set_ints(w, "perm", order, rank);
  return result;
}

term concatenated(writer *w, int64_t axis, const term *parts, size_t count) {
  if (count == 1) return parts[0];
  const term result = typed_node(w, 0, "Concat", parts, count);
  set_int(w, "axis", axis);
  return result;
}

term joined(writer *w, const term *lists, size_t count) {
  int64_t numbers[MAX_LIST] = {0};
  size_t known = 0;
  for (; known < count && known < MAX_LIST && lists[known].is_number; known++)
    numbers[known] = lists[known].number;
  return known == count ? ints(w, numbers, count) : concatenated(w, 0, lists, count);
}

term reckon(writer *w, term a, char sign, term b) {
  int64_t n = 0;
  if (a.is_number && b.is_number) {
    const bool fails = sign == '+'   ? __builtin_add_overflow(a.number, b.number, &n)
                       : sign == '-' ? __builtin_sub_overflow(a.number, b.number, &n)
                       : sign == '*' ? __builtin_mul_overflow(a.number, b.number, &n)
                                     : b.number < 1;
    if (fails) return refuse(w, "an extent is out of range");
    return number(sign == '/' ? a.number / b.number : n);
  }
  return NODE(sign == '+' ? "Add" : sign == '-' ? "Sub" : sign == '*' ? "Mul" : "Div", a, b);
}

term as_scalar(writer *w, term x) {
  if (x.is_number) return scalar(w, TWITE_I64, (double)x.number);
  return NODE("Reshape", x, ints(w, NULL, 0));
}

term shape_of(writer *w, term x) { return typed_node(w, TWITE_I64, "Shape", &x, 1); }

term reduced(writer *w, const char *op, term x, term axes, bool keep_dims) {
  const term result = NODE(op, x, axes);
  set_int(w, "keepdims", keep_dims);
  return result;
}

bool need_data(writer *w, const twite_value *value) {
  if (value && value->data) return true;
  if (value && value->kind == TWITE_FROM_SHAPES)
    w->has_stopped = true; // It will have data when it is compiled.
  else
    refuse(w, "an operand that ONNX needs as a constant is computed");
  return false;
}

int64_t int_at(writer *w, const twite_value *value, size_t index) {
  if (!need_data(w, value)) return 0;
  if (index < value->elements && (value->type == TWITE_I32 || value->type == TWITE_I64))
    return twite_index_at(value, index);
  refuse(w, "a list of indices is too short, or is not of int32 or int64");
  return 0;
}

size_t axis_of(writer *w, int64_t axis, size_t rank) {
  if (axis >= -(int64_t)rank && axis < (int64_t)rank)
    return (size_t)(axis < 0 ? axis + (int64_t)rank : axis);
  refuse(w, "axis %lld is outside the rank that the file records, %zu", (long long)axis, rank);
  return 0;
}

size_t rank_of(writer *w, const twite_value *value) {
  if (value->free_rank && !w->is_fixed) refuse(w, "the rank of an operand is unknown");
  return value->rank;
}

bool is_known(const writer *w, const twite_value *value, size_t axis) {
  return axis < value->rank &&
         (w->is_fixed || value->data || (!value->free_rank && !(value->free_dims >> axis & 1)));
}

term extent(writer *w, const twite_value *value, size_t axis) {
  if ((w->is_fixed || value->data) && axis < value->rank) return number(value->dims[axis]);
  layout order;
  const term whole = shape_of(w, any_form(w, value, &order));
  return NODE("Gather", whole, number((int64_t)place_of(axis, value->rank, order)));
}

term list_of(writer *w, const twite_value *value) {
  if (!value) return NONE;
  if (value->data && value->elements <= MAX_LIST) {
    int64_t numbers[MAX_LIST] = {0};
    for (size_t i = 0; i < value->elements; i++) numbers[i] = int_at(w, value, i);
    return ints(w, numbers, value->elements);
  }
  const term list = cast(w, stored(w, value, AS_IS), TWITE_I64);
  return value->rank == 1 && !value->free_rank ? list : NODE("Reshape", list, number(-1));
}

term entry(writer *w, const twite_value *value, size_t index) {
  if (value->data) return number(int_at(w, value, index));
  return NODE("Gather", list_of(w, value), number((int64_t)index));
}
