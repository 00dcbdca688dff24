// Which nodes TensorRT is given. Its parser can be asked only about a whole graph, and only with a
// GPU, so this is a list.
#pragma once

#include <twite/extend.h>

#ifdef __cplusplus
extern "C" {
#endif

bool tensorrt_supports(const twite_operation *node, twite_error *why);

#ifdef __cplusplus
}
#endif
