// Gather, GatherND and GatherElements.
#include "ops/move/gather.h"

#include "cpu/index/places.h"
#include "cpu/move/copy.h"
#include "ops/move/elements.h"

#include <stdatomic.h>
#include <string.h>

typedef struct gather_state {
  tw_places places;
  // A Gather reads the same `picks` places of each of a batch's `blocks`. The others have one.
  size_t picks, blocks, block_size; // The size is in elements.
  size_t chunks;                    // Of a block's picks.
  size_t chunk;
  size_t pace; // How many elements the reading moves on for each place, if the places form rows.
  tw_even_places even;
  atomic_bool has_failed;
} gather_state;

static bool dequantizes(const tw_node *node) { return node->in[0]->type != node->out[0]->type; }

static bool gather_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  if (node->op != &tw_op_gather && node->op != &tw_op_gather_nd &&
      node->op != &tw_op_gather_elements)
    return false;
  return dequantizes(node) ? node->out[0]->type == TWITE_F32 &&
                                 tw_type_in(node->in[0]->type, TW_BYTES | TW_TYPE(I4))
                           : tw_type_in(node->out[0]->type, TW_MOVABLE);
}

static bool gather_resize(tw_step *step) {
  enum { CHUNK_ELEMENTS = 16 << 10 }; // So that a few long rows can be shared too.
  gather_state *s = step->state;
  *s = (gather_state){.places = tw_places_of(&step->node), .blocks = 1};
  s->picks = s->places.count;
  if (step->node.op == &tw_op_gather) {
    const tw_gather_loops loops = tw_gather_loops_of(&step->node);
    s->picks = loops.picks;
    s->blocks = loops.blocks;
    s->block_size = loops.length * loops.width;
    if (loops.blocks == 1) s->picks = s->places.count;
  }
  if (s->places.grid.rank > 1) s->pace = tw_elements(step->node.in[0]) / s->places.count;
  s->chunk = tw_min(TW_PLACES_CHUNK, tw_div_up(CHUNK_ELEMENTS, s->places.width));
  s->chunks = tw_div_up(s->picks, s->chunk);
  if (s->blocks == 1 && !dequantizes(&step->node) && step->node.op == &tw_op_gather_nd)
    s->even = tw_find_even_places(step, &s->places);
  return true;
}

// The same places of `blocks.count` blocks.
typedef struct batch {
  const uint32_t *offsets;
  size_t count, size, run; // The bytes of an element and of a place.
  tw_copy_axis blocks;
  // What is likely to be read next, and is fetched meanwhile. These may lie past their tensors.
  uintptr_t next_table, next_indices;
  size_t index_size;
} batch;

enum { GROUP = 8 }; // Of single elements, which are stored together.

static inline void prefetch(uintptr_t address, size_t offset) {
  __builtin_prefetch((const void *)(address + offset)); // NOLINT(performance-no-int-to-ptr)
}

static inline __attribute__((always_inline)) void pick_runs(char *to, const char *from, batch b,
                                                            size_t size, size_t run) {
  for (ptrdiff_t block = 0; block < b.blocks.count; block++) {
    char *line = to + block * b.blocks.to;
    const char *source = from + block * b.blocks.from;
    size_t i = 0;
    for (; run == size && i + GROUP <= b.count; i += GROUP) {
      prefetch(b.next_table, (size_t)(block * b.blocks.from) + i * size);
      prefetch(b.next_indices, i * b.index_size);
      unsigned char group[GROUP * sizeof(uint64_t)];
#pragma GCC unroll 8
      for (size_t k = 0; k < GROUP; k++)
        memcpy(group + k * size, source + b.offsets[i + k] * size, size);
      memcpy(line + i * size, group, GROUP * size);
    }
    for (; i < b.count; i++) tw_copy_bytes(line + i * run, source + b.offsets[i] * size, run);
  }
}

// The start of a long run is asked for early, as the processor cannot foresee it.
static void pick_long_runs(char *to, const char *from, batch b) {
  enum { AHEAD = 2, LINES = 4 };
  for (ptrdiff_t block = 0; block < b.blocks.count; block++) {
    char *line = to + block * b.blocks.to;
    const char *source = from + block * b.blocks.from;
    for (size_t i = 0; i < b.count; i++) {
      for (size_t k = 0; k < LINES && i + AHEAD < b.count; k++)
        __builtin_prefetch(source + b.offsets[i + AHEAD] * b.size + k * TW_LINE_BYTES);
      memcpy(line + i * b.run, source + b.offsets[i] * b.size, b.run);
    }
  }
}

static void pick(char *to, const char *from, batch b) {
  switch (b.run == b.size ? b.size : 0) {
  case 1: pick_runs(to, from, b, 1, 1); break;
  case 2: pick_runs(to, from, b, 2, 2); break;
  case 4: pick_runs(to, from, b, 4, 4); break;
  case 8: pick_runs(to, from, b, 8, 8); break;
  default:
    if (b.run >= 256)
      pick_long_runs(to, from, b);
    else
      pick_runs(to, from, b, b.size, b.run);
  }
}

// Goes in runs of elements that share a scale.
static void dequantize_place(const tw_tensor *table, size_t at, size_t width, float *restrict to) {
  const tw_quant *quant = &table->quant;
  const size_t shared = quant->block       ? quant->block
                        : quant->count > 1 ? tw_count_after(&table->shape, quant->axis)
                                           : SIZE_MAX;
  const uint8_t *stored = table->data;
  const int32_t sign = table->type == TWITE_I8 ? 128 : table->type == TWITE_I4 ? 8 : 0;
  for (const size_t end = at + width; at < end;) {
    const size_t which = tw_quant_index(table, at),
                 stop = at + tw_min(end - at, shared - at % shared);
    const int32_t zero = quant->zero_points[which] + sign;
    const float scale = quant->scales[which];
    if (table->type == TWITE_I4)
      for (; at < stop; at++)
        *to++ = (float)(((stored[at / 2] >> at % 2 * 4 & 15) ^ sign) - zero) * scale;
    for (; at + 16 <= stop; at += 16, to += 16) // A fixed length compiles to vectors.
      for (size_t i = 0; i < 16; i++) to[i] = (float)((stored[at + i] ^ sign) - zero) * scale;
    for (; at < stop; at++) *to++ = (float)((stored[at] ^ sign) - zero) * scale;
  }
}

// An item is a chunk of a block's picks. Blocks that have only one go together.
static void gather_range(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  gather_state *s = step->state;
  const tw_tensor *table = step->node.in[0], *out = step->node.out[0];
  const size_t size = tw_type_size(out->type), width = s->places.width, run = width * size;
  const size_t index_size = s->places.depth * tw_type_size(step->node.in[1]->type);
  uint32_t offsets[TW_PLACES_ROOM];
  for (size_t item = first, blocks; item < end; item += blocks) {
    const size_t line = item ? item / s->chunks : 0, start = (item - line * s->chunks) * s->chunk;
    const size_t group = line ? line / s->blocks : 0, block = line - group * s->blocks;
    const size_t count = tw_min(s->chunk, s->picks - start), place = group * s->picks + start;
    blocks =
        s->chunks == 1 && !dequantizes(&step->node) ? tw_min(end - item, s->blocks - block) : 1;
    if (tw_locate(step, &s->places, place, count, offsets, NULL)) {
      atomic_store_explicit(&s->has_failed, true, memory_order_relaxed);
      return;
    }
    char *to = (char *)out->data + (line * s->picks + start) * run;
    if (dequantizes(&step->node))
      for (size_t i = 0; i < count; i++)
        dequantize_place(table, block * s->block_size + offsets[i], width, (float *)to + i * width);
    else
      pick(to, (const char *)table->data + block * s->block_size * size,
           (batch){.offsets = offsets,
                   .index_size = index_size,
                   .next_table =
                       (uintptr_t)table->data +
                       (s->blocks > 1 ? (block + 1) * s->block_size : (place + count) * s->pace) *
                           size,
                   .next_indices = (uintptr_t)step->node.in[1]->data + (place + count) * index_size,
                   .count = count,
                   .size = size,
                   .run = run,
                   .blocks = {(ptrdiff_t)blocks, (ptrdiff_t)(s->block_size * size),
                              (ptrdiff_t)(s->picks * run)}});
  }
}

static twite_status gather_compute(const tw_step *step, twite_error *error) {
  gather_state *s = step->state;
  const tw_tensor *out = step->node.out[0];
  if (s->even.count) {
    const size_t size = tw_type_size(out->type), run = s->even.length * size;
    tw_copy_rows(
        out->data, (const char *)step->node.in[0]->data + s->even.first * size,
        (tw_copy_axis){(ptrdiff_t)s->even.count, (ptrdiff_t)(s->even.pitch * size), (ptrdiff_t)run},
        run);
    return TWITE_OK;
  }
  const size_t batches = s->picks == s->places.count ? 1 : s->places.count / s->picks;
  atomic_store_explicit(&s->has_failed, false, memory_order_relaxed);
  tw_share_range(step, batches * s->blocks * s->chunks,
                 (uint64_t)s->places.count * s->blocks * (2 + s->places.width / 8), gather_range);
  // The reference says which index is out of range.
  return atomic_load_explicit(&s->has_failed, memory_order_relaxed)
             ? step->node.op->reference(&step->node, error)
             : TWITE_OK;
}

const tw_kernel tw_kernel_gather = {.name = "gather",
                                    .state_size = sizeof(gather_state),
                                    .accepts = gather_accepts,
                                    .resize = gather_resize,
                                    .compute = gather_compute};
