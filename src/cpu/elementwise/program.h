// A pointwise node as a program: a few loops, which run in turn over blocks that stay in the first
// cache. Common nodes are one loop. The others widen their operands to a type that has loops, and
// narrow the result.
#pragma once

#include "cpu/elementwise/loops.h"
#include "cpu/kernel.h"

enum { TW_MAX_STAGES = 16, TW_ROOMS = 5, TW_ROOM_BYTES = 2048 };

// Where a stage finds an operand: the node's own come first, and then the rooms for results.
enum { TW_FIRST_ROOM = TW_OPERANDS, TW_IMMEDIATE = TW_FIRST_ROOM + TW_ROOMS, TW_PLACES };

typedef struct tw_stage {
  tw_loop *loop;
  uint8_t in[TW_OPERANDS], out; // Places. The last stage writes the node's output instead.
  uint8_t immediate_size;       // Of its element, or 0 if the stage reads none.
  uint64_t immediate;           // Copies of one element.
  tw_constants constants;
} tw_stage;

typedef struct tw_program {
  tw_rows_fn *run;
  bool is_direct; // It is one loop of one operand, which takes any count.
  uint8_t operands, sizes[TW_OPERANDS], out_size;
  uint8_t narrowest, widest; // The bytes of the elements that it has anywhere.
  size_t cost;               // About the cycles for 16 elements.
  size_t stage_count;
  const tw_stage *stages;
} tw_program;

struct tw_program_routines {
  tw_rows_fn *run; // For any program.
};
