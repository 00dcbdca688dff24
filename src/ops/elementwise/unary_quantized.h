// The exact forms that functions of one value take on quantised tensors. Each runs a whole node.
#pragma once

#include "graph/node.h"

typedef float tw_sampled_fn(const tw_node *node, float x);

// From samples of a function: at each value for 8 bits, and joined by straight pieces for 16.
void tw_quantized_sampled(const tw_node *node, tw_sampled_fn *function);

// The input times `slope` where it is negative and as it is elsewhere, then clamped.
void tw_quantized_bent(const tw_node *node, float slope, tw_range clamp);
void tw_quantized_abs(const tw_node *node);
void tw_quantized_sqrt(const tw_node *node);
void tw_quantized_hard_swish(const tw_node *node); // 8 bits.
void tw_quantized_rsqrt(const tw_node *node);      // 8 bits.

// For int16 tensors with no zero points, and an output scale of 2^−15.
bool tw_is_q15_sigmoid(const tw_node *node);
void tw_q15_sigmoid(const tw_node *node, bool is_tanh);
