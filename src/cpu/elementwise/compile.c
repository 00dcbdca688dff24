#include "cpu/elementwise/compile.h"

#include "cpu/elementwise/plain_stages.h"
#include "cpu/elementwise/quantized_stages.h"
#include "ops/elementwise/compare.h"
#include "ops/elementwise/convert.h"

#include <string.h>

// Gives each stage's result a room that holds nothing which that stage or a later one reads.
static void choose_places(tw_assembly *a) {
  size_t needed_until[TW_ROOMS] = {0}; // The stage after the last that reads it.
  for (size_t n = 0; n < a->stage_count; n++) {
    for (size_t i = 0; i < TW_OPERANDS; i++) {
      const int source = a->sources[n][i];
      a->stages[n].in[i] = source == TW_NUMBER    ? TW_IMMEDIATE
                           : source < TW_OPERANDS ? (uint8_t)source
                                                  : a->stages[source - TW_OPERANDS].out;
    }
    size_t room = 0;
    while (room + 1 < TW_ROOMS && needed_until[room] > n) room++;
    a->has_failed |= needed_until[room] > n;
    a->stages[n].out = (uint8_t)(TW_FIRST_ROOM + room);
    for (size_t later = n + 1; later < a->stage_count; later++)
      for (size_t i = 0; i < TW_OPERANDS; i++)
        if (a->sources[later][i] == TW_OPERANDS + (int)n) needed_until[room] = later + 1;
  }
}

static bool try_program(tw_assembly *a, const tw_node *node, const tw_cpu *cpu, tw_region *region) {
  const tw_op *op = node->op;
  const bool moves = op == &tw_op_cast || op == &tw_op_select || op == &tw_op_select_rows;
  const bool converts = op == &tw_op_quantize || op == &tw_op_dequantize;
  if (!(moves || converts || tw_is_arithmetic(op)) || !tw_type_in(node->in[0]->type, TW_ORDINARY) ||
      !tw_type_in(node->out[0]->type, TW_ORDINARY))
    return false;
  *a = (tw_assembly){.node = node, .isa = cpu->isa, .region = region};
  if (converts || (!moves && tw_computes_with_scales(node)))
    tw_assemble_quantized(a);
  else
    tw_assemble_plain(a);
  choose_places(a);
  return !a->has_failed;
}

bool tw_has_program(const tw_node *node, const tw_cpu *cpu) {
  tw_assembly a;
  return try_program(&a, node, cpu, NULL);
}

static void note_size(tw_program *program, twite_type type) {
  program->narrowest = (uint8_t)tw_min(program->narrowest, tw_type_size(type));
  program->widest = (uint8_t)tw_max(program->widest, tw_type_size(type));
}

twite_status tw_prepare_program(const tw_node *node, const tw_preparation *context,
                                const void **prepared) {
  tw_assembly a;
  if (!try_program(&a, node, context->cpu, context->region)) return tw_no_memory(context->error);
  tw_program *program = TW_NEW(context->region, tw_program, 1);
  tw_stage *stages = TW_NEW(context->region, tw_stage, a.stage_count);
  if (!program || !stages) return tw_no_memory(context->error);
  twite_type types[TW_OPERANDS];
  *program = (tw_program){.run = a.run ? a.run : a.isa->program->run,
                          .is_direct = a.is_direct,
                          .operands = (uint8_t)tw_operand_types(node, types),
                          .out_size = (uint8_t)tw_type_size(node->out[0]->type),
                          .narrowest = UINT8_MAX,
                          .cost = tw_max(a.cost, 8),
                          .stage_count = a.stage_count,
                          .stages = stages};
  memcpy(stages, a.stages, a.stage_count * sizeof *stages);
  for (size_t i = 0; i < program->operands; i++) {
    program->sizes[i] = (uint8_t)tw_type_size(types[i]);
    note_size(program, types[i]);
  }
  for (size_t n = 0; n < a.stage_count; n++) note_size(program, a.types[n]);
  *prepared = program;
  return TWITE_OK;
}
