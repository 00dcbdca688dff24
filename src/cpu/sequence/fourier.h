// Forward Fourier transforms of any length, in n log n steps.
#pragma once

#include "cpu/sequence/spectrum.h"

// A real signal of even length goes through a complex transform of half that. A length with a large
// prime factor becomes a convolution with a chirp (Bluestein's method), of a length that has none.
typedef struct tw_fourier {
  bool is_halved;
  size_t length; // Of the complex transform.
  size_t padded; // Of the convolution, or else the same.
} tw_fourier;

tw_fourier tw_fourier_of(size_t length, bool is_real);

// How many doubles a transform's tables take, and the work on a batch.
size_t tw_fourier_table_size(const tw_fourier *f);
size_t tw_fourier_work_size(const tw_fourier *f, size_t batch);
// With the work of a batch of 1.
void tw_fourier_tabulate(const tw_isa *isa, const tw_fourier *f, double *work, double *tables);

// Where the `length` values of each signal are to be put. A halved one's are its pairs of samples.
tw_signals tw_fourier_input(const tw_fourier *f, size_t batch, double *work);
// The half of the work that does not hold these signals, which is free until the next step.
void *tw_fourier_spare(const tw_fourier *f, size_t batch, double *work, tw_signals held);
// Gives the bins, which lie in `work`. A halved transform has `length` + 1.
tw_signals tw_fourier_run(const tw_isa *isa, const tw_fourier *f, const double *tables,
                          size_t batch, double *work);
