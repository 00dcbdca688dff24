// A MindSpore Lite tensor: what the file says of it, and its bytes in their several packings.
#pragma once

#include "formats/wire/flatbuffer.h"
#include "graph/graph.h"

// Sets the name, type and shape, and for a computed tensor its quantisation.
twite_status tw_ms_describe(tw_fb_table table, tw_region *region, tw_tensor *tensor,
                            twite_error *error);
size_t tw_ms_data_bytes(tw_fb_table table);
bool tw_ms_has_data(tw_fb_table table);

// How one operator takes a constant.
typedef struct tw_ms_use {
  int channel_axis; // The file does not say. May count from the end.
  bool dequantizes; // It computes in float.
} tw_ms_use;

twite_status tw_ms_read_constant(tw_graph *graph, tw_fb_table table, tw_ms_use use,
                                 tw_tensor **tensor, twite_error *error);
