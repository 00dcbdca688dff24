#include "codegen.h"

#include "generator.h"
#include "passes/passes.h"
#include "runtime/model.h"

#include <stdlib.h>
#include <string.h>

static bool is_letter(char c) { return (c | 32) >= 'a' && (c | 32) <= 'z'; }

static const char *identifier(cg *g, const char *stem) {
  char *name = (char *)cg_format(g, "%s%s", is_letter(*stem) ? "" : "model_", stem);
  for (char *c = name; *c; c++)
    if (!is_letter(*c) && (*c < '0' || *c > '9')) *c = '_';
  return name;
}

static void run_pass(cg *g, twite_status (*pass)(tw_graph *, twite_error *)) {
  cg_try(g, pass(g->graph, g->error));
  tw_graph_link(g->graph);
}

static char *own(cg *g, const char *text) { return cg_need(g, strdup(text ? text : "")); }

static void refuse(cg *g, codegen_result *result) {
  cg_text lines = {0};
  for (const cg_refusal *r = g->refusals; r < g->refusals + g->refusal_count; r++) {
    const size_t start = lines.size;
    cg_print(g, &lines, "%s", r->text);
    for (char *c = lines.bytes + start; (c = strchr(c, '\n'));) *c = ' ';
    if (r->nodes) cg_print(g, &lines, " (%zu node%s)", r->nodes, r->nodes > 1 ? "s" : "");
    cg_print(g, &lines, "\n");
  }
  result->refusals = own(g, lines.bytes);
  cg_fail(g, TWITE_UNSUPPORTED, "these cannot be written as C:");
}

static const char *describe_peak(cg *g) {
  const cg_band *peak = NULL;
  for (const cg_band *band = g->bands; band < g->bands + g->band_count; band++)
    if (g->steps[band->last]->node && (!peak || band->bytes > peak->bytes)) peak = band;
  if (!peak) return "its inputs and outputs";
  const tw_node *node = g->steps[peak->last]->node;
  const char *last = cg_format(g, "%.100s \"%.60s\"", node->origin, tw_node_name(node));
  if (peak->first == peak->last) return cg_format(g, "layer %zu, %s", peak->last, last);
  return cg_format(g, "layers %zu to %zu, in bands of rows, up to %s", peak->first, peak->last,
                   last);
}

static twite_status generate(cg *g, const tw_graph *graph, const char *stem,
                             codegen_result *result) {
  if (setjmp(g->failed)) return g->error->status;
  g->stem = identifier(g, stem);
  cg_flatten(g, graph);
  run_pass(g, tw_tabulate_bytes);
  run_pass(g, tw_remove_dead_nodes);
  cg_prune_channels(g);
  cg_lower(g);
  if (g->refusal_count) refuse(g, result);
  cg_choose_bands(g);
  cg_place(g);
  result->source = own(g, cg_emit_source(g));
  result->header = own(g, cg_emit_header(g));
  result->peak = own(g, describe_peak(g));
  result->constant_bytes = g->constant_bytes;
  result->arena_bytes = g->arena_bytes;
  result->state_bytes = g->state_bytes;
  return TWITE_OK;
}

twite_status codegen_write(const twite_model *model, size_t signature, const char *stem,
                           size_t memory_limit, codegen_result *result, twite_error *error) {
  *result = (codegen_result){0};
  if (!model->keeps_graph || model->only_describes || signature >= model->module.signature_count)
    return tw_fail(error, TWITE_INVALID, "the model was not opened with `keep_graph`");
  cg g = {.error = error, .ends = model->descriptions[signature]};
  tw_heap_init(&g.heap, NULL, memory_limit);
  g.module.region.heap = &g.heap;
  const twite_status status = generate(&g, model->module.signatures[signature].graph, stem, result);
  tw_module_free(&g.module);
  return tw_heap_explain(&g.heap, status, error);
}

void codegen_free(codegen_result *result) {
  free(result->source);
  free(result->header);
  free(result->peak);
  free(result->refusals);
}
