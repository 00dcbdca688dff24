// What the matrix kernel offers to a band, which runs it a few rows at a time.
#pragma once

#include "cpu/gemm/gemm.h"

extern const tw_kernel tw_kernel_gemm;

// Sizes the job with what it can take of the jobs after it, but without starting a band.
void tw_gemm_resize(tw_job *job);
// Whether it is a convolution of one group, whose data needs no intake.
bool tw_gemm_is_simple(const tw_job *job);
// The pass over one image of such a job, still without its data and its output.
tw_gemm_pass tw_gemm_pass_of(const tw_job *job, size_t image);
