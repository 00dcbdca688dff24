// The kernel for a table of bytes.
#include "ops/elementwise/lookup.h"

#include "cpu/elementwise/chain.h"
#include "cpu/elementwise/loops.h"

static bool lookup_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return node->op == &tw_op_lookup;
}

static twite_status lookup_prepare(const tw_node *node, const tw_preparation *context,
                                   const void **prepared) {
  uint8_t *table = tw_region_block(context->region, 256);
  if (!table) return tw_no_memory(context->error);
  context->cpu->isa->quantized->arrange_table(node->in[1]->data, table);
  *prepared = table;
  return TWITE_OK;
}

static void lookup_make(const tw_step *step, void *out, size_t first, size_t count) {
  step->isa->quantized->look_up(step->prepared, (const uint8_t *)step->node.in[0]->data + first,
                                out, count);
}

static bool lookup_resize(tw_step *step) {
  tw_chain_resize(step, lookup_make);
  return true;
}

static void lookup_apply(const tw_step *step, void *data, size_t first, size_t count) {
  (void)first;
  step->isa->quantized->look_up(step->prepared, data, data, count);
}

const tw_kernel tw_kernel_lookup = {.name = "table",
                                    .state_size = sizeof(tw_chain),
                                    .accepts = lookup_accepts,
                                    .prepare = lookup_prepare,
                                    .resize = lookup_resize,
                                    TW_CHAIN_KERNEL,
                                    .apply = lookup_apply};
