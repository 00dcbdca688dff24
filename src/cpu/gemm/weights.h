// A product node's weights as packed matrices: one for each group of a convolution, for each phase
// of a transposed one's strides, or for each entry of a batch.
#pragma once

#include "cpu/gemm/format.h"
#include "cpu/kernel.h"

// How a kernel cuts its node's weights into matrices. None is larger than the first.
typedef struct tw_weight_layout {
  size_t (*count)(const tw_node *node);
  tw_matrix_view (*view)(const tw_node *node, size_t index);
} tw_weight_layout;
extern const tw_weight_layout tw_matmul_layout; // A matrix product's.

// Whether they are signed bytes or nibbles with no zero point and no blocks.
// Whether some format takes the node's types; and, once the weights' shape is known, this matrix.
bool tw_gemm_takes_types(const tw_node *node);
bool tw_gemm_can_pack(const tw_matrix_view *first);

// The matrix in the format that suits it best, still without memory.
tw_matrix tw_matrix_for(const tw_cpu *cpu, const tw_matrix_view *first);
// Fills its panels, once it has memory for them.
void tw_matrix_pack(const tw_matrix *matrix, const tw_matrix_view *view, tw_pool *pool);

// For a kernel's `prepare`. It makes an array of tw_matrix.
twite_status tw_prepare_weights(const tw_weight_layout *layout, const tw_node *node,
                                const tw_preparation *context, const void **prepared);

// For weights that a run computes: the same array, made in `memory` of this many bytes.
size_t tw_packed_weights_bytes(const tw_weight_layout *layout, const tw_node *node,
                               const tw_matrix *first);
const tw_matrix *tw_pack_weights(const tw_weight_layout *layout, const tw_node *node,
                                 const tw_matrix *first, void *memory, tw_pool *pool);
