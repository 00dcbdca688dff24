// What the kernels for matrix products and convolutions share. A step is a number of passes of the
// loop nest (entries of a batch; images and groups), cut further by rows and by columns where the
// threads need that.
#pragma once

#include "cpu/gemm/gemm.h"
#include "cpu/gemm/weights.h"

// One run of a step.
typedef struct tw_product_run {
  const tw_step *step;
  const tw_matrix *matrices;
  const unsigned char *data; // As the tiles read it.
} tw_product_run;

// A piece of one pass, and the scratch of the thread that does it.
typedef struct tw_product_piece {
  size_t pass, row_part, column_part;
  unsigned char *scratch;
} tw_product_piece;

// A kernel's state begins with this.
typedef struct tw_product_plan {
  // The kernel's to set.
  const tw_weight_layout *layout;
  void (*run_piece)(const tw_product_run *run, const tw_product_piece *piece);
  size_t passes, rows; // The most rows in a pass.
  size_t quant_length; // How many elements dynamic range quantises together.
  bool skips_rows;     // Other passes write between one pass's rows.

  tw_matrix first;   // Without its memory, if the run packs it.
  tw_gemm_pass pass; // What all passes share.
  tw_gemm_blocks blocks;
  size_t row_parts, column_parts, tasks;
  bool is_one_row, quantizes;
  tw_epilogue in_blocks; // The step's, or less of it if its pointwise nodes run afterwards.
  size_t input_at, quants_at, packed_at; // In the step's scratch.
} tw_product_plan;

// Sizing takes two calls. The first chooses the matrix and the type that the tiles read, and fails
// if the weights cannot be packed. The kernel then sets the fields above, the pass's strides, and
// its `blocks`; and the second lays out the tasks and the scratch.
bool tw_product_begin_plan(tw_step *step, const tw_weight_layout *layout);
void tw_product_end_plan(tw_step *step);

// For the kernel's `runs_addend`.
bool tw_product_has_float_sums(const tw_node *node);

// `data` stands for the node's.
void tw_product_compute(const tw_step *step, const void *data);

// For `run_piece`: a copy of the plan's pass with the matrix, the data from element `data_index`
// on, and the output from element `out_index` on.
void tw_product_aim(const tw_product_run *run, size_t matrix, size_t data_index, size_t out_index,
                    tw_gemm_pass *pass);
// Runs the piece of a pass that has `rows` in all.
void tw_product_run_piece(const tw_product_run *run, const tw_gemm_pass *pass, size_t rows,
                          const tw_product_piece *piece);
