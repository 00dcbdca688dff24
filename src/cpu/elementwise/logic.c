// What masks and indices are made with: comparisons, logic, selections and exact casts, as plain
// loops along the longest row that all operands step through evenly.
#include "cpu/kernel.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/elementwise/convert.h"
#include "ops/elementwise/unary.h"
#include "ops/walk.h"

// Each step is 1, or 0 for an operand that repeats. The output may be where an input is.
typedef struct row {
  const void *in[TW_WALK_OPERANDS];
  size_t step[TW_WALK_OPERANDS], length;
  void *out;
} row;
typedef void row_fn(row r);

// Selections move bits, whatever their type.
typedef uint32_t __attribute__((may_alias)) bits32;
typedef uint64_t __attribute__((may_alias)) bits64;
typedef float __attribute__((may_alias)) f32;
typedef int32_t __attribute__((may_alias)) i32;
typedef int64_t __attribute__((may_alias)) i64;

#define AT(type, operand) ((const type *)r.in[operand])[i * r.step[operand]]
#define ROW(name, type, value)                                                                     \
  static void name(row r) {                                                                        \
    for (size_t i = 0; i < r.length; i++) ((type *)r.out)[i] = (type)(value);                      \
  }

#define COMPARISONS(X, type, TYPE)                                                                 \
  X(equal, ==, type, TYPE)                                                                         \
  X(not_equal, !=, type, TYPE)                                                                     \
  X(less, <, type, TYPE)                                                                           \
  X(less_equal, <=, type, TYPE)                                                                    \
  X(greater, >, type, TYPE)                                                                        \
  X(greater_equal, >=, type, TYPE)
#define ALL_COMPARISONS(X)                                                                         \
  COMPARISONS(X, f32, F32) COMPARISONS(X, i32, I32) COMPARISONS(X, i64, I64)
#define DEFINE(op, sign, type, TYPE) ROW(op##_##type, uint8_t, AT(type, 0) sign AT(type, 1))
#define LIST(op, sign, type, TYPE) {&tw_op_##op, TWITE_##TYPE, TWITE_BOOL, op##_##type},
ALL_COMPARISONS(DEFINE)

ROW(and_bools, uint8_t, (AT(uint8_t, 0) != 0) & (AT(uint8_t, 1) != 0))
ROW(or_bools, uint8_t, (AT(uint8_t, 0) | AT(uint8_t, 1)) != 0)
ROW(not_bools, uint8_t, !AT(uint8_t, 0))
ROW(select_32, bits32, AT(uint8_t, 0) ? AT(bits32, 1) : AT(bits32, 2))
ROW(select_64, bits64, AT(uint8_t, 0) ? AT(bits64, 1) : AT(bits64, 2))

ROW(i32_to_f32, f32, AT(i32, 0))
ROW(i64_to_f32, f32, AT(i64, 0))
ROW(f32_to_bool, uint8_t, AT(f32, 0) != 0)
ROW(i64_to_bool, uint8_t, AT(i64, 0) != 0)

static row_fn *find_row(const tw_node *node) {
  static const struct {
    const tw_op *op;
    twite_type in, out;
    row_fn *run;
  } rows[] = {{&tw_op_and, TWITE_BOOL, TWITE_BOOL, and_bools},
              {&tw_op_or, TWITE_BOOL, TWITE_BOOL, or_bools},
              {&tw_op_not, TWITE_BOOL, TWITE_BOOL, not_bools},
              {&tw_op_select, TWITE_BOOL, TWITE_F32, select_32},
              {&tw_op_select, TWITE_BOOL, TWITE_I32, select_32},
              {&tw_op_select, TWITE_BOOL, TWITE_I64, select_64},

              {&tw_op_cast, TWITE_I32, TWITE_F32, i32_to_f32},
              {&tw_op_cast, TWITE_I64, TWITE_F32, i64_to_f32},
              {&tw_op_cast, TWITE_F32, TWITE_BOOL, f32_to_bool},
              {&tw_op_cast, TWITE_I64, TWITE_BOOL, i64_to_bool},
              ALL_COMPARISONS(LIST)};
  for (size_t i = 0; i < TW_LENGTH(rows); i++)
    if (rows[i].op == node->op && rows[i].in == node->in[0]->type &&
        rows[i].out == node->out[0]->type)
      return rows[i].run;
  return NULL;
}

typedef struct plan {
  row_fn *run;
  row first;
  tw_walk rows;
} plan;

static bool logic_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  for (size_t i = 0; i < node->in_count; i++)
    if (!node->in[i] || tw_is_quantized(node->in[i])) return false;
  return find_row(node) != NULL;
}

static bool logic_resize(tw_step *step) {
  const tw_node *node = &step->node;
  const tw_shape *shapes[TW_WALK_OPERANDS] = {0};
  for (size_t k = 0; k < node->in_count; k++) shapes[k] = &node->in[k]->shape;
  plan *p = step->state;
  *p = (plan){find_row(node),
              {.length = 1},
              tw_walk_broadcast(&node->out[0]->shape, shapes[0], shapes[1], shapes[2])};
  for (tw_shape *left = &p->rows.shape; left->rank > 0; left->rank--) {
    const size_t extent = (size_t)left->dims[left->rank - 1];
    for (size_t k = 0; extent > 1 && k < TW_WALK_OPERANDS; k++) {
      const size_t stride = (size_t)p->rows.strides[k][left->rank - 1];
      if (p->first.length == 1) p->first.step[k] = stride;
      if (stride != p->first.step[k] * p->first.length) return true;
    }
    p->first.length *= extent;
  }
  return true;
}

static void logic_range(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  const tw_node *node = &step->node;
  plan p = *(const plan *)step->state;
  const size_t row_bytes = p.first.length * tw_type_size(node->out[0]->type);
  if (first) tw_walk_seek(&p.rows, first);
  for (size_t i = first; i < end; i++, tw_walk_next(&p.rows)) {
    for (size_t k = 0; k < node->in_count; k++)
      p.first.in[k] =
          (const char *)node->in[k]->data + p.rows.at[k] * tw_type_size(node->in[k]->type);
    p.first.out = (char *)node->out[0]->data + i * row_bytes;
    p.run(p.first);
  }
}

static twite_status logic_compute(const tw_step *step, twite_error *error) {
  (void)error;
  tw_share_range(step, tw_count(&((const plan *)step->state)->rows.shape),
                 tw_elements(step->node.out[0]), logic_range);
  return TWITE_OK;
}

const tw_kernel tw_kernel_logic = {.name = "logic",
                                   .state_size = sizeof(plan),
                                   .accepts = logic_accepts,
                                   .resize = logic_resize,
                                   .compute = logic_compute};
