// Rewrites of a verified graph. Each finds it linked, and may leave nodes with a null `op`.
// Inputs can be resized later, so no rewrite may depend on the shape of a computed tensor.
#pragma once

#include "graph/graph.h"

// Runs those that suit any device on every graph, in their order.
twite_status tw_optimize(tw_module *module, twite_error *error);
twite_status tw_quantize_activations(tw_module *module, twite_error *error); // The option.
// For `last_row_of` in the model's options. Unless it `hoists`, the output is only sliced.
twite_status tw_keep_last_row(tw_module *module, const char *name, bool hoists, twite_error *error);
// Then those for the CPU alone, which leave a node that has a `partition` as it is.
twite_status tw_optimize_for_cpu(tw_module *module, twite_error *error);

// Computes what depends only on constants, and carries the declared shapes through the rest.
twite_status tw_fold_constants(tw_graph *graph, twite_error *error);
twite_status tw_skip_identities(tw_graph *graph, twite_error *error);
twite_status tw_join_reshaped_transposes(tw_graph *graph, twite_error *error);
twite_status tw_sink_transposes(tw_graph *graph, twite_error *error);
twite_status tw_absorb_transposes(tw_graph *graph, twite_error *error);
twite_status tw_fold_affine(tw_graph *graph, twite_error *error);
twite_status tw_fuse_attention(tw_graph *graph, twite_error *error);
twite_status tw_fuse_byte_affine(tw_graph *graph, twite_error *error);
twite_status tw_fuse_caches(tw_graph *graph, twite_error *error);
twite_status tw_fuse_dilation(tw_graph *graph, twite_error *error);
twite_status tw_fuse_dynamic_range(tw_graph *graph, twite_error *error);
twite_status tw_fuse_qdq(tw_graph *graph, twite_error *error);
twite_status tw_fuse_gates(tw_graph *graph, twite_error *error);
twite_status tw_fuse_norms(tw_graph *graph, twite_error *error);
twite_status tw_fuse_clamps(tw_graph *graph, twite_error *error);
twite_status tw_fuse_padding(tw_graph *graph, twite_error *error);
twite_status tw_fuse_softmax(tw_graph *graph, twite_error *error);
twite_status tw_fuse_silu(tw_graph *graph, twite_error *error);
twite_status tw_gather_before_transposing(tw_graph *graph, twite_error *error);
twite_status tw_tie_tables(tw_graph *graph, twite_error *error);
twite_status tw_keep_channels_first(tw_graph *graph, twite_error *error);
twite_status tw_merge_groups(tw_graph *graph, twite_error *error);
twite_status tw_sink_squeezes(tw_graph *graph, twite_error *error);
twite_status tw_split_unique(tw_graph *graph, twite_error *error);
twite_status tw_tabulate_bytes(tw_graph *graph, twite_error *error);
// These three need the graphs' `callers`, which tw_count_callers sets.
twite_status tw_pass_constants_to_callees(tw_graph *graph, twite_error *error);
twite_status tw_hoist_products(tw_graph *graph, twite_error *error);
twite_status tw_carry_in_place(tw_graph *graph, twite_error *error);
void tw_count_callers(tw_module *module);
twite_status tw_remove_dead_nodes(tw_graph *graph, twite_error *error);

// After the weights are packed, on a CPU that is slow with subnormals: sets the nodes' `may_flush`.
void tw_find_flushable_nodes(tw_module *module);
// Before a delegate is asked about the nodes: sets the tensors' `needs_subnormals`.
void tw_find_needed_subnormals(const tw_graph *graph);
// The size from which a factor magnifies a subnormal enough to matter.
#define TW_HUGE_FACTOR 0x1p40F
