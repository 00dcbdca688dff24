// The tiled products. A group stages both operands in local memory, and fetches the next of each
// while it multiplies. A thread has 4 × 4 of each block.

#if defined(TILED) && !defined(MATRIX_UNITS)

enum { DEPTH = 4 * GPU_TILE_QUADS };

// The quads in a row of staged data. The spare one spreads a column over the memory's banks.
#define DATA_ROW(high) ((high) * SIDE + 1)

typedef struct cursor {
  int tap_y, tap_x, next_quad;
} cursor;

INLINE void fetch(const int high, const int wide, const gpu_product_arguments *p, FROM(data),
                  FROM(weights), const corner *corners, int first_column, cursor *at, float4 *x,
                  float4 *w) {
  const int q = at->next_quad + THREAD % GPU_TILE_QUADS;
  const int k = 4 * at->next_quad + THREAD / SIDE;
  UNROLLED (int i = 0; i < high; i++) {
    const int tap = tap_of(p, corners[i], at->tap_y, at->tap_x);
    x[i] = tap >= 0 && q < p->quads ? load_quad(data, tap + 4 * q) : splat(0.0f);
  }
  const int row = (at->tap_y * p->x.size + at->tap_x) * 4 * p->quads + k;
  UNROLLED (int j = 0; j < wide; j++) {
    const int column = first_column + j * BLOCK + THREAD % SIDE * 4;
    w[j] = k < 4 * p->quads && column < p->columns
               ? load_quad(weights, row * p->weight_stride + column)
               : splat(0.0f);
  }
  at->next_quad += GPU_TILE_QUADS;
  if (at->next_quad < p->quads) return;
  at->next_quad = 0;
  if (++at->tap_x < p->x.size) return;
  at->tap_x = 0;
  at->tap_y++;
}

INLINE void stage(const int high, const int wide, const float4 *x, const float4 *w,
                  LOCAL float4 *staged_data, LOCAL float4 *staged_weights) {
  const int stride = 4 * DATA_ROW(high);
  UNROLLED (int i = 0; i < high; i++) {
    LOCAL float *to = (LOCAL float *)staged_data + THREAD % GPU_TILE_QUADS * 4 * stride +
                      i * BLOCK + THREAD / GPU_TILE_QUADS;
    to[0] = x[i].x;
    to[stride] = x[i].y;
    to[2 * stride] = x[i].z;
    to[3 * stride] = x[i].w;
  }
  UNROLLED (int j = 0; j < wide; j++)
    staged_weights[(THREAD / SIDE * wide + j) * SIDE + THREAD % SIDE] = w[j];
}

INLINE void multiply_tile(const int high, const int wide, const gpu_product_arguments *p,
                          FROM(data), FROM(weights), FROM(bias), FROM(residual), TO(out),
                          LOCAL float4 *staged_data, LOCAL float4 *staged_weights) {
  const tile t = tile_of(p, high * BLOCK, wide * BLOCK);
  // Each 32 threads cover 8 × 4 places, so that they read few different quads.
  const int across = THREAD % 8 + THREAD / 32 % 2 * 8, down = THREAD / 8 % 4 + THREAD / 64 * 4;
  corner corners[MOST_BLOCKS];
  UNROLLED (int i = 0; i < high; i++)
    corners[i] = corner_of(p, t.row + i * BLOCK + THREAD / GPU_TILE_QUADS);
  const int tap_steps = tiles_of(p->quads, GPU_TILE_QUADS);
  const int all_steps = tap_steps * p->y.size * p->x.size, share = tiles_of(all_steps, p->parts);
  int first = t.part * share;
  const int steps = min(share, all_steps - first);
  cursor at;
  at.next_quad = peel(&first, tap_steps) * GPU_TILE_QUADS;
  at.tap_x = peel(&first, p->x.size);
  at.tap_y = first;

  float4 sums[MOST_BLOCKS * MOST_BLOCKS][4], x[MOST_BLOCKS], w[MOST_BLOCKS];
  UNROLLED (int block = 0; block < high * wide; block++)
    UNROLLED (int r = 0; r < 4; r++) sums[block][r] = splat(0.0f);
  fetch(high, wide, p, data + t.at.a, weights + t.at.b, corners, t.column, &at, x, w);
  for (int step = 1; step <= steps; step++) {
    stage(high, wide, x, w, staged_data, staged_weights);
    BARRIER();
    if (step < steps)
      fetch(high, wide, p, data + t.at.a, weights + t.at.b, corners, t.column, &at, x, w);
    UNROLLED (int k = 0; k < DEPTH; k++) {
      UNROLLED (int i = 0; i < high; i++) {
        const float4 a = staged_data[k * DATA_ROW(high) + i * SIDE + down];
        UNROLLED (int j = 0; j < wide; j++) {
          const float4 b = staged_weights[(k * wide + j) * SIDE + across];
          sums[i * wide + j][0] = sums[i * wide + j][0] + a.x * b;
          sums[i * wide + j][1] = sums[i * wide + j][1] + a.y * b;
          sums[i * wide + j][2] = sums[i * wide + j][2] + a.z * b;
          sums[i * wide + j][3] = sums[i * wide + j][3] + a.w * b;
        }
      }
    }
    BARRIER();
  }

  // The blocks move up in turn, so that one copy of the epilogue serves them all.
#pragma unroll 1
  for (int block = 0; block < high * wide; block++) {
    const int row = t.row + block / wide * BLOCK + 4 * down;
    const int column = t.column + block % wide * BLOCK + 4 * across;
    store_square(p, &t, row, column, sums[0], bias, residual, out);
    UNROLLED (int b = 1; b < high * wide; b++)
      UNROLLED (int r = 0; r < 4; r++) sums[b - 1][r] = sums[b][r];
  }
}

#define TILED_PRODUCT(name, high, wide)                                                            \
  KERNEL(GPU_TILE_THREADS)                                                                         \
  name(INPUT(data), INPUT(weights), INPUT(bias), INPUT(residual), OUTPUT(out),                     \
       const gpu_product_arguments p) {                                                            \
    SHARED float4 staged_data[DEPTH * DATA_ROW(high)], staged_weights[DEPTH * wide * SIDE];        \
    multiply_tile(high, wide, &p, data, weights, bias, residual, out, staged_data,                 \
                  staged_weights);                                                                 \
  }

TILED_PRODUCT(product_64x64, 1, 1)
TILED_PRODUCT(product_128x64, 2, 1)
TILED_PRODUCT(product_128x128, 2, 2)

#endif
