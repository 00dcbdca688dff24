// Spectra of any length, whose complex numbers are pairs along the last axis.
#pragma once

#include "graph/node.h"

typedef struct tw_dft_attrs {
  bool inverse;
  bool one_sided; // The signal is real, and the spectrum holds only its first half and one more.
} tw_dft_attrs;

// Inputs: data whose last axis is 1 for real numbers or 2, the axis to transform, and optionally
// the length to crop or pad it to.
extern const tw_op tw_op_dft;
int64_t tw_dft_length(const tw_node *node); // Of the transform, after the shape rule.

// Triangular filters [bins of a one-sided spectrum, bands], evenly spaced on the mel scale. Inputs:
// the bands, the transform's length, the sample rate, and the lowest and highest frequencies.
extern const tw_op tw_op_mel_filters;
