// The project compiles and lints the kernels here. Programs get them as text, in generated files.
#include "bytes.h"
#include "move.h"
#include "pointwise.h"
#include "recurrent.h"
#include "reduce.h"
