#include "cpu/sequence/rotary.h"

#include "cpu/kernel.h"
#include "ops/sequence/rotary.h"
#include "ops/walk.h"

// The walk goes over all the axes but the last two, which one call covers.
typedef struct plan {
  tw_walk outer;
  tw_rotary_rows rows;
} plan;

static bool accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return node->op == &tw_op_rotary && node->in[0]->type == TWITE_F32 &&
         node->in[1]->type == TWITE_F32 && node->in[2]->type == TWITE_F32;
}

static bool resize(tw_step *step) {
  tw_tensor *const *in = step->node.in;
  plan *p = step->state;
  p->outer = tw_walk_broadcast(&in[0]->shape, &in[1]->shape, &in[2]->shape, NULL);
  tw_shape *shape = &p->outer.shape;
  const int last = --shape->rank;
  p->rows =
      (tw_rotary_rows){.rows = 1,
                       .length = (size_t)shape->dims[last],
                       .interleaved = ((const tw_rotary_attrs *)step->node.attrs)->interleaved};
  if (shape->rank > 0) {
    p->rows.rows = (size_t)shape->dims[--shape->rank];
    p->rows.sine_stride = (size_t)p->outer.strides[0][shape->rank];
    p->rows.cosine_stride = (size_t)p->outer.strides[1][shape->rank];
  }
  return p->outer.strides[0][last] == 1 && p->outer.strides[1][last] == 1;
}

static void turn_range(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  plan p = *(const plan *)step->state;
  tw_tensor *const *in = step->node.in;
  if (first) tw_walk_seek(&p.outer, first);
  for (size_t i = first; i < end; i++, tw_walk_next(&p.outer)) {
    p.rows.in = (const float *)in[0]->data + i * p.rows.rows * p.rows.length;
    p.rows.out = (float *)step->output->data + i * p.rows.rows * p.rows.length;
    p.rows.sines = (const float *)in[1]->data + p.outer.at[0];
    p.rows.cosines = (const float *)in[2]->data + p.outer.at[1];
    step->isa->rotary->turn(&p.rows);
  }
}

static twite_status compute(const tw_step *step, twite_error *error) {
  (void)error;
  tw_share_range(step, tw_count(&((const plan *)step->state)->outer.shape),
                 tw_elements(step->output) / 4, turn_range);
  return TWITE_OK;
}

const tw_kernel tw_kernel_rotary = {.name = "rotary",
                                    .state_size = sizeof(plan),
                                    .accepts = accepts,
                                    .resize = resize,
                                    .compute = compute};
