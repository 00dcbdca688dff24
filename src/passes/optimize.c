#include "passes/passes.h"

#include "base/arith.h"
#include "ops/work.h"

// clang-format off
static twite_status (*const passes[])(tw_graph *, twite_error *) = {
    tw_skip_identities,
    tw_fuse_dynamic_range, tw_fuse_qdq, tw_skip_identities, // Before folding widens the weights.
    tw_gather_before_transposing,
    tw_absorb_transposes, // Before a matrix of weights is transposed by folding.
    tw_fold_constants,
    tw_skip_identities,
    tw_join_reshaped_transposes,
    // Sinking would scatter these patterns, and brings others to the last axis.
    tw_fuse_softmax, tw_fuse_norms, tw_fuse_attention, tw_absorb_transposes,
    tw_sink_transposes, tw_skip_identities, tw_absorb_transposes,
    tw_fold_constants,
    tw_fuse_norms,
    tw_fuse_dilation, tw_fuse_clamps, tw_fuse_gates, tw_fuse_silu, tw_fold_affine, tw_fuse_padding,
    tw_pass_constants_to_callees, tw_hoist_products, // The callees' own passes come later.
};
// clang-format on

static twite_status run(twite_status (*pass)(tw_graph *, twite_error *), tw_graph *graph,
                        twite_error *error) {
  TW_TRY(pass(graph, error));
  tw_graph_link(graph);
  return TWITE_OK;
}

twite_status tw_optimize(tw_module *module, twite_error *error) {
  module->steps_left = tw_folding_limit(module->file_bytes);
  tw_count_callers(module);
  for (size_t g = 0; g < module->graph_count; g++) {
    for (size_t p = 0; p < TW_LENGTH(passes); p++) {
      TW_TRY(run(passes[p], module->graphs[g], error));
      TW_TRY(run(tw_remove_dead_nodes, module->graphs[g], error));
    }
  }
  return tw_check_proportions(module, error); // What was folded counts as weights now.
}

twite_status tw_optimize_for_cpu(tw_module *module, twite_error *error) {
  for (size_t g = 0; g < module->graph_count; g++) {
    TW_TRY(run(tw_carry_in_place, module->graphs[g], error));
    TW_TRY(run(tw_fuse_caches, module->graphs[g], error));
    TW_TRY(run(tw_tie_tables, module->graphs[g], error));
    TW_TRY(run(tw_split_unique, module->graphs[g], error));
    TW_TRY(run(tw_fuse_byte_affine, module->graphs[g], error));
    TW_TRY(run(tw_keep_channels_first, module->graphs[g], error));
    TW_TRY(run(tw_sink_squeezes, module->graphs[g], error));
    TW_TRY(run(tw_merge_groups, module->graphs[g], error));
    TW_TRY(run(tw_tabulate_bytes, module->graphs[g], error));
    TW_TRY(run(tw_remove_dead_nodes, module->graphs[g], error));
  }
  return TWITE_OK;
}
