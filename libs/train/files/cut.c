// Finds the last layer among a TFLite or MindSpore Lite file's own operators.
#include "train/files/last_layer.h"
#include "train/files/prefix.h"

static tw_fb_vector tensors_of(const tr_flat_graph *g, size_t n, size_t slot) {
  return tw_fb_list(tw_fb_table_at(g->operators, n), slot, 4);
}

// The first of a list's tensors that has the mark, or −1. An omitted one has none.
static int64_t first_marked(const tr_flat_graph *g, tw_fb_vector list, const bool *marks) {
  for (size_t i = 0; i < list.count; i++) {
    const int64_t tensor = tw_fb_int_at(list, i);
    if ((uint64_t)tensor < g->tensor_count && marks[tensor]) return tensor;
  }
  return -1;
}

static void mark(const tr_flat_graph *g, tw_fb_vector list, bool *marks) {
  for (size_t i = 0; i < list.count; i++)
    if ((uint64_t)tw_fb_int_at(list, i) < g->tensor_count) marks[tw_fb_int_at(list, i)] = true;
}

static bool gives(const tr_flat_graph *g, size_t n, int64_t tensor) {
  const tw_fb_vector outputs = tensors_of(g, n, g->output_slot);
  return outputs.count && tw_fb_int_at(outputs, 0) == tensor;
}

static bool walk_back(const tr_flat_graph *g, const bool *is_data, tr_cut *cut) {
  int64_t tensor = cut->output;
  for (size_t n = g->operators.count; n-- > 0;) {
    if (!gives(g, n, tensor)) continue;
    if (tensor == cut->output) cut->place = n;
    tensor = first_marked(g, tensors_of(g, n, g->input_slot), is_data);
    cut->features = (int32_t)tensor;
    if (tensor >= 0 && g->is_product(g->context, tw_fb_table_at(g->operators, n))) return true;
  }
  return false;
}

twite_status tr_find_cut(const tr_flat_graph *g, size_t output, tw_region *scratch, tr_cut *cut,
                         twite_error *error) {
  bool *is_data = TW_NEW(scratch, bool, g->tensor_count),
       *is_needed = TW_NEW(scratch, bool, g->tensor_count);
  *cut = (tr_cut){.output = (int32_t)tw_fb_int_at(g->outputs, output),
                  .is_kept = TW_NEW(scratch, bool, g->operators.count)};
  if (!is_data || !is_needed || !cut->is_kept) return tw_no_memory(error);
  mark(g, g->inputs, is_data);
  for (size_t n = 0; n < g->operators.count; n++)
    if (first_marked(g, tensors_of(g, n, g->input_slot), is_data) >= 0)
      mark(g, tensors_of(g, n, g->output_slot), is_data);
  if (!walk_back(g, is_data, cut)) return tw_fail(error, TWITE_UNSUPPORTED, TR_NO_LAST_LAYER);
  mark(g, g->outputs, is_needed);
  is_needed[cut->features] = true;
  for (size_t n = g->operators.count; n-- > 0;) {
    const tw_fb_vector outputs = tensors_of(g, n, g->output_slot);
    cut->is_kept[n] =
        n != cut->place && (!outputs.count || first_marked(g, outputs, is_needed) >= 0);
    if (cut->is_kept[n]) mark(g, tensors_of(g, n, g->input_slot), is_needed);
  }
  return TWITE_OK;
}

tr_list tr_join_operators(const tr_prefix *prefix, const tr_flat_graph *g, const tr_cut *cut,
                          const tr_list *added, tw_region *scratch) {
  const tr_list old = tr_old_tables(prefix, g->operators, 0, scratch);
  tr_list all = {old.tables ? TW_NEW(scratch, tr_at, old.count + added->count) : NULL};
  for (size_t n = 0; n < old.count && all.tables; n++) {
    if (cut->is_kept[n]) tr_append(&all, old.tables[n]);
    for (size_t i = 0; n == cut->place && i < added->count; i++) tr_append(&all, added->tables[i]);
  }
  return all;
}
