// What the host tells each kernel. The host's compiler and the device's both read this file, so it
// holds only 32-bit integers and floats. Extents and strides count elements. A quad is four
// neighbouring elements.
#ifndef GPU_ARGUMENTS_H
#define GPU_ARGUMENTS_H

enum {
  GPU_RANK = 8,
  GPU_PRODUCT_ROWS = 4,       // For each thread of the direct product.
  GPU_TILE_THREADS = 256,     // A square of 16 × 16.
  GPU_TILE_QUADS = 4,         // How much of the sum a tile holds at a time.
  GPU_MATRIX_QUADS = 8,       // The same on tensor cores.
  GPU_DEPTHWISE_COLUMNS = 2,  // For each thread.
  GPU_ATTENTION_THREADS = 64, // Or fewer, if the other kernels' groups are smaller.
  GPU_ATTENTION_QUERIES = 4,  // For each group.
};

enum gpu_unary {
  GPU_SAME,
  GPU_LEAKY_RELU,
  GPU_HARD_SWISH,
  GPU_LOGISTIC,
  GPU_SILU,
  GPU_GELU,
  GPU_LAST_FUSED = GPU_GELU, // The others would swell every kernel that has an epilogue.
  GPU_GELU_BY_TANH,
  GPU_ELU,
  GPU_SOFTPLUS,
  GPU_EXP,
  GPU_EXPM1,
  GPU_LOG,
  GPU_LOG1P,
  GPU_SQRT,
  GPU_RSQRT,
  GPU_SQUARE,
  GPU_NEG,
  GPU_ABS,
  GPU_SIGN,
  GPU_ERF,
  GPU_FLOOR,
  GPU_CEIL,
  GPU_ROUND,
  GPU_SIN,
  GPU_COS,
  GPU_TAN,
  GPU_ASIN,
  GPU_ACOS,
  GPU_ATAN,
  GPU_SINH,
  GPU_COSH,
  GPU_TANH,
  GPU_ASINH,
  GPU_ACOSH,
  GPU_ATANH,
};

enum gpu_binary {
  GPU_ADD,
  GPU_SUB,
  GPU_MUL,
  GPU_DIV,
  GPU_MAXIMUM,
  GPU_MINIMUM,
  GPU_SQUARED_DIFFERENCE,
  GPU_PRELU,
  GPU_POW,
  GPU_ATAN2,
};

enum gpu_edge { GPU_CONSTANT, GPU_REFLECT, GPU_SYMMETRIC, GPU_REPEAT, GPU_WRAP };
enum gpu_pool { GPU_POOL_MAX, GPU_POOL_MEAN, GPU_POOL_ROOT_MEAN_SQUARE, GPU_POOL_SUM };
enum gpu_norm { GPU_CENTRED, GPU_ROOT_MEAN_SQUARE, GPU_EUCLIDEAN };

// What happens to a result before it is stored, in this order.
typedef struct gpu_epilogue {
  int biased;
  float low, high;
  int function; // A gpu_unary, up to GPU_LAST_FUSED.
  float alpha;
  int adds; // A residual, laid out as the output is.
  float sum_low, sum_high;
} gpu_epilogue;

// Nested loops, innermost first, that step through two inputs and an output.
typedef struct gpu_loops {
  int rank;
  int count[GPU_RANK], a[GPU_RANK], b[GPU_RANK], out[GPU_RANK];
} gpu_loops;

// Tap k of output o reads the input at o × stride + k × dilation − before.
typedef struct gpu_span {
  int in, out, size, stride, dilation, before;
} gpu_span;

typedef struct gpu_product_arguments {
  gpu_epilogue epilogue;
  gpu_span y, x;
  int rows, columns; // Of each matrix of the output.
  int quads;         // Of input channels, at each tap.
  int data_stride, weight_stride, out_stride;
  int bias_stride; // From one matrix to the next.
  gpu_loops matrices;
  int row_tiles, column_tiles;
  int across, down; // A direct product's threads in a group; any others share out the sum.
  int parts, total; // A tiled one's sums may be cut, into `parts` arrays of `total` floats.
} gpu_product_arguments;

typedef struct gpu_window_arguments {
  gpu_epilogue epilogue;
  gpu_span y, x;
  int threads, channels;
  int group_channels;                     // Of a transposed convolution.
  int kind, counts_padding, y_end, x_end; // Of a pool, whose padding stops at those ends.
} gpu_window_arguments;

typedef struct gpu_pointwise_arguments {
  gpu_epilogue epilogue;
  int function;
  float alpha;
  int threads;
  int width;       // The innermost loop, which is taken in quads.
  int a, b;        // Its steps, 0 or 1.
  gpu_loops outer; // The others.
} gpu_pointwise_arguments;

// Each loop reads at its index less `before`, on an axis of `length`.
typedef struct gpu_move_arguments {
  gpu_loops loops;
  int before[GPU_RANK], length[GPU_RANK];
  int threads, from, to;
  int in_quads; // Each step moves one.
  int edge, has_filler;
} gpu_move_arguments;

// Lines along the middle axis of [outer, length, inner]. `slices` threads share each.
typedef struct gpu_line_arguments {
  int lines, length, inner, slices;
  int parts; // A reduction may cut its lines, and give [outer, parts, inner].
  int kind;
  float scale, epsilon;
  float low, high;
  int has_gain, has_offset, by_inner; // Those two run along the line, or along the inner axis.
} gpu_line_arguments;

typedef struct gpu_local_norm_arguments {
  int threads, depth, before, after;
  float bias, alpha, beta;
} gpu_local_norm_arguments;

// One of an output's rows or columns, as a blend of two of the input's.
typedef struct gpu_tap {
  int low, high;
  float weight;
} gpu_tap;

typedef struct gpu_heads {
  int batch, head, token, element; // Strides.
  int run;                         // How many of the output's heads each of its own serves.
} gpu_heads;

typedef struct gpu_attention_arguments {
  gpu_heads query, key, value, mask, out;
  int heads, queries, keys, size, value_size;
  int has_mask, causal;
  int mask_replaces; // Where it is -1e30 or less, it takes the score's place, even a NaN's.
  int hides_nan;     // A query whose weights are NaN gives zeros.
  float scale, soft_cap;
} gpu_attention_arguments;

#endif
