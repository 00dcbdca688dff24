// A MindSpore Lite tensor: what the file says of it, and its bytes in their several packings.
#pragma once

#include "formats/wire/flatbuffer.h"
#include "graph/graph.h"

// Sets the name, type and shape, and for a computed tensor its quantisation.
twite_status tw_ms_describe(tw_fb_table table, tw_region *region, tw_tensor *tensor,
                            twite_error *error);
size_t tw_ms_data_bytes(tw_fb_table table);
bool tw_ms_has_data(tw_fb_table table);

bool tw_ms_is_list(tw_fb_table table);
// For a list that no node writes: how many items its description gives it, none of them set.
twite_status tw_ms_list_length(tw_fb_table table, int64_t *length, twite_error *error);

// How one operator takes a constant.
typedef struct tw_ms_use {
  int channel_axis; // The file does not say. May count from the end.
  bool dequantizes; // It computes in float.
} tw_ms_use;

twite_status tw_ms_read_constant(tw_graph *graph, tw_fb_table table, tw_ms_use use,
                                 tw_tensor **tensor, twite_error *error);

// entropy.c. The tensor has its type and shape, and is given its elements.
twite_status tw_ms_decode_huffman(tw_fb_vector bytes, tw_tensor *tensor, tw_heap *heap,
                                  twite_error *error);
twite_status tw_ms_decode_fse(tw_fb_vector bytes, tw_tensor *tensor, tw_heap *heap,
                              twite_error *error);
