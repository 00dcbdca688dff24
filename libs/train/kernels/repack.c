// The core has depthwise and Winograd kernels only for constant filters. These lend them a filter
// that changes: each run prepares it anew, in the step's scratch, as if it were a constant.
#include "train/kernels/operators.h"

#include "cpu/packed.h"
#include "ops/spatial/conv.h"

#include <string.h>

extern const tw_kernel tw_kernel_depthwise, tw_kernel_winograd;

enum { INNER_STATE_BYTES = 2048 };

typedef struct state {
  _Alignas(16) unsigned char inner[INNER_STATE_BYTES];
  size_t packed_at, packed_bytes; // In the scratch.
} state;

// A node whose filter and bias pass for constants. It points into itself.
typedef struct loan {
  tw_node node;
  tw_tensor *in[3], lent[3];
} loan;

// With `zeros`, those stand for the values.
static void lend(const tw_node *node, void *zeros, loan *to) {
  to->node = *node;
  to->node.in = to->in;
  to->in[TW_DATA] = node->in[TW_DATA];
  for (size_t i = TW_WEIGHTS; i <= TW_BIAS; i++) {
    to->in[i] = node->in[i] ? &to->lent[i] : NULL;
    if (!node->in[i]) continue;
    to->lent[i] = *node->in[i];
    to->lent[i].timing = TW_CONSTANT;
    to->lent[i].is_passing = true;
    if (zeros) to->lent[i].data = zeros;
  }
}

static bool accepts(const tw_kernel *inner, const tw_node *node, const tw_cpu *cpu) {
  if (node->op != &tw_op_conv || tw_product_is_fixed(node) || !tw_conv_has_filter(node) ||
      node->in[TW_DATA]->type != TWITE_F32 || node->in[TW_WEIGHTS]->type != TWITE_F32 ||
      ((const tw_conv_attrs *)node->attrs)->channels_first || inner->state_size > INNER_STATE_BYTES)
    return false;
  loan l;
  lend(node, NULL, &l);
  return inner->accepts(&l.node, cpu);
}

static bool accepts_depthwise(const tw_node *node, const tw_cpu *cpu) {
  return accepts(&tw_kernel_depthwise, node, cpu);
}

// Transforming a filter costs as much as its use on some tens of pixels.
static bool accepts_winograd(const tw_node *node, const tw_cpu *cpu) {
  enum { LEAST_PIXELS = 160 };
  return accepts(&tw_kernel_winograd, node, cpu) &&
         tw_count_before(&node->out[0]->shape, 3) >= LEAST_PIXELS;
}

static const tw_kernel *inner_of(const tw_step *step) {
  return step->kernel == &tr_kernel_depthwise ? &tw_kernel_depthwise : &tw_kernel_winograd;
}

// The kernel's `prepare` leaves the model's heap, for what does not go into the scratch.
static twite_status keep_heap(const tw_node *node, const tw_preparation *context,
                              const void **prepared) {
  (void)node;
  *prepared = context->region->heap;
  return TWITE_OK;
}

// Makes `inner` the step as the core's kernel would have it, with the filter packed in `region`.
static twite_status pack(const tw_step *step, const loan *l, tw_region *region, tw_step *inner,
                         twite_error *error) {
  *inner = *step;
  inner->node = l->node;
  inner->kernel = inner_of(step);
  inner->first = inner;
  inner->scratch_bytes = inner->thread_bytes = 0;
  tw_packed_table table = {.region.heap = region->heap};
  const tw_preparation context = {
      .cpu = step->cpu, .region = region, .error = error, .pool = step->pool, .packed = &table};
  const twite_status status = inner->kernel->prepare(&l->node, &context, &inner->prepared);
  tw_region_free(&table.region);
  tw_buffer_free(&table.scratch, region->heap);
  if (!status) (void)inner->kernel->resize(inner); // A kernel that packs cannot decline.
  return status;
}

// A trial on zeros tells how much memory the packed filter takes.
static bool resize(tw_step *step) {
  tw_heap *heap = (tw_heap *)step->prepared;
  tw_buffer zeros = {0};
  if (tw_buffer_reserve(&zeros, heap, tw_bytes(step->node.in[TW_WEIGHTS]), NULL)) return false;
  loan l;
  lend(&step->node, memset(zeros.bytes, 0, zeros.size), &l);
  tw_region region = {.heap = heap};
  tw_step inner;
  const size_t before = heap->used;
  const bool is_packed = pack(step, &l, &region, &inner, NULL) == TWITE_OK;
  state *s = step->state;
  s->packed_bytes = heap->used - before;
  tw_region_free(&region);
  tw_buffer_free(&zeros, heap);
  if (!is_packed) return false;
  step->scratch_bytes = tw_round_up(inner.scratch_bytes, TW_ALIGNMENT);
  step->thread_bytes = inner.thread_bytes;
  step->alias = inner.alias;
  s->packed_at = tw_lay_out(&step->scratch_bytes, s->packed_bytes, 1);
  return true;
}

static twite_status compute(const tw_step *step, twite_error *error) {
  const state *s = step->state;
  tw_region region = {.heap = (tw_heap *)step->prepared,
                      .next = (unsigned char *)step->node.scratch + s->packed_at,
                      .room = s->packed_bytes};
  loan l;
  lend(&step->node, NULL, &l);
  tw_step inner;
  twite_status status = pack(step, &l, &region, &inner, error);
  if (!status) status = inner.kernel->compute(&inner, error);
  tw_region_free(&region);
  return status;
}

#define SHARED                                                                                     \
  .state_size = sizeof(state), .prepare = keep_heap, .resize = resize, .compute = compute,         \
  .runs_pointwise = true
const tw_kernel tr_kernel_depthwise = {
    .name = "depthwise, packing", .accepts = accepts_depthwise, SHARED};
const tw_kernel tr_kernel_winograd = {
    .name = "winograd, packing", .accepts = accepts_winograd, SHARED};
