// Writes the source file and its header. Names from the model appear only in comments and strings.
#include "generator.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

static void print_operand(cg *g, cg_text *to, const cg_step *step, const cg_operand *operand) {
  const cg_buffer *buffer = operand->buffer;
  const size_t rows = tw_max(operand->rows, 1);
  cg_print(g, to, "    %s.%s = {%zu, %zu, %zu, %s},\n", step->prefix, operand->field,
           buffer ? buffer->offset : 0, buffer && buffer->ring_rows ? buffer->ring_rows : rows,
           operand->bytes / rows, buffer ? "NULL" : operand->constant);
}

static void print_layer(cg *g, cg_text *to, size_t index) {
  const cg_step *step = g->steps[index];
  const tw_node *node = step->node;
  if (node) cg_print(g, to, "// %s", node->op->name);
  if (node && node->out_count)
    cg_print(g, to, " to %s %s", tw_shape_text(&node->out[0]->shape).text,
             cg_quoted(g, node->out[0]->name));
  cg_print(g, to, "%sstatic const %s layer%zu = {\n", node ? "\n" : "", step->type, index);
  for (size_t i = 0; i < step->operand_count; i++) print_operand(g, to, step, &step->operands[i]);
  if (step->scratch.bytes)
    cg_print(g, to, "    %s.scratch = %zu,\n", step->prefix, step->scratch.offset);
  cg_print(g, to, "%s};\n\n", step->fields.bytes);
}

static void print_band(cg *g, cg_text *to, const cg_band *band) {
  const cg_step *step = g->steps[band->first];
  if (band->first < band->last) {
    cg_print(g, to, "  for (int32_t turn = %d; turn < %d; turn++) {\n", (int)band->first_turn,
             (int)band->turns_end);
    for (size_t s = band->first; s <= band->last; s++)
      cg_print(g, to, "    %s(&layer%zu, arena, mc_band(turn, %d, %d, %zu));\n",
               g->steps[s]->kernel, s, (int)g->steps[s]->rate, (int)g->steps[s]->lead,
               g->steps[s]->rows);
    cg_print(g, to, "  }\n");
  } else if (step->rows) {
    cg_print(g, to, "  %s(&layer%zu, arena, (mc_rows){0, %zu});\n", step->kernel, band->first,
             step->rows);
  } else if (step->may_fail) {
    cg_print(g, to, "  if (!%s(&layer%zu, arena)) return 1;\n", step->kernel, band->first);
  } else {
    cg_print(g, to, "  %s(&layer%zu, arena);\n", step->kernel, band->first);
  }
}

static void print_reset(cg *g, cg_text *to, const cg_variable *variable) {
  const size_t bytes = variable->buffer.bytes;
  if (!bytes) return;
  tw_tensor start = *variable->start;
  if (!tw_is_constant(&start)) {
    start.data = CG_NEW(g, char, bytes);
    tw_fill_zeros(&start);
  }
  const unsigned char *values = start.data;
  const bool is_even = !memcmp(values, values + 1, bytes - 1);
  cg_print(g, to, "  %s((uint8_t *)arena + %zu, %s, %zu);\n", is_even ? "memset" : "memcpy",
           variable->buffer.offset,
           is_even ? cg_format(g, "%d", *values)
                   : cg_array(g, "state", start.type, values, tw_elements(&start)),
           bytes);
}

static void print_ends(cg *g, cg_text *to, tw_tensor *const *ends, size_t count) {
  cg_print(g, to, "  (void)arena;\n  switch (index) {\n");
  for (size_t i = 0; i < count; i++)
    cg_print(g, to, "  case %zu: return (uint8_t *)arena + %zu;\n", i,
             cg_buffer_of(g, ends[i])->offset);
  cg_print(g, to, "  default: return NULL;\n  }\n}\n");
}

static void print_prototypes(cg *g, cg_text *to) {
  cg_print(
      g, to,
      "// Before the first run, and to clear the state.\nvoid %s_reset(void *arena);\n"
      "// Where to write an input, or null past the last. A run may overwrite the inputs.\n"
      "void *%s_input(void *arena, int index);\n"
      "// 0 for success; 1 if an index in the data is out of range.\nint %s_run(void *arena);\n"
      "// Where an output lies until the next input is written, or null past the last.\n"
      "const void *%s_output(void *arena, int index);\n",
      g->stem, g->stem, g->stem, g->stem);
}

const char *cg_emit_source(cg *g) {
  cg_text code = {0}, file = {0};
  for (size_t s = 0; s < g->step_count; s++) print_layer(g, &code, s);
  print_prototypes(g, &code);
  cg_print(g, &code, "\nvoid %s_reset(void *arena) {\n  (void)arena;\n", g->stem);
  for (size_t i = 0; i < g->variable_count; i++) print_reset(g, &code, &g->variables[i]);
  cg_print(g, &code, "}\n\nvoid *%s_input(void *arena, int index) {\n", g->stem);
  print_ends(g, &code, g->graph->inputs, g->graph->input_count);
  cg_print(g, &code, "\nconst void *%s_output(void *arena, int index) {\n", g->stem);
  print_ends(g, &code, g->graph->outputs, g->graph->output_count);
  cg_print(g, &code, "\nint %s_run(void *arena) {\n%s", g->stem,
           g->step_count ? "" : "  (void)arena;\n");
  for (size_t b = 0; b < g->band_count; b++) print_band(g, &code, &g->bands[b]);
  cg_print(g, &code, "  return 0;\n}\n");

  cg_print(
      g, &file,
      "// A model as C99, written by `twite convert` " TWITE_VERSION ". Its header describes it.\n"
      "%s#include <stdbool.h>\n#include <stddef.h>\n#include <stdint.h>\n#include <string.h>\n\n"
      "// Some helpers serve only one kind of processor.\n"
      "#pragma GCC diagnostic ignored \"-Wunused-function\"\n\n// ---- Kernels\n\n",
      g->has_floats ? "#include <math.h>\n" : "");
  cg_print_library(g, &file, cg_format(g, "%s%s", g->arrays.size ? "MC_ALIGNED " : "", code.bytes));
  cg_print(g, &file, "// ---- Constants\n\n%s\n// ---- The model\n\n%s",
           g->arrays.size ? g->arrays.bytes : "", code.bytes);
  return file.bytes;
}

static void describe_end(cg *g, cg_text *to, const char *prefix, const tw_tensor *end,
                         const char *name) {
  cg_print(g, to, "\n// %s\ntypedef %s%s %s_TYPE;\n", cg_quoted(g, name),
           end->type == TWITE_F32 ? "float" : twite_type_name(end->type),
           end->type == TWITE_F32 ? "" : "_t", prefix);
  cg_print(g, to, "#define %s_RANK %d\n#define %s_SHAPE {%s", prefix, end->shape.rank, prefix,
           end->shape.rank ? "" : "1");
  for (int axis = 0; axis < end->shape.rank; axis++)
    cg_print(g, to, "%s%" PRId64, axis ? ", " : "", end->shape.dims[axis]);
  cg_print(g, to, "}\n#define %s_COUNT %zu\n#define %s_BYTES %zu\n", prefix, tw_elements(end),
           prefix, tw_bytes(end));
  if (tw_is_quantized(end))
    cg_print(g, to, "#define %s_SCALE %s\n#define %s_ZERO_POINT (%" PRId32 ")\n", prefix,
             cg_float(g, tw_scale(end)), prefix, tw_zero_point(end));
}

const char *cg_emit_header(cg *g) {
  const tw_graph *graph = g->graph;
  char *upper = CG_NEW(g, char, strlen(g->stem));
  for (size_t i = 0; g->stem[i]; i++) upper[i] = (char)toupper((unsigned char)g->stem[i]);
  cg_text file = {0};
  cg_print(g, &file,
           "// A model as C99, written by `twite convert` " TWITE_VERSION ".\n"
           "// A quantised value stands for SCALE * (value - ZERO_POINT).\n"
           "#ifndef TWITE_MODEL_%s_H\n#define TWITE_MODEL_%s_H\n\n#include <stdint.h>\n\n"
           "// All the RAM but the stack. The arena must be aligned to 16 bytes.\n"
           "#define %s_ARENA_BYTES %zu\n"
           "// So many bytes at its start must last from run to run. Others may use the rest.\n"
           "#define %s_STATE_BYTES %zu\n#define %s_INPUTS %zu\n#define %s_OUTPUTS %zu\n",
           g->stem, g->stem, upper, g->arena_bytes, upper, g->state_bytes, upper,
           graph->input_count, upper, graph->output_count);
  for (size_t i = 0; i < graph->input_count; i++)
    describe_end(g, &file, cg_format(g, "%s_INPUT_%zu", upper, i), graph->inputs[i],
                 g->ends[i].name);
  for (size_t i = 0; i < graph->output_count; i++)
    describe_end(g, &file, cg_format(g, "%s_OUTPUT_%zu", upper, i), graph->outputs[i],
                 g->ends[graph->input_count + i].name);
  cg_print(g, &file, "\n#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n");
  print_prototypes(g, &file);
  cg_print(g, &file, "\n#ifdef __cplusplus\n}\n#endif\n#endif\n");
  return file.bytes;
}
