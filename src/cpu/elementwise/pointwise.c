// The kernels that run a node's program.
#include "cpu/elementwise/assemble.h"
#include "cpu/elementwise/compile.h"
#include "cpu/elementwise/joint.h"
#include "ops/elementwise/compare.h"
#include "ops/elementwise/convert.h"

// ---- One operand

static void run_on(const tw_program *program, const void *in, void *out, size_t count) {
  const tw_stage *stage = program->stages;
  if (program->is_direct)
    stage->loop(&(tw_strip){.in = {in}, .out = out, .count = count}, &stage->constants);
  else
    program->run(program, &(tw_operand_rows){.in = {{in}}, .out = out, .rows = 1, .length = count});
}

static void unary_make(const tw_step *step, void *out, size_t first, size_t count) {
  const tw_program *program = step->prepared;
  run_on(program, (const char *)step->node.in[0]->data + first * program->sizes[0], out, count);
}

static void unary_apply(const tw_step *step, void *data, size_t first, size_t count) {
  (void)first;
  run_on(step->prepared, data, data, count);
}

static void unary_convert(const tw_step *step, const float *in, void *out, size_t count) {
  run_on(step->prepared, in, out, count);
}

static void resize_chain(tw_step *step, tw_make_fn *make) {
  tw_chain_resize(step, make);
  ((tw_chain *)step->state)->cost += ((const tw_program *)step->prepared)->cost - TW_LINK_COST;
}

static bool unary_resize(tw_step *step) {
  resize_chain(step, unary_make);
  return true;
}

static bool unary_accepts(const tw_node *node, const tw_cpu *cpu) {
  const bool reads_one = node->in_count == 1 || node->op == &tw_op_bucketize;
  return reads_one && !tw_scaled_by_channel(node) && tw_has_program(node, cpu);
}

static bool convert_accepts(const tw_node *node, const tw_cpu *cpu) {
  const tw_op *op = node->op;
  return (op == &tw_op_cast || op == &tw_op_quantize || op == &tw_op_dequantize) &&
         unary_accepts(node, cpu);
}

// It can end a chain of floats.
static bool narrow_accepts(const tw_node *node, const tw_cpu *cpu) {
  return convert_accepts(node, cpu) && node->in[0]->type == TWITE_F32;
}

#define UNARY                                                                                      \
  .state_size = sizeof(tw_chain), .prepare = tw_prepare_program, .resize = unary_resize,           \
  .apply = unary_apply, TW_CHAIN_KERNEL
const tw_kernel tw_kernel_narrow = {
    .name = "convert", .accepts = narrow_accepts, .convert = unary_convert, UNARY};
const tw_kernel tw_kernel_convert = {.name = "convert", .accepts = convert_accepts, UNARY};
const tw_kernel tw_kernel_unary = {.name = "unary", .accepts = unary_accepts, UNARY};

// ---- Operands that broadcast

// `chained`, if it is not null, is read from `data`.
static void run_broadcast(const tw_step *step, const tw_tensor *chained, void *data, size_t first,
                          size_t count) {
  const void *in[TW_OPERANDS];
  for (size_t i = 0; i < step->node.in_count; i++)
    in[i] = step->node.in[i] == chained ? NULL : step->node.in[i]->data;
  tw_run_walk(&((const tw_broadcast_state *)step->state)->walk, step->prepared, step->isa, in, data,
              first, count);
}

static void broadcast_make(const tw_step *step, void *out, size_t first, size_t count) {
  run_broadcast(step, NULL, out, first, count);
}

static void broadcast_apply(const tw_step *step, void *data, size_t first, size_t count) {
  run_broadcast(step, step->chained, data, first, count);
}

static bool broadcast_resize(tw_step *step) {
  if (tw_resize_jointly(step)) return true;
  const tw_node *node = &step->node;
  const tw_shape *shapes[TW_OPERANDS];
  for (size_t i = 0; i < node->in_count; i++) shapes[i] = &node->in[i]->shape;
  tw_shape condition;
  if (node->op == &tw_op_select_rows) {
    condition = tw_condition_shape(node);
    shapes[0] = &condition;
  }
  tw_plan_walk(&((tw_broadcast_state *)step->state)->walk, &node->out[0]->shape, shapes,
               node->in_count);
  resize_chain(step, broadcast_make);
  return true;
}

static bool binary_accepts(const tw_node *node, const tw_cpu *cpu) {
  return node->in_count == 2 && tw_has_program(node, cpu);
}

static bool select_accepts(const tw_node *node, const tw_cpu *cpu) {
  return node->in_count == 3 && tw_has_program(node, cpu);
}

#define BROADCAST                                                                                  \
  .state_size = sizeof(tw_broadcast_state), .prepare = tw_prepare_program,                         \
  .resize = broadcast_resize
const tw_kernel tw_kernel_binary = {.name = "binary",
                                    .accepts = binary_accepts,
                                    .apply = broadcast_apply,
                                    BROADCAST,
                                    TW_CHAIN_KERNEL};
const tw_kernel tw_kernel_select = {.name = "select",
                                    .accepts = select_accepts,
                                    .apply = broadcast_apply,
                                    BROADCAST,
                                    TW_CHAIN_KERNEL};

// A division of integers can fail, so it is in no epilogue, unless its divisor is a sound constant.
static bool division_accepts(const tw_node *node, const tw_cpu *cpu) {
  if (!tw_fails_on_zero(node) || !tw_has_program(node, cpu)) return false;
  const tw_tensor *divisor = node->in[1];
  return !tw_is_constant(divisor) ||
         cpu->isa->integers->has_zero(divisor->data, tw_elements(divisor),
                                      tw_type_size(divisor->type));
}

static twite_status division_compute(const tw_step *step, twite_error *error) {
  const tw_tensor *divisor = step->node.in[1];
  if (step->isa->integers->has_zero(divisor->data, tw_elements(divisor),
                                    tw_type_size(divisor->type)))
    return tw_fail_on_zero(error);
  return tw_chain_run(step, error);
}

const tw_kernel tw_kernel_division = {.name = "binary",
                                      .accepts = division_accepts,
                                      BROADCAST,
                                      .compute = division_compute,
                                      .runs_pointwise = true};

// ---- A scale and a zero point for each channel or block, which broadcast as operands do

static bool channels_accepts(const tw_node *node, const tw_cpu *cpu) {
  return tw_scaled_by_channel(node) && tw_has_program(node, cpu);
}

static void channels_make(const tw_step *step, void *out, size_t first, size_t count) {
  const tw_quant *quant = &tw_scaled_by_channel(&step->node)->quant;
  const void *const in[] = {step->node.in[0]->data, quant->scales, quant->zero_points};
  tw_run_walk(&((const tw_broadcast_state *)step->state)->walk, step->prepared, step->isa, in, out,
              first, count);
}

static bool channels_resize(tw_step *step) {
  const tw_tensor *stored = tw_scaled_by_channel(&step->node);
  const tw_quant *quant = &stored->quant;
  if (!quant->block && quant->axis >= stored->shape.rank) return false;
  const size_t inner = quant->block ? quant->block : tw_count_after(&stored->shape, quant->axis);
  const size_t outer = tw_elements(stored) / inner / quant->count;
  if (outer * quant->count * inner != tw_elements(stored)) return false;
  const tw_shape whole = {3, {(int64_t)outer, (int64_t)quant->count, (int64_t)inner}};
  const tw_shape channels = {2, {(int64_t)quant->count, 1}};
  tw_plan_walk(&((tw_broadcast_state *)step->state)->walk, &whole,
               (const tw_shape *[]){&whole, &channels, &channels}, TW_OPERANDS);
  resize_chain(step, channels_make);
  return true;
}

const tw_kernel tw_kernel_convert_channels = {.name = "convert",
                                              .state_size = sizeof(tw_broadcast_state),
                                              .accepts = channels_accepts,
                                              .prepare = tw_prepare_program,
                                              .resize = channels_resize,
                                              TW_CHAIN_KERNEL};
