// Putting a program together from values, each of which is an operand, a number, or what a stage
// gives. The program's result is that of its last stage.
#pragma once

#include "cpu/elementwise/program.h"

typedef struct tw_value {
  twite_type type;
  int source; // An operand, TW_OPERANDS plus a stage's number, or TW_NUMBER.
  uint64_t bits;
} tw_value;
enum { TW_NUMBER = -1 };

typedef struct tw_assembly {
  const tw_node *node;
  const tw_isa *isa;
  tw_region *region; // Null if the program is only being tried.
  bool has_failed;   // There is no such program, or no memory for it.
  tw_rows_fn *run;   // If it has a routine of its own, which reads the one stage's constants.
  bool is_direct;
  size_t cost, stage_count;
  tw_stage stages[TW_MAX_STAGES];
  int sources[TW_MAX_STAGES][TW_OPERANDS];
  twite_type types[TW_MAX_STAGES];
} tw_assembly;

#define TW_NO_CONSTANTS ((tw_constants){.table = NULL})

// The types of the operands that the node's program reads, and how many it has. Besides a node's
// inputs, those may be the scales and zero points of a tensor that has several.
size_t tw_operand_types(const tw_node *node, twite_type types[TW_OPERANDS]);
const tw_tensor *tw_scaled_by_channel(const tw_node *node); // That tensor, or null.
tw_value tw_operand_value(const tw_assembly *a, int index);

// A stage takes at most one number, and at least one other value.
tw_value tw_whole_number(twite_type type, int64_t number);
tw_value tw_real_number(twite_type type, double number);
// The same bits as another type of their size.
static inline tw_value tw_as(tw_value x, twite_type type) {
  x.type = type;
  return x;
}

tw_value tw_give_up(tw_assembly *a);
// Memory for a stage's table; null if there is nothing to fill.
void *tw_new_table(tw_assembly *a, size_t bytes);
tw_value tw_add_stage(tw_assembly *a, tw_loop *loop, tw_constants constants, twite_type result,
                      const tw_value in[], size_t count);
#define TW_STAGE(a, loop, constants, result, ...)                                                  \
  tw_add_stage(a, loop, constants, result, (tw_value[]){__VA_ARGS__},                              \
               sizeof((tw_value[]){__VA_ARGS__}) / sizeof(tw_value))

// These take operands of one type that has the loop, and give that type.
tw_value tw_real_function(tw_assembly *a, tw_real_loop loop, tw_value x, float first, float second);
tw_value tw_real_arithmetic(tw_assembly *a, tw_real_loop loop, tw_value x, tw_value y);
tw_value tw_whole_arithmetic(tw_assembly *a, tw_whole_loop loop, tw_value x, tw_value y);
// Holds `x` between two numbers, with no stage for a bound that its type cannot pass.
tw_value tw_hold_whole(tw_assembly *a, tw_value x, int64_t low, int64_t high);

// For float32, float64 and integers. `op` is one of ops/elementwise/compare.h's comparisons.
tw_value tw_compare_values(tw_assembly *a, const tw_op *op, tw_value x, tw_value y);
tw_value tw_select_value(tw_assembly *a, tw_value condition, tw_value yes, tw_value no);
tw_value tw_cast_value(tw_assembly *a, tw_value x, twite_type type); // As tw_op_cast.
