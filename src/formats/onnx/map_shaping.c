#include "formats/onnx/mapping.h"

const tw_onnx_row tw_onnx_shaping[] = {{0}};
