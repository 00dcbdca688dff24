#include "cpu/elementwise/joint.h"

#include "ops/elementwise/convert.h"
#include "ops/elementwise/unary.h"

static void joint_make(const tw_step *step, void *out, size_t first, size_t count) {
  static const float zero = 0;
  const tw_broadcast_state *s = step->state;
  const void *const in[] = {step->node.in[0]->data, step->node.in[1]->data,
                            s->third ? s->third->data : &zero};
  tw_run_walk(&s->walk, &s->program, step->isa, in, out, first, count);
}

// Takes the epilogue's next node if it is an `op`, and, if that is binary, has another operand.
static const tw_step *take(tw_epilogue *rest, const tw_op *op) {
  const tw_step *next = rest->count ? rest->pointwise : NULL;
  if (!next || next->node.op != op || (op->inputs == 2 && next->node.in[0] == next->node.in[1]))
    return NULL;
  rest->pointwise = next->next;
  rest->count--;
  return next;
}

// The routine for the step's node and the next, which it takes.
static tw_rows_fn *take_pair(const tw_step *step, tw_epilogue *rest, const tw_step **second) {
  const struct tw_floats_routines *floats = step->isa->floats;
  const struct {
    const tw_op *first, *second;
    tw_rows_fn *run;
  } pairs[] = {{&tw_op_mul, &tw_op_add, floats->multiply_add},
               {&tw_op_sub, &tw_op_mul, floats->subtract_multiply},
               {&tw_op_maximum, &tw_op_minimum, floats->clip}};
  for (size_t i = 0; i < TW_LENGTH(pairs); i++) {
    *second = step->node.op == pairs[i].first ? take(rest, pairs[i].second) : NULL;
    if (*second) return pairs[i].run;
  }
  return NULL;
}

// A quantisation to bytes, written out as arithmetic. `sum` is null if it has no zero point.
static bool take_quantization(const tw_step *step, tw_epilogue *rest, const tw_step **sum) {
  const tw_step *cast = rest->conversion;
  if (step->node.op != &tw_op_div || !cast || cast->node.op != &tw_op_cast ||
      !tw_type_in(step->output->type, TW_BYTES) || !take(rest, &tw_op_round))
    return false;
  *sum = take(rest, &tw_op_add);
  rest->conversion = NULL;
  return rest->count == 0 && !(*sum && tw_is_clamped(&(*sum)->node));
}

bool tw_resize_jointly(tw_step *step) {
  const tw_node *node = &step->node;
  tw_epilogue rest = step->epilogue;
  if (!rest.count || node->out[0]->type != TWITE_F32 || tw_is_clamped(node)) return false;
  const tw_step *last = NULL;
  tw_rows_fn *pair = take_pair(step, &rest, &last);
  if (!pair && !take_quantization(step, &rest, &last)) return false;

  tw_broadcast_state *s = step->state;
  // The clamp of a pair, and the range of a cast, are in the last node's constants.
  s->stage = ((const tw_program *)(pair ? last : step->epilogue.conversion)->prepared)->stages[0];
  s->stage.loop = pair ? NULL : step->isa->floats->quantize_by;
  for (size_t i = 0; i < TW_OPERANDS; i++) s->stage.in[i] = (uint8_t)i;
  const uint8_t size = sizeof(float), out_size = pair ? size : 1;
  s->program = (tw_program){.run = pair ? pair : step->isa->program->run,
                            .operands = TW_OPERANDS,
                            .sizes = {size, size, size},
                            .out_size = out_size,
                            .narrowest = out_size,
                            .widest = size,
                            .stage_count = 1,
                            .stages = &s->stage};
  s->third = last ? last->node.in[last->node.in[0] == last->chained] : NULL;
  const tw_shape scalar = {0};
  const tw_shape *const shapes[] = {&node->in[0]->shape, &node->in[1]->shape,
                                    s->third ? &s->third->shape : &scalar};
  tw_plan_walk(&s->walk, &node->out[0]->shape, shapes, TW_OPERANDS);
  tw_chain_resize(step, joint_make);
  s->chain.rest = rest;
  s->chain.size = out_size;
  return true;
}
