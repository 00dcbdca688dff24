#include "passes/passes.h"

#include "base/arith.h"

static twite_status (*const passes[])(tw_graph *, twite_error *) = {
    tw_remove_dead_nodes, tw_fold_constants, tw_fuse_clamps,       tw_fuse_padding,
    tw_fuse_silu,         tw_tabulate_bytes, tw_remove_dead_nodes,
};

twite_status tw_optimize(tw_module *module, twite_error *error) {
  for (size_t g = 0; g < module->graph_count; g++) {
    for (size_t p = 0; p < TW_LENGTH(passes); p++) {
      TW_TRY(passes[p](module->graphs[g], error));
      tw_graph_link(module->graphs[g]);
    }
  }
  return TWITE_OK;
}
