// The determinant of each square matrix in the last two axes.
#pragma once

#include "graph/node.h"

extern const tw_op tw_op_determinant;
