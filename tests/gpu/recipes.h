// Random float graphs for the GPU kernels that the CPU's recipes leave out.
#pragma once

#include "support/recipes.h"

// For a model that is yet to be built.
void give_delegate(twite_model *model, const twite_delegation *delegation);

recipe make_large_product, make_deep_product, make_square_depthwise, make_grouped_transposed,
    make_float_unary, make_power, make_float_pool, make_resize, make_reduction, make_softmax,
    make_any_norm, make_any_attention, make_move, make_float_pad, make_join;
