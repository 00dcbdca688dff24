// The kernel for a table of bytes.
#include "ops/elementwise/lookup.h"

#include "base/os/system.h"
#include "cpu/elementwise/chain.h"
#include "cpu/elementwise/loops.h"

#include <string.h>

static bool lookup_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return node->op == &tw_op_lookup;
}

typedef struct lookup {
  uint8_t table[256];
  void (*run)(const uint8_t table[256], const uint8_t *in, uint8_t *out, size_t count);
} lookup;

static twite_status lookup_prepare(const tw_node *node, const tw_preparation *context,
                                   const void **prepared) {
  const struct tw_quantized_routines *routines = context->cpu->isa->quantized;
  lookup *made = tw_region_block(context->region, sizeof *made);
  if (!made) return tw_no_memory(context->error);
  if (routines->permute && context->cpu->features & TW_CPU_AVX512_VBMI) {
    memcpy(made->table, node->in[1]->data, sizeof made->table);
    made->run = routines->permute;
  } else {
    routines->arrange_table(node->in[1]->data, made->table);
    made->run = routines->look_up;
  }
  *prepared = made;
  return TWITE_OK;
}

static void lookup_make(const tw_step *step, void *out, size_t first, size_t count) {
  const lookup *made = step->prepared;
  made->run(made->table, (const uint8_t *)step->node.in[0]->data + first, out, count);
}

static bool lookup_resize(tw_step *step) {
  tw_chain_resize(step, lookup_make);
  return true;
}

static void lookup_apply(const tw_step *step, void *data, size_t first, size_t count) {
  (void)first;
  const lookup *made = step->prepared;
  made->run(made->table, data, data, count);
}

const tw_kernel tw_kernel_lookup = {.name = "table",
                                    .state_size = sizeof(tw_chain),
                                    .accepts = lookup_accepts,
                                    .prepare = lookup_prepare,
                                    .resize = lookup_resize,
                                    TW_CHAIN_KERNEL,
                                    .apply = lookup_apply};
