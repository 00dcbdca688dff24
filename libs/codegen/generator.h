// What the generator's files share. A model goes through them in this order:
//
//   flatten.c     one graph with fixed shapes: constants folded, loops unrolled
//   prune.c       without the channels that cannot affect a result
//   lower*.c      steps, which are calls of the kernels in kernels/, and their constants
//   bands.c       which steps run together, a few rows at a time
//   place.c       where each buffer lies in the arena
//   emit.c        the text, with what it needs of library.c
#pragma once

#include "ops/fixed_point.h"
#include "ops/move/move.h"
#include "ops/spatial/window.h"

#include <setjmp.h>

enum { CG_ALIGNMENT = 16, CG_MAX_OPERANDS = 4 };
enum { CG_MOST_BYTES = 1 << 28 }; // Of a tensor, the arena and the constants: offsets have 32 bits.

typedef struct cg_text {
  char *bytes;
  size_t size, room;
} cg_text;

// The memory of a tensor and its views, of a variable, or of a step's scratch.
typedef struct cg_buffer {
  size_t bytes;       // Of the whole tensor.
  size_t first, last; // The steps that use it.
  bool is_used, is_input, is_output, is_state;
  size_t ring_rows, ring_bytes; // If it passes through a band, the part that is held at once.
  size_t offset;
} cg_buffer;

// A member of a step's struct that says where a tensor lies.
typedef struct cg_operand {
  const char *field;
  cg_buffer *buffer;    // Or else:
  const char *constant; // the name of an array.
  size_t bytes;
  size_t rows; // How many the step cuts it into. If 0, each of the step's rows may use all of it.
  bool is_written;
} cg_operand;

typedef struct cg_step {
  const tw_node *node;
  const char *type, *kernel;
  const char *prefix; // Of the members, if they lie in an inner struct.
  cg_text fields;
  cg_operand operands[CG_MAX_OPERANDS];
  size_t operand_count;
  cg_buffer scratch;
  bool may_fail;

  // If not 0, its kernel can compute any range of so many rows, and `window` says what each reads.
  size_t rows;
  tw_span window;
  bool reads_first; // It reads each pixel before it writes the one in its place, and never again.
  // In a band it computes `rate` rows in each turn, and has done `lead` when turn 0 begins.
  int64_t rate, lead;
} cg_step;

// Steps that run together. One step alone does all its rows in one turn.
typedef struct cg_band {
  size_t first, last;
  int64_t first_turn, turns_end;
  size_t bytes; // About how much of the arena it needs.
} cg_band;

// An output may overlap an input that is read for the last time, if it starts this much lower.
typedef struct cg_overlap {
  cg_buffer *in, *out;
  size_t lead;
} cg_overlap;

typedef struct cg_variable {
  const tw_tensor *start; // Its first value, or with no data a description of zeros.
  cg_buffer buffer;
} cg_variable;

typedef struct cg_constant {
  const char *name;
  twite_type type;
  const void *data;
  size_t bytes;
} cg_constant;

typedef struct cg_refusal {
  const char *text;
  size_t nodes;
} cg_refusal;

typedef struct cg {
  // A failure sets the error and jumps here. All memory is the module's, so nothing leaks.
  jmp_buf failed;
  twite_error *error;
  tw_heap heap;
  tw_module module;
  const char *stem;

  tw_graph *graph;
  const tw_tensor *ends; // The inputs and then the outputs, under the names that the API shows.
  cg_variable *variables;
  cg_buffer **buffer_of; // By tensor.
  cg_buffer **buffers;
  cg_step **steps;
  cg_band *bands;
  cg_overlap *overlaps;
  cg_constant *constants;
  cg_refusal *refusals;
  size_t variable_count, buffer_count, step_count, band_count, overlap_count, constant_count;
  size_t refusal_count, constant_bytes, arena_bytes, state_bytes;
  cg_text arrays;
  bool has_floats;
} cg;

// ---- support.c

_Noreturn TW_PRINTF(3, 4) void cg_fail(cg *g, twite_status status, const char *format, ...);
void cg_try(cg *g, twite_status status);
__attribute__((returns_nonnull)) void *cg_need(cg *g, void *memory);
#define CG_NEW(g, type, count)                                                                     \
  ((type *)cg_need(g, tw_region_array(&(g)->module.region, (size_t)(count) + 1, sizeof(type))))
#define CG_APPEND(g, type, list, count, ...)                                                       \
  ((list) = (type *)cg_need(g, tw_region_grow(&(g)->module.region, list, count, sizeof(type))),    \
   (list)[(count)++] = (__VA_ARGS__))
TW_PRINTF(3, 4) void cg_print(cg *g, cg_text *text, const char *format, ...);
TW_PRINTF(2, 3) const char *cg_format(cg *g, const char *format, ...);
const char *cg_quoted(cg *g, const char *name); // Safe in a comment, and as a string literal.
const char *cg_float(cg *g, float value);
// Notes that the node cannot be written, and goes on. The reason may be null.
void cg_refuse(cg *g, const tw_node *node, const char *reason);
// Defines a constant array, or finds an equal one, and gives its name. It keeps `data`.
const char *cg_array(cg *g, const char *label, twite_type type, const void *data, size_t count);

// ---- flatten.c, prune.c

void cg_flatten(cg *g, const tw_graph *graph);
void cg_prune_channels(cg *g);

// ---- lower.c

bool cg_knows(const tw_op *op);
void cg_lower(cg *g);
const char *cg_type(twite_type type); // As an mc_type, or null.
cg_buffer *cg_buffer_of(cg *g, const tw_tensor *tensor);
cg_operand cg_tensor(cg *g, const tw_tensor *tensor);
cg_operand cg_temporary(cg *g, size_t bytes);
cg_step *cg_add_step(cg *g, const tw_node *node, const char *type, const char *kernel);
void cg_reads(cg *g, cg_step *step, const char *field, cg_operand operand, size_t rows);
void cg_writes(cg *g, cg_step *step, const char *field, cg_operand operand, size_t rows);
// Adds a line of members, such as ".count = 4", to the step's struct.
TW_PRINTF(3, 4) void cg_set(cg *g, cg_step *step, const char *format, ...);
size_t cg_rows_of(const tw_shape *shape); // An image's, or a line's pixels; 1 for anything else.
// Makes the step go by the rows of an image that this window slides over, and sets `y` and `x`.
void cg_slide(cg *g, cg_step *step, tw_span y, tw_span x);
// Values of the kernels' structs.
const char *cg_factor(cg *g, tw_factor factor);
const char *cg_result(cg *g, const tw_tensor *tensor, tw_range clamp);
const char *cg_loops(cg *g, const tw_move_axis *axes, int rank);
int cg_merge_axes(tw_move_axis *axes, int rank); // Gives the new rank, which is at least 1.

// Each gives null, or why it cannot.
typedef const char *cg_lowering(cg *g, const tw_node *node);
cg_lowering cg_lower_product, cg_lower_pool, cg_lower_reduction, cg_lower_softmax, cg_lower_extreme;
cg_lowering cg_lower_norm, cg_lower_resize;
cg_lowering cg_lower_unary, cg_lower_conversion, cg_lower_binary, cg_lower_recurrent;
cg_lowering cg_lower_mover, cg_lower_parts, cg_lower_pad, cg_lower_gather, cg_lower_variable;
bool cg_knows_pointwise(const tw_op *op, size_t inputs);
void cg_go_in_step(cg_step *step, size_t rows); // Each row reads only the row in its place.
void cg_look_up(cg *g, const tw_node *node, cg_operand in, cg_operand out, size_t rows,
                const uint8_t *table);
// Copies a tensor or, if that is null, fills with the real zeros of `like`.
void cg_copy_or_clear(cg *g, const tw_node *node, const tw_tensor *from, const tw_tensor *like);

// ---- bands.c, place.c, library.c, emit.c

void cg_choose_bands(cg *g);
void cg_place(cg *g);
// Appends the paragraphs of the kernels that `code` needs.
void cg_print_library(cg *g, cg_text *to, const char *code);
const char *cg_emit_source(cg *g);
const char *cg_emit_header(cg *g);
