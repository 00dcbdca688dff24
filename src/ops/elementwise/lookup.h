// Any function of one byte. The inputs are the data and a constant of 256 outputs, by the data's
// bits.
#pragma once

#include "graph/node.h"

extern const tw_op tw_op_lookup;
