// Random graphs, each aimed at one kind of fast kernel.
#pragma once

#include "graphs.h"

recipe make_conv, make_three_by_three_bytes, make_heavy, make_float_chain, make_coordinates,
    make_sequence, make_volume, make_deep, make_narrow, make_dead_channels, make_dead_depthwise,
    make_three_by_three, make_late_layer, make_line_filter, make_depthwise, make_usual_depthwise,
    make_small_groups, make_transposed, make_matmul, make_block_product, make_bottleneck,
    make_binary, make_long_sum, make_unary, make_byte_chain, make_pool, make_top_k, make_magnitude,
    make_attention, make_cache_append, make_cached_attention, make_tied_table, make_norm, make_mean,
    make_byte_affine, make_float_softmax, make_planes, make_one_step, make_mask, make_byte_arg_max,
    make_reduce, make_computed_filter;
recipe make_planar, make_recurrent, make_row_scales, make_wide_product, make_computed_matrix,
    make_bare_sums, make_rotary, make_random;
recipe make_bucketize, make_complex_part, make_joint, make_range, make_any_cast, make_any_binary,
    make_any_unary, make_select_rows, make_scaled_binary, make_int16_unary, make_any_quantize,
    make_quantize_to_fit;
recipe make_concat, make_split, make_gather, make_image_resize, make_any_resize;
recipe make_strided_copy, make_stepped_slice, make_pad, make_depth_swap, make_lines;
// A node whose result is like `x`. Its second input, if there is a list, holds that.
tw_tensor *add_moved(builder *b, const tw_op *op, const void *attrs, tw_tensor *x,
                     const int64_t *list, size_t count);
// A channels-last input and output, which are mostly transposed as in an ONNX model.
tw_tensor *add_nhwc_input(builder *b, twite_type type, tw_shape shape);
void add_nhwc_output(builder *b, tw_tensor *x);
recipe make_any_reduce, make_running, make_any_softmax, make_any_arg, make_any_top_k,
    make_group_norm, make_unit_norm, make_local_norm, make_double_lines, make_any_pool,
    make_any_spectrum, make_plane_spectrum;
recipe make_long_gather, make_scatter, make_marks, make_search, make_patches;
recipe make_grid_sample, make_deformed_patches, make_region_pool, make_fold_patches,
    make_suppression;
recipe make_forest, make_distances, make_coupling, make_dictionary;
recipe make_float_cell, make_integer_cell, make_spectrum;

// As a streaming model does: reads its state of 40 floats, works on it in a loop, and stores it.
recipe make_streaming;
