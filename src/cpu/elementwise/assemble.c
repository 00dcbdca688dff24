#include "cpu/elementwise/assemble.h"

#include "cpu/elementwise/convert.h"
#include "ops/elementwise/compare.h"
#include "ops/elementwise/convert.h"

#include <string.h>

#define UNSIGNED (TW_TYPE(U8) | TW_TYPE(U16) | TW_TYPE(U32) | TW_TYPE(U64) | TW_TYPE(BOOL))

const tw_tensor *tw_scaled_by_channel(const tw_node *node) {
  const tw_tensor *stored = node->op == &tw_op_quantize     ? node->out[0]
                            : node->op == &tw_op_dequantize ? node->in[0]
                                                            : NULL;
  return stored && stored->quant.count > 1 ? stored : NULL;
}

size_t tw_operand_types(const tw_node *node, twite_type types[TW_OPERANDS]) {
  const size_t count = node->op == &tw_op_bucketize ? 1 : tw_min(node->in_count, TW_OPERANDS);
  for (size_t i = 0; i < count; i++) types[i] = node->in[i]->type;
  if (!tw_scaled_by_channel(node)) return count;
  types[1] = TWITE_F32;
  types[2] = TWITE_I32;
  return TW_OPERANDS;
}

tw_value tw_operand_value(const tw_assembly *a, int index) {
  twite_type types[TW_OPERANDS] = {0};
  (void)tw_operand_types(a->node, types);
  return (tw_value){types[index], index};
}

tw_value tw_whole_number(twite_type type, int64_t number) {
  const size_t bits = tw_type_bits(type);
  uint64_t copies = (uint64_t)number & UINT64_MAX >> (64 - bits);
  for (size_t filled = bits; filled < 64; filled *= 2) copies |= copies << filled;
  return (tw_value){type, TW_NUMBER, copies};
}

tw_value tw_real_number(twite_type type, double number) {
  tw_value value = {type, TW_NUMBER};
  if (type == TWITE_F32)
    memcpy(&value.bits, (float[]){(float)number, (float)number}, sizeof value.bits);
  else
    memcpy(&value.bits, &number, sizeof value.bits);
  return value;
}

tw_value tw_give_up(tw_assembly *a) {
  a->has_failed = true;
  return (tw_value){a->node->out[0]->type};
}

void *tw_new_table(tw_assembly *a, size_t bytes) {
  void *table = a->region ? tw_region_array(a->region, 1, bytes) : NULL;
  a->has_failed |= a->region && !table;
  return table;
}

tw_value tw_add_stage(tw_assembly *a, tw_loop *loop, tw_constants constants, twite_type result,
                      const tw_value in[], size_t count) {
  if (a->stage_count == TW_MAX_STAGES || (!loop && !a->run)) return tw_as(tw_give_up(a), result);
  const size_t n = a->stage_count++;
  a->stages[n] = (tw_stage){.loop = loop, .constants = constants};
  a->types[n] = result;
  a->cost += 2 * tw_max(tw_type_size(result), tw_type_size(in[0].type));
  for (size_t i = 0; i < TW_OPERANDS; i++) {
    a->sources[n][i] = i < count ? in[i].source : TW_NUMBER;
    if (i >= count || in[i].source != TW_NUMBER) continue;
    a->stages[n].immediate = in[i].bits;
    a->stages[n].immediate_size = (uint8_t)tw_type_size(in[i].type);
  }
  return (tw_value){result, TW_OPERANDS + (int)n};
}

static tw_loop *real_loop(const tw_assembly *a, tw_real_loop loop, twite_type type) {
  return (type == TWITE_F32 ? a->isa->floats->loops : a->isa->doubles->loops)[loop];
}

static tw_loop *whole_loop(const tw_assembly *a, tw_whole_loop loop, twite_type type) {
  return a->isa->integers->loops[__builtin_ctz((unsigned)tw_type_size(type))][loop];
}

tw_value tw_real_function(tw_assembly *a, tw_real_loop loop, tw_value x, float first,
                          float second) {
  const tw_constants k = {.first = first, .second = second};
  return TW_STAGE(a, real_loop(a, loop, x.type), k, x.type, x);
}

tw_value tw_real_arithmetic(tw_assembly *a, tw_real_loop loop, tw_value x, tw_value y) {
  return TW_STAGE(a, real_loop(a, loop, x.type), TW_NO_CONSTANTS, x.type, x, y);
}

tw_value tw_whole_arithmetic(tw_assembly *a, tw_whole_loop loop, tw_value x, tw_value y) {
  const tw_constants k = {.is_unsigned = tw_type_in(x.type, UNSIGNED)};
  return TW_STAGE(a, whole_loop(a, loop, x.type), k, x.type, x, y);
}

tw_value tw_hold_whole(tw_assembly *a, tw_value x, int64_t low, int64_t high) {
  if (low > tw_type_min(x.type))
    x = tw_whole_arithmetic(a, TW_WHOLE_MAX, x, tw_whole_number(x.type, low));
  if (high < tw_type_max(x.type))
    x = tw_whole_arithmetic(a, TW_WHOLE_MIN, x, tw_whole_number(x.type, high));
  return x;
}

tw_value tw_compare_values(tw_assembly *a, const tw_op *op, tw_value x, tw_value y) {
  const bool is_real = tw_type_in(x.type, TW_FLOATS);
  const bool is_order = op != &tw_op_equal && op != &tw_op_not_equal;
  const bool or_equal = op == &tw_op_less_equal || op == &tw_op_greater_equal;
  // With no NaN among integers, x ≤ y is the opposite of y < x.
  const bool by_opposite = or_equal && !is_real;
  const bool swaps = (op == &tw_op_greater || op == &tw_op_greater_equal) != by_opposite;
  const tw_constants k = {.is_unsigned = tw_type_in(x.type, UNSIGNED),
                          .negates = by_opposite || op == &tw_op_not_equal};
  const tw_real_loop order = or_equal ? TW_REAL_LESS_EQUAL : TW_REAL_LESS;
  tw_loop *loop = is_real ? real_loop(a, is_order ? order : TW_REAL_EQUAL, x.type)
                          : whole_loop(a, is_order ? TW_WHOLE_LESS : TW_WHOLE_EQUAL, x.type);
  return TW_STAGE(a, loop, k, TWITE_BOOL, swaps ? y : x, swaps ? x : y);
}

tw_value tw_select_value(tw_assembly *a, tw_value condition, tw_value yes, tw_value no) {
  return TW_STAGE(a, whole_loop(a, TW_WHOLE_SELECT, yes.type), TW_NO_CONSTANTS, yes.type, condition,
                  yes, no);
}

static tw_value cast_by(tw_assembly *a, tw_cast_loop loop, tw_value x, twite_type type) {
  return TW_STAGE(a, a->isa->casts->loops[loop], TW_NO_CONSTANTS, type, x);
}

static tw_value is_not_zero(tw_assembly *a, tw_value x) {
  return tw_compare_values(a, &tw_op_not_equal, x, (tw_value){x.type, TW_NUMBER});
}

// Integers go by way of 32 bits, and wrap.
static tw_value whole_to_whole(tw_assembly *a, tw_value x, twite_type type) {
  const size_t from = tw_type_size(x.type), to = tw_type_size(type);
  const bool is_unsigned = tw_type_in(x.type, UNSIGNED);
  if (from == to) return tw_as(x, type);
  if (from == 1) x = cast_by(a, is_unsigned ? TW_CAST_U8_I32 : TW_CAST_I8_I32, x, TWITE_I32);
  if (from == 2) x = cast_by(a, is_unsigned ? TW_CAST_U16_I32 : TW_CAST_I16_I32, x, TWITE_I32);
  if (from == 8) x = cast_by(a, TW_CAST_I64_I32, x, TWITE_I32);
  if (to == 4) return tw_as(x, type);
  const tw_cast_loop widens = is_unsigned ? TW_CAST_U32_I64 : TW_CAST_I32_I64;
  return cast_by(a, to == 8 ? widens : to == 2 ? TW_CAST_I32_I16 : TW_CAST_I32_I8, x, type);
}

// To the float32 or float64 from which `type` follows as it does in the reference.
static tw_value whole_to_real(tw_assembly *a, tw_value x, twite_type type) {
  if (x.type == TWITE_U64) return cast_by(a, TW_CAST_U64_F64, x, TWITE_F64);
  if (x.type == TWITE_U32) x = whole_to_whole(a, x, TWITE_I64);
  if (x.type == TWITE_I64)
    return type == TWITE_F32 ? cast_by(a, TW_CAST_I64_F32, x, type)
                             : cast_by(a, TW_CAST_I64_F64, x, TWITE_F64);
  if (type != TWITE_F64 && tw_type_in(x.type, TW_QUANTIZABLE | TW_TYPE(BOOL)))
    return TW_STAGE(a, a->isa->convert->dequantize, ((tw_constants){.scale = 1, .type = x.type}),
                    TWITE_F32, x);
  x = whole_to_whole(a, x, TWITE_I32);
  return type == TWITE_F64 ? cast_by(a, TW_CAST_I32_F64, x, type)
                           : cast_by(a, TW_CAST_I32_F32, x, TWITE_F32);
}

static tw_value real_to_real(tw_assembly *a, tw_value x, twite_type type) {
  if (x.type == type) return x;
  if (x.type == TWITE_F64) x = cast_by(a, TW_CAST_F64_F32, x, TWITE_F32);
  switch (type) {
  case TWITE_F64: return cast_by(a, TW_CAST_F32_F64, x, type);
  case TWITE_F16: return cast_by(a, TW_CAST_F32_F16, x, type);
  case TWITE_BF16: return cast_by(a, TW_CAST_F32_BF16, x, type);
  case TWITE_C64: return cast_by(a, TW_CAST_U32_I64, x, type); // The real part is the low half.
  default: return x;
  }
}

static tw_value real_to_whole(tw_assembly *a, tw_value x, twite_type type) {
  const int64_t low = tw_type_min(type), high = tw_type_max(type);
  if (type == TWITE_U64) return cast_by(a, TW_CAST_F64_U64, real_to_real(a, x, TWITE_F64), type);
  const size_t size = tw_type_size(type);
  if (high > INT32_MAX) {
    x = cast_by(a, x.type == TWITE_F64 ? TW_CAST_F64_I64 : TW_CAST_F32_I64, x, TWITE_I64);
    return whole_to_whole(a, tw_hold_whole(a, x, low, high), type);
  }
  const tw_cast_loop loop = x.type == TWITE_F64 ? TW_CAST_F64_I32
                            : size == 1         ? TW_CAST_F32_BYTE
                            : size == 2         ? TW_CAST_F32_WORD
                                                : TW_CAST_F32_I32;
  const tw_constants k = {.range = {(int32_t)low, (int32_t)high}};
  return whole_to_whole(
      a, TW_STAGE(a, a->isa->casts->loops[loop], k, x.type == TWITE_F64 ? TWITE_I32 : type, x),
      type);
}

tw_value tw_cast_value(tw_assembly *a, tw_value x, twite_type type) {
  if (x.type == type) return x;
  if (x.type == TWITE_F16) x = cast_by(a, TW_CAST_F16_F32, x, TWITE_F32);
  if (x.type == TWITE_BF16) x = cast_by(a, TW_CAST_BF16_F32, x, TWITE_F32);
  if (x.type == TWITE_C64) x = cast_by(a, TW_CAST_I64_I32, x, TWITE_F32);
  if (type == TWITE_BOOL) return is_not_zero(a, x);
  const bool from_real = tw_type_in(x.type, TW_FLOATS), to_whole = tw_type_in(type, TW_INTEGERS);
  if (from_real) return to_whole ? real_to_whole(a, x, type) : real_to_real(a, x, type);
  // Any byte but 0 is true.
  if (x.type == TWITE_BOOL && (to_whole || type == TWITE_F64)) x = is_not_zero(a, x);
  return to_whole ? whole_to_whole(a, x, type) : real_to_real(a, whole_to_real(a, x, type), type);
}
