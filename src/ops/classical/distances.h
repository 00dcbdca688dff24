// How far each row of a matrix is from each of some points.
#pragma once

#include "graph/graph.h"

// Inputs: data [rows, depth], and points [depth, count]. Gives the sums of squared differences,
// [rows, count]. A matrix product could give them too, but would lose the digits of near points.
extern const tw_op tw_op_distances;
