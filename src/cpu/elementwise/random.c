#include "cpu/elementwise/random.h"

#include "cpu/kernel.h"

typedef struct drawing {
  tw_random_attrs generator;
  uint64_t first;
} drawing;

static bool accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return (node->op == &tw_op_random_uniform || node->op == &tw_op_random_normal) &&
         node->out[0]->type == TWITE_F32;
}

static void draw_range(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  const drawing *d = step->state;
  const tw_tensor *out = step->node.out[0];
  step->isa->random->draw(&d->generator, step->node.op == &tw_op_random_normal, d->first + first,
                          tw_min(4 * end, tw_elements(out)) - 4 * first,
                          (float *)out->data + 4 * first);
}

static twite_status compute(const tw_step *step, twite_error *error) {
  (void)error;
  drawing *d = step->state;
  const size_t blocks = tw_div_up(tw_elements(step->node.out[0]), 4);
  d->first = tw_random_reserve(&step->node, blocks);
  d->generator = tw_random_generator(&step->node);
  if (blocks) tw_share_range(step, blocks, (uint64_t)blocks * 8, draw_range);
  return TWITE_OK;
}

const tw_kernel tw_kernel_random = {
    .name = "random", .state_size = sizeof(drawing), .accepts = accepts, .compute = compute};
