// Concat and Split.
#include "ops/move/concat.h"

#include "cpu/move/copy.h"

#include <string.h>

typedef struct layout {
  size_t rows, stride; // Of the whole, with the stride in bytes.
  size_t unit;         // The bytes of a row for each index along the axis.
  int axis;            // Negative if the parts lack it.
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
  if (rows == 1 && !step->prepared)
    step->alias.kind = node->op == &tw_op_concat ? TW_ALIAS_JOIN : TW_ALIAS_VIEW;
  return true;
}

static void convert_rows(unsigned char *to, const unsigned char *from, layout whole, size_t width,
                         const unsigned char *values) {
  for (size_t row = 0; row < whole.rows; row++)
    for (size_t i = 0; i < width; i++) to[row * whole.stride + i] = values[from[row * width + i]];
}

static twite_status concat_compute(const tw_step *step, twite_error *error) {
  (void)error;
  const tw_node *node = &step->node;
  const layout whole = *(const layout *)step->state;
  const unsigned char *const *tables = step->prepared;
  const bool joins = node->op == &tw_op_concat;
  const ptrdiff_t rows = (ptrdiff_t)whole.rows, stride = (ptrdiff_t)whole.stride;
  unsigned char *place = (joins ? node->out[0] : node->in[0])->data;
  for (size_t i = 0; i < (joins ? node->in_count : node->out_count); i++) {
    const tw_tensor *part = joins ? node->in[i] : node->out[i];
    const size_t width =
        whole.axis < 0 ? whole.unit : whole.unit * (size_t)part->shape.dims[whole.axis];
    const bool moves = width && part->data != place; // A part may already lie in its place.
    if (tables && tables[i])
      convert_rows(place, part->data, whole, width, tables[i]);
    else if (moves && rows == 1)
      memcpy(joins ? place : part->data, joins ? part->data : place, width);
    else if (moves && joins)
      tw_copy_rows(place, part->data, (tw_copy_axis){rows, (ptrdiff_t)width, stride}, width);
    else if (moves)
      tw_copy_rows(part->data, place, (tw_copy_axis){rows, stride, (ptrdiff_t)width}, width);
    place += width;
  }
  return TWITE_OK;
}

const tw_kernel tw_kernel_concat = {.name = "concat",
                                    .state_size = sizeof(layout),
                                    .accepts = concat_accepts,
                                    .prepare = concat_prepare,
                                    .resize = concat_resize,
                                    .compute = concat_compute};
