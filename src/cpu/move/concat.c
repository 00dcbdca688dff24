// Concat and Split.
#include "ops/move/concat.h"

#include "cpu/move/copy.h"

#include <string.h>

typedef struct layout {
  size_t rows, stride; // Of the whole, with the stride in bytes.
  size_t unit;         // The bytes of a row for each index along the axis.
  // Set if the parts are a few lines, each of one element in a row.
  const tw_plane_routines *lines;
  int axis; // Negative if the parts lack it.
} layout;

typedef unsigned char table[256];

static bool concat_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return node->op == &tw_op_concat || node->op == &tw_op_split;
}

// A table for each input that is rescaled and null for the others; or null if there is none.
static twite_status concat_prepare(const tw_node *node, const tw_preparation *context,
                                   const void **prepared) {
  unsigned char **tables = NULL;
  for (size_t i = 0; node->op == &tw_op_concat && i < node->in_count; i++) {
    if (!tw_concat_rescales(node, i)) continue;
    if (!tables) tables = TW_NEW(context->region, unsigned char *, node->in_count);
    if (tables) tables[i] = tw_region_block(context->region, sizeof(table));
    if (!tables || !tables[i]) return tw_no_memory(context->error);
    tw_concat_table(node, i, tables[i]);
  }
  *prepared = tables;
  return TWITE_OK;
}

static bool joins(const tw_node *node) { return node->op == &tw_op_concat; }
static size_t part_count(const tw_node *node) {
  return joins(node) ? node->in_count : node->out_count;
}
static const tw_tensor *part_at(const tw_node *node, size_t index) {
  return (joins(node) ? node->in : node->out)[index];
}
static size_t width_of(const layout *whole, const tw_tensor *part) {
  return whole->axis < 0 ? whole->unit : whole->unit * (size_t)part->shape.dims[whole->axis];
}

static const tw_plane_routines *line_routines(const tw_step *step) {
  const layout *whole = step->state;
  const size_t count = part_count(&step->node);
  if (count < 2 || count > TW_MOST_LINES || step->prepared) return NULL;
  for (size_t i = 0; i < count; i++)
    if (width_of(whole, part_at(&step->node, i)) * count != whole->stride) return NULL;
  return tw_planes_of(step->isa, whole->stride / count);
}

static bool concat_resize(tw_step *step) {
  const tw_node *node = &step->node;
  const size_t rows = tw_concat_rows(node);
  const tw_tensor *whole = node->op == &tw_op_concat ? node->out[0] : node->in[0];
  const tw_concat_attrs *attrs = node->attrs;
  const int axis = attrs->axis < 0 ? attrs->axis + whole->shape.rank : attrs->axis;
  const size_t unit = tw_count_after(&whole->shape, axis) * tw_type_size(whole->type);
  *(layout *)step->state = (layout){.rows = rows,
                                    .stride = tw_bytes(whole) / rows,
                                    .unit = unit,
                                    .axis = attrs->new_axis ? -1 : axis};
  ((layout *)step->state)->lines = line_routines(step);
  if (rows == 1 && !step->prepared)
    step->alias.kind = node->op == &tw_op_concat ? TW_ALIAS_JOIN : TW_ALIAS_VIEW;
  return true;
}

static void convert_rows(unsigned char *to, const unsigned char *from, tw_copy_axis rows,
                         const unsigned char *values) {
  for (ptrdiff_t row = 0; row < rows.count; row++)
    for (ptrdiff_t i = 0; i < rows.from; i++)
      to[row * rows.to + i] = values[from[row * rows.from + i]];
}

static void copy_parts(const tw_step *step, size_t first, size_t count) {
  const tw_node *node = &step->node;
  const layout *whole = step->state;
  const unsigned char *const *tables = step->prepared;
  unsigned char *place = (joins(node) ? node->out[0] : node->in[0])->data;
  place += first * whole->stride;
  for (size_t i = 0; i < part_count(node); i++) {
    const size_t width = width_of(whole, part_at(node, i));
    if (width == 0) continue;
    unsigned char *own = (unsigned char *)part_at(node, i)->data + first * width;
    unsigned char *to = joins(node) ? place : own, *from = joins(node) ? own : place;
    const tw_copy_axis rows = {(ptrdiff_t)count, (ptrdiff_t)(joins(node) ? width : whole->stride),
                               (ptrdiff_t)(joins(node) ? whole->stride : width)};
    if (tables && tables[i])
      convert_rows(to, from, rows, tables[i]);
    else if (whole->rows > 1)
      tw_copy_plane(step->isa, to, from, (tw_copy_axis){1}, rows, width);
    else if (to != from) // A part may already lie in its place.
      tw_copy_in_parallel(step->pool, to, from, width);
    place += width;
  }
}

static void copy_lines(const tw_step *step, size_t first, size_t count) {
  const tw_node *node = &step->node;
  const layout *whole = step->state;
  const size_t parts = part_count(node);
  char *lines[TW_MOST_LINES], *all = (joins(node) ? node->out[0] : node->in[0])->data;
  for (size_t i = 0; i < parts; i++)
    lines[i] = (char *)part_at(node, i)->data + first * (whole->stride / parts);
  if (joins(node))
    whole->lines->interleave(all + first * whole->stride, (const char *const *)lines, parts, count);
  else
    whole->lines->separate(lines, all + first * whole->stride, parts, count);
}

// Each part goes through a chunk of the whole's rows while that is in the cache.
static void copy_range(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  const layout *whole = step->state;
  if (whole->lines && end - first >= TW_LINE_BYTES) {
    copy_lines(step, first, end - first);
    return;
  }
  const size_t chunk = tw_max(step->cpu->l1_bytes / 2 / whole->stride, 8);
  for (; first < end; first += chunk) copy_parts(step, first, tw_min(chunk, end - first));
}

static twite_status concat_compute(const tw_step *step, twite_error *error) {
  (void)error;
  const layout *whole = step->state;
  if (whole->rows == 1)
    copy_parts(step, 0, 1);
  else
    tw_share_range(step, whole->rows, whole->rows * (part_count(&step->node) + whole->stride / 32),
                   copy_range);
  return TWITE_OK;
}

const tw_kernel tw_kernel_concat = {.name = "concat",
                                    .state_size = sizeof(layout),
                                    .accepts = concat_accepts,
                                    .prepare = concat_prepare,
                                    .resize = concat_resize,
                                    .compute = concat_compute};
