// A convolution's or matrix product's weights as matrices: one for each group, for each phase of a
// transposed convolution's strides, or for each entry of a batch.
#pragma once

#include "cpu/gemm/pack.h"
#include "cpu/gemm/requantizer.h"

typedef struct tw_gemm_part {
  tw_matrix matrix;
  tw_outlet outlet; // For a TW_MATRIX_I8.
} tw_gemm_part;

// What must be done to the data before the tiles can read it.
typedef enum tw_intake {
  TW_INTAKE_NONE,
  TW_INTAKE_TRANSPOSE,
  TW_INTAKE_QUANTIZE, // Dynamic range.
  TW_INTAKE_ROUND,    // Dynamic range on the float tiles: quantised, and made floats again.
  TW_INTAKE_SPLIT,    // 16-bit values into their high bytes, and their low bytes less 128.
} tw_intake;

// Whether they are signed bytes or nibbles with no zero point and no blocks.
bool tw_weights_are_symmetric(const tw_tensor *weights);

// What a value gains in becoming an operand of the set, in a product that is not centred.
int32_t tw_operand_lift(const tw_isa *isa, twite_type data);

// These two go by types and attributes alone.
bool tw_gemm_can_run(const tw_node *node);
tw_intake tw_gemm_intake(const tw_node *node);

// The rest need the weights' shape.
bool tw_gemm_can_pack(const tw_node *node);
size_t tw_gemm_part_count(const tw_node *node);
tw_matrix_view tw_gemm_view(const tw_node *node, size_t part);
// Whether 16-bit data need not be split after all: the tiles take it whole, and no sum overflows.
bool tw_gemm_keeps_halves(const tw_isa *isa, const tw_node *node);
// The first part's, and no other is larger.
tw_matrix tw_gemm_layout(const tw_isa *isa, const tw_node *node);
size_t tw_gemm_packed_bytes(const tw_isa *isa, const tw_node *node);
// The memory begins with the array of parts.
void tw_gemm_pack(const tw_isa *isa, const tw_node *node, size_t index, void *memory,
                  tw_pool *pool);
