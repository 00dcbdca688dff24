// Subgraphs and resource variables.
#include "formats/tflite/scope.h"

#include "formats/wire/flexbuffer.h"
#include "ops/control/control.h"
#include "ops/move/reshape.h"
#include "ops/sequence/attention.h"

#include <string.h>

// The options of If and While both begin with their two subgraphs.
static twite_status build_call(tw_tflite_op *op) {
  tw_call_attrs attrs = {0};
  for (size_t i = 0; i < 2; i++) {
    tw_graph *graph;
    TW_TRY(tw_tflite_callee(op->scope->reader, tw_fb_i32(op->options, i, 0), &graph));
    attrs.graphs[i] = graph;
  }
  return tw_tflite_add(op, (tw_node){.attrs = &attrs});
}

static twite_status build_call_once(tw_tflite_op *op) {
  tw_tflite_reader *reader = op->scope->reader;
  tw_module *module = reader->module;
  const int32_t index = tw_fb_i32(op->options, 0, 0);
  tw_graph *graph;
  TW_TRY(tw_tflite_callee(reader, index, &graph));
  if (graph->input_count) return tw_fail(op->error, TWITE_INVALID, "its subgraph has inputs");
  if (reader->subgraphs[index].is_initializer) return TWITE_OK;
  reader->subgraphs[index].is_initializer = true;
  tw_graph **list = tw_region_grow(&module->region, module->initializers, module->initializer_count,
                                   sizeof(tw_graph *));
  if (!list) return tw_no_memory(op->error);
  module->initializers = list;
  list[module->initializer_count++] = graph;
  return TWITE_OK;
}

enum { COMPOSITE_NAME, DECOMPOSITION, COMPOSITE_ATTRIBUTES };

// The attention of LiteRT's language models, which its own kernels also take by this name. Its
// decomposition repeats the whole cache for each head, and reads the part that is still empty.
static bool is_known_attention(const tw_tflite_op *op, tw_attention_attrs *attrs) {
  const tw_fb_vector bytes = tw_fb_list(op->options, COMPOSITE_ATTRIBUTES, 1);
  tw_flex_map map;
  if (strcmp(tw_fb_text(op->options, COMPOSITE_NAME), "odml.scaled_dot_product_attention") != 0 ||
      op->in_count != TW_MASK + 1 || op->out_count != 1 || op->out[0]->type != TWITE_F32 ||
      !tw_flex_open(bytes.items, bytes.count, &map))
    return false;
  for (size_t i = 0; i < op->in_count; i++)
    if (!op->in[i] || op->in[i]->type != TWITE_F32 || op->in[i]->shape.rank != 4) return false;
  const double scale = tw_flex_number(&map, "scale", 0), cap = tw_flex_number(&map, "logit_cap", 0);
  if (!(scale > 1e-30 && scale < 1e30 && cap >= 0 && cap < 1e30)) return false;
  *attrs = (tw_attention_attrs){.order = {TW_TOKENS_FIRST, TW_TOKENS_FIRST, TW_TOKENS_FIRST},
                                .out_order = TW_TOKENS_FIRST,
                                .scale = (float)scale,
                                .soft_cap = (float)cap,
                                .may_end_with_mask = true};
  return !tw_flex_unread_key(&map);
}

static twite_status build_composite(tw_tflite_op *op) {
  const int32_t decomposition = tw_fb_i32(op->options, DECOMPOSITION, 0);
  tw_attention_attrs attrs;
  if (is_known_attention(op, &attrs))
    return tw_tflite_add(
        op, (tw_node){&tw_op_attention, &attrs,
                      TW_IN(op->in[0], op->in[1], op->in[2], tw_tflite_input(op, TW_MASK))});
  return tw_tflite_inline(op, decomposition);
}

// "container/name", or the name alone.
static const char *resource_name(const tw_tflite_op *op) {
  const char *container = tw_fb_text(op->options, 0);
  const char *name = tw_fb_text(op->options, 1);
  if (!*container) return name;
  const size_t split = strlen(container), length = strlen(name);
  char *joined = TW_NEW(&op->graph->module->region, char, split + length + 2);
  if (!joined) return NULL;
  memcpy(joined, container, split + 1);
  joined[split] = '/';
  memcpy(joined + split + 1, name, length + 1);
  return joined;
}

static twite_status build_var_handle(tw_tflite_op *op) {
  tw_module *module = op->graph->module;
  const char *name = resource_name(op);
  if (!name) return tw_no_memory(op->error);
  tw_fb_spend(op->options.file, module->variable_count * (1 + strlen(name) / 32));
  int32_t index = 0;
  while ((size_t)index < module->variable_count &&
         (module->variables[index].starts_as_zero ||
          strcmp(module->variables[index].like.name, name) != 0))
    index++;
  if ((size_t)index == module->variable_count)
    TW_TRY(tw_add_variable(module, &(tw_variable){.like.name = name}, &index, op->error));
  tw_tensor *handle = tw_graph_add_constant(op->graph, TWITE_I32, &(tw_shape){0}, &index);
  return tw_tflite_add(op, (tw_node){TW_IN(handle)});
}

const tw_tflite_row tw_tflite_control[] = {
    {118, "IF", 92, &tw_op_if, build_call},
    {119, "WHILE", 93, &tw_op_while, build_call},
    {129, "CALL_ONCE", 103, NULL, build_call_once},
    {142, "VAR_HANDLE", 111, &tw_op_identity, build_var_handle},
    {143, "READ_VARIABLE", 0, &tw_op_read_variable},
    {144, "ASSIGN_VARIABLE", 0, &tw_op_assign_variable},
    {200, "STABLEHLO_WHILE", TW_OPTIONS_2(15), &tw_op_while, build_call},
    {206, "STABLEHLO_COMPOSITE", TW_OPTIONS_2(21), NULL, build_composite},
    {0},
};
